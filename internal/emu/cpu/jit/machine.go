// Package jit is the part of a code generator that knows no instruction set: functions on virtual registers, their
// liveness, a scheduling pass, and the register allocator. Package amd64 lowers IR to a [Func], and supplies the
// [Machine] through which [Func.Allocate] emits it.
package jit

// Reg is a virtual register, defined once. 0 is none.
type Reg int32

// Class is a kind of register.
type Class uint8

// The classes.
const (
	General Class = iota
	Vector
	Mask
	Array // a vector for each part; it is never in a register
	NumClasses
)

// Location is where a value is. The zero value is nowhere.
type Location struct {
	Kind  LocationKind
	Class Class
	Index int32
}

// LocationKind says what a location's index is.
type LocationKind uint8

// The kinds of location.
const (
	InRegister LocationKind = iota + 1 // the register's number
	InFrame                            // the offset of a spill slot
	InCommon                           // the same, in an area that waves share; for values that outlast no turn
	InConstant                         // what [Func.NewConstant] was given
	InSpare                            // none: a register that is not allocatable, and that Move leaves alone
)

// Machine emits code for the allocator.
type Machine interface {
	// Start begins a block.
	Start(b *Block)
	// Emit writes an instruction whose operands have their places.
	Emit(in *Inst, def Location, uses []Location)
	// Move copies between any two locations of a class. It keeps the condition that a branch tests.
	Move(to, from Location)
	Jump(to *Block)
	// Branch goes to one of a block's two successors if its condition chooses that one. On the way it runs the code
	// that moves emits, unless that is nil.
	Branch(from, to *Block, moves func())
}

// UseSet has a bit for each use of an instruction.
type UseSet uint8

// Mobility says how far the scheduler may delay an instruction.
type Mobility uint8

// The mobilities.
const (
	Fixed Mobility = iota // it keeps its place among the instructions of its part
	Lazy                  // it reads memory, or rearranges what was read, and may wait until the next pinned one
	Pure                  // its result depends on its uses alone
)

// Inst is a machine instruction, or a fixed run of them, on virtual registers.
type Inst struct {
	Def      Reg
	Uses     []Reg
	Encoding any // the Machine's

	Effect   bool // kept even if Def is unused
	Calls    bool // other code runs, such as another wave or a subroutine: no register survives
	Switches bool // another wave may run
	Mobility
	Pinned bool // nothing moves across it
	Part   int8 // the vector of lanes that it works on, counted from 1; 0 for what all share

	// RepeatsFrom is the start of a loop within the block that this instruction ends. Both are Pinned and Calls. Each
	// round has its own element of every Array.
	RepeatsFrom *Inst
	Replaces    Reg // Def should have its spill slot, if that is free

	memory UseSet // one of these may be a memory operand
	tied   UseSet // Def is the register of one of these, whose value is lost
	early  bool   // Def is written before the uses are read
	dying  UseSet
}

// Reading lets one of some uses be a memory operand. Like the next two, it returns Def.
func (in *Inst) Reading(memory UseSet) Reg {
	in.memory = memory
	return in.Def
}

// Overwriting is Reading for an instruction whose result replaces one of the tied uses.
func (in *Inst) Overwriting(tied, memory UseSet) Reg {
	in.tied = tied
	return in.Reading(memory)
}

// WritingEarly is Reading for an instruction that writes its result before it has read its uses.
func (in *Inst) WritingEarly(memory UseSet) Reg {
	in.early = true
	return in.Reading(memory)
}

// Phi merges registers where control flow joins.
type Phi struct {
	Def  Reg
	Args []Reg // by predecessor; 0 is undefined
}

// Block is a basic block. Its last instruction sets the condition for the branch, if it has two successors, or leaves
// the program, if it has none.
type Block struct {
	Index        int
	Phis         []Phi
	Insts        []*Inst
	Succs, Preds []*Block
	Loop         *Block // the head of the innermost loop around this block
	LastIn       *Block // for the head of a loop, the last of its blocks

	liveIn []Reg       // ascending
	entry  []placement // of the phis, then of what else is in a register; nil until an edge leads here
	from   int32       // position of the first instruction
	to     int32       // position of the outgoing edges
	demand [NumClasses]int
	calls  bool
}

type vregInfo struct {
	class Class
	block *Block   // where it is defined; nil for a constant
	home  Location // a constant's memory, or the spill slot once there is one
}

// Func is a function on virtual registers, with blocks in the order of the IR's. It keeps its memory from one
// compilation to the next, since most of the time would otherwise go to the garbage collector.
type Func struct {
	Blocks []*Block
	vregs  []vregInfo

	instArena     Arena[Inst]
	vregArena     Arena[Reg]
	listArena     Arena[[]Reg]
	positionArena Arena[int32]
	lifetimeArena Arena[lifetime]
}

// Reset empties the function. A new one needs it too.
func (m *Func) Reset() {
	clear(m.vregs)
	m.Blocks, m.vregs = nil, append(m.vregs[:0], vregInfo{})
	m.instArena.Reset()
	m.vregArena.Reset()
	m.listArena.Reset()
	m.positionArena.Reset()
	m.lifetimeArena.Reset()
}

// NumRegs returns a bound on the virtual registers.
func (m *Func) NumRegs() int { return len(m.vregs) }

// NewReg returns a register that will be defined in a block.
func (m *Func) NewReg(c Class, b *Block) Reg {
	m.vregs = append(m.vregs, vregInfo{class: c, block: b})
	return Reg(len(m.vregs) - 1)
}

// NewConstant returns a register for one of the machine's constants. The allocator loads it where it has to.
func (m *Func) NewConstant(c Class, index int) Reg {
	v := m.NewReg(c, nil)
	m.vregs[v].home = Location{Kind: InConstant, Class: c, Index: int32(index)}
	return v
}

// NewInst returns an instruction that is in no block yet.
func (m *Func) NewInst(def Reg, uses []Reg) *Inst {
	in := &m.instArena.Take(1)[0]
	in.Def, in.Uses = def, m.vregArena.Take(len(uses))
	copy(in.Uses, uses)
	return in
}

// NewPhi adds a phi to a block, with room for an operand from each predecessor.
func (m *Func) NewPhi(c Class, b *Block) Reg {
	def := m.NewReg(c, b)
	b.Phis = append(b.Phis, Phi{def, m.vregArena.Take(len(b.Preds))[:0]})
	return def
}

func (m *Func) isConstant(v Reg) bool { return m.vregs[v].block == nil }

// FindLoops takes the blocks from a loop's head to its last back edge for the loop.
func (m *Func) FindLoops() {
	for _, b := range m.Blocks {
		for _, succ := range b.Succs {
			if succ.Index <= b.Index {
				succ.LastIn = b
			}
		}
	}
	var open []*Block
	for _, b := range m.Blocks {
		for len(open) > 0 && open[len(open)-1].LastIn.Index < b.Index {
			open = open[:len(open)-1]
		}
		if b.LastIn != nil {
			open = append(open, b)
		}
		if len(open) > 0 {
			b.Loop = open[len(open)-1]
		}
	}
}
