package ir

import (
	"math"

	"github.com/x448/float16"
)

// DataFormat describes an element of a typed buffer, or a texel. It has a byte for the width of each component, then
// its kind, its size in bytes, and what an instruction adds. It is zero if the format is invalid.
type DataFormat uint64

// The fields of a DataFormat.
const (
	FormatKindAt     = 32
	FormatSizeAt     = 40
	FormatSelectorAt = 48 // the component that is wanted, or the word

	FormatInHalves DataFormat = 1 << 56 // registers hold 16 bits for each component
	FormatSRGB     DataFormat = 1 << 57 // the first three components are on the curve of sRGB
)

// The kinds of component. The odd ones are signed.
const (
	UnsignedNormalised = iota
	SignedNormalised
	UnsignedScaled
	SignedScaled
	UnsignedInteger
	SignedInteger
	FloatingPoint
)

// formatKinds names the kinds of component, by number.
var formatKinds = []string{"UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "FLOAT"}

func (f DataFormat) byteAt(low uint) uint { return uint(f >> low & 0xff) }
func (f DataFormat) kind() uint           { return f.byteAt(FormatKindAt) }
func (f DataFormat) signed() bool         { return f.kind()%2 == 1 }
func (f DataFormat) integer() bool        { return f.kind() == UnsignedInteger || f.kind() == SignedInteger }

func (f DataFormat) component(i uint) (low, width uint) {
	for k := range i {
		low += f.byteAt(8 * k)
	}
	return low, f.byteAt(8 * i)
}

// limits returns the range of a component that is no float, and what it is divided by.
func (f DataFormat) limits(width uint) (least, most, scale float64) {
	if most, scale = float64(uint64(1)<<width-1), 1; f.signed() {
		most = math.Floor(most / 2)
		least = -most - 1
	}
	if f.kind() <= SignedNormalised {
		scale, least = most, max(least, -most)
	}
	return least, most, scale
}

// The floats of 10 and 11 bits are halves without the sign and the end of the fraction.
const halfMagnitudeBits = 15

func (f DataFormat) decode(bits uint64, width uint) float64 {
	switch {
	case f.kind() == FloatingPoint:
		return float64(float16.Frombits(uint16(bits << max(halfMagnitudeBits-int(width), 0))).Float32())
	case f.signed():
		bits = uint64(int64(bits<<(64-width)) >> (64 - width))
	}
	least, _, scale := f.limits(width)
	return max(float64(int64(bits)), least) / scale
}

func (f DataFormat) encode(x float64, width uint) uint64 {
	switch {
	case f.kind() == FloatingPoint && width == 16:
		return uint64(float16.Fromfloat32(float32(x)).Bits())
	case f.kind() == FloatingPoint:
		if x < 0 { // Which NaN max would give depends on the host.
			return 0
		}
		return uint64(float16.Fromfloat32(float32(math.Abs(x))).Bits()) >> (halfMagnitudeBits - width)
	case math.IsNaN(x):
		return 0
	}
	least, most, scale := f.limits(width)
	return uint64(int64(math.RoundToEven(min(max(x*scale, least), most))))
}

func (f DataFormat) toRegister(x float64) uint64 {
	switch {
	case f.integer():
		return uint64(int64(x))
	case f&FormatInHalves != 0:
		return uint64(float16.Fromfloat32(float32(x)).Bits())
	}
	return uint64(math.Float32bits(float32(x)))
}

func (f DataFormat) fromRegister(bits uint32) float64 {
	switch short := f&FormatInHalves != 0; {
	case f.kind() == SignedInteger && short:
		return float64(int16(bits))
	case f.kind() == SignedInteger:
		return float64(int32(bits))
	case f.integer():
		return float64(bits)
	case short:
		return float64(float16.Frombits(uint16(bits)).Float32())
	}
	return single.value(uint64(bits))
}

// The selectors of a descriptor.
const (
	selectOne = 1
	SelectX   = 4
	selectW   = 7
)

// unpackComponent takes the 128 bits of an element. Components that the format lacks are 0, 0, 0, 1.
func unpackComponent(_ Mode, a, b, format uint64) uint64 {
	f := DataFormat(format)
	selector := f.byteAt(FormatSelectorAt)
	low, width := f.component(selector % 4)
	bits := [2]uint64{a, b}[low/64%2] >> (low % 64) & (1<<width - 1)
	switch {
	case f.byteAt(FormatSizeAt) == 0:
		return 0
	case selector == selectOne, selector == selectW && width == 0:
		return f.toRegister(1)
	case selector < SelectX || width == 0:
		return 0
	case width == 32 && f.kind() == FloatingPoint && f&FormatInHalves != 0:
		return f.toRegister(single.value(bits))
	case width == 32:
		return bits
	case f.hasGamma(selector % 4):
		return f.toRegister(fromSRGB(f.decode(bits, width)))
	}
	return f.toRegister(f.decode(bits, width))
}

// packWord takes four components, and returns one word of their element.
func packWord(_ Mode, a, b, format uint64) (word uint64) {
	f := DataFormat(format)
	for i, bits := range [...]uint64{a & math.MaxUint32, a >> 32, b & math.MaxUint32, b >> 32} {
		low, width := f.component(uint(i))
		switch {
		case width == 0 || low/32 != f.byteAt(FormatSelectorAt):
			continue
		case width == 32 && f&FormatInHalves != 0:
			bits = (f &^ FormatInHalves).toRegister(f.fromRegister(uint32(bits)))
		case f.hasGamma(uint(i)):
			bits = f.encode(toSRGB(f.fromRegister(uint32(bits))), width)
		case width < 32:
			bits = f.encode(f.fromRegister(uint32(bits)), width)
		}
		word |= bits & (1<<width - 1) << (low % 32)
	}
	return word
}
