package ir

// Format is a floating-point format.
type Format uint8

// The formats.
const (
	F32 Format = iota
	F64
	F16
)

// FormatOf returns the format in which operations read a value.
func FormatOf(v *Value) Format { return Format(bit(v.Type == I64)) }

// Width returns the number of bits.
func (f Format) Width() uint { return [...]uint{F32: 32, F64: 64, F16: 16}[f] }

// Fraction returns the number of bits after the exponent.
func (f Format) Fraction() uint { return [...]uint{F32: 23, F64: 52, F16: 10}[f] }

// Sign returns the sign bit.
func (f Format) Sign() uint64 { return 1 << (f.Width() - 1) }

// LeastNormal returns the bits of the least normal number.
func (f Format) LeastNormal() uint64 { return 1 << f.Fraction() }

// Infinity returns the bits of infinity, which are also the mask of the exponent.
func (f Format) Infinity() uint64 { return f.Sign() - f.LeastNormal() }

// Bias returns the bias of the exponent.
func (f Format) Bias() int { return 1<<(f.Width()-f.Fraction()-2) - 1 }

// Rounding is a rounding mode.
type Rounding uint8

// The rounding modes.
const (
	ToNearest Rounding = iota
	Upward
	Downward
	TowardZero
)

// Mode is the format that a result is meant for, and how it is rounded. Halves are computed as singles.
type Mode struct {
	Format
	Rounding

	// Flush makes a tiny result a zero of its sign. A result is tiny if it would be below the normal range after
	// rounding to all the format's digits, even if rounding it as a denormal would give the least normal number.
	// For halves that are rounded to nearest it is left to the conversion from single.
	Flush bool
}

func (m Mode) aux() uint64 { return uint64(m.Format) | uint64(m.Rounding)<<8 | bit(m.Flush)<<24 }

// Mode returns that of a compound operation or a Call.
func (v *Value) Mode() Mode { return Mode{Format(v.Aux), Rounding(v.Aux >> 8), v.Aux>>24&1 != 0} }

// Compound emits a compound operation.
func (b *Builder) Compound(op Op, m Mode, args ...*Value) *Value {
	t, ok := b.f.typeOf(op, args)
	check(ok && op.IsCompound(), op)
	return b.emit(op, t, m.aux(), args...)
}

// Float returns a constant of the format of x.
func (b *Builder) Float(x *Value, c float64) *Value {
	return b.Const(x.Type, precision(x.Type == I64).bits(c))
}

// SignOf returns the sign bit of a float.
func (b *Builder) SignOf(x *Value) *Value { return b.Imm(And, x, FormatOf(x).Sign()) }

// Abs returns the magnitude of a float.
func (b *Builder) Abs(x *Value) *Value { return b.Imm(And, x, FormatOf(x).Sign()-1) }

// Neg returns a float with the other sign.
func (b *Builder) Neg(x *Value) *Value { return b.Imm(Xor, x, FormatOf(x).Sign()) }

// Compare compares a float with a constant.
func (b *Builder) Compare(x *Value, accepted Relation, c float64) *Value {
	return b.FCmp(accepted, x, b.Float(x, c))
}

// EitherIsZero reports whether one of two floats is zero.
func (b *Builder) EitherIsZero(x, y *Value) *Value {
	return b.Op(Or, b.Compare(x, Equal, 0), b.Compare(y, Equal, 0))
}

// AtMost bounds a float from above, and lets a NaN through.
func (b *Builder) AtMost(x *Value, c float64) *Value {
	return b.Op(Select, b.Compare(x, Greater, c), b.Float(x, c), x)
}

// AtLeast bounds a float from below, and lets a NaN through.
func (b *Builder) AtLeast(x *Value, c float64) *Value {
	return b.Op(Select, b.Compare(x, Less, c), b.Float(x, c), x)
}

// Exponent returns the biased exponent of a float, as an I32.
func (b *Builder) Exponent(x *Value) *Value {
	f := FormatOf(x)
	if f == F64 {
		x = b.Op(Hi, x)
	}
	return b.Imm(And, b.Imm(Shr, x, uint64(f.Fraction()%32)), f.Infinity()>>f.Fraction())
}

// Widen returns a single or a double as a double.
func (b *Builder) Widen(x *Value) *Value {
	if x.Type == I64 {
		return x
	}
	return b.Op(F32ToF64, x)
}
