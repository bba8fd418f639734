package layout

// Bits of a scalar memory instruction of CDNA, which has an offset, a register, or both.
const (
	ScalarHasOffset   = 1 << 17
	ScalarHasRegister = 1 << 14
)

func cdna(globalFlags Flags) []Format {
	return family(
		[]Format{
			{
				Name: "VOP3P", Mask: 0xff800000, Bits: 0xd3800000, Words: 2, Opcode: Field{16, 7}, Slots: packedSlots,
				Hints: []uint64{highHalves},
			},
			{Name: "VOP3", Mask: 0xfc000000, Bits: 0xd0000000, Words: 2, Opcode: Field{16, 10}, Slots: longSlots},
			{
				Name: "SMEM", Mask: 0xfc000000, Bits: 0xc0000000, Words: 2, Opcode: Field{18, 8}, Slots: smemSlots,
				Offset: Field{32, 21}, Signed: true, Flags: Flags{GLC: 16}, Hints: []uint64{ScalarHasRegister},
			},
			dataShare(Field{17, 8}, Flags{GDS: 16, Acc: 25}),
			{
				Name: "MIMG", Mask: 0xfc000000, Bits: 0xf0000000, Words: 2, Opcode: Field{18, 7}, Hints: []uint64{0x100, 0x300},
				Flags: Flags{SCC: 7, GLC: 13, Acc: 16, SLC: 25}, Image: cdnaImage,
			},
		},
		segments(Format{Opcode: Field{18, 7}, Offset: Field{0, 13}, Flags: globalFlags}, Field{14, 2}, 0x7f),
		buffers(
			Format{Opcode: Field{18, 7}, Flags: Flags{OffEn: 12, IdxEn: 13, GLC: 14, SCC: 15, LDS: 16, SLC: 17, Acc: 55}},
			Format{Opcode: Field{15, 4}, Flags: Flags{OffEn: 12, IdxEn: 13, GLC: 14, SCC: 53, SLC: 54, Acc: 55}}),
	)
}

// CDNA2 holds the formats of gfx90a, and CDNA3 those of gfx942 and gfx950.
var (
	CDNA2 = cdna(Flags{LDS: 13, GLC: 16, SLC: 17, SCC: 25, Acc: 55})
	CDNA3 = cdna(Flags{SVE: 13, GLC: 16, SLC: 17, SCC: 25, Acc: 55})
)
