package stress

import (
	"context"
	"errors"
	"flag"
	"sync"
	"testing"
	"time"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

var idleTime = flag.Duration("idle", 0, "for how long TestIdle measures each state, such as 5s")

func TestIdle(t *testing.T) {
	if *idleTime == 0 {
		t.Skip("it measures time; ask for it with -idle=5s")
	}
	const queues = 100
	states := []struct {
		name  string
		enter func(r *rig, waiters *sync.WaitGroup)
	}{
		{"after work", func(*rig, *sync.WaitGroup) {}},
		{"able to print", func(r *rig, _ *sync.WaitGroup) {
			must.Do(r.q.Launch(r.ctx, must.Get(must.Get(r.dev.Load(r.ctx, printImage)).Kernel("greet")), one, int32(0)))
		}},
		{"waiting for signals", func(r *rig, waiters *sync.WaitGroup) {
			for range queues {
				s := must.Get(r.dev.NewSignal(0))
				waiters.Go(func() { closed(t, s.Sync(r.ctx, doorbell.Equal, 1)) })
			}
		}},
		{"waiting for a host function", func(r *rig, waiters *sync.WaitGroup) {
			must.Do(r.q.Call(r.ctx, func(ctx context.Context) error { <-ctx.Done(); return nil }))
			r.mix(1)
			e := must.Get(r.q.Record())
			for range queues {
				q := must.Get(r.dev.NewQueue())
				must.Do(q.Wait(e))
				waiters.Go(func() { closed(t, q.Sync(r.ctx)) })
			}
		}},
	}
	for _, checks := range []string{"none", "all"} {
		for _, state := range states {
			t.Run(state.name+", checks "+checks, func(t *testing.T) {
				var waiters sync.WaitGroup
				r := newRig(t, doorbell.WithCheck(checks))
				defer waiters.Wait()
				defer r.dev.Close()
				r.mix(1000)
				r.check(t)
				for range queues { // nobody asks whether these have finished
					q, runs := must.Get(r.dev.NewQueue()), must.Get(doorbell.Alloc[uint32](r.dev, 1))
					must.Do(runs.Write(r.ctx, q, []uint32{0}))
					r.launch(q, "count", runs)
				}
				state.enter(r, &waiters)

				time.Sleep(*idleTime / 5)
				began, before := time.Now(), cpuTime()
				time.Sleep(*idleTime)
				percent := 100 * float64(cpuTime()-before) / float64(time.Since(began))
				if t.Logf("%s: %.3f%% of a core", r.dev.Info().Model, percent); percent >= 1 {
					t.Error("that is not under 1%")
				}
			})
		}
	}
}

// closed checks that a waiter waited until the end.
func closed(t *testing.T, err error) {
	if !errors.Is(err, doorbell.ErrClosed) {
		t.Errorf("a waiter returned %v", err)
	}
}
