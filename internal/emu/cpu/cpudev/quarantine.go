package cpudev

import (
	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// The quarantine holds addresses, not pages, where the system can take those back. A large block counts as at least
// minLargeCost, since the number of mappings is limited too.
const (
	maxQuarantined   = 1 << 17
	quarantineBudget = 1 << 40
	minLargeCost     = 64 << 20
	residentFactor   = 4 << 10 // how much more a block costs that has kept its pages
)

// quarantine keeps freed blocks from being reused, oldest first.
type quarantine struct {
	blocks fifo.Queue[quarantined]
	cost   uint64
}

type quarantined struct {
	block
	cost uint64
}

// free gives a block back to the heap, now or after its quarantine.
func (h *heap) free(addr, size uint64) {
	span, _ := h.spans.Find(addr, 1)
	b, q := block{addr: addr, slab: h.slabs[span.Base]}, h.quarantine
	if q == nil {
		h.release(b)
		return
	}
	cost := b.slab.slotSize
	if cost == 0 {
		cost = max(span.Size, minLargeCost)
	}
	if !b.discardMirrored(size) && !mem.Discard(mem.Bytes(addr, mem.AlignUp(size, page))) {
		cost += size * residentFactor
	}
	q.blocks.Push(quarantined{b, cost})
	q.cost += cost
	h.trimQuarantine(quarantineBudget)
}

// trimQuarantine releases the oldest blocks until the rest fit the budget.
func (h *heap) trimQuarantine(budget uint64) {
	for q := h.quarantine; q.blocks.Len() > maxQuarantined || q.cost > budget; {
		oldest := q.blocks.Pop()
		q.cost -= oldest.cost
		h.release(oldest.block)
	}
}
