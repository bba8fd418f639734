// Package lift translates machine code to IR, once for all GPU families. Start at [Region], which follows the branches
// (region.go). Where processors differ, it asks for a feature of [target.Architecture].
//
// An emitter is a function that emits the IR of one instruction.
// Most are made from a formula and the kinds of number that it takes and gives, and stand in the table of their file:
// scalar.go, integer.go, float.go and so on. Reading and writing operands, with all their modifiers, is left to
// operands.go.
//
// Graphics and the instructions of trap handlers have no emitter: see [CanExecute].
//
// Results have the card's bits, except where [AccuracyOf] says otherwise. Which NaN comes out of arithmetic is
// unspecified.
package lift

import (
	"cmp"
	"maps"
	"sync"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/regfile"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/emu/waits"
)

// Program is machine code as it lies in memory.
type Program struct {
	*target.Architecture

	Base uint64 // the address of Code
	Code []byte

	// PagesRead, if set, gets the numbers of the pages of Code that a region depends on.
	PagesRead map[uint64]bool

	// Vectors is how many vector registers a wave has, or 0 for all that can be named. It bounds indexed moves.
	Vectors int

	// Instructions is after how many a region jumps out, or 0 for MaxInstructions.
	Instructions int

	// ECC says that registers are protected by error correction, so that a load cannot write half of one.
	ECC bool

	// FastMath lets matrix and dot products round as fused multiply-adds do, not as the card does.
	FastMath bool

	// RecordSyncs makes fences, and waits for stores, set the ir.Syncs that the race checker reads.
	RecordSyncs bool

	// Waits, if set, is given the code that the region reaches. If it already suspects a missing wait, the region
	// has an ir.Observe for each instrumented step, and one for the address 0 at its start.
	Waits *waits.Analysis

	// Tallied, if set, has the operations that get an ir.Tally.
	Tallied *[isa.OpCount]bool
}

// PageSize is for [Program.PagesRead].
const PageSize = 4 << 10

const longestInstruction = 32 // bytes, or more

// Entry is where a region starts.
type Entry struct {
	PC   uint64
	Mode uint32 // the MODE register
}

// The registers that a wave needs set before it starts.
const (
	ExecLo = ir.Reg(isa.Exec)
	ExecHi = ExecLo + 1

	// ModeRegister holds MODE across a jump, where it becomes [Entry.Mode]. Within a region the mode is static.
	ModeRegister = regfile.FirstSpecial

	// SignalRegister is 1 from a wave's signal of a split barrier until its wait, and otherwise 0.
	SignalRegister = ModeRegister + 1
)

const flatScratch = SignalRegister + 1 // a pair

// Region appends to b, which is in its entry block, the code that can be reached from entry by direct branches. It
// never fails: what cannot be decoded or executed becomes a trap.
func Region(b *regfile.Builder, p Program, entry Entry) {
	p.Instructions = cmp.Or(p.Instructions, MaxInstructions)
	l := &lifter{
		Builder: b,
		program: p,
		decoder: p.Decoder(b.Func().Lanes),
		point:   point{pc: entry.PC, mode: mode(entry.Mode)},
	}
	l.region()
}

// Supports reports whether an operation has an emitter, at least for its usual operands.
func Supports(op isa.Op) bool { return emitters()[op] != nil }

// CanExecute reports whether a decoded instruction has an emitter. One that has none traps when a wave reaches it.
func CanExecute(in *isa.Inst) bool {
	if !Supports(in.Op) {
		return false
	}
	if in.Format == isa.MIMG {
		return canAccessImage(in)
	}
	if in.Format == isa.VOPD {
		if second := in.Second(); second.Op != isa.Invalid && !CanExecute(&second) {
			return false
		}
	}
	for i := range in.Src {
		if r := in.Src[i].Reg; r == isa.LDSDirect || r == isa.ExitingWaveID { // for pixel shaders
			return false
		}
	}
	switch in.Op {
	case isa.SSendmsg, isa.SSendmsgRtnB32, isa.SSendmsgRtnB64:
		return messageOf(in) != nil && in.Dst.Present() == (in.Imm >= firstReturningMessage)
	case isa.VMfmaF3216x16x128F8f6f4, isa.VMfmaF3232x32x64F8f6f4:
		return hasKnownFormats(in)
	case isa.SBarrierSignal, isa.SBarrierSignalIsfirst, isa.SBarrierWait, isa.SGetBarrierState:
		_, exists := barrierOf(in)
		return exists
	case isa.VReadlaneB32:
		return !in.Src[1].Reg.IsVector()
	case isa.VWritelaneB32:
		return !in.Src[0].Reg.IsVector() && !in.Src[1].Reg.IsVector()
	case isa.VSwapB16, isa.VSwapB32, isa.VSwaprelB32, isa.VMovrelsB32, isa.VMovrelsdB32, isa.VMovrelsd2B32,
		isa.VPermlane16SwapB32, isa.VPermlane32SwapB32:
		return in.Src[0].Reg.IsVector()
	case isa.SMovrelsB32, isa.SMovrelsB64, isa.SMovrelsd2B32:
		return in.Src[0].Reg.IsScalar()
	default:
		return true
	}
}

type (
	value = *ir.Value

	// An emitter emits the IR of the instruction l.in.
	emitter func(l *lifter)

	// A formula computes a result from up to three sources.
	formula func(l *lifter, a, b, c value) value

	table map[isa.Op]emitter
)

// define sets the emitter of a mnemonic that was put together from parts, if some family has it.
func (t table) define(mnemonic string, m emitter) {
	if op := isa.Lookup(mnemonic); op != isa.Invalid {
		t[op] = m
	}
}

var emitters = sync.OnceValue(func() *[isa.OpCount]emitter {
	all := table{}
	for _, part := range []func() table{
		controlEmitters, scalarEmitters, integerEmitters, floatEmitters, conversionEmitters, comparisonEmitters,
		laneEmitters, memoryEmitters, atomicEmitters, formatEmitters, waveSyncEmitters,
		packedEmitters, dotEmitters, matrixEmitters, indexingEmitters, orderingEmitters,
		narrowEmitters, transposeEmitters, minimumEmitters, barrierEmitters, imageEmitters,
	} {
		maps.Copy(all, part())
	}
	all.defineDuals()
	all.defineScalarFloats()
	var byOp [isa.OpCount]emitter
	for op, m := range all {
		byOp[op] = m
	}
	return &byOp
})

// lifter is the state of lifting one region.
type lifter struct {
	*regfile.Builder
	program Program
	decoder isa.Decoder
	flow

	point          // of the current instruction
	in    isa.Inst // an emitter may rewrite it
	ended bool     // the instruction has ended its block

	written    value      // the lanes that the instruction writes, if they are fewer than EXEC
	contiguous bool       // each lane's words lie together in its buffer, and are all in range or all out of it
	allInRange bool       // of the buffer
	precision  *precision // what floating-point arithmetic rounds to

	formats []value // see lookUpFormat
	blockCache
}

// blockCache saves rebuilding what many instructions of a block need.
type blockCache struct {
	execBits  [2]value
	execLanes value
	buffer    *descriptor
	elements  map[ir.Reg]value // of registers that are in the array
}

func (l *lifter) lanes() int { return l.Func().Lanes }
