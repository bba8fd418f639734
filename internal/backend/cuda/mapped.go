//go:build linux

package cuda

import (
	"unsafe"

	cu "github.com/doorbell/doorbell/internal/driver/cuda"
)

// mapper gets device memory through the driver's virtual memory management. Unlike cuMemFree, unmapping does not wait
// for running kernels, so such memory can go back at any time.
type mapper struct {
	properties cu.MemAllocationProp
	access     cu.MemAccessDesc
}

// newMapper returns nil if the card cannot map chunks.
func newMapper(c *card) *mapper {
	here := cu.MemLocation{Type: cu.MemLocationTypeDevice, ID: int32(c.handle)}
	m := &mapper{
		properties: cu.MemAllocationProp{Type: cu.MemAllocationTypePinned, Location: here},
		access:     cu.MemAccessDesc{Location: here, Flags: cu.MemAccessReadWrite},
	}
	var granularity uint64
	if !c.canMap || cu.MemGetAllocationGranularity.Status(uintptr(unsafe.Pointer(&granularity)),
		uintptr(unsafe.Pointer(&m.properties)), cu.MemAllocGranularityMinimum) != cu.Success ||
		granularity == 0 || chunkUnit%granularity != 0 {
		return nil
	}
	return m
}

func (m *mapper) alloc(size uint64) (addr uint64, err error) {
	var handle uint64
	err = invoke(cu.MemCreate, uintptr(unsafe.Pointer(&handle)), uintptr(size), uintptr(unsafe.Pointer(&m.properties)), 0)
	if err != nil {
		return 0, err
	}
	defer cu.MemRelease.Status(uintptr(handle)) // the memory lasts for as long as it is mapped
	if err := invoke(cu.MemAddressReserve, uintptr(unsafe.Pointer(&addr)), uintptr(size), 0, 0, 0); err != nil {
		return 0, err
	}
	if err := invoke(cu.MemMap, uintptr(addr), uintptr(size), 0, uintptr(handle), 0); err != nil {
		cu.MemAddressFree.Status(uintptr(addr), uintptr(size))
		return 0, err
	}
	if err := invoke(cu.MemSetAccess, uintptr(addr), uintptr(size), uintptr(unsafe.Pointer(&m.access)), 1); err != nil {
		unmap(addr, size)
		return 0, err
	}
	return addr, nil
}

// unmap makes calls that fail only in a context that is lost.
func unmap(addr, size uint64) {
	cu.MemUnmap.Status(uintptr(addr), uintptr(size))
	cu.MemAddressFree.Status(uintptr(addr), uintptr(size))
}
