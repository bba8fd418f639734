package semantics

import (
	"cmp"
	"encoding/binary"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/lift"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
)

// coverage is the instructions that are tested. One counts when waves have executed it within a case, and the case
// fails once it is overwritten with s_nop. If the case says that it has no effect, executing it is enough.
type coverage struct {
	tested sync.Map     // a set of coverageKey
	runs   atomic.Int64 // of one suite on one target, with one size of wave
}

type coverageKey struct {
	on *target
	op isa.Op
}

func (c *coverage) has(on *target, op isa.Op) bool {
	_, tested := c.tested.Load(coverageKey{on, op})
	return tested || on.extends != nil && c.has(on.extends, op)
}

// add counts the instructions of trials that have passed.
func (c *coverage) add(t *testing.T, on *target, object []byte, trials []trial) {
	if testing.Short() || t.Failed() || on.only != nil {
		return
	}
	m := newMachine(t, cpu.Config{Verify: true, Target: on.id, Engine: "interp", Tally: true}, object)
	memory := m.allocate(recordBytes)
	// The shortest go first, so that an instruction is seldom taken out of a loop.
	slices.SortStableFunc(trials, func(a, b trial) int { return cmp.Compare(len(a.text), len(b.text)) })
	for _, next := range trials {
		for i, in := range m.snippet(&next) {
			if c.has(on, in.op) || !lift.Supports(in.op) {
				continue
			}
			if !slices.Contains(m.GPU.Executed(), in.op) {
				if err := next.run(m, memory); err != nil {
					t.Errorf("%s, with a tally: %v", next.assembly, err)
				}
			}
			if slices.Contains(m.GPU.Executed(), in.op) && (next.idle && i == 0 || m.failsWithout(in.code, &next, memory)) {
				c.tested.Store(coverageKey{on, in.op}, true)
			}
		}
	}
}

type loadedInstruction struct {
	op   isa.Op
	code []byte
}

const (
	nop              = 0xbf800000
	snippetDelimiter = nop | 13
)

// snippet returns the instructions of a trial, without those of the kernel around it.
func (m *machine) snippet(c *trial) (all []loadedInstruction) {
	k := m.kernel(c.kernel)
	code := m.Code[k.DescriptorAddr+uint64(k.Descriptor.EntryOffset):]
	decoder := isa.Decoder{Family: emutarget.Lookup(m.Module.Target.Processor).Family, Wave64: c.lanes == 64}
	for delimiters := 0; delimiters < 2; {
		var in isa.Inst
		if err := decoder.Decode(&in, code); err != nil {
			m.tb.Fatalf("%s: %v", c.assembly, err)
		}
		if binary.LittleEndian.Uint32(code) == snippetDelimiter {
			delimiters++
		} else if delimiters == 1 {
			all = append(all, loadedInstruction{in.Op, code[:in.Size]})
			if in.Format == isa.VOPD {
				all = append(all, loadedInstruction{in.Second().Op, code[:in.Size]})
			}
		}
		code = code[in.Size:]
	}
	return all
}

var jump = regexp.MustCompile(`branch|pc_b64|loop`)

func (m *machine) failsWithout(code []byte, c *trial, memory []byte) bool {
	original, timeout := slices.Clone(code), m.timeout
	defer func() {
		copy(code, original)
		m.timeout = timeout
		m.Reload()
	}()
	for word := range slices.Chunk(code, 4) {
		binary.LittleEndian.PutUint32(word, nop)
	}
	if jump.MatchString(c.text) { // it may now never end
		m.timeout = 300 * time.Millisecond
	}
	m.Reload()
	return c.run(m, memory) != nil
}

// check tests the manual's claim about the cases: that they leave out no supported instruction.
func (c *coverage) check(t *testing.T) {
	runs := 0
	for _, on := range targets {
		runs += len(suites) * len(on.waveSizes)
		runs += int(bit(hasImages(on)))
		if productForms(on, on.waveSizes[0]) != nil && on.only == nil {
			runs += len(on.waveSizes)
		}
	}
	if testing.Short() || int(c.runs.Load()) < runs {
		t.Skip("not every case has run")
	}
	for _, on := range plainTargets {
		supported, tested := 0, 0
		for _, op := range on.family().Ops() {
			if !lift.Supports(op) {
				continue
			}
			supported++
			if c.has(on, op) {
				tested++
			} else {
				t.Errorf("%s: no case depends on %s", on.id, on.family().Mnemonic(op))
			}
		}
		t.Logf("%s: %d of %d supported instructions are tested", on.id, tested, supported)
	}
}
