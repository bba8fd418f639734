package ir

import "math"

// Overflow says what becomes of a number that is too large for its format.
type Overflow uint8

// The treatments. A format that has neither infinity nor NaN always saturates.
const (
	OverflowToInfinity Overflow = iota // or to NaN, in a format without infinity
	SaturateFinite                     // to the largest finite number, unless the source is infinite
	SaturateAll
)

// largest returns the bits of a narrow float's largest finite number. The next are its infinity or its NaN, if any.
func (e Element) largest() uint64 {
	switch ones := uint64(1)<<(e.Width()-1) - 1; e {
	case ElemF16, ElemBF16, ElemBF8:
		return ones - 1<<e.Fraction()
	case ElemFP8:
		return ones - 1
	default:
		return ones
	}
}

// Encode is the inverse of [Builder.Extend] for floats of 16 bits and fewer. It rounds a single to the nearest, or
// stochastically if random is not nil: the top bits of that are added below the result's last place, and the sum is
// truncated. The bits above the result are zero.
func (b *Builder) Encode(e Element, x, random *Value, overflow Overflow) *Value {
	if e.Width() == 16 && random == nil && overflow == OverflowToInfinity {
		return b.nearest16(e, x)
	}
	magnitude, signBit := b.Abs(x), uint64(1)<<(e.Width()-1)
	limit := b.I32(uint32(e.largest() + 1))
	switch largest := b.I32(uint32(e.largest())); {
	case overflow == SaturateAll || e.Width() < 8:
		limit = largest
	case overflow == SaturateFinite:
		limit = b.Op(Select, b.Imm(Eq, magnitude, F32.Infinity()), limit, largest)
	}
	code := b.Op(MinU, b.roundMagnitude(e, magnitude, random), limit)
	signed := b.Op(Or, code, b.Imm(And, b.Imm(Shr, x, uint64(32-e.Width())), signBit))

	var nan *Value
	switch e {
	case ElemF16, ElemBF16:
		nan = b.nearest16(e, x)
	case ElemFP8: // These two are the NaNs of a gfx1201.
		nan = b.I32(0xff)
	case ElemBF8:
		nan = b.I32(0xfe)
	case ElemFP8FNUZ, ElemBF8FNUZ:
		nan, signed = b.I32(uint32(signBit)), b.Op(Select, b.Imm(Eq, code, 0), code, signed)
	default:
		return signed
	}
	return b.Op(Select, b.FCmp(Unordered, x, x), nan, signed)
}

func (b *Builder) nearest16(e Element, x *Value) *Value {
	if e == ElemF16 {
		return b.Op(F32ToF16, x)
	}
	return b.RoundToBF16(x)
}

// roundMagnitude returns the bits of a positive single in a format like e, but whose exponent has no upper bound.
func (b *Builder) roundMagnitude(e Element, x, random *Value) *Value {
	dropped, rebias := uint64(F32.Fraction()-e.Fraction()), uint64(F32.Bias()-e.Bias())<<F32.Fraction()
	aligned := b.Imm(Sub, x, rebias)
	// The denormals of a bfloat16 lie like those of a single.
	denormal := b.Op(And, b.Bool(rebias != 0), b.Imm(LtS, x, rebias+F32.LeastNormal()))
	// Times 2^shift, a denormal is an integer that lies like the aligned bits of a normal number.
	shift := e.Bias() - 1 + int(F32.Fraction())
	if random != nil {
		aligned = b.Op(Select, denormal, b.Op(FToInt, b.Op(FMul, x, b.Float(x, math.Ldexp(1, shift)))), aligned)
		return b.Imm(Shr, b.Op(Add, aligned, b.Imm(Shr, random, 32-dropped)), dropped)
	}
	odd := b.Imm(And, b.Imm(Shr, x, dropped), 1)
	normal := b.Imm(Shr, b.Op(Add, b.Imm(Add, aligned, 1<<(dropped-1)-1), odd), dropped)
	// Adding a number whose last place is that of the denormals rounds to them.
	magic := b.Float(x, math.Ldexp(1, int(dropped+uint64(F32.Fraction()))-shift))
	return b.Op(Select, denormal, b.Op(Sub, b.Op(FAdd, x, magic), magic), normal)
}

// PackItems is the inverse of [Builder.Item]. The bits above each item must be zero.
func (b *Builder) PackItems(items []*Value, width uint) []*Value {
	words := make([]*Value, (uint(len(items))*width+31)/32)
	for i := range words {
		words[i] = b.I32(0)
	}
	for i, item := range items {
		word, low := uint(i)*width/32, uint64(uint(i)*width%32)
		words[word] = b.Op(Or, words[word], b.Imm(Shl, item, low))
		if low+uint64(width) > 32 {
			words[word+1] = b.Imm(Shr, item, 32-low)
		}
	}
	return words
}
