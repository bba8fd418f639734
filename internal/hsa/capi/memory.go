package capi

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// attachments is what clients have attached to allocations and locked ranges.
type attachments struct {
	mu     sync.Mutex
	byBase map[uint64]attachment
}

type attachment struct {
	data      userData
	lockFlags hsa.PoolFlags
	onFree    []freeCallback
	freeing   bool
}

type freeCallback struct {
	closure
	addr address
}

func (t *attachments) edit(base uint64, f func(*attachment)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.byBase[base]
	f(&a)
	t.byBase[base] = a
}

func (t *attachments) get(base uint64) attachment {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byBase[base]
}

func (t *attachments) forget(base uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byBase, base)
}

func (*system) poolAllocate(p *pool, size uint64, _ uint32, result *uint64) hsa.Status {
	if size == 0 {
		return badArgument
	}
	*result = 0
	if size > p.allocatable(p.Size) {
		return hsa.StatusInvalidAllocation
	}
	var err error
	*result, err = p.soft.Allocate(size)
	return hsa.StatusOf(err)
}

func (s *system) memoryAllocate(r *region, size uint64, result *uint64) hsa.Status {
	return s.poolAllocate((*pool)(r), size, 0, result)
}

func (s *system) memoryFree(addr uint64) hsa.Status {
	if addr == 0 {
		return success
	}
	info, ok := s.runtime.PointerInfo(addr)
	isSoftQueue := s.objects.find(handle(addr)) != nil
	if !ok || info.Base != addr || info.Kind != soft.Allocated || isSoftQueue {
		return hsa.StatusInvalidAllocation
	}
	var before attachment
	s.attached.edit(addr, func(a *attachment) { before, *a = *a, attachment{freeing: true} })
	if before.freeing { // as by one of these callbacks
		return hsa.StatusInvalidAllocation
	}
	for _, c := range before.onFree {
		s.invoke(c.function, uint64(c.addr), c.data)
	}
	s.attached.forget(addr)
	return hsa.StatusOf(s.runtime.Free(addr))
}

func (s *system) registerDeallocationCallback(addr address, f callback, data userData) hsa.Status {
	info, ok := s.runtime.PointerInfo(uint64(addr))
	if !ok || info.Kind != soft.Allocated {
		return hsa.StatusInvalidAllocation
	}
	s.attached.edit(info.Base, func(a *attachment) {
		a.onFree = append(a.onFree, freeCallback{closure{f, data}, addr})
	})
	return success
}

func (s *system) deregisterDeallocationCallback(addr address, f callback) hsa.Status {
	status := badArgument
	if info, ok := s.runtime.PointerInfo(uint64(addr)); ok {
		s.attached.edit(info.Base, func(a *attachment) {
			before := len(a.onFree)
			a.onFree = slices.DeleteFunc(a.onFree, func(c freeCallback) bool { return c.addr == addr && c.function == f })
			if len(a.onFree) < before {
				status = success
			}
		})
	}
	return status
}

// memoryRegister is a hint, by the specification. It does not let a GPU of the base profile reach the memory.
func (*system) memoryRegister(addr, size uint64) hsa.Status {
	if addr != 0 && size == 0 {
		return badArgument
	}
	return success
}

func (*system) memoryDeregister(_, _ uint64) hsa.Status { return success }

// The range of hsa_access_permission_t.
const (
	readOnly  = 1
	readWrite = 3
)

// memoryAssignAgent has nothing to do, since all memory is coherent.
func (*system) memoryAssignAgent(_ address, _ *agent, access uint32) hsa.Status {
	if access < readOnly || access > readWrite {
		return badArgument
	}
	return success
}

func (s *system) agentsAllowAccess(n uint32, list optional[handle], flags optional[uint32], addr address) hsa.Status {
	if n == 0 || flags != 0 {
		return badArgument
	}
	agents, status := s.findAgents(list, n)
	if status != success {
		return status
	}
	info, ok := s.describe(uint64(addr))
	switch {
	case !ok || info.Kind == soft.Reserved:
		return hsa.StatusInvalidAllocation
	case info.Pool == nil:
		return success // every agent reaches locked memory and loaded code
	}
	return hsa.StatusOf(s.runtime.AllowAccess(info.Base, agents...))
}

func (s *system) memoryLock(addr address, size uint64, list optional[handle], n int32, result *uint64) hsa.Status {
	return s.lock(addr, size, list, n, hsa.CoarseGrained, result)
}

func (s *system) memoryLockToPool(
	addr address, size uint64, list optional[handle], n int32, p *pool, flags uint32, result *uint64,
) hsa.Status {
	switch {
	case flags != 0:
		return badArgument
	case p.owner.isGPU():
		return hsa.StatusInvalidPool
	}
	return s.lock(addr, size, list, n, p.Flags, result)
}

func (s *system) lock(
	addr address, size uint64, list optional[handle], n int32, flags hsa.PoolFlags, result *uint64,
) hsa.Status {
	if n < 0 || (list == 0) != (n == 0) {
		return badArgument
	}
	agents, status := s.findAgents(list, uint32(n))
	if status != success {
		return status
	}
	var err error
	if *result, err = s.runtime.Lock(uint64(addr), size, agents...); err != nil {
		return hsa.StatusOf(err)
	}
	s.attached.edit(uint64(addr), func(a *attachment) { a.lockFlags = flags })
	if s.runtime.HasEvents() {
		s.watching.Do(func() { go s.watchEventWaits() })
	}
	return success
}

// memoryUnlock accepts memory that is not locked, as ROCr does.
func (s *system) memoryUnlock(addr uint64) hsa.Status {
	if s.runtime.Unlock(addr) == nil {
		if info, ok := s.runtime.PointerInfo(addr); !ok || info.Base != addr {
			s.attached.forget(addr)
		}
	}
	return success
}

// pointerTypes has the values of hsa_amd_pointer_type_t.
var pointerTypes = [...]uint32{
	soft.Allocated: 1, soft.Locked: 2, soft.Attached: 4, soft.Managed: 5, soft.Reserved: 5, soft.Mapped: 6,
}

// pointerInfo is hsa_amd_pointer_info_t, which has grown with each release. Size is the caller's idea of it.
type pointerInfo struct {
	Size, Type          uint32
	AgentBase, HostBase uint64
	Bytes               uint64
	UserData            userData
	Owner               handle
	Flags               hsa.PoolFlags
	Registered          bool
	_                   [3]byte
	AllocFlags          uint32
	_                   uint32
}

// The bits of hsa_amd_pointer_info_alloc_flag_t that are ever set.
const (
	allocExecutable = 1 << 0
	allocNonPaged   = 1 << 2
	allocHostAccess = 1 << 4
	allocAtomicFull = 1 << 5
)

func (s *system) pointerInfo(
	addr, to address, allocate optional[callback], count optional[uint32], list optional[uint64],
) hsa.Status {
	result := pointerInfo{Size: *mem.At[uint32](uint64(to))}
	if result.Size == 0 {
		return badArgument
	}
	result.Size = min(result.Size, uint32(unsafe.Sizeof(result)))
	info, known := s.describe(uint64(addr))
	if known = known && (info.Kind != soft.Managed || !s.hidesManaged); known {
		a := s.attached.get(info.Base)
		result.AgentBase, result.HostBase, result.Bytes, result.UserData = info.Base+info.Shift, info.Base, info.Size, a.data
		result.Type, result.Owner, result.Flags = pointerTypes[info.Kind], info.owner.handle, hsa.CoarseGrained
		result.Registered, result.AllocFlags = true, allocNonPaged|allocHostAccess|allocAtomicFull
		switch {
		case info.Kind == soft.Reserved:
			result.Flags, result.AllocFlags = 0, 0
		case info.Pool != nil:
			result.Registered = info.Kind != soft.Managed
			result.Flags = info.Pool.Info().Flags
		case info.Kind == soft.Locked:
			result.Flags = a.lockFlags
		default:
			result.AllocFlags |= allocExecutable
		}
	}
	copy(mem.Bytes(uint64(to), uint64(result.Size)), unsafe.Slice((*byte)(unsafe.Pointer(&result)), result.Size))
	if !known || allocate == 0 || count == 0 || list == 0 {
		return success
	}

	var handles []handle
	for _, a := range s.agents {
		if a == info.owner && info.Kind < soft.Reserved || slices.Contains(info.Access, a.soft) {
			handles = append(handles, a.handle)
		}
	}
	if len(handles) == 0 {
		count.set(0)
		list.set(0)
		return success
	}
	array := s.invoke(callback(allocate), 8*uint64(len(handles)))
	if array == 0 {
		return hsa.StatusOutOfResources
	}
	put(address(array), handles)
	count.set(uint32(len(handles)))
	list.set(array)
	return success
}

func (s *system) pointerInfoSetUserData(addr address, data userData) hsa.Status {
	info, ok := s.runtime.PointerInfo(uint64(addr))
	if !ok || info.Kind >= soft.Managed {
		return badArgument
	}
	s.attached.edit(info.Base, func(a *attachment) { a.data = data })
	return success
}

// extent is memory of any soft.MemoryKind, or a loaded code object.
type extent struct {
	soft.PointerInfo
	owner *agent
}

func (s *system) describe(addr uint64) (extent, bool) {
	if info, ok := s.runtime.PointerInfo(addr); ok {
		if info.Pool != nil {
			return extent{PointerInfo: info, owner: s.poolFor(info.Pool).owner}, true
		}
		return extent{PointerInfo: info, owner: s.cpu()}, true
	}
	if code := s.codeAt(addr); code != nil {
		return extent{PointerInfo: soft.PointerInfo{Base: code.base, Size: code.size}, owner: code.agent}, true
	}
	return extent{}, false
}
