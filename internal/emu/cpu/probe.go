package cpu

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// maxSightings bounds what a probe keeps of a dispatch that is merely busy.
const maxSightings = 1 << 14

// Probe finds out what the waves of a running dispatch poll. Generated code goes through Go for an access only if it
// has no range cached for it, so while a probe is on, workers forget their ranges before every time slice.
type Probe struct {
	on     atomic.Bool
	slices atomic.Int64 // since Start

	mu        sync.Mutex
	sightings map[reader]*sighting
}

// Poll is a read that a wave made in several time slices, always at the same address and with the same result.
type Poll struct {
	Group, WorkItem [3]uint32
	PC              uint64
	Space           ir.Space
	Address         uint64
	Value           int64 // of the first 8 bytes at most
	Waves           int   // that poll like this; Group and WorkItem are of the first
}

// reader is an instruction of one wave.
type reader struct {
	group [3]uint32
	wave  uint64
	pc    uint64
}

type sighting struct {
	Poll
	slice            uint64
	repeated, varied bool
}

// Start turns the probe on.
func (p *Probe) Start() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sightings = map[reader]*sighting{}
	p.slices.Store(0)
	p.on.Store(true)
}

// Slices returns how many time slices have begun while the probe was on.
func (p *Probe) Slices() int64 { return p.slices.Load() }

// Stop turns the probe off, and returns what it has seen.
func (p *Probe) Stop() (polls []Poll) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.on.Store(false)
	places := map[[2]uint64]int{}
	for _, r := range slices.SortedFunc(maps.Keys(p.sightings), func(a, b reader) int {
		return cmp.Or(slices.Compare(a.group[:], b.group[:]), cmp.Compare(a.wave, b.wave), cmp.Compare(a.pc, b.pc))
	}) {
		s := p.sightings[r]
		if !s.repeated || s.varied {
			continue
		}
		at, known := places[[2]uint64{s.PC, s.Address}]
		if !known {
			at, polls = len(polls), append(polls, s.Poll)
			places[[2]uint64{s.PC, s.Address}] = at
		}
		polls[at].Waves++
	}
	p.sightings = nil
	return polls
}

// serve is called by a worker between two time slices.
func (p *Probe) serve(w *worker) {
	if w.group.Spy = nil; p.on.Load() {
		p.slices.Add(1)
		w.executor.ForgetMemory()
		slice := Timestamp()
		w.group.Spy = func(r *wave.Request) { p.see(w.group, r, slice) }
	}
}

func (p *Probe) see(g *wave.Group, r *wave.Request, slice uint64) {
	if r.Op == ir.Store || r.Mask == 0 || r.Access.Space == ir.Private {
		return
	}
	i := bits.TrailingZeros64(r.Mask)
	var word [8]byte
	spare := 64 - 8*copy(word[:], r.Data[i*r.Pitch:][:r.Access.Size])
	poll := Poll{PC: r.Access.PC, Space: r.Access.Space, Address: r.Addresses[i]}
	poll.Value = int64(binary.LittleEndian.Uint64(word[:])) << spare >> spare
	if poll.Space == ir.Flat {
		poll.Space, poll.Address = wave.ResolveFlat(poll.Address)
	}
	for axis := range 3 {
		poll.Group[axis] = uint32(g.Params[ir.GroupX+ir.Parameter(axis)])
		poll.WorkItem[axis] = g.Current.WorkItem[axis][r.FirstLane+i]
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	key := reader{poll.Group, g.Current.Index, poll.PC}
	switch s := p.sightings[key]; {
	case s == nil && p.sightings != nil && len(p.sightings) < maxSightings:
		p.sightings[key] = &sighting{Poll: poll, slice: slice}
	case s != nil && s.WorkItem == poll.WorkItem:
		s.repeated = s.repeated || s.slice != slice
		s.varied = s.varied || s.Poll != poll
	}
}
