//go:build unix

package tenon_test

import (
	"syscall"
	"testing"
	"unsafe"

	"tenon.invalid/tenon"
	"tenon.invalid/tenon/internal/check"
	"tenon.invalid/tenon/raw"
)

func TestWrappedMemoryIsReleasedOnce(t *testing.T) {
	s := check.Scope(t)
	memory := check.Must(syscall.Mmap(-1, 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_ANON|syscall.MAP_PRIVATE))
	defer syscall.Munmap(memory)
	data, releases := unsafe.Pointer(&memory[0]), 0
	release := func() {
		releases++
		panic("dropped")
	}
	buffer := check.Must(tenon.WrapBuffer(s, data, 2, tenon.Uint8, tenon.AccessReadWrite, release))
	check.Equal(t, check.Must(buffer.UnsafeData()), data)
	tensor := tenon.TensorFromBuffer(s, buffer, []int64{2}, nil, nil)
	buffer.Close()
	check.OK(t, tensor.FillInPlace(7))
	check.Equal(t, memory[:3], []byte{7, 7, 0})
	check.Equal(t, releases, 0)
	tensor.Close()
	check.Equal(t, releases, 1)
	_, err := tenon.WrapBuffer(s, data, -1, tenon.Uint8, tenon.AccessRead, release)
	check.Fails(t, err, tenon.ErrInvalidArgument, "-1")
	check.Equal(t, releases, 2)
}

func TestDLPackSharesMemory(t *testing.T) {
	s := check.Scope(t)
	x := vector(s, 1, 2)
	imported := []*tenon.Tensor{
		check.Must(tenon.TensorFromDLPack(s, check.Must(x.ToDLPack()), nil)),
		check.Must(tenon.TensorFromDLPack(s, check.Must(x.ToDLPackOnStream(-1)), nil)),
		check.Must(tenon.TensorFromDLPackVersioned(s, check.Must(x.ToDLPackVersioned()), nil)),
		check.Must(tenon.TensorFromDLPackVersioned(s, check.Must(x.ToDLPackVersionedOnStream(-1)), nil)),
	}
	check.OK(t, x.FillInPlace(5))
	for _, tensor := range imported {
		check.Values(t, tensor, 5, 5)
	}
	device := check.Must(tenon.NewCPUDevice(s))
	device.Close()
	_, err := tenon.TensorFromDLPack(s, check.Must(x.ToDLPack()), device)
	check.Fails(t, err, tenon.ErrClosed, "device is closed")
}

func TestHandlesCrossToTheRawLayer(t *testing.T) {
	s := check.Scope(t)
	input, module := check.Must(vector(s, -1, 2).ToRaw()), check.Must(tenon.NewReLU(s).ToRaw())
	defer raw.TensorDestroy(input)
	defer raw.ModuleDestroy(module)
	var output raw.Tensor
	check.Equal(t, raw.ModuleForward(module, input, &output), 0)
	defer raw.TensorDestroy(output)
	check.Values(t, tenon.TensorFromRaw(s, output), 0, 2)
	check.Equal(t, check.Must(tenon.ModuleFromRaw(s, module).Type()), "ReLU")
}
