// Package hostcall serves the requests of ROCm's device library, through which kernels from hipcc print, assert and
// get memory for malloc. The protocol is that of ROCm 5.2 to 7.2.
//
// A [Buffer] holds packets on two lock-free stacks. A wave pops a free packet, fills in 8 words for each active lane,
// pushes it on the ready stack and increments a doorbell signal. It spins until the host clears the packet's ready
// flag, reads its answers, and pushes the packet back. A [Server] does the host's part.
//
// With -mprintf-kind=buffered, printf goes to a [PrintBuffer] instead.
package hostcall

import (
	"errors"
	"math/bits"
	"sync/atomic"
	"unsafe"
)

// HeapSize is the size of the allocator's state, to which hidden_heap_v1 points. It starts as zeros.
const HeapSize = 128 << 10

// A buffer is made of 64-bit words: these fields, the packets' headers, and their payloads.
const (
	headersField = iota
	payloadsField
	doorbellField
	freeStackField
	readyStackField
	indexMaskField // a pointer to a packet is its index, below a tag against the ABA problem; zero is null

	firstHeader = 8
)

// The words of a header.
const (
	nextWord = iota
	lanesWord
	serviceWord // the ready flag is in its upper half
	headerWords

	readyFlag = 1 << 32
)

const (
	slotWords    = 8
	payloadWords = 64 * slotWords // also for waves of 32
)

// A slot holds one lane's request, and then its answer.
type slot [slotWords]uint64

// A Buffer is where the waves of one dispatch at a time put their requests.
type Buffer struct {
	words   []atomic.Uint64
	packets uint64
}

// BufferSize returns the bytes that some packets need.
func BufferSize(packets uint64) uint64 { return 8 * (firstHeader + packets*(headerWords+payloadWords)) }

// NewBuffer sets up memory of [BufferSize] bytes, which kernels see at addr. The number of packets is a power of two,
// and at least that of the waves that can be resident: a wave does not check that there is a free one.
func NewBuffer(memory []byte, addr, packets, doorbell uint64) *Buffer {
	b := &Buffer{unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(&memory[0])), len(memory)/8), packets}
	clear(b.words[:firstHeader+packets*headerWords])
	b.words[headersField].Store(addr + 8*firstHeader)
	b.words[payloadsField].Store(addr + 8*(firstHeader+packets*headerWords))
	b.words[doorbellField].Store(doorbell)
	b.words[indexMaskField].Store(packets - 1)
	b.words[freeStackField].Store(packets) // index 0, with a tag that keeps it from being null
	for i := range packets - 1 {
		b.header(i)[nextWord].Store(i + 1)
	}
	return b
}

// Packets returns how many waves the buffer can serve at once.
func (b *Buffer) Packets() uint64 { return b.packets }

func (b *Buffer) header(pointer uint64) []atomic.Uint64 {
	return b.words[firstHeader+pointer%b.packets*headerWords:][:headerWords]
}

func (b *Buffer) slot(pointer uint64, lane int) *slot {
	payload := b.words[firstHeader+b.packets*headerWords+pointer%b.packets*payloadWords:]
	return (*slot)(unsafe.Pointer(&payload[lane*slotWords]))
}

var errDamaged = errors.New("a kernel has written over the hostcall buffer")

// takeReady appends the packets that wait for the host, latest first.
func (b *Buffer) takeReady(ready []uint64) ([]uint64, error) {
	for pointer := b.words[readyStackField].Swap(0); pointer != 0; pointer = b.header(pointer)[nextWord].Load() {
		if uint64(len(ready)) == b.packets || b.header(pointer)[serviceWord].Load()&readyFlag == 0 {
			return nil, errDamaged
		}
		ready = append(ready, pointer)
	}
	return ready, nil
}

// handle calls serve for each active lane of a packet, in order.
func (b *Buffer) handle(pointer uint64, serve func(service uint32, s *slot) error) error {
	header := b.header(pointer)
	service := uint32(header[serviceWord].Load())
	for lanes := header[lanesWord].Load(); lanes != 0; lanes &= lanes - 1 {
		shared := b.slot(pointer, bits.TrailingZeros64(lanes))
		own := *shared // so that it cannot change once it has been checked
		if err := serve(service, &own); err != nil {
			return err
		}
		shared[0] = own[0]
	}
	return nil
}

// answer lets a packet's wave go on.
func (b *Buffer) answer(pointer uint64) { b.header(pointer)[serviceWord].Store(0) }
