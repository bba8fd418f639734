package ir

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// ParseFormat reads a name such as 2_10_10_10_UINT, which lists the components from the last. "" is the invalid format.
func ParseFormat(name string) DataFormat {
	if components, ok := strings.CutSuffix(name, "_SRGB"); ok {
		return ParseFormat(components+"_UNORM") | FormatSRGB
	}
	parts := strings.Split(name, "_")
	var widths, total int
	for _, part := range parts[:len(parts)-1] {
		width, _ := strconv.Atoi(part)
		widths, total = widths<<8|width, total+width
	}
	kind := max(slices.Index(formatKinds, parts[len(parts)-1]), 0)
	return DataFormat(widths) | DataFormat(kind)<<FormatKindAt | DataFormat(total/8)<<FormatSizeAt
}

// Size returns the bytes of an element.
func (f DataFormat) Size() int { return int(f.byteAt(FormatSizeAt)) }

// Pack returns the words of the element that has four components, given as registers hold them.
func (f DataFormat) Pack(components [4]uint32) (words [4]uint32) {
	low, high := pairs(components)
	for i := range words {
		words[i] = uint32(packWord(Mode{}, low, high, uint64(f)|uint64(i)<<FormatSelectorAt))
	}
	return words
}

// Unpack is the inverse of Pack.
func (f DataFormat) Unpack(words [4]uint32) (components [4]uint32) {
	low, high := pairs(words)
	for i := range components {
		components[i] = uint32(unpackComponent(Mode{}, low, high, uint64(f)|uint64(SelectX+i)<<FormatSelectorAt))
	}
	return components
}

func pairs(words [4]uint32) (low, high uint64) {
	return uint64(words[0]) | uint64(words[1])<<32, uint64(words[2]) | uint64(words[3])<<32
}

// hasGamma reports whether a component is on the curve of sRGB. Alpha never is.
func (f DataFormat) hasGamma(component uint) bool { return f&FormatSRGB != 0 && component < 3 }

func fromSRGB(x float64) float64 {
	if x <= 0.04045 {
		return x / 12.92
	}
	return math.Pow((x+0.055)/1.055, 2.4)
}

func toSRGB(x float64) float64 {
	if x <= 0.0031308 {
		return x * 12.92
	}
	return 1.055*math.Pow(x, 1/2.4) - 0.055
}
