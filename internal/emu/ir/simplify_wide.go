package ir

// These rules find the 64-bit operations that machine code performs on two halves.

// simplifyPack remembers its answers. It follows selects back, and in a sorting network those branch and join again
// at every step.
func (b *Builder) simplifyPack(v *Value) *Value {
	halves := [2]*Value(v.Args)
	if whole := b.packs[halves]; whole != nil && (whole.Block == nil || whole.Block.Dominates(b.block)) {
		return whole.Resolved()
	}
	whole := b.joinHalves(halves[0], halves[1])
	if whole != nil {
		if b.packs == nil {
			b.packs = map[[2]*Value]*Value{}
		}
		b.packs[halves] = whole
	}
	return whole
}

func (b *Builder) joinHalves(lo, hi *Value) *Value {
	switch {
	case lo.Op == Lo && hi.Op == Hi && lo.Arg(0) == hi.Arg(0):
		return lo.Arg(0)
	case hi.Is(0), hi.Op == Undef:
		return b.Op(ZExt, lo)
	case hi.Op == Sar && hi.Arg(0) == lo && hi.Arg(1).Is(31):
		return b.Op(SExt, lo)
	case lo.Op == Select && hi.Op == Select && lo.Arg(0) == hi.Arg(0):
		return b.Op(Select, lo.Arg(0), b.Op(Pack, lo.Arg(1), hi.Arg(1)), b.Op(Pack, lo.Arg(2), hi.Arg(2)))
	case lo.Op == Lo && (hi.Op == And || hi.Op == Or || hi.Op == Xor) && hi.Arg(1).IsConst() &&
		hi.Arg(0).Op == Hi && hi.Arg(0).Arg(0) == lo.Arg(0): // The sign of a double is changed in its high half.
		keepLow := bit(hi.Op == And) * I32.Ones()
		return b.Imm(hi.Op, lo.Arg(0), hi.Arg(1).Aux<<32|keepLow)
	case isProduct(lo, hi):
		extend := map[Op]Op{MulHiU: ZExt, MulHiS: SExt}[hi.Op]
		return b.Op(Mul, b.Op(extend, lo.Arg(0)), b.Op(extend, lo.Arg(1)))
	case lo.Op == Add:
		return b.fuseCarryChain(lo, hi)
	case lo.Op == Sub && hi.Op == Sub && isBorrowOf(lo, hi.Arg(1)):
		xHigh, yHigh := hi.Arg(0), b.I32(0)
		if xHigh.Op == Sub && affinity(lo.Arg(0), xHigh) < paired {
			xHigh, yHigh = xHigh.Arg(0), xHigh.Arg(1)
		}
		return b.Op(Sub, b.Op(Pack, lo.Arg(0), xHigh), b.Op(Pack, lo.Arg(1), yHigh))
	case lo.Negated() != nil && hi.Negated() != nil && affinity(lo.Arg(0), hi.Arg(0)) == paired:
		return b.Not(b.Op(Pack, lo.Arg(0), hi.Arg(0)))
	}
	return nil
}

// isProduct reports whether lo and hi are the halves of one product.
func isProduct(lo, hi *Value) bool {
	return lo.Op == Mul && (hi.Op == MulHiU || hi.Op == MulHiS) && lo.Arg(0) == hi.Arg(0) && lo.Arg(1) == hi.Arg(1)
}

// isCarryOf reports whether v is 1 where a sum overflows, and otherwise 0.
func isCarryOf(sum, v *Value) bool {
	if sum.Op != Add || v.Op != Select || !v.Arg(1).Is(1) || !v.Arg(2).Is(0) || v.Arg(0).Op != Carry {
		return false
	}
	x, y, p, q := sum.Arg(0), sum.Arg(1), v.Arg(0).Arg(0), v.Arg(0).Arg(1)
	return p == x && q == y || p == y && q == x
}

// isBorrowOf reports whether v is 1 where a difference is negative, and otherwise 0.
func isBorrowOf(difference, v *Value) bool {
	return difference.Op == Sub && v.Op == Select && v.Arg(1).Is(1) && v.Arg(2).Is(0) && v.Arg(0).Op == LtU &&
		v.Arg(0).Arg(0) == difference.Arg(0) && v.Arg(0).Arg(1) == difference.Arg(1)
}

func addsCarryOf(sum, v *Value) bool {
	return isCarryOf(sum, v) || v.Op == Add && (isCarryOf(sum, v.Arg(0)) || isCarryOf(sum, v.Arg(1)))
}

// fuseCarryChain recognises lo and hi as the halves of a 64-bit sum.
func (b *Builder) fuseCarryChain(lo, hi *Value) *Value {
	x, y, zero := lo.Arg(0), lo.Arg(1), b.I32(0)
	var rest *Value
	switch {
	case !addsCarryOf(lo, hi):
		return nil
	case hi.Op != Add:
		rest = zero
	case isCarryOf(lo, hi.Arg(1)):
		rest = hi.Arg(0)
	default:
		rest = hi.Arg(1)
	}
	xHigh, yHigh := rest, zero
	if rest.Op == Add && affinity(x, rest)+affinity(y, rest) < paired {
		xHigh, yHigh = rest.Arg(0), rest.Arg(1)
	}
	// Any pairing gives the same sum, but the right one lets the packs fold away.
	if affinity(x, yHigh)+affinity(y, xHigh) > affinity(x, xHigh)+affinity(y, yHigh) {
		xHigh, yHigh = yHigh, xHigh
	}
	return b.Op(Add, b.Op(Pack, x, xHigh), b.Op(Pack, y, yHigh))
}

const paired = 4

// affinity guesses how likely it is that lo and hi are the halves of one value.
func affinity(lo, hi *Value) int {
	switch {
	case lo.Op == Lo && hi.Op == Hi && lo.Arg(0) == hi.Arg(0), hi.Op == Sar && hi.Arg(0) == lo,
		isProduct(lo, hi), addsCarryOf(lo, hi), hi.Op == Sub && isBorrowOf(lo, hi.Arg(1)),
		lo.IsLoaded() && hi.IsLoaded() && lo.Arg(0) == hi.Arg(0) && hi.Aux == lo.Aux+1:
		return paired
	case !lo.Varying && hi.Varying:
		return -1
	case lo.Op == hi.Op && lo.Block == hi.Block && lo.Op != Add:
		return 1
	}
	return 0
}

func (b *Builder) simplifyHalf(v *Value) *Value {
	x := v.Args[0]
	switch {
	case x.Op == Pack && v.Op == Hi:
		return x.Arg(1)
	case v.Op == Lo && (x.Op == Pack || x.Op == ZExt || x.Op == SExt):
		return x.Arg(0)
	case x.Op == ZExt:
		return b.I32(0)
	case x.Op == SExt:
		return b.Imm(Sar, x.Arg(0), 31)
	case v.Op == Lo && v.uses > 0 && x.onlyFeedsLowHalf():
		return b.lowHalf(x)
	}
	return nil
}

// onlyFeedsLowHalf reports whether v, which has a Lo among its users, can as well be computed in 32 bits. That is
// usual for the 64-bit multiply-add.
func (v *Value) onlyFeedsLowHalf() bool {
	shortShift := v.Op == Shl && v.Arg(1).IsConst() && v.Arg(1).Aux < 32
	return v.uses == 1 && (v.Op == Add || v.Op == Sub || v.Op == Mul || shortShift)
}

func (b *Builder) lowHalf(v *Value) *Value {
	switch {
	case !v.onlyFeedsLowHalf():
		return b.Op(Lo, v)
	case v.Op == Shl:
		return b.Op(Shl, b.lowHalf(v.Arg(0)), v.Arg(1))
	}
	return b.Op(v.Op, b.lowHalf(v.Arg(0)), b.lowHalf(v.Arg(1)))
}
