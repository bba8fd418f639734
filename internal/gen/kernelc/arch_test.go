package kernelc_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/image/symbol"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

// build compiles k.cu, beside which lies h.cuh, and returns the bundle and the messages.
func build(t *testing.T, source, header string, opts kernelc.Options) (bundle []byte, messages string, err error) {
	t.Helper()
	dir := t.TempDir()
	must.Do(os.WriteFile(filepath.Join(dir, "k.cu"), []byte(source+"\n"), 0o600))
	must.Do(os.WriteFile(filepath.Join(dir, "h.cuh"), []byte(header+"\n"), 0o600))
	var log strings.Builder
	opts.Diagnostics = &log
	bundle, _, err = kernelc.CompileTyped(t.Context(), filepath.Join(dir, "k.cu"), opts)
	return bundle, strings.ReplaceAll(log.String(), dir+string(filepath.Separator), ""), err
}

// contents lists a bundle as "gfx1030: a b; sm_70: a".
func contents(bundle []byte) string {
	entries, _, _ := image.Entries(bundle)
	var parts []string
	for _, e := range entries {
		var names []string
		for _, k := range must.Get(e.Parse()).Kernels {
			name, _, _ := strings.Cut(symbol.Readable(k.Name), "(")
			names = append(names, name)
		}
		slices.Sort(names)
		parts = append(parts, fmt.Sprintf("%v: %s", e.Target, strings.Join(names, " ")))
	}
	return strings.Join(parts, "; ")
}

func TestConditionsOnTheTargetLoseNoKernel(t *testing.T) {
	const a, b = "__global__ void a(int *p) { *p = 1; }\n", "__global__ void b(int *p) { *p = 2; }\n"
	for name, c := range map[string]struct{ source, header, contents, messages string }{
		"through macros of a header": {
			source:   "#include \"h.cuh\"\n" + a + "#ifdef MODERN\nKERNEL(b)\n#endif",
			header:   "#define KERNEL(n) __global__ void n() {}\n#if __CUDA_ARCH__ / 100 > 8\n#define MODERN\n#endif",
			contents: "gfx1030: a b; sm_70: a; sm_90: a b",
			messages: `^k.cu: note: only the code for gfx1030, sm_90 has b\(\)\n$`,
		},
		"with NVIDIA's assembly": {
			source:   a + "#if __CUDA_ARCH__ >= 800\n__global__ void b() { asm(\"cp.async.wait_all;\"); }\n#endif",
			contents: "gfx1030: a; sm_70: a; sm_80: a b",
			messages: `the code for gfx1030 lacks .* 800, which does not compile`,
		},
		"for Hopper alone": {
			source: a + "#if __CUDA_ARCH__ >= 900 && defined(__NVPTX__)\n" +
				"__global__ void b() { asm(\"wgmma.fence.sync.aligned;\"); }\n#endif",
			contents: "gfx1030: a; sm_70: a; sm_90a: a b",
			messages: `^k.cu: note: only the code for sm_90a has b`,
		},
		"one or the other": {
			source:   "#if __CUDA_ARCH__ < 800\n" + a + "#else\n" + b + "#endif",
			contents: "gfx1030: a; sm_70: a",
			messages: `gfx1030, sm_70 lacks .* would take away kernel a`,
		},
		"a body with a placeholder": {
			source:   "__global__ void a(int *p) {\n#if __CUDA_ARCH__ >= 800\n*p = 1;\n#else\nassert(false);\n#endif\n}",
			contents: "gfx1030: a; sm_70: a; sm_80: a", messages: `^$`,
		},
		"only for newer cards": {
			source:   "#if __CUDA_ARCH__ < 800\n#error too old\n#endif\n" + a,
			contents: "gfx1030: a; sm_80: a",
			messages: `^k.cu: warning: .* NVIDIA cards before sm_80; --target sm_70 shows why\n$`,
		},
		"a plain if": {
			source:   "__global__ void a(int *p) { if (__CUDA_ARCH__ > 800) *p = 1; }",
			contents: "gfx1030: a; sm_70: a; sm_86: a", messages: `^$`,
		},
		"the same work in two ways": {
			source: "#if __CUDA_ARCH__ >= 800\n#define N 64\n#else\n#define N 32\n#endif\n" +
				"__global__ void a(int *p) { *p = N; }",
			contents: "gfx1030: a; sm_70: a", messages: `^$`,
		},
		"for one vendor": {
			source:   a + "#ifdef __AMDGCN__\n" + b + "#endif",
			contents: "gfx1030: a b; sm_70: a",
			messages: `^k.cu: note: only the code for gfx1030 has b`,
		},
		"for no target": {
			source: a + "#if defined(__gfx1200__)\n\n" + b + "#endif\n" +
				"#if CUDART_VERSION >= 11000\n#include \"h.cuh\"\n#endif",
			header:   "__global__ void c() {}",
			contents: "gfx1030: a; sm_70: a",
			messages: `^k.cu:4: warning: .* on line 2 .*\nk.cu:7: warning: .* on line 6 .*\n$`,
		},
		"switched off by the user": {
			source: "#ifdef __gfx1200__\n" + a + "#else\n" + a + "#endif\n#ifdef DEBUG\n" + b + "#endif\n" +
				"#if 0\n#ifdef __NVPTX__\n" + b + "#endif\n#endif\n#ifndef __CUDA_ARCH__\n// __global__\n#endif",
			contents: "gfx1030: a; sm_70: a", messages: `^$`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts := testrig.Options(t, "gfx1030,sm_70")
			opts.AddTargets = true
			bundle, messages, err := build(t, c.source, c.header, opts)
			got := contents(bundle)
			if err != nil || got != c.contents || !regexp.MustCompile(c.messages).MatchString(messages) {
				t.Errorf("got %q, %v and the messages\n%swant %q and %s", got, err, messages, c.contents, c.messages)
			}
		})
	}
}

func TestNamedTargetsGetNoOthers(t *testing.T) {
	const source = "__global__ void a(int *p) {\n#if __CUDA_ARCH__ >= 800\n*p = 1;\n#endif\n}"
	bundle, messages, err := build(t, source, "", testrig.Options(t, "sm_75"))
	if got := contents(bundle); err != nil || got != "sm_75: a" || !strings.Contains(messages, "needs sm_80 in --target") {
		t.Errorf("got %q, %v and %q", got, err, messages)
	}
}

// No result on one card would show a missing scope or order.
func TestBuiltInAtomicsKeepTheirScopeAndOrderInPTX(t *testing.T) {
	for call, want := range map[string]string{
		"__atomic_fetch_add(p, 2, __ATOMIC_RELAXED)":          "atom.relaxed.sys.add.u32",
		"__atomic_sub_fetch(p, 2, __ATOMIC_RELEASE)":          "fence.acq_rel.sys atom.relaxed.sys.add.u32",
		"__atomic_exchange_n((int **)p, p, __ATOMIC_ACQUIRE)": "atom.relaxed.sys.exch.b64 fence.acq_rel.sys",
		"__atomic_fetch_or((volatile char *)p, 2, 0)":         "atom.relaxed.sys.global.cas.b32",
		"__sync_fetch_and_xor(p, 2)":                          "fence.sc.sys atom.relaxed.sys.xor.b32 fence.acq_rel.sys",
		"__c11_atomic_fetch_max((_Atomic(int) *)p, 2, 0)":     "atom.relaxed.sys.max.s32",
		"__hip_atomic_fetch_and(p, 2, 0, 5)":                  "atom.relaxed.sys.and.b32",
		"atomicAdd(p, 2)":                                     "atom.global.add.u32",
	} {
		bundle := testrig.Compile(t, "k.cu", "__global__ void k(int *p) { "+call+"; }", testrig.Options(t, "sm_70"))
		got := bytes.Join(regexp.MustCompile(`\b(atom|fence)\.[\w.]+`).FindAll(bundle, -1), []byte(" "))
		if string(got) != want {
			t.Errorf("%s: got %s, want %s", call, got, want)
		}
	}
}

func TestAtomicsOnSharedMemoryAreOneInstruction(t *testing.T) {
	const source = "__global__ void k(int *p) { __shared__ int s[32]; s[threadIdx.x] = 0; __syncthreads();\n" +
		"p[threadIdx.x] = %s; }"
	size := func(call string) uint64 {
		bundle := testrig.Compile(t, "k.cu", fmt.Sprintf(source, call), testrig.Options(t, "gfx1030"))
		return must.Get(image.Select(bundle, image.Target{Processor: "gfx1030"})).Kernels[0].CodeSize
	}
	if got, want := size("atomicMax(s + threadIdx.x / 2, 5)"), size("atomicAdd(s + threadIdx.x / 2, 5)"); got != want {
		t.Errorf("the kernel has %d bytes with a maximum, and %d with a sum", got, want)
	}
}
