package kernelc_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

func TestDefaultTargetsCoverTheSoftwareGPU(t *testing.T) {
	for _, name := range emutarget.Names() {
		if _, err := image.Select(builtinsBundle, image.Target{Processor: name}); err != nil {
			t.Error(err)
		}
	}
}

func TestGenericCodeRunsOnItsMembersOnly(t *testing.T) {
	const source = `extern "C" __global__ void k(float *p, float x) { p[threadIdx.x] = x * x + threadIdx.x; }`
	// As LLVM's AMDGPUUsage has them.
	for generic, members := range map[string]string{
		"gfx9-4-generic": "gfx942 gfx950", "gfx10-3-generic": "gfx1030",
		"gfx11-generic": "gfx1100 gfx1101 gfx1102 gfx1151", "gfx12-generic": "gfx1200 gfx1201",
	} {
		bundle := testrig.Compile(t, "k.cu", source, testrig.Options(t, generic))
		for _, name := range emutarget.Names() {
			t.Run(generic+"-"+name, func(t *testing.T) {
				device := testrig.Open(t, "soft:"+name)
				if !slices.Contains(strings.Fields(members), name) {
					_, err := device.Load(t.Context(), bundle)
					if err == nil || !strings.Contains(err.Error(), generic) || !strings.Contains(err.Error(), name) {
						t.Errorf("loading gave %v", err)
					}
					return
				}
				r := testrig.New(t, device, bundle)
				out := testrig.Pinned[float32](r, 0, 0, 0)
				r.RunKernel("k", doorbell.Cover(3, 3), out, float32(3))
				if got := out.Host(); !slices.Equal(got, []float32{9, 10, 11}) {
					t.Errorf("got %v", got)
				}
			})
		}
	}
}

func TestProcessorsThatGenericCodeFailsGetTheirOwn(t *testing.T) {
	const manyRegisters = `
#ifdef __GFX11__
  int v[160];
#pragma unroll
  for (int i = 0; i < 160; i++) asm volatile("v_mov_b32 %0, 0" : "=v"(v[i]));
#pragma unroll
  for (int i = 0; i < 160; i++) asm volatile("" :: "v"(v[i]));
#endif`
	for name, c := range map[string]struct{ generic, body, has, lacks string }{
		"no need":   {"gfx12-generic", "#ifdef __gfx1030__\n*p = 1;\n#endif", "gfx12-generic", ""},
		"macro":     {"gfx12-generic", "#ifdef __gfx1201__\n*p = 1;\n#endif", "gfx12-generic gfx1201", ""},
		"name":      {"gfx12-generic", "*p = __amdgcn_processor__[6];", "gfx1200 gfx1201", ""},
		"refused":   {"gfx12-generic", "#ifdef __gfx1200__\n#error\n#endif", "gfx1201", "gfx1200"},
		"no member": {"gfx12-generic", "#ifdef __GFX12__\n#error\n#endif", "", "gfx12-generic"},
		"8-bit floats": {
			"gfx9-4-generic", "#ifdef __GFX9__\n*p = __builtin_amdgcn_cvt_f32_fp8(*p, 0);\n#endif", "gfx942 gfx950", "",
		},
		"feature test": {
			"gfx9-4-generic", "#if __has_builtin(__builtin_amdgcn_prng_b32)\n*p = 1;\n#endif", "gfx9-4-generic gfx950", "",
		},
		"later architecture": {
			"gfx12-generic", "#if __CUDA_ARCH__ >= 800 && __gfx1200__\n*p = 1;\n#endif", "gfx12-generic gfx1200", "",
		},
		"shared memory": {
			"gfx9-4-generic", "#ifdef __GFX9__\n__shared__ volatile int s[30000];\n*p = s[*p];\n#endif", "gfx950", "gfx942",
		},
		"registers": {"gfx11-generic", manyRegisters, "gfx11-generic gfx1100 gfx1101 gfx1151", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var warnings strings.Builder
			opts := testrig.Options(t, "gfx1030,"+c.generic)
			opts.Optional, opts.AddTargets, opts.Diagnostics = opts.Targets[1:], true, &warnings
			path := filepath.Join(t.TempDir(), "k.cu")
			must.OK(t, os.WriteFile(path, []byte("__global__ void k(int *p) {\n"+c.body+"\n}\n"), 0o600))
			entries, _, err := image.Entries(must.Get(kernelc.Compile(t.Context(), path, opts)))
			must.OK(t, err)
			var has []string
			for _, e := range entries[1:] {
				has = append(has, e.Target.String())
			}
			var lacks string
			if m := regexp.MustCompile(`no code for (.*), which`).FindStringSubmatch(warnings.String()); m != nil {
				lacks = m[1]
			}
			if strings.Join(has, " ") != c.has || lacks != c.lacks {
				t.Errorf("the bundle has %v and lacks %q, want %q and %q", has, lacks, c.has, c.lacks)
			}
		})
	}
}
