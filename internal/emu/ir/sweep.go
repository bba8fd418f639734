package ir

import "slices"

// Sweep brings all operands up to date, counts uses, drops the values that no effect depends on, and numbers the rest
// in program order.
func (f *Func) Sweep() {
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
			block.Control = block.Control.Resolved()
			use(block.Control)
		}
	}
	for len(work) > 0 {
		v := work[len(work)-1]
		work = work[:len(work)-1]
		f.Spend(VisitEffort + StepEffort*len(v.Args))
		for i := range v.Args {
			use(v.Arg(i))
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
	f.numValues, f.unused, f.Demand = 0, nil, nil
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

// FindUniform takes every phi for uniform until something varying reaches it.
func (f *Func) FindUniform() {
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
			f.Spend(StepEffort * block.Size())
			for _, v := range block.Phis {
				if !v.Varying && v.Varies() {
					v.Varying, again = true, true
				}
			}
			for _, v := range block.Values {
				v.Varying = v.Varying || v.Varies()
			}
		}
	}
}

// Demanded returns a varying mask, computed before v, outside which nobody reads v. It is nil if none is known.
func (f *Func) Demanded(v *Value) *Value {
	if int(v.ID) >= len(f.Demand) {
		return nil
	}
	mask := f.Demand[v.ID]
	if mask == nil || mask.Block == nil || !mask.Varying || mask.ID >= v.ID || !mask.Block.Dominates(v.Block) {
		return nil
	}
	return mask
}
