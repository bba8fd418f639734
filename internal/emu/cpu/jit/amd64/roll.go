package amd64

import (
	"encoding/binary"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Values enter and leave a run as arrays, which hold the vector or the mask of each part, a vector's size apart.

// partOffset is where the current part lies in an array. No instruction of a run needs this scratch register.
var partOffset = x86.RDX

// rolling is the state of the run that is being lowered.
type rolling struct {
	body  []*jit.Inst
	parts map[*ir.Value]part
}

func (l *lowering) lowerRun(r *run) {
	l.keepOrder()
	l.rolling = &rolling{parts: map[*ir.Value]part{}}
	for _, v := range r.values {
		if l.lowerValue(v); v.Type == ir.Tuple {
			continue
		}
		f := &l.forms[v.ID]
		p := f.parts[0]
		l.rolling.parts[v], f.parts = p, nil
		for i, c := range l.registersOf(v.Type) {
			in := l.define(jit.Array, func(d operand, in []operand) { l.move(c, d.Indexed(partOffset, 1), in[0]) }, p[i])
			f.arrays[i], in.Mobility = in.Def, jit.Pure
			in.Replaces = l.forms[l.accumulator(v).ID].arrays[i]
		}
	}
	body, top := l.rolling.body, l.NewLabel()
	l.rolling = nil
	first := l.do(func([]operand) {
		l.Emit(x86.XOR, partOffset.As(4), partOffset.As(4))
		l.Bind(top)
	})
	l.block.Insts = append(l.block.Insts, body...)
	last := l.do(func([]operand) {
		l.Emit(x86.ADD, partOffset.As(4), x86.Imm(l.vectorSize))
		l.Emit(x86.CMP, partOffset.As(4), x86.Imm(l.parts*l.vectorSize))
		l.JumpIf(x86.Below, top)
	})
	first.Calls, last.Calls, last.RepeatsFrom = true, true, first
}

// accumulator returns the value from before its run that v updates, or else v.
func (l *lowering) accumulator(v *ir.Value) *ir.Value {
	f := &l.forms[v.ID]
	f.updates = v
	for _, arg := range v.Args {
		if from := &l.forms[arg.ID]; from.run == f.run && from.updates != nil && arg.Uses() == 1 {
			arg = from.updates
		}
		if from := &l.forms[arg.ID]; from.run != f.run && (from.run != nil || from.isArray) && arg.Type == v.Type {
			f.updates = arg
		}
	}
	return f.updates
}

// outsideRun appends to the block, ahead of the run that is being lowered, if there is one.
func (l *lowering) outsideRun(lower func()) {
	current, mobility, working := l.rolling, l.allow(jit.Fixed), l.working
	l.rolling, l.working = nil, 0
	lower()
	l.rolling, l.mobility, l.working = current, mobility, working
}

// rolledPart returns the current part of a varying value.
func (l *lowering) rolledPart(v *ir.Value) part {
	p, ok := l.rolling.parts[v]
	if ok {
		return p
	}
	table, lanes := v.Table(), l.partLanes()
	if table != nil && slices.Equal(table[lanes:], table[:len(table)-lanes]) {
		return l.partLiteral(v.Type, func(lane int) uint64 { return table[lane] })
	}
	p = l.fromArrays(v.Type, l.arrays(v), func(array operand) operand { return array.Indexed(partOffset, 1) })
	l.rolling.parts[v] = p
	return p
}

func (l *lowering) fromArrays(t ir.Type, arrays part, at func(array operand) operand) (p part) {
	defer l.allow(l.allow(jit.Lazy))
	for i, c := range l.registersOf(t) {
		p[i] = l.define(c, func(d operand, in []operand) { l.move(c, d, at(in[0])) }, arrays[i]).Def
	}
	return p
}

// arrays returns any value as arrays.
func (l *lowering) arrays(v *ir.Value) (arrays part) {
	if f := &l.forms[v.ID]; f.arrays[0] != 0 {
		return f.arrays
	}
	fill := func() {
		for i, c := range l.registersOf(v.Type) {
			vectors := make([]vreg, l.parts)
			for n := range vectors {
				vectors[n] = l.part(v, n)[i]
			}
			arrays[i] = l.define(jit.Array, func(d operand, in []operand) {
				for n, from := range in {
					l.move(c, d.Plus(n*l.vectorSize), from)
				}
			}, vectors...).Def
		}
	}
	if !v.Varying || v.Block == nil {
		l.outsideRun(fill)
		return arrays
	}
	l.whereDefined(v, fill)
	l.forms[v.ID].arrays = arrays
	return arrays
}

// rolledBatch returns the batch as the current part sees it, and a pointer to the lowest byte of that.
func (l *lowering) rolledBatch(b *batch) (_ *batch, pointer vreg) {
	l.outsideRun(func() { pointer, _ = l.locateBatch(b) })
	lanes, offsets := l.partLanes(), make([]byte, l.parts*l.vectorSize)
	for n := range l.parts {
		binary.LittleEndian.PutUint64(offsets[n*l.vectorSize:], uint64(slices.Min(b.lanes[n*lanes:][:lanes])))
	}
	view := *b
	view.lanes, view.span = slices.Clone(b.lanes[:lanes]), l.partSpan(b)
	for lane := range view.lanes {
		view.lanes[lane] -= int32(binary.LittleEndian.Uint32(offsets))
	}
	in := l.define(general, func(d operand, in []operand) {
		l.Emit(x86.LEA, x86.RAX, l.constant(offsets))
		l.move(general, d, in[0])
		l.Emit(x86.ADD, d, x86.At(x86.RAX, 0).Indexed(partOffset, 1))
	}, pointer)
	in.Mobility = jit.Lazy
	return &view, in.Reading(1)
}
