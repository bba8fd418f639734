// Package regfile turns reads and writes of a wave's registers into SSA form.
//
// A read with no write before it in its block yields a phi, whose operands are found once the whole graph is known.
package regfile

import "github.com/doorbell/doorbell/internal/emu/ir"

// The scalar registers after the 128 that instructions can name.
const (
	// Condition is the scalar condition code, SCC. It alone holds a Bool.
	Condition ir.Reg = 128
	// FirstSpecial is the first of those that are free for hardware registers.
	FirstSpecial ir.Reg = 129
)

const (
	count    = ir.NumScalars + ir.NumVectors
	pageSize = 16
)

// Builder is an [ir.Builder] with registers.
type Builder struct {
	*ir.Builder
	fresh   bool
	defs    []*definitions // by the block's ID
	open    []*ir.Value    // phis without operands; Aux is the register
	written [count]bool
}

// definitions holds the registers' values at the end of a block, in pages, since a block touches few.
type definitions [count / pageSize]*[pageSize]*ir.Value

// NewBuilder starts a Func for waves of that many lanes, in its entry block. In a fresh wave, registers are undefined
// until set. Otherwise they hold what the previous Func left in them.
func NewBuilder(lanes int, fresh bool) *Builder {
	return &Builder{Builder: ir.NewBuilder(lanes), fresh: fresh}
}

func typeOf(r ir.Reg) ir.Type {
	if r == Condition {
		return ir.Bool
	}
	return ir.I32
}

func (b *Builder) def(block *ir.Block, r ir.Reg) **ir.Value {
	for len(b.defs) <= block.ID {
		b.defs = append(b.defs, nil)
	}
	if b.defs[block.ID] == nil {
		b.defs[block.ID] = new(definitions)
	}
	page := &b.defs[block.ID][r/pageSize]
	if *page == nil {
		*page = new([pageSize]*ir.Value)
	}
	return &(*page)[r%pageSize]
}

func (b *Builder) defines(block *ir.Block, r ir.Reg) bool {
	return block.ID < len(b.defs) && b.defs[block.ID] != nil && b.defs[block.ID][r/pageSize] != nil &&
		*b.def(block, r) != nil
}

// Set gives a register a value, in all lanes.
func (b *Builder) Set(r ir.Reg, v *ir.Value) {
	if v.Type != typeOf(r) {
		panic("BUG: value of the wrong type for its register")
	}
	*b.def(b.Block(), r), b.written[r] = v, true
}

// Get returns the value of a register.
func (b *Builder) Get(r ir.Reg) *ir.Value { return b.valueIn(b.Block(), r) }

func (b *Builder) valueIn(block *ir.Block, r ir.Reg) *ir.Value {
	def := b.def(block, r)
	switch {
	case *def != nil:
	case block.Index == 0:
		*def = b.initial(r)
	default:
		phi := b.Func().NewPhi(block, typeOf(r))
		_, phi.Varying = r.Index()
		phi.Aux, b.open, *def = uint64(r), append(b.open, phi), phi
	}
	return *def
}

func (b *Builder) initial(r ir.Reg) *ir.Value {
	if b.fresh {
		return b.Undef(typeOf(r))
	}
	defer b.Enter(b.Block())
	b.Enter(b.Func().Blocks[0])
	if r == Condition {
		return b.Imm(ir.Ne, b.ReadReg(r), 0)
	}
	return b.ReadReg(r)
}

// Finish completes the Func. The builder must not be used again.
func (b *Builder) Finish() *ir.Func {
	f := b.Func()
	f.SortBlocks()
	for _, block := range f.Blocks {
		if block.Exit == ir.Jump {
			b.writeBack(block)
		}
	}
	for len(b.open) > 0 {
		phi := b.open[len(b.open)-1]
		b.open = b.open[:len(b.open)-1]
		for _, pred := range phi.Block.Preds {
			phi.Args = append(phi.Args, b.valueAtEnd(pred, ir.Reg(phi.Aux)))
		}
		phi.Aux = 0
	}
	b.defs = nil
	f.Sweep()
	f.FindUniform()
	return f
}

// valueAtEnd skips blocks with one predecessor, which need no phi.
func (b *Builder) valueAtEnd(block *ir.Block, r ir.Reg) *ir.Value {
	f := b.Func()
	for f.Spend(ir.VisitEffort); len(block.Preds) == 1 && !b.defines(block, r); f.Spend(ir.StepEffort) {
		block = block.Preds[0]
	}
	return b.valueIn(block, r)
}

func (b *Builder) writeBack(block *ir.Block) {
	b.Enter(block)
	for r := range ir.Reg(count) {
		if !b.written[r] {
			continue
		}
		v := b.Get(r)
		if r == Condition {
			v = b.Bit(v)
		}
		b.WriteReg(r, v)
	}
}
