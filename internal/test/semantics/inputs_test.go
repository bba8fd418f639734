package semantics

import (
	"math"
	"math/rand/v2"
	"sync"
)

// A source of operands gives the edge cases of a kind of number, and random ones.
type source struct {
	edges   []uint64
	random  func(rng *rand.Rand) uint64
	records func() []record // for directed cases
}

func newSource(edges []uint64, random func(rng *rand.Rand) uint64) source {
	s := source{edges: edges, random: random}
	s.records = sync.OnceValue(func() []record { return makeRecords(s) })
	return s
}

// draw returns the operands of work-item i. The first items pair every edge case with every other.
func (s source) draw(rng *rand.Rand, i int) (operands [4]uint64) {
	n := len(s.edges)
	for k := range operands {
		if operands[k] = s.random(rng); rng.IntN(6) == 0 {
			operands[k] = s.edges[rng.IntN(n)]
		}
	}
	if i < n*n {
		operands[0], operands[1] = s.edges[i%n], s.edges[i/n]
	}
	return operands
}

var integers = newSource(
	[]uint64{
		0, 1, 2, 7, 31, 32, 63, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff, 0x800000, 0xffffff, 0x7fffffff, 0x80000000,
		0xffffffff, 1 << 32, 0x80008000_7fff7fff, 0xffffffff_80000000, math.MaxInt64, 1 << 63, math.MaxUint64 - 1,
		math.MaxUint64,
	},
	func(rng *rand.Rand) uint64 {
		if rng.IntN(2) == 0 {
			return rng.Uint64()
		}
		return uint64(int64(rng.Uint64()) >> rng.IntN(64))
	},
)

// floats returns the source for a format with so many bits in all, and in its fraction.
func floats(width, fraction uint) source {
	sign, least := uint64(1)<<(width-1), uint64(1)<<fraction
	infinity := sign - least
	one := infinity >> 1 &^ (least - 1)
	edges := []uint64{one - 1, one + 1, one - least, one + least + least/4, least - 1, infinity | least/2, infinity + 1}
	whole := one + uint64(fraction)*least // from here on there are only integers
	for _, magnitude := range []uint64{0, 1, least, one, one + least/2, whole, infinity - 1, infinity} {
		edges = append(edges, magnitude, magnitude|sign)
	}
	return newSource(edges, func(rng *rand.Rand) uint64 {
		bits := rng.Uint64() >> (64 - width)
		switch rng.IntN(4) {
		case 0: // any bits
			return bits
		case 1: // few digits, which makes ties
			bits &^= least>>rng.IntN(int(fraction)) - 1
		case 2: // as large as integers get
			return bits&^infinity | (one+uint64(rng.IntN(66))*least)&infinity
		}
		return bits&^infinity | (one + uint64(rng.IntN(16)-6)*least)
	})
}

var halves, bfloats, singles, doubles = floats(16, 10), floats(16, 7), floats(32, 23), floats(64, 52)

// pairsOf puts two numbers of a width side by side.
func pairsOf(s source, width int) source {
	return newSource(s.edges, func(rng *rand.Rand) uint64 {
		return field(s.draw(rng, directedItems)[0], 0, width) | s.draw(rng, directedItems)[0]<<width
	})
}

var halfPairs, bfloatPairs, singlePairs = pairsOf(halves, 16), pairsOf(bfloats, 16), pairsOf(singles, 32)
