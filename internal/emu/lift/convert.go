package lift

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

func conversionEmitters() table {
	return table{
		isa.VCvtF16F32: vector(rounded, f16, f32),
		isa.VCvtF32F64: vector(rounded, f32, f64),
		isa.VCvtF32F16: vector(first, f32, f16),
		isa.VCvtF64F32: vector(unary(ir.F32ToF64), f64, f32),

		isa.VCvtF16I16:    vector(fromInteger(ir.S32ToF32, ir.S32ToF64), f16, i16),
		isa.VCvtF16U16:    vector(fromInteger(ir.S32ToF32, ir.S32ToF64), f16, u16),
		isa.VCvtF32I32:    vector(fromInteger(ir.S32ToF32, ir.S32ToF64), f32, i32),
		isa.VCvtF32U32:    vector(fromInteger(ir.U32ToF32, ir.U32ToF64), f32, u32),
		isa.VCvtF64I32:    vector(unary(ir.S32ToF64), f64, i32),
		isa.VCvtF64U32:    vector(unary(ir.U32ToF64), f64, u32),
		isa.VCvtF32Ubyte0: fromByte(0),
		isa.VCvtF32Ubyte1: fromByte(1),
		isa.VCvtF32Ubyte2: fromByte(2),
		isa.VCvtF32Ubyte3: fromByte(3),
		isa.VCvtOffF32I4: vector(func(l *lifter, a, _, _ value) value {
			return l.Op(ir.FMul, l.Op(ir.S32ToF32, a), l.Float(a, 1.0/16))
		}, f32, number{width: 4, signed: true}),

		isa.VCvtI32F32:    vector(unary(ir.FToS32), i32, f32),
		isa.VCvtU32F32:    vector(unary(ir.FToU32), u32, f32),
		isa.VCvtI32F64:    vector(unary(ir.FToS32), i32, f64),
		isa.VCvtU32F64:    vector(unary(ir.FToU32), u32, f64),
		isa.VCvtI16F16:    vector(truncatedTo(i16), i16, f16),
		isa.VCvtU16F16:    vector(truncatedTo(u16), u16, f16),
		isa.VCvtFlrI32F32: vector(saturatingNaN(unary(ir.FFloor)), i32, f32),
		isa.VCvtRpiI32F32: vector(saturatingNaN(nearestOrAbove), i32, f32),

		isa.VCvtNormI16F16:   vector(normalisedTo(i16), i16, f16),
		isa.VCvtNormU16F16:   vector(normalisedTo(u16), u16, f16),
		isa.VCvtPknormI16F16: packing(normalisedTo(i16), f16),
		isa.VCvtPknormU16F16: packing(normalisedTo(u16), f16),
		isa.VCvtPknormI16F32: packing(normalisedTo(i16), f32),
		isa.VCvtPknormU16F32: packing(normalisedTo(u16), f32),
		isa.VCvtPkrtzF16F32:  packing(truncatedToHalf, f32),
		isa.VPackB32F16:      packing(movedHalf, bits),
		isa.VCvtPkI16I32:     packing(func(l *lifter, a, _, _ value) value { return l.saturate(i16, a) }, i32),
		isa.VCvtPkU16U32:     packing(func(l *lifter, a, _, _ value) value { return l.Imm(ir.MinU, a, 0xffff) }, u32),
		isa.VCvtPkI16F32:     packing(truncatedTo(i16), f32),
		isa.VCvtPkU16F32:     packing(truncatedTo(u16), f32),
		isa.VCvtI32I16:       vector(first, i32, i16),
		isa.VCvtU32U16:       vector(first, u32, u16),
		isa.VCvtPkaccumU8F32: accumulating(isa.B32, vector(insertAsByte, bits, f32, bits)),
		isa.VCvtPkU8F32:      vector(insertAsByte, bits, f32, bits),
		isa.VSatPkU8I16: vector(func(l *lifter, a, _, _ value) value {
			return l.or(l.saturate(u8, l.extract(a, 0, 16, true)), l.shl(l.saturate(u8, l.extract(a, 16, 16, true)), 8))
		}, u16, bits),
	}
}

var u8 = number{width: 8}

// packing converts two sources to the halves of the result.
func packing(f formula, source number) emitter {
	return vector(func(l *lifter, a, b, _ value) value {
		return l.joinHalves(f(l, a, nil, nil), f(l, b, nil, nil))
	}, bits, source)
}

func fromInteger(toSingle, toDouble ir.Op) formula {
	return func(l *lifter, a, _, _ value) value {
		if l.rounding() == ir.ToNearest {
			return l.Op(toSingle, a)
		}
		return rounded(l, l.Op(toDouble, a), nil, nil)
	}
}

func fromByte(n uint) emitter {
	return vector(func(l *lifter, a, _, _ value) value { return l.Op(ir.S32ToF32, l.field(a, 8*n, 8)) }, f32, bits)
}

// saturatingNaN converts to an integer what a formula has rounded. Cards take a NaN for an infinity of its sign.
func saturatingNaN(round formula) formula {
	return func(l *lifter, a, _, _ value) value {
		return l.choose(l.isNaN(a), l.plus(l.shr(a, 31), math.MaxInt32), l.Op(ir.FToS32, round(l, a, nil, nil)))
	}
}

// nearestOrAbove is the floor of a + 1/2, where that sum is exact.
func nearestOrAbove(l *lifter, a, _, _ value) value {
	below := l.Op(ir.FFloor, a)
	return l.choose(l.Compare(l.Op(ir.FSub, a, below), ir.Less, 0.5), below, l.Op(ir.FCeil, a))
}

func truncatedTo(n number) formula {
	return func(l *lifter, a, _, _ value) value { return l.saturate(n, l.Op(ir.FToS32, a)) }
}

// normalisedTo maps [0, 1], or [-1, 1], onto the range of an integer.
func normalisedTo(n number) formula {
	least, scale := 0.0, float64(uint(1)<<n.width-1)
	if n.signed {
		least, scale = -1, float64(uint(1)<<(n.width-1)-1)
	}
	return func(l *lifter, a, _, _ value) value {
		a = l.Widen(l.AtLeast(l.AtMost(a, 1), least))
		return l.Op(ir.FToS32, l.Op(ir.FRoundEven, l.Op(ir.FMul, a, l.Float(a, scale))))
	}
}

func truncatedToHalf(l *lifter, a, _, _ value) value {
	nearest := l.Op(ir.F32ToF16, a)
	tooLarge := l.FCmp(ir.Greater, l.Abs(l.Op(ir.F16ToF32, nearest)), l.Abs(a))
	return l.toBits(f16, l.Op(ir.F16ToF32, l.sub(nearest, l.Bit(tooLarge))))
}

// movedHalf keeps the bits of a half, NaNs included, unless a modifier or the mode says otherwise.
func movedHalf(l *lifter, a, _, _ value) value {
	switch {
	case l.in.Clamp:
		return l.toBits(f16.keepingDenormals(), l.fromBits(f16, a))
	case l.mode.flushesInputs(half):
		return l.flush(half, a)
	}
	return a
}

var toIntegral = [...]ir.Op{
	ir.ToNearest: ir.FRoundEven, ir.Upward: ir.FCeil, ir.Downward: ir.FFloor, ir.TowardZero: ir.FTrunc,
}

func insertAsByte(l *lifter, a, position, word value) value {
	at := l.shl(position, 3)
	converted := truncatedTo(u8)(l, l.Op(toIntegral[l.mode.rounding(single)], a), nil, nil)
	return mergeBits(l, l.Op(ir.Shl, l.I32(0xff), at), l.Op(ir.Shl, converted, at), word)
}
