package opt

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// markLoadsBeforeAtomics sets ir.Access.BeforeAtomic on each load whose address a later compare-and-swap uses.
func (o *optimizer) markLoadsBeforeAtomics() {
	swapped := map[*ir.Value]bool{}
	for _, block := range slices.Backward(o.f.Blocks) {
		for _, v := range slices.Backward(block.Values) {
			switch a := v.Access(); {
			case a == nil || a.Size != 4:
			case a.Atomic == ir.AtomicCompareSwap:
				swapped[v.Args[0]] = true
			case v.Op == ir.Load:
				a.BeforeAtomic = swapped[v.Args[0]]
			}
		}
	}
}
