package image

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// ErrUndefinedSymbol is wrapped by the error of [Module.Load] for code that needs a symbol from elsewhere.
var ErrUndefinedSymbol = errors.New("undefined symbol")

// A Segment is a part of a code object that is loaded into device memory.
type Segment struct {
	Addr, Size           uint64
	Data                 []byte // its first bytes, before relocation; the rest is zero
	Writable, Executable bool
}

func (m *Module) readSegments(f *elfFile) error {
	headers, err := readTable[elf.Prog64](f.data, f.Phoff, uint64(f.Phnum), uint64(f.Phentsize))
	if err != nil {
		return fmt.Errorf("program headers: %w", err)
	}
	m.LoadAlign = 256            // what the hardware needs of an entry point
	bytesLeft := 2 * len(f.data) // Neighbours may share a page of the file.
	for i, p := range headers {
		if elf.ProgType(p.Type) != elf.PT_LOAD {
			continue
		}
		data, ok := span(f.data, p.Off, p.Filesz)
		flags := elf.ProgFlag(p.Flags)
		switch bytesLeft -= len(data); {
		case !ok || p.Filesz > p.Memsz:
			return fmt.Errorf("segment %d lies outside the file", i)
		case p.Vaddr > maxLoadSize || p.Memsz > maxLoadSize-p.Vaddr:
			return fmt.Errorf("segment %d ends beyond the limit of %d GiB", i, maxLoadSize>>30)
		case p.Vaddr < m.LoadSize:
			return fmt.Errorf("segment %d starts before the end of the one before it", i)
		case p.Align > maxLoadAlign || !powerOfTwo(max(p.Align, 1)):
			return fmt.Errorf("segment %d has the impossible alignment %d", i, p.Align)
		case len(m.Segments) == maxSegments:
			return fmt.Errorf("its segments exceed the limit of %d", maxSegments)
		case bytesLeft < 0:
			return errors.New("its segments overlap in the file")
		case flags&elf.PF_X != 0 && p.Memsz-p.Filesz > maxCodePadding:
			return fmt.Errorf("segment %d has %d bytes of code that are not in the file", i, p.Memsz-p.Filesz)
		}
		m.Segments = append(m.Segments, Segment{
			Addr: p.Vaddr, Size: p.Memsz, Data: data, Writable: flags&elf.PF_W != 0, Executable: flags&elf.PF_X != 0,
		})
		m.LoadSize, m.LoadAlign = p.Vaddr+p.Memsz, max(m.LoadAlign, p.Align)
	}
	if m.LoadSize == 0 {
		return errors.New("it has nothing to load")
	}
	return nil
}

// segmentAt returns the segment that holds a range of addresses, or nil.
func (m *Module) segmentAt(addr, size uint64) *Segment {
	for i := range m.Segments {
		if s := &m.Segments[i]; addr >= s.Addr && size <= s.Size && addr-s.Addr <= s.Size-size {
			return s
		}
	}
	return nil
}

// stored reports whether the file has the bytes for a range of addresses.
func (m *Module) stored(addr, size uint64) bool {
	s := m.segmentAt(addr, size)
	return s != nil && addr-s.Addr+size <= uint64(len(s.Data))
}

// A relocationType stores size bytes of a target address, shifted right.
type relocationType struct {
	size, shift uint64
	fromBase    bool // the target is the load address, not a symbol
	fromPlace   bool // it stores the distance from the stored word to the target
}

// relocationTypes has every R_AMDGPU type but those that need a linker: the GOTPCREL ones and REL16.
var relocationTypes = map[uint32]relocationType{
	1:  {size: 4},                             // ABS32_LO
	2:  {size: 4, shift: 32},                  // ABS32_HI
	3:  {size: 8},                             // ABS64
	4:  {size: 4, fromPlace: true},            // REL32
	5:  {size: 8, fromPlace: true},            // REL64
	6:  {size: 4},                             // ABS32
	10: {size: 4, fromPlace: true},            // REL32_LO
	11: {size: 4, shift: 32, fromPlace: true}, // REL32_HI
	13: {size: 8, fromBase: true},             // RELATIVE64
}

type relocation struct {
	relocationType
	addr, addend uint64
	symbol       *elfSymbol // nil if there is none
}

func (m *Module) readRelocations(f *elfFile, symbols []elfSymbol) error {
	const packedRelocations elf.SectionType = 19 // SHT_RELR
	loaded := func(s *elfSection) bool { return elf.SectionFlag(s.Flags)&elf.SHF_ALLOC != 0 }
	for i := range f.sections {
		if s := &f.sections[i]; loaded(s) && (s.is(elf.SHT_REL) || s.is(packedRelocations)) {
			return fmt.Errorf("section %s: only RELA relocations are supported", Brief(s.name))
		}
	}
	sections, err := f.sectionsOf(elf.SHT_RELA)
	if err != nil {
		return err
	}
	for _, s := range sections {
		if !loaded(s) {
			continue // kept by --emit-relocs, and applied already
		}
		records, err := readRecords[elf.Rela64](s)
		if err != nil {
			return err
		}
		m.relocations = slices.Grow(m.relocations, len(records))
		for _, r := range records {
			if err := m.addRelocation(r, symbols); err != nil {
				return fmt.Errorf("relocation at %#x: %w", r.Off, err)
			}
		}
	}
	return nil
}

func (m *Module) addRelocation(record elf.Rela64, symbols []elfSymbol) error {
	number, index := elf.R_TYPE64(record.Info), elf.R_SYM64(record.Info)
	t, known := relocationTypes[number]
	switch {
	case number == 0:
		return nil
	case !known:
		return fmt.Errorf("type %d cannot be applied by a loader", number)
	case !m.stored(record.Off, t.size): // Elsewhere, each could take a page of memory.
		return errors.New("it lies outside the data that is loaded from the file")
	case index != 0 && uint64(index) >= uint64(len(symbols)):
		return errors.New("its symbol does not exist")
	}
	r := relocation{relocationType: t, addr: record.Off, addend: uint64(record.Addend)}
	if index != 0 {
		r.symbol = &symbols[index]
	}
	m.relocations = append(m.relocations, r)
	return nil
}

// RelocationTargets returns the addresses that relocations store, as if the code object were loaded at 0.
func (m *Module) RelocationTargets() (targets []uint64) {
	for _, r := range m.relocations {
		targets = append(targets, r.target(0, func(*elfSymbol) uint64 { return 0 })+r.addend)
	}
	return targets
}

// Load lays a code object out in dst as it must appear at the device address base, and relocates it.
//
// dst must hold LoadSize bytes, all zero: what the file does not fill is left untouched, so that a large array costs
// nothing until it is used. external, which may be nil, has the addresses of symbols that are defined elsewhere.
func (m *Module) Load(dst []byte, base uint64, external map[string]uint64) error {
	switch {
	case m.Format != CodeObject:
		return fmt.Errorf("only NVIDIA's driver can load a %v", m.Format)
	case uint64(len(dst)) < m.LoadSize:
		return fmt.Errorf("the code object needs %d bytes, not %d", m.LoadSize, len(dst))
	case base%m.LoadAlign != 0:
		return fmt.Errorf("the code object needs an address aligned to %d bytes, not %#x", m.LoadAlign, base)
	}
	for _, s := range m.Segments {
		copy(dst[s.Addr:], s.Data)
	}
	imports, undefined := map[*elfSymbol]uint64{}, []string(nil)
	resolve := func(s *elfSymbol) uint64 { // once for each, since its name may be long
		addr, ok := imports[s]
		if !ok {
			if addr, ok = external[s.name]; !ok && elf.ST_BIND(s.Info) != elf.STB_WEAK {
				undefined = append(undefined, Brief(s.name))
			}
			imports[s] = addr
		}
		return addr
	}
	for _, r := range m.relocations {
		value := r.target(base, resolve) + r.addend
		if r.fromPlace {
			value -= base + r.addr
		}
		var word [8]byte
		binary.LittleEndian.PutUint64(word[:], value>>r.shift)
		copy(dst[r.addr:], word[:r.size])
	}
	if len(undefined) > 0 {
		slices.Sort(undefined)
		return fmt.Errorf("%w: %s; link the code that defines it into the image", ErrUndefinedSymbol, listed(undefined))
	}
	return nil
}

func (r *relocation) target(base uint64, resolve func(*elfSymbol) uint64) uint64 {
	switch s := r.symbol; {
	case r.fromBase:
		return base
	case s == nil:
		return 0
	case elf.SectionIndex(s.Shndx) == elf.SHN_ABS:
		return s.Value
	case s.defined():
		return base + s.Value
	default:
		return resolve(s)
	}
}
