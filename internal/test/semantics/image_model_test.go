package semantics

import (
	"math"
	"math/big"
	"slices"
)

// A model of images and samplers, one texel at a time. The fields of descriptors are from AMD's manuals, and the
// numbers of formats from ROCr's headers.

type texelFormat struct {
	widths             []int
	kind               string
	cdna, rdna2, rdna3 uint64
}

var texelFormats = []texelFormat{
	{[]int{8}, "unorm", 1, 1, 1},
	{[]int{8}, "snorm", 1<<6 | 1, 2, 2},
	{[]int{8}, "uint", 4<<6 | 1, 5, 5},
	{[]int{8}, "sint", 5<<6 | 1, 6, 6},
	{[]int{32}, "uint", 4<<6 | 4, 20, 20},
	{[]int{32, 32}, "uint", 4<<6 | 11, 62, 48},
	{[]int{16}, "float", 7<<6 | 2, 13, 13},
	{[]int{8, 8}, "snorm", 1<<6 | 3, 15, 15},
	{[]int{32}, "float", 7<<6 | 4, 22, 22},
	{[]int{16, 16}, "sint", 5<<6 | 5, 28, 28},
	{[]int{10, 10, 10, 2}, "unorm", 9, 50, 36},
	{[]int{8, 8, 8, 8}, "unorm", 10, 56, 42},
	{[]int{8, 8, 8, 8}, "srgb", 9<<6 | 10, 130, 66},
	{[]int{16, 16, 16, 16}, "unorm", 12, 65, 51},
	{[]int{32, 32, 32, 32}, "float", 7<<6 | 14, 77, 63},
	{[]int{5, 6, 5}, "unorm", 16, 133, 68},
}

func (f *texelFormat) low(channel int) (bits int) {
	for _, width := range f.widths[:channel] {
		bits += width
	}
	return bits
}

func (f *texelFormat) bytes() int    { return f.low(len(f.widths)) / 8 }
func (f *texelFormat) integer() bool { return f.kind == "uint" || f.kind == "sint" }
func (f *texelFormat) signed() bool  { return f.kind == "snorm" || f.kind == "sint" }

// decode returns the value of a channel, rounded as a register holds it.
func (f *texelFormat) decode(texel []byte, channel int) float64 {
	var bits uint64
	width := f.widths[channel]
	for i := range width {
		at := f.low(channel) + i
		bits |= uint64(texel[at/8]>>(at%8)&1) << i
	}
	v := float64(element(bits, 0, width, f.signed()))
	switch {
	case f.kind == "float":
		return formats[width].value(bits)
	case f.integer():
		return v
	}
	if v = max(v/float64(clamp(math.MaxInt64, width, f.signed())), -1); f.kind != "srgb" || channel == 3 {
		return single.rounded(v)
	}
	if v <= 0.04045 {
		return single.rounded(v / 12.92)
	}
	return single.rounded(math.Pow((v+0.055)/1.055, 2.4))
}

func (f *texelFormat) encode(texel []byte, channels [4]float64) {
	all := new(big.Int)
	for channel, width := range f.widths {
		v, most := channels[channel], float64(clamp(math.MaxInt64, width, f.signed()))
		if f.kind == "srgb" && channel < 3 && v > 0.0031308 {
			v = 1.055*math.Pow(v, 1/2.4) - 0.055
		} else if f.kind == "srgb" && channel < 3 {
			v *= 12.92
		}
		bits := normalised(v, -most*float64(bit(f.signed())), most)
		if f.kind == "float" {
			bits = formats[width].bits(v)
		} else if f.integer() {
			bits = clamp(int64(v), width, f.signed())
		}
		all.Or(all, new(big.Int).Lsh(new(big.Int).SetUint64(field(bits, 0, width)), uint(f.low(channel))))
	}
	slices.Reverse(all.FillBytes(texel[:f.bytes()]))
}

// imageShape is a type of image, and the address that an instruction has for it.
type imageShape struct {
	dim     string
	number  uint64
	axes    int
	layered bool
}

var imageShapes = []imageShape{
	{"2D", 9, 2, false}, {"2D_ARRAY", 13, 2, true}, {"1D", 8, 1, false}, {"3D", 10, 3, false}, {"1D_ARRAY", 12, 1, true},
}

type picture struct {
	imageShape
	*texelFormat
	memory                          []byte
	selectors                       [4]uint64
	size                            [3]int // the last counts the layers from the first
	pitch                           int    // in bytes
	padded                          bool   // the pitch is not the least
	firstLevel, lastLevel, maxLevel int
	firstLayer                      int
}

func putBits(words []uint32, low int, v uint64) {
	for i := 0; v>>i != 0; i++ {
		words[(low+i)/32] |= uint32(v>>i&1) << ((low + i) % 32)
	}
}

func (p *picture) descriptor(on *target, address uint64) (d [8]uint32) {
	put := func(low, v int) { putBits(d[:], low, uint64(v)) }
	// The places of the format, the width, the three levels, the first layer and the pitch.
	at, number := [...]int{52, 62, 108, 112, 48, 144, 128}, p.rdna3
	switch {
	case on.is&gfx90a != 0:
		at, number = [...]int{52, 64, 108, 112, 188, 160, 141}, p.cdna
	case on.is&gfx1030 != 0:
		at[4], number = 164, p.rdna2
	case on.is&gfx1201 != 0:
		at = [...]int{49, 62, 57, 111, 44, 144, 128}
	}
	for i, v := range []int{int(number), p.size[0] - 1, p.firstLevel, p.lastLevel, p.maxLevel, p.firstLayer} {
		put(at[i], v)
	}
	if p.padded || on.is&gfx90a != 0 {
		put(at[6], p.pitch/p.bytes()-1)
	}
	putBits(d[:], 0, address>>8)
	put(78, p.size[1]-1)
	put(128, p.firstLayer+p.size[2]-1)
	putBits(d[:], 124, p.number)
	for i, selector := range p.selectors {
		putBits(d[:], 96+3*i, selector)
	}
	return d
}

func (p *picture) sizeAt(level int) (size [3]int) {
	size = p.size
	for axis := range p.axes {
		size[axis] = max(size[axis]>>level, 1)
	}
	return size
}

// texel returns nil for one that is outside.
func (p *picture) texel(at [3]int, level int) []byte {
	for axis, n := range p.sizeAt(level) {
		if at[axis] < 0 || at[axis] >= n || level > p.lastLevel {
			return nil
		}
	}
	firstRow := func(level int) int { return 2*(p.size[1]-p.size[1]>>level) + level }
	rows := p.size[1]
	if p.maxLevel > 0 {
		rows = firstRow(p.maxLevel + 1)
	}
	return p.memory[((p.firstLayer+at[2])*rows+firstRow(level)+at[1])*p.pitch+at[0]*p.bytes():][:p.bytes()]
}

// colour takes a border colour for a texel that is nil.
func (p *picture) colour(texel []byte, border [4]float64) (colour [4]float64) {
	for i, selector := range p.selectors {
		channel := int(selector) - 4
		if len(p.widths) == 1 && channel >= 0 {
			channel = 0
		}
		switch {
		case channel < 0 || channel >= len(p.widths):
			colour[i] = float64(bit(selector == 1 || selector == 7))
		case texel == nil:
			colour[i] = border[channel]
		default:
			colour[i] = p.decode(texel, channel)
		}
	}
	return colour
}

func (p *picture) store(texel []byte, colour [4]float64) {
	var channels [4]float64
	for channel := range channels {
		if i := slices.Index(p.selectors[:], uint64(4+channel)); i >= 0 {
			channels[channel] = colour[i]
		}
	}
	p.encode(texel, channels)
}

type samplerModel struct {
	modes                          [3]uint64
	unnormalized, truncates        bool
	magLinear, minLinear           bool
	depthFilter, mipFilter, border uint64
	minLOD, maxLOD, bias           float64
}

func (s *samplerModel) descriptor(on *target) (d [4]uint32) {
	for low, v := range map[int]uint64{
		0: s.modes[0], 3: s.modes[1], 6: s.modes[2], 15: bit(s.unnormalized), 27: bit(s.truncates),
		32: uint64(256 * s.minLOD), 44 + int(bit(on.is&gfx1201 != 0)): uint64(256 * s.maxLOD),
		64: field(uint64(int64(256*s.bias)), 0, 14), 84: bit(s.magLinear), 86: bit(s.minLinear), 88: s.depthFilter,
		90: s.mipFilter, 126: s.border,
	} {
		putBits(d[:], low, v)
	}
	return d
}

// neighbours returns the two texels around a coordinate, and the weight of the second. The border is outside.
func (s *samplerModel) neighbours(axis int, x float64, offset, size int, linear bool) (pair [2]int, weight float64) {
	mode := s.modes[axis]
	if !s.unnormalized {
		x *= float64(size)
	} else if mode < 2 {
		mode += 2
	}
	if x += float64(offset); mode == 4 || mode == 5 {
		x = min(max(x, -float64(size*int(mode-4))), float64(size))
	}
	if linear {
		x = math.RoundToEven((x-0.5)*256) / 256
		weight = x - math.Floor(x)
	} else if !s.truncates {
		x += 1.0 / 512
	}
	for k := range pair {
		i := int(math.Floor(x)) + k
		for mode == 0 && (i < 0 || i >= size) {
			i = (i + size) % size
		}
		for mode == 1 && (i < 0 || i >= size) {
			i = min(max(i, -1-i), 2*size-1-max(i, -1-i))
		}
		if mode%2 == 1 && i < 0 {
			i = -1 - i
		}
		if pair[k] = i; mode < 4 || mode < 6 && !linear {
			pair[k] = min(max(i, 0), size-1)
		}
	}
	return pair, weight
}

// sample returns the filtered colour, and the four texels of a gather.
func (s *samplerModel) sample(
	p *picture, at [3]float64, offsets [3]int, lod float64, gathers bool,
) (sum [4]float64, corners [4][4]float64) {
	lod = max(min(math.RoundToEven(256*lod)/256+s.bias, s.maxLOD), s.minLOD)
	linear := s.magLinear
	if lod > 0 {
		linear = s.minLinear
	}
	if lod = min(lod, float64(p.lastLevel-p.firstLevel)); s.mipFilter == 0 {
		lod = 0
	} else if s.mipFilter == 1 || p.integer() || gathers {
		lod = math.Floor(lod + 0.5)
	}
	border := [...][4]float64{{}, {3: 1}, {1, 1, 1, 1}}[s.border]
	for level := math.Floor(lod); level <= math.Ceil(lod); level++ {
		size := p.sizeAt(p.firstLevel + int(level))
		for corner := range 1 << p.axes {
			weight, index := 1-math.Abs(lod-level), [3]int{2: min(max(int(math.RoundToEven(at[2])), 0), size[2]-1)}
			for axis := range p.axes {
				blends := linear
				if axis == 2 && s.depthFilter != 0 {
					blends = s.depthFilter == 2
				}
				pair, second := s.neighbours(axis, at[axis], offsets[axis], size[axis], gathers || blends && !p.integer())
				index[axis], weight = pair[corner>>axis&1], weight*[]float64{1 - second, second}[corner>>axis&1]
			}
			corners[corner%4] = p.colour(p.texel(index, p.firstLevel+int(level)), border)
			for i, v := range corners[corner%4] {
				sum[i] += weight * v
			}
		}
	}
	return sum, corners
}
