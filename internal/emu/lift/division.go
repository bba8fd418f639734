package lift

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// Compilers divide in steps: v_div_scale moves both operands away from the ends of the range, multiply-adds refine
// a reciprocal, v_div_fmas takes the last step and undoes the scaling, and v_div_fixup deals with special operands.

// divisionLimits are the constants of those steps for one precision.
type divisionLimits struct {
	shift         int    // operands are scaled by two to this power
	hugeQuotient  uint64 // a difference of exponents
	tinyNumerator uint64 // a biased exponent
}

var divisionLimitsOf = map[*precision]divisionLimits{single: {64, 96, 23}, double: {128, 768, 53}}

func scalingForDivision(n number) meaning {
	return func(l *lifter) {
		a, denominator, numerator := l.fromBits(n, l.source(0)), l.fromBits(n, l.source(1)), l.fromBits(n, l.source(2))
		scaled, unequally := l.scaleForDivision(a, denominator, numerator)
		l.write(l.toBits(n, scaled))
		l.writeMask(l.in.SDst, unequally)
	}
}

// scaleForDivision scales a, which is one of the other two, and says whether that changes their quotient.
func (l *lifter) scaleForDivision(a, denominator, numerator value) (scaled, unequally value) {
	p := precisionOf(a)
	limits, edge := divisionLimitsOf[p], math.Ldexp(1, p.bias()-1)
	one, up, down := l.float(a, 1), l.float(a, math.Ldexp(1, limits.shift)), l.float(a, math.Ldexp(1, -limits.shift))
	top, bottom := l.exponent(numerator), l.exponent(denominator)

	huge := l.Op(ir.LeS, l.I32(uint32(limits.hugeQuotient)), l.sub(top, bottom))
	tiny := l.FCmp(ir.Less, l.Op(ir.FMul, l.magnitude(numerator), l.float(a, edge)), l.magnitude(denominator))
	tinyReciprocal := l.is(l.magnitude(denominator), ir.Greater, edge)
	tinyOperand := l.or(l.isZero(bottom), l.Imm(ir.LeU, top, limits.tinyNumerator))

	both := l.choose(tinyReciprocal, down, l.choose(tinyOperand, up, one))
	forDenominator := l.choose(huge, up, l.choose(tiny, l.choose(tinyReciprocal, down, one), both))
	forNumerator := l.choose(huge, one, l.choose(tiny, l.choose(tinyReciprocal, one, up), both))
	factor := l.choose(l.Op(ir.Eq, l.magnitude(a), l.magnitude(denominator)), forDenominator, forNumerator)

	degenerate := l.eitherIsZero(numerator, denominator)
	return l.choose(degenerate, l.float(a, math.NaN()), l.Op(ir.FMul, a, factor)),
		l.and(l.or(huge, tiny), l.Not(degenerate))
}

func finishQuotient(l *lifter, a, b, c value) value {
	return l.multiplyAddAndScale(a, b, c, l.readMask(l.maskOperand(isa.VCC)))
}

// multiplyAddAndScale returns a*b + c, scaled in the marked lanes away from 1, and rounded once.
func (l *lifter) multiplyAddAndScale(a, b, c, marked value) value {
	p := precisionOf(a)
	shift := divisionLimitsOf[p].shift
	up, down := l.float(a, math.Ldexp(1, shift)), l.float(a, math.Ldexp(1, -shift))
	sum := fusedMultiplyAdd(l, a, b, c)
	shrunk := floatMultiply(l, sum, down, nil)
	if l.rounding() == toNearest {
		// A denormal is rounded a second time. That goes wrong only if the first rounding made a tie.
		excess := l.Op(ir.FSub, sum, l.Op(ir.FMul, shrunk, up))
		lost := fusedMultiplyAdd(l, a, b, l.Op(ir.FSub, c, sum))
		tie := l.is(l.magnitude(excess), ir.Equal, math.Ldexp(1, shift-p.bias()-int(p.fraction)))
		wrong := l.and(l.and(tie, l.is(lost, ir.Less|ir.Greater, 0)), l.Not(l.isNegative(l.xor(lost, excess))))
		shrunk = l.choose(wrong, l.Op(ir.FMul, l.Op(ir.FAdd, sum, excess), down), shrunk)
	}
	large := l.is(l.magnitude(c), ir.Greater|ir.Equal|ir.Unordered, 2)
	return l.choose(marked, l.choose(large, floatMultiply(l, sum, up, nil), shrunk), sum)
}

func fixQuotient(l *lifter, quotient, denominator, numerator value) value {
	if l.isUsualDivision(quotient, denominator, numerator) {
		return l.Op(ir.FDiv, numerator, denominator)
	}
	p, sign := precisionOf(quotient), l.signOf(l.xor(denominator, numerator))
	result := l.or(l.magnitude(quotient), sign)
	if l.precision != half {
		squared := func(c uint64) value { return floatMultiply(l, l.Imm(ir.Or, sign, c), l.like(sign, c), nil) }
		result = l.choose(l.is(l.magnitude(quotient), ir.Less, math.Inf(1)), result, squared(p.infinity()-1))
		gap := l.sub(l.exponent(denominator), l.exponent(numerator))
		result = l.choose(l.Imm(ir.LeS, gap, uint64(p.bias())+uint64(p.fraction)), result, squared(p.leastNormal()))
	}
	// Where an operand is zero, infinite or NaN, division gives just what is asked for.
	ordinary := func(a value) value { return l.Imm(ir.LtU, l.plus(l.magnitude(a), -1), p.infinity()-1) }
	return l.choose(l.and(ordinary(denominator), ordinary(numerator)), result, l.Op(ir.FDiv, numerator, denominator))
}

// isUsualDivision reports whether a quotient was made by the steps that give the correctly rounded one. It takes those
// steps again, and the builder hands back the same value if it has seen them.
func (l *lifter) isUsualDivision(quotient, denominator, numerator value) bool {
	p := l.precision
	if p == half || quotient.Op != ir.Select || l.rounding() != toNearest ||
		l.mode.flushesInputs(p) || l.mode.flushesResults(p) {
		return false
	}
	d, _ := l.scaleForDivision(denominator, denominator, numerator)
	n, marked := l.scaleForDivision(numerator, denominator, numerator)
	residue := func(of, q value) value { return fusedMultiplyAdd(l, l.negate(d), q, of) }
	r := reciprocal(l, d, nil, nil)
	if r = fusedMultiplyAdd(l, residue(l.float(d, 1), r), r, r); p == double {
		r = fusedMultiplyAdd(l, residue(l.float(d, 1), r), r, r)
	}
	q := l.Op(ir.FMul, n, r)
	if p == single {
		q = fusedMultiplyAdd(l, residue(n, q), r, q)
	}
	return quotient == l.multiplyAddAndScale(residue(n, q), r, q, marked)
}
