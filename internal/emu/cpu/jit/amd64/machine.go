package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
)

type (
	operand = x86.Operand
	vreg    = jit.Reg
	class   = jit.Class
)

const general, vector, opmask = jit.General, jit.Vector, jit.Mask

// emitter writes an instruction once its operands have places. d is the zero operand if nothing is defined, and so
// is an element of in whose use is 0. It may overwrite the scratch registers and the flags.
type emitter func(d operand, in []operand)

// branch is how control enters and leaves a block.
type branch struct {
	label x86.Label
	taken x86.Cond // when control goes to the first successor
}

// machine implements jit.Machine.
type machine struct{ *generator }

func (m *machine) operand(at jit.Location) operand {
	switch at.Kind {
	case jit.InRegister:
		return m.register(at.Class, int(at.Index))
	case jit.InFrame:
		return x86.At(frameRegister, int(at.Index))
	case jit.InCommon:
		return groupSpills.Plus(int(at.Index))
	case jit.InConstant:
		return m.homes[at.Index]
	case jit.InSpare:
		return [...]operand{general: x86.RCX, vector: m.scratch(1), opmask: x86.K(7), jit.Array: groupStaging}[at.Class]
	}
	return operand{}
}

func (m *machine) Start(b *jit.Block) {
	const loopAlignment = 32
	if b.Loop == b {
		m.Align(loopAlignment)
	}
	m.Bind(m.branches[b.Index].label)
}

func (m *machine) Emit(in *jit.Inst, def jit.Location, uses []jit.Location) {
	operands := m.operandArena.Take(len(uses)) // Code that is emitted out of line keeps them.
	for i, use := range uses {
		operands[i] = m.operand(use)
	}
	emit, _ := in.Encoding.(emitter)
	emit(m.operand(def), operands)
}

func (m *machine) Move(to, from jit.Location) { m.move(to.Class, m.operand(to), m.operand(from)) }

func (m *machine) Jump(to *jit.Block) { m.generator.Jump(m.branches[to.Index].label) }

func (m *machine) Branch(from, to *jit.Block, moves func()) {
	taken := m.branches[from.Index].taken
	if to != from.Succs[0] {
		taken = taken.Not()
	}
	if moves == nil {
		m.JumpIf(taken, m.branches[to.Index].label)
		return
	}
	other := m.NewLabel()
	m.JumpIf(taken.Not(), other)
	moves()
	m.Jump(to)
	m.Bind(other)
}

func (g *generator) register(c class, n int) operand {
	switch c {
	case general:
		return x86.GPR(n)
	case vector:
		return x86.Vector(n, g.vectorSize)
	}
	return x86.K(n)
}

// move copies between registers and memory. It keeps the flags.
func (g *generator) move(c class, to, from operand) {
	if c == jit.Array {
		for offset := 0; offset < 4*g.f.Lanes; offset += g.vectorSize {
			g.move(vector, to.Plus(offset), from.Plus(offset))
		}
		return
	}
	form := [...]*x86.Form{general: x86.MOV, vector: x86.VMOVUPS, opmask: x86.KMOVW}[c]
	if to.IsMemory() && from.IsMemory() {
		between := [...]operand{general: x86.RAX, vector: g.scratch(0), opmask: x86.K(0)}[c]
		g.Emit(form, between, from)
		from = between
	}
	if to != from {
		g.Emit(form, to, from)
	}
}
