//go:build linux

package cuda

import (
	"context"
	"math/bits"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell/internal/backend"
)

// Await spins, then calls nanosleep on its own thread (a nap), then sleeps on Go's timers. Each stage costs less CPU
// than the one before, and lengthens the wait by a few percent at most.
const (
	spinSlice = 50 * time.Microsecond // between looks for a failure, and offers of the core to other goroutines
	spinUntil = 2 * time.Millisecond
	napUntil  = 32 * time.Millisecond

	napShare   = 64 // a nap is this share of the wait so far
	sleepShare = 32 // and a sleep at most this
	maxNappers = 2  // each holds an OS thread
	minSleep   = time.Millisecond
	maxSleep   = 16 * time.Millisecond

	// burstNap replaces spinning while the queue has hundreds of commands to go, so that a burst takes no further core.
	burstNap     = 50 * time.Microsecond
	burstBacklog = 256
)

func (q *queue) Await(ctx context.Context, marker backend.Position) {
	d := q.dev
	pending := func() bool {
		q.pollDeferred()
		return q.reached() < marker && q.final.Load() == nil
	}
	for start := time.Now(); pending(); {
		switch waited := time.Since(start); {
		case waited < spinUntil && q.unfinished() >= burstBacklog:
			d.napOrSleep(burstNap)
		case waited < spinSlice:
			spin(pending)
		case waited < spinUntil && d.spinners.enter(d.maxSpinners):
			runtime.Gosched()
			spin(pending)
			d.spinners.leave()
		case waited < napUntil:
			d.napOrSleep(waited / napShare)
		default:
			d.sleep(ctx, min(max(waited/sleepShare, minSleep), maxSleep))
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

// nap sleeps on the calling thread. Go's own timers are good to a millisecond only, in a program with nothing to run.
func nap(d time.Duration) {
	ts := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&ts, nil) // waking early does no harm
}

// sleep ends on a tick that all the device's sleepers share, so that the process wakes once for them all.
func (d *device) sleep(ctx context.Context, most time.Duration) {
	tick := minSleep << (bits.Len64(uint64(most/minSleep)) - 1)
	select {
	case <-time.After(tick - time.Since(d.opened)%tick):
	case <-ctx.Done():
	}
}

// limiter limits how many goroutines do something at once.
type limiter struct{ n atomic.Int32 }

func (h *limiter) enter(limit int32) bool {
	if h.n.Add(1) > limit {
		h.leave()
		return false
	}
	return true
}

func (h *limiter) leave() { h.n.Add(-1) }
