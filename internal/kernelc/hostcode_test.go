package kernelc_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/kernelc"
)

func TestHostCodeIsIgnoredButForItsLaunches(t *testing.T) {
	opts := options(t, "gfx1030")
	var warnings strings.Builder
	opts.Diagnostics = &warnings
	_, types, err := kernelc.CompileTyped(t.Context(), "testdata/hostcode.cu", opts)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, k := range types.Kernels {
		got = append(got, k.Name)
	}
	slices.Sort(got)
	want := []string{"deduced<int>", "deduced<short>", "first<double, 128>", "first<float, 64>", "first<int, 32>"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if text := warnings.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "template unused makes no") {
		t.Errorf("the warnings are %q", text)
	}
}

func TestErrorsInDeviceCodeAreNeverIgnored(t *testing.T) {
	const host = "int main() { unknown_to_host(); }\n"
	for name, c := range map[string]struct{ source, want string }{
		"kernel":    {"#define KERNEL __global__\nKERNEL void k(int *p) { *p = oops; }", "k.cu:3:30: error"},
		"constexpr": {"constexpr int f() { oops(); return 1; }\n__global__ void k(int *p) { *p = f(); }", "k.cu:2:21: error"},
		"member":    {"struct S { oops a; int b; };\n__global__ void k(S *p) { p->b = 1; }", "k.cu:2:12: error"},
		"assertion": {"static_assert(sizeof(int) == 3);\n__global__ void k() {}", "k.cu:2:15: error"},
		"brace":     {"__global__ void k(int *p) {\nif (*p) *p = 1; }\np[1] = 2;\n}", "k.cu:4:1: error"},
		"no kernel": {"__globl__ void k(int *p) { *p = 1; }", "k.cu:2:1: error"},
		"misspelt":  {"__global__ void k() {}\n_global__ void l(int *p) { p[threadIdx.x] = 1; }", "k.cu:3:1: error"},
		"forced": {
			"#pragma clang force_cuda_host_device begin\nint f() { oops(); return 1; }\n" +
				"#pragma clang force_cuda_host_device end\n__global__ void k(int *p) { *p = f(); }", "k.cu:3:11: error",
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "k.cu")
			if err := os.WriteFile(path, []byte(host+c.source+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			_, err := kernelc.Compile(t.Context(), path, options(t, "gfx1030"))
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want %s", err, c.want)
			}
			if name == "kernel" && strings.Contains(err.Error(), "unknown_to_host") {
				t.Errorf("the error speaks of host code: %v", err)
			}
		})
	}
}
