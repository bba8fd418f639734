package difftest

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

func newTester(t *testing.T, config Config) *Tester {
	t.Helper()
	if testing.Short() {
		t.Skip("it is too slow for -short")
	}
	testenv.Tool(t, Clang)
	t.Parallel()
	config.Engines, config.Levels = cpu.Engines(), 1
	tester := must.Get(New(t.Context(), config))
	t.Cleanup(tester.Close)
	return tester
}

// oneBuild is for tests of the tester itself.
var oneBuild = Config{Targets: []string{"gfx1030"}, Flags: []string{"-O2"}}

func runSeeds(t *testing.T, tester *Tester, first, count uint64) (total Result) {
	t.Helper()
	for result, err := range tester.Seeds(t.Context(), first, count) {
		must.OK(t, err)
		total.Add(result)
	}
	return total
}

func TestGeneratedKernelsMatchTheHost(t *testing.T) {
	const count = batchSize
	result := runSeeds(t, newTester(t, Config{Targets: target.Representatives()}), 0, count)
	for _, f := range result.Failures {
		t.Error(f)
	}
	if want := count * len(target.Representatives()) * len(cpu.Engines()); result.Runs != want {
		t.Errorf("%d runs, want %d", result.Runs, want)
	}
}

// Each file in testdata is a shrunk kernel that once failed. Its first line has the build.
func TestPastFailuresStayFixed(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.c")
	if len(paths) == 0 {
		t.Fatal("no files", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			source := must.ReadFile(t, path)
			line, _, _ := strings.Cut(string(source), "\n")
			build := strings.Fields(strings.TrimPrefix(line, "// -mcpu="))
			result, err := newTester(t, Config{Targets: build[:1], Flags: build[1:]}).File(t.Context(), string(source))
			if err != nil || len(result.Failures) > 0 {
				t.Error(result.Failures, err)
			}
		})
	}
}

// swapOpcodes returns a function that turns one VOP2 instruction of gfx1030 into another.
func swapOpcodes(mnemonic string, opcode uint32) func(*image.Module) {
	return func(m *image.Module) {
		decoder := isa.Decoder{Family: target.Lookup("gfx1030").Family}
		for _, f := range must.Get(m.Functions()) {
			var in isa.Inst
			for code := f.Code; len(code) > 0 && decoder.Decode(&in, code) == nil; code = code[in.Size:] {
				if word := binary.LittleEndian.Uint32(code); in.Op == isa.Lookup(mnemonic) && word>>31 == 0 {
					binary.LittleEndian.PutUint32(code, word&^(0x3f<<25)|opcode<<25)
				}
			}
		}
	}
}

func TestWrongInstructionIsFoundAndShrunk(t *testing.T) {
	const or = 0x1c
	tester := newTester(t, oneBuild)
	tester.tamper = swapOpcodes("v_xor_b32", or)
	failures := runSeeds(t, tester, 0, 6).Failures
	at := slices.IndexFunc(failures, func(f Failure) bool { return f.Kind == Mismatch })
	if at < 0 {
		t.Fatalf("no mismatch with OR in the place of XOR: %v", failures)
	}
	small, f, err := tester.Shrink(t.Context(), failures[at])
	must.OK(t, err)
	if f.Kind != Mismatch || !slices.Equal(f.Engines, cpu.Engines()) || len(small) > 400 {
		t.Errorf("%d bytes shrank to this, with %v:\n%s", len(Source(f.Seed)), f, small)
	}
	tester.tamper = nil
	if result, err := tester.File(t.Context(), small); err != nil || len(result.Failures) > 0 {
		t.Errorf("it also fails with the right instruction: %v, %v\n%s", result.Failures, err, small)
	}
}

func kernelOf(name, body string) string {
	return "KERNEL(" + name + ", , 4, 8, 1, 1, 8, 1, 1)\n" + body + "\nEND\n"
}

func TestFailuresAreToldApart(t *testing.T) {
	onGPU := func(body string) string { return "#ifdef __AMDGPU__\n" + body + "\n#endif" }
	tester := newTester(t, oneBuild)
	result, err := tester.check(t.Context(), []string{
		kernelOf("good", "COLUMN(u32, 0)[id] = a32;"),
		kernelOf("differs", onGPU("COLUMN(u32, 0)[id] = id == 7;")),
		kernelOf("refused", onGPU(`__asm__ volatile("no_such_instruction");`)),
		kernelOf("strays", onGPU("memory[1 << 20] = 1;")),
	}, tester.builds(0), cpu.Engines())
	var got []string
	for _, f := range result.Failures {
		got = append(got, f.Kernel+": "+string(f.Kind))
	}
	if want := []string{"differs: mismatch", "refused: compiler crash", "strays: fault"}; !slices.Equal(got, want) {
		t.Errorf("got %q and error %v, want %q", got, err, want)
	}
}

func TestBadKernelsAreErrors(t *testing.T) {
	tester := newTester(t, oneBuild)
	for want, source := range map[string]string{
		"undefined behaviour": kernelOf("k", "COLUMN(u32, 0)[id] = 1 << a8;"),
		"missed a barrier":    kernelOf("k", "if (local) BARRIER();"),
		"undeclared":          kernelOf("k", "#ifdef __AMDGPU__\nmissing = 1;\n#endif"),
		"no KERNEL":           "",
	} {
		if _, err := tester.File(t.Context(), source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// An entry whose kernel or build is no longer generated must go.
func TestMiscompiledBuildsStillExist(t *testing.T) {
	for key := range miscompiled {
		var f Failure
		var target string
		must.Get(fmt.Sscan(key, &f.Seed, &target))
		builds := buildsFor(f.Seed/batchSize, target, Levels)
		at := slices.IndexFunc(builds, func(b Build) bool { return Fingerprint(f.Seed, b) == key })
		if at < 0 {
			t.Errorf("nothing has the fingerprint %q", key)
			continue
		}
		f.Kind, f.Build, f.Engines = Mismatch, builds[at], []string{"interp"}
		if reclassifyKnownMiscompile(&f, 2); f.Kind != Mismatch {
			t.Errorf("%s: a failure on one of two engines was blamed on the compiler", key)
		}
		if reclassifyKnownMiscompile(&f, 1); f.Kind != Miscompiled {
			t.Errorf("%s: got %v", key, f)
		}
	}
}
