package lift

import (
	mathbits "math/bits"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// location is where some of the active lanes access memory.
type location struct {
	space          ir.Space
	address, lanes value
}

// locate returns where the instruction accesses size bytes at an offset from its address. An active lane that is in no
// location is out of the range of a buffer.
func (l *lifter) locate(offset, size int) []location {
	in := &l.in
	if l.usesBuffer() {
		return l.locateInBuffer(offset, size)
	}
	offset += int(in.Imm)
	address, base := in.Src[0], in.Src[2]
	var at location
	switch in.Format {
	case isa.SMEM:
		return []location{l.locateScalar(offset)}
	case isa.MIMG:
		return []location{l.locateForAtomic(size)}
	case isa.DS:
		at.space, at.address = ir.Shared, l.addressOrLane(address)
		if !address.Present() {
			at.address = l.add(at.address, l.field(l.sharedBase(), 0, 16))
		}
		if in.Memory&isa.GDS != 0 {
			return []location{l.locateInDataShare(l.plus(l.addressOrLane(address), offset), size)}
		}
	case isa.Scratch:
		at.space, at.address = ir.Private, l.add(l.readOrZero(address), l.readOrZero(base))
	case isa.Flat:
		at.space, at.address, offset = ir.Flat, l.read(address), offset&^l.program.IgnoredFlatOffset
	default:
		at.space, at.address = ir.Global, l.resize(l.addressOrLane(address), ir.I64, false)
		if base.Present() {
			at.address = l.add(l.read(base), at.address)
		}
	}
	at.address, at.lanes = l.plus(at.address, offset), l.exec()
	return []location{at}
}

// locateScalar lets one lane stand for the scalar unit.
func (l *lifter) locateScalar(fixedOffset int) location {
	offset, first := l.plus(l.resize(l.source(1), ir.I64, false), fixedOffset), l.isZero(l.LaneID())
	if l.in.Src[0].Count == 2 {
		return location{ir.Global, l.aligned(l.add(l.source(0), offset), 4), first}
	}
	address, inRange := l.placeInScalarBuffer(offset, 4)
	return location{ir.Global, address, l.and(first, inRange)}
}

// data returns the words that a store or an atomic takes.
func (l *lifter) data() []value {
	if l.in.Format == isa.SMEM {
		return l.words(l.in.Src[2])
	}
	return l.words(l.in.Src[1])
}

func (l *lifter) readOrZero(o isa.Operand) value {
	if !o.Present() {
		return l.I32(0)
	}
	return l.read(o)
}

// addressOrLane gives each lane its own word if the instruction has no address.
func (l *lifter) addressOrLane(o isa.Operand) value {
	if !o.Present() {
		return l.shl(l.LaneID(), 2)
	}
	return l.read(o)
}

// sharedBase returns the offset in M0, which has as many bits as the LDS needs.
func (l *lifter) sharedBase() value {
	return l.field(l.Get(register(isa.M0)), 0, uint(mathbits.Len(uint(l.program.MaxSharedSize-1))))
}

// pieceSize is the most that one access moves. The words of a buffer are placed and checked one by one, unless
// wholeOrByWords has found that they need not be.
func (l *lifter) pieceSize(size int) int {
	if l.usesBuffer() && !l.contiguous || l.in.Format == isa.SMEM && l.in.Src[0].Count != 2 {
		return min(size, 4)
	}
	return size
}

// merged returns v in the lanes of a location, and in the others what earlier locations gave, or zero.
func (l *lifter) merged(at location, v, earlier value) value {
	switch {
	case at.lanes == l.exec():
		return v
	case earlier == nil:
		return l.zeroUnless(at.lanes, v)
	}
	return l.choose(at.lanes, v, earlier)
}

func (l *lifter) load(offset, size int) []value {
	words, piece := make([]value, (size+3)/4), l.pieceSize(size)
	l.fenceIfCoherent()
	for done := 0; done < size; done += piece {
		for _, at := range l.locate(offset+done, piece) {
			for i, w := range l.Load(at.space, piece, at.address, at.lanes) {
				words[done/4+i] = l.merged(at, w, words[done/4+i])
			}
		}
	}
	return words
}

func (l *lifter) store(offset, size int, words []value) {
	piece := l.pieceSize(size)
	for done := 0; done < size; done += piece {
		for _, at := range l.locate(offset+done, piece) {
			l.Store(at.space, piece, at.address, at.lanes, words[done/4:(done+piece+3)/4]...)
		}
	}
}

// transfer is what a load or a store moves.
type transfer struct {
	size   int
	signed bool
}

var transfers = map[string]transfer{
	"byte": {1, false}, "ubyte": {1, false}, "sbyte": {1, true},
	"short": {2, false}, "ushort": {2, false}, "sshort": {2, true},
	"dword": {4, false}, "dwordx2": {8, false}, "dwordx3": {12, false}, "dwordx4": {16, false},
	"dwordx8": {32, false}, "dwordx16": {64, false}, "dword_addtid": {4, false}, "addtid_b32": {4, false},
	"b8": {1, false}, "u8": {1, false}, "i8": {1, true}, "b16": {2, false}, "u16": {2, false}, "i16": {2, true},
	"b32": {4, false}, "b64": {8, false}, "b96": {12, false}, "b128": {16, false},
}

// registerParts are the parts of a register that data comes from or goes to, by the end of the mnemonic.
var registerParts = map[string]isa.Sel{"": isa.Dword, "_d16": isa.Word0, "_d16_hi": isa.Word1}

func memoryEmitters() table {
	t := table{isa.BufferStoreLdsDword: func(l *lifter) {
		l.store(0, 4, l.Load(ir.Shared, 4, l.laneInShared(1), l.exec()))
	}}
	for name, x := range transfers {
		for suffix, part := range registerParts {
			for _, space := range []string{"flat", "global", "scratch", "buffer"} {
				t.define(space+"_load_"+name+suffix, x.loading(part))
				t.define(space+"_load_lds_"+name+suffix, x.loading(part))
			}
			for _, space := range []string{"flat", "global", "scratch", "buffer", "s", "s_buffer"} {
				t.define(space+"_store_"+name+suffix, x.storing(part))
			}
			t.define("ds_read_"+name+suffix, x.loading(part))
			t.define("ds_write_"+name+suffix, x.storing(part))
		}
		t.define("s_load_"+name, x.loadScalars)
		t.define("s_buffer_load_"+name, x.loadScalarsFromBuffer)
		for infix, stride := range pairStrides {
			t.define("ds_read"+infix+"_"+name, x.loadingPair(stride))
			t.define("ds_write"+infix+"_"+name, x.storingPair(stride))
		}
	}
	for _, space := range []string{"global", "scratch"} {
		t.define(space+"_load_block", (*lifter).loadBlock)
		t.define(space+"_store_block", (*lifter).storeBlock)
	}
	return t
}

func (x transfer) loading(part isa.Sel) emitter {
	return wholeOrByWords(x.size, func(l *lifter) {
		l.writeLoaded(x.extended(l, l.load(0, x.size)), part)
	})
}

func (x transfer) extended(l *lifter, words []value) []value {
	if x.signed {
		words[0] = l.extract(words[0], 0, 8*uint(x.size), true)
	}
	return words
}

// laneInShared returns where each lane's words are, for a transfer between memory and the LDS. Three take the room of
// four.
func (l *lifter) laneInShared(words int) value {
	return l.plus(l.add(l.sharedBase(), l.shl(l.LaneID(), uint(mathbits.Len(uint(4*words-1))))), int(l.in.Imm))
}

// unfilledBits returns what a load leaves in the part of a word that it does not fill.
func (l *lifter) unfilledBits(word int) value {
	if l.program.ECC {
		return l.I32(0)
	}
	return l.activeWord(l.in.Dst, word)
}

// writeLoaded puts loaded words in the destination registers, or in shared memory.
func (l *lifter) writeLoaded(words []value, part isa.Sel) {
	if l.in.Memory&isa.LDS != 0 {
		l.Store(ir.Shared, 4*len(words), l.laneInShared(len(words)), l.exec(), words...)
		return
	}
	if part != isa.Dword {
		low, width := part.Bits()
		words[0] = l.insert(l.unfilledBits(0), words[0], low, width)
	}
	if len(words) < int(l.in.Dst.Count) {
		words = append(words, l.I32(0)) // the status that TFE asks for: all memory is resident
	}
	l.writeWords(l.in.Dst, words)
}

func (x transfer) storing(part isa.Sel) emitter {
	return wholeOrByWords(x.size, func(l *lifter) {
		words := l.data()
		low, _ := part.Bits()
		words[0] = l.shr(words[0], low)
		l.store(0, x.size, words)
	})
}

// pairStrides are the units, in elements, of the offsets of the LDS instructions that have two.
var pairStrides = map[string]int{"2": 1, "2st64": 64}

// takeOffsets moves the two offsets out of the instruction.
func (l *lifter) takeOffsets(unit int) [2]int {
	both := int(l.in.Imm)
	l.in.Imm = 0
	return [2]int{both & 0xff * unit, both >> 8 * unit}
}

func (x transfer) loadingPair(stride int) emitter {
	return func(l *lifter) {
		offsets := l.takeOffsets(stride * x.size)
		l.writeWords(l.in.Dst, append(l.load(offsets[0], x.size), l.load(offsets[1], x.size)...))
	}
}

func (x transfer) storingPair(stride int) emitter {
	return func(l *lifter) {
		for i, offset := range l.takeOffsets(stride * x.size) {
			l.store(offset, x.size, l.words(l.in.Src[1+i]))
		}
	}
}

// aligned rounds down to where the scalar unit accesses that many bytes.
func (l *lifter) aligned(address value, size int) value {
	return l.Imm(ir.And, address, -uint64(min(size, 4)))
}

func (x transfer) loadScalars(l *lifter) {
	address := l.plus(l.add(l.source(0), l.resize(l.source(1), ir.I64, false)), int(l.in.Imm))
	l.fenceIfCoherent()
	l.writeWords(l.in.Dst, x.extended(l, l.LoadScalar(x.size, l.aligned(address, x.size))))
}

// eachInBlock visits the words of a block of registers that M0 may pick, with the lanes in which it does.
func (l *lifter) eachInBlock(block isa.Operand, visit func(word int, at location)) {
	for word := range int(block.Count) {
		if picked := l.hasBit(l.Get(register(isa.M0)), uint(word)); !picked.Is(0) {
			at := l.locate(4*word, 4)[0]
			at.lanes = l.and(at.lanes, picked)
			visit(word, at)
		}
	}
}

func (l *lifter) loadBlock() {
	words := make([]value, l.in.Dst.Count) // The block may hold the address.
	l.eachInBlock(l.in.Dst, func(word int, at location) {
		words[word] = l.choose(at.lanes, l.Load(at.space, 4, at.address, at.lanes)[0], l.word(l.in.Dst, word))
	})
	for word, v := range words {
		if v != nil {
			l.set(l.in.Dst.Reg+isa.Reg(word), v)
		}
	}
}

func (l *lifter) storeBlock() {
	l.eachInBlock(l.in.Src[1], func(word int, at location) {
		l.Store(at.space, 4, at.address, at.lanes, l.activeWord(l.in.Src[1], word))
	})
}
