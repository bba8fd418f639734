package lift

import (
	"math"

	"github.com/x448/float16"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

var (
	floatMinimum = extremum("fmin", func(old, a float64) bool { return precedes(a, old) })
	floatMaximum = extremum("fmax", precedes)
)

// extremum keeps the better of two floats. A quiet NaN loses to any number, and a signalling one wins, made quiet.
func extremum(name string, replaces func(old, a float64) bool) update {
	as := func(p *precision, float func(uint64) float64) func(old, a, _ uint64) uint64 {
		quiet := p.leastNormal() / 2
		return func(old, a, _ uint64) uint64 {
			switch x, y := float(old), float(a); {
			case x != x && old&quiet == 0:
				return old | quiet
			case y != y && a&quiet == 0:
				return a | quiet
			case x != x || replaces(x, y):
				return a
			}
			return old
		}
	}
	return byWidth(name, as(single, singleFrom), as(double, math.Float64frombits))
}

func singleFrom(bits uint64) float64 { return float64(math.Float32frombits(uint32(bits))) }

// precedes orders floats, with -0 before +0.
func precedes(a, b float64) bool { return a < b || a == b && math.Signbit(a) && !math.Signbit(b) }

var floatCompareSwap = byWidth("fcmpswap", swapIfEqual(singleFrom), swapIfEqual(math.Float64frombits))

func swapIfEqual(float func(uint64) float64) func(old, a, expected uint64) uint64 {
	return func(old, a, expected uint64) uint64 {
		if float(old) == float(expected) {
			return a
		}
		return old
	}
}

var addFlushing = inGo("faddflush", func(old, a, _ uint64) uint64 {
	flush := func(bits uint64) uint64 {
		if bits&single.infinity() == 0 {
			return bits & single.sign()
		}
		return bits
	}
	return flush(ir.AddSingles(flush(old), flush(a)))
})

// addFloatAtomically is for the LDS, which follows the mode.
func addFloatAtomically(l *lifter, at location, operands []value) value {
	if operands[0].Type == ir.I32 && l.mode.flushesResults(single) {
		return addFlushing(l, at, operands)
	}
	return l.Atomic(at.space, ir.AtomicFAdd, at.address, at.lanes, operands...)
}

func addFloatInMemory(l *lifter, at location, operands []value) value {
	if l.habits.flushesAtomicAdds {
		return addFlushing(l, at, operands)
	}
	return l.Atomic(at.space, ir.AtomicFAdd, at.address, at.lanes, operands...)
}

func addingPairs(name string, add func(a, b uint16) uint16) meaning {
	return updating(inGo(name, func(old, a, _ uint64) uint64 {
		return uint64(add(uint16(old), uint16(a))) | uint64(add(uint16(old>>16), uint16(a>>16)))<<16
	}), 1, false)
}

// A single has so many more bits than either kind of half that rounding a sum twice does no harm.

func addHalf(a, b uint16) uint16 {
	wide := func(half uint16) uint64 { return uint64(math.Float32bits(float16.Frombits(half).Float32())) }
	return float16.Fromfloat32(math.Float32frombits(uint32(ir.AddSingles(wide(a), wide(b))))).Bits()
}

func addBrain(a, b uint16) uint16 {
	bits := ir.AddSingles(uint64(a)<<16, uint64(b)<<16)
	if !math.IsNaN(singleFrom(bits)) {
		bits += 0x7fff + bits>>16&1
	}
	return uint16(bits >> 16)
}
