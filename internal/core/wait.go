package core

import (
	"cmp"
	"context"
	"sync"

	"github.com/doorbell/doorbell/internal/core/waitlist"
)

// waiters holds the goroutines and callbacks that wait for a queue.
//
// The first goroutine to wait does so in the back end itself, which is the shortest round trip. All others sleep on
// channels, and one watcher goroutine waits in the back end for them, for as long as there are any.
type waiters struct {
	waitpoints waitlist.Map[position, waitpoint]
	leading    bool            // a goroutine waits in the back end itself
	watching   bool            // the watcher runs
	pending    []func()        // to run once the queue is unlocked
	generation *sync.WaitGroup // in which the device's deferredWork counts those
}

// waitpoint holds what waits for one position. A position has ended once it is reached or the queue has failed.
type waitpoint struct {
	ended chan struct{} // nil unless a goroutine has asked for it
	then  []func()
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// await waits until a position has ended, and returns its outcome. The position must have come from record, or have
// a marker.
func (q *Queue) await(ctx context.Context, at position) error {
	defer q.dev.flushOutput()
	defer func() {
		if at <= q.reached() {
			q.notifySynced(at)
		}
	}()
	if runningCalls.count.Load() > 0 && at > q.reached() {
		done, err := trackCallWait(ctx, step{q, at})
		if err != nil {
			return err
		}
		defer done()
	}
	if q.dev.waitMonitor != nil && at > q.reached() {
		defer q.dev.waitMonitor.TrackWait(step{q, at}.describe)()
	}
	for {
		if ended, err := q.outcome(at); ended {
			return err
		}
		q.mu.Lock()
		q.advance()
		ended, err := q.outcome(at)
		if !ended {
			err = cmp.Or(ctx.Err(), q.selfWait(ctx, at))
		}
		if ended || err != nil {
			q.unlock()
			return err
		}

		if !q.leading && position(q.sentMarker.Load()) >= at {
			q.leading = true
			q.unlock()
			q.awaitMarker(ctx, at)
			q.mu.Lock()
			q.leading = false
			q.advance()
			q.unlock()
			continue
		}

		woken := q.channel(at)
		q.unlock()
		select {
		case <-woken:
		case <-ctx.Done():
		}
	}
}

func (q *Queue) awaitMarker(ctx context.Context, at position) {
	if q.dev.acquireBackend() {
		defer q.dev.releaseBackend()
		q.be.Await(ctx, at)
	}
}

func (q *Queue) needsWatcher() bool {
	return q.markers.Len() > 0 && (q.waitpoints.Len() > 0 || q.blocked > 0 || q.held.Len() > 0 && q.nativeCaller == nil)
}

// watch is the watcher goroutine.
func (q *Queue) watch() {
	for {
		q.mu.Lock()
		q.advance()
		if !q.needsWatcher() {
			q.watching = false
			q.unlock()
			return
		}
		next := q.markers.At(0).at
		q.unlock()
		q.awaitMarker(context.Background(), next)
	}
}

// waitpoint returns the entry for a position that has not ended. It needs mu.
func (q *Queue) waitpoint(at position) *waitpoint { return &q.waitpoints.At(at).Value }

// wake ends the waitpoints up to a position, and tells the first blocked submitter. It needs mu.
func (q *Queue) wake(through position) {
	if q.blocked > 0 && len(q.moved) == 0 {
		q.moved <- struct{}{}
	}
	for p := q.waitpoints.First(); p != nil && p.Key <= through; p = q.waitpoints.First() {
		q.waitpoints.Remove(p)
		if p.Value.ended != nil {
			q.notifySynced(p.Key)
			close(p.Value.ended)
		}
		for _, f := range p.Value.then {
			q.afterUnlock(f)
		}
	}
}

// channel returns a channel that is closed once a position has ended. It needs mu.
func (q *Queue) channel(at position) <-chan struct{} {
	if ended, _ := q.outcome(at); ended {
		q.notifySynced(at)
		return closedChannel
	}
	p := q.waitpoint(at)
	if p.ended == nil {
		p.ended = make(chan struct{})
	}
	return p.ended
}

// whenEnded runs f once a position has ended, which may be at once.
func (q *Queue) whenEnded(at position, f func()) {
	q.mu.Lock()
	defer q.unlock()
	if ended, _ := q.outcome(at); ended {
		q.afterUnlock(f)
		return
	}
	p := q.waitpoint(at)
	p.then = append(p.then, f)
}

// track makes the queue keep itself up to date until the work that it has now is done.
func (q *Queue) track() {
	q.mu.Lock()
	defer q.unlock()
	q.trackTail()
}

func (q *Queue) trackTail() {
	end := q.record()
	q.advance()
	if ended, _ := q.outcome(end); !ended {
		q.waitpoint(end)
	}
}
