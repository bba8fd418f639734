package lift

import (
	encoding "encoding/binary"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/opt"
	"github.com/doorbell/doorbell/internal/emu/regfile"
	"github.com/doorbell/doorbell/internal/emu/target"
)

// What instructions compute is tested in package semantics.

const (
	base       = 0x10000
	usualMode  = 0x3f0
	endProgram = 0xbf810000
)

// families are those that some target has.
var families = slices.DeleteFunc(slices.Clone(isa.Families), func(f *isa.Family) bool {
	return target.OfFamily(f) == nil
})

func liftWords(family *isa.Family, lanes int, mode uint32, words ...uint32) *ir.Func {
	code, _ := encoding.Append(nil, encoding.LittleEndian, words)
	b := regfile.NewBuilder(lanes, false)
	p := Program{Architecture: target.OfFamily(family).Architecture, Base: base, Code: code, Vectors: 16}
	Region(b, p, Entry{PC: base, Mode: mode})
	return b.Finish()
}

func TestEveryComputeInstructionHasAnEmitter(t *testing.T) {
	refused := regexp.MustCompile(strings.Join([]string{
		`^(image|ds)_bvh`,
		// for graphics:
		`^(exp$|v_interp_|lds_|s_setkill|v_screen_)|_gs_reg_|_ordered_`,
		`^image_(get_lod|msaa_load|gather4h|.*_(pck|b|c|cd|cl)(_|$))`,
		// for trap handlers and debuggers:
		`^s_(rfe_|sendmsghalt|endpgm_saved|code_end)`,
		// known to LLVM, but only in later chips:
		`^s_barrier_(init|join|leave)`,
		// decoded with the product that follows it:
		`^v_mfma_ld_scale_`,
		// emitted by no compiler:
		`^s_(cbranch_(._fork|join)|setvskip|scratch_)`,
	}, "|"))
	for _, family := range families {
		for _, op := range family.Ops() {
			if has := Supports(op); has == refused.MatchString(op.String()) {
				t.Errorf("%s of %s has an emitter: %v", op, family.Name, has)
			}
		}
	}
}

func TestBadCodeTraps(t *testing.T) {
	const nop = 0xbf800000
	for _, c := range []struct {
		reason string
		words  []uint32
	}{
		{"unsupported instruction image_load_pck", []uint32{nop, 0xf0080108, 0}},
		{"unsupported instruction s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)", []uint32{nop, 0xbf900009}},
		{"illegal instruction (bytes ff ff ff ff)", []uint32{nop, 0xffffffff}},
		{"illegal instruction v_add_f64: invalid operand", []uint32{nop, 0xd56400ff, 0x00023110}},
		{"illegal instruction v_mov_b32: the code ends", []uint32{nop, 0x7e1002ff}},
		{"holds no instruction", []uint32{nop}},
		{"aborted", []uint32{nop, 0xbf920002}},
		{"halted", []uint32{nop, 0xbf8d0001}},
	} {
		last := liftWords(isa.GFX1030, 32, usualMode, c.words...).Blocks[0]
		if last.Exit != ir.Trap || !strings.Contains(last.Reason, c.reason) || last.PC != base+4 {
			t.Errorf("%x: exit %v at %#x for %q, want a trap for %q", c.words, last.Exit, last.PC, last.Reason, c.reason)
		}
	}
}

func TestLongCodeIsCutIntoRegions(t *testing.T) {
	const increment = 0x80008100 // s_add_u32 s0, s0, 1
	f := liftWords(isa.GFX1030, 32, usualMode, slices.Repeat([]uint32{increment}, 2*MaxInstructions)...)
	if last := f.Blocks[len(f.Blocks)-1]; last.Exit != ir.Jump || !last.Control.Args[1].Is(4*MaxInstructions) {
		t.Errorf("the region ends with exit %v, to %v", last.Exit, last.Control)
	}
}

func TestASignExtendedAddressStaysKnown(t *testing.T) {
	f := liftWords(isa.GFX1200, 32, usualMode,
		0xbe804700, // s_getpc_b64 s[0:1]
		0xbe810f01, // s_sext_i32_i16 s1, s1
		0x80009000, // s_add_co_u32 s0, s0, 16
		0x82018001, // s_add_co_ci_u32 s1, s1, 0
		0xbe804800, // s_setpc_b64 s[0:1]
		0xbfb00000, // s_endpgm
	)
	if slices.ContainsFunc(f.Blocks, func(b *ir.Block) bool { return b.Exit == ir.Jump || b.Exit == ir.Trap }) {
		t.Errorf("the jump leaves the region:\n%v", f)
	}
}

// randomCode returns instructions that can be executed, of all kinds, with any operands that decode.
func randomCode(rng *rand.Rand, family *isa.Family, lanes, count int) []uint32 {
	prefixes := []uint32{
		0, 0x7c, 0x7e, 0x80, 0xb0, 0xbe, 0xbf, 0xc0, 0xc8, 0xcc, 0xd0, 0xd1, 0xd3, 0xd4, 0xd5, 0xd7,
		0xc4, 0xd8, 0xdc, 0xe0, 0xe8, 0xec, 0xed, 0xee, 0xf4,
	}
	decoder := isa.Decoder{Family: family, Wave64: lanes == 64}
	var code []uint32
	for count > 0 {
		prefix, sparse := prefixes[rng.IntN(len(prefixes))], rng.Uint32()|rng.Uint32()
		words := []uint32{prefix<<24 | rng.Uint32()>>rng.IntN(9)&(sparse|0x1ff0000)&0x3fffffff, rng.Uint32() & sparse, 4}
		if rng.IntN(4) == 0 {
			words[0] = words[0]&^0x1ff | []uint32{0xe9, 0xf9, 0xfa, 1}[rng.IntN(4)] // DPP, SDWA, or a short branch
			words[1] &= rng.Uint32()
		}
		bytes, _ := encoding.Append(nil, encoding.LittleEndian, words)
		if in := new(isa.Inst); decoder.Decode(in, bytes) == nil && CanExecute(in) {
			code, count = append(code, words[:in.Size/4]...), count-1
		}
	}
	return code
}

// jumpsAway holds s_setpc_b64, which keeps every register alive.
var jumpsAway = map[*isa.Family]uint32{
	isa.GFX90A: 0xbe801d00, isa.GFX942: 0xbe801d00, isa.GFX950: 0xbe801d00,
	isa.GFX1030: 0xbe802000, isa.GFX1100: 0xbe804800, isa.GFX1150: 0xbe804800, isa.GFX1200: 0xbe804800,
}

// machine picks a family and a size of wave.
func machine(n int) (family *isa.Family, lanes int) {
	if family = families[n/2%len(families)]; !family.HasWave32 {
		return family, 64
	}
	return family, 32 << (n % 2)
}

// checkLifts panics if the IR of some code is malformed, and fails if its text does not parse back.
func checkLifts(t *testing.T, family *isa.Family, lanes int, mode uint32, words []uint32) {
	t.Helper()
	jumpAway := jumpsAway[family]
	f := liftWords(family, lanes, mode, append(words, jumpAway)...)
	if _, err := ir.Parse(f.String()); err != nil {
		t.Fatalf("%x: %v\n%v", words, err, f)
	}
	opt.Optimize(f, opt.Options{Verify: true})
}

func TestRandomCodeLifts(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range 8000 {
		family, lanes := machine(i)
		checkLifts(t, family, lanes, rng.Uint32(), randomCode(rng, family, lanes, 8))
	}
}

func FuzzRegion(f *testing.F) {
	for n := range uint8(8) {
		family, lanes := machine(int(n))
		code, _ := encoding.Append(nil, encoding.LittleEndian, randomCode(rand.New(rand.NewPCG(1, 0)), family, lanes, 8))
		f.Add(code, uint32(usualMode), n)
	}
	f.Fuzz(func(t *testing.T, code []byte, mode uint32, n uint8) {
		words := make([]uint32, len(code)/4)
		if _, err := encoding.Decode(code, encoding.LittleEndian, words); err != nil {
			t.Fatal(err)
		}
		family, lanes := machine(int(n))
		checkLifts(t, family, lanes, mode, words)
	})
}

// BenchmarkRegion lifts 1,000 instructions of the commonest kinds.
func BenchmarkRegion(b *testing.B) {
	words := append(slices.Repeat([]uint32{
		0x80008100,             // s_add_u32 s0, s0, 1
		0xd70f6a02, 0x00020004, // v_add_co_u32 v2, vcc_lo, s4, v0
		0x50060205,             // v_add_co_ci_u32 v3, vcc_lo, s5, v1, vcc_lo
		0xdc308000, 0x047d0002, // global_load_dword v4, v[2:3], off
		0xbf8c3f70, // s_waitcnt vmcnt(0)
		0x560a0904, // v_fmac_f32 v5, v4, v4
		0x7c020b04, // v_cmp_lt_f32 vcc_lo, v4, v5
		0x02000300, // v_cndmask_b32 v0, v0, v1, vcc_lo
		0x34020082, // v_lshlrev_b32 v1, 2, v0
		0xbf880000, // s_cbranch_execz 0
	}, 100), endProgram)
	for b.Loop() {
		liftWords(isa.GFX1030, 32, usualMode, words...)
	}
}
