package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestEventSyncedTenTimes(t *testing.T) {
	onEach(t, func(r *rig) {
		word := pinned(r, uint32(0))
		r.run(r.q, "store", word, uint32(1))
		e := r.record(r.q)
		must.OK(r, e.Sync(r.ctx))
		same(r, word.Host(), 1)
		for range 10 {
			r.complete(e)
		}
	})
}

func TestEarlierEventSyncedAfterLater(t *testing.T) {
	onEach(t, func(r *rig) {
		var events []*doorbell.Event
		for range 1500 { // more than any ring of slots holds
			r.run(r.q, "bump")
			events = append(events, r.record(r.q))
		}
		must.OK(r, events[len(events)-1].Sync(r.ctx))
		for _, e := range events {
			r.complete(e)
		}
	})
}

func TestEventOfQueueThatIsBusyAgain(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, block := range blockers {
			r.run(r.q, "bump")
			early := r.record(r.q)
			must.OK(r, r.q.Sync(r.ctx))
			open := block(r, r.q)
			late := r.record(r.q)
			r.complete(early)
			r.pending(late)
			open()
			must.OK(r, late.Sync(r.ctx))
		}
	})
}

func TestEventOutlivesQueueAndDevice(t *testing.T) {
	onEach(t, func(r *rig) {
		first := r.recordTimed(r.q)
		open := r.block(r.q)
		e := r.recordTimed(r.q)
		must.OK(r, r.q.Close())
		r.pending(e)
		open()
		must.OK(r, e.Sync(r.ctx))
		must.OK(r, r.dev.Close())
		r.complete(e)
		must.OK(r, errorOf(e.Since(first)))
	})
}

func TestEventOfIdleQueueIsComplete(t *testing.T) {
	onEach(t, func(r *rig) {
		r.complete(r.record(r.q))
		must.OK(r, r.q.Sync(r.cancelled()))
	})
}

func TestQueryAndDoneNeedNoSync(t *testing.T) {
	onEach(t, func(r *rig) {
		r.run(r.q, "bump")
		polled := r.record(r.q)
		must.Eventually(r.ctx, r, "Query is true", func() bool { return must.Get(polled.Query()) })

		open := r.block(r.q)
		done := r.record(r.q).Done()
		select {
		case <-done:
			r.Fatal("Done is closed while the queue is blocked")
		case <-time.After(briefWait):
		}
		open()
		select {
		case <-done:
		case <-r.ctx.Done():
			r.Fatal("Done was never closed")
		}
	})
}

func TestEventsAroundWaitOnDeviceClock(t *testing.T) {
	onEach(t, func(r *rig) {
		const wait = 250 * time.Millisecond
		other := r.second()
		other.usable()

		began := time.Now()
		before := r.recordTimed(r.q)
		r.run(r.q, "delay", uint64(wait))
		after := r.recordTimed(r.q)
		must.OK(r, before.Sync(r.ctx))

		// A machine that stalls for the whole wait cannot tell anything here.
		notDone := func() {
			if done, err := after.Query(); err != nil || done && time.Since(began) < wait {
				r.Fatalf("Query returned %v, %v after %v", done, err, time.Since(began))
			}
		}
		notDone()
		open := other.block(other.q)
		r.complete(before)
		notDone()
		open()
		other.usable()

		must.OK(r, r.q.Sync(r.ctx))
		outside := time.Since(began)
		r.complete(before)
		r.complete(after)
		took := must.Get(after.Since(before))
		if drift := wait / 100; took < wait || took > outside+drift {
			r.Errorf("Since is %v for a wait of %v that took the host %v", took, wait, outside)
		}
		if back, _ := before.Since(after); back != -took {
			r.Errorf("Since is %v one way and %v the other", took, back)
		}
	})
}

func TestTimedEventsAreOrdered(t *testing.T) {
	onEach(t, func(r *rig) {
		const pause = 20 * time.Microsecond
		open := r.block(r.q)
		events := []*doorbell.Event{r.recordTimed(r.q)}
		for range 600 {
			r.run(r.q, "delay", uint64(pause))
			events = append(events, r.recordTimed(r.q))
		}
		q2 := r.queue()
		must.OK(r, q2.Wait(events[len(events)-1]))
		r.run(q2, "delay", uint64(pause))
		events = append(events, r.recordTimed(q2))
		open()
		must.OK(r, q2.Sync(r.ctx))
		for i, e := range events[1:] {
			if took, err := e.Since(events[i]); err != nil || took < pause || took > testTimeout {
				r.Fatalf("interval %d is %v, %v", i, took, err)
			}
		}
	})
}

func TestSinceRefuses(t *testing.T) {
	onEach(t, func(r *rig) {
		other := r.second()
		timed, plain, elsewhere := r.recordTimed(r.q), r.record(r.q), other.recordTimed(other.q)
		must.OK(r, r.q.Sync(r.ctx))
		must.OK(r, other.q.Sync(r.ctx))
		r.block(r.q)
		unfinished := r.recordTimed(r.q)

		r.fails(errorOf(timed.Since(plain)), doorbell.ErrInvalidArgument, "RecordTimed")
		r.fails(errorOf(plain.Since(timed)), doorbell.ErrInvalidArgument, "RecordTimed")
		r.fails(errorOf(timed.Since(elsewhere)), doorbell.ErrInvalidArgument, "different devices")
		r.fails(errorOf(unfinished.Since(timed)), doorbell.ErrInvalidArgument, "not complete")
		r.fails(errorOf(timed.Since(nil)), doorbell.ErrInvalidArgument, "nil")
	})
}

func TestWaitOrdersQueues(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, block := range blockers {
			producer, sum := r.queue(), upload(r, uint64(0))
			open := block(r, producer)
			r.run(producer, "step", sum, uint32(1))
			produced := r.record(producer)
			must.OK(r, producer.Close())

			before := r.record(r.q)
			must.OK(r, r.q.Wait(produced, before))
			r.run(r.q, "step", sum, uint32(2))
			r.complete(before)
			r.pending(r.record(r.q))
			open()
			holds(r, sum, step(1, 2))
		}
	})
}

func TestWaitForEventLongPast(t *testing.T) {
	onEach(t, func(r *rig) {
		// The waiter gets to the event only after its queue is gone, and another is blocked in its place.
		open := r.block(r.q)
		first := r.queue()
		openFirst := r.block(first)
		e := r.record(first)
		must.OK(r, r.q.Wait(e))
		openFirst()
		must.OK(r, e.Sync(r.ctx))
		must.OK(r, first.Close())
		r.block(r.queue())
		open()
		r.usable()
	})
}

func TestQueuesTakeTurns(t *testing.T) {
	onEach(t, func(r *rig) {
		queues := []*doorbell.Queue{r.q, r.queue(), r.queue()}
		sum, want := upload(r, uint64(0)), uint64(0)
		last := r.record(r.q)
		for i := range uint32(900) {
			q := queues[i%3]
			must.OK(r, q.Wait(last))
			r.run(q, "step", sum, i)
			last, want = r.record(q), step(want, i)
		}
		must.OK(r, r.q.Wait(last))
		holds(r, sum, want)
	})
}

func TestWaitForAnotherDevice(t *testing.T) {
	onEach(t, func(r *rig) {
		other := r.second()
		for _, pair := range [][2]*rig{{r, other}, {other, r}} {
			waiter, producer := pair[0], pair[1]
			open := producer.block(producer.q)
			word := pinned(waiter, uint32(0))
			must.OK(r, waiter.q.Wait(producer.record(producer.q)))
			waiter.run(waiter.q, "store", word, uint32(1))
			r.pending(waiter.record(waiter.q))
			same(r, word.Host(), 0)

			// The wait is in Go, so the driver is free even for what needs it idle.
			waiter.load(kernelsImage)
			open()
			must.OK(r, waiter.q.Sync(r.ctx))
			same(r, word.Host(), 1)
		}
	})
}

func TestCancellingEndsTheWaitNotTheWork(t *testing.T) {
	onEach(t, func(r *rig) {
		word := upload(r, uint32(0))
		open := r.block(r.q)
		ctx, cancel := context.WithCancel(r.ctx)
		must.OK(r, r.q.Launch(ctx, r.kernel("store"), one, word, uint32(5)))
		e := r.record(r.q)
		waits := []func() error{
			start(func() error { return r.q.Sync(ctx) }),
			start(func() error { return e.Sync(ctx) }),
			start(func() error { return r.dev.Sync(ctx) }),
		}
		r.pending(e)
		cancel()
		for _, result := range waits {
			r.fails(result(), context.Canceled)
		}
		open()
		holds(r, word, 5)
	})
}

func TestTimedCopyBesideKernelThatFillsTheDevice(t *testing.T) {
	onEach(t, func(r *rig) {
		if !r.hardware() {
			r.Skip("the software GPU is never full")
		}
		dst, src, full, gate := alloc[byte](r, 1<<20), pinned(r, make([]byte, 1<<20)...), r.queue(), r.gate()
		must.OK(r, full.Launch(r.ctx, r.kernel("gate"), doorbell.Cover(4096*r.dev.Info().ComputeUnits, 256), gate))
		r.pending(r.record(full))
		before := r.recordTimed(r.q)
		must.OK(r, dst.CopyFrom(r.ctx, r.q, src))
		after := r.recordTimed(r.q)
		must.OK(r, after.Sync(r.ctx))
		if took, err := after.Since(before); err != nil || took <= 0 {
			r.Errorf("the copy took %v, %v", took, err)
		}
	})
}

func TestEarlierTimeAskedForAfterLater(t *testing.T) {
	onEach(t, func(r *rig) {
		const pause = time.Millisecond
		passed, other := r.signal(0), r.queue()
		early := r.recordTimed(r.q)
		r.run(r.q, "set_signal", passed, int64(1))
		must.Eventually(r.ctx, r, "the queue is past the event", func() bool { return passed.Load() == 1 })
		r.run(other, "delay", uint64(pause))
		late := r.recordTimed(other)
		must.OK(r, late.Sync(r.ctx))
		if took, err := late.Since(early); err != nil || took < pause || took > testTimeout {
			r.Errorf("got %v, %v", took, err)
		}
	})
}
