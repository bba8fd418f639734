//go:build linux

package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
	"github.com/doorbell/doorbell/internal/driver/dylib"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

const (
	idleMemory = 256 << 20 // how much each pool keeps for reuse

	// reclaimTime is how long an allocation waits for the context to be idle, so that closed buffers can be freed.
	reclaimTime = time.Second
)

var hostMemory = sync.OnceValue(func() uint64 { return cmp.Or(mem.Physical(), math.MaxUint64) })

// allocators are the driver's functions for each kind of memory. With unified addressing, which all 64-bit platforms
// have, the host and the GPU know each allocation by the same address.
var allocators = [...]struct {
	alloc, free *dylib.Function
	flags       uintptr // cuMemAlloc ignores them
}{
	backend.DeviceMemory:  {cu.MemAlloc, cu.MemFree, 0},
	backend.HostMemory:    {cu.MemHostAlloc, cu.MemFreeHost, cu.MemHostDeviceMap},
	backend.ManagedMemory: {cu.MemAllocManaged, cu.MemFree, cu.MemAttachGlobal},
}

func (d *device) makePools() {
	for kind := range d.pools {
		d.pools[kind].partial = map[uint64][]*chunk{}
		d.pools[kind].obtain = func(size uint64) (uint64, func(), error) {
			return d.obtain(backend.MemoryKind(kind), size)
		}
	}
}

func (d *device) obtain(kind backend.MemoryKind, size uint64) (addr uint64, release func(), err error) {
	if kind == backend.DeviceMemory && d.mapper != nil {
		err = d.do(func() (err error) {
			addr, err = d.mapper.alloc(size)
			return err
		})
		if err != nil {
			return 0, nil, err
		}
		return addr, d.addCleanup(func() { unmap(addr, size) }), nil
	}
	a := allocators[kind]
	err = d.do(func() error { return invoke(a.alloc, uintptr(unsafe.Pointer(&addr)), uintptr(size), a.flags) })
	if err != nil {
		return 0, nil, err
	}
	if kind == backend.DeviceMemory {
		return addr, d.addCleanup(func() { a.free.Status(uintptr(addr)) }), nil
	}
	listed := d.hostSide.Add(mem.Region{Base: addr, Size: size})
	return addr, d.addCleanup(func() {
		d.hostSide.Remove(listed)
		a.free.Status(uintptr(addr))
	}), nil
}

func (d *device) Alloc(kind backend.MemoryKind, size uint64) (backend.Memory, error) {
	if err := d.lost.Load(); err != nil {
		return backend.Memory{}, *err
	}
	// The driver would pin all that there is before it gave up.
	if limit := hostMemory(); kind == backend.HostMemory && size > limit {
		return backend.Memory{}, fmt.Errorf("%w: the host has %d bytes in all", backend.ErrOutOfMemory, limit)
	}
	addr, c, err := d.pools[kind].alloc(size)
	if errors.Is(err, backend.ErrOutOfMemory) {
		stuck := d.releaseIdle(kind)
		if addr, c, err = d.pools[kind].alloc(size); errors.Is(err, backend.ErrOutOfMemory) && stuck {
			err = fmt.Errorf("%w; closed buffers cannot go back to the driver while a kernel runs", err)
		}
	}
	if err != nil {
		return backend.Memory{}, err
	}
	m := backend.Memory{Kind: kind, Addr: addr, Size: size, Handle: c}
	if kind != backend.DeviceMemory {
		m.Host = mem.Bytes(addr, size)
	}
	return m, nil
}

// releaseIdle returns all idle memory that it can to the driver, and reports whether some of one kind is left. It waits
// for the context to be idle only if there is no other way to return that kind.
func (d *device) releaseIdle(kind backend.MemoryKind) (stuck bool) {
	d.trimMapped(0)
	if d.pools[kind].idle() > 0 {
		return !d.reclaim(func() { d.trimPools(0) })
	}
	_, _ = d.ifIdle(idleLag, func() error { d.trimPools(0); return nil }) // the next attempt will tell
	return false
}

// trimMapped trims the pool of device memory, which needs no idle context unless abandoned work may be using some.
func (d *device) trimMapped(keep uint64) {
	d.submitLock.RLock()
	defer d.submitLock.RUnlock()
	if d.mapper != nil && !d.closed && !d.abandoned.Load() {
		_ = d.do(func() error { // a lost device needs no trimming
			d.pools[backend.DeviceMemory].trim(keep)
			return nil
		})
	}
}

func (d *device) trimPools(keep uint64) {
	for i := range d.pools {
		d.pools[i].trim(keep)
	}
}

// reclaim does the idle tasks and f, if the context is idle soon.
func (d *device) reclaim(f func()) bool {
	ctx, cancel := context.WithTimeout(context.Background(), reclaimTime)
	defer cancel()
	return d.whenIdle(ctx, func() error { f(); return nil }) == nil
}

// pin is a range of the caller's memory that is registered with the driver.
type pin struct {
	unregister func() // needs the context current and idle
	listed     *mem.Entry
}

func (d *device) Pin(host []byte) (backend.Memory, error) {
	m, err := d.register(host)
	if errors.Is(err, backend.ErrInvalidArgument) && d.reclaim(func() {}) {
		return d.register(host) // an earlier pin of it may have been waiting to be undone
	}
	return m, err
}

func (d *device) register(host []byte) (backend.Memory, error) {
	m := backend.Memory{Kind: backend.PinnedMemory, Size: uint64(len(host)), Host: host}
	base := unsafe.Pointer(&host[0])
	err := d.do(func() error { return invoke(cu.MemHostRegister, uintptr(base), uintptr(m.Size), cu.MemHostDeviceMap) })
	if err != nil {
		return backend.Memory{}, err
	}
	err = d.do(func() error {
		return invoke(cu.MemHostGetDevicePointer, uintptr(unsafe.Pointer(&m.Addr)), uintptr(base), 0)
	})
	unregister := d.addCleanup(func() { cu.MemHostUnregister.Status(uintptr(base)) }) // which also keeps host alive
	p := &pin{unregister, d.hostSide.Add(mem.Region{Base: m.Addr, Size: m.Size})}
	if err != nil {
		d.unpin(p)
		return backend.Memory{}, err
	}
	m.Handle = p
	return m, nil
}

func (d *device) unpin(p *pin) {
	d.hostSide.Remove(p.listed)
	d.runWhenIdle(p.unregister)
	// The caller may be about to unmap the memory, so try at once.
	_, _ = d.ifIdle(idleLag, func() error { return nil })
}

func (d *device) Free(m backend.Memory) {
	switch handle := m.Handle.(type) {
	case *pin:
		d.unpin(handle)
	case *chunk:
		if d.pools[m.Kind].free(m.Addr, handle) > idleMemory {
			d.runWhenIdle(nil)
		}
	}
}

// onHostSide reports whether addr is in memory other than the GPU's own.
func (d *device) onHostSide(addr uint64) bool {
	_, ok := d.hostSide.Find(addr, 1)
	return ok
}
