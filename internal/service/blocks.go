// Package service has what the servers of kernels' requests share. Its folders each have the host's side of one
// protocol. They are given plain memory and know no device, and trust nothing that they read from that memory.
package service

import (
	"math"
	"sync"
)

const (
	// SlabSize is the unit in which the allocators of ROCm and of LLVM's libc ask for memory to divide up. They find a
	// pointer's slab by rounding it down, and know a block of the host's by its alignment.
	SlabSize = 2 << 20

	pageSize = 4096
)

// An AllocFunc returns device memory and a function that frees it. A slab is shared between waves by the rules of the
// kernel's own allocator, which a race detector cannot follow.
type AllocFunc func(size uint64, slab bool) (addr uint64, free func(), err error)

// Blocks is the device memory that kernels have asked the host for. The zero value is empty, and safe for concurrent
// use.
type Blocks struct {
	mu   sync.Mutex
	live map[uint64]func()
}

// Allocate returns a block, or zero if there is no memory. It is aligned to a page, or to [SlabSize] if its size is a
// multiple of that.
func (b *Blocks) Allocate(size uint64, alloc AllocFunc) uint64 {
	if size == 0 || size > math.MaxInt64 {
		return 0
	}
	alignment := uint64(pageSize)
	if size%SlabSize == 0 {
		alignment = SlabSize
	}
	addr, free, err := alloc(size, size == SlabSize)
	if err == nil && addr%alignment != 0 { // The exact size came first, since the software GPU checks bounds by it.
		free()
		addr, free, err = alloc(size+alignment, size == SlabSize)
	}
	if err != nil {
		return 0
	}
	addr += -addr % alignment

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.live == nil {
		b.live = map[uint64]func(){}
	}
	b.live[addr] = free
	return addr
}

// Free releases a block, and reports whether there was one at addr.
func (b *Blocks) Free(addr uint64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	free, ok := b.live[addr]
	if ok {
		delete(b.live, addr)
		free()
	}
	return ok
}

// FreeAll releases every block.
func (b *Blocks) FreeAll() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, free := range b.live {
		free()
	}
	b.live = nil
}
