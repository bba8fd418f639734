package capi

import (
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"github.com/doorbell/doorbell/internal/gpu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// The values of hsa_queue_type_t, and the last of hsa_amd_queue_priority_t.
const (
	queueSingle      = 1
	queueCooperative = 2
	priorityHigh     = 2
)

// maxSoftQueueSize is in packets, each of which is written when the queue is made.
const maxSoftQueueSize = 1 << 22

// queue is named by the address of its descriptor.
type queue struct {
	identity
	agent   *agent
	soft    *soft.Queue // nil if the program takes the packets itself
	onError closure

	mu    sync.Mutex
	units []uint32 // the mask of compute units, if one was set
}

func (*queue) invalid(h handle) hsa.Status {
	if h == 0 {
		return badArgument
	}
	return hsa.StatusInvalidQueue
}

func (q *queue) abi() *hsa.QueueABI { return mem.At[hsa.QueueABI](uint64(q.handle)) }

func (s *system) queueCreate(
	a *agent, size, kind uint32, onError optional[callback], data userData, _, _ uint32, result *handle,
) hsa.Status {
	// Any queue is cooperative: groups that wait for each other all become resident.
	if bits.OnesCount32(size) != 1 || kind > queueCooperative {
		return badArgument
	}
	q := &queue{agent: a, onError: closure{callback(onError), data}}
	made, err := a.soft.NewQueue(hsa.QueueConfig{
		Size: max(size, minQueueSize), OnError: func(err error) { s.queueFailed(q, err) },
	})
	if err != nil {
		return hsa.StatusOf(err)
	}
	q.soft, _ = made.(*soft.Queue)
	q.handle = handle(made.Ring().ABI().Address())
	q.abi().Type = kind
	*result = register(s, q).handle
	return success
}

func (s *system) softQueueCreate(
	r *region, size, kind, features uint32, doorbell requiredSignal, result *handle,
) hsa.Status {
	if bits.OnesCount32(size) != 1 || kind > queueSingle || features == 0 {
		return badArgument
	}
	const descriptorSize = uint64(unsafe.Sizeof(hsa.QueueABI{}))
	var addr uint64
	if size > maxSoftQueueSize || s.memoryAllocate(r, descriptorSize+uint64(size)*hsa.PacketSize, &addr) != success {
		return hsa.StatusOutOfResources
	}
	q := &queue{identity: identity{handle(addr)}, agent: r.owner}
	abi := q.abi()
	abi.Type, abi.Features, abi.Size = kind, features, size
	abi.Base, abi.Doorbell, abi.ID = addr+descriptorSize, doorbell.Handle(), uint64(s.newIdentity().handle)
	hsa.NewRing(abi, doorbell.Signal).Reset()
	*result = register(s, q).handle
	return success
}

func (s *system) queueDestroy(q *queue) hsa.Status {
	if status := s.objects.remove(q); status != success {
		return status
	}
	if q.soft == nil {
		return hsa.StatusOf(s.runtime.Free(uint64(q.handle)))
	}
	q.soft.Destroy()
	return success
}

func (*system) queueInactivate(q *queue) hsa.Status {
	if q.soft != nil {
		q.soft.Inactivate()
	}
	return success
}

var queueAttributes = attributes[*queue]{
	{0, "HSA_AMD_QUEUE_INFO_AGENT", func(q *queue) any { return q.agent.handle }},
	{1, "HSA_AMD_QUEUE_INFO_DOORBELL_ID", func(q *queue) any { return q.abi().Doorbell }},
}

// queueSetPriority takes the hint and does nothing with it. No result may depend on priority.
func (*system) queueSetPriority(_ *queue, priority uint32) hsa.Status {
	if priority > priorityHigh {
		return badArgument
	}
	return success
}

// queueSetUnits only keeps a record: compute units are not tied to cores.
func (*system) queueSetUnits(q *queue, units uint32, list optional[uint32]) hsa.Status {
	mask, ok := list.slice(units / 32)
	if !ok || units%32 != 0 {
		return badArgument
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.units = slices.Clone(mask)
	return success
}

func (*system) queueGetUnits(q *queue, units uint32, list optional[uint32]) hsa.Status {
	mask, ok := list.slice(units / 32)
	if !ok || units == 0 || units%32 != 0 {
		return badArgument
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(mask)
	for unit := range min(q.agent.info.ComputeUnits, int(units)) {
		word, bit := unit/32, uint32(1)<<(unit%32)
		if len(q.units) == 0 || word < len(q.units) && q.units[word]&bit != 0 {
			mask[word] |= bit
		}
	}
	return success
}

func (*system) setProfilerEnabled(q *queue, enable int32) hsa.Status {
	if q.soft == nil {
		return hsa.StatusInvalidQueue
	}
	q.soft.SetProfiling(enable != 0)
	return success
}

func (*system) getDispatchTime(a *agent, signal *soft.Signal, times *[2]uint64) hsa.Status {
	if !a.isGPU() {
		return hsa.StatusInvalidAgent
	}
	times[0], times[1] = signal.Times()
	return success
}

// convertTick converts a reading of the constant-rate clock of kernels, which starts with the system clock.
func (s *system) convertTick(a *agent, tick uint64, result *uint64) hsa.Status {
	if !a.isGPU() {
		return hsa.StatusInvalidAgent
	}
	*result = tick * (s.runtime.Info().TimestampHz / a.info.TimestampHz)
	return success
}
