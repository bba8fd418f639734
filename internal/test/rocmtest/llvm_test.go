//go:build linux && amd64

package rocmtest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

func TestLiboffload(t *testing.T) {
	t.Parallel()
	offloadJob(t, *target).pass(t)
}

func offloadJob(t *testing.T, codeTarget string) job {
	t.Helper()
	library := testenv.Installed(t, llvm22+"/lib/libLLVMOffload.so")
	testenv.Installed(t, llvm22+"/bin/ld.lld")
	kernels := compile(t, testenv.Tool(t, "clang-22"), "testdata/offload_kernels.c",
		"-std=c23", "-O2", "--target=amdgcn-amd-amdhsa", "-mcpu="+codeTarget, "-nogpulib", "-nostdlibinc")
	program := compile(t, testenv.Tool(t, "clang++-22"), "testdata/offload.cpp", slices.Concat(cxxFlags,
		[]string{"-isystem", llvm22 + "/include", library, "-Wl,-rpath," + filepath.Dir(library)})...)
	return job{program: program, env: []string{"KERNELS=" + kernels}}
}

func TestOffloadDeviceInfo(t *testing.T) {
	t.Parallel()
	o := job{program: testenv.Installed(t, llvm22+"/bin/llvm-offload-device-info"), gpus: 2}.run(t)
	listed := 0
	for line := range strings.Lines(o.stdout) {
		if slices.Equal(strings.Fields(line), []string{"Name:", processorOf(*target)}) {
			listed++
		}
	}
	if !o.state.Success() || listed != 2 {
		t.Errorf("%d devices are named %s, want 2: %v", listed, processorOf(*target), o)
	}
}

func TestOpenMP(t *testing.T) {
	t.Parallel()
	llvm19 := testenv.CachePath(t, "llvm-19/usr/lib/llvm-19")
	clang := testenv.Installed(t, llvm19+"/bin/clang++")
	if _, err := os.Stat(llvm19 + "/lib/libomptarget-amdgpu-" + processorOf(*target) + ".bc"); err != nil {
		t.Skip("LLVM 19 has no OpenMP runtime for " + *target)
	}
	program := compile(t, clang, "testdata/openmp.cpp", slices.Concat(cxxFlags, []string{
		"-fopenmp", "--offload-arch=" + *target, deviceLibraries(t),
		"-L" + llvm19 + "/lib", "-Wl,-rpath," + llvm19 + "/lib",
	})...)
	job{program: program, env: []string{"OMP_TARGET_OFFLOAD=mandatory"}}.pass(t)
}
