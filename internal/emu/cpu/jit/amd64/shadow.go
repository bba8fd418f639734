package amd64

import (
	"encoding/binary"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// This file is the slow path of a batch, between memory and its shadow. See pattern.go.

// The staging area while a batch takes its slow path.
const shadowOffset, startOffset, memberOffset = 0, 8, 16 // from indexOffset

var (
	stagedShadow = stagedIndices.Plus(shadowOffset)
	stagedStart  = stagedIndices.Plus(startOffset)
	stagedMember = stagedIndices.Plus(memberOffset)
)

const memberAt = 16 // in the word that has a member's offset below its number

func (l *lowering) stageBatch(b *batch, t ir.Type, shadow operand, in []operand) {
	l.batchAddress(b, sized(x86.RAX, t), in)
	l.Emit(x86.MOV, stagedBase, x86.RAX)
	l.Emit(x86.LEA, x86.RAX, shadow)
	l.Emit(x86.MOV, stagedShadow, x86.RAX)
	if b.start != nil {
		l.move(general, stagedStart, in[1])
	}
	switch mask := in[2]; {
	case !mask.Exists():
		l.move(general, stagedActive, l.quadword(^uint64(0)>>(64-len(b.lanes))))
	case len(b.lanes) == 1:
		l.Emit(x86.CMP, mask, x86.Imm(0))
		l.Emit(x86.SET[x86.NotEqual], x86.RAX.As(1))
		l.Emit(x86.MOVZXB, x86.EAX, x86.RAX.As(1))
		l.Emit(x86.MOV, stagedActive, x86.RAX)
	default:
		l.move(general, stagedActive, mask)
	}
}

// copyRoutine is the key of a routine that copies the active lanes of one member. It is called with the member in
// EAX, the offset of the site's cachedBounds in ECX, and the lanes' offsets at RDX.
type copyRoutine struct {
	op     ir.Op
	space  ir.Space
	size   int
	signed bool
	step   int32 // the greatest, if the index may wrap
}

// copyLanes follows stageBatch.
func (g *generator) copyLanes(s *site, number int) {
	table, _ := binary.Append(nil, binary.LittleEndian, s.offsets)
	key := copyRoutine{op: s.op, space: s.space, signed: s.signed}
	if s.steps != nil {
		key.step = slices.Max(s.steps)
	}
	for i, m := range s.members {
		key.size = m.access.Size
		g.Emit(x86.MOV, x86.EAX, x86.Imm(int32(i<<memberAt)|m.offset))
		g.Emit(x86.MOV, x86.ECX, x86.Imm(number*boundsSize))
		g.Emit(x86.LEA, x86.RDX, g.constant(table))
		g.Call(g.copier(key))
	}
}

func (g *generator) copier(k copyRoutine) x86.Label {
	return g.routine(k, func() {
		left, offset, table := x86.RBX, x86.RSI, x86.RDX
		done, slowPath := g.NewLabel(), g.NewLabel()
		g.saveRegisters()
		g.Emit(x86.MOV, stagedMember.As(4), x86.EAX)
		g.Emit(x86.MOV, left, stagedActive)
		g.Emit(x86.TEST, left, left)
		g.JumpIf(x86.Equal, done)
		if k.step != 0 {
			g.jumpIfWraps(stagedStart.As(4), k.signed, k.step, slowPath)
		}
		next := g.Here()
		g.Emit(x86.TZCNT, x86.RAX, left)
		g.Emit(x86.MOVZXW, offset.As(4), stagedMember.As(2))
		g.Emit(x86.ADD, offset.As(4), x86.At(table, 0).Indexed(x86.RAX, 4).As(4))
		t, memory := k.space.AddressType(), x86.At(hostAddress, 0)
		g.Emit(x86.MOV, hostAddress, offset)
		g.Emit(x86.ADD, sized(hostAddress, t), sized(stagedBase, t))
		if k.space == ir.Shared {
			g.checkLaneOffset(k.size, ir.SharedSize, slowPath)
			memory = groupShared.Indexed(hostAddress, 1)
		} else {
			cached := x86.At(cacheRegister, 0).Indexed(x86.RCX, 1)
			g.Emit(x86.MOV, x86.RAX, hostAddress)
			g.Emit(x86.SUB, x86.RAX, cached)
			for _, further := range []int{0, k.size - 1} { // The members' sizes differ, so the limit is for one byte.
				g.Emit(x86.ADD, x86.RAX, x86.Imm(further))
				g.Emit(x86.CMP, x86.RAX, cached.Plus(boundsLanes))
				g.JumpIf(x86.AboveOrEqual, slowPath)
			}
			g.unshift(hostAddress, cached)
		}
		g.Emit(x86.ADD, offset, stagedShadow)
		switch shadow := x86.At(offset, 0); {
		case k.op == ir.Store:
			g.copyBytes(memory, shadow, k.size)
		case k.size == 12 && k.space == ir.Global:
			g.loadWhole(stagedData, memory, k.size)
			g.copyBytes(shadow, stagedData, k.size)
		default:
			g.copyBytes(shadow, memory, k.size)
		}
		g.endLanes(left, next, done, slowPath)
	})
}
