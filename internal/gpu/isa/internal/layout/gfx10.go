package layout

var (
	gfx10VOP3   = [Slots]Slot{Dst: vgpr(0), Src0: plain(32, 9), Src1: plain(41, 9), Src2: plain(50, 9)}
	gfx10Flat   = [Slots]Slot{Dst: vgpr(56), Src0: vgpr(32), Src1: vgpr(40), Src2: plain(48, 7)}
	gfx10Buffer = [Slots]Slot{Src0: vgpr(32), Src1: vgpr(40), Src2: aligned(48, 5, 2), Src3: plain(56, 8)}
)

const (
	gfx10GDS     = 1 << 17
	gfx10FlatGLC = 1 << 16
	gfx10NoSAddr = 0x7d << 48
	gfx10OffEn   = 1 << 12
)

// GFX10 holds the formats of RDNA 1 and 2.
var GFX10 = []Format{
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
	{
		Name: "VOP3", Mask: 0xfc000000, Bits: 0xd4000000, Words: 2, Opcode: Field{16, 10},
		Slots: [Slots]Slot{Dst: vgpr(0), SDst: plain(8, 7), Src0: plain(32, 9), Src1: plain(41, 9), Src2: plain(50, 9)},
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
	{
		Name: "SMEM", Mask: 0xfc000000, Bits: 0xf4000000, Words: 2, Opcode: Field{18, 8},
		Slots: [Slots]Slot{Dst: plain(6, 7), Src0: aligned(0, 6, 1), Src1: plain(57, 7)},
	},
	{
		Name: "DS", Mask: 0xfc000000, Bits: 0xd8000000, Words: 2, Opcode: Field{18, 8},
		Slots: [Slots]Slot{Dst: vgpr(56), Src0: vgpr(32), Src1: vgpr(40), Src2: vgpr(48)}, Hints: []uint64{gfx10GDS},
	},
	{
		Name: "Global", Mask: 0xfc00c000, Bits: 0xdc008000, Words: 2, Opcode: Field{18, 7},
		Slots: gfx10Flat, Hints: []uint64{gfx10FlatGLC},
	},
	{
		Name: "Flat", Mask: 0xfc00c000, Bits: 0xdc000000, Words: 2, Opcode: Field{18, 7},
		Slots: [Slots]Slot{Dst: vgpr(56), Src0: vgpr(32), Src1: vgpr(40)}, Hints: []uint64{gfx10FlatGLC | gfx10NoSAddr},
	},
	{
		Name: "Scratch", Mask: 0xfc00c000, Bits: 0xdc004000, Words: 2, Opcode: Field{18, 7},
		Slots: gfx10Flat, Hints: []uint64{gfx10NoSAddr},
	},
	{
		Name: "MUBUF", Mask: 0xfc000000, Bits: 0xe0000000, Words: 2, Opcode: Field{18, 8},
		Slots: gfx10Buffer, Hints: []uint64{gfx10OffEn},
	},
	{
		Name: "MTBUF", Mask: 0xfc000000, Bits: 0xe8000000, Words: 2, Opcode: Field{16, 3}, OpcodeHigh: Field{53, 1},
		Slots: gfx10Buffer, Hints: []uint64{gfx10OffEn},
	},
	{Name: "VOP3P", Mask: 0xff800000, Bits: 0xcc000000, Words: 2, Opcode: Field{16, 7}, Slots: gfx10VOP3},
	{
		Name: "MIMG", Mask: 0xfc000000, Bits: 0xf0000000, Words: 2, Opcode: Field{18, 7}, OpcodeHigh: Field{0, 1},
		Hints: []uint64{0x100, 0x300, 0x9f00},
	},
	{Name: "EXP", Mask: 0xfc000000, Bits: 0xf8000000, Words: 2},
	{Name: "VINTRP", Mask: 0xfc000000, Bits: 0xc8000000, Words: 1, Opcode: Field{16, 2}},
}
