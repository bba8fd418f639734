package ir

// Reg names a register. Scalars and vectors are I32, and Condition is a Bool.
type Reg uint16

// The sizes of the register file.
const (
	NumScalars = 144 // the 128 that instructions can name, Condition, and special registers from FirstSpecial
	NumVectors = 512
)

const (
	// Condition is the scalar condition code.
	Condition Reg = 128
	// FirstSpecial is the first of the scalars that are free for hardware registers.
	FirstSpecial Reg = 129

	firstVector Reg = NumScalars
)

// Scalar returns a scalar register. It must only be given uniform values.
func Scalar(n int) Reg { return Reg(n) }

// Vector returns a vector register.
func Vector(n int) Reg { return firstVector + Reg(n) }

// Index returns the register's number among the scalars or among the vectors, and which of them it is.
func (r Reg) Index() (n int, vector bool) {
	if r >= firstVector {
		return int(r - firstVector), true
	}
	return int(r), false
}

func (r Reg) valueType() Type {
	if r == Condition {
		return Bool
	}
	return I32
}

// registers is the builder's state for turning register reads and writes into SSA form. A read with no write before
// it in the block yields a phi, whose operands are found once the whole graph is known.
type registers struct {
	open    []*Value // phis without operands; Aux is the register
	written [NumScalars + NumVectors]bool
}

// registerFile holds values for some registers, in pages, since a block touches few.
type registerFile [(NumScalars + NumVectors) / registerPage]*[registerPage]*Value

const registerPage = 16

func (b *Block) def(r Reg) **Value {
	if b.defs == nil {
		b.defs = new(registerFile)
	}
	page := &b.defs[r/registerPage]
	if *page == nil {
		*page = new([registerPage]*Value)
	}
	return &(*page)[r%registerPage]
}

func (b *Block) defines(r Reg) bool {
	return b.defs != nil && b.defs[r/registerPage] != nil && *b.def(r) != nil
}

// Set gives a register a value, in all lanes.
func (b *Builder) Set(r Reg, v *Value) {
	if v.Type != r.valueType() {
		panic("BUG: value of the wrong type for its register")
	}
	*b.block.def(r) = v
	b.written[r] = true
}

// Get returns the value of a register.
func (b *Builder) Get(r Reg) *Value { return b.valueIn(b.block, r) }

func (b *Builder) valueIn(block *Block, r Reg) *Value {
	v := *block.def(r)
	if v != nil {
		return v
	}
	if block.Index == 0 {
		v = b.initial(r)
	} else {
		v = b.newPhi(block, r.valueType())
		v.Aux, v.Varying = uint64(r), r >= firstVector
		b.open = append(b.open, v)
	}
	*block.def(r) = v
	return v
}

func (b *Builder) newPhi(block *Block, t Type) *Value {
	phi := b.f.newValue(Phi, t, 0)
	phi.Block = block
	block.Phis = append(block.Phis, phi)
	return phi
}

func (b *Builder) initial(r Reg) *Value {
	if b.fresh {
		return b.Undef(r.valueType())
	}
	current := b.block
	defer func() { b.block = current }()
	b.block = b.f.Blocks[0]
	v := b.emit(ReadReg, I32, uint64(r))
	if r == Condition {
		return b.Imm(Ne, v, 0)
	}
	return v
}

// Finish completes the Func. The builder must not be used again.
func (b *Builder) Finish() *Func {
	b.f.order()
	for _, block := range b.f.Blocks {
		if block.Exit == Jump {
			b.writeBack(block)
		}
	}
	for len(b.open) > 0 {
		phi := b.open[len(b.open)-1]
		b.open = b.open[:len(b.open)-1]
		for _, pred := range phi.Block.Preds {
			phi.Args = append(phi.Args, b.valueAtEnd(pred, Reg(phi.Aux)))
		}
		phi.Aux = 0
	}
	for _, block := range b.f.Blocks {
		block.defs = nil
	}
	b.f.sweep()
	b.f.findUniform()
	return b.f
}

// valueAtEnd skips blocks with one predecessor, which need no phi.
func (b *Builder) valueAtEnd(block *Block, r Reg) *Value {
	for b.f.Spend(visitEffort); len(block.Preds) == 1 && !block.defines(r); b.f.Spend(StepEffort) {
		block = block.Preds[0]
	}
	return b.valueIn(block, r)
}

func (b *Builder) writeBack(block *Block) {
	b.block = block
	for r, written := range b.written {
		if !written {
			continue
		}
		v := b.Get(Reg(r))
		if Reg(r) == Condition {
			v = b.Bit(v)
		}
		b.place(b.f.newValue(WriteReg, Void, uint64(r), v))
	}
}
