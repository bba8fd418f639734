package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/regfile"
)

func register(r isa.Reg) ir.Reg {
	if r.IsVector() {
		return ir.Vector(int(r - isa.V0))
	}
	return ir.Scalar(int(r))
}

// maskOperand is a lane mask in VCC or EXEC.
func (l *lifter) maskOperand(r isa.Reg) isa.Operand {
	return isa.Operand{Reg: r, Type: isa.Mask, Count: uint8(l.lanes() / 32)}
}

// exec returns the active lanes.
func (l *lifter) exec() value {
	bits := [2]value{l.Get(ExecLo)}
	if l.decoder.Wave64 {
		bits[1] = l.Get(ExecHi)
	}
	if bits != l.execBits {
		l.execBits, l.execLanes = bits, l.Op(ir.Lanes, l.join(bits[:l.lanes()/32]))
	}
	return l.execLanes
}

// writtenLanes returns the lanes in which a vector instruction takes effect.
func (l *lifter) writtenLanes() value {
	if l.written != nil {
		return l.written
	}
	return l.exec()
}

// flag returns SCC, VCCZ or ExecZ as a Bool.
func (l *lifter) flag(r isa.Reg) value {
	switch r {
	case isa.VCCZ:
		return l.isZero(l.read(l.maskOperand(isa.VCC)))
	case isa.ExecZ:
		return l.isZero(l.read(l.maskOperand(isa.Exec)))
	default:
		return l.Get(regfile.Condition)
	}
}

var apertureBounds = map[isa.Reg]uint64{
	isa.SharedBase: ir.SharedAperture << 32, isa.SharedLimit: ir.SharedAperture<<32 | 0xffffffff,
	isa.PrivateBase: ir.PrivateAperture << 32, isa.PrivateLimit: ir.PrivateAperture<<32 | 0xffffffff,
}

// word returns one word of an operand, in all lanes.
func (l *lifter) word(o isa.Operand, i int) value {
	switch r := o.Reg; {
	case r == isa.Null:
		return l.I32(0)
	case o.Indexed:
		return l.readIndexed(o, i, modeIndex)
	case r.IsScalar() || r.IsVector():
		return l.Get(register(r + isa.Reg(i)))
	case i == 0 && (r == isa.VCCZ || r == isa.ExecZ || r == isa.SCC):
		return l.Bit(l.flag(r))
	}
	bits, ok := l.in.Constant(o)
	if !ok {
		bits = apertureBounds[o.Reg]
	}
	return l.I32(uint32(bits >> (32 * i)))
}

// activeWord is word for a use in active lanes only. It sees through the merge of an earlier write with the lanes that
// it left alone, so that constants and equal values show at once.
func (l *lifter) activeWord(o isa.Operand, i int) value {
	w := l.word(o, i)
	if o.Reg.IsVector() && w.Op == ir.Select && w.Args[0] == l.exec() {
		return w.Args[1]
	}
	return w
}

// words returns the words of an operand, for the active lanes.
func (l *lifter) words(o isa.Operand) []value {
	words := make([]value, o.Count)
	for i := range words {
		words[i] = l.activeWord(o, i)
	}
	return words
}

// read returns an operand of one or two words without its modifiers, for the active lanes.
func (l *lifter) read(o isa.Operand) value {
	if o.Count == 1 {
		return l.activeWord(o, 0)
	}
	return l.Op(ir.Pack, l.activeWord(o, 0), l.activeWord(o, 1))
}

// readMask returns an operand that has a bit for each lane as a Bool, for the active lanes.
func (l *lifter) readMask(o isa.Operand) value {
	lanes := l.Op(ir.Lanes, l.read(o))
	if lanes.Op == ir.And && lanes.Args[0] == l.exec() {
		return lanes.Args[1]
	}
	return lanes
}

// source returns the bits of a source with all its modifiers applied, or nil if there is none. A 16-bit source is in
// the low half, and the high half is undefined. A lane mask is a Bool.
func (l *lifter) source(i int) value {
	o := l.in.Src[i]
	var v value
	switch {
	case !o.Present():
		return nil
	case o.Type == isa.Mask:
		return l.readMask(o)
	case i == 0 && (l.in.Form == isa.DPP16 || l.in.Form == isa.DPP8):
		words := make([]value, o.Count)
		for k := range words {
			words[k] = l.dppSource(l.word(o, k))
		}
		v = l.join(words)
	default:
		v = l.read(o)
	}
	return l.modified(v, i)
}

// modified applies the modifiers of source i to v.
func (l *lifter) modified(v value, i int) value {
	o := l.in.Src[i]
	if o.Sel != isa.Dword {
		low, width := o.Sel.Bits()
		v = l.extract(v, low, width, o.Sext)
	}
	sign := uint64(1) << (widthOf(v) - 1)
	switch {
	case o.Type.Is16Bit():
		sign = 1 << 15
		v = l.shr(v, 16*uint(l.in.OpSel>>i&1))
	case isPacked(o.Type):
		return l.arrangeHalves(v, i)
	}
	if o.Abs {
		v = l.Imm(ir.And, v, ^sign)
	}
	if o.Neg {
		v = l.Imm(ir.Xor, v, sign)
	}
	return v
}

// arrangeHalves puts in each half of a packed source what the same half of the result is computed from.
func (l *lifter) arrangeHalves(v value, i int) value {
	o, negHigh := l.in.Src[i], l.in.NegHi>>i&1 != 0
	if l.in.Format != isa.VOP3P {
		negHigh = o.Neg
	} else if low, high := uint(l.in.OpSel>>i&1), uint(l.in.OpSelHi>>i&1); low != 0 || high != 1 {
		v = l.joinHalves(l.shr(v, 16*low), l.shr(v, 16*high))
	}
	if o.Abs {
		v = l.Imm(ir.And, v, 0x7fff7fff)
	}
	if o.Neg {
		v = l.Imm(ir.Xor, v, 1<<15)
	}
	if negHigh {
		v = l.Imm(ir.Xor, v, 1<<31)
	}
	return v
}

// set writes one register: a scalar outright, and a vector in the written lanes.
func (l *lifter) set(r isa.Reg, v value) {
	if r.IsVector() {
		v = l.choose(l.writtenLanes(), v, l.Get(register(r)))
	}
	l.Set(register(r), v)
	l.noteFunction(r, v)
}

func (l *lifter) writeWords(o isa.Operand, words []value) {
	if o.Reg == isa.Null {
		return
	}
	o.Sel = isa.Dword
	for i, w := range words {
		if o.Indexed {
			l.writeIndexed(o, i, modeIndex, w)
		} else {
			l.set(o.Reg+isa.Reg(i), w)
		}
	}
}

// write writes a result of one or two words to the destination.
func (l *lifter) write(v value) {
	if l.in.Dst.Sel != isa.Dword {
		v = l.placeInWord(v, l.read(l.in.Dst))
	}
	l.writeWords(l.in.Dst, l.split(v))
}

// placeInWord returns what SDWA makes of a destination register and a result.
func (l *lifter) placeInWord(v, old value) value {
	low, width := l.in.Dst.Sel.Bits()
	if l.in.DstUnused == isa.UnusedPreserve {
		return l.insert(old, v, low, width)
	}
	return l.shl(l.extract(v, 0, width, l.in.DstUnused == isa.UnusedSext), low)
}

// writeHalf writes a 16-bit result. The other half of the register is kept, or cleared by an old instruction.
func (l *lifter) writeHalf(v value) {
	if l.in.Form == isa.SDWA || l.in.ClearsHighHalf() {
		l.write(l.field(v, 0, 16))
		return
	}
	l.write(l.insert(l.read(l.in.Dst), v, 16*uint(l.in.OpSel>>3&1), 16))
}

// writeMask writes a Bool as a bit for each lane. The bits of inactive lanes are zero.
func (l *lifter) writeMask(o isa.Operand, lanes value) {
	if o.Reg != isa.Null {
		l.writeWords(o, l.split(l.Op(ir.Ballot, l.and(l.writtenLanes(), lanes))))
	}
}
