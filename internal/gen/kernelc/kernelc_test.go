package kernelc_test

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

func TestHeadersWorkAtOtherOptimisationLevels(t *testing.T) {
	for _, c := range [][2]string{
		{"0", "gfx90a"}, {"0", "gfx942"}, {"0", "gfx1030"}, {"0", "gfx1100"}, {"0", "gfx1201"},
		{"1", "gfx90a"}, {"3", "gfx1151"}, {"s", "gfx950"},
	} {
		level, target := c[0], c[1]
		t.Run(target+"-O"+level, func(t *testing.T) {
			opts := testrig.Options(t, target)
			opts.Optimize = level
			r := testrig.New(t, testrig.Open(t, "soft:"+target), testrig.Compile(t, "k.cu", builtinsSource, opts))
			checkExpressions(r)
			checkAtomics(r)
		})
	}
}

func TestWaveOf64LanesActsAsTwoWarps(t *testing.T) {
	t.Setenv("CCC_OVERRIDE_OPTIONS", "#+-mwavefrontsize64") // clang's own way to add a flag, quietly
	opts := testrig.Options(t, "gfx1030,gfx1100,gfx1201")
	bundle := testrig.Compile(t, "k.cu", builtinsSource, opts)
	for _, target := range opts.Targets {
		if size := must.Get(image.Select(bundle, target)).Kernel("evaluate").WaveSize; size != 64 {
			t.Fatalf("the kernel has waves of %d lanes", size)
		}
		checkExpressions(testrig.New(t, testrig.Open(t, "soft:"+target.String()), bundle))
	}
}

func TestOtherTargetsCompile(t *testing.T) {
	opts := testrig.Options(t, "gfx1012,sm_120,sm_90a")
	entries, _, err := image.Entries(testrig.Compile(t, "k.cu", builtinsSource, opts))
	if err != nil || len(entries) != len(opts.Targets) {
		t.Fatalf("got %v, %v", entries, err)
	}
	for i, e := range entries {
		if e.Target != opts.Targets[i] {
			t.Errorf("entry %d is for %v, want %v", i, e.Target, opts.Targets[i])
		}
	}
}

// No result on one card would show a missing scope.
func TestSystemAtomicsKeepTheirScopeInPTX(t *testing.T) {
	for _, operation := range []string{"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch"} {
		if !bytes.Contains(builtinsBundle, []byte("atom.relaxed.sys."+operation)) {
			t.Errorf("there is no %s with the scope of the system", operation)
		}
	}
}

func TestWindowsTextGivesTheSameBundle(t *testing.T) {
	const source = "#define TWICE(x) \\\n  (2 * (x))\nextern \"C\" __global__ void k(int *p) { *p = TWICE(*p); } // é\n"
	opts := testrig.Options(t, kernelc.DefaultTargets)
	windows := "\xef\xbb\xbf" + strings.ReplaceAll(source, "\n", "\r\n")
	if !bytes.Equal(testrig.Compile(t, "k.cu", source, opts), testrig.Compile(t, "k.cu", windows, opts)) {
		t.Error("the bundles differ")
	}
}

func TestHeadersAddNothingToAProgramThatDoesNotUseThem(t *testing.T) {
	const source = "#include <iostream>\n#include <cooperative_groups.h>\n#include <hip/hip_runtime.h>\n" +
		"__global__ void k(float4 *p) { *p *= std::numeric_limits<float>::max(); }\nint main() { printf(\"host\"); }"
	bundle := testrig.Compile(t, "k.cu", source, testrig.Options(t, kernelc.DefaultTargets))
	if bytes.Contains(bundle, []byte("__doorbell")) {
		t.Error("the bundle has a symbol from the headers")
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := kernelc.Compile(ctx, "testdata/builtins.cu", testrig.Options(t, "gfx1030"))
	must.Fail(t, err, context.Canceled)
}
