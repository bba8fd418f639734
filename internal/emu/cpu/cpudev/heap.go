package cpudev

import (
	"math/bits"

	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/emu/device"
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

	// Linux gives a process 65,530 mappings, and Go ends the process if it needs one more. Asking for huge pages cuts a
	// mapping in three, so only the first ones do.
	maxMappings, maxHugeMappings = 32 << 10, 8 << 10
)

// heap hands out zeroed, page-aligned blocks outside the Go heap. It is not safe for concurrent use.
type heap struct {
	partial map[class][]*slab // the slabs that have a free slot
	slabs   map[uint64]*slab  // by the address of the mapping
	spans   *mem.Table        // their mappings: blocks, gaps and free slots
	limit   int               // on them

	leastGap   uint64
	quarantine *quarantine // nil if freed blocks are reused at once
}

func newHeap(config device.Config) heap {
	h := heap{
		partial: map[class][]*slab{}, slabs: map[uint64]*slab{}, spans: new(mem.Table), limit: maxMappings,
		leastGap: minGap,
	}
	if config.ROCmClient {
		h.leastGap = mem.CardBlock
	}
	if config.MirrorDeviceMemory {
		h.limit /= 2
	}
	if config.Quarantine {
		h.quarantine = new(quarantine)
	}
	return h
}

// class is what the blocks of a slab have in common.
type class struct {
	slotSize uint64 // zero if the mapping holds one large block
	mirrored bool   // see device.Config.MirrorDeviceMemory
}

// slab is a mapping cut into equal slots, so that small blocks cost no system call.
type slab struct {
	class
	mapping  []byte
	reserved []byte // the mapping, after its mirror if it has one
	span     *mem.Entry
	place    int // in heap.partial, while it is there
	used     int
	free     fifo.Queue[block] // oldest first, so that a stale pointer keeps faulting for as long as can be
}

// shift returns how far the mapping lies above its mirror, or 0.
func (s *slab) shift() uint64 { return uint64(len(s.reserved) - len(s.mapping)) }

// block is a slot of a slab, or the one large block of a mapping.
type block struct {
	addr  uint64
	slab  *slab
	dirty bool // it has been used before
}

// allocate commits the block alone, since Windows charges for all that is committed.
func (h *heap) allocate(size uint64, mirrored bool) (block, error) {
	b, err := h.place(size, mirrored)
	if err != nil && h.quarantine != nil { // It gives way when addresses run out.
		h.trimQuarantine(0)
		b, err = h.place(size, mirrored)
	}
	if err != nil {
		return block{}, err
	}
	if err := mem.Commit(mem.Bytes(b.addr, size)); err != nil {
		h.release(b)
		return block{}, &hsa.Error{Status: hsa.StatusOutOfResources, Err: err}
	}
	if b.dirty && !b.discardMirrored(size) {
		clear(mem.Bytes(b.addr, size))
	}
	return b, nil
}

// discardMirrored gives back the pages of a block that is mirrored, which leaves them zero and untouched.
func (b block) discardMirrored(size uint64) bool {
	return b.slab.mirrored && mem.ResetMirrored(mem.Bytes(b.addr, mem.AlignUp(size, page)))
}

func (h *heap) place(size uint64, mirrored bool) (block, error) {
	if size > maxSlot {
		return h.placeLarge(size, mirrored)
	}

	c := class{max(minGap, uint64(1)<<bits.Len64(size-1)), mirrored}
	if len(h.partial[c]) == 0 {
		if err := h.grow(c); err != nil {
			return block{}, err
		}
	}
	partial := h.partial[c]
	s := partial[len(partial)-1]
	next := s.free.Pop()
	s.used++
	if s.free.Len() == 0 {
		h.removePartial(s)
	}
	return next, nil
}

func (h *heap) placeLarge(size uint64, mirrored bool) (block, error) {
	gap := min(max(size, h.leastGap), maxGap)
	s, err := h.newSlab(gap+hugePage+size+gap, class{mirrored: mirrored})
	if err != nil {
		return block{}, err
	}
	addr := mem.AlignUp(mem.AddressOf(s.mapping)+gap, hugePage)
	if len(h.slabs) <= maxHugeMappings && !mirrored {
		mem.AdviseHugePages(mem.Bytes(addr, size&^(hugePage-1)), true)
	}
	return block{addr: addr, slab: s}, nil
}

func (h *heap) grow(c class) error {
	// The odd page keeps an index that is off by a power of two from hitting the same place in another block.
	gap := max(c.slotSize, h.leastGap)
	stride := c.slotSize + gap + page
	s, err := h.newSlab(gap+slotsPerSlab*stride, c)
	if err != nil {
		return err
	}
	mem.AdviseHugePages(s.mapping, false) // they would commit the gaps
	for i := range uint64(slotsPerSlab) {
		s.free.Push(block{addr: mem.AddressOf(s.mapping) + gap + i*stride, slab: s})
	}
	h.addPartial(s)
	return nil
}

func (h *heap) addPartial(s *slab) {
	s.place = len(h.partial[s.class])
	h.partial[s.class] = append(h.partial[s.class], s)
}

func (h *heap) removePartial(s *slab) {
	partial := h.partial[s.class]
	last := len(partial) - 1
	partial[last].place = s.place
	partial[s.place], partial[last] = partial[last], nil
	h.partial[s.class] = partial[:last]
}

func (h *heap) newSlab(size uint64, c class) (*slab, error) {
	if len(h.slabs) >= h.limit {
		return nil, hsa.Errorf(hsa.StatusOutOfResources,
			"too many allocations: there can be %d of over %d bytes, or %d times as many smaller ones",
			h.limit, maxSlot, slotsPerSlab)
	}
	reserve := mem.Reserve
	if c.mirrored {
		reserve, size = mem.ReserveMirrored, mem.AlignUp(size, page)
	}
	reserved, err := reserve(size)
	if err != nil {
		return nil, &hsa.Error{Status: hsa.StatusOutOfResources, Err: err}
	}
	s := &slab{class: c, mapping: reserved[uint64(len(reserved))-size:], reserved: reserved}
	s.span = h.spans.Add(mem.Region{Base: mem.AddressOf(s.mapping), Size: size})
	h.slabs[s.span.Base] = s
	return s, nil
}

func (h *heap) release(b block) {
	s := b.slab
	if s.slotSize == 0 {
		h.unmap(s)
		return
	}
	s.free.Push(block{addr: b.addr, slab: s, dirty: true})
	s.used--
	switch {
	case s.free.Len() == 1:
		h.addPartial(s)
	case s.used == 0 && len(h.partial[s.class]) > 1:
		h.removePartial(s)
		h.unmap(s)
	}
}

func (h *heap) unmap(s *slab) {
	delete(h.slabs, s.span.Base)
	h.spans.Remove(s.span)
	_ = mem.Unmap(s.reserved) // fails only for a slice that Reserve did not return
}

func (h *heap) close() {
	for _, s := range h.slabs {
		h.unmap(s)
	}
	clear(h.partial)
}
