package waits_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/emu/waits"
	"github.com/doorbell/doorbell/internal/emu/waits/waitstest"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

var shorthand = strings.NewReplacer(
	"LOAD", "global_load_dword v1, v[8:9], off", "OTHER", "global_load_dword v2, v[8:9], off",
	"STORE", "global_store_dword v[8:9], v7, off", "SHARED", "ds_read_b32 v1, v8", "SCALAR", "s_load_dword s1, s[8:9], 0",
	"FIRST", "s_sendmsg_rtn_b32 s1, sendmsg(MSG_RTN_GET_REALTIME)",
	"SECOND", "s_sendmsg_rtn_b32 s2, sendmsg(MSG_RTN_GET_REALTIME)",
	"SAMPLE", "image_sample_lz v1, v8, s[8:15], s[4:7] dmask:1 dim:1D",
	"USE", "v_mov_b32 v0, v1", "WAIT", "s_waitcnt", "; ", "\n",
)

// A waitCase has the families that it is for, by prefix, and the wait that is missing before its last instruction.
type waitCase struct{ families, code, missing string }

var cases = []waitCase{
	{"gfx", "LOAD; USE", "vmcnt(0)"},
	{"gfx", "LOAD; WAIT vmcnt(0); USE", ""},
	{"gfx", "LOAD; WAIT lgkmcnt(0); USE", "vmcnt(0)"},
	{"gfx", "LOAD; OTHER; WAIT vmcnt(1); USE", ""},
	{"gfx", "LOAD; OTHER; WAIT vmcnt(2); USE", "vmcnt(1)"},
	{"gfx", "LOAD; LOAD; WAIT vmcnt(1); USE", "vmcnt(0)"},
	{"gfx", "LOAD; v_mov_b32 v1, 0", "vmcnt(0)"},
	{"gfx", "LOAD; v_fmac_f32 v1, v2, v3", "vmcnt(0)"},
	{"gfx", "LOAD; v_add_f64 v[4:5], v[0:1], v[4:5]", "vmcnt(0)"},
	{"gfx", "LOAD; global_load_dword v0, v1, s[8:9]", "vmcnt(0)"},
	{"gfx", "LOAD; " + strings.Repeat("OTHER; ", 62) + "USE", "vmcnt(62)"},
	{"gfx", "LOAD; " + strings.Repeat("OTHER; ", 63) + "USE", ""},
	{"gfx9", "LOAD; STORE; WAIT vmcnt(1); USE", ""},
	{"gfx1", "LOAD; STORE; WAIT vmcnt(1); USE", "vmcnt(0)"},
	{"gfx1", "LOAD; global_atomic_add v[8:9], v7, off; WAIT vmcnt(1); USE", "vmcnt(0)"},
	{"gfx1", "LOAD; global_atomic_add v2, v[8:9], v7, off glc; WAIT vmcnt(1); USE", ""},
	{"gfx1", "global_atomic_add v1, v[8:9], v7, off glc; s_waitcnt_vscnt null, 0; USE", "vmcnt(0)"},
	{"gfx1", "LOAD; s_waitcnt_vmcnt null, 0; USE", ""},
	{"gfx1", "LOAD; s_waitcnt_vmcnt null, 1; USE", "vmcnt(0)"},
	{"gfx1", "SHARED; s_waitcnt_lgkmcnt null, 0; USE", ""},
	{"gfx", "buffer_load_dword v1, off, s[8:11], 0; USE", "vmcnt(0)"},
	{"gfx90a", "image_load v1, v8, s[8:15] dmask:1; USE", "vmcnt(0)"},
	{"gfx1", "image_load v[0:1], v8, s[8:15] dmask:5 dim:1D; USE", "vmcnt(0)"},
	{"gfx1", "image_load v0, v8, s[8:15] dmask:5 dim:1D d16; v_mov_b32 v4, v1", ""},
	{"gfx1", "LOAD; image_load v4, [v8, v1], s[8:15] dmask:1 dim:2D", "vmcnt(0)"},
	{"gfx1", "LOAD; image_load v4, [v0, v2], s[8:15] dmask:1 dim:2D", ""},
	{"gfx1", "LOAD; image_store v4, v8, s[8:15] dmask:1 dim:1D; WAIT vmcnt(1); USE", "vmcnt(0)"},
	{"gfx10 gfx11", "SAMPLE; WAIT vmcnt(0); USE", ""},
	{"gfx", "flat_load_dword v1, v[8:9]; WAIT lgkmcnt(0); USE", "vmcnt(0) lgkmcnt(0)"},
	{"gfx", "flat_load_dword v1, v[8:9]; WAIT vmcnt(0); USE", "vmcnt(0) lgkmcnt(0)"},
	{"gfx", "flat_load_dword v1, v[8:9]; WAIT vmcnt(0) lgkmcnt(0); USE", ""},
	{"gfx", "SHARED; ds_write_b32 v8, v7; WAIT lgkmcnt(1); USE", ""},
	{"gfx", "SHARED; SCALAR; WAIT lgkmcnt(1); USE", "lgkmcnt(0)"},
	{"gfx", "SCALAR; SHARED; WAIT lgkmcnt(1); s_mov_b32 s0, s1", "lgkmcnt(0)"},
	{"gfx", "SCALAR; s_cmpk_eq_u32 s1, 3", "lgkmcnt(0)"},
	{"gfx", "ds_swizzle_b32 v1, v8 offset:1; USE", "lgkmcnt(0)"},
	{"gfx", "s_load_dwordx2 vcc, s[8:9], 0; s_cbranch_vccz 0", "lgkmcnt(0)"},
	{"gfx", "s_load_dwordx2 vcc, s[8:9], 0; v_div_fmas_f32 v0, v1, v2, v3", "lgkmcnt(0)"},
	{"gfx9 gfx10", "s_memtime s[0:1]; s_mov_b32 s2, s1", "lgkmcnt(0)"},
	{"gfx11", "s_sendmsg_rtn_b64 s[0:1], sendmsg(MSG_RTN_GET_REALTIME); s_mov_b32 s2, s1", "lgkmcnt(0)"},
	{"gfx11", "FIRST; SECOND; WAIT lgkmcnt(1); s_mov_b32 s0, s1", ""},
	{"gfx11", "FIRST; SHARED; WAIT lgkmcnt(1); s_mov_b32 s0, s1", "lgkmcnt(0)"},
	{"gfx11", "LOAD; v_dual_mov_b32 v4, v2 :: v_dual_mov_b32 v5, v1", "vmcnt(0)"},
	{"gfx9", "global_load_dword a1, v[8:9], off; USE", ""},
	{"gfx9", "global_load_dword a1, v[8:9], off; v_accvgpr_read_b32 v0, a1", "vmcnt(0)"},
	{"gfx", "ds_read_u16_d16_hi v1, v8; ds_write_b16 v8, v1", ""},
	{"gfx", "ds_read_u16_d16_hi v1, v8; ds_write_b16_d16_hi v8, v1", "lgkmcnt(0)"},
	{"gfx", "ds_read_u16_d16 v1, v8; USE", "lgkmcnt(0)"},
	{"gfx1", "LOAD; v_movrels_b32 v0, v1", ""},
	{"gfx9", "LOAD; s_set_gpr_idx_on s2, gpr_idx(SRC0); USE", ""},
	{"gfx950", "ds_read_b96_tr_b6 v[0:2], v8; v_mov_b32 v4, v2", "lgkmcnt(0)"},
	{"gfx950", "LOAD; global_load_lds_dwordx4 v[8:9], off; WAIT vmcnt(1); USE", ""},
	{"gfx950", "LOAD; v_permlane32_swap_b32 v1, v2", "vmcnt(0)"},
	{"gfx950", "LOAD; v_cvt_scalef32_pk32_f16_fp6 v[16:31], v[4:9], v1", "vmcnt(0)"},
	{"gfx950", "LOAD; v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:3], v[4:11], 0 cbsz:4", "vmcnt(0)"},
	{"gfx950", "LOAD; v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[4:11], v[4:11], 0, v2, v3", ""},
	{"gfx950", "LOAD; v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[4:11], v[4:11], 0, v1, v3", "vmcnt(0)"},
	{"gfx950", "LOAD; v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[4:11], v[4:11], 0, v2, v1", "vmcnt(0)"},
	{"gfx942 gfx950", "LOAD; v_smfmac_f32_16x16x32_f16 a[0:3], v[4:5], v[4:7], v1", "vmcnt(0)"},
}

// splitCases are for the families with split counters.
var splitCases = []waitCase{
	{"gfx", "LOAD; USE", "s_wait_loadcnt 0"},
	{"gfx", "LOAD; s_wait_loadcnt 0; USE", ""},
	{"gfx", "LOAD; s_wait_dscnt 0; s_wait_kmcnt 0; s_wait_storecnt_dscnt 0; s_wait_samplecnt 0; USE", "s_wait_loadcnt 0"},
	{"gfx", "LOAD; OTHER; s_wait_loadcnt 1; USE", ""},
	{"gfx", "LOAD; OTHER; s_wait_loadcnt_dscnt 0x100; USE", ""},
	{"gfx", "LOAD; OTHER; s_wait_loadcnt_dscnt 0x201; USE", "s_wait_loadcnt 1"},
	{"gfx", "LOAD; " + strings.Repeat("OTHER; ", 62) + "USE", "s_wait_loadcnt 62"},
	{"gfx", "LOAD; " + strings.Repeat("OTHER; ", 63) + "USE", ""},
	{"gfx", "LOAD; STORE; s_wait_loadcnt 1; USE", "s_wait_loadcnt 0"},
	{"gfx", "LOAD; global_inv; s_wait_loadcnt 1; USE", ""},
	{"gfx", "LOAD; global_wb; global_wbinv; s_wait_loadcnt 1; USE", "s_wait_loadcnt 0"},
	{"gfx", "LOAD; global_atomic_add v[8:9], v7, off; s_wait_loadcnt 1; USE", "s_wait_loadcnt 0"},
	{"gfx", "LOAD; global_atomic_add v2, v[8:9], v7, off th:TH_ATOMIC_RETURN; s_wait_loadcnt 1; USE", ""},
	{"gfx", "LOAD; SHARED; SCALAR; s_wait_idle; v_mov_b32 v1, s1", ""},
	{"gfx", "LOAD; SHARED; SCALAR; WAIT 0xffff; v_mov_b32 v1, s1", ""},
	{"gfx", "SHARED; SCALAR; s_wait_kmcnt 0; USE", "s_wait_dscnt 0"},
	{"gfx", "SHARED; SCALAR; s_wait_dscnt 0; v_add_nc_u32 v0, s1, v1", "s_wait_kmcnt 0"},
	{"gfx", "SHARED; SCALAR; USE; s_mov_b32 s0, s1", "s_wait_dscnt 0s_wait_kmcnt 0"},
	{"gfx", "SHARED; ds_write_b32 v8, v7; s_wait_storecnt_dscnt 0x3f01; USE", ""},
	{"gfx", "SCALAR; s_load_b32 s2, s[8:9], 0; s_wait_kmcnt 1; s_mov_b32 s0, s1", "s_wait_kmcnt 0"},
	{"gfx", "flat_load_b32 v1, v[8:9]; s_wait_loadcnt 0; USE", "s_wait_loadcnt 0; s_wait_dscnt 0"},
	{"gfx", "flat_load_b32 v1, v[8:9]; s_wait_loadcnt_dscnt 0; USE", ""},
	{"gfx", "FIRST; SECOND; s_wait_kmcnt 1; s_mov_b32 s0, s1", ""},
	{"gfx", "FIRST; SECOND; SCALAR; s_wait_kmcnt 2; s_mov_b32 s0, s2", "s_wait_kmcnt 0"},
	{"gfx", "s_get_barrier_state s1, -1; v_s_rcp_f32 s0, s1", "s_wait_kmcnt 0"},
	{"gfx", "global_load_tr_b64 v[0:1], v[8:9], off; USE", "s_wait_loadcnt 0"},
	{"gfx", "image_load v1, v8, s[8:15] dmask:1 dim:1D; s_wait_samplecnt 0; USE", "s_wait_loadcnt 0"},
	{"gfx", "SAMPLE; s_wait_loadcnt 0; USE", "s_wait_samplecnt 0"},
	{"gfx", "SAMPLE; OTHER; s_wait_samplecnt 0; USE", ""},
	{"gfx", "OTHER; SAMPLE; s_wait_loadcnt 1; v_mov_b32 v0, v2", "s_wait_loadcnt 0"},
	{"gfx", "scratch_load_block v[0:31], off, s0; USE", ""},
}

// assemble returns the machine code of each case of a family, by its index.
func assemble(t *testing.T, family *isa.Family, cases []waitCase) map[int][]byte {
	t.Helper()
	var source strings.Builder
	for i, c := range cases {
		if slices.ContainsFunc(strings.Fields(c.families), func(p string) bool { return strings.HasPrefix(family.Name, p) }) {
			fmt.Fprintf(&source, ".section .text.%d\n%s\n", i, shorthand.Replace(c.code))
		}
	}
	object := testenv.Run(t, source.String(), "llvm-mc-22",
		"-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-mcpu="+family.Name)
	code := map[int][]byte{}
	for _, s := range must.Get(elf.NewFile(bytes.NewReader(object))).Sections {
		var i int
		if _, err := fmt.Sscanf(s.Name, ".text.%d", &i); err == nil {
			code[i] = must.Get(s.Data())
		}
	}
	return code
}

func TestCountingRules(t *testing.T) {
	for _, family := range isa.Families {
		if target.OfFamily(family) == nil {
			continue
		}
		cases := map[bool][]waitCase{false: cases, true: splitCases}[family.HasSplitCounters]
		for i, code := range assemble(t, family, cases) {
			a := waits.Analysis{Decoder: isa.Decoder{Family: family, Wave64: !family.HasWave32}, Code: code}
			a.Enter(0)
			var board waits.Scoreboard
			var got string
			steps := maps.Collect(a.Steps())
			for _, pc := range slices.Sorted(maps.Keys(steps)) {
				if !a.Instrumented(pc) {
					continue
				}
				if f, found := board.Execute(steps[pc], 1); found {
					got += strings.TrimPrefix(f.Wait(), "s_waitcnt ")
				}
			}
			if c, suspicious := cases[i], a.Suspicious(); got != c.missing || suspicious != (got != "") {
				t.Errorf("%s: %s: %q is missing, want %q; suspicious: %v", family.Name, c.code, got, c.missing, suspicious)
			}
		}
	}
}

// codeObjects returns those of the committed bundles that match some patterns, by file and target.
func codeObjects(t *testing.T, patterns ...string) map[string]*image.Module {
	t.Helper()
	modules := map[string]*image.Module{}
	for _, pattern := range patterns {
		for _, path := range must.Get(filepath.Glob("../../../" + pattern)) {
			entries, _, err := image.Entries(must.ReadFile(t, path))
			for _, e := range must.Get(entries, err) {
				if e.Format == image.CodeObject && target.Running(e.Target) != nil {
					modules[fmt.Sprint(path, " ", e.Target)] = must.Get(e.Parse())
				}
			}
		}
	}
	if len(modules) == 0 {
		t.Fatal("no code objects in", patterns)
	}
	return modules
}

func TestCompiledCodeMissesNoWait(t *testing.T) {
	var result waitstest.Result
	for m := range maps.Values(codeObjects(t, "bench/*.bundle", "bench/*/*.bundle", "examples/*/*.bundle",
		"internal/test/gentest/*.bundle", "internal/test/conformance/testdata/*.bundle",
		"internal/gen/kernelc/testdata/*.bundle")) {
		must.OK(t, result.Add(m))
	}
	if t.Log(result); len(result.Suspects) > 0 {
		t.Error(strings.Join(result.Suspects, "\n"))
	}
}

func waitsForLoads(in *isa.Inst) bool {
	return slices.Contains(
		[]isa.Op{isa.SWaitcnt, isa.SWaitLoadcnt, isa.SWaitDscnt, isa.SWaitKmcnt, isa.SWaitLoadcntDscnt}, in.Op)
}

// weakenings returns what can stand in for a wait: no wait, and each that lets one more operation stay outstanding.
func weakenings(d isa.Decoder, wait uint32) (weaker []uint32) {
	const nop = 0xbf800000
	counts := func(word uint32) [2]int {
		var in isa.Inst
		if d.Decode(&in, binary.LittleEndian.AppendUint32(nil, word)) != nil || !waitsForLoads(&in) {
			return [2]int{}
		}
		if d.Family.HasSplitCounters {
			vector, _ := in.WaitsFor(isa.LoadCounter)
			shared, _ := in.WaitsFor(isa.SharedCounter)
			scalar, _ := in.WaitsFor(isa.ScalarCounter)
			return [2]int{vector, shared + scalar}
		}
		vector, shared := in.Waits()
		return [2]int{vector, shared}
	}
	c := counts(wait)
	for bit := range 16 {
		if got := counts(wait + 1<<bit); got == [2]int{c[0] + 1, c[1]} || got == [2]int{c[0], c[1] + 1} {
			weaker = append(weaker, wait+1<<bit)
		}
	}
	return append(weaker, nop)
}

// ordersMemory reports whether the wait at the start of some code is part of a barrier or a fence.
func ordersMemory(d isa.Decoder, code []byte) bool {
	var in isa.Inst
	for i := 0; i < 3 && d.Decode(&in, code) == nil; i, code = i+1, code[in.Size:] {
		if name := in.Op.String(); strings.Contains(name, "barrier") || strings.Contains(name, "inv") {
			return true
		}
	}
	return false
}

// In these kernels, every wait that does not order memory guards a register, and is as weak as it can be.
func TestDamagedWaitsAreFound(t *testing.T) {
	tried := 0
	for name, m := range codeObjects(t, "bench/kernels.bundle", "examples/mandelbrot/*.bundle",
		"examples/nearest/*.bundle", "examples/pipeline/*.bundle", "examples/saxpy/*.bundle") {
		d := waitstest.Decoder(m)
		for _, f := range must.Get(m.Functions()) {
			var in isa.Inst
			for at := 0; d.Decode(&in, f.Code[at:]) == nil; at += int(in.Size) {
				if !waitsForLoads(&in) || ordersMemory(d, f.Code[at:]) {
					continue
				}
				for _, word := range weakenings(d, binary.LittleEndian.Uint32(f.Code[at:])) {
					a := waits.Analysis{Decoder: d, Code: slices.Clone(f.Code)}
					binary.LittleEndian.PutUint32(a.Code[at:], word)
					a.Enter(0)
					if tried++; !a.Suspicious() {
						t.Errorf("%s: %s+%#x: nothing is found with %#x for %v", name, f.Name, at, word, &in)
					}
				}
			}
		}
	}
	if t.Log(tried, "damaged waits"); tried == 0 {
		t.Error("there are no waits")
	}
}

// Scalar loads that nothing waits for all reach the end, which would take quadratic time.
func BenchmarkEndlessLoads(b *testing.B) {
	load := []byte{0x44, 0, 0, 0xf4, 0, 0, 0, 0xfa}
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				a := waits.Analysis{Decoder: isa.Decoder{Family: isa.GFX1030}, Code: bytes.Repeat(load, n)}
				a.Enter(0)
			}
		})
	}
}
