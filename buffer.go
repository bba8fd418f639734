package doorbell

import (
	"context"
	"fmt"
	"reflect"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/core"
)

// Buffer is an array that kernels can reach. Its elements are numbers, or structs and arrays of numbers.
type Buffer[T any] struct{ impl core.Buffer }

// Alloc allocates n elements of device memory. Their contents are undefined.
func Alloc[T any](d *Device, n int) (*Buffer[T], error) {
	return alloc[T](d, backend.DeviceMemory, n)
}

// AllocHost allocates n elements of pinned host memory, which [Buffer.Host] and running kernels both reach. Their
// contents are undefined. Copies to and from it are the fastest that the device has.
func AllocHost[T any](d *Device, n int) (*Buffer[T], error) {
	return alloc[T](d, backend.HostMemory, n)
}

// AllocManaged allocates n elements that [Buffer.Host] and kernels both reach, and that the driver moves to whichever
// side uses them. Their contents are undefined. It needs [DeviceInfo].Managed.
func AllocManaged[T any](d *Device, n int) (*Buffer[T], error) {
	return alloc[T](d, backend.ManagedMemory, n)
}

func alloc[T any](d *Device, kind backend.MemoryKind, n int) (*Buffer[T], error) {
	b, err := core.Alloc[T](impl(d), kind, n)
	if err != nil {
		return nil, core.Failed(fmt.Sprintf("allocate [%d]%v", n, reflect.TypeFor[T]()), err)
	}
	return wrap[Buffer[T]](b), nil
}

// Pin makes a buffer of memory that the caller owns, on the Go heap or off it, with no copy. It then behaves like one
// from [AllocHost]. The memory must stay mapped, and must not be pinned again, until the buffer is closed and its last
// use has finished.
func Pin[T any](d *Device, s []T) (*Buffer[T], error) {
	b, err := core.Pin(impl(d), s)
	return wrap[Buffer[T]](b), core.Failed("pin", err)
}

// Len returns the number of elements.
func (b *Buffer[T]) Len() int { return impl(b).Len() }

// Addr returns the device's address of the first element, for structs and tables of pointers. A kernel that reaches a
// buffer that way must be launched with [Uses], or else the buffer must stay open until it has finished.
func (b *Buffer[T]) Addr() uint64 { return impl(b).Addr() }

// Host returns the buffer's memory, or nil if it is device memory or closed. The slice is valid until the buffer or
// its device is closed.
func (b *Buffer[T]) Host() []T { return core.Host[T](impl(b)) }

// Slice returns a view of the elements from from up to to. It panics if they are out of range, as slicing does.
// The view shares the buffer's memory and lifetime, and needs no closing.
func (b *Buffer[T]) Slice(from, to int) *Buffer[T] { return wrap[Buffer[T]](impl(b).Slice(from, to)) }

// Write copies src to the start of the buffer, in queue order. It is an error for src to be longer than the buffer.
//
// On return src is the caller's again, though the copy may still be queued: Write sets it aside in pinned memory, of
// which a device lends 64 MiB. If that is too little, Write waits for the queue's earlier work instead.
func (b *Buffer[T]) Write(ctx context.Context, q *Queue, src []T) error {
	return core.Failed("write", core.Write(ctx, impl(q), impl(b), src))
}

// Read fills dst from the start of the buffer, in queue order, and so waits for the queue's earlier work. It is an
// error for dst to be longer than the buffer. Once Read has returned, even with an error, it does not touch dst.
func (b *Buffer[T]) Read(ctx context.Context, q *Queue, dst []T) error {
	return core.Failed("read", core.Read(ctx, impl(q), impl(b), dst))
}

// CopyFrom queues a copy of src to the start of the buffer. It is an error for src to be longer than the buffer.
// The two may be any kinds of memory of the queue's device, and may overlap.
func (b *Buffer[T]) CopyFrom(ctx context.Context, q *Queue, src *Buffer[T]) error {
	return core.Failed("copy", core.Copy(ctx, impl(q), impl(b), impl(src)))
}

// Fill queues the setting of every element to value.
func (b *Buffer[T]) Fill(ctx context.Context, q *Queue, value T) error {
	return core.Failed("fill", core.Fill(ctx, impl(q), impl(b), value))
}

// Close releases the buffer once the work that uses it has finished, and does not wait for that. Its views are closed
// with it. Closing twice, or closing a view or a global, does nothing.
func (b *Buffer[T]) Close() error { return impl(b).Close() }
