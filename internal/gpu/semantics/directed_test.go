package semantics

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"text/template"

	"github.com/doorbell/doorbell/internal/gpu/mem"
)

// A directed case is a few instructions, and what they must leave in each active lane.
//
// In its text, a, b and c are registers that hold operands, d holds anything and gets the result, and e gets a second
// result. Capitals name them as pairs. VCC, or SCC if the case is scalar, starts as the lowest bit of c. The SCC that a
// scalar case leaves is its second result. The kernel around a case is testdata/snippet.s.
type directed struct {
	text   string
	from   source
	want   model
	second model                       // nil if it is not checked
	same   func(got, want uint64) bool // nil for equal bits
}

type model func(x item) uint64

// record is the memory of one lane.
type record struct {
	Cell       [8]uint64 // for the case to use; it starts as zeros
	A, B, C, D uint64
	Results    [2]uint64
	Active     [2]uint64
}

// item is one lane, and through it the rest of its wave.
type item struct {
	a, b, c, d uint64
	active     bool
	lane       int
	wave       []record
}

func (x item) at(lane int) item {
	r := &x.wave[lane]
	return item{r.A, r.B, r.C, r.D, r.Active[0] != 0, lane, x.wave}
}

func (x item) carry() uint64 { return x.c & 1 }

const directedItems = 1024

// makeRecords leaves lanes inactive only once the edge cases are done.
func makeRecords(from source) []record {
	rng := rand.New(rand.NewPCG(3, 4))
	records := make([]record, directedItems)
	for i := range records {
		r, operands := &records[i], from.draw(rng, i)
		r.A, r.B, r.C, r.D = operands[0], operands[1], operands[2], rng.Uint64()
		r.Active[0] = bit(i < 768 || rng.IntN(3) > 0)
	}
	return records
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func (c *directed) scalar() bool { return !vectorInstruction.MatchString(c.text) }

var (
	vectorInstruction = regexp.MustCompile(`\b(v|ds|global|flat|scratch|t?buffer)_`)
	operandName       = regexp.MustCompile(`\b[a-eA-E]\b`)
	wideResult        = regexp.MustCompile(`\bD\b`)
)

// assemble returns a code object with a kernel for each case.
func assemble(t *testing.T, cases []directed, lanes int) []byte {
	t.Helper()
	vcc, exec, feature := "vcc_lo", "exec_lo", "-mattr=+wavefrontsize32"
	if lanes == 64 {
		vcc, exec, feature = "vcc", "exec", "-mattr=+wavefrontsize64"
	}
	expand := strings.NewReplacer("; ", "\n\t", "VCC", vcc, "EXEC", exec, "_bW", fmt.Sprint("_b", lanes))
	snippets := make([]map[string]any, len(cases))
	for i, c := range cases {
		file := map[bool]string{false: "v", true: "s"}[c.scalar()]
		text := operandName.ReplaceAllStringFunc(c.text, func(name string) string {
			first := 2 + 2*int(name[0]|0x20-'a')
			if name[0] < 'a' {
				return fmt.Sprintf("%s[%d:%d]", file, first, first+1)
			}
			return fmt.Sprint(file, first)
		})
		snippets[i] = map[string]any{"Text": expand.Replace(text), "Scalar": c.scalar()}
	}
	var source strings.Builder
	if err := template.Must(template.ParseFiles("testdata/snippet.s")).Execute(&source, map[string]any{
		"Snippets": snippets, "Lanes": lanes, "VCC": vcc, "Exec": exec, "Bytes": directedItems * binary.Size(record{}),
		"Operands": []int{2, 3, 4, 5, 6, 7, 8, 9},
	}); err != nil {
		t.Fatal(err)
	}
	object, linked := filepath.Join(t.TempDir(), "k.o"), filepath.Join(t.TempDir(), "k.co")
	tool(t, []byte(source.String()), "llvm-mc-22",
		"-triple=amdgcn-amd-amdhsa", "-mcpu="+target, feature, "-filetype=obj", "-o", object)
	tool(t, nil, "ld.lld-22", "-shared", object, "-o", linked)
	checkDisassembly(t, linked)
	return readFile(t, linked)
}

func runDirected(t *testing.T, cases []directed) {
	t.Helper()
	t.Parallel()
	for _, lanes := range []int{32, 64} {
		t.Run(fmt.Sprint("wave", lanes), func(t *testing.T) {
			onEveryEngine(t, assemble(t, cases, lanes), func(t *testing.T, m *machine) {
				memory := m.allocate(directedItems * binary.Size(record{}))
				records := mem.At[[directedItems]record](mem.AddressOf(memory))[:]
				for i, c := range cases {
					copy(records, makeRecords(c.from))
					groups := [3]uint32{uint32(directedItems / lanes), 1, 1}
					if err := m.run(fmt.Sprint("k", i), groups, [3]uint16{uint16(lanes), 1, 1}, memory); err != nil {
						t.Errorf("%s: %v", c.text, err)
					} else if err := c.check(records, lanes); err != nil {
						t.Errorf("%s: %v", c.text, err)
					}
				}
			})
		})
	}
}

func (c *directed) check(records []record, lanes int) error {
	scalar, wide := c.scalar(), wideResult.MatchString(c.text)
	for i := range records {
		x := item{wave: records[i-i%lanes:][:lanes]}.at(i % lanes)
		got, want, same := records[i].Results, [2]uint64{x.d, 0}, false
		if x.active || scalar {
			if want[0] = c.want(x); !wide {
				want[0] = x.d&^0xffffffff | want[0]&0xffffffff
			}
			if want[1] = got[1]; c.second != nil {
				want[1] = c.second(x)
			}
			same = c.same != nil && c.same(got[0], want[0]) && got[1] == want[1]
		}
		if got != want && !same {
			return fmt.Errorf("item %d (a %#x, b %#x, c %#x, d %#x, active %v) gives %#x, want %#x",
				i, x.a, x.b, x.c, x.d, x.active, got, want)
		}
	}
	return nil
}

// exact is a case on integers.
func exact(text string, want model) directed { return directed{text: text, from: integers, want: want} }

func (c directed) and(second model) directed {
	c.second = second
	return c
}

// flagged also checks the lane mask that the case leaves in VCC.
func (c directed) flagged(flag func(x item) bool) directed {
	if !c.scalar() {
		c.text += "; v_cndmask_b32 e, 0, 1, VCC"
	}
	return c.and(func(x item) uint64 { return bit(flag(x)) })
}

// field returns some bits of v, and signedField extends their sign.
func field(v uint64, low, width int) uint64 { return v >> low & (1<<width - 1) }

func signedField(v uint64, low, width int) int64 { return int64(v<<(64-low-width)) >> (64 - width) }

func element(v uint64, low, width int, signed bool) int64 {
	if signed {
		return signedField(v, low, width)
	}
	return int64(field(v, low, width))
}

func replace(v uint64, low, width int, with uint64) uint64 {
	return v&^((1<<width-1)<<low) | field(with, 0, width)<<low
}

func clamp(v int64, width int, signed bool) uint64 {
	if signed {
		return uint64(min(max(v, -1<<(width-1)), 1<<(width-1)-1))
	}
	return uint64(min(max(v, 0), 1<<width-1))
}

// inLowHalf is the model of a 16-bit result, which leaves the rest of its register alone.
func inLowHalf(m model) model { return func(x item) uint64 { return replace(x.d, 0, 16, m(x)) } }

// inBothHalves is the model of a packed operation.
func inBothHalves(m model) model {
	return func(x item) uint64 {
		high := x
		high.a, high.b, high.c, high.d = x.a>>16, x.b>>16, x.c>>16, x.d>>16
		return field(m(x), 0, 16) | m(high)<<16
	}
}
