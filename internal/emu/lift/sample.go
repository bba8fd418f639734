package lift

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/texture"
)

// The image instructions that have a sampler. Each texel that a filter reads is a tap. A tap has a bit for each axis
// and one for the level, which says that it is the second of two neighbours. One loop over the taps serves every
// filter, so the code stays small though the filter is known only at run time.

const (
	levelTap = 3 // the bit
	unit     = 1 << texture.FractionBits
)

// footprint is where a sample lies in its image.
type footprint struct {
	*image
	channels []channel
	sampler  []value
	active   value

	at, offsets [3]value // singles, and integers
	has         [3]value // uniform Bool: the axis is one that the filter works along
	layer       value
	normalised  value // uniform Bool

	linear               [3]value // Bool
	level, levelFraction value
	taps                 value // uniform: the bits that a tap may have
}

func (l *lifter) footprint() *footprint {
	in, m := &l.in.Image, l.imageIn(l.in.Src[2])
	f := &footprint{image: m, channels: l.channelsOf(m), sampler: l.words(l.in.Src[3]), active: l.exec()}
	refused := l.or(l.Imm(ir.Eq, m.shape, uint64(texture.Cube)),
		l.Imm(ir.Eq, l.bitsOf(f.sampler, texture.BorderColour), texture.FromTable))
	for _, field := range texture.ForGraphics {
		refused = l.or(refused, l.isSet(l.bitsOf(f.sampler, field)))
	}
	l.trapIf(refused, "the sampler is invalid, or asks for a cube, anisotropy, a table of border colours or another "+
		"filter of graphics")

	var given value
	f.at, given = l.coordinates(m)
	f.has = [3]value{l.Bool(true), m.hasRows, l.and(l.Bool(in.Dim.Axes() == 3), m.isVolume)}
	f.normalised = l.and(l.Bool(!in.Unnormalized), l.isZero(l.bitsOf(f.sampler, texture.Unnormalized)))
	f.layer = l.clampIndex(l.Op(ir.FToS32, l.Op(ir.FRoundEven, f.at[2])), m.size[2])
	for axis := range f.offsets {
		if f.offsets[axis] = l.I32(0); in.Offsets {
			f.offsets[axis] = l.extract(l.addressValue(0, 0, false), 8*uint(axis), 6, true)
		}
	}
	l.chooseFilter(f, given)
	l.fenceIfCoherent()
	return f
}

func (l *lifter) clampIndex(i, size value) value {
	return l.Imm(ir.MaxS, l.Op(ir.MinS, i, l.plus(size, -1)), 0)
}

// chooseFilter picks the level and the taps, by the level of detail.
func (l *lifter) chooseFilter(f *footprint, given value) {
	get := func(field texture.Field) value { return l.bitsOf(f.sampler, field) }
	is := func(field texture.Field, v uint64) value { return l.Imm(ir.Eq, get(field), v) }
	magLinear, minLinear, gathers := is(texture.MagLinear, 1), is(texture.MinLinear, 1), l.in.Image.Access == isa.Gathers
	hasLevels := l.Not(is(texture.LevelFilter, texture.NoFilter))
	if source := l.in.Image.Level; source == isa.LevelGradients || source == isa.LevelQuad {
		given = l.either(l.or(hasLevels, l.xor(magLinear, minLinear)),
			func() []value { return []value{l.levelOfDetail(f)} }, giving(l.I32(0)))[0]
	}
	const far = 1 << 20
	lod := l.Op(ir.FToS32, l.Op(ir.FRoundEven, l.Op(ir.FMul, given, l.Float(given, unit))))
	lod = l.Imm(ir.MaxS, l.Imm(ir.MinS, lod, far), 1<<32-far)
	lod = l.add(lod, l.extract(get(texture.LODBias), 0, texture.LODBias.Width, true))
	lod = l.Op(ir.MaxS, l.Op(ir.MinS, lod, get(l.program.Images.MaxLOD)), get(l.program.Images.MinLOD))

	// Integers have no mean, and a gather takes four texels of one level as they are.
	blends := l.and(l.Not(f.isInteger), l.Bool(!gathers))
	linear := l.or(l.and(l.isSet(lod), minLinear), l.and(l.isZero(lod), magLinear))
	f.taps = l.I32(0)
	for axis := range f.linear {
		here, anywhere := linear, l.or(magLinear, minLinear)
		if axis == 2 {
			usual, own := is(texture.DepthFilter, texture.NoFilter), is(texture.DepthFilter, texture.LinearFilter)
			here, anywhere = l.or(own, l.and(usual, here)), l.or(own, l.and(usual, anywhere))
		}
		always, possibly := l.Bool(gathers && axis < 2), l.and(blends, f.has[axis])
		f.linear[axis] = l.or(always, l.and(possibly, here))
		f.taps = l.or(f.taps, l.shl(l.Bit(l.or(always, l.and(possibly, anywhere))), uint(axis)))
	}

	last := l.shl(l.Imm(ir.MaxS, l.sub(f.lastLevel, f.firstLevel), 0), texture.FractionBits)
	betweenLevels := l.and(blends, l.and(is(texture.LevelFilter, texture.LinearFilter), l.isSet(last)))
	lod = l.zeroUnless(hasLevels, l.Op(ir.MinS, lod, last))
	f.level = l.add(f.firstLevel, l.shr(l.choose(betweenLevels, lod, l.plus(lod, unit/2)), texture.FractionBits))
	f.levelFraction = l.zeroUnless(betweenLevels, l.field(lod, 0, texture.FractionBits))
	f.taps = l.or(f.taps, l.shl(l.Bit(betweenLevels), levelTap))
}

// levelOfDetail returns the logarithm of how many texels the longer of the two gradients spans.
func (l *lifter) levelOfDetail(f *footprint) value {
	in, size := &l.in.Image, l.sizeAt(f.image, f.firstLevel)
	inQuad := func(v value, place int) value {
		return l.Op(ir.Shuffle, v, l.Table(ir.I32, func(lane int) uint64 { return uint64(lane&^3 + place) }))
	}
	longest := l.I32(0)
	for direction := range 2 {
		square := l.I32(0)
		for axis := range in.Dim.Axes() {
			var step value
			if in.Level == isa.LevelGradients {
				step = l.addressValue(in.CoordinatesAt()-(2-direction)*in.GradientWords(), axis, in.G16)
			} else {
				step = l.Op(ir.FSub, inQuad(f.at[axis], 1+direction), inQuad(f.at[axis], 0))
			}
			step = l.zeroUnless(f.has[axis], l.Op(ir.FMul, step, l.Op(ir.S32ToF32, l.texelsPerUnit(f, size[axis]))))
			square = l.Op(ir.FMA, step, step, square)
		}
		longest = l.Op(ir.FMax, longest, square)
	}
	return l.Op(ir.FMul, l.Compound(ir.FLog2, ir.Mode{Format: ir.F32}, longest), l.Float(longest, 0.5))
}

func (l *lifter) texelsPerUnit(f *footprint, size value) value {
	return l.choose(f.normalised, size, l.I32(1))
}

// addressMode is a texture.AddressMode taken apart, as uniform Bools.
type addressMode struct{ repeats, mirrored, halfBorder, border value }

func (l *lifter) addressMode(f *footprint, axis int) addressMode {
	mode := l.bitsOf(f.sampler, texture.Addressing[axis])
	is := func(m texture.AddressMode) value {
		return l.Imm(ir.Eq, l.Imm(ir.And, mode, ^uint64(texture.Mirrored)), uint64(m))
	}
	// Coordinates that count texels cannot repeat, and clamp instead.
	return addressMode{
		repeats: l.and(is(texture.Repeat), f.normalised), mirrored: l.hasBit(mode, 0),
		halfBorder: is(texture.ClampToHalfBorder), border: is(texture.ClampToBorder),
	}
}

// position returns a coordinate in texels, in fixed point. For a linear filter it counts from the centre of texel 0.
func (l *lifter) position(f *footprint, axis int, size value, mode addressMode) value {
	x := l.Widen(l.zeroUnless(l.FCmp(ir.Equal, f.at[axis], f.at[axis]), f.at[axis]))
	scaled := func(v value, by float64) value { return l.Op(ir.FMul, v, l.Float(v, by)) }
	x = l.choose(mode.repeats, l.Op(ir.FSub, x, scaled(l.Op(ir.FFloor, scaled(x, 0.5)), 2)), x)
	x = scaled(l.Op(ir.FMul, x, l.Op(ir.S32ToF64, l.texelsPerUnit(f, size))), unit)
	half := l.zeroUnless(l.isZero(l.bitsOf(f.sampler, texture.Truncates)), l.Float(x, 0.5))
	fixed := l.Op(ir.FToS32, l.choose(f.linear[axis], l.Op(ir.FRoundEven, x), l.Op(ir.FFloor, l.Op(ir.FAdd, x, half))))

	end, far := l.shl(size, texture.FractionBits), l.I32(1<<30)
	fixed = l.Op(ir.MaxS, l.Op(ir.MinS, fixed, far), l.sub(l.I32(0), far))
	fixed = l.add(fixed, l.shl(f.offsets[axis], texture.FractionBits))
	within := l.Op(ir.MaxS, l.Op(ir.MinS, fixed, end), l.zeroUnless(mode.mirrored, l.sub(l.I32(0), end)))
	return l.sub(l.choose(mode.halfBorder, within, fixed), l.zeroUnless(f.linear[axis], l.I32(unit/2)))
}

// wrap brings the index of a texel into the image, unless the mode leaves it in the border.
func (l *lifter) wrap(i, size value, mode addressMode) value {
	return l.either(mode.repeats, func() []value {
		// The position has been reduced to two periods, so singles hold these numbers.
		period, float := l.Op(ir.Shl, size, l.Bit(mode.mirrored)), func(v value) value { return l.Op(ir.S32ToF32, v) }
		turns := l.Op(ir.FToS32, l.Op(ir.FFloor, l.Op(ir.FDiv, float(i), float(period))))
		rest := l.sub(i, l.mul(turns, period))
		return []value{l.choose(mode.mirrored, l.Op(ir.MinS, rest, l.add(period, l.Not(rest))), rest)}
	}, func() []value {
		return []value{l.choose(mode.mirrored, l.Op(ir.MaxS, i, l.Not(i)), i)}
	})[0]
}

// tap returns the channels of one texel of a footprint, and its weight as a double.
func (l *lifter) tap(f *footprint, tap value) (values []value, weight value) {
	share := func(bit int, fraction value) value {
		return l.choose(l.hasBit(tap, uint(bit)), fraction, l.sub(l.I32(unit), fraction))
	}
	level := l.add(f.level, l.field(tap, levelTap, 1))
	shares, inBorder := l.I32(1), l.Bool(false)
	var at [3]value
	for axis, size := range l.sizeAt(f.image, level) {
		if f.has[axis].Is(0) {
			at[axis], shares = l.I32(0), l.shl(shares, texture.FractionBits)
			continue
		}
		mode := l.addressMode(f, axis)
		position := l.position(f, axis, size, mode)
		i := l.wrap(l.add(l.Imm(ir.Sar, position, texture.FractionBits), l.field(tap, uint(axis), 1)), size, mode)
		hasBorder := l.and(f.has[axis], l.or(mode.border, l.and(mode.halfBorder, f.linear[axis])))
		at[axis], inBorder = l.clampIndex(i, size), l.or(inBorder, l.and(hasBorder, l.Op(ir.LeU, size, i)))
		shares = l.mul(shares, share(axis, l.zeroUnless(f.linear[axis], l.field(position, 0, texture.FractionBits))))
	}
	at[2] = l.choose(f.hasLayers, f.layer, at[2])
	weight = l.Op(ir.FMul, l.Op(ir.S32ToF64, shares), l.Op(ir.S32ToF64, share(levelTap, f.levelFraction)))
	weight = l.Op(ir.FMul, weight, l.Float(weight, 1.0/(unit*unit*unit*unit)))

	lanes := l.and(f.active, l.Not(inBorder))
	if l.in.Image.Access == isa.Samples {
		lanes = l.and(lanes, l.Compare(weight, ir.Greater, 0))
	}
	values = l.loadTexel(f.image, f.channels, location{ir.Global, l.texelAddress(f.image, at, level), lanes})
	for i, c := range f.channels {
		values[i] = l.choose(lanes, values[i], l.borderColour(f, c))
	}
	return values, weight
}

func (l *lifter) borderColour(f *footprint, c channel) value {
	const alphas = 0x230013 // a digit for each swizzle: the channel that gets the alpha
	alpha := l.field(l.Op(ir.Shr, l.I32(alphas), l.shl(l.bitsOf(f.words, l.program.Images.BorderSwizzle), 2)), 0, 4)
	is := func(colour uint64) value { return l.Imm(ir.Eq, l.bitsOf(f.sampler, texture.BorderColour), colour) }
	return l.zeroUnless(l.or(is(texture.White), l.and(is(texture.OpaqueBlack), l.Op(ir.Eq, c.index, alpha))), f.one)
}

// sampled finishes a component. Unlike a load, a sample flushes denormals.
func (l *lifter) sampled(f *footprint, c channel, v value) value {
	v = l.choose(f.isFloat, l.Compound(ir.FFlush, ir.Mode{Format: ir.F32}, v), v)
	return l.choose(c.isConstant, c.constant, v)
}

// sampleImage sums in doubles, so that a mean of equal texels is that texel.
func (l *lifter) sampleImage() {
	f := l.footprint()
	var last []value
	sums := slices.Repeat([]value{l.I64(ir.F64.Sign())}, len(f.channels))
	sums = l.eachSubset(f.taps, sums, func(tap value, before []value) (after []value) {
		var weight value
		last, weight = l.tap(f, tap)
		for i, v := range last {
			after = append(after, l.Op(ir.FMA, l.Widen(v), weight, before[i]))
		}
		return after
	})
	for i, c := range f.channels {
		last[i] = l.sampled(f, c, l.choose(l.isSet(f.taps), l.Op(ir.F64ToF32, sums[i]), last[i]))
	}
	l.writeComponents(last, f.isInteger)
}

// gatherImage returns one component of four texels, anticlockwise from the lower left.
func (l *lifter) gatherImage() {
	f, order := l.footprint(), []uint64{2, 3, 1, 0}
	values := slices.Repeat([]value{l.I32(0)}, len(order))
	values = l.eachSubset(f.taps, values, func(tap value, before []value) (after []value) {
		texel, _ := l.tap(f, tap)
		for i, wanted := range order {
			after = append(after, l.choose(l.Imm(ir.Eq, tap, wanted), l.sampled(f, f.channels[0], texel[0]), before[i]))
		}
		return after
	})
	l.writeComponents(values, f.isInteger)
}
