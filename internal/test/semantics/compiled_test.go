package semantics

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// These and input agree with testdata/kernel.h.
const (
	items       = 1680 // at most
	resultWords = 64
	commonWords = 256
	memorySize  = 8 * (commonWords + items*resultWords)
)

type input struct {
	Integers, Doubles [3]uint64
	Singles           [3]uint32
	Halves            [4]uint16
	Key               uint32
}

func makeInputs() []input {
	rng := rand.New(rand.NewPCG(1, 2))
	inputs := make([]input, items)
	for i := range inputs {
		in := &inputs[i]
		n, d, s, h := integers.draw(rng, i), doubles.draw(rng, i), singles.draw(rng, i), halves.draw(rng, i)
		in.Integers, in.Doubles, in.Key = [3]uint64(n[:]), [3]uint64(d[:]), rng.Uint32()
		in.Singles = [3]uint32{uint32(s[0]), uint32(s[1]), uint32(s[2])}
		in.Halves = [4]uint16{uint16(h[0]), uint16(h[1]), uint16(h[2]), uint16(h[3])}
	}
	return inputs
}

// program is a C source and the grid that it is compiled for.
type program struct {
	source       string
	size, groups [3]uint32
}

// ragged has groups that are not a whole number of waves.
func ragged(name string) program {
	return program{"testdata/" + name, [3]uint32{5, 7, 2}, [3]uint32{4, 3, 2}}
}

// flags are for both compilers. They pin down what C leaves open.
func (p program) flags() []string {
	flags := []string{
		p.source, "-w", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno",
		"-Xclang", "-ffloat16-excess-precision=none",
	}
	for i, axis := range "XYZ" {
		flags = append(flags, fmt.Sprintf("-DGROUP_%c=%d", axis, p.size[i]), fmt.Sprintf("-DGROUPS_%c=%d", axis, p.groups[i]))
	}
	return flags
}

type build struct {
	on                    *target
	level, lanes, version int
	flatScratch           bool // where there is a choice
}

// builds returns so many builds for each target. Together they have every optimisation level, and the choices turn
// with the seed, so that each target meets them all in some program.
func builds(each, seed int) (all []build) {
	for i, on := range plainTargets {
		for k := range each {
			turn := seed + i + k*(4/each)
			all = append(all, build{
				on: on, level: turn % 4, lanes: on.waveSizes[(seed/2+k+i)%len(on.waveSizes)], version: 4 + turn%3,
				flatScratch: on.is&architectedScratch == 0 && (seed+k)%2 == 1,
			})
		}
	}
	return all
}

func (b build) String() string {
	return fmt.Sprintf("%s-O%d-wave%d-v%d", b.on.id, b.level, b.lanes, b.version)
}

// compile returns a code object.
func (b build) compile(tb testing.TB, p program) []byte {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "kernels.co")
	args := append(p.flags(), "--target=amdgcn-amd-amdhsa", "-mcpu="+b.on.id, "-nogpulib", "-nostdlibinc",
		fmt.Sprint("-O", b.level), fmt.Sprint("-mcode-object-version=", b.version), "-o", path)
	if b.on.is&cdna3 != 0 {
		args = append(args, "-mllvm", "-amdgpu-kernarg-preload-count=2")
	}
	if b.lanes == 64 {
		args = append(args, "-mwavefrontsize64")
	}
	if b.flatScratch {
		args = append(args, "-Xclang", "-target-feature", "-Xclang", "+enable-flat-scratch")
	}
	if filepath.Base(p.source) == "flush.c" {
		args = append(args, "-Xclang", "-fdenormal-fp-math-f32=preserve-sign")
	}
	testenv.Run(tb, "", "clang-22", args...)
	return must.ReadFile(tb, path)
}

// runOnHost returns, for each size of wave, the memory that each kernel of a source must leave.
func runOnHost(tb testing.TB, p program, inputs []input) map[int]map[string][]byte {
	tb.Helper()
	host := filepath.Join(tb.TempDir(), "host")
	testenv.Run(tb, "", "clang-22", append(p.flags(), "-O1", "testdata/host.c", "-lm", "-o", host)...)
	encoded := must.Get(binary.Append(nil, binary.LittleEndian, inputs))
	results := map[int]map[string][]byte{32: {}, 64: {}}
	for lanes, byName := range results {
		for output := testenv.Run(tb, string(encoded), host, fmt.Sprint(lanes)); len(output) > 0; {
			name, rest, _ := bytes.Cut(output, []byte("\n"))
			byName[string(name)], output = rest[:memorySize], rest[memorySize:]
		}
	}
	return results
}

func TestCompiledKernelsMatchTheHost(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too slow for -short")
	}
	t.Parallel()
	inputs := makeInputs()
	indexing := func(size, groups [3]uint32) program { return program{"testdata/indexing.c", size, groups} }
	optimised := func(seed int) []build {
		return slices.DeleteFunc(builds(1, seed), func(b build) bool { return b.level < 2 })
	}
	for name, c := range map[string]struct {
		program
		builds []build
	}{
		"control":  {ragged("control.c"), builds(2, 0)},
		"memory":   {ragged("memory.c"), builds(2, 1)},
		"integer":  {ragged("integer.c"), builds(1, 2)},
		"float":    {ragged("float.c"), builds(1, 1)},
		"flush":    {ragged("flush.c"), builds(2, 3)},
		"indexing": {ragged("indexing.c"), optimised(0)},
		"line":     {indexing([3]uint32{128, 1, 1}, [3]uint32{5, 1, 1}), optimised(2)},
		"square":   {indexing([3]uint32{16, 6, 1}, [3]uint32{3, 2, 1}), optimised(1)},
		"cube":     {indexing([3]uint32{8, 4, 2}, [3]uint32{2, 1, 3}), optimised(3)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkProgram(t, c.program, c.builds, inputs)
		})
	}
}

func checkProgram(t *testing.T, p program, builds []build, inputs []input) {
	t.Helper()
	want := runOnHost(t, p, inputs)
	for _, b := range builds {
		t.Run(b.String(), func(t *testing.T) {
			t.Parallel()
			object := b.compile(t, p)
			checkDisassembly(t, object)
			onEveryEngine(t, b.on, object, func(t *testing.T, m *machine) {
				in, out := m.upload(inputs), m.allocate(memorySize)
				for _, k := range m.Module.Kernels {
					clear(out)
					if err := m.run(k.Name, p.groups, p.size, in, out); err != nil {
						t.Error(err)
					} else if report := differences(out, want[b.lanes][k.Name], inputs); report != "" {
						t.Errorf("%s:%s", k.Name, report)
					}
				}
			})
		})
	}
}

// differences describes the first work-item that gets each result wrong.
func differences(got, want []byte, inputs []input) string {
	const mostReported = 3
	var report strings.Builder
	reported := map[int]bool{}
	for word := 0; word < len(got)/8 && len(reported) < mostReported; word++ {
		g, w := binary.LittleEndian.Uint64(got[8*word:]), binary.LittleEndian.Uint64(want[8*word:])
		switch item, result := (word-commonWords)/resultWords, (word-commonWords)%resultWords; {
		case g == w || reported[result]:
		case word < commonWords:
			reported[result] = true
			fmt.Fprintf(&report, "\ncommon word %d is %#x, want %#x", word, g, w)
		default:
			reported[result] = true
			fmt.Fprintf(&report, "\nresult %d of item %d is %#x, want %#x; its inputs are %x", result, item, g, w, inputs[item])
		}
	}
	return report.String()
}
