package image

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

var placeSources = map[string]string{
	"include/hip/inner.h": "static inline void inner(volatile int *p) { *p = 1; }\n",
	"include/hip/outer.h": "#include \"inner.h\"\nstatic inline void outer(volatile int *p) { inner(p); inner(p + 9); }\n",
	"k.c": `#include "include/hip/outer.h"
static inline void own(volatile int *p) { *p = 2; }
static __attribute__((noinline)) void called(volatile int *p) { outer(p); }
__attribute__((amdgpu_kernel, visibility("protected"))) void k(int *p) {
  outer(p);
  own(p + 1);
  called(p + 2);
}
`,
}

func compileForPlaces(t *testing.T, flags string) *Module {
	t.Helper()
	testenv.Tool(t, "ld.lld-22")
	dir := t.TempDir()
	must.OK(t, os.MkdirAll(filepath.Join(dir, "include/hip"), 0o700))
	for name, text := range placeSources {
		must.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "clang-22"), strings.Fields(
		"--target=amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib -nostdlibinc -O2 k.c -o k.co "+flags)...)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	must.OK(t, cmd.Run())
	return mustParse(must.ReadFile(t, filepath.Join(dir, "k.co")))
}

// placesOfStores returns those of the stores to global or flat memory, in order.
func placesOfStores(m *Module) (stores []string) {
	places := Places{Module: m}
	for _, f := range must.Get(m.Functions()) {
		for at := 0; at < len(f.Code); at += 4 {
			if f.Code[at+3] == 0xdc && f.Code[at+2] == 0x70 {
				stores = append(stores, places.At(f.Addr+uint64(at)))
			}
		}
	}
	slices.Sort(stores)
	return stores
}

func TestPlacesAreLinesOfTheUser(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{
		"-g", "-gdwarf-4", "-gline-tables-only", "-gdwarf-4 -gline-tables-only", "-g -ffunction-sections -Wl,--emit-relocs",
		"-g -Wl,--compress-debug-sections=zlib", "-g -Wl,--compress-debug-sections=zstd",
	} {
		want := []string{"k.c:2", "k.c:3", "k.c:3", "k.c:5", "k.c:5"}
		if got := placesOfStores(compileForPlaces(t, flags)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", flags, got, want)
		}
	}
}

func TestPlacesWithoutLinesAreOffsets(t *testing.T) {
	got := strings.Join(placesOfStores(compileForPlaces(t, "")), " ")
	if !regexp.MustCompile(`^(called\+0x\w+ ?){2}(entry\+0x\w+ ?){3}$`).MatchString(got) {
		t.Error(got)
	}
}

func TestDetachedPlacesOutliveTheData(t *testing.T) {
	for flags, want := range map[string]string{"-g": "k.c:", "": "entry+0x0"} {
		m := compileForPlaces(t, flags)
		places := Places{Module: m}
		places.Detach(false)
		clear(m.Data)
		if got := places.At(m.Kernels[0].CodeAddr); !strings.HasPrefix(got, want) {
			t.Errorf("with %q: got %q, want %q", flags, got, want)
		}
	}
}

func TestDamagedLinesStillGivePlaces(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	for _, flags := range []string{"-g", "-gdwarf-4", "-g -Wl,--compress-debug-sections=zstd"} {
		whole := compileForPlaces(t, flags)
		for range 1000 {
			m := *whole
			m.Data = bytes.Clone(m.Data)
			for _, s := range must.Get(readELF(m.Data)).sections {
				if strings.HasPrefix(s.name, ".debug_") && random.IntN(3) == 0 {
					s.data[random.IntN(len(s.data))] = []byte{0, 0x7f, 0xff, byte(random.Uint32())}[random.IntN(4)]
				}
			}
			if got := placesOfStores(&m); slices.Contains(got, "") {
				t.Fatalf("%s: %q", flags, got)
			}
		}
	}
}
