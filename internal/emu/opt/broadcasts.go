package opt

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// yieldAfterBroadcasts puts a Yield after a load that all lanes make from one place in shared memory, if a store can
// overwrite it before the next barrier.
//
// That is a race, but shipped libraries have it: every thread reads a value after a barrier, and some thread later
// replaces it, or uses its place for something else. A card's waves leave a barrier together, so all have read by then.
// An engine that runs a wave up to its next barrier would let the first one write before the second had read.
func (o *optimizer) yieldAfterBroadcasts() {
	b := broadcasts{f: o.f, bits: map[*ir.Value]uint64{}}
	barriers := b.scan()
	if len(b.stores) == 0 || barriers[len(o.f.Blocks)] == 0 {
		return
	}
	b.ahead = make([]uint64, len(o.f.Blocks))
	for changed := true; changed; {
		changed = false
		for _, block := range slices.Backward(o.f.Blocks) {
			ahead := b.walk(block, false)
			changed, b.ahead[block.Index] = changed || ahead != b.ahead[block.Index], ahead
		}
	}
	loops := b.loopsWithoutBarriers(barriers)
	for i, block := range slices.Backward(o.f.Blocks) {
		// A Yield in each round of such a loop would be slow, so it gets one where it ends.
		b.ahead[i] = b.walk(block, loops[i] == nil)
		for _, pred := range block.Preds {
			if left := loops[pred.Index]; loops[i] == nil && left != nil &&
				slices.ContainsFunc(*left, func(load *ir.Value) bool { return b.overwritten(load, b.ahead[i]) }) {
				b.insertYield(block, 0)
				b.ahead[i] = 0
			}
		}
	}
}

// loopsWithoutBarriers returns, for each block in such a loop, the broadcasts of the outermost one.
func (b *broadcasts) loopsWithoutBarriers(barriers []int) []*[]*ir.Value {
	loops, start := make([]*[]*ir.Value, len(b.f.Blocks)), len(b.f.Blocks)
	var loads *[]*ir.Value
	for i, block := range slices.Backward(b.f.Blocks) {
		if i < start {
			loads = nil
		}
		for _, head := range block.Succs {
			if head.Index <= i && barriers[head.Index] == barriers[i+1] {
				start, loads = min(start, head.Index), cmp.Or(loads, new([]*ir.Value))
			}
		}
		if loops[i] = loads; loads != nil {
			*loads = append(*loads, slices.DeleteFunc(slices.Clone(block.Values), func(v *ir.Value) bool {
				return !isBroadcast(v)
			})...)
		}
	}
	return loops
}

type broadcasts struct {
	f      *ir.Func
	stores []*ir.Value          // the first 63, and the last bit of a set stands for the rest
	bits   map[*ir.Value]uint64 // of each such store
	ahead  []uint64             // by block: those that can follow its start before a barrier
}

const otherStores = 63

func isBarrier(v *ir.Value) bool { return v.Op == ir.Barrier || v.Op == ir.Await }

func isShared(v *ir.Value) bool { return v.Access() != nil && v.Access().Space == ir.Shared }

func isBroadcast(v *ir.Value) bool { return v.Op == ir.Load && isShared(v) && !v.Args[0].Varying }

// scan finds the stores, and returns how many barriers precede each block.
func (b *broadcasts) scan() (barriers []int) {
	barriers = make([]int, len(b.f.Blocks)+1)
	for i, block := range b.f.Blocks {
		barriers[i+1] = barriers[i]
		for _, v := range block.Values {
			if isBarrier(v) {
				barriers[i+1]++
			} else if v.Op != ir.Load && isShared(v) {
				if b.bits[v] = 1 << len(b.stores); len(b.stores) < otherStores {
					b.stores = append(b.stores, v)
				}
			}
		}
	}
	return barriers
}

// walk returns the stores that can follow the start of a block before a barrier, or before a Yield if it inserts those.
func (b *broadcasts) walk(block *ir.Block, insert bool) (ahead uint64) {
	b.f.Spend(ir.StepEffort * (len(block.Values) + 1))
	for _, succ := range block.Succs {
		ahead |= b.ahead[succ.Index]
	}
	for i, v := range slices.Backward(block.Values) {
		switch {
		case isBarrier(v):
			ahead = 0
		case !isShared(v):
		case v.Op != ir.Load:
			ahead |= b.bits[v]
		case insert && isBroadcast(v) && b.overwritten(v, ahead):
			for i++; i < len(block.Values) && block.Values[i].Op == ir.Extract; {
				i++
			}
			b.insertYield(block, i)
			ahead = 0
		}
	}
	return ahead
}

func (b *broadcasts) insertYield(block *ir.Block, at int) {
	yield := b.f.NewValue(ir.Yield, ir.Void, 0)
	yield.Block, block.Values = block, slices.Insert(block.Values, at, yield)
}

// overwritten reports whether one of a set of stores may touch what a load reads.
func (b *broadcasts) overwritten(load *ir.Value, set uint64) bool {
	b.f.Spend(ir.StepEffort * bits.OnesCount64(set))
	base, offset := splitOffset(load.Args[0])
	for i, store := range b.stores {
		if set>>i&1 == 0 {
			continue
		}
		storeBase, storeOffset := splitOffset(store.Args[0])
		distance := int(storeOffset - offset)
		above, below := distance >= load.Access().Size, distance <= -store.Access().Size
		// Compilers fold only offsets that are added to a base which is not negative.
		if apart := storeBase == base && (above || below) || base == nil && above || storeBase == nil && below; !apart {
			return true
		}
	}
	return set>>otherStores != 0
}

// splitOffset returns a nil base for a constant address.
func splitOffset(address *ir.Value) (base *ir.Value, offset int32) {
	switch {
	case address.IsConst():
		return nil, int32(address.Aux)
	case address.Op == ir.Add && address.Args[1].IsConst():
		return address.Args[0], int32(address.Args[1].Aux)
	}
	return address, 0
}
