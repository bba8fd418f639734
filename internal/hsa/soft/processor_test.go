package soft

import (
	"fmt"
	"sync"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestBarrierAnd(t *testing.T) {
	r := newRig(t, device.Config{})
	q := r.queue(4)
	a, b := r.signal(1), r.signal(1)
	blocked, behind := q.send(barrier(and, a, nil, nil, nil, b)), q.send(barrier(and))
	a.Store(0)
	b.Store(-1)
	r.stillPending(blocked)
	r.stillPending(behind)
	b.Store(0)
	r.await(blocked)
	r.await(behind)
}

func TestBarrierOr(t *testing.T) {
	r := newRig(t, device.Config{})
	a, b := r.signal(1), r.signal(1)
	done := r.queue(4).send(barrier(or, nil, a, b))
	r.stillPending(done)
	b.Store(0)
	r.await(done)
}

func TestBarrierValue(t *testing.T) {
	r := newRig(t, device.Config{})
	q, s := r.queue(4), r.signal(0x104)
	var p hsa.Packet
	*p.BarrierValue() = hsa.BarrierValuePacket{Format: hsa.FormatBarrierValue, Condition: hsa.AtLeast, Value: 5, Mask: 0xf}
	r.await(q.send(&p)) // no signal
	p.BarrierValue().Signal = s.Handle()
	done := q.send(&p)
	r.stillPending(done)
	s.Add(1)
	r.await(done)
}

func TestManyProducers(t *testing.T) {
	const producers, each = 8, 500
	r := newRig(t, device.Config{})
	q, left := r.queue(4), r.signal(producers*each)
	p := r.dispatch(hsa.Barrier, "bump")
	p.Completion = left.Handle()
	var wg sync.WaitGroup
	for range producers {
		wg.Go(func() {
			for range each {
				must.Do(q.Ring().Publish(r.ctx, p))
			}
		})
	}
	wg.Wait()
	r.await(left)
	if got, want := *mem.At[int64](r.symbol("counter")), int64(40+2*producers*each); got != want {
		t.Errorf("the counter is %d, want %d", got, want)
	}
	if got := q.Ring().ABI().ReadIndex.Load(); got != producers*each {
		t.Errorf("the read index is %d", got)
	}
}

func TestDispatchesOverlapUnlessTheBarrierBitIsSet(t *testing.T) {
	r := newRig(t, device.Config{})
	q := r.queue(4)
	first, second, scratch := r.signal(1), r.signal(1), r.signal(1)
	q.send(r.dispatch(0, "spin", valueOf(scratch), valueOf(first)))
	r.await(q.send(r.dispatch(0, "store", valueOf(first), 0))) // lets the first go

	spinning := q.send(r.dispatch(0, "spin", valueOf(scratch), valueOf(second)))
	ordered := q.send(r.dispatch(hsa.Barrier, "empty"))
	r.stillPending(ordered)
	second.Store(0)
	if r.await(ordered); spinning.Load() != 0 {
		t.Error("a packet with the barrier bit completed before the one ahead of it")
	}
}

func TestKernelKeepsItsPacketWhileTheRingWraps(t *testing.T) {
	r := newRig(t, device.Config{})
	q, gate, out := r.queue(2), r.signal(1), r.allocate(16)
	done := q.send(r.dispatch(0, "identify", valueOf(gate), out))
	for range 5 {
		r.await(q.send(r.dispatch(0, "empty")))
	}
	gate.Store(0)
	r.await(done)
	if got, want := *mem.At[[2]uint64](out), [2]uint64{r.symbol("identify.kd"), q.Ring().ABI().Address()}; got != want {
		t.Errorf("the kernel saw %#x, want %#x", got, want)
	}
}

func TestProfiling(t *testing.T) {
	r := newRig(t, device.Config{})
	q, started, gate := r.queue(4), r.signal(1), r.signal(1)
	q.SetProfiling(true)
	before := device.Timestamp()
	done := q.send(r.dispatch(0, "spin", valueOf(started), valueOf(gate)))
	r.await(started)
	during := device.Timestamp()
	gate.Store(0)
	r.await(done)
	after := device.Timestamp()
	if start, end := r.gpu.Elapsed(done); start < before || start > during || end < during || end > after {
		t.Errorf("ran from %d to %d; the host saw %d, %d and %d", start, end, before, during, after)
	}
}

func TestBadPacketStopsOnlyItsQueue(t *testing.T) {
	r := newRig(t, device.Config{})
	healthy, buffer := r.queue(4), r.allocate(24)
	altered := func(alter func(*hsa.DispatchPacket)) *hsa.Packet {
		p := r.dispatch(0, "empty")
		alter(p.Dispatch())
		return p
	}
	stale := r.signal(1)
	stale.Destroy()

	for _, c := range []struct {
		packet *hsa.Packet
		status hsa.Status
		words  []string
	}{
		{new(hsa.Packet), hsa.StatusInvalidPacket, []string{"packet 0 of queue", "cleared"}},
		{barrier(hsa.TypeAgentDispatch.With(0)), hsa.StatusInvalidPacket, []string{"type 4"}},
		{barrier(and, stale), hsa.StatusInvalidSignal, nil},
		{altered(func(p *hsa.DispatchPacket) { p.KernelObject = 64 }), hsa.StatusInvalidCodeObject, []string{"0x40"}},
		{altered(func(p *hsa.DispatchPacket) { p.Dimensions = 0 }), hsa.StatusIncompatible, nil},
		{altered(func(p *hsa.DispatchPacket) { p.GroupSize[0] = 2000 }), hsa.StatusInvalidArgument, []string{"empty"}},
		{
			r.dispatch(0, "store", buffer+24, 1), hsa.StatusMemoryFault,
			[]string{"store", fmt.Sprintf("%#x", buffer+24), "device buffer of 24 bytes"},
		},
		{r.dispatch(0, "store", r.symbol("constant"), 1), hsa.StatusMemoryFault, []string{"constant data"}},
	} {
		q := r.queue(4)
		bad, behind := q.send(c.packet), q.send(barrier(and|hsa.Barrier))
		r.refused(<-q.failed, c.status, c.words...)
		q.Destroy()
		if bad.Load() != 1 || behind.Load() != 1 {
			t.Errorf("packets completed after the error %v", c.words)
		}
		r.await(healthy.send(r.dispatch(0, "empty")))
	}
}

func TestDestroyAbortsAKernelQuietly(t *testing.T) {
	r := newRig(t, device.Config{})
	q, started, never := r.queue(4), r.signal(1), r.signal(1)
	done := q.send(r.dispatch(0, "spin", valueOf(started), valueOf(never)))
	r.await(started)
	q.Destroy()
	if done.Load() != 1 || len(q.failed) != 0 {
		t.Errorf("the completion signal is %d, with %d errors", done.Load(), len(q.failed))
	}
}

func BenchmarkBarrierRoundTrip(b *testing.B) {
	r := newRig(b, device.Config{})
	q, done := r.queue(64), r.signal(0)
	p := hsa.Packet{Header: and, Completion: done.Handle()}
	for b.Loop() {
		done.Store(1)
		must.OK(b, q.Ring().Publish(r.ctx, &p))
		must.Get(done.Sync(r.ctx, hsa.Equal, 0))
	}
}
