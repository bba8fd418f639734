package lift

import (
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// The instructions on pairs of singles.

func packedEmitters() table {
	return table{
		isa.VPkAddF32: onPairs(floatAdd),
		isa.VPkMulF32: onPairs(floatMultiply),
		isa.VPkFmaF32: onPairs(fusedMultiplyAdd),
		isa.VPkMovB32: func(l *lifter) { l.writeWords(l.in.Dst, []value{l.pairedSource(0, 0), l.pairedSource(1, 0)}) },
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
