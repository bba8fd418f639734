package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// What was volatile, atomic or a fence in the source shows in machine code only as cache flags and waits. A checker
// of races needs the waits, though they change nothing here.

// markOrdering leaves the marks of the instruction in hand.
func (l *lifter) markOrdering() {
	in := &l.in
	switch in.Op {
	case isa.SWaitcnt:
		if outstanding, _ := in.Waits(); l.program.Family.CDNA && outstanding == 0 {
			l.Mark(ir.Released)
		}
	case isa.SWaitcntVscnt:
		if l.barrierFollows() {
			l.Mark(ir.Released)
		} else {
			l.Mark(ir.Released | ir.Fenced)
		}
	case isa.BufferWbl2:
		l.Mark(ir.Released | ir.Fenced)
	case isa.BufferGl1Inv, isa.BufferInv, isa.BufferInvl2, isa.BufferWbinvl1, isa.BufferWbinvl1Vol:
		l.Mark(ir.Fenced)
	default:
	}
}

// isCoherent is for loads and stores. SLC marks one that only streams.
func (l *lifter) isCoherent() bool {
	const scopes = isa.GLC | isa.SC1 | isa.DLC
	return l.in.Memory&scopes != 0 && l.in.Memory&isa.SLC == 0
}

func (l *lifter) barrierFollows() bool {
	const lookAhead = 4
	var in isa.Inst
	for i, pc := 0, l.next(); i < lookAhead && l.decode(&in, pc) == nil; i, pc = i+1, pc+uint64(in.Size) {
		if in.Op == isa.SBarrier {
			return true
		}
	}
	return false
}
