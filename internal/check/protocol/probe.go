package protocol

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// maxSamples bounds what a probe keeps of a dispatch that is merely busy.
const maxSamples = 1 << 14

// probe finds out what the waves of a running dispatch poll. Generated code goes through Go for an access only if it
// has no range cached for it, so while a probe is on, workers forget their ranges before every time slice.
type probe struct {
	on     atomic.Bool
	slices atomic.Int64 // how many time slices have begun since Start

	mu      sync.Mutex
	samples map[reader]*sample
}

// poll is a read that a wave made in several time slices, always at the same address and with the same result.
type poll struct {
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

type sample struct {
	poll
	slice            int64
	repeated, varied bool
}

// Start turns the probe on.
func (p *probe) Start() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.samples = map[reader]*sample{}
	p.slices.Store(0)
	p.on.Store(true)
}

// Stop turns the probe off, and returns what it has seen.
func (p *probe) Stop() (polls []poll) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.on.Store(false)
	places := map[[2]uint64]int{}
	for _, r := range slices.SortedFunc(maps.Keys(p.samples), func(a, b reader) int {
		return cmp.Or(slices.Compare(a.group[:], b.group[:]), cmp.Compare(a.wave, b.wave), cmp.Compare(a.pc, b.pc))
	}) {
		s := p.samples[r]
		if !s.repeated || s.varied {
			continue
		}
		at, known := places[[2]uint64{s.PC, s.Address}]
		if !known {
			at, polls = len(polls), append(polls, s.poll)
			places[[2]uint64{s.PC, s.Address}] = at
		}
		polls[at].Waves++
	}
	p.samples = nil
	return polls
}

// Watch returns a wave.WatchFunc that adds the dispatch's probe to the watchers that next makes. Next may be nil.
func (m *Monitor) Watch(next wave.WatchFunc) wave.WatchFunc {
	return func(d *device.Dispatch, g *wave.Group) wave.Watcher {
		w := &probeWatcher{Watcher: wave.NopWatcher{Group: g}, group: g}
		if next != nil {
			w.Watcher = next(d, g)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		w.probe = &m.accepted[soft.WorkOf(d)].probe
		return w
	}
}

// probeWatcher shows a probe the accesses of one worker.
type probeWatcher struct {
	wave.Watcher
	probe *probe
	group *wave.Group
	slice int64 // numbers the current time slice, or is 0 while the probe is off
}

func (w *probeWatcher) NextSlice() bool {
	if w.slice = 0; w.probe.on.Load() {
		w.slice = w.probe.slices.Add(1)
	}
	return w.Watcher.NextSlice() || w.slice != 0
}

func (w *probeWatcher) Perform(r *wave.Request) error {
	err := w.Watcher.Perform(r)
	if w.slice != 0 && err == nil {
		w.probe.record(w.group, r, w.slice)
	}
	return err
}

func (p *probe) record(g *wave.Group, r *wave.Request, slice int64) {
	if r.Op == ir.Store || r.Mask == 0 || r.Access.Space == ir.Private {
		return
	}
	i := bits.TrailingZeros64(r.Mask)
	spare := 64 - 8*min(r.Access.Size, 8)
	seen := poll{PC: r.Access.PC, Space: r.Access.Space, Address: r.Addresses[i]}
	seen.Value = int64(number(r.Data[i*r.Pitch:][:r.Access.Size])) << spare >> spare
	if seen.Space == ir.Flat {
		seen.Space, seen.Address = wave.ResolveFlat(seen.Address)
	}
	seen.Group, seen.WorkItem = g.ID(), g.WorkItem(r.FirstLane+i)

	p.mu.Lock()
	defer p.mu.Unlock()
	key := reader{seen.Group, g.Current.Index, seen.PC}
	switch s := p.samples[key]; {
	case s == nil && p.samples != nil && len(p.samples) < maxSamples:
		p.samples[key] = &sample{poll: seen, slice: slice}
	case s != nil && s.WorkItem == seen.WorkItem:
		s.repeated = s.repeated || s.slice != slice
		s.varied = s.varied || s.poll != seen
	}
}
