package cpu

import (
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/emu/device"
)

// Groups may wait for groups that have not started. So when all have had their turns and none has finished for some
// time, twice as many become resident.
const (
	stallTime = 4 * time.Millisecond // if all of them poll

	// One that does not poll is nearly always just slow, and more groups would only take its core, or wait for it.
	workTime = 100 * time.Millisecond

	// Groups that have called the host are more likely waiting for that. HIP has a hostcall packet for each wave that the
	// agent says it can hold, and more waves than that would share one. So more become resident only after this long.
	hostStallTime = time.Second
)

// streak counts a dispatch's time slices in a row that have something in common.
type streak struct {
	turns atomic.Int64
	since atomic.Uint64 // when the first ended
}

// extend reports whether there have been more than that many, for longer than that.
func (s *streak) extend(turns int64, patience time.Duration) bool {
	n := s.turns.Add(1)
	if n == 1 {
		s.since.Store(device.Timestamp())
	}
	return n > turns && time.Duration(device.Timestamp()-s.since.Load()) > patience
}

func (r *run) noteProgress() {
	r.stalled.turns.Store(0)
	r.waiting.turns.Store(0)
}

func (r *run) noteStall(waits bool) {
	resident, patience := r.resident.Load(), stallTime
	if r.calledHost.Load() && 2*int(resident)*r.waves > r.cores*r.gpu.processor.WavesPerUnit {
		patience = hostStallTime
	}
	if !waits {
		r.waiting.turns.Store(0)
	}
	if waits && r.waiting.extend(2*resident, patience) || r.stalled.extend(2*resident, max(patience, workTime)) {
		r.noteProgress()
		r.grow(max(r.freeCores(), min(2*int(resident), maxResident, maxResidentWaves/r.waves)))
	}
}

// waits reports, at the end of a time slice, whether the group may be waiting for another. One wave may poll for the
// rest, so a poll counts until each has had a slice.
func (w *worker) waits() bool {
	if w.pollCounts = max(w.pollCounts-1, 0); w.group.Polled != 0 {
		w.pollCounts, w.group.Polled = len(w.group.Waves)+1, 0
	}
	return w.pollCounts > 0
}
