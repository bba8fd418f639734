package amdgpu

import (
	"context"
	"slices"

	"github.com/doorbell/doorbell/internal/hsa"
)

// hardwareQueue is an HSA queue of a pool. Its methods need the pool's lock.
type hardwareQueue struct {
	hsa.Queue
	ring   *hsa.Ring
	alive  context.Context // ends when it is withdrawn
	cancel context.CancelFunc

	holder          *lease
	pendingDoorbell uint64    // one more than the index of the last packet, if the doorbell has not rung for it
	used            bool      // the holder has given it packets
	tail            *signal   // completes with the last of them, if any does
	awaited         []*signal // markers of other queues that they wait for, oldest first

	// While it drains it takes no packets, and the fence completes after the last.
	draining bool
	fence    hsa.Signal
}

// finished reports whether all the holder's packets are known to have completed.
func (h *hardwareQueue) finished() bool {
	return !h.used || h.tail != nil && h.tail.Load() == completed
}

// blocked reports whether it has a wait for another queue that is not over.
func (h *hardwareQueue) blocked() bool {
	over := 0
	for ; over < len(h.awaited) && h.awaited[over].Load() == completed; over++ {
		h.awaited[over].release()
	}
	h.awaited = slices.Delete(h.awaited, 0, over)
	return len(h.awaited) > 0
}

// append never waits for a slot, since the core keeps a queue within its capacity and the ring was empty when it got
// it.
func (h *hardwareQueue) append(p *hsa.Packet, completion *signal) {
	index, _ := h.ring.Append(h.alive, p)
	h.setTail(completion)
	h.used, h.pendingDoorbell = true, index+1
}

func (h *hardwareQueue) setTail(s *signal) {
	if h.tail != nil {
		h.tail.release()
	}
	if h.tail = s; s != nil {
		s.retain().onCard.Store(true)
	}
}

func (h *hardwareQueue) ringDoorbell() {
	if h.pendingDoorbell != 0 {
		h.ring.RingDoorbell(h.pendingDoorbell - 1)
	}
	h.pendingDoorbell = 0
}

// vacate detaches the holder, and releases its signals.
func (h *hardwareQueue) vacate() {
	h.ringDoorbell()
	h.setTail(nil)
	for _, s := range h.awaited {
		s.release()
	}
	if h.holder != nil {
		h.holder.hardware = nil
	}
	h.holder, h.used, h.awaited = nil, false, h.awaited[:0]
}

// withdraw takes the hardware queue out of use. The caller must then call retire, without the lock.
func (h *hardwareQueue) withdraw() {
	h.draining, h.pendingDoorbell = true, 0
	h.cancel()
	h.vacate()
}
