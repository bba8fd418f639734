package conformance

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

// These tests hold a device to the rules while it takes launches many at a time.

//go:embed testdata/burst.bundle
var burstImage []byte

// stepper adds to a sum with kernels of every kind, and keeps what it should be.
type stepper struct {
	*rig

	steps *doorbell.Program
	rng   *rand.Rand
	sum   *doorbell.Buffer[uint64]
	want  uint64
}

func newStepper(r *rig) *stepper {
	return &stepper{rig: r, steps: r.load(burstImage), rng: rand.New(rand.NewPCG(1, 2)), sum: upload(r, uint64(0))}
}

func (s *stepper) burst(q *doorbell.Queue, n int) {
	s.Helper()
	for range n {
		x := s.rng.Uint32()
		name, g, arg, extra := "step_frame", one, any(x), []any(nil)
		switch kind := s.rng.IntN(100); {
		case kind == 0:
			name, arg = "step_wider", [1000]uint32{0: x ^ 5, 999: 5}
		case kind < 20:
			name, arg = "step_wide", [126]uint32{0: x ^ 5, 125: 5}
		case kind < 40:
			g.SharedBytes = 4 * (1 + s.rng.IntN(s.dev.Info().MaxSharedBytes/4))
			name, extra = "step_shared", []any{uint32(g.SharedBytes/4 - 1)}
		case kind < 80:
			name = "step_grid"
			g.GroupSize = doorbell.Dim{X: 1 + s.rng.IntN(20), Y: 1 + s.rng.IntN(2)}
			g.Groups = doorbell.Dim{X: 1 + s.rng.IntN(2), Z: 1 + s.rng.IntN(2)}
			x += uint32(g.GroupSize.X + 3*g.GroupSize.Y + 5*g.Groups.X + 7*g.Groups.Z)
		}
		must.OK(s, q.Launch(s.ctx, must.Get(s.steps.Kernel(name)), g, append([]any{s.sum, arg}, extra...)...))
		s.want = step(s.want, x)
	}
}

func (s *stepper) check() {
	s.Helper()
	holds(s.rig, s.sum, s.want)
}

func TestBurstsOfEveryKindOfKernel(t *testing.T) {
	onEach(t, func(r *rig) {
		s := newStepper(r)
		for _, run := range []int{700, 4, 13, 63} { // between events
			open := r.block(r.q)
			s.burst(r.q, 100)
			for range 700 / run {
				s.burst(r.q, run)
				r.record(r.q)
			}
			open()
			s.burst(r.q, 100)
			s.check()
		}
	})
}

func TestKernelInBurstSpinsOnHostThatWaitsForEarlierWork(t *testing.T) {
	onEach(t, func(r *rig) {
		s := newStepper(r)
		for _, between := range []int{0, 0, 3, 30} {
			reached, hold, gate := r.signal(0), r.gate(), r.kernel("gate")
			s.burst(r.q, 150)
			earlier := r.record(r.q)
			s.burst(r.q, between)
			r.run(r.q, "set_signal", reached, int64(1))
			must.OK(r, r.q.Launch(r.ctx, gate, one, hold))
			s.burst(r.q, 150)
			later := r.record(r.q)

			must.OK(r, earlier.Sync(r.ctx))
			must.OK(r, reached.Sync(r.ctx, doorbell.Equal, 1))
			r.pending(later)
			hold.Store(1)
			s.check()
		}
	})
}

func TestEndOfBurstStartsByItself(t *testing.T) {
	onEach(t, func(r *rig) {
		s, done := newStepper(r), r.signal(0)
		for n := int64(1); n < 150; n += 7 {
			s.burst(r.q, int(n))
			r.run(r.q, "set_signal", done, n)
			must.Eventually(r.ctx, r, "the last kernel has run", func() bool { return done.Load() == n })
		}
		s.check()
	})
}

func TestProgramsComeAndGoBetweenBursts(t *testing.T) {
	onEach(t, func(r *rig) {
		s := newStepper(r)
		for range 4 {
			s.burst(r.q, 300)
			must.OK(r, s.steps.Close())
			must.OK(r, r.dev.Sync(r.ctx))
			s.steps = r.load(burstImage)
		}
		s.burst(r.q, 300)
		s.check()
	})
}

// What a device keeps for the bursts of one queue must not make another wait for that queue.
func TestBurstsPassQueuesThatAreHeldUp(t *testing.T) {
	onEach(t, func(r *rig) {
		s := newStepper(r)
		var held []*stepper
		var opens []func()
		for i := range 5 {
			h := &stepper{rig: r, steps: s.steps, rng: s.rng, sum: upload(r, uint64(0))}
			q := r.queue()
			h.burst(q, 200)
			must.OK(r, q.Sync(r.ctx))
			held, opens = append(held, h), append(opens, r.block(q))
			h.burst(q, 200*(i%2))
		}
		for range 12 {
			q := r.queue()
			s.burst(q, 200)
			must.OK(r, q.Sync(r.ctx))
		}
		s.check()
		for _, open := range opens {
			open()
		}
		must.OK(r, r.dev.Sync(r.ctx))
		for _, h := range held {
			h.check()
		}
	})
}

// loadPTX returns a kernel that is step, with directives and with padding after its arguments.
func (r *rig) loadPTX(directives string, padding int) *doorbell.Kernel {
	if info := r.dev.Info(); info.Backend != "cuda" || info.Target != "sm_90" || info.Driver == "CUDA 12.0" {
		r.Skip("needs an NVIDIA Hopper GPU, and a driver for CUDA 12.1")
	}
	program := r.load(fmt.Appendf(nil, `.version 8.1
.target sm_90
.address_size 64
.visible .entry step(.param .u64 sum, .param .u32 x, .param .align 4 .b8 padding[%d]) %s
{
	.reg .pred %%p; .reg .u32 %%r; .reg .u64 %%a, %%s, %%x;
	mov.u32 %%r, %%ctaid.x;
	setp.ne.u32 %%p, %%r, 0;
	@%%p ret;
	ld.param.u64 %%a, [sum];
	ld.param.u32 %%r, [x];
	cvt.u64.u32 %%x, %%r;
	ld.u64 %%s, [%%a];
	mad.lo.u64 %%s, %%s, 31, %%x;
	st.u64 [%%a], %%s;
	ret;
}
`, padding, directives))
	return must.Get(program.Kernel("step"))
}

func TestLargestArgumentsDoNotFillTheDriver(t *testing.T) {
	onEach(t, func(r *rig) {
		k, s := r.loadPTX("", 32_000), newStepper(r)
		open := r.block(r.q)
		for i := range uint32(500) {
			must.OK(r, r.q.Launch(r.ctx, k, one, s.sum, i, [32_000]byte{}))
			s.want = step(s.want, i)
			s.burst(r.q, int(i/400))
		}
		open()
		s.check()
	})
}

func TestLaunchThatOnlyTheDriverRefuses(t *testing.T) {
	onEach(t, func(r *rig) {
		k, s := r.loadPTX(".explicitcluster .reqnctapercluster 2, 1, 1", 4), newStepper(r)
		for i := range uint32(5) {
			s.burst(r.q, 40)
			must.OK(r, r.q.Launch(r.ctx, k, doorbell.Cover(4, 1), s.sum, i, [4]byte{}))
			s.want = step(s.want, i)
			s.burst(r.q, 40)
			if err := r.q.Launch(r.ctx, k, doorbell.Cover(3, 1), s.sum, i, [4]byte{}); err == nil {
				r.Fatal("a grid of one and a half clusters was taken")
			}
			s.check()
		}
		r.usable()
	})
}
