package opt

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// dropTrivialPhis replaces each phi that merges one value with itself.
func (o *optimizer) dropTrivialPhis() {
	for again := true; again; {
		again = false
		o.f.Spend(ir.StepEffort * len(o.f.Blocks))
		for _, block := range o.f.Blocks {
			block.Phis = slices.DeleteFunc(block.Phis, func(phi *ir.Value) bool {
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

func (o *optimizer) onlyOperand(phi *ir.Value) *ir.Value {
	var only *ir.Value
	undefined := false
	o.f.Spend(ir.StepEffort * (1 + len(phi.Args)))
	for i := range phi.Args {
		switch arg := phi.Arg(i); {
		case arg == phi || arg == only:
		case arg.Op == ir.Undef:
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
	case undefined && !only.AvailableAt(phi.Block):
		return nil
	}
	return only
}
