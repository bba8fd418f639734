package ir

import "math"

// Processors differ over which NaN comes out of arithmetic, and the compiler may swap operands. So that the interpreter
// gives the same bits on every host, the choice is made here, by the rule of x86.

// nan returns the first operand that is a NaN, made quiet, or else the quiet NaN that has the sign and no payload.
func (p precision) nan(x, y, z uint64) uint64 {
	for _, operand := range [...]uint64{x, y, z} {
		if math.IsNaN(p.value(operand)) {
			return operand | p.quietBit()
		}
	}
	return p.bits(math.Inf(-1)) | p.quietBit()
}

// result32 returns the bits of what arithmetic has made of x and y.
func result32(r float32, x, y uint64) uint64 {
	if r != r {
		return nan32(x, y)
	}
	return uint64(math.Float32bits(r))
}

func result64(r float64, x, y uint64) uint64 {
	if r != r {
		return nan64(x, y)
	}
	return math.Float64bits(r)
}

// These leave their callers small enough to be inlined.

//go:noinline
func nan32(x, y uint64) uint64 { return single.nan(x, y, y) }

//go:noinline
func nan64(x, y uint64) uint64 { return double.nan(x, y, y) }

func addSingles(x, y uint64) uint64 { return result32(f32(x)+f32(y), x, y) }
func addDoubles(x, y uint64) uint64 { return result64(f64(x)+f64(y), x, y) }
