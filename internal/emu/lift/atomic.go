package lift

import (
	"math"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// An update emits an atomic operation at one location, and returns the old value.
type update func(l *lifter, at location, operands []value) value

func atomicMeanings() table {
	swap := native(ir.AtomicSwap)
	t := table{isa.DsAppend: counting(1), isa.DsConsume: counting(-1)}
	// Each update has one name for memory and another for the LDS, which ends in the letter of its type.
	for _, a := range []struct {
		memory, shared, letter string
		update                 update
	}{
		{"swap", "wrxchg", "b", swap},
		{"cmpswap", "cmpst", "b", native(ir.AtomicCompareSwap)},
		{"add", "add", "u", native(ir.AtomicAdd)},
		{"sub", "sub", "u", subtractAtomically},
		{"and", "and", "b", native(ir.AtomicAnd)},
		{"or", "or", "b", native(ir.AtomicOr)},
		{"xor", "xor", "b", native(ir.AtomicXor)},
		{"umin", "min", "u", native(ir.AtomicMinU)},
		{"umax", "max", "u", native(ir.AtomicMaxU)},
		{"smin", "min", "i", native(ir.AtomicMinS)},
		{"smax", "max", "i", native(ir.AtomicMaxS)},
		{"inc", "inc", "u", inGo("inc", incrementUpTo)},
		{"dec", "dec", "u", inGo("dec", decrementFrom)},
		{"csub", "", "", inGo("csub", func(old, a, _ uint64) uint64 { return old - min(old, a) })},
		{"", "rsub", "u", inGo("rsub", func(old, a, _ uint64) uint64 { return a - old })},
		{"", "mskor", "b", inGo("mskor", func(old, mask, a uint64) uint64 { return old&^mask | a })},
		{"", "wrap", "b", inGo("wrap", subtractOrAdd)},
		{"", "condxchg32", "b", inGo("condxchg", exchangeMarkedWords)},
		{"", "add", "f", addFloatAtomically},
		{"fmin", "min", "f", floatMinimum},
		{"fmax", "max", "f", floatMaximum},
		{"fcmpswap", "cmpst", "f", floatCompareSwap},
	} {
		for words, suffixes := range map[int][2]string{1: {"", "32"}, 2: {"_x2", "64"}} {
			for _, space := range atomicSpaces {
				t.define(space+"_atomic_"+a.memory+suffixes[0], updating(a.update, words, false))
			}
			t.defineInShared(a.shared, a.letter+suffixes[1], updating(a.update, words, a.shared == "cmpst"))
			if a.shared == "cmpst" {
				t.defineInShared("cmpstore", a.letter+suffixes[1], updating(a.update, words, false))
			}
		}
	}
	addHalves, addBrains := addingPairs("pkaddf16", addHalf), addingPairs("pkaddbf16", addBrain)
	for name, m := range map[string]meaning{
		"add_f32": updating(addFloatInMemory, 1, false), "add_f64": updating(native(ir.AtomicFAdd), 2, false),
		"min_f64": updating(floatMinimum, 2, false), "max_f64": updating(floatMaximum, 2, false),
		"pk_add_f16": addHalves, "pk_add_bf16": addBrains,
	} {
		for _, space := range atomicSpaces {
			t.define(space+"_atomic_"+name, m)
		}
	}
	t.defineInShared("pk_add", "f16", addHalves)
	t.defineInShared("pk_add", "bf16", addBrains)
	for infix, stride := range pairStrides {
		t.define("ds_wrxchg"+infix+"_rtn_b32", updatingPair(swap, stride))
		t.define("ds_wrxchg"+infix+"_rtn_b64", updatingPair(swap, stride))
	}
	return t
}

var atomicSpaces = []string{"flat", "global", "buffer", "s", "s_buffer"}

func (t table) defineInShared(name, suffix string, m meaning) {
	t.define("ds_"+name+"_"+suffix, m)
	t.define("ds_"+name+"_rtn_"+suffix, m)
}

// updating makes the meaning of an atomic on values of that many words. ds_cmpst takes the expected value first.
func updating(u update, words int, expectedFirst bool) meaning {
	return func(l *lifter) {
		data := l.data()
		if l.in.Format == isa.DS {
			data = append(data, l.words(l.in.Src[2])...)
		}
		var operands []value
		for chunk := range slices.Chunk(data, words) {
			operands = append(operands, l.join(chunk))
		}
		if expectedFirst {
			slices.Reverse(operands)
		}
		old := l.split(l.update(u, 0, operands...))
		for i := 0; i < len(old) && l.in.Format == isa.SMEM; i++ {
			old[i] = l.Op(ir.ReadLane, old[i], l.I32(0))
		}
		if l.in.Dst.Present() {
			l.writeWords(l.in.Dst, old)
		}
	}
}

func (l *lifter) update(u update, offset int, operands ...value) (old value) {
	for _, at := range l.locate(offset, operands[0].Type.Bits()/8) {
		old = l.merged(at, u(l, at, operands), old)
	}
	return old
}

func updatingPair(u update, stride int) meaning {
	return func(l *lifter) {
		var old []value
		for i, offset := range l.takeOffsets(stride * 4 * int(l.in.Src[1].Count)) {
			old = append(old, l.split(l.update(u, offset, l.read(l.in.Src[1+i])))...)
		}
		l.writeWords(l.in.Dst, old)
	}
}

// counting steps the counter that M0 points at once for each active lane. They all get its old value.
func counting(step int32) meaning {
	return func(l *lifter) {
		at := location{ir.Shared, l.plus(l.sharedBase(), int(l.in.Imm)), l.exec()}
		if l.in.Memory&isa.GDS != 0 {
			at = l.locateInDataShare(l.I32(uint32(l.in.Imm)), 4)
		}
		// One lane adds for all, so that waves of other groups get runs of their own.
		active := l.resize(l.Op(ir.PopCount, l.Op(ir.Ballot, at.lanes)), ir.I32, false)
		first := l.and(l.isZero(l.LaneID()), l.isSet(active))
		old := l.Atomic(at.space, ir.AtomicAdd, at.address, first, l.mul(active, l.I32(uint32(step))))
		l.write(l.zeroUnless(at.lanes, l.Op(ir.ReadLane, old, l.I32(0))))
	}
}

func native(op ir.AtomicOp) update {
	return func(l *lifter, at location, operands []value) value {
		return l.Atomic(at.space, op, at.address, at.lanes, operands...)
	}
}

func subtractAtomically(l *lifter, at location, operands []value) value {
	return l.Atomic(at.space, ir.AtomicAdd, at.address, at.lanes, l.sub(l.like(operands[0], 0), operands[0]))
}

func inGo(name string, f func(old, a, b uint64) uint64) update { return byWidth(name, f, f) }

func byWidth(name string, narrow, wide func(old, a, b uint64) uint64) update {
	funcs := map[ir.Type]*ir.LaneFunc{
		ir.I32: {Name: name, Result: ir.I32, Apply: narrow}, ir.I64: {Name: name, Result: ir.I64, Apply: wide},
	}
	return func(l *lifter, at location, operands []value) value {
		return l.AtomicFunc(at.space, funcs[operands[0].Type], at.address, at.lanes, operands...)
	}
}

func incrementUpTo(old, limit, _ uint64) uint64 {
	if old >= limit {
		return 0
	}
	return old + 1
}

func decrementFrom(old, limit, _ uint64) uint64 {
	if old == 0 || old > limit {
		return limit
	}
	return old - 1
}

func subtractOrAdd(old, a, b uint64) uint64 {
	if old >= a {
		return old - a
	}
	return old + b
}

// exchangeMarkedWords stores, without its top bit, each word of the operand that has that bit set.
func exchangeMarkedWords(old, a, _ uint64) uint64 {
	const marks = 1<<63 | 1<<31
	stored := (a & marks >> 31) * math.MaxUint32
	return old&^stored | a&stored&^marks
}
