package layout

// Image is where an image instruction has its operands and the modifiers that are its own.
type Image struct {
	Data, Resource, Sampler Slot
	Mask, Dim               Field

	Unnormalized, Array, Short, A16, D16, LWE Field

	// Addresses has the byte of each field for an address, of which an instruction has those within its size. The last
	// that it has starts a run of registers, for the rest.
	Addresses []uint8
}

func oneBit(at uint8) Field { return Field{at, 1} }

var (
	cdnaImage = &Image{
		Data: vgpr(40), Resource: aligned(48, 5, 2), Sampler: aligned(53, 5, 2), Mask: Field{8, 4},
		Unnormalized: oneBit(12), Array: oneBit(14), A16: oneBit(15), LWE: oneBit(17), D16: oneBit(63),
		Addresses: []uint8{4},
	}
	rdna2Image = &Image{
		Data: vgpr(40), Resource: aligned(48, 5, 2), Sampler: aligned(53, 5, 2), Mask: Field{8, 4}, Dim: Field{3, 3},
		Unnormalized: oneBit(12), Short: oneBit(15), LWE: oneBit(17), A16: oneBit(62), D16: oneBit(63),
		Addresses: []uint8{4, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19},
	}
	rdna3Image = &Image{
		Data: vgpr(40), Resource: aligned(48, 5, 2), Sampler: aligned(58, 5, 2), Mask: Field{8, 4}, Dim: Field{2, 3},
		Unnormalized: oneBit(7), Short: oneBit(15), A16: oneBit(16), D16: oneBit(17), LWE: oneBit(54),
		Addresses: []uint8{4, 8, 9, 10, 11},
	}
	rdna4Image = &Image{
		Data: vgpr(32), Resource: plain(41, 9), Mask: Field{22, 4}, Dim: Field{0, 3},
		Short: oneBit(4), D16: oneBit(5), A16: oneBit(6),
		Addresses: []uint8{8, 9, 10, 11, 7},
	}
	rdna4Sample = &Image{
		Data: vgpr(32), Resource: plain(41, 9), Sampler: plain(55, 9), Mask: Field{22, 4}, Dim: Field{0, 3},
		Short: oneBit(4), D16: oneBit(5), A16: oneBit(6), Unnormalized: oneBit(13), LWE: oneBit(40),
		Addresses: []uint8{8, 9, 10, 11},
	}
)
