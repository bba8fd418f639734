package ir

import (
	"math/bits"
	"slices"
)

// Space is an address space.
type Space uint8

// The address spaces.
const (
	Global  Space = iota // I64 addresses, checked against the device's table
	Shared               // I32 offsets into the group's LDS
	Private              // I32 offsets into the lane's own scratch memory
	Flat                 // I64 addresses: Shared or Private inside their apertures, lane by lane, and otherwise Global
)

// The apertures of the Flat space, as the high halves of their addresses. The host maps nothing there.
const (
	SharedAperture  = 0x1_0000
	PrivateAperture = 0x2_0000
)

// AddressType returns the type of an address in the space.
func (s Space) AddressType() Type {
	if s == Shared || s == Private {
		return I32
	}
	return I64
}

func (s Space) String() string { return [...]string{"global", "shared", "private", "flat"}[s] }

// AtomicOp is what an Atomic makes of the old value and its operand.
type AtomicOp uint8

// The atomic operations, on I32 and I64.
const (
	AtomicSwap        AtomicOp = iota + 1
	AtomicCompareSwap          // the operand, if the old value has the expected bits
	AtomicAdd
	AtomicAnd
	AtomicOr
	AtomicXor
	AtomicMinU
	AtomicMinS
	AtomicMaxU
	AtomicMaxS
	AtomicFAdd
	AtomicFunc // Access.Update(old, operand, expected)
)

// Access describes a memory operation. Lanes outside the mask touch nothing. Lanes take effect in ascending order.
// Only atomics must be aligned, and a lane's access that has its [Access.Alignment] is never torn. An access outside
// the memory of its space fails the dispatch.
//
// Other groups and the host see a group's accesses in order, except that a load may pass earlier stores unless a Fence
// lies between. So acquiring and releasing take no operation.
type Access struct {
	Space Space
	Size  int // bytes for each lane: 1, 2, 4, 8, 12 or 16, and 32 or 64 for a Scalar load

	// Scalar marks a load of the scalar unit. Compilers round such loads up to whole words and powers of two, so
	// an aligned one need only start inside an allocation; the rest reads as zero.
	Scalar bool

	// BeforeAtomic marks the load that starts a compare-and-swap loop. Compilers update a byte or a half through the
	// word around it, so this too need only start inside an allocation. So need an atomic that leaves the rest alone.
	BeforeAtomic bool

	// Coherent marks an access that goes past the caches, as volatile and atomic ones do.
	Coherent bool

	Watch  Watch
	Number uint16 // among the watched accesses of its Func; an instruction may make several
	Purpose

	Atomic AtomicOp
	Update *LaneFunc
	PC     uint64 // the instruction, for reports
}

// Words returns how many I32 hold one lane's data.
func (a *Access) Words() int { return (a.Size + 3) / 4 }

// Alignment returns where a lane's access is indivisible: at multiples of its size, rounded up to a power of two. One
// of more than 16 bytes moves 16 at a time.
func (a *Access) Alignment() int { return min(1<<bits.Len(uint(a.Size-1)), 16) }

// SeesOthers reports whether the access is one through which a wave may hear from other groups or the host.
func (a *Access) SeesOthers() bool { return a.Coherent && (a.Space == Global || a.Space == Flat) }

var atomicMeanings = [...]Op{
	AtomicAdd: Add, AtomicAnd: And, AtomicOr: Or, AtomicXor: Xor, AtomicFAdd: FAdd,
	AtomicMinU: MinU, AtomicMinS: MinS, AtomicMaxU: MaxU, AtomicMaxS: MaxS,
}

// Kernel returns the new value of an atomic's target, as a function of old value, operand and expected value.
func (a *Access) Kernel() Kernel {
	switch a.Atomic {
	case AtomicSwap:
		return swap
	case AtomicCompareSwap:
		return compareSwap
	case AtomicFunc:
		return a.Update.kernel
	}
	if a.Size == 8 {
		return ops[atomicMeanings[a.Atomic]].wide
	}
	return ops[atomicMeanings[a.Atomic]].narrow
}

func swap(d, _, operand, _ []uint64) { copy(d, operand) }

func compareSwap(d, old, operand, expected []uint64) {
	for i := range d {
		d[i] = old[i]
		if old[i] == expected[i] {
			d[i] = operand[i]
		}
	}
}

// Polls reports whether an optimized Func may wait for other groups: it sleeps, or reads what they may be writing.
func (f *Func) Polls() bool {
	polls := func(v *Value) bool {
		a := v.Access()
		return v.Op == Sleep || v.Op == Load && a.SeesOthers() || v.Op == Atomic && v.uses > 0 && a.Space != Shared
	}
	return slices.ContainsFunc(f.Blocks, func(b *Block) bool { return slices.ContainsFunc(b.Values, polls) })
}

// markLoadsBeforeAtomics sets Access.BeforeAtomic.
func (f *Func) markLoadsBeforeAtomics() {
	swapped := map[*Value]bool{}
	for _, block := range slices.Backward(f.Blocks) {
		for _, v := range slices.Backward(block.Values) {
			switch a := v.Access(); {
			case a == nil || a.Size != 4:
			case a.Atomic == AtomicCompareSwap:
				swapped[v.Args[0]] = true
			case v.Op == Load:
				a.BeforeAtomic = swapped[v.Args[0]]
			}
		}
	}
}

// Load reads size bytes in each lane of the mask, and returns them as words.
func (b *Builder) Load(space Space, size int, address, mask *Value) (words []*Value) {
	if space != Private || size <= 4 {
		return b.load(Access{Space: space, Size: size}, address, mask)
	}
	// A lane's private words do not lie together.
	for offset := range uint64(size / 4) {
		words = append(words, b.Load(Private, 4, b.Imm(Add, address, 4*offset), mask)[0])
	}
	return words
}

// LoadScalar reads size bytes at a uniform Global address, whichever lanes are active. See [Access.Scalar].
func (b *Builder) LoadScalar(size int, address *Value) []*Value {
	return b.load(Access{Space: Global, Size: size, Scalar: true}, address, b.Bool(true))
}

func (b *Builder) load(a Access, address, mask *Value) []*Value {
	load := b.access(Load, Void, a, address, mask)
	words := make([]*Value, a.Words())
	for i := range words {
		words[i] = b.emit(Word, I32, uint64(i), load)
	}
	return words
}

// Store writes the first size bytes of the words in each lane of the mask.
func (b *Builder) Store(space Space, size int, address, mask *Value, words ...*Value) {
	a := Access{Space: space, Size: size}
	check(len(words) == a.Words(), Store)
	for _, word := range words {
		check(word.Type == I32, Store)
	}
	if space != Private || size <= 4 {
		b.access(Store, Void, a, address, mask, words...)
		return
	}
	for i, word := range words {
		b.Store(Private, 4, b.Imm(Add, address, 4*uint64(i)), mask, word)
	}
}

// Atomic updates memory of the operand's type in each lane of the mask, and returns the old value.
// AtomicCompareSwap takes the expected value as a second operand.
func (b *Builder) Atomic(space Space, op AtomicOp, address, mask *Value, operands ...*Value) *Value {
	check((op == AtomicCompareSwap) == (len(operands) == 2), Atomic)
	return b.atomic(Access{Space: space, Atomic: op}, address, mask, operands)
}

// AtomicFunc is Atomic for an update that has no AtomicOp. It gets the old value and one or two operands.
func (b *Builder) AtomicFunc(space Space, update *LaneFunc, address, mask *Value, operands ...*Value) *Value {
	return b.atomic(Access{Space: space, Atomic: AtomicFunc, Update: update}, address, mask, operands)
}

func (b *Builder) atomic(a Access, address, mask *Value, operands []*Value) *Value {
	t := operands[0].Type
	check(t >= I32 && len(operands) <= 2 && operands[len(operands)-1].Type == t, Atomic)
	a.Size = t.Bits() / 8
	return b.access(Atomic, t, a, address, mask, operands...)
}

func (b *Builder) access(op Op, t Type, a Access, address, mask *Value, data ...*Value) *Value {
	check(address.Type == a.Space.AddressType() && mask.Type == Bool, op)
	a.PC, a.Coherent = b.pc, b.Coherent
	v := b.f.newValue(Undef, t, 0, address, mask)
	v.Op, v.Args, v.detail = op, append(v.Args, data...), &a
	v.Varying = v.varies()
	return b.place(v)
}
