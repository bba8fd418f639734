package amd64

import (
	"math/bits"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// reason is why generated code returns to Go. It is passed in EDX, and a detail in ECX.
type reason uint32

const (
	finished reason = iota
	paused
	jumped
	yielded
	trapped     // detail: an index into traps
	needsMemory // detail: the offset of a site; the lanes still to do are in the staging area
	needsValue  // detail: an index into values
	logFull
)

// The save area lies below a wave's frame. It holds all registers while Go does something for the wave, so that the
// register allocator need not know where that can happen.
const (
	savedReturn   = -8
	savedGeneral  = savedReturn - 16*8
	savedOpmasks  = savedGeneral - 8*8
	savedVectors  = -256 - 32*64
	saveAreaBytes = -savedVectors
)

// The keys of the routines that a program has at most one of.
type (
	suspendRoutine struct{}
	endRoutine     struct{}
)

func (g *generator) leave(why reason) {
	g.Emit(x86.MOV, x86.EDX, x86.Imm(int(why)))
	g.Return()
}

// callGo returns to Go, and goes on with all allocatable registers as they were.
func (g *generator) callGo(why reason, detail int) {
	g.Emit(x86.MOV, x86.ECX, x86.Imm(detail))
	g.Emit(x86.MOV, x86.EDX, x86.Imm(int(why)))
	g.Call(g.suspend())
}

// suspend returns the routine behind callGo.
func (g *generator) suspend() x86.Label {
	return g.routine(suspendRoutine{}, func() {
		g.eachSaved(func(c class, register, memory operand) { g.move(c, memory, register) })
		g.Emit(x86.POP, x86.RBX)
		g.Emit(x86.MOV, x86.At(frameRegister, savedReturn), x86.RBX)
		resume := g.NewLabel()
		g.setResume(resume, x86.RBX)
		g.Return()

		g.Bind(resume)
		g.eachSaved(g.move)
		g.Emit(x86.JMP, x86.At(frameRegister, savedReturn))
	})
}

func (g *generator) eachSaved(visit func(c class, register, memory operand)) {
	for c, area := range [...]struct{ start, size int }{
		general: {savedGeneral, 8}, vector: {savedVectors, g.vectorSize}, opmask: {savedOpmasks, 8},
	} {
		for set := g.allocatable[c]; set != 0; set &= set - 1 {
			n := bits.TrailingZeros32(set)
			visit(class(c), g.register(class(c), n), x86.At(frameRegister, area.start+n*area.size))
		}
	}
}

// setResume leaves the current wave in RAX.
func (g *generator) setResume(at x86.Label, temporary operand) {
	g.Emit(x86.MOV, x86.RAX, groupCurrent)
	g.Emit(x86.LEA, temporary, x86.AtLabel(at))
	g.Emit(x86.MOV, waveResume, temporary)
}

// runNextWave hands over to the successor of the wave in RAX.
func (g *generator) runNextWave() {
	g.Emit(x86.MOV, x86.RAX, waveNext)
	g.Emit(x86.MOV, groupCurrent, x86.RAX)
	g.Emit(x86.MOV, frameRegister, waveFrame)
	g.Emit(x86.MOV, cacheRegister, waveCache)
	g.Emit(x86.JMP, waveResume)
}

// barrier counts up some of the wave's fields, and hands over. The barrier cannot be complete, for the wave has only
// now arrived.
func (g *generator) barrier(counts ...operand) {
	after := g.NewLabel()
	g.setResume(after, x86.RCX)
	for _, count := range counts {
		g.Emit(x86.ADD, count, x86.Imm(1))
	}
	g.runNextWave()
	g.Bind(after)
}

func (g *generator) arrive() {
	g.Emit(x86.MOV, x86.RAX, groupCurrent)
	g.Emit(x86.ADD, waveArrivals, x86.Imm(1))
}

func (g *generator) await() {
	after := g.NewLabel()
	g.setResume(after, x86.RCX)
	g.Emit(x86.MOV, x86.RCX, wavePhase)
	g.Emit(x86.ADD, wavePhase, x86.Imm(1))
	g.Emit(x86.CMP, x86.RCX, groupComplete)
	g.JumpIf(x86.Less, after)
	g.runNextWave()
	g.Bind(after)
}

// yield does as wave.Group.Yield. If the last wave of the ring is not at a barrier then none is, and the ring stays as
// it is.
func (g *generator) yield() {
	after := g.NewLabel()
	g.Emit(x86.CMP, groupChaos, x86.Imm(0))
	g.JumpIf(x86.NotEqual, after)
	g.setResume(after, x86.RCX)
	g.Emit(x86.MOV, x86.RCX, wavePhase)
	g.Emit(x86.MOV, x86.RAX, wavePrevious)
	g.Emit(x86.CMP, x86.RCX, wavePhase)
	g.JumpIf(x86.Below, g.later(func() { g.leave(yielded) }))
	g.Emit(x86.MOV, x86.RAX, groupCurrent)
	g.runNextWave()
	g.Bind(after)
}

// spend takes from the budget, and pauses if none is left.
func (g *generator) spend(cost int) {
	back := g.NewLabel()
	g.Emit(x86.SUB, groupBudget, x86.Imm(cost))
	g.JumpIf(x86.Negative, g.later(func() {
		g.callGo(paused, 0)
		g.Jump(back)
	}))
	g.Bind(back)
}

// endWave goes on with the next wave, or with the next group of the row, as the interpreter's Run does.
func (g *generator) endWave(cost int) {
	g.Emit(x86.SUB, groupBudget, x86.Imm(cost))
	g.Jump(g.routine(endRoutine{}, func() {
		ended, groupEnded, stop := g.NewLabel(), g.NewLabel(), g.NewLabel()
		g.setResume(ended, x86.RCX)
		g.Emit(x86.MOV, wavePhase, x86.Imm(-1)) // wave.Ended
		g.Emit(x86.SUB, groupLive, x86.Imm(1))
		g.JumpIf(x86.Equal, groupEnded)
		g.Bind(ended)
		g.Emit(x86.MOV, x86.RAX, groupCurrent)
		g.runNextWave()

		g.Bind(groupEnded)
		g.Emit(x86.MOV, x86.RCX, groupParam(ir.GroupX))
		g.Emit(x86.CMP, x86.RCX, groupLastX)
		g.JumpIf(x86.AboveOrEqual, stop)
		g.Emit(x86.CMP, groupBudget, x86.Imm(0))
		g.JumpIf(x86.Less, stop)
		g.Emit(x86.ADD, groupParam(ir.GroupX), x86.Imm(1))
		g.Emit(x86.MOV, x86.RCX, groupParam(ir.WaveCount))
		g.Emit(x86.MOV, groupLive, x86.RCX)
		g.Emit(x86.MOV, groupComplete, x86.Imm(0))
		restart := g.Here()
		g.Emit(x86.MOV, x86.RAX, waveNext)
		g.Emit(x86.MOV, x86.RDX, waveRestart)
		g.Emit(x86.MOV, waveResume, x86.RDX)
		g.Emit(x86.MOV, wavePhase, x86.Imm(0))
		g.Emit(x86.MOV, waveArrivals, x86.Imm(0))
		g.Emit(x86.SUB, x86.ECX, x86.Imm(1))
		g.JumpIf(x86.NotEqual, restart)
		g.runNextWave()

		g.Bind(stop)
		g.leave(finished)
	}))
}
