package semantics

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These and input agree with testdata/kernel.h.
var (
	groupSize  = [3]uint16{5, 7, 2}
	groupCount = [3]uint32{4, 3, 2}
)

const (
	items       = 5 * 7 * 2 * 4 * 3 * 2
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

// language pins down what C leaves to the compiler.
var language = []string{
	"-w", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno",
	"-Xclang", "-ffloat16-excess-precision=none",
}

type build struct {
	level, lanes, version int
	flatScratch           bool
}

var builds = []build{
	{0, 32, 5, false}, {1, 32, 4, false}, {2, 32, 6, false}, {3, 32, 5, true},
	{0, 64, 6, true}, {1, 64, 5, true}, {2, 64, 4, false}, {3, 64, 5, false},
}

func (b build) String() string { return fmt.Sprintf("O%d-wave%d-v%d", b.level, b.lanes, b.version) }

// compile returns the path of a code object.
func (b build) compile(tb testing.TB, source string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "kernels.co")
	args := append(slices.Clone(language), "--target=amdgcn-amd-amdhsa", "-mcpu="+target, "-nogpulib", "-nostdlibinc",
		fmt.Sprint("-O", b.level), fmt.Sprint("-mcode-object-version=", b.version), source, "-o", path)
	if b.lanes == 64 {
		args = append(args, "-mwavefrontsize64")
	}
	if b.flatScratch {
		args = append(args, "-Xclang", "-target-feature", "-Xclang", "+enable-flat-scratch")
	}
	if filepath.Base(source) == "flush.c" {
		args = append(args, "-Xclang", "-fdenormal-fp-math-f32=preserve-sign")
	}
	tool(tb, nil, "clang-22", args...)
	return path
}

// runOnHost returns, for each size of wave, the memory that each kernel of a source must leave.
func runOnHost(tb testing.TB, source string, inputs []input) map[int]map[string][]byte {
	tb.Helper()
	program := filepath.Join(tb.TempDir(), "host")
	tool(tb, nil, "clang-22", append(slices.Clone(language), "-O1", source, "testdata/host.c", "-lm", "-o", program)...)
	encoded, err := binary.Append(nil, binary.LittleEndian, inputs)
	if err != nil {
		tb.Fatal(err)
	}
	results := map[int]map[string][]byte{32: {}, 64: {}}
	for lanes, byName := range results {
		for output := command(tb, encoded, program, fmt.Sprint(lanes)); len(output) > 0; {
			name, rest, _ := bytes.Cut(output, []byte("\n"))
			byName[string(name)], output = rest[:memorySize], rest[memorySize:]
		}
	}
	return results
}

func TestCompiledKernelsMatchTheHost(t *testing.T) {
	inputs := makeInputs()
	for _, name := range []string{"control", "memory", "integer", "float", "flush"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkSource(t, filepath.Join("testdata", name+".c"), inputs)
		})
	}
}

func checkSource(t *testing.T, source string, inputs []input) {
	t.Helper()
	want := runOnHost(t, source, inputs)
	for _, b := range builds {
		t.Run(b.String(), func(t *testing.T) {
			t.Parallel()
			path := b.compile(t, source)
			checkDisassembly(t, path)
			onEveryEngine(t, readFile(t, path), func(t *testing.T, m *machine) {
				in, out := m.upload(inputs), m.allocate(memorySize)
				for _, k := range m.module.Kernels {
					clear(out)
					if err := m.run(k.Name, groupCount, groupSize, in, out); err != nil {
						t.Error(err)
					} else if report := differences(out, want[b.lanes][k.Name], inputs); report != "" {
						t.Errorf("%s:%s", k.Name, report)
					}
				}
			})
		})
	}
}

func readFile(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return data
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
