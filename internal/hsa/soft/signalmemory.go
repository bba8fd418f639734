package soft

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

const signalSlab = 64 << 10

// signalMemory is shared by all runtimes and never unmapped, so an operation that races with Destroy cannot crash.
var signalMemory struct {
	sync.Mutex
	free  fifo.Queue[uint64]
	pages fifo.Queue[uint64] // free slabs for one shared signal each
	slabs []uint64           // sorted
	shift atomic.Uint64
}

func allocateSignal() (uint64, error) {
	signalMemory.Lock()
	defer signalMemory.Unlock()
	if signalMemory.free.Len() == 0 {
		slab, err := newSignalSlab()
		if err != nil {
			return 0, err
		}
		for offset := uint64(0); offset < signalSlab; offset += SignalStride {
			signalMemory.free.Push(slab + offset)
		}
	}
	return signalMemory.free.Pop(), nil
}

// newSignalSlab needs the lock.
func newSignalSlab() (uint64, error) {
	mapSlab := mem.Map
	if SignalShift() != 0 {
		mapSlab = mem.ReserveMirrored
	}
	mapping, err := mapSlab(signalSlab)
	if err != nil {
		return 0, outOfResources(err)
	}
	slab := mem.AddressOf(mapping) + SignalShift()
	at, _ := slices.BinarySearch(signalMemory.slabs, slab)
	signalMemory.slabs = slices.Insert(signalMemory.slabs, at, slab)
	return slab, nil
}

// allocateSignalPage returns the place for a signal that has its page to itself.
func allocateSignalPage() (uint64, error) {
	signalMemory.Lock()
	defer signalMemory.Unlock()
	if signalMemory.pages.Len() == 0 {
		return newSignalSlab()
	}
	return signalMemory.pages.Pop(), nil
}

// releaseSignalPage makes the page private again, so that a late store cannot reach another process.
func releaseSignalPage(addr uint64) {
	signalMemory.Lock()
	defer signalMemory.Unlock()
	if mem.Renew(addr, page, SignalShift()) == nil {
		signalMemory.pages.Push(addr)
	}
}

// WasSignal reports whether a handle is a place for a signal, of any runtime. If so, all in its page are, for good.
func WasSignal(handle hsa.SignalHandle) bool {
	signalMemory.Lock()
	defer signalMemory.Unlock()
	addr := uint64(handle)
	above, _ := slices.BinarySearch(signalMemory.slabs, addr+1)
	return addr%SignalStride == 0 && above > 0 && addr-signalMemory.slabs[above-1] < signalSlab
}

func releaseSignal(addr uint64) {
	signalMemory.Lock()
	defer signalMemory.Unlock()
	signalMemory.free.Push(addr)
}

// MirrorSignals makes the process reach its signals through a second mapping, so that SignalsTouched can tell. It
// needs mem.CheckMirroring to succeed, and does nothing once there has been a signal.
func MirrorSignals() {
	signalMemory.Lock()
	defer signalMemory.Unlock()
	if len(signalMemory.slabs) == 0 {
		signalMemory.shift.Store(signalSlab)
	}
}

// SignalShift returns how far below its handle the runtime reaches a signal. It is 0 without MirrorSignals.
func SignalShift() uint64 { return signalMemory.shift.Load() }

// SignalsTouched reports whether signals are mirrored, and the host or a kernel has touched one at its handle.
func SignalsTouched() bool {
	signalMemory.Lock()
	defer signalMemory.Unlock()
	for i := 0; SignalShift() != 0 && i < len(signalMemory.slabs); i++ {
		for range mem.TouchedPages(signalMemory.slabs[i], signalSlab) {
			return true
		}
	}
	return false
}
