package amd64

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// The staging area during a memory operation, for up to 16 lanes.
const (
	dataOffset     = 0       // a record for each lane
	expectedOffset = 16 * 16 // for a compare-and-swap
	indexOffset    = expectedOffset + 16*8
	baseOffset     = indexOffset + 16*8
	maskOffset     = baseOffset + 8   // the lanes that are left to Go
	activeOffset   = maskOffset + 8   // those of a batch
	spareOffset    = activeOffset + 8 // two registers that a routine sets aside
)

var (
	stagedData     = groupStaging.Plus(dataOffset)
	stagedExpected = groupStaging.Plus(expectedOffset)
	stagedIndices  = groupStaging.Plus(indexOffset)
	stagedBase     = groupStaging.Plus(baseOffset)
	stagedMask     = groupStaging.Plus(maskOffset)
	stagedActive   = groupStaging.Plus(activeOffset)
	stagedSpare    = groupStaging.Plus(spareOffset)
)

// routineKey is what the sites that share a serial routine have in common.
type routineKey struct {
	indexing
	op      ir.Op
	space   ir.Space
	atomic  ir.AtomicOp
	returns bool // somebody reads the atomic's result
	watched bool
	size    int
	column  int // the part's first lane, where that matters: in private memory
}

// A serial routine is called with the lanes in EAX and the offset of the site's cachedBounds in ECX. It uses these:
var (
	lanesLeft   = x86.EBX
	laneNumber  = x86.RSI
	hostAddress = x86.RDI
	calleeSaved = []operand{x86.RBX, x86.RSI, x86.RDI}
)

// serialRoutine returns the routine that checks and serves the lanes of a part one after another.
func (g *generator) serialRoutine(k routineKey) x86.Label {
	return g.routine(k, func() {
		gathers := k.op == ir.Load && k.space <= ir.Shared && k.kind >= narrow && !k.watched && k.size != 12
		if gathers && k.size == 4 && g.gather != nil {
			g.gather(g, k)
			gathers = false
		}
		g.saveRegisters()
		served, done, slowPath := g.NewLabel(), g.NewLabel(), g.NewLabel()
		g.Emit(x86.MOV, lanesLeft, x86.EAX)
		g.Emit(x86.TEST, x86.EAX, x86.EAX)
		if g.JumpIf(x86.Equal, done); gathers {
			g.gatherUnrolled(k, done)
		}
		if leftToGo(k.atomic) || k.watched {
			g.Jump(slowPath)
		} else if k.checksTogether() {
			g.serveTogether(k, done)
		}

		g.Align(16)
		next := g.Here()
		g.Emit(x86.TZCNT, laneNumber.As(4), lanesLeft)
		g.laneAddress(k)
		if k.op == ir.Atomic {
			g.Emit(x86.TEST, hostAddress.As(4), x86.Imm(k.size-1))
			g.JumpIf(x86.NotEqual, slowPath)
		}
		g.accessLane(k, served, slowPath)
		g.Bind(served)
		g.endLanes(lanesLeft, next, done, slowPath)
	})
}

func (g *generator) saveRegisters() {
	for _, register := range calleeSaved {
		g.Emit(x86.PUSH, register)
	}
}

func (g *generator) restoreRegisters() {
	for _, register := range slices.Backward(calleeSaved) {
		g.Emit(x86.POP, register)
	}
}

// endLanes ends a routine's loop over some lanes. Its slow path has Go serve those that are left.
func (g *generator) endLanes(lanes operand, next, done, slowPath x86.Label) {
	g.Emit(x86.BLSR, lanes, lanes)
	g.JumpIf(x86.NotEqual, next)
	g.Bind(done)
	g.restoreRegisters()
	g.Return()

	g.Bind(slowPath)
	g.Emit(x86.MOV, stagedMask, lanes.As(8))
	g.restoreRegisters()
	g.Emit(x86.MOV, x86.EDX, x86.Imm(int(needsMemory)))
	g.Jump(g.suspend())
}

// laneAddress computes the lane's address, as executor.addresses does.
func (g *generator) laneAddress(k routineKey) {
	d, narrowD := hostAddress, hostAddress.As(4)
	index := stagedIndices.Indexed(laneNumber, 4).As(4)
	switch k.kind {
	case byLane:
		index = laneNumber.As(4)
	case counted:
		g.Emit(x86.IMUL, narrowD, laneNumber.As(4), x86.Imm(k.step))
		g.Emit(x86.ADD, narrowD, stagedIndices.As(4))
		index = narrowD
	case narrow, wide:
	}
	switch {
	case k.kind == wide:
		g.Emit(x86.MOV, d, stagedIndices.Indexed(laneNumber, 8))
	case k.signed:
		g.Emit(x86.MOVSXD, d, index)
	case index != narrowD:
		g.Emit(x86.MOV, narrowD, index)
	}
	if k.scale != 1 {
		g.Emit(x86.IMUL, d, d, x86.Imm(k.scale))
	}
	t := k.space.AddressType()
	g.Emit(x86.ADD, sized(d, t), sized(stagedBase, t))
}

func (g *generator) accessLane(k routineKey, served, slowPath x86.Label) {
	switch k.space {
	case ir.Shared:
		g.checkLaneOffset(k.size, ir.SharedSize, slowPath)
		g.transfer(k, groupShared.Indexed(hostAddress, 1), 1)
	case ir.Private:
		g.accessPrivate(k, slowPath)
	default:
		outside := slowPath
		if k.space == ir.Flat {
			outside = g.later(func() { g.accessAperture(k, served, slowPath) })
		}
		cached := x86.At(cacheRegister, 0).Indexed(x86.RCX, 1)
		g.Emit(x86.MOV, x86.RAX, hostAddress)
		g.Emit(x86.SUB, x86.RAX, cached)
		g.Emit(x86.CMP, x86.RAX, cached.Plus(boundsLanes))
		g.JumpIf(x86.AboveOrEqual, outside)
		g.unshift(hostAddress, cached)
		g.transfer(k, x86.At(hostAddress, 0), 1)
	}
}

func (g *generator) accessAperture(k routineKey, served, slowPath x86.Label) {
	g.Emit(x86.MOV, x86.RAX, hostAddress)
	g.Emit(x86.SHR, x86.RAX, x86.Imm(32))
	g.Emit(x86.MOV, hostAddress.As(4), hostAddress.As(4))
	for _, aperture := range []struct {
		high  int
		space ir.Space
	}{{ir.PrivateAperture, ir.Private}, {ir.SharedAperture, ir.Shared}} {
		other := g.NewLabel()
		g.Emit(x86.CMP, x86.EAX, x86.Imm(aperture.high))
		g.JumpIf(x86.NotEqual, other)
		k.space = aperture.space
		g.accessLane(k, served, slowPath)
		g.Jump(served)
		g.Bind(other)
	}
	g.Jump(slowPath)
}

func (g *generator) checkLaneOffset(bytes int, size ir.Parameter, slowPath x86.Label) {
	g.Emit(x86.LEA, x86.RAX, x86.At(hostAddress, bytes))
	g.Emit(x86.CMP, x86.RAX, groupParam(size))
	g.JumpIf(x86.Above, slowPath)
}

func (g *generator) accessPrivate(k routineKey, slowPath x86.Label) {
	if k.op == ir.Atomic {
		g.Jump(slowPath)
		return
	}
	g.checkLaneOffset(k.size, ir.PrivateSize, slowPath)
	g.Emit(x86.TEST, hostAddress.As(4), x86.Imm(min(k.size, 4)-1))
	g.JumpIf(x86.NotEqual, slowPath)
	g.Emit(x86.MOV, x86.EDX, hostAddress.As(4))
	g.Emit(x86.AND, x86.EDX, x86.Imm(-4))
	g.Emit(x86.IMUL, x86.RDX, x86.RDX, x86.Imm(g.f.Lanes-1))
	g.Emit(x86.ADD, hostAddress, x86.RDX)
	g.Emit(x86.MOV, x86.RAX, groupCurrent)
	g.Emit(x86.ADD, hostAddress, waveScratch)
	g.transfer(k, x86.At(hostAddress, 4*k.column).Indexed(laneNumber, 4), g.f.Lanes)
}

// record returns the lane's record in an array in the staging area. It may overwrite RDX.
func (g *generator) record(array operand, size int) operand {
	if size <= 8 && size&(size-1) == 0 {
		return array.Indexed(laneNumber, size).As(size)
	}
	g.Emit(x86.IMUL, x86.EDX, laneNumber.As(4), x86.Imm(size))
	return array.Indexed(x86.RDX, 1)
}
