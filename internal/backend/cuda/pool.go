//go:build linux

package cuda

import (
	"math/bits"
	"slices"
	"sync"
)

const (
	minSlot   = 256
	chunkUnit = 2 << 20 // the GPU's large page
)

// pool hands out memory from chunks that it gets from the driver, and keeps them until it is trimmed. Allocating from
// the driver is slow, and freeing can be done only when the context is idle.
//
// A small request gets a slot of a chunk that is divided by a power of two. A large one gets a chunk to itself.
type pool struct {
	// obtain gets a chunk from the driver, and says how to give it back.
	obtain func(size uint64) (addr uint64, release func(), err error)

	mu        sync.Mutex
	partial   map[uint64][]*chunk // by slot size: those with both used and free slots
	empty     []*chunk            // oldest first
	idleBytes uint64              // in empty
}

type chunk struct {
	addr, size uint64
	release    func()

	slot  uint64
	used  int
	fresh uint64   // slots from this offset on have never been handed out
	freed []uint64 // addresses of other free slots
}

func (c *chunk) full() bool { return len(c.freed) == 0 && c.fresh == c.size }

func (c *chunk) take() (addr uint64) {
	c.used++
	if last := len(c.freed) - 1; last >= 0 {
		addr, c.freed = c.freed[last], c.freed[:last]
		return addr
	}
	c.fresh += c.slot
	return c.addr + c.fresh - c.slot
}

// alloc returns the address of size bytes, and the chunk to pass to free.
func (p *pool) alloc(size uint64) (uint64, *chunk, error) {
	slot := max(minSlot, uint64(1)<<bits.Len64(size-1))
	if slot > chunkUnit {
		slot = (size + chunkUnit - 1) / chunkUnit * chunkUnit
	}
	chunkSize := max(slot, chunkUnit)

	p.mu.Lock()
	defer p.mu.Unlock()
	if list := p.partial[slot]; len(list) > 0 {
		c := list[len(list)-1]
		addr := c.take()
		if c.full() {
			p.partial[slot] = slices.Delete(list, len(list)-1, len(list))
		}
		return addr, c, nil
	}

	c := p.takeEmpty(chunkSize)
	if c == nil {
		p.mu.Unlock()
		addr, release, err := p.obtain(chunkSize)
		p.mu.Lock()
		if err != nil {
			return 0, nil, err
		}
		c = &chunk{addr: addr, size: chunkSize, release: release}
	}
	c.slot, c.fresh, c.freed = slot, 0, c.freed[:0]
	if slot >= chunkUnit {
		c.slot = c.size
	}
	addr := c.take()
	if !c.full() {
		p.partial[slot] = append(p.partial[slot], c)
	}
	return addr, c, nil
}

// takeEmpty returns the newest empty chunk that would waste at most a quarter of size, or nil.
func (p *pool) takeEmpty(size uint64) *chunk {
	for i, c := range slices.Backward(p.empty) {
		if c.size >= size && c.size-size <= size/4 {
			p.empty = slices.Delete(p.empty, i, i+1)
			p.idleBytes -= c.size
			return c
		}
	}
	return nil
}

// free takes a slot back, and returns how many bytes the pool could now give to the driver.
func (p *pool) free(addr uint64, c *chunk) (idleBytes uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wasFull := c.full()
	c.freed = append(c.freed, addr)
	switch c.used--; {
	case c.used == 0:
		if !wasFull {
			p.partial[c.slot] = slices.DeleteFunc(p.partial[c.slot], func(other *chunk) bool { return other == c })
		}
		p.empty = append(p.empty, c)
		p.idleBytes += c.size
	case wasFull:
		p.partial[c.slot] = append(p.partial[c.slot], c)
	}
	return p.idleBytes
}

func (p *pool) idle() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.idleBytes
}

// trim gives empty chunks back to the driver, oldest first, until they hold at most keep bytes.
func (p *pool) trim(keep uint64) {
	p.mu.Lock()
	n := 0
	for ; p.idleBytes > keep; n++ {
		p.idleBytes -= p.empty[n].size
	}
	trimmed := slices.Clone(p.empty[:n])
	p.empty = slices.Delete(p.empty, 0, n)
	p.mu.Unlock()
	for _, c := range trimmed {
		c.release()
	}
}
