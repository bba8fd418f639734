package core

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"reflect"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/core/args"
)

// Buffer is a range of memory that kernels can reach. Functions that need the type of its elements take that as T.
type Buffer struct {
	owner       *resource // the allocation, or a global's program
	closes      bool      // false for slices and globals
	len         int
	addr        uint64
	size        uint64
	mapped      []byte // the same memory, if the host can reach it
	hostVisible bool   // it is not device memory, so Host may hand out mapped
}

// allocation is memory that a Buffer owns.
type allocation struct {
	resource
	mem backend.Memory
}

// Alloc allocates n elements of a kind of memory.
func Alloc[T any](d *Device, kind backend.MemoryKind, n int) (*Buffer, error) {
	if err := d.usable(); err != nil {
		return nil, err
	}
	if err := args.CheckPlain(reflect.TypeFor[T](), true); err != nil {
		return nil, err
	}
	overflow, size := bits.Mul64(uint64(n), args.SizeOf[T]())
	switch {
	case n < 0:
		return nil, backend.Invalidf("negative length")
	case kind == backend.ManagedMemory && !d.info.Managed:
		return nil, fmt.Errorf("%w: the device has no managed memory", backend.ErrUnsupported)
	case overflow != 0 || size > math.MaxInt:
		return nil, fmt.Errorf("%w: the size overflows", backend.ErrOutOfMemory)
	case kind != backend.HostMemory && size > d.info.MemoryBytes:
		return nil, fmt.Errorf("%w: the device has %d bytes in all", backend.ErrOutOfMemory, d.info.MemoryBytes)
	}
	a, err := d.allocate(kind, size)
	if err != nil {
		return nil, err
	}
	return newBuffer[T](a, n), nil
}

func (d *Device) allocate(kind backend.MemoryKind, size uint64) (*allocation, error) {
	a := &allocation{resource: resource{dev: d, noun: "buffer", free: func() {}}, mem: backend.Memory{Kind: kind}}
	if size == 0 {
		return a, nil
	}
	a.free = func() { d.free(a.mem) }
	return a, d.withBackendRetry(func() (err error) {
		a.mem, err = d.be.Alloc(kind, size)
		return err
	})
}

// newBuffer returns an allocation of n elements as a buffer that the user must close.
func newBuffer[T any](a *allocation, n int) *Buffer {
	if len(a.dev.observers) > 0 {
		a.dev.notifyCreated(fmt.Sprintf("buffer [%d]%v", n, reflect.TypeFor[T]()), a.closed)
	}
	return &Buffer{
		owner:       &a.resource,
		closes:      true,
		len:         n,
		addr:        a.mem.Addr,
		size:        a.mem.Size,
		mapped:      a.mem.Host,
		hostVisible: a.mem.Kind != backend.DeviceMemory,
	}
}

// Pin makes a buffer of the caller's memory.
func Pin[T any](d *Device, s []T) (*Buffer, error) {
	if err := cmp.Or(args.CheckPlain(reflect.TypeFor[T](), true), d.usable()); err != nil {
		return nil, err
	}
	a, err := d.allocate(backend.PinnedMemory, 0)
	host := args.Bytes(s)
	if len(host) == 0 {
		return newBuffer[T](a, len(s)), err
	}
	err = d.withBackend(func() (err error) {
		a.mem, err = d.be.Pin(host)
		return err
	})
	if err != nil {
		return nil, err
	}
	register(d, d.pinned, a)
	a.free = func() {
		d.free(a.mem)
		unregister(d, d.pinned, a)
	}
	return newBuffer[T](a, len(s)), nil
}

// orEmpty lets a nil buffer stand for one that is empty and has no owner.
func (b *Buffer) orEmpty() *Buffer {
	if b == nil {
		return &Buffer{}
	}
	return b
}

// Len returns the number of elements.
func (b *Buffer) Len() int { return b.orEmpty().len }

// Addr returns the device's address of the first element.
func (b *Buffer) Addr() uint64 { return b.orEmpty().addr }

// Host returns the elements, or nil if the user may not touch them.
func Host[T any](b *Buffer) []T {
	if b == nil || !b.hostVisible || uint64(len(b.mapped)) < b.size || b.owner.closed() || b.owner.dev.closed.Load() {
		return nil
	}
	return args.Elements[T](b.mapped, b.len)
}

// Trust keeps the race detector out of an allocation that waves share by a protocol which it cannot follow.
func (b *Buffer) Trust() {
	for _, o := range b.owner.dev.observers {
		o.trusted(backend.Memory{Addr: b.addr, Size: b.size})
	}
}

// Slice returns a view of some of the elements.
func (b *Buffer) Slice(from, to int) *Buffer {
	v := *b.orEmpty()
	if from < 0 || to < from || to > v.len {
		panic(fmt.Errorf("doorbell: slice bounds out of range [%d:%d] with length %d", from, to, v.len))
	}
	elemSize := v.size / uint64(max(v.len, 1))
	start, end := uint64(from)*elemSize, uint64(to)*elemSize
	v.closes, v.len, v.addr, v.size = false, to-from, v.addr+start, end-start
	if v.mapped != nil {
		v.mapped = v.mapped[start:end:end]
	}
	return &v
}

// Close frees the memory after its last use, if the buffer owns it.
func (b *Buffer) Close() error {
	if b != nil && b.closes {
		b.owner.close()
	}
	return nil
}
