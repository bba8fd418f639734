package image

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

const base = 0x7f12_3456_0000

func load(t *testing.T, m *Module, external map[string]uint64) []byte {
	t.Helper()
	memory := make([]byte, m.LoadSize)
	must.OK(t, m.Load(memory, base, external))
	return memory
}

// runTool runs an LLVM tool, and returns what it writes to the file that replaces OUT in its arguments.
func runTool(t *testing.T, stdin, tool string, args ...string) []byte {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	args = slices.Clone(args)
	for i, arg := range args {
		args[i] = strings.Replace(arg, "OUT", out, 1)
	}
	testenv.Run(t, stdin, tool, args...)
	return must.ReadFile(t, out)
}

func tempFile(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "in")
	must.OK(t, os.WriteFile(path, data, 0o600))
	return path
}

func compile(t *testing.T, language, source string, flags ...string) []byte {
	t.Helper()
	testenv.Tool(t, "ld.lld-22")
	common := []string{"--target=" + amdTriple, "-mcpu=gfx1030", "-nogpulib", "-O1", "-x", language, "-", "-o", "OUT"}
	return runTool(t, source, "clang-22", append(common, flags...)...)
}

func TestLoadSample(t *testing.T) {
	m := sample(t, CodeObject)
	memory, le := load(t, m, nil), binary.LittleEndian
	counter := m.Global("counter").Addr
	wantEqual(t, "counter", le.Uint32(memory[counter:]), 5)
	wantEqual(t, "pointer", le.Uint64(memory[m.Global("pointer").Addr:]), base+counter)
	wantEqual(t, "table", memory[m.Global("table").Addr:][:6], []byte{1, 0, 2, 0, 3, 0})

	k := m.Kernel("mixed")
	wantEqual(t, "descriptor", ReadDescriptor((*[DescriptorSize]byte)(memory[k.DescriptorAddr:])), k.Descriptor)
	const endProgram = 0xbf810000
	wantEqual(t, "last instruction", le.Uint32(memory[k.CodeAddr+k.CodeSize-4:]), endProgram)
	wantEqual(t, "shared bytes, wave size", []int{k.SharedBytes, k.WaveSize}, []int{64, 32})
	if !slices.Contains(k.Hidden, HiddenArg{"hidden_group_size_x", 60, 2}) {
		t.Errorf("hidden arguments are %v", k.Hidden)
	}

	wantError(t, m.Load(memory[1:], base, nil), "needs")
	wantError(t, m.Load(memory, base+64, nil), "aligned")
	wantError(t, sample(t, PTX).Load(memory, base, nil), "driver")
}

func TestKernelsWithoutMetadata(t *testing.T) {
	whole := sample(t, CodeObject)
	m := mustParse(bytes.Replace(whole.Data, []byte("AMDGPU\x00"), []byte("NOBODY\x00"), 1))
	k, want := m.Kernel("mixed"), whole.Kernel("mixed")
	if k.ArgsKnown || len(k.Args) != 0 || k.ArgsSize != want.ArgsSize || k.CodeAddr != want.CodeAddr {
		t.Errorf("got %+v", k)
	}
	wantEqual(t, "role", m.Kernel("amdgcn.device.init").Role, Init)
}

func TestCodeObjectVersions(t *testing.T) {
	const source = `__attribute__((reqd_work_group_size(8, 4, 2)))
		kernel void k(global int *out, local int *tile, sampler_t s) { *out = *tile + __builtin_amdgcn_workitem_id_x(); }`
	for version := 4; version <= 6; version++ {
		m := mustParse(compile(t, "cl", source, "-cl-kernel-arg-info", "-cl-no-stdinc", "-mwavefrontsize64",
			fmt.Sprint("-mcode-object-version=", version)))
		k := m.Kernel("k")
		wantEqual(t, "version, wave size", []int{m.Version, k.WaveSize}, []int{version, 64})
		wantEqual(t, "group size", k.RequiredGroupSize, [3]int{8, 4, 2})
		wantEqual(t, "arguments", k.Args, []Arg{
			{"out", ArgPointer, 0, 8}, {"tile", ArgSharedPointer, 8, 4}, {"s", ArgOpaque, 16, 8},
		})
	}
	_, err := Parse(patched(sample(t, CodeObject).Data, elf.EI_ABIVERSION, byte(1)))
	wantError(t, err, "version 3 is not supported")
}

// afterLLVM22 has the machine numbers of the processors that only LLVM's development sources know.
var afterLLVM22 = map[string]byte{
	"gfx1154": 0x57, "gfx1170": 0x5d, "gfx1171": 0x5e, "gfx1172": 0x5c, "gfx1250-strict": 0xeb, "gfx1310": 0x50,
	"gfx11-7-generic": 0x62, "gfx12-5-generic": 0x5b, "gfx13-generic": 0x63,
}

func TestNewerProcessors(t *testing.T) {
	const flags = 48 // e_flags, whose last byte is the version of a generic target
	entries := map[string]Entry{}
	for name, machine := range afterLLVM22 {
		data := bytes.Clone(sample(t, CodeObject).Data)
		data[flags], data[flags+3] = machine, 1
		entries[name] = mustParse(data).Entry
		wantEqual(t, "target", entries[name].Target, mustTarget(name))
	}
	for _, c := range []struct {
		code, device string
		runs         bool
	}{
		{"gfx11-7-generic", "gfx1171", true}, {"gfx11-7-generic", "gfx1100", false},
		{"gfx12-5-generic", "gfx1251", true}, {"gfx12-5-generic", "gfx1201", false},
		{"gfx13-generic", "gfx1310", true}, {"gfx1250-strict", "gfx1250", false},
	} {
		wantEqual(t, c.code+" on "+c.device, entries[c.code].RunsOn(mustTarget(c.device)), c.runs)
	}
}

func TestTargetsAgreeWithLLVM(t *testing.T) {
	targets := []string{"gfx90a:xnack+", "gfx90a:sramecc-", "gfx942:sramecc+:xnack-"}
	for _, name := range amdProcessors {
		if name != "gfx940" && name != "gfx941" && afterLLVM22[name] == 0 { // LLVM has dropped the two
			targets = append(targets, name)
		}
	}
	for _, want := range targets {
		fields := strings.Split(want, ":")
		args := []string{"-triple=" + amdTriple, "-mcpu=" + fields[0], "-filetype=obj", "-o", "OUT"}
		for _, f := range fields[1:] {
			args = append(args, "-mattr="+f[len(f)-1:]+f[:len(f)-1])
		}
		if e, err := Identify(runTool(t, "", "llvm-mc-22", args...)); err != nil || e.Target.String() != want {
			t.Errorf("got %v, %v; want %s", e.Target, err, want)
		}
	}
}

func TestObjectFilesMustBeLinked(t *testing.T) {
	a := compile(t, "c", `[[clang::amdgpu_kernel]] void a(int *p) { *p = 1; }`, "-c")
	b := compile(t, "c", `[[clang::amdgpu_kernel]] void b(int n, int *p) { *p = n; }`, "-c")
	_, err := Parse(a)
	wantError(t, err, "unlinked")
	m := mustParse(runTool(t, "", "ld.lld-22", "-shared", "--emit-relocs", tempFile(t, a), tempFile(t, b), "-o", "OUT"))
	wantEqual(t, "arguments", []int{len(m.Kernel("a").Args), len(m.Kernel("b").Args)}, []int{1, 2})
}

func TestSymbolsFromElsewhere(t *testing.T) {
	const source = `
		.data
		.globl words, own
		.weak optional
		.type words, @object
		words: .quad outside + 8, optional, own + 4
		.size words, 24
		own: .quad 0`
	object := runTool(t, source, "llvm-mc-22", "-triple="+amdTriple, "-mcpu=gfx1030", "-filetype=obj", "-o", "OUT")
	m := mustParse(runTool(t, "", "ld.lld-22", "-shared", tempFile(t, object), "-o", "OUT"))
	must.Fail(t, m.Load(make([]byte, m.LoadSize), base, nil), ErrUndefinedSymbol, ": outside;")

	addr := m.Global("words").Addr
	var got [3]uint64
	memory := load(t, m, map[string]uint64{"outside": 0x1000})
	must.Get(binary.Decode(memory[addr:], binary.LittleEndian, &got))
	wantEqual(t, "words", got, [3]uint64{0x1008, 0, base + addr + 28})
}

// The formulas are those of LLVM's AMDGPU user guide. lld leaves most of these types to itself.
func TestRelocationTypes(t *testing.T) {
	const symbol, addend, place, untouched = 0x1_2345_6000, -0x10, base + 8, 0xaaaaaaaa << 32
	const absolute, relative = symbol + addend, 1<<64 + symbol + addend - place
	for number, want := range map[uint32]uint64{
		0: untouched | 0xaaaaaaaa,
		1: untouched | absolute&0xffffffff, 2: untouched | absolute>>32, 3: absolute, 6: untouched | absolute&0xffffffff,
		4: untouched | relative&0xffffffff, 5: relative, 10: untouched | relative&0xffffffff, 11: untouched | relative>>32,
		13: base + addend,
	} {
		m := &Module{
			Entry: Entry{Format: CodeObject}, LoadSize: 16, LoadAlign: 256,
			Segments: []Segment{{Size: 16, Data: bytes.Repeat([]byte{0xaa}, 16)}},
		}
		record := elf.Rela64{Off: 8, Info: elf.R_INFO(1, number), Addend: addend}
		must.OK(t, m.addRelocation(record, []elfSymbol{{}, {name: "s"}}))
		if got := binary.LittleEndian.Uint64(load(t, m, map[string]uint64{"s": symbol})[8:]); got != want {
			t.Errorf("type %d stores %#x, want %#x", number, got, want)
		}
	}
}

func TestSpecializeGivesTheHeaderThatLLVMWould(t *testing.T) {
	header := func(target, version string) []byte {
		name, xnack := strings.CutSuffix(target, ":xnack+")
		args := []string{"-triple=" + amdTriple, "-mcpu=" + name, "--amdhsa-code-object-version=" + version, "-filetype=obj"}
		if xnack {
			args = append(args, "-mattr=+xnack")
		}
		return testenv.Run(t, "", "llvm-mc-22", args...)[:64]
	}
	for generic, own := range map[string]string{
		"gfx11-generic": "gfx1151", "gfx9-4-generic": "gfx942", "gfx9-4-generic:xnack+": "gfx950:xnack+",
	} {
		code := header(generic, "6")
		before := bytes.Clone(code)
		wantEqual(t, generic+" on "+own, Specialize(code, mustTarget(own)), header(own, "5"))
		wantEqual(t, generic+" on another family", Specialize(code, mustTarget("gfx1030")), before)
	}
}
