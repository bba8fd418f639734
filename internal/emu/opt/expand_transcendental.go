package opt

import (
	"math"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// The functions that the hardware approximates. These are all within one unit in the last place.

// flushSingle is for the single-precision functions that treat denormals as zero in every mode.
func (e *expander) flushSingle(a value) value {
	if e.mode.Format != ir.F32 {
		return a
	}
	return e.flush(ir.F32, a)
}

func (e *expander) reciprocal(a value) value {
	return e.flushSingle(e.Op(ir.FDiv, e.Float(a, 1), e.flushSingle(a)))
}

func (e *expander) reciprocalRoot(a value) value {
	if e.mode.Format != ir.F32 {
		return e.Op(ir.FDiv, e.Float(a, 1), e.Op(ir.FSqrt, a))
	}
	// Taking the root last halves the error of the division. 4/a is never denormal, and it overflows just where a
	// counts as zero, but for the least normal number.
	a = e.Op(ir.MinU, a, e.Float(a, -math.MaxFloat32)) // or the root of 4/-∞ would be a number
	root := e.Op(ir.FMul, e.Op(ir.FSqrt, e.Op(ir.FDiv, e.Float(a, 4), a)), e.Float(a, 0.5))
	root = e.choose(e.Imm(ir.Eq, a, ir.F32.LeastNormal()), e.Float(a, 0x1p63), root)
	return e.choose(e.Imm(ir.LtS, a, ir.F32.Sign()|ir.F32.LeastNormal()), e.Float(a, math.Inf(-1)), root)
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

func (e *expander) polynomial(x value, coefficients []float64) value {
	last := len(coefficients) - 1
	sum := e.Float(x, coefficients[last])
	for _, c := range slices.Backward(coefficients[:last]) {
		sum = e.Op(ir.FMA, sum, x, e.Float(x, c))
	}
	return sum
}

func (e *expander) powerOfTwo(a value) value {
	const beyondRange = 200
	a = e.AtLeast(e.AtMost(a, beyondRange), -beyondRange)
	whole := e.Op(ir.FRoundEven, a)
	power := e.polynomial(e.Op(ir.FSub, a, whole), exponentialSeries)
	return e.flushSingle(e.Op(ir.FScale, power, e.Op(ir.FToS32, whole)))
}

func (e *expander) logarithm(a value) value {
	// a is m * 2^exponent, with m between √½ and √2.
	exponent := e.Imm(ir.Sar, e.Op(ir.Sub, a, e.Float(a, math.Sqrt2/2)), uint64(ir.F32.Fraction()))
	m := e.Widen(e.Op(ir.Sub, a, e.Imm(ir.Shl, exponent, uint64(ir.F32.Fraction()))))
	s := e.Op(ir.FDiv, e.Op(ir.FSub, m, e.Float(m, 1)), e.Op(ir.FAdd, m, e.Float(m, 1)))
	sum := e.Op(ir.FMA, s, e.polynomial(e.Op(ir.FMul, s, s), logarithmSeries), e.Op(ir.S32ToF64, exponent))

	normal := e.Imm(ir.LtU, e.Imm(ir.Sub, a, ir.F32.LeastNormal()), ir.F32.Infinity()-ir.F32.LeastNormal())
	special := e.choose(e.Compare(a, ir.Greater, 0), a, e.Float(a, math.NaN()))
	special = e.choose(e.Imm(ir.Eq, e.Exponent(a), 0), e.Float(a, math.Inf(-1)), special)
	return e.choose(normal, e.Op(ir.F64ToF32, sum), special)
}

// withinHalfTurn reduces an angle, in turns, exactly.
func (e *expander) withinHalfTurn(a value) value {
	return e.Widen(e.Op(ir.FSub, a, e.Op(ir.FRoundEven, a)))
}

func (e *expander) sineWithinQuarterTurn(x value) value {
	return e.Op(ir.F64ToF32, e.Op(ir.FMul, x, e.polynomial(e.Op(ir.FMul, x, x), sineSeries)))
}

func (e *expander) sine(a value) value {
	x := e.withinHalfTurn(a)
	mirrored := e.Op(ir.FSub, e.Op(ir.Or, e.SignOf(x), e.Float(x, 0.5)), x)
	result := e.sineWithinQuarterTurn(e.choose(e.Compare(e.Abs(x), ir.Greater, 0.25), mirrored, x))
	return e.choose(e.Compare(a, ir.Equal, 0), a, result)
}

func (e *expander) cosine(a value) value {
	x := e.Abs(e.withinHalfTurn(a))
	return e.sineWithinQuarterTurn(e.Op(ir.FSub, e.Float(x, 0.25), x))
}
