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

// Minimax polynomials in singles, lowest power first. Each is within a tenth of a unit in the last place.
var (
	// 2^x for |x| <= 1/2.
	exponentialTerms = []float64{1, 0.6931472, 0.24022648, 0.0555036, 0.009618506, 0.0013390806, 0.00015326463}
	// log2(1+x)/x for 1+x from √½ to √2, less the single that is nearest to its value at 0.
	logarithmTerms = []float64{
		1.9200582e-08, -0.72134733, 0.48089823, -0.36069867, 0.28856954, -0.23956595, 0.2045236, -0.19144084, 0.18686111,
		-0.109843455,
	}
	// sin(πx/2)/x, less the same, and cos(πx/2). Both are in x², for |x| <= 1/2.
	sineTerms   = []float64{-4.853948e-08, -0.6459635, 0.07968035, -0.0046025035}
	cosineTerms = []float64{1, -1.2337005, 0.25366852, -0.020855254, 0.0008935732}
)

// wholeBias rounds a small single that it is added to, and leaves the integer in the low bits of the sum.
const wholeBias = 0x1.8p23

func (e *expander) polynomial(x value, coefficients []float64) value {
	last := len(coefficients) - 1
	sum := e.Float(x, coefficients[last])
	for _, c := range slices.Backward(coefficients[:last]) {
		sum = e.Op(ir.FMA, sum, x, e.Float(x, c))
	}
	return sum
}

// timesSum returns x × (large + small), and rounds only the small product by itself.
func (e *expander) timesSum(x value, large float64, small value) value {
	return e.Op(ir.FMA, x, e.Float(x, large), e.Op(ir.FMul, x, small))
}

func (e *expander) powerOfTwo(a value) value {
	biased := e.Op(ir.FAdd, a, e.Float(a, wholeBias))
	fraction := e.Op(ir.FSub, a, e.Op(ir.FSub, biased, e.Float(a, wholeBias)))
	power := e.Op(ir.Add, e.polynomial(fraction, exponentialTerms), e.Imm(ir.Shl, biased, uint64(ir.F32.Fraction())))
	power = e.choose(e.Compare(a, ir.Less, 128), power, e.Op(ir.FAdd, a, e.Float(a, math.Inf(1))))
	return e.choose(e.Compare(a, ir.Less, -126), e.I32(0), power)
}

func (e *expander) logarithm(a value) value {
	// a is (1+x) × 2^exponent.
	exponent := e.Imm(ir.Sar, e.Op(ir.Sub, a, e.Float(a, math.Sqrt2/2)), uint64(ir.F32.Fraction()))
	x := e.Op(ir.FSub, e.Op(ir.Sub, a, e.Imm(ir.Shl, exponent, uint64(ir.F32.Fraction()))), e.Float(a, 1))
	sum := e.Op(ir.FAdd, e.timesSum(x, math.Log2E, e.polynomial(x, logarithmTerms)), e.Op(ir.S32ToF32, exponent))

	normal := e.Imm(ir.LtU, e.Imm(ir.Sub, a, ir.F32.LeastNormal()), ir.F32.Infinity()-ir.F32.LeastNormal())
	special := e.choose(e.Compare(a, ir.Greater, 0), a, e.Float(a, math.NaN()))
	special = e.choose(e.Imm(ir.Eq, e.Exponent(a), 0), e.Float(a, math.Inf(-1)), special)
	return e.choose(normal, sum, special)
}

// sineAhead returns the sine of an angle in turns, plus some quarter turns. Its zeros are positive.
func (e *expander) sineAhead(a value, quarters uint64) value {
	turns, four := e.Op(ir.FSub, a, e.Op(ir.FRoundEven, a)), e.Float(a, 4)
	biased := e.Op(ir.FMA, turns, four, e.Float(a, wholeBias))
	x := e.Op(ir.FMA, turns, four, e.Op(ir.FSub, e.Float(a, wholeBias), biased)) // All this is exact.
	squared, quadrant := e.Op(ir.FMul, x, x), e.Imm(ir.Add, biased, quarters)
	magnitude := e.choose(e.Imm(ir.Eq, e.Imm(ir.And, quadrant, 1), 0),
		e.timesSum(x, math.Pi/2, e.polynomial(squared, sineTerms)), e.polynomial(squared, cosineTerms))
	sign := e.Op(ir.Or, e.SignOf(e.Imm(ir.Shl, quadrant, 30)), e.Float(a, 1))
	return e.Op(ir.FMA, magnitude, sign, e.I32(0))
}

func (e *expander) sine(a value) value {
	return e.choose(e.Compare(a, ir.Equal, 0), a, e.sineAhead(a, 0))
}

func (e *expander) cosine(a value) value { return e.sineAhead(a, 1) }
