package lift

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// An update emits an atomic operation at one location, and returns the old value.
type update func(l *lifter, at location, operands []value) value

func atomicEmitters() table {
	swap := atomically(ir.AtomicSwap)
	t := table{isa.DsAppend: counting(1), isa.DsConsume: counting(-1)}
	// Each update has one name for memory and another for the LDS, which ends in the letter of its type.
	for _, a := range []struct {
		memory, shared, letter string
		update                 update
	}{
		{"swap", "wrxchg", "b", swap},
		{"cmpswap", "cmpst", "b", atomically(ir.AtomicCompareSwap)},
		{"add", "add", "u", atomically(ir.AtomicAdd)},
		{"sub", "sub", "u", subtractAtomically},
		{"and", "and", "b", atomically(ir.AtomicAnd)},
		{"or", "or", "b", atomically(ir.AtomicOr)},
		{"xor", "xor", "b", atomically(ir.AtomicXor)},
		{"umin", "min", "u", atomically(ir.AtomicMinU)},
		{"umax", "max", "u", atomically(ir.AtomicMaxU)},
		{"smin", "min", "i", atomically(ir.AtomicMinS)},
		{"smax", "max", "i", atomically(ir.AtomicMaxS)},
		{"inc", "inc", "u", atomically(ir.AtomicInc)},
		{"dec", "dec", "u", atomically(ir.AtomicDec)},
		{"csub", "sub_clamp", "u", atomically(ir.AtomicSubClamped)},
		{"cond_sub", "cond_sub", "u", subtractIfNoLess},
		{"", "rsub", "u", atomically(ir.AtomicSubFrom)},
		{"", "mskor", "b", atomically(ir.AtomicMaskOr)},
		{"", "wrap", "b", atomically(ir.AtomicSubOrAdd)},
		{"", "condxchg32", "b", atomically(ir.AtomicSwapMarked)},
		{"", "add", "f", addFloats},
		{"fmin", "min", "f", comparingFloats(ir.AtomicFMin)},
		{"fmax", "max", "f", comparingFloats(ir.AtomicFMax)},
		{"min_num_f32", "min_num", "f", pickingNumber(ir.AtomicFMinNumber)},
		{"max_num_f32", "max_num", "f", pickingNumber(ir.AtomicFMaxNumber)},
		{"fcmpswap", "cmpst", "f", comparingFloats(ir.AtomicFCompareSwap)},
	} {
		t.define("image_atomic_"+a.memory, updatingTexel(a.update))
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
	addF16s := updating(addingHalves(ir.AtomicAddF16x2), 1, false)
	addBF16s := updating(addingHalves(ir.AtomicAddBF16x2), 1, false)
	for name, m := range map[string]emitter{
		"add_f32": updating(addFloats, 1, false), "add_f64": updating(addFloats, 2, false),
		"min_f64":    updating(comparingFloats(ir.AtomicFMin), 2, false),
		"max_f64":    updating(comparingFloats(ir.AtomicFMax), 2, false),
		"pk_add_f16": addF16s, "pk_add_bf16": addBF16s,
	} {
		for _, space := range atomicSpaces {
			t.define(space+"_atomic_"+name, m)
		}
	}
	t[isa.ImageAtomicAddFlt] = updatingTexel(addFloats)
	t[isa.ImageAtomicPkAddF16], t[isa.ImageAtomicPkAddBf16] = addF16s, addBF16s
	t[isa.ImageAtomicFmin] = extremeOfTexel(ir.AtomicFMin, ir.AtomicFMinNumber)
	t[isa.ImageAtomicFmax] = extremeOfTexel(ir.AtomicFMax, ir.AtomicFMaxNumber)
	t.defineInShared("pk_add", "f16", addF16s)
	t.defineInShared("pk_add", "bf16", addBF16s)
	for infix, stride := range pairStrides {
		t.define("ds_wrxchg"+infix+"_rtn_b32", updatingPair(swap, stride))
		t.define("ds_wrxchg"+infix+"_rtn_b64", updatingPair(swap, stride))
	}
	return t
}

var atomicSpaces = []string{"flat", "global", "buffer", "s", "s_buffer"}

func (t table) defineInShared(name, suffix string, m emitter) {
	t.define("ds_"+name+"_"+suffix, m)
	t.define("ds_"+name+"_rtn_"+suffix, m)
}

// updating makes the emitter of an atomic on values of that many words. ds_cmpst takes the expected value first.
func updating(u update, words int, expectedFirst bool) emitter {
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
	l.Scope = l.atomicScope()
	for _, at := range l.locate(offset, operands[0].Type.Bits()/8) {
		old = l.merged(at, u(l, at, operands), old)
	}
	return old
}

func updatingPair(u update, stride int) emitter {
	return func(l *lifter) {
		var old []value
		for i, offset := range l.takeOffsets(stride * 4 * int(l.in.Src[1].Count)) {
			old = append(old, l.split(l.update(u, offset, l.read(l.in.Src[1+i])))...)
		}
		l.writeWords(l.in.Dst, old)
	}
}

// counting steps the counter that M0 points at once for each active lane. They all get its old value.
func counting(step int32) emitter {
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

func atomically(op ir.AtomicOp) update {
	return func(l *lifter, at location, operands []value) value {
		return l.Atomic(at.space, op, at.address, at.lanes, operands...)
	}
}

func subtractAtomically(l *lifter, at location, operands []value) value {
	return l.Atomic(at.space, ir.AtomicAdd, at.address, at.lanes, l.sub(l.like(operands[0], 0), operands[0]))
}

func subtractIfNoLess(l *lifter, at location, operands []value) value {
	return l.Atomic(at.space, ir.AtomicSubOrAdd, at.address, at.lanes, operands[0], l.like(operands[0], 0))
}

// atomicFlushing is what the mode asks of an atomic operation on floats.
func (m mode) atomicFlushing(p *precision) (flags ir.AtomicOp) {
	if m.flushesInputs(p) {
		flags |= ir.FlushingInputs
	}
	if m.flushesResults(p) {
		flags |= ir.FlushingResult
	}
	return flags
}

// comparingFloats follows the mode for inputs, in every memory.
func comparingFloats(op ir.AtomicOp) update {
	return func(l *lifter, at location, operands []value) value {
		p := single
		if operands[0].Type == ir.I64 {
			p = double
		}
		return atomically(op|l.mode.atomicFlushing(p)&ir.FlushingInputs)(l, at, operands)
	}
}

// pickingNumber follows the mode only in a DS instruction.
func pickingNumber(op ir.AtomicOp) update {
	return func(l *lifter, at location, operands []value) value {
		if l.in.Format == isa.DS {
			return comparingFloats(op)(l, at, operands)
		}
		return atomically(op)(l, at, operands)
	}
}

// sumFollowsMode reports whether an atomic add does. Only the adders of the LDS and the GDS can.
func (l *lifter) sumFollowsMode() bool { return l.in.Format == isa.DS }

func addFloats(l *lifter, at location, operands []value) value {
	op := ir.AtomicFAdd
	switch {
	case operands[0].Type == ir.I64: // Sums of doubles keep their denormals everywhere.
	case l.sumFollowsMode():
		op |= l.mode.atomicFlushing(single)
	case l.program.FlushesAtomicAdds:
		op |= ir.FlushingInputs | ir.FlushingResult
	}
	return atomically(op)(l, at, operands)
}

func addingHalves(op ir.AtomicOp) update {
	return func(l *lifter, at location, operands []value) value {
		if l.sumFollowsMode() {
			return atomically(op|l.mode.atomicFlushing(half))(l, at, operands)
		}
		return atomically(op)(l, at, operands)
	}
}
