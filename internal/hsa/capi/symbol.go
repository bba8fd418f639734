package capi

import (
	"cmp"
	"math/bits"

	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// The values of hsa_symbol_linkage_t, hsa_variable_allocation_t and hsa_variable_segment_t.
const (
	linkageProgram    uint32 = 1
	allocationAgent   uint32 = 0
	allocationProgram uint32 = 1
	variableGlobal    uint32 = 0
	variableReadOnly  uint32 = 1
)

// minKernargAlign is the least that the specification allows.
const minKernargAlign = 16

// definition is a kernel or a variable, loaded or not.
type definition struct {
	name       string
	offset     uint64        // from where the code object is loaded
	kernel     *image.Kernel // nil for a variable
	size       uint64
	segment    uint32
	allocation uint32
}

func definitions(module *image.Module) []definition {
	list := make([]definition, 0, len(module.Kernels)+len(module.Globals))
	for i := range module.Kernels {
		k := &module.Kernels[i]
		list = append(list, definition{name: k.Symbol, offset: k.DescriptorAddr, kernel: k})
	}
	for _, g := range module.Globals {
		d := definition{name: g.Name, offset: g.Addr, size: g.Size, segment: variableGlobal, allocation: allocationAgent}
		if g.Constant {
			d.segment = variableReadOnly
		}
		list = append(list, d)
	}
	return list
}

const symbolInfo = "HSA_CODE_SYMBOL_INFO_"

// definitionAttributes are those that code symbols and executable symbols share, numbers and all.
var definitionAttributes = attributes[*definition]{
	{0, symbolInfo + "TYPE", func(d *definition) any { return d.kind() }},
	{1, symbolInfo + "NAME_LENGTH", func(d *definition) any { return uint32(len(d.name)) }},
	{2, symbolInfo + "NAME", func(d *definition) any { return []byte(d.name) }}, // the caller has no room for a NUL
	{3, symbolInfo + "MODULE_NAME_LENGTH", uint32(0)},
	{4, symbolInfo + "MODULE_NAME", []byte{}},
	{5, symbolInfo + "LINKAGE", linkageProgram},
	{17, symbolInfo + "IS_DEFINITION", true},

	{6, symbolInfo + "VARIABLE_ALLOCATION", ofVariable(func(d *definition) any { return d.allocation })},
	{7, symbolInfo + "VARIABLE_SEGMENT", ofVariable(func(d *definition) any { return d.segment })},
	{8, symbolInfo + "VARIABLE_ALIGNMENT", ofVariable(func(d *definition) any {
		return uint32(1) << bits.TrailingZeros64(d.offset|256)
	})},
	{9, symbolInfo + "VARIABLE_SIZE", ofVariable(func(d *definition) any { return uint32(d.size) })},
	{10, symbolInfo + "VARIABLE_IS_CONST", ofVariable(func(d *definition) any { return d.segment == variableReadOnly })},

	{11, symbolInfo + "KERNEL_KERNARG_SEGMENT_SIZE", ofKernel(func(k *image.Kernel) any {
		return cmp.Or(k.Descriptor.KernargSize, uint32(k.ArgsSize))
	})},
	{12, symbolInfo + "KERNEL_KERNARG_SEGMENT_ALIGNMENT", ofKernel(func(k *image.Kernel) any {
		return uint32(max(k.ArgsAlign, minKernargAlign))
	})},
	{13, symbolInfo + "KERNEL_GROUP_SEGMENT_SIZE", ofKernel(func(k *image.Kernel) any {
		return k.Descriptor.GroupSegmentSize
	})},
	{14, symbolInfo + "KERNEL_PRIVATE_SEGMENT_SIZE", ofKernel(func(k *image.Kernel) any {
		return k.Descriptor.PrivateSegmentSize
	})},
	{15, symbolInfo + "KERNEL_DYNAMIC_CALLSTACK", ofKernel(func(k *image.Kernel) any { return k.DynamicStack })},
	{18, symbolInfo + "KERNEL_CALL_CONVENTION", ofKernel(func(*image.Kernel) any { return uint32(0) })},
	{19, symbolInfo + "KERNEL_WAVEFRONT_SIZE", ofKernel(func(k *image.Kernel) any { return uint32(k.WaveSize) })},
}

func (d *definition) kind() hsa.SymbolKind {
	if d.kernel != nil {
		return hsa.KernelSymbol
	}
	return hsa.VariableSymbol
}

// ofVariable makes an attribute that kernels lack.
func ofVariable(get func(*definition) any) func(*definition) any {
	return func(d *definition) any {
		if d.kernel != nil {
			return nil
		}
		return get(d)
	}
}

// ofKernel makes an attribute that variables lack.
func ofKernel(get func(*image.Kernel) any) func(*definition) any {
	return func(d *definition) any {
		if d.kernel == nil {
			return nil
		}
		return get(d.kernel)
	}
}

func (d *definition) answer(attribute uint32, value address) hsa.Status {
	return definitionAttributes.answer(d, attribute, value)
}

// symbol is a definition in an executable.
type symbol struct {
	identity
	definition
	agent handle // zero for a variable of the whole program
	addr  uint64
}

func (*symbol) invalid(handle) hsa.Status { return hsa.StatusInvalidLoadedSymbol }

// symbolAttributes are those that only a loaded symbol has. They are numbered after all the others.
var symbolAttributes = attributes[*symbol]{
	{20, "HSA_EXECUTABLE_SYMBOL_INFO_AGENT", func(s *symbol) any { return s.agent }},
	{21, "HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS", func(s *symbol) any { return s.addr }},
	{22, "HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT", func(s *symbol) any { return s.addr }},
}

func (s *symbol) answer(attribute uint32, value address) hsa.Status {
	if attribute < symbolAttributes[0].number {
		return s.definition.answer(attribute, value)
	}
	return symbolAttributes.answer(s, attribute, value)
}
