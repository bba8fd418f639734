package opt

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// divisionLimits are the constants of the steps of a division for one precision.
type divisionLimits struct {
	shift         int    // operands are scaled by two to this power
	farApart      uint64 // a difference of exponents
	tinyNumerator uint64 // a biased exponent
}

var divisionLimitsOf = [...]divisionLimits{ir.F32: {64, 96, 24}, ir.F64: {128, 768, 53}}

// scaleForDivision scales a, which is one of the other two, and says whether that changes their quotient. Cards decide
// by the exponents as they are encoded, for zeros, infinities and NaNs too.
func (e *expander) scaleForDivision(a, denominator, numerator value) (scaled, unequally value) {
	p := ir.FormatOf(a)
	limits := divisionLimitsOf[p]
	one, up, down := e.Float(a, 1), e.Float(a, math.Ldexp(1, limits.shift)), e.Float(a, math.Ldexp(1, -limits.shift))
	top, bottom := e.Exponent(numerator), e.Exponent(denominator)

	gap := e.Op(ir.Sub, top, bottom)
	huge, tiny := e.Op(ir.LeS, e.I32(uint32(limits.farApart)), gap), e.Imm(ir.LeS, gap, -limits.farApart)
	tinyReciprocal := e.Op(ir.LeS, e.I32(uint32(2*p.Bias()-1)), bottom)
	tinyOperand := e.Op(ir.Or, e.Imm(ir.Eq, bottom, 0), e.Imm(ir.LeS, top, limits.tinyNumerator))

	both := e.choose(tinyReciprocal, down, e.choose(tinyOperand, up, one))
	forDenominator := e.choose(huge, up, e.choose(tiny, e.choose(tinyReciprocal, down, one), both))
	forNumerator := e.choose(huge, one, e.choose(tiny, e.choose(tinyReciprocal, one, up), both))
	factor := e.choose(e.Op(ir.Eq, e.Abs(a), e.Abs(denominator)), forDenominator, forNumerator)

	degenerate := e.EitherIsZero(numerator, denominator)
	return e.choose(degenerate, e.Float(a, math.NaN()), e.Op(ir.FMul, a, factor)), e.Op(ir.Or, huge, tiny)
}

// multiplyAddAndScale returns a*b + c, scaled in the marked lanes as c leads away from 1, and rounded once.
func (e *expander) multiplyAddAndScale(a, b, c, marked value) value {
	p, keeping := ir.FormatOf(a), ir.Mode{Format: e.mode.Format, Rounding: e.mode.Rounding}
	shift := divisionLimitsOf[p].shift
	up, down := e.Float(a, math.Ldexp(1, shift)), e.Float(a, math.Ldexp(1, -shift))
	sum := e.MultiplyAdd(e.mode, a, b, c)
	shrunk := e.Multiply(e.mode, sum, down)
	if e.mode.Rounding == ir.ToNearest && !e.mode.Flush {
		// A denormal is rounded a second time. That goes wrong only if the first rounding made a tie.
		excess := e.Op(ir.FSub, sum, e.Op(ir.FMul, shrunk, up))
		lost := e.scaledResidual(a, b, c, sum, up)
		tie := e.Compare(e.Abs(excess), ir.Equal, math.Ldexp(1, shift-p.Bias()-int(p.Fraction())))
		sameSign := e.Not(e.Imm(ir.LtS, e.Op(ir.Xor, lost, excess), 0))
		wrong := e.Op(ir.And, e.Op(ir.And, tie, e.Compare(lost, ir.Less|ir.Greater, 0)), sameSign)
		shrunk = e.choose(wrong, e.Op(ir.FMul, e.Op(ir.FAdd, sum, excess), down), shrunk)
	}
	// A product that overflows is scaled first. Beside it, c is so small that only its sign counts.
	early := e.MultiplyAdd(keeping, e.Op(ir.FMul, a, down), b, c)
	overflowed := e.Op(ir.LeS, e.Const(a.Type, p.Infinity()-1), e.Abs(sum))
	shrunk = e.choose(e.Op(ir.And, overflowed, e.FCmp(ir.Equal, early, early)), early, shrunk)

	large := e.Compare(e.Abs(c), ir.Greater|ir.Equal|ir.Unordered, 2)
	return e.choose(marked, e.choose(large, e.Multiply(keeping, sum, up), shrunk), sum)
}

// scaledResidual is [ir.Builder.Residual] for a sum that is too small for it.
func (e *expander) scaledResidual(a, b, c, sum, up value) value {
	raised := func(x value) value { return e.Op(ir.FMul, x, up) }
	aIsSmaller := e.FCmp(ir.Less, e.Abs(a), e.Abs(b))
	return e.Residual(raised(e.choose(aIsSmaller, a, b)), e.choose(aIsSmaller, b, a), raised(c), raised(sum))
}

func (e *expander) fixQuotient(quotient, denominator, numerator value) value {
	p, sign := ir.FormatOf(quotient), e.SignOf(e.Op(ir.Xor, denominator, numerator))
	overflow, underflow := e.Imm(ir.Or, sign, p.Infinity()), sign
	if e.mode.Rounding != ir.ToNearest {
		squared := func(c uint64) value { return e.Multiply(e.mode, e.Imm(ir.Or, sign, c), e.Const(sign.Type, c)) }
		overflow, underflow = squared(p.Infinity()-1), squared(p.LeastNormal())
	}
	result := e.choose(e.Compare(e.Abs(quotient), ir.Less, math.Inf(1)), e.Op(ir.Or, e.Abs(quotient), sign), overflow)
	if e.mode.Format != ir.F16 {
		gap := e.Op(ir.Sub, e.Exponent(denominator), e.Exponent(numerator))
		result = e.choose(e.Imm(ir.LeS, gap, uint64(p.Bias())+uint64(p.Fraction())), result, underflow)
	}
	// Where an operand is zero, infinite or NaN, division gives just what is asked for.
	ordinary := func(a value) value { return e.Imm(ir.LtU, e.Imm(ir.Sub, e.Abs(a), 1), p.Infinity()-1) }
	both := e.Op(ir.And, ordinary(denominator), ordinary(numerator))
	return e.choose(both, result, e.Op(ir.FDiv, numerator, denominator))
}
