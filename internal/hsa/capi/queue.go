package capi

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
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
	counted bool                         // from hsa_amd_counted_queue_acquire
	fault   atomic.Pointer[device.Fault] // the memory fault that ended it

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
	return s.startQueue(&queue{agent: a, onError: closure{callback(onError), data}}, size, kind, result)
}

func (s *system) startQueue(q *queue, size, kind uint32, result *handle) hsa.Status {
	// Any queue is cooperative: groups that wait for each other all become resident.
	if bits.OnesCount32(size) != 1 || kind > queueCooperative {
		return badArgument
	}
	failed := func(err error) { s.queueFailed(q, err) }
	made, err := q.agent.soft.NewQueue(hsa.QueueConfig{Size: max(size, minQueueSize), OnError: failed})
	if err != nil {
		return hsa.StatusOf(err)
	}
	q.soft, _ = made.(*soft.Queue)
	q.handle = handle(made.Ring().ABI().Address())
	q.abi().Type = kind
	*result = register(s, q).handle
	return success
}

// The first and the last value of hsa_amd_queue_engine_t.
const (
	engineCompute uint32 = 0
	engineAIE     uint32 = 2
)

const queueRequestVersion = 1

// queueRequest is hsa_amd_queue_create_desc_t for a compute queue.
type queueRequest struct {
	Version, Flags uint16 // the flags say whose memory holds the ring, which makes no difference here
	Engine         uint8
	Reserved       [3]byte
	Bytes          uint32
	Priority       uint32
	OnError        optional[callback]
	Data           userData
	Queue          handle

	Units                        optional[uint32]
	Type, PrivateSize, UnitCount uint32
	ReservedCompute              [3]uint32

	TrafficClass uint32
	ReservedEnd  [20]byte
}

// queuesCreate makes every queue that it can, and returns the first failure.
func (s *system) queuesCreate(a *agent, list optional[queueRequest], n uint32) hsa.Status {
	requests, ok := list.slice(n)
	if !ok || n == 0 {
		return badArgument
	}
	first := success
	for i := range requests {
		first = cmp.Or(first, s.createRequested(a, &requests[i]))
	}
	return first
}

func (s *system) createRequested(a *agent, r *queueRequest) hsa.Status {
	r.Queue = 0
	switch {
	case r.Version != queueRequestVersion || r.Priority > priorityHigh || uint32(r.Engine) > engineAIE,
		r.Reserved != [3]byte{} || r.TrafficClass != 0 || r.ReservedEnd != [20]byte{}:
		return badArgument
	case uint32(r.Engine) != engineCompute:
		return hsa.StatusQueueCreation
	case r.Bytes%hsa.PacketSize != 0 || r.ReservedCompute != [3]uint32{} || (r.Units == 0) != (r.UnitCount == 0),
		!r.OnError.allows(uint64(r.OnError)) || !r.Units.allows(uint64(r.Units)):
		return badArgument
	}
	q := &queue{agent: a, onError: closure{callback(r.OnError), r.Data}}
	if status := s.queueSetUnits(q, r.UnitCount, r.Units); status != success {
		return status
	}
	return s.startQueue(q, r.Bytes/hsa.PacketSize, r.Type, &r.Queue)
}

const countedQueueSize = 16384 // ROCr's

// countedQueueAcquire never shares a queue, which ROCr does only because a card has few.
func (s *system) countedQueueAcquire(
	a *agent, kind, priority uint32, onError optional[callback], data userData, _ ignored, result *handle,
) hsa.Status {
	switch {
	case !a.isGPU():
		return hsa.StatusInvalidAgent
	case priority > priorityHigh:
		return badArgument
	case kind != hsa.QueueTypeMulti:
		return hsa.StatusQueueCreation
	}
	q := &queue{agent: a, onError: closure{callback(onError), data}, counted: true}
	return s.startQueue(q, countedQueueSize, kind, result)
}

func (s *system) countedQueueRelease(q *queue) hsa.Status {
	if !q.counted {
		return hsa.StatusError
	}
	return s.queueDestroy(q)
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
	{2, "HSA_QUEUE_INFO_USE_COUNT", func(q *queue) any { return q.useCount() }},
	{3, "HSA_QUEUE_INFO_HW_ID", func(q *queue) any { return uint32(q.abi().ID) }},
	{4, "HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_DISPATCH_PKT_VERSION_MAJOR", noMetadata},
	{5, "HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_DISPATCH_PKT_VERSION_MINOR", noMetadata},
	{6, "HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_BARRIER_PKT_VERSION_MAJOR", noMetadata},
	{7, "HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_BARRIER_PKT_VERSION_MINOR", noMetadata},
	{8, "HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_RING_BUFFER", uint64(0)},
	{9, "HSA_AMD_QUEUE_INFO_PROPERTIES", [8]byte{}},
	{10, "HSA_AMD_QUEUE_INFO_VM_FAULT_STATUS", func(q *queue) any { return q.fault.Load() != nil }},
	{11, "HSA_AMD_QUEUE_INFO_VM_FAULT_ADDRESS", func(q *queue) any { addr, _ := q.memoryFault(); return addr }},
	{12, "HSA_AMD_QUEUE_INFO_VM_FAULT_REASON", func(q *queue) any { _, reason := q.memoryFault(); return reason }},
	{13, "HSA_AMD_QUEUE_INFO_ENGINE_TYPE", engineCompute},
	{15, "HSA_AMD_QUEUE_INFO_READ_POINTER", func(q *queue) any {
		return q.handle + handle(unsafe.Offsetof(q.abi().ReadIndex))
	}},
	{16, "HSA_AMD_QUEUE_INFO_WRITE_POINTER", func(q *queue) any {
		return q.handle + handle(unsafe.Offsetof(q.abi().WriteIndex))
	}},
}

// noMetadata is the version that says that a queue has no ring of metadata packets.
const noMetadata uint8 = 0xff

func (q *queue) useCount() uint32 {
	if q.counted {
		return 1
	}
	return math.MaxUint32
}

func (q *queue) memoryFault() (addr uint64, reason uint32) {
	if fault := q.fault.Load(); fault != nil {
		return fault.Address, pageNotPresent
	}
	return 0, 0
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
