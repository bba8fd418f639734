package stress

import (
	"context"
	"errors"
	"flag"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

var (
	soakTime = flag.Duration("soak", 0, "how long TestSoak runs, such as 20m")
	rounds   = flag.Int("rounds", 0, "how many rounds TestRounds makes, such as 10000")
)

// rig is a device with the kernels, a queue, and a buffer that is mixed with itself again and again.
type rig struct {
	ctx     context.Context
	dev     *doorbell.Device
	program *doorbell.Program
	q       *doorbell.Queue

	data, runs *doorbell.Buffer[uint32]
	want       []uint32
}

func newRig(tb testing.TB, opts ...doorbell.Option) *rig {
	tb.Helper()
	r := &rig{ctx: tb.Context(), want: make([]uint32, 200)}
	r.dev = must.Get(doorbell.Open("", append(opts, doorbell.WithSuppress("leak"))...))
	r.program, r.q = must.Get(r.dev.Load(r.ctx, kernelsImage)), must.Get(r.dev.NewQueue())
	r.data, r.runs = must.Get(doorbell.Alloc[uint32](r.dev, len(r.want))), must.Get(doorbell.Alloc[uint32](r.dev, 1))
	must.Do(errors.Join(r.data.Write(r.ctx, r.q, r.want), r.runs.Fill(r.ctx, r.q, 0), r.q.Sync(r.ctx)))
	return r
}

func (r *rig) launch(q *doorbell.Queue, name string, args ...any) {
	must.Do(q.Launch(r.ctx, must.Get(r.program.Kernel(name)), one, args...))
}

func (r *rig) mix(launches int) {
	k, n := must.Get(r.program.Kernel("mix")), len(r.want)
	for x := range uint32(launches) {
		must.Do(r.q.Launch(r.ctx, k, doorbell.Cover(n, 64), r.runs, r.data, r.data, uint32(n), x+1))
		mix(r.want, r.want, x+1)
	}
}

func (r *rig) check(tb testing.TB) {
	tb.Helper()
	got := make([]uint32, len(r.want))
	if must.Do(r.data.Read(r.ctx, r.q, got)); !slices.Equal(got, r.want) {
		tb.Fatalf("the buffer holds %x, want %x", got, r.want)
	}
}

// startResident starts a kernel that runs until leave is called, which may be after the device is closed.
func (r *rig) startResident() (leave func()) {
	word, started := make([]uint32, 1), must.Get(r.dev.NewSignal(0))
	r.launch(r.q, "reside", started, must.Get(doorbell.Pin(r.dev, word)))
	must.Do(started.Sync(r.ctx, doorbell.Equal, 1))
	return func() { atomic.StoreUint32(&word[0], 1) }
}

// The model's episodes follow each other on two devices that stay open, beside a queue and a buffer that do too.
func TestSoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("slow; ask for it with -soak=20m")
	}
	r, second := newRig(t), must.Get(doorbell.Open("soft"))
	defer r.dev.Close()
	defer second.Close()

	var total stats
	readings, seed := history{}, *firstSeed
	for start, n := time.Now(), 1; n <= samples; n++ {
		for ; time.Since(start) < *soakTime*time.Duration(n)/samples; seed++ {
			r.mix(1000)
			total.add(episode{seed: seed, devices: [2]*doorbell.Device{r.dev, second}, large: seed%5 == 0}.play(t))
			r.check(t)
		}
		readings.sample()
	}
	t.Logf("%s: %d episodes: %+v", r.dev.Info().Model, seed-*firstSeed, total)
	readings.checkFlat(t)
}

// Every tenth round closes its device under a kernel that does not end. Hardware cannot abort it, and keeps its memory
// until it does, so there it is let go after Close has returned.
func TestRounds(t *testing.T) {
	if *rounds == 0 {
		t.Skip("slow; ask for it with -rounds=10000")
	}
	readings := history{}
	for round, n := 0, 1; n <= samples; n++ {
		for ; round < *rounds*n/samples; round++ {
			stop := watchdog("a round")
			r := newRig(t)
			r.mix(1 + round%20)
			r.check(t)
			leave := func() {}
			if round%10 == 0 {
				leave = r.startResident()
			}
			last := must.Get(r.q.Record())
			must.Do(r.dev.Close())
			if done, err := last.Query(); !done || errors.Is(err, doorbell.ErrClosed) != (round%10 == 0) {
				t.Fatalf("round %d: after Close, Query returns %v, %v", round, done, err)
			}
			if r.dev.Info().Hardware {
				leave()
			}
			stop()
		}
		readings.sample()
	}
	readings.checkFlat(t)
}
