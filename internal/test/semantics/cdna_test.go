package semantics

import (
	"fmt"
	"math"
	"slices"
)

// unfusedCases are the multiply-adds that round twice, and flush denormals in every mode.
func (f format) unfusedCases() []directed {
	mad := func(a, b, c float64) float64 {
		product := f.value(f.flushedFMA(f.flush(a), f.flush(b), zeroLike(a)*zeroLike(b), nearest))
		return f.flush(f.rounded(product + f.flush(c)))
	}
	constant := fmt.Sprintf("%#x", f.bits(3.25))
	return []directed{
		f.computes("v_mad_# d, a, -b, c", func(a, b, c float64) float64 { return mad(a, -b, c) }),
		f.computes("v_madak_# d, a, b, "+constant, func(a, b, _ float64) float64 { return mad(a, b, 3.25) }),
		f.computes("v_madmk_# d, a, "+constant+", b", func(a, b, _ float64) float64 { return mad(a, 3.25, b) }),
		f.gives(f.text("v_mac_# d, a, b"), f.source,
			func(x item) uint64 { return f.bits(mad(f.value(x.a), f.value(x.b), f.value(x.d))) }),
		// For singles, legacy means that zero times anything is zero. For halves it is the way to write the result.
		f.computes("v_mad_legacy_# d, a, b, c", func(a, b, c float64) float64 {
			if f.width == 32 && (f.flush(a) == 0 || f.flush(b) == 0) {
				a, b = 0, 0
			}
			return mad(a, b, c)
		}),
	}
}

func packedSingleCases() []directed {
	type words = [4]float64
	rounded := func(l, h float64) (uint64, uint64) { return single.bits(l), single.bits(h) }
	scalars := fmt.Sprintf("s_mov_b32 s32, %#x; s_mov_b32 s33, %#x; ", single.bits(3), single.bits(-7))
	cases := []directed{
		single.packed("v_pk_add_f32 D, A, B", func(l, h words) (uint64, uint64) { return rounded(l[0]+l[1], h[0]+h[1]) }),
		single.packed("v_pk_mul_f32 D, A, B", func(l, h words) (uint64, uint64) { return rounded(l[0]*l[1], h[0]*h[1]) }),
		single.packed("v_pk_fma_f32 D, A, B, C", func(l, h words) (uint64, uint64) {
			return single.fma(l[0], l[1], l[2], nearest), single.fma(h[0], h[1], h[2], nearest)
		}),
		single.packed("v_pk_fma_f32 D, A, B, C op_sel:[1,0,1] op_sel_hi:[0,1,0] neg_lo:[0,1,0] neg_hi:[0,0,1]",
			func(l, h words) (uint64, uint64) {
				return single.fma(h[0], -l[1], h[2], nearest), single.fma(l[0], h[1], -l[2], nearest)
			}),
		single.packed("s_round_mode 1; v_pk_add_f32 D, A, B", func(l, h words) (uint64, uint64) {
			return single.fma(l[0], 1, l[1], up), single.fma(h[0], 1, h[1], up)
		}),
		single.packed("s_denorm_mode 12; v_pk_add_f32 D, A, B", func(l, h words) (uint64, uint64) {
			sum := func(v words) float64 { return single.flush(single.flush(v[0]) + single.flush(v[1])) }
			return rounded(sum(l), sum(h))
		}),
		single.packed("v_pk_mul_f32 D, A, B clamp",
			func(l, h words) (uint64, uint64) { return rounded(unit(l[0]*l[1]), unit(h[0]*h[1])) }),
		// Both words are read before either is written.
		single.packed("v_pk_add_f32 A, A, B op_sel:[1,0] op_sel_hi:[0,1]; v_lshlrev_b64 D, 0, A",
			func(l, h words) (uint64, uint64) { return rounded(h[0]+l[1], l[0]+h[1]) }),

		single.packed("v_pk_mul_f32 D, A, 4.0 op_sel_hi:[1,0]",
			func(l, h words) (uint64, uint64) { return rounded(4*l[0], 4*h[0]) }),
		single.packed("v_pk_add_f32 D, A, 0 neg_lo:[1,1] neg_hi:[1,1]",
			func(l, h words) (uint64, uint64) { return rounded(-l[0], -h[0]) }),
		single.packed(scalars+"v_pk_mul_f32 D, A, s[32:33]",
			func(l, h words) (uint64, uint64) { return rounded(3*l[0], -7*h[0]) }),
		single.packed(scalars+"v_pk_mul_f32 D, s[32:33], A op_sel:[1,0] op_sel_hi:[0,1]",
			func(l, h words) (uint64, uint64) { return rounded(-7*l[0], 3*h[0]) }),

		exact("s_mov_b32 s32, 5; s_mov_b32 s33, 6; v_pk_mov_b32 D, s[32:33], s[32:33] op_sel:[0,1]",
			func(item) uint64 { return 6<<32 | 5 }),
		exact("v_pk_mov_b32 D, -1, -1", func(item) uint64 { return math.MaxUint64 }),
		exact("v_pk_mov_b32 D, 1.0, 7", func(item) uint64 { return 7<<32 | single.bits(1) }),
		exact("v_pk_mov_b32 D, D, D op_sel:[1,0]", func(x item) uint64 { return x.d>>32 | x.d<<32 }),
	}
	for i := range 4 {
		cases = append(cases, exact(fmt.Sprintf("v_pk_mov_b32 D, A, B op_sel:[%d,%d]", i%2, i/2),
			func(x item) uint64 { return field(x.a, i%2*32, 32) | field(x.b, i/2*32, 32)<<32 }))
	}
	return cases
}

func accumulatorCases() []directed {
	const (
		fill  = "v_accvgpr_write_b32 acc8, a; v_accvgpr_write_b32 acc9, v3; "
		fetch = "; v_accvgpr_read_b32 v8, acc2; v_accvgpr_read_b32 v9, acc3"
	)
	lowA := func(x item) uint64 { return u32(x.a) }
	cases := []directed{
		// They are not the vector registers of the same numbers.
		exact("v_accvgpr_write_b32 acc8, a; v_accvgpr_write_b32 acc2, b; v_accvgpr_mov_b32 acc23, acc8; "+
			"v_accvgpr_read_b32 e, acc23", unchanged).and(lowA),
		exact("v_accvgpr_write_b32 acc2, -2.0; v_accvgpr_write_b32 acc3, s18"+fetch,
			func(item) uint64 { return 4<<32 | single.bits(-2) }),
		// Only active lanes are written.
		exact("v_accvgpr_write_b32 acc0, a; s_and_saveexec_b64 MASK, VCC; v_accvgpr_write_b32 acc0, b; "+
			"s_mov_b64 exec, MASK; v_accvgpr_read_b32 d, acc0", func(x item) uint64 { return pick(x.carry() == 1, x.b, x.a) }),
		exact(fill+"ds_write_b64 v14, acc[8:9]; ds_read2_b32 acc[2:3], v14 offset1:1"+fetch, justA),
		exact(fill+"ds_write2_b32 v14, acc8, acc9 offset1:1; ds_add_rtn_u64 acc[2:3], v14, acc[8:9]; "+
			"ds_read_b64 E, v14"+fetch, justA).and(func(x item) uint64 { return 2 * x.a }),
		exact(fill+keepA+"global_atomic_add_x2 acc[2:3], v[12:13], acc[8:9], off glc; global_load_dwordx2 E, v[12:13], off"+
			fetch, justA).and(func(x item) uint64 { return 2 * x.a }),
	}
	for _, access := range spaces {
		cases = append(cases,
			exact(fill+access("store_dwordx2", "", "acc[8:9]")+"; "+access("load_dwordx2", "D", ""), justA),
			exact(access("store_dwordx2", "", "A")+"; "+access("load_dwordx2", "acc[2:3]", "")+fetch, justA))
	}
	return cases
}

// cdnaCases are the arithmetic that only CDNA has.
func cdnaCases() []directed {
	return only(cdna, slices.Concat(half.unfusedCases(), single.unfusedCases(), packedSingleCases(), accumulatorCases(),
		[]directed{
			half.gives("v_fma_legacy_f16 d, a, b, c", halves,
				func(x item) uint64 { return half.fma(half.value(x.a), half.value(x.b), half.value(x.c), nearest) }),
			single.approximates("exp_legacy", math.Exp2),
			single.approximates("log_legacy", func(a float64) float64 { return math.Log(a) / math.Ln2 }),

			exact("v_mov_b64 D, A", justA),
			exact("v_mov_b64 D, -5", func(item) uint64 { return math.MaxUint64 - 4 }),
			exact("v_mov_b64 D, 0.5", func(item) uint64 { return double.bits(0.5) }),
			exact("v_mov_b64 D, 0x87654321", func(item) uint64 { return 0x87654321 }),
			exact("v_and_b32 b, 3, b; v_lshl_add_u64 D, A, b, C", func(x item) uint64 { return x.a<<(x.b&3) + x.c }),
			exact("v_lshl_add_u64 D, A, 4, -1", func(x item) uint64 { return x.a<<4 - 1 }),

			exact("v_add_u16_sdwa d, a, b dst_sel:WORD_0 dst_unused:UNUSED_PRESERVE src0_sel:WORD_1 src1_sel:BYTE_1",
				inLowHalf(func(x item) uint64 { return x.a>>16 + field(x.b, 8, 8) })),
			exact("v_sub_u16_sdwa d, a, b dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:WORD_1 src1_sel:DWORD",
				func(x item) uint64 { return (x.a>>16 - x.b) & 0xffff }),
			exact("v_add_co_u32_sdwa d, VCC, a, b src0_sel:DWORD src1_sel:WORD_1",
				func(x item) uint64 { return x.a + field(x.b, 16, 16) }).
				flagged(func(x item) bool { return (u32(x.a)+field(x.b, 16, 16))>>32 != 0 }),
			exact("v_cmpx_lt_u32_e64 MASK, a, b; s_mov_b64 exec, -1; v_cndmask_b32 e, 0, 1, MASK", unchanged).
				and(func(x item) uint64 { return bit(u32(x.a) < u32(x.b)) }),
		})...)
}
