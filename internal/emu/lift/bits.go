package lift

import "github.com/doorbell/doorbell/internal/emu/ir"

// Shorthand for integer operations, and the formulas that scalar and vector instructions share.

func (l *lifter) add(a, b value) value            { return l.Op(ir.Add, a, b) }
func (l *lifter) sub(a, b value) value            { return l.Op(ir.Sub, a, b) }
func (l *lifter) mul(a, b value) value            { return l.Op(ir.Mul, a, b) }
func (l *lifter) and(a, b value) value            { return l.Op(ir.And, a, b) }
func (l *lifter) or(a, b value) value             { return l.Op(ir.Or, a, b) }
func (l *lifter) xor(a, b value) value            { return l.Op(ir.Xor, a, b) }
func (l *lifter) shl(a value, n uint) value       { return l.Imm(ir.Shl, a, uint64(n)) }
func (l *lifter) shr(a value, n uint) value       { return l.Imm(ir.Shr, a, uint64(n)) }
func (l *lifter) plus(a value, n int) value       { return l.Imm(ir.Add, a, uint64(n)) }
func (l *lifter) choose(c, a, b value) value      { return l.Op(ir.Select, c, a, b) }
func (l *lifter) isZero(a value) value            { return l.Imm(ir.Eq, a, 0) }
func (l *lifter) isSet(a value) value             { return l.Imm(ir.Ne, a, 0) }
func (l *lifter) isNegative(a value) value        { return l.Imm(ir.LtS, a, 0) }
func (l *lifter) hasBit(a value, n uint) value    { return l.isSet(l.Imm(ir.And, a, 1<<n)) }
func (l *lifter) like(a value, bits uint64) value { return l.Const(a.Type, bits) }
func (l *lifter) zeroUnless(c, a value) value     { return l.choose(c, a, l.like(a, 0)) }

func widthOf(a value) uint { return uint(a.Type.Bits()) }

// field returns a run of the bits of a.
func (l *lifter) field(a value, low, width uint) value {
	if low+width >= widthOf(a) {
		return l.shr(a, low)
	}
	return l.Imm(ir.And, l.shr(a, low), 1<<width-1)
}

// extract is field for a number that may be signed.
func (l *lifter) extract(a value, low, width uint, signed bool) value {
	if !signed || width == widthOf(a) {
		return l.field(a, low, width)
	}
	return l.Imm(ir.Sar, l.shl(a, widthOf(a)-low-width), uint64(widthOf(a)-width))
}

// insert returns a with a run of its bits replaced by the low bits of b.
func (l *lifter) insert(a, b value, low, width uint) value {
	return l.or(l.Imm(ir.And, a, ^((1<<width-1)<<low)), l.shl(l.field(b, 0, width), low))
}

func (l *lifter) joinHalves(low, high value) value { return l.or(l.field(low, 0, 16), l.shl(high, 16)) }

// resize extends or cuts an integer.
func (l *lifter) resize(a value, t ir.Type, signed bool) value {
	switch {
	case a.Type == t:
		return a
	case t == ir.I32:
		return l.Op(ir.Lo, a)
	case signed:
		return l.Op(ir.SExt, a)
	}
	return l.Op(ir.ZExt, a)
}

// join returns one word as it is, and two as an I64.
func (l *lifter) join(words []value) value {
	if len(words) == 1 {
		return words[0]
	}
	return l.Op(ir.Pack, words[0], words[1])
}

func (l *lifter) split(a value) []value {
	if a.Type == ir.I32 {
		return []value{a}
	}
	return []value{l.Op(ir.Lo, a), l.Op(ir.Hi, a)}
}

// ones returns a run of width set bits, where width is taken modulo the size of the type.
func (l *lifter) ones(t ir.Type, width value) value {
	return l.plus(l.Op(ir.Shl, l.Const(t, 1), width), -1)
}

// dynamicField is extract for a position and a width that are values. The width is less than that of a.
func (l *lifter) dynamicField(a, low, width value, signed bool) value {
	if !signed {
		return l.and(l.Op(ir.Shr, a, low), l.ones(a.Type, width))
	}
	spare := l.sub(l.I32(0), width)
	return l.zeroUnless(l.isSet(width), l.Op(ir.Sar, l.Op(ir.Shl, l.Op(ir.Sar, a, low), spare), spare))
}

func (l *lifter) signedOverflow(a, b, sum value) value {
	return l.isNegative(l.and(l.xor(a, sum), l.xor(b, sum)))
}

func (l *lifter) absolute(a value) value { return l.Op(ir.MaxS, a, l.sub(l.like(a, 0), a)) }

func first(_ *lifter, a, _, _ value) value { return a }

func unary(op ir.Op) formula {
	return func(l *lifter, a, _, _ value) value { return l.Op(op, a) }
}

func binary(op ir.Op) formula {
	return func(l *lifter, a, b, _ value) value { return l.Op(op, a, b) }
}

// reversed swaps the first two sources.
func reversed(f formula) formula {
	return func(l *lifter, a, b, c value) value { return f(l, b, a, c) }
}

// chained applies inner to the first two sources, and outer to that and the third.
func chained(inner, outer formula) formula {
	return func(l *lifter, a, b, c value) value { return outer(l, inner(l, a, b, nil), c, nil) }
}

func inverted(f formula) formula {
	return func(l *lifter, a, b, c value) value { return l.Not(f(l, a, b, c)) }
}

func invertingSecond(op ir.Op) formula {
	return func(l *lifter, a, b, _ value) value { return l.Op(op, a, l.Not(b)) }
}

func ofInverse(f formula) formula {
	return func(l *lifter, a, b, c value) value { return f(l, l.Not(a), b, c) }
}

func countOnes(l *lifter, a, _, _ value) value { return l.resize(l.Op(ir.PopCount, a), ir.I32, false) }

// findBit counts the zeros at one end of a number, and gives -1 if it has no other bit.
func findBit(count ir.Op) formula {
	return func(l *lifter, a, _, _ value) value {
		return l.choose(l.isZero(a), l.Not(l.I32(0)), l.resize(l.Op(count, a), ir.I32, false))
	}
}

// findSignChange finds the highest bit that differs from the sign.
func findSignChange(l *lifter, a, _, _ value) value {
	return findBit(ir.LeadingZeros)(l, l.xor(a, l.Imm(ir.Sar, a, uint64(widthOf(a)-1))), nil, nil)
}

func bitMask(t ir.Type) formula {
	return func(l *lifter, width, low, _ value) value { return l.Op(ir.Shl, l.ones(t, width), low) }
}
