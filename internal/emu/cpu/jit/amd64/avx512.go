package amd64

import (
	"golang.org/x/sys/cpu"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// avx512Target needs the extensions F, CD, DQ, BW and VL, which every such server processor has.
var avx512Target = target{
	vectorSize: 64, vectorCount: 32, maskClass: opmask, hasVNNI: cpu.X86.HasAVX512VNNI,
	extractHalf: x86.VEXTRACTI64X4, insertHalf: x86.VINSERTI64X4, gather: gatherAVX512,
	extractPiece: x86.VEXTRACTI32X4, insertPiece: x86.VINSERTI32X4, mostWindows: 4,
	allocatable: [jit.NumClasses]uint32{general: allocatableGeneral, vector: 1<<29 - 1, opmask: 0b0111_1110},
	selector:    func(l *lowering) selector { return avx512{l} },
}

type avx512 struct{ *lowering }

func (s avx512) lanewise(op ir.Op, t ir.Type, x, y vreg) vreg {
	if forms := integerForms[op]; forms[0] != nil {
		return s.binary(forms[width(t)], op.Commutes(), x, y)
	}
	switch op {
	case ir.LeadingZeros:
		return s.unary(x86.VPLZCNT[width(t)], x)
	case ir.FMin, ir.FMax:
		mode := map[ir.Op]int{ir.FMin: 4, ir.FMax: 5}[op]
		return s.define(vector, func(d operand, in []operand) {
			s.Emit(x86.VRANGE[width(t)], d, in[0], in[1], x86.Imm(mode))
		}, x, y).Reading(0b10)
	}
	return 0
}

func (s avx512) scale(t ir.Type, x part, exponent vreg) part {
	by := s.lowering.convert([...]ir.Op{ir.S32ToF32, ir.S32ToF64}[width(t)], ir.I32, part{exponent})
	for i := range width(t) + 1 {
		x[i] = s.binary(x86.VSCALEF[width(t)], false, x[i], by[i])
	}
	return x
}

func (s avx512) convert(op ir.Op, t ir.Type, x part) part {
	switch op {
	case ir.U32ToF32:
		return part{s.unary(x86.VCVTUDQ2PS, x[0])}
	case ir.U32ToF64:
		return s.widen(x86.VCVTUDQ2PD, x[0])
	case ir.F16ToF32:
		return part{s.define(vector, func(d operand, in []operand) {
			s.Emit(x86.VPMOVDW, s.lowHalf(d), in[0])
			s.Emit(x86.VCVTPH2PS, d, s.lowHalf(d))
		}, x[0]).Def}
	}
	// FToU32. The maximum is its second operand for NaN, and the conversion gives all ones for too much.
	for i := range width(t) + 1 {
		x[i] = s.binary(x86.VMAX[width(t)], false, x[i], s.vectorLiteral(t, 0))
	}
	if t == ir.I64 {
		return s.narrow(x86.VCVTTPD2UDQ, x)
	}
	return part{s.unary(x86.VCVTTPS2UDQ, x[0])}
}

const notEqualPredicate, notBelowPredicate = 4, 5

var integerPredicates = map[ir.Op]struct {
	forms x86.Pair
	imm   int
}{
	ir.Eq: {x86.VPCMP, 0}, ir.Ne: {x86.VPCMP, notEqualPredicate},
	ir.LtS: {x86.VPCMP, 1}, ir.LeS: {x86.VPCMP, 2}, ir.LtU: {x86.VPCMPU, 1}, ir.LeU: {x86.VPCMPU, 2},
}

func (s avx512) compare(op ir.Op, relation ir.Relation, t ir.Type, x, y part, under vreg) vreg {
	form, imm := x86.VCMP[width(t)], x86.Imm(floatPredicates[relation])
	if p, ok := integerPredicates[op]; ok {
		form, imm = p.forms[width(t)], x86.Imm(p.imm)
	}
	emit := func(d operand, in []operand) { s.Emit(form, d.Masked(in[2]), in[0], in[1], imm) }
	if t == ir.I32 {
		return s.define(opmask, emit, x[0], y[0], under).Reading(0b10)
	}
	low := s.define(opmask, emit, x[0], y[0], 0).Reading(0b10)
	return s.define(opmask, func(d operand, in []operand) {
		s.Emit(form, x86.K(0), in[0], in[1], imm)
		if !in[3].Exists() {
			s.Emit(x86.KUNPCKBW, d, x86.K(0), in[2])
			return
		}
		s.Emit(x86.KUNPCKBW, x86.K(0), x86.K(0), in[2])
		s.Emit(x86.KANDW, d, x86.K(0), in[3])
	}, x[1], y[1], low, under).Reading(0b10)
}

// forVector returns the opmask that governs vector i of a part.
func (g *generator) forVector(mask operand, i int) operand {
	if i == 0 || !mask.Exists() {
		return mask
	}
	g.Emit(x86.KSHIFTRW, x86.K(7), mask, x86.Imm(8))
	return x86.K(7)
}

func (s avx512) choose(t ir.Type, mask vreg, then, otherwise part) (result part) {
	form := [...]*x86.Form{x86.VPBLENDMD, x86.VPBLENDMQ}[width(t)]
	for i := range width(t) + 1 {
		result[i] = s.define(vector, func(d operand, in []operand) {
			s.Emit(form, d.Masked(s.forVector(in[2], i)), in[0], in[1])
		}, otherwise[i], then[i], mask).Reading(0b10)
	}
	return result
}

var opmaskLogic = map[ir.Op]*x86.Form{ir.And: x86.KANDW, ir.Or: x86.KORW, ir.Xor: x86.KXORW}

func (s avx512) combine(op ir.Op, x, y vreg, notX bool) vreg {
	form := opmaskLogic[op]
	if notX {
		form = x86.KANDNW
	}
	return s.define(opmask, func(d operand, in []operand) {
		if y == 0 {
			s.Emit(x86.KNOTW, d, in[0])
		} else {
			s.Emit(form, d, in[0], in[1])
		}
	}, x, y).Def
}

func (s avx512) constantMask(lanes uint64) operand {
	return s.quadword(lanes)
}

func (s avx512) permute(sources []vreg, word func(i int) int) vreg {
	const lanes = 16
	// Each step brings in the words of one more source, and keeps the rest of what it has.
	result, placed := vreg(0), false
	first := -1
	for n, source := range sources {
		wanted := false
		for i := range lanes {
			wanted = wanted || word(i)/lanes == n
		}
		switch {
		case !wanted:
		case first < 0:
			first, result = n, source
		default:
			indices := s.elements(ir.I32, func(i int) uint64 {
				switch {
				case word(i)/lanes == n:
					return uint64(lanes + word(i)%lanes)
				case placed:
					return uint64(i)
				}
				return uint64(word(i) % lanes)
			})
			result, placed = s.define(vector, func(d operand, in []operand) {
				s.Emit(x86.VMOVUPS, d, indices)
				s.Emit(x86.VPERMI2D, d, in[0], in[1])
			}, result, source).WritingEarly(0b10), true
		}
	}
	if placed || follows(lanes, func(i int) int { return word(i) % lanes }, func(i int) int { return i }) {
		return result
	}
	indices := s.partLiteral(ir.I32, func(i int) uint64 { return uint64(word(i) % lanes) })
	return s.binary(x86.VPERMD, false, indices[0], result)
}

func (s avx512) shuffle(sources []vreg, words vreg) vreg {
	fromPair := func(pair []vreg) part {
		return part{s.define(vector, func(d operand, in []operand) {
			s.Emit(x86.VPERMI2D, d, in[1], in[2])
		}, words, pair[0], pair[1]).Overwriting(1, 0b100)}
	}
	if len(sources) == 2 {
		return fromPair(sources)[0]
	}
	upper := s.compare(ir.Ne, 0, ir.I32, part{s.withConstant(ir.And, ir.I32, words, 32)}, s.repeated(ir.I32, 0), 0)
	return s.choose(ir.I32, upper, fromPair(sources[2:]), fromPair(sources))[0]
}

func (s avx512) broadcast(t ir.Type, d, scalar operand) {
	if scalar.IsMemory() {
		s.Emit(broadcasts[width(t)], d, scalar)
	} else {
		s.Emit(x86.VPBROADCASTR, d, sized(scalar, t))
	}
}

func (s avx512) maskFromBits(d, bits operand) { s.Emit(x86.KMOVWFrom, d, bits) }
func (s avx512) bitsFromMask(d, mask operand) { s.Emit(x86.KMOVWTo, d, mask) }
func (s avx512) testMasks(x, y operand)       { s.Emit(x86.KORTESTW, x, y) }

func (s avx512) storeMasked(to operand, records []operand, size int, mask operand, _ x86.Label) {
	switch {
	case size == 1:
		s.Emit(x86.VPMOVDB, to.Masked(mask), records[0])
		return
	case size == 2:
		s.Emit(x86.VPMOVDW, to.Masked(mask), records[0])
		return
	case size > 4 && mask.Exists():
		s.bitsFromMask(x86.EAX, mask)
		s.repeatBits(len(records))
		mask = x86.K(7)
	}
	for i, record := range records {
		if size > 4 && mask.Exists() {
			s.maskFromBits(mask, x86.EAX)
			s.Emit(x86.SHR, x86.RAX, x86.Imm(16))
		}
		s.Emit(x86.VMOVUPS, to.Plus(i*s.vectorSize).Masked(mask), record)
	}
}

func (s avx512) jumpUnlessEqual(t ir.Type, v operand, i int, mask operand, to x86.Label) {
	s.Emit(x86.VPCMP[width(t)], x86.K(0).Masked(s.forVector(mask, i)), s.scratch(0), v, x86.Imm(notEqualPredicate))
	s.testMasks(x86.K(0), x86.K(0))
	s.JumpIf(x86.NotEqual, to)
}

func (s avx512) jumpUnlessBelow(x, limit, mask operand, to x86.Label) {
	s.Emit(x86.VPCMPU[0], x86.K(0).Masked(mask), x, limit, x86.Imm(notBelowPredicate))
	s.testMasks(x86.K(0), x86.K(0))
	s.JumpIf(x86.NotEqual, to)
}

func (s avx512) gather(size, i int, d, elements, mask operand) {
	if mask = s.forVector(mask, i); !mask.Exists() {
		mask = s.constantMask(1<<s.partLanes() - 1)
	}
	s.move(opmask, x86.K(7), mask)
	s.Emit([...]*x86.Form{x86.VPGATHERDD, x86.VPGATHERDQ}[size/8], d.Masked(x86.K(7)), elements)
}

func (s avx512) equalLanes(d, x, y operand) {
	s.Emit(x86.VPCMP[0], x86.K(0), x, y, x86.Imm(0))
	s.Emit(x86.KMOVWTo, d, x86.K(0))
}
