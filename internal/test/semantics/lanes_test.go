package semantics

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
)

// pulled is the a of another lane, or zero if that is inactive.
func pulled(from func(x item) int) model {
	return func(x item) uint64 {
		other := x.at(from(x))
		return other.a * bit(other.active)
	}
}

const noLane = -1

// inRow makes a choice within a row of 16 lanes into one within the wave.
func inRow(from func(i int) int) func(lane int) int {
	return func(lane int) int {
		if i := from(lane % 16); i >= 0 && i < 16 {
			return lane&^15 + i
		}
		return noLane
	}
}

var dppControls = []struct {
	text string
	on   processors
	from func(lane int) int
}{
	{"quad_perm:[2,0,3,3]", 0, func(i int) int { return i&^3 + []int{2, 0, 3, 3}[i%4] }},
	{"row_shl:3", 0, inRow(func(i int) int { return i + 3 })},
	{"row_shr:5", 0, inRow(func(i int) int { return i - 5 })},
	{"row_ror:1", 0, inRow(func(i int) int { return (i + 15) % 16 })},
	{"row_mirror", 0, inRow(func(i int) int { return 15 - i })},
	{"row_half_mirror", 0, func(i int) int { return i/8*8 + 7 - i%8 }},
	{"row_share:9", rdna, inRow(func(int) int { return 9 })},
	{"row_xmask:6", rdna, func(i int) int { return i ^ 6 }},
	{"row_newbcast:9", cdna, inRow(func(int) int { return 9 })},
	{"wave_shl:1", cdna, func(i int) int { return i + 1 }},
	{"wave_shr:1", cdna, func(i int) int { return i - 1 }},
	{"wave_rol:1", cdna, func(i int) int { return (i + 1) % 64 }},
	{"wave_ror:1", cdna, func(i int) int { return (i + 63) % 64 }},
	{"row_bcast:15", cdna, func(i int) int { return i&^15 - 1 }},
	{"row_bcast:31", cdna, func(i int) int { return i&^31 - 1 }},
}

type dppOptions struct{ rows, banks, zero, inactive int }

// withDPP takes the first source of a case from another lane. The source must be a.
func (c directed) withDPP(control string, from func(lane int) int, o dppOptions) directed {
	c.text += fmt.Sprintf(" %s row_mask:%d bank_mask:%d", control, o.rows, o.banks) +
		strings.Repeat(" bound_ctrl:1", o.zero) + strings.Repeat(" fi:1", o.inactive)
	plain := c.want
	c.want = func(x item) uint64 {
		switch lane := from(x.lane); {
		case o.rows>>(x.lane/16)&1 == 0 || o.banks>>(x.lane%16/4)&1 == 0:
			return x.d
		case lane >= 0 && lane < x.lanes && (x.at(lane).active || o.inactive == 1):
			x.a = x.at(lane).a
		case o.zero == 1:
			x.a = 0
		default:
			return x.d
		}
		return plain(x)
	}
	return c
}

func dppCases() (cases []directed) {
	difference := exact("v_sub_nc_u32 d, a, b", func(x item) uint64 { return x.a - x.b })
	for _, control := range dppControls {
		for _, options := range []dppOptions{{15, 15, 0, 0}, {6, 11, 1, 0}, {13, 7, 1, 0}, {13, 7, 0, 1}} {
			if options.inactive == 0 || control.on != cdna {
				cases = append(cases, difference.withDPP(control.text, control.from, options).on(control.on))
			}
		}
	}
	shifted := func(c directed) directed { return c.withDPP("row_shr:5", dppControls[2].from, dppOptions{14, 7, 0, 0}) }
	shared := func(c directed) directed {
		return c.withDPP("row_newbcast:3", inRow(func(int) int { return 3 }), dppOptions{13, 15, 0, 0})
	}
	fma := func(f format) model {
		return func(x item) uint64 { return f.fma(f.value(x.a), f.value(x.b), f.value(x.d), nearest) }
	}
	cases = slices.Concat(cases,
		[]directed{
			shifted(single.computes("v_mul_f32 d, -|a|, b", func(a, b, _ float64) float64 { return -math.Abs(a) * b })),
			shifted(exact("v_add_co_ci_u32 d, VCC, a, b, VCC", func(x item) uint64 { return x.a + x.b + x.carry() })),
			shifted(single.gives("v_fmac_f32 d, a, b", singles, fma(single))),
		},
		only(cdna,
			shared(exact("v_mov_b64 D, A", justA)), shared(double.gives("v_fmac_f64 D, A, B", doubles, fma(double))),
			shared(double.computes("v_ceil_f64 d, -a", func(a, _, _ float64) float64 { return math.Ceil(-a) }))),
		only(gfx1100,
			shifted(exact("v_add3_u32_e64_dpp d, a, b, c", func(x item) uint64 { return x.a + x.b + x.c })),
			shifted(single.computes("v_add_f32_e64_dpp d, -a, |b| clamp",
				func(a, b, _ float64) float64 { return unit(math.Abs(b) - a) })),
			shifted(single.gives("v_fma_mix_f32_e64_dpp d, a, b, c op_sel:[1,0,0] op_sel_hi:[1,1,0]", halfPairs,
				func(x item) uint64 {
					return single.fma(half.value(x.a>>16), half.value(x.b), single.value(x.c), nearest)
				})),
			exact("v_xad_u32_e64_dpp d, a, b, c dpp8:[1,0,3,2,5,4,7,6] fi:1",
				func(x item) uint64 { return (x.at(x.lane^1).a ^ x.b) + x.c }),
			exact("v_cmp_lt_u32 VCC, a, b row_xmask:3 fi:1", unchanged).
				flagged(func(x item) bool { return u32(x.at(x.lane^3).a) < u32(x.b) }),
			exact("v_cmpx_lt_u32_e64_dpp a, b dpp8:[1,0,3,2,5,4,7,6] fi:1; v_mov_b32 d, 1",
				func(x item) uint64 { return pick(u32(x.at(x.lane^1).a) < u32(x.b), 1, x.d) }),
			exact("v_add_co_u32_e64_dpp d, VCC, a, b row_xmask:3 fi:1", func(x item) uint64 { return x.at(x.lane^3).a + x.b }).
				flagged(func(x item) bool { return (u32(x.at(x.lane^3).a)+u32(x.b))>>32 != 0 })))
	ofEight := func(x item) int { return x.lane&^7 + []int{7, 0, 0, 5, 2, 6, 1, 3}[x.lane%8] }
	return append(cases,
		exact("v_mov_b32 d, a dpp8:[7,0,0,5,2,6,1,3]", pulled(ofEight)),
		exact("v_mov_b32 d, a dpp8:[7,0,0,5,2,6,1,3] fi:1", func(x item) uint64 { return x.at(ofEight(x)).a }),
		exact("v_cndmask_b32 d, -a, |b|, VCC row_xmask:1 fi:1", func(x item) uint64 {
			return [2]uint64{x.at(x.lane^1).a ^ 1<<31, x.b &^ (1 << 31)}[x.carry()]
		}),
		// The source is written under EXEC and read in all lanes.
		exact("v_mov_b32 a, 7; v_mov_b32 d, a row_xmask:1 fi:1", func(x item) uint64 {
			return [2]uint64{x.at(x.lane ^ 1).a, 7}[bit(x.at(x.lane^1).active)]
		}))
}

func rowPermutationCases() (cases []directed) {
	const selectors = 0x05af3c71_e2d9486b
	for name, across := range map[string]int{"v_permlane16_b32": 0, "v_permlanex16_b32": 16} {
		for options := range 3 {
			text := fmt.Sprintf("s_mov_b32 s32, %#x; s_mov_b32 s33, %#x; %s d, a, s32, s33 op_sel:[%d,%d]",
				selectors&0xffffffff, selectors>>32, name, options&1, options>>1)
			cases = append(cases, exact(text, func(x item) uint64 {
				if other := x.at(x.lane&^15 ^ across + int(field(selectors, x.lane%16*4, 4))); other.active || options == 1 {
					return other.a
				}
				return x.d * bit(options == 0)
			}))
		}
	}
	return cases
}

func (x item) firstActive() item {
	for lane := range x.lanes {
		if x.at(lane).active {
			return x.at(lane)
		}
	}
	return x.at(0)
}

func laneCases() []directed {
	// Before RDNA 4, RDNA permutes within 32 lanes, whatever the size of the wave.
	permutations := func(on, except processors, span int) []directed {
		named := func(x item) int { return x.lane/span*span + int(u32(x.b)+8)/4%min(span, x.lanes) }
		return only(on,
			exact("ds_bpermute_b32 d, b, a offset:8", pulled(named)).except(except),
			exact("ds_permute_b32 d, b, a offset:8", func(x item) (got uint64) {
				for lane := range x.lanes {
					if other := x.at(lane); other.active && named(other) == x.lane {
						got = other.a
					}
				}
				return got
			}).except(except))
	}
	swizzle := func(pattern string, from func(lane int) int) directed {
		return exact("ds_swizzle_b32 d, a offset:swizzle("+pattern+")",
			pulled(func(x item) int { return x.lane&32 + from(x.lane%32) }))
	}
	index := func(x item) uint64 { return x.firstActive().c & 3 }
	const (
		setIndex = "v_readfirstlane_b32 s32, c; s_and_b32 m0, s32, 3; "
		indexOn  = "v_readfirstlane_b32 s32, c; s_and_b32 s32, s32, 3; s_set_gpr_idx_on s32, "
	)
	cases := []directed{
		swizzle("QUAD_PERM,1,3,0,0", func(lane int) int { return lane&^3 + []int{1, 3, 0, 0}[lane%4] }),
		swizzle("SWAP,16", func(lane int) int { return (lane + 16) % 32 }),
		swizzle("REVERSE,8", func(lane int) int { return lane/8*8 + 7 - lane%8 }),
		swizzle("BROADCAST,4,2", func(lane int) int { return lane/4*4 + 2 }),
		swizzle("ROTATE,0,3", func(lane int) int { return (lane + 3) % 32 }),
		swizzle("ROTATE,1,3", func(lane int) int { return (lane + 29) % 32 }),
		swizzle("FFT,16", func(lane int) int { return lane&16 + int(bits.Reverse8(uint8(lane))>>4) }),

		exact("v_mbcnt_lo_u32_b32 d, a, c; v_mbcnt_hi_u32_b32 d, v3, d",
			func(x item) uint64 { return uint64(bits.OnesCount64(field(x.a, 0, x.lane))) + x.c }),
		exact("v_readfirstlane_b32 s32, a; v_mov_b32 d, s32", func(x item) uint64 { return x.firstActive().a }),
		exact("v_readfirstlane_b32 s32, b; v_readlane_b32 s33, a, s32; v_mov_b32 d, s33",
			func(x item) uint64 { return x.at(int(u32(x.firstActive().b)) % x.lanes).a }),
		exact("v_writelane_b32 a, 9, 37; v_mov_b32 d, a",
			func(x item) uint64 { return [2]uint64{x.a, 9}[bit(x.lane == 37%x.lanes)] }),

		exact(setIndex+"v_movrels_b32 d, a", func(x item) uint64 { return x.word(index(x)) }),
		exact(setIndex+"v_movreld_b32 a, c; v_mov_b32 d, b",
			func(x item) uint64 { return [2]uint64{x.b, x.c}[bit(index(x) == 2)] }),
		exact("s_mov_b32 m0, 2; v_movrelsd_b32 c, a", func(x item) uint64 { return x.b }),
		exact("s_mov_b32 m0, 0x20001; v_movrelsd_2_b32 c, a", func(x item) uint64 { return x.a >> 32 }),
		exact("s_mov_b32 m0, 0x20001; v_swaprel_b32 c, a; v_mov_b32 e, v3", func(x item) uint64 { return x.a >> 32 }).
			and(func(x item) uint64 { return u32(x.d) }),
		exact("s_mov_b32 m0, 1000; v_movreld_b32 a, b; v_movrels_b32 d, a", func(x item) uint64 { return uint64(x.lane) }),

		exact(indexOn+"gpr_idx(SRC0); v_mov_b32 d, a; s_set_gpr_idx_off; v_mov_b32 e, a",
			func(x item) uint64 { return x.word(index(x)) }).and(func(x item) uint64 { return u32(x.a) }),
		exact(indexOn+"gpr_idx(DST); v_mov_b32 a, c; s_set_gpr_idx_off; v_mov_b32 d, b",
			func(x item) uint64 { return pick(index(x) == 2, x.c, x.b) }),
		exact(indexOn+"gpr_idx(SRC1,SRC2); v_mad_u32_u24 d, a, a, b; s_set_gpr_idx_off",
			func(x item) uint64 { return field(x.a, 0, 24)*field(x.word(index(x)), 0, 24) + x.word(index(x)+2) }),
		exact("s_set_gpr_idx_on 1, gpr_idx(SRC0); s_set_gpr_idx_idx 2; v_mov_b32 d, a; s_set_gpr_idx_off", justB),
		exact("s_set_gpr_idx_on 2, gpr_idx(SRC0); s_set_gpr_idx_mode gpr_idx(DST); v_mov_b32 c, a; s_set_gpr_idx_off", justA),
		exact("s_set_gpr_idx_on 1, gpr_idx(SRC0); s_mov_b32 m0, 0x8002; v_mov_b32 c, a; s_set_gpr_idx_off", justA),
		exact("s_set_gpr_idx_on 2, gpr_idx(SRC0); s_bitcmp1_b32 s21, 0; s_cbranch_scc1 2f; v_mov_b32 d, a; 2:; "+
			"v_mov_b32 e, b; s_set_gpr_idx_off", func(x item) uint64 { return pick(x.first/64%2 == 1, x.d, x.b) }).
			and(func(x item) uint64 { return u32(x.c) }),
		exact("s_mov_b32 m0, -1; s_set_gpr_idx_on 2, gpr_idx(SRC1); s_set_gpr_idx_off; v_mov_b32 d, m0",
			func(item) uint64 { return 0xffff2f02 }),

		exact("v_permlane64_b32 d, a", func(x item) uint64 {
			return pick(x.lanes == 64, x.at((x.lane+32)%x.lanes).a, x.d)
		}),
	}
	// The same in a loop, which ends after one round. There the registers live elsewhere.
	for _, c := range cases {
		if strings.Contains(c.text, "rel") || strings.Contains(c.text, "idx") {
			c.text = "s_lshr_b32 s34, s21, 20; 1:; " + c.text + "; s_cmp_eq_u32 s34, 1; s_cbranch_scc1 1b"
			cases = append(cases, c)
		}
	}
	return slices.Concat(cases, dppCases(), rowPermutationCases(),
		permutations(rdna, gfx1201, 32), permutations(cdna|gfx1201, 0, 64))
}
