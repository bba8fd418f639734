package semantics

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// dualOperations are what half of a dual instruction can be. The integer ones can only be the second half.
// Dot products are in dot_test.go.
var dualOperations = []struct {
	text string
	want func(a, b, d uint64, vcc bool) uint64
}{
	{"fmac_f32 d, a, b", onSingles(fused)},
	{"fmaak_f32 d, a, b, 0x40500000", onSingles(func(a, b, _ float64) float64 { return fused(a, b, 3.25) })},
	{"fmamk_f32 d, a, 0x40500000, b", onSingles(func(a, b, _ float64) float64 { return fused(a, 3.25, b) })},
	{"mul_f32 d, a, b", onSingles(func(a, b, _ float64) float64 { return a * b })},
	{"add_f32 d, a, b", onSingles(func(a, b, _ float64) float64 { return a + b })},
	{"sub_f32 d, a, b", onSingles(func(a, b, _ float64) float64 { return a - b })},
	{"subrev_f32 d, a, b", onSingles(func(a, b, _ float64) float64 { return b - a })},
	{"mul_dx9_zero_f32 d, a, b", onSingles(func(a, b, _ float64) float64 { return legacy(a, b, 0, a*b) })},
	{"mov_b32 d, a", func(a, _, _ uint64, _ bool) uint64 { return a }},
	{"cndmask_b32 d, a, b", func(a, b, _ uint64, vcc bool) uint64 { return pick(vcc, b, a) }},
	{"max_f32 d, a, b", func(a, b, _ uint64, _ bool) uint64 { return single.extreme(math.Max, a, b) }},
	{"min_f32 d, a, b", func(a, b, _ uint64, _ bool) uint64 { return single.extreme(math.Min, a, b) }},
	{"max_num_f32 d, a, b", onSingles(func(a, b, _ float64) float64 { return ignoringNaN(math.Max, a, b) })},
	{"min_num_f32 d, a, b", onSingles(func(a, b, _ float64) float64 { return ignoringNaN(math.Min, a, b) })},
	{"add_nc_u32 d, a, b", func(a, b, _ uint64, _ bool) uint64 { return a + b }},
	{"lshlrev_b32 d, a, b", func(a, b, _ uint64, _ bool) uint64 { return b << (a & 31) }},
	{"and_b32 d, a, b", func(a, b, _ uint64, _ bool) uint64 { return a & b }},
}

func fused(a, b, c float64) float64 { return single.value(single.fma(a, b, c, nearest)) }

func onSingles(f func(a, b, d float64) float64) func(a, b, d uint64, _ bool) uint64 {
	return func(a, b, d uint64, _ bool) uint64 {
		return single.bits(f(single.value(a), single.value(b), single.value(d)))
	}
}

// dualCases put each operation in each half. The first takes the low words of A, B and D, the second the high.
func dualCases() (cases []directed) {
	const firstHalves = 14
	high := strings.NewReplacer(" d, a", " v9, v3", ", b", ", v5")
	for i, y := range dualOperations {
		x := dualOperations[(i+5)%firstHalves]
		cases = append(cases, directed{
			text: "v_dual_" + x.text + " :: v_dual_" + high.Replace(y.text), from: singlePairs, same: single.inPairs,
			want: func(in item) uint64 {
				vcc := in.carry() == 1
				return u32(x.want(in.a, in.b, in.d, vcc)) | y.want(in.a>>32, in.b>>32, in.d>>32, vcc)<<32
			},
		})
	}
	cases = append(cases,
		// Both halves read before either writes.
		exact("v_dual_mov_b32 v8, v9 :: v_dual_mov_b32 v9, v8", func(x item) uint64 { return x.d>>32 | x.d<<32 }),
		exact("v_dual_cndmask_b32 v9, v8, b :: v_dual_add_nc_u32 v8, v9, v5",
			func(x item) uint64 { return u32(x.d>>32+x.b>>32) | pick(x.carry() == 1, x.b, x.d)<<32 }),
		exact("v_dual_mov_b32 v8, s18 :: v_dual_and_b32 v9, 0x12345, v8",
			func(x item) uint64 { return 4 | x.d&0x12345<<32 }))
	for i := range cases {
		cases[i].lanes = 32
	}
	return cases
}

var (
	// ofHalves matches an instruction whose operands all have 16 bits.
	ofHalves = regexp.MustCompile(`^v_(cmp_[a-z]+|[a-z3]+(_nc|_lo|_mant)?|cvt_(norm_)?[fiu]16)_[fiub]16 ` +
		`(d|VCC)(, [abc])+($| clamp|;)`)
	lowerCaseOperand = regexp.MustCompile(`\b[a-d]\b`)
)

// inHighHalves repeats a case with some operands in the high halves of their registers. Its model stays true because
// the halves of those registers change places around it.
func (c directed) inHighHalves(high string) directed {
	first, rest, more := strings.Cut(c.text, ";")
	first = lowerCaseOperand.ReplaceAllStringFunc(first, func(name string) string {
		return name + map[bool]string{false: ".l", true: ".h"}[strings.Contains(high, name)]
	})
	swap := func(name rune) string { return fmt.Sprintf("v_alignbit_b32 %c, %[1]c, %[1]c, 16", name) }
	for _, name := range high {
		if first = swap(name) + "; " + first; name == 'd' {
			first += "; " + swap(name)
		}
	}
	if c.text = first; more {
		c.text += ";" + rest
	}
	return c
}

func registerHalfCases() []directed {
	low := func(text string, want model) directed { return exact(text, inLowHalf(want)) }
	own := []directed{
		low("v_mov_b16 d, a", justA), low("v_not_b16 d, a", func(x item) uint64 { return ^x.a }),
	}
	for _, name := range []string{"and", "or", "xor"} {
		own = append(own, low("v_"+name+"_b16 d, a, b", func(x item) uint64 { return logic[name](x.a, x.b) }))
	}
	var cases []directed
	for _, c := range slices.Concat(own, integerCases(), floatCases(), conversionCases(), integerComparisonCases(),
		floatComparisonCases()) {
		if ofHalves.MatchString(c.text) && c.processors == 0 && !strings.Contains(c.text, "sad") {
			cases = append(cases, c.inHighHalves("bd"), c.inHighHalves("ac"))
		}
	}
	h := half.value
	return append(existing(only(gfx1100, cases...)),
		low("v_cndmask_b16 d.l, a.h, -b.l, VCC", func(x item) uint64 { return pick(x.carry() == 1, x.b^0x8000, x.a>>16) }),
		exact("v_mov_b16 d.h, 0x1234", func(x item) uint64 { return replace(x.d, 16, 16, 0x1234) }),
		exact("v_mov_b16_e64 d.h, s18; v_mov_b16_e64 d.l, a.h", func(x item) uint64 { return 4<<16 | field(x.a, 16, 16) }),
		exact("v_swap_b16 d.h, a.l; v_mov_b32 e, a", func(x item) uint64 { return replace(x.d, 16, 16, x.a) }).
			and(func(x item) uint64 { return u32(replace(x.a, 0, 16, x.d>>16)) }),
		exact("v_swap_b16 d.h, d.l", func(x item) uint64 { return field(x.d, 16, 16) | x.d<<16 }),
		exact("v_cvt_i32_i16 d, a.h", func(x item) uint64 { return uint64(signedField(x.a, 16, 16)) }),
		exact("v_cvt_u32_u16 d, a.h", func(x item) uint64 { return field(x.a, 16, 16) }),
		exact("v_mad_u32_u16 d, a.h, b.l, c", func(x item) uint64 { return field(x.a, 16, 16)*field(x.b, 0, 16) + x.c }),
		exact("v_mov_b16 d.h, a.h row_xmask:1 fi:1",
			func(x item) uint64 { return replace(x.d, 16, 16, x.at(x.lane^1).a>>16) }),
		single.gives("v_cvt_f32_f16 d, a.h", halfPairs, func(x item) uint64 { return single.bits(h(x.a >> 16)) }),
		directed{text: "v_cvt_f16_f32 d.h, a", from: singles, same: half.inPairs,
			want: func(x item) uint64 { return replace(x.d, 16, 16, half.bits(single.value(x.a))) }},
		half.packed("v_fmac_f16 d.h, a.l, b.h",
			func(l, h [4]float64) (uint64, uint64) { return half.bits(l[3]), half.fma(l[0], h[1], h[3], nearest) }),
		half.packed("v_fmac_f16_e64 d.h, -a.h, b.l",
			func(l, h [4]float64) (uint64, uint64) { return half.bits(l[3]), half.fma(-h[0], l[1], h[3], nearest) }),
		half.packed("v_fmamk_f16 d.l, a.l, 0x4280, b.h",
			func(l, h [4]float64) (uint64, uint64) { return half.fma(l[0], 3.25, h[1], nearest), half.bits(h[3]) }),
		exact("v_cndmask_b16 d.h, a.l, b.h, VCC",
			func(x item) uint64 { return replace(x.d, 16, 16, pick(x.carry() == 1, x.b>>16, x.a)) }),
		half.packed("v_fmaak_f16 d.h, a.h, b.l, 0x4280",
			func(l, h [4]float64) (uint64, uint64) { return half.bits(l[3]), half.fma(h[0], l[1], 3.25, nearest) }),
	)
}

func dotCases() (cases []directed) {
	for name, width := range map[string]int{"v_dot4_i32_iu8": 8, "v_dot8_i32_iu4": 4} {
		for signs := range 4 { // the bits of neg_lo say which operands are signed
			text := fmt.Sprintf("%s d, a, b, c neg_lo:[%d,%d,0]", name, signs%2, signs/2)
			cases = append(cases, clampable(text, 32, true, func(x item) int64 {
				sum := s32(x.c)
				for low := 0; low < 32; low += width {
					sum += element(x.a, low, width, signs%2 == 1) * element(x.b, low, width, signs/2 == 1)
				}
				return sum
			})...)
		}
	}
	return cases
}

// rdna3Cases are what only gfx1100 has.
func rdna3Cases() []directed {
	return only(gfx1100, slices.Concat(dualCases(), registerHalfCases(), dotCases())...)
}

// rdna35Cases have a scalar or a constant as the second source of an instruction with DPP, which RDNA 3.5 allows.
func rdna35Cases() []directed {
	return only(gfx1151,
		exact("v_add3_u32_e64_dpp d, a, s18, c row_xmask:1 fi:1", func(x item) uint64 { return x.at(x.lane^1).a + 4 + x.c }),
		exact("v_sub_nc_u32_e64_dpp d, a, 7 dpp8:[1,0,3,2,5,4,7,6] fi:1",
			func(x item) uint64 { return x.at(x.lane^1).a - 7 }))
}
