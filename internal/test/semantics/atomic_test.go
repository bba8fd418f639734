package semantics

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

type atomicCase struct {
	memory, shared string // "" if there is none; # stands for the width
	widths         []int
	operands       int
	update         func(old, a, b uint64, width int) uint64
}

func pick(first bool, a, b uint64) uint64 { return [2]uint64{b, a}[bit(first)] }

var both, narrow = []int{32, 64}, []int{32}

func integerAtomics() []atomicCase {
	signedLess := func(a, b uint64, width int) bool { return signedField(a, 0, width) < signedField(b, 0, width) }
	return []atomicCase{
		{"swap", "wrxchg_rtn_b#", both, 1, func(_, a, _ uint64, _ int) uint64 { return a }},
		{"cmpswap", "cmpst_rtn_b#", both, 2, func(old, a, b uint64, _ int) uint64 { return pick(old == b, a, old) }},
		{"add", "add_rtn_u#", both, 1, func(old, a, _ uint64, _ int) uint64 { return old + a }},
		{"sub", "sub_rtn_u#", both, 1, func(old, a, _ uint64, _ int) uint64 { return old - a }},
		{"", "rsub_rtn_u#", both, 1, func(old, a, _ uint64, _ int) uint64 { return a - old }},
		{"cond_sub_u#", "cond_sub_rtn_u#", narrow, 1, func(old, a, _ uint64, _ int) uint64 { return old - a*bit(old >= a) }},
		{"sub_clamp_u#", "sub_clamp_rtn_u#", narrow, 1, func(old, a, _ uint64, _ int) uint64 { return old - min(old, a) }},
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
	}
}

func floatAtomics() []atomicCase {
	least := func(old, a, _ uint64, n int) uint64 { return formats[n].extreme(math.Min, old, a) }
	most := func(old, a, _ uint64, n int) uint64 { return formats[n].extreme(math.Max, old, a) }
	number := func(pick func(a, b float64) float64) func(old, a, _ uint64, n int) uint64 {
		return func(old, a, _ uint64, n int) uint64 {
			return formats[n].bits(ignoringNaN(pick, formats[n].value(old), formats[n].value(a)))
		}
	}
	return []atomicCase{
		{"min_num_f#", "min_num_rtn_f#", both, 1, number(math.Min)},
		{"max_num_f#", "max_num_rtn_f#", both, 1, number(math.Max)},
		{"fmin", "min_rtn_f#", both, 1, least}, {"min_f#", "", []int{64}, 1, least},
		{"fmax", "max_rtn_f#", both, 1, most}, {"max_f#", "", []int{64}, 1, most},
		{"fcmpswap", "cmpst_rtn_f#", both, 2, func(old, a, b uint64, n int) uint64 {
			return pick(formats[n].value(old) == formats[n].value(b), a, old)
		}},
		{"add_f#", "add_rtn_f#", both, 1, func(old, a, _ uint64, n int) uint64 {
			return formats[n].bits(formats[n].value(old) + formats[n].value(a))
		}},
	}
}

func packedSum(name string, f format) atomicCase {
	return atomicCase{"pk_add_" + name, "pk_add_rtn_" + name, narrow, 1, func(old, a, _ uint64, _ int) uint64 {
		return inBothHalves(func(x item) uint64 { return f.bits(f.value(x.a) + f.value(x.b)) })(item{a: old, b: a})
	}}
}

// directed returns the cases in which the cell holds a, and the operands are b and c. The old value goes to e, and the
// new to d. They include instructions that no target has.
func (a atomicCase) directed(width int, from source, same func(got, want uint64) bool) (cases []directed) {
	sized := func(text string) string { return operandsOfWidth(width, text) }
	cut := func(v uint64) uint64 { return field(v, 0, width) }
	old := func(x item) uint64 { return cut(x.a) }
	updated := func(x item) uint64 { return a.update(cut(x.a), cut(x.b), cut(x.c), width) }
	add := func(on processors, want, second model, steps ...string) {
		cases = append(cases,
			directed{text: strings.Join(steps, "; "), from: from, want: want, second: second, same: same, processors: on})
	}
	named := strings.NewReplacer("#", fmt.Sprint(width)).Replace
	if name := named(a.shared); name != "" {
		orders := map[processors]string{0: sized([]string{1: "b", 2: "b, c"}[a.operands])}
		if strings.HasPrefix(name, "cmpst") { // RDNA 3 has put the operands in the order of the other memories
			orders = map[processors]string{gfx1030 | cdna: sized("c, b"), gfx1100: sized("b, c")}
		}
		store := sharedAccess(fmt.Sprint("write_b", width), "", sized("a"))
		load := sharedAccess(fmt.Sprint("read_b", width), sized("d"), "")
		for on, data := range orders {
			name := name
			if on == gfx1100 {
				name = strings.Replace(name, "cmpst", "cmpstore", 1)
			}
			add(on, updated, old, store, sharedAccess(name, sized("e"), data), load)
			add(on, updated, nil, store, sharedAccess(strings.Replace(name, "_rtn", "", 1), "", data), load)
		}
	}
	if a.memory == "" {
		return cases
	}
	words, suffix, name := width/32, map[int]string{64: "x2"}[width], "atomic_"+named(a.memory)
	if width == 64 && !strings.Contains(a.memory, "#") {
		name += "_x2"
	}
	// Both operands are moved side by side, to where a buffer or a scalar instruction leaves the old value.
	gather := "v_lshlrev_b64 v[16:17], 0, B; " +
		map[int]string{32: "v_mov_b32 v17, c", 64: "v_lshlrev_b64 v[18:19], 0, C"}[width]
	data, result := registers("v", 16, words*a.operands), registers("v", 16, words)
	keep := map[int]string{32: "v_mov_b32 e, v16", 64: "v_lshlrev_b64 E, 0, v[16:17]"}[width]
	for _, space := range []string{"global", "flat", "buffer"} {
		access := spaces[space]
		store, load := access("store_dword"+suffix, "", sized("a")), access("load_dword"+suffix, sized("d"), "")
		add(0, updated, old, store, gather, access(name, result, data)+" glc", keep, load)
		if space == "global" && a.memory != "csub" {
			add(0, updated, nil, store, gather, spaces["global, based"](name, "", data), load)
		}
	}
	gather = fmt.Sprintf("s_mov_b64 s[32:33], B; s_mov_b%d %s, %s", width, registers("s", 32+words, words), sized("c"))
	for prefix, address := range map[string]string{"s_": ", s[22:23], 8", "s_buffer_": ", s[24:27], s19 offset:8"} {
		store, load := "s_store_dword"+suffix+sized(" a")+", s[22:23], 8", "s_load_dword"+suffix+sized(" d")+", s[22:23], 8"
		atomic := prefix + name + " " + registers("s", 32, words*a.operands) + address
		add(cdna, updated, nil, store, gather, atomic, load)
		add(cdna, old, nil, store, gather, atomic+" glc", named("s_mov_b# ")+sized("d, ")+registers("s", 32, words))
	}
	return cases
}

func atomicCases() (cases []directed) {
	for _, a := range integerAtomics() {
		for _, width := range a.widths {
			cases = append(cases, a.directed(width, integers, nil)...)
		}
	}
	for _, a := range floatAtomics() {
		for _, width := range a.widths {
			cases = append(cases, a.directed(width, formats[width].source, formats[width].within(0))...)
		}
	}
	cases = slices.Concat(cases,
		packedSum("f16", half).directed(32, halfPairs, half.inPairs),
		packedSum("bf16", bfloat).directed(32, bfloatPairs, bfloat.inPairs))

	// The adder of gfx90a's memory always flushes denormal singles.
	for i, c := range cases {
		if strings.Contains(c.text, "atomic_add_f32") {
			cases[i].processors = cdna3 | gfx1100
			c.want = func(x item) uint64 { return single.flushedSum(x.a, x.b, 0) }
			cases = append(cases, c.on(gfx90a))
		}
	}
	return existing(append(cases, flushingAtomics()...))
}

// flushedSum adds in a denormal mode, whose lower bit keeps inputs and whose higher bit keeps results.
func (f format) flushedSum(a, b uint64, denormals int) uint64 {
	unless := func(kept int, v float64) float64 { return [...]float64{f.flush(v), v}[denormals>>kept&1] }
	return f.bits(unless(1, unless(0, f.value(a))+unless(0, f.value(b))))
}

// flushingAtomics follow the denormal mode. The manuals have a compare-and-swap flush what it stores, but cards flush
// only to compare.
func flushingAtomics() (cases []directed) {
	add := func(denormals int, a atomicCase, width int, from source, same func(got, want uint64) bool) {
		for _, c := range a.directed(width, from, same) {
			if c.second == nil { // One form is enough.
				c.text = fmt.Sprintf("s_denorm_mode %d; %s", 5*denormals, c.text)
				cases = append(cases, c)
			}
		}
	}
	for denormals := range 3 {
		sum := func(old, a, _ uint64, _ int) uint64 { return single.flushedSum(old, a, denormals) }
		add(denormals, atomicCase{"", "add_rtn_f#", narrow, 1, sum}, 32, singles, single.within(0))
		for name, f := range map[string]format{"f16": half, "bf16": bfloat} {
			sums := inBothHalves(func(x item) uint64 { return f.flushedSum(x.a, x.b, denormals) })
			update := func(old, a, _ uint64, _ int) uint64 { return sums(item{a: old, b: a}) }
			add(denormals, atomicCase{"", "pk_add_rtn_" + name, narrow, 1, update}, 32, pairsOf(f.source, 16), f.inPairs)
		}
	}
	for _, width := range both {
		f := formats[width]
		flushed := func(bits uint64) uint64 { return pick(bits&f.infinity() == 0, bits&f.sign(), bits) }
		least := func(old, a, _ uint64, _ int) uint64 {
			winner := f.extreme(math.Min, flushed(old), flushed(a))
			return pick(winner == flushed(old), old, pick(winner == flushed(a), a, winner))
		}
		swap := func(old, a, b uint64, _ int) uint64 {
			return pick(f.value(flushed(old)) == f.value(flushed(b)), a, old)
		}
		add(0, atomicCase{"fmin", "min_rtn_f#", both, 1, least}, width, f.source, f.within(0))
		for denormals := range 3 {
			for name, extreme := range map[string]func(a, b float64) float64{"min": math.Min, "max": math.Max} {
				number := func(old, a, _ uint64, _ int) uint64 {
					if denormals&1 == 0 {
						old, a = flushed(old), flushed(a)
					}
					return f.bits(ignoringNaN(extreme, f.value(old), f.value(a)))
				}
				add(denormals, atomicCase{"", name + "_num_rtn_f#", both, 1, number}, width, f.source, f.within(0))
			}
		}
		add(0, atomicCase{"fcmpswap", "cmpst_rtn_f#", both, 2, swap}, width, f.source, f.within(0))
	}
	return append(cases, directed{
		text: "s_denorm_mode 0; s_mov_b64 s[32:33], src_shared_base; v_mov_b32 v16, v14; v_mov_b32 v17, s33; " +
			"ds_write_b32 v14, a; flat_atomic_add_f32 v[16:17], b; ds_read_b32 d, v14",
		from: singles, same: single.within(0), processors: gfx1201,
		want: func(x item) uint64 { return single.flushedSum(x.a, x.b, 3) },
	})
}
