package doorbell

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/trace"
)

// Event is a position on a queue's timeline: it completes when the work before it has, and fails if that does.
// Either way it stays so for good, whatever becomes of its queue and device. It needs no closing.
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

// Query reports, without waiting, whether the event has ended. One that has failed is done, with an error.
func (e *Event) Query() (done bool, err error) {
	if e != nil && e.complete.Load() {
		return true, nil
	}
	if done, err = e.query(); done && err == nil {
		e.complete.Store(true)
	}
	return done, failed("query event", err)
}

func (e *Event) query() (done bool, err error) {
	if e.isNil() {
		return false, errNilEvent
	}
	if done, err = e.outcome(); !done {
		e.queue.poll()
		done, err = e.outcome()
	}
	if done {
		e.queue.saw(e.at)
		e.queue.dev.flushOutput()
	}
	return done, e.queue.report(err)
}

// Sync waits until the event has ended, and returns its error, if any. For an event that has ended it returns at once,
// even if ctx has ended too.
func (e *Event) Sync(ctx context.Context) error {
	switch {
	case e.isNil():
		return failed("sync event", errNilEvent)
	case ctx == nil:
		return failed("sync event", errNilContext)
	}
	return failed("sync event", e.queue.report(e.queue.awaitAs(ctx, "Event.Sync", e.at, e.point)))
}

// Done returns a channel that is closed once the event has completed or failed. [Event.Query] tells which.
func (e *Event) Done() <-chan struct{} {
	if e.isNil() {
		return closedChannel
	}
	if ended, _ := e.outcome(); ended {
		e.queue.saw(e.at)
		return closedChannel
	}
	q := e.queue
	q.mu.Lock()
	defer q.unlock()
	q.advance()
	return q.channel(e.at)
}

// Since returns the device time from start to e, which is negative if e came first. Both must come from
// [Queue.RecordTimed] on queues of one device, and be complete: Since does not wait.
func (e *Event) Since(start *Event) (time.Duration, error) {
	if err := checkInterval(start, e); err != nil {
		return 0, failed("time between events", err)
	}
	return e.time - start.time, nil
}

func checkInterval(start, end *Event) error {
	switch {
	case start.isNil() || end.isNil():
		return errNilEvent
	case !start.timed || !end.timed:
		return invalid("both events must come from RecordTimed")
	case start.queue.dev != end.queue.dev:
		return invalid("the events belong to different devices")
	}
	for _, e := range [...]*Event{end, start} {
		if done, err := e.query(); err != nil {
			return err
		} else if !done {
			return invalid("an event is not complete yet; Sync it first")
		} else if e.time == backend.NoTimestamp {
			return fmt.Errorf("%w before an event's time was read", ErrDeviceLost)
		}
	}
	return nil
}
