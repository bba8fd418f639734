package semantics

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// suites are all the directed cases.
var suites = map[string]func() []directed{
	"scalar": scalarCases, "control": controlCases, "no effect": idleCases, "refused": refusedCases,
	"scalar float": scalarFloatCases, "rdna3.5": rdna35Cases,
	"integer": integerCases, "integer comparisons": integerComparisonCases, "sub-word": subWordCases,
	"float": floatCases, "float comparisons": floatComparisonCases, "rounding": roundingCases,
	"modes": modeCases, "conversions": conversionCases, "division": divisionCases, "reduction": reductionCases,
	"float dot products": floatDotCases,
	"lanes":              laneCases, "transfers": transferCases, "buffers": bufferCases, "atomics": atomicCases,
	"data share": dataShareCases, "cdna": cdnaCases, "rdna3": rdna3Cases,
	"narrow floats": narrowConversionCases, "cdna4": cdna4Cases, "rdna4": rdna4Cases, "barriers": splitBarrierCases,
}

// TestInstructions runs every case wherever it can run, and counts the instructions that this has tested. With -short
// it takes one engine and one size of wave, and counts nothing.
func TestInstructions(t *testing.T) {
	t.Parallel()
	tested := new(coverage)
	passed := t.Run("cases", func(t *testing.T) {
		for name, cases := range suites {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				runSuite(t, cases(), tested)
			})
		}
		t.Run("images", func(t *testing.T) {
			t.Parallel()
			runImages(t, tested)
		})
		t.Run("matrix products", func(t *testing.T) {
			t.Parallel()
			runProducts(t, tested)
		})
	})
	if passed {
		t.Run("coverage", tested.check)
	}
}

// A trial is a case as one target runs it, with one size of wave.
type trial struct {
	*directed
	kernel, assembly   string
	lanes              int
	wanted             [][2]uint64 // for each item
	cleared, undecided uint64
}

func runSuite(t *testing.T, cases []directed, tested *coverage) {
	wanted := map[[2]int][][2]uint64{} // by case and wave size, since models know no target
	trials := func(on *target, lanes int) (all []trial) {
		for i := range cases {
			c, key := &cases[i], [2]int{i, lanes}
			text, possible := c.textFor(on, lanes)
			if !possible {
				continue
			}
			if wanted[key] == nil {
				wanted[key] = c.results(lanes)
			}
			next := trial{directed: c, assembly: text, lanes: lanes, wanted: wanted[key]}
			for _, r := range on.results {
				if r.pattern.MatchString(text) {
					next.cleared, next.undecided = r.cleared, r.undecided
				}
			}
			all = append(all, next)
		}
		return all
	}
	for _, on := range targets {
		for _, lanes := range shortened(on.waveSizes) {
			t.Run(fmt.Sprint(on.id, "-wave", lanes), func(t *testing.T) {
				// The assembler takes either halves of registers or whole ones for 16-bit operands, not both.
				bySyntax := map[bool][]trial{}
				for _, next := range trials(on, lanes) {
					halves := registerHalf.MatchString(next.assembly)
					bySyntax[halves] = append(bySyntax[halves], next)
				}
				for halves, batch := range bySyntax {
					object := assembleTrials(t, on, batch, halves)
					onEveryEngine(t, on, object, func(t *testing.T, m *machine) {
						memory := m.allocate(recordBytes)
						for i := range batch {
							if err := batch[i].run(m, memory); err != nil {
								t.Errorf("%s: %v", batch[i].assembly, err)
							}
							batch[i].writeDigest(t, memory)
						}
					})
					tested.add(t, on, object, batch)
				}
				tested.runs.Add(1) // not reached if there is no assembler
			})
		}
	}
	for i := range cases {
		if !slices.ContainsFunc(targets, cases[i].runsOn) {
			t.Errorf("%s: no target runs it", cases[i].text)
		}
	}
}

// shortened keeps only the first choice under -short.
func shortened[T any](choices []T) []T {
	if testing.Short() {
		return choices[:1]
	}
	return choices
}

func onEveryEngine(t *testing.T, on *target, object []byte, test func(t *testing.T, m *machine)) {
	t.Helper()
	for _, engine := range engines() {
		t.Run(engine, func(t *testing.T) {
			test(t, newMachine(t, cpu.Config{Verify: true, Target: on.id, Engine: engine}, object))
		})
	}
}

func (c *directed) textFor(on *target, lanes int) (text string, possible bool) {
	if c.processors&on.is == 0 && c.processors != 0 || c.excluded&on.is != 0 || c.lanes != lanes && c.lanes != 0 ||
		c.chips != 0 && c.chips != on.generation() || on.only != nil && !on.only.MatchString(c.text) {
		return "", false
	}
	if on.extends != nil {
		if _, repeated := c.textFor(on.extends, lanes); repeated {
			return "", false
		}
	}
	return on.translate(strings.ReplaceAll(c.text, "_bW", fmt.Sprint("_b", lanes)))
}

func (c *directed) runsOn(on *target) bool {
	return slices.ContainsFunc(on.waveSizes, func(lanes int) bool { _, possible := c.textFor(on, lanes); return possible })
}

// results returns what the models give, and that inactive lanes are left alone.
func (c *directed) results(lanes int) [][2]uint64 {
	records, scalar, wide := c.from.records(), c.scalar(), wideResult.MatchString(c.text)
	results := make([][2]uint64, len(records))
	for i := range records {
		x := item{all: records, first: i - i%lanes, lanes: lanes}.at(i % lanes)
		if results[i][0] = x.d; !x.active && !scalar {
			continue
		}
		if results[i][0] = c.want(x); !wide {
			results[i][0] = replace(x.d, 0, 32, results[i][0])
		}
		if c.second != nil {
			results[i][1] = c.second(x)
		}
	}
	return results
}

func (c *trial) groupSize() int { return c.lanes * max(c.waves, 1) }

func (c *trial) run(m *machine, memory []byte) error {
	records := mem.At[[directedItems]record](mem.AddressOf(memory))[:]
	copy(records, c.from.records())
	m.interrupted.Store(false)
	size := c.groupSize()
	err := m.run(c.kernel, [3]uint32{uint32(directedItems / size), 1, 1}, [3]uint32{uint32(size), 1, 1}, memory)
	switch {
	case c.fails != "" && (err == nil || !strings.Contains(err.Error(), c.fails)):
		return fmt.Errorf("the kernel should fail with %q: %w", c.fails, err)
	case c.fails != "":
		return nil
	case err != nil:
		return err
	case m.interrupted.Load() != c.interrupts:
		return fmt.Errorf("the host was interrupted: %v", !c.interrupts)
	}
	scalar := c.scalar()
	for i := range records {
		r := &records[i]
		got, want, same := r.Results, c.wanted[i], false
		if r.Active[0] != 0 || scalar {
			if want[0] = want[0]&^(c.cleared|c.undecided) | got[0]&c.undecided; c.second == nil {
				want[1] = got[1]
			}
			same = got != want && c.same != nil && c.same(got[0], want[0]) && got[1] == want[1]
		}
		if got != want && !same {
			return fmt.Errorf("item %d (a %#x, b %#x, c %#x, d %#x, active %d) gives %#x, want %#x",
				i, r.A, r.B, r.C, r.D, r.Active[0], got, want)
		}
	}
	return nil
}

var registerHalf = regexp.MustCompile(`\w\.[lh]\b`)

// assembleTrials returns a code object with a kernel for each trial, and gives them its name.
func assembleTrials(t *testing.T, on *target, trials []trial, halves bool) []byte {
	t.Helper()
	lanes := trials[0].lanes
	vcc, exec, spare := "vcc_lo", "exec_lo", "s36"
	if lanes == 64 {
		vcc, exec, spare = "vcc", "exec", "s[36:37]"
	}
	expand := strings.NewReplacer("; ", "\n\t", "VCC", vcc, "EXEC", exec, "MASK", spare, "FLAT_SCRATCH", "flat_scratch")
	snippets := make([]map[string]any, len(trials))
	for i := range trials {
		c := &trials[i]
		file := map[bool]string{false: "v", true: "s"}[c.scalar()]
		text := operandName.ReplaceAllStringFunc(c.assembly, func(name string) string {
			first := 2 + 2*int(name[0]|0x20-'a')
			if name[0] < 'a' {
				return registers(file, first, 2)
			}
			return registers(file, first, 1)
		})
		c.kernel = fmt.Sprint("k", i)
		snippets[i] = map[string]any{
			"Text": expand.Replace(text), "Scalar": c.scalar(), "GroupSize": c.groupSize(),
			"Vectors": max(c.vectors, 24), "Shared": max(c.shared, 4096),
		}
	}
	return assemble(t, on, lanes, halves, "snippet.s", map[string]any{
		"Snippets": snippets, "Lanes": lanes, "VCC": vcc, "Exec": exec, "Bytes": recordBytes,
		"Operands": []int{2, 3, 4, 5, 6, 7, 8, 9},
	})
}

// assemble fills in a template of testdata, and returns the code object.
func assemble(tb testing.TB, on *target, lanes int, halves bool, name string, data map[string]any) []byte {
	tb.Helper()
	data["CDNA"], data["Architected"] = on.is&cdna != 0, on.is&architectedScratch != 0
	data["TrapIDs"] = on.is&gfx1201 != 0
	text, _ := on.translate(string(must.ReadFile(tb, filepath.Join("testdata", name))))
	var source strings.Builder
	must.OK(tb, template.Must(template.New(name).Parse(text)).Execute(&source, data))
	features := fmt.Sprint("-mattr=+wavefrontsize", lanes, map[bool]string{false: ",-", true: ",+"}[halves], "real-true16")
	object := filepath.Join(tb.TempDir(), "k.o")
	testenv.Run(tb, source.String(), "llvm-mc-22",
		"-triple=amdgcn-amd-amdhsa", "-mcpu="+on.processor(), features, "-filetype=obj", "-o", object)
	linked := testenv.Run(tb, "", "ld.lld-22", "-shared", object, "-o", "-")
	checkDisassembly(tb, linked)
	return linked
}
