package image

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	osABIAMDHSA      = 64
	oldestCodeObject = 4
	newestCodeObject = 6
	descriptorSuffix = ".kd"
)

func codeObjectVersion(h *elf.Header64) int { return int(h.Ident[elf.EI_ABIVERSION]) + 2 }

func codeObjectTarget(data []byte) (Target, error) {
	h, err := readELFHeader(data)
	if err != nil {
		return Target{}, err
	}
	if abi := h.Ident[elf.EI_OSABI]; abi != osABIAMDHSA {
		return Target{}, fmt.Errorf("it is for system ABI %d, not for HSA: compile with --target=%s", abi, amdTriple)
	}
	if v := codeObjectVersion(&h); v < oldestCodeObject || v > newestCodeObject {
		return Target{}, fmt.Errorf("version %d is not supported: compile with -mcode-object-version=%d to %d",
			v, oldestCodeObject, newestCodeObject)
	}
	processor, ok := amdProcessors[uint8(h.Flags)]
	if !ok {
		return Target{}, fmt.Errorf("unknown processor %#x", uint8(h.Flags))
	}
	// Every member of a generic target has been one since version 1 of that target.
	if genericMembers[processor] != nil && h.Flags>>24 == 0 {
		return Target{}, fmt.Errorf("generic target %s has no version", processor)
	}
	settings := [4]Feature{Any, Any, Off, On}
	return Target{Processor: processor, XNACK: settings[h.Flags>>8&3], SRAMECC: settings[h.Flags>>10&3]}, nil
}

// Specialize returns a code object that a loader takes for the device's own. If the code is for the device's generic
// target, that is a copy whose header names the processor and version 5, which differs from version 6 in nothing but
// the version of a generic target. Anything else comes back as it is.
func Specialize(codeObject []byte, device Target) []byte {
	const flagsOffset, genericVersionOffset, abiVersion5 = 48, 51, 3
	t, err := codeObjectTarget(codeObject)
	if err != nil || t.Processor != genericOf(device.Processor) {
		return codeObject
	}
	own := slices.Clone(codeObject)
	for machine, processor := range amdProcessors {
		if processor == device.Processor {
			own[elf.EI_ABIVERSION], own[flagsOffset], own[genericVersionOffset] = abiVersion5, machine, 0
		}
	}
	return own
}

func parseCodeObject(m *Module) error {
	f, err := readELF(m.Data)
	if err != nil {
		return err
	}
	if t := elf.Type(f.Type); t == elf.ET_REL {
		return errors.New("it is an unlinked object file: compile without -c, or link it with ld.lld -shared")
	} else if t != elf.ET_DYN {
		return fmt.Errorf("its ELF type is %v, want a shared object", t)
	}
	m.Version = codeObjectVersion(&f.Header64)
	if err := m.readSegments(f); err != nil {
		return err
	}
	symbols, err := f.symbols(elf.SHT_DYNSYM)
	if err != nil {
		return err
	}
	if err := m.readRelocations(f, symbols); err != nil {
		return err
	}
	metadata, err := m.readMetadata(f)
	if err != nil {
		return err
	}
	return m.readSymbols(symbols, metadata)
}

// readSymbols finds the exported kernels and globals. It consumes metadata, which is keyed by descriptor symbol.
func (m *Module) readSymbols(symbols []elfSymbol, metadata map[string]*kernelMetadata) error {
	m.Kernels = slices.Grow(m.Kernels, min(len(metadata), len(symbols), maxSymbols))
	functionSizes := map[uint64]uint64{}
	for _, s := range symbols {
		if s.is(elf.STT_FUNC) && s.defined() {
			functionSizes[s.Value] = s.Size
		}
	}
	for _, s := range symbols {
		if !s.is(elf.STT_OBJECT) || !s.defined() || elf.SectionIndex(s.Shndx) >= elf.SHN_LORESERVE {
			continue
		}
		segment := m.segmentAt(s.Value, s.Size)
		if segment == nil {
			return fmt.Errorf("symbol %s lies outside the loaded segments", Brief(s.name))
		}
		name, isKernel := strings.CutSuffix(s.name, descriptorSuffix)
		if !isKernel {
			if err := m.addGlobal(Global{Name: name, Size: s.Size, Addr: s.Value, Constant: !segment.Writable}); err != nil {
				return err
			}
			continue
		}
		k, err := m.readKernel(s, segment, metadata[s.name])
		if err != nil {
			return fmt.Errorf("kernel %s: %w", Brief(name), err)
		}
		k.CodeSize = functionSizes[k.CodeAddr]
		if err := m.addKernel(k); err != nil {
			return err
		}
		delete(metadata, s.name) // so that repeated symbols cannot multiply it
	}
	return nil
}

// readKernel reads the descriptor at a symbol, and adds the kernel's metadata if there is any.
func (m *Module) readKernel(s elfSymbol, segment *Segment, metadata *kernelMetadata) (Kernel, error) {
	raw, ok := span(segment.Data, s.Value-segment.Addr, DescriptorSize)
	if !ok || s.Value%DescriptorSize != 0 {
		return Kernel{}, errors.New("its descriptor is misplaced")
	}
	d := ReadDescriptor((*[DescriptorSize]byte)(raw))
	name := strings.TrimSuffix(s.name, descriptorSuffix)
	k := Kernel{
		Name:           name,
		Role:           roles[name],
		ArgsSize:       int(d.KernargSize),
		ArgsAlign:      minKernargAlign,
		SharedBytes:    int(d.GroupSegmentSize),
		PrivateBytes:   int(d.PrivateSegmentSize),
		Symbol:         s.name,
		Descriptor:     d,
		DescriptorAddr: s.Value,
		CodeAddr:       s.Value + uint64(d.EntryOffset),
		WaveSize:       d.WaveSize(),
		DynamicStack:   d.Properties&propertyDynamicStack != 0,
	}
	if code := m.segmentAt(k.CodeAddr, 4); code == nil || !code.Executable || k.CodeAddr%4 != 0 {
		return Kernel{}, errors.New("its entry point is not in the code")
	}
	if metadata != nil {
		metadata.describe(&k)
	}
	return k, nil
}
