package amd64

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// avx2Target also needs FMA and F16C. A mask is a vector of I32 that are all ones or all zeros.
var avx2Target = target{
	vectorSize: 32, vectorCount: 16, maskClass: vector,
	extractHalf: x86.VEXTRACTI128, insertHalf: x86.VINSERTI128,
	extractPiece: x86.VEXTRACTI128, insertPiece: x86.VINSERTI128, mostWindows: 2,
	allocatable: [jit.NumClasses]uint32{general: allocatableGeneral, vector: 1<<13 - 1},
	selector:    func(l *lowering) selector { return &avx2{lowering: l} },
}

type avx2 struct {
	*lowering
	// The mask that was last widened for I64, since selects come in runs.
	narrowMask vreg
	wideMask   part
	widenedIn  *jit.Block
}

func (s *avx2) lanewise(op ir.Op, t ir.Type, x, y vreg) vreg {
	forms := integerForms[op]
	switch native := forms[0] != nil; {
	case native && t == ir.I32:
		return s.binary(forms[0], op.Commutes(), x, y)
	case op == ir.Mul:
		cross := s.lowering.lanewise(ir.Add, t,
			s.binary(x86.VPMULUDQ, true, s.shiftBy(ir.Shr, t, x, 32), y),
			s.binary(x86.VPMULUDQ, true, x, s.shiftBy(ir.Shr, t, y, 32)))
		return s.lowering.lanewise(ir.Add, t, s.binary(x86.VPMULUDQ, true, x, y), s.shiftBy(ir.Shl, t, cross, 32))
	case op == ir.Sar:
		sign := s.greater(t, s.vectorLiteral(t, 0), x)
		return s.xor(s.lowering.lanewise(ir.Shr, t, s.xor(x, sign), y), sign)
	case native:
		order := map[ir.Op]ir.Op{ir.MinS: ir.LtS, ir.MaxS: ir.LtS, ir.MinU: ir.LtU, ir.MaxU: ir.LtU}[op]
		if op == ir.MinS || op == ir.MinU {
			return s.blend(s.compareVectors(order, 0, t, x, y), x, y)
		}
		return s.blend(s.compareVectors(order, 0, t, x, y), y, x)
	case op == ir.FMin || op == ir.FMax:
		return s.extreme(op, t, x, y)
	case op == ir.LeadingZeros && t == ir.I32:
		// A float's exponent tells, once a zero below the leading one keeps the conversion from rounding up.
		float := s.unary(x86.VCVTDQ2PS, s.binary(x86.VANDN[0], false, s.shiftBy(ir.Shr, t, x, 8), x))
		count := s.binary(x86.VPSUB[0], false, s.vectorLiteral(t, 158), s.shiftBy(ir.Shr, t, float, 23))
		return s.withConstant(ir.MinS, t, s.withConstant(ir.MaxS, t, count, 0), 32)
	}
	return 0
}

func (s *avx2) xor(x, y vreg) vreg { return s.binary(x86.VXOR[0], true, x, y) }
func (s *avx2) or(x, y vreg) vreg  { return s.binary(x86.VOR[0], true, x, y) }
func (s *avx2) not(x vreg) vreg    { return s.xor(x, s.vectorLiteral(ir.I32, math.MaxUint32)) }

func (s *avx2) greater(t ir.Type, x, y vreg) vreg {
	return s.binary(x86.VPCMPGT[width(t)], false, x, y)
}

// blend chooses by the sign bit of each word of the mask.
func (s *avx2) blend(mask, then, otherwise vreg) vreg {
	return s.define(vector, func(d operand, in []operand) {
		s.Emit(x86.VBLENDVPS, d, in[0], in[1], in[2])
	}, otherwise, then, mask).Reading(0b10)
}

// floatLayout is the fraction's width and the exponent's bias, by width.
var floatLayout = [2]struct{ fraction, bias int }{{23, 127}, {52, 1023}}

// extreme mends the instructions, which give their second operand for a NaN and for two zeros.
func (s *avx2) extreme(op ir.Op, t ir.Type, x, y vreg) vreg {
	form, merge := x86.VMIN[width(t)], x86.VOR[0]
	if op == ir.FMax {
		form, merge = x86.VMAX[width(t)], x86.VAND[0]
	}
	result := s.binary(merge, true, s.binary(form, false, x, y), s.binary(form, false, y, x))
	result = s.blend(s.compareVectors(ir.FCmp, ir.Unordered, t, x, x), y, result)
	result = s.blend(s.compareVectors(ir.FCmp, ir.Unordered, t, y, y), x, result)
	magnitude, quiet := t.Ones()>>1, uint64(1)<<(floatLayout[width(t)].fraction-1)
	for _, v := range []vreg{x, y} { // With its quiet bit flipped, only a signalling NaN exceeds the first quiet one.
		flipped := s.withConstant(ir.And, t, s.withConstant(ir.Xor, t, v, quiet), magnitude)
		result = s.or(result, s.greater(t, flipped, s.vectorLiteral(t, magnitude&^(quiet-1))))
	}
	return result
}

// scale multiplies by three powers of two. A step down stops short of the denormals, so only the last one rounds.
func (s *avx2) scale(t ir.Type, x part, exponent vreg) part {
	layout := floatLayout[width(t)]
	word := func(c int) vreg { return s.vectorLiteral(ir.I32, uint64(c)) }
	highest, lowest := word(layout.bias), word(1-layout.bias)
	for step := range 3 {
		by := s.lanewise(ir.MaxS, ir.I32, s.lanewise(ir.MinS, ir.I32, exponent, highest), lowest)
		if step < 2 {
			down := s.binary(x86.VAND[0], true, s.greater(ir.I32, lowest, exponent), word(2-layout.bias+layout.fraction))
			by = s.or(down, s.binary(x86.VAND[0], true, s.greater(ir.I32, exponent, highest), highest))
			exponent = s.binary(x86.VPSUB[0], false, exponent, by)
		}
		power := part{s.binary(x86.VPADD[0], true, by, highest)}
		if t == ir.I64 {
			power = s.widen(x86.VPMOVZXDQ, power[0])
		}
		for i := range width(t) + 1 {
			x[i] = s.binary(x86.VMUL[width(t)], true, x[i], s.shiftBy(ir.Shl, t, power[i], layout.fraction))
		}
	}
	return x
}

func (s *avx2) convert(op ir.Op, t ir.Type, x part) part {
	switch op {
	case ir.U32ToF32: // Both halves convert exactly, so only their sum rounds.
		high := s.unary(x86.VCVTDQ2PS, s.shiftBy(ir.Shr, t, x[0], 16))
		low := s.unary(x86.VCVTDQ2PS, s.withConstant(ir.And, t, x[0], 0xffff))
		return part{s.binary(x86.VADD[0], true, s.withConstant(ir.FMul, t, high, floatBits(t, 1<<16)), low)}
	case ir.U32ToF64:
		signed := s.widen(x86.VCVTDQ2PD, s.withConstant(ir.Xor, t, x[0], 1<<31))
		return s.each(ir.FAdd, ir.I64, signed, s.repeated(ir.I64, floatBits(ir.I64, 1<<31)))
	case ir.F16ToF32:
		return part{s.define(vector, func(d operand, in []operand) {
			s.truncate(d, in[0], 2)
			s.Emit(x86.VCVTPH2PS, d, s.lowHalf(d))
		}, x[0]).Def}
	}
	// FToU32, by way of the signed conversion. The maximum is its second operand for NaN.
	atLeast := func(limit float64) vreg {
		return s.compare(ir.FCmp, ir.Greater|ir.Equal, t, x, s.repeated(t, floatBits(t, limit)), 0)
	}
	high, tooHigh := atLeast(1<<31), atLeast(1<<32)
	excess := s.choose(t, high, s.repeated(t, floatBits(t, 1<<31)), s.repeated(t, 0))
	for i := range width(t) + 1 {
		positive := s.binary(x86.VMAX[width(t)], false, x[i], s.vectorLiteral(t, 0))
		x[i] = s.binary(x86.VSUB[width(t)], false, positive, excess[i])
	}
	return part{s.or(s.or(s.truncated(t, x)[0], s.shiftBy(ir.Shl, ir.I32, high, 31)), tooHigh)}
}

// compareVectors gives a mask whose elements are as wide as the operands'.
func (s *avx2) compareVectors(op ir.Op, relation ir.Relation, t ir.Type, x, y vreg) vreg {
	switch op {
	case ir.FCmp:
		return s.define(vector, func(d operand, in []operand) {
			s.Emit(x86.VCMP[width(t)], d, in[0], in[1], x86.Imm(floatPredicates[relation]))
		}, x, y).Reading(0b10)
	case ir.Eq:
		return s.binary(x86.VPCMPEQ[width(t)], true, x, y)
	case ir.LtU:
		sign := uint64(1) << (t.Bits() - 1)
		x, y = s.withConstant(ir.Xor, t, x, sign), s.withConstant(ir.Xor, t, y, sign)
	}
	return s.greater(t, y, x)
}

func (s *avx2) compare(op ir.Op, relation ir.Relation, t ir.Type, x, y part, under vreg) vreg {
	opposite, negated := map[ir.Op]ir.Op{ir.Ne: ir.Eq, ir.LeS: ir.LtS, ir.LeU: ir.LtU}[op]
	if negated {
		op, x, y = opposite, y, x
	}
	mask := s.compareVectors(op, relation, t, x[0], y[0])
	if t == ir.I64 {
		mask = s.halves(part{mask, s.compareVectors(op, relation, t, x[1], y[1])}, 0)[0]
	}
	switch {
	case under != 0:
		return s.combine(ir.And, mask, under, negated)
	case negated:
		return s.not(mask)
	}
	return mask
}

func (s *avx2) choose(t ir.Type, mask vreg, then, otherwise part) part {
	if t != ir.I64 {
		return part{s.blend(mask, then[0], otherwise[0])}
	}
	if mask != s.narrowMask || s.block != s.widenedIn {
		s.narrowMask, s.wideMask, s.widenedIn = mask, s.widen(x86.VPMOVSXDQ, mask), s.block
	}
	return part{s.blend(s.wideMask[0], then[0], otherwise[0]), s.blend(s.wideMask[1], then[1], otherwise[1])}
}

func (s *avx2) combine(op ir.Op, x, y vreg, notX bool) vreg {
	switch {
	case y == 0:
		return s.not(x)
	case notX:
		return s.binary(x86.VANDN[0], false, x, y)
	}
	return s.lowering.lanewise(op, ir.I32, x, y)
}

func (s *avx2) constantMask(lanes uint64) operand {
	return s.elements(ir.I32, func(i int) uint64 { return -(lanes >> i & 1) })
}

// follows reports whether two functions agree below a count.
func follows(count int, f, g func(int) int) bool {
	for i := range count {
		if f(i) != g(i) {
			return false
		}
	}
	return true
}

// permuteTwo serves the splitting and the joining of I64 in fewer instructions than permute, or returns 0.
func (s *avx2) permuteTwo(x, y vreg, word func(i int) int) vreg {
	const lanes, evenFirst = 8, 0b11_01_10_00
	swapMiddle := func(v vreg) vreg { return s.unary(x86.VPERMQ, v, x86.Imm(evenFirst)) }
	switch first := word(0); {
	case first < 2 && follows(lanes, word, func(i int) int { return 2*i + first }):
		return swapMiddle(s.define(vector, func(d operand, in []operand) {
			s.Emit(x86.VSHUFPS, d, in[0], in[1], x86.Imm(0b10_00_10_00+first*0b01_01_01_01))
		}, x, y).Reading(0b10))
	case first%4 == 0 && first < lanes && follows(lanes, word, func(i int) int { return first + i/2 + i%2*lanes }):
		return s.binary([...]*x86.Form{x86.VPUNPCKL[0], x86.VPUNPCKH[0]}[first/4], false, swapMiddle(x), swapMiddle(y))
	}
	return 0
}

// permuteOne moves the words of a vector. It needs no constant if it can do with an immediate.
func (s *avx2) permuteOne(x vreg, word func(i int) int) vreg {
	const lanes = 8
	within, pairs := 0, 0
	for i := range 4 {
		within, pairs = within|word(i)%4<<(2*i), pairs|word(2*i)/2<<(2*i)
	}
	switch {
	case follows(lanes, word, func(i int) int { return i&4 + word(i%4)%4 }):
		return s.unary(x86.VPSHUFD, x, x86.Imm(within))
	case follows(lanes, word, func(i int) int { return word(i&^1)&^1 + i%2 }):
		return s.unary(x86.VPERMQ, x, x86.Imm(pairs))
	}
	return s.binary(x86.VPERMD, false, s.partLiteral(ir.I32, func(i int) uint64 { return uint64(word(i)) })[0], x)
}

func (s *avx2) permute(sources []vreg, word func(i int) int) (result vreg) {
	const lanes = 8
	if len(sources) == 2 {
		if result = s.permuteTwo(sources[0], sources[1], word); result != 0 {
			return result
		}
	}
	for n, source := range sources {
		wanted, moves := 0, false
		for i := range lanes {
			if word(i)/lanes == n {
				wanted, moves = wanted|1<<i, moves || word(i)%lanes != i
			}
		}
		if moves {
			source = s.permuteOne(source, func(i int) int { return word(i) % lanes })
		}
		switch {
		case wanted == 0:
		case result == 0:
			result = source
		default:
			result = s.define(vector, func(d operand, in []operand) {
				s.Emit(x86.VPBLENDD, d, in[0], in[1], x86.Imm(wanted))
			}, result, source).Reading(0b10)
		}
	}
	return result
}

func (s *avx2) shuffle(sources []vreg, words vreg) vreg {
	if len(sources) == 1 {
		return s.binary(x86.VPERMD, false, words, sources[0])
	}
	middle := len(sources) / 2
	upper := s.shiftBy(ir.Shl, ir.I32, words, 28-middle/2) // the bit that tells the halves apart, as the sign
	return s.blend(upper, s.shuffle(sources[middle:], words), s.shuffle(sources[:middle], words))
}

func (s *avx2) broadcast(t ir.Type, d, scalar operand) {
	if !scalar.IsMemory() {
		s.Emit(x86.VMOVD, d.As(16), sized(scalar, t))
		scalar = d.As(16)
	}
	s.Emit(broadcasts[width(t)], d, scalar)
}

func (s *avx2) maskFromBits(d, bits operand) {
	own := s.elements(ir.I32, func(i int) uint64 { return 1 << i })
	s.broadcast(ir.I32, d, bits)
	s.Emit(x86.VAND[0], d, d, own)
	s.Emit(x86.VPCMPEQ[0], d, d, own)
}

func (s *avx2) bitsFromMask(d, mask operand) { s.Emit(x86.VMOVMSK[0], d, mask) }

func (s *avx2) testMasks(x, y operand) {
	s.Emit(x86.VOR[0], s.scratch(0), x, y)
	s.Emit(x86.VTESTPS, s.scratch(0), s.scratch(0))
}

// truncate leaves the low size bytes of each word one after another in d. It overwrites scratch vector 0.
func (s *avx2) truncate(d, words operand, size int) {
	picks := make([]byte, s.vectorSize)
	for i := range picks {
		picks[i] = byte(i%16/size*4 + i%size)
	}
	if s.Emit(x86.VPSHUFB, d, words, s.constant(picks)); size == 2 {
		s.Emit(x86.VPERMQ, d, d, x86.Imm(0b10_00))
		return
	}
	s.Emit(x86.VMOVUPS, s.scratch(0), s.elements(ir.I32, func(i int) uint64 { return uint64(i/size*4 + i%size) }))
	s.Emit(x86.VPERMD, d, s.scratch(0), d)
}

// storeMasked serves only a full mask, because masked stores are slower than the serial path on AMD's processors.
func (s *avx2) storeMasked(to operand, records []operand, size int, mask operand, otherwise x86.Label) {
	if mask.Exists() {
		s.bitsFromMask(x86.EAX, mask)
		s.Emit(x86.CMP, x86.EAX, x86.Imm(0xff))
		s.JumpIf(x86.NotEqual, otherwise)
	}
	if size >= 4 {
		for i, record := range records {
			s.Emit(x86.VMOVUPS, to.Plus(i*s.vectorSize), record)
		}
		return
	}
	s.truncate(s.scratch(1), records[0], size)
	if size == 1 {
		s.Emit(x86.VMOVDTo, to, s.scratch(1).As(16))
	} else {
		s.Emit(x86.VMOVUPS, to, s.scratch(1).As(16))
	}
}

func (s *avx2) jumpUnlessEqual(t ir.Type, v operand, i int, mask operand, to x86.Label) {
	lanes := 8 >> width(t)
	s.Emit(x86.VPCMPEQ[width(t)], s.scratch(0), s.scratch(0), v)
	s.Emit(x86.VMOVMSK[width(t)], x86.ECX, s.scratch(0))
	s.Emit(x86.XOR, x86.ECX, x86.Imm(1<<lanes-1))
	if mask.Exists() {
		s.bitsFromMask(x86.EDX, mask)
		if i > 0 {
			s.Emit(x86.SHR, x86.EDX, x86.Imm(lanes))
		}
		s.Emit(x86.TEST, x86.ECX, x86.EDX)
	}
	s.JumpIf(x86.NotEqual, to)
}

func (s *avx2) jumpUnlessBelow(x, limit, mask operand, to x86.Label) {
	outside := s.scratch(1)
	s.Emit(x86.VPMINU[0], outside, x, limit)
	if s.Emit(x86.VPCMPEQ[0], outside, outside, limit); !mask.Exists() {
		mask = outside
	}
	s.Emit(x86.VTESTPS, outside, mask)
	s.JumpIf(x86.NotEqual, to)
}

func (s *avx2) gather(size, i int, d, elements, mask operand) {
	lanes := s.scratch(1)
	switch {
	case !mask.Exists():
		s.Emit(x86.VPCMPEQ[0], lanes, lanes, lanes)
	case size == 4:
		s.move(vector, lanes, mask)
	default:
		s.Emit(x86.VEXTRACTI128, s.lowHalf(lanes), mask, x86.Imm(i))
		s.Emit(x86.VPMOVSXDQ, lanes, s.lowHalf(lanes))
	}
	s.Emit(x86.VPGATHERUnder[size/8], d, elements, lanes)
}

func (s *avx2) equalLanes(d, x, y operand) {
	s.Emit(x86.VPCMPEQ[0], x, x, y)
	s.Emit(x86.VMOVMSK[0], d, x)
}
