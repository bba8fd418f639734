// Package texture describes images and samplers as the hardware's descriptors do. The HSA runtime writes descriptors
// through it, and package lift reads them at the same fields. ROCm's device library reads some of those too, so they
// have a card's bits.
//
// Every image is linear: texels follow each other in a row, rows in a slice, and slices in the image. A slice is a
// layer of an array, or a plane of a volume. It holds all the levels of a mipmap, from the rows that [FirstRow] gives.
package texture

import "github.com/doorbell/doorbell/internal/emu/isa"

// Field is a run of bits in a descriptor. The zero Field is absent.
type Field struct{ Low, Width uint }

// Get reads the field.
func (f Field) Get(words []uint32) (v uint64) {
	for i := range f.Width {
		v |= uint64(words[(f.Low+i)/32]>>((f.Low+i)%32)&1) << i
	}
	return v
}

// set fills a field that is zero.
func (f Field) set(words []uint32, v uint64) {
	for i := range f.Width {
		words[(f.Low+i)/32] |= uint32(v>>i&1) << ((f.Low + i) % 32)
	}
}

// The fields that an image's descriptor has in every architecture.
var (
	Base       = Field{0, 40} // in units of [Alignment]
	Selectors  = Field{96, 12}
	Tiling     = Field{116, 5} // 0 is linear
	TypeField  = Field{124, 4}
	Compressed = Field{213, 1}
)

// Alignment is that of an image's address.
const Alignment = 256

// Type is the shape of an image.
type Type uint8

// The types. From MSAA on, a texel has several samples.
const (
	Buffer Type = 0 // it has a buffer's descriptor
	Line   Type = 8
	Plane  Type = 9
	Volume Type = 10
	Cube   Type = 11
	Lines  Type = 12
	Planes Type = 13
	MSAA   Type = 14
)

// Layout is what differs in the descriptors of an architecture.
type Layout struct {
	Family *isa.Family

	// Format holds a number of the family's buffer formats, or of OwnFormats. If the family has SplitBufferFormats, the
	// kind is the bits from [SplitKindAt] on.
	Format     Field
	OwnFormats []NumberedFormat

	// These hold one less than a count of texels. Depth is that of a volume, or the last layer of an array.
	Width, Height, Depth Field

	// Pitch is one less than the texels from row to row. Where it shares its bits with Depth, only an image of one slice
	// has it, and even that may leave it zero. A row then takes a multiple of RowAlignment bytes.
	Pitch        Field
	RowAlignment uint32

	FirstLevel, LastLevel Field // that instructions can reach
	MaxLevel              Field // that is in memory
	FirstLayer            Field
	BorderSwizzle         Field // where the border colour has its alpha

	MinLOD, MaxLOD Field // of a sampler

	// StoresRepeatFirst says that a store fills the components that it lacks with its first, not with zero.
	StoresRepeatFirst bool

	imageMark, bufferMark Field // bits that must be set
}

// NumberedFormat is a format that images have and buffers lack.
type NumberedFormat struct {
	Number uint32
	Name   string
}

// SplitKindAt is where the kind starts in a split format.
const SplitKindAt = 6

func ownFormats(numbers ...uint32) (formats []NumberedFormat) {
	for i, name := range []string{"8_SRGB", "8_8_SRGB", "8_8_8_8_SRGB", "5_6_5_UNORM", "1_5_5_5_UNORM", "5_5_5_1_UNORM"} {
		formats = append(formats, NumberedFormat{numbers[i], name})
	}
	return formats
}

const splitSRGB = 9 << SplitKindAt

// The layouts. CDNA has had no images since CDNA 3.
var (
	CDNA2 = &Layout{
		Family: isa.GFX90A, Format: Field{52, 10},
		OwnFormats: ownFormats(splitSRGB|1, splitSRGB|3, splitSRGB|10, 16, 17, 18),
		Width:      Field{64, 14}, Height: Field{78, 14}, Depth: Field{128, 13}, Pitch: Field{141, 16}, RowAlignment: 256,
		FirstLevel: Field{108, 4}, LastLevel: Field{112, 4}, MaxLevel: Field{188, 4},
		FirstLayer: Field{160, 13}, BorderSwizzle: Field{157, 3}, MinLOD: Field{32, 12}, MaxLOD: Field{44, 12},
	}
	RDNA2 = &Layout{
		Family: isa.GFX1030, Format: Field{52, 9}, OwnFormats: ownFormats(128, 129, 130, 133, 134, 135),
		Width: Field{62, 14}, Height: Field{78, 14}, Depth: Field{128, 13}, Pitch: Field{128, 14}, RowAlignment: 256,
		FirstLevel: Field{108, 4}, LastLevel: Field{112, 4}, MaxLevel: Field{164, 4},
		FirstLayer: Field{144, 13}, BorderSwizzle: Field{121, 3}, MinLOD: Field{32, 12}, MaxLOD: Field{44, 12},
		imageMark: Field{95, 1}, bufferMark: Field{120, 1},
	}
	RDNA3 = &Layout{
		Family: isa.GFX1100, Format: Field{52, 8}, OwnFormats: ownFormats(64, 65, 66, 68, 69, 70),
		Width: Field{62, 14}, Height: Field{78, 14}, Depth: Field{128, 13}, Pitch: Field{128, 14}, RowAlignment: 256,
		FirstLevel: Field{108, 4}, LastLevel: Field{112, 4}, MaxLevel: Field{48, 4},
		FirstLayer: Field{144, 13}, BorderSwizzle: Field{121, 3}, MinLOD: Field{32, 12}, MaxLOD: Field{44, 12},
	}
	RDNA4 = &Layout{
		Family: isa.GFX1200, Format: Field{49, 8}, OwnFormats: RDNA3.OwnFormats,
		Width: Field{62, 16}, Height: Field{78, 16}, Depth: Field{128, 14}, Pitch: Field{128, 16}, RowAlignment: 128,
		FirstLevel: Field{57, 5}, LastLevel: Field{111, 5}, MaxLevel: Field{44, 5},
		FirstLayer: Field{144, 13}, BorderSwizzle: Field{121, 3}, MinLOD: Field{32, 13}, MaxLOD: Field{45, 13},
		StoresRepeatFirst: true,
	}
)

// SlicesHavePitch reports whether an array or a volume can say how far apart its rows are.
func (l *Layout) SlicesHavePitch() bool { return l.Pitch.Low != l.Depth.Low }

// FirstRow returns where a level starts in a slice, whose level 0 has that height. All levels have the same pitch, and
// each leaves room for at least its own rows, so finding one takes no loop.
func FirstRow(height, level uint32) uint32 { return 2*(height-height>>level) + level }
