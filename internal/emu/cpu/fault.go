package cpu

import (
	"errors"
	"fmt"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// ErrUnsupported is a target or an engine that is not to be had.
var ErrUnsupported = errors.New("unsupported")

// locate places a fault of the current wave in its dispatch.
func (w *worker) locate(cause *wave.Fault) *device.Fault {
	g := w.group
	f := &device.Fault{
		Kernel: w.run.Kernel, Wave: int(g.Current.Index), PC: cause.PC, Offset: int64(cause.PC - w.run.entry.PC),
		Reason: cause.Reason, Memory: cause.Memory, Address: cause.Address, Group: g.ID(), WorkItem: g.WorkItem(cause.Lane),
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

// explainPanic tells a segmentation fault in memory that kernels may touch from a mistake in an engine. Checking for
// that beforehand would cost a system call for each access.
func (w *worker) explainPanic(cause any) error {
	if fault, ok := cause.(interface{ Addr() uintptr }); ok {
		address := uint64(fault.Addr())
		if region, ok := w.group.Memory.Find(address, 1); ok || w.group.Memory.Pageable {
			where := "in pageable host memory that is unmapped or protected"
			if ok {
				where = fmt.Sprintf("at offset %d of the %v, which the program has unmapped or protected",
					address-region.Base, region)
			}
			return &device.Fault{
				Kernel: w.run.Kernel, Group: w.group.ID(), Memory: true, Unmapped: true, Address: address,
				Reason: fmt.Sprintf("failed access at address %#x", address), Bounds: where,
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
