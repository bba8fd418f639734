package cuda

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
)

// How Await passes the time: it spins, then naps on its thread, then sleeps on Go's timers. Each stage costs less CPU
// than the one before, and adds a few hundredths at most to the wait.
const (
	spinSlice = 50 * time.Microsecond // between looks for a failure, and offers of the core to other goroutines
	spinUntil = 2 * time.Millisecond
	napUntil  = 32 * time.Millisecond

	pauseShare = 64 // a nap or a sleep is this share of the wait so far
	maxNappers = 2  // each holds an OS thread
	minSleep   = time.Millisecond
	maxSleep   = 8 * time.Millisecond

	// burstNap replaces spinning while the feeder has hundreds of calls to make, so that a burst takes no further core.
	burstNap     = 50 * time.Microsecond
	burstBacklog = 256
)

func (q *queue) Await(ctx context.Context, mark backend.Position) {
	d := q.dev
	pending := func() bool { return q.reached() < mark && q.final.Load() == nil }
	for start := time.Now(); pending(); {
		switch waited := time.Since(start); {
		case q.feeder.taking() && q.unfinished() >= burstBacklog:
			d.napOrSleep(burstNap)
		case waited < spinSlice:
			spin(pending)
		case waited < spinUntil && d.spinners.enter(d.maxSpinners):
			runtime.Gosched()
			spin(pending)
			d.spinners.leave()
		case waited < napUntil:
			d.napOrSleep(waited / pauseShare)
		default:
			time.Sleep(min(max(waited/pauseShare, minSleep), maxSleep))
		}
		if !pending() || ctx.Err() != nil {
			return
		}
		_, _ = q.Progress() // a failure ends the queue
	}
}

func spin(pending func() bool) {
	for start := time.Now(); pending(); {
		if time.Since(start) >= spinSlice {
			return
		}
	}
}

func (d *device) napOrSleep(span time.Duration) {
	if !d.nappers.enter(maxNappers) {
		time.Sleep(minSleep)
		return
	}
	nap(span)
	d.nappers.leave()
}

// headcount limits how many goroutines do something at once.
type headcount struct{ n atomic.Int32 }

func (h *headcount) enter(limit int32) bool {
	if h.n.Add(1) > limit {
		h.leave()
		return false
	}
	return true
}

func (h *headcount) leave() { h.n.Add(-1) }
