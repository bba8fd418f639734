package opt

import (
	"math/bits"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// deepestFusion is the most terms that fused products give each sum. More would outgrow a processor's first cache.
const deepestFusion = 32

// fuseProducts joins matrix products of which each adds to the result of the last, so that an engine moves the sums
// once. The joint product takes the place of the last.
func (o *optimizer) fuseProducts() {
	// A product must not move into a loop, or out of one.
	stretch, fused := make([]int, len(o.f.Blocks)), map[*ir.Value]bool{}
	for i, block := range o.f.Blocks[1:] {
		stretch[i+1] = stretch[i]
		if slices.ContainsFunc(block.Preds, func(pred *ir.Block) bool { return pred.Index > i }) ||
			slices.ContainsFunc(o.f.Blocks[i].Succs, func(succ *ir.Block) bool { return succ.Index <= i }) {
			stretch[i+1]++
		}
	}
	for _, block := range slices.Backward(o.f.Blocks) {
		for _, v := range slices.Backward(block.Values) {
			if v.Op != ir.Product || fused[v] || !o.canFuse(v.Matrix()) {
				continue
			}
			m, chain := v.Matrix(), []*ir.Value{v}
			n := m.Operands(o.f.Lanes)
			for len(chain) < min(1<<ir.MostFused, deepestFusion/m.K) {
				earlier := onlySource(chain[0], n.C)
				if earlier == nil || stretch[earlier.Block.Index] != stretch[block.Index] {
					break
				}
				chain = slices.Insert(chain, 0, earlier)
			}
			m.Fused = bits.Len(uint(len(chain))) - 1
			chain = chain[len(chain)-1<<m.Fused:]
			var a, b []*ir.Value
			for _, p := range chain {
				a, b, fused[p] = append(a, p.Args[n.C:][:n.A]...), append(b, p.Args[n.C+n.A:]...), true
			}
			v.SetMatrix(m, slices.Concat(chain[0].Args[:n.C], a, b))
			o.changed = o.changed || m.Fused > 0
		}
	}
	if o.changed {
		o.sweep()
	}
}

// canFuse is for products whose factors fill their words.
func (o *optimizer) canFuse(m ir.Matrix) bool {
	return !m.Sparse && !m.Scaled && m.Size*m.Blocks*m.K*int(min(m.A.Width(), m.B.Width())) >= 32*o.f.Lanes
}

// onlySource returns the product of the same kind whose results are the sums of v, and are nothing else's.
func onlySource(v *ir.Value, sums int) *ir.Value {
	if v.Args[0].Op != ir.Extract {
		return nil
	}
	source := v.Args[0].Args[0]
	if source.Op != ir.Product || source.Aux != v.Aux || source.Uses() != sums {
		return nil
	}
	for i, c := range v.Args[:sums] {
		if c.Op != ir.Extract || c.Args[0] != source || int(c.Aux) != i || c.Uses() != 1 {
			return nil
		}
	}
	return source
}
