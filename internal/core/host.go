package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"

	"github.com/doorbell/doorbell/internal/backend"
)

// Call queues a host function, which runs on a goroutine of its own.
func (q *Queue) Call(ctx context.Context, f func(context.Context) error) error {
	switch {
	case q.isNil():
		return errNilQueue
	case f == nil:
		return backend.Invalidf("nil function")
	}
	b := newBatch()
	defer b.recycle()
	b.commands = append(b.commands, command{kind: hostCommand, call: &hostCall{f: f, values: ctx}})
	_, err := q.enqueue(ctx, b)
	return err
}

// hostCall is a function that was given to Call or Native.
type hostCall struct {
	f      func(context.Context) error
	values context.Context
	turn   chan struct{} // Native's; closed when the back end has all earlier work

	at     position
	cancel context.CancelCauseFunc
}

// callKey tags the context of a running function.
type callKey struct{ call *hostCall }

// startCall starts a host function that the queue has reached. It needs mu.
func (q *Queue) startCall(c *hostCall, at position) {
	var ctx context.Context
	ctx, c.cancel = context.WithCancelCause(context.WithValue(context.WithoutCancel(c.values), callKey{c}, true))
	c.at, q.call = at, c
	for _, o := range q.dev.observers {
		o.startedOnHost(q, at)
	}
	q.notifySynced(at)
	go q.runCall(ctx, c)
}

func (q *Queue) runCall(ctx context.Context, c *hostCall) {
	q.dev.flushOutput()
	q.dev.startPolling(nil)
	err := errors.New("called runtime.Goexit")
	defer func() {
		switch r := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("panic: %w\n\n%s", r, debug.Stack())
		default:
			err = fmt.Errorf("panic: %v\n\n%s", r, debug.Stack())
		}
		if err != nil {
			err = fmt.Errorf("host function: %w", err)
		}
		c.cancel(nil)
		q.dev.poller.Unwatch(nil)
		q.endHostCommand(c.at, noCommand, err)
	}()
	if q.dev.findsDeadlocks() {
		defer q.trackCall(ctx, c)()
	}
	err = c.f(ctx)
}

// isCaller reports whether ctx is that of the queue's running function. It needs mu.
func (q *Queue) isCaller(ctx context.Context) bool {
	return q.call != nil && ctx.Value(callKey{q.call}) != nil
}

// selfWait returns an error if the queue's running function would deadlock by waiting for a position. It needs mu.
func (q *Queue) selfWait(ctx context.Context, at position) error {
	if q.isCaller(ctx) && at >= q.call.at {
		return backend.Invalidf("a host function cannot wait for its own queue")
	}
	return nil
}

// runOnHost runs f on the caller's goroutine as a step of the queue, which keeps r alive meanwhile. If ctx ends before
// the queue gets there, f does not run. If f fails once it has begun, so does the queue.
func (q *Queue) runOnHost(ctx context.Context, r *resource, when admission, t transfer, f func() error) error {
	// A queue that fails lets go of what it uses, though f may still be running.
	if !r.acquire() {
		return r.errClosed()
	}
	defer r.drop()

	b := newBatch()
	defer b.recycle()
	b.commands, b.when, b.transfer = append(b.commands, command{kind: hostCommand}), when, t
	at, err := q.enqueue(ctx, b)
	if err != nil {
		return err
	}
	if q.reached() < at-1 {
		err = q.awaitAs(ctx, t.name, at-1, b.awaited)
	} else {
		err = q.await(ctx, at-1)
	}
	if err != nil {
		q.endHostCommand(at, noCommand, nil)
		return q.report(err)
	}
	for _, o := range q.dev.observers {
		o.startedOnHost(q, at)
	}
	err = f()
	if _, harmless := errors.AsType[notStartedError](err); harmless {
		q.endHostCommand(at, noCommand, nil)
	} else {
		q.endHostCommand(at, noCommand, err)
	}
	q.notifySynced(at - 1) // again, so that a trace writes out what f did
	return q.report(err)
}

// endHostCommand lets the queue go past a hostCommand or a nativeCommand, by changing its kind, or makes it fail there.
func (q *Queue) endHostCommand(at position, kind commandKind, err error) {
	q.mu.Lock()
	defer q.unlock()
	if q.ended {
		return
	}
	c := q.held.At(int(at - q.issued - 1))
	if q.call == c.call {
		q.call = nil
	}
	if q.nativeCaller == c.call {
		q.nativeCaller = nil
	}
	c.kind = kind
	if err != nil {
		q.scheduleFailure(at, err)
	}
	q.advance()
}

// handles is any type that backend.Handles converts to.
type handles interface {
	~struct {
		Device          int
		Context, Stream uintptr
	}
}

// Native calls f with the vendor's handles of the queue, once the back end has all the earlier work.
func Native[H handles](ctx context.Context, q *Queue, f func(context.Context, H) error, uses Uses) error {
	switch {
	case q.isNil():
		return errNilQueue
	case f == nil:
		return backend.Invalidf("nil function")
	}
	be, _ := q.untraced(0)
	lender, ok := be.(backend.Lender)
	if !ok {
		return fmt.Errorf("%w: %s has no native handles", backend.ErrUnsupported, q.dev.info.Name)
	}
	b := newBatch()
	defer b.recycle()
	for i, item := range uses {
		if err := b.useItem(q.dev, item); err != nil {
			return fmt.Errorf("item %d of uses (%v): %w", i+1, reflect.TypeOf(item), err)
		}
	}
	c := &hostCall{turn: make(chan struct{})}
	b.commands = append(b.commands, command{kind: nativeCommand, call: c})
	at, err := q.enqueue(ctx, b)
	if err != nil {
		return err
	}

	own, cancel := context.WithCancelCause(context.WithValue(ctx, callKey{c}, true))
	defer cancel(nil)
	loan, err := q.beginNative(ctx, lender, c, at, cancel)
	if err != nil {
		q.endHostCommand(at, noCommand, nil)
		return q.report(err)
	}
	defer q.endHostCommand(at, externalCommand, nil)
	return loan(func(h backend.Handles) error { return f(own, H(h)) })
}

// beginNative waits until a nativeCommand is next, and makes c the queue's running function.
func (q *Queue) beginNative(ctx context.Context, lender backend.Lender, c *hostCall, at position,
	cancel context.CancelCauseFunc,
) (backend.Loan, error) {
	q.mu.Lock()
	defer q.unlock()
	for !q.ended && q.nativeCaller != c {
		if err := cmp.Or(ctx.Err(), q.selfWait(ctx, at)); err != nil {
			return nil, err
		}
		failure := q.channel(at)
		q.unlock()
		select {
		case <-c.turn:
		case <-failure:
		case <-ctx.Done():
		}
		q.mu.Lock()
	}
	if q.ended {
		return nil, q.failed()
	}
	c.at, c.cancel, q.call = at, cancel, c
	q.setActive(true)
	for _, o := range q.dev.observers {
		o.sending(q, at)
	}
	return lender.Lend(), nil
}
