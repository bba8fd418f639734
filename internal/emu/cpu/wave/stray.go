package wave

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// Shipped kernels load from past the end of their memory and discard the value, which a card lets pass: its shared
// memory reads as zero out of range, and it maps global and scratch memory in large blocks.

// scratchMargin is how far a wave may load outside its scratch memory. A card has other waves' scratch there.
const scratchMargin = 2 << 20

// maskedShared is where the kernels of Tensile, and so of rocBLAS and hipBLASLt, send the accesses that they mean to
// have no effect. They mask stores that way, and clear registers by loads. An overrun is unlikely to land there.
var maskedShared = mem.Region{Base: 0xf00000, Size: 1 << 20}

// performMasked serves a load or a store in maskedShared as a card does, if the group has a StrayLoad. It is not told.
func (g *Group) performMasked(r *Request, address uint64, data []byte) bool {
	if r.Op == ir.Atomic || g.StrayLoad == nil || !maskedShared.Holds(address, uint64(len(data))) {
		return false
	}
	if r.Op == ir.Load {
		clear(data)
	}
	return true
}

// performStray serves a load outside memory, if the group has a StrayLoad and a card would survive it. The bytes that
// are outside read as zero.
func (g *Group) performStray(r *Request, i int, space ir.Space, address uint64, data []byte) bool {
	if r.Op != ir.Load || g.StrayLoad == nil {
		return false
	}
	clear(data)
	size := uint64(len(data))
	switch space {
	case ir.Shared:
		if end := g.Params[ir.SharedSize]; address < end {
			copy(data, g.Shared[address:end])
		}
	case ir.Private:
		end, margin := g.Params[ir.PrivateSize], int64(scratchMargin/g.Lanes)
		if offset := int64(int32(address)); end == 0 || offset < -margin || offset >= int64(end)+margin {
			return false
		}
		if address < end {
			g.performPrivate(r, i, address, data[:end-address])
		}
	default:
		region, ok := g.Memory.FindByMargin(address, size)
		if !ok {
			return false
		}
		readOverlap(data, address, region)
		if next, ok := g.Memory.Find(address+size-1, 1); ok { // Locked ranges can touch.
			readOverlap(data, address, next)
		}
	}
	g.StrayLoad(StrayLoad{r, space, address, r.FirstLane + i})
	return true
}

// readOverlap loads those of the bytes at an address that lie in a region.
func readOverlap(data []byte, address uint64, region mem.Region) {
	if start, end := max(address, region.Base), min(address+uint64(len(data)), region.End()); start < end {
		transfer(ir.Load, start-region.Shift, data[start-address:end-address])
	}
}

// StrayLoad is one lane's load outside memory. It is valid only during the call that it is passed to.
type StrayLoad struct {
	request *Request
	space   ir.Space
	address uint64
	lane    int
}

// PC returns the address of the instruction.
func (s StrayLoad) PC() uint64 { return s.request.Access.PC }

// Fault returns the fault that the load would otherwise have been.
func (s StrayLoad) Fault() *Fault { return s.request.fault(outOfBounds, s.space, s.address, s.lane) }
