package opt

import "github.com/doorbell/doorbell/internal/emu/ir"

// uniformCoordinates reads from the first lane the coordinates that all lanes of a wave share, such as the row in a
// wide group. What is computed from them is then uniform.
func (o *optimizer) uniformCoordinates() {
	o.Forget()
	for _, block := range o.f.Blocks {
		o.Enter(block)
		values := block.Values
		block.Values = make([]*ir.Value, 0, len(values))
		for _, v := range values {
			if o.Append(v); v.Op == ir.WorkItem && o.f.Shape[v.Aux] != 0 && o.laneCoordinates(v).Is(0) {
				first := o.Op(ir.ReadLane, o.Append(o.f.NewValue(v.Op, v.Type, v.Aux)), o.I32(0))
				o.replace(v, o.Imm(ir.And, first, uint64(o.f.Shape[v.Aux])-1))
			}
		}
	}
	if o.changed {
		o.sweep()
	}
}

// lanesPerStep returns how many lanes in a row have the same coordinate.
func (o *optimizer) lanesPerStep(workItem *ir.Value) uint64 {
	lanes := uint64(1)
	for _, earlier := range o.f.Shape[:workItem.Aux] {
		lanes = min(lanes*uint64(earlier), uint64(o.f.Lanes))
	}
	return lanes
}

// laneCoordinates returns by how much each lane's coordinate exceeds the first lane's.
func (o *optimizer) laneCoordinates(workItem *ir.Value) *ir.Value {
	inner, side := o.lanesPerStep(workItem), uint64(o.f.Shape[workItem.Aux])
	return o.Table(ir.I32, func(lane int) uint64 { return uint64(lane) / inner % side })
}
