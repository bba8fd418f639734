package texture

// The fields that a sampler's descriptor has in every architecture.
var (
	Addressing   = [3]Field{{0, 3}, {3, 3}, {6, 3}}
	Unnormalized = Field{15, 1}
	Truncates    = Field{27, 1}  // a point sample does not first round its coordinates
	LODBias      = Field{64, 14} // signed
	MagLinear    = Field{84, 1}
	MinLinear    = Field{86, 1}
	DepthFilter  = Field{88, 2} // a Filter; with none, a volume's third axis is like the others
	LevelFilter  = Field{90, 2} // a Filter; with none, the first level serves
	BorderColour = Field{126, 2}

	// ForGraphics ask for anisotropy, minima or maxima in place of a mean, coarser weights, or another gamma.
	ForGraphics = []Field{{9, 3}, {19, 2}, {29, 3}, {85, 1}, {87, 1}}
)

// FractionBits is the precision of the weights of a filter, and of levels of detail.
const FractionBits = 8

// The filters between slices or levels.
const (
	NoFilter = iota
	PointFilter
	LinearFilter
)

// The border colours.
const (
	TransparentBlack = iota
	OpaqueBlack
	White
	FromTable // that only a graphics driver sets up
)

// AddressMode says what lies outside an image.
type AddressMode uint8

// The modes. Adding Mirrored to one reflects the image at zero, or each time that it repeats.
const (
	Repeat AddressMode = 2 * iota
	ClampToEdge
	ClampToHalfBorder
	ClampToBorder

	Mirrored AddressMode = 1
)

// Sampler is what HSA can ask of one.
type Sampler struct {
	Modes                [3]AddressMode
	Unnormalized, Linear bool
}

// DescribeSampler returns the descriptor of a sampler.
func (l *Layout) DescribeSampler(s Sampler) (descriptor [4]uint32) {
	const anyLevel = 16<<FractionBits - 1
	words := descriptor[:]
	for axis, mode := range s.Modes {
		Addressing[axis].set(words, uint64(mode))
	}
	if s.Unnormalized {
		Unnormalized.set(words, 1)
	}
	if s.Linear {
		MagLinear.set(words, 1)
		MinLinear.set(words, 1)
	}
	l.MaxLOD.set(words, anyLevel)
	return descriptor
}
