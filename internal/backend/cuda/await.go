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
)

func (q *queue) Await(ctx context.Context, mark backend.Position) {
	start := time.Now()
	for q.reached() < mark && q.final.Load() == nil {
		waited := time.Since(start)
		if waited < spinUntil {
			continue
		}
		if _, err := q.Progress(); err != nil || ctx.Err() != nil {
			return
		}
		q.dev.pause(waited)
	}
}

func (d *device) pause(waited time.Duration) {
	if waited < yieldUntil {
		runtime.Gosched()
		return
	}
	if waited < napUntil {
		mayNap := d.nappers.Add(1) <= maxNappers
		if mayNap {
			nap(waited / napShare)
		}
		d.nappers.Add(-1)
		if mayNap {
			return
		}
	}
	time.Sleep(sleepTime)
}
