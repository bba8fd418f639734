package cpu

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/base/clock"
)

// A group that polls for another spins for as long as the other's worker is off the processor. With more workers than
// free cores, a look-back or a grid-wide barrier would lose one of the operating system's time slices at every
// hand-over. So kernels that poll run on fewer cores while their workers find that they are being kept waiting.

const (
	// A worker gives up a core once it has lost this much more than a quarter of its time.
	maxLostTime = time.Millisecond
	// A time slice that is shorter than this was not pre-empted, whatever a coarse clock says.
	shortestPreemption = time.Millisecond
	// One core is tried again after each such interval without a loss.
	regainInterval = 50 * time.Millisecond
)

// throttle bounds how many workers of kernels that poll are in a time slice. The rest sleep, and take turns.
type throttle struct {
	slots    semaphore
	withheld atomic.Int64 // slots that the throttle has taken itself

	mu      sync.Mutex
	changed time.Duration
}

// cores returns how many workers can run at once.
func (t *throttle) cores() int { return cap(t.slots) - int(t.withheld.Load()) }

// leave gives back a worker's slot, unless the worker is short of a core and is not the last.
func (t *throttle) leave(starved bool) {
	if starved {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.changed = clock.Now(); t.cores() > 1 {
			t.withheld.Add(1)
			return
		}
	}
	t.slots.release()
}

// regain gives back the slots that have been withheld for long enough.
func (t *throttle) regain() {
	if t.withheld.Load() == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for now := clock.Now(); t.withheld.Load() > 0 && now-t.changed > regainInterval; t.changed += regainInterval {
		t.withheld.Add(-1)
		t.slots.release()
	}
}

// starvation measures how long a worker that waits for other groups is itself kept from running.
type starvation struct {
	began, used time.Duration // the clock and the thread's processor time at the start of the slice; 0 if not measured
	lost        time.Duration
}

// begin is called at the start of a time slice, for which Go's scheduler has made the worker wait so long.
func (s *starvation) begin(delay time.Duration) {
	s.began, s.used = clock.Now(), clock.Thread()
	s.count(delay, delay)
}

// end reports whether the worker has lost too much.
func (s *starvation) end() bool {
	if s.began == 0 {
		return false
	}
	elapsed, lost := clock.Now()-s.began, time.Duration(0)
	if elapsed > shortestPreemption {
		lost = min(max(elapsed-(clock.Thread()-s.used), 0), elapsed) // The goroutine may have changed threads.
	}
	s.began = 0
	if s.count(lost, elapsed); s.lost <= maxLostTime {
		return false
	}
	s.lost = 0
	return true
}

func (s *starvation) count(lost, elapsed time.Duration) { s.lost = max(s.lost+lost-elapsed/4, 0) }
