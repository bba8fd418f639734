package image

import (
	"cmp"
	"debug/elf"
	"slices"
)

// A Function is a run of machine code in a code object.
type Function struct {
	Name string // empty for code whose symbols have been stripped
	Addr uint64
	Code []byte

	// Padded is set if no symbol gives its size. Code then runs up to whatever comes next, padding included.
	Padded bool
}

// Functions returns all the machine code of a code object: kernels and what they call, but not data that lies among
// them. No two overlap.
func (m *Module) Functions() ([]Function, error) {
	f, err := readELF(m.Data)
	if err != nil {
		return nil, err
	}
	symbols, err := f.symbols(elf.SHT_SYMTAB)
	stripped := len(symbols) == 0
	if stripped && err == nil {
		symbols, err = f.symbols(elf.SHT_DYNSYM)
	}
	if err != nil {
		return nil, err
	}
	if _, err := f.sectionsOf(elf.SHT_PROGBITS); err != nil {
		return nil, err
	}
	slices.SortStableFunc(symbols, func(a, b elfSymbol) int {
		return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(b.Size, a.Size))
	})
	bySection := map[int][]elfSymbol{}
	for _, s := range symbols {
		if s.is(elf.STT_FUNC) || s.is(elf.STT_OBJECT) {
			bySection[int(s.Shndx)] = append(bySection[int(s.Shndx)], s)
		}
	}
	var functions []Function
	for i := range f.sections {
		if s := &f.sections[i]; s.is(elf.SHT_PROGBITS) && elf.SectionFlag(s.Flags)&elf.SHF_EXECINSTR != 0 {
			functions = append(functions, s.functions(bySection[i], stripped)...)
		}
	}
	return functions, nil
}

// functions divides a section among its symbols, which are in order. What none covers is code only if some are gone.
func (s *elfSection) functions(symbols []elfSymbol, stripped bool) []Function {
	var functions []Function
	size := uint64(len(s.data))
	var done uint64
	open := Function{Addr: s.Addr, Padded: stripped || len(symbols) == 0} // what runs from done to the next symbol
	closeAt := func(offset uint64) {
		if open.Code = s.data[done:offset]; open.Padded && offset > done {
			functions = append(functions, open)
		}
	}
	for _, symbol := range symbols {
		start := symbol.Value - s.Addr
		if start < done || start >= size {
			continue // an alias, or misplaced
		}
		closeAt(start)
		done = start + min(symbol.Size, size-start)
		open = Function{Addr: s.Addr + done, Padded: stripped}
		switch {
		case !symbol.is(elf.STT_FUNC):
		case symbol.Size == 0: // as in most hand-written assembly
			open.Name, open.Padded = symbol.name, true
		default:
			functions = append(functions, Function{Name: symbol.name, Addr: symbol.Value, Code: s.data[start:done]})
		}
	}
	closeAt(size)
	return functions
}
