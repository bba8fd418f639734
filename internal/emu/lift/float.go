package lift

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

var floatNumbers = map[string]number{"f16": f16, "f32": f32, "f64": f64}

// floatFormulas serve every precision, and packed halves, by the middle of their mnemonics.
var floatFormulas = map[string]formula{
	"add": floatAdd, "sub": floatSubtract, "subrev": reversed(floatSubtract), "mul": floatMultiply,
	"fma": fusedMultiplyAdd, "fmamk": fusedMultiplyAdd, "fmaak": fusedMultiplyAdd,
	"mul_legacy": legacyMultiply, "fma_legacy": legacyMultiplyAdd, "mullit": multiplyForLighting,
	"floor": unary(ir.FFloor), "ceil": unary(ir.FCeil), "trunc": unary(ir.FTrunc), "rndne": unary(ir.FRoundEven),
	"fract": fraction, "frexp_mant": mantissa, "div_fixup": fixQuotient,
	"rcp": approximating(ir.FRcp), "rcp_iflag": approximating(ir.FRcp), "rsq": approximating(ir.FRsqrt),
	"sqrt": squareRoot, "exp": approximating(ir.FExp2), "log": approximating(ir.FLog2),
	"sin": approximating(ir.FSin), "cos": approximating(ir.FCos),
	"cubeid": cubeFace, "cubesc": cubeS, "cubetc": cubeT, "cubema": cubeMajorAxis,
}

func floatEmitters() table {
	t := table{
		isa.VFmacF16:       accumulating(isa.F16, vector(fusedMultiplyAdd, f16)),
		isa.VFmacF32:       accumulating(isa.F32, vector(fusedMultiplyAdd, f32)),
		isa.VPkFmacF16:     accumulating(isa.PackedF16, vector(fusedMultiplyAdd, f16)),
		isa.VFmacLegacyF32: accumulating(isa.F32, vector(legacyMultiplyAdd, f32)),
		isa.VFmacF64:       accumulating(isa.F64, vector(fusedMultiplyAdd, f64)),
		isa.VMadLegacyF32:  multiplyingThenAdding(legacyMultiply, f32),

		isa.VFmaMixF32:   func(l *lifter) { l.write(l.toBits(f32, l.mixedMultiplyAdd())) },
		isa.VFmaMixloF16: mixedToHalf(0),
		isa.VFmaMixhiF16: mixedToHalf(16),

		isa.VLdexpF16:       vector(scaleByPower, f16, f16, i16),
		isa.VLdexpF32:       vector(scaleByPower, f32, f32, i32),
		isa.VLdexpF64:       vector(scaleByPower, f64, f64, i32),
		isa.VFrexpExpI16F16: vector(binaryExponent, i16, f16),
		isa.VFrexpExpI32F32: vector(binaryExponent, i32, f32),
		isa.VFrexpExpI32F64: vector(binaryExponent, i32, f64),

		isa.VDivScaleF32:  scalingForDivision(f32),
		isa.VDivScaleF64:  scalingForDivision(f64),
		isa.VDivFmasF32:   vector(finishQuotient, f32, bits),
		isa.VDivFmasF64:   vector(finishQuotient, f64, bits),
		isa.VTrigPreopF64: vector(applying(ir.TwoOverPiSegment), f64, f64, u32),
	}
	for suffix, n := range floatNumbers {
		for name, f := range floatFormulas {
			t.define("v_"+name+"_"+suffix, vector(f, n))
			t.define("v_pk_"+name+"_"+suffix, vector(f, n))
		}
		unfused := multiplyingThenAdding(floatMultiply, n)
		for _, name := range []string{"mad", "madmk", "madak"} {
			t.define("v_"+name+"_"+suffix, unfused)
		}
		least, most := extreme(ir.FMin), extreme(ir.FMax)
		n.signals = true
		t.defineOrdering(suffix, n, least, most, floatMedian(least, most))
	}
	t[isa.VMacF16], t[isa.VMacF32] = accumulating(isa.F16, t[isa.VMadF16]), accumulating(isa.F32, t[isa.VMadF32])
	// These are legacy only in how they write their register, or in how closely the hardware approximates.
	t[isa.VMadLegacyF16], t[isa.VFmaLegacyF16] = t[isa.VMadF16], t[isa.VFmaF16]
	t[isa.VDivFixupLegacyF16] = t[isa.VDivFixupF16]
	t[isa.VExpLegacyF32], t[isa.VLogLegacyF32] = t[isa.VExpF32], t[isa.VLogF32]
	return t
}

// multiplyingThenAdding rounds twice, and knows no denormals whatever the mode.
func multiplyingThenAdding(multiply formula, n number) emitter {
	m := vector(func(l *lifter, a, b, c value) value {
		product := multiply(l, a, b, nil)
		if n.float == half {
			product = l.toHalf(product)
		}
		return floatAdd(l, l.floatInput(n.float, product), c, nil)
	}, n)
	return func(l *lifter) {
		defer func(was mode) { l.mode = was }(l.mode)
		l.mode &^= denormalBits
		m(l)
	}
}

// extreme is a minimum or a maximum. Outside IEEE mode, a signalling NaN is ignored like any other.
func extreme(op ir.Op) formula {
	return func(l *lifter, a, b, _ value) value {
		if l.mode&ieee == 0 {
			a, b = l.choose(l.isNaN(a), b, a), l.choose(l.isNaN(b), a, b)
		}
		return l.Op(op, a, b)
	}
}

func floatMedian(least, most formula) formula {
	return func(l *lifter, a, b, c value) value {
		anyNaN := l.or(l.FCmp(ir.Unordered, a, b), l.isNaN(c))
		return l.choose(anyNaN, chained(least, least)(l, a, b, c), median(least, most)(l, a, b, c))
	}
}

// The legacy operations take zero times anything for zero.

func legacyMultiply(l *lifter, a, b, _ value) value {
	return l.choose(l.EitherIsZero(a, b), l.Float(a, 0), floatMultiply(l, a, b, nil))
}

func legacyMultiplyAdd(l *lifter, a, b, c value) value {
	return l.choose(l.EitherIsZero(a, b), c, fusedMultiplyAdd(l, a, b, c))
}

func multiplyForLighting(l *lifter, a, b, c value) value {
	lit := l.and(l.Compare(b, ir.Greater, -math.MaxFloat32), l.Compare(c, ir.Greater, 0))
	return l.choose(lit, legacyMultiply(l, a, b, nil), l.Float(a, -math.MaxFloat32))
}

// fraction stays below 1, where rounding would take a tiny negative number there.
func fraction(l *lifter, a, _, _ value) value {
	return l.AtMost(floatSubtract(l, a, l.Op(ir.FFloor, a), nil), 1-math.Ldexp(1, -int(l.precision.Fraction())-1))
}

// normalise splits a float into a mantissa in [0.5, 1) and an exponent. Both are right only where it is ordinary:
// finite and not zero.
func (l *lifter) normalise(a value) (mantissa, exponent, ordinary value) {
	const boost = 64
	p := ir.FormatOf(a)
	ordinary = l.Imm(ir.LtU, l.plus(l.Abs(a), -1), p.Infinity()-1)
	denormal := l.isZero(l.Imm(ir.And, a, p.Infinity()))
	a = l.choose(denormal, l.Op(ir.FMul, a, l.Float(a, 1<<boost)), a)
	exponent = l.plus(l.sub(l.Exponent(a), l.zeroUnless(denormal, l.I32(boost))), 1-p.Bias())
	return l.or(l.Imm(ir.And, a, ^p.Infinity()), l.Float(a, 0.5)), exponent, ordinary
}

func mantissa(l *lifter, a, _, _ value) value {
	m, _, ordinary := l.normalise(a)
	return l.choose(ordinary, m, a)
}

func binaryExponent(l *lifter, a, _, _ value) value {
	_, e, ordinary := l.normalise(a)
	return l.zeroUnless(ordinary, e)
}

// mixedMultiplyAdd works in single precision, on sources of either.
func (l *lifter) mixedMultiplyAdd() value {
	var sources [3]value
	for i := range sources {
		n := f16
		if l.in.OpSelHi>>i&1 == 0 {
			n, l.in.Src[i].Type = f32, isa.F32
		}
		sources[i] = l.fromBits(n, l.source(i))
	}
	l.precision = single
	return fusedMultiplyAdd(l, sources[0], sources[1], sources[2])
}

func mixedToHalf(low uint) emitter {
	return func(l *lifter) {
		result := l.mixedMultiplyAdd()
		l.precision = half
		l.write(l.insert(l.read(l.in.Dst), l.toBits(f16, rounded(l, result, nil, nil)), low, 16))
	}
}

// byMajorAxis picks one of three values by the coordinate of a direction that has the largest magnitude.
func (l *lifter) byMajorAxis(x, y, z, forX, forY, forZ value) value {
	reaches := func(a, b value) value { return l.FCmp(ir.Greater|ir.Equal, l.Abs(a), l.Abs(b)) }
	return l.choose(l.and(reaches(z, x), reaches(z, y)), forZ, l.choose(reaches(y, x), forY, forX))
}

// flippedBy negates a if b is less than zero.
func (l *lifter) flippedBy(a, b value) value { return l.choose(l.Compare(b, ir.Less, 0), l.Neg(a), a) }

func cubeFace(l *lifter, x, y, z value) value {
	face := func(a value, id float64) value {
		return l.choose(l.Compare(a, ir.Less, 0), l.Float(a, id+1), l.Float(a, id))
	}
	return l.byMajorAxis(x, y, z, face(x, 0), face(y, 2), face(z, 4))
}

func cubeS(l *lifter, x, y, z value) value {
	return l.byMajorAxis(x, y, z, l.flippedBy(l.Neg(z), x), x, l.flippedBy(x, z))
}

func cubeT(l *lifter, x, y, z value) value {
	return l.byMajorAxis(x, y, z, l.Neg(y), l.flippedBy(z, y), l.Neg(y))
}

func cubeMajorAxis(l *lifter, x, y, z value) value {
	return floatMultiply(l, l.byMajorAxis(x, y, z, x, y, z), l.Float(x, 2), nil)
}
