package race

import "github.com/doorbell/doorbell/internal/emu/ir"

// A dispatch has too many waves for vector clocks. So each has two numbers instead: all that its group did up to a
// local time comes before it, and so does all that was released up to a time of the dispatch. A barrier raises the
// first. Polling a flag raises either to when the flag was written. That orders all that the program does, and more.

const (
	waveBits  = 5
	maxWaves  = 1 << waveBits
	lastLocal = 1<<(32-waveBits) - 1
)

// waveState is what a wave of the current group knows.
type waveState struct {
	local    uint32
	acquired uint64
	heard    bool     // from another wave of the group, by a flag
	segment  uint32   // 0 until it touches global memory again
	open     []uint32 // its segments that have not been released
}

// goesOn reports whether nothing has happened since an access but that it is made again, as for each part of a wave.
func (w *watcher) goesOn(a *ir.Access) bool {
	g, current := w.group, w.group.Current
	return a == w.access && !a.Polls && current.Index == uint64(w.index) && current.Phase == w.phase &&
		current.Marks&uint64(ir.Released) == 0 && w.dispatch.history.Load() == w.history &&
		g.Params[ir.GroupX] == w.groupID[0] && g.Params[ir.GroupY] == w.groupID[1] && g.Params[ir.GroupZ] == w.groupID[2] &&
		w.history.pageCount.Load() <= w.dispatch.maxPages
}

// follow catches up with what has happened since the last access.
func (w *watcher) follow() {
	g, current := w.group, w.group.Current
	id := [3]uint64{g.Params[ir.GroupX], g.Params[ir.GroupY], g.Params[ir.GroupZ]}
	h := w.dispatch.history.Load()
	if h.pageCount.Load() > w.dispatch.maxPages {
		h = w.dispatch.replace(h)
	}
	if h != w.history {
		w.changeHistory(h)
	}
	if w.local++; id != w.groupID || !w.inGroup || w.local > lastLocal {
		w.startGroup(id)
	}
	if current.Phase != w.phase {
		w.phase = current.Phase
		w.passBarrier()
	}
	if w.wave, w.index = &w.waves[current.Index], uint32(current.Index); current.Marks&uint64(ir.Released) != 0 {
		current.Marks = 0
		w.release()
	}
}

func (w *watcher) startGroup(id [3]uint64) {
	if id != w.groupID || !w.inGroup {
		clear(w.sharedWritten[:(w.group.Params[ir.SharedSize]+3)/4])
	}
	if w.local > lastLocal {
		w.local = 1
		clear(w.shared[:])
	}
	w.groupID, w.inGroup, w.phase = id, true, w.group.Current.Phase
	w.groupNumber = id[0] + w.dispatch.groups[0]*(id[1]+w.dispatch.groups[1]*id[2])
	for i := range w.group.Waves {
		s := &w.waves[i]
		*s = waveState{local: w.local - 1, open: s.open[:0]}
	}
}

// passBarrier also releases the group's writes. Compilers leave out the wait of a release that follows a barrier.
func (w *watcher) passBarrier() {
	acquired := w.groupAcquired()
	w.releaseAll(w.waves[:len(w.group.Waves)])
	for i := range w.group.Waves {
		w.waves[i].local, w.waves[i].acquired = w.local-1, acquired
	}
}

func (w *watcher) groupAcquired() (acquired uint64) {
	for i := range w.group.Waves {
		acquired = max(acquired, w.waves[i].acquired)
	}
	return acquired
}

// release releases the current wave's writes, and those of the group if it has heard from that by a flag.
func (w *watcher) release() {
	if w.wave.heard {
		w.releaseAll(w.waves[:len(w.group.Waves)])
	} else {
		w.releaseAll(w.waves[w.index:][:1])
	}
}

func (w *watcher) releaseAll(waves []waveState) {
	var now uint64
	for i := range waves {
		s := &waves[i]
		for _, id := range s.open {
			if now == 0 {
				now = w.history.now.Add(1)
			}
			w.history.segment(id).released.Store(now)
		}
		s.open, s.segment = s.open[:0], 0
	}
}

// changeHistory follows the dispatch to a new history.
func (w *watcher) changeHistory(h *history) {
	w.history, w.nextSegment, w.memo.record = h, 0, 0
	clear(w.pages[:])
	var acquired uint64
	if h != nil && h.partial { // A flag that was heard in the old history may have been raised in this one.
		acquired = h.now.Load()
	}
	for i := range w.waves {
		s := &w.waves[i]
		s.acquired, s.segment, s.open = acquired, 0, s.open[:0]
	}
}

// currentSegment may change the history.
func (w *watcher) currentSegment() uint32 {
	for w.wave.segment == 0 && w.nextSegment%blockSegments == 0 {
		var ok bool
		if w.nextSegment, ok = w.history.takeBlock(); ok {
			break
		}
		w.changeHistory(w.dispatch.replace(w.history))
	}
	if w.wave.segment == 0 {
		s := w.history.segment(w.nextSegment)
		s.group, s.wave, s.local, s.start = w.groupNumber, w.index, w.local, w.history.now.Load()
		s.released.Store(notReleased)
		w.wave.segment, w.wave.open = w.nextSegment, append(w.wave.open, w.nextSegment)
		w.nextSegment++
	}
	return w.wave.segment
}

// sharedStamp stands in a record of shared memory where one of global memory has a segment.
func (w *watcher) sharedStamp() uint32 { return w.local<<waveBits | w.index }

// follows reports whether the current access comes after an earlier one.
func (w *watcher) follows(r record) bool {
	if w.space == ir.Shared {
		return r.stamp()%maxWaves == w.index || r.stamp()>>waveBits <= w.wave.local
	}
	if r.stamp() == w.stamp {
		return true
	}
	s := w.history.segment(r.stamp())
	switch {
	case s.group == w.groupNumber && (s.wave == w.index || s.local <= w.wave.local):
		return true
	case r&awaited != 0:
		return s.start <= w.wave.acquired
	}
	return s.released.Load() <= w.wave.acquired
}

// justDid reports whether an access is the current wave's own, since its last barrier.
func (w *watcher) justDid(r record) bool {
	if w.space == ir.Shared {
		return r.stamp()%maxWaves == w.index && r.stamp()>>waveBits > w.wave.local
	}
	s := w.history.segment(r.stamp())
	return s.group == w.groupNumber && s.wave == w.index && s.local > w.wave.local
}

// hear makes the current wave come after whoever wrote a flag.
func (w *watcher) hear(flag record) {
	s, before := w.wave, w.wave.acquired
	switch {
	case w.space == ir.Shared && !w.follows(flag):
		s.local, s.acquired, s.heard = flag.stamp()>>waveBits, w.groupAcquired(), true
	case w.space == ir.Shared:
	case w.history.partial:
		s.local, s.acquired = w.local, w.history.now.Load()
	case flag.stamp() != 0:
		writer := w.history.segment(flag.stamp())
		if writer.group == w.groupNumber && writer.wave == w.index && flag&atomicUse == 0 {
			return
		}
		if s.acquired = max(s.acquired, writer.start); writer.group == w.groupNumber && writer.wave != w.index {
			s.local, s.heard = w.local, true
		}
	}
	if s.acquired != before {
		s.segment = 0 // What it writes from now on must vouch for what it has heard.
	}
}
