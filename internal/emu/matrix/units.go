package matrix

import (
	"math"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// The matrix units of the cards. Apart from CDNA2's, they do not round each product. They cut the terms of a step to
// multiples of one power of two, the unit, add those as integers, and round once. docs/reference/matrices.md says which
// captures and published models each rule comes from.

// A step keeps this many bits after the exponent of its greatest product, and RDNA's this many after that of c.
const productBits, addendBits = 24, 26

// product is a×b, exactly.
type product struct {
	scaled   value // a single: times 2^-exponent if the formats are wide
	exponent value
}

func (s summer) products(t terms) []product {
	part, all := whole, make([]product, len(t.a))
	if isWide(s.A) {
		part = significand
	}
	for k := range all {
		all[k] = product{s.Op(ir.FMul, t.a[k][part], t.b[k][part]), s.Op(ir.Add, t.a[k][exponent], t.b[k][exponent])}
	}
	return all
}

func (s summer) greatestExponent(products []product) value {
	greatest := products[0].exponent
	for _, p := range products[1:] {
		greatest = s.Op(ir.MaxS, greatest, p.exponent)
	}
	return greatest
}

// inUnits returns p / 2^unit as a single. What is far below 1 is only known to be so.
func (s summer) inUnits(p product, unit value) value {
	if isWide(s.A) {
		return s.Op(ir.FMul, p.scaled, s.power(s.atLeast(s.Op(ir.Sub, p.exponent, unit), -60)))
	}
	return s.Op(ir.FMul, p.scaled, s.power(s.atMost(s.Op(ir.Sub, s.int(0), unit), ir.F32.Bias())))
}

// fixed is count × 2^unit.
type fixed struct{ count, unit value }

// groupSum adds products in units that leave that many bits after the greatest one's exponent.
func (s summer) groupSum(products []product, bits int, floor bool) fixed {
	sum := fixed{s.int(0), s.plus(s.greatestExponent(products), -bits)}
	for _, p := range products {
		x := s.inUnits(p, sum.unit)
		if floor {
			x = s.Op(ir.FFloor, x)
		}
		sum.count = s.Op(ir.Add, sum.count, s.Op(ir.FToInt, x))
	}
	return sum
}

// floorTo returns the count of a unit that is no smaller than that of x.
func (s summer) floorTo(x fixed, unit value) value {
	return s.floorShift(x.count, s.Op(ir.Sub, unit, x.unit))
}

// addend is the accumulator, taken apart.
type addend struct {
	single   value
	sign     value // all ones if it is negative
	mantissa value // with the hidden bit
	exponent value // of a single: -126 for zero and denormals
}

func (s summer) addend(single value) addend {
	field := s.plus(s.atLeast(s.Exponent(single), 1), -1)
	return addend{
		single: single, sign: s.Imm(ir.Sar, single, 31),
		mantissa: s.Op(ir.Sub, s.Abs(single), s.Imm(ir.Shl, field, 23)), exponent: s.plus(field, 1-ir.F32.Bias()),
	}
}

// magnitude returns |c| with that many bits after its exponent.
func (s summer) magnitude(c addend, bits int) fixed {
	return fixed{s.Imm(ir.Shl, c.mantissa, uint64(bits-23)), s.plus(c.exponent, -bits)}
}

func (s summer) signed(c addend, bits int) fixed {
	x := s.magnitude(c, bits)
	return fixed{s.Op(ir.Sub, s.Op(ir.Xor, x.count, c.sign), c.sign), x.unit}
}

// cdna2Step rounds every product and every sum to a single, and flushes it. It adds the products that one lane
// holds pairwise, before it adds them to c.
func (s summer) cdna2Step(t terms) value {
	flushed := func(x value) value { return x } // Nothing that is made of halves alone is denormal.
	if isWide(s.A) {
		flushed = s.flush
	}
	var tree func(a, b []factor) value
	tree = func(a, b []factor) value {
		if half := len(a) / 2; half > 0 {
			return flushed(s.Op(ir.FAdd, tree(a[:half], b[:half]), tree(a[half:], b[half:])))
		}
		return flushed(s.Op(ir.FMA, a[0][whole], b[0][whole], s.int(0)))
	}
	sum := s.zeroBelow(t.c, ir.ElemF32)
	for k := 0; k < len(t.a); k += t.run {
		sum = s.flush(s.Op(ir.FAdd, sum, tree(t.a[k:k+t.run], t.b[k:k+t.run])))
	}
	return sum
}

// cdna3Step serves CDNA4 too, which differs only for factors of 8 bits and fewer.
func (s summer) cdna3Step(t terms) value {
	products, c, narrow := s.products(t), s.addend(t.c), s.A.Width() <= 8
	groups, bits := [][]product{products}, productBits
	switch {
	case narrow && s.Sum == ir.CDNA4Sum:
		groups, bits = slices.Collect(slices.Chunk(products, 8)), 13
	case narrow:
		groups = make([][]product, 2)
		for k, p := range products {
			groups[k%2] = append(groups[k%2], p)
		}
	}
	var sum fixed
	for _, group := range groups {
		next := s.groupSum(group, bits, false)
		next = fixed{s.Imm(ir.Shl, next.count, uint64(productBits-bits)), s.plus(next.unit, bits-productBits)}
		if sum.count != nil {
			unit := s.Op(ir.MaxS, sum.unit, next.unit)
			next = fixed{s.Op(ir.Add, s.floorTo(sum, unit), s.floorTo(next, unit)), unit}
		}
		sum = next
	}
	if t.scale[exponent] != nil {
		sum.unit = s.Op(ir.Add, sum.unit, t.scale[exponent])
	}

	addend := s.signed(c, productBits)
	unit := s.Op(ir.MaxS, sum.unit, addend.unit)
	fromC := s.floorTo(addend, unit)
	if narrow { // Far below, a negative c no longer rounds down to -1.
		fromC = s.choose(s.Imm(ir.LeS, s.Op(ir.Sub, unit, addend.unit), productBits+1), fromC, s.int(0))
	}
	result := s.special(t, products, c, s.roundCDNA3(s.Op(ir.Add, s.floorTo(sum, unit), fromC), sum, unit))
	if s.Saturate {
		finite := s.AtLeast(s.AtMost(result, math.MaxFloat32), -math.MaxFloat32)
		return s.choose(s.Compare(result, ir.Unordered, 0), s.int(0), finite)
	}
	return result
}

// roundCDNA3 adds to a count of units the next 8 bits of the products' sum, which it was rounded down from. The total
// is rounded down to 32 bits, and only then to the nearest single.
func (s summer) roundCDNA3(count value, sum fixed, unit value) value {
	const extra = 8
	shift := s.plus(s.Op(ir.Sub, unit, sum.unit), -extra)
	right := s.atLeast(shift, 0)
	below := s.Imm(ir.And, s.Op(ir.Shl, s.floorShift(sum.count, right), s.Op(ir.Sub, right, shift)), 1<<extra-1)

	// The bits below take away from the magnitude of a negative count, so its complement has the total's leading bit.
	// The conversion may round up to a power of two. The result is then that power, whichever bits are dropped.
	magnitude := s.Op(ir.Xor, count, s.Imm(ir.Sar, count, 31))
	dropped := s.plus(s.Exponent(s.Op(ir.S32ToF32, magnitude)), extra-31-ir.F32.Bias())
	dropped = s.Op(ir.MaxS, s.atLeast(dropped, 0), s.Op(ir.Sub, s.int(1-ir.F32.Bias()+extra-31), unit))
	below = s.Op(ir.And, below, s.Op(ir.Shl, s.int(-1), dropped))
	total := s.Op(ir.S32ToF64, count)
	return s.toSingle(s.Op(ir.FMA, s.Op(ir.S32ToF64, below), s.Float(total, 1.0/(1<<extra)), total), unit)
}

// rdna3Step adds magnitudes with the sign of c. A product of the other sign enters as its complement, which is one
// unit too low: so even small integers do not add up exactly.
func (s summer) rdna3Step(t terms) value {
	single := s.Extend(s.C, t.c)
	if s.C != ir.ElemF16 {
		single = s.flush(single)
	}
	products, c := s.products(t), s.addend(single)
	least := s.atLeast(c.exponent, 1-s.C.Bias())
	if isWide(s.A) { // Only such products can be smaller still than a zero's exponent.
		least = s.choose(s.Imm(ir.Eq, c.mantissa, 0), s.int(noExponent), least)
	}
	unit := s.Op(ir.MaxS, s.plus(s.greatestExponent(products), -productBits), s.plus(least, -addendBits))
	count := s.floorTo(s.magnitude(c, addendBits), unit)
	for _, p := range products {
		opposes := s.Imm(ir.Sar, s.Op(ir.Xor, p.scaled, single), 31)
		count = s.Op(ir.Add, count, s.Op(ir.Xor, s.Op(ir.FToInt, s.Abs(s.inUnits(p, unit))), opposes))
	}
	if s.C == ir.ElemF16 {
		return s.special(t, products, c, s.toHalf(fixed{s.Op(ir.Sub, s.Op(ir.Xor, count, c.sign), c.sign), unit}))
	}

	// The count is rounded to 24 bits before the exponent is tested, and there are no denormals.
	rounded := s.Op(ir.Xor, s.Op(ir.S32ToF32, count), s.SignOf(single))
	field := s.Op(ir.Add, s.Exponent(rounded), unit)
	result := s.Op(ir.Add, rounded, s.Imm(ir.Shl, unit, 23))
	if isWide(s.A) {
		result = s.choose(s.Imm(ir.LtS, field, 0xff), result, s.Imm(ir.Or, s.SignOf(rounded), ir.F32.Infinity()))
	}
	result = s.choose(s.Op(ir.Or, s.Imm(ir.LtS, field, 1), s.Imm(ir.Eq, count, 0)), s.int(0), result)
	return s.special(t, products, c, result)
}

// rdna4Step adds the products of each register first, and always rounds down.
func (s summer) rdna4Step(t terms) value {
	products, c := s.products(t), s.addend(s.Extend(s.C, t.c))
	least := 1 - s.C.Bias()
	unit := s.plus(s.atLeast(c.exponent, least), -addendBits)
	var groups []fixed
	for group := range slices.Chunk(products, 32/int(s.A.Width())) {
		sum := s.groupSum(group, productBits, true)
		groups, unit = append(groups, sum), s.Op(ir.MaxS, unit, sum.unit)
	}
	belowUnit := s.Imm(ir.Eq, s.floorTo(s.magnitude(c, addendBits), unit), 0)
	vanishes := s.Op(ir.And, belowUnit, s.Op(ir.LtS, s.int(least), unit))
	count := s.choose(vanishes, s.int(0), s.floorTo(s.signed(c, addendBits), unit))
	for _, group := range groups {
		count = s.Op(ir.Add, count, s.floorTo(group, unit))
	}
	if s.C == ir.ElemF16 {
		return s.special(t, products, c, s.toHalf(fixed{count, unit}))
	}
	return s.special(t, products, c, s.toSingle(s.Op(ir.S32ToF64, count), unit))
}

// toSingle rounds a double times 2^unit to nearest. A zero is positive.
func (s summer) toSingle(x, unit value) value {
	power := s.Imm(ir.Shl, s.Op(ir.ZExt, s.plus(unit, ir.F64.Bias())), uint64(ir.F64.Fraction()))
	return s.Op(ir.FAdd, s.Op(ir.F64ToF32, s.Op(ir.FMul, x, power)), s.int(0))
}

// toHalf returns a single that rounds to the same half as x, which must be within the range of singles.
func (s summer) toHalf(x fixed) value {
	const sticky, largest = 1<<7 - 1, 65504
	odd := s.Imm(ir.And, s.Op(ir.Or, x.count, s.plus(s.Imm(ir.And, x.count, sticky), sticky)), ^uint64(sticky))
	fits := s.Imm(ir.LtU, s.plus(x.count, 1<<24), 1<<25)
	single := s.Op(ir.FMul, s.Op(ir.S32ToF32, s.choose(fits, x.count, odd)), s.power(x.unit))
	if s.Saturate {
		single = s.AtLeast(s.AtMost(single, largest), -largest)
	}
	return s.choose(s.Compare(s.Abs(single), ir.Greater, 0x1p-25), single, s.int(0))
}

// special returns a step's result in the format of C: the single that the finite terms give, unless one is infinite or
// NaN. Floating-point arithmetic on terms that are too small to overflow tells which.
func (s summer) special(t terms, products []product, c addend, finite value) value {
	const small, nan = 0x1p-8, 0xffc00000
	sum := s.Op(ir.FMul, c.single, s.Float(c.single, 0.5))
	for k, p := range products {
		if isWide(s.A) && s.Sum != ir.RDNA3Sum && s.Sum != ir.RDNA4Sum { // On CDNA a product can overflow by itself.
			sum = s.Op(ir.FMA, s.Op(ir.FMul, t.a[k][whole], t.b[k][whole]), s.Float(sum, small), sum)
		} else {
			sum = s.Op(ir.FAdd, sum, p.scaled)
		}
	}
	if t.scale[whole] != nil {
		sum = s.Op(ir.FAdd, sum, t.scale[whole])
	}
	result := s.choose(s.Compare(sum, ir.Unordered, 0), s.I32(nan), sum)
	result = s.choose(s.Compare(s.Abs(sum), ir.Less, math.Inf(1)), finite, result)
	switch s.C {
	case ir.ElemF16:
		return s.Op(ir.F32ToF16, result)
	case ir.ElemBF16:
		return s.Imm(ir.Shr, result, 16)
	}
	return result
}
