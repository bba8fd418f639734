package amdgpu

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/hsa"
)

// A card's hardware queue costs 44 to 177 MiB, and its driver allows a process 127 or 255. So the queues of all devices
// on a card share a few, made as they are needed.
//
// A hardware queue has the packets of one queue at a time, and passes to another only when it has drained. So a kernel
// that spins holds up no other queue, and a failure or an abort costs no other queue any work. Packets that have no
// hardware queue yet wait on the host (lease.go).
const (
	// usualHardwareQueues is how many are made as soon as all others are busy.
	usualHardwareQueues = 8

	// Beyond that, one is added whenever queues have waited for stallTime and none has drained: resident kernels may be
	// waiting for those queues.
	maxHardwareQueues = 32
	stallTime         = 100 * time.Millisecond

	// maxBlocked is how many hardware queues may wait for another. Further waits are held on the host.
	maxBlocked = usualHardwareQueues / 2
)

// Pools has the hardware queues of each card.
type Pools struct{ byCard []*queuePool }

// NewPools returns pools that take their queues from a runtime. It must stay open, and be backed by the same cards as
// the runtimes of the devices.
func NewPools(runtime hsa.Runtime) *Pools {
	pools := new(Pools)
	for _, agent := range agents(runtime, hsa.GPU) {
		pools.byCard = append(pools.byCard,
			&queuePool{runtime: runtime, agent: agent, stallTime: stallTime, leases: map[*lease]struct{}{}})
	}
	return pools
}

// queuePool is the hardware queues of one card.
type queuePool struct {
	runtime   hsa.Runtime
	agent     hsa.Agent
	stallTime time.Duration
	fences    freeList[hsa.Signal] // of hardware queues that were retired

	creating sync.Mutex // held while a hardware queue is made, which is slow

	mu       sync.Mutex // also guards the leases and the hardware queues
	hardware []*hardwareQueue
	leases   map[*lease]struct{}
	waitList fifo.Queue[*lease] // the leases that wait for a hardware queue, and some that have ended
	lastID   uint64
	growing  bool
	refused  bool        // the driver made no queue when last asked, so only a stall asks again
	stall    *time.Timer // nil unless it runs
	assigned int         // how many leases have left the wait list

	// apertures has what kernel arguments need of a queue before one is chosen. It is set with the first hardware queue.
	apertures *hsa.QueueABI
}

// ensure makes a hardware queue if there is none.
func (p *queuePool) ensure() error {
	p.mu.Lock()
	empty := len(p.hardware) == 0
	p.mu.Unlock()
	if !empty {
		return nil // without waiting for one that is being made
	}
	return p.create(1)
}

// create adds a hardware queue, unless there are limit already. The caller holds no lock.
func (p *queuePool) create(limit int) (err error) {
	p.creating.Lock()
	defer p.creating.Unlock()
	p.mu.Lock()
	enough := len(p.hardware) >= limit
	p.mu.Unlock()
	if enough {
		return nil
	}

	fence, ok := p.fences.get()
	if !ok {
		if fence, err = p.runtime.NewSignal(completed); err != nil {
			return Classify(err)
		}
	}
	h := &hardwareQueue{fence: fence}
	h.alive, h.cancel = context.WithCancel(context.Background())
	made, err := newHSAQueue(p.agent, func(err error) { p.onError(h, err) })
	if err != nil {
		h.cancel()
		p.fences.put(h.fence)
		return err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	h.Queue, h.ring = made, made.Ring()
	if h.alive.Err() != nil { // the card was lost just now
		made.Destroy()
		return backend.ErrDeviceLost
	}
	if abi := h.ring.ABI(); p.apertures == nil {
		p.apertures = &hsa.QueueABI{
			Size: abi.Size, GroupApertureHigh: abi.GroupApertureHigh, PrivateApertureHigh: abi.PrivateApertureHigh,
		}
	}
	p.hardware = append(p.hardware, h)
	return nil
}

// grow calls create for the wait list, given how many hardware queues there were. Its leases fail only if there is
// none.
func (p *queuePool) grow(limit, had int) {
	err := p.create(limit)
	p.mu.Lock()
	p.growing, p.refused = false, err != nil && len(p.hardware) >= had // one that was retired meanwhile left a place
	var failed []*lease
	for err != nil && had+len(p.hardware) == 0 && p.waitList.Len() > 0 {
		failed = append(failed, p.waitList.Pop())
	}
	p.assign()
	p.mu.Unlock()
	for _, l := range failed {
		l.queue.fail(err)
	}
}

// onError passes a failure to the queue whose packet it was, or to all if the card is lost.
func (p *queuePool) onError(h *hardwareQueue, err error) {
	p.mu.Lock()
	var failed []*lease
	if isFatal(err) {
		failed = slices.Collect(maps.Keys(p.leases))
	} else if h.holder != nil {
		failed = append(failed, h.holder)
	}
	for _, l := range failed {
		l.stop()
	}
	present := h.alive.Err() == nil && h.Queue != nil
	h.withdraw()
	p.mu.Unlock()
	if present {
		p.retire(h)
	}
	for _, l := range failed {
		l.queue.onError(err)
	}
}

// retire aborts the work of a hardware queue that was withdrawn. The caller holds no lock.
func (p *queuePool) retire(h *hardwareQueue) {
	h.Destroy()
	p.fences.put(h.fence)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hardware, p.refused = slices.DeleteFunc(p.hardware, func(other *hardwareQueue) bool { return other == h }), false
	p.assign()
}

// The rest needs mu.

// idle returns a hardware queue that is free, or else one whose holder has finished with it, or nil.
func (p *queuePool) idle() *hardwareQueue {
	i := slices.IndexFunc(p.hardware, func(h *hardwareQueue) bool { return !h.draining && h.holder == nil })
	if i < 0 {
		i = slices.IndexFunc(p.hardware, func(h *hardwareQueue) bool { return !h.draining && h.finished() })
	}
	if i < 0 {
		return nil
	}
	return p.hardware[i]
}

// assign gives idle hardware queues to the wait list. If leases are left on it, it drains and adds some.
func (p *queuePool) assign() {
	for p.waitList.Len() > 0 {
		l := *p.waitList.At(0)
		if l.ended {
			p.waitList.Pop()
			continue
		}
		h := p.idle()
		if h == nil {
			p.drainOrGrow()
			return
		}
		p.waitList.Pop()
		p.assigned++
		h.vacate()
		h.holder, l.hardware, l.listed = l, h, false
		l.forward()
	}
}

func (p *queuePool) drainOrGrow() {
	for _, h := range p.hardware {
		p.drain(h)
	}
	if !p.refused {
		p.growTo(usualHardwareQueues)
	}
	if p.stall != nil || len(p.hardware) == maxHardwareQueues {
		return
	}
	assigned := p.assigned
	p.stall = time.AfterFunc(p.stallTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.stall = nil; p.assigned == assigned && p.waitList.Len() > 0 {
			p.growTo(maxHardwareQueues)
		}
		p.assign()
	})
}

// growTo starts to make one more hardware queue, if there are fewer than limit.
func (p *queuePool) growTo(limit int) {
	if !p.growing && len(p.hardware) < limit {
		p.growing = true
		go p.grow(limit, len(p.hardware))
	}
}

// drain frees a hardware queue once its packets have completed. A holder that has more then goes to the end of the
// wait list, so one that is never idle starves no other.
func (p *queuePool) drain(h *hardwareQueue) {
	if h.draining {
		return
	}
	h.draining = true
	h.fence.Store(pending)
	var fence hsa.Packet
	*fence.Barrier() = hsa.BarrierPacket{Header: hsa.TypeBarrierAnd.With(inOrder), Completion: h.fence.Handle()}
	index, _ := h.ring.Append(h.alive, &fence) // the capacity of a lease leaves room for it
	h.pendingDoorbell = index + 1
	h.ringDoorbell()

	go func() {
		_, err := h.fence.Sync(h.alive, hsa.Equal, completed)
		if err != nil && h.alive.Err() == nil {
			p.onError(h, err)
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if h.alive.Err() != nil {
			return
		}
		holder := h.holder
		h.vacate()
		if h.draining = false; holder != nil {
			holder.forward()
		}
		p.assign()
	}()
}

// mayBlock reports whether a lease may give the card a wait for a signal. The packet that completes the signal must be
// on the card already, or it might need the very hardware queue that waits.
func (p *queuePool) mayBlock(l *lease, awaited *signal) bool {
	if !awaited.onCard.Load() || p.waitList.Len() > 0 || p.refused {
		return false
	}
	blocked := 0
	for _, h := range p.hardware {
		if h != l.hardware && h.blocked() {
			blocked++
		}
	}
	return blocked < maxBlocked
}
