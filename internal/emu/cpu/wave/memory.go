package wave

import (
	"encoding/binary"
	"math/bits"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// Request is a memory operation for some lanes of the current wave. This file defines what every such operation
// does; generated code takes short cuts only where it can tell that the outcome is the same.
type Request struct {
	Op        ir.Op // Load, Store or Atomic
	Access    *ir.Access
	FirstLane int // the lane that the rest of the fields count from
	Mask      uint64
	Addresses []uint64
	Pitch     int    // from one lane's bytes in Data to the next's; for an atomic it is Access.Size
	Data      []byte // Access.Size bytes for each lane; an atomic swaps its operand for the old value
	Expected  []byte // as Data

	scratch [4][1]uint64 // an atomic's operands, kept here so that they need no allocation
}

// PerformUnwatched is [Group.Perform] without the watcher.
func (g *Group) PerformUnwatched(r *Request) error {
	size := r.Access.Size
	for mask := g.performWords(r); mask != 0; mask &= mask - 1 {
		i := bits.TrailingZeros64(mask)
		space, address := r.Access.Space, r.Addresses[i]
		if space == ir.Flat {
			space, address = ResolveFlat(address)
		}
		if r.Op == ir.Atomic && address&uint64(size-1) != 0 {
			return r.fault("misaligned", space, address, r.FirstLane+i)
		}
		data, inside := r.Data[i*r.Pitch:][:size], true
		switch space {
		case ir.Shared:
			if inside = g.segment(ir.SharedSize).Holds(address, uint64(size)); inside {
				r.apply(i, mem.AddressOf(g.Shared[address:]), data)
			} else {
				inside = g.performMasked(r, address, data)
			}
		case ir.Private:
			if inside = g.segment(ir.PrivateSize).Holds(address, uint64(size)); inside {
				g.performPrivate(r, i, address, data)
			}
		default:
			switch region := &g.recent[0]; {
			case !region.Holds(address, uint64(size)) && !g.find(address, uint64(size)):
				inside = g.performOverhang(r, i, address, data)
			case r.Op != ir.Load && region.ReadOnly:
				return r.fault("forbidden", space, address, r.FirstLane+i)
			default:
				r.apply(i, address-region.Shift, data)
			}
		}
		if !inside && !g.performStray(r, i, space, address, data) {
			return r.fault(outOfBounds, space, address, r.FirstLane+i)
		}
	}
	return nil
}

// segment returns the offsets of shared or private memory.
func (g *Group) segment(size ir.Parameter) mem.Region { return mem.Region{Size: g.Params[size]} }

// performWords is a short cut for the commonest requests, which move whole words within one range. It returns the
// lanes from the first that is outside.
//
//go:norace
func (g *Group) performWords(r *Request) (rest uint64) {
	size := r.Access.Size
	if r.Op == ir.Atomic || size%4 != 0 || r.Mask == 0 {
		return r.Mask
	}
	var host uint64 // of address 0
	allowed := g.segment(ir.SharedSize)
	switch first := r.Addresses[bits.TrailingZeros64(r.Mask)]; {
	case r.Access.Space == ir.Shared:
		host = mem.AddressOf(g.Shared)
	case r.Access.Space == ir.Global && g.find(first, uint64(size)) && (r.Op == ir.Load || !g.recent[0].ReadOnly):
		allowed, host = g.recent[0], -g.recent[0].Shift
	default:
		return r.Mask
	}
	validOffsets, data, pitch, load := allowed.ValidOffsets(uint64(size)), r.Data, r.Pitch, r.Op == ir.Load
	rest = r.Mask
	if load && size == 4 && rest&(rest+1) == 0 { // The commonest of all: no lane is skipped.
		for i, address := range r.Addresses[:bits.Len64(rest)] {
			if address-allowed.Base >= validOffsets {
				return rest >> i << i
			}
			*(*[4]byte)(data[i*pitch:]) = *mem.At[[4]byte](host + address)
		}
		return 0
	}
	for ; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros64(rest)
		switch address := r.Addresses[i]; {
		case address-allowed.Base >= validOffsets:
			return rest
		case size != 4:
			transfer(r.Op, host+address, data[i*pitch:][:size])
		case load:
			*(*[4]byte)(data[i*pitch:]) = *mem.At[[4]byte](host + address)
		default:
			*mem.At[[4]byte](host + address) = [4]byte(data[i*pitch:])
		}
	}
	return 0
}

const outOfBounds = "out-of-bounds"

// ResolveFlat returns the space that a Flat address is in, and the address there.
func ResolveFlat(address uint64) (ir.Space, uint64) {
	switch address >> 32 {
	case ir.SharedAperture:
		return ir.Shared, uint64(uint32(address))
	case ir.PrivateAperture:
		return ir.Private, uint64(uint32(address))
	}
	return ir.Global, address
}

// Recent returns the region of the latest Global access, which is empty if there was none.
func (g *Group) Recent() mem.Region { return g.recent[0] }

// ForgetMemory drops the regions that the group has cached.
func (g *Group) ForgetMemory() { clear(g.recent[:]) }

// find makes the region that holds the bytes the most recent one.
func (g *Group) find(address, size uint64) bool {
	for i := range g.recent {
		region := &g.recent[i]
		if region.Holds(address, size) {
			if i > 0 {
				found := *region
				copy(g.recent[1:], g.recent[:i])
				g.recent[0] = found
			}
			return true
		}
	}
	region, ok := g.Memory.Reach(g.Node, address, size)
	if ok {
		copy(g.recent[1:], g.recent[:])
		g.recent[0] = region
	}
	return ok
}

// performOverhang serves an access that the compiler has rounded up past the end of its allocation, if it is one.
func (g *Group) performOverhang(r *Request, i int, address uint64, data []byte) bool {
	const widestAlignment = 16
	if address%min(uint64(len(data)), widestAlignment) != 0 || !g.find(address, 1) {
		return false
	}
	host, inside := address-g.recent[0].Shift, g.recent[0].End()-address
	switch {
	case r.Access.Scalar || r.Access.BeforeAtomic:
		clear(data)
		copy(data, mem.Bytes(host, inside))
		return true
	case r.Op != ir.Atomic || len(data) != 4 || g.recent[0].ReadOnly:
		return false
	}
	// The rest of the word is somebody else's. It reads as zero, and must be left so.
	for word, ours := mem.At[atomic.Uint32](host), uint32(1)<<(8*inside)-1; ; {
		whole := word.Load()
		updated := uint32(r.updated(i, uint64(whole&ours)))
		if updated&^ours != 0 {
			return false
		}
		if word.CompareAndSwap(whole, whole&^ours|updated) {
			putElement(data, uint64(whole&ours))
			return true
		}
	}
}

// performPrivate follows a lane's bytes through the interleaved words of scratch memory.
func (g *Group) performPrivate(r *Request, i int, offset uint64, data []byte) {
	column := g.Current.Scratch + 4*uint64(r.FirstLane+i)
	if r.Op == ir.Atomic { // Nobody else can see the lane's memory, so a copy serves.
		var gathered [8]byte
		g.copyPrivate(ir.Load, column, offset, gathered[:len(data)])
		old := binary.LittleEndian.Uint64(gathered[:])
		binary.LittleEndian.PutUint64(gathered[:], r.updated(i, old))
		g.copyPrivate(ir.Store, column, offset, gathered[:len(data)])
		putElement(data, old)
		return
	}
	g.copyPrivate(r.Op, column, offset, data)
}

func (g *Group) copyPrivate(op ir.Op, column, offset uint64, data []byte) {
	for len(data) > 0 {
		n := min(4-offset%4, uint64(len(data)))
		transfer(op, column+offset&^3*uint64(g.Lanes)+offset%4, data[:n])
		offset, data = offset+n, data[n:]
	}
}

func (r *Request) apply(i int, host uint64, data []byte) {
	if r.Op != ir.Atomic {
		transfer(r.Op, host, data)
		return
	}
	for {
		var old uint64
		var swapped bool
		if len(data) == 4 {
			word := mem.At[atomic.Uint32](host)
			old = uint64(word.Load())
			swapped = word.CompareAndSwap(uint32(old), uint32(r.updated(i, old)))
		} else {
			word := mem.At[atomic.Uint64](host)
			old = word.Load()
			swapped = word.CompareAndSwap(old, r.updated(i, old))
		}
		if swapped {
			putElement(data, old)
			return
		}
	}
}

func (r *Request) updated(i int, old uint64) uint64 {
	size, s := r.Access.Size, &r.scratch
	s[1][0], s[2][0], s[3][0] = old, element(r.Data[i*size:][:size]), element(r.Expected[i*size:][:size])
	r.Access.Evaluator()(s[0][:], s[1][:], s[2][:], s[3][:])
	return s[0][0]
}
