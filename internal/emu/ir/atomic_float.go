package ir

import (
	"math"

	"github.com/x448/float16"
)

// The meaning of the atomic operations on floats.

// flushed returns x, or only its sign if it is a denormal and the operation has the flag. The format is given by the
// bits of its infinity.
func (op AtomicOp) flushed(flag AtomicOp, infinity, x uint64) uint64 {
	if op&flag != 0 && x&infinity == 0 {
		return x &^ (infinity - 1)
	}
	return x
}

func (p precision) infinity() uint64 { return p.bits(math.Inf(1)) }

// compared returns an operand as a comparison sees it.
func (op AtomicOp) compared(p precision, x uint64) float64 {
	return p.value(op.flushed(FlushingInputs, p.infinity(), x))
}

func (op AtomicOp) extremum(p precision) laneFunc {
	plain := op &^ flushing
	greatest, signals := plain == AtomicFMax || plain == AtomicFMaxNumber, plain == AtomicFMin || plain == AtomicFMax
	precedes := func(a, b float64) bool { return a < b || a == b && math.Signbit(a) && !math.Signbit(b) }
	return func(old, a, _ uint64) uint64 {
		if !signals {
			old, a = op.flushed(FlushingInputs, p.infinity(), old), op.flushed(FlushingInputs, p.infinity(), a)
		}
		switch x, y, quiet := op.compared(p, old), op.compared(p, a), p.quietBit(); {
		case signals && x != x && old&quiet == 0:
			return old | quiet
		case y != y && (x != x || signals && a&quiet == 0):
			return a | quiet
		case x != x, greatest && precedes(x, y), !greatest && precedes(y, x):
			return a
		}
		return old
	}
}

func (op AtomicOp) compareSwap(p precision) laneFunc {
	return func(old, a, expected uint64) uint64 {
		if op.compared(p, old) == op.compared(p, expected) {
			return a
		}
		return old
	}
}

func (op AtomicOp) sum(add func(x, y uint64) uint64, infinity, x, y uint64) uint64 {
	x, y = op.flushed(FlushingInputs, infinity, x), op.flushed(FlushingInputs, infinity, y)
	return op.flushed(FlushingResult, infinity, add(x, y))
}

func (op AtomicOp) add(p precision) laneFunc {
	add, infinity := addSingles, p.infinity()
	if p == double {
		add = addDoubles
	}
	return func(old, a, _ uint64) uint64 { return op.sum(add, infinity, old, a) }
}

func inPairs(add func(x, y uint64) uint64, infinity uint64) func(AtomicOp, precision) laneFunc {
	const half = 0xffff
	return func(op AtomicOp, _ precision) laneFunc {
		return func(old, a, _ uint64) uint64 {
			return op.sum(add, infinity, old&half, a&half) | op.sum(add, infinity, old>>16&half, a>>16&half)<<16
		}
	}
}

// A single has so many more bits than either kind of half that rounding a sum twice does no harm.

func addF16(x, y uint64) uint64 {
	wide := func(half uint64) uint64 { return bits32(float16.Frombits(uint16(half)).Float32()) }
	return uint64(float16.Fromfloat32(f32(addSingles(wide(x), wide(y)))).Bits())
}

func addBF16(x, y uint64) uint64 {
	bits := addSingles(x<<16, y<<16)
	if !math.IsNaN(single.value(bits)) {
		bits += 0x7fff + bits>>16&1
	}
	return bits >> 16
}
