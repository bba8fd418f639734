package cuda

import (
	"context"
	"runtime"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
)

// How Await passes the time. Each stage costs less CPU than the one before, and adds at most a small share to the wait.
const (
	spinUntil  = 30 * time.Microsecond
	yieldUntil = 200 * time.Microsecond
	napUntil   = 20 * time.Millisecond
	napShare   = 16 // a nap is this share of the wait so far
	maxNappers = 2  // each holds an OS thread
	sleepTime  = time.Millisecond

	// burstNap replaces spinning while the feeder works, which a busy thread beside it slows by a tenth.
	burstNap = 100 * time.Microsecond
)

func (q *queue) Await(ctx context.Context, mark backend.Position) {
	start := time.Now()
	for q.reached() < mark && q.final.Load() == nil {
		waited, bursting := time.Since(start), q.feeder.taking.Load()
		if waited < spinUntil && !bursting {
			continue
		}
		if at, err := q.Progress(); at >= mark || err != nil || ctx.Err() != nil {
			return
		}
		switch {
		case bursting:
			q.dev.napOrSleep(burstNap)
		case waited < yieldUntil:
			runtime.Gosched()
		case waited < napUntil:
			q.dev.napOrSleep(waited / napShare)
		default:
			time.Sleep(sleepTime)
		}
	}
}

func (d *device) napOrSleep(span time.Duration) {
	if d.nappers.Add(1) > maxNappers {
		d.nappers.Add(-1)
		time.Sleep(sleepTime)
		return
	}
	nap(span)
	d.nappers.Add(-1)
}
