package semantics

import (
	"fmt"
	"strings"
)

func bufferCases() []directed {
	// withStride makes the descriptor one of elements, whose index in v16 is that of the lane's record.
	withStride := func(bytes int) string {
		return fmt.Sprintf("s_or_b32 s25, s25, %#x; s_and_b32 s27, s27, 0xcfffffff; v_lshrrev_b32 v16, 7, v15; ", bytes<<16)
	}
	byIndex := withStride(128)
	const ofWave = waveBase + "s_mov_b64 s[24:25], s[32:33]; "
	const noFormat = "s_and_b32 s27, s27, 0xfff80fff; "
	byLane := ofWave + byIndex + "s_and_b32 s27, s27, 0xfff87fff; s_bitset1_b32 s27, 23; "
	return append(formatCases(),
		// Buffers that end early. Each word is checked alone.
		exact("v_readlane_b32 s26, v15, 2; s_add_u32 s26, s26, 68; buffer_load_dwordx2 D, v15, s[24:27], 0 offen offset:64",
			func(x item) uint64 { return x.a*bit(x.lane < 2) + u32(x.a)*bit(x.lane == 2) }),
		exact("s_mov_b32 s26, 0; buffer_store_dword a, v15, s[24:27], 0 offen; global_load_dword d, v[12:13], off",
			func(item) uint64 { return 0 }),
		// The scalar offset counts too, and does not wrap. Tensile's kernels read the end of a matrix that way.
		exact("v_readlane_b32 s26, v15, 3; s_add_u32 s26, s26, 4; s_mov_b32 s36, 64; "+
			"buffer_load_dword d, v15, s[24:27], s36 offen", func(x item) uint64 { return x.a * bit(x.lane < 3) }),
		exact("s_mov_b32 s26, 60; s_mov_b32 s36, 64; buffer_load_dword d, v15, s[24:27], s36 offen",
			func(item) uint64 { return 0 }),
		exact(byIndex+"v_readlane_b32 s26, v15, 5; s_lshr_b32 s26, s26, 7; "+
			"buffer_load_dword d, v16, s[24:27], 0 idxen offset:64",
			func(x item) uint64 { return x.a * bit(x.lane < 5) }),
		exact(byIndex+"v_and_b32 v17, 64, b; buffer_load_dword d, v[16:17], s[24:27], 0 idxen offen offset:72",
			func(x item) uint64 { return x.b * bit(x.b&64 == 0) }).on(rdna),
		exact(waveBase+"s_mov_b32 s34, 76; s_mov_b32 s35, 0; s_buffer_load_dwordx4 s[36:39], s[32:35], 64; "+
			"v_mov_b32 d, s37; v_mov_b32 e, s38; v_mov_b32 v11, s39", func(x item) uint64 { return x.at(0).a >> 32 }).
			and(func(x item) uint64 { return u32(x.at(0).b) }),

		// Formats. That of the descriptor is one float.
		exact(keepA+"tbuffer_load_format_d16_xyzw D, v15, s[24:27], 0 format:[BUF_FMT_8_8_8_8_USCALED] offen",
			func(x item) (halves uint64) {
				for i := range 4 {
					halves |= half.bits(float64(field(x.a, 8*i, 8))) << (16 * i)
				}
				return halves
			}),
		single.gives(keepA+"tbuffer_load_format_x d, v15, s[24:27], 0 format:[BUF_FMT_16_FLOAT] offen", halves,
			func(x item) uint64 { return single.bits(half.value(x.a)) }),
		exact("buffer_store_format_x a, v15, s[24:27], 0 offen; global_load_dwordx2 D, v[12:13], off",
			func(x item) uint64 { return u32(x.a) }),
		exact(keepA+"tbuffer_load_format_xy D, v15, s[24:27], 0 format:[BUF_FMT_16_16_SINT] offen",
			func(x item) uint64 { return u32(uint64(int16(x.a))) | uint64(int16(x.a>>16))<<32 }),
		exact(keepA+"tbuffer_load_format_xyzw v[8:11], v15, s[24:27], 0 format:[BUF_FMT_2_10_10_10_UINT] offen",
			func(x item) uint64 { return field(x.a, 0, 10) | field(x.a, 10, 10)<<32 }).
			and(func(x item) uint64 { return field(x.a, 20, 10) | field(x.a, 30, 2)<<32 }),
		exact(keepA+"tbuffer_load_format_x d, v15, s[24:27], 0 format:[BUF_FMT_8_SNORM] offen",
			func(x item) uint64 { return single.bits(max(float64(int8(x.a))/127, -1)) }),
		exact(keepA+"buffer_load_format_xyzw v[16:19], v15, s[24:27], 0 offen; v_mov_b32 d, v16; "+
			"v_lshlrev_b64 E, 0, v[18:19]", justA).and(func(item) uint64 { return single.bits(1) << 32 }),
		directed{
			text: "v_mov_b32 v3, b; tbuffer_store_format_xy A, v15, s[24:27], 0 format:[BUF_FMT_8_8_UNORM] offen; " +
				"global_load_ubyte d, v[12:13], off offset:1",
			from: singles, want: func(x item) uint64 { return normalised(single.value(x.b), 0, 255) },
		},
		exact("tbuffer_store_format_d16_xy a, v15, s[24:27], 0 format:[BUF_FMT_32_32_SINT] offen; "+
			"global_load_dwordx2 D, v[12:13], off", func(x item) uint64 {
			return u32(uint64(int16(x.a))) | uint64(int16(x.a>>16))<<32
		}),

		// An element of a format moves whole or not at all.
		exact("v_readlane_b32 s26, v15, 2; s_add_u32 s26, s26, 68; "+
			"tbuffer_load_format_xy D, v15, s[24:27], 0 format:[BUF_FMT_32_32_UINT] offen offset:64",
			func(x item) uint64 { return x.a * bit(x.lane < 2) }),
		exact("v_readlane_b32 s26, v15, 2; s_add_u32 s26, s26, 4; s_mov_b32 s27, UINT2; "+
			"buffer_store_format_xy A, v15, s[24:27], 0 offen; global_load_dwordx2 D, v[12:13], off",
			func(x item) uint64 { return x.a * bit(x.lane < 2) }),
		// A descriptor with no format is unbound, even for instructions that need none.
		exact(noFormat+"buffer_load_dword d, v15, s[24:27], 0 offen offset:64", func(item) uint64 { return 0 }),
		exact(noFormat+"buffer_store_dwordx2 A, v15, s[24:27], 0 offen; global_load_dwordx2 D, v[12:13], off",
			func(item) uint64 { return 0 }),

		// CDNA checks no offset against the stride.
		exact(withStride(64)+"v_add_nc_u32 v16, v16, v16; buffer_load_dword d, v16, s[24:27], 0 idxen offset:72",
			justB).on(cdna),
		// Each lane adds its number to the index.
		exact(byLane+"buffer_load_dword d, off, s[24:27], 0 offset:64", justA),
		exact(byLane+"s_mov_b32 m0, 32; ds_write_addtid_b32 a offset:8; buffer_store_lds_dword s[24:27], 0 offset:8 lds; "+
			"global_load_dword d, v[12:13], off offset:8", justA),
		// On CDNA the data format then holds the top of the stride.
		exact(byIndex+"s_mov_b32 s27, 0x808000; "+firstLanes(3)+"buffer_load_dword d, off, s[24:27], 0 offset:64",
			func(x item) uint64 { return pick(x.lane < 3, x.all[129*(x.lane%3)].A, x.d) }).on(cdna),
		// The words of eight elements are interleaved.
		exact(ofWave+withStride(32)+"s_or_b32 s25, s25, SWIZZLE; "+firstLanes(6)+
			"buffer_load_dword d, v0, s[24:27], 0 idxen offset:8",
			func(x item) uint64 { return pick(x.lane < 6, x.at(0).word(uint64(x.lane%6)), x.d) }),
		// On RDNA 3 they can be interleaved four at a time.
		exact(ofWave+withStride(32)+"s_or_b32 s25, s25, 0xc0000000; v_cmpx_eq_u32 5, v0; "+
			"buffer_load_dword d, v0, s[24:27], 0 idxen offset:4",
			func(x item) uint64 { return pick(x.lane == 5, x.at(0).c>>32, x.d) }).on(gfx1100),
	)
}

// formatCases move up to four unsigned words between a lane's cell and whole registers or their halves.
func formatCases() (cases []directed) {
	const small = "v_and_b32 v2, 0x7fff7fff, v2; v_and_b32 v3, 0x7fff7fff, v3; "
	result := func(text string, words func(x item) [4]uint64) {
		cases = append(cases, exact(text, func(x item) uint64 { w := words(x); return u32(w[0]) | w[1]<<32 }).
			and(func(x item) uint64 { w := words(x); return u32(w[2]) | w[3]<<32 }))
	}
	const readCell = "; global_load_dwordx4 v[8:11], v[12:13], off"
	for n := 1; n <= 4; n++ {
		for prefix, format := range map[string]string{
			fmt.Sprintf("s_mov_b32 s27, UINT%d; buffer_", n): "",
			"tbuffer_": " format:[BUF_FMT_" + strings.Repeat("32_", n) + "UINT]",
		} {
			access := func(name, data string) string {
				return prefix + name + "xyzw"[:n] + " " + data + ", v15, s[24:27], 0" + format + " offen"
			}
			fill := func(old [4]uint64, word func(i int) uint64) [4]uint64 {
				for i := range n {
					old[i] = word(i)
				}
				return old
			}
			result(access("store_format_", registers("v", 2, n))+readCell,
				func(x item) [4]uint64 { return fill([4]uint64{}, func(i int) uint64 { return x.word(uint64(i)) }) })
			result(small+access("store_format_d16_", registers("v", 2, (n+1)/2))+readCell,
				func(x item) [4]uint64 { return fill([4]uint64{}, func(i int) uint64 { return field(x.a, 16*i, 15) }) })
			result("global_store_dwordx4 v[12:13], v[2:5], off; "+access("load_format_", registers("v", 8, n)),
				func(x item) [4]uint64 {
					return fill([4]uint64{x.d, x.d >> 32}, func(i int) uint64 { return x.word(uint64(i)) })
				})
			text := ""
			for i := range 4 {
				text += fmt.Sprintf("v_bfe_u32 v%d, v%d, %d, 15; ", 16+i, 2+i/2, i%2*16)
			}
			text += "global_store_dwordx4 v[12:13], v[16:19], off; " + access("load_format_d16_", registers("v", 8, (n+1)/2))
			cases = append(cases, exact(text,
				func(x item) uint64 { return replace(x.d, 0, 16*n, x.a&0x7fff7fff_7fff7fff) }))
		}
	}
	return append(cases,
		single.gives("buffer_store_format_d16_hi_x b, v15, s[24:27], 0 offen; global_load_dword d, v[12:13], off",
			halfPairs, func(x item) uint64 { return single.bits(half.value(x.b >> 16)) }),
		exact("s_mov_b32 s27, UINT1; v_and_b32 a, 0x7fff, a; "+keepA+"buffer_load_format_d16_hi_x d, v15, s[24:27], 0 offen",
			func(x item) uint64 { return replace(x.d, 16, 16, x.a&0x7fff) }))
}
