package core

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/core/waitlist"
	"github.com/doorbell/doorbell/internal/trace"
)

// DefaultBacklog is how many unfinished commands a queue takes before submitting blocks.
const DefaultBacklog = 4096

// Queue runs commands in order, as a CUDA or HIP stream does.
type Queue struct {
	dev         *Device
	be          backend.Queue
	batcher     backend.Batcher // be, if it implements that and batching is on
	trace       *trace.Queue    // nil unless a trace is written
	backlog     position
	markerEvery position
	capacity    int
	destructors bool          // it runs a program's destructors, so it outlasts the device's other queues
	closing     chan struct{} // closed by Close, to wake blocked submitters
	firstInLine chan struct{} // holds a token for the blocked submitter whose turn it is
	moved       chan struct{} // tells that submitter to check the backlog again
	watcher     func()        // watch, bound once so that starting it allocates nothing

	// These change under mu, and are read without it.
	done          atomic.Uint64 // everything up to this position has succeeded
	sentMarker    atomic.Uint64 // the last marker that the back end was given
	reachedMarker atomic.Uint64 // the last that it has reached
	failure       atomic.Pointer[error]

	reported atomic.Bool // a caller has been given the failure

	mu      sync.Mutex // never held across a wait; released by unlock
	closed  bool
	blocked int // submitters that wait because the backlog is full
	timeline
}

type position = backend.Position

// timeline is a queue's record of its work. Each command takes the next position, and three positions divide them:
//
//	finished | with the back end | held back in Go
//	       done                issued            tail
//
// The back end reports only markers, so done moves in steps. There is a marker wherever someone needs to know, and at
// regular intervals, so that memory is recycled on a queue that is never idle. Nothing polls the device unless someone
// waits: whoever needs to know its progress calls advance. All of it is guarded by the queue's lock.
type timeline struct {
	issued, tail position
	held         fifo.Queue[command] // the commands after issued
	markers      fifo.Queue[marker]  // those that the back end has not reached
	uses         fifo.Queue[use]
	spareArgs    fifo.Queue[[]byte] // left by held commands, for the next

	// The total weight of what the back end was sent, markers included: in all, up to the last marker, and up to the
	// last marker that it has reached.
	weight, markerWeight, retiredWeight int

	// The queue will fail with failErr instead of running the command at failAt, once all before it has finished.
	failAt  position
	failErr error

	call         *hostCall // the function that is running
	nativeCaller *hostCall // the caller of Native whose turn it is
	active       bool      // it is among the device's active queues
	ended        bool      // the back end's queue is closed: this one has failed, or was closed and has finished

	waiters
}

type marker struct {
	at     position
	weight int    // of all commands up to and including this one
	timed  *Event // wants the time
}

// use keeps a resource alive until a position is done.
type use struct {
	*resource
	until position
}

type queueOptions struct {
	backlog     int
	internal    bool // the device made it for its own work
	destructors bool
}

// NewQueue makes a queue that the user must close.
func (d *Device) NewQueue(backlog int) (*Queue, error) {
	q, err := d.openQueue(queueOptions{backlog: backlog})
	if err == nil {
		d.notifyCreated("queue", q.wasClosed)
	}
	return q, err
}

// internalQueue makes a queue for the device's own work.
func (d *Device) internalQueue() (*Queue, error) {
	return d.openQueue(queueOptions{backlog: DefaultBacklog, internal: true})
}

func (d *Device) openQueue(o queueOptions) (q *Queue, err error) {
	err = d.withBackendRetry(func() error {
		q, err = d.newQueue(o)
		return err
	})
	return q, err
}

// newQueue must be called between acquireBackend and releaseBackend.
func (d *Device) newQueue(o queueOptions) (*Queue, error) {
	if o.backlog < 1 {
		return nil, backend.Invalidf("backlog %d is not positive", o.backlog)
	}
	be, err := d.be.NewQueue()
	if err != nil {
		return nil, err
	}
	q := &Queue{
		dev:         d,
		be:          be,
		backlog:     position(o.backlog),
		markerEvery: position(min(max(o.backlog/8, 1), backend.MarkerInterval)),
		destructors: o.destructors,
		closing:     make(chan struct{}),
		firstInLine: make(chan struct{}, 1),
		moved:       make(chan struct{}, 1),
	}
	q.watcher = q.watch
	if !d.unbatched {
		q.batcher, _ = be.(backend.Batcher)
	}
	q.startTrace(o.internal || o.destructors)
	q.capacity = q.be.Capacity()
	if err := d.addQueue(q); err != nil {
		q.be.Close()
		return nil, err
	}
	return q, nil
}

func (q *Queue) isNil() bool { return q == nil || q.dev == nil }

// Sync waits for the work that the queue has now.
func (q *Queue) Sync(ctx context.Context) error {
	if q.isNil() {
		return errNilQueue
	}
	if ctx == nil {
		return errNilContext
	}
	q.mu.Lock()
	if err := q.closedErr(); err != nil {
		q.unlock()
		return err
	}
	end, point := q.record(), q.trace.Point()
	q.unlock()
	return q.report(q.awaitAs(ctx, "Queue.Sync", end, point))
}

// Err returns why the queue has failed, or nil.
func (q *Queue) Err() error {
	if q.isNil() {
		return errNilQueue
	}
	q.poll()
	return q.report(q.failed())
}

// Close refuses further work. The queue ends once it has finished what it has.
func (q *Queue) Close() error {
	if q.isNil() {
		return nil
	}
	q.mu.Lock()
	defer q.unlock()
	if q.closed {
		return nil
	}
	q.closed = true
	close(q.closing)
	if q.ended {
		q.dev.removeQueue(q)
	} else {
		q.trackTail()
	}
	return nil
}

// wasClosed needs no lock.
func (q *Queue) wasClosed() bool { return waitlist.IsClosed(q.closing) }

// closedErr reports whether the queue or its device has been closed. It needs mu.
func (q *Queue) closedErr() error {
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
	if err := q.closedErr(); err != nil {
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

func (q *Queue) reached() position { return position(q.done.Load()) }

// outcome reports whether a position has been reached, or never will be and why. It needs no lock.
func (q *Queue) outcome(at position) (ended bool, err error) {
	err = q.failed() // first, since done is final once there is a failure
	if at <= q.reached() {
		return true, nil
	}
	return err != nil, err
}

// afterUnlock runs f once the queue is unlocked, so that f may be slow or lock any queue. It needs mu.
func (q *Queue) afterUnlock(f func()) {
	if len(q.pending) == 0 {
		q.generation = q.dev.deferredWork.begin()
	}
	q.pending = append(q.pending, f)
}

// unlock releases mu. It starts the watcher if that is now needed, and runs what afterUnlock was given.
func (q *Queue) unlock() {
	if !q.watching && q.needsWatcher() {
		q.watching = true
		go q.watcher()
	}
	pending, generation := q.pending, q.generation
	q.pending = nil
	q.mu.Unlock()

	if len(pending) > 0 {
		defer generation.Done()
		for _, f := range pending {
			f()
		}
	}
}
