package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Divergent control flow keeps books: which lanes have left a loop, and by which exit. Those masks are only combined
// with each other, so they are kept as bits in a general register, where one instruction serves the whole wave. Only
// what is close to a comparison and to a select has a mask for each part.

// mostMaskSteps is how many operations on parts are cheaper than going by way of bits.
const mostMaskSteps = 6

// combinesMasks reports whether v can be computed from the bits of its operands.
func combinesMasks(v *ir.Value) bool {
	return v.Type == ir.Bool && v.Varying && (v.Op == ir.Phi || v.Op == ir.And || v.Op == ir.Or || v.Op == ir.Xor)
}

// chooseMasks sets forms.asBits.
func (l *lowering) chooseMasks() {
	atHand := make([]bool, l.f.NumValues()) // it has parts, of its own or made from its bits
	var steps []*ir.Value
	var collect func(mask *ir.Value) bool
	collect = func(mask *ir.Value) bool {
		if !combinesMasks(mask) || atHand[mask.ID] {
			return true
		}
		atHand[mask.ID], steps = true, append(steps, mask)
		for _, arg := range mask.Args {
			if len(steps) > mostMaskSteps || !collect(arg) {
				return false
			}
		}
		return true
	}
	for v := range l.f.AllValues {
		l.forms[v.ID].asBits = combinesMasks(v)
	}
	for v := range l.f.AllValues {
		for _, mask := range v.Args {
			if mask.Type != ir.Bool || combinesMasks(v) {
				continue
			}
			steps = steps[:0]
			near := collect(mask)
			for _, step := range steps {
				atHand[step.ID], l.forms[step.ID].asBits = near, !near
			}
			atHand[mask.ID] = atHand[mask.ID] || v.Op == ir.Select
		}
	}
	for v := range l.f.AllValues {
		for _, arg := range v.Args {
			f := &l.forms[arg.ID]
			f.feedsBits = f.feedsBits || l.forms[v.ID].asBits || v.Op == ir.Ballot
		}
	}
}

func (l *lowering) combineBits(v *ir.Value) vreg {
	t := l.f.MaskType()
	if x := v.Negated(); x != nil {
		return l.scalarWithImmediate(ir.Xor, t, l.ballot(x), x86.Imm(-1), 0)
	}
	return l.scalarBinary(v.Op, t, l.ballot(v.Args[0]), l.ballot(v.Args[1]))
}

// maskOfPart returns the mask of part n, given the bits of the wave.
func (l *lowering) maskOfPart(bits vreg, n int) part {
	return part{l.define(l.maskClass, func(d operand, in []operand) {
		l.Emit(x86.MOV, x86.RAX, in[0])
		if n > 0 {
			l.Emit(x86.SHR, x86.RAX, x86.Imm(n*l.partLanes()))
		}
		l.isa.maskFromBits(d, x86.EAX)
	}, bits).Reading(1)}
}
