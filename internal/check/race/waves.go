package race

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// A dispatch has too many waves for vector clocks, so each wave has two scalar clocks instead. groupTime says up to
// when its own work-group's accesses happen before it, and acquired says the same of what any group has released.
// Polling a flag advances either to when the flag was written. This over-approximates happens-before, so it can hide a
// race but not invent one.
//
// A barrier orders what a wave did before it arrived before what any wave does after it has waited. Where those are two
// instructions, no one time divides the group's accesses so. Each wave therefore notes when it has arrived.

const (
	waveBits     = 5
	maxWaves     = 1 << waveBits
	maxGroupTime = 1<<(32-waveBits) - 1
)

// waveState is the clocks of one wave of the current work-group.
type waveState struct {
	groupTime       uint32
	acquired        uint64
	acquiredInGroup bool     // it has polled a flag that another wave of the group wrote
	segment         uint32   // 0 until it touches global memory again
	unreleased      []uint32 // its segments that await a release

	latest, previous period // the last two in which it has accessed memory
}

// period is a run of a wave's accesses between two of its arrivals at barriers.
type period struct {
	arrivals uint64 // before it
	start    uint32 // the group's time of its first access
}

// beforeArrival reports whether the wave made the access of some time before it arrived at a barrier, counted from 1.
func (s *waveState) beforeArrival(time uint32, barrier uint64) bool {
	if time >= s.latest.start {
		return s.latest.arrivals < barrier
	}
	return time < s.previous.start && barrier > 0 || s.previous.arrivals < barrier
}

// continues reports whether a is the last access again with no synchronization in between, as when a wave is performed
// one vector at a time.
func (w *watcher) continues(a *ir.Access) bool {
	g, current := w.group, w.group.Current
	return a == w.access && !a.Polls && current.Index == uint64(w.index) && current.Phase == w.phase &&
		current.Arrived() == w.wave.latest.arrivals && current.Syncs&uint64(ir.Released) == 0 &&
		w.dispatch.shadow.Load() == w.shadow &&
		g.Params[ir.GroupX] == w.groupID[0] && g.Params[ir.GroupY] == w.groupID[1] && g.Params[ir.GroupZ] == w.groupID[2] &&
		w.shadow.pageCount.Load() <= w.dispatch.maxPages
}

// catchUp applies what has happened since the last access: a new shadow memory, group, barrier or release.
func (w *watcher) catchUp() {
	g, current := w.group, w.group.Current
	id := [3]uint64{g.Params[ir.GroupX], g.Params[ir.GroupY], g.Params[ir.GroupZ]}
	m := w.dispatch.shadow.Load()
	if m.pageCount.Load() > w.dispatch.maxPages {
		m = w.dispatch.restartShadow(m)
	}
	if m != w.shadow {
		w.setShadow(m)
	}
	if w.groupTime++; id != w.groupID || !w.inGroup || w.groupTime > maxGroupTime {
		w.startGroup(id)
	}
	w.wave, w.index, w.phase = &w.waves[current.Index], uint32(current.Index), current.Phase
	if w.phase > w.passed {
		w.passBarrier()
	}
	if s := w.wave; current.Arrived() != s.latest.arrivals {
		s.previous, s.latest, s.segment = s.latest, period{current.Arrived(), w.groupTime}, 0
	}
	if current.Syncs&uint64(ir.Released) != 0 {
		current.Syncs = 0
		w.release()
	}
}

func (w *watcher) startGroup(id [3]uint64) {
	if id != w.groupID || !w.inGroup {
		clear(w.sharedWritten[:(w.group.Params[ir.SharedSize]+3)/4])
	}
	if w.groupTime > maxGroupTime {
		w.groupTime = 1
		clear(w.shared)
	}
	w.groupID, w.inGroup, w.passed = id, true, w.group.Current.Phase
	w.groupNumber = id[0] + w.dispatch.groups[0]*(id[1]+w.dispatch.groups[1]*id[2])
	for i := range w.group.Waves {
		s := &w.waves[i]
		*s = waveState{groupTime: w.groupTime - 1, unreleased: s.unreleased[:0]}
	}
}

// passBarrier shares what the waves have learned from flags. It also releases the writes that the barrier orders, since
// compilers leave out the wait of a release that follows one.
func (w *watcher) passBarrier() {
	waves, acquired, groupTime := w.waves[:len(w.group.Waves)], w.groupAcquired(), uint32(0)
	for i := range waves {
		groupTime = max(groupTime, waves[i].groupTime)
	}
	for i := range waves {
		waves[i].groupTime, waves[i].acquired = groupTime, acquired
	}
	w.passed = w.phase
	w.releaseBefore(w.passed, waves)
}

func (w *watcher) groupAcquired() (acquired uint64) {
	for i := range w.group.Waves {
		acquired = max(acquired, w.waves[i].acquired)
	}
	return acquired
}

// release releases the current wave's writes, and the whole group's if it has acquired one of the group's flags.
func (w *watcher) release() {
	if w.wave.acquiredInGroup {
		w.releaseBefore(math.MaxUint64, w.waves[:len(w.group.Waves)])
	} else {
		w.releaseBefore(math.MaxUint64, w.waves[w.index:][:1])
	}
}

// releaseBefore releases what some waves wrote before they arrived at a barrier.
func (w *watcher) releaseBefore(barrier uint64, waves []waveState) {
	var now uint64
	for i := range waves {
		s := &waves[i]
		kept := s.unreleased[:0]
		for _, id := range s.unreleased {
			segment := w.shadow.segment(id)
			if !s.beforeArrival(segment.groupTime, barrier) {
				kept = append(kept, id)
				continue
			}
			if now == 0 {
				now = w.shadow.now.Add(1)
			}
			segment.released.Store(now)
		}
		s.unreleased, s.segment = kept, 0
	}
}

// setShadow switches to the dispatch's new shadow memory, or to none.
func (w *watcher) setShadow(m *shadowMemory) {
	w.shadow, w.nextSegment, w.cache.record = m, 0, 0
	clear(w.pages[:])
	var acquired uint64
	if m != nil && m.restarted { // A flag polled in the old shadow may have been set in this one.
		acquired = m.now.Load()
	}
	for i := range w.waves {
		s := &w.waves[i]
		s.acquired, s.segment, s.unreleased = acquired, 0, s.unreleased[:0]
	}
}

// currentSegment returns the current wave's segment, and starts one if need be. That may restart the shadow memory.
func (w *watcher) currentSegment() uint32 {
	for w.wave.segment == 0 && w.nextSegment%blockSegments == 0 {
		var ok bool
		if w.nextSegment, ok = w.shadow.takeBlock(); ok {
			break
		}
		w.setShadow(w.dispatch.restartShadow(w.shadow))
	}
	if w.wave.segment == 0 {
		s := w.shadow.segment(w.nextSegment)
		s.group, s.wave, s.groupTime, s.start = w.groupNumber, w.index, w.groupTime, w.shadow.now.Load()
		s.released.Store(notReleased)
		w.wave.segment, w.wave.unreleased = w.nextSegment, append(w.wave.unreleased, w.nextSegment)
		w.nextSegment++
	}
	return w.wave.segment
}

// sharedEpoch is the epoch of an access to shared memory: the group's time and the wave's index.
func (w *watcher) sharedEpoch() uint32 { return w.groupTime<<waveBits | w.index }

// synchronized reports whether a barrier or a flag orders an access by a wave of the group before the current one.
func (w *watcher) synchronized(wave, time uint32) bool {
	return time <= w.wave.groupTime || w.waves[wave].beforeArrival(time, w.phase)
}

// happensAfter reports whether the access in r happens before the current one.
func (w *watcher) happensAfter(r record) bool {
	if w.space == ir.Shared {
		return r.epoch()%maxWaves == w.index || w.synchronized(r.epoch()%maxWaves, r.epoch()>>waveBits)
	}
	if r.epoch() == w.epoch {
		return true
	}
	s := w.shadow.segment(r.epoch())
	switch {
	case s.group == w.groupNumber && (s.wave == w.index || w.synchronized(s.wave, s.groupTime)):
		return true
	case r&returned != 0:
		return s.start <= w.wave.acquired
	}
	return s.released.Load() <= w.wave.acquired
}

// ownSinceBarrier reports whether an access is the current wave's own, since its last barrier.
func (w *watcher) ownSinceBarrier(r record) bool {
	if w.space == ir.Shared {
		return r.epoch()%maxWaves == w.index && !w.synchronized(w.index, r.epoch()>>waveBits)
	}
	s := w.shadow.segment(r.epoch())
	return s.group == w.groupNumber && s.wave == w.index && !w.synchronized(s.wave, s.groupTime)
}

// acquire orders the current wave after the write of a flag that it has polled.
func (w *watcher) acquire(flag record) {
	s, before := w.wave, w.wave.acquired
	switch {
	case w.space == ir.Shared && !w.happensAfter(flag):
		s.groupTime, s.acquired, s.acquiredInGroup = flag.epoch()>>waveBits, w.groupAcquired(), true
	case w.space == ir.Shared:
	case w.shadow.restarted:
		s.groupTime, s.acquired = w.groupTime, w.shadow.now.Load()
	case flag.epoch() != 0:
		writer := w.shadow.segment(flag.epoch())
		if writer.group == w.groupNumber && writer.wave == w.index && flag&isAtomic == 0 {
			return
		}
		if s.acquired = max(s.acquired, writer.start); writer.group == w.groupNumber && writer.wave != w.index {
			s.groupTime, s.acquiredInGroup = w.groupTime, true
		}
	}
	if s.acquired != before {
		s.segment = 0 // A new segment passes on what it has acquired to whoever polls its writes.
	}
}
