package wave

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// Watcher sees the accesses that one worker makes for one dispatch, if their programs have them watched. See
// [ir.Func.Watch].
type Watcher interface {
	// Perform stands in for [Group.PerformUnwatched]. An engine may use it for logged accesses too.
	Perform(r *Request) error

	// Touched tells of bytes that a logged access has touched, some time ago and in any wave.
	Touched(op ir.Op, a *ir.Access, address, size uint64)

	// TouchedEach is Touched for the addresses of the lanes in a mask.
	TouchedEach(op ir.Op, a *ir.Access, addresses []uint64, mask uint64)

	// Leave is the last call.
	Leave()
}

// LogSize is the room in which an engine notes logged accesses.
const LogSize = 16 << 10

// Perform checks and performs a request. Lanes before one that faults have taken effect.
func (g *Group) Perform(r *Request) (err error) {
	if r.Access.Watch != ir.Unwatched && g.Watcher != nil {
		err = g.Watcher.Perform(r)
	} else {
		err = g.PerformUnwatched(r)
	}
	if g.Spy != nil && err == nil {
		g.Spy(r)
	}
	return err
}

// Find returns the region that holds some bytes of the Global space.
func (g *Group) Find(address, size uint64) (*mem.Region, bool) {
	latest := &g.recent[0] // Its methods would copy it.
	return latest, size <= latest.Size && address-latest.Base <= latest.Size-size || g.find(address, size)
}
