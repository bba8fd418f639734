package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// This file gives each value in the form that a user wants: as a scalar, as parts, or in all lanes of a vector.

// literal returns a register for a constant in memory. The allocator loads it where it has to.
func (l *lowering) literal(c class, home operand) vreg {
	key := home.Key()<<2 | uint64(c)
	v, ok := l.literals[key]
	if !ok {
		v, l.homes = l.code.NewConstant(c, len(l.homes)), append(l.homes, home)
		l.literals[key] = v
	}
	return v
}

func (l *lowering) scalarLiteral(c uint64) vreg {
	return l.literal(general, l.quadword(c))
}

func (l *lowering) vectorLiteral(t ir.Type, c uint64) vreg {
	v, ok := l.repeats[width(t)][c]
	if !ok {
		v = l.literal(vector, l.elements(t, func(int) uint64 { return c }))
		l.repeats[width(t)][c] = v
	}
	return v
}

// partLiteral returns a constant part, given its lanes.
func (l *lowering) partLiteral(t ir.Type, lane func(i int) uint64) part {
	switch t {
	case ir.Bool:
		set := uint64(0)
		for i := range l.partLanes() {
			set |= lane(i) << i
		}
		return part{l.literal(l.maskClass, l.isa.constantMask(set))}
	case ir.I64:
		high := func(i int) uint64 { return lane(i + l.partLanes()/2) }
		return part{l.literal(vector, l.elements(t, lane)), l.literal(vector, l.elements(t, high))}
	}
	return part{l.literal(vector, l.elements(t, lane))}
}

func (l *lowering) repeated(t ir.Type, c uint64) part {
	if t == ir.Bool {
		return l.partLiteral(t, func(int) uint64 { return c })
	}
	return everyVector(t, l.vectorLiteral(t, c))
}

// everyVector returns the part whose vectors are all v.
func everyVector(t ir.Type, v vreg) part {
	if t == ir.I64 {
		return part{v, v}
	}
	return part{v}
}

func (l *lowering) setParts(v *ir.Value, compute func(n int) part) {
	l.forms[v.ID].registers = l.formsOf(v.Type, v.Varying, compute)
}

// formsOf computes each part of a value. For a uniform one, the first is enough.
func (l *lowering) formsOf(t ir.Type, varying bool, compute func(n int) part) registers {
	if !varying {
		p := compute(0)
		return registers{splat: p, scalar: l.firstLane(t, p)}
	}
	parts := make([]part, l.parts)
	for n := range l.eachPart {
		parts[n] = compute(n)
	}
	return registers{parts: parts}
}

// eachPart counts the parts, and marks the instructions of each as its own. A run has only one.
func (l *lowering) eachPart(yield func(n int) bool) {
	defer l.workOn(l.working)
	for n := range l.parts {
		if l.workOn(int8(n + 1)); !yield(n) || l.rolling != nil {
			return
		}
	}
}

func (l *lowering) workOn(part int8) { l.working = part }

// scalar returns a uniform value in a general register.
func (l *lowering) scalar(v *ir.Value) vreg {
	if v.Varying {
		panic("BUG: a scalar operand varies between lanes")
	}
	if v.Block == nil {
		return l.scalarLiteral(v.Aux)
	}
	return l.forms[v.ID].scalar
}

// part returns part n of any value.
func (l *lowering) part(v *ir.Value, n int) part {
	f := &l.forms[v.ID]
	switch {
	case l.rolling != nil && v.Varying:
		return l.rolledPart(v)
	case f.parts != nil && (f.partsIn == nil || f.partsIn == l.block):
		return f.parts[n]
	case f.asBits:
		defer l.allow(l.allow(jit.Lazy))
		f.parts, f.partsIn = l.formsOf(v.Type, true, func(n int) part { return l.maskOfPart(f.ballot, n) }).parts, l.block
		return f.parts[n]
	case v.Varying && v.Block != nil:
		f.parts, f.partsIn = l.formsOf(v.Type, true, func(n int) part {
			return l.fromArrays(v.Type, f.arrays, func(array operand) operand { return array.Plus(n * l.vectorSize) })
		}).parts, l.block
		return f.parts[n]
	case v.Op == ir.Table:
		l.setParts(v, func(n int) part {
			return l.partLiteral(v.Type, func(i int) uint64 { return v.Table()[n*l.partLanes()+i] })
		})
		return f.parts[n]
	case f.splat[0] != 0 && (f.splatIn == nil || f.splatIn == l.block):
	case v.Block == nil:
		f.splat = l.repeated(v.Type, v.Aux)
	case l.block.Loop != nil && l.block.Loop.Index > v.Block.Index && v.Type != ir.Bool:
		l.whereDefined(v, func() { f.splat, f.splatIn = l.sharedSplat(v.Type, f.scalar), nil })
	default: // Outside loops a vector is cheaper to make again than to keep.
		f.splat, f.splatIn = l.sharedSplat(v.Type, f.scalar), l.block
	}
	return f.splat
}

// whereDefined appends to the block that defines v, so that the result is there for every user of v.
func (l *lowering) whereDefined(v *ir.Value, lower func()) {
	current := l.block
	l.block = l.code.Blocks[v.Block.Index]
	l.outsideRun(lower)
	l.block = current
}

// sharedSplat is splat for all parts to use.
func (l *lowering) sharedSplat(t ir.Type, scalar vreg) part {
	defer l.workOn(l.working)
	l.workOn(0)
	return l.splat(t, scalar)
}

func (l *lowering) splat(t ir.Type, scalar vreg) part {
	if t == ir.Bool {
		return part{l.define(l.maskClass, func(d operand, in []operand) {
			l.Emit(x86.MOV, x86.EAX, in[0].As(4))
			l.Emit(x86.NEG, x86.EAX)
			l.isa.maskFromBits(d, x86.EAX)
		}, scalar).Reading(1)}
	}
	v := l.define(vector, func(d operand, in []operand) { l.isa.broadcast(t, d, in[0]) }, scalar).Reading(1)
	return everyVector(t, v)
}

func (l *lowering) firstLane(t ir.Type, p part) vreg {
	return l.define(general, func(d operand, in []operand) {
		if t == ir.Bool {
			l.isa.bitsFromMask(d.As(4), in[0])
			l.Emit(x86.AND, d.As(4), x86.Imm(1))
		} else {
			l.Emit(x86.VMOVDTo, sized(d, t), in[0].As(16))
		}
	}, p[0]).Def
}

// sized returns a general register, or memory, in the size of a type.
func sized(o operand, t ir.Type) operand {
	if t == ir.I64 {
		return o.As(8)
	}
	return o.As(4)
}

// width indexes an x86.Pair.
func width(t ir.Type) int {
	if t == ir.I64 {
		return 1
	}
	return 0
}
