package semantics

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strings"
)

func sumOver(x item, width int, signed bool, term func(a, b int64) int64) (sum int64) {
	for low := 0; low < 32; low += width {
		sum += term(element(x.a, low, width, signed), element(x.b, low, width, signed))
	}
	return sum
}

func product(a, b int64) int64        { return a * b }
func distance(a, b int64) int64       { return max(a-b, b-a) }
func maskedDistance(a, b int64) int64 { return distance(a, b) * min(b, 1) }

// clampable returns a case that wraps and one that saturates.
func clampable(text string, width int, signed bool, f func(x item) int64) []directed {
	shape := func(m model) model { return m }
	switch {
	case strings.HasPrefix(text, "v_pk_"):
		shape = inBothHalves
	case width == 16:
		shape = inLowHalf
	}
	return []directed{
		exact(text, shape(func(x item) uint64 { return uint64(f(x)) })),
		exact(text+" clamp", shape(func(x item) uint64 { return clamp(f(x), width, signed) })),
	}
}

func arithmeticCases(letter string, signed bool) (cases []directed) {
	of := func(v uint64, width int) int64 { return element(v, 0, width, signed) }
	add := func(text string, width int, f func(x item) int64) {
		cases = append(cases, clampable(strings.ReplaceAll(text, "#", letter), width, signed, f)...)
	}
	for prefix, n := range map[string]int{"v_%s_nc_#32": 32, "v_%s_nc_#16": 16, "v_pk_%s_#16": 16} {
		add(fmt.Sprintf(prefix, "add")+" d, a, b", n, func(x item) int64 { return of(x.a, n) + of(x.b, n) })
		add(fmt.Sprintf(prefix, "sub")+" d, a, b", n, func(x item) int64 { return of(x.a, n) - of(x.b, n) })
	}
	for name, n := range map[string][2]int{
		"v_mad_#16": {16, 16}, "v_pk_mad_#16": {16, 16}, "v_mad_#32_#16": {16, 32}, "v_mad_#32_#24": {24, 32},
	} {
		add(name+" d, a, b, c", n[1], func(x item) int64 { return of(x.a, n[0])*of(x.b, n[0]) + of(x.c, n[1]) })
	}
	add("v_mad_legacy_#16 d, a, b, c", 16, func(x item) int64 { return of(x.a, 16)*of(x.b, 16) + of(x.c, 16) })
	if !signed {
		add("v_subrev_nc_u32 d, a, b", 32, func(x item) int64 { return of(x.b, 32) - of(x.a, 32) })
		add("v_subrev_u16 d, a, b", 16, func(x item) int64 { return of(x.b, 16) - of(x.a, 16) })
	}
	add("v_mul_#32_#24 d, a, b", 32, func(x item) int64 { return of(x.a, 24) * of(x.b, 24) })
	for _, n := range []int{4, 8, 16} {
		add(fmt.Sprintf("v_dot%d_#32_#%d d, a, b, c", 32/n, n), 32,
			func(x item) int64 { return sumOver(x, n, signed, product) + of(x.c, 32) })
	}
	for name, f := range map[string]func(a, b int64) int64{
		"min": func(a, b int64) int64 { return min(a, b) }, "max": func(a, b int64) int64 { return max(a, b) },
	} {
		at := func(n int) model { return func(x item) uint64 { return uint64(f(of(x.a, n), of(x.b, n))) } }
		name += "_" + letter
		cases = append(cases, exact("v_"+name+"32 d, a, b", at(32)), exact("v_"+name+"16 d, a, b", inLowHalf(at(16))),
			exact("v_pk_"+name+"16 d, a, b", inBothHalves(at(16))))
	}
	for i, name := range []string{"min3", "med3", "max3"} {
		nth := func(width int) model {
			return func(x item) uint64 {
				return uint64(slices.Sorted(slices.Values([]int64{of(x.a, width), of(x.b, width), of(x.c, width)}))[i])
			}
		}
		cases = append(cases, exact("v_"+name+"_"+letter+"32 d, a, b, c", nth(32)),
			exact("v_"+name+"_"+letter+"16 d, a, b, c", inLowHalf(nth(16))))
	}
	wide := func(x item) *big.Int {
		sum := new(big.Int).SetUint64(x.c)
		if signed {
			sum.SetInt64(int64(x.c))
		}
		return sum.Add(sum, new(big.Int).Mul(big.NewInt(of(x.a, 32)), big.NewInt(of(x.b, 32))))
	}
	return append(cases,
		exact(fmt.Sprintf("v_mad_%s64_%[1]s32 D, VCC, a, b, C", letter),
			func(x item) uint64 { return uint64(of(x.a, 32)*of(x.b, 32)) + x.c }).
			flagged(func(x item) bool { return wide(x).Bit(64) == 1 }),
		exact(fmt.Sprintf("v_mad_%s64_%[1]s32 D, MASK, a, b, C clamp", letter), func(x item) uint64 {
			switch sum := wide(x); {
			case signed && !sum.IsInt64():
				return pick(sum.Sign() < 0, 1<<63, 1<<63-1)
			case !signed && !sum.IsUint64():
				return 1<<64 - 1
			}
			return uint64(of(x.a, 32)*of(x.b, 32)) + x.c
		}),
		exact("v_mul_hi_"+letter+"32 d, a, b", func(x item) uint64 { return uint64(of(x.a, 32) * of(x.b, 32) >> 32) }),
		exact("v_mul_hi_"+letter+"32_"+letter+"24 d, a, b",
			func(x item) uint64 { return uint64(of(x.a, 24) * of(x.b, 24) >> 32) }),
		exact("v_maxmin_"+letter+"32 d, a, b, c",
			func(x item) uint64 { return uint64(min(max(of(x.a, 32), of(x.b, 32)), of(x.c, 32))) }),
		exact("v_minmax_"+letter+"32 d, a, b, c",
			func(x item) uint64 { return uint64(max(min(of(x.a, 32), of(x.b, 32)), of(x.c, 32))) }),
		exact("v_bfe_"+letter+"32 d, a, b, c",
			func(x item) uint64 { return bitField(x.a, 32, int(x.b&31), int(x.c&31), signed) }))
}

func carryCases() (cases []directed) {
	for text, f := range map[string]func(x item) int64{
		"v_add_co_u32 d, VCC, a, b":            func(x item) int64 { return int64(u32(x.a) + u32(x.b)) },
		"v_sub_co_u32 d, VCC, a, b":            func(x item) int64 { return int64(u32(x.a) - u32(x.b)) },
		"v_subrev_co_u32 d, VCC, a, b":         func(x item) int64 { return int64(u32(x.b) - u32(x.a)) },
		"v_add_co_ci_u32 d, VCC, a, b, VCC":    func(x item) int64 { return int64(u32(x.a) + u32(x.b) + x.carry()) },
		"v_sub_co_ci_u32 d, VCC, a, b, VCC":    func(x item) int64 { return int64(u32(x.a) - u32(x.b) - x.carry()) },
		"v_subrev_co_ci_u32 d, VCC, a, b, VCC": func(x item) int64 { return int64(u32(x.b) - u32(x.a) - x.carry()) },
	} {
		for _, c := range clampable(text, 32, false, f) {
			cases = append(cases, c.flagged(func(x item) bool { return f(x)>>32 != 0 }))
		}
	}
	return cases
}

func bitCases() (cases []directed) {
	for text, want := range map[string]model{
		"v_mov_b32 d, a":                        justA,
		"v_not_b32 d, a":                        func(x item) uint64 { return ^x.a },
		"v_bfrev_b32 d, a":                      func(x item) uint64 { return bits.Reverse64(x.a) >> 32 },
		"v_cndmask_b32 d, a, b, VCC":            func(x item) uint64 { return pick(x.carry() == 1, x.b, x.a) },
		"v_mul_lo_u32 d, a, b":                  func(x item) uint64 { return x.a * x.b },
		"v_bfi_b32 d, a, b, c":                  func(x item) uint64 { return x.a&x.b | ^x.a&x.c },
		"v_and_or_b32 d, a, b, c":               func(x item) uint64 { return x.a&x.b | x.c },
		"v_or3_b32 d, a, b, c":                  func(x item) uint64 { return x.a | x.b | x.c },
		"v_xor3_b32 d, a, b, c":                 func(x item) uint64 { return x.a ^ x.b ^ x.c },
		"v_add3_u32 d, a, b, c":                 func(x item) uint64 { return x.a + x.b + x.c },
		"v_xad_u32 d, a, b, c":                  func(x item) uint64 { return (x.a ^ x.b) + x.c },
		"v_lshl_add_u32 d, a, b, c":             func(x item) uint64 { return x.a<<(x.b&31) + x.c },
		"v_lshl_or_b32 d, a, b, c":              func(x item) uint64 { return x.a<<(x.b&31) | x.c },
		"v_add_lshl_u32 d, a, b, c":             func(x item) uint64 { return (x.a + x.b) << (x.c & 31) },
		"v_mul_lo_u16 d, a, b":                  inLowHalf(func(x item) uint64 { return x.a * x.b }),
		"v_pk_mul_lo_u16 d, a, b":               inBothHalves(func(x item) uint64 { return x.a * x.b }),
		"v_pk_add_u16 d, a, -3 op_sel_hi:[1,0]": inBothHalves(func(x item) uint64 { return x.a - 3 }),
	} {
		cases = append(cases, exact(text, want))
	}
	for _, name := range []string{"and", "or", "xor", "xnor"} {
		cases = append(cases, exact("v_"+name+"_b32 d, a, b", func(x item) uint64 { return logic[name](x.a, x.b) }))
	}
	for name, shift := range map[string]func(a, count uint64, width int) uint64{
		"lshlrev_b": func(a, count uint64, _ int) uint64 { return a << count },
		"lshrrev_b": func(a, count uint64, width int) uint64 { return field(a, 0, width) >> count },
		"ashrrev_i": func(a, count uint64, width int) uint64 { return uint64(signedField(a, 0, width) >> count) },
	} {
		at := func(n int) model { return func(x item) uint64 { return shift(x.a, x.b%uint64(n), n) } }
		cases = append(cases,
			exact("v_"+name+"16 d, b, a", inLowHalf(at(16))), exact("v_pk_"+name+"16 d, b, a", inBothHalves(at(16))),
			exact("v_"+name+"32 d, b, a", at(32)), exact("v_"+name+"64 D, b, A", at(64)))
	}
	return cases
}

func slidingSums(width int, term func(a, b int64) int64, sums func(x item, i int) uint64) model {
	return func(x item) (result uint64) {
		for i := range 64 / width {
			shifted := x
			shifted.a >>= 8 * i
			result = replace(result, i*width, width, uint64(sumOver(shifted, 8, false, term))+sums(x, i))
		}
		return result
	}
}

func permutedBytes(x item) (result uint64) {
	both := x.a<<32 | u32(x.b)
	for low := 0; low < 32; low += 8 {
		picked := uint64(0xff)
		switch s := int(field(x.c, low, 4)); {
		case s < 8:
			picked = both >> (8 * s)
		case s < 12:
			picked = -field(both, 16*(s-8)+15, 1)
		case s == 12:
			picked = 0
		}
		result = replace(result, low, 8, picked)
	}
	return result
}

func integerCases() []directed {
	summed := func(text string, width, scale int, term func(a, b int64) int64) []directed {
		return clampable(text+" d, a, b, c", 32, false,
			func(x item) int64 { return sumOver(x, width, false, term)<<scale + int64(u32(x.c)) })
	}
	halvesOfC := func(x item, i int) uint64 { return x.c >> (16 * i) }
	return slices.Concat(arithmeticCases("u", false), arithmeticCases("i", true), carryCases(), bitCases(),
		summed("v_sad_u8", 8, 0, distance), summed("v_sad_hi_u8", 8, 16, distance), summed("v_sad_u16", 16, 0, distance),
		summed("v_sad_u32", 32, 0, distance), summed("v_msad_u8", 8, 0, maskedDistance),
		[]directed{
			exact("v_qsad_pk_u16_u8 D, A, b, C", slidingSums(16, distance, halvesOfC)),
			exact("v_mqsad_pk_u16_u8 D, A, b, C", slidingSums(16, maskedDistance, halvesOfC)),
			exact("v_mqsad_u32_u8 v[16:19], A, b, v[6:9]; v_lshlrev_b64 D, 0, v[16:17]",
				slidingSums(32, maskedDistance, func(x item, i int) uint64 { return x.c >> (32 * i) })),
			exact("v_dot2c_i32_i16 d, a, b", func(x item) uint64 { return uint64(sumOver(x, 16, true, product)) + x.d }),
			exact("v_dot8c_i32_i4 d, a, b", func(x item) uint64 { return uint64(sumOver(x, 4, true, product)) + x.d }),
			exact("v_dot4c_i32_i8 d, a, b", func(x item) uint64 { return uint64(sumOver(x, 8, true, product)) + x.d }),
			// LLVM cannot write v_dot4_u32_u8 d, a, b, c op_sel:[1,0,0] op_sel_hi:[0,0,1] neg_lo:[1,1,1]. Cards pick
			// the halves, and negate nothing.
			exact("v_nop; .long 0xcc174808, 0xe41a0902", func(x item) uint64 {
				x.a, x.b = field(x.a, 16, 16)|x.a<<16, field(x.b, 0, 16)|x.b<<16
				return uint64(sumOver(x, 8, false, product)) + x.c
			}).on(rdna),
			exact("v_and_b32 c, 0x0f0f0f0f, c; v_perm_b32 d, a, b, c", permutedBytes),
			exact("v_lerp_u8 d, a, b, c", func(x item) (result uint64) {
				for low := 0; low < 32; low += 8 {
					result |= (field(x.a, low, 8) + field(x.b, low, 8) + field(x.c, low, 1)) / 2 << low
				}
				return result
			}),
			exact("v_alignbit_b32 d, a, b, c", func(x item) uint64 { return (x.a<<32 | u32(x.b)) >> (x.c & 31) }),
			exact("v_alignbyte_b32 d, a, b, c", func(x item) uint64 { return (x.a<<32 | u32(x.b)) >> (x.c & 3 * 8) }),
			exact("v_bfm_b32 d, a, b", func(x item) uint64 { return (1<<(x.a&31) - 1) << (x.b & 31) }),
			exact("v_bcnt_u32_b32 d, a, b", func(x item) uint64 { return uint64(bits.OnesCount64(u32(x.a))) + x.b }),
			exact("v_ffbh_u32 d, a", func(x item) uint64 { return firstBit(x.a, 32, true, 1) }),
			exact("v_ffbl_b32 d, a", func(x item) uint64 { return firstBit(x.a, 32, false, 1) }),
			exact("v_ffbh_i32 d, a", func(x item) uint64 { return firstBit(x.a, 32, true, ^x.a>>31&1) }),
			exact("v_cvt_pk_u16_u32 d, a, b", func(x item) uint64 { return min(u32(x.a), 0xffff) | min(u32(x.b), 0xffff)<<16 }),
			exact("v_cvt_pk_i16_i32 d, a, b",
				func(x item) uint64 { return clamp(s32(x.a), 16, true)&0xffff | clamp(s32(x.b), 16, true)<<16 }),
			exact("v_sat_pk_u8_i16 d, a", inLowHalf(func(x item) uint64 {
				return clamp(signedField(x.a, 0, 16), 8, false) | clamp(signedField(x.a, 16, 16), 8, false)<<8
			})),
			exact("v_mad_u16 d, a, b, c op_sel:[1,0,1,1]",
				func(x item) uint64 { return replace(x.d, 16, 16, x.a>>16*x.b+x.c>>16) }),
			exact("v_mad_i32_i16 d, a, b, c op_sel:[0,1,0,0]",
				func(x item) uint64 { return uint64(signedField(x.a, 0, 16)*signedField(x.b, 16, 16)) + x.c }),
			exact("v_pk_sub_u16 d, a, b op_sel:[1,0] op_sel_hi:[0,1]",
				func(x item) uint64 { return (x.a>>16-x.b)&0xffff | (x.a-x.b>>16)<<16 }),
			exact("v_swap_b32 d, a; v_mov_b32 e, a", justA).and(func(x item) uint64 { return u32(x.d) }),
		})
}

func subWordCases() []directed {
	parts := []struct {
		name       string
		low, width int
	}{
		{"BYTE_0", 0, 8}, {"BYTE_1", 8, 8}, {"BYTE_2", 16, 8}, {"BYTE_3", 24, 8},
		{"WORD_0", 0, 16}, {"WORD_1", 16, 16}, {"DWORD", 0, 32},
	}
	var cases []directed
	for i, to := range parts {
		p, q := parts[(i+2)%len(parts)], parts[(i+5)%len(parts)]
		sources := fmt.Sprintf(" src0_sel:%s src1_sel:%s", p.name, q.name)
		a := func(x item) uint64 { return uint64(signedField(x.a, p.low, p.width)) }
		b := func(x item) uint64 { return field(x.b, q.low, q.width) }
		for unused, place := range map[string]func(d, v uint64) uint64{
			"PAD":      func(_, v uint64) uint64 { return replace(0, to.low, to.width, v) },
			"SEXT":     func(_, v uint64) uint64 { return uint64(signedField(v, 0, to.width)) << to.low },
			"PRESERVE": func(d, v uint64) uint64 { return replace(d, to.low, to.width, v) },
		} {
			text := fmt.Sprintf("v_sub_nc_u32_sdwa d, sext(a), b dst_sel:%s dst_unused:UNUSED_%s", to.name, unused)
			cases = append(cases, exact(text+sources, func(x item) uint64 { return place(x.d, a(x)-b(x)) }))
		}
		cases = append(cases, exact("v_cmp_lt_i32_sdwa VCC, sext(a), b"+sources, unchanged).
			flagged(func(x item) bool { return s32(a(x)) < s32(b(x)) }))
	}
	return append(cases,
		exact("v_lshlrev_b32_sdwa d, s18, a src0_sel:DWORD src1_sel:BYTE_2",
			func(x item) uint64 { return field(x.a, 16, 8) << 4 }),
		exact("v_and_b32_sdwa d, -2, a src0_sel:BYTE_0 src1_sel:WORD_1", func(x item) uint64 { return x.a >> 16 & 0xfe }),
		exact("v_cmp_eq_u16_sdwa MASK, a, b src0_sel:BYTE_3 src1_sel:BYTE_1; v_cndmask_b32 d, 0, 1, MASK",
			func(x item) uint64 { return bit(field(x.a, 24, 8) == field(x.b, 8, 8)) }),
		single.gives("v_cvt_f32_f16_sdwa d, |a| clamp src0_sel:WORD_1", halfPairs,
			func(x item) uint64 { return single.bits(unit(math.Abs(half.value(x.a >> 16)))) }))
}

// comparisons returns the cases of one vector comparison, which writes VCC or EXEC.
func comparisons(name, operands string, from source, holds func(x item) bool) []directed {
	whereItHolds := func(x item) uint64 { return pick(holds(x), 1, x.d) }
	always := strings.HasPrefix(name, "t") // then nothing changes on RDNA
	return []directed{
		directed{text: "v_cmp_" + name + " VCC, " + operands, from: from, want: unchanged}.flagged(holds),
		{text: "v_cmpx_" + name + " " + operands + "; v_mov_b32 d, 1", from: from, want: whereItHolds,
			processors: rdna, idle: always},
		// CDNA writes the mask as well.
		{text: "v_cmpx_" + name + " VCC, " + operands + "; v_mov_b32 d, 1; s_mov_b64 exec, -1; v_cndmask_b32 e, 0, 1, VCC",
			from: from, want: whereItHolds, second: func(x item) uint64 { return bit(holds(x)) }, processors: cdna},
	}
}

func operandsOfWidth(width int, text string) string {
	if width == 64 {
		return strings.ToUpper(text)
	}
	return text
}

func integerComparisonCases() []directed {
	var cases []directed
	for _, width := range []int{16, 32, 64} {
		for letter, signed := range signs {
			key := func(v uint64) int64 { return int64(v<<(64-width) ^ bit(!signed)<<63) }
			add := func(name string, holds func(a, b int64) bool) {
				cases = append(cases, comparisons(fmt.Sprint(name, "_", letter, width), operandsOfWidth(width, "a, b"),
					integers, func(x item) bool { return holds(key(x.a), key(x.b)) })...)
			}
			for name, holds := range orderings {
				add(strings.Replace(name, "lg", "ne", 1), holds)
			}
			add("f", func(_, _ int64) bool { return false })
			add("t", func(_, _ int64) bool { return true })
		}
	}
	return existing(cases) // RDNA has no constant comparisons of 16 bits
}
