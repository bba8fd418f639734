package lift

import "github.com/doorbell/doorbell/internal/emu/ir"

// The arithmetic that rounds.

// floatMode says how the instruction's result is rounded.
func (l *lifter) floatMode() ir.Mode { return l.modeOf(l.precision) }

func (l *lifter) modeOf(p *precision) ir.Mode {
	return ir.Mode{Format: p.Format, Rounding: l.mode.rounding(p), Flush: l.flushesResults(p)}
}

func (l *lifter) rounding() ir.Rounding { return l.mode.rounding(l.precision) }

func floatAdd(l *lifter, a, b, _ value) value {
	if l.rounding() != ir.ToNearest {
		return fusedMultiplyAdd(l, a, l.Float(a, 1), b)
	}
	return l.Op(ir.FAdd, a, b)
}

func floatSubtract(l *lifter, a, b, _ value) value {
	if l.rounding() != ir.ToNearest {
		return floatAdd(l, a, l.Neg(b), nil)
	}
	return l.Op(ir.FSub, a, b)
}

func floatMultiply(l *lifter, a, b, _ value) value { return l.Multiply(l.floatMode(), a, b) }

func fusedMultiplyAdd(l *lifter, a, b, c value) value { return l.MultiplyAdd(l.floatMode(), a, b, c) }

func scaleByPower(l *lifter, a, n, _ value) value { return l.Scale(l.floatMode(), a, n) }

// rounded takes a single or a double to the precision of the result.
func rounded(l *lifter, a, _, _ value) value { return l.Narrow(l.floatMode(), a) }

// approximating is the formula of a function that the hardware approximates.
func approximating(op ir.Op) formula {
	return func(l *lifter, a, _, _ value) value { return l.Compound(op, ir.Mode{Format: l.precision.Format}, a) }
}

// ofTranscendental makes the emitter of such a function. Not even its output modifier follows the rounding mode.
func ofTranscendental(f formula, n number) emitter {
	m := overriding(roundingBits, vector(f, n))
	if n.float == single {
		return scalingInAnyDenormalMode(m)
	}
	return m
}

// squareRoot takes a denormal single as zero in every mode, like the other approximated functions.
func squareRoot(l *lifter, a, _, _ value) value {
	if l.precision == single {
		a = l.flush(single, a)
	}
	return l.Op(ir.FSqrt, a)
}
