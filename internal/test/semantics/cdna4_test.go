package semantics

import (
	"fmt"
	"math"
	"slices"
)

func truthTableCases() (cases []directed) {
	model := func(table uint64) model {
		return func(x item) (d uint64) {
			for i := range 32 {
				d |= table >> (field(x.a, i, 1)<<2 | field(x.b, i, 1)<<1 | field(x.c, i, 1)) & 1 << i
			}
			return d
		}
	}
	// The low byte of each result is its table, since those of the sources run through all entries.
	for first := 0; first < 256; first += 8 {
		text, want := "v_mov_b32 a, 0xf0; v_mov_b32 b, 0xcc; v_mov_b32 c, 0xaa", uint64(0)
		for i := range 8 {
			text += fmt.Sprintf("; v_bitop3_b32 v16, a, b, c bitop3:%d; v_lshlrev_b64 D, 8, D; v_and_b32 v16, 255, v16; "+
				"v_or_b32 d, d, v16", first+i)
			want = want<<8 | uint64(first+i)
		}
		cases = append(cases, exact(text, func(item) uint64 { return want }))
	}
	for _, table := range []uint64{0x1b, 0x6c, 0xe8} {
		cases = append(cases, exact(fmt.Sprint("v_bitop3_b32 d, a, b, c bitop3:", table), model(table)))
	}
	return append(cases, exact("v_bitop3_b16 d, a, b, c bitop3:0xca", inLowHalf(model(0xca))),
		exact("v_bitop3_b16 d, a, b, c bitop3:0x96 op_sel:[1,0,1,1]",
			func(x item) uint64 { return replace(x.d, 16, 16, x.a>>16^x.b^x.c>>16) }))
}

// rowSwapCases leave the first operand in d, and the second in e.
func rowSwapCases() (cases []directed) {
	for _, run := range []int{16, 32} {
		for flags, modifiers := range []string{"", " fi:1", " bound_ctrl:1"} {
			receives := func(odd bool, own, offered model) model {
				return func(x item) uint64 {
					switch other := x.at(x.lane ^ run); {
					case (x.lane&run != 0) != odd || !other.active && flags == 0:
						return u32(own(x))
					case other.active || flags == 1:
						return u32(offered(other))
					}
					return 0
				}
			}
			text := fmt.Sprintf("v_permlane%d_swap_b32 d, a%s; v_mov_b32 e, a", run, modifiers)
			cases = append(cases, exact(text, receives(true, unchanged, justA)).and(receives(false, justA, unchanged)))
		}
	}
	return cases
}

// transposingCases store the first words of each lane, and load them with all lanes active.
func transposingCases() (cases []directed) {
	for width, bits := range map[int]int{16: 64, 8: 64, 6: 96, 4: 64} {
		// The layouts are those of rocjitsu, AMD's emulator: the rows of a matrix of 16 columns fill 16 lanes in order.
		bitOf := func(x item, at int) uint64 {
			row, column := at/width, x.lane%16
			place := (16*row+column)*width + at%width
			from := x.at(x.lane&^15 + place/bits)
			return field([]uint64{from.a, from.b}[place%bits/64], place%bits%64, 1)
		}
		run := func(low, high int) model {
			return func(x item) (v uint64) {
				for at := low; at < high; at++ {
					v |= bitOf(x, at) << (at - low)
				}
				return v
			}
		}
		text := fmt.Sprintf("s_or_saveexec_b64 MASK, -1; v_mov_b32 v18, 0; ds_write_b%d v14, %s offset:32; "+
			"ds_read_b%[1]d_tr_b%[3]d %s, v14 offset:32; s_mov_b64 exec, MASK; v_mov_b64 D, v[16:17]; v_mov_b32 e, v18",
			bits, registers("v", 2, bits/32), width, registers("v", 16, bits/32))
		cases = append(cases, exact(text, run(0, 64)).and(run(64, bits)))
	}
	return cases
}

// wideSharedLoadCases load to the far end of the LDS, where each lane has 16 bytes, and a load of 12 leaves the last.
func wideSharedLoadCases() (cases []directed) {
	const base = 160<<10 - 64*16 - 8
	for _, load := range []string{
		"global_load_lds_dwordx%d v15, s[24:25] offset:8", "buffer_load_dwordx%d v15, s[24:27], 0 offen offset:8 lds",
	} {
		for words, last := range map[int]model{3: unchanged, 4: justB} {
			c := exact(fmt.Sprintf("s_mov_b32 m0, %d; v_add_nc_u32 v16, m0, v14; ds_write_b128 v16, v[6:9] offset:8; %s; %s; "+
				"ds_read_b128 v[8:11], v16 offset:8", base, spaces["global"]("store_dwordx4", "", "v[2:5]"),
				fmt.Sprintf(load, words)), justA).and(func(x item) uint64 { return replace(last(x), 0, 32, x.b) })
			c.shared = 160 << 10
			cases = append(cases, c)
		}
	}
	return cases
}

func minimumCases() (cases []directed) {
	// Go's, like those of IEEE 754-2019, let a NaN win and put -0 below +0.
	for name, f := range map[string]func(a, b, c float64) float64{
		"minimum3": func(a, b, c float64) float64 { return min(a, b, c) },
		"maximum3": func(a, b, c float64) float64 { return max(a, b, c) },
	} {
		cases = append(cases, single.computes("v_"+name+"_# d, a, b, c", f),
			single.computes(notIEEE+"s_denorm_mode 0; v_"+name+"_# d, -a, |b|, c",
				func(a, b, c float64) float64 { return single.flush(f(-a, math.Abs(b), c)) }),
			half.packed("v_pk_"+name+"_f16 d, a, b, c op_sel:[1,0,0] neg_hi:[0,1,0]", func(l, h [4]float64) (uint64, uint64) {
				return half.bits(f(h[0], l[1], l[2])), half.bits(f(h[0], -h[1], h[2]))
			}))
	}
	return cases
}

// cdna4Cases are the instructions that came with gfx950, apart from conversions and products.
func cdna4Cases() []directed {
	cases := slices.Concat(truthTableCases(), rowSwapCases(), transposingCases(), minimumCases(),
		only(gfx950, wideSharedLoadCases()...))
	for name, signed := range map[string]bool{"i8": true, "u8": false} {
		bytes := func(x item) uint64 {
			shifted := func(v uint64) uint64 { return clamp(int64(int32(v)>>(x.c&31)), 8, signed) }
			return replace(shifted(x.a), 8, 8, shifted(x.b))
		}
		cases = append(cases, exact("v_ashr_pk_"+name+"_i32 d, a, b, c", inLowHalf(bytes)),
			exact("v_ashr_pk_"+name+"_i32 d, a, b, c op_sel:[0,0,0,1]",
				func(x item) uint64 { return replace(x.d, 16, 16, bytes(x)) }))
	}
	return cases
}
