package ir

import "math/bits"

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

func (s Space) String() string { return spaceNames[s] }

// Scope says for whom an access or a fence must take effect.
type Scope uint8

// The scopes.
const (
	WaveScope Scope = iota // a plain access, which may stay in a cache
	GroupScope
	DeviceScope
	SystemScope // the host too
)

// Order is a set of what a fence guarantees.
type Order uint8

// The orders.
const (
	Acquire   Order = 1 << iota // later accesses follow earlier loads
	Release                     // later stores follow earlier accesses
	StoreLoad                   // later loads follow earlier stores, as sequential consistency asks
)

// Fence emits a fence.
func (b *Builder) Fence(order Order, scope Scope) {
	b.Append(b.f.NewValue(Fence, Void, uint64(order)|uint64(scope)<<8))
}

// Fence describes a Fence.
func (v *Value) Fence() (Order, Scope) { return Order(v.Aux), Scope(v.Aux >> 8) }

// Access describes a memory operation. Lanes outside the mask touch nothing. Lanes take effect in ascending order.
// Only atomics must be aligned, and a lane's access that has its [Access.Alignment] is never torn. An access outside
// the memory of its space fails the dispatch.
//
// Accesses are relaxed, as in machine code: order for other waves comes from a Fence or a Barrier. But a wave's
// coherent loads take effect in program order.
type Access struct {
	Space Space
	Size  int // bytes for each lane: 1, 2, 4, 8, 12 or 16, and 32 or 64 for a Scalar load

	// Scalar marks a load of the scalar unit. Compilers round such loads up to whole words and powers of two, so
	// an aligned one need only start inside an allocation; the rest reads as zero.
	Scalar bool

	// BeforeAtomic marks the load that starts a compare-and-swap loop. Compilers update a byte or a half through the
	// word around it, so this load too may end outside its allocation. So may an atomic that leaves those bytes alone.
	BeforeAtomic bool

	// ForWave marks a load whose words go to other lanes. No lane may be masked off, so one may load what nothing uses.
	ForWave bool

	Scope Scope

	Watch  Watch
	Number uint16 // among the watched accesses of its Func; an instruction may make several
	Purpose

	Atomic AtomicOp
	PC     uint64 // the instruction, for reports
}

// Words returns how many I32 hold one lane's data.
func (a *Access) Words() int { return (a.Size + 3) / 4 }

// Alignment returns where a lane's access is indivisible: at multiples of its size, rounded up to a power of two. One
// of more than 16 bytes moves 16 at a time.
func (a *Access) Alignment() int { return min(1<<bits.Len(uint(a.Size-1)), 16) }

// Coherent reports whether the access goes past the caches, as volatile and atomic ones do.
func (a *Access) Coherent() bool { return a.Scope > WaveScope }

// SeesOthers reports whether the access may see what other groups or the host store while the kernel runs.
func (a *Access) SeesOthers() bool { return a.Coherent() && (a.Space == Global || a.Space == Flat) }

// IsLoaded reports whether v is a word of a Load.
func (v *Value) IsLoaded() bool { return v.Op == Extract && v.Arg(0).Op == Load }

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

// LoadForWave is [Builder.Load] for words that go to other lanes. See [Access.ForWave].
func (b *Builder) LoadForWave(space Space, size int, address, mask *Value) []*Value {
	return b.load(Access{Space: space, Size: size, ForWave: true}, address, mask)
}

func (b *Builder) load(a Access, address, mask *Value) []*Value {
	load := b.access(Load, Tuple, a, address, mask)
	words := make([]*Value, a.Words())
	for i := range words {
		words[i] = b.Extract(load, i)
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

// Atomic updates memory of the operand's type in each lane of the mask, and returns the old value. Some operations take
// a second operand.
func (b *Builder) Atomic(space Space, op AtomicOp, address, mask *Value, operands ...*Value) *Value {
	t := operands[0].Type
	check(op.takes(operands), Atomic)
	return b.access(Atomic, t, Access{Space: space, Size: t.Bits() / 8, Atomic: op}, address, mask, operands...)
}

func (b *Builder) access(op Op, t Type, a Access, address, mask *Value, data ...*Value) *Value {
	check(address.Type == a.Space.AddressType() && mask.Type == Bool, op)
	a.PC, a.Scope = b.pc, b.Scope
	v := b.f.NewValue(Undef, t, 0, address, mask)
	v.Op, v.Args, v.detail = op, append(v.Args, data...), &a
	v.Varying = v.Varies()
	return b.Append(v)
}
