package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// The instructions on pairs of singles, and the dot products of floats.

func packedEmitters() table {
	ofHalves, ofBF16 := dotProduct(fromHalf), dotProduct(fromBF16)
	return table{
		isa.VPkAddF32: onPairs(floatAdd),
		isa.VPkMulF32: onPairs(floatMultiply),
		isa.VPkFmaF32: onPairs(fusedMultiplyAdd),
		isa.VPkMovB32: func(l *lifter) { l.writeWords(l.in.Dst, []value{l.pairedSource(0, 0), l.pairedSource(1, 0)}) },

		isa.VDot2F32F16:       vector(ofHalves, f32, bits, bits, f32),
		isa.VDot2F32Bf16:      vector(ofBF16, f32, bits, bits, f32),
		isa.VDot2cF32F16:      accumulating(isa.F32, vector(ofHalves, f32, bits, bits, f32)),
		isa.VDualDot2cF32Bf16: accumulating(isa.F32, vector(ofBF16, f32, bits, bits, f32)),
		isa.VDot2F16F16: func(l *lifter) {
			l.precision = single
			sum := ofHalves(l, l.source(0), l.source(1), fromHalf(l, l.source(2), nil, nil))
			l.precision = half
			l.writeHalf(l.toBits(f16, rounded(l, sum, nil, nil)))
		},
		isa.VDot2Bf16Bf16: func(l *lifter) {
			l.precision = single
			l.writeHalf(l.toBF16(ofBF16(l, l.source(0), l.source(1), fromBF16(l, l.source(2), nil, nil))))
		},
	}
}

// pairedSource returns the word of source i from which one word of the result is computed.
func (l *lifter) pairedSource(i, word int) value {
	o := l.in.Src[i]
	if !o.Present() {
		return nil
	}
	selectors, negated := l.in.OpSel, o.Neg
	if word == 1 {
		selectors, negated = l.in.OpSelHi, l.in.NegHi>>i&1 != 0
	}
	v := l.activeWord(o, int(selectors>>i&1))
	if negated {
		return l.Neg(v)
	}
	return v
}

func onPairs(f formula) emitter {
	return func(l *lifter) {
		l.precision = single
		results := make([]value, 2)
		for word := range results {
			source := func(i int) value { return l.fromBits(f32, l.pairedSource(i, word)) }
			results[word] = l.toBits(f32, f(l, source(0), source(1), source(2)))
		}
		l.writeWords(l.in.Dst, results)
	}
}

func dotProduct(widen formula) formula {
	return func(l *lifter, a, b, sum value) value {
		sum = fusedMultiplyAdd(l, widen(l, a, nil, nil), widen(l, b, nil, nil), sum)
		return fusedMultiplyAdd(l, widen(l, l.highHalf(a), nil, nil), widen(l, l.highHalf(b), nil, nil), sum)
	}
}

func fromHalf(l *lifter, a, _, _ value) value { return l.fromBits(f16, a) }

// fromBF16 widens a bfloat16, which is the high half of a single.
func fromBF16(l *lifter, a, _, _ value) value { return l.shl(a, 16) }

func (l *lifter) toBF16(a value) value {
	nearest := l.add(l.plus(a, 0x7fff), l.field(a, 16, 1))
	return l.shr(l.choose(l.isNaN(a), l.Imm(ir.Or, a, single.LeastNormal()>>1), nearest), 16)
}
