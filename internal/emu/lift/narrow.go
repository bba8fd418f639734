package lift

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// The conversions of bfloat16 and of floats of 8 bits and fewer, and those that round stochastically. None follows the
// rounding mode.

// narrowForm is what the mnemonic of such a conversion says.
type narrowForm struct {
	to, from   string // formats
	count      int
	scaled     bool // by the exponent of the last source: it divides what is narrowed, and multiplies what is widened
	stochastic bool // the second source is random
}

func narrowEmitters() table {
	t := table{
		isa.VCvtF32Bf16:   vector(func(l *lifter, a, _, _ value) value { return l.Extend(ir.ElemBF16, a) }, f32, bits),
		isa.VCvtPkF16F32:  overriding(roundingBits, (*lifter).packHalves),
		isa.VCvtPkBf16F32: narrowForm{to: "bf16", from: "f32", count: 2}.convert,
		isa.VCvtSrF16F32:  narrowForm{to: "f16", from: "f32", count: 1, stochastic: true}.convert,
		isa.VCvtSrBf16F32: narrowForm{to: "bf16", from: "f32", count: 1, stochastic: true}.convert,
		isa.VPrngB32:      vector(nextRandom, bits),
	}
	for prefix, form := range map[string]narrowForm{
		"": {}, "sr_": {stochastic: true}, "scalef32_": {scaled: true}, "scalef32_sr_": {scaled: true, stochastic: true},
	} {
		for infix, count := range map[string]int{"": 1, "pk_": 2, "pk32_": 32, "2xpk16_": 32} {
			define := func(to, from string) {
				form.to, form.from, form.count = to, from, count
				t.define("v_cvt_"+prefix+infix+to+"_"+from, form.convert)
			}
			for _, narrow := range []string{"fp8", "bf8", "fp6", "bf6", "fp4"} {
				for _, wide := range []string{"f32", "f16", "bf16"} {
					define(narrow, wide)
					define(wide, narrow)
				}
			}
		}
	}
	return t
}

func (f narrowForm) convert(l *lifter) {
	to, from := l.elementFormat(f.to, 0), l.elementFormat(f.from, 0)
	var factor, random value
	if f.scaled {
		factor = l.scaleFactor(to.Width() < from.Width())
	}
	if f.stochastic {
		random = l.source(1)
	}
	items := l.sourceItems(from.Width(), f.count)
	for i, item := range items {
		x := l.Extend(from, item)
		if from == ir.ElemF32 {
			x = l.fromBits(f32, x)
		}
		if f.scaled {
			x = l.scaledBy(factor, x, to)
		}
		if l.in.Clamp || l.in.Omod != isa.NoOmod {
			l.precision = single
			x = l.toBits(f32, x)
		}
		if f.stochastic {
			// As in ROCm's model of the card, no random bit lies below the last place of the source.
			items[i] = l.encode(to, x, l.Imm(ir.And, random, ^uint64(0)<<(32-from.Fraction()+to.Fraction())))
			random = nextRandom(l, random, nil, nil)
		} else {
			items[i] = l.encode(to, x, nil)
		}
	}
	switch words := l.PackItems(items, to.Width()); uint(f.count) * to.Width() {
	case 8:
		l.write(words[0])
	case 16:
		l.writeHalf(words[0])
	default:
		l.writeWords(l.in.Dst, words)
	}
}

// sourceItems returns the numbers to convert. If the first source is too short, it takes turns with the second.
func (l *lifter) sourceItems(width uint, count int) []value {
	sources := [][]value{l.sourceWords(0)}
	if uint(count)*width > 32*uint(len(sources[0])) {
		sources = append(sources, l.sourceWords(1))
	}
	items := make([]value, count)
	for i := range items {
		items[i] = l.Item(sources[i%len(sources)], width, i/len(sources))
	}
	return items
}

// sourceWords is source for an operand whose modifiers apply to each of its words.
func (l *lifter) sourceWords(i int) []value {
	if l.in.Src[i].Count == 1 {
		return []value{l.source(i)}
	}
	words := l.words(l.in.Src[i])
	for k, w := range words {
		words[k] = l.modified(w, i)
	}
	return words
}

// scaleFactor returns the power of two that the exponent of the last source gives, or its inverse. The exponent 0
// stands for 2^-127, and 255 for NaN.
func (l *lifter) scaleFactor(inverse bool) value {
	last := l.in.Src[1]
	if l.in.Src[2].Present() {
		last = l.in.Src[2]
	}
	exponent := l.Imm(ir.And, l.read(last), single.Infinity())
	factor := exponent
	if inverse {
		factor = l.sub(l.Float(exponent, 0x1p127), exponent)
	}
	factor = l.Op(ir.MaxU, factor, l.Float(factor, 0x1p-127))
	return l.choose(l.Imm(ir.Eq, exponent, single.Infinity()), l.Float(factor, math.NaN()), factor)
}

// scaledBy multiplies a single on its way to a format. That is exact wherever the format can tell.
func (l *lifter) scaledBy(factor, x value, to ir.Element) value {
	product := l.Op(ir.FMul, x, factor)
	switch {
	case to.Width() < 8: // A NaN saturates, and so must keep its sign.
		return l.or(l.Abs(product), l.SignOf(x))
	case to != ir.ElemF32 && l.overflow(to) == ir.SaturateFinite:
		finite := l.AtLeast(l.AtMost(product, math.MaxFloat32), -math.MaxFloat32)
		return l.choose(l.Compare(l.Abs(x), ir.Less, math.Inf(1)), finite, product)
	}
	return product
}

func (l *lifter) overflow(to ir.Element) ir.Overflow {
	switch {
	case l.mode&saturateHalves == 0:
		return ir.OverflowToInfinity
	case to.Width() == 8 && l.program.FP8SaturatesInfinity:
		return ir.SaturateAll
	}
	return ir.SaturateFinite
}

// encode takes a single to a format. Narrow floats keep their denormals in every mode, and so does what comes of them.
func (l *lifter) encode(to ir.Element, x, random value) value {
	if to == ir.ElemF32 {
		return x
	}
	result := l.Encode(to, x, random, l.overflow(to))
	if to == ir.ElemF16 && random != nil && l.mode.flushesResults(half) {
		return l.flush(half, result)
	}
	return result
}

func (l *lifter) packHalves() {
	l.precision = half
	convert := func(i int) value { return l.toBits(f16, rounded(l, l.fromBits(f32, l.source(i)), nil, nil)) }
	l.write(l.joinHalves(convert(0), convert(1)))
}

// nextRandom steps a linear feedback shift register.
func nextRandom(l *lifter, a, _, _ value) value {
	const taps = 197
	return l.xor(l.shl(a, 1), l.Imm(ir.And, l.Imm(ir.Sar, a, 31), taps))
}
