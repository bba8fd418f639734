package printf

import (
	"strings"
	"sync/atomic"
	"testing"
)

// take and write are the two steps of a kernel's call, here with one letter for a format.
func take(r *Ring) uint64 { return r.words[headWord].Add(1) - 1 }

func write(r *Ring, at uint64, letter byte) {
	r.slot(at)[2].Store(uint64(letter))
	r.slot(at)[0].Store(1)
}

func TestUnwrittenCallHoldsUpOnlyItsSlots(t *testing.T) {
	r := NewRing(make([]atomic.Uint64, Words))
	var out strings.Builder
	check := func(text string, tail uint64) {
		t.Helper()
		if r.Poll(&out, &out); out.String() != text || r.words[tailWord].Load() != tail {
			t.Fatalf("got %q and tail %d, want %q and %d", out.String(), r.words[tailWord].Load(), text, tail)
		}
	}
	slow := take(r)
	write(r, take(r), 'b')
	check("b", 0)
	check("b", 0)
	write(r, slow, 'a')
	check("ba", 2)

	take(r) // by a kernel that is then aborted
	write(r, take(r), 'c')
	for range maxStuckPolls {
		check("bac", 2)
	}
	r.Poll(&out, &out)
	r.Poll(&out, &out)
	check("bac", 4)
}

// writeMarked is a call of version 2, which took its slot from a counter that the host does not see.
func writeMarked(r *Ring, at uint64, letter byte) {
	r.words[firstStamp+at/chunkSlots%stamps].Store(at/chunkSlots + 1)
	write(r, at, letter)
}

func TestMarksShowHowFarToLook(t *testing.T) {
	for _, start := range []uint64{0, chunkSlots - 1, 5*slots - 2} {
		r := NewRing(make([]atomic.Uint64, Words))
		r.tail = start
		var out strings.Builder
		writeMarked(r, start+1, 'b')
		writeMarked(r, start+slots-1, 'c') // behind many calls that other threads have yet to write
		r.Flush(&out, &out)
		writeMarked(r, start, 'a')
		if r.Flush(&out, &out); out.String() != "bca" || r.tail != start+2 {
			t.Errorf("from slot %d: got %q and tail %d", start, out.String(), r.tail)
		}
	}
}
