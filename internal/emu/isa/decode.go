package isa

import (
	"encoding/binary"
	"errors"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
)

// The ways in which decoding fails.
var (
	ErrTruncated = errors.New("the code ends in the middle of an instruction")
	ErrOpcode    = errors.New("unknown opcode")
	ErrOperand   = errors.New("invalid operand")
	ErrModifier  = errors.New("invalid modifier")
	ErrWaveSize  = errors.New("not for waves of this size")
)

// MaxSize is the size in bytes of the longest instruction.
const MaxSize = 20

// Decoder decodes the instructions of one family for one size of wave.
type Decoder struct {
	Family *Family
	Wave64 bool
}

// Decode decodes the instruction at the start of code into in. It never allocates. After an error only in.Op, which
// may be [Invalid], and in.Size mean anything; Size is then the best guess at what to skip, and at least 4.
func (d Decoder) Decode(in *Inst, code []byte) error {
	err := d.decode(in, code)
	if err != nil {
		*in = Inst{Op: in.Op, Form: in.Form, Size: in.Size, traits: opaque, family: d.Family}
	}
	return err
}

func (d Decoder) decode(in *Inst, code []byte) error {
	*in = Inst{Size: 4, family: d.Family}
	if len(code) < 4 {
		return ErrTruncated
	}
	bits := layout.Read(code)
	index := layout.Find(d.Family.layouts, uint32(bits.Low))
	if index < 0 {
		return ErrOpcode
	}
	format, table := &d.Family.layouts[index], &d.Family.formats[index]
	if err := d.decodeOperands(in, table, format, bits); err != nil {
		return err
	}
	in.Size = 4 * (format.Words + uint8(format.Extra.Get(bits)))
	if in.Format == MIMG {
		return in.decodeImage(format, bits, code)
	}
	var next uint32 // the word after the format's own
	if len(code) >= int(in.Size)+4 {
		next = binary.LittleEndian.Uint32(code[in.Size:])
	}
	err := in.decodeModifiers(format, bits, next)
	if err == nil {
		err = in.checkOperands()
	}
	literal := in.hasLiteral()
	if err == nil && format.First != nil {
		err = d.decodeFirstHalf(in, table, format.First, bits)
	}
	if err == nil && (literal || in.hasLiteral()) {
		in.Size, in.Literal = in.Size+4, next
	}
	if int(in.Size) > len(code) {
		return ErrTruncated
	}
	if err == nil && in.Op == VMfmaLdScaleB32 {
		d.decodeScaled(in, code[in.Size:])
	}
	return err
}

// decodeOperands reads the opcode and the operand fields.
func (d Decoder) decodeOperands(in *Inst, table *formatTable, format *layout.Format, bits layout.Bits) error {
	number := format.OpcodeOf(bits)
	if int(number) >= len(table.opcodes) || table.opcodes[number].op == Invalid {
		return ErrOpcode
	}
	entry := &table.opcodes[number]
	in.Op, in.Format, in.traits = entry.op, table.format, entry.traits
	for slot, t := range entry.types {
		o, s := in.slot(slot), &format.Slots[slot]
		if *o = (Operand{}); t == None {
			continue
		}
		o.Type, o.Count, o.Reg = t, registerCounts[t], d.Family.register(Reg(s.Base)+Reg(s.Get(bits))<<s.Shift)
		if s.Width == 0 {
			o.Reg = VCC
		}
		if t == Mask && d.Wave64 {
			o.Count = 2
		}
	}
	if in.traits&scalarDst != 0 {
		in.Dst.Reg = d.Family.register(in.Dst.Reg - V0)
		if in.Dst.Type == Mask {
			in.Dst, in.SDst = Operand{}, in.Dst
		}
	}
	if in.traits&(mfma|wmma|spreadsDst) != 0 {
		in.sizeMatrices(d.Wave64)
	}
	in.placeLiteral()
	return nil
}

// decodeFirstHalf completes a dual instruction, whose second half has been decoded. One destination is even and the
// other odd, so the second lacks its lowest bit.
func (d Decoder) decodeFirstHalf(in *Inst, table *formatTable, format *layout.Format, bits layout.Bits) error {
	in.second = dualHalf{in.Op, in.Dst, in.Src, in.traits}
	if err := d.decodeOperands(in, table, format, bits); err != nil {
		return err
	}
	if in.second.dst.Reg |= ^in.Dst.Reg & 1; d.Wave64 {
		return ErrWaveSize
	}
	return in.checkOperands()
}

// placeLiteral serves the instructions that always have one.
func (in *Inst) placeLiteral() {
	switch {
	case in.traits&literalSrc0 != 0:
		in.Src[0].Reg = Literal
	case in.traits&literalSrc1 != 0:
		in.Src[1].Reg, in.Src[2].Reg = Literal, in.Src[1].Reg
		if in.namesHalf(1) {
			in.traits ^= halfSrc1 | halfSrc2
		}
	case in.traits&literalSrc2 != 0:
		in.Src[2].Reg = Literal
	}
}

func (in *Inst) slot(slot int) *Operand {
	switch slot {
	case layout.Dst:
		return &in.Dst
	case layout.SDst:
		return &in.SDst
	}
	return &in.Src[slot-layout.Src0]
}

func (in *Inst) hasLiteral() bool {
	return in.Src[0].Reg == Literal || in.Src[1].Reg == Literal || in.Src[2].Reg == Literal
}

func (in *Inst) checkOperands() error {
	for slot := range layout.Slots {
		o := in.slot(slot)
		if o.Type == None {
			continue
		}
		if !o.align() || o.Type == Mask && o.Reg.IsVector() {
			return ErrOperand
		}
	}
	noLiteral := in.Form != Plain || in.Size > 4 && !in.family.hasLongLiterals
	if in.traits&pseudoScalar != 0 && in.Src[0].Reg.IsVector() {
		return ErrOperand
	}
	if in.Src[3].Reg == Literal || noLiteral && in.hasLiteral() ||
		in.Dst.Reg >= FirstConstant && in.Dst.Reg < V0 || in.SDst.Reg >= FirstConstant {
		return ErrOperand
	}
	return nil
}

// align drops the low bits of a run of scalar registers, as the hardware does, and reports whether the operand exists.
func (o *Operand) align() bool {
	count, alignment := Reg(o.Count), Reg(4)
	if count <= 2 {
		alignment = count
	}
	switch r := o.Reg; {
	case r >= V0:
		return r%vectorFile+count <= vectorFile
	case r < VCC:
		o.Reg &^= alignment - 1
		return o.Reg+count <= VCC+2
	case r >= TTMP0 && r < M0:
		o.Reg &^= alignment - 1
		return o.Reg+count <= M0
	case r == Null:
		return true
	case r == VCC || r == Exec:
		return count <= 2
	case r < FirstConstant || r == LDSDirect:
		return count == 1
	default:
		return r <= lastNegative || r >= SharedBase && r <= lastFloat || r >= VCCZ
	}
}
