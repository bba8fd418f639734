package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// Compilers divide in steps: v_div_scale moves both operands away from the ends of the range, multiply-adds refine
// a reciprocal, v_div_fmas takes the last step and undoes the scaling, and v_div_fixup deals with special operands.

func scalingForDivision(n number) emitter {
	return func(l *lifter) {
		a, denominator, numerator := l.fromBits(n, l.source(0)), l.fromBits(n, l.source(1)), l.fromBits(n, l.source(2))
		scaled, rescale := l.scaleForDivision(a, denominator, numerator)
		l.write(l.toBits(n, scaled))
		l.writeMask(l.in.SDst, rescale)
	}
}

// scaleForDivision scales a, which is one of the other two, and says whether that changes their quotient.
func (l *lifter) scaleForDivision(a, denominator, numerator value) (scaled, rescale value) {
	both := l.Compound(ir.FDivScale, ir.Mode{Format: ir.FormatOf(a)}, a, denominator, numerator)
	return l.Extract(both, 0), l.Extract(both, 1)
}

func finishQuotient(l *lifter, a, b, c value) value {
	return l.Compound(ir.FDivFMA, l.floatMode(), a, b, c, l.readMask(l.maskOperand(isa.VCC)))
}

func fixQuotient(l *lifter, quotient, denominator, numerator value) value {
	if l.isUsualDivision(quotient, denominator, numerator) {
		return l.Op(ir.FDiv, numerator, denominator)
	}
	return l.Compound(ir.FDivFixup, l.floatMode(), quotient, denominator, numerator)
}

// isUsualDivision reports whether a quotient was made by the steps that give the correctly rounded one. It takes those
// steps again, and the builder hands back the same value if it has seen them.
func (l *lifter) isUsualDivision(quotient, denominator, numerator value) bool {
	p := l.precision
	if p == half || quotient.Op != ir.FDivFMA || l.rounding() != ir.ToNearest ||
		l.mode.flushesInputs(p) || l.flushesResults(p) {
		return false
	}
	d, _ := l.scaleForDivision(denominator, denominator, numerator)
	n, rescale := l.scaleForDivision(numerator, denominator, numerator)
	residue := func(of, q value) value { return fusedMultiplyAdd(l, l.Neg(d), q, of) }
	r := approximating(ir.FRcp)(l, d, nil, nil)
	if r = fusedMultiplyAdd(l, residue(l.Float(d, 1), r), r, r); p == double {
		r = fusedMultiplyAdd(l, residue(l.Float(d, 1), r), r, r)
	}
	q := l.Op(ir.FMul, n, r)
	if p == single {
		q = fusedMultiplyAdd(l, residue(n, q), r, q)
	}
	return quotient == l.Compound(ir.FDivFMA, l.floatMode(), residue(n, q), r, q, rescale)
}
