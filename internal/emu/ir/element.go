package ir

import "math"

// Element is the format of a matrix's elements, or of the numbers that a word packs.
type Element uint8

// The formats. Those of 8 bits and fewer are the Open Compute Project's, apart from the two FNUZ formats, which have
// no infinity and take the bits of -0 for their NaN.
const (
	ElemF32 Element = iota
	ElemF64
	ElemXF32 // a single whose low 13 bits are ignored
	ElemF16
	ElemBF16
	ElemFP8 // E4M3: no infinity, and all ones is NaN
	ElemBF8 // E5M2
	ElemFP8FNUZ
	ElemBF8FNUZ
	ElemFP6 // E2M3; like the next two, it has neither infinity nor NaN
	ElemBF6 // E3M2
	ElemFP4 // E2M1
	ElemI32
	ElemI8
	ElemU8
	ElemI4
	ElemU4
)

var elements = [...]struct {
	name            string
	width, fraction uint
	bias            int
}{
	ElemF32: {"f32", 32, 23, 127}, ElemF64: {"f64", 64, 52, 1023}, ElemXF32: {"xf32", 32, 23, 127},
	ElemF16: {"f16", 16, 10, 15}, ElemBF16: {"bf16", 16, 7, 127},
	ElemFP8: {"fp8", 8, 3, 7}, ElemBF8: {"bf8", 8, 2, 15},
	ElemFP8FNUZ: {"fp8fnuz", 8, 3, 8}, ElemBF8FNUZ: {"bf8fnuz", 8, 2, 16},
	ElemFP6: {"fp6", 6, 3, 1}, ElemBF6: {"bf6", 6, 2, 3}, ElemFP4: {"fp4", 4, 1, 1},
	ElemI32: {name: "i32", width: 32},
	ElemI8:  {name: "i8", width: 8}, ElemU8: {name: "u8", width: 8},
	ElemI4: {name: "i4", width: 4}, ElemU4: {name: "u4", width: 4},
}

func (e Element) String() string { return elements[e].name }

// Width returns the number of bits.
func (e Element) Width() uint { return elements[e].width }

// Fraction returns the number of bits after a float's exponent.
func (e Element) Fraction() uint { return elements[e].fraction }

// Bias returns the bias of a float's exponent.
func (e Element) Bias() int { return elements[e].bias }

// IsInteger reports whether the format is not a float.
func (e Element) IsInteger() bool { return e >= ElemI32 }

// Type returns the type of a value that holds one element.
func (e Element) Type() Type {
	if e == ElemF64 {
		return I64
	}
	return I32
}

// Item returns number i of those that a run of words packs, in the low bits. The bits above it are undefined.
func (b *Builder) Item(words []*Value, width uint, i int) *Value {
	word, low := uint(i)*width/32, uint64(uint(i)*width%32)
	item := b.Imm(Shr, words[word], low)
	if low+uint64(width) > 32 {
		item = b.Op(Or, item, b.Imm(Shl, words[word+1], 32-low))
	}
	return item
}

// Extend converts the element in the low bits of x, exactly: an integer to I32, and a narrow float to a single.
func (b *Builder) Extend(e Element, x *Value) *Value {
	switch e {
	case ElemF32, ElemF64, ElemI32:
		return x
	case ElemXF32:
		return b.Imm(And, x, 0xffffe000)
	case ElemBF16:
		return b.Imm(Shl, x, 16)
	case ElemF16, ElemBF8: // The second is the high byte of a half.
		return b.Op(F16ToF32, b.Imm(Shl, x, uint64(16-e.Width())))
	case ElemU8, ElemU4:
		return b.Imm(And, x, 1<<e.Width()-1)
	case ElemI8, ElemI4:
		above := uint64(32 - e.Width())
		return b.Imm(Sar, b.Imm(Shl, x, above), above)
	}
	signBit, fraction := uint64(1)<<(e.Width()-1), uint64(e.Fraction())
	magnitude := b.Imm(And, x, signBit-1)
	normal := b.Imm(Add, b.Imm(Shl, magnitude, 23-fraction), uint64(F32.Bias()-e.Bias())<<23)
	denormal := b.Op(FMul, b.Op(S32ToF32, magnitude), b.Float(x, math.Ldexp(1, 1-e.Bias()-int(fraction))))
	result := b.Op(Select, b.Imm(LtS, magnitude, 1<<fraction), denormal, normal)
	result = b.Op(Or, result, b.SignOf(b.Imm(Shl, x, uint64(32-e.Width()))))
	switch nan := b.Float(x, math.NaN()); e {
	case ElemFP8:
		return b.Op(Select, b.Imm(Eq, magnitude, signBit-1), b.Op(Or, result, nan), result)
	case ElemFP8FNUZ, ElemBF8FNUZ:
		return b.Op(Select, b.Imm(Eq, result, F32.Sign()), b.Op(Or, result, nan), result)
	}
	return result
}

// RoundToBF16 rounds a single to the nearest bfloat16, in the low half of the result.
func (b *Builder) RoundToBF16(x *Value) *Value {
	nearest := b.Op(Add, b.Imm(Add, x, 0x7fff), b.Imm(And, b.Imm(Shr, x, 16), 1))
	return b.Imm(Shr, b.Op(Select, b.FCmp(Unordered, x, x), b.Imm(Or, x, F32.LeastNormal()>>1), nearest), 16)
}
