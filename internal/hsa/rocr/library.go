//go:build linux

// Package rocr is hsa.Runtime on AMD's ROCr library, over the bindings of internal/driver/rocr. Start at runtime.go.
//
// Three facts about ROCr shape it. Its waits block a thread, so waiters here sleep until its one event thread calls
// back (signal.go). Its copy engines are shared and run in order, so a transfer is held in Go until it can run
// (copy.go). And it aborts the process on a fault unless a handler claims it, which it lets happen once (fault.go).
//
// The package has been read against ROCr's source and tested on Doorbell's own library. It has not run on a card.
package rocr

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/doorbell/doorbell/internal/driver/dylib"
	"github.com/doorbell/doorbell/internal/driver/rocr"
	"github.com/doorbell/doorbell/internal/hsa"
)

// invoke calls a function of the library, by the rules of [dylib.Function.Call], and turns its status into an error.
//
//go:uintptrescapes
func invoke(fn *dylib.Function, args ...uintptr) error {
	if status := fn.Status(args...); status != uint32(hsa.StatusSuccess) {
		return hsa.Errorf(hsa.Status(status), "%s: %s", fn.Symbol, rocr.Describe(status))
	}
	return nil
}

var argumentLists = sync.Pool{New: func() any { return new([3]uintptr) }}

// callSignal calls a signal operation, which is a function of up to three numbers. It does not allocate.
func callSignal(fn *dylib.Function, a uintptr, b, c int64) int64 {
	args := argumentLists.Get().(*[3]uintptr)
	defer argumentLists.Put(args)
	*args = [3]uintptr{a, uintptr(b), uintptr(c)}
	return int64(fn.Call(args[:]...))
}

// out calls a function whose last parameter points to its result.
//
//go:uintptrescapes
func out[T any](fn *dylib.Function, args ...uintptr) (T, error) {
	result := new(T)
	var pinner runtime.Pinner // which also keeps it off the stack, since a stack may move
	pinner.Pin(result)
	defer pinner.Unpin()
	err := invoke(fn, append(args, uintptr(unsafe.Pointer(result)))...)
	return *result, err
}

// A registry turns Go values into numbers that the library can hand to a callback. A number is never reused, so a
// late callback finds nothing.
type registry[T any] struct {
	last  atomic.Uintptr
	items sync.Map
}

func (r *registry[T]) add(item T) uintptr {
	id := r.last.Add(1)
	r.items.Store(id, item)
	return id
}

// get returns the zero value for a number that was removed.
func (r *registry[T]) get(id uintptr) T {
	found, _ := r.items.Load(id)
	item, _ := found.(T)
	return item
}

func (r *registry[T]) remove(id uintptr) { r.items.Delete(id) }

func (r *registry[T]) all() (items []T) {
	for _, item := range r.items.Range {
		items = append(items, item.(T))
	}
	return items
}

var (
	listings registry[*[]uintptr]

	onListed = dylib.Callback(func(handle, id uintptr) uintptr {
		found := listings.get(id)
		*found = append(*found, handle)
		return uintptr(hsa.StatusSuccess)
	})
)

// list returns the handles that one of the library's iterators visits.
func list(iterate *dylib.Function, args ...uintptr) ([]uintptr, error) {
	var found []uintptr
	id := listings.add(&found)
	defer listings.remove(id)
	err := invoke(iterate, append(args, onListed(), id)...)
	return found, err
}
