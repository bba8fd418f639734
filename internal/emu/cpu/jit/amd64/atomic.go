package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

var (
	atomicArithmetic = map[ir.AtomicOp]*x86.Form{
		ir.AtomicAdd: x86.ADD, ir.AtomicAnd: x86.AND, ir.AtomicOr: x86.OR, ir.AtomicXor: x86.XOR,
	}
	oldValueWins = map[ir.AtomicOp]x86.Cond{
		ir.AtomicMinU: x86.Below, ir.AtomicMinS: x86.Less, ir.AtomicMaxU: x86.Above, ir.AtomicMaxS: x86.Greater,
	}
)

func leftToGo(op ir.AtomicOp) bool { return op > ir.AtomicFAdd }

// update performs an atomic. A group stays on one thread, so in its shared memory plain instructions do.
func (g *generator) update(k routineKey, memory operand) {
	old, updated, record := x86.RAX.As(k.size), x86.RDX.As(k.size), g.record(stagedData, k.size)
	lock := func() {
		if k.space != ir.Shared {
			g.Lock()
		}
	}
	switch form := atomicArithmetic[k.atomic]; {
	case leftToGo(k.atomic):
		return
	case form != nil && !k.returns:
		g.Emit(x86.MOV, old, record)
		lock()
		g.Emit(form, memory, old)
		return
	case k.atomic == ir.AtomicAdd:
		g.Emit(x86.MOV, old, record)
		lock()
		g.Emit(x86.XADD, memory, old)
	case k.atomic == ir.AtomicCompareSwap:
		g.Emit(x86.MOV, old, g.record(stagedExpected, k.size))
		g.Emit(x86.MOV, updated, record)
		lock()
		g.Emit(x86.CMPXCHG, memory, updated)
	default:
		g.Emit(x86.MOV, old, memory)
		retry := g.Here()
		g.Emit(x86.MOV, updated, record)
		g.combineAtomically(k, updated, old)
		if k.space == ir.Shared {
			g.Emit(x86.MOV, memory, updated)
		} else {
			g.Lock()
			g.Emit(x86.CMPXCHG, memory, updated)
			g.JumpIf(x86.NotEqual, retry)
		}
	}
	g.Emit(x86.MOV, record, old)
}

// combineAtomically turns an atomic's operand into the new value.
func (g *generator) combineAtomically(k routineKey, operand, old operand) {
	if form := atomicArithmetic[k.atomic]; form != nil {
		g.Emit(form, operand, old)
	} else if wins, ok := oldValueWins[k.atomic]; ok {
		g.Emit(x86.CMP, old, operand)
		g.Emit(x86.CMOV[wins], operand, old)
	} else if k.atomic == ir.AtomicFAdd {
		x, y := g.scratch(0).As(16), g.scratch(1).As(16)
		g.Emit(x86.VMOVD, x, old)
		g.Emit(x86.VMOVD, y, operand)
		g.Emit(x86.VADD[k.size/8], x, x, y)
		g.Emit(x86.VMOVDTo, operand, x)
	}
}
