package amd64

import (
	"math"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// lowerVector computes an operation that works lane by lane. It returns false if Go must.
func (l *lowering) lowerVector(v *ir.Value) bool {
	if v.Op == ir.Call || v.Evaluator() == nil {
		return false
	}
	defer l.allow(l.allow(jit.Pure))
	native := true
	var operands [8][3]part
	var results [8]part
	l.setParts(v, func(n int) part {
		for i, arg := range v.Args {
			operands[n][i] = l.part(arg, n)
		}
		if same := slices.Index(operands[:n], operands[n]); same >= 0 && l.guard(v, n) == 0 {
			results[n] = results[same]
		} else if native {
			results[n] = l.computePart(v, n)
			native = results[n][0] != 0
		}
		return results[n]
	})
	return native
}

func (l *lowering) computePart(v *ir.Value, n int) part {
	arg := func(i int) part { return l.part(v.Args[i], n) }
	t := v.Args[0].Type
	switch v.Op {
	case ir.Select:
		return l.isa.choose(v.Type, arg(0)[0], arg(1), arg(2))
	case ir.ZExt:
		return l.widen(x86.VPMOVZXDQ, arg(0)[0])
	case ir.SExt:
		return l.widen(x86.VPMOVSXDQ, arg(0)[0])
	case ir.Pack:
		return part(l.interleave(arg(0)[0], arg(1)[0]))
	case ir.Lo:
		return l.halves(arg(0), 0)
	case ir.Hi:
		return l.halves(arg(0), 1)
	case ir.F32ToF64, ir.F64ToF32, ir.F16ToF32, ir.F32ToF16, ir.S32ToF32, ir.U32ToF32, ir.S32ToF64, ir.U32ToF64,
		ir.FToS32, ir.FToU32, ir.FToInt:
		return l.convert(v.Op, t, arg(0))
	case ir.DotPairs:
		return part{l.dotPairs(arg(0)[0], arg(1)[0], arg(2)[0])}
	case ir.DotBytesUU, ir.DotBytesUS, ir.DotBytesSS:
		return part{l.dotBytes(v, n)}
	case ir.FMA:
		return l.fusedMultiplyAdd(v, n)
	case ir.FMul, ir.FDiv:
		if guard := l.guard(v, n); guard != 0 {
			return l.guarded(everywhere[v.Op], t, arg(0), arg(1), guard)
		}
	case ir.Shl, ir.Shr, ir.Sar:
		return l.shift(v, n)
	case ir.FScale:
		return l.isa.scale(t, arg(0), arg(1)[0])
	case ir.Mul:
		if form := wideningProduct(v); form != nil {
			x, y := arg(0), arg(1)
			return part{l.binary(form, true, x[0], y[0]), l.binary(form, true, x[1], y[1])}
		}
	}
	switch {
	case v.Type == ir.Bool:
		return part{l.mask(v, n)}
	case len(v.Args) == 1:
		return l.each(v.Op, t, arg(0), part{})
	}
	return l.each(v.Op, t, arg(0), arg(1))
}

// each applies lanewise to the vectors of a part.
func (l *lowering) each(op ir.Op, t ir.Type, x, y part) (result part) {
	for i := range width(t) + 1 {
		result[i] = l.lanewise(op, t, x[i], y[i])
	}
	return result
}

// The operations that are one instruction in every set.
var everywhere = [ir.NumOps]x86.Pair{
	ir.Add: x86.VPADD, ir.Sub: x86.VPSUB, ir.And: x86.VAND, ir.Or: x86.VOR, ir.Xor: x86.VXOR,
	ir.Shl: x86.VPSLLV, ir.Shr: x86.VPSRLV,
	ir.FAdd: x86.VADD, ir.FSub: x86.VSUB, ir.FMul: x86.VMUL, ir.FDiv: x86.VDIV,
}

// integerForms are there for I32 in every set.
var integerForms = [ir.NumOps]x86.Pair{
	ir.Mul: x86.VPMULL, ir.Sar: x86.VPSRAV,
	ir.MinS: x86.VPMINS, ir.MinU: x86.VPMINU, ir.MaxS: x86.VPMAXS, ir.MaxU: x86.VPMAXU,
}

// The immediates of VRNDSCALE.
var roundings = [ir.NumOps]int{ir.FRoundEven: 8, ir.FFloor: 9, ir.FCeil: 10, ir.FTrunc: 11}

// lanewise computes one vector of an operation, or returns 0. A shift count has type t; Shl and Shr give 0
// for one that is too large.
func (l *lowering) lanewise(op ir.Op, t ir.Type, x, y vreg) vreg {
	if forms := everywhere[op]; forms[0] != nil {
		return l.binary(forms[width(t)], op.Commutes(), x, y)
	}
	if mode := roundings[op]; mode != 0 {
		return l.unary(x86.VRNDSCALE[width(t)], x, x86.Imm(mode))
	}
	if result := l.isa.lanewise(op, t, x, y); result != 0 {
		return result
	}
	switch op {
	case ir.FSqrt:
		return l.unary(x86.VSQRT[width(t)], x)
	case ir.MulHiU:
		return l.mulHigh(x86.VPMULUDQ, x, y)
	case ir.MulHiS:
		return l.mulHigh(x86.VPMULDQ, x, y)
	case ir.PopCount:
		return l.popCount(t, x)
	case ir.TrailingZeros:
		below := l.lanewise(ir.And, t, l.withConstant(ir.Xor, t, x, t.Ones()), l.withConstant(ir.Sub, t, x, 1))
		return l.popCount(t, below)
	case ir.ReverseBits:
		for shift := 1; shift < t.Bits(); shift *= 2 {
			low := everyOtherRun(shift)
			x = l.lanewise(ir.Or, t,
				l.withConstant(ir.And, t, l.shiftBy(ir.Shr, t, x, shift), low),
				l.shiftBy(ir.Shl, t, l.withConstant(ir.And, t, x, low), shift))
		}
		return x
	}
	return 0
}

// everyOtherRun returns runs of ones and zeros of a length, such as 0x3333... for 2.
func everyOtherRun(length int) uint64 { return math.MaxUint64 / (1<<length + 1) }

func (l *lowering) withConstant(op ir.Op, t ir.Type, x vreg, c uint64) vreg {
	return l.lanewise(op, t, x, l.vectorLiteral(t, c))
}

func (l *lowering) popCount(t ir.Type, x vreg) vreg {
	for shift := 1; shift < t.Bits(); shift *= 2 {
		low := everyOtherRun(shift)
		x = l.lanewise(ir.Add, t,
			l.withConstant(ir.And, t, x, low), l.withConstant(ir.And, t, l.shiftBy(ir.Shr, t, x, shift), low))
	}
	return x
}

func (l *lowering) mulHigh(form *x86.Form, x, y vreg) vreg {
	even := l.binary(form, true, x, y)
	odd := l.binary(form, true, l.shiftBy(ir.Shr, ir.I64, x, 32), l.shiftBy(ir.Shr, ir.I64, y, 32))
	return l.isa.permute([]vreg{even, odd}, func(i int) int { return i | 1 + i%2*l.partLanes() })
}

// wideningProduct returns the instruction for a product of I64 whose factors fit in 32 bits.
func wideningProduct(v *ir.Value) *x86.Form {
	both := func(extend ir.Op, fits func(c uint64) bool) bool {
		y := v.Args[1]
		return v.Args[0].Op == extend && (y.Op == extend || y.Op == ir.Const && fits(y.Aux))
	}
	switch {
	case both(ir.ZExt, func(c uint64) bool { return c <= math.MaxUint32 }):
		return x86.VPMULUDQ
	case both(ir.SExt, func(c uint64) bool { return fitsInt32(int64(c)) }):
		return x86.VPMULDQ
	}
	return nil
}

func (l *lowering) shift(v *ir.Value, n int) (result part) {
	t, x := v.Type, l.part(v.Args[0], n)
	if count, ok := v.Args[1].Constant(); ok {
		for i := range width(t) + 1 {
			result[i] = l.shiftBy(v.Op, t, x[i], int(count)%t.Bits())
		}
		return result
	}
	counts := part{l.withConstant(ir.And, ir.I32, l.part(v.Args[1], n)[0], uint64(t.Bits()-1))}
	if t == ir.I64 {
		counts = l.widen(x86.VPMOVZXDQ, counts[0])
	}
	return l.each(v.Op, t, x, counts)
}

func (l *lowering) shiftBy(op ir.Op, t ir.Type, x vreg, count int) vreg {
	forms := x86.VPSRA
	switch {
	case op == ir.Shl:
		forms = x86.VPSLL
	case op == ir.Shr:
		forms = x86.VPSRL
	case t == ir.I64: // Not every set has it.
		return l.withConstant(op, t, x, uint64(count))
	}
	return l.define(vector, func(d operand, in []operand) { l.Emit(forms[width(t)], d, in[0], x86.Imm(count)) }, x).Def
}

// guard returns an opmask for the lanes of a product or quotient that matter, or 0. The others hold leftovers, often
// small integers. As floats those are denormals, on which Intel's processors take a hundred times as long.
func (l *lowering) guard(v *ir.Value, n int) vreg {
	mask := l.f.Demanded(v)
	if mask == nil || !v.Varying || l.maskClass != opmask || v.Op != ir.FMA && v.Op != ir.FMul && v.Op != ir.FDiv {
		return 0
	}
	if !l.forms[mask.ID].lowered { // A run has gone ahead of it.
		return 0
	}
	return l.part(mask, n)[0]
}

func (l *lowering) guarded(forms x86.Pair, t ir.Type, x, y part, guard vreg) (result part) {
	for i := range width(t) + 1 {
		result[i] = l.define(vector, func(d operand, in []operand) {
			l.Emit(forms[width(t)], d.Zeroing(l.forVector(in[2], i)), in[0], in[1])
		}, x[i], y[i], guard).Reading(0b10)
	}
	return result
}

// withoutSign returns x and 1 if v is -x, and otherwise v and 0.
func withoutSign(v *ir.Value) (*ir.Value, int) {
	if v.Op == ir.Xor && v.Args[1].Is(1<<(v.Type.Bits()-1)) {
		return v.Args[0], 1
	}
	return v, 0
}

func (l *lowering) fusedMultiplyAdd(v *ir.Value, n int) (result part) {
	a, negatedA := withoutSign(v.Args[0])
	b, negatedB := withoutSign(v.Args[1])
	c, negatedC := withoutSign(v.Args[2])
	forms, w := &x86.VFMA[2*(negatedA^negatedB)+negatedC], width(v.Type)
	const order132, order213, order231 = 0, 1, 2
	emit := func(i int, d operand, in []operand) {
		to := d.Zeroing(l.forVector(in[3], i))
		addend, x, y := in[0], in[1], in[2]
		if y == d || x.IsMemory() {
			x, y = y, x
		}
		switch {
		case addend == d:
			l.Emit(forms[order231][w], to, x, y)
		case y.IsMemory():
			l.Emit(forms[order132][w], to, addend, y)
		default:
			l.Emit(forms[order213][w], to, y, addend)
		}
	}
	x, y, addend, guard := l.part(a, n), l.part(b, n), l.part(c, n), l.guard(v, n)
	for i := range w + 1 {
		result[i] = l.define(vector, func(d operand, in []operand) { emit(i, d, in) },
			addend[i], x[i], y[i], guard).Overwriting(0b111, 0b111)
	}
	return result
}

func (l *lowering) convert(op ir.Op, t ir.Type, x part) part {
	switch op {
	case ir.S32ToF32:
		return part{l.unary(x86.VCVTDQ2PS, x[0])}
	case ir.S32ToF64:
		return l.widen(x86.VCVTDQ2PD, x[0])
	case ir.F32ToF64:
		return l.widen(x86.VCVTPS2PD, x[0])
	case ir.F64ToF32:
		return l.narrow(x86.VCVTPD2PS, x)
	case ir.F32ToF16:
		return part{l.define(vector, func(d operand, in []operand) {
			l.Emit(x86.VCVTPS2PH, l.lowHalf(d), in[0], x86.Imm(0))
			l.Emit(x86.VPMOVZXWD, d, l.lowHalf(d))
		}, x[0]).Def}
	case ir.FToS32:
		return l.toSigned(t, x)
	case ir.FToInt:
		return l.truncated(t, x)
	}
	return l.isa.convert(op, t, x)
}

// toSigned mends the conversion instruction, which gives the lowest integer for all that it cannot represent.
func (l *lowering) toSigned(t ir.Type, x part) part {
	result, limit := l.truncated(t, x), l.repeated(t, floatBits(t, 1<<31))
	tooHigh := l.isa.compare(ir.FCmp, ir.Greater|ir.Equal, t, x, limit, 0)
	result = l.isa.choose(ir.I32, tooHigh, l.repeated(ir.I32, math.MaxInt32), result)
	return l.isa.choose(ir.I32, l.isa.compare(ir.FCmp, ir.Unordered, t, x, x, 0), l.repeated(ir.I32, 0), result)
}

func (l *lowering) truncated(t ir.Type, x part) part {
	if t == ir.I64 {
		return l.narrow(x86.VCVTTPD2DQ, x)
	}
	return part{l.unary(x86.VCVTTPS2DQ, x[0])}
}

func floatBits(t ir.Type, x float64) uint64 {
	if t == ir.I64 {
		return math.Float64bits(x)
	}
	return uint64(math.Float32bits(float32(x)))
}

// mask computes part n of a Bool.
func (l *lowering) mask(v *ir.Value, n int) vreg {
	if isComparison(v) {
		return l.compare(v, n, 0)
	}
	if x := v.Negated(); x != nil && x.Op == ir.FCmp && l.onlyHere(x) {
		relation := ir.Relation(x.Aux) ^ (ir.Less | ir.Equal | ir.Greater | ir.Unordered)
		return l.isa.compare(x.Op, relation, x.Args[0].Type, l.part(x.Args[0], n), l.part(x.Args[1], n), 0)
	}
	for i, x := range v.Args {
		switch other := v.Args[1-i]; {
		case v.Op != ir.And:
		case isComparison(x) && l.onlyHere(x):
			return l.compare(x, n, l.part(other, n)[0])
		case x.Negated() != nil:
			return l.isa.combine(ir.And, l.part(x.Negated(), n)[0], l.part(other, n)[0], true)
		}
	}
	if x := v.Negated(); x != nil {
		return l.isa.combine(ir.Xor, l.part(x, n)[0], 0, false)
	}
	return l.isa.combine(v.Op, l.part(v.Args[0], n)[0], l.part(v.Args[1], n)[0], false)
}

func isComparison(v *ir.Value) bool { return v.Op == ir.FCmp || comparisons[v.Op] != 0 }

// onlyHere reports whether v can be folded into its user at no cost.
func (l *lowering) onlyHere(v *ir.Value) bool {
	return v.Varying && v.Uses() == 1 && !l.forms[v.ID].asBits && v.Block.Index == l.block.Index
}

func (l *lowering) compare(v *ir.Value, n int, under vreg) vreg {
	op, t, x, y := v.Op, v.Args[0].Type, l.part(v.Args[0], n), l.part(v.Args[1], n)
	if op == ir.Carry {
		op, x = ir.LtU, l.each(ir.Add, t, x, y)
	}
	return l.isa.compare(op, ir.Relation(v.Aux), t, x, y, under)
}

// floatPredicates are the immediates of VCMP, by ir.Relation.
var floatPredicates = [16]int{
	0x0b, 0x11, 0x00, 0x12, 0x1e, 0x0c, 0x1d, 0x07, 0x03, 0x19, 0x08, 0x1a, 0x16, 0x04, 0x15, 0x0f,
}

func (l *lowering) unary(form *x86.Form, x vreg, more ...operand) vreg {
	return l.define(vector, func(d operand, in []operand) {
		l.Emit(form, append([]operand{d, in[0]}, more...)...)
	}, x).Reading(1)
}

func (l *lowering) binary(form *x86.Form, commutes bool, x, y vreg) vreg {
	in := l.define(vector, func(d operand, in []operand) {
		if in[0].IsMemory() {
			in[0], in[1] = in[1], in[0]
		}
		l.Emit(form, d, in[0], in[1])
	}, x, y)
	if commutes {
		return in.Reading(0b11)
	}
	return in.Reading(0b10)
}

func (t *target) lowHalf(v operand) operand { return v.As(t.vectorSize / 2) }

// widen applies an instruction that makes elements of 64 bits from elements of 32.
func (l *lowering) widen(form *x86.Form, x vreg) (result part) {
	for i := range result {
		result[i] = l.define(vector, func(d operand, in []operand) {
			l.Emit(form, d, l.lowHalf(in[0]))
		}, l.half(x, i == 1)).Reading(1)
	}
	return result
}

// narrow is the reverse of widen.
func (l *lowering) narrow(form *x86.Form, x part) part {
	for i := range x {
		x[i] = l.define(vector, func(d operand, in []operand) { l.Emit(form, l.lowHalf(d), in[0]) }, x[i]).Def
	}
	return part{l.define(vector, func(d operand, in []operand) {
		l.Emit(l.insertHalf, d, in[0], l.lowHalf(in[1]), x86.Imm(1))
	}, x[0], x[1]).Reading(0b10)}
}

// half returns the low or high half of a vector, in the low half of a register.
func (l *lowering) half(v vreg, high bool) vreg {
	if !high {
		return v
	}
	return l.define(vector, func(d operand, in []operand) {
		l.Emit(l.extractHalf, l.lowHalf(d), in[0], x86.Imm(1))
	}, v).Def
}

// halves returns the low or the high half of each I64.
func (l *lowering) halves(x part, high int) part {
	return part{l.isa.permute(x[:], func(i int) int { return 2*i + high })}
}

// interleave returns, in as many vectors, the words of lane 0, then those of lane 1, and so on.
func (l *lowering) interleave(words ...vreg) []vreg {
	lanes := l.partLanes()
	if len(words) == 4 { // Two steps take fewer instructions.
		low, high := l.interleave(words[0], words[1]), l.interleave(words[2], words[3])
		records := make([]vreg, 4)
		for n := range records {
			records[n] = l.isa.permute([]vreg{low[n/2], high[n/2]}, func(i int) int {
				return i/2%2*lanes + (n%2*lanes/4+i/4)*2 + i%2
			})
		}
		return records
	}
	records := make([]vreg, len(words))
	for n := range records {
		records[n] = l.isa.permute(words, func(i int) int {
			at := n*lanes + i
			return at%len(words)*lanes + at/len(words)
		})
	}
	return records
}
