package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// gatherUnrolled serves a serial routine's loads with no loop, and stages whole vectors: a vector cannot be read
// quickly from several smaller stores. It goes on to its end unless a lane fails its check. Inactive lanes load what
// the first active one does.
func (g *generator) gatherUnrolled(k routineKey, done x86.Label) {
	base, memory, fallback := x86.RSI, x86.RDI, x86.RDX
	limit, t := x86.At(cacheRegister, boundsLanes).Indexed(x86.RCX, 1), k.space.AddressType()
	failed, masked := g.NewLabel(), g.NewLabel()
	g.Emit(x86.MOV, base, stagedBase)
	if k.space == ir.Shared {
		limit, memory = x86.RDI, groupRegister
		g.Emit(x86.MOV, limit, groupParam(ir.SharedSize))
		g.Emit(x86.SUB, limit, x86.Imm(k.size-1))
		g.JumpIf(x86.Below, failed)
	} else {
		cached := x86.At(cacheRegister, 0).Indexed(x86.RCX, 1)
		g.Emit(x86.MOV, memory, cached)
		g.Emit(x86.SUB, base, memory)
		g.unshift(memory, cached)
	}
	offset := func(index operand) {
		switch {
		case k.kind == wide:
			g.Emit(x86.MOV, x86.RAX, index)
		case k.signed:
			g.Emit(x86.MOVSXD, x86.RAX, index.As(4))
		default:
			g.Emit(x86.MOV, x86.EAX, index.As(4))
		}
		g.addScaled(sized(x86.RAX, t), base, int(k.scale), 0)
	}
	loads := func(all bool) {
		count := min(g.partLanes(), g.vectorSize/k.size)
		for first := 0; first < g.partLanes(); first += count {
			g.assemble(g.scratch(1), k.size, k.size, count, func(i int) operand {
				if offset(stagedIndices.Plus((first + i) * k.indexSize())); !all {
					g.Emit(x86.TEST, lanesLeft, x86.Imm(1<<(first+i)))
					g.Emit(x86.CMOV[x86.Equal], x86.RAX, fallback)
				}
				g.Emit(x86.CMP, x86.RAX, limit)
				g.JumpIf(x86.AboveOrEqual, failed)
				return x86.At(memory, 0).Indexed(x86.RAX, 1)
			})
			g.move(vector, stagedData.Plus(first*k.size), g.scratch(1))
		}
		g.Jump(done)
	}
	g.Emit(x86.CMP, lanesLeft, x86.Imm(1<<g.partLanes()-1))
	g.JumpIf(x86.NotEqual, masked)
	loads(true)

	g.Bind(masked)
	g.Emit(x86.POPCNT, x86.EAX, lanesLeft)
	g.Emit(x86.CMP, x86.EAX, x86.Imm(g.partLanes()/4))
	g.JumpIf(x86.Below, failed)
	g.Emit(x86.TZCNT, x86.EAX, lanesLeft)
	offset(stagedIndices.Indexed(x86.RAX, k.indexSize()))
	g.Emit(x86.MOV, fallback, x86.RAX)
	loads(false)
	g.Bind(failed)
}

func gatherAVX512(g *generator, k routineKey) {
	slowPath, lanes, limit, result := g.NewLabel(), x86.K(7), g.scratch(2), g.scratch(2)
	outside := func(t ir.Type, offsets operand) {
		g.Emit(x86.VPCMPU[width(t)], x86.K(0).Masked(lanes), offsets, limit, x86.Imm(notBelowPredicate))
		g.Emit(x86.KORTESTW, x86.K(0), x86.K(0))
		g.JumpIf(x86.NotEqual, slowPath)
	}
	g.Emit(x86.KMOVWFrom, lanes, x86.EAX)
	if k.space == ir.Shared {
		offsets := g.scratch(0)
		g.Emit(x86.MOV, x86.RDX, groupParam(ir.SharedSize))
		g.Emit(x86.SUB, x86.EDX, x86.Imm(k.size-1))
		g.JumpIf(x86.Below, slowPath)
		g.Emit(x86.VPBROADCASTR, limit, x86.EDX)
		g.Emit(x86.VPBROADCASTD, offsets, stagedBase)
		g.Emit(x86.VPADD[0], offsets, offsets, stagedIndices)
		outside(ir.I32, offsets)
		g.Emit(x86.VXOR[0], result, result, result)
		g.Emit(x86.VPGATHERDD, result.Masked(lanes), groupShared.Indexed(offsets, 1))
	} else {
		cached := x86.At(cacheRegister, 0).Indexed(x86.RCX, 1)
		g.Emit(x86.MOV, x86.RDX, stagedBase)
		g.Emit(x86.SUB, x86.RDX, cached)
		g.Emit(x86.VPBROADCASTR, g.scratch(2), x86.RDX)
		for half := range 2 {
			g.scaledIndices(k, g.scratch(half), half)
			g.Emit(x86.VPADD[1], g.scratch(half), g.scratch(half), g.scratch(2))
		}
		g.Emit(x86.VPBROADCASTQ, limit, cached.Plus(boundsLanes))
		outside(ir.I64, g.scratch(0))
		g.Emit(x86.KSHIFTRW, lanes, lanes, x86.Imm(8))
		outside(ir.I64, g.scratch(1))
		g.Emit(x86.MOV, x86.RDX, cached)
		g.unshift(x86.RDX, cached)
		// Each half lands in a register that is done with: the limit's, and then the high offsets'.
		for half, d := range []operand{g.lowHalf(g.scratch(2)), g.lowHalf(g.scratch(1))} {
			g.Emit(x86.VXOR[0], d, d, d)
			g.Emit(x86.VPGATHERQD, d.Masked(lanes), x86.At(x86.RDX, 0).Indexed(g.scratch(1-half), 1))
			g.Emit(x86.KMOVWFrom, lanes, x86.EAX)
		}
		g.Emit(x86.VINSERTI64X4, result, g.scratch(1), g.lowHalf(g.scratch(2)), x86.Imm(1))
	}
	g.Emit(x86.VMOVUPS, stagedData, result)
	g.Return()
	g.Bind(slowPath)
}

// scaledIndices loads half of the staged indices as I64, times their scale.
func (g *generator) scaledIndices(k routineKey, d operand, half int) {
	if k.kind == wide {
		g.Emit(x86.VMOVUPS, d, stagedIndices.Plus(half*g.vectorSize))
		return
	}
	extend, multiply := x86.VPMOVZXDQ, x86.VPMULUDQ
	if k.signed {
		extend, multiply = x86.VPMOVSXDQ, x86.VPMULDQ
	}
	if g.Emit(extend, d, stagedIndices.Plus(half*g.vectorSize/2)); k.scale != 1 {
		g.Emit(multiply, d, d, g.elements(ir.I64, func(int) uint64 { return uint64(k.scale) }))
	}
}
