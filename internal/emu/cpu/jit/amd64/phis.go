package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// registersOf returns the classes of the registers that hold a part of a type.
func (l *lowering) registersOf(t ir.Type) []class {
	switch t {
	case ir.Bool:
		return []class{l.maskClass}
	case ir.I64:
		return []class{vector, vector}
	}
	return []class{vector}
}

func (l *lowering) definePhi(v *ir.Value) {
	l.forms[v.ID].lowered = true
	define := func(c class) vreg {
		l.f.Spend(instEffort + phiOperandEffort*len(v.Args))
		return l.code.NewPhi(c, l.block)
	}
	if !v.Varying {
		l.forms[v.ID].scalar = define(general)
		return
	}
	f := &l.forms[v.ID]
	if f.asBits {
		f.ballot = define(general)
		return
	}
	if f.quad != nil {
		for c := l.copies[*f.quad]; v == f.quad[0] && len(c.records) < l.parts; {
			c.records = append(c.records, [4]vreg{define(vector), define(vector), define(vector), define(vector)})
		}
		return
	}
	if f.isArray {
		for i := range l.registersOf(v.Type) {
			f.arrays[i] = define(jit.Array)
		}
		return
	}
	l.setParts(v, func(int) (p part) {
		for i, c := range l.registersOf(v.Type) {
			p[i] = define(c)
		}
		return p
	})
}

// connectPhis gives the phis of a block their operands, in the order in which definePhi made them.
func (l *lowering) connectPhis(b *ir.Block) {
	phis := l.code.Blocks[b.Index].Phis
	for i, pred := range b.Preds {
		l.block = l.code.Blocks[pred.Index]
		next := 0
		connect := func(arg vreg) {
			phis[next].Args = append(phis[next].Args, arg)
			next++
		}
		for _, v := range b.Phis {
			if !v.Varying {
				connect(l.scalar(v.Args[i]))
				continue
			}
			if l.forms[v.ID].asBits {
				connect(l.ballot(v.Args[i]))
				continue
			}
			if q := l.forms[v.ID].quad; q != nil {
				for n := 0; n < l.parts && v == q[0]; n++ {
					for _, record := range l.quadRecords(q.operand(i), n) {
						connect(record)
					}
				}
				continue
			}
			isArray := l.forms[v.ID].isArray
			for n := 0; n < l.parts && (n == 0 || !isArray); n++ {
				var p part
				switch {
				case v.Args[i].Op == ir.Undef:
				case isArray:
					p = l.arrays(v.Args[i])
				default:
					p = l.part(v.Args[i], n)
				}
				for j := range l.registersOf(v.Type) {
					connect(p[j])
				}
			}
		}
	}
}
