package ir

import (
	"encoding/binary"
	"slices"
)

// Builder appends operations to a Func, one block at a time. It folds constants and reuses equal values as it goes,
// so callers need no special cases for constant operands. Operands of the wrong type are a bug, and panic.
type Builder struct {
	Scope Scope // for the accesses that follow

	f     *Func
	block *Block
	pc    uint64
	known valueSet
	packs map[[2]*Value]*Value
}

// NewBuilder starts a Func for waves of that many lanes, in its entry block.
func NewBuilder(lanes int) *Builder {
	b := Edit(&Func{Lanes: lanes, tables: map[string]*Value{}})
	b.Enter(b.NewBlock())
	return b
}

// Edit returns a builder that adds to an existing Func.
func Edit(f *Func) *Builder { return &Builder{f: f} }

// Func returns the Func being built.
func (b *Builder) Func() *Func { return b.f }

// At says which instruction the following operations belong to.
func (b *Builder) At(pc uint64) { b.pc = pc }

// NewBlock returns an empty block. Blocks that are made earlier are laid out earlier, where the graph allows.
func (b *Builder) NewBlock() *Block {
	block := &Block{ID: b.f.numBlocks, Index: len(b.f.Blocks)}
	b.f.numBlocks++
	b.f.Blocks = append(b.f.Blocks, block)
	return block
}

// Enter directs operations to a block. Blocks may be filled in any order, and each must be given an exit.
func (b *Builder) Enter(block *Block) {
	b.block = block
}

// Block returns the block that operations go to.
func (b *Builder) Block() *Block { return b.block }

// Goto ends the block with a branch.
func (b *Builder) Goto(to *Block) { b.leave(Goto, nil, to) }

// If ends the block with a branch on a uniform Bool.
func (b *Builder) If(condition *Value, then, otherwise *Block) {
	check(condition.Type == Bool, Select)
	if then == otherwise {
		b.Goto(then)
		return
	}
	b.leave(If, condition, then, otherwise)
}

// Jump ends the block by continuing, in another Func, at a uniform I64 address.
func (b *Builder) Jump(address *Value) { b.leave(Jump, address) }

// End ends the block and the wave.
func (b *Builder) End() { b.leave(End, nil) }

// Trap ends the block by failing the dispatch. The report adds kernel and address to the reason.
func (b *Builder) Trap(reason string) {
	b.block.Reason = reason
	b.leave(Trap, nil)
}

func (b *Builder) leave(exit Exit, control *Value, succs ...*Block) {
	block := b.block
	block.Exit, block.Control, block.Succs, block.PC = exit, control, slices.Clone(succs), b.pc
	for _, succ := range succs {
		succ.Preds = append(succ.Preds, block)
	}
	b.block = nil
}

// Const returns a constant, cut to the width of its type.
func (b *Builder) Const(t Type, c uint64) *Value { return b.constant(Const, t, c&t.Ones()) }

// I32 returns a constant.
func (b *Builder) I32(c uint32) *Value { return b.Const(I32, uint64(c)) }

// I64 returns a constant.
func (b *Builder) I64(c uint64) *Value { return b.Const(I64, c) }

// Bool returns a constant.
func (b *Builder) Bool(c bool) *Value { return b.Const(Bool, bit(c)) }

// Undef returns a value that nobody may rely on.
func (b *Builder) Undef(t Type) *Value { return b.constant(Undef, t, 0) }

func (b *Builder) constant(op Op, t Type, c uint64) *Value {
	slot := b.f.constants.slot(&Value{Op: op, Type: t, Aux: c})
	if *slot == nil {
		*slot = b.f.NewValue(op, t, c)
		b.f.floating = append(b.f.floating, *slot)
	}
	return *slot
}

// Table returns a constant that may differ from lane to lane.
func (b *Builder) Table(t Type, element func(lane int) uint64) *Value {
	var buffer [MaxLanes]uint64
	lanes, key := buffer[:b.f.Lanes], append(make([]byte, 0, 1+8*MaxLanes), byte(t))
	b.f.Spend(2 * StepEffort * len(lanes))
	same := true
	for lane := range lanes {
		lanes[lane] = element(lane) & t.Ones()
		key = binary.AppendUvarint(key, lanes[lane])
		same = same && lanes[lane] == lanes[0]
	}
	if same {
		return b.Const(t, lanes[0])
	}
	v := b.f.tables[string(key)]
	if v == nil {
		v = b.f.NewValue(Table, t, 0)
		v.detail = slices.Clone(lanes)
		b.f.tables[string(key)], b.f.floating = v, append(b.f.floating, v)
	}
	return v
}

// LaneID returns each lane's number, as I32.
func (b *Builder) LaneID() *Value { return b.Table(I32, func(lane int) uint64 { return uint64(lane) }) }

// Param returns an input of the wave.
func (b *Builder) Param(p Parameter) *Value { return b.emit(Param, p.valueType(), uint64(p)) }

// WorkItem returns each lane's position in its group along an axis, 0 to 2.
func (b *Builder) WorkItem(axis int) *Value { return b.emit(WorkItem, I32, uint64(axis)) }

// Clock reads a clock.
func (b *Builder) Clock(kind ClockKind) *Value {
	return b.Append(b.f.NewValue(Clock, I64, uint64(kind)))
}

// Observe reports an instruction, and its EXEC mask, to the check for missing waits.
func (b *Builder) Observe(pc uint64, exec *Value) { b.Append(b.f.NewValue(Observe, Void, pc, exec)) }

// Tally notes that an instruction of some kind was executed, if a uniform Bool holds.
func (b *Builder) Tally(kind uint64, executed *Value) {
	b.Append(b.f.NewValue(Tally, Void, kind, executed))
}

// The fields of a BarrierState, by their lowest bits. Each is a byte.
const (
	ArrivedAt  = 0  // how many waves have arrived at the first barrier that is not complete
	MembersAt  = 8  // how many waves have not ended
	CompleteAt = 16 // 1 if the wave's next Await would not wait
)

// BarrierState reads the state of the group's barrier, as Arrive and Await leave it.
func (b *Builder) BarrierState() *Value { return b.Append(b.f.NewValue(BarrierState, I32, 0)) }

// Do emits Barrier, Arrive, Await, Sleep or Interrupt. A kernel uses either the first or its two halves.
func (b *Builder) Do(op Op) {
	check(op >= Barrier, op)
	b.Append(b.f.NewValue(op, Void, 0))
}

// FCmp returns whether x stands to y in one of the relations.
func (b *Builder) FCmp(accepted Relation, x, y *Value) *Value {
	check(x.Type == y.Type && x.Type >= I32, FCmp)
	return b.emit(FCmp, Bool, uint64(accepted), x, y)
}

// Extract returns one result of a Tuple.
func (b *Builder) Extract(tuple *Value, i int) *Value {
	return b.emit(Extract, tuple.resultType(i), uint64(i), tuple)
}

// Op emits a pure operation that needs nothing but its operands.
func (b *Builder) Op(op Op, args ...*Value) *Value {
	t, ok := b.f.typeOf(op, args)
	check(ok, op)
	return b.emit(op, t, 0, args...)
}

func check(ok bool, op Op) {
	if !ok {
		panic("BUG: wrong operands for " + op.String())
	}
}

// AddCarry returns x + y + carryIn for I32, and the carry out. carryIn is a Bool, or nil. Build carry chains with it:
// the optimizer fuses its output into 64-bit additions.
func (b *Builder) AddCarry(x, y, carryIn *Value) (sum, carryOut *Value) {
	sum, carryOut = b.Op(Add, x, y), b.Op(Carry, x, y)
	if carryIn == nil {
		return sum, carryOut
	}
	return b.Op(Add, sum, b.Bit(carryIn)), b.Op(Or, carryOut, b.Op(Carry, sum, b.Bit(carryIn)))
}

// Bit returns a Bool as the I32 0 or 1.
func (b *Builder) Bit(condition *Value) *Value { return b.Op(Select, condition, b.I32(1), b.I32(0)) }

// Not returns the complement of x.
func (b *Builder) Not(x *Value) *Value { return b.Op(Xor, x, b.Const(x.Type, x.Type.Ones())) }

// Imm emits an operation whose second operand is a constant.
func (b *Builder) Imm(op Op, x *Value, c uint64) *Value {
	if op == Shl || op == Shr || op == Sar || op == FScale {
		return b.Op(op, x, b.Const(I32, c))
	}
	return b.Op(op, x, b.Const(x.Type, c))
}

func (b *Builder) emit(op Op, t Type, aux uint64, args ...*Value) *Value {
	v := b.f.NewValue(op, t, aux, args...)
	result := b.Simplified(v)
	if result != v { // Most are never placed.
		b.f.unused = v
	}
	return result
}

// Simplified returns a value equal to the pure operation v: a simpler or an existing one, or v, added to the block.
func (b *Builder) Simplified(v *Value) *Value {
	b.f.Spend(VisitEffort)
	for i := range v.Args {
		v.Arg(i)
	}
	if simpler := b.simplify(v); simpler != nil {
		return simpler
	}
	slot := b.known.slot(v)
	if same := *slot; same != nil && same.forward == nil && same.Block.Dominates(b.block) {
		return same
	}
	*slot = v
	return b.Append(v)
}

// Forget drops what the builder knows of existing values, some of which may have been removed.
func (b *Builder) Forget() {
	b.known.reset()
	clear(b.packs)
}

// Append puts v at the end of the block, as it is.
func (b *Builder) Append(v *Value) *Value {
	v.Block = b.block
	b.block.Values = append(b.block.Values, v)
	return v
}
