package tenon_test

import (
	"errors"
	"runtime"
	"sync"
	"testing"

	"tenon.invalid/tenon"
	"tenon.invalid/tenon/internal/check"
)

func TestCloseMayBeRepeated(t *testing.T) {
	s := check.Scope(t)
	x := vector(nil, 1, 2)
	view := x.Narrow(s, 0, 1, 1)
	check.OK(t, x.Close())
	check.OK(t, x.Close())
	check.OK(t, (*tenon.Tensor)(nil).Close())
	check.Values(t, view, 2)
	err := view.Add(s, x).Err()
	check.Fails(t, err, tenon.ErrClosed, "tn_add: other is closed")
	check.Fails(t, err, tenon.ErrInvalidHandle, "")
}

func TestAScopeClosesItsHandlesButNotThoseRetained(t *testing.T) {
	outer := check.Scope(t)
	var inner tenon.Scope
	x := vector(&inner, 1)
	kept := x.Retain(outer)
	check.Equal(t, inner.Len(), 1)
	check.OK(t, inner.Clear())
	check.Fails(t, x.FillInPlace(0), tenon.ErrClosed, "")
	check.Values(t, kept.Neg(&inner), -1)
	check.OK(t, inner.Close())
	check.Fails(t, kept.Neg(&inner).Err(), tenon.ErrClosed, "the scope is closed")
	_, err := kept.Unbind(&inner, 0)
	check.Fails(t, err, tenon.ErrClosed, "the scope is closed")
}

func TestScopedReportsAFailureThatNobodyLookedAt(t *testing.T) {
	check.Scope(t)
	err := tenon.Scoped(func(s *tenon.Scope) error {
		vector(s, 1, 2).Reshape(s, 3)
		return nil
	})
	check.Fails(t, err, tenon.ErrShape, "tn_reshape")
}

func TestScopedClosesOnAPanic(t *testing.T) {
	check.Scope(t)
	defer func() { check.Equal(t, recover(), any("stop")) }()
	tenon.Scoped(func(s *tenon.Scope) error {
		vector(s, 1)
		panic("stop")
	})
}

func TestFinalizersCloseOnlyWhatIsOutOfReach(t *testing.T) {
	live, collected, blocks := tenon.LiveHandles(), tenon.CollectedHandles(), tenon.MemoryLiveCount()
	vector(nil, 1)
	vector(tenon.NewScope(), 2)
	kept := vector(tenon.NewScope(), 3)
	tenon.Collect()
	check.Equal(t, tenon.CollectedHandles()-collected, 2)
	check.Values(t, kept, 3)
	kept.Close()
	check.Equal(t, tenon.LiveHandles(), live)
	check.Equal(t, tenon.MemoryLiveCount(), blocks)
}

func TestTheCollectorMakesRoomUnderALimit(t *testing.T) {
	const megabyte = 1 << 20
	check.OK(t, tenon.SetMemoryMaxBytes(tenon.MemoryLiveBytes()+3*megabyte))
	defer tenon.SetMemoryMaxBytes(0)
	allocate := func() *tenon.Tensor { return tenon.Zeros(nil, []int64{2 * megabyte}, tenon.Uint8, nil) }
	first := allocate()
	check.Fails(t, allocate().Err(), tenon.ErrOutOfMemory, "")
	runtime.KeepAlive(first)
	check.OK(t, tenon.SetMemoryCollector(tenon.Collect))
	second := allocate()
	check.OK(t, second.Err())
	second.Close()
	check.OK(t, tenon.SetMemoryCollector(nil))
}

// together runs work on many goroutines at once.
func together(t *testing.T, work func(worker int) error) {
	var workers sync.WaitGroup
	for worker := 0; worker < 32; worker++ {
		workers.Add(1)
		go func(worker int) {
			defer workers.Done()
			if err := work(worker); err != nil {
				t.Error(err)
			}
		}(worker)
	}
	workers.Wait()
}

func TestCloseAndClearMayMeetAUse(t *testing.T) {
	check.Scope(t)
	for round := 0; round < 50; round++ {
		shared := tenon.NewScope()
		x := tenon.Ones(nil, []int64{1000}, tenon.Float32, nil)
		together(t, func(worker int) error {
			for i := 0; i < 8; i++ {
				if worker%8 == 7 && i == 4 {
					x.Close()
					shared.Clear()
				}
				sum, err := x.Neg(shared).Sum(shared, nil, false).Item()
				if err == nil {
					check.Equal(t, sum, -1000)
				} else if !errors.Is(err, tenon.ErrClosed) {
					return err
				}
				runtime.Gosched()
			}
			return nil
		})
		shared.Close()
	}
}

func TestAModuleClosedDuringItsCallLastsUntilItReturns(t *testing.T) {
	s := check.Scope(t)
	var m *tenon.Module
	m = tenon.NewUserModule(nil, "Closer", func(s *tenon.Scope, call *tenon.Call) error {
		live := tenon.LiveHandles()
		m.Close()
		check.Equal(t, tenon.LiveHandles(), live)
		return call.SetOutput(0, call.Input(s, 0).Neg(s))
	})
	x := vector(s, 1)
	check.Values(t, m.Forward(s, x), -1)
	check.Fails(t, m.Forward(s, x).Err(), tenon.ErrClosed, "module is closed")
}

func TestManyGoroutinesInferOnOneModel(t *testing.T) {
	s := check.Scope(t)
	model := tenon.NewSequential(s, tenon.NewLinear(s, 2, 2), check.Must(newResidual(s, 2)))
	x := vector(s, 1, 2)
	want := check.Must(tenon.ToSlice[float32](model.Infer(s, x)))
	together(t, func(int) error {
		for i := 0; i < 50; i++ {
			got, err := tenon.ToSlice[float32](model.Infer(s, x))
			if err != nil {
				return err
			}
			check.Equal(t, got, want)
		}
		return nil
	})
}

func TestManyGoroutinesTrainTheirOwnModels(t *testing.T) {
	check.Scope(t)
	together(t, func(int) error {
		return tenon.Scoped(func(s *tenon.Scope) error {
			loss, err := newRegression(s).train(100)
			if loss > 0.05 {
				t.Errorf("the loss is still %v", loss)
			}
			return err
		})
	})
}
