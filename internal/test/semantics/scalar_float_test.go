package semantics

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// inScalar makes a case of the format leave SCC alone, and clear what its result does not fill of a register.
func (f format) inScalar(c directed) directed {
	want := c.want
	c.want = func(x item) uint64 { return field(want(x), 0, f.width) }
	if f.width == 16 && !strings.Contains(c.text, "_f32") {
		c.from = halfPairs // the high half of a source must not matter
	}
	return c.and(item.carry)
}

func (f format) scalarArithmetic() []directed {
	cases := []directed{
		f.computes("s_add_# d, a, 0.5", func(a, _, _ float64) float64 { return a + 0.5 }),
		f.computes(fmt.Sprintf("s_sub_# d, %#x, a", f.bits(3.25)), func(a, _, _ float64) float64 { return 3.25 - a }),
		f.computes("s_denorm_mode 0; s_add_# d, a, b",
			func(a, b, _ float64) float64 { return f.flush(f.flush(a) + f.flush(b)) }),
		f.computes("s_denorm_mode 5; s_add_# d, a, b", func(a, b, _ float64) float64 { return f.flush(a + b) }),
		f.computes("s_denorm_mode 10; s_add_# d, a, b", func(a, b, _ float64) float64 { return f.flush(a) + f.flush(b) }),
	}
	for name, round := range map[string]func(float64) float64{
		"ceil": math.Ceil, "floor": math.Floor, "trunc": math.Trunc, "rndne": math.RoundToEven,
	} {
		cases = append(cases, f.computes("s_"+name+"_# d, a", func(a, _, _ float64) float64 { return round(a) }))
	}
	for name, pick := range map[string]func(a, b float64) float64{"min": math.Min, "max": math.Max} {
		cases = append(cases,
			f.computes(notIEEE+"s_"+name+"_# d, a, b", func(a, b, _ float64) float64 { return ignoringNaN(pick, a, b) }),
			f.gives(f.text("s_"+name+"_# d, a, b"), f.source, func(x item) uint64 { return f.extreme(pick, x.a, x.b) }))
	}
	for text, operands := range map[string]func(a, b, c float64) (p, q, r float64){
		"s_add_# d, a, b": func(a, b, _ float64) (p, q, r float64) { return a, 1, b },
		"s_sub_# d, a, b": func(a, b, _ float64) (p, q, r float64) { return a, 1, -b },
		"s_mul_# d, a, b": func(a, b, _ float64) (p, q, r float64) {
			return a, b, math.Copysign(0, a) * math.Copysign(0, b)
		},
		"s_mov_b32 d, c; s_fmac_# d, a, b": func(a, b, c float64) (p, q, r float64) { return a, b, c },
		"s_fmaak_# d, a, b, 0x40500000":    func(a, b, _ float64) (p, q, r float64) { return a, b, 3.25 },
		"s_fmamk_# d, a, 0x40500000, b":    func(a, b, _ float64) (p, q, r float64) { return a, 3.25, b },
	} {
		for mode := range 4 {
			set := fmt.Sprintf("s_round_mode %d; ", 5*mode)
			cases = append(cases, f.gives(set+f.text(text), f.source, func(x item) uint64 {
				p, q, r := operands(f.value(x.a), f.value(x.b), f.value(x.c))
				return f.fma(p, q, r, mode)
			}))
		}
	}
	for i, c := range cases {
		cases[i] = f.inScalar(c)
	}
	return existing(cases) // halves have no multiply-add with a literal
}

func (f format) scalarComparisons() (cases []directed) {
	from := map[int]source{16: halfPairs, 32: singles}[f.width]
	compare := func(text string, holds func(a, b float64) bool) {
		c := directed{text: f.text(text), from: from, want: unchanged}
		cases = append(cases, c.flagged(func(x item) bool { return holds(f.value(x.a), f.value(x.b)) }))
	}
	for name, holds := range map[string]func(a, b float64) bool{
		"lt": func(a, b float64) bool { return a < b }, "le": func(a, b float64) bool { return a <= b },
		"gt": func(a, b float64) bool { return a > b }, "ge": func(a, b float64) bool { return a >= b },
		"eq": func(a, b float64) bool { return a == b }, "lg": func(a, b float64) bool { return a < b || a > b },
		"o": func(a, b float64) bool { return a < b || a >= b },
	} {
		compare("s_cmp_"+name+"_# a, b", holds)
		compare("s_cmp_"+strings.Replace("n"+name, "no", "u", 1)+"_# a, b", func(a, b float64) bool { return !holds(a, b) })
	}
	compare("s_cmp_lt_# a, 1.0", func(a, _ float64) bool { return a < 1 })
	compare("s_denorm_mode 0; s_cmp_eq_# a, b", func(a, b float64) bool { return f.flush(a) == f.flush(b) })
	return cases
}

func scalarConversions() []directed {
	h, s := half.value, single.value
	toInteger := func(text string, least, most float64) directed {
		return directed{text: text, from: singles, want: func(x item) uint64 { return saturated(s(x.a), least, most) }}
	}
	cases := []directed{
		toInteger("s_cvt_i32_f32 d, a", math.MinInt32, math.MaxInt32), toInteger("s_cvt_u32_f32 d, a", 0, math.MaxUint32),
		single.gives("s_cvt_f32_f16 d, a", halfPairs, func(x item) uint64 { return single.bits(h(x.a)) }),
		single.gives("s_cvt_hi_f32_f16 d, a", halfPairs, func(x item) uint64 { return single.bits(h(x.a >> 16)) }),
		{text: "s_cvt_pk_rtz_f16_f32 d, a, b", from: singles, same: half.inPairs, want: func(x item) uint64 {
			return half.converted(s(x.a), towardZero) | half.converted(s(x.b), towardZero)<<16
		}},
	}
	for i, c := range cases {
		cases[i] = c.and(item.carry)
	}
	for mode := range 4 {
		convert := func(text string, to format, from source, value func(bits uint64) float64) {
			cases = append(cases, to.inScalar(to.gives(fmt.Sprintf("s_round_mode %d; %s", 5*mode, text), from,
				func(x item) uint64 { return to.converted(value(x.a), mode) })))
		}
		convert("s_cvt_f16_f32 d, a", half, singles, s)
		convert("s_cvt_f32_u32 d, a", single, integers, func(v uint64) float64 { return float64(uint32(v)) })
		convert("s_cvt_f32_i32 d, a", single, integers, func(v uint64) float64 { return float64(int32(v)) })
	}
	return cases
}

func scalarFloatCases() []directed {
	return slices.Concat(half.scalarArithmetic(), single.scalarArithmetic(), half.scalarComparisons(),
		single.scalarComparisons(), scalarConversions())
}
