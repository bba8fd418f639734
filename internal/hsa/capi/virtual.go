package capi

import (
	"math"
	"unsafe"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// reserveUnregistered asks for ordinary memory, rather than for addresses to map. It is how HIP 7 gets managed memory.
const reserveUnregistered = 1

// The values of hsa_amd_memory_type_t.
const (
	memoryUnpinned uint32 = iota
	memoryPinned
)

func (s *system) addressReserve(result *uint64, size, hint, flags uint64) hsa.Status {
	return s.addressReserveAligned(result, size, hint, 0, flags)
}

func (s *system) addressReserveAligned(result *uint64, size, hint, alignment, flags uint64) hsa.Status {
	*result = 0
	var err error
	if flags&reserveUnregistered == 0 {
		*result, err = s.runtime.Reserve(size, hint, alignment)
	} else {
		*result, err = s.runtime.AllocateManaged(size, alignment)
	}
	return hsa.StatusOf(err)
}

func (s *system) addressFree(addr address, size uint64) hsa.Status {
	info, _ := s.runtime.PointerInfo(uint64(addr))
	switch {
	case size == 0:
		return badArgument
	case info.Kind != soft.Managed:
		return hsa.StatusOf(s.runtime.Unreserve(uint64(addr), size))
	case info.Base == uint64(addr) && size != info.Size && size != mem.AlignUp(info.Size, hsa.PoolAlignment):
		return badArgument
	}
	return hsa.StatusOf(s.runtime.FreeManaged(uint64(addr)))
}

func (s *system) handleCreate(from handle, size uint64, kind uint32, _ ignored, result *soft.MemoryHandle) hsa.Status {
	p, ok := s.objects.find(from).(*pool)
	switch {
	case !ok || kind > memoryPinned:
		return badArgument
	case p.soft == nil:
		return hsa.StatusInvalidAllocation
	}
	*result = 0
	var err error
	*result, err = s.runtime.CreateMemory(soft.Physical{Pool: p.soft, Size: size, Pinned: kind == memoryPinned})
	return hsa.StatusOf(err)
}

func (s *system) handleRelease(h soft.MemoryHandle) hsa.Status {
	return hsa.StatusOf(s.runtime.ReleaseMemory(h))
}

func (s *system) handleRetain(result *soft.MemoryHandle, addr address) hsa.Status {
	*result = 0
	var err error
	*result, err = s.runtime.RetainMemory(uint64(addr))
	return hsa.StatusOf(err)
}

// poolFor returns the program's view of a pool. Another process's memory may be on a GPU that is hidden from this one.
func (s *system) poolFor(from *soft.Pool) *pool {
	if p := s.pools[from]; p != nil {
		return p
	}
	return s.agents[min(1, len(s.agents)-1)].pools[0]
}

func (s *system) handleProperties(h soft.MemoryHandle, from *handle, kind *uint32) hsa.Status {
	memory, err := s.runtime.DescribeMemory(h)
	if err != nil {
		return hsa.StatusOf(err)
	}
	if *from, *kind = s.poolFor(memory.Pool).handle, memoryUnpinned; memory.Pinned {
		*kind = memoryPinned
	}
	return success
}

// handleInfo is hsa_amd_vmem_handle_info_t. Size is the caller's idea of it.
type handleInfo struct {
	Size, Bytes uint64
	Owner       handle
}

func (s *system) handleGetInfo(h soft.MemoryHandle, to address) hsa.Status {
	size := min(*mem.At[uint64](uint64(to)), uint64(unsafe.Sizeof(handleInfo{})))
	if size < uint64(unsafe.Sizeof(size)) {
		return badArgument
	}
	memory, err := s.runtime.DescribeMemory(h)
	if err == nil {
		copy(mem.Bytes(uint64(to), size), encode(handleInfo{size, memory.Size, s.poolFor(memory.Pool).owner.handle}))
	}
	return hsa.StatusOf(err)
}

// memoryMap refuses an offset, which ROCr does not support.
func (s *system) memoryMap(addr address, size, offset uint64, h soft.MemoryHandle, _ ignored) hsa.Status {
	if offset != 0 {
		return badArgument
	}
	return s.explained(s.runtime.Map(uint64(addr), size, h))
}

func (s *system) memoryUnmap(addr address, size uint64) hsa.Status {
	return s.explained(s.runtime.Unmap(uint64(addr), size))
}

// explained also says why a call has failed, where HIP would hide that or give no reason.
func (s *system) explained(err error) hsa.Status {
	if err != nil {
		s.note("invalid-argument", "%v", cause(err))
	}
	return hsa.StatusOf(err)
}

// accessDescriptor is hsa_amd_memory_access_desc_t.
type accessDescriptor struct {
	Access soft.Access
	Agent  handle
}

// items returns a C array whose length is a size_t.
func items[T any](list optional[T], n uint64) ([]T, bool) {
	if n > math.MaxUint32 {
		return nil, false
	}
	return list.slice(uint32(n))
}

func (s *system) setAccess(addr address, size uint64, list optional[accessDescriptor], n uint64) hsa.Status {
	descriptors, ok := items(list, n)
	if !ok || n == 0 {
		return badArgument
	}
	var grants []soft.Grant
	for _, d := range descriptors {
		a, ok := s.objects.find(d.Agent).(*agent)
		switch {
		case !ok:
			return hsa.StatusInvalidAgent
		case d.Access > readWrite:
			return badArgument
		}
		grants = append(grants, soft.Grant{Agent: a.soft, Access: d.Access})
	}
	return hsa.StatusOf(s.runtime.SetAccess(uint64(addr), size, grants...))
}

func (s *system) getAccess(addr address, result *soft.Access, a *agent) hsa.Status {
	var err error
	*result, err = s.runtime.AccessAt(uint64(addr), a.soft)
	return hsa.StatusOf(err)
}

func (s *system) handleExport(result *int32, h soft.MemoryHandle, _ ignored) hsa.Status {
	*result = -1
	fd, err := s.runtime.ExportMemory(h)
	if err == nil {
		*result = int32(fd)
	}
	return hsa.StatusOf(err)
}

func (s *system) handleImport(fd int32, result *soft.MemoryHandle) hsa.Status {
	*result = 0
	var err error
	*result, err = s.runtime.ImportMemory(int(fd))
	return hsa.StatusOf(err)
}
