package opt

import (
	"cmp"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Machine code writes vector registers under EXEC, so nearly every result is merged with a register's old contents.
// The pass here finds in which lanes each value is ever read, and drops the merges that those lanes do not see.

// demands records, for each value, a mask that covers the lanes in which somebody reads it.
type demands struct {
	*ir.Func
	of  []*ir.Value // by ID; nil while no use is known
	all *ir.Value

	stale     bool // a demand has grown behind the pass
	shortcuts []shortcut
	visiting  int32 // the ID that the pass has reached; IDs are in program order
}

// shortcut is an operand that can be replaced.
type shortcut struct {
	operand **ir.Value
	with    *ir.Value
}

// optimisticPasses is how often demands may go round the loops before all that a loop carries is taken to be read.
const optimisticPasses = 5

// dropHiddenLanes works backwards from the effects. Where an operand matters only in the lanes of a mask and was
// written under a mask that covers those, it is read from before the merge.
func (o *optimizer) dropHiddenLanes() {
	f, all := o.f, o.Bool(true)
	d := demands{Func: f, of: make([]*ir.Value, f.NumValues()), all: all, stale: true}
	for pass := 0; d.stale; pass++ {
		d.stale, d.shortcuts = false, d.shortcuts[:0]
		for _, block := range slices.Backward(f.Blocks) {
			f.Spend(ir.VisitEffort * block.Size())
			for _, v := range slices.Backward(block.Values) {
				d.visiting = v.ID
				d.visit(v)
			}
			for _, phi := range slices.Backward(block.Phis) {
				d.visiting = phi.ID
				d.visitPhi(phi, pass < optimisticPasses)
			}
		}
	}
	for _, s := range d.shortcuts {
		*s.operand = s.with
	}
	if len(d.shortcuts) == 0 {
		f.Demand = d.of
	}
	o.changed = o.changed || len(d.shortcuts) > 0
}

func (d *demands) visit(v *ir.Value) {
	lanes := d.of[v.ID]
	switch {
	case v.Op == ir.Load || v.Op == ir.Store || v.Op == ir.Atomic:
		d.read(v, 1, d.all)
		for i := range v.Args {
			if i != 1 {
				d.read(v, i, v.Args[1])
			}
		}
	case lanes == nil && v.Varying && !v.Op.HasEffect():
	case v.Op.CrossesLanes() || !v.Varying:
		for i := range v.Args {
			d.read(v, i, d.all)
		}
	case v.Op == ir.Select:
		d.read(v, 0, lanes)
		d.readUnder(v, 1, lanes, v.Args[0])
		d.read(v, 2, lanes)
	case v.Op == ir.And && v.Type == ir.Bool:
		// Either can guard the other. EXEC is the one that is used more, or else the one that was there first.
		x, y := v.Args[0], v.Args[1]
		first := max(cmp.Or(cmp.Compare(y.Uses(), x.Uses()), cmp.Compare(x.ID, y.ID)), 0)
		d.read(v, first, lanes)
		d.readUnder(v, 1-first, lanes, v.Args[first])
	default:
		for i := range v.Args {
			d.read(v, i, lanes)
		}
	}
}

func (d *demands) visitPhi(phi *ir.Value, optimistic bool) {
	lanes := d.of[phi.ID]
	if lanes == nil {
		return
	}
	for i, pred := range phi.Block.Preds {
		switch {
		case pred.Index < phi.Block.Index:
			d.read(phi, i, lanes)
		case optimistic:
			d.read(phi, i, d.oneRoundEarlier(lanes, phi.Block, i))
		default:
			d.read(phi, i, d.all)
		}
	}
}

// oneRoundEarlier returns a mask that, where a back edge leaves for a loop's head, covers what a mask will be in the
// round that the edge starts.
func (d *demands) oneRoundEarlier(lanes *ir.Value, head *ir.Block, edge int) *ir.Value {
	if !head.Dominates(head.Preds[edge]) {
		return d.all
	}
	if lanes.AvailableAt(head) {
		return lanes
	}
	d.Spend(ir.StepEffort / 4 * len(head.Phis))
	for _, phi := range head.Phis {
		if phi.Type == ir.Bool && phi.Varying && d.Implies(lanes, phi) {
			return phi.Args[edge]
		}
	}
	return d.bound(lanes, func(wider *ir.Value) bool { return wider.AvailableAt(head) && d.Implies(lanes, wider) })
}

// bound looks among the masks that a mask was narrowed from for one that suits.
func (d *demands) bound(mask *ir.Value, suits func(*ir.Value) bool) *ir.Value {
	const most = 12
	var space [most + 2]*ir.Value
	work := append(space[:0], mask)
	for i := 0; i < len(work) && len(work) <= most; i++ {
		switch x := work[i]; {
		case i > 0 && x.Varying && suits(x):
			return x
		case x.Op == ir.And:
			work = append(work, x.Args...)
		case x.Op == ir.Phi || x.Op == ir.Or:
			work = append(work, x.Args[0])
		}
	}
	return d.all
}

// readUnder is read for an operand that matters only in the lanes of both masks.
func (d *demands) readUnder(v *ir.Value, i int, lanes, guard *ir.Value) {
	// Either mask would do. One that was narrowed from another is likely to be EXEC, which more writes are under.
	if guard.Varying && (lanes == d.all || d.Implies(guard, lanes) || guard.Op == ir.And && !d.Implies(lanes, guard)) {
		lanes = guard
	}
	d.read(v, i, lanes)
}

// read notes that operand i of v matters in the lanes of a mask, after looking through what those lanes do not see.
func (d *demands) read(v *ir.Value, i int, lanes *ir.Value) {
	arg := v.Args[i]
	if !arg.Varying {
		return
	}
	for seen := arg; seen != nil && lanes != d.all; seen = d.visible(arg, lanes) {
		arg = seen
	}
	if arg != v.Args[i] {
		d.shortcuts = append(d.shortcuts, shortcut{&v.Args[i], arg})
	}
	known := d.of[arg.ID]
	switch {
	case known == nil:
	case d.Implies(lanes, known):
		return
	case !d.Implies(known, lanes):
		lanes = d.bound(known, func(wider *ir.Value) bool { return d.Implies(lanes, wider) && d.Implies(known, wider) })
	}
	d.of[arg.ID], d.stale = lanes, d.stale || arg.ID >= d.visiting
}

// visible returns an operand of v that equals v in the lanes of the mask, or nil.
func (d *demands) visible(v, lanes *ir.Value) *ir.Value {
	switch {
	case v.Op == ir.Select && v.Args[0].Varying && d.Implies(lanes, v.Args[0]):
		return v.Args[1]
	case v.Op == ir.And && v.Type == ir.Bool && d.Implies(lanes, v.Args[0]):
		return v.Args[1]
	case v.Op == ir.And && v.Type == ir.Bool && d.Implies(lanes, v.Args[1]):
		return v.Args[0]
	case v.Op == ir.Or && v.Type == ir.Bool: // This is how a mask is written under another.
		for i, x := range v.Args {
			if x.Op == ir.And && (d.excludes(x.Args[0], lanes) || d.excludes(x.Args[1], lanes)) {
				return v.Args[1-i]
			}
		}
	}
	return nil
}

// excludes reports whether x is the complement of a mask that covers the lanes.
func (d *demands) excludes(x, lanes *ir.Value) bool {
	return x.Negated() != nil && d.Implies(lanes, x.Negated())
}
