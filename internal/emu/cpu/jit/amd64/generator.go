package amd64

import (
	"encoding/binary"
	"unsafe"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Generated code keeps these in fixed registers. RAX, RCX, RDX, the last three vector registers, K0 and K7 are
// scratch: they hold nothing from one inst to the next.
var (
	cacheRegister = x86.R13 // the cachedBounds of the current program's sites
	groupRegister = x86.R14 // the shared memory, with its wave.Group below it
	frameRegister = x86.R15 // the current wave's spill slots, with a saveArea below them
)

const allocatableGeneral = 0b1_1111_1110_1000 // RBX, RBP, RSI, RDI and R8 to R12

// The fields that generated code uses. The compiler supplies their offsets, so there is none to keep in step.
var (
	groupShared   = x86.At(groupRegister, 0)
	groupStaging  = inGroup(unsafe.Offsetof(wave.Group{}.Staging))
	groupSpills   = groupShared.Plus(-wave.SpillSize)
	groupShadow   = groupSpills.Plus(-wave.ShadowSize)
	groupTile     = inGroup(unsafe.Offsetof(wave.Group{}.Tile))
	groupParams   = inGroup(unsafe.Offsetof(wave.Group{}.Params))
	groupBudget   = inGroup(unsafe.Offsetof(wave.Group{}.Budget))
	groupLastX    = inGroup(unsafe.Offsetof(wave.Group{}.LastX))
	groupLive     = inGroup(unsafe.Offsetof(wave.Group{}.Live))
	groupPolled   = inGroup(unsafe.Offsetof(wave.Group{}.Polled))
	groupChaos    = inGroup(unsafe.Offsetof(wave.Group{}.Chaos))
	groupSyncs    = inGroup(unsafe.Offsetof(wave.Group{}.Syncs))
	groupExecuted = inGroup(unsafe.Offsetof(wave.Group{}.Executed))
	groupCurrent  = inGroup(unsafe.Offsetof(wave.Group{}.Current))
	groupComplete = inGroup(unsafe.Offsetof(wave.Group{}.Complete))

	// These take the wave in RAX.
	waveNext      = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Next))
	wavePrevious  = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Previous))
	waveRegisters = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Registers))
	waveResume    = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Resume))
	waveRestart   = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Restart))
	waveFrame     = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Frame))
	waveCache     = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Cache))
	waveCode      = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Code))
	waveLaunched  = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Launched))
	waveScratch   = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Scratch))
	waveTarget    = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Target))
	waveSyncs     = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Syncs))
	waveIndex     = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Index))
	waveArrivals  = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Arrivals))
	wavePhase     = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.Phase))
	waveWorkItem  = x86.At(x86.RAX, unsafe.Offsetof(wave.Wave{}.WorkItem))

	// These take the wave's Registers in RAX.
	scalarRegisters = x86.At(x86.RAX, unsafe.Offsetof(wave.Registers{}.Scalar))
	vectorRegisters = x86.At(x86.RAX, unsafe.Offsetof(wave.Registers{}.Vector))
)

const cacheLine = jit.CacheLine

const arrayOffset = int(unsafe.Offsetof(wave.Registers{}.Array))

// sharedOffset is also for the assembler.
const sharedOffset = int(wave.SharedOffset)

func inGroup(offset uintptr) operand { return x86.At(groupRegister, int(offset)-sharedOffset) }

func groupParam(p ir.Parameter) operand { return groupParams.Plus(8 * int(p)) }

// generator is the code of one program as it grows: the main line, then what rarely runs, then constants.
type generator struct {
	*workspace
	*target
	f   *ir.Func
	isa selector

	cold      []func()
	routines  map[any]x86.Label
	constants map[string]x86.Label
	pool      []string // the constants, in the order of their first use

	homes    []operand // of the constants that the allocator knows
	branches []branch  // by block

	sites  []site
	values []*ir.Value // the operations that Go performs
	traps  []wave.Fault

	tileFrame int // see program
}

// later emits code out of line, and returns its label.
func (g *generator) later(emit func()) x86.Label {
	label := g.NewLabel()
	g.cold = append(g.cold, func() {
		g.Bind(label)
		emit()
	})
	return label
}

// routine is later for code that is emitted once for each key.
func (g *generator) routine(key any, emit func()) x86.Label {
	label, ok := g.routines[key]
	if !ok {
		label = g.later(emit)
		g.routines[key] = label
	}
	return label
}

// constant returns memory that holds the data.
func (g *generator) constant(data []byte) operand {
	label, ok := g.constants[string(data)]
	if !ok {
		label = g.NewLabel()
		g.pool = append(g.pool, string(data))
		g.constants[g.pool[len(g.pool)-1]] = label
	}
	return x86.AtLabel(label)
}

func (g *generator) quadword(c uint64) operand {
	return g.constant(binary.LittleEndian.AppendUint64(nil, c))
}

// elements returns a vector's worth of constant elements of a type.
func (g *generator) elements(t ir.Type, element func(i int) uint64) operand {
	data := make([]byte, 0, 64)
	for i := 0; len(data) < g.vectorSize; i++ {
		if t == ir.I64 {
			data = binary.LittleEndian.AppendUint64(data, element(i))
		} else {
			data = binary.LittleEndian.AppendUint32(data, uint32(element(i)))
		}
	}
	return g.constant(data)
}

func (g *generator) finish() []byte {
	for len(g.cold) > 0 { // It grows as it runs.
		emit := g.cold[0]
		g.cold = g.cold[1:]
		emit()
	}
	for _, vectors := range []bool{true, false} {
		g.Align(g.vectorSize)
		for _, data := range g.pool {
			if vectors == (len(data)%g.vectorSize == 0) {
				g.Bind(g.constants[data])
				g.Bytes([]byte(data)...)
			}
		}
	}
	return g.Finish()
}

// scratch returns one of the three scratch vectors.
func (g *generator) scratch(n int) operand { return x86.Vector(g.vectorCount-1-n, g.vectorSize) }
