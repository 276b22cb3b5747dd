//go:build linux

package check

// #include <malloc.h>
import "C"

import "runtime"

// HeapBytes gives what is in use on Go's heap, after a collection, and on C's.
func HeapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	native := C.mallinfo2()
	return int64(stats.HeapAlloc) + int64(native.uordblks) + int64(native.hblkhd)
}
