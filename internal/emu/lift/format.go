package lift

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/x448/float16"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// The buffer instructions that convert between a data format and registers. The format may be known only at run time,
// so Go converts.

func formatMeanings() table {
	t := table{}
	for _, prefix := range []string{"buffer", "tbuffer"} {
		for infix, part := range map[string]isa.Sel{"": isa.Dword, "d16_": isa.Word0, "d16_hi_": isa.Word1} {
			for n := 1; n <= 4; n++ {
				t.define(prefix+"_load_format_"+infix+"xyzw"[:n], loadingFormatted(n, part))
				t.define(prefix+"_store_format_"+infix+"xyzw"[:n], storingFormatted(n, part))
			}
		}
	}
	return t
}

// A dataFormat has a byte for the width of each component, then its kind, its size in bytes, and what an instruction
// adds. It is zero if the format is invalid.
type dataFormat uint64

const (
	kindAt     = 32
	sizeAt     = 40
	selectorAt = 48 // the component that is wanted, or the word

	inHalves dataFormat = 1 << 56 // registers hold 16 bits for each component
)

// The kinds of component, in the order of kindNames.
const (
	unsignedNormalised = iota
	signedNormalised
	unsignedScaled
	signedScaled
	unsignedInteger
	signedInteger
	floatingPoint
)

var kindNames = []string{"UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "FLOAT"}

// parseFormat reads a name such as 2_10_10_10_UINT, which lists the components from the last.
func parseFormat(name string) dataFormat {
	parts := strings.Split(name, "_")
	var widths, total int
	for _, part := range parts[:len(parts)-1] {
		width, _ := strconv.Atoi(part)
		widths, total = widths<<8|width, total+width
	}
	kind := max(slices.Index(kindNames, parts[len(parts)-1]), 0)
	return dataFormat(widths) | dataFormat(kind)<<kindAt | dataFormat(total/8)<<sizeAt
}

func (f dataFormat) byteAt(low uint) uint { return uint(f >> low & 0xff) }
func (f dataFormat) kind() uint           { return f.byteAt(kindAt) }
func (f dataFormat) signed() bool         { return f.kind()%2 == 1 }
func (f dataFormat) integer() bool        { return f.kind() == unsignedInteger || f.kind() == signedInteger }

func (f dataFormat) component(i uint) (low, width uint) {
	for k := range i {
		low += f.byteAt(8 * k)
	}
	return low, f.byteAt(8 * i)
}

// limits returns the range of a component that is no float, and what it is divided by.
func (f dataFormat) limits(width uint) (least, most, scale float64) {
	if most, scale = float64(uint64(1)<<width-1), 1; f.signed() {
		most = math.Floor(most / 2)
		least = -most - 1
	}
	if f.kind() <= signedNormalised {
		scale, least = most, max(least, -most)
	}
	return least, most, scale
}

// The floats of 10 and 11 bits are halves without the sign and the end of the fraction.
const halfMagnitudeBits = 15

func (f dataFormat) decode(bits uint64, width uint) float64 {
	switch {
	case f.kind() == floatingPoint:
		return float64(float16.Frombits(uint16(bits << max(halfMagnitudeBits-int(width), 0))).Float32())
	case f.signed():
		bits = uint64(int64(bits<<(64-width)) >> (64 - width))
	}
	least, _, scale := f.limits(width)
	return max(float64(int64(bits)), least) / scale
}

func (f dataFormat) encode(x float64, width uint) uint64 {
	switch {
	case f.kind() == floatingPoint && width == 16:
		return uint64(float16.Fromfloat32(float32(x)).Bits())
	case f.kind() == floatingPoint:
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

func (f dataFormat) toRegister(x float64) uint64 {
	switch {
	case f.integer():
		return uint64(int64(x))
	case f&inHalves != 0:
		return uint64(float16.Fromfloat32(float32(x)).Bits())
	}
	return uint64(math.Float32bits(float32(x)))
}

func (f dataFormat) fromRegister(bits uint32) float64 {
	switch short := f&inHalves != 0; {
	case f.kind() == signedInteger && short:
		return float64(int16(bits))
	case f.kind() == signedInteger:
		return float64(int32(bits))
	case f.integer():
		return float64(bits)
	case short:
		return float64(float16.Frombits(uint16(bits)).Float32())
	}
	return singleFrom(uint64(bits))
}

// The selectors of a descriptor.
const (
	selectOne = 1
	selectX   = 4
	selectW   = 7
)

// unpackComponent takes the 128 bits of an element. Components that the format lacks are 0, 0, 0, 1.
var unpackComponent = &ir.LaneFunc{Name: "unpack", Result: ir.I32, Apply: func(a, b, format uint64) uint64 {
	f := dataFormat(format)
	selector := f.byteAt(selectorAt)
	low, width := f.component(selector % 4)
	bits := [2]uint64{a, b}[low/64%2] >> (low % 64) & (1<<width - 1)
	switch {
	case f.byteAt(sizeAt) == 0:
		return 0
	case selector == selectOne, selector == selectW && width == 0:
		return f.toRegister(1)
	case selector < selectX || width == 0:
		return 0
	case width == 32 && f.kind() == floatingPoint && f&inHalves != 0:
		return f.toRegister(singleFrom(bits))
	case width == 32:
		return bits
	}
	return f.toRegister(f.decode(bits, width))
}}

// packWord takes four components, and returns one word of their element.
var packWord = &ir.LaneFunc{Name: "pack", Result: ir.I32, Apply: func(a, b, format uint64) (word uint64) {
	f := dataFormat(format)
	for i, bits := range [...]uint64{a & math.MaxUint32, a >> 32, b & math.MaxUint32, b >> 32} {
		low, width := f.component(uint(i))
		switch {
		case width == 0 || low/32 != f.byteAt(selectorAt):
			continue
		case width == 32 && f&inHalves != 0:
			bits = (f &^ inHalves).toRegister(f.fromRegister(uint32(bits)))
		case width < 32:
			bits = f.encode(f.fromRegister(uint32(bits)), width)
		}
		word |= bits & (1<<width - 1) << (low % 32)
	}
	return word
}}

// formatIn reads the last word of a descriptor. CDNA has the kind and the components the other way round there.
func (l *lifter) formatIn(word value) value {
	if l.program.Family.CDNA {
		return l.insert(l.field(word, formatAt+3, 4), l.shr(word, formatAt), 4, 3)
	}
	return l.field(word, formatAt, l.habits.formatBits)
}

// dataFormat returns the format that the instruction or its descriptor names.
func (l *lifter) dataFormat(part isa.Sel) value {
	number := l.I32(uint32(l.in.BufferFormat))
	if l.in.Format == isa.MUBUF {
		number = l.formatIn(l.word(l.in.Src[2], 3))
	}
	if l.describeFormat == nil {
		var formats [128]dataFormat
		for i := range formats {
			formats[i] = parseFormat(l.program.Family.BufferFormat(uint8(i)))
		}
		l.describeFormat = &ir.LaneFunc{Name: "format", Result: ir.I64, Apply: func(n, _, _ uint64) uint64 {
			return uint64(formats[n%128])
		}}
	}
	format := l.Call(l.describeFormat, number)
	if part != isa.Dword {
		return l.Imm(ir.Or, format, uint64(inHalves))
	}
	return format
}

// eachPiece calls access for each piece that an element may have, with no lane active if it does not.
func (l *lifter) eachPiece(format value, access func(offset, size int)) {
	total := l.field(format, sizeAt, 8)
	for _, piece := range [...]struct{ offset, size int }{{0, 1}, {0, 2}, {0, 4}, {4, 4}, {8, 4}, {12, 4}} {
		present := l.Imm(ir.Eq, total, uint64(piece.size))
		if piece.size == 4 {
			present = l.Not(l.Imm(ir.LeU, total, uint64(piece.offset+2)))
		}
		if l.written = l.and(l.exec(), present); !present.Is(0) {
			access(piece.offset, piece.size)
		}
	}
	l.written = nil
}

func (l *lifter) convert(f *ir.LaneFunc, words [4]value, format, selector value) value {
	format = l.or(format, l.shl(l.Op(ir.ZExt, selector), selectorAt))
	return l.Call(f, l.join(words[:2]), l.join(words[2:]), format)
}

// componentIn returns the word, and the bits of it, that hold a component in registers.
func componentIn(i int, part isa.Sel) (word int, low, width uint) {
	low, width = part.Bits()
	low += uint(i) * width
	return int(low / 32), low % 32, width
}

func loadingFormatted(components int, part isa.Sel) meaning {
	return func(l *lifter) {
		format, zero := l.dataFormat(part), l.I32(0)
		element := [4]value{zero, zero, zero, zero}
		l.eachPiece(format, func(offset, size int) {
			element[offset/4] = l.or(element[offset/4], l.load(offset, size)[0])
		})
		var words []value
		for i := range components {
			selector := l.I32(uint32(selectX + i))
			if l.in.Format == isa.MUBUF {
				selector = l.field(l.word(l.in.Src[2], 3), 3*uint(i), 3)
			}
			word, low, width := componentIn(i, part)
			if word == len(words) {
				words = append(words, l.unloaded(word))
			}
			words[word] = l.insert(words[word], l.convert(unpackComponent, element, format, selector), low, width)
		}
		l.deliver(words, isa.Dword)
	}
}

func storingFormatted(components int, part isa.Sel) meaning {
	return func(l *lifter) {
		format, zero := l.dataFormat(part), l.I32(0)
		values := [4]value{zero, zero, zero, zero}
		for i := range components {
			word, low, width := componentIn(i, part)
			values[i] = l.field(l.activeWord(l.in.Src[1], word), low, width)
		}
		l.eachPiece(format, func(offset, size int) {
			l.store(offset, size, []value{l.convert(packWord, values, format, l.I32(uint32(offset/4)))})
		})
	}
}
