//go:build linux

package tenon_test

import (
	"testing"

	"tenon.invalid/tenon"
	"tenon.invalid/tenon/internal/check"
)

func TestLongTrainingHoldsMemoryFlat(t *testing.T) {
	if testing.Short() {
		t.Skip("100,000 steps")
	}
	s := check.Scope(t)
	r := newRegression(s, check.Must(newResidual(s, 3)))
	check.Must(r.train(1000))
	counts := func() [3]int64 {
		return [3]int64{tenon.LiveHandles(), tenon.MemoryLiveBytes(), tenon.CollectedHandles()}
	}
	before, heap := counts(), check.HeapBytes()
	for round := 0; round < 100; round++ {
		check.Must(r.train(1000))
		if after := counts(); after != before {
			t.Fatalf("handles, bytes and collected handles went from %v to %v", before, after)
		}
	}
	// Losing 8 bytes a step would pass the bound. Each new thread's caches take a few kilobytes.
	grown := check.HeapBytes() - heap
	t.Logf("the heaps grew by %d bytes", grown)
	if grown > 500000 {
		t.Fail()
	}
}

func TestAScopeForgetsHandlesThatWereClosed(t *testing.T) {
	s := check.Scope(t)
	x, before := vector(s, 1), check.HeapBytes()
	for i := 0; i < 100000; i++ {
		x.Retain(s).Close()
	}
	if grown := check.HeapBytes() - before; grown > 500000 {
		t.Errorf("the heaps grew by %d bytes", grown)
	}
	check.Equal(t, s.Len(), 1)
}
