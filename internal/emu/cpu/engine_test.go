package cpu

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/compile"
	"github.com/doorbell/doorbell/internal/emu/cpu/interp"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/emu/opt"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/test/must"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of the random programs")
	seeds     = flag.Uint64("seeds", 250, "how many random programs to try")
)

// seedCount is lower with -short, which is for runs under the race detector.
func seedCount() uint64 {
	if testing.Short() {
		return min(*seeds, 20)
	}
	return *seeds
}

// runRandom runs two groups of a random program. It returns all the memory that they leave, or nil after a fault.
func runRandom(t *testing.T, engine wave.Engine, seed uint64, optimize bool, memory []byte) ([]byte, *ir.Func) {
	t.Helper()
	rng := rand.New(rand.NewPCG(seed, 2))
	for i := 0; i < len(memory); i += 4 {
		binary.LittleEndian.PutUint32(memory[i:], edgeWord(rng))
	}
	var table mem.Table
	shift := pick[uint64](rng, 0, 1<<47)
	table.Add(mem.Region{Base: mem.AddressOf(memory) + shift, Size: uint64(len(memory)), Shift: shift})
	w := newWorker(&GPU{
		processor: target.Processors[0], memory: &table, engine: engine, limits: newLimits(Config{}),
		properties: device.Properties{AgentInfo: hsa.AgentInfo{ComputeUnits: 1}},
	}, 0)
	defer w.release()
	g := w.group
	g.Lanes = pick(rng, 32, 32, 64)
	shape := pick(rng, [][3]uint32{
		{64, 1, 1}, {16, 4, 2}, {8, 8, 1}, {75, 1, 1}, {5, 3, 7}, {4, 11, 1}, {2, 2, 20}, {96, 2, 1},
	}...)
	w.numberWorkItems(shape)
	w.run = &run{Dispatch: &device.Dispatch{
		Kernarg:          mem.AddressOf(memory) + shift,
		GroupSegmentSize: randomSharedSize, PrivateSegmentSize: randomPrivateSize,
	}, entry: compile.Entry{Lanes: uint8(g.Lanes)}, waves: len(g.Waves)}
	w.setParameters()
	g.Chaos = uint64(len(g.Waves) - 1) // The waves race, so they must not yield where the optimizer asks.
	must.OK(t, w.takeScratch(w.run, needed))

	f := newRandomProgram(seed, g.Lanes, ir.ShapeOf(shape, g.Lanes), shape[0]*shape[1]*shape[2]%64 == 0)
	if f.Shifted = shift != 0; optimize {
		opt.Optimize(f, opt.Options{Verify: true})
	}
	program, err := engine.Compile(f, nil)
	must.OK(t, err)
	defer program.Release()
	if archiver, ok := engine.(wave.Archiver); ok && seed%2 == 1 {
		var file bytes.Buffer
		must.OK(t, archiver.Save(gob.NewEncoder(&file), program))
		program = must.Get(archiver.Load(gob.NewDecoder(&file), 0))
		defer program.Release()
	}
	for i, current := range g.Waves {
		current.Scratch = mem.AddressOf(w.scratch) + uint64(i)*w.run.scratchPerWave()
		w.executor.Enter(current, program)
	}
	// An engine picks the first wave of a later group as it likes, so each group is started from here. The second
	// finds the ranges cached, and pauses in every loop.
	for _, budget := range []int64{math.MaxInt64, -1} {
		g.Start()
		for stop := wave.Paused; stop == wave.Paused; {
			g.Budget = budget
			stop, err = w.executor.Run()
			if _, ok := errors.AsType[*wave.Fault](err); ok {
				return nil, f
			}
		}
	}
	return slices.Concat(memory, g.Shared[:randomSharedSize], w.scratch), f
}

// TestEnginesAgreeOnRandomPrograms holds the optimizer and every engine to the interpreter on unoptimized IR. What
// instructions mean is tested against the CPU, in package semantics.
func TestEnginesAgreeOnRandomPrograms(t *testing.T) {
	memory := must.Get(mem.Map(randomDataSize + randomOutputSize))
	t.Cleanup(func() { _ = mem.Unmap(memory) })
	faults := uint64(0)
	for seed := *firstSeed; seed < *firstSeed+seedCount(); seed++ {
		want, _ := runRandom(t, interp.Engine{}, seed, false, memory)
		if want == nil {
			faults++
		}
		for _, name := range Engines() {
			_, engine, _ := chooseEngine(name)
			got, f := runRandom(t, engine, seed, true, memory)
			if (got == nil) != (want == nil) {
				t.Fatalf("seed %d, %s: faulted: %t, want %t\n%v", seed, name, got == nil, want == nil, f)
			}
			for i := 0; i < len(want); i += 4 {
				if x, y := got[i:i+4], want[i:i+4]; !slices.Equal(x, y) {
					t.Fatalf("seed %d, %s: at %#x: %#x, want %#x\n%v", seed, name, i,
						binary.LittleEndian.Uint32(x), binary.LittleEndian.Uint32(y), f)
				}
			}
		}
	}
	if seedCount() >= 100 && (faults == 0 || faults > seedCount()/2) {
		t.Errorf("%d of %d programs fault; the test needs some, and most to finish", faults, seedCount())
	}
}
