package soft

import "github.com/doorbell/doorbell/internal/emu/mem"

// A stray load is one that is out of bounds, but would not fault on a card because it lies in the margin that the card
// maps around an allocation. Shipped ROCm libraries make them.

// blockMargin is for a card's own memory. A large buffer starts a block, and a small one may lie anywhere in one.
func blockMargin(r mem.Region) mem.Margin {
	rest := uint32(mem.AlignUp(r.Size, mem.CardBlock) - r.Size)
	if r.Size > mem.CardBlock {
		return mem.Margin{After: rest}
	}
	return mem.Margin{Before: rest, After: rest}
}

// pageMargin is for the host's memory, which a card maps by pages.
func pageMargin(r mem.Region) mem.Margin {
	return mem.Margin{Before: uint32(r.Base % page), After: uint32(mem.AlignUp(r.End(), page) - r.End())}
}

// StrayLoads returns how many loads of work-items have left their memory and been let pass. See Config.ROCmClient.
func (r *Runtime) StrayLoads() (count uint64) {
	for _, a := range r.agents {
		if a.gpu != nil {
			count += a.gpu.StrayLoads()
		}
	}
	return count
}
