package soft

import (
	"fmt"

	"github.com/doorbell/doorbell/internal/emu/mem"
)

// This file decides on the accesses that no one entry of the table settles. It runs under a hold of the table.

// beyond is the table's Beyond.
func (r *Runtime) beyond(addr, size uint64) (mem.Region, bool) {
	if r.virtual.holds(addr) {
		return r.across(addr, size)
	}
	return r.pageable(addr, size)
}

// across returns a region for bytes that lie in two runs of mappings, with the rights that both give.
func (r *Runtime) across(addr, size uint64) (mem.Region, bool) {
	low, _ := r.table.Find(addr, 1)
	high, _ := r.table.Find(addr+size-1, 1)
	rights := mem.Rights{Denied: low.Denied | high.Denied, ReadOnlyFor: low.ReadOnlyFor | high.ReadOnlyFor}
	adjacent := low.Label == MappedLabel && high.Label == MappedLabel && low.End() == high.Base
	return mem.Region{Base: addr, Size: size, Label: MappedLabel, Rights: rights}, adjacent
}

// The addresses that a process can map lie between these.
const lowestAddress, addressLimit = page, 1 << 48

// pageable returns the stretch of the program's own addresses around some bytes that it has mapped, if kernels may
// touch those. It ends at the runtime's memory and guard regions, so that overruns of buffers are still found.
func (r *Runtime) pageable(addr, size uint64) (mem.Region, bool) {
	if !r.table.Pageable {
		return mem.Region{}, false
	}
	heaps, reserved := r.driver.Unowned(addr), r.virtual.spans.Gap(addr)
	start, end := max(lowestAddress, heaps.Base, reserved.Base), min(addressLimit, heaps.End(), reserved.End())
	region := mem.Region{Base: start, Size: max(end, start) - start, Label: PageableLabel, Sparse: true}
	return region, region.Holds(addr, size) && mem.IsMapped(addr, size)
}

// claim is called for addresses that the runtime has taken, which the program may have had before.
func (r *Runtime) claim(taken mem.Region) {
	r.svm.forget(&r.table, taken)
	if r.table.Pageable {
		r.table.Refresh()
	}
}

// checkMapped says why no agent can read, or write, all of a range that starts in a reservation.
func (r *Runtime) checkMapped(addr, size uint64, write bool) error {
	const everyone = ^uint64(0)
	for end := addr + size; addr < end; {
		run, _ := r.table.Find(addr, 1)
		switch {
		case run.Label != MappedLabel:
			return fmt.Errorf("reaches %#x, %s", addr, nothingMapped)
		case run.Denied == everyone:
			return fmt.Errorf("reaches the %v, to which no agent has been given access", run)
		case write && run.ReadOnlyFor == everyone:
			return fmt.Errorf("reaches the %v, to which no agent has been given access for writing", run)
		}
		addr = run.End()
	}
	return nil
}

const nothingMapped = "where nothing is mapped to the reserved addresses"

// explainVirtual says what keeps a GPU from an address in a reservation, or returns "".
func (r *Runtime) explainVirtual(gpu *Agent, addr uint64) string {
	run, mapped := r.table.Find(addr, 1)
	where, node := fmt.Sprintf("at offset %d of the %v", addr-run.Base, run), gpu.info.Node
	switch {
	case !r.virtual.holds(addr):
	case !mapped:
		return nothingMapped
	case run.Denied>>node&1 != 0:
		return where + ", to which this GPU has not been given access"
	case run.ReadOnlyFor>>node&1 != 0:
		return where + ", to which this GPU has not been given access for writing"
	}
	return ""
}

// owns reports whether an address is the runtime's rather than the program's, even if nothing is there.
func (r *Runtime) owns(addr uint64) bool {
	_, reserved := r.virtual.spans.Find(addr, 1)
	return reserved || r.driver.Owns(addr)
}
