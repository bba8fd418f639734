package conformance

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestQueueRunsInOrder(t *testing.T) {
	onEach(t, func(r *rig) {
		sum, want := upload(r, uint64(0)), uint64(0)
		for i := range uint32(10_000) {
			r.run(r.q, "step", sum, i)
			want = step(want, i)
		}
		holds(r, sum, want)
	})
}

func TestWorkStartsByItself(t *testing.T) {
	onEach(t, func(r *rig) {
		word := pinned(r, uint32(0))
		await := func(value uint32) {
			must.Eventually(r.ctx, r, "the kernel has run", func() bool { return atomic.LoadUint32(&word.Host()[0]) == value })
		}
		r.run(r.q, "store", word, uint32(1))
		await(1)

		// Also what was held back: because the device's queue is full, or behind the host.
		for i, block := range blockers {
			open := block(r, r.q)
			for range 2000 {
				r.run(r.q, "bump")
			}
			r.run(r.q, "store", word, uint32(2+i))
			open()
			await(uint32(2 + i))
		}
	})
}

func TestFullBacklogBlocks(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, block := range blockers {
			for backlog, opts := range map[uint32][]doorbell.QueueOption{
				1: {doorbell.WithBacklog(1)}, 20: {doorbell.WithBacklog(20)}, 4096: nil,
			} {
				q, k, sum, want := r.queue(opts...), r.kernel("step"), upload(r, uint64(0)), uint64(0)
				open := block(r, q)
				for i := range backlog - 1 {
					r.run(q, "step", sum, i)
					want = step(want, i)
				}
				r.fails(q.Launch(r.briefly(), k, one, sum, uint32(99)), context.DeadlineExceeded)
				r.fails(sum.Fill(r.briefly(), q, 0), context.DeadlineExceeded)

				blocked := start(func() error { return q.Launch(r.ctx, k, one, sum, uint32(7)) })
				r.run(r.q, "bump")
				for range 100 { // these never block
					r.recordTimed(q)
					must.OK(r, q.Wait(r.record(r.q)))
				}
				open()
				must.OK(r, blocked())
				must.OK(r, r.q.Wait(r.record(q)))
				holds(r, sum, step(want, 7))
			}
		}
	})
}

func TestCloseWakesBlockedSubmitter(t *testing.T) {
	onEach(t, func(r *rig) {
		q, k := r.queue(doorbell.WithBacklog(1)), r.kernel("bump")
		r.block(q)
		blocked := start(func() error { return q.Launch(r.ctx, k, one) })
		r.pending(r.record(q))
		must.OK(r, q.Close())
		r.fails(blocked(), doorbell.ErrClosed)
	})
}

func TestCancelledContextQueuesNothing(t *testing.T) {
	onEach(t, func(r *rig) {
		b, src, ctx := upload(r, uint32(1)), upload(r, uint32(2)), r.cancelled()
		for _, err := range []error{
			r.q.Launch(ctx, r.kernel("store"), one, b, uint32(2)),
			r.q.Call(ctx, func(context.Context) error { return errors.New("it ran") }),
			b.Write(ctx, r.q, []uint32{2}),
			b.Fill(ctx, r.q, 2),
			b.CopyFrom(ctx, r.q, src),
			errorOf(r.dev.Load(ctx, kernelsImage)),
		} {
			r.fails(err, context.Canceled)
		}
		holds(r, b, 1)
	})
}

func TestWaitersBlockNeitherSubmittersNorThreads(t *testing.T) {
	onEach(t, func(r *rig) {
		const waiters = 2000
		threads := pprof.Lookup("threadcreate")
		s, sum := r.signal(0), upload(r, uint64(0))
		open := r.block(r.q)
		e := r.record(r.q)
		before := threads.Count()

		var results []func() error
		for i := range waiters {
			results = append(results, start([]func() error{
				func() error { return e.Sync(r.ctx) },
				func() error { return r.q.Sync(r.ctx) },
				func() error { return r.dev.Sync(r.ctx) },
				func() error { return s.Sync(r.ctx, doorbell.Equal, 1) },
			}[i%4]))
		}
		r.pending(e)
		r.run(r.q, "step", sum, uint32(3))
		r.run(r.q, "set_signal", s, int64(1))
		if added := threads.Count() - before; added > runtime.GOMAXPROCS(0)+8 {
			r.Errorf("%d waiters added %d threads", waiters, added)
		}
		open()
		for _, result := range results {
			must.OK(r, result())
		}
		holds(r, sum, 3)
	})
}

// NVIDIA's driver makes many of these calls wait for the running kernel, and all launches wait for them.
func TestNothingStallsBehindRunningKernel(t *testing.T) {
	onEach(t, func(r *rig) {
		spare := r.load(kernelsImage)
		resident := r.queue()
		open := r.block(resident)
		running := r.record(resident)

		finished := start(func() error { return r.dev.Sync(r.ctx) })
		loaded := start(func() error { return errorOf(r.dev.Load(r.ctx, lifecycleImage)) })
		must.OK(r, spare.Close())
		for _, kind := range kinds {
			b := kind.alloc(r, 1<<20)
			must.OK(r, b.Fill(r.ctx, r.q, 1))
			must.OK(r, b.Slice(0, 999).CopyFrom(r.ctx, resident, b.Slice(1000, 1999)))
			must.OK(r, b.Slice(2000, 2999).Fill(r.ctx, resident, 2))
			must.OK(r, b.Close())
			must.OK(r, kind.alloc(r, 1<<20).Close())
		}
		must.OK(r, alloc[byte](r, 1<<30).Close())
		must.OK(r, r.signal(0).Close())
		for range 60 {
			r.queue()
		}
		word := upload(r, uint32(0))
		r.run(r.q, "big_frame", word, uint32(300))
		r.recordTimed(r.q)
		holds(r, word, 300*300)

		r.pending(running)
		open()
		must.OK(r, finished())
		must.OK(r, loaded())
	})
}

func TestLoadOnDeviceThatIsNeverIdle(t *testing.T) {
	onEach(t, func(r *rig) {
		ctx, stop := context.WithCancel(r.ctx)
		defer stop()
		q, delay := r.queue(doorbell.WithBacklog(32)), r.kernel("delay")
		feeder := start(func() error {
			for {
				if err := q.Launch(ctx, delay, one, uint64(500_000)); err != nil {
					return err
				}
			}
		})
		must.Eventually(r.ctx, r, "the queue is busy", func() bool { return q.Sync(r.cancelled()) != nil })
		holds(r, global[uint32](r.load(lifecycleImage), "constructed"), 123)
		stop()
		r.fails(feeder(), context.Canceled)
	})
}

func TestManyQueues(t *testing.T) {
	onEach(t, func(r *rig) {
		want := series[uint32](300, 1)
		words := alloc[uint32](r, len(want))
		for i, value := range want {
			r.run(r.queue(), "store", words.Slice(i, i+1), value)
		}
		must.OK(r, r.dev.Sync(r.ctx))
		holds(r, words, want...)
	})
}

func TestOneQueueFromManyGoroutines(t *testing.T) {
	onEach(t, func(r *rig) {
		const goroutines, launches = 8, 300
		q, k := r.queue(doorbell.WithBacklog(64)), r.kernel("bump")
		var wg sync.WaitGroup
		for g := range goroutines {
			wg.Go(func() {
				for i := range launches {
					must.Do(q.Launch(r.ctx, k, one))
					if i%50 == g {
						must.Do(q.Sync(r.ctx))
					}
				}
			})
		}
		wg.Wait()
		must.OK(r, q.Sync(r.ctx))
		holds(r, global[uint32](r.program, "counter"), 7+goroutines*launches)
	})
}

// chain is a sum that passes from queue to queue through every kind of operation, and its value in a sequential model.
type chain struct {
	sum, spare, host *doorbell.Buffer[uint64]
	want             uint64
}

func (c *chain) operate(ctx context.Context, q *doorbell.Queue, k *doorbell.Kernel, rng *rand.Rand) error {
	x := rng.Uint32()
	switch rng.IntN(9) {
	case 0:
		c.sum, c.spare = c.spare, c.sum
		return errors.Join(c.sum.CopyFrom(ctx, q, c.spare), c.spare.Fill(ctx, q, uint64(x)))
	case 1:
		c.want = step(c.want, x)
		host := c.host.Host()
		return errors.Join(c.host.CopyFrom(ctx, q, c.sum), q.Call(ctx, func(context.Context) error {
			host[0] = step(host[0], x)
			return nil
		}), c.sum.CopyFrom(ctx, q, c.host))
	case 2:
		c.want = step(c.want, x)
		value := []uint64{0}
		err := c.sum.Read(ctx, q, value)
		return errors.Join(err, c.sum.Write(ctx, q, []uint64{step(value[0], x)}))
	case 3:
		var err error
		for i := range x % 80 {
			c.want = step(c.want, i)
			err = errors.Join(err, q.Launch(ctx, k, one, c.sum, i))
		}
		return err
	default:
		c.want = step(c.want, x)
		return q.Launch(ctx, k, one, c.sum, x)
	}
}

func TestRandomWorkMatchesSequentialModel(t *testing.T) {
	onEach(t, func(r *rig) {
		queues := []*doorbell.Queue{r.q, r.queue(), r.queue(doorbell.WithBacklog(3)), r.queue(doorbell.WithBacklog(40))}
		k := r.kernel("step")
		chains := make([]chain, 16)
		results := make([]func() error, len(chains))
		for i := range chains {
			c, rng := &chains[i], rand.New(rand.NewPCG(uint64(i), 0))
			*c = chain{sum: upload(r, uint64(0)), spare: alloc[uint64](r, 1), host: pinned(r, uint64(0))}
			results[i] = start(func() error {
				q := queues[0]
				for range 100 {
					if next := queues[rng.IntN(len(queues))]; rng.IntN(3) == 0 {
						e, err := q.Record()
						if err = errors.Join(err, next.Wait(e)); err != nil {
							return err
						}
						q = next
					}
					if err := c.operate(r.ctx, q, k, rng); err != nil {
						return err
					}
				}
				return q.Sync(r.ctx)
			})
		}
		for i, result := range results {
			must.OK(r, result())
			holds(r, chains[i].sum, chains[i].want)
		}
	})
}

func TestCallRunsInOrder(t *testing.T) {
	onEach(t, func(r *rig) {
		sum, want := pinned(r, uint64(0)), uint64(0)
		for i := range uint32(100) {
			r.run(r.q, "step", sum, i)
			must.OK(r, r.q.Call(r.ctx, func(context.Context) error {
				sum.Host()[0] = step(sum.Host()[0], ^i)
				return nil
			}))
			want = step(step(want, i), ^i)
		}
		holds(r, sum, want)
	})
}

func TestCallKeepsValuesButNotCancellation(t *testing.T) {
	onEach(t, func(r *rig) {
		type key struct{}
		open := r.block(r.q)
		ctx, cancel := context.WithCancel(context.WithValue(r.ctx, key{}, "kept"))
		var value any
		must.OK(r, r.q.Call(ctx, func(ctx context.Context) error {
			value = ctx.Value(key{})
			return ctx.Err()
		}))
		cancel()
		open()
		must.OK(r, r.q.Sync(r.ctx))
		same(r, []any{value}, "kept")
	})
}

func TestCallMayUseTheDevice(t *testing.T) {
	onEach(t, func(r *rig) {
		other, k, sum := r.queue(), r.kernel("step"), upload(r, uint64(0))
		var ownSync, ownRead error
		must.OK(r, r.q.Call(r.ctx, func(ctx context.Context) error {
			ownSync, ownRead = r.q.Sync(ctx), sum.Read(ctx, r.q, []uint64{0})
			return errors.Join(
				r.q.Launch(ctx, k, one, sum, uint32(2)), // runs after this function
				other.Launch(ctx, k, one, sum, uint32(1)),
				other.Sync(ctx),
				other.Close())
		}))
		must.OK(r, r.q.Sync(r.ctx))
		holds(r, sum, step(1, 2))
		r.fails(ownSync, doorbell.ErrInvalidArgument, "its own queue")
		r.fails(ownRead, doorbell.ErrInvalidArgument, "its own queue")
	})
}

func TestTwoDevicesFromOneThread(t *testing.T) {
	onEach(t, func(r *rig) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		twin := openRig(r.T, r.target)
		sums, want := [...]*doorbell.Buffer[uint64]{upload(r, uint64(0)), upload(twin, uint64(0))}, uint64(0)
		for i := range uint32(200) {
			r.run(r.q, "step", sums[0], i)
			twin.run(twin.q, "step", sums[1], i)
			want = step(want, i)
		}
		holds(twin, sums[1], want)
		must.OK(r, twin.dev.Close()) // the thread was last used for this one
		r.run(r.q, "step", sums[0], uint32(1))
		holds(r, sums[0], step(want, 1))

		// And from another thread.
		k := r.kernel("step")
		must.OK(r, start(func() error {
			runtime.LockOSThread() // for good, so that the thread ends with the goroutine
			return r.q.Launch(r.ctx, k, one, sums[0], uint32(2))
		})())
		holds(r, sums[0], step(step(want, 1), 2))
	})
}

func TestBurstsOnQueuesThatWaitForEachOther(t *testing.T) {
	onEach(t, func(r *rig) {
		queues := append([]*doorbell.Queue{r.q}, r.queues(11)...)
		sum, spare, want := upload(r, uint64(0)), alloc[uint64](r, 1), uint64(0)
		last, names := r.record(r.q), []string{"bump", "scale_table"}
		for round := range 36 {
			q := queues[round%len(queues)]
			must.OK(r, q.Wait(last))
			for i := range uint32(150 + round) {
				r.run(q, "step", sum, i)
				want = step(want, i)
			}
			r.run(q, names[round%2])
			must.OK(r, spare.CopyFrom(r.ctx, q, sum))
			sum, spare = spare, sum
			last = r.recordTimed(q)
		}
		must.OK(r, r.q.Wait(last))
		holds(r, sum, want)
	})
}
