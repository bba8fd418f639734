package hsa

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/test/must"
)

// bell is a doorbell that only counts.
type bell struct {
	Signal
	rings atomic.Int64
}

func (b *bell) Store(int64) { b.rings.Add(1) }

func newTestRing(t *testing.T, size uint32) (*Ring, *bell) {
	t.Helper()
	slots := must.Get(mem.Map(uint64(size) * PacketSize))
	t.Cleanup(func() { _ = mem.Unmap(slots) })
	doorbell := new(bell)
	r := NewRing(&QueueABI{Base: mem.AddressOf(slots), Size: size}, doorbell)
	r.Reset()
	return r, doorbell
}

// numbered returns a packet in which every word depends on who sent it and when.
func numbered(producer uint16, serial uint32) (p Packet) {
	for i := range p.words() {
		p.words()[i] = (serial<<3 | uint32(producer)) * uint32(2*i-1)
	}
	p.Header, p.Setup = TypeDispatch.With(Barrier), producer
	return p
}

func TestConsumerNeverSeesHalfAPacket(t *testing.T) {
	const producers, each, size = 8, 2000, 4
	r, doorbell := newTestRing(t, size)

	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	for producer := range uint16(producers) {
		wg.Go(func() {
			for serial := range uint32(each) {
				p := numbered(producer, serial)
				if r.Publish(ctx, &p) != nil {
					return
				}
			}
		})
	}

	var next [producers]uint32
	for index := range uint64(producers * each) {
		for polls := 1; r.Peek(index).Type() == TypeInvalid; polls++ {
			if polls%200 == 0 {
				runtime.Gosched()
			}
		}
		var got Packet
		r.Take(index, &got)
		producer := got.Setup % producers
		if want := numbered(producer, next[producer]); got != want {
			t.Fatalf("packet %d is\n%x, want\n%x", index, *got.words(), *want.words())
		}
		next[producer]++
	}

	wg.Wait()
	if got := doorbell.rings.Load(); got != producers*each {
		t.Errorf("the doorbell rang %d times for %d packets", got, producers*each)
	}
	for index := range uint64(size) {
		if r.Peek(index).Type() != TypeInvalid {
			t.Errorf("slot %d of the drained ring is not INVALID", index)
		}
	}
}

func TestFullRingIsNotOverwritten(t *testing.T) {
	r, _ := newTestRing(t, 2)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for serial, want := range []error{nil, nil, context.Canceled} {
		p := numbered(0, uint32(serial))
		must.Fail(t, r.Publish(ctx, &p), want)
	}
	var got Packet
	if r.Take(0, &got); got != numbered(0, 0) {
		t.Errorf("the first packet became %x", *got.words())
	}
}
