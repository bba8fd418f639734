package conformance

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestSignalConditions(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, c := range []struct {
			condition  doorbell.Condition
			unmet, met int64
		}{
			{doorbell.Equal, 6, 5}, {doorbell.NotEqual, 5, 4}, {doorbell.Less, 5, -1 << 62}, {doorbell.AtLeast, 4, 5},
		} {
			s := r.signal(c.unmet)
			for _, set := range []func(){
				func() { s.Store(c.met) },
				func() { s.Add(c.met - c.unmet) },
				func() { r.run(r.q, "set_signal", s, c.met) },
			} {
				s.Store(c.unmet)
				result := start(func() error { return s.Sync(r.ctx, c.condition, 5) })
				r.fails(s.Sync(r.briefly(), c.condition, 5), context.DeadlineExceeded)
				set()
				must.OK(r, result())
				must.OK(r, s.Sync(r.cancelled(), c.condition, 5))
				same(r, []int64{s.Load()}, c.met)
			}
		}
		r.fails(r.signal(0).Sync(r.ctx, 9, 0), doorbell.ErrInvalidArgument, "condition")
	})
}

func TestResidentKernelTalksToHost(t *testing.T) {
	onEach(t, func(r *rig) {
		const rounds = 20
		s := r.signal(0)
		r.run(r.q, "ping_pong", s, int64(rounds))
		for ping := int64(1); ping < 2*rounds; ping += 2 {
			s.Store(ping)
			must.OK(r, s.Sync(r.ctx, doorbell.Equal, ping+1))
		}
		must.OK(r, r.q.Sync(r.ctx))
	})
}

func TestKernelWaitsForAnotherQueue(t *testing.T) {
	onEach(t, func(r *rig) {
		s := r.signal(0)
		r.run(r.q, "gate", s)
		r.pending(r.record(r.q))
		r.run(r.queue(), "set_signal", s, int64(1))
		must.OK(r, r.q.Sync(r.ctx))
	})
}

func TestHostAndKernelAddAtOnce(t *testing.T) {
	onEach(t, func(r *rig) {
		const items, times = 64, 500
		s := r.signal(0)
		must.OK(r, r.q.Launch(r.ctx, r.kernel("add_to_signal"), doorbell.Cover(items, 32), s, uint32(times)))
		e := r.record(r.q)
		if !r.dev.Info().HostAtomics {
			must.OK(r, e.Sync(r.ctx))
		}
		added := int64(0)
		for done := false; !done && added < 1e5; done, _ = e.Query() {
			s.Add(1)
			added++
		}
		must.OK(r, e.Sync(r.ctx))
		same(r, []int64{s.Load()}, items*times+added)
	})
}

func TestKernelClearsWordsThatHostWatches(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, items := range []int{1, 16} {
			words, hold := pinned(r, slices.Repeat([]uint32{1}, items+1)...), r.gate()
			must.OK(r, r.q.Launch(r.ctx, r.kernel("clear_words"), doorbell.Cover(items, items), words, hold))
			for i := range items {
				must.Eventually(r.ctx, r, "the word is clear", func() bool { return atomic.LoadUint32(&words.Host()[i]) == 0 })
			}
			r.pending(r.record(r.q)) // so it was seen while the kernel ran
			hold.Store(1)
			holds(r, words.Slice(items, items+1), 1)
		}
	})
}

func TestKernelSpinsUntilHostClearsWords(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, items := range []int{1, 16} {
			words, started := pinned(r, slices.Repeat([]uint32{1}, items)...), r.signal(0)
			must.OK(r, r.q.Launch(r.ctx, r.kernel("await_words"), doorbell.Cover(items, items), words, started))
			e := r.record(r.q)
			must.OK(r, started.Sync(r.ctx, doorbell.Equal, 1))
			for i := range items {
				if i == 0 || i == items-1 {
					r.pending(e)
				}
				atomic.StoreUint32(&words.Host()[i], 0)
			}
			must.OK(r, e.Sync(r.ctx))
		}
	})
}
