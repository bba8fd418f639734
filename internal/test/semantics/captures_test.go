package semantics

import (
	"encoding/binary"
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/mem"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
)

// TestCaptures holds each target to the results that were captured on its cards. It logs how many have the same bits,
// and how many differ in a way that the manual allows.
func TestCaptures(t *testing.T) {
	t.Parallel()
	for _, on := range plainTargets {
		p, lanes := emutarget.Lookup(on.id), on.waveSizes[0]
		if Captured(p)[isa.Invalid] {
			t.Errorf("%s: a capture names no instruction", on.id)
		}
		byText := map[string][]capture{}
		for _, c := range captures() {
			if c.results != nil && c.isFor(p) {
				byText[c.assembly] = append(byText[c.assembly], c)
			}
		}
		if len(byText) == 0 {
			continue
		}
		t.Run(on.id, func(t *testing.T) {
			t.Parallel()
			texts := slices.Sorted(maps.Keys(byText))
			trials := make([]trial, len(texts))
			for i, text := range texts {
				assembly, possible := on.translate(parenthesized.ReplaceAllString(text, "$1$2"))
				if !possible {
					t.Fatalf("the target lacks %s", text)
				}
				unit := byText[text][0].op(p).String() // whose first letter says which registers hold the operands
				trials[i] = trial{directed: &directed{text: unit}, assembly: assembly, lanes: lanes}
			}
			onEveryEngine(t, on, assembleTrials(t, on, trials, false), func(t *testing.T, m *machine) {
				memory, counts := m.allocate(recordBytes), map[verdict]int{}
				for i, text := range texts {
					replay(t, m, &trials[i], byText[text], memory, counts)
				}
				t.Logf("%d with the card's bits, %d with another NaN, %d within 1 ulp, %d where the card is coarser, %d wrong",
					counts[identical], counts[otherNaN], counts[approximate], counts[coarse], counts[wrong])
			})
		})
	}
}

var parenthesized = regexp.MustCompile(`(^|; )\(([^;]*)\)`)

// replay runs the captures of one instruction, with a dispatch for each mode and a work-item for each capture.
func replay(t *testing.T, m *machine, kernel *trial, all []capture, memory []byte, counts map[verdict]int) {
	t.Helper()
	byMode := map[uint64][]capture{}
	for _, c := range all {
		for _, mode := range c.modes {
			byMode[mode] = append(byMode[mode], c)
		}
	}
	op := all[0].op(emutarget.Lookup(m.Module.Target.Processor))
	for mode, batch := range byMode {
		records := mem.At[[directedItems]record](mem.AddressOf(memory))[:]
		groups := (len(batch) + kernel.lanes - 1) / kernel.lanes
		clear(records[:groups*kernel.lanes])
		for i, c := range batch {
			records[i] = record{A: c.operands[0], B: c.operands[1], C: c.operands[2], D: c.operands[3], Active: [2]uint64{1}}
		}
		m.startInMode(kernel.kernel, uint32(mode))
		err := m.run(kernel.kernel, [3]uint32{uint32(groups), 1, 1}, [3]uint32{uint32(kernel.lanes), 1, 1}, memory)
		if err != nil {
			t.Errorf("%s:%d: %v", batch[0].file, batch[0].line, err)
			continue
		}
		for i, c := range batch {
			got := records[i].Results[:len(c.results)]
			v := judge(op, got, c.results)
			if counts[v]++; v == wrong {
				t.Errorf("%s:%d: %s of %x in mode %x gives %x, want %x",
					c.file, c.line, c.assembly, c.operands, mode, got, c.results)
			}
		}
	}
}

// startInMode writes MODE into a kernel's descriptor, where its fields have other places.
func (m *machine) startInMode(kernel string, mode uint32) {
	const rsrc1Offset = 48
	k, spread := m.kernel(kernel), func(mode uint32) uint32 {
		return mode&0xff<<12 | mode>>8&1<<21 | mode>>9&1<<23 | mode>>23&1<<26
	}
	binary.LittleEndian.PutUint32(m.Code[k.DescriptorAddr+rsrc1Offset:], k.Descriptor.Rsrc1&^spread(1<<24-1)|spread(mode))
	m.Reload()
}

type verdict int

const (
	identical verdict = iota
	otherNaN
	approximate
	coarse
	wrong
)

// cardErrors is by how many units in the last place a card's own results miss the true ones, where that is more than 1.
// The bound for doubles is the manual's.
var cardErrors = map[isa.Op]uint64{
	isa.VSinF32: 8, isa.VCosF32: 8, isa.VRcpF64: 1 << 29, isa.VRsqF64: 1 << 29, isa.VSqrtF64: 1 << 29,
}

// The first type in a mnemonic is that of the result.
var (
	resultType   = regexp.MustCompile(`_([fiub]|bf)(8|16|32|64)`)
	floatsByType = map[string]format{"_f16": half, "_bf16": bfloat, "_f32": single, "_f64": double}
)

func judge(op isa.Op, got, want []uint64) verdict {
	f, isFloat := floatsByType[resultType.FindString(op.String())]
	switch {
	case slices.Equal(got, want):
		return identical
	case !isFloat || !slices.Equal(got[1:], want[1:]):
		return wrong
	case f.within(0)(got[0], want[0]), f.width == 16 && f.inPairs(got[0], want[0]):
		return otherNaN
	case f.within(uint64(Bound(op)))(got[0], want[0]):
		return approximate
	case f.within(cardErrors[op])(got[0], want[0]):
		return coarse
	}
	return wrong
}
