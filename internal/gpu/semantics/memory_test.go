package semantics

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

// spaces give the text of an access to a lane's own cell, from the mnemonic's end and the registers that get and hold
// the data.
var spaces = map[string]func(name, result, data string) string{
	"global":        addressed("global_", "v[12:13]", ", off offset:8"),
	"global, based": addressed("global_", "v15", ", s[24:25] offset:8"),
	"flat":          addressed("flat_", "v[12:13]", " offset:8"),
	"scratch":       addressed("scratch_", "off", ", off offset:8"),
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

func transferCases() (cases []directed) {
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
		cases = append(cases, exact(access("store_dwordx4", "", "v[4:7]")+"; "+access("store_dwordx3", "", "v[2:4]")+"; "+
			access("load_dwordx4", "v[8:11]", "")+"; v_lshlrev_b64 D, 0, D", func(x item) uint64 { return x.a }).
			and(func(x item) uint64 { return replace(x.c, 0, 32, x.b) }))
	}
	return cases
}

func TestLoadsAndStores(t *testing.T) {
	a, b := func(x item) uint64 { return x.a }, func(x item) uint64 { return x.b }
	const (
		keepA   = "global_store_dwordx2 v[12:13], A, off; "
		byIndex = "s_or_b32 s25, s25, 0x800000; s_and_b32 s27, s27, 0xcfffffff; v_lshrrev_b32 v16, 7, v15; "
		// The base of the wave's records.
		waveBase = "v_readlane_b32 s32, v12, 0; v_readlane_b32 s33, v13, 0; "
	)
	first := func(x item) item { return x.at(0) }
	runDirected(t, append(transferCases(),
		exact("ds_write2_b32 v14, a, b offset0:1 offset1:0; ds_read_b64 D, v14",
			func(x item) uint64 { return u32(x.b) | x.a<<32 }),
		exact("ds_write2st64_b64 v14, A, B offset0:2 offset1:4; ds_read_b64 D, v14 offset:1024; "+
			"ds_read_b64 E, v14 offset:2048", a).and(b),
		exact("ds_write_b128 v14, v[2:5]; ds_read2_b64 v[8:11], v14 offset0:1; v_lshlrev_b64 D, 0, D", b).and(a),
		exact("ds_write_b96 v14, v[2:4] offset:1024; ds_read2st64_b32 D, v14 offset0:4 offset1:4",
			func(x item) uint64 { return u32(x.a) | x.a<<32 }),
		exact("ds_write_b64 v14, A; ds_wrxchg2_rtn_b32 D, v14, b, c offset1:1; ds_read_b64 E, v14", a).
			and(func(x item) uint64 { return u32(x.b) | x.c<<32 }),
		exact("ds_write2_b64 v14, A, B offset1:1; ds_wrxchg2_rtn_b64 v[16:19], v14, C, A offset0:1; "+
			"ds_read_b96 v[8:10], v14; v_xor_b32 e, e, v16; v_lshlrev_b64 D, 0, D", a).
			and(func(x item) uint64 { return u32(x.c ^ x.b) }),
		exact(waveBase+"v_cmpx_gt_u32 16, v0; global_store_dword_addtid a, s[32:33]; v_lshlrev_b32 v16, 2, v0; "+
			"global_load_dword d, v16, s[32:33]", func(x item) uint64 { return pick(x.lane < 16, x.a, x.d) }),
		exact("s_mov_b32 m0, 16; ds_write_addtid_b32 a offset:4; v_lshlrev_b32 v16, 2, v0; ds_read_b32 d, v16 offset:20; "+
			"ds_read_addtid_b32 e offset:4", a).and(func(x item) uint64 { return u32(x.a) }),
		exact("s_mov_b32 m0, 0; v_mov_b32 a, 0; ds_write_b32 a, a offset:4; ds_append e offset:4; ds_append e offset:4; "+
			"ds_consume e offset:4; ds_consume d offset:4", func(x item) (active uint64) {
			for lane := range x.wave {
				active += bit(x.at(lane).active)
			}
			return active
		}),
		exact(waveBase+"v_cmpx_gt_u32 6, v0; global_load_dword_addtid d, s[32:33] offset:64",
			func(x item) uint64 { return pick(x.lane < 6, first(x).word(uint64(x.lane%6)), x.d) }),
		exact(keepA+"s_mov_b32 m0, 32; buffer_load_dword v15, s[24:27], 0 offen lds; v_lshlrev_b32 v16, 2, v0; "+
			"ds_read_b32 d, v16 offset:32", a),
		exact("v_mov_b32 v16, 12; scratch_store_dword v16, a, off offset:-4; s_mov_b32 s32, 4; "+
			"scratch_load_dword d, off, s32 offset:4; s_mov_b64 s[32:33], src_private_base; v_mov_b32 v17, s33; "+
			"v_mov_b32 v16, 8; flat_load_dword e, v[16:17]", a).and(func(x item) uint64 { return u32(x.a) }),

		// Buffers that end early. Each word is checked alone.
		exact("v_readlane_b32 s26, v15, 2; s_add_u32 s26, s26, 68; buffer_load_dwordx2 D, v15, s[24:27], 0 offen offset:64",
			func(x item) uint64 { return x.a*bit(x.lane < 2) + u32(x.a)*bit(x.lane == 2) }),
		exact("s_mov_b32 s26, 0; buffer_store_dword a, v15, s[24:27], 0 offen; global_load_dword d, v[12:13], off",
			func(item) uint64 { return 0 }),
		exact(byIndex+"v_readlane_b32 s26, v15, 5; s_lshr_b32 s26, s26, 7; "+
			"buffer_load_dword d, v16, s[24:27], 0 idxen offset:64",
			func(x item) uint64 { return x.a * bit(x.lane < 5) }),
		exact(byIndex+"v_and_b32 v17, 64, b; buffer_load_dword d, v[16:17], s[24:27], 0 idxen offen offset:72",
			func(x item) uint64 { return x.b * bit(x.b&64 == 0) }),
		exact(waveBase+"s_mov_b32 s34, 76; s_mov_b32 s35, 0; s_buffer_load_dwordx4 s[36:39], s[32:35], 64; "+
			"v_mov_b32 d, s37; v_mov_b32 e, s38; v_mov_b32 v11, s39", func(x item) uint64 { return first(x).a >> 32 }).
			and(func(x item) uint64 { return u32(first(x).b) }),
		exact(waveBase+"s_mov_b32 s34, 80; s_load_dword s36, s[32:33], s34 offset:-8; v_mov_b32 d, s36",
			func(x item) uint64 { return first(x).b }),

		// Formats. That of the descriptor is one float.
		exact(keepA+"tbuffer_load_format_d16_xyzw D, v15, s[24:27], 0 format:[BUF_FMT_8_8_8_8_USCALED] offen",
			func(x item) (halves uint64) {
				for i := range 4 {
					halves |= half.bits(float64(field(x.a, 8*i, 8))) << (16 * i)
				}
				return halves
			}),
		exact("buffer_store_format_x a, v15, s[24:27], 0 offen; global_load_dwordx2 D, v[12:13], off",
			func(x item) uint64 { return u32(x.a) }),
		exact(keepA+"tbuffer_load_format_xy D, v15, s[24:27], 0 format:[BUF_FMT_16_16_SINT] offen",
			func(x item) uint64 { return u32(uint64(int16(x.a))) | uint64(int16(x.a>>16))<<32 }),
		exact(keepA+"tbuffer_load_format_xyzw v[7:10], v15, s[24:27], 0 format:[BUF_FMT_2_10_10_10_UINT] offen; "+
			"v_lshlrev_b64 D, 0, D", func(x item) uint64 { return field(x.a, 10, 10) | field(x.a, 20, 10)<<32 }).
			and(func(x item) uint64 { return field(x.a, 30, 2) }),
		exact(keepA+"tbuffer_load_format_x d, v15, s[24:27], 0 format:[BUF_FMT_8_SNORM] offen",
			func(x item) uint64 { return single.bits(max(float64(int8(x.a))/127, -1)) }),
		exact(keepA+"buffer_load_format_xyzw v[16:19], v15, s[24:27], 0 offen; v_mov_b32 d, v16; "+
			"v_lshlrev_b64 E, 0, v[18:19]", a).and(func(item) uint64 { return single.bits(1) << 32 }),
		directed{
			text: "tbuffer_store_format_xy v[3:4], v15, s[24:27], 0 format:[BUF_FMT_8_8_UNORM] offen; " +
				"global_load_ubyte d, v[12:13], off offset:1",
			from: singles, want: func(x item) uint64 { return normalised(single.value(x.b), 0, 255) },
		},
		exact("tbuffer_store_format_d16_xy a, v15, s[24:27], 0 format:[BUF_FMT_32_32_SINT] offen; "+
			"global_load_dwordx2 D, v[12:13], off", func(x item) uint64 {
			return u32(uint64(int16(x.a))) | uint64(int16(x.a>>16))<<32
		}),
	))
}

type atomicCase struct {
	memory, shared string // "" if there is none; # stands for the width
	widths         []int
	operands       int
	update         func(old, a, b uint64, width int) uint64
}

func pick(first bool, a, b uint64) uint64 { return [2]uint64{b, a}[bit(first)] }

func atomicCases() []atomicCase {
	both, narrow := []int{32, 64}, []int{32}
	signedLess := func(a, b uint64, width int) bool { return signedField(a, 0, width) < signedField(b, 0, width) }
	onFloats := func(f func(old, a, b float64) float64) func(old, a, b uint64, width int) uint64 {
		return func(old, a, b uint64, width int) uint64 {
			p := formats[width]
			return p.bits(f(p.value(old), p.value(a), p.value(b)))
		}
	}
	return []atomicCase{
		{"swap", "wrxchg_rtn_b#", both, 1, func(_, a, _ uint64, _ int) uint64 { return a }},
		{"cmpswap", "cmpst_rtn_b#", both, 2, func(old, a, b uint64, _ int) uint64 { return pick(old == b, a, old) }},
		{"add", "add_rtn_u#", both, 1, func(old, a, _ uint64, _ int) uint64 { return old + a }},
		{"sub", "sub_rtn_u#", both, 1, func(old, a, _ uint64, _ int) uint64 { return old - a }},
		{"", "rsub_rtn_u#", both, 1, func(old, a, _ uint64, _ int) uint64 { return a - old }},
		{"csub", "", narrow, 1, func(old, a, _ uint64, _ int) uint64 { return pick(old < a, 0, old-a) }},
		{"and", "and_rtn_b#", both, 1, func(old, a, _ uint64, _ int) uint64 { return old & a }},
		{"or", "or_rtn_b#", both, 1, func(old, a, _ uint64, _ int) uint64 { return old | a }},
		{"xor", "xor_rtn_b#", both, 1, func(old, a, _ uint64, _ int) uint64 { return old ^ a }},
		{"umin", "min_rtn_u#", both, 1, func(old, a, _ uint64, _ int) uint64 { return min(old, a) }},
		{"umax", "max_rtn_u#", both, 1, func(old, a, _ uint64, _ int) uint64 { return max(old, a) }},
		{"smin", "min_rtn_i#", both, 1, func(old, a, _ uint64, n int) uint64 { return pick(signedLess(a, old, n), a, old) }},
		{"smax", "max_rtn_i#", both, 1, func(old, a, _ uint64, n int) uint64 { return pick(signedLess(a, old, n), old, a) }},
		{"inc", "inc_rtn_u#", both, 1, func(old, a, _ uint64, _ int) uint64 { return pick(old >= a, 0, old+1) }},
		{"dec", "dec_rtn_u#", both, 1, func(old, a, _ uint64, _ int) uint64 { return pick(old == 0 || old > a, a, old-1) }},
		{"", "mskor_rtn_b#", both, 2, func(old, a, b uint64, _ int) uint64 { return old&^a | b }},
		{"", "wrap_rtn_b#", narrow, 2, func(old, a, b uint64, _ int) uint64 { return pick(old >= a, old-a, old+b) }},
		{"", "condxchg32_rtn_b#", []int{64}, 1, func(old, a, _ uint64, _ int) uint64 {
			for low := 0; low < 64; low += 32 {
				old = pick(field(a, low+31, 1) == 1, replace(old, low, 32, field(a, low, 31)), old)
			}
			return old
		}},
		{"", "add_rtn_f#", narrow, 1, onFloats(func(old, a, _ float64) float64 { return old + a })},
		{"fmin", "min_rtn_f#", both, 1, onFloats(func(old, a, _ float64) float64 { return ignoringNaN(math.Min, old, a) })},
		{"fmax", "max_rtn_f#", both, 1, onFloats(func(old, a, _ float64) float64 { return ignoringNaN(math.Max, old, a) })},
		{"fcmpswap", "cmpst_rtn_f#", both, 2, func(old, a, b uint64, width int) uint64 {
			return pick(formats[width].value(old) == formats[width].value(b), a, old)
		}},
	}
}

// directed returns the cases in which the cell holds a, and the operands are b and c. The old value goes to e, and the
// new to d.
func (a atomicCase) directed(width int) (cases []directed) {
	sized := func(text string) string { return operandsOfWidth(width, text) }
	cut := func(v uint64) uint64 { return field(v, 0, width) }
	add := func(store, atomic, load string) {
		c := exact(store+"; "+atomic+"; "+load, func(x item) uint64 { return a.update(cut(x.a), cut(x.b), cut(x.c), width) })
		if strings.HasSuffix(a.shared, "f#") {
			c.from, c.same = formats[width].source, formats[width].within(0)
		}
		if strings.Contains(atomic, "_rtn") || strings.Contains(atomic, "glc") {
			c = c.and(func(x item) uint64 { return cut(x.a) })
		}
		cases = append(cases, c)
	}
	if name := strings.Replace(a.shared, "#", fmt.Sprint(width), 1); name != "" {
		data := sized(map[bool]string{false: "b, c", true: "c, b"}[strings.HasPrefix(name, "cmpst")])
		if a.operands == 1 {
			data = sized("b")
		}
		store := sharedAccess(fmt.Sprint("write_b", width), "", sized("a"))
		load := sharedAccess(fmt.Sprint("read_b", width), sized("d"), "")
		add(store, sharedAccess(name, sized("e"), data), load)
		if !strings.Contains(name, "xchg") && !strings.Contains(name, "wrap") {
			add(store, sharedAccess(strings.Replace(name, "_rtn", "", 1), "", data), load)
		}
	}
	words, suffix := width/32, map[int]string{64: "x2"}[width]
	// Both operands are moved side by side, to where a buffer instruction leaves the old value.
	gather := fmt.Sprintf("v_lshlrev_b64 v[16:17], 0, B; v_lshlrev_b64 v[%d:%d], 0, C; ", 16+words, 17+words)
	data, old := fmt.Sprintf("v[16:%d]", 15+words*a.operands), fmt.Sprintf("v[16:%d]", 15+words)
	keep := map[int]string{32: "; v_mov_b32 e, v16", 64: "; v_lshlrev_b64 E, 0, v[16:17]"}[width]
	for _, space := range []string{"global", "flat", "buffer"} {
		if access := spaces[space]; a.memory != "" && (a.memory != "csub" || space != "flat") {
			name := strings.TrimSuffix("atomic_"+a.memory+"_"+suffix, "_")
			add(access("store_dword"+suffix, "", sized("a")), gather+access(name, old, data)+" glc"+keep,
				access("load_dword"+suffix, sized("d"), ""))
		}
	}
	return cases
}

func TestAtomics(t *testing.T) {
	var cases []directed
	for _, a := range atomicCases() {
		for _, width := range a.widths {
			cases = append(cases, a.directed(width)...)
		}
	}
	runDirected(t, cases)
}
