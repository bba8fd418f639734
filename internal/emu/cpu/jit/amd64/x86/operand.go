// Package x86 encodes the x86-64 instructions that the code generator uses. Operands are in Intel's order.
package x86

type kind uint8

const (
	general kind = iota + 1
	vector
	opmask
	memory
	immediate
)

const (
	noRegister = 0xff
	rip        = 0xfe
)

// Operand is a register, a memory reference or an immediate. The zero value is none of them.
type Operand struct {
	kind  kind
	reg   uint8 // or the base
	index uint8
	scale uint8 // log2
	size  uint8 // bytes
	mask  uint8 // the opmask that governs a destination; 0 is none
	zero  bool  // masked-off elements are zeroed
	vsib  bool  // the index is a vector, of vsize bytes
	vsize uint8
	value int64 // immediate, displacement, or Label
}

// The general registers.
var (
	RAX = GPR(0)
	RCX = GPR(1)
	RDX = GPR(2)
	RBX = GPR(3)
	RSP = GPR(4)
	RSI = GPR(6)
	RDI = GPR(7)
	R13 = GPR(13)
	R14 = GPR(14)
	R15 = GPR(15)

	EAX = RAX.As(4)
	ECX = RCX.As(4)
	EDX = RDX.As(4)
	EBX = RBX.As(4)
)

// GPR returns a 64-bit general register.
func GPR(n int) Operand { return Operand{kind: general, reg: uint8(n), size: 8} }

// Vector returns a vector register of 16, 32 or 64 bytes.
func Vector(n, size int) Operand { return Operand{kind: vector, reg: uint8(n), size: uint8(size)} }

// K returns an opmask register.
func K(n int) Operand { return Operand{kind: opmask, reg: uint8(n)} }

// Imm returns an immediate.
func Imm[T int | int32 | int64 | uint64](value T) Operand {
	return Operand{kind: immediate, value: int64(value)}
}

// At returns the 8 bytes at base+offset.
func At[T int | int32 | int64 | uintptr](base Operand, offset T) Operand {
	return Operand{kind: memory, reg: base.reg, index: noRegister, size: 8, value: int64(offset)}
}

// AtLabel returns the 8 bytes at a label.
func AtLabel(l Label) Operand {
	return Operand{kind: memory, reg: rip, index: noRegister, size: 8, value: int64(l)}
}

// Indexed adds index*scale to a memory reference. The index is a general register or, for a gather, a vector.
func (o Operand) Indexed(index Operand, scale int) Operand {
	o.index, o.vsib, o.vsize = index.reg, index.kind == vector, index.size
	o.scale = [...]uint8{1: 0, 2: 1, 4: 2, 8: 3}[scale]
	return o
}

// Plus moves a memory reference that has a base register.
func (o Operand) Plus(offset int) Operand {
	o.value += int64(offset)
	return o
}

// As returns the same register or address with another size in bytes.
func (o Operand) As(size int) Operand {
	o.size = uint8(size)
	return o
}

// Masked makes an opmask govern a destination. The zero Operand leaves it unmasked.
func (o Operand) Masked(k Operand) Operand {
	o.mask = k.reg
	return o
}

// Zeroing is Masked, with the other elements cleared.
func (o Operand) Zeroing(k Operand) Operand {
	o.mask, o.zero = k.reg, k.reg != 0
	return o
}

// IsMemory reports whether o refers to memory.
func (o Operand) IsMemory() bool { return o.kind == memory }

// Key tells apart registers, and memory references that have no index.
func (o Operand) Key() uint64 { return uint64(o.value)<<16 | uint64(o.reg)<<8 | uint64(o.kind) }

// Exists reports whether o is other than the zero value.
func (o Operand) Exists() bool { return o.kind != 0 }

// Cond is a condition on the flags.
type Cond uint8

// The conditions.
const (
	Below        Cond = 0x2
	AboveOrEqual Cond = 0x3
	Equal        Cond = 0x4
	NotEqual     Cond = 0x5
	BelowOrEqual Cond = 0x6
	Above        Cond = 0x7
	Negative     Cond = 0x8
	Less         Cond = 0xc
	LessOrEqual  Cond = 0xe
	Greater      Cond = 0xf
)

// Not returns the opposite condition.
func (c Cond) Not() Cond { return c ^ 1 }
