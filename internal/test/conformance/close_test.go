package conformance

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

// churn allocates and overwrites buffers, so that memory that was freed too soon is spoilt.
func (r *rig) churn(q *doorbell.Queue) {
	for range 20 {
		must.OK(r, alloc[uint64](r, 3).Fill(r.ctx, q, 0xdead))
		pinned(r, uint64(0))
	}
	must.OK(r, q.Sync(r.ctx))
}

func TestWorkKeepsWhatItUsesAlive(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, block := range blockers {
			p := r.load(kernelsImage)
			k := must.Get(p.Kernel("step"))
			early, late := r.queue(), r.queue()
			sum, result, s := upload(r, uint64(1)), pinned(r, uint64(0)), r.signal(1)

			open := block(r, late)
			must.OK(r, early.Launch(r.ctx, k, one, sum, uint32(2)))
			must.OK(r, late.Wait(r.record(early)))
			r.run(late, "gate", s)
			must.OK(r, late.Launch(r.ctx, k, one, sum.Slice(0, 1), uint32(3)))
			must.OK(r, result.CopyFrom(r.ctx, late, sum))
			for _, c := range []io.Closer{sum, s, p, early, late} {
				must.OK(r, c.Close())
				must.OK(r, c.Close())
			}
			r.churn(r.q)
			open()
			must.OK(r, r.dev.Sync(r.ctx))
			same(r, result.Host(), step(step(1, 2), 3))
		}
	})
}

// span is what the kernel sum_spans reads from its table.
type span struct {
	data   uint64
	length uint32
}

func TestUsesKeepsBuffersAlive(t *testing.T) {
	onEach(t, func(r *rig) {
		parts := []*doorbell.Buffer[uint32]{upload[uint32](r, 1, 2), upload[uint32](r, 30), pinned[uint32](r, 400, 5000)}
		var spans []span
		for _, part := range parts {
			spans = append(spans, span{part.Addr(), uint32(part.Len())})
		}
		out, table := alloc[uint32](r, 1), upload(r, spans...)
		open := r.block(r.q)
		r.run(r.q, "sum_spans", out, table, uint32(len(spans)), doorbell.Uses(parts[0], parts[1:], nil))
		for _, part := range parts {
			must.OK(r, part.Close())
		}
		r.churn(r.queue())
		open()
		holds(r, out, 5433)
	})
}

func TestClosedSignalStillReachesItsKernel(t *testing.T) {
	onEach(t, func(r *rig) {
		s := r.signal(0)
		r.run(r.q, "gate", s)
		waiter := start(func() error { return s.Sync(r.ctx, doorbell.Equal, 9) })
		r.pending(r.record(r.q))
		must.OK(r, s.Close())
		r.fails(waiter(), doorbell.ErrClosed)
		s.Store(1)
		must.OK(r, r.dev.Sync(r.ctx))
		s.Add(1)
		same(r, []int64{s.Load()}, 2)
	})
}

func TestUseAfterClose(t *testing.T) {
	onEach(t, func(r *rig) {
		p, q, s := r.load(kernelsImage), r.queue(), r.signal(0)
		b, live, words := pinned(r, uint32(0)), upload(r, uint32(0)), []uint32{0}
		view, g, store := b.Slice(0, 1), global[uint32](p, "counter"), r.kernel("store")
		k := must.Get(p.Kernel("bump"))
		must.OK(r, errors.Join(p.Close(), q.Close(), s.Close(), b.Close()))

		for _, err := range []error{
			errorOf(p.Kernel("bump")),
			errorOf(doorbell.Global[uint32](p, "counter")),
			errorOf(k.BestGroupSize(0)),
			r.q.Launch(r.ctx, k, one),
			g.Read(r.ctx, r.q, words),

			q.Launch(r.ctx, store, one, live, uint32(1)),
			q.Call(r.ctx, func(context.Context) error { return nil }),
			errorOf(q.Record()),
			errorOf(q.RecordTimed()),
			q.Wait(r.record(r.q)),
			q.Sync(r.ctx),
			live.Write(r.ctx, q, words),
			live.Read(r.ctx, q, words),

			s.Sync(r.ctx, doorbell.Equal, 0),
			r.q.Launch(r.ctx, store, one, s, uint32(1)),

			r.q.Launch(r.ctx, store, one, b, uint32(1)),
			r.q.Launch(r.ctx, store, one, live, uint32(1), doorbell.Uses(view)),
			b.Write(r.ctx, r.q, words),
			view.Read(r.ctx, r.q, words),
			view.Fill(r.ctx, r.q, 1),
			live.CopyFrom(r.ctx, r.q, b),
			b.CopyFrom(r.ctx, r.q, live),
		} {
			r.fails(err, doorbell.ErrClosed)
		}
		if b.Host() != nil || view.Host() != nil {
			r.Error("a closed buffer has a Host slice")
		}
		holds(r, live, 0)
		r.usable()
	})
}

func TestClosingTheDeviceFailsItsWaiters(t *testing.T) {
	onEach(t, func(r *rig) {
		other := r.second()
		b, s, k := upload(r, uint32(0)), r.signal(0), r.kernel("bump")
		host, full, calling := pinned(r, uint32(0)), r.queue(doorbell.WithBacklog(1)), r.queue()
		r.run(r.q, "bump")
		finished := r.record(r.q)
		must.OK(r, finished.Sync(r.ctx))

		// A GPU may be unable to abort the kernel, so this one ends in time.
		r.run(r.q, "delay", uint64(testTimeout/20))
		e := r.record(r.q)
		must.OK(r, full.Wait(e))
		must.OK(r, other.q.Wait(e))
		cause := make(chan error)
		must.OK(r, calling.Call(r.ctx, func(ctx context.Context) error {
			<-ctx.Done()
			cause <- context.Cause(ctx)
			return nil
		}))
		waiters := []func() error{
			start(func() error { return r.q.Sync(r.ctx) }),
			start(func() error { return e.Sync(r.ctx) }),
			start(func() error { return r.dev.Sync(r.ctx) }),
			start(func() error { return s.Sync(r.ctx, doorbell.Equal, 1) }),
			start(func() error { return b.Read(r.ctx, r.q, []uint32{0}) }),
			start(func() error { return full.Launch(r.ctx, k, one) }),
			start(func() error { return other.q.Sync(r.ctx) }),
			start(func() error { <-e.Done(); return errorOf(e.Query()) }),
			start(func() error { return <-cause }),
		}
		r.pending(e)
		must.OK(r, r.dev.Close())
		for _, result := range waiters {
			r.fails(result(), doorbell.ErrClosed)
		}
		r.complete(finished)
		must.OK(r, other.dev.Err())

		for _, err := range []error{
			r.dev.Err(), r.q.Err(), r.dev.Sync(r.ctx), r.dev.Fits(kernelsImage), r.q.Launch(r.ctx, k, one),
			errorOf(r.dev.NewQueue()), errorOf(r.dev.NewSignal(0)), errorOf(r.dev.Load(r.ctx, kernelsImage)),
			errorOf(doorbell.Alloc[byte](r.dev, 0)), errorOf(doorbell.Pin(r.dev, []byte{1})),
			errorOf(r.program.Kernel("bump")), errorOf(r.q.Record()), b.Fill(r.ctx, r.q, 1),
		} {
			r.fails(err, doorbell.ErrClosed)
		}
		s.Store(3)
		if s.Load() != 3 || host.Host() != nil {
			r.Error("a signal or a buffer still points into the device")
		}
		must.OK(r, errors.Join(b.Close(), s.Close(), r.program.Close(), r.q.Close()))
	})
}

func TestCloseDoesNotWaitForEndlessKernel(t *testing.T) {
	onEach(t, func(r *rig) {
		// The gate is in the caller's memory, so that it can be opened afterwards on a GPU that cannot abort.
		gate, started := make([]uint32, 1), r.signal(0)
		gate[0] = 1
		b := must.Get(doorbell.Pin(r.dev, gate))
		r.run(r.q, "await_words", b, started)
		must.OK(r, started.Sync(r.ctx, doorbell.Equal, 1))
		must.OK(r, r.dev.Close())
		openRig(r.T, r.target).usable()
		gate[0] = 0
	})
}

// NVIDIA's driver destroys no context while a kernel of any other runs, and makes none while it waits to.
func TestDevicesComeAndGoBesideEndlessKernel(t *testing.T) {
	onEach(t, func(r *rig) {
		gate, started := pinned(r, uint32(1)), r.signal(0)
		r.run(r.q, "await_words", gate, started)
		must.OK(r, started.Sync(r.ctx, doorbell.Equal, 1))
		slice := make([]uint32, 1<<16)
		for range 3 {
			other := openRig(r.T, r.target)
			must.OK(r, errorOf(doorbell.Pin(other.dev, slice)))
			other.usable()
			must.OK(r, other.dev.Close())
		}
		atomic.StoreUint32(&gate.Host()[0], 0)
		must.OK(r, r.q.Sync(r.ctx))
	})
}

func TestCloseFromInsideCall(t *testing.T) {
	onEach(t, func(r *rig) {
		word := upload(r, uint32(0))
		q := r.queue()
		open := r.block(q)
		must.OK(r, q.Call(r.ctx, func(context.Context) error { return q.Close() }))
		r.run(q, "store", word, uint32(1))
		open()
		must.OK(r, r.dev.Sync(r.ctx))
		holds(r, word, 1)

		closed := make(chan error)
		must.OK(r, r.q.Call(r.ctx, func(ctx context.Context) error {
			err := r.dev.Close()
			<-ctx.Done()
			closed <- err
			return nil
		}))
		must.OK(r, <-closed)
		r.fails(r.q.Err(), doorbell.ErrClosed)
	})
}

func TestCloseRacesWithEverything(t *testing.T) {
	onEach(t, func(r *rig) {
		k, progress := r.kernel("store"), r.signal(0)
		round := func() error {
			q, err := r.dev.NewQueue()
			if err != nil {
				return err
			}
			defer q.Close()
			b, err := doorbell.Alloc[uint32](r.dev, 50_000)
			if err != nil {
				return err
			}
			defer b.Close()
			data := make([]uint32, b.Len())
			progress.Add(1)
			return errors.Join(b.Write(r.ctx, q, data), q.Launch(r.ctx, k, one, b, uint32(1)), b.Read(r.ctx, q, data))
		}
		var results []func() error
		for range 6 {
			results = append(results, start(func() (err error) {
				for err == nil {
					err = round()
				}
				return err
			}))
		}
		must.OK(r, progress.Sync(r.ctx, doorbell.AtLeast, 50))
		must.OK(r, r.dev.Close())
		for _, result := range results {
			r.fails(result(), doorbell.ErrClosed)
		}
	})
}
