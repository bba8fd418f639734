package layout

import "slices"

// What several families lay out alike.

var (
	packedSlots = [Slots]Slot{Dst: vgpr(0), Src0: plain(32, 9), Src1: plain(41, 9), Src2: plain(50, 9)}
	longSlots   = [Slots]Slot{
		Dst: vgpr(0), SDst: plain(8, 7), Src0: plain(32, 9), Src1: plain(41, 9), Src2: plain(50, 9),
	}
	smemSlots   = [Slots]Slot{Dst: plain(6, 7), Src0: aligned(0, 6, 1), Src1: plain(57, 7)}
	dsSlots     = [Slots]Slot{Dst: vgpr(56), Src0: vgpr(32), Src1: vgpr(40), Src2: vgpr(48)}
	bufferSlots = [Slots]Slot{Src0: vgpr(32), Src1: vgpr(40), Src2: aligned(48, 5, 2), Src3: plain(56, 8)}
)

// highHalves is op_sel_hi with all its bits set, as some opcodes that do not use it must have it.
const highHalves = 3<<59 | 1<<14

var common = []Format{
	{
		Name: "VOP1", Mask: 0xfe000000, Bits: 0x7e000000, Words: 1, Opcode: Field{9, 8},
		Slots: [Slots]Slot{Dst: vgpr(17), Src0: plain(0, 9)},
	},
	{
		Name: "VOPC", Mask: 0xfe000000, Bits: 0x7c000000, Words: 1, Opcode: Field{17, 8},
		Slots: [Slots]Slot{Src0: plain(0, 9), Src1: vgpr(9)},
	},
	{
		Name: "VOP2", Mask: 0x80000000, Bits: 0, Words: 1, Opcode: Field{25, 6},
		Slots: [Slots]Slot{Dst: vgpr(17), Src0: plain(0, 9), Src1: vgpr(9)},
	},
	{Name: "SOPP", Mask: 0xff800000, Bits: 0xbf800000, Words: 1, Opcode: Field{16, 7}, Hints: []uint64{1}},
	{
		Name: "SOPC", Mask: 0xff800000, Bits: 0xbf000000, Words: 1, Opcode: Field{16, 7},
		Slots: [Slots]Slot{Src0: plain(0, 8), Src1: plain(8, 8)},
	},
	{
		Name: "SOP1", Mask: 0xff800000, Bits: 0xbe800000, Words: 1, Opcode: Field{8, 8},
		Slots: [Slots]Slot{Dst: plain(16, 7), Src0: plain(0, 8)},
	},
	{
		Name: "SOPK", Mask: 0xf0000000, Bits: 0xb0000000, Words: 1, Opcode: Field{23, 5},
		Slots: [Slots]Slot{Dst: plain(16, 7)},
	},
	{
		Name: "SOP2", Mask: 0xc0000000, Bits: 0x80000000, Words: 1, Opcode: Field{23, 7},
		Slots: [Slots]Slot{Dst: plain(16, 7), Src0: plain(0, 8), Src1: plain(8, 8)},
	},
}

// family lists the formats of one, given those that are its own.
func family(own ...[]Format) []Format { return slices.Concat(common, slices.Concat(own...)) }

// segments returns the three formats that one field tells apart. They have the opcode, the offset and the flags of
// global, and off is the scalar base that stands for none.
func segments(global Format, segment Field, off uint64) []Format {
	const flatSegment, scratchSegment, globalSegment = 0, 1, 2
	global.Words, global.Signed, global.Mask = 2, true, 0xfc000000|3<<segment.Low
	global.Slots = [Slots]Slot{Dst: vgpr(56), Src0: vgpr(32), Src1: vgpr(40), Src2: plain(48, 7)}
	returns, noBase := global.Flags.Put(GLC), off<<48
	as := func(name string, number uint32, hints ...uint64) Format {
		f := global
		f.Name, f.Bits, f.Hints = name, 0xdc000000|number<<segment.Low, hints
		return f
	}
	flat := as("Flat", flatSegment, returns, returns|noBase)
	flat.Slots[Src2], flat.Signed = Slot{}, false
	scratch := as("Scratch", scratchSegment, noBase|global.Flags.Put(SVE))
	return []Format{as("Global", globalSegment, returns), flat, scratch}
}

// buffers returns the untyped and the typed format of buffer instructions.
func buffers(untyped, typed Format) []Format {
	untyped.Name, untyped.Bits = "MUBUF", 0xe0000000
	typed.Name, typed.Bits, typed.Data = "MTBUF", 0xe8000000, Field{19, 7}
	both := []Format{untyped, typed}
	for i := range both {
		f := &both[i]
		f.Mask, f.Words, f.Slots, f.Offset = 0xfc000000, 2, bufferSlots, Field{0, 12}
		f.Hints = []uint64{f.Flags.Put(OffEn), f.Flags.Put(OffEn) | f.Flags.Put(GLC), f.Flags.Put(LDS)}
	}
	return both
}

func dataShare(opcode Field, flags Flags) Format {
	return Format{
		Name: "DS", Mask: 0xfc000000, Bits: 0xd8000000, Words: 2, Opcode: opcode, Slots: dsSlots,
		Offset: Field{0, 16}, Flags: flags, Hints: []uint64{flags.Put(GDS)},
	}
}
