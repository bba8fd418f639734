package wave

import (
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// Watcher is the hook by which checks see the memory accesses that one worker makes for one dispatch. Which accesses
// reach it is decided when a program is compiled: see [ir.Watch]. Embed [NopWatcher] to implement only a part.
type Watcher interface {
	// Perform stands in for [Group.PerformUnwatched]. It gets every watched access, and any other that the engine does
	// not serve by itself.
	Perform(r *Request) error

	// Touched reports bytes that a logged access has touched. Logs are read late, so it may be of any wave.
	Touched(op ir.Op, a *ir.Access, address, size uint64)

	// TouchedEach is Touched for the addresses of the lanes in a mask.
	TouchedEach(op ir.Op, a *ir.Access, addresses []uint64, mask uint64)

	// NextSlice is called between two time slices. If it returns true, the engine forgets the memory ranges that it
	// has cached, so the next global access of each instruction goes to Perform even if it is not watched.
	NextSlice() (flush bool)

	// Leave is the last call.
	Leave()
}

// WatchFunc returns the watcher for a worker that joins a dispatch.
type WatchFunc func(*device.Dispatch, *Group) Watcher

// NopWatcher is a Watcher that lets its group's accesses happen, and does nothing else.
type NopWatcher struct{ *Group }

//revive:disable:exported // The methods are documented at Watcher.

func (w NopWatcher) Perform(r *Request) error                      { return w.PerformUnwatched(r) }
func (NopWatcher) Touched(ir.Op, *ir.Access, uint64, uint64)       {}
func (NopWatcher) TouchedEach(ir.Op, *ir.Access, []uint64, uint64) {}
func (NopWatcher) NextSlice() bool                                 { return false }
func (NopWatcher) Leave()                                          {}

//revive:enable:exported

// LogSize is the size of the buffer in which an engine notes logged accesses.
const LogSize = 16 << 10

// Perform checks and performs a request. Lanes before one that faults have taken effect.
func (g *Group) Perform(r *Request) error {
	if g.Watcher != nil {
		return g.Watcher.Perform(r)
	}
	return g.PerformUnwatched(r)
}

// Find returns the region that holds some bytes of the Global space.
func (g *Group) Find(address, size uint64) (*mem.Region, bool) {
	latest := &g.recent[0] // Its methods would copy it.
	return latest, size <= latest.Size && address-latest.Base <= latest.Size-size || g.find(address, size)
}
