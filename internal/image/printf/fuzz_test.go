package printf

import (
	"encoding/binary"
	"math"
	"strings"
	"sync/atomic"
	"testing"
)

// slotsOfCall lays a call out as a kernel does.
func slotsOfCall(text string, isString uint64, values ...uint64) (ring []byte) {
	payload, _ := binary.Append(nil, binary.LittleEndian, append([]uint64{isString}, values...))
	payload = append(append(payload, text...), 0)
	const payloadBytes = 8 * (slotWords - 1)
	count := (len(payload) + payloadBytes - 1) / payloadBytes
	payload = append(payload, make([]byte, count*payloadBytes-len(payload))...)
	for i, h := 0, uint64(count|len(values)<<32); i < count; i, h = i+1, 0 {
		ring = append(binary.LittleEndian.AppendUint64(ring, h), payload[i*payloadBytes:][:payloadBytes]...)
	}
	return ring
}

// largestWrite keeps the size of the largest write, which is what the ring had to hold at once.
type largestWrite int

func (w *largestWrite) Write(p []byte) (int, error) {
	*w = max(*w, largestWrite(len(p)))
	return len(p), nil
}

// FuzzRing has a kernel write anything over the slots, from any position on, and claim any number of them.
func FuzzRing(f *testing.F) {
	pi := math.Float64bits(math.Pi)
	for _, calls := range [][]byte{
		slotsOfCall("%d %5hhu %-#8lx %+.3i %o %c %p %%\n", 0, 1, 2, 3, 4, 5, 'c', 7),
		slotsOfCall("%f %#.0e %G %010.3a %A\n", 0, pi, pi, 1, pi, math.MaxUint64),
		append(slotsOfCall("%s %.2s %*.*f\x00one\x00two", 3, 1, 1, 1<<31, 9, pi), slotsOfCall("%y%", 0)...),
		slotsOfCall(strings.Repeat("%99999999999999999999d", 20), 0, make([]uint64, 20)...),
	} {
		f.Add(calls, uint32(0), uint16(len(calls)/(8*slotWords)), uint64(0))
		f.Add(calls, uint32(slots-1), uint16(math.MaxUint16), uint64(1))
	}
	words := make([]atomic.Uint64, Words)
	f.Fuzz(func(t *testing.T, contents []byte, start uint32, taken uint16, lost uint64) {
		r := &Ring{words: words, tail: uint64(start)}
		each := func(visit func(word *atomic.Uint64, value uint64)) {
			for i := range uint64(len(contents) / 8) {
				visit(&r.slot(uint64(start) + i/slotWords)[i%slotWords], binary.LittleEndian.Uint64(contents[8*i:]))
			}
		}
		each((*atomic.Uint64).Store)
		defer each(func(word *atomic.Uint64, _ uint64) { word.Store(0) })
		head := r.tail + uint64(taken)
		if taken == math.MaxUint16 {
			head = math.MaxUint64
		}
		words[headWord].Store(head)
		words[lostWord].Store(lost)

		var out largestWrite
		r.Poll(&out, &out)
		if r.Poll(&out, &out) && head != math.MaxUint64 {
			t.Error("a second look finds calls that the first did not print")
		}
		for range 2 { // as if the kernel had been aborted long ago
			r.stuckPolls *= maxStuckPolls
			r.Poll(&out, &out)
		}
		if taken > 0 && r.tail == uint64(start) {
			t.Error("the ring is stuck")
		}
		if out > 17<<20 {
			t.Errorf("%d bytes were held at once", out)
		}
	})
}
