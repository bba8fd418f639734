package amd64

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// lowerScalar computes a uniform value in general registers, if there are instructions for that.
func (l *lowering) lowerScalar(v *ir.Value) bool {
	if v.Varying {
		return false
	}
	var def vreg
	switch {
	case v.Op == ir.Select:
		def = l.selectIf(l.condition(v.Args[0]), l.scalar(v.Args[1]), l.scalar(v.Args[2]))
	case comparisons[v.Op] != 0:
		def = l.materialize(l.comparison(v))
	default:
		def = l.scalarOperation(v)
	}
	l.forms[v.ID].scalar = def
	return def != 0
}

var (
	arithmetic  = [ir.NumOps]*x86.Form{ir.Add: x86.ADD, ir.Sub: x86.SUB, ir.And: x86.AND, ir.Or: x86.OR, ir.Xor: x86.XOR}
	bitCounts   = [ir.NumOps]*x86.Form{ir.PopCount: x86.POPCNT, ir.LeadingZeros: x86.LZCNT, ir.TrailingZeros: x86.TZCNT}
	shiftsByImm = [ir.NumOps]*x86.Form{ir.Shl: x86.SHL, ir.Shr: x86.SHR, ir.Sar: x86.SAR}
	shiftsByReg = [ir.NumOps]*x86.Form{ir.Shl: x86.SHLX, ir.Shr: x86.SHRX, ir.Sar: x86.SARX}
	firstWins   = [ir.NumOps]x86.Cond{ir.MinU: x86.Below, ir.MinS: x86.Less, ir.MaxU: x86.Above, ir.MaxS: x86.Greater}
	comparisons = [ir.NumOps]x86.Cond{
		ir.Eq: x86.Equal, ir.Ne: x86.NotEqual, ir.LtU: x86.Below, ir.LeU: x86.BelowOrEqual,
		ir.LtS: x86.Less, ir.LeS: x86.LessOrEqual, ir.Carry: x86.Below,
	}
)

// immediate returns v as an immediate for an instruction of its own width.
func immediate(v *ir.Value) (operand, bool) {
	c, ok := v.Constant()
	if v.Type != ir.I64 {
		return x86.Imm(int32(c)), ok
	}
	return x86.Imm(c), ok && fitsInt32(int64(c))
}

func fitsInt32(n int64) bool { return n >= math.MinInt32 && n <= math.MaxInt32 }

// scalarOperation returns 0 if it cannot compute v.
func (l *lowering) scalarOperation(v *ir.Value) vreg {
	op, t := v.Op, v.Type
	unary := func(emit func(d, x operand)) vreg {
		return l.define(general, func(d operand, in []operand) { emit(d, in[0]) }, l.scalar(v.Args[0])).Reading(1)
	}
	switch {
	case op == ir.ZExt:
		return l.scalar(v.Args[0])
	case op == ir.SExt:
		return unary(func(d, x operand) { l.Emit(x86.MOVSXD, d, x.As(4)) })
	case op == ir.Lo:
		return unary(func(d, x operand) { l.Emit(x86.MOV, d.As(4), x.As(4)) })
	case op == ir.Hi:
		return l.highHalf(l.scalar(v.Args[0]))
	case bitCounts[op] != nil:
		return unary(func(d, x operand) { l.Emit(bitCounts[op], sized(d, t), sized(x, t)) })
	case op == ir.Pack:
		return l.joinBits(l.scalar(v.Args[0]), l.scalar(v.Args[1]), 32)
	case op == ir.MulHiU || op == ir.MulHiS:
		return l.scalarMulHigh(op, l.scalar(v.Args[0]), l.scalar(v.Args[1]))
	case firstWins[op] != 0:
		x, y := l.scalar(v.Args[0]), l.scalar(v.Args[1])
		return l.selectIf(l.compareScalars(firstWins[op], t, x, y), x, y)
	case op != ir.Mul && arithmetic[op] == nil && shiftsByImm[op] == nil:
		return 0
	}
	x := l.scalar(v.Args[0])
	if imm, ok := immediate(v.Args[1]); ok {
		return l.scalarWithImmediate(op, t, x, imm, v.Args[1].Aux)
	}
	return l.scalarBinary(op, t, x, l.scalar(v.Args[1]))
}

func (l *lowering) scalarWithImmediate(op ir.Op, t ir.Type, x vreg, imm operand, c uint64) vreg {
	switch op {
	case ir.Add:
		return l.define(general, func(d operand, in []operand) {
			l.Emit(x86.LEA, sized(d, t), x86.At(in[0], int32(c)))
		}, x).Def
	case ir.Mul:
		return l.define(general, func(d operand, in []operand) {
			l.Emit(x86.IMUL, sized(d, t), sized(in[0], t), imm)
		}, x).Reading(1)
	}
	form := arithmetic[op]
	if form == nil {
		form = shiftsByImm[op]
	}
	return l.define(general, func(d operand, _ []operand) { l.Emit(form, sized(d, t), imm) }, x).Overwriting(1, 0)
}

func (l *lowering) scalarBinary(op ir.Op, t ir.Type, x, y vreg) vreg {
	if form := shiftsByReg[op]; form != nil {
		return l.define(general, func(d operand, in []operand) {
			l.Emit(form, sized(d, t), sized(in[0], t), sized(in[1], t))
		}, x, y).Reading(1)
	}
	form := arithmetic[op]
	if op == ir.Mul {
		form = x86.IMUL
	}
	in := l.define(general, func(d operand, in []operand) {
		other := in[1]
		if in[0] != d {
			other = in[0]
		}
		l.Emit(form, sized(d, t), sized(other, t))
	}, x, y)
	if op.Commutes() {
		return in.Overwriting(0b11, 0b11)
	}
	return in.Overwriting(0b01, 0b10)
}

func (l *lowering) highHalf(x vreg) vreg {
	return l.scalarWithImmediate(ir.Shr, ir.I64, x, x86.Imm(32), 32)
}

// joinBits returns low | high<<shift.
func (l *lowering) joinBits(low, high vreg, shift int) vreg {
	return l.scalarBinary(ir.Or, ir.I64, l.scalarWithImmediate(ir.Shl, ir.I64, high, x86.Imm(shift), 0), low)
}

func (l *lowering) scalarMulHigh(op ir.Op, x, y vreg) vreg {
	extend := func(d, from operand) { l.Emit(x86.MOV, d.As(4), from.As(4)) }
	if op == ir.MulHiS {
		extend = func(d, from operand) { l.Emit(x86.MOVSXD, d, from.As(4)) }
	}
	return l.define(general, func(d operand, in []operand) {
		extend(x86.RAX, in[1])
		extend(d, in[0])
		l.Emit(x86.IMUL, d, x86.RAX)
		l.Emit(x86.SHR, d, x86.Imm(32))
	}, x, y).Reading(0b11)
}

// test is a way to get a uniform Bool into the flags. Each user repeats it, so flags never outlive an instruction.
type test struct {
	uses   []vreg
	memory jit.UseSet
	emit   func(in []operand)
	holds  x86.Cond
}

func (l *lowering) condition(v *ir.Value) test {
	if v.Block != nil && v.Block.Index == l.block.Index {
		switch {
		case comparisons[v.Op] != 0:
			return l.comparison(v)
		case v.Op == ir.Any:
			return l.anyLane(v.Args[0])
		case v.Negated() != nil:
			t := l.condition(v.Negated())
			t.holds = t.holds.Not()
			return t
		}
	}
	return test{[]vreg{l.scalar(v)}, 1, func(in []operand) { l.Emit(x86.CMP, in[0].As(4), x86.Imm(0)) }, x86.NotEqual}
}

func (l *lowering) comparison(v *ir.Value) test {
	t, holds, x := v.Args[0].Type, comparisons[v.Op], l.scalar(v.Args[0])
	if v.Op == ir.Carry {
		return test{[]vreg{x, l.scalar(v.Args[1])}, 0b11, func(in []operand) {
			l.Emit(x86.MOV, x86.EAX, in[0].As(4))
			l.Emit(x86.ADD, x86.EAX, in[1].As(4))
		}, holds}
	}
	if imm, ok := immediate(v.Args[1]); ok {
		return test{[]vreg{x}, 1, func(in []operand) { l.Emit(x86.CMP, sized(in[0], t), imm) }, holds}
	}
	return l.compareScalars(holds, t, x, l.scalar(v.Args[1]))
}

func (l *lowering) compareScalars(holds x86.Cond, t ir.Type, x, y vreg) test {
	return test{[]vreg{x, y}, 0b11, func(in []operand) { l.Emit(x86.CMP, sized(in[0], t), sized(in[1], t)) }, holds}
}

func (l *lowering) materialize(t test) vreg {
	return l.define(general, func(d operand, in []operand) {
		t.emit(in)
		l.Emit(x86.SET[t.holds], x86.RAX.As(1))
		l.Emit(x86.MOVZXB, d.As(4), x86.RAX.As(1))
	}, t.uses...).Reading(t.memory)
}

func (l *lowering) selectIf(t test, then, otherwise vreg) vreg {
	return l.define(general, func(d operand, in []operand) {
		t.emit(in[2:])
		if d == in[0] {
			l.Emit(x86.CMOV[t.holds.Not()], d, in[1])
			return
		}
		l.move(general, d, in[1])
		l.Emit(x86.CMOV[t.holds], d, in[0])
	}, append([]vreg{then, otherwise}, t.uses...)...).Reading(0b11 | t.memory<<2)
}
