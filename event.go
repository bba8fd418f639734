package doorbell

import (
	"context"
	"time"

	"github.com/doorbell/doorbell/internal/core"
)

// Event is a position on a queue's timeline: it completes when the work before it has, and fails if that does.
// Either way it stays so for good, whatever becomes of its queue and device. It needs no closing.
type Event struct{ impl core.Event }

// Query reports, without waiting, whether the event has ended. One that has failed is done, with an error.
func (e *Event) Query() (done bool, err error) {
	if impl(e).Complete() {
		return true, nil
	}
	done, err = impl(e).Query()
	return done, core.Failed("query event", err)
}

// Sync waits until the event has ended, and returns its error, if any. For an event that has ended it returns at once,
// even if ctx has ended too.
func (e *Event) Sync(ctx context.Context) error { return core.Failed("sync event", impl(e).Sync(ctx)) }

// Done returns a channel that is closed once the event has completed or failed. [Event.Query] tells which.
func (e *Event) Done() <-chan struct{} { return impl(e).Done() }

// Since returns the device time from start to e, which is negative if e came first. Both must come from
// [Queue.RecordTimed] on queues of one device, and be complete: Since does not wait.
func (e *Event) Since(start *Event) (time.Duration, error) {
	elapsed, err := impl(e).Since(impl(start))
	return elapsed, core.Failed("time between events", err)
}
