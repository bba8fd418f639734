package texture

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Swizzle says what each of red, green, blue and alpha is read from: a channel of the texel, or a constant.
type Swizzle [4]uint8

// The selectors of a Swizzle.
const (
	Zero = 0
	One  = 1
	X    = ir.SelectX
	Y    = X + 1
	Z    = X + 2
	W    = X + 3
)

func (s Swizzle) bits() (bits uint64) {
	for i, selector := range s {
		bits |= uint64(selector) << (3 * i)
	}
	return bits
}

// Channels returns what a store of a colour puts in each channel: the first component that is read from it.
func (s Swizzle) Channels(colour [4]uint32) (channels [4]uint32) {
	for i, selector := range slices.Backward(s[:]) {
		if selector >= X {
			channels[selector-X] = colour[i]
		}
	}
	return channels
}

// Image is what a descriptor says.
type Image struct {
	Address uint64
	Type    Type
	Format  string // as in 8_8_UNORM
	Swizzle Swizzle
	Size    [3]uint32 // the texels of a row, the rows of a slice, and the slices, at level 0
	Pitch   uint64    // in bytes

	FirstLevel, LastLevel, MaxLevel uint32
}

// TexelSize returns the bytes of a texel.
func (m *Image) TexelSize() uint64 { return uint64(ir.ParseFormat(m.Format).Size()) }

// SlicePitch returns the bytes from one slice to the next.
func (m *Image) SlicePitch() uint64 {
	if m.MaxLevel == 0 {
		return m.Pitch * uint64(m.Size[1])
	}
	return m.Pitch * uint64(FirstRow(m.Size[1], m.MaxLevel+1))
}

// View returns the address and the size of the first level that the descriptor reaches.
func (m *Image) View() (address uint64, size [3]uint32) {
	for axis, n := range m.Size {
		if size[axis] = n; axis < 2 || m.Type == Volume {
			size[axis] = max(n>>m.FirstLevel, 1)
		}
	}
	return m.Address + m.Pitch*uint64(FirstRow(m.Size[1], m.FirstLevel)), size
}

// LeastPitch returns the pitch that an image has unless it asks for another.
func (l *Layout) LeastPitch(m *Image) uint64 {
	row, unit := uint64(m.Size[0])*m.TexelSize(), uint64(l.RowAlignment)
	if m.Type == Buffer {
		return row
	}
	return (row + unit - 1) / unit * unit
}

func (l *Layout) hasPitch(t Type) bool { return l.SlicesHavePitch() || t == Line || t == Plane }

// HoldsPitch reports whether a descriptor can give an image its pitch.
func (l *Layout) HoldsPitch(m *Image) bool {
	least := l.LeastPitch(m)
	return m.Pitch == least ||
		l.hasPitch(m.Type) && m.Pitch > least && m.Pitch%uint64(l.RowAlignment) == 0 &&
			m.Pitch/m.TexelSize() <= 1<<l.Pitch.Width
}

// IsPlain reports whether a descriptor is that of a linear image with one level.
func (l *Layout) IsPlain(words []uint32) bool {
	return Tiling.Get(words)|Compressed.Get(words)|l.MaxLevel.Get(words) == 0
}

// PitchIn returns the pitch that a descriptor gives an image.
func (l *Layout) PitchIn(words []uint32, m *Image) uint64 {
	if texels := l.Pitch.Get(words); texels != 0 && l.hasPitch(m.Type) {
		return (texels + 1) * m.TexelSize()
	}
	return l.LeastPitch(m)
}

// splitComponents is how many bits of a buffer's split format say which components it has.
const splitComponents = 4

// formatNumber returns the number of a format in the descriptor of an image or a buffer, or 0 if it has none there.
func (l *Layout) formatNumber(name string, t Type) uint64 {
	for _, own := range l.OwnFormats {
		if own.Name == name && t != Buffer {
			return uint64(own.Number)
		}
	}
	for number := range uint64(128) {
		switch components, kind := number%(1<<splitComponents), number>>splitComponents; {
		case l.Family.BufferFormat(uint8(number)) != name:
		case !l.Family.SplitBufferFormats:
			return number
		case t == Buffer:
			return components<<3 | kind
		default:
			return kind<<SplitKindAt | components
		}
	}
	return 0
}

// HasFormat reports whether images of a type can have a format.
func (l *Layout) HasFormat(name string, t Type) bool {
	return name != "" && l.formatNumber(name, t) != 0
}

// The fields of a buffer's descriptor.
var bufferBase, bufferStride, bufferRecords, bufferFormat = Field{0, 48}, Field{48, 14}, Field{64, 32}, Field{108, 7}

// Describe returns the descriptor of an image whose format, size and pitch the layout holds.
func (l *Layout) Describe(m *Image) (descriptor [8]uint32) {
	words := descriptor[:]
	Selectors.set(words, m.Swizzle.bits())
	if m.Type == Buffer {
		bufferBase.set(words, m.Address)
		bufferStride.set(words, m.TexelSize())
		bufferRecords.set(words, uint64(m.Size[0]))
		bufferFormat.set(words, l.formatNumber(m.Format, Buffer))
		l.bufferMark.set(words, 1)
		return descriptor
	}
	Base.set(words, m.Address/Alignment)
	TypeField.set(words, uint64(m.Type))
	l.imageMark.set(words, 1)
	l.Format.set(words, l.formatNumber(m.Format, m.Type))
	for axis, f := range [...]Field{l.Width, l.Height, l.Depth} {
		f.set(words, uint64(m.Size[axis]-1))
	}
	if l.hasPitch(m.Type) {
		l.Pitch.set(words, m.Pitch/m.TexelSize()-1)
	}
	l.FirstLevel.set(words, uint64(m.FirstLevel))
	l.LastLevel.set(words, uint64(m.LastLevel))
	l.MaxLevel.set(words, uint64(m.MaxLevel))
	return descriptor
}
