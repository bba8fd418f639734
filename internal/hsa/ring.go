package hsa

import (
	"context"
	"structs"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/doorbell/doorbell/internal/emu/mem"
)

// Values of the fields of a QueueABI.
const (
	QueueTypeMulti = 0 // Type: any number of producers

	QueueFeatureDispatch = 1 // Features: takes kernel dispatches

	QueuePointers64 = 1 << 1 // Properties
	QueueProfiling  = 1 << 3 // Properties
)

// QueueABI is amd_queue_t, which begins with hsa_queue_t. Clients and device code read it. It is aligned to 64 bytes.
type QueueABI struct {
	_        structs.HostLayout
	Type     uint32
	Features uint32
	Base     uint64 // the ring
	Doorbell SignalHandle
	Size     uint32 // in packets; a power of two
	_        uint32
	ID       uint64

	_                   [4]uint32
	WriteIndex          atomic.Uint64 // the packets that producers have claimed
	GroupApertureHigh   uint32
	PrivateApertureHigh uint32
	MaxComputeUnitID    uint32
	MaxWaveID           uint32
	_                   [12]uint32    // the doorbell emulation of GFX7
	ReadIndex           atomic.Uint64 // the packets whose slots are free again
	ReadIndexOffset     uint32
	_                   [10]uint32 // scratch memory, which is the business of the runtime and the firmware
	Properties          atomic.Uint32
	_                   [18]uint32
}

// Address returns where the descriptor is.
func (q *QueueABI) Address() uint64 { return uint64(uintptr(unsafe.Pointer(q))) }

// Ring is the circular buffer of a queue. It has any number of producers and one consumer.
type Ring struct {
	abi      *QueueABI
	base     uint64
	size     uint64
	doorbell Signal
	edge     Edge

	_         [PacketSize]byte // keeps what producers write off the cache line that the consumer reads
	freeBelow atomic.Uint64    // indexes below this are known to be free, which saves looking at the read index
}

// NewRing returns the ring of the queue that abi describes.
func NewRing(abi *QueueABI, doorbell Signal) *Ring {
	return &Ring{abi: abi, base: abi.Base, size: uint64(abi.Size), doorbell: doorbell}
}

// ABI returns the queue's descriptor.
func (r *Ring) ABI() *QueueABI { return r.abi }

// Address returns the address of the slot of the packet with this index.
func (r *Ring) Address(index uint64) uint64 { return r.base + index&(r.size-1)*PacketSize }

func (r *Ring) slot(index uint64) *[PacketSize / 4]uint32 {
	return mem.At[Packet](r.Address(index)).words()
}

// Publish appends a packet and rings the doorbell. It blocks while the ring is full.
//
// A claim on a slot cannot be taken back, so ctx must end only when the queue is of no further use.
func (r *Ring) Publish(ctx context.Context, p *Packet) error {
	index, err := r.Append(ctx, p)
	if err == nil {
		r.RingDoorbell(index)
	}
	return err
}

// RingDoorbell rings the doorbell for all packets up to an index.
func (r *Ring) RingDoorbell(index uint64) { r.doorbell.Store(int64(index)) }

// Append is Publish without the doorbell, and returns the packet's index. The consumer may take the packet at once, but
// need not until it is announced, so a ring must not be filled with such packets.
func (r *Ring) Append(ctx context.Context, p *Packet) (uint64, error) {
	index := r.abi.WriteIndex.Add(1) - 1
	if index >= r.freeBelow.Load() {
		if err := r.awaitFreeSlot(ctx, index); err != nil {
			return 0, err
		}
	}

	// The consumer may take the packet the moment its first word changes, doorbell or not. So that word stays
	// INVALID until the rest is in place, is written once, and is the last that the producer touches.
	slot, words := r.slot(index), p.words()
	copy(slot[1:], words[1:])
	r.edge.Release()
	atomic.StoreUint32(&slot[0], words[0])
	return index, nil
}

// awaitFreeSlot polls, since nothing announces that the read index has moved.
func (r *Ring) awaitFreeSlot(ctx context.Context, index uint64) error {
	free := func() bool {
		limit := r.abi.ReadIndex.Load() + r.size
		if index < limit {
			r.freeBelow.Store(limit)
		}
		return index < limit
	}
	for pause := SpinTime; !Spin(SpinTime, free); pause = min(2*pause, 2*time.Millisecond) {
		if err := ctx.Err(); err != nil {
			return err
		}
		time.Sleep(pause)
	}
	return nil
}

// The methods below are the consumer's.

// Reset makes every slot INVALID, as it must be before the first packet.
func (r *Ring) Reset() {
	for index := range r.size {
		r.slot(index)[0] = uint32(TypeInvalid)
	}
}

// Peek returns the header of the packet with this index, which must be the read index. It is of TypeInvalid until the
// packet has been published.
func (r *Ring) Peek(index uint64) Header { return Header(atomic.LoadUint32(&r.slot(index)[0])) }

// Inspect copies the slot of a packet without taking it. It reports whether the slot belonged to that packet all the
// while, rather than to one a lap earlier or later.
func (r *Ring) Inspect(index uint64, p *Packet) bool {
	limit := r.abi.ReadIndex.Load() + r.size
	slot, words := r.slot(index), p.words()
	for i := range words { // The header is read first, as it is written last.
		words[i] = atomic.LoadUint32(&slot[i])
	}
	return index < limit && index >= r.abi.ReadIndex.Load()
}

// Take moves a published packet into p and frees its slot.
func (r *Ring) Take(index uint64, p *Packet) {
	r.edge.Acquire()
	slot := r.slot(index)
	*p.words() = *slot
	slot[0] = uint32(TypeInvalid) // ordered before the next store, which is all that producers look at
	r.abi.ReadIndex.Store(index + 1)
}
