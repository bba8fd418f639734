package core

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/trace"
)

type commandKind uint8

const (
	noCommand        commandKind = iota // nothing is left to do at this position
	launchCommand                       // launch
	copyCommand                         // size bytes from src to dst
	fillCommand                         // size copies of the pattern in launch.Args, from dst on
	timestampCommand                    // read the clock for event
	waitCommand                         // go on after event
	hostCommand                         // work on the host, until endHostCommand; it starts call if there is one
	nativeCommand                       // a hostCommand, but it begins once the back end has the earlier work
	externalCommand                     // what the back end was given during a nativeCommand
)

// command is one step on a queue's timeline.
type command struct {
	kind           commandKind
	needsMarker    bool // an event or a waiter needs to know when this one has finished
	at             position
	launch         backend.Launch
	dst, src, size uint64
	event          *Event
	call           *hostCall
}

// batch is what one call of the API enqueues: commands that go in together, and what they keep alive.
type batch struct {
	commands []command
	uses     []*resource
	bytes    []byte // backs the commands' arguments
	ranges   []byte // of the device buffers that a launch uses; see backend.KernelInfo.MaxRanges
	when     admission

	transfer transfer
	awaited  *trace.Point // what the submitter goes on to wait for, if a trace is written
}

// admission says when a queue takes a batch.
type admission bool

const (
	whenever   admission = false
	onlyIfIdle admission = true // and otherwise enqueue returns errBusy
)

var errBusy = errors.New("queue is busy")

var batches = sync.Pool{New: func() any { return new(batch) }}

func newBatch() *batch {
	b, _ := batches.Get().(*batch)
	return b
}

func (b *batch) recycle() {
	clear(b.commands)
	clear(b.uses)
	b.commands, b.uses, b.bytes, b.ranges = b.commands[:0], b.uses[:0], b.bytes[:0], b.ranges[:0]
	b.when, b.transfer, b.awaited = whenever, transfer{}, nil
	batches.Put(b)
}

func (b *batch) use(r *resource) { b.uses = append(b.uses, r) }

func (b *batch) copy(dst, src, size uint64) {
	if size > 0 {
		b.commands = append(b.commands, command{kind: copyCommand, dst: dst, src: src, size: size})
	}
}

// endWithMarker makes the position that enqueue returns one that can be awaited.
func (b *batch) endWithMarker() { b.commands[len(b.commands)-1].needsMarker = true }

// enqueue puts a batch on the queue, once the backlog allows, and returns the position of its last command.
func (q *Queue) enqueue(ctx context.Context, b *batch) (position, error) {
	if err := contextErr(ctx); err != nil {
		return 0, err
	}
	q.mu.Lock()
	defer q.unlock()
	if q.backlogged() || b.when == onlyIfIdle {
		q.advance()
	}
	if err := q.refusal(); err != nil {
		return 0, err
	}
	if b.when == onlyIfIdle && q.reached() < q.tail {
		return 0, errBusy
	}
	if len(b.commands) > 0 && (q.backlogged() || q.blocked > 0) {
		if err := q.awaitBacklog(ctx); err != nil {
			return 0, err
		}
	}
	return q.place(b)
}

// awaitBacklog waits while the backlog is full. Submitters are served in the order that they came, so that one in a
// tight loop cannot starve the others. It needs mu, and releases it meanwhile.
func (q *Queue) awaitBacklog(ctx context.Context) (err error) {
	if q.isCaller(ctx) {
		// The queue's own function goes first: those in line may be waiting for it to return.
		if !q.backlogged() {
			return nil
		}
		if err := q.selfWait(ctx, q.tail-q.backlog+1); err != nil {
			return err
		}
	}
	q.blocked++
	defer func() { q.blocked-- }()

	q.unlock()
	w := q.dev.trace.Wait("backlog full")
	defer func() { err = w.End(err) }()
	select {
	case q.firstInLine <- struct{}{}:
		defer func() { <-q.firstInLine }()
	case <-ctx.Done():
		err = ctx.Err()
	}
	q.mu.Lock()

	for err == nil {
		if err = q.refusal(); err != nil || !q.backlogged() {
			break
		}
		if err = q.selfWait(ctx, q.tail-q.backlog+1); err != nil {
			break
		}
		q.unlock()
		select {
		case <-q.moved:
		case <-q.closing:
		case <-ctx.Done():
			err = ctx.Err()
		}
		q.mu.Lock()
	}
	return err
}

func (q *Queue) backlogged() bool { return q.tail-q.reached() >= q.backlog }

// place gives a batch's commands their positions, and keeps what they use. It needs mu, and a queue that takes work.
func (q *Queue) place(b *batch) (position, error) {
	if len(b.commands) == 0 {
		return q.tail, nil
	}
	// The usual case is that one command goes straight to the back end, which may still refuse it.
	c := &b.commands[0]
	direct := len(b.commands) == 1 && c.kind != hostCommand && c.kind != nativeCommand &&
		q.held.Len() == 0 && q.hasCapacity()
	if direct {
		b.uses = slices.DeleteFunc(b.uses, q.keptUntilNextMarker)
	}
	for i, r := range b.uses {
		if !r.acquireFor(q) {
			q.releaseAll(b.uses[:i])
			return 0, r.errClosed()
		}
	}

	if direct {
		c.at = q.tail + 1
		if err := q.send(c); err != nil {
			for _, o := range q.dev.observers {
				o.refused(q)
			}
			q.releaseAll(b.uses)
			return 0, err
		}
		q.tail = c.at
		q.notifyEnqueued(b, c)
		q.keep(b.uses)
		if q.sent(c) {
			q.advance()
		}
		return q.tail, nil
	}

	if c.kind == hostCommand {
		q.addMarker()
	}
	if q.ended {
		q.releaseAll(b.uses)
		return 0, q.failed()
	}
	for i := range b.commands {
		q.hold(&b.commands[i])
		q.notifyEnqueued(b, &b.commands[i])
	}
	q.keep(b.uses)
	q.advance()
	return q.tail, nil
}

// hold puts a copy of c at the end of the timeline.
func (q *Queue) hold(c *command) position {
	q.tail++
	held := *c
	held.at, held.launch.Args = q.tail, nil
	if len(c.launch.Args) > 0 {
		if q.spareArgs.Len() > 0 {
			held.launch.Args = q.spareArgs.Pop()
		}
		held.launch.Args = append(held.launch.Args[:0], c.launch.Args...)
	}
	q.held.Push(held)
	return q.tail
}

// keep holds resources that have been acquired until the queue's last command has finished.
func (q *Queue) keep(resources []*resource) {
	for _, r := range resources {
		q.uses.Push(use{r, q.tail})
		if r.user.Load() == q {
			r.keptAt = q.tail
		}
	}
}

// keptUntilNextMarker reports whether r is open, and has a use on this queue that no marker follows yet. That use ends
// together with that of a command that is sent now, which therefore needs none of its own.
func (q *Queue) keptUntilNextMarker(r *resource) bool {
	return r.user.Load() == q && r.keptAt > q.issued-q.sinceMarker() && !r.closed()
}

// Record returns an event for the work that the queue has now. A timed one also reads the device's clock.
func (q *Queue) Record(timed bool) (*Event, error) {
	if q.isNil() {
		return nil, errNilQueue
	}
	q.mu.Lock()
	defer q.unlock()
	if err := q.closedErr(); err != nil {
		return nil, err
	}
	e := &Event{queue: q, timed: timed, point: q.trace.Point()}
	if timed && !q.ended {
		q.hold(&command{kind: timestampCommand, event: e})
		q.advance()
	}
	e.at = q.record()
	return e, nil
}

// record returns a position that stands for all the work so far, and can be awaited.
func (q *Queue) record() position {
	q.addMarker()
	if q.failed() != nil {
		return q.tail + 1 // never reached
	}
	return q.tail
}

// addMarker makes sure that a marker follows the last command.
func (q *Queue) addMarker() {
	if q.held.Len() > 0 {
		q.held.At(q.held.Len() - 1).needsMarker = true
	} else {
		q.sendPendingMarker()
	}
}

// Wait makes the queue's later work wait for events.
func (q *Queue) Wait(events ...*Event) error {
	if q.isNil() {
		return errNilQueue
	}
	for i, e := range events {
		if e.isNil() {
			return backend.Invalidf("event %d is nil", i+1)
		}
	}
	q.mu.Lock()
	defer q.unlock()
	if err := q.refusal(); err != nil {
		return err
	}
	for _, e := range events {
		for _, o := range q.dev.observers {
			o.dependsOn(q, e)
		}
		if ended, err := e.outcome(); e.queue == q || ended && err == nil && !q.mustForwardWait(e) {
			continue
		}
		q.addMarker()
		if q.ended {
			break
		}
		at := q.hold(&command{kind: waitCommand, event: e})
		q.notifyEnqueued(nil, q.held.At(q.held.Len()-1))
		q.afterUnlock(func() { e.queue.whenEnded(e.at, func() { q.eventEnded(e, at) }) })
	}
	q.advance()
	return nil
}

// mustForwardWait reports whether the back end must be given a wait for an event that is already complete, which only
// one that detects races must. It cannot be if the event ended on the host, and so has no marker, or is another
// device's. Then the detector is told that the host has seen the event, which orders the work just as well.
func (q *Queue) mustForwardWait(e *Event) bool {
	if !e.queue.dev.detectsRaces {
		return false
	}
	if e.queue.dev == q.dev && position(e.queue.reachedMarker.Load()) >= e.at {
		return true
	}
	e.queue.notifySynced(e.at)
	return false
}

// eventEnded tells the queue that the event that it waits for at a position has completed or failed.
func (q *Queue) eventEnded(e *Event, at position) {
	q.mu.Lock()
	defer q.unlock()
	if _, err := e.outcome(); err != nil {
		q.scheduleFailure(at, dependencyFailed(err))
	}
	q.advance()
}

// dependencyError is the failure of a queue that waited for an event that failed.
type dependencyError struct{ cause error }

func (e *dependencyError) Unwrap() error { return e.cause }
func (e *dependencyError) Error() string {
	return fmt.Sprintf("waited for an event that failed: %v", e.cause)
}

func dependencyFailed(err error) error {
	if _, ok := err.(*dependencyError); ok { //nolint:errorlint // a chain of queues says it once
		return err
	}
	return &dependencyError{err}
}
