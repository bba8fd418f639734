package amd64

import (
	"math"
	"math/bits"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Indices that were themselves loaded seldom step evenly, so their loads are gathers from the start. The range of
// indices that lies in the cached allocation is found once for the wave, and each part compares its own with that.

// indexRange is the indices that are known to be valid.
type indexRange struct {
	pointer    vreg // to the element of the lowest
	low, count vreg // in all lanes; count times the scale fits an I32
}

// The uses of a gather that follow those of its partAccess.
const pointerUse, lowUse, countUse = dataUses, dataUses + 1, dataUses + 2

func (p *partAccess) suitsGather() bool {
	const depth = 6
	return p.kind == narrow && p.space <= ir.Shared && p.access.Watch == ir.Unwatched && p.size != 12 &&
		p.scale&(p.scale-1) == 0 && (p.size == 16 || !p.canBeInLine() || dependsOnData(p.address.index, depth))
}

func dependsOnData(v *ir.Value, depth int) bool {
	const mostOperands = 3
	if !v.Varying || depth == 0 || v.Type == ir.Bool {
		return false
	}
	for _, arg := range v.Args[:min(len(v.Args), mostOperands)] {
		if v.Op == ir.Extract || v.Op == ir.Atomic || dependsOnData(arg, depth-1) {
			return true
		}
	}
	return false
}

// validIndices takes the access of the first part.
func (l *lowering) validIndices(p *partAccess) indexRange {
	defer l.workOn(l.working)
	l.workOn(0)
	find := l.validGlobalIndices
	if p.space == ir.Shared {
		find = l.validSharedOffsets
	}
	r := find(p, l.define(general, func(d operand, in []operand) {
		l.addOffset(d, in[0], p.address.offset)
	}, p.uses[0]).Def)
	return indexRange{r.pointer, l.splat(ir.I32, r.low)[0], l.splat(ir.I32, r.count)[0]}
}

func (l *lowering) validSharedOffsets(p *partAccess, base vreg) indexRange {
	return indexRange{
		pointer: l.define(general, func(d operand, _ []operand) { l.Emit(x86.LEA, d, groupShared) }).Def,
		low:     l.define(general, func(d operand, _ []operand) { l.Emit(x86.NEG, d) }, base).Overwriting(1, 0),
		count: l.define(general, func(d operand, _ []operand) {
			l.Emit(x86.MOV, d, groupParam(ir.SharedSize))
			l.Emit(x86.SUB, d, x86.Imm(p.size-1))
			l.replaceIf(x86.Less, d, 0)
		}).Def,
	}
}

func (l *lowering) validGlobalIndices(p *partAccess, base vreg) (r indexRange) {
	cached, shift := x86.At(cacheRegister, p.number*boundsSize), x86.Imm(bits.TrailingZeros32(uint32(p.scale)))
	least, beyond := int64(0), int64(math.MaxUint32+1)
	if p.signed {
		least, beyond = math.MinInt32, math.MaxInt32+1
	}
	// firstIndexFrom turns an address into the least index that reaches it.
	firstIndexFrom := func(address, base operand, bound int64, past x86.Cond) {
		l.Emit(x86.SUB, address, base)
		l.Emit(x86.ADD, address, x86.Imm(p.scale-1))
		l.Emit(x86.SAR, address, shift)
		l.Emit(x86.CMP, address, l.quadword(uint64(bound)))
		l.replaceIf(past, address, bound)
	}
	// The cache changes with any exit to Go, so these are read together.
	l.keepOrder()
	r.low = l.define(general, func(d operand, in []operand) {
		l.Emit(x86.MOV, d, cached)
		firstIndexFrom(d, in[0], least, x86.Less)
	}, base).WritingEarly(1)
	r.count = l.define(general, func(d operand, in []operand) {
		l.Emit(x86.MOV, d, cached)
		l.Emit(x86.ADD, d, cached.Plus(boundsLanes))
		firstIndexFrom(d, in[0], beyond, x86.Greater)
		l.Emit(x86.SUB, d, in[1])
		l.replaceIf(x86.Less, d, 0)
		l.Emit(x86.CMP, d, x86.Imm(math.MaxInt32/p.scale))
		l.replaceIf(x86.Greater, d, int64(math.MaxInt32/p.scale))
	}, base, r.low).WritingEarly(0)
	r.pointer = l.define(general, func(d operand, in []operand) {
		l.Emit(x86.MOV, x86.RAX, in[1])
		l.addScaled(d, in[0], int(p.scale), 0)
		l.unshift(d, cached)
	}, base, r.low).Reading(0b10)
	l.keepOrder()
	return r
}

func (g *generator) replaceIf(condition x86.Cond, register operand, with int64) {
	g.Emit(x86.CMOV[condition], register, g.quadword(uint64(with)))
}

// gathered is source for a load that suits a gather.
func (l *lowering) gathered(p *partAccess, r indexRange) vreg {
	in := l.define(general, func(d operand, in []operand) {
		staged, done := l.NewLabel(), l.NewLabel()
		if p.size == 16 && p.canBeInLine() { // Lanes that lie together are still worth a test.
			apart := l.NewLabel()
			l.locate(p, d, in, apart)
			l.Jump(done)
			l.Bind(apart)
		}
		l.gatherPart(p, in, l.later(func() {
			l.serially(p, in)
			l.Jump(staged)
		}))
		l.Bind(staged)
		l.Emit(x86.LEA, d, stagedData)
		l.Bind(done)
	}, append(p.uses, r.pointer, r.low, r.count)...)
	in.Effect = true
	return in.Def
}

// gatherPart stages the records of a part, or jumps away.
func (l *lowering) gatherPart(p *partAccess, in []operand, otherwise x86.Label) {
	offsets, result, scale, mask := l.scratch(0), l.scratch(2), int(p.scale), in[maskUse]
	l.Emit(x86.VPSUB[0], offsets, in[1], in[lowUse])
	if l.isa.jumpUnlessBelow(offsets, in[countUse], mask, otherwise); scale > 8 {
		l.Emit(x86.VPSLL[0], offsets, offsets, x86.Imm(bits.TrailingZeros(uint(scale))))
		scale = 1
	}
	elements := x86.At(in[pointerUse], 0)
	if p.size == 4 || p.size == 8 {
		for half := range p.size / 4 {
			if p.size == 8 && half == 1 {
				l.Emit(l.extractHalf, l.lowHalf(offsets), offsets, x86.Imm(1))
			}
			l.Emit(x86.VXOR[0], result, result, result)
			l.isa.gather(p.size, half, result, elements.Indexed(offsets.As(l.vectorSize*4/p.size), scale), mask)
			l.move(vector, stagedData.Plus(half*l.vectorSize), result)
		}
		return
	}
	if mask.Exists() {
		l.isa.bitsFromMask(x86.EAX, mask)
		l.Emit(x86.CMP, x86.EAX, x86.Imm(1<<l.partLanes()-1))
		l.JumpIf(x86.NotEqual, otherwise)
	}
	l.move(vector, stagedIndices, offsets)
	count := min(l.partLanes(), l.vectorSize/p.size)
	for first := 0; first < l.partLanes(); first += count {
		l.assemble(result, p.size, p.size, count, func(i int) operand {
			l.Emit(x86.MOV, x86.EAX, stagedIndices.Plus(4*(first+i)).As(4))
			return elements.Indexed(x86.RAX, scale)
		})
		l.move(vector, stagedData.Plus(first*p.size), result)
	}
}
