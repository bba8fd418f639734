package core

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/trace/tracetest"
)

// tracedFixture also returns a function that reads the trace. It replaces the queue, which came too early.
func tracedFixture(t *testing.T) (*fixture, func() tracetest.Timeline) {
	path, b := tracetest.Path(t), newFixture(t)
	must.OK(b, b.q.Close())
	must.OK(b, b.dev.startTrace(path))
	b.q = newQueue(b.dev)
	return b, func() tracetest.Timeline { return tracetest.Read(t, path) }
}

// A launch that is refused has had its start timed, and leaves its position to the next command.
func TestRefusedLaunchIsNotTraced(t *testing.T) {
	const pause = 3 * time.Millisecond
	b, read := tracedFixture(t)
	for _, next := range []func() error{
		func() error { return b.launch(b.q, "bump") },
		func() error { return b.q.Call(b.ctx, func(context.Context) error { return nil }) },
	} {
		must.OK(b, b.q.Sync(b.ctx))
		time.Sleep(time.Millisecond)
		b.card.refusal.Store(&errDriver)
		must.Fail(t, b.launch(b.q, "trap"), errDriver)
		time.Sleep(pause)
		must.OK(b, errors.Join(next(), b.q.Sync(b.ctx)))
	}
	timeline := read()
	syncs := timeline.Named("sync", "")
	for i, s := range (tracetest.Timeline{timeline.One(t, "kernel", ""), timeline.One(t, "call", "")}) {
		if s.Start-syncs[2*i].End < pause {
			t.Errorf("%v began with the launch that was refused:\n%v", s, timeline)
		}
	}
}

// The mock card panics if it is given too much.
func TestTracingDoesNotOverfillBackend(t *testing.T) {
	const launches = 2000
	b, read := tracedFixture(t)
	open := b.block(b.q)
	for range launches {
		must.OK(b, b.launch(b.q, "bump"))
	}
	open()
	must.OK(b, b.q.Sync(b.ctx))
	if n := len(read().Named("kernel", "bump")); n != launches {
		t.Errorf("%d kernels", n)
	}
}
