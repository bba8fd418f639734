package opt

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Machine code keeps lane masks in scalar registers. The passes here make them Bool values, and reason about them.

// promotion is an integer phi and the Bool phi that stands for it.
type promotion struct{ integer, mask *ir.Value }

// promoteMasks replaces each phi of the current block that merges a Ballot by the Ballot of a Bool phi.
func (o *optimizer) promoteMasks(promoted []promotion) []promotion {
	for _, phi := range o.Block().Phis {
		if phi.Varying || !slices.ContainsFunc(phi.Args, func(v *ir.Value) bool { return v.Resolved().Op == ir.Ballot }) {
			continue
		}
		mask := o.f.NewPhi(o.Block(), ir.Bool)
		mask.Varying = true
		o.replace(phi, o.Op(ir.Ballot, mask))
		promoted = append(promoted, promotion{phi, mask})
	}
	return promoted
}

// completeMasks gives the new phis their operands, now that the blocks at the ends of loops have been rebuilt.
func (o *optimizer) completeMasks(promoted []promotion) {
	for _, p := range promoted {
		var args []*ir.Value
		for i, pred := range p.mask.Block.Preds {
			o.Enter(pred)
			args = append(args, o.Op(ir.Lanes, p.integer.Arg(i)))
		}
		p.mask.Args = args
	}
}

// simplifyLoopMasks knows how a divergent loop keeps its books. EXEC holds the lanes that are still in the loop, and
// another mask collects those that have left; afterwards the two are joined. They always divide between them the lanes
// that came in, so the second is not needed.
func (o *optimizer) simplifyLoopMasks() {
	type loop struct{ active, next, entering *ir.Value }
	loops := map[*ir.Value]loop{} // by the lanes that have left at the end of a round
	for _, head := range o.f.Blocks {
		back := slices.IndexFunc(head.Preds, head.Dominates)
		if len(head.Preds) != 2 || back < 0 {
			continue
		}
		for _, active := range head.Phis {
			next, entering := active.Arg(back), active.Arg(1-back)
			stay, left := otherOperand(next, ir.And, active)
			if left == nil || left.Type != ir.Bool || left.Negated() == nil {
				continue
			}
			left = left.Negated()
			o.f.Spend(ir.StepEffort*len(head.Phis) + len(next.Block.Values))
			for _, before := range head.Phis {
				_, leaving := otherOperand(left, ir.Or, before)
				if leaving == nil || before.Arg(back) != left || !before.Arg(1-back).Is(0) ||
					!o.f.Implies(leaving, entering) {
					continue
				}
				loops[left] = loop{active, next, entering}
				not := o.f.NewValue(ir.Xor, ir.Bool, 0, leaving, o.Bool(true))
				not.Block, next.Args[stay], o.changed = next.Block, not, true
				next.Block.Values = slices.Insert(next.Block.Values, slices.Index(next.Block.Values, next), not)
				break
			}
		}
	}
	if len(loops) == 0 {
		return
	}
	for _, block := range o.f.Blocks {
		for _, v := range block.Values {
			for i := 0; v.Op == ir.Or && i < 2; i++ {
				if l, ok := loops[v.Arg(i)]; ok && (v.Arg(1-i) == l.active || v.Arg(1-i) == l.next) {
					o.replace(v, l.entering)
				}
			}
		}
	}
}

// otherOperand returns the operand beside x, and its index, if v applies op to x. Otherwise it returns nil.
func otherOperand(v *ir.Value, op ir.Op, x *ir.Value) (int, *ir.Value) {
	for i := 0; v.Op == op && i < 2; i++ {
		if v.Arg(i) == x {
			return 1 - i, v.Arg(1 - i)
		}
	}
	return 0, nil
}
