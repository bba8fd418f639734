package semantics

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// A directed case is a few instructions, and what they must leave in each active lane.
//
// In its text, a, b and c are registers that hold operands, d holds anything and gets the result, and e gets a second
// result. Capitals name them as pairs. VCC, or SCC if the case is scalar, starts as the lowest bit of c. The SCC that a
// scalar case leaves is its second result. MASK is a spare lane mask. The kernel around a case is testdata/snippet.s.
//
// A case runs on every target that has its instructions, under whatever names.
type directed struct {
	text   string
	from   source
	want   model
	second model                       // nil if it is not checked
	same   func(got, want uint64) bool // nil for equal bits

	processors processors // 0 for any
	excluded   processors // even if it is one of those
	chips      generation // 0 for any; for a model that holds for no other
	lanes      int        // 0 for either size of wave
	waves      int        // of a group; 0 for one
	vectors    int        // how many vector registers it needs, if more than the usual 24
	shared     int        // how many bytes of LDS, if more than the usual 4096

	fails      string // a part of the error with which the kernel must end
	interrupts bool   // the host must be interrupted
	idle       bool   // its first instruction is meant to change nothing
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
	a, b, c, d  uint64
	active      bool
	lane, lanes int
	first       int // the record of lane 0
	all         []record
}

func (x item) at(lane int) item {
	r := &x.all[x.first+lane]
	x.a, x.b, x.c, x.d, x.active, x.lane = r.A, r.B, r.C, r.D, r.Active[0] != 0, lane
	return x
}

func (x item) carry() uint64 { return x.c & 1 }

const (
	directedItems = 1024
	recordBytes   = 128 * directedItems
)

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

func (c *directed) scalar() bool {
	return !vectorInstruction.MatchString(strings.ReplaceAll(c.text, "v_s_", "s_"))
}

var (
	vectorInstruction = regexp.MustCompile(`\b(v|ds|global|flat|scratch|t?buffer|image)_`)
	operandName       = regexp.MustCompile(`\b[a-eA-E]\b`)
	wideResult        = regexp.MustCompile(`\bD\b|\bv9\b|\bv\[8:`)
)

// registers names a run of registers in a file, which is "s" or "v".
func registers(file string, first, count int) string {
	if count == 1 {
		return fmt.Sprint(file, first)
	}
	return fmt.Sprintf("%s[%d:%d]", file, first, first+count-1)
}

// exact is a case on integers.
func exact(text string, want model) directed { return directed{text: text, from: integers, want: want} }

func (c directed) and(second model) directed {
	c.second = second
	return c
}

// only keeps cases to some processors.
func only(on processors, cases ...directed) []directed {
	cases = slices.Clone(cases)
	for i := range cases {
		cases[i].processors = on
	}
	return cases
}

func (c directed) on(some processors) directed { return only(some, c)[0] }

func (c directed) except(some processors) directed {
	c.excluded = some
	return c
}

// The models that give back an operand.
func justA(x item) uint64     { return x.a }
func justB(x item) uint64     { return x.b }
func unchanged(x item) uint64 { return x.d }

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

// inLowHalf is the model of a 16-bit result, which leaves the rest of its register alone. See [partialResult].
func inLowHalf(m model) model { return func(x item) uint64 { return replace(x.d, 0, 16, m(x)) } }

// inBothHalves is the model of a packed operation.
func inBothHalves(m model) model {
	return func(x item) uint64 {
		high := x
		high.a, high.b, high.c, high.d = x.a>>16, x.b>>16, x.c>>16, x.d>>16
		return field(m(x), 0, 16) | m(high)<<16
	}
}
