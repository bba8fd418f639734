package core

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/core/staging"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

func noise(n int, seed byte) []byte {
	data := make([]byte, n)
	must.Get(rand.NewChaCha8([32]byte{seed}).Read(data))
	return data
}

func TestStagedTransfersOfEverySize(t *testing.T) {
	b := newFixture(t)
	for _, n := range []int{1, 4096, 4097, eagerMarkerSize, staging.MaxBlock, staging.MaxBlock + 1, 5*bulkChunk - 1} {
		buffer, got := alloc[byte](b.dev, n+2), make([]byte, n+2)
		must.OK(b, Fill(b.ctx, b.q, buffer, byte(7)))
		for _, busy := range []bool{true, false} {
			want, open := noise(n, byte(n)+byte(len(got))), func() {}
			if busy {
				want[0]++
				open = b.block(b.q)
			}
			must.OK(b, Write(b.ctx, b.q, buffer.Slice(1, n+1), want))
			open()
			must.OK(b, Read(b.ctx, b.q, buffer, got))
			if !bytes.Equal(got[1:n+1], want) || got[0] != 7 || got[n+1] != 7 {
				t.Fatalf("%d bytes came back changed (busy queue: %v)", n, busy)
			}
		}
		must.OK(b, buffer.Close())
	}
}

func TestStagingIsBounded(t *testing.T) {
	b := newFixture(t)
	buffer, data := alloc[byte](b.dev, staging.MaxBlock), noise(staging.MaxBlock, 1)
	must.OK(b, Write(b.ctx, b.q, buffer, data[:100])) // leaves a small block, which must make way
	must.OK(b, b.q.Sync(b.ctx))

	open := b.block(b.q)
	others := b.card.hostBytes.Load() - staging.MinBlock
	for range staging.Budget / staging.MaxBlock {
		must.OK(b, Write(b.ctx, b.q, buffer, data))
	}
	must.Fail(b, Write(testenv.Within(b, 10*time.Millisecond), b.q, buffer, make([]byte, 100)), context.DeadlineExceeded)
	if staged := b.card.hostBytes.Load() - others; staged != staging.Budget {
		t.Errorf("%d bytes are pinned for staging", staged)
	}

	// Other queues do without.
	other, word, got := newQueue(b.dev), alloc[uint32](b.dev, 1), []uint32{0}
	must.OK(b, errors.Join(Write(b.ctx, other, word, []uint32{5}), Read(b.ctx, other, word, got)))
	if got[0] != 5 {
		t.Errorf("got %d", got[0])
	}

	open()
	back := make([]byte, len(data))
	must.OK(b, Read(b.ctx, b.q, buffer, back))
	if !bytes.Equal(back, data) {
		t.Error("the Write that failed changed the buffer")
	}
}

func TestReadIsOneStepOfItsQueue(t *testing.T) {
	b := newFixture(t)
	buffer := alloc[byte](b.dev, 3*staging.MaxBlock)
	must.OK(b, Fill(b.ctx, b.q, buffer, byte(0)))
	ctx, stop := context.WithCancel(b.ctx)
	defer stop()
	q, filled := must.Get(b.dev.NewQueue(2)), make(chan error)
	must.OK(b, q.Wait(must.Get(b.q.Record(false))))
	go func() {
		var err error
		for value := byte(0); err == nil; value++ {
			err = Fill(ctx, q, buffer, value)
		}
		filled <- err
	}()
	got := make([]byte, buffer.Len())
	for range 5 {
		must.OK(b, Read(b.ctx, q, buffer, got))
		if bytes.Count(got, got[:1]) != len(got) {
			t.Error("a Read saw parts of two Fills")
		}
	}
	stop()
	must.Fail(b, <-filled, context.Canceled)
}
