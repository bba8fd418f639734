package kernelc_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

const linesHeader = "__device__ inline void storeTwice(int *p, int v) { *p = 2 * v; }\n"

const linesKernel = `#include <cuda_runtime.h>
#include <twice.h>
__global__ void k(int *p) {
  int v = atomicAdd(p + threadIdx.x, 1);
  __syncthreads();
  storeTwice(p, v);
}
`

func TestLinesAreTheUsersAndHoldNoPath(t *testing.T) {
	for name, host := range map[string]string{"plain": "", "with host code": "int main() { std::cout << 1; }\n"} {
		t.Run(name, func(t *testing.T) {
			var bundles [2][]byte
			for i := range bundles {
				dir, include, opts := t.TempDir(), filepath.Join(t.TempDir(), "lib"), testrig.Options(t, "gfx1030,sm_70")
				opts.Lines, opts.IncludeDirs = true, []string{include}
				must.Do(os.Mkdir(include, 0o700))
				must.Do(os.WriteFile(filepath.Join(include, "twice.h"), []byte(linesHeader), 0o600))
				must.Do(os.WriteFile(filepath.Join(dir, "k.cu"), []byte(linesKernel+host), 0o600))
				bundles[i] = must.Get(kernelc.Compile(t.Context(), filepath.Join(dir, "k.cu"), opts))
			}
			if !bytes.Equal(bundles[0], bundles[1]) || bytes.Contains(bundles[0], []byte(must.Get(os.Getwd()))) {
				t.Error("the bundle depends on where it was made")
			}
			module := must.Get(image.Select(bundles[0], image.Target{Processor: "gfx1030"}))
			places, k := image.Places{Module: module}, module.Kernels[0]
			var got []string
			for offset := uint64(0); offset < k.CodeSize; offset += 4 {
				got = append(got, places.At(k.CodeAddr+offset))
			}
			slices.Sort(got)
			want := []string{"k.cu:4", "k.cu:5", "k.cu:7", "lib/twice.h:1"}
			if got = slices.Compact(got); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
