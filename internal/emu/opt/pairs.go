package opt

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// fusePairs turns two phis that are packed together into one of 64 bits, so that doubles, pointers and wide masks
// cross blocks whole.
func (o *optimizer) fusePairs() {
	o.Forget()
	var packs []*ir.Value
	for _, block := range o.f.Blocks {
		for _, v := range block.Values {
			if v.Op == ir.Pack {
				packs = append(packs, v)
			}
		}
	}
	for len(packs) > 0 {
		pack := packs[len(packs)-1]
		packs = packs[:len(packs)-1]
		lo, hi := pack.Arg(0), pack.Arg(1)
		if lo.Op == ir.Phi && hi.Op == ir.Phi && lo != hi && lo.Block == hi.Block && lo.Varying == hi.Varying {
			packs = append(packs, o.fusePair(lo, hi)...)
		}
	}
}

// fusePair returns the packs that feed the new phi.
func (o *optimizer) fusePair(lo, hi *ir.Value) (packs []*ir.Value) {
	block := lo.Block
	phi := o.f.NewPhi(block, ir.I64)
	phi.Varying = lo.Varying
	halves := []*ir.Value{o.f.NewValue(ir.Lo, ir.I32, 0, phi), o.f.NewValue(ir.Hi, ir.I32, 0, phi)}
	halves[0].Block, halves[1].Block = block, block
	o.f.Spend(len(block.Values))
	block.Values = slices.Insert(block.Values, 0, halves...)
	o.replace(lo, halves[0])
	o.replace(hi, halves[1])
	var args []*ir.Value
	for i, pred := range block.Preds {
		o.Enter(pred)
		start := len(pred.Values)
		args = append(args, o.Op(ir.Pack, lo.Arg(i), hi.Arg(i)))
		for _, v := range pred.Values[start:] {
			if v.Op == ir.Pack {
				packs = append(packs, v)
			}
		}
	}
	phi.Args = args
	return packs
}
