package layout

// The vector memory formats of gfx1200 have three words, and a scope and a hint in place of cache bits.
func wideMemory(f Format) Format {
	f.Words, f.Offset, f.Scope, f.Hint = 3, Field{72, 24}, Field{50, 2}, Field{52, 3}
	f.Flags[NV] = 7
	return f
}

func wideSegments() []Format {
	const returns, noBase, hasAddress = 1 << 52, 0x7c, 1 << 49
	as := func(name string, bits uint32, hints ...uint64) Format {
		return wideMemory(Format{
			Name: name, Mask: 0xff000000, Bits: bits, Opcode: Field{14, 8}, Hints: hints, Signed: true,
			Slots: [Slots]Slot{Dst: vgpr(32), Src0: vgpr(64), Src1: vgpr(55), Src2: plain(0, 7)},
		})
	}
	flat, scratch := as("Flat", 0xec000000, noBase, returns|noBase), as("Scratch", 0xed000000, noBase|hasAddress)
	flat.Slots[Src2], scratch.Flags[SVE] = Slot{}, 49
	return []Format{as("Global", 0xee000000, returns, noBase), flat, scratch}
}

func wideBuffers() []Format {
	untyped := wideMemory(Format{
		Name: "MUBUF", Mask: 0xfc200000, Bits: 0xc4000000, Opcode: Field{14, 7},
		Slots: [Slots]Slot{Src0: vgpr(64), Src1: vgpr(32), Src2: aligned(43, 5, 2), Src3: plain(0, 7)},
		Flags: Flags{TFE: 22, OffEn: 62, IdxEn: 63}, Hints: []uint64{1 << 62},
	})
	typed := untyped
	typed.Name, typed.Mask, typed.Bits = "MTBUF", 0xfc3c0000, 0xc4200000
	typed.Opcode, typed.Data = Field{14, 4}, Field{55, 7}
	return []Format{untyped, typed}
}

// imageHints give an image instruction one, two or four components, and the last also a short descriptor.
var imageHints = []uint64{1 << 22, 3 << 22, 15<<22 | 1<<4}

func wideImage(bits uint32, flags Flags, image *Image) Format {
	return Format{
		Name: "MIMG", Mask: 0xfc000000, Bits: bits, Words: 3, Opcode: Field{14, 8}, Hints: imageHints,
		Scope: Field{50, 2}, Hint: Field{52, 3}, Flags: flags, Image: image,
	}
}

// RDNA4 holds the formats of gfx1200.
var RDNA4 = family(
	[]Format{
		dual, rdnaVOP3, rdnaVOP3P,
		{
			Name: "SMEM", Mask: 0xfc000000, Bits: 0xf4000000, Words: 2, Opcode: Field{13, 6}, Slots: smemSlots,
			Offset: Field{32, 24}, Signed: true, Flags: Flags{NV: 20}, Scope: Field{21, 2}, Hint: Field{23, 2},
		},
		dataShare(Field{18, 8}, Flags{}),
	},
	wideSegments(),
	wideBuffers(),
	[]Format{
		wideImage(0xd0000000, Flags{TFE: 55}, rdna4Image),
		wideImage(0xe4000000, Flags{TFE: 3}, rdna4Sample),
		export, interpolation, parameterLoad,
	},
)
