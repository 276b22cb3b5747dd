// The twin of app.c. It trains through a model of its own, so the library also calls back into Go.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"tenon.invalid/tenon"
	F "tenon.invalid/tenon/functional"
	"tenon.invalid/tenon/onnx"
	"tenon.invalid/tenon/pretrained"
	"tenon.invalid/tenon/segment"
)

type wrapper struct{ Inner tenon.Layer }

func (w *wrapper) Forward(s *tenon.Scope, x *tenon.Tensor) *tenon.Tensor {
	return w.Inner.Forward(s, x)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	ctx, s := context.Background(), tenon.NewScope()
	defer s.Close()

	x := tenon.FromSlice(s, []float32{1, 2, 3, 4}, 2, 2)
	target := tenon.FromSlice(s, []float32{1, 2}, 2, 1)
	linear := tenon.NewLinear(s, 2, 1)
	check(tenon.InitConstant(linear.Parameter(s, "weight"), 0.5))
	check(tenon.InitConstant(linear.Parameter(s, "bias"), 0))
	model := tenon.NewModel(s, &wrapper{linear})
	optimizer := must(tenon.NewOptimizerForModule(s, tenon.NewSGDOptions(s, 0.0625), model))
	check(F.Backward(F.MSELoss(s, model.Forward(s, x), target)))
	check(optimizer.Step())
	const path = "modèle 模型.safetensors"
	check(linear.Save(path))
	y := must(tenon.ToSlice[float32](must(tenon.OpenModule(ctx, s, path)).Infer(s, x)))
	fmt.Printf("trained %.4f %.4f\n", y[0], y[1])

	a := tenon.FromSlice(s, []float64{100000001, 2, 3, 4}, 2, 2)
	square := must(tenon.ToSlice[float64](a.Matmul(s, a)))
	fmt.Printf("product %.0f %.0f\n", square[1], square[2])

	x = tenon.FromSlice(s, []float32{-8, 3})
	y = must(tenon.ToSlice[float32](must(onnx.Open(ctx, s, "model.onnx")).Infer(s, x)))
	fmt.Printf("onnx %.4f %.4f\n", y[0], y[1])

	_, volume := segment.LoadVolume(ctx, s, "missing.nii")
	_, tokenizer := pretrained.LoadTokenizer(s, "missing.json")
	missing := 0
	for _, err := range []error{volume, tokenizer} {
		if errors.Is(err, tenon.ErrIO) {
			missing++
		}
	}
	fmt.Println("missing", missing)
}
