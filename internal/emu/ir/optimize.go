package ir

import "slices"

// maxRounds bounds compile time. Rounds enable each other, but real kernels settle in fewer.
const maxRounds, settlingRounds = 10, 1

// Optimize simplifies f. It never moves, merges or drops a memory access that has an active lane.
func Optimize(f *Func) {
	o := optimizer{Builder: Builder{f: f}}
	if o.settle(); o.coalesceLoads() { // Only now is it known which addresses are uniform anyway.
		o.settle()
	}
	f.markLoadsBeforeAtomics()
	f.spendOnLoops()
}

func (o *optimizer) settle() {
	f := o.f
	for round := range maxRounds {
		o.changed = false
		o.dropTrivialPhis()
		o.rebuild()
		o.foldBranches()
		o.dropTrivialPhis()
		o.simplifyLoopMasks()
		f.sweep()
		f.findUniform()
		// The rest wait until the masks have settled, and the packs whose high half nobody reads are gone.
		if o.changed && round < settlingRounds {
			continue
		}
		if f.dropHiddenLanes() {
			o.changed = true
		} else {
			o.fusePairs()
		}
		if !o.changed {
			return
		}
		f.sweep()
		f.findUniform()
	}
}

type optimizer struct {
	Builder
	changed bool
}

func (o *optimizer) replace(v, with *Value) {
	v.forward, o.changed = with, true
}

// dropTrivialPhis replaces each phi that merges one value with itself.
func (o *optimizer) dropTrivialPhis() {
	for again := true; again; {
		again = false
		o.f.Spend(StepEffort * len(o.f.Blocks))
		for _, block := range o.f.Blocks {
			block.Phis = slices.DeleteFunc(block.Phis, func(phi *Value) bool {
				only := o.onlyOperand(phi)
				if only != nil {
					o.replace(phi, only)
					again = true
				}
				return only != nil
			})
		}
	}
}

func (o *optimizer) onlyOperand(phi *Value) *Value {
	var only *Value
	undefined := false
	o.f.Spend(StepEffort * (1 + len(phi.Args)))
	for i := range phi.Args {
		switch arg := phi.arg(i); {
		case arg == phi || arg == only:
		case arg.Op == Undef:
			undefined = true
		case only != nil:
			return nil
		default:
			only = arg
		}
	}
	switch {
	case only == nil:
		return o.Undef(phi.Type)
	case undefined && !only.availableAt(phi.Block):
		return nil
	}
	return only
}

// availableAt reports whether v has been computed on every path to the start of the block.
func (v *Value) availableAt(block *Block) bool {
	return v.Block == nil || v.Block != block && v.Block.dominates(block)
}

// rebuild passes every value through the builder again, which simplifies it and merges it with its equals.
func (o *optimizer) rebuild() {
	o.forget()
	var promoted []promotion
	for _, block := range o.f.Blocks {
		o.block = block
		values := block.Values
		block.Values = make([]*Value, 0, len(values))
		promoted = o.promoteMasks(promoted)
		for _, v := range values {
			v.Varying = v.varies()
			if v.Op.has(effect | ordered) {
				o.keepEffect(v)
			} else if same := o.add(v); same != v {
				o.replace(v, same)
			}
		}
		block.dropOverwrittenElements()
	}
	o.completeMasks(promoted)
}

// keepEffect keeps an operation that has an effect, unless it can have none.
func (o *optimizer) keepEffect(v *Value) {
	switch v.Op {
	case Load, Store, Atomic:
		if v.arg(1).Is(0) {
			o.replace(v, o.Undef(v.Type))
			return
		}
	case StoreElement:
		if v.arg(0).Op == Undef {
			return
		}
	case WriteReg:
		if arg := v.arg(0); arg.Op == Undef || arg.Op == ReadReg && arg.Aux == v.Aux {
			return
		}
	}
	o.place(v)
}

func (o *optimizer) foldBranches() {
	folded := false
	for _, block := range o.f.Blocks {
		if block.Exit != If {
			continue
		}
		block.Control = block.Control.resolved()
		if x := block.Control.Negated(); x != nil {
			block.Control = x
			slices.Reverse(block.Succs)
		}
		for i, succ := range block.Succs { // Along an edge, the condition is known.
			at := block.PredIndex(succ)
			o.f.Spend(at)
			for _, phi := range succ.Phis {
				if phi.arg(at) == block.Control && block.Control.Op != Const {
					phi.Args[at], o.changed = o.Bool(i == 0), true
				}
			}
		}
		if c := block.Control; c.Op == Const || c.Op == Undef {
			o.f.removeEdge(block, int(c.Aux))
			block.Exit, block.Control, folded = Goto, nil, true
		}
	}
	if folded {
		o.f.order()
	}
	if slices.ContainsFunc(o.f.Blocks, func(b *Block) bool { return b.Exit == Goto && len(b.Succs[0].Preds) == 1 }) {
		o.f.joinChains()
		o.f.order()
		folded = true
	}
	o.changed = o.changed || folded
}

// sweep brings all operands up to date, counts uses, drops the values that no effect depends on, and numbers the rest
// in program order.
func (f *Func) sweep() {
	live := make([]bool, f.numValues)
	var work []*Value
	use := func(v *Value) {
		if !live[v.ID] {
			live[v.ID], v.uses = true, 0
			work = append(work, v)
		}
		v.uses++
	}
	for _, block := range f.Blocks {
		for _, v := range block.Values {
			if v.Op.has(effect) {
				use(v)
				v.uses--
			}
		}
		if block.Control != nil {
			block.Control = block.Control.resolved()
			use(block.Control)
		}
	}
	for len(work) > 0 {
		v := work[len(work)-1]
		work = work[:len(work)-1]
		f.Spend(visitEffort + StepEffort*len(v.Args))
		for i := range v.Args {
			use(v.arg(i))
		}
	}
	dead := func(v *Value) bool { return !live[v.ID] }
	for _, block := range f.Blocks {
		block.Phis = slices.DeleteFunc(block.Phis, dead)
		block.Values = slices.DeleteFunc(block.Values, dead)
	}
	f.renumber()
}

// renumber keeps the tables that are indexed by ID small.
func (f *Func) renumber() {
	f.numValues, f.unused, f.demanded = 0, nil, nil
	number := func(values []*Value) {
		for _, v := range values {
			v.ID = f.numValues
			f.numValues++
		}
	}
	number(f.floating)
	for _, block := range f.Blocks {
		number(block.Phis)
		number(block.Values)
	}
}

// findUniform takes every phi for uniform until something varying reaches it.
func (f *Func) findUniform() {
	for _, block := range f.Blocks {
		for _, v := range block.Phis {
			v.Varying = false
		}
		for _, v := range block.Values {
			v.Varying = false
		}
	}
	for first, again := true, true; again; first = false {
		again = first
		for _, block := range f.Blocks {
			f.Spend(StepEffort * block.size())
			for _, v := range block.Phis {
				if !v.Varying && v.varies() {
					v.Varying, again = true, true
				}
			}
			for _, v := range block.Values {
				v.Varying = v.Varying || v.varies()
			}
		}
	}
}

// fusePairs turns two phis that are packed together into one of 64 bits, so that doubles, pointers and wide masks
// cross blocks whole.
func (o *optimizer) fusePairs() {
	o.forget()
	var packs []*Value
	for _, block := range o.f.Blocks {
		for _, v := range block.Values {
			if v.Op == Pack {
				packs = append(packs, v)
			}
		}
	}
	for len(packs) > 0 {
		pack := packs[len(packs)-1]
		packs = packs[:len(packs)-1]
		lo, hi := pack.arg(0), pack.arg(1)
		if lo.Op == Phi && hi.Op == Phi && lo != hi && lo.Block == hi.Block && lo.Varying == hi.Varying {
			packs = append(packs, o.fusePair(lo, hi)...)
		}
	}
}

// fusePair returns the packs that feed the new phi.
func (o *optimizer) fusePair(lo, hi *Value) (packs []*Value) {
	block := lo.Block
	phi := o.newPhi(block, I64)
	phi.Varying = lo.Varying
	halves := []*Value{o.f.newValue(Lo, I32, 0, phi), o.f.newValue(Hi, I32, 0, phi)}
	halves[0].Block, halves[1].Block = block, block
	o.f.Spend(len(block.Values))
	block.Values = slices.Insert(block.Values, 0, halves...)
	o.replace(lo, halves[0])
	o.replace(hi, halves[1])
	var args []*Value
	for i, pred := range block.Preds {
		o.block = pred
		start := len(pred.Values)
		args = append(args, o.Op(Pack, lo.arg(i), hi.arg(i)))
		for _, v := range pred.Values[start:] {
			if v.Op == Pack {
				packs = append(packs, v)
			}
		}
	}
	phi.Args = args
	return packs
}
