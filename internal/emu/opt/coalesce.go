package opt

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// coalesceLoads gives the lanes of a coherent load that share the first active lane's address that lane's value. A card
// reads such an address once. Compilers count on it: to them a load from a uniform address is uniform, even if it is
// atomic. Engines read lane by lane or part by part, and another worker may store in between.
func (o *optimizer) coalesceLoads() {
	o.Forget()
	for _, block := range o.f.Blocks {
		values := block.Values
		o.Enter(block)
		block.Values = make([]*ir.Value, 0, len(values))
		for _, v := range values {
			if !v.IsLoaded() || !v.Args[0].Varying || !v.Args[0].Access().SeesOthers() {
				o.Append(v)
				continue
			}
			load := v.Args[0]
			word := o.Append(o.f.NewValue(ir.Extract, ir.I32, v.Aux, load))
			first, same := o.lanesAtFirstAddress(load)
			o.replace(v, o.Op(ir.Select, same, o.Op(ir.ReadLane, word, first), word))
		}
	}
}

func (o *optimizer) lanesAtFirstAddress(load *ir.Value) (first, same *ir.Value) {
	address, mask := load.Arg(0), load.Arg(1)
	if first = o.Op(ir.TrailingZeros, o.Op(ir.Ballot, mask)); first.Type == ir.I64 {
		first = o.Op(ir.Lo, first)
	}
	same = o.Bool(true)
	if load.Access().Space == ir.Flat { // Each lane has private memory of its own.
		same = o.Imm(ir.Ne, o.Op(ir.Hi, address), ir.PrivateAperture)
	}
	for _, half := range []ir.Op{ir.Lo, ir.Hi} {
		// Without the select, the address would count as read in inactive lanes.
		word := o.Op(ir.Select, mask, o.Op(half, address), o.I32(0))
		same = o.Op(ir.And, same, o.Op(ir.Eq, word, o.Op(ir.ReadLane, word, first)))
	}
	return first, same
}
