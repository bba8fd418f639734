package image

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

// elfFile is a checked view of a little-endian ELF64 file. It stands in for debug/elf's reader, which copies every
// section, inflates compressed ones, and is documented as unsafe on damaged input.
type elfFile struct {
	elf.Header64
	data     []byte
	sections []elfSection
}

type elfSection struct {
	elf.Section64
	name string
	data []byte // empty if it has no bytes in the file
}

type elfSymbol struct {
	elf.Sym64
	name string
}

func (s *elfSection) is(t elf.SectionType) bool { return elf.SectionType(s.Type) == t }
func (s *elfSymbol) is(t elf.SymType) bool      { return elf.ST_TYPE(s.Info) == t }
func (s *elfSymbol) defined() bool              { return elf.SectionIndex(s.Shndx) != elf.SHN_UNDEF }

func readELFHeader(data []byte) (elf.Header64, error) {
	var h elf.Header64
	if _, err := binary.Decode(data, binary.LittleEndian, &h); err != nil {
		return h, errors.New("the ELF header is cut short")
	}
	if elf.Class(h.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(h.Ident[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return h, errors.New("not a 64-bit little-endian ELF file")
	}
	return h, nil
}

func readELF(data []byte) (*elfFile, error) {
	h, err := readELFHeader(data)
	if err != nil {
		return nil, err
	}
	headers, err := readTable[elf.Section64](data, h.Shoff, uint64(h.Shnum), uint64(h.Shentsize))
	if err != nil {
		return nil, fmt.Errorf("section headers: %w", err)
	}
	if int(h.Shstrndx) >= len(headers) {
		return nil, errors.New("there is no table of section names")
	}
	f := &elfFile{Header64: h, data: data, sections: make([]elfSection, len(headers))}
	for i, header := range headers {
		s := &f.sections[i]
		s.Section64 = header
		// Types of a processor's own may or may not have bytes in the file.
		var ok bool
		if !s.is(elf.SHT_NOBITS) && !s.is(elf.SHT_NULL) {
			if s.data, ok = span(data, s.Off, s.Size); !ok && s.Type < uint32(elf.SHT_LOPROC) {
				return nil, fmt.Errorf("section %d lies outside the file", i)
			}
		}
	}
	names := newStringTable(f.sections[h.Shstrndx].data, uint64(len(data)))
	for i := range f.sections {
		if f.sections[i].name, err = names.at(f.sections[i].Name); err != nil {
			return nil, fmt.Errorf("section %d: %w", i, err)
		}
	}
	return f, nil
}

// readTable decodes count records, after checking that data holds them.
func readTable[T any](data []byte, offset, count, recordSize uint64) ([]T, error) {
	if count == 0 {
		return nil, nil
	}
	if want := uint64(binary.Size(new(T))); recordSize != want {
		return nil, fmt.Errorf("records have %d bytes, want %d", recordSize, want)
	}
	raw, ok := span(data, offset, count*recordSize)
	if !ok {
		return nil, fmt.Errorf("they lie outside the file's %d bytes; is it cut short?", len(data))
	}
	table := make([]T, count)
	_, err := binary.Decode(raw, binary.LittleEndian, table)
	return table, err
}

// readRecords decodes a section that is an array.
func readRecords[T any](s *elfSection) ([]T, error) {
	records, err := readTable[T](s.data, 0, s.Size/max(s.Entsize, 1), s.Entsize)
	if err != nil {
		return nil, fmt.Errorf("section %s: %w", Brief(s.name), err)
	}
	return records, nil
}

// A stringTable hands out names. They may share bytes, but only so far, since all who use a name pay for its length.
type stringTable struct {
	text      string
	bytesLeft uint64 // bytes of names that it may still hand out
}

var errSharedNames = fmt.Errorf("the names in one table exceed the limit of %d times the file", maxNameSharing)

func newStringTable(data []byte, fileSize uint64) *stringTable {
	return &stringTable{string(data), maxNameSharing * fileSize}
}

func (t *stringTable) at(offset uint32) (string, error) {
	rest := t.text[min(uint64(offset), uint64(len(t.text))):]
	name, _, ended := strings.Cut(rest[:min(len(rest), maxNameLength+1)], "\x00")
	if uint64(len(name)) > t.bytesLeft {
		return "", errSharedNames
	}
	switch t.bytesLeft -= uint64(len(name)); {
	case len(name) > maxNameLength:
		return "", errLongName
	case !ended:
		return "", errors.New("its name lies outside the string table")
	}
	return name, nil
}

// symbols returns the first symbol table of a type, if there is one.
func (f *elfFile) symbols(t elf.SectionType) ([]elfSymbol, error) {
	for i := range f.sections {
		s := &f.sections[i]
		if !s.is(t) {
			continue
		}
		if uint64(s.Link) >= uint64(len(f.sections)) {
			return nil, fmt.Errorf("section %s has no string table", Brief(s.name))
		}
		raw, err := readRecords[elf.Sym64](s)
		if err != nil {
			return nil, err
		}
		names := newStringTable(f.sections[s.Link].data, uint64(len(f.data)))
		symbols := make([]elfSymbol, len(raw))
		for j, sym := range raw {
			symbols[j].Sym64 = sym
			if symbols[j].name, err = names.at(sym.Name); err != nil {
				return nil, fmt.Errorf("symbol %d: %w", j, err)
			}
		}
		return symbols, nil
	}
	return nil, nil
}

// sectionsOf returns the sections of a type. Together they are no larger than the file, so that sections which
// overlap cannot multiply the work of reading them.
func (f *elfFile) sectionsOf(t elf.SectionType) ([]*elfSection, error) {
	var found []*elfSection
	bytesLeft := len(f.data)
	for i := range f.sections {
		if s := &f.sections[i]; s.is(t) {
			if bytesLeft -= len(s.data); bytesLeft < 0 {
				return nil, fmt.Errorf("sections of type %v overlap", t)
			}
			found = append(found, s)
		}
	}
	return found, nil
}

// notes returns the contents of the notes with an owner and type.
func (f *elfFile) notes(owner string, noteType uint32) ([][]byte, error) {
	const headerSize, alignment = 12, 4
	sections, err := f.sectionsOf(elf.SHT_NOTE)
	if err != nil {
		return nil, err
	}
	var found [][]byte
	le := binary.LittleEndian
	for _, s := range sections {
		for rest := s.data; len(rest) >= headerSize; {
			nameSize, size := uint64(le.Uint32(rest)), uint64(le.Uint32(rest[4:]))
			start := headerSize + alignUp(nameSize, alignment)
			contents, ok := span(rest, start, size)
			if !ok {
				return nil, fmt.Errorf("a note overruns section %s", Brief(s.name))
			}
			if le.Uint32(rest[8:]) == noteType && string(rest[headerSize:headerSize+nameSize]) == owner+"\x00" {
				found = append(found, contents)
			}
			rest = rest[min(start+alignUp(size, alignment), uint64(len(rest))):]
		}
	}
	return found, nil
}
