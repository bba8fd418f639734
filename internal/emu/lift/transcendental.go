package lift

import (
	"math"
	"math/big"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// The functions that the hardware approximates. These are all within one unit in the last place.

// flushSingle is for the single-precision functions that treat denormals as zero in every mode.
func (l *lifter) flushSingle(a value) value {
	if l.precision != single {
		return a
	}
	return l.flush(single, a)
}

func reciprocal(l *lifter, a, _, _ value) value {
	return l.flushSingle(l.Op(ir.FDiv, l.float(a, 1), l.flushSingle(a)))
}

func squareRoot(l *lifter, a, _, _ value) value { return l.Op(ir.FSqrt, l.flushSingle(a)) }

func reciprocalRoot(l *lifter, a, _, _ value) value {
	if l.precision != single {
		return l.Op(ir.FDiv, l.float(a, 1), l.Op(ir.FSqrt, a))
	}
	// Taking the root last halves the error of the division. 4/a is never denormal, and it overflows just where a
	// counts as zero, but for the least normal number.
	a = l.Op(ir.MinU, a, l.float(a, -math.MaxFloat32)) // or the root of 4/-∞ would be a number
	root := l.Op(ir.FMul, l.Op(ir.FSqrt, l.Op(ir.FDiv, l.float(a, 4), a)), l.float(a, 0.5))
	root = l.choose(l.Imm(ir.Eq, a, single.leastNormal()), l.float(a, 0x1p63), root)
	return l.choose(l.Imm(ir.LtS, a, single.sign()|single.leastNormal()), l.float(a, math.Inf(-1)), root)
}

// series returns the first n coefficients of a power series, each made from the one before.
func series(n int, first float64, ratio func(k float64) float64) []float64 {
	coefficients := []float64{first}
	for k := 1; k < n; k++ {
		coefficients = append(coefficients, coefficients[k-1]*ratio(float64(k)))
	}
	return coefficients
}

var (
	// 2^x for |x| <= 1/2.
	exponentialSeries = series(8, 1, func(k float64) float64 { return math.Ln2 / k })
	// log2((1+s)/(1-s))/s in s², for |s| < 0.18.
	logarithmSeries = series(5, 2/math.Ln2, func(k float64) float64 { return (2*k - 1) / (2*k + 1) })
	// sin(2πx)/x in x², for |x| <= 1/4.
	sineSeries = series(7, 2*math.Pi, func(k float64) float64 { return -4 * math.Pi * math.Pi / (2 * k * (2*k + 1)) })
)

func (l *lifter) polynomial(x value, coefficients []float64) value {
	last := len(coefficients) - 1
	sum := l.float(x, coefficients[last])
	for _, c := range slices.Backward(coefficients[:last]) {
		sum = l.Op(ir.FMA, sum, x, l.float(x, c))
	}
	return sum
}

func powerOfTwo(l *lifter, a, _, _ value) value {
	const beyondRange = 200
	a = l.atLeast(l.atMost(a, beyondRange), -beyondRange)
	whole := l.Op(ir.FRoundEven, a)
	power := l.polynomial(l.Op(ir.FSub, a, whole), exponentialSeries)
	return l.flushSingle(l.Op(ir.FScale, power, l.Op(ir.FToS32, whole)))
}

func logarithm(l *lifter, a, _, _ value) value {
	// a is m * 2^exponent, with m between √½ and √2.
	exponent := l.Imm(ir.Sar, l.sub(a, l.float(a, math.Sqrt2/2)), uint64(single.fraction))
	m := l.widened(l.sub(a, l.shl(exponent, single.fraction)))
	s := l.Op(ir.FDiv, l.Op(ir.FSub, m, l.float(m, 1)), l.Op(ir.FAdd, m, l.float(m, 1)))
	sum := l.Op(ir.FMA, s, l.polynomial(l.Op(ir.FMul, s, s), logarithmSeries), l.Op(ir.S32ToF64, exponent))

	normal := l.Imm(ir.LtU, l.Imm(ir.Sub, a, single.leastNormal()), single.infinity()-single.leastNormal())
	special := l.choose(l.is(a, ir.Greater, 0), a, l.float(a, math.NaN()))
	special = l.choose(l.isZero(l.exponent(a)), l.float(a, math.Inf(-1)), special)
	return l.choose(normal, l.Op(ir.F64ToF32, sum), special)
}

// withinHalfTurn reduces an angle, in turns, exactly.
func (l *lifter) withinHalfTurn(a value) value {
	return l.widened(l.Op(ir.FSub, a, l.Op(ir.FRoundEven, a)))
}

func (l *lifter) sineWithinQuarterTurn(x value) value {
	return l.Op(ir.F64ToF32, l.Op(ir.FMul, x, l.polynomial(l.Op(ir.FMul, x, x), sineSeries)))
}

func sine(l *lifter, a, _, _ value) value {
	x := l.withinHalfTurn(a)
	mirrored := l.Op(ir.FSub, l.or(l.signOf(x), l.float(x, 0.5)), x)
	result := l.sineWithinQuarterTurn(l.choose(l.is(l.magnitude(x), ir.Greater, 0.25), mirrored, x))
	return l.choose(l.is(a, ir.Equal, 0), a, result)
}

func cosine(l *lifter, a, _, _ value) value {
	x := l.magnitude(l.withinHalfTurn(a))
	return l.sineWithinQuarterTurn(l.Op(ir.FSub, l.float(x, 0.25), x))
}

// twoOverPiBits is how many bits of 2/π the hardware holds.
const twoOverPiBits = 1201

var twoOverPi = sync.OnceValue(func() *big.Int {
	const bits = twoOverPiBits + 64
	// π/2 = 1 + 1/3 (1 + 2/5 (1 + 3/7 (1 + ...))), which gains a bit a term.
	one, halfPi := new(big.Int).Lsh(big.NewInt(1), bits), new(big.Int)
	for k := int64(bits); k > 0; k-- {
		halfPi.Mul(halfPi, big.NewInt(k)).Quo(halfPi, big.NewInt(2*k+1)).Add(halfPi, one)
	}
	return one.Lsh(one, twoOverPiBits).Quo(one, halfPi)
})

// twoOverPiSegment returns 53 bits of 2/π, from those that matter to the reduction of an angle.
var twoOverPiSegment = &ir.LaneFunc{Name: "trigpreop", Result: ir.I64, Apply: func(angle, index, _ uint64) uint64 {
	const segmentBits, firstShifted, firstScaled, boost = 53, 1077, 1968, 128
	exponent := int(angle >> double.fraction & 0x7ff)
	end := int(index&31+1)*segmentBits + max(exponent-firstShifted, 0)
	var segment uint64
	for at := twoOverPiBits - end + segmentBits - 1; at >= twoOverPiBits-end; at-- {
		if segment <<= 1; at >= 0 {
			segment |= uint64(twoOverPi().Bit(at))
		}
	}
	if exponent >= firstScaled {
		end -= boost
	}
	lost := max(end-(double.bias()+int(double.fraction)-1), 0) // a denormal is truncated
	return math.Float64bits(math.Ldexp(float64(segment>>lost), lost-end))
}}
