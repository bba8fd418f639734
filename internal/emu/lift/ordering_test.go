package lift

import (
	"regexp"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/opt"
)

// The words are llvm-mc's, and the scopes and orders those of the code sequences in AMDGPUUsage.
func TestCacheBitsBecomeScopesAndFences(t *testing.T) {
	for _, c := range []struct {
		family *isa.Family
		text   string
		words  []uint32
		want   string
	}{
		{isa.GFX942, "global_load_dword v0, v[0:1], off", []uint32{0xdc508000, 0x7f0000}, "load"},
		{isa.GFX942, "global_load_dword v0, v[0:1], off sc0", []uint32{0xdc518000, 0x7f0000}, "load group"},
		{
			isa.GFX942, "global_load_dword v0, v[0:1], off sc1", []uint32{0xde508000, 0x7f0000},
			"fence storeload system; load device",
		},
		{isa.GFX942, "global_store_dword v[0:1], v2, off sc0 sc1", []uint32{0xde718000, 0x7f0200}, "store system"},
		{isa.GFX942, "global_atomic_add v0, v[0:1], v2, off sc0", []uint32{0xdd098000, 0x7f0200}, "atomic device"},
		{isa.GFX942, "buffer_wbl2 sc1", []uint32{0xe0a08000, 0x0}, "fence release device"},
		{isa.GFX942, "buffer_inv sc0 sc1", []uint32{0xe0a4c000, 0x0}, "fence acquire+storeload system"},
		{isa.GFX90A, "s_waitcnt vmcnt(0)", []uint32{0xbf8c0f70}, "fence release device"},
		{isa.GFX90A, "global_load_dword v0, v[0:1], off slc", []uint32{0xdc528000, 0x7f0000}, "load"},
		{isa.GFX1030, "s_waitcnt vmcnt(0)", []uint32{0xbf8c3f70}, ""},
		{isa.GFX1030, "global_load_dword v0, v[0:1], off glc", []uint32{0xdc318000, 0x7d0000}, "load group"},
		{isa.GFX1030, "global_load_dword v0, v[0:1], off glc dlc", []uint32{0xdc319000, 0x7d0000}, "load system"},
		{isa.GFX1030, "buffer_gl0_inv", []uint32{0xe1c40000, 0x0}, "fence acquire group"},
		{isa.GFX1100, "s_waitcnt_vscnt null, 0", []uint32{0xbc7c0000}, "fence release+storeload system"},
		{isa.GFX1200, "global_load_b32 v0, v[0:1], off th:TH_LOAD_NT", []uint32{0xee05007c, 0x100000, 0}, "load"},
		{isa.GFX1200, "global_load_b32 v0, v[0:1], off scope:SCOPE_SE", []uint32{0xee05007c, 0x40000, 0}, "load group"},
		{isa.GFX1200, "global_store_b32 v[0:1], v0, off scope:SCOPE_DEV", []uint32{0xee06807c, 0x80000, 0}, "store device"},
		{isa.GFX1200, "flat_atomic_add_u32 v[0:1], v0 scope:SCOPE_SYS", []uint32{0xec0d407c, 0xc0000, 0}, "atomic system"},
		{isa.GFX1200, "global_inv scope:SCOPE_SE", []uint32{0xee0ac07c, 0x40000, 0}, "fence acquire group"},
		{isa.GFX1200, "global_wb scope:SCOPE_SYS", []uint32{0xee0b007c, 0xc0000, 0}, "fence release system"},
		{isa.GFX1200, "global_wbinv scope:SCOPE_DEV", []uint32{0xee13c07c, 0x80000, 0}, "fence acqrel device"},
		{isa.GFX1200, "s_wait_storecnt 0x0", []uint32{0xbfc10000}, "fence release+storeload system"},
		{isa.GFX1200, "s_wait_storecnt_dscnt 0x0", []uint32{0xbfc90000}, "fence release+storeload system"},
		{isa.GFX1200, "s_wait_storecnt_dscnt 0x3f00", []uint32{0xbfc93f00}, ""},
		{isa.GFX1200, "s_wait_loadcnt_dscnt 0x0", []uint32{0xbfc80000}, ""},
	} {
		f := liftWords(c.family, 64, usualMode, c.words...)
		opt.Optimize(f, opt.Options{Verify: true})
		var got []string
		ordering := regexp.MustCompile(`= (fence .*)|= (load|store|atomic) .*size=4( group| device| system)?`)
		for _, match := range ordering.FindAllStringSubmatch(f.String(), -1) {
			got = append(got, strings.Join(match[1:], ""))
		}
		if got := strings.Join(got, "; "); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.family.Name, c.text, got, c.want)
		}
	}
}
