package semantics

import (
	"fmt"
	"math/bits"
	"strings"
)

func u32(v uint64) uint64 { return v & 0xffffffff }
func s32(v uint64) int64  { return int64(int32(v)) }

// keepsSCC and setsSCC add the second result to a scalar case.
func keepsSCC(text string, want model) directed { return exact(text, want).and(item.carry) }

func setsSCC(text string, want model) directed {
	return exact(text, want).flagged(func(x item) bool {
		return u32(want(x)) != 0 || want(x) != 0 && wideResult.MatchString(text)
	})
}

// firstBit returns the first step, from one end of a number, at which its bit is the wanted one, or -1.
func firstBit(v uint64, width int, fromTop bool, wanted uint64) uint64 {
	for i := range width {
		if field(v, map[bool]int{false: i, true: width - 1 - i}[fromTop], 1) == wanted {
			return uint64(i)
		}
	}
	return 1<<64 - 1
}

func bitwise(width int, f func(i int) bool) (v uint64) {
	for i := range width {
		v |= bit(f(i)) << i
	}
	return v
}

// bitField takes bits beyond the top of v for copies of its sign, or for zeros.
func bitField(v uint64, size, low, width int, signed bool) uint64 {
	return bitwise(size, func(i int) bool {
		if i >= width && (!signed || width == 0) {
			return false
		}
		at := low + min(i, width-1)
		return field(v, min(at, size-1), 1) == 1 && (signed || at < size)
	})
}

var logic = map[string]func(a, b uint64) uint64{
	"and": func(a, b uint64) uint64 { return a & b }, "nand": func(a, b uint64) uint64 { return ^(a & b) },
	"or": func(a, b uint64) uint64 { return a | b }, "nor": func(a, b uint64) uint64 { return ^(a | b) },
	"xor": func(a, b uint64) uint64 { return a ^ b }, "xnor": func(a, b uint64) uint64 { return ^(a ^ b) },
	"andn1": func(a, b uint64) uint64 { return b &^ a }, "andn2": func(a, b uint64) uint64 { return a &^ b },
	"orn1": func(a, b uint64) uint64 { return ^a | b }, "orn2": func(a, b uint64) uint64 { return a | ^b },
}

func scalarCasesOfWidth(n int) []directed {
	sized := func(text string) string {
		names := strings.NewReplacer("#", fmt.Sprint(n), "A", "a", "B", "b", "D", "d", "X", "exec_lo")
		if n == 64 {
			names = strings.NewReplacer("#", "64", "X", "exec")
		}
		return names.Replace(text)
	}
	count := func(v uint64) int { return int(v) & (n - 1) }
	extract := func(signed bool) model {
		return func(x item) uint64 { return bitField(x.a, n, count(x.b), int(field(x.b, 16, 7)), signed) }
	}
	cases := []directed{
		keepsSCC(sized("s_mov_b# D, A"), justA),
		keepsSCC(sized("s_cselect_b# D, A, B"), func(x item) uint64 { return pick(x.carry() == 1, x.a, x.b) }),
		keepsSCC(sized("s_cmov_b# D, A"), func(x item) uint64 { return [2]uint64{x.d, x.a}[x.carry()] }),
		keepsSCC(sized("s_brev_b# D, A"), func(x item) uint64 { return bits.Reverse64(x.a) >> (64 - n) }),
		keepsSCC(sized("s_ff0_i32_b# d, A"), func(x item) uint64 { return firstBit(x.a, n, false, 0) }),
		keepsSCC(sized("s_ff1_i32_b# d, A"), func(x item) uint64 { return firstBit(x.a, n, false, 1) }),
		keepsSCC(sized("s_flbit_i32_b# d, A"), func(x item) uint64 { return firstBit(x.a, n, true, 1) }),
		keepsSCC(sized("s_bitset0_b# D, a"), func(x item) uint64 { return x.d &^ (1 << count(x.a)) }),
		keepsSCC(sized("s_bitset1_b# D, a"), func(x item) uint64 { return x.d | 1<<count(x.a) }),
		keepsSCC(sized("s_bfm_b# D, a, b"), func(x item) uint64 { return (1<<count(x.a) - 1) << count(x.b) }),
		setsSCC(sized("s_not_b# D, A"), func(x item) uint64 { return ^x.a }),
		setsSCC(sized("s_lshl_b# D, A, b"), func(x item) uint64 { return x.a << count(x.b) }),
		setsSCC(sized("s_lshr_b# D, A, b"), func(x item) uint64 { return field(x.a, 0, n) >> count(x.b) }),
		setsSCC(sized("s_ashr_i# D, A, b"), func(x item) uint64 { return uint64(signedField(x.a, 0, n) >> count(x.b)) }),
		setsSCC(sized("s_bcnt0_i32_b# d, A"), func(x item) uint64 { return uint64(bits.OnesCount64(field(^x.a, 0, n))) }),
		setsSCC(sized("s_bcnt1_i32_b# d, A"), func(x item) uint64 { return uint64(bits.OnesCount64(field(x.a, 0, n))) }),
		setsSCC(sized("s_bfe_u# D, A, b"), extract(false)),
		setsSCC(sized("s_bfe_i# D, A, b"), extract(true)),
		setsSCC(sized("s_wqm_b# D, A"), func(x item) uint64 {
			return bitwise(n, func(i int) bool { return field(x.a, i&^3, 4) != 0 })
		}),
		setsSCC(sized("s_quadmask_b# D, A"), func(x item) uint64 {
			return bitwise(n/4, func(i int) bool { return field(x.a, 4*i, 4) != 0 })
		}),
		exact(sized("s_bitcmp0_b# A, b"), unchanged).flagged(func(x item) bool { return x.a>>count(x.b)&1 == 0 }),
		exact(sized("s_bitcmp1_b# A, b"), unchanged).flagged(func(x item) bool { return x.a>>count(x.b)&1 == 1 }),
	}
	for name, f := range logic {
		result := func(x item) uint64 { return f(x.a, x.b) }
		if !strings.HasSuffix(name, "1") {
			cases = append(cases, setsSCC(sized("s_"+name+"_b# D, A, B"), result))
		}
		if strings.HasPrefix(name, "andn") {
			cases = append(cases, setsSCC(sized("s_mov_b# X, B; s_"+name+"_wrexec_b# D, A"), result))
		}
		save := sized("s_mov_b# X, B; s_" + name + "_saveexec_b# D, A")
		cases = append(cases, exact(save, func(x item) uint64 { return x.b }), setsSCC(save+sized("; s_mov_b# D, X"), result))
	}
	return cases
}

var orderings = map[string]func(a, b int64) bool{
	"eq": func(a, b int64) bool { return a == b }, "lg": func(a, b int64) bool { return a != b },
	"lt": func(a, b int64) bool { return a < b }, "le": func(a, b int64) bool { return a <= b },
	"gt": func(a, b int64) bool { return a > b }, "ge": func(a, b int64) bool { return a >= b },
}

var signs = map[string]bool{"u": false, "i": true}

func scalarCases() []directed {
	carried := func(text string, f func(x item) int64, signed bool) directed {
		return exact(text, func(x item) uint64 { return uint64(f(x)) }).
			flagged(func(x item) bool { return f(x) != element(uint64(f(x)), 0, 32, signed) })
	}
	cases := []directed{
		carried("s_add_u32 d, a, b", func(x item) int64 { return int64(u32(x.a) + u32(x.b)) }, false),
		carried("s_addc_u32 d, a, b", func(x item) int64 { return int64(u32(x.a) + u32(x.b) + x.carry()) }, false),
		carried("s_sub_u32 d, a, b", func(x item) int64 { return int64(u32(x.a) - u32(x.b)) }, false),
		carried("s_subb_u32 d, a, b", func(x item) int64 { return int64(u32(x.a) - u32(x.b) - x.carry()) }, false),
		carried("s_add_i32 d, a, b", func(x item) int64 { return s32(x.a) + s32(x.b) }, true),
		carried("s_sub_i32 d, a, b", func(x item) int64 { return s32(x.a) - s32(x.b) }, true),
		carried("s_mov_b32 d, a; s_addk_i32 d, 0xfffe", func(x item) int64 { return s32(x.a) - 2 }, true),
		keepsSCC("s_movk_i32 d, 0x8001", func(item) uint64 { return 0xffff8001 }),
		keepsSCC("s_mul_i32 d, a, b", func(x item) uint64 { return x.a * x.b }),
		keepsSCC("s_mul_hi_u32 d, a, b", func(x item) uint64 { return u32(x.a) * u32(x.b) >> 32 }),
		keepsSCC("s_mul_hi_i32 d, a, b", func(x item) uint64 { return uint64(s32(x.a) * s32(x.b) >> 32) }),
		keepsSCC("s_sext_i32_i8 d, a", func(x item) uint64 { return uint64(int8(x.a)) }),
		keepsSCC("s_sext_i32_i16 d, a", func(x item) uint64 { return uint64(int16(x.a)) }),
		exact("s_cmp_eq_u64 A, B", unchanged).flagged(func(x item) bool { return x.a == x.b }),
		exact("s_cmp_lg_u64 A, B", unchanged).flagged(func(x item) bool { return x.a != x.b }),
		keepsSCC("s_pack_hl_b32_b16 d, a, b", func(x item) uint64 { return u32(x.a)>>16 | x.b<<16 }),
		keepsSCC("s_mulk_i32 d, 0xfffd", func(x item) uint64 { return -(3 * x.d) }),
		keepsSCC("s_cmovk_i32 d, 0x8000", func(x item) uint64 { return [2]uint64{x.d, 0xffff8000}[x.carry()] }),
		keepsSCC("s_flbit_i32 d, a", func(x item) uint64 { return firstBit(x.a, 32, true, ^x.a>>31&1) }),
		keepsSCC("s_flbit_i32_i64 d, A", func(x item) uint64 { return firstBit(x.a, 64, true, ^x.a>>63) }),
		keepsSCC("s_pack_ll_b32_b16 d, a, b", func(x item) uint64 { return x.a&0xffff | x.b<<16 }),
		keepsSCC("s_pack_lh_b32_b16 d, a, b", func(x item) uint64 { return x.a&0xffff | x.b&^0xffff }),
		keepsSCC("s_pack_hh_b32_b16 d, a, b", func(x item) uint64 { return u32(x.a)>>16 | x.b&^0xffff }),
		keepsSCC("s_bitreplicate_b64_b32 D, a", func(x item) uint64 {
			return bitwise(64, func(i int) bool { return x.a>>(i/2)&1 == 1 })
		}),
		setsSCC("s_abs_i32 d, a", func(x item) uint64 { return uint64(max(s32(x.a), -s32(x.a))) }),
		setsSCC("s_absdiff_i32 d, a, b", func(x item) uint64 { return uint64(max(s32(x.a-x.b), -s32(x.a-x.b))) }),

		keepsSCC("s_mov_b64 D, 0x80000000", func(item) uint64 { return 0x80000000 }),
		keepsSCC("s_mov_b64 D, -2.0", func(item) uint64 { return 0xc000 << 48 }),
		keepsSCC("s_mov_b64 null, A; s_mov_b64 D, null", func(item) uint64 { return 0 }),
		keepsSCC("s_mov_b32 d, src_scc", item.carry),
		exact("s_mov_b64 vcc, 0; s_mov_b32 vcc_lo, a; s_mov_b32 d, src_vccz",
			func(x item) uint64 { return bit(u32(x.a) == 0) }),
		exact("s_getreg_b32 d, hwreg(HW_REG_STATUS, 0, 1)", item.carry).except(gfx1201),
		exact("s_getreg_b32 d, hwreg(HW_REG_SH_MEM_BASES, 16, 16); s_mov_b64 A, src_shared_base; s_lshl_b32 d, d, 16; "+
			"s_xor_b32 d, d, s3", func(item) uint64 { return 0 }),
		exact("s_setreg_b32 hwreg(HW_REG_MODE, 2, 4), a; s_getreg_b32 d, hwreg(HW_REG_MODE, 0, 10)",
			func(x item) uint64 { return replace(0x3f0, 2, 4, x.a) }).except(gfx1201),
		exact("s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), a; s_getreg_b32 d, hwreg(HW_REG_FLAT_SCR_LO, 4, 8)",
			func(x item) uint64 { return field(x.a, 4, 8) }).on(gfx1030),
		exact("s_mov_b64 FLAT_SCRATCH, A; s_mov_b64 D, FLAT_SCRATCH", justA).on(gfx90a),
		exact("s_mov_b32 m0, a; s_mov_b32 null, b; s_add_u32 d, m0, null", justA),

		exact("s_and_b32 m0, c, 3; s_movrels_b32 d, a", func(x item) uint64 { return x.word(x.c & 3) }),
		exact("s_and_b32 m0, c, 2; s_movrels_b64 D, A", func(x item) uint64 { return [2]uint64{x.a, x.b}[x.c>>1&1] }),
		exact("s_and_b32 m0, c, 1; s_movreld_b32 d, a; s_mov_b64 D, D",
			func(x item) uint64 { return replace(x.d, 32*int(x.carry()), 32, x.a) }),
		exact("s_and_b32 m0, c, 2; s_movreld_b64 C, A; s_mov_b64 D, D",
			func(x item) uint64 { return pick(x.c&2 == 0, x.d, x.a) }),
		exact("s_mov_b32 m0, 0x20001; s_movrelsd_2_b32 c, a", func(x item) uint64 { return x.a >> 32 }),
	}
	for n := 1; n <= 4; n++ {
		sum := func(x item) int64 { return int64(u32(x.a)<<n + u32(x.b)) }
		cases = append(cases, carried(fmt.Sprintf("s_lshl%d_add_u32 d, a, b", n), sum, false))
	}
	for letter, signed := range signs {
		of := func(v uint64) int64 { return element(v, 0, 32, signed) }
		for name, holds := range orderings {
			cases = append(cases,
				exact("s_cmp_"+name+"_"+letter+"32 a, b", unchanged).
					flagged(func(x item) bool { return holds(of(x.a), of(x.b)) }),
				exact("s_cmpk_"+name+"_"+letter+"32 a, 0xffff", unchanged).
					flagged(func(x item) bool { return holds(of(x.a), element(0xffff, 0, 16, signed)) }))
		}
		cases = append(cases,
			exact("s_min_"+letter+"32 d, a, b", func(x item) uint64 { return uint64(min(of(x.a), of(x.b))) }).
				flagged(func(x item) bool { return of(x.a) < of(x.b) }),
			exact("s_max_"+letter+"32 d, a, b", func(x item) uint64 { return uint64(max(of(x.a), of(x.b))) }))
	}
	return append(append(cases, scalarCasesOfWidth(32)...), scalarCasesOfWidth(64)...)
}

// word returns one of the registers that hold a, b and c.
func (x item) word(i uint64) uint64 { return u32([3]uint64{x.a, x.b, x.c}[i/2] >> (32 * (i % 2))) }
