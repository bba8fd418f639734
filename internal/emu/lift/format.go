package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// The buffer instructions that convert between a data format and registers. The format may be known only at run time,
// so helpers convert.

func formatEmitters() table {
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

// formatIn reads the last word of a descriptor. A split format has its two fields the other way round there.
func (l *lifter) formatIn(word value) value {
	if l.program.Family.SplitBufferFormats {
		return l.insert(l.field(word, dataFormatAt, 4), l.shr(word, formatAt), 4, 3)
	}
	return l.field(word, formatAt, l.program.FormatBits)
}

// dataFormat returns the format that the instruction or its descriptor names.
func (l *lifter) dataFormat(part isa.Sel) value {
	number := l.I32(uint32(l.in.BufferFormat))
	if l.in.Format == isa.MUBUF {
		number = l.formatIn(l.word(l.in.Src[2], 3))
	}
	format := l.lookUpFormat(number)
	if part != isa.Dword {
		return l.Imm(ir.Or, format, uint64(ir.FormatInHalves))
	}
	return format
}

// lookUpFormat finds a format by its uniform number, in tables that hold one in each lane.
func (l *lifter) lookUpFormat(number value) value {
	const formats = 128
	for first := len(l.formats) * l.lanes(); first < formats; first += l.lanes() {
		l.formats = append(l.formats, l.Table(ir.I64, func(lane int) uint64 {
			return uint64(ir.ParseFormat(l.program.Family.BufferFormat(uint8(first + lane))))
		}))
	}
	halves := []value{l.I32(0), l.I32(0)}
	for n, table := range l.formats {
		inTable := l.Imm(ir.LtU, l.plus(number, -n*l.lanes()), uint64(l.lanes()))
		for i, half := range l.split(table) {
			halves[i] = l.choose(inTable, l.Op(ir.ReadLane, half, number), halves[i])
		}
	}
	return l.join(halves)
}

// piece is a part of an element that one access moves.
type piece struct{ offset, size int }

var elementPieces = [...]piece{{0, 1}, {0, 2}, {0, 4}, {4, 4}, {8, 4}, {12, 4}}

// hasPiece reports whether an element of so many bytes has a piece.
func (l *lifter) hasPiece(bytes value, p piece) value {
	if p.size == 4 {
		return l.Not(l.Imm(ir.LeU, bytes, uint64(p.offset+2)))
	}
	return l.Imm(ir.Eq, bytes, uint64(p.size))
}

// eachPiece calls access for each piece that an element may have, with no lane active if it does not. Nor is a lane
// whose element is not wholly in range.
func (l *lifter) eachPiece(format value, access func(offset, size int)) {
	total := l.field(format, ir.FormatSizeAt, 8)
	lanes := l.and(l.exec(), l.holdsElement(l.descriptorIn(l.in.Src[2]), l.resize(total, ir.I64, false)))
	for _, p := range elementPieces {
		present := l.hasPiece(total, p)
		if l.written = l.and(lanes, present); !present.Is(0) {
			access(p.offset, p.size)
		}
	}
	l.written = nil
}

func (l *lifter) convert(h ir.Helper, words [4]value, format, selector value) value {
	format = l.or(format, l.shl(l.Op(ir.ZExt, selector), ir.FormatSelectorAt))
	return l.Call(h, ir.Mode{}, l.join(words[:2]), l.join(words[2:]), format)
}

// componentIn returns the word, and the bits of it, that hold a component in registers.
func componentIn(i int, part isa.Sel) (word int, low, width uint) {
	low, width = part.Bits()
	low += uint(i) * width
	return int(low / 32), low % 32, width
}

func loadingFormatted(components int, part isa.Sel) emitter {
	return func(l *lifter) {
		format, zero := l.dataFormat(part), l.I32(0)
		element := [4]value{zero, zero, zero, zero}
		l.eachPiece(format, func(offset, size int) {
			element[offset/4] = l.or(element[offset/4], l.load(offset, size)[0])
		})
		var words []value
		for i := range components {
			selector := l.I32(uint32(ir.SelectX + i))
			if l.in.Format == isa.MUBUF {
				selector = l.field(l.word(l.in.Src[2], 3), 3*uint(i), 3)
			}
			word, low, width := componentIn(i, part)
			if word == len(words) {
				words = append(words, l.unfilledBits(word))
			}
			words[word] = l.insert(words[word], l.convert(ir.UnpackComponent, element, format, selector), low, width)
		}
		l.writeLoaded(words, isa.Dword)
	}
}

func storingFormatted(components int, part isa.Sel) emitter {
	return func(l *lifter) {
		format, zero := l.dataFormat(part), l.I32(0)
		values := [4]value{zero, zero, zero, zero}
		for i := range components {
			word, low, width := componentIn(i, part)
			values[i] = l.field(l.activeWord(l.in.Src[1], word), low, width)
		}
		if l.in.Format == isa.MUBUF {
			values = l.unswizzle(values, l.word(l.in.Src[2], 3))
		}
		l.eachPiece(format, func(offset, size int) {
			l.store(offset, size, []value{l.convert(ir.PackWord, values, format, l.I32(uint32(offset/4)))})
		})
	}
}
