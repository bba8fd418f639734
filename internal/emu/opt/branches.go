package opt

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// foldBranches removes the branches whose condition is known, and the blocks that only they reached.
func (o *optimizer) foldBranches() {
	folded := false
	for _, block := range o.f.Blocks {
		if block.Exit != ir.If {
			continue
		}
		block.Control = block.Control.Resolved()
		if x := block.Control.Negated(); x != nil {
			block.Control = x
			slices.Reverse(block.Succs)
		}
		for i, succ := range block.Succs { // Along an edge, the condition is known.
			at := block.PredIndex(succ)
			o.f.Spend(at)
			for _, phi := range succ.Phis {
				if phi.Arg(at) == block.Control && block.Control.Op != ir.Const {
					phi.Args[at], o.changed = o.Bool(i == 0), true
				}
			}
		}
		if c := block.Control; c.Op == ir.Const || c.Op == ir.Undef {
			o.f.RemoveEdge(block, int(c.Aux))
			block.Exit, block.Control, folded = ir.Goto, nil, true
		}
	}
	if folded {
		o.f.SortBlocks()
	}
	if slices.ContainsFunc(o.f.Blocks, func(b *ir.Block) bool { return b.Exit == ir.Goto && len(b.Succs[0].Preds) == 1 }) {
		joinChains(o.f)
		o.f.SortBlocks()
		folded = true
	}
	o.changed = o.changed || folded
}

// joinChains merges each block that has one predecessor into it, if that has no other successor.
func joinChains(f *ir.Func) {
	for _, b := range f.Blocks {
		for b.Exit == ir.Goto && len(b.Succs) == 1 && len(b.Succs[0].Preds) == 1 {
			next := b.Succs[0]
			for _, phi := range next.Phis {
				phi.ReplaceWith(phi.Arg(0))
			}
			for _, v := range next.Values {
				v.Block = b
			}
			b.Values = append(b.Values, next.Values...)
			b.Exit, b.Control, b.Succs, b.Reason, b.PC = next.Exit, next.Control, next.Succs, next.Reason, next.PC
			for _, succ := range next.Succs {
				f.Spend(len(succ.Preds))
				succ.Preds[next.PredIndex(succ)] = b
			}
			next.Succs, next.Preds = nil, nil
		}
	}
}
