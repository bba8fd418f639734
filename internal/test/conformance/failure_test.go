package conformance

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

var errHost = errors.New("the host function says no")

// wild is an index that is far from any allocation.
const wild = uint64(1) << 42

// checkFailureSpreads makes the rig's queue fail in the middle of its work, with waiters of every kind in place.
func checkFailureSpreads(r *rig, fail func(), kinds ...error) {
	other := r.second()
	ran, foreignRan := pinned[uint32](r, 0, 0, 0, 0), pinned(other, uint32(0))
	never, next, last := r.signal(0), r.queue(), r.queue()

	r.run(r.q, "store", ran.Slice(0, 1), uint32(1))
	before := r.record(r.q)
	must.OK(r, before.Sync(r.ctx))
	open := r.block(r.q)
	fail()
	r.run(r.q, "store", ran.Slice(1, 2), uint32(1))
	r.run(r.q, "set_signal", never, int64(1))
	after := r.record(r.q)
	must.OK(r, r.q.Call(r.ctx, func(context.Context) error {
		r.Error("a function ran after the failure")
		return nil
	}))

	must.OK(r, next.Wait(after))
	r.run(next, "store", ran.Slice(2, 3), uint32(1))
	must.OK(r, last.Wait(r.record(next)))
	r.run(last, "store", ran.Slice(3, 4), uint32(1))
	must.OK(r, other.q.Wait(after))
	other.run(other.q, "store", foreignRan, uint32(1))

	waiters := []func() error{
		start(func() error { return r.q.Sync(r.ctx) }),
		start(func() error { return after.Sync(r.ctx) }),
		start(func() error { return r.dev.Sync(r.ctx) }),
		start(func() error { return last.Sync(r.ctx) }),
		start(func() error { return other.q.Sync(r.ctx) }),
		start(func() error { return never.Sync(r.ctx, doorbell.Equal, 1) }),
		start(func() error { return ran.Read(r.ctx, next, make([]uint32, 1)) }),
		start(func() error { <-after.Done(); return errorOf(after.Query()) }),
	}
	r.pending(after)
	open()
	var errs []error
	for _, result := range waiters {
		errs = append(errs, result())
	}
	errs = append(errs, r.q.Err(), next.Err(), r.q.Sync(r.ctx), r.record(r.q).Sync(r.ctx),
		r.recordTimed(r.q).Sync(r.ctx), r.q.Launch(r.ctx, r.kernel("bump"), one), ran.Fill(r.ctx, next, 9))
	for _, err := range errs {
		for _, kind := range kinds {
			r.fails(err, kind)
		}
	}
	r.complete(before)
	same(r, ran.Host(), 1, 0, 0, 0)
	same(r, foreignRan.Host(), 0)

	other.q = other.queue()
	other.usable()
}

func TestFailedCallReachesEveryWaiter(t *testing.T) {
	onEach(t, func(r *rig) {
		checkFailureSpreads(r, func() {
			must.OK(r, r.q.Call(r.ctx, func(context.Context) error { return errHost }))
		}, errHost)
		r.q = r.queue()
		r.usable()
	})
}

func TestFaultReachesEveryWaiter(t *testing.T) {
	onEachApart(t, func(r *rig) {
		b, bystander := alloc[uint32](r, 1), r.queue()
		fault := func() { // in the middle of a burst
			for i := range 200 {
				r.run(r.q, "store_at", b, wild*uint64(i/100))
			}
		}
		if !r.hardware() {
			checkFailureSpreads(r, fault, doorbell.ErrFault)
			if errors.Is(r.q.Err(), doorbell.ErrDeviceLost) {
				r.Error("the software GPU was lost")
			}
			r.q = bystander
			r.usable()
			return
		}
		checkFailureSpreads(r, fault, doorbell.ErrFault, doorbell.ErrDeviceLost)
		r.fails(r.q.Err(), doorbell.ErrFault, "store_at")
		r.fails(r.dev.Err(), doorbell.ErrDeviceLost)
		r.fails(errorOf(r.dev.NewQueue()), doorbell.ErrDeviceLost)
		must.Eventually(r.ctx, r, "the bystander has failed", func() bool { return bystander.Err() != nil })
	})
}

func TestFaultThatNobodyWaitsFor(t *testing.T) {
	onEachApart(t, func(r *rig) {
		calling := r.queue()
		open := r.blockOnHost(calling)
		r.run(r.q, "trap")
		if r.hardware() { // it reaches even those who wait for something else
			r.fails(calling.Sync(r.ctx), doorbell.ErrDeviceLost)
		}
		must.Eventually(r.ctx, r, "Err reports the fault", func() bool { return r.q.Err() != nil })
		r.fails(r.q.Err(), doorbell.ErrFault, "trap")
		open()
	})
}

func TestOutOfBoundsStoreIsNamed(t *testing.T) {
	onEach(t, func(r *rig) {
		if r.hardware() {
			r.Skip("only the software GPU checks bounds to the byte")
		}
		for _, b := range []*doorbell.Buffer[uint32]{alloc[uint32](r, 25), pinned(r, make([]uint32, 25)...)} {
			q := r.queue()
			r.run(q, "store_at", b, uint64(24))
			inside := r.record(q)
			r.run(q, "store_at", b, uint64(25))
			r.fails(q.Sync(r.ctx), doorbell.ErrFault,
				"store_at", fmt.Sprintf("%#x", b.Addr()+100), fmt.Sprintf("100 bytes at %#x", b.Addr()))
			r.complete(inside)
			must.OK(r, q.Close())
		}
		must.OK(r, r.dev.Sync(r.ctx))
		r.usable()
	})
}

func TestQueueFinishesWorkBeforeFailedWait(t *testing.T) {
	onEach(t, func(r *rig) {
		failures := []func(*doorbell.Queue){
			func(q *doorbell.Queue) { must.OK(r, q.Call(r.ctx, func(context.Context) error { return errHost })) },
		}
		if !r.hardware() {
			failures = append(failures, func(q *doorbell.Queue) { r.run(q, "trap") })
		}
		for _, fail := range failures {
			failing, q, ran := r.queue(), r.queue(), pinned[uint32](r, 0, 0)
			openFailing, open := r.block(failing), r.block(q)
			fail(failing)
			bad := r.record(failing)
			r.run(q, "store", ran, uint32(1))
			before := r.record(q)
			must.OK(r, q.Wait(bad))
			r.run(q, "store", ran.Slice(1, 2), uint32(1))

			openFailing()
			cause := errors.Unwrap(bad.Sync(r.ctx))
			r.pending(before)
			open()
			r.fails(q.Sync(r.ctx), cause, "waited for an event")
			r.complete(before)
			same(r, ran.Host(), 1, 0)

			late := r.queue()
			must.OK(r, late.Wait(bad))
			r.fails(late.Sync(r.ctx), cause)
		}
	})
}

func TestCallThatDoesNotReturn(t *testing.T) {
	onEach(t, func(r *rig) {
		for word, f := range map[string]func(){
			"panic: oh no":  func() { panic("oh no") },
			errHost.Error(): func() { panic(errHost) },
			"Goexit":        runtime.Goexit,
		} {
			q := r.queue()
			must.OK(r, q.Call(r.ctx, func(context.Context) error { f(); return nil }))
			err := q.Sync(r.ctx)
			if err == nil {
				r.Fatalf("no error after %s", word)
			}
			r.fails(err, err, word)
		}
		r.usable()
	})
}

func TestDeviceSyncReportsClosedQueueOnce(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, closeFirst := range []bool{true, false} {
			q := r.queue()
			open := r.block(q)
			must.OK(r, q.Call(r.ctx, func(context.Context) error { return errHost }))
			done := r.record(q).Done()
			if closeFirst {
				must.OK(r, q.Close())
			}
			open()
			<-done
			must.OK(r, q.Close())
			r.fails(r.dev.Sync(r.ctx), errHost)
			must.OK(r, r.dev.Sync(r.ctx))
		}
	})
}
