package semantics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// What the mode does to a result. The manuals say little here, so these models follow testdata/captures.

const saturatingHalves = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1; "

func inModes(rounding, denormals int) string {
	return fmt.Sprintf("s_round_mode %d; s_denorm_mode %d; ", 5*rounding, 5*denormals)
}

// extremities are a few steps from the least normal number, from 1 and from overflow, or are zeros.
func (f format) extremities() source {
	return newSource(f.source.edges[7:], func(rng *rand.Rand) uint64 {
		least, steps := uint64(1)<<f.fraction, uint64(rng.IntN(4))
		return f.sign()*uint64(rng.IntN(2)) | [...]uint64{
			least + steps, least + steps, 2*least - steps, f.bits(1) - steps, f.bits(1) - steps, f.bits(0.5) - steps,
			f.bits(math.Ldexp(1, -f.fraction-int(steps))), f.infinity() - 1 - steps, 0,
		}[rng.IntN(9)]
	})
}

func zeroLike(v float64) float64 { return math.Copysign(0, v) }

func (f format) flushingCases(mode int) []directed {
	from, set := f.extremities(), inModes(mode, 0)
	in := func(bits uint64) float64 { return f.flush(f.value(bits)) }
	product := func(a, b float64) uint64 { return f.flushedFMA(a, b, zeroLike(a)*zeroLike(b), mode) }
	// An output modifier scales the rounded result, in which a zero has lost its sign.
	scaled := func(by float64) model {
		return func(x item) uint64 { return product(f.value(product(in(x.a), in(x.b)))+0, by) }
	}
	return []directed{
		f.gives(set+f.text("v_mul_# d, a, b"), from, func(x item) uint64 { return product(in(x.a), in(x.b)) }),
		f.gives(set+f.text("v_ldexp_# d, a, -1"), from, func(x item) uint64 { return product(in(x.a), 0.5) }),
		f.gives(set+f.text("v_fma_# d, a, b, c"), from,
			func(x item) uint64 { return f.flushedFMA(in(x.a), in(x.b), in(x.c), mode) }),
		f.gives(notIEEE+set+f.text("v_mul_# d, a, b div:2"), from, scaled(0.5)),
		f.gives(notIEEE+set+f.text("v_mul_# d, a, b mul:4"), from, scaled(4)),
	}
}

// keepingInputsCases flush only results, which a minimum does not.
func (f format) keepingInputsCases() []directed {
	return []directed{
		f.gives(inModes(nearest, 1)+f.text("v_fma_# d, a, b, c"), f.source,
			func(x item) uint64 { return f.flushedFMA(f.value(x.a), f.value(x.b), f.value(x.c), nearest) }),
		f.gives(inModes(nearest, 1)+f.text("v_min_# d, a, |a|"), f.source,
			func(x item) uint64 { return f.extreme(math.Min, x.a, x.a&^f.sign()) }),
	}
}

// narrowingCase converts numbers just below the least normal one of the narrower format.
func narrowingCase(text string, to, from format, mode int) directed {
	near := newSource(from.source.edges[:4], func(rng *rand.Rand) uint64 {
		eighths := uint64(rng.IntN(12)) << (from.fraction - to.fraction - 2)
		return from.bits(to.value(1<<to.fraction)) - eighths + uint64(rng.IntN(3)-1) | from.sign()*uint64(rng.IntN(2))
	})
	return to.gives(inModes(mode, 0)+text, near, func(x item) uint64 {
		v := from.flush(from.value(x.a))
		return to.flushedFMA(v, 1, zeroLike(v), mode)
	})
}

// saturationCases give an infinity only for an infinite source.
func saturationCases() []directed {
	h := half.value
	saturating := func(text string, from source, want model, infinite func(x item) bool) directed {
		return half.gives(saturatingHalves+text, from, func(x item) uint64 {
			result := want(x)
			return result - bit(math.IsInf(h(result), 0) && !infinite(x))
		})
	}
	inA := func(x item) bool { return math.IsInf(h(x.a), 0) }
	return []directed{
		saturating("v_mul_f16 d, a, b", halves, func(x item) uint64 { return half.bits(h(x.a) * h(x.b)) },
			func(x item) bool { return inA(x) || math.IsInf(h(x.b), 0) }),
		saturating("s_round_mode 4; v_add_f16 d, a, 1.0", halves,
			func(x item) uint64 { return half.fma(h(x.a), 1, 1, up) }, inA),
		saturating("v_mov_b32 b, 200; v_ldexp_f16 d, a, b", halves,
			func(x item) uint64 { return half.bits(math.Ldexp(h(x.a), 200)) }, inA),
		saturating("s_round_mode 4; v_cvt_f16_u16 d, a", integers,
			func(x item) uint64 { return half.converted(float64(uint16(x.a)), up) }, func(item) bool { return false }),
		saturating("v_cvt_f16_f32 d, a", singles, func(x item) uint64 { return half.bits(single.value(x.a)) },
			func(x item) bool { return math.IsInf(single.value(x.a), 0) }),
	}
}

// mixedCases round once. Their singles are often half-way between two halves, or too small to show in a sum.
func mixedCases(mode int) []directed {
	h, s := half.value, single.value
	from := newSource(singles.edges, func(rng *rand.Rand) uint64 {
		tie := single.bits(half.value(halves.random(rng)&^0x4000)) | 1<<12
		nearOne, tiny := single.bits(1)+uint64(rng.IntN(5)-2), singles.random(rng)&^0x60000000
		return [...]uint64{tie, tie, nearOne, tiny, singles.random(rng)}[rng.IntN(5)]
	})
	set := fmt.Sprintf("s_round_mode %d; v_fma_mixlo_f16 d, a, b, ", mode<<2)
	return []directed{
		half.gives(set+"c", from, func(x item) uint64 { return half.fma(s(x.a), s(x.b), s(x.c), mode) }),
		half.gives(set+"0", from, func(x item) uint64 { return half.fma(s(x.a), s(x.b), 0, mode) }),
		half.gives(set+"c op_sel_hi:[1,1,0]", from, func(x item) uint64 { return half.fma(h(x.a), h(x.b), s(x.c), mode) }),
	}
}

func modeCases() []directed {
	cases := saturationCases()
	for _, f := range formats {
		cases = slices.Concat(cases, f.flushingCases(nearest), f.flushingCases(down), f.keepingInputsCases())
		cases = append(cases, f.gives(inModes(down, 3)+f.text("v_fract_# d, a"), f.source, func(x item) uint64 {
			return f.fma(f.value(x.a), 1, -math.Floor(f.value(x.a)), down) &^ f.sign()
		}))
	}
	for _, mode := range []int{nearest, up} {
		cases = append(append(cases, mixedCases(mode)...),
			narrowingCase("v_cvt_f16_f32 d, a", half, single, mode), narrowingCase("v_cvt_f32_f64 d, A", single, double, mode))
	}
	return cases
}
