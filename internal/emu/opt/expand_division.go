package opt

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// divisionLimits are the constants of the steps of a division for one precision.
type divisionLimits struct {
	shift         int    // operands are scaled by two to this power
	hugeQuotient  uint64 // a difference of exponents
	tinyNumerator uint64 // a biased exponent
}

var divisionLimitsOf = [...]divisionLimits{ir.F32: {64, 96, 23}, ir.F64: {128, 768, 53}}

// scaleForDivision scales a, which is one of the other two, and says whether that changes their quotient.
func (e *expander) scaleForDivision(a, denominator, numerator value) (scaled, unequally value) {
	p := ir.FormatOf(a)
	limits, edge := divisionLimitsOf[p], math.Ldexp(1, p.Bias()-1)
	one, up, down := e.Float(a, 1), e.Float(a, math.Ldexp(1, limits.shift)), e.Float(a, math.Ldexp(1, -limits.shift))
	top, bottom := e.Exponent(numerator), e.Exponent(denominator)

	huge := e.Op(ir.LeS, e.I32(uint32(limits.hugeQuotient)), e.Op(ir.Sub, top, bottom))
	tiny := e.FCmp(ir.Less, e.Op(ir.FMul, e.Abs(numerator), e.Float(a, edge)), e.Abs(denominator))
	tinyReciprocal := e.Compare(e.Abs(denominator), ir.Greater, edge)
	tinyOperand := e.Op(ir.Or, e.Imm(ir.Eq, bottom, 0), e.Imm(ir.LeU, top, limits.tinyNumerator))

	both := e.choose(tinyReciprocal, down, e.choose(tinyOperand, up, one))
	forDenominator := e.choose(huge, up, e.choose(tiny, e.choose(tinyReciprocal, down, one), both))
	forNumerator := e.choose(huge, one, e.choose(tiny, e.choose(tinyReciprocal, one, up), both))
	factor := e.choose(e.Op(ir.Eq, e.Abs(a), e.Abs(denominator)), forDenominator, forNumerator)

	degenerate := e.EitherIsZero(numerator, denominator)
	return e.choose(degenerate, e.Float(a, math.NaN()), e.Op(ir.FMul, a, factor)),
		e.Op(ir.And, e.Op(ir.Or, huge, tiny), e.Not(degenerate))
}

// multiplyAddAndScale returns a*b + c, scaled in the marked lanes away from 1, and rounded once.
func (e *expander) multiplyAddAndScale(a, b, c, marked value) value {
	p := ir.FormatOf(a)
	shift := divisionLimitsOf[p].shift
	up, down := e.Float(a, math.Ldexp(1, shift)), e.Float(a, math.Ldexp(1, -shift))
	sum := e.MultiplyAdd(e.mode, a, b, c)
	shrunk := e.Multiply(e.mode, sum, down)
	if e.mode.Rounding == ir.ToNearest {
		// A denormal is rounded a second time. That goes wrong only if the first rounding made a tie.
		excess := e.Op(ir.FSub, sum, e.Op(ir.FMul, shrunk, up))
		lost := e.MultiplyAdd(e.mode, a, b, e.Op(ir.FSub, c, sum))
		tie := e.Compare(e.Abs(excess), ir.Equal, math.Ldexp(1, shift-p.Bias()-int(p.Fraction())))
		sameSign := e.Not(e.Imm(ir.LtS, e.Op(ir.Xor, lost, excess), 0))
		wrong := e.Op(ir.And, e.Op(ir.And, tie, e.Compare(lost, ir.Less|ir.Greater, 0)), sameSign)
		shrunk = e.choose(wrong, e.Op(ir.FMul, e.Op(ir.FAdd, sum, excess), down), shrunk)
	}
	large := e.Compare(e.Abs(c), ir.Greater|ir.Equal|ir.Unordered, 2)
	return e.choose(marked, e.choose(large, e.Multiply(e.mode, sum, up), shrunk), sum)
}

func (e *expander) fixQuotient(quotient, denominator, numerator value) value {
	p, sign := ir.FormatOf(quotient), e.SignOf(e.Op(ir.Xor, denominator, numerator))
	result := e.Op(ir.Or, e.Abs(quotient), sign)
	if e.mode.Format != ir.F16 {
		squared := func(c uint64) value { return e.Multiply(e.mode, e.Imm(ir.Or, sign, c), e.Const(sign.Type, c)) }
		result = e.choose(e.Compare(e.Abs(quotient), ir.Less, math.Inf(1)), result, squared(p.Infinity()-1))
		gap := e.Op(ir.Sub, e.Exponent(denominator), e.Exponent(numerator))
		result = e.choose(e.Imm(ir.LeS, gap, uint64(p.Bias())+uint64(p.Fraction())), result, squared(p.LeastNormal()))
	}
	// Where an operand is zero, infinite or NaN, division gives just what is asked for.
	ordinary := func(a value) value { return e.Imm(ir.LtU, e.Imm(ir.Sub, e.Abs(a), 1), p.Infinity()-1) }
	both := e.Op(ir.And, ordinary(denominator), ordinary(numerator))
	return e.choose(both, result, e.Op(ir.FDiv, numerator, denominator))
}
