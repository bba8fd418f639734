package protocol

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

const (
	// minArgsAlign is what the specification promises to kernels, whatever their metadata asks for.
	minArgsAlign = 16

	// HIP gives a stack no more than this, though the compiler's guess for indirect calls is larger.
	hipStackLimit = 16 << 10

	// HIP launches its own copy kernels in groups that are larger than their metadata allows.
	hipKernelPrefix = "__amd_rocclr_"
)

// field is a part of a packet, by its name in hsa.h.
type field struct {
	name       string
	start, end int
	zero       bool // it is reserved
}

var (
	header     = field{name: "header", end: 2}
	completion = field{name: "completion_signal", start: 56, end: 64}

	dispatchFields = []field{
		header, {"setup", 2, 4, false}, {"workgroup_size", 4, 10, false}, {"reserved0", 10, 12, true},
		{"grid_size", 12, 24, false}, {"private_segment_size", 24, 28, false}, {"group_segment_size", 28, 32, false},
		{"kernel_object", 32, 40, false}, {"kernarg_address", 40, 48, false},
		{"reserved2", 48, 56, false}, // HIP passes a number to profilers in it
		completion,
	}
	barrierFields = []field{
		header, {"reserved0", 2, 4, true}, {"reserved1", 4, 8, true}, {"dep_signal", 8, 48, false},
		{"reserved2", 48, 56, true}, completion,
	}
	otherFields = []field{header, {"the body", 2, 56, false}, completion}
)

func fieldsOf(p *hsa.Packet) []field {
	switch p.Header.Type() {
	case hsa.TypeDispatch:
		return dispatchFields
	case hsa.TypeBarrierAnd, hsa.TypeBarrierOr:
		return barrierFields
	default:
		return otherFields
	}
}

func (f field) in(p *hsa.Packet) []byte { return p.Bytes()[f.start:f.end] }

// difference names the first field in which two packets differ.
func difference(a, b *hsa.Packet) string {
	fields := fieldsOf(a)
	return fields[max(slices.IndexFunc(fields, func(f field) bool { return !bytes.Equal(f.in(a), f.in(b)) }), 0)].name
}

func isBarrierValue(p *hsa.Packet) bool {
	return p.Header.Type() == hsa.TypeVendor && p.BarrierValue().Format == hsa.FormatBarrierValue
}

func typeName(p *hsa.Packet) string {
	names := map[hsa.PacketType]string{
		hsa.TypeVendor: "vendor packet", hsa.TypeDispatch: "kernel dispatch", hsa.TypeBarrierAnd: "barrier-AND",
		hsa.TypeBarrierOr: "barrier-OR",
	}
	if isBarrierValue(p) {
		return "barrier-value"
	} else if name, ok := names[p.Header.Type()]; ok {
		return name
	}
	return fmt.Sprint("packet of type ", p.Header.Type())
}

func explicitBytes(k *image.Kernel) (size int) {
	for _, a := range k.Args {
		size = max(size, a.Offset+a.Size)
	}
	return size
}

// changedArgument describes the first kernel argument that differs. It is empty if only padding does.
func changedArgument(k *image.Kernel, before, after []byte) string {
	for i, a := range k.Args {
		was, is := before[a.Offset:][:a.Size], after[a.Offset:][:a.Size]
		if bytes.Equal(was, is) {
			continue
		}
		text := fmt.Sprint("argument ", i+1)
		if a.Name != "" {
			text += " (" + a.Name + ")"
		}
		if a.Size > 8 {
			return text + " changed"
		}
		return fmt.Sprintf("%s changed from %#x to %#x", text, number(was), number(is))
	}
	return ""
}

func number(b []byte) uint64 {
	var word [8]byte
	copy(word[:], b)
	return binary.LittleEndian.Uint64(word[:])
}

// reportFunc reports one invalid field. Reports with the same format count as repeats.
type reportFunc func(fix, format string, args ...any)

// validate reports what is wrong with a packet that the packet processor would run nevertheless. The processor reports
// the packets that it refuses.
func (m *Monitor) validate(t *task) {
	const scopeBits, reservedBits = 3, 7 << 13
	invalid := func(fix, format string, args ...any) {
		side := t.side("use of the packet")
		m.found = append(m.found, report.Report{
			Kind: report.InvalidPacket, Message: fmt.Sprintf(format, args...), Sides: []report.Side{side}, Fix: fix,
			Key: format + side.Kernel,
		})
	}
	p := &t.packet
	if p.Header&reservedBits != 0 {
		invalid("clear bits 13 to 15", "the header %#x has reserved bits set", p.Header)
	}
	if p.Header/hsa.AcquireAgent&scopeBits == scopeBits || p.Header/hsa.ReleaseAgent&scopeBits == scopeBits {
		invalid("give each fence one hsa_fence_scope_t: none, agent or system",
			"the header %#x has a fence of scope 3, which does not exist", p.Header)
	}
	for _, f := range fieldsOf(p) {
		if f.zero && number(f.in(p)) != 0 {
			invalid("write every field of a packet, since a slot keeps what its last packet left",
				"%s of a %s is %#x, and must be 0", f.name, typeName(p), number(f.in(p)))
		}
	}
	if t.kernel != nil {
		validateGrid(p.Dispatch(), t.kernel, invalid)
		validateSegments(t, invalid)
	}
}

func validateGrid(d *hsa.DispatchPacket, k *image.Kernel, invalid reportFunc) {
	const dimensionBits, largestGroup = 3, 1024
	if d.Dimensions&^dimensionBits != 0 {
		invalid("put only the number of dimensions in it", "setup is %#x, which has reserved bits set", d.Dimensions)
	}
	dimensions, items := int(d.Dimensions&dimensionBits), 1
	var group [3]int
	for axis, name := range "xyz" {
		group[axis] = max(int(d.GroupSize[axis]), 1)
		items *= group[axis]
		switch {
		case dimensions == 0:
		case axis < dimensions && d.GridSize[axis] == 0:
			invalid("dispatch nothing when there is nothing to do", "grid_size_%c is 0", name)
		case axis >= dimensions && (d.GridSize[axis] > 1 || d.GroupSize[axis] > 1):
			invalid("set the number of dimensions, or make both sizes 1",
				"the dispatch is %d-dimensional, yet grid_size_%c is %d and workgroup_size_%[2]c is %[4]d",
				dimensions, name, d.GridSize[axis], d.GroupSize[axis])
		}
	}
	switch {
	case strings.HasPrefix(k.Name, hipKernelPrefix):
	case k.RequiredGroupSize != [3]int{} && group != k.RequiredGroupSize:
		invalid("use that size, or compile the kernel without reqd_work_group_size",
			"the work-group size is %v, and the kernel requires %v", group, k.RequiredGroupSize)
	case k.MaxGroupSize != 0 && items > k.MaxGroupSize && items <= largestGroup:
		invalid("use smaller groups, or raise the kernel's launch bounds",
			"a work-group has %d work-items, and the kernel was compiled for at most %d", items, k.MaxGroupSize)
	}
}

func validateSegments(t *task, invalid reportFunc) {
	const sizeFix = "ask hsa_executable_symbol_get_info for the kernel's size, and add any dynamic part"
	d, k := t.packet.Dispatch(), t.kernel
	if int(d.GroupSegmentSize) < k.SharedBytes {
		invalid(sizeFix, "group_segment_size is %d, and the kernel needs %d", d.GroupSegmentSize, k.SharedBytes)
	}
	if int(d.PrivateSegmentSize) < min(k.PrivateBytes, hipStackLimit) {
		invalid(sizeFix, "private_segment_size is %d, and the kernel needs %d", d.PrivateSegmentSize, k.PrivateBytes)
	}
	switch size, align := explicitBytes(k), uint64(max(k.ArgsAlign, minArgsAlign)); {
	case size == 0:
	case t.args == nil:
		invalid("allocate the arguments from the kernarg pool, with the size that the kernel's symbol gives",
			"the %d bytes of arguments at %#x are not in memory that the GPU can read", size, d.Kernarg)
	case d.Kernarg%align != 0:
		invalid("round each block of arguments up to the alignment that the kernel's symbol gives",
			"kernarg_address %#x is not aligned to %d bytes", d.Kernarg, align)
	}
}
