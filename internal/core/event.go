package core

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/trace"
)

// Event is a position on a queue's timeline.
type Event struct {
	queue *Queue
	at    position
	timed bool
	time  backend.Timestamp // set before the event is done
	point *trace.Point      // nil unless a trace is written

	complete atomic.Bool // Query has said so before
}

func (e *Event) isNil() bool { return e == nil || e.queue == nil }

func (e *Event) outcome() (ended bool, err error) { return e.queue.outcome(e.at) }

// Complete reports whether Query has already found the event complete. It is small enough to be inlined.
func (e *Event) Complete() bool { return e != nil && e.complete.Load() }

// Query reports whether the event has ended, and its error.
func (e *Event) Query() (done bool, err error) {
	if e.isNil() {
		return false, errNilEvent
	}
	if e.Complete() {
		return true, nil
	}
	if done, err = e.outcome(); !done {
		e.queue.poll()
		done, err = e.outcome()
	}
	if done {
		e.queue.notifySynced(e.at)
		e.queue.dev.flushOutput()
		e.complete.Store(err == nil)
	}
	return done, e.queue.report(err)
}

// Sync waits until the event has ended.
func (e *Event) Sync(ctx context.Context) error {
	switch {
	case e.isNil():
		return errNilEvent
	case ctx == nil:
		return errNilContext
	}
	return e.queue.report(e.queue.awaitAs(ctx, "Event.Sync", e.at, e.point))
}

// Done returns a channel that is closed once the event has ended.
func (e *Event) Done() <-chan struct{} {
	if e.isNil() {
		return closedChannel
	}
	if ended, _ := e.outcome(); ended {
		e.queue.notifySynced(e.at)
		return closedChannel
	}
	q := e.queue
	q.mu.Lock()
	defer q.unlock()
	q.advance()
	return q.channel(e.at)
}

// Since returns the device time from start to e.
func (e *Event) Since(start *Event) (time.Duration, error) {
	switch {
	case start.isNil() || e.isNil():
		return 0, errNilEvent
	case !start.timed || !e.timed:
		return 0, backend.Invalidf("both events must come from RecordTimed")
	case start.queue.dev != e.queue.dev:
		return 0, backend.Invalidf("the events belong to different devices")
	}
	for _, e := range [...]*Event{e, start} {
		if done, err := e.Query(); err != nil {
			return 0, err
		} else if !done {
			return 0, backend.Invalidf("an event is not complete yet; Sync it first")
		} else if e.time == backend.NoTimestamp {
			return 0, fmt.Errorf("%w before an event's time was read", backend.ErrDeviceLost)
		}
	}
	return e.time - start.time, nil
}
