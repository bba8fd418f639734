package doorbell

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/trace"
)

type commandKind uint8

const (
	noCommand      commandKind = iota // nothing is left to do at this position
	launchCommand                     // launch
	copyCommand                       // size bytes from src to dst
	fillCommand                       // size copies of the pattern in launch.Args, from dst on
	stampCommand                      // read the clock for event
	waitCommand                       // go on after event
	hostCommand                       // the host's turn: it lasts until endTurn, and starts call if there is one
	nativeCommand                     // the like, but it begins once the back end has the earlier work
	foreignCommand                    // what the back end was given during a nativeCommand
)

// command is one step on a queue's timeline.
type command struct {
	kind           commandKind
	mark           bool // an event or a waiter needs to know when this one has finished
	at             position
	launch         backend.Launch
	dst, src, size uint64
	event          *Event
	call           *hostCall
}

// batch is what one call submits: commands that go in together, and what they keep alive.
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
	onlyIfIdle admission = true // and otherwise submit returns errBusy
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

// markEnd makes the position that submit returns one that can be awaited.
func (b *batch) markEnd() { b.commands[len(b.commands)-1].mark = true }

// submit puts a batch on the queue, once the backlog has room, and returns the position of its last command.
func (q *Queue) submit(ctx context.Context, b *batch) (position, error) {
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
		if err := q.awaitRoom(ctx); err != nil {
			return 0, err
		}
	}
	return q.enqueue(b)
}

// awaitRoom waits until the backlog has room. Submitters are served in the order that they came, so that one in a
// tight loop cannot take all of it. It needs mu, and releases it meanwhile.
func (q *Queue) awaitRoom(ctx context.Context) (err error) {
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

// enqueue needs mu, and a queue that takes work.
func (q *Queue) enqueue(b *batch) (position, error) {
	if len(b.commands) == 0 {
		return q.tail, nil
	}
	// The usual case is that one command goes straight to the back end, which may still refuse it.
	c := &b.commands[0]
	direct := len(b.commands) == 1 && c.kind != hostCommand && c.kind != nativeCommand &&
		q.held.Len() == 0 && q.hasRoom()
	if direct {
		b.uses = slices.DeleteFunc(b.uses, q.keepsToNextMark)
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
			if q.trace != nil {
				q.trace.Refused()
			}
			q.releaseAll(b.uses)
			return 0, err
		}
		if q.tail = c.at; q.trace != nil {
			q.traceCommand(b, c)
		}
		q.keep(b.uses)
		if q.sent(c) {
			q.advance()
		}
		return q.tail, nil
	}

	if c.kind == hostCommand {
		q.markTail()
	}
	if q.ended {
		q.releaseAll(b.uses)
		return 0, q.failed()
	}
	for i := range b.commands {
		if q.hold(&b.commands[i]); q.trace != nil {
			q.traceCommand(b, &b.commands[i])
		}
	}
	q.keep(b.uses)
	q.advance()
	return q.tail, nil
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

// keepsToNextMark reports whether r is open, and has a use on this queue that no mark has followed yet. Such a use ends
// together with that of a command that is sent now, which therefore needs none of its own.
func (q *Queue) keepsToNextMark(r *resource) bool {
	return r.user.Load() == q && r.keptAt > q.issued-q.unmarked() && !r.closed()
}

func (q *Queue) releaseAll(resources []*resource) {
	for _, r := range resources {
		q.releaseUse(r)
	}
}

func (q *Queue) releaseUse(r *resource) {
	if r.release() {
		q.later(r.free)
	}
}
