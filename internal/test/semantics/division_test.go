package semantics

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
)

// quotients makes the exponents of neighbouring operands differ by any amount, or leaves few digits, which makes ties.
func quotients(f format) source {
	return newSource(f.source.edges[7:], func(rng *rand.Rand) uint64 {
		bits := rng.Uint64() >> (64 - f.width)
		tiny, huge := bits>>rng.IntN(f.width), bits|(f.infinity()-4<<f.fraction)
		return [...]uint64{bits, bits, tiny, huge, f.source.random(rng)}[rng.IntN(5)]
	})
}

// divisionCases runs the steps of a division with a branch in them, which keeps them from being recognised.
func divisionCases() []directed {
	const (
		start  = "v_div_scale_# P, MASK, b, b, a; v_rcp_# R, P; v_div_scale_# N, VCC, a, b, a; "
		refine = "v_fma_# c, -P, R, 1.0; v_fma_# R, c, R, R; "
		guess  = "v_mul_# Q, N, R; v_fma_# c, -P, Q, N; "
		again  = "v_fma_# Q, c, R, Q; v_fma_# c, -P, Q, N; "
		finish = "v_div_fmas_# c, c, R, Q; s_branch 0; v_div_fixup_# d, c, b, a"
	)
	divide := func(f format, text string, registers ...string) directed {
		text = strings.NewReplacer(registers...).Replace(f.text(text))
		return f.gives(text, quotients(f), func(x item) uint64 { return f.bits(f.value(x.a) / f.value(x.b)) })
	}
	fixup := func(name string) directed {
		return half.computes(name+" d, a, b, c", func(q, b, c float64) float64 {
			if b == 0 || c == 0 || !finite(b, c) {
				return c / b
			}
			return math.Copysign(ignoringNaN(math.Min, math.Abs(q), math.Inf(1)), c/b)
		})
	}
	return []directed{
		single.scalesForDivision(96, 24), double.scalesForDivision(768, 53),
		single.finishesDivision(64), double.finishesDivision(128),
		fixup("v_div_fixup_f16"), fixup("v_div_fixup_legacy_f16"),
		divide(single, start+refine+guess+again+finish, "P", "v16", "R", "v18", "N", "v20", "Q", "v22"),
		divide(double, start+refine+refine+guess+finish, "P", "v[16:17]", "R", "v[18:19]", "N", "v[20:21]", "Q", "v[22:23]"),
	}
}

// scalesForDivision checks the flag, and the scaled numerator. The manuals ask whether the quotient is denormal, and
// clear the flag for a zero. Cards only compare the exponents as they are encoded.
func (f format) scalesForDivision(farApart, tinyNumerator int) directed {
	exponent := func(bits uint64) int { return int(bits & f.infinity() >> f.fraction) }
	gap := func(x item) int { return exponent(x.a) - exponent(x.b) }
	shift := 2 * f.width
	c := f.gives(f.text("v_div_scale_# d, VCC, a, b, a"), quotients(f), func(x item) uint64 {
		by, tinyQuotient := 0, gap(x) <= -farApart
		switch {
		case f.value(x.a) == 0 || f.value(x.b) == 0:
			return f.bits(math.NaN())
		case gap(x) >= farApart:
		case exponent(x.b) >= 2*f.bias()-1:
			by = -shift * int(bit(!tinyQuotient))
		case exponent(x.b) == 0, tinyQuotient, exponent(x.a) <= tinyNumerator:
			by = shift
		}
		return f.bits(math.Ldexp(f.value(x.a), by))
	})
	return c.flagged(func(x item) bool { return max(gap(x), -gap(x)) >= farApart })
}

// finishesDivision has results around the denormals, and products that overflow. The manuals scale by a fixed factor,
// after rounding. Cards scale as the addend leads away from 1, before they round.
func (f format) finishesDivision(shift int) directed {
	from := newSource(f.source.edges, func(rng *rand.Rand) uint64 {
		tie := math.Ldexp(float64(2*rng.IntN(8)-7), shift-f.bias()-f.fraction)
		return [...]uint64{f.bits(tie), f.source.random(rng), quotients(f).random(rng)}[rng.IntN(3)]
	})
	return f.gives(f.text("v_cmp_eq_u32 VCC, 0, 0; v_div_fmas_# d, a, b, c"), from, func(x item) uint64 {
		a, b, c := f.value(x.a), f.value(x.b), f.value(x.c)
		if !finite(a, b, c) {
			return f.bits(math.FMA(a, b, c))
		}
		sum := exactFMA(a, b, c)
		if sum.Sign() == 0 {
			return f.bits(math.FMA(a, b, c))
		}
		return f.round(new(big.Float).SetMantExp(sum, shift*(2*int(bit(math.Abs(c) >= 2))-1)), nearest)
	})
}
