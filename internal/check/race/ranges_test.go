package race

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// The model of a set of addresses below 64 is a word with a bit for each.
func bitsOf(spans ...span) (bits uint64) {
	for _, s := range spans {
		bits |= 1<<s.end - 1<<s.start
	}
	return bits
}

func randomSpan(rng *rand.Rand) span {
	start := rng.Uint64N(56)
	return span{start, start + 1 + rng.Uint64N(8)}
}

func randomRanges(rng *rand.Rand) (ranges, uint64) {
	spans := make([]span, rng.IntN(8))
	for i := range spans {
		spans[i] = randomSpan(rng)
	}
	bits := bitsOf(spans...)
	return normalize(spans), bits
}

func TestRangesAgreeWithBits(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	check := func(what string, got ranges, want uint64) {
		t.Helper()
		for i, s := range got {
			if s.start >= s.end || i > 0 && got[i-1].end >= s.start {
				t.Fatalf("%s: %v has spans that are empty, out of order or touching", what, got)
			}
		}
		if bitsOf(got...) != want {
			t.Fatalf("%s: %v is %#x, want %#x", what, got, bitsOf(got...), want)
		}
	}
	for range 5000 {
		a, inA := randomRanges(rng)
		b, inB := randomRanges(rng)
		hole, address := randomSpan(rng), rng.Uint64N(64)
		check("common", slices.Collect(a.intersection(b)), inA&inB)
		check("without", a.without(hole), inA&^bitsOf(hole))
		check("normalised", a, inA)
		if got := a.overlaps(b); got != (inA&inB != 0) {
			t.Fatalf("%v meets %v: %t", a, b, got)
		}
		if s, ok := a.around(address); ok != (inA>>address&1 != 0) || ok && bitsOf(s)>>address&1 == 0 {
			t.Fatalf("around %d in %v: %v, %t", address, a, s, ok)
		}
	}
}
