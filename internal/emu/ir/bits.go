package ir

import "math/bits"

// PossibleBits returns the bits that can be set in v, as far as its operands show to that depth.
func (v *Value) PossibleBits(depth int) uint64 {
	ones := v.Type.Ones()
	if v.Op == Const {
		return v.Aux
	}
	if depth == 0 {
		return ones
	}
	of := func(i int) uint64 { return v.Arg(i).PossibleBits(depth - 1) }
	switch {
	case v.Op == And:
		return of(0) & of(1)
	case v.Op == Or || v.Op == Xor:
		return of(0) | of(1)
	case v.Op == Add:
		return PossibleSum(of(0), of(1)) & ones
	case v.Op == Mul && v.Arg(1).IsConst():
		return PossibleProduct(of(0), v.Arg(1).Aux) & ones
	case v.Op == Select:
		return of(1) | of(2)
	case v.Op == ZExt:
		return of(0)
	case v.Op == Shl && v.Arg(1).IsConst():
		return of(0) << (v.Arg(1).Aux % uint64(v.Type.Bits())) & ones
	case v.Op == Shr && v.Arg(1).IsConst():
		return of(0) >> (v.Arg(1).Aux % uint64(v.Type.Bits()))
	case v.Op == F32ToF16:
		return 0xffff
	case v.Op == WorkItem:
		return 1<<10 - 1
	}
	return ones
}

// PossibleSum returns the bits that a sum can have. It has a carry only where the greatest operands give one.
func PossibleSum(x, y uint64) uint64 { return x | y | (x + y) }

// PossibleProduct returns the bits that a product can have.
func PossibleProduct(x, y uint64) uint64 {
	lowest := (x & -x) * (y & -y)
	if high, low := bits.Mul64(x, y); high == 0 {
		return -lowest & (^uint64(0) >> bits.LeadingZeros64(low))
	}
	return -lowest
}

// Signed reads an element of the type as a signed integer.
func (t Type) Signed(element uint64) int64 {
	if t == I32 {
		return int64(int32(element))
	}
	return int64(element)
}
