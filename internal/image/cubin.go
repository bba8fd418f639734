package image

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// NVIDIA does not document cubins. These values agree with what cuobjdump prints.
const (
	cubinNewFlagsABI = 8    // from this ELF ABI version on, the flags have a new layout
	cubinEntrySymbol = 0x10 // in a symbol's st_other
	cubinInfoSection = elf.SHT_LOPROC

	attributeHasPayload = 4 // the format of an attribute whose value is the size of what follows

	attributeMaxThreads      = 0x05
	attributeRequiredThreads = 0x10
	attributeParam           = 0x17
	attributeWideParam       = 0x45 // for kernels with more than 4 KiB of parameters

	compatSpecific = 0x09
)

// An attribute is a record in a cubin's .nv.info or .nv.compat sections.
type attribute struct {
	id      byte
	value   uint16
	payload []byte
}

func readAttributes(s *elfSection) ([]attribute, error) {
	var attributes []attribute
	for rest := s.data; len(rest) >= 4; {
		a := attribute{id: rest[1], value: binary.LittleEndian.Uint16(rest[2:])}
		if rest[0] == attributeHasPayload {
			var ok bool
			if a.payload, ok = span(rest, 4, uint64(a.value)); !ok {
				return nil, fmt.Errorf("section %s is cut short", Brief(s.name))
			}
		}
		attributes, rest = append(attributes, a), rest[4+len(a.payload):]
	}
	return attributes, nil
}

func cubinTarget(data []byte) (Target, error) {
	f, err := readELF(data)
	if err != nil {
		return Target{}, err
	}
	number, specific := f.Flags&0xff, f.Flags&0x800 != 0
	if f.Ident[elf.EI_ABIVERSION] >= cubinNewFlagsABI {
		number, specific = f.Flags>>8&0xff, f.Flags&0x8 != 0
	}
	// CUDA 13 moved the bit that says that code is for one architecture only, such as sm_90a, out of the flags.
	if i := slices.IndexFunc(f.sections, func(s elfSection) bool { return s.name == ".nv.compat" }); i >= 0 {
		attributes, err := readAttributes(&f.sections[i])
		if err != nil {
			return Target{}, err
		}
		for _, a := range attributes {
			specific = specific || a.id == compatSpecific && a.value != 0
		}
	}
	name := fmt.Sprintf("sm_%d", number)
	if specific {
		name += "a"
	}
	return ParseTarget(name)
}

func parseCubin(m *Module) error {
	f, err := readELF(m.Data)
	if err != nil {
		return err
	}
	if elf.Type(f.Type) == elf.ET_REL {
		return errors.New("it is an unlinked object file: compile without -rdc, or link it with nvlink")
	}
	// The driver gets no size with the image, so all that the header points to must be there.
	if _, err := readTable[elf.Prog64](f.data, f.Phoff, uint64(f.Phnum), uint64(f.Phentsize)); err != nil {
		return fmt.Errorf("program headers: %w", err)
	}
	if _, err := f.sectionsOf(cubinInfoSection); err != nil {
		return err
	}
	m.Version = int(f.Ident[elf.EI_ABIVERSION])
	symbols, err := f.symbols(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	unclaimed := make(map[string]*elfSection, len(f.sections))
	for i := range f.sections {
		unclaimed[f.sections[i].name] = &f.sections[i]
	}
	for _, s := range symbols {
		if !s.defined() || int(s.Shndx) >= len(f.sections) {
			continue
		}
		section := f.sections[s.Shndx].name
		constant := section == ".nv.constant3"
		switch {
		case s.is(elf.STT_FUNC) && s.Other&cubinEntrySymbol != 0:
			var k Kernel
			if k, err = readCubinKernel(s.name, unclaimed); err != nil {
				return fmt.Errorf("kernel %s: %w", Brief(s.name), err)
			}
			err = m.addKernel(k)
		case s.is(elf.STT_OBJECT) && (constant || strings.HasPrefix(section, ".nv.global")):
			err = m.addGlobal(Global{Name: s.name, Size: s.Size, Constant: constant})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readCubinKernel reads a kernel's attributes, and removes their section from those not yet claimed.
func readCubinKernel(name string, unclaimed map[string]*elfSection) (Kernel, error) {
	k := Kernel{Name: name, Role: roles[name], ArgsKnown: true, ArgsAlign: 16}
	info := unclaimed[".nv.info."+name]
	if info == nil || !info.is(cubinInfoSection) {
		return k, errors.New("its attributes are missing")
	}
	delete(unclaimed, info.name)
	attributes, err := readAttributes(info)
	if err != nil {
		return k, err
	}
	params := map[int]Arg{}
	for _, a := range attributes {
		var words [3]int // all the attributes that we read have this shape
		if len(a.payload) != 4*len(words) {
			continue
		}
		for i := range words {
			words[i] = int(binary.LittleEndian.Uint32(a.payload[4*i:]))
		}
		ordinal, offset := words[1]&0xffff, words[1]>>16
		switch a.id {
		case attributeMaxThreads:
			k.MaxGroupSize = volume(words)
		case attributeRequiredThreads:
			k.RequiredGroupSize = words
		case attributeParam:
			params[ordinal] = Arg{Offset: offset, Size: words[2] >> 18}
		case attributeWideParam:
			params[ordinal] = Arg{Offset: offset, Size: words[2] & 0xffff}
		}
	}
	for i := range len(params) {
		arg, ok := params[i]
		if !ok {
			return k, fmt.Errorf("parameter %d is not described", i)
		}
		if arg.Size == 8 {
			arg.Kind = ArgPointerOrValue
		}
		k.Args = append(k.Args, arg)
		k.ArgsSize = max(k.ArgsSize, arg.Offset+arg.Size)
	}
	return k, nil
}
