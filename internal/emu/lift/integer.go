package lift

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

func integerEmitters() table {
	add, sub, mul := binary(ir.Add), binary(ir.Sub), binary(ir.Mul)
	and, or, xor, shl := binary(ir.And), binary(ir.Or), binary(ir.Xor), binary(ir.Shl)
	mad := chained(mul, add)
	t := table{
		isa.VMovB16:     vector(first, u16, bits),
		isa.VCndmaskB16: vector(chooseByMask, u16, bits),
		isa.VCndmaskB32: vector(chooseByMask, bits),

		isa.VAddNcU32:    saturating(add, u32),
		isa.VAddNcI32:    saturating(add, i32),
		isa.VSubNcU32:    saturating(sub, u32),
		isa.VSubNcI32:    saturating(sub, i32),
		isa.VSubrevNcU32: saturating(reversed(sub), u32),

		isa.VAddCoU32:      carrying(addWithCarry, false, math.MaxUint32),
		isa.VAddCoCiU32:    carrying(addWithCarry, false, math.MaxUint32),
		isa.VSubCoU32:      carrying(subtractWithBorrow, false, 0),
		isa.VSubCoCiU32:    carrying(subtractWithBorrow, false, 0),
		isa.VSubrevCoU32:   carrying(subtractWithBorrow, true, 0),
		isa.VSubrevCoCiU32: carrying(subtractWithBorrow, true, 0),

		isa.VMulLoU32:    vector(mul, u32),
		isa.VMulHiU32:    vector(binary(ir.MulHiU), u32),
		isa.VMulHiI32:    vector(binary(ir.MulHiS), i32),
		isa.VMulU32U24:   saturating(mul, u32, u24),
		isa.VMulI32I24:   saturating(mul, i32, i24),
		isa.VMulHiU32U24: vector(binary(ir.MulHiU), u32, u24),
		isa.VMulHiI32I24: vector(binary(ir.MulHiS), i32, i24),
		isa.VMadU32U24:   saturating(mad, u32, u24, u24, u32),
		isa.VMadI32I24:   saturating(mad, i32, i24, i24, i32),
		isa.VMadU32U16:   saturating(mad, u32, u16, u16, u32),
		isa.VMadI32I16:   saturating(mad, i32, i16, i16, i32),
		isa.VMadU64U32:   wideMultiplyAdd(false),
		isa.VMadI64I32:   wideMultiplyAdd(true),

		isa.VNotB32:       vector(inverted(first), bits),
		isa.VNotB16:       vector(inverted(first), u16, bits),
		isa.VAndB16:       vector(and, u16, bits),
		isa.VOrB16:        vector(or, u16, bits),
		isa.VXorB16:       vector(xor, u16, bits),
		isa.VAndB32:       vector(and, bits),
		isa.VOrB32:        vector(or, bits),
		isa.VXorB32:       vector(xor, bits),
		isa.VXnorB32:      vector(inverted(xor), bits),
		isa.VLshlrevB32:   vector(reversed(shl), bits),
		isa.VLshlrevB64:   vector(reversed(shl), bits),
		isa.VLshrrevB32:   vector(reversed(binary(ir.Shr)), bits),
		isa.VLshrrevB64:   vector(reversed(binary(ir.Shr)), bits),
		isa.VAshrrevI32:   vector(reversed(binary(ir.Sar)), bits),
		isa.VAshrrevI64:   vector(reversed(binary(ir.Sar)), bits),
		isa.VAdd3U32:      vector(chained(add, add), bits),
		isa.VOr3B32:       vector(chained(or, or), bits),
		isa.VXor3B32:      vector(chained(xor, xor), bits),
		isa.VAndOrB32:     vector(chained(and, or), bits),
		isa.VXadU32:       vector(chained(xor, add), bits),
		isa.VLshlAddU32:   vector(chained(shl, add), bits),
		isa.VLshlAddU64:   vector(chained(shl, add), bits, bits, number{width: 3}, bits),
		isa.VLshlOrB32:    vector(chained(shl, or), bits),
		isa.VAddLshlU32:   vector(chained(add, shl), bits),
		isa.VBfeU32:       vector(bitField(false), bits),
		isa.VBfeI32:       vector(bitField(true), bits),
		isa.VBfiB32:       vector(mergeBits, bits),
		isa.VBfmB32:       vector(bitMask(ir.I32), bits),
		isa.VBfrevB32:     vector(unary(ir.ReverseBits), bits),
		isa.VBcntU32B32:   vector(func(l *lifter, a, b, _ value) value { return l.add(l.Op(ir.PopCount, a), b) }, bits),
		isa.VFfbhU32:      vector(findBit(ir.LeadingZeros), bits),
		isa.VFfblB32:      vector(findBit(ir.TrailingZeros), bits),
		isa.VFfbhI32:      vector(findSignChange, bits),
		isa.VAlignbitB32:  vector(funnelShift, bits),
		isa.VAlignbyteB32: vector(funnelShiftBytes, bits),
		isa.VPermB32:      vector(permuteBytes, bits),
		isa.VLerpU8:       vector(averageBytes, bits),
		isa.VBitop3B32:    vector(byTruthTable, bits),
		isa.VBitop3B16:    vector(byTruthTable, u16, bits),
		isa.VAshrPkI8I32:  vector(shiftedToBytes(number{width: 8, signed: true}), u16, bits),
		isa.VAshrPkU8I32:  vector(shiftedToBytes(u8), u16, bits),

		isa.VSadU8:        summing(distance, 8, u32),
		isa.VSadU16:       summing(distance, 16, u32),
		isa.VSadU32:       summing(distance, 32, u32),
		isa.VMsadU8:       summing(maskedDistance, 8, u32),
		isa.VSadHiU8:      summing(raisedDistance, 8, u32),
		isa.VQsadPkU16U8:  slidingSums(distance, u16),
		isa.VMqsadPkU16U8: slidingSums(maskedDistance, u16),
		isa.VMqsadU32U8:   slidingSums(maskedDistance, u32),

		isa.VDot2U32U16:  dotOf(16, u32),
		isa.VDot2I32I16:  dotOf(16, i32),
		isa.VDot4U32U8:   dotOfParts(8, u32, false, false),
		isa.VDot4I32I8:   dotOfParts(8, i32, true, true),
		isa.VDot8U32U4:   dotOfParts(4, u32, false, false),
		isa.VDot8I32I4:   dotOfParts(4, i32, true, true),
		isa.VDot2cI32I16: accumulating(isa.B32, dotOf(16, i32)),
		isa.VDot4cI32I8:  accumulating(isa.B32, dotOf(8, i32)),
		isa.VDot8cI32I4:  accumulating(isa.B32, dotOf(4, i32)),
		isa.VDot4I32Iu8:  dotOfEitherSign(8),
		isa.VDot8I32Iu4:  dotOfEitherSign(4),
	}
	for _, op := range []isa.Op{
		isa.VMovB32, isa.VMovB64, isa.VAccvgprMovB32, isa.VAccvgprReadB32, isa.VAccvgprWriteB32,
	} {
		t[op] = vector(first, bits)
	}
	for suffix, n := range map[string]number{"u16": u16, "i16": i16, "u32": u32, "i32": i32} {
		least, most := binary(ir.MinU), binary(ir.MaxU)
		if n.signed {
			least, most = binary(ir.MinS), binary(ir.MaxS)
		}
		t.defineOrdering(suffix, n, least, most, median(least, most))
	}
	// The packed forms drop the "_nc".
	for name, m := range map[string]emitter{
		"add_nc_u16": saturating(add, u16), "add_nc_i16": saturating(add, i16),
		"add_u16": saturating(add, u16), "add_i16": saturating(add, i16),
		"sub_nc_u16": saturating(sub, u16), "sub_nc_i16": saturating(sub, i16),
		"sub_u16": saturating(sub, u16), "sub_i16": saturating(sub, i16),
		"subrev_u16":     saturating(reversed(sub), u16),
		"mad_legacy_u16": saturating(mad, u16), "mad_legacy_i16": saturating(mad, i16),
		"mul_lo_u16": vector(mul, u16, bits), "mad_u16": saturating(mad, u16), "mad_i16": saturating(mad, i16),
		"lshlrev_b16": vector(reversed(shl), u16, halfCount, bits),
		"lshrrev_b16": vector(reversed(binary(ir.Shr)), u16, halfCount, u16),
		"ashrrev_i16": vector(reversed(binary(ir.Sar)), i16, halfCount, i16),
	} {
		t.define("v_"+name, m)
		t.define("v_pk_"+name, m)
	}
	return t
}

func chooseByMask(l *lifter, a, b, mask value) value { return l.choose(mask, b, a) }

// halfCount is the count of a 16-bit shift.
var halfCount = number{width: 4}

// defineOrdering defines the minimums, maximums and median of one kind of number. They flush only their inputs.
func (t table) defineOrdering(suffix string, n number, least, most, middle formula) {
	for name, f := range map[string]formula{
		"min": least, "max": most, "pk_min": least, "pk_max": most,
		"min3": chained(least, least), "max3": chained(most, most), "med3": middle,
		"minmax": chained(least, most), "maxmin": chained(most, least),
	} {
		t.define("v_"+name+"_"+suffix, vector(f, n.keepingDenormals(), n))
	}
}

func median(least, most formula) formula {
	return func(l *lifter, a, b, c value) value {
		return most(l, least(l, a, b, nil), least(l, most(l, a, b, nil), c, nil), nil)
	}
}

// carrying writes the formula's flag as a lane mask. With the clamp modifier, flagged lanes get the limit.
func carrying(f flaggedFormula, reverse bool, limit uint32) emitter {
	return func(l *lifter) {
		a, b := l.source(0), l.source(1)
		if reverse {
			a, b = b, a
		}
		result, carry := f(l, a, b, l.source(2))
		if l.in.Clamp {
			result = l.choose(carry, l.I32(limit), result)
		}
		l.write(result)
		l.writeMask(l.in.SDst, carry)
	}
}

// wideMultiplyAdd writes bit 64 of the sum as a lane mask.
func wideMultiplyAdd(signed bool) emitter {
	return func(l *lifter) {
		product := l.mul(l.resize(l.source(0), ir.I64, signed), l.resize(l.source(1), ir.I64, signed))
		addend := l.source(2)
		sum := l.add(product, addend)
		overflow := l.Op(ir.LtU, sum, addend)
		top, limit := overflow, l.I64(math.MaxUint64)
		if signed {
			overflow = l.signedOverflow(product, addend, sum)
			top = l.xor(overflow, l.isNegative(sum))
			limit = l.choose(top, l.I64(1<<63), l.I64(math.MaxInt64))
		}
		if l.in.Clamp {
			sum = l.choose(overflow, limit, sum)
		}
		l.write(sum)
		l.writeMask(l.in.SDst, top)
	}
}

func bitField(signed bool) formula {
	return func(l *lifter, a, low, width value) value {
		return l.dynamicField(a, low, l.field(width, 0, 5), signed)
	}
}

func mergeBits(l *lifter, mask, a, b value) value { return l.or(l.and(mask, a), l.and(l.Not(mask), b)) }

func funnelShift(l *lifter, high, low, count value) value {
	return l.or(l.Op(ir.Shr, low, count), l.Op(ir.Shl, l.shl(high, 1), l.Not(count)))
}

func funnelShiftBytes(l *lifter, high, low, count value) value {
	return funnelShift(l, high, low, l.shl(count, 3))
}

// permuteBytes picks each byte: 0 to 7 from the sources, 8 to 11 the sign of one of their halves, 12 zeros, and
// anything higher ones.
func permuteBytes(l *lifter, high, low, selectors value) value {
	result := l.I32(0)
	for at := uint(0); at < 32; at += 8 {
		s := l.field(selectors, at, 8)
		picked := l.Op(ir.Shr, l.choose(l.hasBit(s, 2), high, low), l.shl(s, 3))
		if plain := l.Imm(ir.LtU, s, 8); !plain.Is(1) {
			sign := l.Imm(ir.Sar, l.Op(ir.Shl, l.choose(l.hasBit(s, 1), high, low), l.shl(l.Not(s), 4)), 31)
			fixed := l.zeroUnless(l.Imm(ir.Ne, s, 12), l.I32(0xff))
			picked = l.choose(plain, picked, l.choose(l.Imm(ir.LtU, s, 12), sign, fixed))
		}
		result = l.or(result, l.shl(l.field(picked, 0, 8), at))
	}
	return result
}

func averageBytes(l *lifter, a, b, roundUp value) value {
	result := l.I32(0)
	for at := uint(0); at < 32; at += 8 {
		sum := l.add(l.add(l.field(a, at, 8), l.field(b, at, 8)), l.field(roundUp, at, 1))
		result = l.or(result, l.shl(l.shr(sum, 1), at))
	}
	return result
}

// shiftedToBytes shifts two signed sources right by the third, and packs them as saturated bytes.
func shiftedToBytes(n number) formula {
	return func(l *lifter, a, b, count value) value {
		return l.insert(l.saturate(n, l.Op(ir.Sar, a, count)), l.saturate(n, l.Op(ir.Sar, b, count)), 8, 8)
	}
}

func distance(l *lifter, a, b, _ value) value { return l.sub(l.Op(ir.MaxU, a, b), l.Op(ir.MinU, a, b)) }

func raisedDistance(l *lifter, a, b, _ value) value { return l.shl(distance(l, a, b, nil), 16) }

func maskedDistance(l *lifter, a, b, _ value) value {
	return l.zeroUnless(l.isSet(b), distance(l, a, b, nil))
}

// sumOver adds to the third source a term for each pair of elements of the first two.
func sumOver(term formula, width uint, aSigned, bSigned bool) formula {
	return func(l *lifter, a, b, sum value) value {
		for at := uint(0); at < 32; at += width {
			sum = l.add(sum, term(l, l.extract(a, at, width, aSigned), l.extract(b, at, width, bSigned), nil))
		}
		return sum
	}
}

// products is sumOver for a dot product. The IR has operations for the commonest.
func products(width uint, aSigned, bSigned bool) formula {
	return func(l *lifter, a, b, sum value) value {
		switch {
		case sum.Type == ir.I64, width == 16 && !aSigned, width == 4:
			return sumOver(binary(ir.Mul), width, aSigned, bSigned)(l, a, b, sum)
		case width == 16:
			return l.Op(ir.DotPairs, a, b, sum)
		case aSigned && bSigned:
			return l.Op(ir.DotBytesSS, a, b, sum)
		case aSigned:
			return l.Op(ir.DotBytesUS, b, a, sum)
		case bSigned:
			return l.Op(ir.DotBytesUS, a, b, sum)
		}
		return l.Op(ir.DotBytesUU, a, b, sum)
	}
}

func dotOf(width uint, result number) emitter {
	return saturating(products(width, result.signed, result.signed), result)
}

func summing(term formula, width uint, result number) emitter {
	return saturating(sumOver(term, width, result.signed, result.signed), result)
}

// dotOfParts is a dot product of bytes or nibbles. Their sources are arranged as pairs of halves, and never negated.
func dotOfParts(width uint, result number, aSigned, bSigned bool) emitter {
	m := saturating(products(width, aSigned, bSigned), result)
	return func(l *lifter) {
		sources := &l.in.Src
		sources[0].Type, sources[1].Type = isa.PackedB16, isa.PackedB16
		sources[0].Neg, sources[1].Neg, sources[2].Neg, l.in.NegHi = false, false, false, 0
		m(l)
	}
}

// dotOfEitherSign takes the modifier that would negate a source to mean that its elements are signed.
func dotOfEitherSign(width uint) emitter {
	return func(l *lifter) { dotOfParts(width, i32, l.in.Src[0].Neg, l.in.Src[1].Neg)(l) }
}

// slidingSums compares four bytes with each of four overlapping runs of bytes, and adds to four sums.
func slidingSums(term formula, n number) emitter {
	return func(l *lifter) {
		window, reference, sums := l.source(0), l.resize(l.source(1), ir.I64, false), l.words(l.in.Src[2])
		for i := range uint(4) {
			word, at := i*n.width/32, i*n.width%32
			sum := l.resize(l.field(sums[word], at, n.width), ir.I64, false)
			if sum = sumOver(term, 8, false, false)(l, l.shr(window, 8*i), reference, sum); l.in.Clamp {
				sum = l.saturate(n, sum)
			}
			sums[word] = l.insert(sums[word], l.resize(sum, ir.I32, false), at, n.width)
		}
		l.writeWords(l.in.Dst, sums)
	}
}
