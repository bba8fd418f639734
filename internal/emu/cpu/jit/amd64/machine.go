package amd64

import "github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"

type operand = x86.Operand

// vreg is a virtual register, defined once. 0 is none.
type vreg int32

// class is a kind of register.
type class uint8

const (
	general class = iota
	vector
	opmask
	numClasses
)

// useSet has a bit for each use of an instruction.
type useSet uint8

// emitter writes an instruction once its operands have places. d is the zero operand if nothing is defined, and so
// is an element of in whose use is 0. It may overwrite the scratch registers and the flags.
type emitter func(d operand, in []operand)

// inst is a machine instruction, or a fixed run of them, on virtual registers.
type inst struct {
	def  vreg
	uses []vreg
	emit emitter

	memory useSet // one of these may be a memory operand
	tied   useSet // def is the register of one of these, whose value is lost
	early  bool   // def is written before the uses are read
	effect bool   // kept even if def is unused
	yields bool   // other waves run: no register survives
	pinned bool   // nothing moves across it
	part   int8   // the part that it works on, counted from 1; 0 for what all share

	dying useSet
}

type phi struct {
	def  vreg
	args []vreg // by predecessor; 0 is undefined
}

// block is a basic block. Its last instruction sets the flags for the branch, if it has two successors, or leaves the
// program, if it has none.
type block struct {
	index int
	phis  []phi
	insts []*inst
	taken x86.Cond // when control goes to succs[0]
	succs []*block
	preds []*block
	label x86.Label

	loop    *block      // the head of the innermost loop around this block
	lastIn  *block      // for the head of a loop, the last of its blocks
	liveIn  []vreg      // ascending
	entry   []placement // of the phis, then of what else is in a register; nil until an edge leads here
	from    int32       // position of the first instruction
	to      int32       // position of the outgoing edges
	demand  [numClasses]int
	barrier bool
}

type vregInfo struct {
	class class
	block *block  // where it is defined; nil for a constant
	home  operand // a constant's memory, or the spill slot once there is one
}

// machineFunc is a function on virtual registers, with blocks in the order of the IR's.
type machineFunc struct {
	blocks []*block
	vregs  []vregInfo
}

func (m *machineFunc) isConstant(v vreg) bool { return m.vregs[v].block == nil }

// findLoops takes the blocks from a loop's head to its last back edge for the loop.
func (m *machineFunc) findLoops() {
	for _, b := range m.blocks {
		for _, succ := range b.succs {
			if succ.index <= b.index {
				succ.lastIn = b
			}
		}
	}
	var open []*block
	for _, b := range m.blocks {
		for len(open) > 0 && open[len(open)-1].lastIn.index < b.index {
			open = open[:len(open)-1]
		}
		if b.lastIn != nil {
			open = append(open, b)
		}
		if len(open) > 0 {
			b.loop = open[len(open)-1]
		}
	}
}
