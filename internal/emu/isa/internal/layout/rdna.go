package layout

var (
	rdnaVOP3 = Format{
		Name: "VOP3", Mask: 0xfc000000, Bits: 0xd4000000, Words: 2, Opcode: Field{16, 10}, Slots: longSlots,
	}
	rdnaVOP3P = Format{
		Name: "VOP3P", Mask: 0xff800000, Bits: 0xcc000000, Words: 2, Opcode: Field{16, 7}, Slots: packedSlots,
		Hints: []uint64{highHalves},
	}
	export = Format{Name: "EXP", Mask: 0xfc000000, Bits: 0xf8000000, Words: 2}
)

func rdna(scalarFlags Flags) []Format {
	return []Format{
		rdnaVOP3, rdnaVOP3P,
		{
			Name: "SMEM", Mask: 0xfc000000, Bits: 0xf4000000, Words: 2, Opcode: Field{18, 8}, Slots: smemSlots,
			Offset: Field{32, 21}, Signed: true, Flags: scalarFlags,
		},
		dataShare(Field{18, 8}, Flags{GDS: 17}),
		export,
	}
}

// RDNA2 holds the formats of gfx1030.
var RDNA2 = family(
	rdna(Flags{GLC: 16, DLC: 14}),
	segments(Format{Opcode: Field{18, 7}, Offset: Field{0, 12}, Flags: Flags{DLC: 12, LDS: 13, GLC: 16, SLC: 17}},
		Field{14, 2}, 0x7d),
	buffers(
		Format{Opcode: Field{18, 8}, Flags: Flags{OffEn: 12, IdxEn: 13, GLC: 14, DLC: 15, LDS: 16, SLC: 54, TFE: 55}},
		Format{
			Opcode: Field{16, 3}, OpcodeHigh: Field{53, 1},
			Flags: Flags{OffEn: 12, IdxEn: 13, GLC: 14, DLC: 15, SLC: 54, TFE: 55},
		}),
	[]Format{
		{
			Name: "MIMG", Mask: 0xfc000000, Bits: 0xf0000000, Words: 2, Opcode: Field{18, 7}, OpcodeHigh: Field{0, 1},
			Hints: []uint64{0x100, 0x300, 0x9f00}, Extra: Field{1, 2},
			Flags: Flags{DLC: 7, GLC: 13, TFE: 16, SLC: 25}, Image: rdna2Image,
		},
		{Name: "VINTRP", Mask: 0xfc000000, Bits: 0xc8000000, Words: 1, Opcode: Field{16, 2}},
	},
)

var rdna3BufferFlags = Flags{SLC: 12, DLC: 13, GLC: 14, TFE: 53, OffEn: 54, IdxEn: 55}

// dualMove makes the first half of a dual instruction a move to v1.
const dualMove = 8<<22 | 1<<56

// The formats that came with gfx1100.
var (
	dual = Format{
		Name: "VOPD", Mask: 0xfc000000, Bits: 0xc8000000, Words: 2, Opcode: Field{17, 5}, Hints: []uint64{dualMove},
		Slots: [Slots]Slot{Dst: {Field{49, 7}, 1, FirstVGPR}, Src0: plain(32, 9), Src1: vgpr(41)},
		First: &Format{Opcode: Field{22, 4}, Slots: [Slots]Slot{Dst: vgpr(56), Src0: plain(0, 9), Src1: vgpr(9)}},
	}
	interpolation = Format{
		Name: "VINTRP", Mask: 0xff000000, Bits: 0xcd000000, Words: 2, Opcode: Field{16, 7}, Hints: []uint64{0x40201 << 40},
	}
	parameterLoad = Format{Name: "VINTRP", Mask: 0xff000000, Bits: 0xce000000, Words: 1, Opcode: Field{20, 2}}
)

// RDNA3 holds the formats of gfx1100 and gfx1150.
var RDNA3 = family(
	[]Format{dual},
	rdna(Flags{GLC: 14, DLC: 13}),
	segments(Format{Opcode: Field{18, 7}, Offset: Field{0, 13}, Flags: Flags{DLC: 13, GLC: 14, SLC: 15, SVE: 55}},
		Field{16, 2}, 0x7c),
	buffers(Format{Opcode: Field{18, 8}, Flags: rdna3BufferFlags}, Format{Opcode: Field{15, 4}, Flags: rdna3BufferFlags}),
	[]Format{
		{
			Name: "MIMG", Mask: 0xfc000000, Bits: 0xf0000000, Words: 2, Opcode: Field{18, 8},
			Hints: []uint64{0x100, 0x300, 0x8f80}, Extra: Field{0, 1},
			Flags: Flags{SLC: 12, DLC: 13, GLC: 14, TFE: 53}, Image: rdna3Image,
		},
		interpolation, parameterLoad,
	},
)
