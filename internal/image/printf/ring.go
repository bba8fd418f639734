// Package printf is the host's side of printf in kernels. [Append] formats a call, however it came.
//
// Kernels from doorbell gen write their calls to a ring in pinned memory (see print.h in package kernelc). Bundles are
// stored, so the layout that goes with each of [Symbols] must never change. It is made of 64-bit words:
//
//	0     the number of slots, a power of two
//	1     head, or less: the slots that kernels have taken, ever
//	2     in version 1, the calls that were too long for the ring
//	16    tail: the slots that the host has given back, ever
//	32... the slots, each a header and 7 words of payload
//	then  the chunk stamps, which print.h calls marks
//
// A call takes a run of slots, waits until tail shows that they are free, fills them, and last sets the first one's
// header. The payload is a mask of the values that are strings, the values, and then the format and those strings,
// each with a NUL.
//
// In version 1 a call takes its slots by an atomic addition to head, which not every PCIe bus carries. In version 2
// the counter is in the device's memory, and kernels only load and store here. A call stores the number of its chunk
// of slots, plus one, in that chunk's stamp, which tells the host how far to look. It stores to head only while it
// waits.
package printf

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
	"sync/atomic"
)

// Symbols are the globals, of which a program that prints has one, that hold the address of its ring.
var Symbols = []string{"__doorbell_ring_v2", "__doorbell_ring_v1"}

// Words is the size of a ring.
const Words = firstStamp + stamps

const (
	slotsWord, headWord, lostWord, tailWord, firstSlot = 0, 1, 2, 16, 32

	slots     = 1 << 17
	slotWords = 8

	// The slots in use may start and end in mid-chunk, so one lap of stamps would not tell those two chunks apart.
	firstStamp = firstSlot + slots*slotWords
	chunkSlots = 512
	stamps     = 2 * slots / chunkSlots

	maxCallSlots = slots / 256
	maxCallBytes = maxCallSlots * (slotWords - 1) * 8
)

// A header describes a call, and is zero until that has been written.
type header uint64

const printed header = 1 << 63 // set by the host

func (h header) slots() uint64 { return uint64(uint32(h)) }
func (h header) values() int   { return int(uint8(h >> 32)) }
func (h header) isError() bool { return h>>40&1 != 0 }
func (h header) dropped() bool { return h>>41&1 != 0 } // it was too long, and has no payload
func (h header) written() bool { return h.slots() != 0 && h.slots() <= maxCallSlots }

// maxStuckPolls is how many calls of Poll a call may stay unwritten before its kernel is taken to have been aborted.
const maxStuckPolls = 250

// A Ring reads the calls of one program. It is not safe for concurrent use.
type Ring struct {
	words      []atomic.Uint64
	tail, lost uint64

	stuckPolls int    // for how long tail has been at a call that is unwritten
	stuckHead  uint64 // head when that began
	abandoned  uint64 // unwritten calls before this slot never will be written

	payload, text []byte
}

// NewRing sets up a ring in memory of [Words] words.
func NewRing(words []atomic.Uint64) *Ring {
	clear(words)
	words[slotsWord].Store(slots)
	return &Ring{words: words}
}

func (r *Ring) slot(i uint64) []atomic.Uint64 {
	return r.words[firstSlot+i%slots*slotWords:][:slotWords]
}

// head returns a count of slots that have been taken, which includes those of every call that has been written.
func (r *Ring) head() uint64 {
	head, limit := r.words[headWord].Load(), r.tail+slots
	for chunk := limit / chunkSlots; chunk+1 > r.tail/chunkSlots; chunk-- {
		if r.words[firstStamp+chunk%stamps].Load() != chunk+1 {
			continue
		}
		start := chunk * chunkSlots
		for i := min(start+chunkSlots, limit); i > max(start, r.tail); i-- {
			if h := header(r.slot(i - 1)[0].Load()); h.written() {
				return max(head, i-1+h.slots())
			}
		}
		return max(head, start+1)
	}
	return head
}

// Flush prints every call that has been written, and reports whether there was one. Calls that other threads are
// still writing do not hold it up. Errors of the writers are dropped, as C's printf drops them.
func (r *Ring) Flush(stdout, stderr io.Writer) (found bool) {
	// A thread finishes one call before it takes slots for the next, so stopping at this head keeps its calls in order.
	end, dropped := min(r.head(), r.tail+slots), uint64(0)
	for i := r.tail; i < end; {
		h := header(r.slot(i)[0].Load())
		if !h.written() {
			i++
			continue
		}
		if h&printed == 0 {
			if found = true; h.dropped() {
				dropped++
			} else {
				r.print(i, h, stdout, stderr)
			}
			r.slot(i)[0].Store(uint64(h | printed))
		}
		i += h.slots()
	}
	r.write(stdout)
	r.release(end)
	lost := r.words[lostWord].Load()
	if dropped, r.lost = dropped+lost-r.lost, lost; dropped > 0 {
		fmt.Fprintf(stderr, "doorbell: printf: dropped %d calls, each of more than %d bytes\n", dropped, maxCallBytes)
	}
	return found
}

func (r *Ring) print(first uint64, h header, stdout, stderr io.Writer) {
	r.payload = r.payload[:0]
	for i := range h.slots() {
		slot := r.slot(first + i)
		for j := 1; j < slotWords; j++ {
			r.payload = binary.LittleEndian.AppendUint64(r.payload, slot[j].Load())
		}
	}
	size := 8 * (1 + h.values())
	if size > len(r.payload) {
		return // a kernel has written over the ring
	}
	format, rest, _ := strings.Cut(string(r.payload[size:]), "\x00")
	args := &arguments{isString: binary.LittleEndian.Uint64(r.payload), values: r.payload[8:size], strings: rest}

	const batch = 64 << 10
	if h.isError() || len(r.text) > batch {
		r.write(stdout)
	}
	r.text = Append(r.text, format, args)
	if h.isError() {
		r.write(stderr)
	}
}

// arguments are those of a call in the ring.
type arguments struct {
	isString uint64 // a bit for each value
	values   []byte
	strings  string
}

func (a *arguments) Next(kind Kind) (value uint64, text string, ok bool) {
	if len(a.values) == 0 {
		return 0, "", false
	}
	value, text = binary.LittleEndian.Uint64(a.values), "(null)"
	if a.isString&1 != 0 {
		text, a.strings, _ = strings.Cut(a.strings, "\x00")
	} else if kind == Pointer {
		text = NullPointer
	}
	a.values, a.isString = a.values[8:], a.isString>>1
	return value, text, true
}

func (r *Ring) write(to io.Writer) {
	if len(r.text) > 0 {
		_, _ = to.Write(r.text)
		r.text = r.text[:0]
	}
}

// release frees slots up to the first call that has not been printed.
func (r *Ring) release(end uint64) {
	start := r.tail
	for r.tail < end {
		word := &r.slot(r.tail)[0]
		h := header(word.Load())
		if h&printed == 0 && r.tail >= r.abandoned {
			break
		}
		word.Store(0)
		r.tail += min(max(h.slots(), 1), maxCallSlots)
	}
	if r.tail != start {
		r.stuckPolls = 0
		r.words[tailWord].Store(r.tail)
	}
}

// Poll is Flush for a caller that comes back at intervals, so that kernels get free slots. It also gets the ring past
// calls that an aborted kernel left unwritten.
func (r *Ring) Poll(stdout, stderr io.Writer) (found bool) {
	head := r.head()
	switch found = r.Flush(stdout, stderr); {
	case found || r.tail >= head:
		r.stuckPolls = 0
	case r.stuckPolls == 0:
		// Calls further on may belong to a wave that is only waiting for free slots.
		r.stuckPolls, r.stuckHead = 1, min(head, r.tail+slots/2)
	case r.stuckPolls < maxStuckPolls:
		r.stuckPolls++
	default:
		r.abandoned = r.stuckHead
	}
	return found
}

// Stop makes kernels give up their calls from now on, rather than wait for free slots.
func (r *Ring) Stop() { r.words[tailWord].Store(math.MaxUint64) }
