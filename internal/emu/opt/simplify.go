package opt

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// simplify passes every value through the builder again, which simplifies it and merges it with its equals.
func (o *optimizer) simplify() {
	o.Forget()
	var promoted []promotion
	outcomes := branchOutcomes(o.f)
	for _, block := range o.f.Blocks {
		o.Enter(block)
		values := block.Values
		block.Values = make([]*ir.Value, 0, len(values))
		for _, phi := range block.Phis {
			o.useOutcomes(phi, outcomes)
		}
		promoted = o.promoteMasks(promoted)
		for _, v := range values {
			o.useOutcomes(v, outcomes)
			v.Varying = v.Varies()
			if v.Op.IsOrdered() {
				o.keepEffect(v)
			} else if same := o.Simplified(v); same != v {
				o.replace(v, same)
			}
		}
		dropOverwrittenElements(block)
	}
	o.completeMasks(promoted)
}

// branchOutcomes returns the branches that are the only way into one of their successors, by their conditions.
func branchOutcomes(f *ir.Func) map[*ir.Value]*ir.Block {
	branches := map[*ir.Value]*ir.Block{}
	for _, block := range slices.Backward(f.Blocks) {
		if block.Exit == ir.If && (len(block.Succs[0].Preds) == 1 || len(block.Succs[1].Preds) == 1) {
			branches[block.Control.Resolved()] = block
		}
	}
	return branches
}

// useOutcomes replaces the operands of v that a branch on the way to it has decided.
func (o *optimizer) useOutcomes(v *ir.Value, branches map[*ir.Value]*ir.Block) {
	for i := range v.Args {
		if arg := v.Arg(i); arg.Type == ir.Bool && !arg.Varying && branches[arg] != nil {
			at := o.Block()
			if v.Op == ir.Phi {
				at = at.Preds[i]
			}
			for side, succ := range branches[arg].Succs {
				if len(succ.Preds) == 1 && succ.Dominates(at) {
					v.Args[i], o.changed = o.Bool(side == 0), true
				}
			}
		}
	}
}

// keepEffect keeps an operation that has an effect, unless it can have none.
func (o *optimizer) keepEffect(v *ir.Value) {
	switch v.Op {
	case ir.Load, ir.Store, ir.Atomic:
		if v.Arg(1).Is(0) {
			o.replace(v, o.Undef(v.Type))
			return
		}
	case ir.StoreElement:
		if v.Arg(0).Op == ir.Undef {
			return
		}
	case ir.WriteReg:
		if arg := v.Arg(0); arg.Op == ir.Undef || arg.Op == ir.ReadReg && arg.Aux == v.Aux {
			return
		}
	}
	o.Append(v)
}

// dropOverwrittenElements removes the stores to the array that a later one in the block hides.
func dropOverwrittenElements(b *ir.Block) {
	var hidden [ir.NumElements]bool
	for i, v := range slices.Backward(b.Values) {
		if v.Op != ir.LoadElement && v.Op != ir.StoreElement {
			continue
		}
		index, known := v.Arg(len(v.Args) - 1).Constant()
		switch {
		case v.Op == ir.LoadElement && known:
			hidden[index] = false
		case v.Op == ir.LoadElement:
			clear(hidden[:])
		case known && hidden[index]:
			b.Values[i] = nil
		case known:
			hidden[index] = true
		}
	}
	b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool { return v == nil })
}
