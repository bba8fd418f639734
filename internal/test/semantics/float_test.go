package semantics

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa"
)

// text writes the format's name for #, and names its operands.
func (f format) text(text string) string {
	text = operandName.ReplaceAllStringFunc(text, func(name string) string { return operandsOfWidth(f.width, name) })
	return strings.NewReplacer("#", fmt.Sprint("f", f.width), "%", "v4").Replace(text)
}

// gives is a case whose result has the format, and whose operands are from a source.
func (f format) gives(text string, from source, want model) directed {
	if f.width == 16 {
		want = inLowHalf(want)
	}
	return directed{text: text, from: from, want: want, same: f.within(0)}
}

// computes is a case whose operands and result have the format, and for which doubles are exact enough.
func (f format) computes(text string, want func(a, b, c float64) float64) directed {
	return f.gives(f.text(text), f.source,
		func(x item) uint64 { return f.bits(want(f.value(x.a), f.value(x.b), f.value(x.c))) })
}

// fused is a case that multiplies and adds, with c moved to d.
func (f format) fused(text string) directed {
	c := f.gives(f.text(text), f.source, nil)
	c.want = func(x item) uint64 {
		return replace(x.c, 0, f.width, f.fma(f.value(x.a), f.value(x.b), f.value(x.c), nearest))
	}
	return c
}

func (f format) approximates(name string, want func(a float64) float64) directed {
	c := f.computes("v_"+name+"_# d, a", func(a, _, _ float64) float64 {
		if f.width == 32 && name != "sin" && name != "cos" {
			return f.flush(want(f.flush(a)))
		}
		return want(a)
	})
	c.same = f.within(uint64(Bound(isa.Lookup(mnemonic.FindString(c.text)))))
	return c
}

// sinTurns is exact at the multiples of a quarter turn.
func sinTurns(a, phase float64) float64 {
	turns := math.Remainder(math.Remainder(a, 1)+phase, 1)
	if math.Abs(turns) > 0.25 {
		turns = math.Copysign(0.5, turns) - turns
	}
	if a == 0 && phase == 0 {
		return a
	}
	return math.Sin(2*math.Pi*turns) + 0
}

func unit(v float64) float64 { return min(ignoringNaN(math.Max, v, 0), 1) }

const notIEEE = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 9, 1), 0; "

func (f format) extremes() (cases []directed) {
	for name, pick := range map[string]func(a, b float64) float64{"min": math.Min, "max": math.Max} {
		cases = append(cases,
			f.computes(notIEEE+"v_"+name+"_# d, a, b", func(a, b, _ float64) float64 { return ignoringNaN(pick, a, b) }),
			f.gives(f.text("v_"+name+"_# d, a, b"), f.source, func(x item) uint64 { return f.extreme(pick, x.a, x.b) }))
	}
	return cases
}

func (f format) commonCases() []directed {
	of := func(g func(float64) float64) func(a, _, _ float64) float64 {
		return func(a, _, _ float64) float64 { return g(a) }
	}
	exponent := func(x item) uint64 { _, e := math.Frexp(f.value(x.a)); return uint64(e) }
	exponentName := "v_frexp_exp_i32_"
	if f.width == 16 {
		exponent, exponentName = inLowHalf(exponent), "v_frexp_exp_i16_"
	}
	return append(f.extremes(),
		f.computes("v_floor_# d, a", of(math.Floor)),
		f.computes("v_ceil_# d, a", of(math.Ceil)),
		f.computes("v_trunc_# d, a", of(math.Trunc)),
		f.fused("v_mov_b32 v8, v6; "+strings.Repeat("v_mov_b32 v9, v7; ", f.width/64)+"v_fmac_# d, a, b"),
		f.computes("v_rndne_# d, -|a|", func(a, _, _ float64) float64 { return math.RoundToEven(-math.Abs(a)) }),
		f.computes("v_fract_# d, a", of(func(a float64) float64 { return min(a-math.Floor(a), f.value(f.bits(1)-1)) })),
		f.computes("v_frexp_mant_# d, a", of(func(a float64) float64 { m, _ := math.Frexp(a); return m })),
		directed{text: exponentName + fmt.Sprint("f", f.width, " d, ", f.text("a")), from: f.source, want: exponent},
		f.computes("v_add_# d, a, b clamp", func(a, b, _ float64) float64 { return unit(a + b) }),
		f.computes("v_add_# d, a, 0.5 mul:2", of(func(a float64) float64 { return a + 0.5 })).except(gfx1201),
		f.computes("v_add_# d, a, 0.5 mul:2", of(func(a float64) float64 { return 2 * f.rounded(a+0.5) })).on(gfx1201),
		f.computes(notIEEE+"s_denorm_mode 0; v_add_# d, a, 1.0 div:2",
			of(func(a float64) float64 { return (f.flush(a) + 1) / 2 })),
		f.computes("s_denorm_mode 0; v_add_# d, a, b",
			func(a, b, _ float64) float64 { return f.flush(f.flush(a) + f.flush(b)) }),
		f.computes("s_denorm_mode 5; v_add_# d, a, b", func(a, b, _ float64) float64 { return f.flush(a + b) }),
		f.computes("s_denorm_mode 10; v_add_# d, a, b", func(a, b, _ float64) float64 { return f.flush(a) + f.flush(b) }),
		f.gives(f.text("v_bfe_i32 %, v0, 0, 5; v_ldexp_# d, a, %"), f.source,
			func(x item) uint64 { return f.bits(math.Ldexp(f.value(x.a), int(signedField(uint64(x.lane), 0, 5)))) }),
		f.approximates("rcp", func(a float64) float64 { return 1 / a }),
		f.approximates("rsq", func(a float64) float64 { return 1 / math.Sqrt(a) }),
		f.approximates("sqrt", math.Sqrt),
	)
}

func (f format) narrowCases() []directed {
	sorted := func(a, b, c float64) []float64 {
		numbers := slices.DeleteFunc([]float64{a, b, c}, math.IsNaN)
		slices.SortFunc(numbers, func(p, q float64) int { return int(bit(math.Signbit(q))) - int(bit(math.Signbit(p))) })
		slices.Sort(numbers)
		return append(numbers, math.NaN())
	}
	return []directed{
		f.computes("v_sub_# d, a, b", func(a, b, _ float64) float64 { return a - b }),
		f.gives(f.text(fmt.Sprintf("v_fmaak_# d, a, b, %#x", f.bits(3.25))), f.source,
			func(x item) uint64 { return f.fma(f.value(x.a), f.value(x.b), 3.25, nearest) }),
		f.gives(f.text(fmt.Sprintf("v_fmamk_# d, a, %#x, b", f.bits(3.25))), f.source,
			func(x item) uint64 { return f.fma(f.value(x.a), 3.25, f.value(x.b), nearest) }),
		f.gives(f.text("v_maxmin_# d, a, b, c"), f.source,
			func(x item) uint64 { return f.extreme(math.Min, f.extreme(math.Max, x.a, x.b), x.c) }),
		f.gives(f.text("v_minmax_# d, a, b, c"), f.source,
			func(x item) uint64 { return f.extreme(math.Max, f.extreme(math.Min, x.a, x.b), x.c) }),
		f.computes("v_subrev_# d, a, b", func(a, b, _ float64) float64 { return b - a }),
		f.computes(notIEEE+"v_min3_# d, a, b, c", func(a, b, c float64) float64 { return sorted(a, b, c)[0] }),
		f.computes(notIEEE+"v_med3_# d, a, b, c",
			func(a, b, c float64) float64 { return sorted(a, b, c)[len(sorted(a, b, c))/4] }),
		f.computes(notIEEE+"v_max3_# d, a, b, c",
			func(a, b, c float64) float64 { return ignoringNaN(math.Max, a, ignoringNaN(math.Max, b, c)) }),
		f.approximates("exp", math.Exp2),
		f.approximates("log", func(a float64) float64 { return math.Log(a) / math.Ln2 }),
		f.approximates("sin", func(a float64) float64 { return sinTurns(a, 0) }),
		f.approximates("cos", func(a float64) float64 { return sinTurns(a, 0.25) }),
	}
}

func legacy(a, b, zero, otherwise float64) float64 {
	if a == 0 || b == 0 {
		return zero
	}
	return otherwise
}

// cube returns the face, the two coordinates on it, and twice the major axis. Unlike the manuals, cards take a denormal
// axis for zero, and never give -0 for the major one.
func cube(x, y, z float64) [4]float64 {
	side := func(v float64) float64 { return 1 - 2*float64(bit(single.flush(v) < 0)) }
	size := func(v float64) float64 { return math.Abs(single.flush(v)) }
	twice := func(v float64) float64 { return math.FMA(2, single.flush(v), 0) }
	switch {
	case size(z) >= size(x) && size(z) >= size(y):
		return [4]float64{4.5 - side(z)/2, side(z) * x, -y, twice(z)}
	case size(y) >= size(x):
		return [4]float64{2.5 - side(y)/2, x, side(y) * z, twice(y)}
	}
	return [4]float64{0.5 - side(x)/2, -side(x) * z, -y, twice(x)}
}

// packed is a case on pairs of the format. Its model gets the low and the high elements of a, b, c and d.
func (f format) packed(text string, want func(low, high [4]float64) (uint64, uint64)) directed {
	from := map[int]source{16: halfPairs, 32: singlePairs}[f.width]
	return directed{text: text, from: from, same: f.inPairs, want: func(x item) uint64 {
		var low, high [4]float64
		for i, v := range []uint64{x.a, x.b, x.c, x.d} {
			low[i], high[i] = f.value(v), f.value(v>>f.width)
		}
		l, h := want(low, high)
		return l | h<<f.width
	}}
}

func floatCases() []directed {
	h, s := half.value, single.value
	// Cards flush in every mode, and add a zero product like any other.
	legacyFMA := func(a, b, c float64) float64 {
		a, b, c = single.flush(a), single.flush(b), single.flush(c)
		return legacy(a, b, c+0, s(single.flushedFMA(a, b, c, nearest)))
	}
	cases := []directed{
		single.computes("v_mul_legacy_f32 d, a, b", func(a, b, _ float64) float64 { return legacy(a, b, 0, a*b) }),
		single.computes("v_fma_legacy_f32 d, a, b, c", legacyFMA),
		single.computes("v_mullit_f32 d, a, b, c", func(a, b, c float64) float64 {
			if b > -math.MaxFloat32 && c > 0 {
				return legacy(a, b, 0, a*b)
			}
			return -math.MaxFloat32
		}),
		single.computes("v_rcp_iflag_f32 d, a", func(a, _, _ float64) float64 { return single.flush(1 / single.flush(a)) }),
		double.computes("v_mul_f64 d, a, 0x40280000", func(a, _, _ float64) float64 { return a * 12 }).on(rdna),
		single.gives("v_fma_mix_f32 d, -a, |b|, c op_sel:[1,0,0] op_sel_hi:[1,1,0]", halfPairs,
			func(x item) uint64 { return single.fma(-h(x.a>>16), math.Abs(h(x.b)), s(x.c), nearest) }),
		half.packed("v_fma_mixhi_f16 d, a, b, 0 op_sel_hi:[1,1,0] clamp",
			func(l, _ [4]float64) (uint64, uint64) { return half.bits(l[3]), half.bits(unit(l[0] * l[1])) }),
		half.packed("v_pk_fma_f16 d, a, b, c op_sel:[1,0,0] op_sel_hi:[0,1,0] neg_lo:[0,1,0] neg_hi:[0,0,1]",
			func(l, h [4]float64) (uint64, uint64) {
				return half.fma(h[0], -l[1], l[2], nearest), half.fma(l[0], h[1], -l[2], nearest)
			}),
		half.packed(notIEEE+"v_pk_min_f16 d, a, b; v_pk_max_f16 d, d, c", func(l, h [4]float64) (uint64, uint64) {
			bound := func(v [4]float64) float64 { return ignoringNaN(math.Max, ignoringNaN(math.Min, v[0], v[1]), v[2]) }
			return half.bits(bound(l)), half.bits(bound(h))
		}),
		single.computes("v_mov_b32 d, c; v_fmac_legacy_f32 d, a, b", legacyFMA),
		half.packed("v_pk_fmac_f16 d, a, b", func(l, h [4]float64) (uint64, uint64) {
			return half.fma(l[0], l[1], l[3], nearest), half.fma(h[0], h[1], h[3], nearest)
		}),
		// LLVM makes an inline constant of the first for RDNA 3 and 4, and of the second for the others.
		half.packed("v_pk_fmac_f16 d, 0x40004000, b", func(l, h [4]float64) (uint64, uint64) {
			return half.fma(2, l[1], l[3], nearest), half.fma(2, h[1], h[3], nearest)
		}),
		half.packed("v_pk_fmac_f16 d, 0x4000, b", func(l, h [4]float64) (uint64, uint64) {
			return half.fma(2, l[1], l[3], nearest), half.fma(0, h[1], h[3], nearest)
		}),
		half.packed("v_pk_mul_f16 d, a, b",
			func(l, h [4]float64) (uint64, uint64) { return half.bits(l[0] * l[1]), half.bits(h[0] * h[1]) }),
		half.packed("v_pk_add_f16 d, a, 2.0 clamp",
			func(l, h [4]float64) (uint64, uint64) { return half.bits(unit(l[0] + 2)), half.bits(unit(h[0])) }),
		half.packed("v_pack_b32_f16 d, -a, b op_sel:[0,1,0]",
			func(l, h [4]float64) (uint64, uint64) { return half.bits(-l[0]), half.bits(h[1]) }),
		half.packed("v_mul_f16_sdwa d, -a, b dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:WORD_1 src1_sel:DWORD",
			func(l, h [4]float64) (uint64, uint64) { return 0, half.bits(-h[0] * l[1]) }),
	}
	for i, name := range []string{"id", "sc", "tc", "ma"} {
		cases = append(cases,
			single.computes("v_cube"+name+"_f32 d, a, b, c", func(a, b, c float64) float64 { return cube(a, b, c)[i] }))
	}
	return slices.Concat(cases, half.commonCases(), single.commonCases(), double.commonCases(),
		half.narrowCases(), single.narrowCases())
}

// class returns the number of the bit that stands for a float's class.
func (f format) class(bits uint64) uint64 {
	v := math.Abs(f.value(bits))
	if math.IsNaN(v) {
		return field(bits, f.fraction-1, 1)
	}
	rank := bit(v > 0) + bit(f.flush(v) > 0) + bit(math.IsInf(v, 0))
	return pick(bits&f.sign() != 0, 5-rank, 6+rank)
}

func floatComparisonCases() []directed {
	relations := map[string]func(a, b float64) bool{
		"f": func(_, _ float64) bool { return false }, "o": func(a, b float64) bool { return a < b || a >= b },
		"lt": func(a, b float64) bool { return a < b }, "le": func(a, b float64) bool { return a <= b },
		"gt": func(a, b float64) bool { return a > b }, "ge": func(a, b float64) bool { return a >= b },
		"eq": func(a, b float64) bool { return a == b }, "lg": func(a, b float64) bool { return a < b || a > b },
	}
	var cases []directed
	for _, f := range formats {
		for name, relation := range relations {
			opposite := strings.NewReplacer("nf", "tru", "no", "u").Replace("n" + name)
			holds := func(x item) bool { return relation(f.value(x.a), f.value(x.b)) }
			cases = slices.Concat(cases, comparisons(f.text(name+"_#"), f.text("a, b"), f.source, holds),
				comparisons(f.text(opposite+"_#"), f.text("a, b"), f.source, func(x item) bool { return !holds(x) }))
		}
		cases = append(cases, comparisons(f.text("class_#"), f.text("-a")+", d", f.source,
			func(x item) bool { return x.d>>f.class(x.a^f.sign())&1 == 1 })...)
	}
	return cases
}

// twoOverPi comes from the arithmetic-geometric mean.
func twoOverPi() *big.Float {
	number := func(v float64) *big.Float { return big.NewFloat(v).SetPrec(1400) }
	a, b, sum := number(1), number(0).Sqrt(number(0.5)), number(0.25)
	for i := range 12 {
		mean := number(0).Add(a, b)
		mean.SetMantExp(mean, -1)
		b.Sqrt(b.Mul(a, b))
		a.Sub(a, mean).Mul(a, a)
		sum.Sub(sum, a.SetMantExp(a, i))
		a = mean
	}
	return sum.Quo(sum.Add(sum, sum), a.Mul(a, a))
}

func reductionCases() []directed {
	constant := twoOverPi()
	return []directed{double.gives("v_and_b32 b, 1, v0; v_trig_preop_f64 D, A, b", doubles, func(x item) uint64 {
		exponent := int(field(x.a, 52, 11))
		end := 53*(x.lane%2+1) + max(exponent-1077, 0)
		whole, _ := new(big.Float).SetMantExp(constant, end).Int(nil)
		segment := whole.And(whole, big.NewInt(1<<53-1)).Uint64()
		return double.bits(math.Ldexp(float64(segment), 128*int(bit(exponent >= 1968))-end))
	})}
}
