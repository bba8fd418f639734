package semantics

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/isa"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
)

// processors is a set of them.
type processors uint8

const (
	gfx1030 processors = 1 << iota
	gfx90a
	gfx942
	gfx950
	gfx1100
	gfx1151 // which is a gfx1100 too
	gfx1201 // which is both of those too

	rdna = gfx1030 | gfx1100
	cdna = gfx90a | cdna3

	cdna3 = gfx942 | gfx950 // CDNA 4 adds to it

	// These get the address of scratch memory from the hardware, and no descriptor for it.
	architectedScratch = cdna3 | gfx1100
)

// A target is how one processor departs from the cases, which are written as for gfx1030.
type target struct {
	id        string
	is        processors
	waveSizes []int
	lacks     *regexp.Regexp // operands and modifiers that it does not have
	rewrites  []rewrite
	results   []partialResult
	only      *regexp.Regexp // if not nil, the cases that are worth repeating on it
	extends   *target        // if not nil, the target whose cases are not worth repeating on it
}

type rewrite struct {
	pattern *regexp.Regexp
	with    string
}

func rewrites(pairs ...string) (all []rewrite) {
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, rewrite{regexp.MustCompile(pair[0]), pair[1]})
	}
	return all
}

// A partialResult is what some instructions do to the bits of d that RDNA leaves alone.
type partialResult struct {
	pattern            *regexp.Regexp
	cleared, undecided uint64
}

var (
	// What CDNA took over from GCN 3 clears the high half; the newer forms of VOP3 keep it. AMD's pseudo-code has
	// v_mac_f16 and its kin clear it too, but LLVM's authors measured otherwise.
	gcnHalves = []partialResult{
		{pattern: regexp.MustCompile(`\bv_(cvt_(norm_)?[fiu]16_\w+|frexp_exp_i16_f16|sat_pk_u8_i16|\w+_legacy_[fiu]16|` +
			`(add|sub|subrev)_[fu]16|(min|max)_[fiu]16|mul_lo_u16|[al]sh[lr]rev_[bi]16|(mul|ldexp|rcp|rsq|sqrt|log|exp|` +
			`sin|cos|floor|ceil|trunc|rndne|fract|frexp_mant)_f16)(_e64)? d,`), cleared: 0xffff0000},
		{pattern: regexp.MustCompile(`\bv_ma(c|dak|dmk)_f16 d,`), undecided: 0xffff0000},
	}
	// Registers with error correction are written whole.
	correctedLoads = []partialResult{
		{pattern: regexp.MustCompile(`(load|read)\w*_d16(_x)? (d|v8),`), cleared: 0xffff0000},
		{pattern: regexp.MustCompile(`(load|read)\w*_d16_hi(_x)? (d|v8),`), cleared: 0xffff},
		{pattern: regexp.MustCompile(`load\w*_d16_xyz `), cleared: 0xffff << 48},
	}

	cdnaLacks = regexp.MustCompile(`\b(null|dpp8|bank_mask[^;]* fi:|row_share|row_xmask)|\bds_[^g][^;]* gds`)

	// WORD3 ends the descriptor of a raw buffer of floats, and UINTn that of one with n unsigned words to an element.
	// SWIZZLE is the bit of the second word that interleaves words.
	cdnaRewrites = rewrites(
		"WORD3", "0x27fac", "UINT1", "0x24fac", "UINT2", "0x5cfac", "UINT3", "0x6cfac", "UINT4", "0x74fac",
		"SWIZZLE", "0x80000000",
		`s_round_mode `, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4), ",
		`s_denorm_mode `, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 4), ",
		`BUF_FMT_([\d_]+)_([A-Z]+)`, "BUF_DATA_FORMAT_$1,BUF_NUM_FORMAT_$2",
	)
)

var rdna3 = &target{
	id: "gfx1100", is: gfx1100, waveSizes: []int{32, 64},
	lacks: regexp.MustCompile(`_sdwa|\blds\b|s\[28:31\]|src_(vccz|execz)`),
	rewrites: rewrites(
		"WORD3", "0x30016fac", "UINT1", "0x30014fac", "UINT2", "0x30030fac", "UINT3", "0x3003afac", "UINT4", "0x3003dfac",
		"SWIZZLE", "0x40000000"),
}

func likeCDNA3(id string, is processors) *target {
	return &target{
		id: id, is: is, waveSizes: []int{64}, lacks: regexp.MustCompile(cdnaLacks.String() + `|s\[28:31\]`),
		rewrites: slices.Concat(cdnaRewrites, rewrites(`\b((global|flat|buffer)_atomic[^;]*) glc`, "$1 sc0")),
		results:  slices.Concat(gcnHalves, correctedLoads),
	}
}

var targets = []*target{
	{
		id: "gfx1030", is: gfx1030, waveSizes: []int{32, 64},
		rewrites: rewrites(
			"WORD3", "0x31016fac", "UINT1", "0x31014fac", "UINT2", "0x3103efac", "UINT3", "0x31048fac", "UINT4", "0x3104bfac",
			"SWIZZLE", "0x80000000"),
		results: []partialResult{{pattern: regexp.MustCompile(`\bv_sat_pk_u8_i16`), cleared: 0xffff0000}},
	},
	{
		id: "gfx90a", is: gfx90a, waveSizes: []int{64}, lacks: cdnaLacks, rewrites: cdnaRewrites,
		results: slices.Concat(gcnHalves, correctedLoads),
	},
	likeCDNA3("gfx942", gfx942),
	likeCDNA3("gfx950", gfx950),
	rdna3,
	{
		id: "gfx1151", is: gfx1100 | gfx1151, waveSizes: rdna3.waveSizes, lacks: rdna3.lacks, rewrites: rdna3.rewrites,
		extends: rdna3,
	},
	{
		id: "gfx1201", is: gfx1100 | gfx1151 | gfx1201, waveSizes: rdna3.waveSizes,
		lacks: regexp.MustCompile(rdna3.lacks.String() + `| gds|SH_MEM_BASES`),
		rewrites: slices.Concat(rdna3.rewrites, rewrites(
			` glc\b`, " th:TH_ATOMIC_RETURN", `\bs_barrier(;|$)`, "s_barrier_signal -1; s_barrier_wait -1$1",
			`(_waitcnt_(vs|exp)cnt) null,`, "$1",
			`(f32_[bf][fp]8 [^;]*) src0_sel:BYTE_`, "$1 byte_sel:", `(f32_[bf][fp]8 [^;]*) src0_sel:WORD_1`, "$1 op_sel:[1,0]",
			`(v_cvt_sr_[^;]*) op_sel:\[0,0,(.),(.)\]`, "$1 byte_sel:$2+2*$3",
			// A buffer's scalar offset cannot be a constant.
			`(\bt?buffer_[^;]*s\[24:27\]), 0\b`, "$1, null", `(\bbuffer_[^;]*s\[24:27\]), 4\b`, "$1, s18")),
	},
	{
		id: "gfx90a:sramecc-", is: gfx90a, waveSizes: []int{64}, lacks: cdnaLacks, rewrites: cdnaRewrites,
		results: gcnHalves, only: regexp.MustCompile(`_d16`),
	},
}

// plainTargets are those with their usual settings.
var plainTargets = slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return t.only != nil })

func TestEveryArchitectureIsTested(t *testing.T) {
	for _, p := range emutarget.Processors {
		stands := func(on *target) bool { return emutarget.Lookup(on.id).Architecture == p.Architecture }
		if !slices.ContainsFunc(plainTargets, stands) {
			t.Errorf("the table of targets has no chip of the architecture of %s", p.Name)
		}
	}
}

func (t *target) processor() string {
	processor, _, _ := strings.Cut(t.id, ":")
	return processor
}

func (t *target) family() *isa.Family { return emutarget.Lookup(t.processor()).Family }

// mnemonics has, for each processor, its operations by its own names for them.
var mnemonics = func() map[processors]map[string]isa.Op {
	all := map[processors]map[string]isa.Op{}
	for _, t := range plainTargets {
		all[t.is] = map[string]isa.Op{}
		for _, op := range t.family().Ops() {
			all[t.is][t.family().Mnemonic(op)] = op
		}
	}
	return all
}()

var mnemonic = regexp.MustCompile(`\b(?:[sv]|ds|global|flat|scratch|t?buffer|image)_\w+`)

// existing keeps, of cases that were put together from parts, those that some target can run.
func existing(cases []directed) []directed {
	return slices.DeleteFunc(cases, func(c directed) bool { return !slices.ContainsFunc(targets, c.runsOn) })
}

// translate rewrites assembly in the target's mnemonics, and reports whether the target has all the instructions.
func (t *target) translate(text string) (assembly string, possible bool) {
	for _, r := range t.rewrites {
		text = r.pattern.ReplaceAllString(text, r.with)
	}
	possible = t.lacks == nil || !t.lacks.MatchString(text)
	return mnemonic.ReplaceAllStringFunc(text, func(word string) string {
		name := withoutEncoding(word)
		if _, own := mnemonics[t.is][name]; own {
			return word
		}
		for _, other := range plainTargets {
			if op, known := mnemonics[other.is][name]; known && mnemonics[t.is][t.family().Mnemonic(op)] == op {
				return t.family().Mnemonic(op) + word[len(name):]
			}
		}
		possible = false
		return word
	}), possible
}
