package cpu

import (
	"errors"
	"fmt"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// ErrUnsupported is a target or an engine that is not to be had.
var ErrUnsupported = errors.New("unsupported")

// ErrOutOfMemory is a dispatch that has no room for its scratch memory, its waves or its compiled code.
var ErrOutOfMemory = errors.New("out of memory")

// Fault is something that a kernel must not do: a bad access, a trap, or an instruction that cannot be executed.
type Fault struct {
	Kernel string
	Group  [3]uint32
	Wave   int
	PC     uint64
	Offset int64 // of PC from the kernel's first instruction
	Reason string

	// The rest is set for a memory access.
	Memory   bool
	Address  uint64
	WorkItem [3]uint32
	Bounds   string // how the address stands to the nearest memory that the kernel may touch

	// Unmapped is set if the host has unmapped or protected the memory. PC and WorkItem are not known then.
	Unmapped bool
}

func (f *Fault) Error() string {
	var out strings.Builder
	fmt.Fprintf(&out, "kernel %s: %s", symbol.Readable(f.Kernel), f.Reason)
	if f.Bounds != "" {
		fmt.Fprintf(&out, ", %s", f.Bounds)
	}
	fmt.Fprintf(&out, " (group %d,%d,%d", f.Group[0], f.Group[1], f.Group[2])
	if f.Unmapped {
		return out.String() + ")"
	}
	if f.Memory {
		fmt.Fprintf(&out, ", work-item %d,%d,%d", f.WorkItem[0], f.WorkItem[1], f.WorkItem[2])
	} else {
		fmt.Fprintf(&out, ", wave %d", f.Wave)
	}
	fmt.Fprintf(&out, ", instruction %#x, entry%+#x)", f.PC, f.Offset)
	return out.String()
}

// locate places a fault of the current wave in its dispatch.
func (w *worker) locate(cause *wave.Fault) *Fault {
	g := w.group
	f := &Fault{
		Kernel: w.run.Kernel, Wave: int(g.Current.Index), PC: cause.PC, Offset: int64(cause.PC - w.run.entry.PC),
		Reason: cause.Reason, Memory: cause.Memory, Address: cause.Address,
	}
	f.Group = w.groupID()
	for axis := range 3 {
		f.WorkItem[axis] = g.Current.WorkItem[axis][cause.Lane]
	}
	switch {
	case !cause.Memory:
	case cause.Space == ir.Shared:
		f.Bounds = fmt.Sprintf("where the group has %d bytes", w.run.GroupSegmentSize)
	case cause.Space == ir.Private:
		f.Bounds = fmt.Sprintf("where the work-item has %d bytes", w.run.PrivateSegmentSize)
	default:
		f.Bounds = describeNearest(g.Memory, cause.Address)
	}
	return f
}

func (w *worker) groupID() (id [3]uint32) {
	for axis := range id {
		id[axis] = uint32(w.group.Params[ir.GroupX+ir.Parameter(axis)])
	}
	return id
}

// explainPanic tells a segmentation fault in memory that kernels may touch from a mistake in an engine. Checking for
// that beforehand would cost a system call for each access.
func (w *worker) explainPanic(cause any) error {
	if fault, ok := cause.(interface{ Addr() uintptr }); ok {
		address := uint64(fault.Addr())
		if region, ok := w.group.Memory.Find(address, 1); ok {
			return &Fault{
				Kernel: w.run.Kernel, Group: w.groupID(), Memory: true, Unmapped: true, Address: address,
				Reason: fmt.Sprintf("failed access at address %#x", address),
				Bounds: fmt.Sprintf("at offset %d of the %v, which the program has unmapped or protected",
					address-region.Base, region),
			}
		}
	}
	return fmt.Errorf("kernel %s: internal error in running it: %v", w.run.Kernel, cause)
}

// nullPage is how far past a null pointer an access is still blamed on it.
const nullPage = 64 << 10

func describeNearest(table *mem.Table, address uint64) string {
	region, ok := table.Nearest(address)
	switch {
	case address < nullPage:
		return "through a null pointer"
	case !ok:
		return "and nothing is allocated"
	case address < region.Base:
		return fmt.Sprintf("%d bytes before the nearest allocation, the %v", region.Base-address, region)
	case address >= region.End():
		return fmt.Sprintf("%d bytes past the end of the nearest allocation, the %v", address-region.End(), region)
	case region.ReadOnly:
		return fmt.Sprintf("at offset %d of the nearest allocation, the read-only %v", address-region.Base, region)
	}
	return fmt.Sprintf("at offset %d of the nearest allocation, the %v", address-region.Base, region)
}
