package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// number is how a vector instruction takes the bits of a source, or makes those of a result. Formulas see integers
// extended to a whole word, and halves as singles.
type number struct {
	width   uint
	signed  bool
	float   *precision
	signals bool // a signalling NaN must not become quiet on the way to the formula

	denormals bool // are kept whatever the mode, except by an output modifier
}

func (n number) keepingDenormals() number {
	n.denormals = true
	return n
}

var (
	// bits is taken as it is.
	bits = number{}

	u16, i16 = number{width: 16}, number{width: 16, signed: true}
	u24, i24 = number{width: 24}, number{width: 24, signed: true}
	u32, i32 = number{width: 32}, number{width: 32, signed: true}
	u64, i64 = number{width: 64}, number{width: 64, signed: true}

	f16, f32, f64 = number{width: 16, float: half}, number{width: 32, float: single}, number{width: 64, float: double}
)

func (l *lifter) fromBits(n number, v value) value {
	switch {
	case v == nil || n == bits || v.Type == ir.Bool:
		return v
	case n.signals && n.float == half:
		const signallingClass = 1
		signalling := half.inClasses(l, v, l.I32(signallingClass), nil)
		return l.choose(signalling, l.Const(ir.I32, single.Infinity()+1), l.floatInput(half, v))
	case n.float != nil && n.denormals:
		return l.asOperand(n.float, v)
	case n.float != nil:
		return l.floatInput(n.float, v)
	case n.width >= widthOf(v):
		return v
	}
	return l.extract(v, 0, n.width, n.signed)
}

func (l *lifter) toBits(n number, v value) value {
	if n.float != nil {
		return l.floatOutput(n, v)
	}
	return v
}

// saturate returns a signed number, cut to the range of n, as an I32.
func (l *lifter) saturate(n number, v value) value {
	least, most := uint64(0), uint64(1)<<n.width-1
	if n.signed {
		most >>= 1
		least = ^most
	}
	return l.resize(l.Imm(ir.MinS, l.Imm(ir.MaxS, v, least), most), ir.I32, false)
}

// vector makes the emitter of a vector instruction from a formula. The last of the kinds of source stands for any
// further sources, and with none they are all like the result.
func vector(f formula, result number, sources ...number) emitter {
	kinds := [3]number{result, result, result}
	for i := range kinds {
		if len(sources) > 0 {
			kinds[i] = sources[min(i, len(sources)-1)]
		}
	}
	return func(l *lifter) {
		l.precision = result.float
		compute := func(operands ...value) value {
			floats := make([]value, 0, len(kinds))
			for i, kind := range kinds {
				if operands[i] = l.fromBits(kind, operands[i]); operands[i] != nil && kind.float != nil {
					floats = append(floats, operands[i])
				}
			}
			return l.toBits(result, l.limitOverflow(result.float, f(l, operands[0], operands[1], operands[2]), floats...))
		}
		a, b, c := l.source(0), l.source(1), l.source(2)
		switch v := compute(a, b, c); {
		case result.width != 16:
			l.write(v)
		case !isPacked(l.in.Src[0].Type):
			l.writeHalf(v)
		default:
			l.write(l.joinHalves(v, compute(l.highHalf(a), l.highHalf(b), l.highHalf(c))))
		}
	}
}

func isPacked(t isa.Type) bool {
	return t == isa.PackedB16 || t == isa.PackedF16 || t == isa.PackedBF16
}

func (l *lifter) highHalf(v value) value {
	if v == nil {
		return nil
	}
	return l.shr(v, 16)
}

// saturating is vector for integer arithmetic that the clamp modifier makes saturate. The formula must work in 64
// bits as well.
func saturating(f formula, result number, sources ...number) emitter {
	return vector(func(l *lifter, a, b, c value) value {
		if !l.in.Clamp {
			return f(l, a, b, c)
		}
		wide := [3]value{a, b, c}
		for i, v := range wide {
			if v != nil {
				wide[i] = l.resize(v, ir.I64, result.signed)
			}
		}
		return l.saturate(result, f(l, wide[0], wide[1], wide[2]))
	}, result, sources...)
}

// accumulating makes the destination the third source.
func accumulating(t isa.Type, m emitter) emitter {
	return func(l *lifter) {
		l.in.Src[2] = isa.Operand{Reg: l.in.Dst.Reg, Type: t, Count: l.in.Dst.Count, Indexed: l.in.Dst.Indexed}
		if t.Is16Bit() {
			l.in.OpSel = l.in.OpSel&^4 | l.in.OpSel>>1&4
		}
		m(l)
	}
}
