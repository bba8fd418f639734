package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// lowerState lowers what reads or writes the state of the wave.
func (l *lowering) lowerState(v *ir.Value) {
	scalarAt := func(place func() operand) {
		l.forms[v.ID].scalar = l.define(general, func(d operand, _ []operand) {
			l.Emit(x86.MOV, sized(d, v.Type), sized(place(), v.Type))
		}).Def
	}
	register := func() operand { return l.machineRegister(ir.Reg(v.Aux)) }
	_, isVector := ir.Reg(v.Aux).Index()
	switch {
	case v.Op == ir.Param:
		scalarAt(func() operand { return l.parameter(ir.Parameter(v.Aux)) })
	case v.Op == ir.WorkItem:
		l.setParts(v, func(n int) part { return l.fetchPart(ir.I32, n, func() operand { return l.workItems(v, 0) }) })
	case v.Op == ir.ReadReg && isVector:
		l.setParts(v, func(n int) part { return l.fetchPart(ir.I32, n, register) })
	case v.Op == ir.ReadReg:
		scalarAt(register)
	case isVector:
		for n, lanes := range l.vectors(v.Args[0]) {
			l.do(func(in []operand) { l.move(vector, register().Plus(n*l.vectorSize), in[0]) }, lanes)
		}
	default:
		l.do(func(in []operand) { l.Emit(x86.MOV, register().As(4), in[0].As(4)) }, l.scalar(v.Args[0]))
	}
}

func (l *lowering) lowerElement(v *ir.Value) {
	const elementBytes = 4 * ir.MaxLanes
	base := l.define(general, func(d operand, _ []operand) {
		l.Emit(x86.MOV, x86.RAX, groupCurrent)
		l.Emit(x86.MOV, d, waveRegisters)
	}).Def
	index, offset := v.Args[len(v.Args)-1], arrayOffset
	if c, ok := index.Constant(); ok {
		offset += int(c) * elementBytes
	} else {
		// Nothing checks this address, so it rests on no more than the 32 bits that were compared.
		scaled := l.scalarWithImmediate(ir.Mul, ir.I32, l.scalar(index), x86.Imm(elementBytes), 0)
		base = l.scalarBinary(ir.Add, ir.I64, scaled, base)
	}
	if v.Op == ir.LoadElement {
		l.setParts(v, func(n int) part {
			in := l.define(vector, func(d operand, in []operand) {
				l.move(vector, d, x86.At(in[0], offset+n*l.vectorSize))
			}, base)
			in.Pinned = true
			return part{in.Def}
		})
		return
	}
	for n, lanes := range l.vectors(v.Args[0]) {
		l.do(func(in []operand) { l.move(vector, x86.At(in[0], offset+n*l.vectorSize), in[1]) }, base, lanes)
	}
}

// The next three return a place in memory, after emitting what it takes to address it through RAX.

func (g *generator) parameter(p ir.Parameter) operand {
	place, ofWave := map[ir.Parameter]operand{
		ir.LaunchedLanes: waveLaunched, ir.WaveIndex: waveIndex, ir.CodeAddress: waveCode,
	}[p]
	if !ofWave {
		return groupParam(p)
	}
	g.Emit(x86.MOV, x86.RAX, groupCurrent)
	return place
}

func (g *generator) workItems(v *ir.Value, n int) operand {
	g.Emit(x86.MOV, x86.RAX, groupCurrent)
	return waveWorkItem.Plus(int(v.Aux)*4*ir.MaxLanes + n*g.vectorSize)
}

func (g *generator) machineRegister(r ir.Reg) operand {
	g.Emit(x86.MOV, x86.RAX, groupCurrent)
	g.Emit(x86.MOV, x86.RAX, waveRegisters)
	n, isVector := r.Index()
	if isVector {
		return vectorRegisters.Plus(n * 4 * ir.MaxLanes)
	}
	return scalarRegisters.Plus(4 * n)
}

// operandBytes is the size of each operand of a value that Go computes, in the staging area. The result replaces
// the first. A Bool is passed as an I32.
const operandBytes = 8 * ir.MaxLanes

// computeInGo has the executor compute a value with the evaluator that the interpreter would use.
func (l *lowering) computeInGo(v *ir.Value) {
	zero := l.repeated(ir.I32, 0)
	for i, arg := range v.Args {
		vectors := l.vectors(arg)
		if arg.Type == ir.Bool {
			for n, mask := range vectors {
				vectors[n] = l.isa.choose(ir.I32, mask, l.repeated(ir.I32, 1), zero)[0]
			}
		}
		l.stage(i*operandBytes, vectors)
	}
	index := len(l.values)
	l.values = append(l.values, v)
	l.do(func([]operand) { l.callGo(needsValue, index) })
	if !v.Varying {
		l.forms[v.ID].scalar = l.define(general, func(d operand, _ []operand) {
			l.Emit(x86.MOV, sized(d, v.Type), sized(groupStaging, v.Type))
		}).Def
		return
	}
	l.setParts(v, func(n int) part {
		p := l.fetchPart(v.Type, n, func() operand { return groupStaging })
		if v.Type == ir.Bool {
			p[0] = l.isa.compare(ir.Ne, 0, ir.I32, p, zero, 0)
		}
		return p
	})
}
