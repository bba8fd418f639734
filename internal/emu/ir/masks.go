package ir

import "slices"

// Machine code keeps lane masks in scalar registers. The passes here make them Bool values, and reason about them.

// promotion is an integer phi and the Bool phi that stands for it.
type promotion struct{ integer, mask *Value }

// promoteMasks replaces each phi of the current block that merges a Ballot by the Ballot of a Bool phi.
func (o *optimizer) promoteMasks(promoted []promotion) []promotion {
	for _, phi := range o.block.Phis {
		if phi.Varying || !slices.ContainsFunc(phi.Args, func(v *Value) bool { return v.resolved().Op == Ballot }) {
			continue
		}
		mask := o.newPhi(o.block, Bool)
		mask.Varying = true
		o.replace(phi, o.Op(Ballot, mask))
		promoted = append(promoted, promotion{phi, mask})
	}
	return promoted
}

// completeMasks gives the new phis their operands, now that the blocks at the ends of loops have been rebuilt.
func (o *optimizer) completeMasks(promoted []promotion) {
	for _, p := range promoted {
		var args []*Value
		for i, pred := range p.mask.Block.Preds {
			o.block = pred
			args = append(args, o.Op(Lanes, p.integer.arg(i)))
		}
		p.mask.Args = args
	}
}

// within reports whether every lane of mask x is provably in mask y.
func (f *Func) within(x, y *Value) bool {
	proof := inclusion{fuel: 64}
	holds := proof.holds(x, y)
	f.Spend(StepEffort * proof.steps)
	return holds
}

type inclusion struct {
	fuel    int
	steps   int
	assumed []assumption // phis under proof, by induction over their loops
}

type assumption struct{ phi, bound *Value }

func (p *inclusion) holds(x, y *Value) bool {
	if p.steps++; x == y || x.Is(0) || y.Is(1) {
		return true
	}
	if p.fuel--; p.fuel < 0 {
		return false
	}
	switch {
	case x.Op == And && (p.holds(x.arg(0), y) || p.holds(x.arg(1), y)):
		return true
	case (x.Op == Or || x.Op == Xor) && p.holds(x.arg(1), y) && p.holds(x.arg(0), y):
		return true
	case y.Op == Or && (p.holds(x, y.arg(0)) || p.holds(x, y.arg(1))):
		return true
	case x.Op != Phi || len(x.Args) == 0 || !y.availableAt(x.Block):
		return false
	case slices.Contains(p.assumed, assumption{x, y}):
		return true
	}
	p.assumed = append(p.assumed, assumption{x, y})
	defer func() { p.assumed = p.assumed[:len(p.assumed)-1] }()
	for i := range x.Args {
		if !p.holds(x.arg(i), y) {
			return false
		}
	}
	return true
}

// simplifyLoopMasks knows how a divergent loop keeps its books. EXEC holds the lanes that are still in the loop, and
// another mask collects those that have left; afterwards the two are joined. They always divide between them the lanes
// that came in, so the second is not needed.
func (o *optimizer) simplifyLoopMasks() {
	type loop struct{ active, next, entering *Value }
	loops := map[*Value]loop{} // by the lanes that have left at the end of a round
	for _, head := range o.f.Blocks {
		back := slices.IndexFunc(head.Preds, head.dominates)
		if len(head.Preds) != 2 || back < 0 {
			continue
		}
		for _, active := range head.Phis {
			next, entering := active.arg(back), active.arg(1-back)
			stay, left := otherOperand(next, And, active)
			if left == nil || left.Type != Bool || left.Negated() == nil {
				continue
			}
			left = left.Negated()
			o.f.Spend(StepEffort*len(head.Phis) + len(next.Block.Values))
			for _, before := range head.Phis {
				_, leaving := otherOperand(left, Or, before)
				if leaving == nil || before.arg(back) != left || !before.arg(1-back).Is(0) ||
					!o.f.within(leaving, entering) {
					continue
				}
				loops[left] = loop{active, next, entering}
				not := o.f.newValue(Xor, Bool, 0, leaving, o.Bool(true))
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
			for i := 0; v.Op == Or && i < 2; i++ {
				if l, ok := loops[v.arg(i)]; ok && (v.arg(1-i) == l.active || v.arg(1-i) == l.next) {
					o.replace(v, l.entering)
				}
			}
		}
	}
}

// otherOperand returns the operand beside x, and its index, if v applies op to x. Otherwise it returns nil.
func otherOperand(v *Value, op Op, x *Value) (int, *Value) {
	for i := 0; v.Op == op && i < 2; i++ {
		if v.arg(i) == x {
			return 1 - i, v.arg(1 - i)
		}
	}
	return 0, nil
}
