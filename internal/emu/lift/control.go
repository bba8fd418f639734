package lift

import (
	"fmt"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

const (
	firstReturningMessage = 128

	abortTrap = 2 // llvm.trap
	debugTrap = 3 // llvm.debugtrap, which does nothing unless a debugger is attached
)

// withoutEffect are hints, waits that order nothing for other waves, and the upkeep of what the software GPU lacks.
// The branches are taken only under a debugger, and no kernel of HSA starts in the mode that s_alloc_vgpr needs.
var withoutEffect = []isa.Op{
	isa.SNop, isa.VNop, isa.DsNop, isa.SClause, isa.SInstPrefetch, isa.SSetprio, isa.SWakeup, isa.SVersion,
	isa.SWaitcntVmcnt, isa.SWaitcntExpcnt, isa.SWaitcntLgkmcnt, isa.SWaitcntDepctr,
	isa.SWaitLoadcnt, isa.SWaitDscnt, isa.SWaitLoadcntDscnt, isa.SWaitKmcnt, isa.SWaitSamplecnt, isa.SWaitBvhcnt,
	isa.SPrefetchInst, isa.SPrefetchInstPcRel, isa.SPrefetchData, isa.SPrefetchDataPcRel, isa.SBufferPrefetchData,
	isa.SIcacheInv, isa.SAtcProbe, isa.SAtcProbeBuffer,
	isa.VPipeflush, isa.VClrexcp, isa.SIncperflevel, isa.SDecperflevel, isa.STtracedata, isa.STtracedataImm,
	isa.SCbranchCdbgsys, isa.SCbranchCdbguser, isa.SCbranchCdbgsysOrUser, isa.SCbranchCdbgsysAndUser,
	isa.SDelayAlu, isa.SWaitEvent, isa.SDcacheDiscard, isa.SDcacheDiscardX2, isa.SAllocVgpr,
}

var messages = map[string]emitter{
	"INTERRUPT":        effect(ir.Interrupt),
	"DEALLOC_VGPRS":    func(*lifter) {},
	"RTN_GET_REALTIME": (*lifter).readRealTime,
	"RTN_GET_DOORBELL": func(l *lifter) { l.writeWords(l.in.Dst, l.split(l.I64(0))[:l.in.Dst.Count]) },
}

func messageOf(in *isa.Inst) emitter { return messages[in.Family().Message(uint16(in.Imm))] }

func (l *lifter) sendMessage() { messageOf(&l.in)(l) }

func (l *lifter) readRealTime() {
	l.writeWords(l.in.Dst, l.split(l.shr(l.Clock(ir.RealTimeClock), l.program.RealTimeShift))[:l.in.Dst.Count])
}

func controlEmitters() table {
	t := table{
		isa.SEndpgm:  func(l *lifter) { l.End(); l.ended = true },
		isa.VIllegal: func(l *lifter) { l.trap("illegal instruction v_illegal") },
		isa.STrap:    (*lifter).trapInstruction,
		isa.SSethalt: (*lifter).halt,

		isa.SBranch:             func(l *lifter) { l.Goto(l.towards(l.in.BranchTarget(l.pc))); l.ended = true },
		isa.SCbranchScc0:        branchOn(isa.SCC, false),
		isa.SCbranchScc1:        branchOn(isa.SCC, true),
		isa.SCbranchVccz:        branchOn(isa.VCCZ, true),
		isa.SCbranchVccnz:       branchOn(isa.VCCZ, false),
		isa.SCbranchExecz:       branchOn(isa.ExecZ, true),
		isa.SCbranchExecnz:      branchOn(isa.ExecZ, false),
		isa.SSubvectorLoopBegin: (*lifter).beginHalves,
		isa.SSubvectorLoopEnd:   (*lifter).endHalves,

		isa.SGetpcB64:  func(l *lifter) { l.readsPC = true; l.write(l.address(l.next())) },
		isa.SSetpcB64:  func(l *lifter) { l.jumpTo(l.source(0)) },
		isa.SSwappcB64: func(l *lifter) { l.link(l.source(0)) },
		isa.SCallB64:   func(l *lifter) { l.link(l.address(l.in.BranchTarget(l.pc))) },

		isa.SSleep:         effect(ir.Sleep),
		isa.SSleepVar:      effect(ir.Sleep),
		isa.SSendmsg:       (*lifter).sendMessage,
		isa.SSendmsgRtnB32: (*lifter).sendMessage,
		isa.SSendmsgRtnB64: (*lifter).sendMessage,

		isa.SMemtime:     func(l *lifter) { l.write(l.Clock(ir.ShaderClock)) },
		isa.SMemrealtime: (*lifter).readRealTime,

		isa.SGetregB32:      (*lifter).getHardwareRegister,
		isa.SSetregB32:      func(l *lifter) { l.setHardwareRegister(l.read(l.in.Dst)) },
		isa.SSetregImm32B32: func(l *lifter) { l.setHardwareRegister(l.source(0)) },
		isa.SRoundMode:      func(l *lifter) { l.mode = l.mode&^roundingBits | mode(l.in.Imm)&roundingBits },
		isa.SDenormMode:     func(l *lifter) { l.mode = l.mode&^denormalBits | mode(l.in.Imm<<4)&denormalBits },
	}
	for _, op := range withoutEffect {
		t[op] = func(*lifter) {}
	}
	return t
}

func effect(op ir.Op) emitter { return func(l *lifter) { l.Do(op) } }

func branchOn(flag isa.Reg, when bool) emitter {
	return func(l *lifter) { l.branchIf(l.Op(ir.Xor, l.flag(flag), l.Bool(!when))) }
}

func (l *lifter) link(function value) {
	l.write(l.address(l.next()))
	l.callTo(function)
}

func (l *lifter) trapInstruction() {
	switch id := l.in.Imm & 0xff; id {
	case debugTrap:
	case abortTrap:
		l.trap("the kernel aborted (s_trap 2)")
	default:
		l.trap(fmt.Sprintf("the kernel trapped (s_trap %d)", id))
	}
}

// halt is a fault, for only a debugger could wake the wave. On gfx11, LLVM puts one behind every abort.
func (l *lifter) halt() {
	const haltBits = 0b101 // ordinary and fatal
	if l.in.Imm&haltBits != 0 {
		l.trap("the kernel halted (s_sethalt)")
	}
}

// beginHalves starts a loop that runs once for each half of a wave64 that has active lanes.
func (l *lifter) beginHalves() {
	low, high, zero := l.Get(ExecLo), l.Get(ExecHi), l.I32(0)
	idle, onlyHigh := l.isZero(l.or(low, high)), l.isZero(low)
	l.write(l.choose(idle, l.read(l.in.Dst), l.choose(onlyHigh, zero, high)))
	l.Set(ExecHi, l.choose(onlyHigh, high, zero))
	l.branchIf(idle)
}

func (l *lifter) endHalves() {
	low, high, saved := l.Get(ExecLo), l.Get(ExecHi), l.read(l.in.Dst)
	again := l.and(l.isZero(high), l.isSet(saved))
	l.write(l.choose(again, low, saved))
	l.Set(ExecLo, l.choose(again, l.I32(0), l.choose(l.isZero(high), low, saved)))
	l.Set(ExecHi, l.choose(again, saved, high))
	l.branchIf(again)
}
