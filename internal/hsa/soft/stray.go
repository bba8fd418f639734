package soft

import (
	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// cardBlock is the unit in which ROCr maps a card's memory.
const cardBlock = 2 << 20

// blockMargin is for a card's own memory. A large buffer starts a block, and a small one may lie anywhere in one.
func blockMargin(r mem.Region) mem.Margin {
	rest := uint32(alignUp(r.Size, cardBlock) - r.Size)
	if r.Size > cardBlock {
		return mem.Margin{After: rest}
	}
	return mem.Margin{Before: rest, After: rest}
}

// pageMargin is for the host's memory, which a card maps by pages.
func pageMargin(r mem.Region) mem.Margin {
	return mem.Margin{Before: uint32(r.Base % page), After: uint32(alignUp(r.End(), page) - r.End())}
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

// OnStrayLoad has a dispatch that is starting tell of the first stray load of each instruction.
func (w *Work) OnStrayLoad(tell func(*Fault)) {
	w.Dispatch.StrayLoad = func(f *cpu.Fault) {
		tell(&Fault{Fault: f, Place: w.Executable.Place(f.PC), Queue: w.Queue.id, Packet: w.Index})
	}
}
