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
	"mul_legacy": legacyMultiply, "mullit": multiplyForLighting,
	"floor": unary(ir.FFloor), "ceil": unary(ir.FCeil), "trunc": unary(ir.FTrunc), "rndne": unary(ir.FRoundEven),
	"fract": fraction, "frexp_mant": mantissa,
}

var transcendentalFormulas = map[string]formula{
	"rcp": approximating(ir.FRcp), "rcp_iflag": approximating(ir.FRcp), "rsq": approximating(ir.FRsqrt),
	"sqrt": squareRoot, "exp": approximating(ir.FExp2), "log": approximating(ir.FLog2),
	"sin": approximating(ir.FSin), "cos": approximating(ir.FCos),
}

func floatEmitters() table {
	legacyFMA := overriding(denormalBits, vector(legacyMultiplyAdd, f32))
	t := table{
		isa.VFmacF16:       accumulating(isa.F16, vector(fusedMultiplyAdd, f16)),
		isa.VFmacF32:       accumulating(isa.F32, vector(fusedMultiplyAdd, f32)),
		isa.VPkFmacF16:     accumulating(isa.PackedF16, vector(fusedMultiplyAdd, f16)),
		isa.VFmacLegacyF32: accumulating(isa.F32, legacyFMA),
		isa.VFmaLegacyF32:  legacyFMA,
		isa.VFmacF64:       accumulating(isa.F64, vector(fusedMultiplyAdd, f64)),
		isa.VMadLegacyF32:  multiplyingThenAdding(legacyMultiply, f32),

		isa.VFmaMixF32:   mixedToSingle,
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
		isa.VDivFmasF32:   vector(finishQuotient, f32, f32.keepingDenormals()),
		isa.VDivFmasF64:   vector(finishQuotient, f64, f64.keepingDenormals()),
		isa.VTrigPreopF64: vector(applying(ir.TwoOverPiSegment), f64, f64, u32),

		isa.VCubeidF32: onDirection(cubeFace),
		isa.VCubescF32: onDirection(cubeS),
		isa.VCubetcF32: onDirection(cubeT),
		isa.VCubemaF32: onDirection(cubeMajorAxis),
	}
	for suffix, n := range floatNumbers {
		for name, f := range floatFormulas {
			t.define("v_"+name+"_"+suffix, vector(f, n))
			t.define("v_pk_"+name+"_"+suffix, vector(f, n))
		}
		for name, f := range transcendentalFormulas {
			t.define("v_"+name+"_"+suffix, ofTranscendental(f, n))
		}
		t.define("v_div_fixup_"+suffix, vector(fixQuotient, n.keepingDenormals(), n.keepingDenormals(), n))
		unfused := multiplyingThenAdding(floatMultiply, n)
		for _, name := range []string{"mad", "madmk", "madak"} {
			t.define("v_"+name+"_"+suffix, unfused)
		}
		least, most := extreme(ir.FMin), extreme(ir.FMax)
		n.signals = true
		t.defineOrdering(suffix, n, least, most, floatMedian(least, most))
		t.defineOrdering("num_"+suffix, n, least, most, floatMedian(least, most)) // where there is no IEEE mode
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
	return overriding(denormalBits, vector(func(l *lifter, a, b, c value) value {
		product := multiply(l, a, b, nil)
		if n.float == half {
			product = l.toHalf(l.flushResult(half, product))
		}
		return floatAdd(l, l.floatInput(n.float, product), c, nil)
	}, n))
}

// extreme is a minimum or a maximum. Outside IEEE mode, a signalling NaN is ignored like any other.
func extreme(op ir.Op) formula {
	return func(l *lifter, a, b, _ value) value {
		if !l.inIEEEMode() {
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
	factors := l.Not(l.EitherIsZero(a, b))
	return fusedMultiplyAdd(l, l.zeroUnless(factors, a), l.zeroUnless(factors, b), c)
}

func multiplyForLighting(l *lifter, a, b, c value) value {
	lit := l.and(l.Compare(b, ir.Greater, -math.MaxFloat32), l.Compare(c, ir.Greater, 0))
	return l.choose(lit, legacyMultiply(l, a, b, nil), l.Float(a, -math.MaxFloat32))
}

// fraction stays below 1, where rounding would take a tiny negative number there. It is never -0.
func fraction(l *lifter, a, _, _ value) value {
	rest := floatSubtract(l, a, l.Op(ir.FFloor, a), nil)
	if l.rounding() == ir.Downward {
		rest = l.Abs(rest)
	}
	return l.AtMost(rest, 1-math.Ldexp(1, -int(l.precision.Fraction())-1))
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

// mixedSources returns as singles three sources that are each a single or a half.
func (l *lifter) mixedSources() (a, b, c value) {
	source := func(i int) value {
		n := f16
		if l.in.OpSelHi>>i&1 == 0 {
			n, l.in.Src[i].Type = f32, isa.F32
		}
		return l.fromBits(n, l.source(i))
	}
	return source(0), source(1), source(2)
}

func mixedToSingle(l *lifter) {
	a, b, c := l.mixedSources()
	l.write(l.toBits(f32, l.MultiplyAdd(l.modeOf(single), a, b, c)))
}

// mixedToHalf rounds only once, straight to a half.
func mixedToHalf(low uint) emitter {
	const bothFactors = 0b11
	return func(l *lifter) {
		a, b, c := l.mixedSources()
		var sum value
		if m := l.modeOf(half); m.Rounding != ir.ToNearest || l.in.OpSelHi&bothFactors == bothFactors {
			sum = l.MultiplyAdd(m, a, b, c)
		} else {
			sum = l.MultiplyAddToOdd(a, b, c)
		}
		l.write(l.insert(l.read(l.in.Dst), l.toBits(f16, l.limitOverflow(half, sum, a, b, c)), low, 16))
	}
}
