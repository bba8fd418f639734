//go:build linux && amd64

package rocmtest

import (
	"debug/elf"
	"path/filepath"
	"strings"
	"testing"

	emutarget "github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/hsa/hsalib"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// hsaSymbols returns the version of each HSA function that a file defines or imports.
func hsaSymbols(t *testing.T, path string) map[string]string {
	t.Helper()
	file := must.Get(elf.Open(path))
	defer file.Close()
	versions := map[string]string{}
	for _, s := range must.Get(file.DynamicSymbols()) {
		if strings.HasPrefix(s.Name, "hsa_") {
			versions[s.Name] = s.Version
		}
	}
	if versions["hsa_init"] == "" {
		t.Fatalf("%s does not mention hsa_init", path)
	}
	return versions
}

func TestExportsWhatROCm7Links(t *testing.T) {
	skipUnlessDefaultTarget(t)
	testenv.Tool(t, "gcc")
	must.OK(t, buildDoorbell())
	ours := hsaSymbols(t, filepath.Join(binDir, hsalib.Name))
	for _, file := range []string{debianLibs + "/" + hsalib.Name, debianLibs + "/libamdhip64.so.7", "/usr/bin/rocminfo"} {
		for name, version := range hsaSymbols(t, testenv.ROCm7(t, file)) {
			if ours[name] != version {
				t.Errorf("%s has %s at version %q, and we at %q", file, name, version, ours[name])
			}
		}
	}
}

func TestROCr7Functions(t *testing.T) {
	skipUnlessDefaultTarget(t)
	program := compile(t, testenv.Tool(t, "g++"), "testdata/rocr7.cpp", "-std=c++20",
		"-I", testenv.ROCm7(t, "/usr/include"), testenv.ROCm7(t, debianLibs+"/"+hsalib.Name), "-Wl,--allow-shlib-undefined")
	for _, checks := range []string{"", "all"} {
		o := job{program: program, env: []string{"DOORBELL_CHECK=" + checks}}.run(t)
		if !o.passed() || !strings.Contains(o.stderr, "cannot swap") {
			t.Errorf("with checks %q: %v", checks, o)
		}
	}
}

func TestHIP7WithItsOwnHeaders(t *testing.T) {
	skipUnlessDefaultTarget(t)
	object := compile(t, testenv.Tool(t, "clang++-22"), "testdata/hip7.hip", append(cxxFlags, "-c", deviceLibraries(t),
		"--rocm-path="+testenv.ROCm7(t, "/usr"), "-isystem", testenv.ROCm7(t, "/usr/include"),
		"--offload-arch=gfx9-4-generic,gfx10-3-generic,gfx11-generic,gfx12-generic,gfx90a", "--offload-compress")...)
	program := compile(t, testenv.Tool(t, "g++"), object, hip7(t)...)
	for _, target := range emutarget.Names() {
		job{program: program, target: target}.pass(t)
	}
}

func TestROCmInfo7(t *testing.T) {
	skipUnlessDefaultTarget(t)
	o := job{program: testenv.ROCm7(t, "/usr/bin/rocminfo"), gpus: 2}.run(t)
	gpus := strings.Count(o.stdout, "amdgcn-amd-amdhsa--gfx1030")
	if !o.state.Success() || gpus != 2 || !strings.Contains(o.stdout, "Done") {
		t.Error(o)
	}
}

// The lines are those that rocminfo prints for a Radeon 8060S and a Radeon RX 7800 XT.
func TestROCmInfo7DescribesTheChip(t *testing.T) {
	skipUnlessDefaultTarget(t)
	for target, lines := range map[string][]string{
		"gfx1151": {"L2: 2048(0x800) KB L3: 32768(0x8000) KB Chip ID: 5510(0x1586)", "Memory Properties: APU"},
		"gfx1101": {"L2: 4096(0x1000) KB L3: 65536(0x10000) KB Chip ID: 29822(0x747e)", "Memory Properties: Features"},
	} {
		o := job{program: testenv.ROCm7(t, "/usr/bin/rocminfo"), target: target}.run(t)
		_, gpu, _ := strings.Cut(strings.Join(strings.Fields(o.stdout), " "), "Name: "+target)
		for _, line := range lines {
			if !strings.Contains(gpu, line) {
				t.Errorf("%s lacks %q: %v", target, line, o)
			}
		}
	}
}
