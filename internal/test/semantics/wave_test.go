package semantics

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/test/must"
)

// A register is the number of a vector register below v124, or firstAccumulator plus that of an accumulation register.
type register int

const firstAccumulator register = 128

const laneRegisters = 256

func (r register) run(count int) string {
	if r >= firstAccumulator {
		return registers("a", int(r-firstAccumulator), count)
	}
	return registers("v", int(r), count)
}

// waveRegisters is what each lane of a wave has in its registers.
type waveRegisters [64][laneRegisters]uint32

// item returns the n-th field of a width, counted from the lowest bit of a register. It may reach into the next.
func (w *waveRegisters) item(lane int, first register, width, n int) uint64 {
	words := w[lane][int(first)+n*width/32:]
	return field(uint64(words[0])|uint64(words[1])<<32, n*width%32, width)
}

func (w *waveRegisters) setItem(lane int, first register, width, n int, bits uint64) {
	words := w[lane][int(first)+n*width/32:]
	both := replace(uint64(words[0])|uint64(words[1])<<32, n*width%32, width, bits)
	words[0], words[1] = uint32(both), uint32(both>>32)
}

// Bits of MODE.
const (
	keepsSingleInputs  = 1 << 4
	keepsSingleResults = 1 << 5
	keepsDenormals     = 0xf0
	saturatesOverflow  = 1 << 23 // FP16_OVFL
)

// A waveKernel is an instruction that works on a whole wave, within testdata/wave.s.
type waveKernel struct {
	text     string
	mode     uint32
	inactive uint32 // lanes, in each half of EXEC
	named    string // text that names the registers, if the instruction is raw words

	name string
}

func (k *waveKernel) String() string {
	return fmt.Sprintf("%s (MODE %#x, EXEC %#x)", k.text, k.mode, ^k.inactive)
}

var registerRun = regexp.MustCompile(`\b([va])\[?(\d+)(?::(\d+))?`)

// quads returns the first of each four registers that the kernel loads and stores. They hold those that the
// instruction names, and the one after each operand, which must stay as it is.
func (k *waveKernel) quads() (all []register) {
	for _, match := range registerRun.FindAllStringSubmatch(k.text+" "+k.named, -1) {
		file := firstAccumulator * register(bit(match[1] == "a"))
		first := register(must.Get(strconv.Atoi(match[2])))
		last, _ := strconv.Atoi(match[3])
		for r := first &^ 3; r <= max(first, register(last))+1; r += 4 {
			all = append(all, file+r)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// assembleWaves returns a code object with the kernels, and gives them their names.
func assembleWaves(tb testing.TB, on *target, lanes int, kernels []*waveKernel) []byte {
	tb.Helper()
	filled := make([]map[string]any, len(kernels))
	for i, k := range kernels {
		var quads []map[string]any
		for _, r := range k.quads() {
			quads = append(quads, map[string]any{"Name": r.run(4), "Offset": 4 * r})
		}
		k.name = fmt.Sprint("k", i)
		filled[i] = map[string]any{
			"Text": k.text, "Quads": quads, "Exec": ^k.inactive,
			"FloatMode": k.mode & 0x3ff, "Overflow": bit(k.mode&saturatesOverflow != 0),
		}
	}
	return assemble(tb, on, lanes, false, "wave.s",
		map[string]any{"Kernels": filled, "Lanes": lanes, "LaneBytes": 4 * laneRegisters})
}

// A waveMachine runs one wave at a time.
type waveMachine struct {
	*machine
	lanes  int
	memory []byte
}

// waveMachines returns one for each engine, with the kernels loaded.
func waveMachines(tb testing.TB, on *target, lanes int, kernels []*waveKernel, fast bool) (all []waveMachine) {
	tb.Helper()
	object := assembleWaves(tb, on, lanes, kernels)
	for _, engine := range engines() {
		m := newMachine(tb, cpu.Config{Verify: true, Target: on.id, Engine: engine, FastMath: fast}, object)
		all = append(all, waveMachine{m, lanes, m.allocate(64 * 4 * laneRegisters)})
	}
	return all
}

// execute returns the registers that a kernel leaves. They last until the next call.
func (m waveMachine) execute(k *waveKernel, before *waveRegisters) *waveRegisters {
	m.tb.Helper()
	after := mem.At[waveRegisters](mem.AddressOf(m.memory))
	*after = *before
	if err := m.run(k.name, [3]uint32{1, 1, 1}, [3]uint32{uint32(m.lanes), 1, 1}, m.memory); err != nil {
		m.tb.Fatalf("%v: %v", k, err)
	}
	return after
}

// executeOnAll returns the registers that every engine leaves. They must agree even in the bits of a NaN.
func executeOnAll(machines []waveMachine, k *waveKernel, before *waveRegisters) (*waveRegisters, error) {
	first := machines[0].execute(k, before)
	for i, m := range machines[1:] {
		if err := m.execute(k, before).differenceFrom(first); err != nil {
			return nil, fmt.Errorf("%s differs from %s: %w", engines()[i+1], engines()[0], err)
		}
	}
	return first, nil
}

func (w *waveRegisters) differenceFrom(want *waveRegisters) error {
	if *w == *want {
		return nil
	}
	var first error
	count := 0
	for lane := range w {
		for r, word := range w[lane][:] {
			if word == want[lane][r] {
				continue
			}
			if count++; first == nil {
				first = fmt.Errorf("lane %d of %s is %#x, want %#x", lane, register(r).run(1), word, want[lane][r])
			}
		}
	}
	return fmt.Errorf("%w; %d words differ", first, count)
}
