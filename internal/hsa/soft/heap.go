package soft

import (
	"math/bits"

	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// Address space is free until it is touched, so the heap spends it on gaps: on each side of a block lies as much
// unused space as the block is long, within minGap and maxGap. An overrun then faults, and blames the right block.
// Where stray loads go on, the least gap is as wide as any margin, so that one never lands in another block: it would
// be taken for a use after free if that block had been freed.
const (
	page     = hsa.PoolAlignment
	hugePage = 2 << 20

	minGap = 32 << 10
	maxGap = 256 << 20

	maxSlot      = 1 << 20 // larger blocks get a mapping each
	slotsPerSlab = 32
)

// heap hands out zeroed, page-aligned blocks outside the Go heap. It is not safe for concurrent use.
type heap struct {
	roomy map[class][]*slab // the slabs that have a free slot
	slabs map[*slab]struct{}
	spans *mem.Table // their mappings: blocks, gaps and free slots
	limit int        // on them

	leastGap uint64
}

func newHeap(strayLoads bool) heap {
	h := heap{
		roomy: map[class][]*slab{}, slabs: map[*slab]struct{}{}, spans: new(mem.Table), limit: maxMappings,
		leastGap: minGap,
	}
	if strayLoads {
		h.leastGap = cardBlock
	}
	return h
}

// class is what the blocks of a slab have in common.
type class struct {
	slotSize uint64 // zero if the mapping holds one large block
	mirrored bool   // see Config.MirrorDeviceMemory
}

// slab is a mapping cut into equal slots, so that small blocks cost no system call.
type slab struct {
	class
	mapping  []byte
	reserved []byte // the mapping, after its mirror if it has one
	span     *mem.Entry
	place    int // in heap.roomy, while it is there
	used     int
	free     fifo.Queue[slot] // oldest first, so that a stale pointer keeps faulting for as long as can be
}

// shift returns how far the mapping lies above its mirror, or 0.
func (s *slab) shift() uint64 { return uint64(len(s.reserved) - len(s.mapping)) }

type slot struct {
	addr  uint64
	dirty bool
}

type block struct {
	addr uint64
	slab *slab
}

func alignUp(n, alignment uint64) uint64 { return (n + alignment - 1) &^ (alignment - 1) }

// allocate commits the block alone, since Windows charges for all that is committed.
func (h *heap) allocate(size uint64, mirrored bool) (block, error) {
	b, dirty, err := h.place(size, mirrored)
	if err != nil {
		return block{}, err
	}
	if err := mem.Commit(mem.Bytes(b.addr, size)); err != nil {
		h.release(b)
		return block{}, &hsa.Error{Status: hsa.StatusOutOfResources, Err: err}
	}
	if dirty && !b.discardMirrored(size) {
		clear(mem.Bytes(b.addr, size))
	}
	return b, nil
}

// discardMirrored gives back the pages of a block that is mirrored, which leaves them zero and untouched.
func (b block) discardMirrored(size uint64) bool {
	return b.slab.mirrored && mem.ResetMirrored(mem.Bytes(b.addr, alignUp(size, page)))
}

func (h *heap) place(size uint64, mirrored bool) (b block, dirty bool, err error) {
	if size > maxSlot {
		b, err = h.placeLarge(size, mirrored)
		return b, false, err
	}

	c := class{max(minGap, uint64(1)<<bits.Len64(size-1)), mirrored}
	if len(h.roomy[c]) == 0 {
		if err := h.grow(c); err != nil {
			return block{}, false, err
		}
	}
	roomy := h.roomy[c]
	s := roomy[len(roomy)-1]
	next := s.free.Pop()
	s.used++
	if s.free.Len() == 0 {
		h.withhold(s)
	}
	return block{next.addr, s}, next.dirty, nil
}

func (h *heap) placeLarge(size uint64, mirrored bool) (block, error) {
	gap := min(max(size, h.leastGap), maxGap)
	s, err := h.newSlab(gap+hugePage+size+gap, class{mirrored: mirrored})
	if err != nil {
		return block{}, err
	}
	addr := alignUp(mem.AddressOf(s.mapping)+gap, hugePage)
	if len(h.slabs) <= maxHugeMappings && !mirrored {
		adviseHugePages(mem.Bytes(addr, size&^(hugePage-1)), true)
	}
	return block{addr, s}, nil
}

func (h *heap) grow(c class) error {
	// The odd page keeps an index that is off by a power of two from hitting the same place in another block.
	gap := max(c.slotSize, h.leastGap)
	stride := c.slotSize + gap + page
	s, err := h.newSlab(gap+slotsPerSlab*stride, c)
	if err != nil {
		return err
	}
	adviseHugePages(s.mapping, false) // they would commit the gaps
	for i := range uint64(slotsPerSlab) {
		s.free.Push(slot{addr: mem.AddressOf(s.mapping) + gap + i*stride})
	}
	h.offer(s)
	return nil
}

func (h *heap) offer(s *slab) {
	s.place = len(h.roomy[s.class])
	h.roomy[s.class] = append(h.roomy[s.class], s)
}

func (h *heap) withhold(s *slab) {
	roomy := h.roomy[s.class]
	last := len(roomy) - 1
	roomy[last].place = s.place
	roomy[s.place], roomy[last] = roomy[last], nil
	h.roomy[s.class] = roomy[:last]
}

func (h *heap) newSlab(size uint64, c class) (*slab, error) {
	if len(h.slabs) >= h.limit {
		return nil, hsa.Errorf(hsa.StatusOutOfResources,
			"too many allocations: there can be %d of over %d bytes, or %d times as many smaller ones",
			h.limit, maxSlot, slotsPerSlab)
	}
	reserve := mem.Reserve
	if c.mirrored {
		reserve, size = mem.ReserveMirrored, alignUp(size, page)
	}
	reserved, err := reserve(size)
	if err != nil {
		return nil, &hsa.Error{Status: hsa.StatusOutOfResources, Err: err}
	}
	s := &slab{class: c, mapping: reserved[uint64(len(reserved))-size:], reserved: reserved}
	s.span = h.spans.Add(mem.Region{Base: mem.AddressOf(s.mapping), Size: size})
	h.slabs[s] = struct{}{}
	return s, nil
}

func (h *heap) release(b block) {
	s := b.slab
	if s.slotSize == 0 {
		h.unmap(s)
		return
	}
	s.free.Push(slot{addr: b.addr, dirty: true})
	s.used--
	switch {
	case s.free.Len() == 1:
		h.offer(s)
	case s.used == 0 && len(h.roomy[s.class]) > 1:
		h.withhold(s)
		h.unmap(s)
	}
}

func (h *heap) unmap(s *slab) {
	delete(h.slabs, s)
	h.spans.Remove(s.span)
	_ = mem.Unmap(s.reserved) // fails only for a slice that Reserve did not return
}

func (h *heap) close() {
	for s := range h.slabs {
		h.unmap(s)
	}
	clear(h.roomy)
}
