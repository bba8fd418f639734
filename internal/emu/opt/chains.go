package opt

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Machine code spreads the steps of a running sum over a loop's body, between loads and branches, to hide their delays.
// A CPU has too few registers for that, and wants each sum's steps together.

// sinkChains moves a multiply-add into the block of the next step of its sum, and a load from shared memory to where it
// is used. Nothing passes a store or a barrier, or enters a block that runs more or less often.
func (o *optimizer) sinkChains() {
	f := o.f
	joins, blocked := o.equivalentSuccessors(), make([]bool, len(f.Blocks))
	usedIn := make([]*ir.Block, f.NumValues()) // the earliest block
	for _, block := range f.Blocks {
		for _, phi := range block.Phis {
			for i, arg := range phi.Args {
				usedIn[arg.ID] = earlier(usedIn[arg.ID], block.Preds[i])
			}
		}
	}
	for _, block := range slices.Backward(f.Blocks) {
		if block.Control != nil {
			usedIn[block.Control.ID] = block
		}
		// destination returns the last block that values can go to and still come before their uses.
		destination := func(values ...*ir.Value) *ir.Block {
			to := block
			for next := joins[to.Index]; next != nil; next = joins[to.Index] {
				f.Spend(ir.StepEffort)
				if slices.ContainsFunc(values, func(v *ir.Value) bool { return usedIn[v.ID].Index < next.Index }) {
					break
				}
				if to = next; blocked[to.Index] {
					break
				}
			}
			return to
		}
		moved := map[*ir.Block][]*ir.Value{}
		for i, v := range slices.Backward(block.Values) {
			to, group := block, block.Values[i:i+1]
			switch blocked[block.Index] = blocked[block.Index] || !passable(v); {
			case blocked[block.Index]:
			case v.Op.MultipliesAndAdds() && v.Varying && v.Uses() == 1:
				to = destination(v)
			case v.Op == ir.Load && isShared(v) && v.Uses() > 0:
				group = block.Values[i:min(i+1+v.Uses(), len(block.Values))]
				if !slices.ContainsFunc(group[1:], func(x *ir.Value) bool { return !x.IsLoaded() || x.Args[0] != v }) &&
					len(group) == 1+v.Uses() {
					to = destination(group[1:]...)
				}
			}
			for _, x := range slices.Backward(group) {
				if to != block {
					x.Block, moved[to] = to, append(moved[to], x)
				}
			}
			for _, arg := range v.Args {
				usedIn[arg.ID] = earlier(usedIn[arg.ID], to)
			}
		}
		block.Values = slices.DeleteFunc(block.Values, func(v *ir.Value) bool { return v.Block != block })
		for to, values := range moved {
			f.Spend(ir.StepEffort * len(to.Values))
			slices.Reverse(values)
			to.Values = append(values, to.Values...)
		}
	}
}

func earlier(x, y *ir.Block) *ir.Block {
	if x == nil || y.Index < x.Index {
		return y
	}
	return x
}

// passable reports whether a plain load may change places with v.
func passable(v *ir.Value) bool {
	return !v.Op.IsOrdered() || v.Op == ir.Load && !v.Access().Coherent()
}

// equivalentSuccessors returns, for a block that branches, the one where its sides meet again, if they are a few blocks
// that only load.
func (o *optimizer) equivalentSuccessors() []*ir.Block {
	const mostBetween = 4
	joins := make([]*ir.Block, len(o.f.Blocks))
	for i, block := range o.f.Blocks {
		furthest := i
		for j := i; len(block.Succs) == 2 && j <= min(furthest, i+mostBetween+1); j++ {
			b := o.f.Blocks[j]
			if j > i && slices.ContainsFunc(b.Preds, func(pred *ir.Block) bool { return pred.Index < i || pred.Index >= j }) {
				break
			}
			if j > i && j == furthest {
				joins[i] = b
				break
			}
			if len(b.Succs) == 0 || slices.ContainsFunc(b.Succs, func(succ *ir.Block) bool { return succ.Index <= j }) ||
				j > i && slices.ContainsFunc(b.Values, func(v *ir.Value) bool { return !passable(v) }) {
				break
			}
			for _, succ := range b.Succs {
				furthest = max(furthest, succ.Index)
			}
		}
	}
	return joins
}
