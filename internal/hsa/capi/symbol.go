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

// attributes are those that code symbols and executable symbols share, numbers and all.
func (d *definition) attributes() attributes {
	kind, specific := hsa.VariableSymbol, attributes{
		{6, "HSA_CODE_SYMBOL_INFO_VARIABLE_ALLOCATION", d.allocation},
		{7, "HSA_CODE_SYMBOL_INFO_VARIABLE_SEGMENT", d.segment},
		{8, "HSA_CODE_SYMBOL_INFO_VARIABLE_ALIGNMENT", uint32(1) << bits.TrailingZeros64(d.offset|256)},
		{9, "HSA_CODE_SYMBOL_INFO_VARIABLE_SIZE", uint32(d.size)},
		{10, "HSA_CODE_SYMBOL_INFO_VARIABLE_IS_CONST", d.segment == variableReadOnly},
	}
	if k := d.kernel; k != nil {
		kind, specific = hsa.KernelSymbol, attributes{
			{11, "HSA_CODE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE", cmp.Or(k.Descriptor.KernargSize, uint32(k.ArgsSize))},
			{12, "HSA_CODE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT", uint32(max(k.ArgsAlign, minKernargAlign))},
			{13, "HSA_CODE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE", k.Descriptor.GroupSegmentSize},
			{14, "HSA_CODE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE", k.Descriptor.PrivateSegmentSize},
			{15, "HSA_CODE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK", k.DynamicStack},
			{18, "HSA_CODE_SYMBOL_INFO_KERNEL_CALL_CONVENTION", uint32(0)},
			{19, "HSA_CODE_SYMBOL_INFO_KERNEL_WAVEFRONT_SIZE", uint32(k.WaveSize)},
		}
	}
	return append(specific, attributes{
		{0, "HSA_CODE_SYMBOL_INFO_TYPE", kind},
		{1, "HSA_CODE_SYMBOL_INFO_NAME_LENGTH", uint32(len(d.name))},
		{2, "HSA_CODE_SYMBOL_INFO_NAME", []byte(d.name)}, // without a NUL, for which the caller has no room
		{3, "HSA_CODE_SYMBOL_INFO_MODULE_NAME_LENGTH", uint32(0)},
		{4, "HSA_CODE_SYMBOL_INFO_MODULE_NAME", []byte{}},
		{5, "HSA_CODE_SYMBOL_INFO_LINKAGE", linkageProgram},
		{17, "HSA_CODE_SYMBOL_INFO_IS_DEFINITION", true},
	}...)
}

// symbol is a definition in an executable.
type symbol struct {
	identity
	definition
	agent handle // zero for a variable of the whole program
	addr  uint64
}

func (*symbol) invalid(handle) hsa.Status { return hsa.StatusInvalidLoadedSymbol }

func (s *symbol) attributes() attributes {
	return append(s.definition.attributes(), attributes{
		{20, "HSA_EXECUTABLE_SYMBOL_INFO_AGENT", s.agent},
		{21, "HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS", s.addr},
		{22, "HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT", s.addr},
	}...)
}

func (*system) symbolGetInfo(s *symbol, attribute uint32, value address) hsa.Status {
	return s.attributes().answer(attribute, value)
}
