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
				if only == nil {
					only = o.operandOfBothPaths(phi)
				}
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

// operandOfBothPaths serves an if-else whose sides compute the same. The first side writes it under its mask. The
// second is skipped only if its own is empty, and then the first has written all lanes.
func (o *optimizer) operandOfBothPaths(phi *ir.Value) *ir.Value {
	for i, pred := range phi.Block.Preds {
		if len(phi.Args) != 2 || pred.Exit != ir.If || pred.Succs[1] != phi.Block || pred.Control.Resolved().Op != ir.Any {
			continue
		}
		merged, other, empty := phi.Arg(i), phi.Arg(1-i), pred.Control.Resolved().Arg(0)
		if merged.Op == ir.Select && other.AvailableAt(phi.Block) &&
			(merged.Arg(1) == other && empty.Negated() == merged.Arg(0) ||
				merged.Arg(2) == other && o.f.Implies(merged.Arg(0), empty)) {
			return other
		}
	}
	return nil
}
