package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/regfile"
)

// The barriers that an instruction can name. A kernel's use of the trap handler's is ignored.
const noBarrier, groupBarrier, trapBarrier = 0, -1, -2

func barrierEmitters() table {
	return table{
		isa.SBarrier:              effect(ir.Barrier),
		isa.SBarrierSignal:        (*lifter).signalBarrier,
		isa.SBarrierSignalIsfirst: (*lifter).signalBarrierFirst,
		isa.SBarrierWait:          (*lifter).awaitBarrier,
		isa.SGetBarrierState:      (*lifter).getBarrierState,
	}
}

// barrierOf returns the barrier that an instruction names, unless that is one of those that only later chips have.
func barrierOf(in *isa.Inst) (id int32, exists bool) {
	bits, known := uint64(in.Imm), true
	if in.Op != isa.SBarrierWait {
		bits, known = in.Constant(in.Src[0])
	}
	id = int32(bits)
	return id, known && id >= trapBarrier && id <= noBarrier
}

func (l *lifter) namesGroupBarrier() bool {
	id, _ := barrierOf(&l.in)
	return id == groupBarrier
}

// hasOtherWaves is what AMD calls being in a work-group. Barriers do nothing in a wave that is alone.
func (l *lifter) hasOtherWaves() value { return l.Imm(ir.Ne, l.Param(ir.WaveCount), 1) }

func (l *lifter) signalBarrier() {
	if l.namesGroupBarrier() {
		l.Set(SignalRegister, l.I32(1))
		l.Do(ir.Arrive)
	}
}

func (l *lifter) signalBarrierFirst() {
	first := l.and(l.hasOtherWaves(), l.isZero(l.field(l.BarrierState(), ir.ArrivedAt, 8)))
	l.Set(regfile.Condition, l.and(l.Bool(l.namesGroupBarrier()), first))
	l.signalBarrier()
}

func (l *lifter) awaitBarrier() {
	if !l.namesGroupBarrier() {
		return
	}
	if hangs := l.and(l.isZero(l.Get(SignalRegister)), l.hasOtherWaves()); !hangs.Is(0) {
		fail, wait := l.NewBlock(), l.NewBlock()
		l.If(hangs, fail, wait)
		l.enter(fail)
		l.Trap("s_barrier_wait would never end: the wave has not signalled the barrier")
		l.enter(wait)
	}
	l.Set(SignalRegister, l.I32(0))
	l.Do(ir.Await)
}

func (l *lifter) getBarrierState() {
	const valid, membersAt, signalsAt = 1, 4, 16
	state := l.BarrierState()
	counts := l.or(l.shl(l.field(state, ir.MembersAt, 8), membersAt), l.shl(l.field(state, ir.ArrivedAt, 8), signalsAt))
	l.write(l.zeroUnless(l.and(l.Bool(l.namesGroupBarrier()), l.hasOtherWaves()), l.Imm(ir.Or, counts, valid)))
}
