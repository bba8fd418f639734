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
	for range patience {
		check("bac", 2)
	}
	r.Poll(&out, &out)
	r.Poll(&out, &out)
	check("bac", 4)
}
