package core

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/check"
	"github.com/doorbell/doorbell/internal/core/waitlist"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testTimeout turns a hang into a failure.
const testTimeout = 20 * time.Second

var errDriver = errors.New("the driver says no")

func (b *fixture) eventually(what string, holds func() bool) {
	b.Helper()
	must.Eventually(testenv.Within(b, testTimeout), b, what, holds)
}

func TestRefusedLaunchLeavesQueueUsable(t *testing.T) {
	b := newFixture(t)
	sum := alloc[uint64](b.dev, 1)
	b.card.refusal.Store(&errDriver)
	must.Fail(t, b.launch(b.q, "step", sum, uint32(1)), errDriver)
	must.OK(b, sum.Close())
	if b.card.buffers.Load() != 0 {
		t.Error("the refused launch keeps its buffer alive")
	}
	must.OK(b, b.launch(b.q, "bump"))
	must.OK(b, b.q.Sync(b.ctx))
}

func TestRefusalOfHeldLaunchFailsQueueInOrder(t *testing.T) {
	b := newFixture(t)
	open := b.block(b.q)
	must.OK(b, b.q.Call(b.ctx, func(context.Context) error { return nil }))
	before := must.Get(b.q.Record(false))
	must.OK(b, b.launch(b.q, "bump"))
	b.card.refusal.Store(&errDriver)
	open()
	must.Fail(b, b.q.Sync(b.ctx), errDriver, "bump")
	must.OK(b, before.Sync(b.ctx))
}

func TestHeldCommandsAreStartedTogether(t *testing.T) {
	for unbatched, want := range map[bool]int64{false: 1, true: 0} {
		b := newFixture(t)
		b.dev.unbatched = unbatched
		q, open := newQueue(b.dev), make(chan struct{})
		must.OK(b, q.Call(b.ctx, func(context.Context) error { <-open; return nil }))
		for range 200 {
			must.OK(b, b.launch(q, "bump"))
		}
		close(open)
		must.OK(b, q.Sync(b.ctx))
		if got := b.card.flushes.Load(); got != want {
			t.Errorf("%d bursts, want %d (unbatched: %v)", got, want, unbatched)
		}
	}
}

func TestBackendIsNeverOverfilled(t *testing.T) {
	b := newFixture(t)
	other := newQueue(b.dev)
	open := b.block(other)
	for i := range 1500 {
		must.OK(b, b.q.Wait(must.Get(other.Record(false))))
		for range i % 3 {
			must.OK(b, b.launch(b.q, "bump"))
			must.Get(b.q.Record(false))
		}
		if i%2 == 0 && i < 1000 {
			must.Get(b.q.Record(true))
		}
	}
	open()
	for range 1000 {
		must.OK(b, b.launch(b.q, "bump"))
	}
	must.OK(b, b.q.Sync(b.ctx))
}

func TestBufferIsFreedAfterLastUseWithNoFurtherCall(t *testing.T) {
	b := newFixture(t)
	other, sum := newQueue(b.dev), alloc[uint64](b.dev, 1)
	must.OK(b, b.launch(b.q, "step", sum, uint32(1)))
	first := must.Get(b.q.Record(false))
	open := b.block(b.q)
	must.OK(b, b.launch(b.q, "step", sum, uint32(1)))
	must.OK(b, b.launch(b.q, "step", sum, uint32(1)))
	must.OK(b, other.Wait(first))
	must.OK(b, b.launch(other, "step", sum, uint32(1)))
	must.OK(b, sum.Close())
	must.OK(b, other.Sync(b.ctx))
	b.dev.poll()
	if b.card.buffers.Load() != 1 {
		t.Fatal("the buffer was freed before its last use")
	}
	open()
	b.eventually("the buffer is freed", func() bool { return b.card.buffers.Load() == 0 })
}

func TestFailedQueueLetsGo(t *testing.T) {
	b := newFixture(t)
	sum, open := alloc[uint64](b.dev, 1), b.block(b.q)
	must.OK(b, b.launch(b.q, "trap"))
	must.OK(b, b.launch(b.q, "step", sum, uint32(1)))
	must.OK(b, errors.Join(sum.Close(), b.q.Close()))
	open()
	b.eventually("all is released", func() bool { return b.card.buffers.Load() == 0 && len(b.dev.allQueues()) == 0 })
}

func TestFaultDoesNotFailEarlierEvent(t *testing.T) {
	b := newFixture(t)
	open := b.block(b.q)
	before := must.Get(b.q.Record(false))
	must.OK(b, b.launch(b.q, "trap"))
	open()
	// The core first hears of it when the back end refuses a marker.
	b.eventually("the back end has failed", func() bool { return errorOf(b.q.be.Progress()) != nil })
	must.Fail(t, b.q.Sync(b.ctx), backend.ErrFault)
	must.OK(b, before.Sync(b.ctx))
}

func TestLostDeviceFailsEveryWaiter(t *testing.T) {
	b, healthy := newFixture(t), newFixture(t)
	calling := newQueue(b.dev)
	must.OK(b, calling.Call(b.ctx, func(ctx context.Context) error {
		<-ctx.Done()
		return nil
	}))
	b.block(b.q)
	must.OK(b, healthy.q.Wait(must.Get(b.q.Record(false))))
	s := must.Get(b.dev.NewSignal(0))

	loss := fmt.Errorf("%w: it fell off the bus", backend.ErrDeviceLost)
	b.card.loss.Store(&loss)
	for i, err := range []error{
		calling.Sync(b.ctx), b.q.Sync(b.ctx), s.Sync(b.ctx, int(hsa.Equal), 1), b.dev.Sync(b.ctx), b.dev.Err(),
		healthy.q.Sync(b.ctx),
	} {
		if !errors.Is(err, loss) {
			t.Errorf("waiter %d got %v", i, err)
		}
	}
	must.OK(b, healthy.dev.Err())
}

func TestHostFunctionGoesBeforeBlockedSubmitters(t *testing.T) {
	b := newFixture(t)
	must.OK(b, b.q.Call(b.ctx, func(ctx context.Context) error {
		// A submitter has been told that there is room, and has not woken yet.
		b.q.firstInLine <- struct{}{}
		b.q.mu.Lock()
		b.q.blocked++
		b.q.mu.Unlock()
		ctx, cancel := context.WithTimeout(ctx, testTimeout)
		defer cancel()
		return b.q.Launch(ctx, must.Get(b.program.Kernel("bump")), oneItem, nil)
	}))
	must.OK(b, b.q.Sync(b.ctx))
}

func TestCheckedWaitForHostFunctionIgnoresLaterWork(t *testing.T) {
	ctx := testenv.Within(t, testTimeout)
	b := &fixture{TB: t, ctx: ctx, dev: must.Get(Open("soft", Options{Check: check.Options{Kinds: "queue-race"}}))}
	defer b.dev.Close()
	b.program, b.q = must.Get(b.dev.Load(ctx, testKernels())), newQueue(b.dev)
	must.OK(b, b.q.Call(ctx, func(context.Context) error { return nil }))
	called, other := must.Get(b.q.Record(false)), newQueue(b.dev)
	must.OK(b, called.Sync(ctx))
	b.block(b.q)
	must.Get(b.q.Record(false))
	must.OK(b, other.Wait(called))
	must.OK(b, other.Sync(ctx))
}

func TestMarkerReachedAsTheQueueFailsCounts(t *testing.T) {
	b := newFixture(t)
	open := b.block(b.q)
	e := must.Get(b.q.Record(false))
	b.card.closing = func() {
		open()
		b.q.be.Await(b.ctx, e.at)
	}
	b.q.abort(errDriver)
	b.card.closing = nil
	must.OK(b, e.Sync(b.ctx))
}

func TestClosingABufferDisturbsOnlyItsQueues(t *testing.T) {
	b := newFixture(t)
	second, third, sum := newQueue(b.dev), newQueue(b.dev), alloc[uint64](b.dev, 1)
	must.OK(b, errors.Join(b.launch(b.q, "step", sum, uint32(1)), b.launch(second, "step", sum, uint32(1))))
	must.OK(b, b.launch(third, "bump"))
	must.OK(b, sum.Close())
	b.eventually("the buffer is freed", func() bool { return b.card.buffers.Load() == 0 })
	if third.sentMarker.Load() != 0 {
		t.Error("a queue that never had the buffer was given a marker")
	}
}

func TestProgramForgetsClosedQueues(t *testing.T) {
	b := newFixture(t)
	for range 100 {
		q := newQueue(b.dev)
		must.OK(b, errors.Join(b.launch(q, "bump"), q.Close()))
	}
	if n := b.program.others.Load().size; n > 3 {
		t.Errorf("it remembers %d", n)
	}
}

func TestDeviceFallsIdleAndWakesUp(t *testing.T) {
	b := newFixture(t)
	s, result := must.Get(b.dev.NewSignal(0)), make(chan error)
	must.OK(b, b.launch(b.q, "bump"))
	go func() { result <- s.Sync(b.ctx, int(hsa.Equal), 1) }()
	b.eventually("the device is idle", func() bool { return b.dev.active.idle() != nil })
	idle := b.dev.active.idle()
	must.OK(b, b.launch(b.q, "set_signal", s, int64(1)))
	if !waitlist.IsClosed(idle) {
		t.Error("a launch does not end the idleness")
	}
	must.OK(b, <-result)
}

func TestWaitForTaskGroupIgnoresLaterTasks(*testing.T) {
	var a taskGroup
	first, waited := a.begin(), make(chan struct{})
	go func() {
		defer close(waited)
		a.wait()
	}()
	later := a.begin()
	for ; later == first; later = a.begin() {
		later.Done()
		runtime.Gosched()
	}
	first.Done()
	<-waited
	later.Done()
}

func TestFailuresAreNotKeptWithoutATest(t *testing.T) {
	d := must.Get(Open("soft", Options{Check: check.Options{Kinds: "leak"}}))
	defer d.Close()
	q := newQueue(d)
	defer q.Close()
	if q.abort(errDriver); len(d.observers[0].(leakObserver).Failures()) > 0 {
		t.Error("a server's list would grow with each failed queue")
	}
}

// BenchmarkLaunchOverhead leaves the device out, and so times what this package adds to a launch.
func BenchmarkLaunchOverhead(tb *testing.B) {
	b := newFixture(tb)
	k, sum := must.Get(b.program.Kernel("step")), alloc[uint64](b.dev, 1)
	b.card.discard = true
	tb.ReportAllocs()
	for i := uint32(0); tb.Loop(); i++ {
		must.OK(tb, b.q.Launch(b.ctx, k, oneItem, nil, sum, i))
	}
}

func BenchmarkLaunchAndSync(tb *testing.B) {
	d := must.Get(Open("", Options{}))
	defer d.Close()
	ctx, q := tb.Context(), newQueue(d)
	k := must.Get(must.Get(d.Load(ctx, testKernels())).Kernel("bump"))
	tb.ReportAllocs()
	for tb.Loop() {
		must.OK(tb, errors.Join(q.Launch(ctx, k, oneItem, nil), q.Sync(ctx)))
	}
}
