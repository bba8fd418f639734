package ir

import "slices"

// Machine code keeps lane masks in scalar registers and writes vector registers under EXEC. The passes here undo
// both: masks become Bool values, and the old contents of inactive lanes are dropped where nothing can see them.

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
func within(x, y *Value) bool {
	proof := inclusion{fuel: 64}
	return proof.holds(x, y)
}

type inclusion struct {
	fuel    int
	assumed []assumption // phis under proof, by induction over their loops
}

type assumption struct{ phi, bound *Value }

func (p *inclusion) holds(x, y *Value) bool {
	if x == y || x.Is(0) || y.Is(1) {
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

// demands records, for each value, a mask that covers the lanes in which somebody reads it.
type demands struct {
	of       []*Value // by ID; nil while no use is known
	position []int32  // by ID, in program order
	all      *Value
	changed  bool
}

// dropHiddenLanes works backwards from the effects. Where an operand matters only in the lanes of a mask and was
// written under a mask that covers those, it is read from before the merge with the register's old contents.
func (f *Func) dropHiddenLanes() (changed bool) {
	all := (&Builder{f: f}).Bool(true)
	d := demands{of: make([]*Value, f.numValues), position: make([]int32, f.numValues), all: all}
	position := int32(0)
	for _, block := range f.Blocks {
		position++
		for _, phi := range block.Phis {
			d.position[phi.ID] = position
			for i, pred := range block.Preds {
				if pred.Index >= block.Index {
					d.of[phi.Args[i].ID] = all
				}
			}
		}
		for _, v := range block.Values {
			position++
			d.position[v.ID] = position
		}
	}
	for _, block := range slices.Backward(f.Blocks) {
		for _, v := range slices.Backward(block.Values) {
			d.visit(v)
		}
		for _, phi := range block.Phis {
			for i, pred := range block.Preds {
				if pred.Index < block.Index && d.of[phi.ID] != nil {
					d.read(phi, i, d.of[phi.ID])
				}
			}
		}
	}
	return d.changed
}

func (d *demands) visit(v *Value) {
	lanes := d.of[v.ID]
	switch {
	case v.Access() != nil:
		d.read(v, 1, d.all)
		for i := range v.Args {
			if i != 1 {
				d.read(v, i, v.Args[1])
			}
		}
	case v.Op.has(crossLanes) || !v.Varying:
		for i := range v.Args {
			d.read(v, i, d.all)
		}
	case lanes == nil:
	case v.Op == Select:
		d.read(v, 0, lanes)
		d.readUnder(v, 1, lanes, v.Args[0])
		d.read(v, 2, lanes)
	case v.Op == And && v.Type == Bool:
		// A comparison is made after the mask that it is combined with.
		first := int(bit(d.position[v.Args[1].ID] < d.position[v.Args[0].ID]))
		d.read(v, first, lanes)
		d.readUnder(v, 1-first, lanes, v.Args[first])
	default:
		for i := range v.Args {
			d.read(v, i, lanes)
		}
	}
}

// readUnder is read for an operand that matters only in the lanes of both masks.
func (d *demands) readUnder(v *Value, i int, lanes, guard *Value) {
	if guard.Varying && (lanes == d.all || within(guard, lanes)) {
		lanes = guard
	}
	d.read(v, i, lanes)
}

// read notes that operand i of v matters in the lanes of a mask, after looking through what those lanes do not see.
func (d *demands) read(v *Value, i int, lanes *Value) {
	arg := v.Args[i]
	if !arg.Varying {
		return
	}
	for lanes != d.all {
		seen := visible(arg, lanes)
		if seen == nil {
			break
		}
		arg, v.Args[i], d.changed = seen, seen, true
	}
	switch known := d.of[arg.ID]; {
	case known == nil || within(known, lanes):
		d.of[arg.ID] = lanes
	case !within(lanes, known):
		d.of[arg.ID] = d.all
	}
}

// visible returns an operand of v that equals v in the lanes of the mask, or nil.
func visible(v, lanes *Value) *Value {
	switch {
	case v.Op == Select && v.Args[0].Varying && within(lanes, v.Args[0]):
		return v.Args[1]
	case v.Op == And && v.Type == Bool && within(lanes, v.Args[0]):
		return v.Args[1]
	case v.Op == And && v.Type == Bool && within(lanes, v.Args[1]):
		return v.Args[0]
	}
	return nil
}
