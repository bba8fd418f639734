package semantics

import (
	"fmt"
	"math/bits"
	"strings"
	"testing"
)

// pulled is the a of another lane, or zero if that is inactive.
func pulled(from func(x item) int) model {
	return func(x item) uint64 {
		other := x.at(from(x))
		return other.a * bit(other.active)
	}
}

func dppCases() (cases []directed) {
	for control, source := range map[string]func(inRow int) int{
		"quad_perm:[2,0,3,3]": func(i int) int { return i&^3 + []int{2, 0, 3, 3}[i%4] },
		"row_shl:3":           func(i int) int { return i + 3 },
		"row_shr:5":           func(i int) int { return i - 5 },
		"row_ror:1":           func(i int) int { return (i + 15) % 16 },
		"row_mirror":          func(i int) int { return 15 - i },
		"row_half_mirror":     func(i int) int { return i/8*8 + 7 - i%8 },
		"row_share:9":         func(int) int { return 9 },
		"row_xmask:6":         func(i int) int { return i ^ 6 },
	} {
		for _, options := range []struct{ rows, banks, zero, inactive int }{{15, 15, 0, 0}, {6, 11, 1, 0}, {13, 7, 0, 1}} {
			text := fmt.Sprintf("v_sub_nc_u32 d, a, b %s row_mask:%d bank_mask:%d%s fi:%d",
				control, options.rows, options.banks, strings.Repeat(" bound_ctrl:1", options.zero), options.inactive)
			cases = append(cases, exact(text, func(x item) uint64 {
				from := source(x.lane % 16)
				other := x.at(x.lane&^15 + from&15)
				switch {
				case options.rows>>(x.lane/16)&1 == 0 || options.banks>>(x.lane%16/4)&1 == 0:
					return x.d
				case from >= 0 && from < 16 && (other.active || options.inactive == 1):
					return other.a - x.b
				case options.zero == 1:
					return -x.b
				}
				return x.d
			}))
		}
	}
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
	for lane := range x.wave {
		if x.at(lane).active {
			return x.at(lane)
		}
	}
	return x.at(0)
}

func TestLaneInstructions(t *testing.T) {
	named := func(x item) int { return x.lane&32 + int(u32(x.b)+8)/4%32 }
	swizzle := func(pattern string, from func(lane int) int) directed {
		return exact("ds_swizzle_b32 d, a offset:swizzle("+pattern+")",
			pulled(func(x item) int { return x.lane&32 + from(x.lane%32) }))
	}
	index := func(x item) uint64 { return x.firstActive().c & 3 }
	const setIndex = "v_readfirstlane_b32 s32, c; s_and_b32 m0, s32, 3; "
	cases := []directed{
		exact("ds_bpermute_b32 d, b, a offset:8", pulled(named)),
		exact("ds_permute_b32 d, b, a offset:8", func(x item) (got uint64) {
			for lane := range x.wave {
				if other := x.at(lane); other.active && named(other) == x.lane {
					got = other.a
				}
			}
			return got
		}),
		swizzle("QUAD_PERM,1,3,0,0", func(lane int) int { return lane&^3 + []int{1, 3, 0, 0}[lane%4] }),
		swizzle("SWAP,16", func(lane int) int { return (lane + 16) % 32 }),
		swizzle("REVERSE,8", func(lane int) int { return lane/8*8 + 7 - lane%8 }),
		swizzle("BROADCAST,4,2", func(lane int) int { return lane/4*4 + 2 }),
		swizzle("ROTATE,0,3", func(lane int) int { return (lane + 3) % 32 }),
		swizzle("FFT,16", func(lane int) int { return lane&16 + int(bits.Reverse8(uint8(lane))>>4) }),

		exact("v_mbcnt_lo_u32_b32 d, a, c; v_mbcnt_hi_u32_b32 d, v3, d",
			func(x item) uint64 { return uint64(bits.OnesCount64(field(x.a, 0, x.lane))) + x.c }),
		exact("v_readfirstlane_b32 s32, a; v_mov_b32 d, s32", func(x item) uint64 { return x.firstActive().a }),
		exact("v_readfirstlane_b32 s32, b; v_readlane_b32 s33, a, s32; v_mov_b32 d, s33",
			func(x item) uint64 { return x.at(int(u32(x.firstActive().b)) % len(x.wave)).a }),
		exact("v_writelane_b32 a, 9, 37; v_mov_b32 d, a",
			func(x item) uint64 { return [2]uint64{x.a, 9}[bit(x.lane == 37%len(x.wave))] }),

		exact(setIndex+"v_movrels_b32 d, a", func(x item) uint64 { return x.word(index(x)) }),
		exact(setIndex+"v_movreld_b32 a, c; v_mov_b32 d, b",
			func(x item) uint64 { return [2]uint64{x.b, x.c}[bit(index(x) == 2)] }),
		exact("s_mov_b32 m0, 2; v_movrelsd_b32 c, a", func(x item) uint64 { return x.b }),
		exact("s_mov_b32 m0, 0x20001; v_movrelsd_2_b32 c, a", func(x item) uint64 { return x.a >> 32 }),
		exact("s_mov_b32 m0, 0x20001; v_swaprel_b32 c, a; v_mov_b32 e, v3", func(x item) uint64 { return x.a >> 32 }).
			and(func(x item) uint64 { return u32(x.d) }),
		exact("s_mov_b32 m0, 1000; v_movreld_b32 a, b; v_movrels_b32 d, a", func(x item) uint64 { return uint64(x.lane) }),
	}
	// The same in a loop, which ends after one round. There the registers live elsewhere.
	for _, c := range cases {
		if strings.Contains(c.text, "rel") {
			c.text = "s_lshr_b32 s34, s6, 20; 1:; " + c.text + "; s_cmp_eq_u32 s34, 1; s_cbranch_scc1 1b"
			cases = append(cases, c)
		}
	}
	runDirected(t, append(append(cases, dppCases()...), rowPermutationCases()...))
}
