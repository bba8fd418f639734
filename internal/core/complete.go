package core

import (
	"cmp"
	"errors"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/core/waitlist"
)

// poll is advance for a caller that does not hold the lock. Apart from abort, the rest of this file needs it.
func (q *Queue) poll() {
	q.mu.Lock()
	defer q.unlock()
	q.advance()
}

// advance catches up with the device, and gives it whatever it can now take.
func (q *Queue) advance() {
	if q.ended {
		return
	}
	if err := q.pollBackend(); err != nil {
		q.fail(err)
		return
	}
	q.submitHeld()
	switch {
	case q.ended:
	case q.failErr != nil && q.reached() >= q.failAt-1:
		q.fail(q.failErr)
	case q.closed && q.reached() == q.tail:
		q.stop()
		q.end()
	}
}

// pollBackend asks the back end how far it has got, and returns its failure, if any.
func (q *Queue) pollBackend() error {
	if q.reached() == q.issued {
		return nil
	}
	reached, err := q.be.Progress()
	if reached > q.reached() {
		q.reach(reached)
	}
	if err != nil {
		q.checkDeviceLost(err)
	}
	return err
}

// reach takes note of a marker that the back end has reached.
func (q *Queue) reach(at position) {
	q.reachedMarker.Store(uint64(at))
	q.retire(at)
}

// retire makes everything up to a position done.
func (q *Queue) retire(at position) {
	for q.markers.Len() > 0 && q.markers.At(0).at <= at {
		m := q.markers.Pop()
		q.retiredWeight = m.weight
		if m.timed != nil {
			m.timed.time = q.be.Timestamp(m.at)
		}
	}
	for q.uses.Len() > 0 && q.uses.At(0).until <= at {
		q.releaseUse(q.uses.Pop().resource)
	}
	for _, o := range q.dev.observers {
		o.retired(q, at)
	}
	q.done.Store(uint64(at))
	q.wake(at)
}

func (q *Queue) releaseAll(resources []*resource) {
	for _, r := range resources {
		q.releaseUse(r)
	}
}

func (q *Queue) releaseUse(r *resource) {
	if r.release() {
		q.afterUnlock(r.free)
	}
}

// checkDeviceLost fails the whole device if err says so. It must come from this back end, not from an awaited event.
func (q *Queue) checkDeviceLost(err error) {
	if errors.Is(err, backend.ErrDeviceLost) {
		q.afterUnlock(func() { q.dev.setLost(err) })
	}
}

// scheduleFailure arranges for the queue to fail at a position. There must be a marker before it.
func (q *Queue) scheduleFailure(at position, err error) {
	if q.ended || q.failErr != nil && q.failAt <= at {
		return
	}
	q.failAt, q.failErr = at, err
	if at-1 > q.reached() {
		q.waitpoint(at - 1)
	}
}

// abort fails the queue at once. Work that the device has finished stays successful.
func (q *Queue) abort(err error) {
	q.mu.Lock()
	defer q.unlock()
	if !q.ended {
		q.fail(cmp.Or(q.pollBackend(), err))
	}
}

// fail ends the queue at once. What is not done by now never will be.
func (q *Queue) fail(err error) {
	if q.ended {
		return
	}
	for _, o := range q.dev.observers {
		o.failed(q, err)
	}
	q.stop()
	// A marker that was reached just now may have let another queue go on, so its event must succeed.
	if reached, _ := q.be.Progress(); reached > q.reached() {
		q.reach(reached)
	}
	// Before the failure is published, so that a Device.Sync that sees it also waits for these releases.
	for q.uses.Len() > 0 {
		r := q.uses.Pop().resource
		r.abandoned.Store(&err)
		q.releaseUse(r)
	}
	q.failure.Store(&err)
	if c := q.call; c != nil {
		q.afterUnlock(func() { c.cancel(Failed("queue", err)) })
	}
	q.dev.poller.Nudge()
	q.end()
}

// stop closes the back end's queue.
func (q *Queue) stop() {
	q.ended = true
	q.be.Close()
	q.setActive(false)
}

// end follows stop, and wakes all waiters. Events keep the queue from being collected, so it drops its buffers.
func (q *Queue) end() {
	q.wake(^position(0))
	q.held, q.markers, q.uses = fifo.Queue[command]{}, fifo.Queue[marker]{}, fifo.Queue[use]{}
	q.spareArgs, q.waitpoints = fifo.Queue[[]byte]{}, waitlist.Map[position, waitpoint]{}
	if q.closed {
		q.dev.removeQueue(q)
	}
}
