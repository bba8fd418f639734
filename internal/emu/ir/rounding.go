package ir

// Arithmetic that rounds as a Mode says. The operations round to nearest and keep denormals. The other rounding modes
// are rare enough to be left to helpers. To tell whether a result is tiny, it is computed again at twice the size,
// where it keeps all its digits.

// flushesByDoubling reports whether a result that was rounded to nearest needs an FFlushIf.
func (m Mode) flushesByDoubling() bool { return m.Flush && m.Format != F16 }

func (b *Builder) doubled(x *Value) *Value { return b.Op(FAdd, x, x) }

func (b *Builder) flushIf(x, twice *Value) *Value {
	return b.Compound(FFlushIf, Mode{Format: FormatOf(x)}, x, twice)
}

// directed applies a helper that rounds, and so returns a double that the format holds exactly.
func (b *Builder) directed(h Helper, m Mode, args ...*Value) *Value {
	result := b.Call(h, m, args...)
	if m.Format == F64 {
		return result
	}
	return b.Op(F64ToF32, result)
}

// Narrow rounds a double to a single, or a single to a half.
func (b *Builder) Narrow(m Mode, x *Value) *Value {
	switch {
	case m.Rounding != ToNearest:
		return b.Scale(m, x, b.I32(0))
	case m.Format == F16:
		return x
	case m.Flush:
		return b.flushIf(b.Op(F64ToF32, x), b.Op(F64ToF32, b.doubled(x)))
	}
	return b.Op(F64ToF32, x)
}

// Scale returns x * 2^n.
func (b *Builder) Scale(m Mode, x, n *Value) *Value {
	const beyondRange = 1 << 16
	switch {
	case m.Rounding != ToNearest:
		return b.directed(ScaleDirected, m, b.Widen(x), n)
	case m.flushesByDoubling():
		return b.flushIf(b.Op(FScale, x, n), b.Op(FScale, x, b.Imm(Add, b.Imm(MinS, n, beyondRange), 1)))
	}
	return b.Op(FScale, x, n)
}

// Multiply returns x*y.
func (b *Builder) Multiply(m Mode, x, y *Value) *Value {
	switch {
	case m.Rounding != ToNearest:
		return b.MultiplyAdd(m, x, y, b.SignOf(b.Op(Xor, x, y)))
	case m.flushesByDoubling():
		x, y = inOrder(x, y)
		return b.flushIf(b.Op(FMul, x, y), b.Op(FMul, b.doubled(x), y))
	}
	return b.Op(FMul, x, y)
}

// MultiplyAdd returns x*y + z, rounded once. It may fail to flush a denormal z to which a zero is added.
func (b *Builder) MultiplyAdd(m Mode, x, y, z *Value) *Value {
	switch x, y = inOrder(x, y); {
	case m.Rounding != ToNearest:
		return b.directed(FMADirected, m, b.Widen(x), b.Widen(y), b.Widen(z))
	case m.Format == F16:
		return b.roundedToOdd(b.twoSum(b.Op(FMul, x, y), z)) // the product of two halves is an exact single
	case m.Flush:
		return b.flushIf(b.Op(FMA, x, y, z), b.Op(FMA, b.doubled(x), y, b.doubled(z)))
	}
	return b.Op(FMA, x, y, z)
}

// inOrder orders two factors, so that equal products merge. A constant comes first, for doubling it is free.
func inOrder(x, y *Value) (first, second *Value) {
	if x.IsConst() == y.IsConst() && x.ID > y.ID || !x.IsConst() && y.IsConst() {
		return y, x
	}
	return x, y
}

// MultiplyAddToOdd returns x*y + z of any singles, such that converting it to the nearest half rounds only once.
func (b *Builder) MultiplyAddToOdd(x, y, z *Value) *Value {
	sum := b.Op(FMA, x, y, z)
	return b.roundedToOdd(sum, b.Residual(x, y, z, sum))
}

// Residual returns a float with the sign of x*y + z - sum, where sum is the FMA of the three, or a zero if that is
// exact. The sum must lie well above the denormals: by twice as many binades as it has digits.
func (b *Builder) Residual(x, y, z, sum *Value) *Value {
	if z.Is(0) || z.Is(FormatOf(z).Sign()) {
		return b.Op(FMA, x, y, b.Neg(sum))
	}
	rest, lost := b.twoSum(z, b.Neg(sum))
	// A product that left no trace in the sum may be too small for any float.
	absorbed := b.Op(And, b.Compare(rest, Equal, 0), b.Not(b.EitherIsZero(x, y)))
	signOfProduct := b.Op(Or, b.SignOf(b.Op(Xor, x, y)), b.Float(x, 1))
	return b.Op(Select, absorbed, signOfProduct, b.Op(FAdd, b.Op(FMA, x, y, rest), lost))
}

// twoSum returns a sum, and exactly what rounding it lost.
func (b *Builder) twoSum(x, y *Value) (sum, lost *Value) {
	sum = b.Op(FAdd, x, y)
	part := b.Op(FSub, sum, x)
	return sum, b.Op(FAdd, b.Op(FSub, x, b.Op(FSub, sum, part)), b.Op(FSub, y, part))
}

// roundedToOdd returns a single that can be rounded again, to fewer bits, with no harm from the first rounding.
func (b *Builder) roundedToOdd(nearest, lost *Value) *Value {
	truncated := b.Op(Add, nearest, b.Imm(Sar, b.Op(Xor, nearest, lost), 31))
	return b.Op(Select, b.Compare(lost, Less|Greater, 0), b.Imm(Or, truncated, 1), nearest)
}
