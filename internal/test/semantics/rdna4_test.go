package semantics

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa"
)

// extremeCases are the two kinds of minimum and maximum of IEEE 754-2019. Go's own let a NaN win.
func (f format) extremeCases() (cases []directed) {
	type pick = func(a, b float64) float64
	least := func(a, b float64) float64 { return ignoringNaN(math.Min, a, b) }
	most := func(a, b float64) float64 { return ignoringNaN(math.Max, a, b) }
	minimum, maximum := func(a, b float64) float64 { return min(a, b) }, func(a, b float64) float64 { return max(a, b) }
	for name, g := range map[string]pick{"min_num": least, "max_num": most, "minimum": minimum, "maximum": maximum} {
		plain := func(a, b, _ float64) float64 { return g(a, b) }
		cases = append(cases, f.computes("v_"+name+"_# d, a, b", plain),
			f.inScalar(f.computes("s_"+name+"_# d, a, b", plain)),
			f.computes("s_denorm_mode 5; v_"+name+"_# d, a, b", plain),
			f.computes("s_denorm_mode 10; v_"+name+"_# d, -a, |b|",
				func(a, b, _ float64) float64 { return g(f.flush(-a), f.flush(math.Abs(b))) }))
		if f.width == 16 {
			cases = append(cases, half.packed("v_pk_"+name+"_f16 d, a, b neg_hi:[0,1]",
				func(l, h [4]float64) (uint64, uint64) { return half.bits(g(l[0], l[1])), half.bits(g(h[0], -h[1])) }))
		}
	}
	for name, g := range map[string][2]pick{
		"min3_num": {least, least}, "max3_num": {most, most}, "minmax_num": {least, most}, "maxmin_num": {most, least},
		"minimum3": {minimum, minimum}, "minimummaximum": {minimum, maximum},
		"maximum3": {maximum, maximum}, "maximumminimum": {maximum, minimum},
	} {
		cases = append(cases,
			f.computes("v_"+name+"_# d, a, b, c", func(a, b, c float64) float64 { return g[1](g[0](a, b), c) }))
	}
	// This is how compilers make a NaN quiet.
	quieting := f.gives(f.text("v_max_num_# d, a, a"), f.source,
		func(x item) uint64 { return x.a | bit(math.IsNaN(f.value(x.a)))<<(f.fraction-1) })
	quieting.same = func(got, want uint64) bool { return f.within(0)(got, want) && !f.signalling(got) }
	return existing(append(cases, quieting, f.computes("v_med3_num_# d, a, b, c", func(a, b, c float64) float64 {
		if math.IsNaN(a) || math.IsNaN(b) || math.IsNaN(c) {
			return least(least(a, b), c)
		}
		return max(min(a, b), min(max(a, b), c))
	})))
}

// pseudoScalarCases take no notice of EXEC.
func (f format) pseudoScalarCases() (cases []directed) {
	for name, g := range map[string]func(float64) float64{
		"exp": math.Exp2, "log": func(a float64) float64 { return math.Log(a) / math.Ln2 }, "sqrt": math.Sqrt,
		"rcp": func(a float64) float64 { return 1 / a }, "rsq": func(a float64) float64 { return 1 / math.Sqrt(a) },
	} {
		c := f.inScalar(f.approximates(name, func(a float64) float64 { return g(-a) }))
		c.text = "s_mov_b64 exec, 0; " + f.text("v_s_"+name+"_# d, -a")
		c.same = f.within(uint64(Bound(isa.Lookup(f.text("v_s_" + name + "_#")))))
		cases = append(cases, c)
	}
	return cases
}

func variablePermutationCases() (cases []directed) {
	for name, across := range map[string]int{"v_permlane16_var_b32": 0, "v_permlanex16_var_b32": 16} {
		for options := range 3 {
			cases = append(cases, exact(fmt.Sprintf("%s d, a, b op_sel:[%d,%d]", name, options&1, options>>1),
				func(x item) uint64 {
					if other := x.at(x.lane&^15 ^ across + int(x.b&15)); other.active || options == 1 {
						return other.a
					}
					return x.d * bit(options == 0)
				}))
		}
	}
	return append(cases,
		exact("ds_bpermute_fi_b32 d, b, a offset:8", func(x item) uint64 { return x.at(int(u32(x.b)+8) / 4 % x.lanes).a }))
}

// narrowScalarLoadCases load parts of a, at addresses that the hardware aligns.
func narrowScalarLoadCases() (cases []directed) {
	for prefix, address := range map[string]string{"s_": " d, s[22:23], ", "s_buffer_": " d, s[24:27], s19 offset:"} {
		for letter, signed := range signs {
			part := func(low, width int) model {
				return func(x item) uint64 { return uint64(element(x.a, low, width, signed)) }
			}
			cases = append(cases, exact(prefix+"load_"+letter+"8"+address+"67", part(24, 8)),
				exact(prefix+"load_"+letter+"16"+address+"71", part(48, 16)))
		}
		three := prefix + "load_b96" + strings.Replace(address, "d", "s[32:34]", 1)
		cases = append(cases, exact(three+"68; s_mov_b32 s35, s32; s_mov_b64 D, s[34:35]; s_xor_b32 d, d, s33",
			func(x item) uint64 { return x.a&^0xffffffff | u32(x.b>>32^x.b) }))
	}
	return append(cases,
		exact("s_add_u32 s26, s19, 66; s_buffer_load_u8 d, s[24:27], s19 offset:66; "+
			"s_buffer_load_u8 c, s[24:27], s19 offset:65; s_add_u32 d, d, c", func(x item) uint64 { return field(x.a, 8, 8) }))
}

// blockCases move the words that the lowest four bits of the first active c pick.
func blockCases() (cases []directed) {
	const picking = "v_readfirstlane_b32 s32, c; s_and_b32 m0, s32, 15; "
	add := func(text string, skipped func(x item) uint64) {
		pair := func(x item, first int, moved, others uint64) uint64 {
			picked := x.firstActive().c >> first
			mask := 0xffffffff * (picked&1 | picked&2<<31)
			return moved&mask | others&^mask
		}
		cases = append(cases, exact(picking+text, func(x item) uint64 { return pair(x, 0, x.a, skipped(x)) }).
			and(func(x item) uint64 { return pair(x, 2, x.b, 0) }))
	}
	for _, space := range []string{"global", "global, based", "scratch"} {
		access := spaces[space]
		add(access("store_dwordx4", "", "v[2:5]")+"; "+access("load_block", "v[8:39]", ""), unchanged)
		add(access("store_dwordx4", "", "v[8:11]")+"; "+access("store_block", "", "v[2:33]")+"; "+
			access("load_dwordx4", "v[8:11]", ""), unchanged)
	}
	// The first word replaces the address.
	cases = append(cases, exact("s_mov_b32 m0, 0x80000001; v_add_nc_u32 v16, 4, v15; "+
		"global_load_block v[16:47], v16, s[24:25] offset:-4; v_mov_b32 d, v47; s_mov_b32 m0, 0x11; v_mov_b32 v16, v15; "+
		"global_load_block v[16:47], v16, s[24:25] offset:64; v_add3_u32 d, d, v16, v20",
		func(x item) uint64 { return x.a + x.c }))
	for i := range cases {
		cases[i].vectors = 48
	}
	return cases
}

// tileCases give element i of lane l from element l mod 8 of some lane's address. Those lanes are as a public
// microbenchmark found them on a card, in waves of 32. AMD's manual and its emulator say what the rest of 64 get.
func tileCases() (cases []directed) {
	for width, from := range map[int]func(lane, i int) int{
		16: func(lane, i int) int { return lane/8*8 + i },
		8:  func(lane, i int) int { return lane/16*16 + lane/8%2*4 + i/4*8 + i%4 },
	} {
		for _, lanes := range []int{32, 64} {
			count, elements := width*8/lanes, 8*32/lanes
			pair := func(first int) model {
				return func(x item) (v uint64) {
					for i := first; i < min(elements, first+64/width); i++ {
						other, at := x.at(from(x.lane%32, x.lane/32*4+i)), x.lane%8*width
						v = replace(v, (i-first)*width, width, pick(at < 64, other.a, other.b)>>(at%64))
					}
					return v
				}
			}
			// The lanes that load nothing have no address.
			c := exact(fmt.Sprintf("s_mov_bW MASK, EXEC; s_mov_bW EXEC, -1; v_cmp_gt_u32 VCC, 32, v0; "+
				"v_cndmask_b32 v20, -1, v15, VCC; v_lshlrev_b64 v[16:17], 0, 0; v_lshlrev_b64 v[18:19], 0, 0; "+
				"global_load_tr_b%d %s, v20, s[24:25] offset:64; s_mov_bW EXEC, MASK; v_lshlrev_b64 D, 0, v[16:17]; "+
				"v_lshlrev_b64 E, 0, v[18:19]", 8*width, registers("v", 16, count)), pair(0)).and(pair(64 / width))
			c.lanes = lanes
			cases = append(cases, c)
		}
	}
	return cases
}

func rdna4MemoryCases() []directed {
	displaced := func(load string, offset int) directed {
		return exact(fmt.Sprintf("v_mov_b32 v16, %d; v_mad_i64_i32 v[16:17], MASK, v16, 1, v[12:13]; %s offset:%d",
			64-offset, load, offset), justA)
	}
	cases := []directed{
		displaced("global_load_dword d, v[16:17], off", -1<<23), displaced("global_load_dword d, v[16:17], off", 1<<23-4),
		displaced("flat_load_dword d, v[16:17]", -1<<23),
		exact("v_mov_b32 v16, -0x100000; scratch_store_dword v16, a, off offset:0x100008; "+
			"scratch_load_dword d, off, off offset:8", justA),
		exact("s_sub_u32 s24, s24, 0x7fffc0; s_subb_u32 s25, s25, 0; s_mov_b32 s26, -1; v_add_nc_u32 v16, 4, v15; "+
			"buffer_load_dword d, v16, s[24:27], null offen offset:0x7ffffc", justA),
		exact("global_load_dword d, v[12:13], off offset:64 th:TH_LOAD_BYPASS scope:SCOPE_SYS", justA),
		exact("s_load_dword d, s[22:23], 64 th:TH_LOAD_NT scope:SCOPE_DEV", justA),
		exact(keepA+"global_atomic_add d, v[12:13], b, off th:TH_ATOMIC_NT_RETURN scope:SCOPE_SE", justA),
	}
	for scale, factor := range []int{1, 4, 8, 32} {
		cases = append(cases, exact(fmt.Sprintf("s_or_b32 s25, s25, %#x; s_xor_b32 s27, s27, %#x; "+
			"v_lshrrev_b32 v16, 7, v15; buffer_load_dword d, v16, s[24:27], null idxen offset:64",
			128/factor<<16, 3<<28|scale<<18), justA))
	}
	return slices.Concat(cases, narrowScalarLoadCases(), blockCases(), tileCases())
}

// rdna4Cases are what came with gfx1200, apart from barriers, atomics, conversions and products.
func rdna4Cases() []directed {
	cases := []directed{
		keepsSCC("s_add_nc_u64 D, A, B", func(x item) uint64 { return x.a + x.b }),
		keepsSCC("s_sub_nc_u64 D, A, -3", func(x item) uint64 { return x.a + 3 }),
		keepsSCC("s_add_nc_u64 D, A, 0x80000000", func(x item) uint64 { return x.a + 1<<31 }),
		keepsSCC("s_mul_u64 D, A, B", func(x item) uint64 { return x.a * x.b }),

		exact("s_getreg_b32 d, hwreg(HW_REG_STATE_PRIV)", func(x item) uint64 { return x.carry() << 9 }),
		exact("s_mov_b64 vcc, 0; s_getreg_b32 d, hwreg(HW_REG_STATUS)",
			func(x item) uint64 { return 1<<10 | 1<<16 | bit(x.lanes == 64)<<29 }),
		exact("s_getreg_b32 d, hwreg(HW_REG_MODE)", func(item) uint64 { return 0x010000f0 }),
		exact("s_setreg_imm32_b32 hwreg(HW_REG_MODE), -1; s_getreg_b32 d, hwreg(HW_REG_MODE)",
			func(item) uint64 { return 0x098000ff }),
		exact("s_setreg_b32 hwreg(HW_REG_MODE, 6, 4), a; s_getreg_b32 d, hwreg(HW_REG_MODE, 0, 10)",
			func(x item) uint64 { return replace(0xf0, 6, 2, x.a) }),
		clock("s_getreg_b32 s32, hwreg(HW_REG_SHADER_CYCLES_HI); s_getreg_b32 d, hwreg(HW_REG_SHADER_CYCLES_LO); "+
			"s_getreg_b32 s9, hwreg(HW_REG_SHADER_CYCLES_HI); s_cmp_eq_u32 s9, s32; s_cselect_b32 d, d, 0; s_mov_b64 D, D",
			1, 64),
	}
	return only(gfx1201, slices.Concat(cases, half.extremeCases(), single.extremeCases(), double.extremeCases(),
		half.pseudoScalarCases(), single.pseudoScalarCases(), variablePermutationCases(), rdna4MemoryCases())...)
}
