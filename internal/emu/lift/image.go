package lift

import (
	mathbits "math/bits"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/texture"
)

// The image instructions. A descriptor is known only at run time and may hold anything, so all that comes of it is
// arithmetic on an address, which is then checked like any other.

func imageEmitters() table {
	byAccess := map[isa.ImageAccess]emitter{
		isa.LoadsTexel: (*lifter).loadImage, isa.StoresTexel: (*lifter).storeImage, isa.QueriesSize: (*lifter).queryImage,
		isa.Samples: (*lifter).sampleImage, isa.Gathers: (*lifter).gatherImage,
	}
	t := table{}
	for op := range isa.OpCount {
		if m := byAccess[isa.ImageFormOf(op).Access]; m != nil {
			t[op] = m
		}
	}
	return t
}

// canAccessImage leaves out what only graphics has: several samples for a texel, and filtering across a cube's edges.
func canAccessImage(in *isa.Inst) bool {
	switch m := &in.Image; {
	case m.Dim == isa.Dim2DMSAA, m.Dim == isa.Dim2DMSAAArray, m.Dim == isa.DimCube && m.Access.UsesSampler():
		return false
	case m.Access == isa.Gathers:
		return mathbits.OnesCount8(m.Mask) == 1
	case m.Access == isa.UpdatesTexel:
		return !m.D16 && in.Memory&isa.TFE == 0 && atomicWords(in) != 0
	default:
		return true
	}
}

// atomicWords returns the size of the texel that an atomic updates, or 0 if its mask is not valid.
func atomicWords(in *isa.Inst) int {
	switch in.Op {
	case isa.ImageAtomicCmpswap, isa.ImageAtomicFcmpswap:
		return [16]int{3: 1, 15: 2}[in.Image.Mask]
	case isa.ImageAtomicAddFlt, isa.ImageAtomicPkAddF16, isa.ImageAtomicPkAddBf16:
		return [16]int{1: 1}[in.Image.Mask]
	default:
		return [16]int{1: 1, 3: 2}[in.Image.Mask]
	}
}

// image is an image's descriptor taken apart. All of it is uniform.
type image struct {
	texelFormat
	words []value
	shape value // a texture.Type

	hasRows, hasLayers, isVolume value // Bool

	base                              value    // I64
	size                              [3]value // at level 0; 1 along an axis that the type lacks
	pitch, sliceRows                  value
	firstLevel, lastLevel, firstLayer value
}

// bitsOf reads a field of a descriptor, of up to 32 bits.
func (l *lifter) bitsOf(words []value, f texture.Field) value {
	word, low := f.Low/32, f.Low%32
	if low+f.Width <= 32 {
		return l.field(words[word], low, f.Width)
	}
	return l.field(l.or(l.shr(words[word], low), l.shl(words[word+1], 32-low)), 0, f.Width)
}

func (l *lifter) imageIn(o isa.Operand) *image {
	at, words := l.program.Images, l.words(o)
	for i := 4; l.in.Image.Short && i < len(words); i++ {
		words[i] = l.I32(0)
	}
	get := func(f texture.Field) value { return l.bitsOf(words, f) }
	m := &image{texelFormat: l.texelFormat(get(at.Format)), words: words, shape: get(texture.TypeField)}
	is := func(t texture.Type) value { return l.Imm(ir.Eq, m.shape, uint64(t)) }
	m.hasRows, m.isVolume = l.Not(l.or(is(texture.Line), is(texture.Lines))), is(texture.Volume)
	m.hasLayers = l.or(is(texture.Cube), l.or(is(texture.Lines), is(texture.Planes)))
	hasSlices := l.or(m.hasLayers, m.isVolume)

	m.base = l.Imm(ir.Mul, l.Imm(ir.And, l.join(words[:2]), 1<<texture.Base.Width-1), texture.Alignment)
	m.firstLevel, m.lastLevel = get(at.FirstLevel), get(at.LastLevel)
	m.firstLayer = l.zeroUnless(m.hasLayers, get(at.FirstLayer))
	m.size = [3]value{
		l.plus(get(at.Width), 1), l.plus(l.zeroUnless(m.hasRows, get(at.Height)), 1),
		l.Imm(ir.MaxS, l.sub(l.plus(l.zeroUnless(hasSlices, get(at.Depth)), 1), m.firstLayer), 0),
	}
	pitch := l.zeroUnless(l.or(l.Bool(at.SlicesHavePitch()), l.Not(hasSlices)), get(at.Pitch))
	least := l.Imm(ir.And, l.plus(l.mul(m.size[0], m.bytes), int(at.RowAlignment-1)), uint64(-at.RowAlignment))
	m.pitch = l.choose(l.isSet(pitch), l.mul(l.plus(pitch, 1), m.bytes), least)
	maxLevel := get(at.MaxLevel)
	m.sliceRows = l.choose(l.isSet(maxLevel), l.firstRow(m, l.plus(maxLevel, 1)), m.size[1])

	// A descriptor with no format is bound to nothing, and reads as zeros.
	bound := l.isSet(get(at.Format))
	hasShape := l.Imm(ir.LtU, l.plus(m.shape, -int(texture.Line)), uint64(texture.MSAA-texture.Line))
	isKnown := l.and(l.isSet(m.bytes), hasShape)
	l.trapIf(l.and(bound, l.or(l.Not(isKnown), l.isSet(l.or(get(texture.Tiling), get(texture.Compressed))))),
		"the image's descriptor is invalid, or asks for tiling, compression, multisampling or a format of graphics")
	return m
}

// firstRow is [texture.FirstRow].
func (l *lifter) firstRow(m *image, level value) value {
	return l.add(l.shl(l.sub(m.size[1], l.Op(ir.Shr, m.size[1], level)), 1), level)
}

func (l *lifter) sizeAt(m *image, level value) (size [3]value) {
	for axis, n := range m.size {
		size[axis] = l.Imm(ir.MaxU, l.Op(ir.Shr, n, level), 1)
	}
	size[2] = l.choose(m.isVolume, size[2], m.size[2])
	return size
}

func (l *lifter) texelAddress(m *image, at [3]value, level value) value {
	wide := func(v value) value { return l.resize(v, ir.I64, false) }
	row := l.add(l.mul(l.add(at[2], m.firstLayer), m.sliceRows), l.add(l.firstRow(m, level), at[1]))
	return l.add(m.base, l.add(l.mul(wide(row), wide(m.pitch)), wide(l.mul(at[0], m.bytes))))
}

// addressValue returns one of the values that start at a word of the address. For a sampler it is a single.
func (l *lifter) addressValue(firstWord, i int, inHalves bool) value {
	word := func(n int) value {
		return l.word(isa.Operand{Reg: l.in.Image.Address[firstWord+n], Type: isa.B32, Count: 1}, 0)
	}
	if !inHalves {
		return word(i)
	}
	v := l.field(word(i/2), 16*uint(i%2), 16)
	if l.in.Image.Access.UsesSampler() {
		return l.Op(ir.F16ToF32, v)
	}
	return v
}

// coordinates returns the column, the row and the slice in the address, and the level that follows them or else zero.
// One that the instruction or the image lacks is zero. That lets ROCm copy every type of image as an array of planes.
func (l *lifter) coordinates(m *image) (at [3]value, level value) {
	in, zero := &l.in.Image, l.I32(0)
	get := func(i int) value { return l.addressValue(in.CoordinatesAt(), i, in.A16) }
	at, level = [3]value{get(0), zero, zero}, zero
	switch in.Dim {
	case isa.NoDim:
		hasSlice := l.or(m.isVolume, l.Bool(in.Array))
		at[1], at[2] = get(1), l.zeroUnless(hasSlice, l.choose(m.hasRows, get(2), get(1)))
		if in.Level == isa.LevelGiven {
			level = l.choose(l.and(m.hasRows, hasSlice), get(3), l.choose(l.or(m.hasRows, hasSlice), get(2), get(1)))
		}
	case isa.Dim1DArray:
		at[2] = get(1)
	default:
		for axis := range in.Dim.Coordinates() {
			at[axis] = get(axis)
		}
	}
	if in.Level == isa.LevelGiven && in.Dim != isa.NoDim {
		level = get(in.Dim.Coordinates())
	}
	return [3]value{at[0], l.zeroUnless(m.hasRows, at[1]), l.zeroUnless(l.or(m.hasLayers, m.isVolume), at[2])}, level
}

// levelIn turns a level that counts from the descriptor's first into the image's own, if it has that.
func (l *lifter) levelIn(m *image, given value) (level, exists value) {
	level = l.add(m.firstLevel, l.Imm(ir.MinU, given, 32))
	return level, l.and(l.isSet(m.bytes), l.Op(ir.LeU, level, m.lastLevel))
}

// locateTexel returns the texel that an instruction without a sampler addresses, in the lanes where the image has it.
func (l *lifter) locateTexel(m *image) location {
	at, given := l.coordinates(m)
	level, inside := l.levelIn(m, given)
	for axis, n := range l.sizeAt(m, level) {
		inside = l.and(inside, l.Op(ir.LtU, at[axis], n))
	}
	return location{ir.Global, l.texelAddress(m, at, level), l.and(l.exec(), inside)}
}

// locateForAtomic is locate for an image.
func (l *lifter) locateForAtomic(size int) location {
	m := l.imageIn(l.in.Src[2])
	l.trapIf(l.and(l.isSet(m.bytes), l.Imm(ir.Ne, m.bytes, uint64(size))),
		"the image's texels do not have the size of the atomic operation")
	return l.locateTexel(m)
}

func updatingTexel(u update) emitter {
	return func(l *lifter) { updating(u, atomicWords(&l.in), false)(l) }
}

// extremeOfTexel treats NaNs as the architecture's other atomics do, though the instruction has one name in all.
func extremeOfTexel(ieee, ofNumbers ir.AtomicOp) emitter {
	return func(l *lifter) {
		if l.program.NoIEEEMode {
			updatingTexel(pickingNumber(ofNumbers))(l)
		} else {
			updatingTexel(comparingFloats(ieee))(l)
		}
	}
}

// maskedComponents lists those of red, green, blue and alpha that the instruction moves.
func (l *lifter) maskedComponents() (components []int) {
	for i := range 4 {
		if l.in.Image.Mask>>i&1 != 0 {
			components = append(components, i)
		}
	}
	return components
}

// writeComponents fills the destination, with zeros in any word that is left: all memory is resident.
func (l *lifter) writeComponents(values []value, areIntegers value) {
	var words []value
	for i, v := range values {
		if !l.in.Image.D16 {
			words = append(words, v)
			continue
		}
		if i%2 == 0 {
			words = append(words, l.unfilledBits(i/2))
		}
		words[i/2] = l.insert(words[i/2], l.choose(areIntegers, v, l.Op(ir.F32ToF16, v)), 16*uint(i%2), 16)
	}
	for len(words) < int(l.in.Dst.Count) {
		words = append(words, l.I32(0))
	}
	l.writeWords(l.in.Dst, words)
}

func (l *lifter) loadImage() {
	m := l.imageIn(l.in.Src[2])
	at, channels := l.locateTexel(m), l.channelsOf(m)
	l.fenceIfCoherent()
	values := l.loadTexel(m, channels, at)
	for i, c := range channels {
		values[i] = l.choose(c.isConstant, c.constant, l.zeroUnless(at.lanes, values[i]))
	}
	l.writeComponents(values, m.isInteger)
}

func (l *lifter) storeImage() {
	m, zero := l.imageIn(l.in.Src[2]), l.I32(0)
	colour := [4]value{zero, zero, zero, zero}
	for i, component := range l.maskedComponents() {
		var v value
		if l.in.Image.D16 {
			v = l.widenComponent(&m.texelFormat, l.shr(l.activeWord(l.in.Src[1], i/2), 16*uint(i%2)))
		} else {
			v = l.activeWord(l.in.Src[1], i)
		}
		if colour[component] = v; i == 0 && l.program.Images.StoresRepeatFirst {
			colour = [4]value{v, v, v, v}
		}
	}
	l.storeTexel(m, l.unswizzle(colour, l.bitsOf(m.words, texture.Selectors)), l.locateTexel(m))
}

// queryImage gives the size of a level, and the number of levels.
func (l *lifter) queryImage() {
	m := l.imageIn(l.in.Src[2])
	level, exists := l.levelIn(m, l.addressValue(0, 0, l.in.Image.A16))
	size := l.sizeAt(m, level)
	answers := [4]value{
		l.zeroUnless(exists, size[0]), l.zeroUnless(exists, l.choose(m.hasRows, size[1], size[2])),
		l.zeroUnless(exists, size[2]), l.zeroUnless(l.isSet(m.bytes), l.plus(l.sub(m.lastLevel, m.firstLevel), 1)),
	}
	var values []value
	for _, i := range l.maskedComponents() {
		values = append(values, answers[i])
	}
	l.writeComponents(values, l.Bool(true))
}
