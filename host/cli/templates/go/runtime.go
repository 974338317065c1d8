// Package runtime has the memory that the host and the generated bindings share.
package runtime

import (
	"runtime"
	"runtime/debug"
	"unsafe"
)

// What the host has allocated for the present call. Only numbers point at it.
var fromHost []unsafe.Pointer

// The host allocates through the guest, and a component may call nothing meanwhile. A collection
// would read the wall clock, so the collector runs only within WithCollector.
func init() {
	debug.SetGCPercent(-1)
}

// WithCollector lets garbage be collected while the policy's own code runs.
func WithCollector(run func()) {
	debug.SetGCPercent(100)
	run()
	debug.SetGCPercent(-1)
}

// Allocate gives memory that stays in place until the pinner lets go of it.
func Allocate(pinner *runtime.Pinner, size, _ uintptr) unsafe.Pointer {
	memory := allocate(size)
	pinner.Pin(memory)
	return memory
}

// Unpin lets go of what the host has allocated.
func Unpin() {
	clear(fromHost)
	fromHost = fromHost[:0]
}

//go:wasmexport cabi_realloc
func reallocate(old unsafe.Pointer, oldSize, _, size uintptr) unsafe.Pointer {
	memory := allocate(size)
	copy(unsafe.Slice((*byte)(memory), size), unsafe.Slice((*byte)(old), oldSize))
	fromHost = append(fromHost, memory)
	return memory
}

// No type of the WIT needs more alignment than a uint64.
func allocate(size uintptr) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(make([]uint64, size/8+1)))
}
