// Package ir is a small typed SSA form for what one wave does. It assumes nothing about the machine that runs it.
//
// A value has a type (Bool, I32 or I64) and one element for each lane of the wave. Floats are bit patterns: the
// operation says how they are read. A value whose lanes are known to be equal is uniform, and engines keep only one
// element of it. Nobody declares that: an operation on uniform values is uniform, and analysis does the rest. So the
// same operations serve scalar and vector instructions, and a varying Bool is a lane mask.
//
// The IR knows nothing of EXEC. Pure operations compute every lane and never trap. A masked write is a Select between
// the new value and the old, and memory operations take a mask. Package opt removes the selects that nobody can see.
//
// Control flow is uniform. A [Func] covers the code that can be reached from one address by direct branches. It ends
// the wave, traps, or jumps to a computed address, where another Func takes over, and registers carry values across.
// No value holds an absolute address: those of code and of its data are offsets from the parameter [CodeAddress].
//
// [Func.Verify] checks the rules. [Func.String] and [Parse] convert to and from text.
package ir

import "slices"

// MaxLanes is the width of the widest wave.
const MaxLanes = 64

// Type is the type of one lane of a value.
type Type uint8

// The types.
const (
	Void Type = iota
	Bool
	I32
	I64
	Tuple // several results, which Extract reads
)

// Bits returns the width of the type.
func (t Type) Bits() int { return [...]int{Bool: 1, I32: 32, I64: 64, Tuple: 0}[t] }

// Ones returns the value of the type that has every bit set.
func (t Type) Ones() uint64 { return ^uint64(0) >> (64 - t.Bits()) }

// Value is an operation and its result.
type Value struct {
	Op      Op
	Type    Type
	Varying bool  // lanes may differ
	ID      int32 // below [Func.NumValues]
	Aux     uint64
	Args    []*Value
	Block   *Block // nil for Const, Table and Undef, which are available everywhere

	detail  any    // *Access or []uint64
	forward *Value // what replaced this value
	uses    int32  // as last counted; for heuristics only
	inline  [3]*Value
}

// Constant returns the value of a Const.
func (v *Value) Constant() (c uint64, ok bool) { return v.Aux, v.Op == Const }

// Is reports whether v is the constant c.
func (v *Value) Is(c uint64) bool { return v.Op == Const && v.Aux == c }

// Negated returns x if v is the complement of x, and otherwise nil.
func (v *Value) Negated() *Value {
	if v.Op == Xor && v.Arg(1).Is(v.Type.Ones()) {
		return v.Arg(0)
	}
	return nil
}

// Uses returns how many operands and branches refer to v in an optimized Func.
func (v *Value) Uses() int { return int(v.uses) }

// Access describes a Load, Store or Atomic.
func (v *Value) Access() *Access { return detailOf[*Access](v) }

// Table returns the lanes of a Table.
func (v *Value) Table() []uint64 { return detailOf[[]uint64](v) }

func detailOf[T any](v *Value) T {
	detail, _ := v.detail.(T)
	return detail
}

// ReplaceWith makes all that use v use another value. They learn of it through [Value.Arg], or by [Func.Sweep].
func (v *Value) ReplaceWith(other *Value) { v.forward = other }

// Resolved returns what has replaced v, or else v.
func (v *Value) Resolved() *Value {
	root := v
	for root.forward != nil {
		root = root.forward
	}
	for v.forward != nil {
		v.forward, v = root, v.forward
	}
	return root
}

// Arg returns an operand, brought up to date with replacements.
func (v *Value) Arg(i int) *Value {
	if v.Args[i].forward != nil {
		v.Args[i] = v.Args[i].Resolved()
	}
	return v.Args[i]
}

// Exit is how control leaves a block.
type Exit uint8

// The exits.
const (
	Goto Exit = iota + 1 // to Succs[0]
	If                   // to Succs[0] if Control, a uniform Bool, is true, and otherwise to Succs[1]
	Jump                 // to the address Control, a uniform I64, with the registers written back
	End                  // the wave has finished
	Trap                 // the dispatch fails with Reason
)

// Block is a basic block.
type Block struct {
	ID      int      // never changes
	Index   int      // position in [Func.Blocks]
	Phis    []*Value // each has one operand for each of Preds
	Values  []*Value
	Exit    Exit
	Control *Value
	Succs   []*Block
	Preds   []*Block
	Reason  string // why a Trap traps
	PC      uint64 // the instruction that ended the block

	enter, done int32 // interval in the dominator tree
}

// PredIndex returns which operand of to's phis flows in from b. Two blocks share at most one edge.
func (b *Block) PredIndex(to *Block) int { return slices.Index(to.Preds, b) }

// Func is a control-flow graph.
type Func struct {
	Lanes int // 32 or 64; in a Subroutine, what the engine works on at once

	// Subroutine says that the Func performs one operation of another, and that End returns to it. It never pauses.
	Subroutine bool

	Shape Shape

	// Shifted says that the memory table may hold regions with a shift: see mem.Table.Shifted.
	Shifted bool

	// Blocks starts with the entry, which has no predecessor. Once optimized it is in reverse postorder with each
	// loop kept together, so an edge that does not lead to a later block closes a loop.
	Blocks []*Block

	// OnEffort, if set, is called as effort is spent on the Func, by any stage. It ends that stage by panicking.
	OnEffort           func(effort int64)
	effort, nextReport int64

	// Demand is for the pass that finds it. See [Func.Demanded].
	Demand []*Value

	numBlocks int
	numValues int32
	spare     []Value
	unused    *Value   // made, and then not needed
	floating  []*Value // the constants and tables
	constants valueSet
	tables    map[string]*Value
}

// NumValues returns a bound on the IDs of the values.
func (f *Func) NumValues() int { return int(f.numValues) }

// MaskType returns the integer type that has one bit for each lane.
func (f *Func) MaskType() Type {
	if f.Lanes > 32 {
		return I64
	}
	return I32
}

// NewPhi adds a phi without operands to a block.
func (f *Func) NewPhi(block *Block, t Type) *Value {
	phi := f.NewValue(Phi, t, 0)
	phi.Block, block.Phis = block, append(block.Phis, phi)
	return phi
}

// NewValue returns a value that is in no block yet.
func (f *Func) NewValue(op Op, t Type, aux uint64, args ...*Value) *Value {
	v := f.unused
	if f.unused = nil; v == nil {
		f.Spend(valueEffort)
		if len(f.spare) == 0 {
			f.spare = make([]Value, 128)
		}
		v, f.spare = &f.spare[0], f.spare[1:]
		v.ID = f.numValues
		f.numValues++
	}
	v.Op, v.Type, v.Aux = op, t, aux
	v.Args = append(v.inline[:0], args...)
	v.Varying = v.Varies()
	return v
}

// Varies derives Varying from the operands.
func (v *Value) Varies() bool {
	if v.Op == ReadReg {
		return Reg(v.Aux) >= firstVector
	}
	switch ops[v.Op].shape {
	case uniform:
		return false
	case varying:
		return true
	case likeAddress: // Each lane has private memory of its own.
		return v.Arg(0).Varying || v.Access().Space == Private || v.Access().Space == Flat
	case likeOperands:
	}
	for i := range v.Args {
		if v.Arg(i).Varying {
			return true
		}
	}
	return false
}
