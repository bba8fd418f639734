package amd64

import (
	"math"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// indexing says how the lanes of a part find their addresses: base + scale*index, in the width of the space.
type indexing struct {
	kind   indexKind
	signed bool // how an index of 32 bits is extended
	scale  int32
	step   int32 // for counted
}

type indexKind uint8

const (
	byLane  indexKind = iota // the index is the lane's number
	counted                  // it is an I32 that goes up by step from lane to lane, and may wrap
	narrow                   // it is in a vector of I32
	wide                     // it is in two vectors of I64
)

// address is an address taken apart, so that as much as possible is computed in general registers. It is the sum of
// the terms, the offset and what varies.
type address struct {
	terms   [maxTerms]*ir.Value // uniform; the rest are nil
	offset  int32
	varying *ir.Value

	// If the lanes' distances are known, what varies is pattern + scale × start. start is nil, or a uniform I32 that is
	// extended. The lanes really add steps to it first, so the pattern fails if one of those sums wraps.
	pattern, steps []int32
	start          *ir.Value

	indexing
	index     *ir.Value // for narrow and wide
	spareSite int       // see log.go
}

const (
	maxTerms = 4
	farthest = 1 << 28 // Sums of a few offsets below this fit a displacement.
)

// decompose takes apart the sum that an address is.
func (l *lowering) decompose(v *ir.Value) (a address) {
	terms := 0
	add := func(term *ir.Value) {
		for term != nil {
			rest, constant := (*ir.Value)(nil), term
			if term.Op == ir.Add {
				rest, constant = term.Args[0], term.Args[1]
			}
			c := v.Type.Signed(constant.Aux)
			if !constant.IsConst() || !isNear(c) || !isNear(c+int64(a.offset)) {
				a.terms[terms] = term
				terms++
				return
			}
			term, a.offset = rest, a.offset+int32(c)
		}
	}
	rest := v
	for rest.Varying && rest.Op == ir.Add && terms < maxTerms && rest.Args[0].Varying != rest.Args[1].Varying {
		uniform := slices.IndexFunc(rest.Args, func(arg *ir.Value) bool { return !arg.Varying })
		add(rest.Args[uniform])
		rest = rest.Args[1-uniform]
	}
	if !rest.Varying {
		add(rest)
		a.pattern = make([]int32, l.f.Lanes)
		return a
	}
	a.varying, a.index, a.kind, a.scale = rest, rest, narrow, 1
	if a.pattern = offsetsIn(rest); a.pattern != nil {
		least := slices.Min(a.pattern) // so that neighbours have the same pattern
		for lane := range a.pattern {
			a.pattern[lane] -= least
		}
		a.offset += least
		if a.signed = v.Type == ir.I64; l.strideOf(a.pattern) != uneven {
			a.indexing = indexing{kind: byLane, scale: l.strideOf(a.pattern)}
		}
	} else if v.Type == ir.I64 {
		l.decomposeIndex(&a)
	}
	return a
}

func isNear(offset int64) bool { return offset > -farthest && offset < farthest }

// offsetsIn returns the lanes of a Table of small numbers, or nil.
func offsetsIn(v *ir.Value) (offsets []int32) {
	for _, element := range v.Table() {
		if !isNear(v.Type.Signed(element)) {
			return nil
		}
		offsets = append(offsets, int32(element))
	}
	return offsets
}

// decomposeIndex looks for an I32 that was extended and scaled.
func (l *lowering) decomposeIndex(a *address) {
	const largestScale = 1 << 20
	x, scale, beside := a.varying, uint64(1), []int32(nil)
	if x.Op == ir.Add {
		if beside = offsetsIn(x.Args[1]); beside != nil {
			x = x.Args[0]
		}
	}
	if (x.Op == ir.Shl || x.Op == ir.Mul) && x.Args[1].Op == ir.Const {
		if scale = x.Args[1].Aux; x.Op == ir.Shl {
			scale = 1 << (scale % 64)
		}
		x = x.Args[0]
	}
	if a.kind = wide; x.Op != ir.ZExt && x.Op != ir.SExt || scale == 0 || scale > largestScale {
		return
	}
	index := x.Args[0]
	if a.signed, a.scale = x.Op == ir.SExt, int32(scale); beside == nil {
		a.kind, a.index = narrow, index
	}
	if index.Op != ir.Add || index.Args[0].Varying {
		return
	}
	steps := offsetsIn(index.Args[1])
	if steps == nil || slices.Min(steps) < 0 || !isNear(int64(slices.Max(steps))*int64(scale)) {
		return
	}
	a.start, a.steps, a.pattern = index.Args[0], steps, make([]int32, len(steps))
	copy(a.pattern, beside)
	for lane, step := range steps {
		a.pattern[lane] += step * a.scale
	}
	if step := l.strideOf(steps); beside == nil && step >= 0 {
		a.kind, a.step = counted, step
	}
}

const uneven = math.MinInt32

// strideOf returns the step from each lane of a part to the next, if it is the same in all parts.
func (t *target) strideOf(offsets []int32) int32 {
	if len(offsets) < 2 {
		return 0
	}
	for lane := 2; lane < len(offsets); lane++ {
		if lane%t.partLanes() != 0 && offsets[lane]-offsets[lane-1] != offsets[1]-offsets[0] {
			return uneven
		}
	}
	return offsets[1] - offsets[0]
}

// sumOf returns 0 if there are no terms.
func (l *lowering) sumOf(terms [maxTerms]*ir.Value, t ir.Type) (sum vreg) {
	for _, term := range terms {
		switch {
		case term == nil:
		case sum == 0:
			sum = l.scalar(term)
		default:
			sum = l.scalarBinary(ir.Add, t, sum, l.scalar(term))
		}
	}
	return sum
}

// ofPart returns the address as part n sees it, and what that is computed from: the base, then up to two for the index.
func (l *lowering) ofPart(a address, t ir.Type, n int) (_ address, uses [3]vreg) {
	first := n * l.partLanes()
	switch uses[0] = l.sumOf(a.terms, t); {
	case a.kind == byLane:
		a.offset += a.pattern[first]
	case a.kind == counted:
		uses[1] = l.scalarWithImmediate(ir.Add, ir.I32, l.scalar(a.start), operand{}, uint64(a.steps[first]))
	case a.kind == narrow && a.index.Op == ir.Table && a.pattern != nil:
		uses[1] = l.partLiteral(ir.I32, func(lane int) uint64 { return uint64(a.pattern[first+lane]) })[0]
	default:
		if p := l.part(a.index, n); a.kind == wide {
			uses[1], uses[2], a.signed, a.scale = p[0], p[1], false, 1
		} else {
			uses[1] = p[0]
		}
	}
	return a, uses
}

// stride returns how many bytes the addresses lie apart, unless an index wraps. It is 0 if that is not known.
func (a *address) stride() int {
	switch a.kind {
	case byLane:
		return int(a.scale)
	case counted:
		return int(a.step) * int(a.scale)
	}
	return 0
}

// canStep reports whether the addresses may be that many bytes apart, as far as can be told before they are known.
func (a *address) canStep(bytes int) bool {
	if a.kind <= counted {
		return a.stride() == bytes
	}
	return a.pattern == nil && bytes%int(a.scale) == 0
}

// firstAddress emits code that leaves in RAX the address of lane 0, or where that would be if it were active. It
// jumps away unless the active lanes' addresses follow from that in steps of so many bytes.
func (l *lowering) firstAddress(a *address, t ir.Type, bytes int, in []operand, mask operand, otherwise x86.Label) {
	base, result := in[0], sized(x86.RAX, t)
	if a.kind == byLane {
		l.addOffset(result, base, a.offset)
		return
	}
	step := bytes / int(a.scale)
	if a.kind == counted {
		l.Emit(x86.MOV, x86.EAX, in[1].As(4))
	} else {
		l.findProgression(a.kind, step, in[1:3], mask, otherwise)
	}
	if a.kind != wide && t == ir.I64 {
		// An index that wraps within the part does not step evenly once it is extended.
		if l.jumpIfWraps(x86.EAX, a.signed, int32(step*(l.partLanes()-1)), otherwise); a.signed {
			l.Emit(x86.MOVSXD, x86.RAX, x86.EAX)
		}
	}
	l.addScaled(result, base, int(a.scale), a.offset)
}

// addScaled computes base + scale × RAX + offset. There need be no base.
func (g *generator) addScaled(d, base operand, scale int, offset int32) {
	if !base.Exists() || scale != 1 && scale != 2 && scale != 4 && scale != 8 {
		if scale != 1 {
			g.Emit(x86.IMUL, x86.RAX, x86.RAX, x86.Imm(scale))
		}
		scale = 1
	}
	if base.Exists() {
		g.Emit(x86.LEA, d, x86.At(base, offset).Indexed(x86.RAX, scale))
	} else {
		g.addOffset(d, x86.RAX, offset)
	}
}

func (g *generator) addOffset(d, base operand, offset int32) {
	if base.Exists() {
		g.Emit(x86.LEA, d, x86.At(base, offset))
	} else {
		g.Emit(x86.MOV, d, x86.Imm(offset))
	}
}

var broadcasts = x86.Pair{x86.VPBROADCASTD, x86.VPBROADCASTQ}

// findProgression leaves in RAX the start of the progression that the active lanes' indices lie on, or jumps away.
func (l *lowering) findProgression(kind indexKind, step int, indices []operand, mask operand, otherwise x86.Label) {
	t := ir.I32
	if kind == wide {
		t = ir.I64
	}
	start, expected := sized(x86.RAX, t), l.scratch(0)
	if mask.Exists() {
		l.isa.bitsFromMask(x86.EAX, mask)
		l.Emit(x86.TZCNT, x86.ECX, x86.EAX)
		l.JumpIf(x86.Below, otherwise)
		l.stageIndices(indices)
		l.Emit(x86.MOV, start, sized(stagedIndices.Indexed(x86.RCX, t.Bits()/8), t))
		l.Emit(x86.IMUL, x86.ECX, x86.ECX, x86.Imm(step))
		l.Emit(x86.SUB, start, sized(x86.RCX, t))
	} else {
		l.Emit(x86.VMOVDTo, start, indices[0].As(16))
	}
	for i := range width(t) + 1 {
		if mask.Exists() {
			l.isa.broadcast(t, expected, x86.RAX)
		} else {
			l.Emit(broadcasts[width(t)], expected, indices[0].As(16))
		}
		if step != 0 {
			steps := l.elements(t, func(lane int) uint64 { return uint64((i*l.partLanes()/2 + lane) * step) })
			l.Emit(x86.VPADD[width(t)], expected, expected, steps)
		}
		l.isa.jumpUnlessEqual(t, indices[i], i, mask, otherwise)
	}
}

func (g *generator) stageIndices(indices []operand) {
	for i, v := range indices {
		if v.Exists() {
			g.move(vector, stagedIndices.Plus(i*g.vectorSize), v)
		}
	}
}

// stageAddresses writes what the addresses are computed from to the staging area. It overwrites RAX.
func (g *generator) stageAddresses(a *address, in []operand) {
	g.addOffset(x86.RAX, in[0], a.offset)
	g.Emit(x86.MOV, stagedBase, x86.RAX)
	if a.kind == counted {
		g.Emit(x86.MOV, stagedIndices, in[1])
	} else {
		g.stageIndices(in[1:3])
	}
}
