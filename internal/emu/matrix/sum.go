package matrix

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

type value = *ir.Value

// summer builds the steps of dot products.
type summer struct {
	*ir.Builder
	ir.Arithmetic
}

// factor is an element of A or B, in the parts that its summation needs. The others are nil.
type factor [3]value

// The parts of a factor.
const (
	whole       = iota // the number, as a single, a double, or two integers of 16 bits
	significand        // the number times 2^-exponent, if products of its format can leave the range of singles
	exponent           // as the format encodes it, so a denormal has the least; noExponent for zero
)

// noExponent is below that of any product, whatever is added to it.
const noExponent = -1 << 12

// terms are the operands of one step: c + scale × (a₀b₀ + a₁b₁ + …).
type terms struct {
	a, b  []factor
	c     value
	scale factor // an exponent, and a whole that is 0 or NaN; nil for 1
	run   int    // how many consecutive factors a lane holds, where that matters
}

// Dot returns, in each lane, c plus the products of the floats that the words a and b pack. A 16-bit c and result are
// in the low half of their word.
func Dot(builder *ir.Builder, arithmetic ir.Arithmetic, a, b, c *ir.Value) *ir.Value {
	s, t := summer{builder, arithmetic}, terms{c: c, run: 32 / int(arithmetic.A.Width())}
	for i := range t.run {
		t.a = append(t.a, s.factor(s.A, s.Item([]value{a}, s.A.Width(), i)))
		t.b = append(t.b, s.factor(s.B, s.Item([]value{b}, s.B.Width(), i)))
	}
	return s.step(t)
}

// isWide reports whether products of a format can overflow or underflow as singles.
func isWide(e ir.Element) bool { return e.Bias() == ir.F32.Bias() }

// factor takes an element from the low bits of x.
func (s summer) factor(e ir.Element, x value) (f factor) {
	switch x = s.Extend(e, x); {
	case e.IsInteger():
		return factor{s.Imm(ir.And, x, 0xffff)}
	case s.Sum == ir.FusedSum || s.Sum == ir.FlushedSum:
		return factor{x}
	case s.Sum == ir.CDNA2Sum:
		return factor{s.zeroBelow(x, e)}
	case s.Sum == ir.RDNA3Sum && isWide(e):
		x = s.flush(x)
	}
	power := s.clamp(s.plus(s.Exponent(x), -ir.F32.Bias()), 1-e.Bias(), ir.F32.Bias())
	f[whole], f[exponent] = x, s.choose(s.Compare(x, ir.Equal, 0), s.int(noExponent), power)
	if isWide(e) { // 2^-127 is not a normal single, so this takes two steps.
		f[significand] = s.Op(ir.FMul, s.Op(ir.FMul, x, s.power(s.Op(ir.Sub, s.int(1), power))), s.Float(x, 0.5))
	}
	return f
}

func (s summer) pairFactor(e ir.Element, low, high value) factor {
	return factor{s.Op(ir.Or, s.factor(e, low)[whole], s.Imm(ir.Shl, s.Extend(e, high), 16))}
}

// scaleFactor takes a scale from the low byte of x.
func (s summer) scaleFactor(x value) (f factor) {
	x = s.Imm(ir.And, x, 0xff)
	f[whole] = s.choose(s.Imm(ir.Eq, x, 0xff), s.Float(x, math.NaN()), s.Float(x, 0))
	f[exponent] = s.plus(x, -ir.F32.Bias())
	return f
}

func (s summer) joinScales(a, b factor) factor {
	return factor{whole: s.Op(ir.Or, a[whole], b[whole]), exponent: s.Op(ir.Add, a[exponent], b[exponent])}
}

// width returns how many of a product's terms one step takes. A FusedSum is the same in steps of any width.
func (s summer) width(depth int) int {
	bits := int(max(s.A.Width(), s.B.Width()))
	switch {
	case s.Sum == ir.RDNA3Sum && s.A.IsInteger():
		return 16 / bits
	case s.Sum == ir.RDNA3Sum:
		return 2
	case s.Sum == ir.RDNA4Sum && s.A.IsInteger():
		return depth / 2
	case s.Sum == ir.RDNA4Sum:
		return 64 / bits
	case s.Sum == ir.CDNA4Sum && bits < 8:
		return 32
	case s.Sum == ir.CDNA4Sum, s.Sum == ir.CDNA3Sum && !s.A.IsInteger():
		return 128 / bits
	}
	return depth
}

// step returns the next value of the accumulator.
func (s summer) step(t terms) value {
	switch {
	case s.C.IsInteger():
		return s.integerStep(t)
	case s.Sum == ir.CDNA2Sum:
		return s.cdna2Step(t)
	case s.Sum == ir.CDNA3Sum || s.Sum == ir.CDNA4Sum:
		return s.cdna3Step(t)
	case s.Sum == ir.RDNA3Sum:
		return s.rdna3Step(t)
	case s.Sum == ir.RDNA4Sum:
		return s.rdna4Step(t)
	case t.scale[whole] != nil:
		return s.Op(ir.FAdd, s.Op(ir.FScale, s.chain(t, t.scale[whole]), t.scale[exponent]), t.c)
	}
	sum := s.chain(t, s.Extend(s.C, t.c))
	switch s.C {
	case ir.ElemF16:
		return s.Op(ir.F32ToF16, sum)
	case ir.ElemBF16:
		return s.RoundToBF16(sum)
	}
	return sum
}

func (s summer) chain(t terms, sum value) value {
	for k := range t.a {
		if k > 0 && s.Sum == ir.FlushedSum { // which is all one step
			sum = s.flush(sum)
		}
		sum = s.Op(ir.FMA, t.a[k][whole], t.b[k][whole], sum)
	}
	return sum
}

// withDefaultNaN replaces any NaN in the result of a step that is made of the host's own additions. Which of two NaNs
// those pass on depends on the order in which an engine takes their operands.
func (s summer) withDefaultNaN(x value) value {
	if s.C.IsInteger() || s.Sum > ir.CDNA2Sum {
		return x
	}
	quiet, widened := uint64(1)<<(s.C.Fraction()-1), s.Extend(s.C, x)
	nan := 1<<s.C.Width() - quiet
	return s.choose(s.FCmp(ir.Unordered, widened, widened), s.Const(x.Type, nan), x)
}

func (s summer) integerStep(t terms) value {
	sum := t.c
	for k := range t.a {
		sum = s.Op(ir.DotPairs, t.a[k][whole], t.b[k][whole], sum)
	}
	if !s.Saturate {
		return sum
	}
	// The products add up to little, so an overflow shows as a move against their sign.
	overflows := s.Imm(ir.LtS, s.Op(ir.And, s.Op(ir.Xor, sum, t.c), s.Op(ir.Xor, sum, s.Op(ir.Sub, sum, t.c))), 0)
	return s.choose(overflows, s.Imm(ir.Xor, s.Imm(ir.Sar, t.c, 31), math.MaxInt32), sum)
}

func (s summer) int(n int) value                   { return s.I32(uint32(n)) }
func (s summer) plus(x value, n int) value         { return s.Op(ir.Add, x, s.int(n)) }
func (s summer) choose(c, then, other value) value { return s.Op(ir.Select, c, then, other) }
func (s summer) atLeast(x value, n int) value      { return s.Op(ir.MaxS, x, s.int(n)) }
func (s summer) atMost(x value, n int) value       { return s.Op(ir.MinS, x, s.int(n)) }
func (s summer) clamp(x value, low, high int) value {
	return s.atMost(s.atLeast(x, low), high)
}

// power returns the single 2^n, for n from -126 to 127.
func (s summer) power(n value) value { return s.Imm(ir.Shl, s.plus(n, ir.F32.Bias()), 23) }

// floorShift divides an integer by 2^n, for any n that is not negative.
func (s summer) floorShift(x, n value) value { return s.Op(ir.Sar, x, s.atMost(n, 31)) }

// flush turns a denormal single into a zero of its sign.
func (s summer) flush(x value) value {
	return s.choose(s.Imm(ir.Eq, s.Imm(ir.And, x, ir.F32.Infinity()), 0), s.SignOf(x), x)
}

// zeroBelow turns a single that would be zero or denormal in a format into +0.
func (s summer) zeroBelow(x value, e ir.Element) value {
	return s.choose(s.Imm(ir.LtS, s.Abs(x), uint64(ir.F32.Bias()+1-e.Bias())<<23), s.int(0), x)
}
