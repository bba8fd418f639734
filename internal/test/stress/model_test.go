package stress

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/check/ledger"
	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/core"
	"github.com/doorbell/doorbell/internal/test/must"
)

var (
	episodes  = flag.Int("episodes", 3, "how many episodes TestModel plays in each of its modes")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first episode; it fixes each actor's dice, not their timing")
)

const (
	actors = 6
	steps  = 200 // of each actor
)

// episode is one round of the model test: some actors at work on two devices.
type episode struct {
	seed    uint64
	devices [2]*doorbell.Device
	large   bool // see actor
	closing bool // an actor closes one of the devices
}

// stats counts what was checked.
type stats struct{ tasks, refused, stopped, events, failed, compared int }

func (t *stats) add(w *world) {
	for _, task := range w.tasks.items {
		if t.tasks++; !task.accepted {
			t.refused++
		} else if task.mustFail {
			t.stopped++
		}
	}
	for _, e := range w.events.items {
		if t.events++; *e.result.Load() != nil {
			t.failed++
		}
	}
	t.compared += int(w.compared.Load())
}

// play returns with all that the episode made closed, and all its work ended.
func (e episode) play(tb testing.TB) *world {
	tb.Helper()
	defer watchdog(fmt.Sprint("the episode with seed ", e.seed))()
	w := &world{TB: tb}
	cast := make([]*actor, actors)
	for i := range cast {
		rng := rand.New(rand.NewPCG(e.seed, uint64(i)))
		cast[i] = &actor{world: w, rng: rng, large: e.large, buffers: make([]*buffer, ownBuffers)}
	}
	for i, opened := range e.devices {
		d := &device{Device: opened, cause: firstDeviceClosed << i, words: make([]uint32, actors*steps*longestBurst/4)}
		d.closer, d.pinned = d.Close, must.Get(doorbell.Pin(opened, d.words))
		w.devices = append(w.devices, d)
		cast[0].load(context.Background(), d)
		for range liveQueues / len(e.devices) {
			cast[0].newQueue(d)
		}
	}

	var wg sync.WaitGroup
	for i, a := range cast {
		wg.Go(func() {
			for step := 0; step < steps && !tb.Failed(); step++ {
				if a.step(); e.closing && i == 0 && step == steps*2/3 {
					a.soon(w.devices[a.rng.IntN(len(w.devices))].close)
				}
			}
		})
	}
	wg.Wait()
	w.timers.Wait()
	w.finish(cast[0].rng)
	if tb.Failed() {
		tb.Fatalf("that was with seed %d", e.seed)
	}
	return w
}

// finish closes what is left in any order, while work still runs, and then checks all of it.
func (w *world) finish(rng *rand.Rand) {
	for _, i := range rng.Perm(len(w.objects.items)) {
		w.objects.items[i].close()
	}
	for _, d := range w.devices {
		sync := func() error { return d.Sync(context.Background()) }
		w.try(call{name: "the last Device.Sync", uses: []*lifetime{&d.lifetime}, causes: anyCause}, sync)
		if d.isOver() {
			continue
		}
		for _, p := range d.programs.items {
			if *p.destructorRuns != 1 {
				w.Errorf("after Device.Sync, the destructor of a closed program has run %d times", *p.destructorRuns)
			}
		}
		w.try(call{name: "Device.Sync with no work and no open queue"}, sync)
		must.Do(d.pinned.Close())
	}
	for _, e := range w.events.items {
		done, err := e.Query()
		if w.ended(e, err); !done {
			w.Error("an event has not ended after Device.Sync")
		}
	}
	w.tasks.mu.Lock() // a host function of a closed device may still be running
	defer w.tasks.mu.Unlock()
	for _, t := range w.tasks.items {
		w.checkTask(t)
	}
}

func TestModel(t *testing.T) {
	modes := []struct {
		name, device string
		option       func(seed uint64) doorbell.Option
	}{
		{"plain", "", func(seed uint64) doorbell.Option { return doorbell.WithBatching(seed%4 != 0) }},
		{"traced", "", func(uint64) doorbell.Option { return doorbell.WithTrace(filepath.Join(t.TempDir(), "trace")) }},
		{"chaos", "soft", doorbell.WithChaos},
		{"checked", "soft", func(uint64) doorbell.Option { return doorbell.WithCheck("-leak") }},
	}
	for _, mode := range modes {
		t.Run(mode.name, func(t *testing.T) {
			var total stats
			for i := range uint64(*episodes) {
				seed := *firstSeed + i
				e := episode{seed: seed, closing: seed%3 == 0, large: seed%5 == 0}
				var records [len(e.devices)]ledger.Ledger
				for i, name := range []string{mode.device, "soft"} {
					withLedger := func(o *core.Options) { o.Ledger = &records[i] }
					e.devices[i] = must.Get(doorbell.Open(name, mode.option(seed), withLedger))
				}
				total.add(e.play(t))
				for i, d := range e.devices {
					must.Do(d.Close())
					for _, r := range records[i].Log.Findings() {
						if r.Kind != report.Trap && r.Kind != report.Leak {
							t.Fatalf("with seed %d, a report on work that is in order:\n%v", seed, r)
						}
					}
				}
			}
			if t.Logf("%+v", total); total.compared == 0 || total.refused == total.tasks {
				t.Error("nothing was checked")
			}
		})
	}
}
