package soft

import (
	"context"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// Queue implements hsa.Queue.
type Queue struct {
	agent    *Agent
	id       uint64
	addr     uint64 // of the amd_queue_t
	ring     *hsa.Ring
	doorbell *Signal
	onError  func(error)

	cancel  context.CancelFunc // ends the context of its processors
	built   atomic.Bool
	stopped atomic.Bool
	active  sync.WaitGroup // processors

	overlapping atomic.Int32 // dispatches that the leading processor has moved past while they still run
	finished    wakeup       // one of them has ended
	markers     markers

	mu     sync.Mutex
	idle   []*processor
	memory []*allocation
}

// NewQueue implements hsa.Agent. The result is a *Queue.
func (a *Agent) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	if a.gpu == nil {
		return nil, hsa.Errorf(hsa.StatusQueueCreation, "a CPU agent has no queues")
	}
	if bits.OnesCount32(config.Size) != 1 || config.Size > maxQueueSize {
		return nil, hsa.Errorf(hsa.StatusInvalidArgument,
			"a queue of %d packets: the size must be a power of two up to %d", config.Size, maxQueueSize)
	}
	ctx, cancel := context.WithCancel(context.Background())
	q := &Queue{
		agent: a, id: a.runtime.lastQueueID.Add(1), onError: config.OnError, cancel: cancel, finished: newWakeup(),
	}
	if queues := &a.runtime.queues; !queues.add(q.id, q) {
		cancel()
		return nil, hsa.Errorf(hsa.StatusOutOfResources, "there are %d queues, which is the limit", queues.limit)
	}
	err := q.build(config)
	if err == nil {
		err = q.startProcessor(ctx, cursor{})
	}
	if err != nil {
		q.Destroy()
		return nil, err
	}
	return q, nil
}

// build lays out what clients and kernels see.
func (q *Queue) build(config hsa.QueueConfig) (err error) {
	readOnly := !q.agent.runtime.config.ROCmClient // Only a ROCm program's kernels have a reason to send packets.
	if q.addr, err = q.allocate(uint64(unsafe.Sizeof(hsa.QueueABI{})), "queue descriptor", readOnly); err != nil {
		return err
	}
	abi := mem.At[hsa.QueueABI](q.addr)
	if abi.Base, err = q.allocate(uint64(config.Size)*hsa.PacketSize, "packet ring", readOnly); err != nil {
		return err
	}
	// The doorbell holds the index of a published packet, and there is none yet.
	if q.doorbell, err = q.agent.runtime.newSignal(-1, newWakeup()); err != nil {
		return err
	}
	q.doorbell.abi.Queue, q.doorbell.queue = q.addr, q

	properties := q.agent.gpu.Properties()
	abi.Type, abi.Features = hsa.QueueTypeMulti, hsa.QueueFeatureDispatch
	abi.Doorbell, abi.Size, abi.ID = q.doorbell.Handle(), config.Size, q.id
	abi.GroupApertureHigh = properties.SharedAperture
	abi.PrivateApertureHigh = properties.PrivateAperture
	abi.MaxComputeUnitID = uint32(q.agent.info.ComputeUnits - 1)
	abi.MaxWaveID = uint32(q.agent.info.WavesPerUnit - 1)
	abi.ReadIndexOffset = uint32(unsafe.Offsetof(abi.ReadIndex))
	abi.Properties.Store(hsa.QueuePointers64)

	q.ring = hsa.NewRing(abi, q.doorbell)
	q.ring.Reset()
	q.SetProfiling(config.Profiling)
	q.built.Store(true)
	return nil
}

// allocate returns host memory that lasts as long as the queue.
func (q *Queue) allocate(size uint64, label string, readOnly bool) (uint64, error) {
	r := q.agent.runtime
	a, err := r.memory.reserve(r.cpu(), size, false)
	if err != nil {
		return 0, err
	}
	r.memory.expose(a, mem.Region{Base: a.Addr, Size: size, Label: label, ReadOnly: readOnly})
	q.mu.Lock()
	defer q.mu.Unlock()
	q.memory = append(q.memory, a)
	return a.Addr, nil
}

// checkDoorbells wakes the queues whose doorbells were rung by a plain store.
func (r *Runtime) checkDoorbells() {
	r.queues.each(func(q *Queue) {
		if q.built.Load() && q.doorbell.Load() >= int64(q.ring.ABI().ReadIndex.Load()) {
			q.doorbell.rung.post()
		}
	})
}

// ID returns the number by which reports name the queue.
func (q *Queue) ID() uint64 { return q.id }

// Agent returns the GPU that runs the queue's packets.
func (q *Queue) Agent() *Agent { return q.agent }

// Ring implements hsa.Queue.
func (q *Queue) Ring() *hsa.Ring { return q.ring }

// SetProfiling says whether packets that start from now on record their times.
func (q *Queue) SetProfiling(on bool) {
	if properties := &q.ring.ABI().Properties; on {
		properties.Or(hsa.QueueProfiling)
	} else {
		properties.And(^uint32(hsa.QueueProfiling))
	}
}

// stop tells the processors to end, and reports whether it was the first to.
func (q *Queue) stop() bool {
	first := !q.stopped.Swap(true)
	q.cancel()
	return first
}

// Inactivate aborts the queue's work for good, and leaves its memory in place.
func (q *Queue) Inactivate() {
	q.stop()
	q.active.Wait()
}

// Destroy implements hsa.Queue.
func (q *Queue) Destroy() {
	q.Inactivate()
	r := q.agent.runtime
	if !r.queues.remove(q.id) {
		return
	}
	for _, o := range r.observers {
		o.QueueDestroyed(q)
	}
	q.markers.passed(math.MaxUint64)
	if q.doorbell != nil {
		q.doorbell.Destroy()
	}
	r.memory.release(q.memory...)
}
