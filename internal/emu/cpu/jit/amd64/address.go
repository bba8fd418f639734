package amd64

import (
	"math"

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

// address is an address taken apart, so that as much as possible is computed in general registers.
type address struct {
	indexing
	terms  []*ir.Value // whose first lanes add up to the base, with offset
	offset int32
	index  *ir.Value

	spareSite int // see log.go
}

const (
	maxTerms = 6
	maxSums  = 32 // Terms can be shared, as in x+x, so a sum of few values can have very many.
)

// decompose takes apart the sum that an address is.
func (l *lowering) decompose(v *ir.Value) address {
	a := address{indexing: indexing{kind: byLane}}
	var irregular []*ir.Value
	offset, stride, sums := int64(0), int64(0), 0
	var visit func(term *ir.Value)
	visit = func(term *ir.Value) {
		step, regular := l.strides.Of(term)
		c, constant := term.Constant()
		if v.Type == ir.I32 {
			c = uint64(int32(c))
		}
		switch {
		case constant && fitsInt32(int64(c)) && fitsInt32(2*(offset+int64(c))):
			offset += int64(c)
		case term.Op == ir.Add && sums < maxSums && (!regular && len(a.terms) < maxTerms || term.Args[1].Op == ir.Const):
			sums++
			visit(term.Args[1])
			visit(term.Args[0])
		case regular && fitsInt32(step) && fitsInt32(stride+step):
			a.terms, stride = append(a.terms, term), stride+step
		default:
			irregular = append(irregular, term)
		}
	}
	visit(v)
	a.offset, a.scale = int32(offset), int32(stride)
	if len(irregular) == 0 {
		return a
	}
	a.index = irregular[0]
	if len(irregular) > 1 || stride != 0 {
		a = address{index: v}
		if v.Op == ir.Add && v.Args[1].Op == ir.Const && v.Args[1].Aux <= math.MaxInt32/2 {
			a = address{index: v.Args[0], offset: int32(v.Args[1].Aux)}
		}
	}
	a.kind, a.scale = narrow, 1
	if v.Type == ir.I64 {
		l.decomposeIndex(&a)
	}
	return a
}

// decomposeIndex looks for an I32 that was extended and scaled.
func (l *lowering) decomposeIndex(a *address) {
	const largestScale = 1 << 20
	x, scale := a.index, uint64(1)
	if (x.Op == ir.Shl || x.Op == ir.Mul) && x.Args[1].Op == ir.Const {
		if scale = x.Args[1].Aux; x.Op == ir.Shl {
			scale = 1 << (scale % 64)
		}
		x = x.Args[0]
	}
	if x.Op != ir.ZExt && x.Op != ir.SExt || scale == 0 || scale > largestScale {
		a.kind = wide
		return
	}
	a.index, a.signed, a.scale = x.Args[0], x.Op == ir.SExt, int32(scale)
	if step, regular := l.strides.Of(a.index); regular {
		a.kind, a.step = counted, int32(step)
	}
}

// addressRegisters returns what the addresses of part n are computed from: the base, then up to two for the index.
func (l *lowering) addressRegisters(a *address, t ir.Type, n int) (uses [3]vreg) {
	for _, term := range a.terms {
		if first := l.first(term, n); uses[0] == 0 {
			uses[0] = first
		} else {
			uses[0] = l.scalarBinary(ir.Add, t, uses[0], first)
		}
	}
	switch a.kind {
	case counted:
		uses[1] = l.first(a.index, n)
	case narrow, wide:
		p := l.part(a.index, n)
		uses[1], uses[2] = p[0], p[1]
	case byLane:
	}
	return uses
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
	return bytes%int(a.scale) == 0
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
		last := int32(-1 - step*(l.partLanes()-1))
		if a.signed {
			l.Emit(x86.CMP, x86.EAX, x86.Imm(last^math.MinInt32))
			l.JumpIf(x86.Greater, otherwise)
			l.Emit(x86.MOVSXD, x86.RAX, x86.EAX)
		} else {
			l.Emit(x86.CMP, x86.EAX, x86.Imm(last))
			l.JumpIf(x86.Above, otherwise)
		}
	}
	scale := int(a.scale)
	if !base.Exists() || scale != 1 && scale != 2 && scale != 4 && scale != 8 {
		if scale != 1 {
			l.Emit(x86.IMUL, x86.RAX, x86.RAX, x86.Imm(scale))
		}
		scale = 1
	}
	if base.Exists() {
		l.Emit(x86.LEA, result, x86.At(base, a.offset).Indexed(x86.RAX, scale))
	} else if a.offset != 0 {
		l.addOffset(result, x86.RAX, a.offset)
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
