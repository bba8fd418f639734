package opt

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// dropFlushes removes the flushing of singles and doubles that cannot be denormal. In flush mode that is most sources,
// for they are results that have been flushed already.
func (o *optimizer) dropFlushes() {
	isFlush := func(v value) bool { return v.Op == ir.FFlush && v.Mode().Format != ir.F16 }
	if !slices.ContainsFunc(o.f.Blocks, func(b *ir.Block) bool { return slices.ContainsFunc(b.Values, isFlush) }) {
		return
	}
	denormal := findDenormals(o.f)
	for _, block := range o.f.Blocks {
		block.Values = slices.DeleteFunc(block.Values, func(v value) bool {
			if !isFlush(v) || denormal.has(v.Arg(0)) {
				return false
			}
			o.replace(v, v.Arg(0))
			return true
		})
	}
}

// denormals marks, by their IDs, the values that may be denormal in some lane.
type denormals []bool

// findDenormals starts from none, so that a sum that is carried round a loop stays unmarked.
func findDenormals(f *ir.Func) denormals {
	d := make(denormals, f.NumValues())
	for changed := true; changed; {
		changed = false
		for _, block := range f.Blocks {
			f.Spend(ir.VisitEffort * (len(block.Phis) + len(block.Values)))
			for _, v := range slices.Concat(block.Phis, block.Values) {
				if !d[v.ID] && d.mayGive(v) {
					d[v.ID], changed = true, true
				}
			}
		}
	}
	return d
}

func (d denormals) has(v value) bool {
	switch f := ir.FormatOf(v); v.Op {
	case ir.Const:
		return v.Aux&f.Infinity() == 0 && v.Aux&^f.Sign() != 0
	case ir.Undef:
		return false
	default:
		return v.Block == nil || d[v.ID]
	}
}

func (d denormals) mayGive(v value) bool {
	switch f := ir.FormatOf(v); v.Op {
	case ir.FFlush, ir.FFlushIf:
		return v.Mode().Format != f
	case ir.FRcp, ir.FRsqrt, ir.FExp2, ir.FLog2:
		return v.Mode().Format != ir.F32
	case ir.FSqrt, ir.FFloor, ir.FCeil, ir.FTrunc, ir.FRoundEven,
		ir.F16ToF32, ir.F32ToF64, ir.S32ToF32, ir.U32ToF32, ir.S32ToF64, ir.U32ToF64:
		return false
	case ir.Xor:
		return !v.Arg(1).Is(f.Sign()) || d.has(v.Arg(0))
	case ir.And:
		return !v.Arg(1).Is(f.Sign()-1) || d.has(v.Arg(0))
	case ir.Select:
		return d.has(v.Arg(1)) || d.has(v.Arg(2))
	case ir.Phi, ir.FMin, ir.FMax:
		for i := range v.Args {
			if d.has(v.Arg(i)) {
				return true
			}
		}
		return false
	default:
		return true
	}
}
