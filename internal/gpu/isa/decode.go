package isa

import (
	"encoding/binary"
	"errors"

	"github.com/doorbell/doorbell/internal/gpu/isa/internal/layout"
)

// The ways in which decoding fails.
var (
	ErrTruncated = errors.New("the code ends in the middle of an instruction")
	ErrOpcode    = errors.New("unknown opcode")
	ErrOperand   = errors.New("invalid operand")
	ErrModifier  = errors.New("invalid modifier")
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
		*in = Inst{Op: in.Op, Form: in.Form, Size: in.Size, traits: opaque}
	}
	return err
}

func (d Decoder) decode(in *Inst, code []byte) error {
	*in = Inst{Size: 4, family: d.Family}
	if len(code) < 4 {
		return ErrTruncated
	}
	bits := uint64(binary.LittleEndian.Uint32(code))
	if len(code) >= 8 {
		bits = binary.LittleEndian.Uint64(code)
	}
	index := layout.Find(d.Family.layouts, uint32(bits))
	if index < 0 {
		return ErrOpcode
	}
	format, table := &d.Family.layouts[index], &d.Family.formats[index]
	number := format.OpcodeOf(bits)
	if int(number) >= len(table.opcodes) || table.opcodes[number].op == Invalid {
		return ErrOpcode
	}
	entry := &table.opcodes[number]
	in.Op, in.Format, in.traits, in.Size = entry.op, table.format, entry.traits, 4*format.Words

	for slot, t := range entry.types {
		if t == None {
			continue
		}
		o, s := in.slot(slot), &format.Slots[slot]
		o.Type, o.Count, o.Reg = t, registerCounts[t], Reg(s.Base)+Reg(s.Get(bits))<<s.Shift
		if s.Width == 0 {
			o.Reg = VCC
		}
		if t == Mask && d.Wave64 {
			o.Count = 2
		}
	}
	if in.traits&scalarDst != 0 {
		in.Dst.Reg -= V0
		if in.Dst.Type == Mask {
			in.Dst, in.SDst = Operand{}, in.Dst
		}
	}
	err := in.decodeModifiers(bits)
	if err == nil {
		err = in.checkOperands()
	}
	if int(in.Size) > len(code) {
		return ErrTruncated
	}
	if err == nil && in.hasLiteral() {
		if in.Size += 4; int(in.Size) > len(code) {
			return ErrTruncated
		}
		in.Literal = binary.LittleEndian.Uint32(code[in.Size-4:])
	}
	return err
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
	if in.Src[3].Reg == Literal || in.Form == SDWA && in.hasLiteral() ||
		in.Dst.Reg >= FirstConstant && in.Dst.Reg < V0 || in.SDst.Reg >= FirstConstant {
		return ErrOperand
	}
	return nil
}

// align drops the low bits of a run of scalar registers, as the hardware does, and reports whether the operand exists.
func (o *Operand) align() bool {
	count := Reg(o.Count)
	switch r := o.Reg; {
	case r >= V0:
		return r+count <= endOfVGPRs
	case r < VCC:
		o.Reg &^= min(count, 4) - 1
		return o.Reg+count <= VCC+2
	case r >= TTMP0 && r < M0:
		o.Reg &^= min(count, 4) - 1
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
