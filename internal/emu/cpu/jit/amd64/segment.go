package amd64

import (
	"math/bits"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Shared and private memory have one size for all lanes, so a serial routine can check their offsets together.

func (k routineKey) checksTogether() bool {
	return k.kind == narrow && (k.space == ir.Shared && k.op != ir.Load ||
		k.space == ir.Private && k.op != ir.Atomic && k.size <= 4)
}

// serveTogether goes on to its end unless all lanes pass the check.
func (g *generator) serveTogether(k routineKey, done x86.Label) {
	failed, offsets, bounded := g.NewLabel(), g.scratch(0), g.scratch(1)
	checked, memory, size := stagedIndices.Plus(g.vectorSize), groupShared, ir.SharedSize
	if k.space == ir.Private {
		memory, size = x86.At(x86.RDX, 4*k.column), ir.PrivateSize
	}
	all := func(c int) operand { return g.elements(ir.I32, func(int) uint64 { return uint64(c) }) }
	g.Emit(x86.MOV, x86.RAX, groupParam(size))
	g.Emit(x86.SUB, x86.RAX, x86.Imm(k.size))
	g.JumpIf(x86.Below, failed)
	g.Emit(x86.VMOVD, bounded.As(16), x86.EAX)
	g.Emit(x86.VPBROADCASTD, bounded, bounded.As(16))
	g.Emit(x86.VPBROADCASTD, offsets, stagedBase)
	g.Emit(x86.VPADD[0], offsets, offsets, stagedIndices)
	g.Emit(x86.VPMINU[0], bounded, bounded, offsets)
	if k.op == ir.Atomic || k.space == ir.Private {
		g.Emit(x86.VAND[0], bounded, bounded, all(-k.size))
	}
	g.isa.equalLanes(x86.EAX, bounded, offsets)
	g.Emit(x86.AND, x86.EAX, lanesLeft)
	g.Emit(x86.CMP, x86.EAX, lanesLeft)
	g.JumpIf(x86.NotEqual, failed)

	if k.space == ir.Private { // Its lanes are interleaved word by word.
		words := g.scratch(1)
		g.Emit(x86.VAND[0], words, offsets, all(-4))
		g.Emit(x86.VPSLL[0], words, words, x86.Imm(bits.TrailingZeros(uint(g.f.Lanes))))
		g.Emit(x86.VAND[0], offsets, offsets, all(3))
		g.Emit(x86.VPADD[0], offsets, offsets, words)
		g.Emit(x86.VPADD[0], offsets, offsets, g.elements(ir.I32, func(lane int) uint64 { return uint64(4 * lane) }))
		g.Emit(x86.MOV, x86.RAX, groupCurrent)
		g.Emit(x86.MOV, x86.RDX, waveScratch)
	}
	if k.op == ir.Load && k.size == 4 { // A vector cannot be read quickly from several smaller stores.
		g.gatherStaged(g.scratch(2), memory.Indexed(offsets, 1))
		g.Jump(done)
	} else {
		g.move(vector, checked, offsets)
		next := g.Here()
		g.Emit(x86.TZCNT, laneNumber.As(4), lanesLeft)
		g.Emit(x86.MOV, hostAddress.As(4), checked.Indexed(laneNumber, 4).As(4))
		g.transfer(k, memory.Indexed(hostAddress, 1), 1)
		g.Emit(x86.BLSR, lanesLeft, lanesLeft)
		g.JumpIf(x86.NotEqual, next)
		g.Jump(done)
	}
	g.Bind(failed)
}

// gatherStaged stages a word for each lane that is left.
func (g *generator) gatherStaged(d, words operand) {
	mask := g.scratch(1)
	if g.maskClass == opmask {
		mask = x86.K(7)
	}
	g.isa.maskFromBits(mask, lanesLeft)
	g.Emit(x86.VXOR[0], d, d, d)
	g.isa.gather(4, 0, d, words, mask)
	g.move(vector, stagedData, d)
}
