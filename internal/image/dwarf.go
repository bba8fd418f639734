package image

import (
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"strings"
)

// A dwarfReader reads as much of DWARF 2 to 5 as gives an address its lines. It stands in for debug/dwarf's, which
// allocates whatever a count says and recurses as deep as entries nest; no recover survives either.
//
// It has no errors: what is damaged, or beyond a limit, is left out.
type dwarfReader struct {
	sections map[string]string // by what follows ".debug_"
	abbrevs  map[uint64]map[uint64]abbreviation

	steps   int // that it may still take
	records int // that it may still keep
}

// openDWARF returns a reader of those sections that can be had.
func openDWARF(f *elfFile) *dwarfReader {
	d := &dwarfReader{
		sections: map[string]string{
			"abbrev": "", "addr": "", "info": "", "line": "", "line_str": "", "ranges": "", "rnglists": "", "str": "",
			"str_offsets": "",
		},
		abbrevs: map[uint64]map[uint64]abbreviation{},
		steps:   maxDebugGrowth * len(f.data), records: maxDebugRecords,
	}
	budget, seen := decompressBudget(min(maxDebugGrowth*len(f.data), MaxSize)), map[string]bool{}
	for i := range f.sections {
		name, isDebug := strings.CutPrefix(f.sections[i].name, ".debug_")
		if _, wanted := d.sections[name]; isDebug && wanted && !seen[name] {
			d.sections[name], seen[name] = string(f.sections[i].decompressed(&budget)), true
		}
	}
	return d
}

// decompressed returns the contents of a section that may be compressed, or nothing.
func (s *elfSection) decompressed(budget *decompressBudget) []byte {
	if elf.SectionFlag(s.Flags)&elf.SHF_COMPRESSED == 0 {
		return s.data
	}
	var header elf.Chdr64
	size, err := binary.Decode(s.data, binary.LittleEndian, &header)
	if err != nil {
		return nil
	}
	codecs := map[elf.CompressionType]codec{elf.COMPRESS_ZLIB: decodeZlib, elf.COMPRESS_ZSTD: decodeZstd}
	data, _ := budget.decompress(codecs[elf.CompressionType(header.Type)], s.data[size:], header.Size)
	return data
}

// keep counts a record that is about to be kept, and stops the reader if there are too many.
func (d *dwarfReader) keep() {
	if d.records--; d.records < 0 {
		d.steps = 0
	}
}

// A cursor reads on through a section. Once it has failed, it is at its end and reads zeros.
type cursor struct {
	reader *dwarfReader
	rest   string
	failed bool
	widths
}

// widths are the sizes in bytes of a unit's addresses, and of its offsets into sections.
type widths struct{ address, offset uint64 }

func (d *dwarfReader) at(section string, offset uint64) cursor {
	c := cursor{reader: d, rest: d.sections[section]}
	c.take(offset)
	return c
}

func (c *cursor) fail()      { c.rest, c.failed = "", true }
func (c *cursor) more() bool { return c.rest != "" }

// take is the one way forward, so every loop pays for its steps here.
func (c *cursor) take(n uint64) (taken string) {
	if c.reader.steps--; c.reader.steps < 0 || n > uint64(len(c.rest)) {
		c.fail()
		return ""
	}
	taken, c.rest = c.rest[:n], c.rest[n:]
	return taken
}

// fixed reads a number of up to 8 bytes, and the low part of a longer one.
func (c *cursor) fixed(size uint64) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

// leb128 also returns the number of bits that were read.
func (c *cursor) leb128() (value uint64, bits uint) {
	for more := true; more; bits += 7 {
		b := c.fixed(1)
		value, more = value|b&0x7f<<bits, b >= 0x80
	}
	return value, bits
}

func (c *cursor) unsigned() uint64 {
	value, _ := c.leb128()
	return value
}

func (c *cursor) signed() int64 {
	value, bits := c.leb128()
	unused := 64 - min(bits, 64)
	return int64(value<<unused) >> unused
}

// text reads a string, and fails if that is longer than limit.
func (c *cursor) text(limit int) string {
	text, _, ended := strings.Cut(c.rest[:min(len(c.rest), limit+1)], "\x00")
	if c.reader.steps -= len(text) / 64; !ended {
		c.fail()
	}
	c.take(uint64(len(text)) + 1)
	return text
}

// unit splits off a unit, which starts with its length.
func (c *cursor) unit() cursor {
	const dwarf64 = 0xffffffff
	u := cursor{reader: c.reader, widths: widths{offset: 4}}
	length := c.fixed(4)
	if length == dwarf64 {
		length, u.offset = c.fixed(8), 8
	}
	u.rest = c.take(length)
	return u
}

// A form is how a value is stored.
type form uint64

// The forms that do not just have a size.
const (
	formAddr          form = 0x01
	formBlock2        form = 0x03
	formBlock4        form = 0x04
	formString        form = 0x08
	formBlock         form = 0x09
	formBlock1        form = 0x0a
	formSdata         form = 0x0d
	formStrp          form = 0x0e
	formUdata         form = 0x0f
	formRefAddr       form = 0x10
	formRefUdata      form = 0x15
	formIndirect      form = 0x16
	formSecOffset     form = 0x17
	formExprloc       form = 0x18
	formStrx          form = 0x1a
	formAddrx         form = 0x1b
	formLineStrp      form = 0x1f
	formImplicitConst form = 0x21
	formLoclistx      form = 0x22
	formRnglistx      form = 0x23
	formStrx1         form = 0x25
	formStrx4         form = 0x28
	formAddrx1        form = 0x29
	formAddrx4        form = 0x2c
)

var formSizes = map[form]uint64{
	0x0b: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1e: 16, // data
	0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8, 0x20: 8, // references
	0x0c: 1, 0x19: 0, formImplicitConst: 0, // flags and constants
	formStrx1: 1, 0x26: 2, 0x27: 3, formStrx4: 4, formAddrx1: 1, 0x2a: 2, 0x2b: 3, formAddrx4: 4,
}

func (f form) indexesString() bool  { return f == formStrx || formStrx1 <= f && f <= formStrx4 }
func (f form) indexesAddress() bool { return f == formAddrx || formAddrx1 <= f && f <= formAddrx4 }

// A value is an attribute as it is stored: its number may be an index or an offset. Its form is zero if it is absent.
type value struct {
	form   form
	number uint64
	text   string
}

func (c *cursor) value(f form) value {
	if f == formIndirect {
		f = form(c.unsigned())
	}
	v := value{form: f}
	switch f {
	case formAddr:
		v.number = c.fixed(c.address)
	case formStrp, formLineStrp, formSecOffset, formRefAddr:
		v.number = c.fixed(c.offset)
	case formUdata, formSdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx:
		v.number = c.unsigned()
	case formString:
		v.text = c.text(maxNameLength)
	case formBlock, formExprloc:
		c.take(c.unsigned())
	case formBlock1:
		c.take(c.fixed(1))
	case formBlock2:
		c.take(c.fixed(2))
	case formBlock4:
		c.take(c.fixed(4))
	default:
		size, known := formSizes[f]
		if v.number = c.fixed(size); !known {
			c.fail()
		}
	}
	return v
}

// An abbreviation is the layout of some entries.
type abbreviation struct {
	tag      dwarf.Tag
	children bool
	fields   []field
}

type field struct {
	attribute dwarf.Attr
	form      form
	constant  int64
}

func (d *dwarfReader) abbreviations(offset uint64) map[uint64]abbreviation {
	table := d.abbrevs[offset]
	if table != nil {
		return table
	}
	table = map[uint64]abbreviation{}
	c := d.at("abbrev", offset)
	for code := c.unsigned(); code != 0; code = c.unsigned() {
		a := abbreviation{tag: dwarf.Tag(c.unsigned()), children: c.fixed(1) != 0}
		for {
			d.keep()
			f := field{attribute: dwarf.Attr(c.unsigned()), form: form(c.unsigned())}
			if f.form == 0 {
				break
			}
			if f.form == formImplicitConst {
				f.constant = c.signed()
			}
			a.fields = append(a.fields, f)
		}
		table[code] = a
	}
	d.abbrevs[offset] = table
	return table
}
