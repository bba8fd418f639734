package semantics

import (
	"fmt"
	"slices"
	"strings"
)

// spaces give the text of an access to a lane's own cell, from the mnemonic's end and the registers that get and hold
// the data.
var spaces = map[string]func(name, result, data string) string{
	"global":        addressed("global_", "v[12:13]", ", off offset:8"),
	"global, based": addressed("global_", "v15", ", s[24:25] offset:8"),
	"flat":          addressed("flat_", "v[12:13]", " offset:8"),
	"scratch":       addressed("scratch_", "off", ", s18 offset:4"),
	"buffer":        described("v15, s[24:27], 4 offen offset:4"),
	"stack":         described("off, s[28:31], 0 offset:8"),
}

func addressed(prefix, address, rest string) func(name, result, data string) string {
	return func(name, result, data string) string {
		return prefix + name + " " + strings.Trim(result+", "+address+", "+data, ", ") + rest
	}
}

func described(rest string) func(name, result, data string) string {
	return func(name, result, data string) string {
		if data == "" {
			data = result
		}
		return "buffer_" + name + " " + data + ", " + rest
	}
}

func sharedAccess(name, result, data string) string {
	return addressed("ds_", "v14", " offset:8")(name, result, data)
}

func widthCases() (cases []directed) {
	type width struct {
		memory, shared string
		bits           int
		signed         bool
	}
	add := func(access func(name, result, data string) string, store64, load64, load, store string, w width) {
		loaded := func(x item) uint64 { return uint64(element(x.a, 0, w.bits, w.signed)) }
		for suffix, want := range map[string]model{
			"": loaded, "_d16": inLowHalf(loaded), "_d16_hi": func(x item) uint64 { return replace(x.d, 16, 16, loaded(x)) },
		} {
			name := load + suffix
			if suffix != "" && w.bits == 16 {
				name = strings.NewReplacer("ushort", "short", "sshort", "short", "i16", "u16").Replace(name)
			}
			cases = append(cases, exact(access(store64, "", "A")+"; "+access(name, "d", ""), want))
		}
		for suffix, low := range map[string]int{"": 0, "_d16_hi": 16} {
			text := access(store64, "", "A") + "; " + access(store+suffix, "", "b") + "; " + access(load64, "D", "")
			cases = append(cases, exact(text, func(x item) uint64 { return replace(x.a, 0, w.bits, x.b>>low) }))
		}
	}
	for _, w := range []width{
		{"ubyte", "u8", 8, false}, {"sbyte", "i8", 8, true}, {"ushort", "u16", 16, false}, {"sshort", "i16", 16, true},
	} {
		for _, access := range spaces {
			add(access, "store_dwordx2", "load_dwordx2", "load_"+w.memory, "store_"+w.memory[1:], w)
		}
		add(sharedAccess, "write_b64", "read_b64", "read_"+w.shared, "write_b"+w.shared[1:], w)
	}
	for _, access := range spaces {
		cases = append(cases, exact(access("store_dwordx4", "", "v[2:5]")+"; "+access("store_dword", "", "c")+"; "+
			access("load_dwordx3", "v[8:10]", "")+"; "+access("load_dword", "v11", ""),
			func(x item) uint64 { return replace(x.a, 0, 32, x.c) }).and(func(x item) uint64 { return u32(x.b) | x.c<<32 }))
		cases = append(cases, exact(access("store_dwordx4", "", "v[4:7]")+"; "+access("store_dwordx3", "", "v[2:4]")+"; "+
			access("load_dwordx4", "v[8:11]", ""), justA).
			and(func(x item) uint64 { return replace(x.c, 0, 32, x.b) }))
	}
	return cases
}

const (
	keepA = "global_store_dwordx2 v[12:13], A, off; "

	// waveBase is the address of the wave's records.
	waveBase = "v_readlane_b32 s32, v12, 0; v_readlane_b32 s33, v13, 0; "
)

// firstLanes keeps only so many lanes active.
func firstLanes(n int) string {
	return fmt.Sprintf("v_cmp_gt_u32 VCC, %d, v0; s_and_bW EXEC, EXEC, VCC; ", n)
}

// sharedLoadCases load from memory into LDS, where each lane gets a word, from M0 and the instruction's offset.
func sharedLoadCases() (cases []directed) {
	const (
		start = "s_mov_b32 m0, 32; "
		read  = "; v_lshlrev_b32 v16, 2, v0; ds_read_b32 d, v16 offset:40"
	)
	for name, w := range map[string]struct {
		bits   int
		signed bool
	}{"ubyte": {8, false}, "sbyte": {8, true}, "ushort": {16, false}, "sshort": {16, true}, "dword": {32, false}} {
		add := func(on processors, space, load string) {
			text := start + spaces[space]("store_dword", "", "a") + "; " + fmt.Sprintf(load, name) + read
			cases = append(cases, exact(text, func(x item) uint64 { return uint64(element(x.a, 0, w.bits, w.signed)) }).on(on))
		}
		add(gfx1030|cdna, "global", "buffer_load_%s v15, s[24:27], 0 offen offset:8 lds")
		add(gfx1030|gfx90a, "global", "global_load_%s v[12:13], off offset:8 lds")
		add(gfx1030|gfx90a, "stack", "s_mov_b32 s32, 0; scratch_load_%s off, s32 offset:8 lds")
		add(cdna3, "global", "global_load_lds_%s v15, s[24:25] offset:8")
		add(cdna3, "scratch", "scratch_load_lds_%s off, off offset:8")
	}
	return cases
}

// scalarTransferCases take the last four words of the operands and of d, or put a and b in the cell.
func scalarTransferCases() (cases []directed) {
	for prefix, address := range map[string]string{"s_": "s[22:23], ", "s_buffer_": "s[24:27], s19 offset:"} {
		access := func(name, data string, offset int) string {
			return fmt.Sprintf("%s%s %s, %s%d", prefix, name, data, address, offset)
		}
		cases = append(cases, exact(access("load_dword", "d", 64), justA), exact(access("load_dwordx2", "D", 72), justB),
			exact(access("store_dword", "a", 12)+"; s_load_dwordx2 D, s[22:23], 8", func(x item) uint64 { return x.a << 32 }),
			exact(access("store_dwordx2", "A", 8)+"; s_load_dwordx2 D, s[22:23], 8", justA),
			exact(access("store_dwordx4", "s[4:7]", 16)+"; s_load_dwordx4 s[32:35], s[22:23], 16; "+
				"s_andn2_b64 D, s[32:33], s[34:35]", func(x item) uint64 { return x.b &^ x.c }))
		for _, n := range []int{4, 8, 16} {
			cases = append(cases, exact(access(fmt.Sprint("load_dwordx", n), fmt.Sprintf("s[%d:47]", 48-n), 96-4*n)+
				"; s_andn2_b64 D, s[44:45], s[46:47]", func(x item) uint64 { return x.c &^ x.d }))
		}
	}
	return append(cases, exact("s_mov_b32 s34, 80; s_load_dword d, s[22:23], s34 offset:-8", justB),
		// They need no active lane.
		exact("s_mov_b64 exec, 0; s_store_dword a, s[22:23], 0; s_atomic_add b, s[22:23], 0 glc; "+
			"s_load_dword d, s[22:23], 0; s_add_u32 d, d, b", func(x item) uint64 { return 2*x.a + x.b }))
}

func transferCases() []directed {
	a, b := justA, justB
	displaced := func(load string, offset int) directed {
		return exact(fmt.Sprintf("v_mov_b32 v16, %d; v_mad_i64_i32 v[16:17], MASK, v16, 1, v[12:13]; %s offset:%d",
			64-offset, load, offset), justA)
	}
	return append(slices.Concat(widthCases(), sharedLoadCases(), scalarTransferCases()),
		exact("ds_write2st64_b32 v14, a, b offset0:4 offset1:8; ds_read_b32 d, v14 offset:1024; "+
			"ds_read_b32 v9, v14 offset:2048",
			func(x item) uint64 { return u32(x.a) | x.b<<32 }),
		exact("ds_write_b128 v14, v[2:5]; ds_read2_b32 D, v14 offset0:2 offset1:1",
			func(x item) uint64 { return u32(x.b) | x.a&^0xffffffff }),
		exact("ds_write_b128 v14, v[2:5]; ds_read_b128 v[8:11], v14", a).and(b),
		exact("ds_write_b64 v14, A; ds_write_b64 v14, B offset:1024; ds_read2st64_b64 v[8:11], v14 offset0:2", b).and(a),
		exact("ds_write2st64_b32 v14, a, b offset1:4; ds_wrxchg2st64_rtn_b32 D, v14, c, a offset0:4; "+
			"ds_read2st64_b32 E, v14 offset1:4", func(x item) uint64 { return u32(x.b) | x.a<<32 }).
			and(func(x item) uint64 { return u32(x.a) | x.c<<32 }),
		exact("ds_write2st64_b64 v14, A, B offset1:2; ds_wrxchg2st64_rtn_b64 v[8:11], v14, C, B offset0:2; "+
			"ds_read_b64 E, v14 offset:1024", b).and(func(x item) uint64 { return x.c }),

		// The widest offsets.
		displaced("global_load_dword d, v[16:17], off", -2048), displaced("flat_load_dword d, v[16:17]", 2044),
		displaced("global_load_dword d, v[16:17], off", -4096).on(cdna|gfx1100),
		displaced("global_load_dword d, v[16:17], off", 4092).on(cdna|gfx1100),
		displaced("flat_load_dword d, v[16:17]", 4092).on(cdna|gfx1100),

		// Each way to address scratch memory.
		exact("scratch_store_dword off, a, off offset:12; v_mov_b32 v16, 12; scratch_load_dword d, v16, off", a).
			on(gfx1030|architectedScratch),
		exact("v_and_b32 v16, 28, b; scratch_store_dword v16, a, s18 offset:8; v_add_nc_u32 v17, 12, v16; "+
			"scratch_load_dword d, v17, off; scratch_load_dword e, v17, s18 offset:-4", a).
			and(func(x item) uint64 { return u32(x.a) }).on(architectedScratch),
		exact(spaces["stack"]("store_dword", "", "a")+"; scratch_load_dword d, off, s18 offset:4", a),

		exact("ds_write2_b32 v14, a, b offset0:1 offset1:0; ds_read_b64 D, v14",
			func(x item) uint64 { return u32(x.b) | x.a<<32 }),
		exact("ds_write2st64_b64 v14, A, B offset0:2 offset1:4; ds_read_b64 D, v14 offset:1024; "+
			"ds_read_b64 E, v14 offset:2048", a).and(b),
		exact("ds_write_b128 v14, v[2:5]; ds_read2_b64 v[8:11], v14 offset0:1", b).and(a),
		exact("ds_write_b96 v14, v[2:4] offset:1024; ds_read2st64_b32 D, v14 offset0:4 offset1:4",
			func(x item) uint64 { return u32(x.a) | x.a<<32 }),
		exact("ds_write_b64 v14, A; ds_wrxchg2_rtn_b32 D, v14, b, c offset1:1; ds_read_b64 E, v14", a).
			and(func(x item) uint64 { return u32(x.b) | x.c<<32 }),
		exact("ds_write2_b64 v14, A, B offset1:1; ds_wrxchg2_rtn_b64 v[16:19], v14, C, A offset0:1; "+
			"ds_read_b96 v[8:10], v14; v_xor_b32 e, e, v16", a).
			and(func(x item) uint64 { return u32(x.c ^ x.b) }),
		exact(waveBase+firstLanes(16)+"global_store_dword_addtid a, s[32:33]; v_lshlrev_b32 v16, 2, v0; "+
			"global_load_dword d, v16, s[32:33]", func(x item) uint64 { return pick(x.lane < 16, x.a, x.d) }),
		exact("s_mov_b32 m0, 16; ds_write_addtid_b32 a offset:4; v_lshlrev_b32 v16, 2, v0; ds_read_b32 d, v16 offset:20; "+
			"ds_read_addtid_b32 e offset:4", a).and(func(x item) uint64 { return u32(x.a) }),
		exact("s_mov_b32 m0, 0; v_mov_b32 a, 0; ds_write_b32 a, a offset:4; ds_append e offset:4; ds_append e offset:4; "+
			"ds_consume e offset:4; ds_consume d offset:4", func(x item) (active uint64) {
			for lane := range x.lanes {
				active += bit(x.at(lane).active)
			}
			return active
		}),
		exact(waveBase+firstLanes(6)+"global_load_dword_addtid d, s[32:33] offset:64",
			func(x item) uint64 { return pick(x.lane < 6, x.at(0).word(uint64(x.lane%6)), x.d) }),
		exact("v_mov_b32 v16, 12; scratch_store_dword v16, a, off offset:-4; s_mov_b32 s32, 4; "+
			"scratch_load_dword d, off, s32 offset:4; s_mov_b64 s[32:33], src_private_base; v_mov_b32 v17, s33; "+
			"v_mov_b32 v16, 8; flat_load_dword e, v[16:17]", a).and(func(x item) uint64 { return u32(x.a) }),
	)
}
