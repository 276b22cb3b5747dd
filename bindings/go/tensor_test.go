package tenon_test

import (
	"errors"
	"fmt"
	"testing"

	"tenon.invalid/tenon"
	"tenon.invalid/tenon/internal/check"
)

func vector(s *tenon.Scope, values ...float32) *tenon.Tensor { return tenon.FromSlice(s, values) }

func roundTrip[T tenon.Element](t *testing.T, s *tenon.Scope, name string, values ...T) {
	t.Helper()
	tensor := tenon.FromSlice(s, values)
	check.Equal(t, check.Must(tensor.DType()).String(), name)
	check.Equal(t, check.Must(tenon.ToSlice[T](tensor)), values)
}

func TestSlicesOfEveryTypeKeepTheirValues(t *testing.T) {
	type celsius float32
	s := check.Scope(t)
	roundTrip[float32](t, s, "float32", 1.5, -2)
	roundTrip[celsius](t, s, "float32", 36.6)
	roundTrip(t, s, "float64", 0.1, 1e300)
	roundTrip[int64](t, s, "int64", 1<<62+1, -1)
	roundTrip[int32](t, s, "int32", -1<<31)
	roundTrip[int16](t, s, "int16", -300)
	roundTrip[int8](t, s, "int8", -128)
	roundTrip[uint8](t, s, "uint8", 255)
	roundTrip(t, s, "bool", true, false)
	check.Values(t, vector(s))
	odd := tenon.NewTensorFromBytes(s, []byte{0, 2}, []int64{2}, tenon.Bool, nil)
	check.Equal(t, check.Must(tenon.ToSlice[bool](odd)), []bool{false, true})
}

func TestSlicesMustFit(t *testing.T) {
	s := check.Scope(t)
	x := vector(s, 1, 2)
	_, err := tenon.ToSlice[int32](x)
	check.Fails(t, err, tenon.ErrInvalidArgument, "the tensor is float32, but the slice is int32")
	check.Fails(t, tenon.Write(x, []int32{1, 2}), tenon.ErrInvalidArgument, "int32")
	check.Fails(t, tenon.Read(x, make([]float32, 3)), tenon.ErrShape, "12")
	check.Fails(t, tenon.FromSlice(s, []float32{1}, 2, 2).Err(), tenon.ErrShape, "16")
	_, err = tenon.ToSlice[float32](vector(s, 1).Expand(s, 1<<50))
	check.Fails(t, err, tenon.ErrOutOfMemory, "1125899906842624 elements")
	check.OK(t, tenon.Write(x, []float32{3, 4}))
	check.Values(t, x, 3, 4)
}

func TestSlicesMayLieBesideGoPointers(t *testing.T) {
	s := check.Scope(t)
	record := &struct {
		name   *string
		sizes  [2]int64
		values [2]float32
	}{new(string), [2]int64{2, 1}, [2]float32{5, 6}}
	check.Values(t, tenon.FromSlice(s, record.values[:], record.sizes[:]...), 5, 6)
}

func TestViewAndEditLendTheMemory(t *testing.T) {
	s := check.Scope(t)
	x := tenon.FromSlice(s, []float32{1, 2, 3, 4}, 2, 2)
	check.OK(t, tenon.Edit(x, func(values []float32) error {
		values[3] = 9
		return nil
	}))
	err := tenon.View(x.Select(s, 0, 1), func(values []float32) error {
		check.Equal(t, values, []float32{3, 9})
		return x.FillInPlace(0)
	})
	check.Fails(t, err, tenon.ErrBusy, "")
	err = tenon.View(x.Transpose(s, 0, 1), func([]float32) error { return nil })
	check.Fails(t, err, tenon.ErrInvalidArgument, "Contiguous")
	check.OK(t, x.FillInPlace(0))
}

func TestOperatorsChain(t *testing.T) {
	s := check.Scope(t)
	x := tenon.FromSlice(s, []float32{1, -2, 3, 4}, 2, 2)
	y := x.Matmul(s, x).AddScalar(s, 1).ReLU(s)
	values, err := tenon.ToSlice[float32](y)
	check.OK(t, err)
	check.Equal(t, values, []float32{0, 0, 16, 11})

	sorted, indices := x.Flatten(s, 0, -1).Sort(s, 0, true)
	check.Values(t, sorted, 4, 3, 1, -2)
	check.Equal(t, check.Must(tenon.ToSlice[int64](indices)), []int64{3, 2, 0, 1})
	rows := check.Must(x.Unbind(s, 0))
	many := []*tenon.Tensor{rows[1], rows[0], rows[0], rows[0], rows[0], rows[0], rows[0], rows[1]}
	check.Values(t, tenon.Stack(s, many, 0).Sum(s, []int64{0}, false), 12, -4)
	check.Equal(t, fmt.Sprint(rows[0]), "tensor([ 1., -2.])")
}

func TestAFailureTravelsDownItsChain(t *testing.T) {
	s := check.Scope(t)
	sum := vector(s, 1, 2).Add(s, vector(s, 1, 2, 3))
	_, err := sum.ReLU(s).Mean(s, nil, false).Item()
	var failure *tenon.Error
	if !errors.Is(err, tenon.ErrShape) || !errors.As(err, &failure) {
		t.Fatal(err)
	}
	check.Equal(t, failure.Code, tenon.ErrShape)
	check.Fails(t, err, sum.Err(), "tn_add")
	check.Equal(t, errors.Is(err, tenon.ErrBusy), false)
	check.Equal(t, sum.String(), "<"+err.Error()+">")

	// A failed value in the place of an optional one is not absent.
	matrix := tenon.Eye(s, 2, 2, tenon.Float32, nil)
	check.Fails(t, tenon.Linear(s, matrix, matrix, sum).Err(), err, "")
	check.Values(t, tenon.Linear(s, matrix, matrix, nil), 1, 0, 0, 1)
	check.Fails(t, s.Clear(), err, "")
	check.OK(t, s.Err())
}

func TestBadArgumentsAreNamed(t *testing.T) {
	s := check.Scope(t)
	x := vector(s, 1)
	var absent *tenon.Tensor
	check.Fails(t, x.Add(s, absent).Err(), tenon.ErrInvalidHandle, "other is NULL")
	check.Fails(t, absent.Neg(s).Err(), tenon.ErrInvalidHandle, "input is NULL")
	check.Fails(t, new(tenon.Tensor).Neg(s).Err(), tenon.ErrClosed, "input is closed")
	check.Fails(t, x.Save("a\x00b", tenon.FileFormatNPY), tenon.ErrInvalidArgument, "path has a zero")
	check.Fails(t, x.Roll(s, []int64{1}, nil).Err(), tenon.ErrInvalidArgument, "dims has 0 elements")
	_, err := tenon.NewShape(s, 1).Get(-1)
	check.Fails(t, err, tenon.ErrOutOfRange, "index is -1")
	check.Equal(t, tenon.DType(99).String(), "DType(99)")
	check.Equal(t, tenon.ErrShape.Error(), "TN_ERROR_SHAPE")
}

func TestGradients(t *testing.T) {
	s := check.Scope(t)
	x := vector(s, 1, 2)
	check.OK(t, x.SetRequiresGrad(true))
	check.Equal(t, x.Grad(s), nil)
	roots := []*tenon.Tensor{x.Square(s).Sum(s, nil, false)}
	check.Values(t, check.Must(tenon.Gradients(s, roots, nil, []*tenon.Tensor{x}, true))[0], 2, 4)
	check.OK(t, roots[0].Backward(nil, false))
	check.Values(t, x.Grad(s), 2, 4)
}

func TestUnknownSizesDifferFromNone(t *testing.T) {
	s := check.Scope(t)
	check.Equal(t, check.Must(tenon.NewUnknownShape(s).Sizes()), nil)
	check.Equal(t, check.Must(tenon.NewShape(s).Sizes()), []int64{})
	shape := tenon.NewLinear(s, 3, 2).OutputShape(s, tenon.NewShape(s, tenon.Unknown, 3), tenon.Float32)
	check.Equal(t, check.Must(shape.Sizes()), []int64{tenon.Unknown, 2})
}
