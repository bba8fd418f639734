package doorbell

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/trace"
)

const defaultBacklog = 4096

// Queue runs work in the order that it was given, and starts it with no further call. Different queues run
// independently unless [Queue.Wait] orders them.
//
// A call that submits work blocks only while the queue's backlog is full (see [WithBacklog]). Its context bounds that
// wait and has no hold on the work. If it returns an error, nothing was queued.
//
// If work fails, the queue fails for good: the rest is discarded, and later calls and events return the same error.
type Queue struct {
	dev         *Device
	be          backend.Queue
	gatherer    backend.Gatherer // be again, if it is one and batching is on
	trace       *trace.Queue     // likewise, if a trace is written
	backlog     position
	markEvery   position
	capacity    int
	destructors bool          // it runs a program's destructors, so it outlasts the device's other queues
	closing     chan struct{} // closed by Close, to wake blocked submitters
	firstInLine chan struct{} // holds a token for the blocked submitter whose turn it is
	moved       chan struct{} // tells that submitter to look for room again
	watcher     func()        // watch, bound once so that starting it allocates nothing

	// These change under mu, and are read without it.
	done    atomic.Uint64 // everything up to this position has succeeded
	marked  atomic.Uint64 // the last mark that the back end was given
	passed  atomic.Uint64 // the last that it has reached
	failure atomic.Pointer[error]

	reported atomic.Bool // a caller has been given the failure

	mu      sync.Mutex // never held across a wait; released by unlock
	closed  bool
	blocked int // submitters that wait for room
	timeline
}

// A QueueOption changes how [Device.NewQueue] makes a queue.
type QueueOption func(*queueOptions)

type queueOptions struct {
	backlog     int
	internal    bool
	destructors bool
}

// WithBacklog sets how many unfinished operations a queue takes before submitting blocks. The default is 4096.
// The queue notices finished work in steps of an eighth of that, and of at most 64.
func WithBacklog(n int) QueueOption {
	return func(o *queueOptions) { o.backlog = n }
}

// NewQueue makes a queue.
func (d *Device) NewQueue(opts ...QueueOption) (*Queue, error) {
	o := queueOptions{backlog: defaultBacklog}
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	q, err := d.openQueue(o)
	if err != nil {
		return nil, failed("new queue", err)
	}
	d.ledger.Opened("queue", q.wasClosed)
	return q, nil
}

// ownQueue makes a queue for the device's own work.
func (d *Device) ownQueue() (*Queue, error) {
	return d.openQueue(queueOptions{backlog: defaultBacklog, internal: true})
}

func (d *Device) openQueue(o queueOptions) (q *Queue, err error) {
	err = d.visitForMemory(func() error {
		q, err = d.newQueue(o)
		return err
	})
	return q, err
}

// newQueue must be called between enter and leave.
func (d *Device) newQueue(o queueOptions) (*Queue, error) {
	if o.backlog < 1 {
		return nil, invalid("backlog %d is not positive", o.backlog)
	}
	be, err := d.be.NewQueue()
	if err != nil {
		return nil, err
	}
	q := &Queue{
		dev:         d,
		be:          be,
		backlog:     position(o.backlog),
		markEvery:   position(min(max(o.backlog/8, 1), backend.MarkerInterval)),
		destructors: o.destructors,
		closing:     make(chan struct{}),
		firstInLine: make(chan struct{}, 1),
		moved:       make(chan struct{}, 1),
	}
	q.watcher = q.watch
	if !d.unbatched {
		q.gatherer, _ = be.(backend.Gatherer)
	}
	q.startTrace(o.internal || o.destructors)
	q.capacity = q.be.Capacity()
	if err := d.adopt(q); err != nil {
		q.be.Close()
		return nil, err
	}
	return q, nil
}

func (q *Queue) isNil() bool { return q == nil || q.dev == nil }

// Record returns an event that completes when all the work given to the queue so far has. It never blocks. On a queue
// that has failed, it returns an event that has failed too.
func (q *Queue) Record() (*Event, error) {
	e, err := q.newEvent(false)
	return e, failed("record", err)
}

// RecordTimed is like [Queue.Record], but the event also notes the device's time, for [Event.Since].
func (q *Queue) RecordTimed() (*Event, error) {
	e, err := q.newEvent(true)
	return e, failed("record", err)
}

func (q *Queue) newEvent(timed bool) (*Event, error) {
	if q.isNil() {
		return nil, errNilQueue
	}
	q.mu.Lock()
	defer q.unlock()
	if err := q.shut(); err != nil {
		return nil, err
	}
	e := &Event{queue: q, timed: timed, point: q.trace.Point()}
	if timed && !q.ended {
		q.hold(&command{kind: stampCommand, event: e})
		q.advance()
	}
	e.at = q.record()
	return e, nil
}

// Wait makes the work that the queue is given from now on wait for events, which may come from any queue of any
// device. It never blocks. If one of them fails, the queue fails when it gets there, and that work does not run.
func (q *Queue) Wait(events ...*Event) error {
	return failed("wait", q.wait(events))
}

func (q *Queue) wait(events []*Event) error {
	if q.isNil() {
		return errNilQueue
	}
	for i, e := range events {
		if e.isNil() {
			return invalid("event %d is nil", i+1)
		}
	}
	q.mu.Lock()
	defer q.unlock()
	if err := q.refusal(); err != nil {
		return err
	}
	for _, e := range events {
		if q.trace != nil && e.point != nil && e.queue != q {
			q.trace.After(e.point, e.queue.trace)
		}
		if ended, err := e.outcome(); e.queue == q || ended && err == nil && !q.mustPassOn(e) {
			continue
		}
		q.markTail()
		if q.ended {
			break
		}
		at := q.hold(&command{kind: waitCommand, event: e})
		if q.trace != nil {
			q.trace.Add(at, trace.Named(trace.Wait, "Wait"))
		}
		q.later(func() { e.queue.whenEnded(e.at, func() { q.eventEnded(e, at) }) })
	}
	q.advance()
	return nil
}

// Sync waits until the work given to the queue so far has finished, and returns the queue's error, if any.
// To wait for a closed queue, use an event or [Device.Sync].
func (q *Queue) Sync(ctx context.Context) error {
	return failed("sync queue", q.sync(ctx))
}

func (q *Queue) sync(ctx context.Context) error {
	if q.isNil() {
		return errNilQueue
	}
	if ctx == nil {
		return errNilContext
	}
	q.mu.Lock()
	if err := q.shut(); err != nil {
		q.unlock()
		return err
	}
	end, point := q.record(), q.trace.Point()
	q.unlock()
	return q.report(q.awaitAs(ctx, "Queue.Sync", end, point))
}

// Err returns why the queue has failed, or nil. It does not wait: after [Queue.Sync] the answer is final.
func (q *Queue) Err() error {
	if q.isNil() {
		return failed("queue", errNilQueue)
	}
	q.poll()
	return failed("queue", q.report(q.failed()))
}

// Close refuses further work. The queue finishes what it has been given, and its events stay valid. Close does not
// wait for that, and closing twice does nothing.
func (q *Queue) Close() error {
	if !q.isNil() {
		q.close()
	}
	return nil
}

func (q *Queue) close() {
	q.mu.Lock()
	defer q.unlock()
	if q.closed {
		return
	}
	q.closed = true
	close(q.closing)
	if q.ended {
		q.dev.forget(q)
		return
	}
	q.followTail()
}

// wasClosed needs no lock.
func (q *Queue) wasClosed() bool { return isClosed(q.closing) }

// shut reports whether the queue or its device has been closed. It needs mu.
func (q *Queue) shut() error {
	switch {
	case q.dev.closed.Load() && !q.destructors:
		return errDeviceClosed
	case q.closed:
		return errQueueClosed
	}
	return nil
}

// refusal reports why the queue takes no more work. It needs mu.
func (q *Queue) refusal() error {
	if err := q.shut(); err != nil {
		return err
	}
	return q.report(q.failed())
}

func (q *Queue) failed() error {
	if err := q.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// report passes on an error that a caller is about to get, and notes whether it is the queue's failure.
func (q *Queue) report(err error) error {
	if err != nil && err == q.failed() { //nolint:errorlint // that very error
		q.reported.Store(true)
	}
	return err
}
