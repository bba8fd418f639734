package lift

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/texture"
)

// Moving one texel between memory and registers. A helper can convert any format, but leaves generated code to do so.
// Filters read many texels, so the usual formats are converted in line.

// texelFormat is an image's format taken apart. All of it is uniform.
type texelFormat struct {
	format              value // an ir.DataFormat
	widths, kind, bytes value
	isInteger, isFloat  value // Bool
	one                 value // as a register holds it
}

func (l *lifter) texelFormat(number value) texelFormat {
	const bufferFormats, splitComponents = 128, 4
	asBuffer, fits := number, l.Imm(ir.LtU, number, bufferFormats)
	if l.program.Family.SplitBufferFormats {
		components, kind := l.field(number, 0, texture.SplitKindAt), l.shr(number, texture.SplitKindAt)
		asBuffer = l.or(components, l.shl(kind, splitComponents))
		fits = l.and(l.Imm(ir.LtU, components, 1<<splitComponents), l.Imm(ir.LtU, asBuffer, bufferFormats))
	}
	format := l.zeroUnless(fits, l.lookUpFormat(asBuffer))
	for _, own := range l.program.Images.OwnFormats {
		format = l.choose(l.Imm(ir.Eq, number, uint64(own.Number)), l.I64(uint64(ir.ParseFormat(own.Name))), format)
	}
	byteAt := func(low uint) value { return l.resize(l.field(format, low, 8), ir.I32, false) }
	f := texelFormat{
		format: format, widths: l.Op(ir.Lo, format), kind: byteAt(ir.FormatKindAt), bytes: byteAt(ir.FormatSizeAt),
	}
	f.isInteger = l.or(l.Imm(ir.Eq, f.kind, ir.UnsignedInteger), l.Imm(ir.Eq, f.kind, ir.SignedInteger))
	f.isFloat = l.Imm(ir.Eq, f.kind, ir.FloatingPoint)
	f.one = l.zeroUnless(l.isSet(f.bytes), l.choose(f.isInteger, l.I32(1), l.Float(number, 1)))
	return f
}

// hasWholeWords reports whether each channel is a word, which needs no conversion.
func (l *lifter) hasWholeWords(f *texelFormat) value {
	return l.Imm(ir.Eq, l.field(f.widths, 0, 8), 32)
}

// channel is where a component of the result comes from. All of it is uniform.
type channel struct {
	index, low, width    value // in the texel
	isConstant, constant value
}

// channelsOf returns one for each component in the instruction's mask.
func (l *lifter) channelsOf(m *image) (channels []channel) {
	selectors := l.bitsOf(m.words, texture.Selectors)
	lows := l.Imm(ir.Mul, m.widths, 0x01010100) // each byte is the sum of those below it
	for _, component := range l.maskedComponents() {
		selector := l.field(selectors, 3*uint(component), 3)
		// A card gives the one channel of a format for whichever is asked for.
		c := channel{index: l.zeroUnless(l.isSet(l.shr(m.widths, 8)), l.field(selector, 0, 2))}
		ofChannel := func(bytes value) value { return l.field(l.Op(ir.Shr, bytes, l.shl(c.index, 3)), 0, 8) }
		c.low, c.width = ofChannel(lows), ofChannel(m.widths)
		c.isConstant = l.or(l.Imm(ir.LtU, selector, texture.X), l.isZero(c.width))
		c.constant = l.zeroUnless(l.or(l.Imm(ir.Eq, selector, texture.One), l.Imm(ir.Eq, selector, texture.W)), m.one)
		channels = append(channels, c)
	}
	return channels
}

// loadTexel returns some channels of a texel as registers hold them. They mean nothing outside the location's lanes.
func (l *lifter) loadTexel(m *image, channels []channel, at location) []value {
	zero := l.I32(0)
	words := [4]value{zero, zero, zero, zero}
	for _, p := range elementPieces {
		words[p.offset/4] = l.either(l.hasPiece(m.bytes, p), func() []value {
			return l.Load(at.space, p.size, l.plus(at.address, p.offset), at.lanes)
		}, giving(words[p.offset/4]))[0]
	}
	each := func(convert func(c channel) value) func() []value {
		return func() (values []value) {
			for _, c := range channels {
				values = append(values, convert(c))
			}
			return values
		}
	}
	wordOf := func(c channel) value {
		odd := l.hasBit(c.low, 5)
		return l.choose(l.hasBit(c.low, 6), l.choose(odd, words[3], words[2]), l.choose(odd, words[1], words[0]))
	}
	byHelper := func(c channel) value {
		return l.convert(ir.UnpackComponent, words, m.format, l.plus(c.index, texture.X))
	}
	inLine := func(c channel) value { return l.fromFixedPoint(&m.texelFormat, c, wordOf(c)) }
	return l.either(l.hasWholeWords(&m.texelFormat), each(wordOf), func() []value {
		isSRGB := l.isSet(l.Imm(ir.And, m.format, uint64(ir.FormatSRGB)))
		return l.either(l.or(m.isFloat, isSRGB), each(byHelper), each(inLine))
	})
}

// fromFixedPoint converts a channel of less than a word that is no float.
func (l *lifter) fromFixedPoint(f *texelFormat, c channel, word value) value {
	signed := l.hasBit(f.kind, 0)
	unused := l.sub(l.I32(32), c.width)
	top := l.Op(ir.Shl, word, l.sub(unused, c.low))
	n := l.choose(signed, l.Op(ir.Sar, top, unused), l.Op(ir.Shr, top, unused))
	most := l.Op(ir.Shr, l.I32(1<<32-1), l.add(unused, l.Bit(signed)))
	isNormalised := l.Imm(ir.LeU, f.kind, ir.SignedNormalised)
	least := l.choose(isNormalised, l.sub(l.I32(0), most), l.I32(1<<31))
	scale := l.Op(ir.S32ToF32, l.choose(isNormalised, most, l.I32(1)))
	return l.choose(f.isInteger, n, l.Op(ir.FDiv, l.Op(ir.S32ToF32, l.Op(ir.MaxS, n, least)), scale))
}

// widenComponent turns the low half of v into what a whole register would hold.
func (l *lifter) widenComponent(f *texelFormat, v value) value {
	integer := l.choose(l.hasBit(f.kind, 0), l.extract(v, 0, 16, true), l.field(v, 0, 16))
	return l.choose(f.isInteger, integer, l.Op(ir.F16ToF32, v))
}

// unswizzle is [texture.Swizzle.Channels].
func (l *lifter) unswizzle(colour [4]value, selectors value) (channels [4]value) {
	for c := range channels {
		channels[c] = l.I32(0)
		for i, v := range slices.Backward(colour[:]) {
			channels[c] = l.choose(l.Imm(ir.Eq, l.field(selectors, 3*uint(i), 3), uint64(texture.X+c)), v, channels[c])
		}
	}
	return channels
}

func (l *lifter) storeTexel(m *image, channels [4]value, at location) {
	for _, p := range elementPieces {
		l.either(l.hasPiece(m.bytes, p), func() []value {
			word := l.either(l.hasWholeWords(&m.texelFormat), giving(channels[p.offset/4]), func() []value {
				return []value{l.convert(ir.PackWord, channels, m.format, l.I32(uint32(p.offset/4)))}
			})
			l.Store(at.space, p.size, l.plus(at.address, p.offset), at.lanes, word...)
			return nil
		}, giving())
	}
}
