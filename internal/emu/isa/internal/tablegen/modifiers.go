package main

import (
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
)

// try gives the opcode a trait if the text of an encoding has a sign of it.
func (op *opcode) try(b *batch, trait string, bits layout.Bits, sign string) {
	b.ask(max(op.format.Words, 2), bits, func(text string) {
		if strings.Contains(text, sign) {
			op.add(trait)
		}
	})
}

// findModifiers learns which modifiers and extended forms an opcode takes, and from them its source types.
func (op *opcode) findModifiers(b *batch) {
	try := func(trait string, bits layout.Bits, sign string) { op.try(b, trait, bits, sign) }
	if op.has("opaque") {
		return
	}
	switch op.format.Name {
	case "VOP1", "VOP2", "VOPC":
		bits := op.bits.With(op.format.Slots[layout.Src0].Field, 0).Or(uint64(probeRegister(layout.Src0)) << 32)
		try("hasSDWA", bits.Or(0xf9), "_sdwa")
		if op.format.Name == "VOP1" {
			b.ask(2, bits.Or(0xf9|wholeRegister<<40), func(text string) {
				if strings.Contains(text, "src0_sel") && !strings.Contains(text, "dst_sel") {
					op.add("hasSDWA")
					op.add("wholeSDWADst")
				}
			})
		}
		try("hasDPP", bits.Or(0xfa|rowBroadcast<<40), "_mask")
	case "VOP3":
		try("hasClamp", op.bits.Or(1<<15), "clamp")
		try("hasOmod", op.bits.Or(1<<59), "mul:2")
		try("hasOpSel", op.bits.Or(1<<11), "op_sel")
		try("hasOpSel", op.bits.Or(1<<14), "op_sel")
		try("truthTable", op.bits.Or(1<<61), "bitop3:")
		try("hasByteSel", op.bits.Or(1<<11), "byte_sel:")
		try("hasByteSel", op.bits.Or(1<<14), "byte_sel:")
		try("swapsLanes", op.bits.Or(1<<11), "fi:")
		if op.types[layout.Src2] == "" {
			try("fourSelectors", op.bits.Or(1<<14), "op_sel:[0,0,0,1]")
		}
		op.findLongDPP(b)
		op.findSourceTypes(b)
	case "SOPP":
		try("hexadecimal", op.bits.Or(1), " 0x1")
	case "DS":
		try("twoOffsets", op.bits.Or(1), "offset0")
	case "MUBUF", "Global", "Scratch":
		try("loadsToLDS", op.bits.Or(op.format.Flags.Put(layout.LDS)), " lds")
	case "VOP3P":
		try("hasClamp", op.bits.Or(1<<15), "clamp")
		try("hasOpSel", op.bits.Or(1<<11), "op_sel:")
		op.findLongDPP(b)
	}
}

const (
	rowBroadcast  = 0x150 // the one pattern of DPP that operations of every width take
	wholeRegister = 6     // as a selector of SDWA
)

// findLongDPP tries DPP on a 64-bit encoding, where the word after it is the extension.
func (op *opcode) findLongDPP(b *batch) {
	bits := op.bits.With(op.format.Slots[layout.Src0].Field, 0xfa)
	bits.High = rowBroadcast << 8
	b.ask(3, bits, func(text string) {
		if strings.Contains(text, "row_mask") {
			op.add("hasDPP")
		}
	})
}

// findSourceTypes takes a source that can be negated for a float, and one that cuts a literal short for a half.
func (op *opcode) findSourceTypes(b *batch) {
	for slot := layout.Src0; slot <= layout.Src2; slot++ {
		if op.types[slot] == "" {
			continue
		}
		b.ask(2, op.bits.Or(1<<(61+slot-layout.Src0)), func(text string) {
			if strings.Contains(text, " -v") {
				op.types[slot] = "F" + op.types[slot][1:]
			}
		})
		if op.family.noLongLiterals { // LLVM crashes on a literal that the processor lacks.
			continue
		}
		b.ask(2, op.bits.With(op.format.Slots[slot].Field, 0xff), func(text string) {
			if strings.Contains(text, " 0x3344") {
				op.types[slot] = op.types[slot][:1] + "16"
			}
		})
	}
}
