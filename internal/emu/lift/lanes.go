package lift

import (
	"cmp"
	mathbits "math/bits"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// The instructions that move data between lanes, or between registers that M0 picks.

func laneEmitters() table {
	return table{
		isa.VReadlaneB32:      func(l *lifter) { l.write(l.Op(ir.ReadLane, l.word(l.in.Src[0], 0), l.source(1))) },
		isa.VReadfirstlaneB32: func(l *lifter) { l.write(l.firstActive(l.word(l.in.Src[0], 0))) },
		isa.VWritelaneB32: func(l *lifter) {
			l.Set(register(l.in.Dst.Reg), l.Op(ir.WriteLane, l.word(l.in.Dst, 0), l.source(0), l.source(1)))
		},
		isa.VMbcntLoU32B32: countingLanesBelow(0),
		isa.VMbcntHiU32B32: countingLanesBelow(32),

		isa.VPermlane16B32:     permutingRows(0, fixedSelector),
		isa.VPermlanex16B32:    permutingRows(16, fixedSelector),
		isa.VPermlane16VarB32:  permutingRows(0, variableSelector),
		isa.VPermlanex16VarB32: permutingRows(16, variableSelector),
		isa.VPermlane64B32: func(l *lifter) {
			if l.decoder.Wave64 {
				l.write(l.Op(ir.Shuffle, l.word(l.in.Src[0], 0), l.Imm(ir.Xor, l.LaneID(), 32)))
			}
		},
		isa.DsBpermuteB32:   func(l *lifter) { l.write(l.pull(l.source(1), l.addressedLane())) },
		isa.DsBpermuteFiB32: func(l *lifter) { l.write(l.Op(ir.Shuffle, l.word(l.in.Src[1], 0), l.addressedLane())) },
		isa.DsPermuteB32:    func(l *lifter) { l.write(l.Op(ir.Send, l.source(1), l.addressedLane(), l.exec())) },
		isa.DsSwizzleB32: func(l *lifter) {
			l.write(l.pull(l.source(0), l.laneTable(func(lane int) int { return swizzledLane(int(l.in.Imm), lane) })))
		},

		isa.VSwapB16:      (*lifter).swapHalves,
		isa.VSwapB32:      swapping(unindexed, unindexed),
		isa.VSwaprelB32:   swapping(highIndex, lowIndex),
		isa.VMovrelsB32:   moving(unindexed, wholeIndex),
		isa.VMovreldB32:   moving(wholeIndex, unindexed),
		isa.VMovrelsdB32:  moving(wholeIndex, wholeIndex),
		isa.VMovrelsd2B32: moving(highIndex, lowIndex),
		isa.SMovrelsB32:   moving(unindexed, wholeIndex),
		isa.SMovrelsB64:   moving(unindexed, wholeIndex),
		isa.SMovreldB32:   moving(wholeIndex, unindexed),
		isa.SMovreldB64:   moving(wholeIndex, unindexed),
		isa.SMovrelsd2B32: moving(highIndex, lowIndex),
	}
}

func (l *lifter) laneTable(f func(lane int) int) value {
	return l.Table(ir.I32, func(lane int) uint64 { return uint64(f(lane)) })
}

func (l *lifter) lanesWhere(f func(lane int) bool) value {
	return l.Table(ir.Bool, func(lane int) uint64 {
		if f(lane) {
			return 1
		}
		return 0
	})
}

// firstActive reads the first active lane, or lane 0 if there is none.
func (l *lifter) firstActive(v value) value {
	lane := l.Op(ir.TrailingZeros, l.read(l.maskOperand(isa.Exec)))
	return l.Op(ir.ReadLane, v, l.resize(lane, ir.I32, false))
}

func countingLanesBelow(firstLane int) emitter {
	return vector(func(l *lifter, mask, sum, _ value) value {
		below := l.Table(ir.I32, func(lane int) uint64 { return 1<<max(lane-firstLane, 0) - 1 })
		return l.add(l.Op(ir.PopCount, l.and(mask, below)), sum)
	}, bits)
}

// pull gives each lane the v of another, or zero if that one is inactive.
func (l *lifter) pull(v, from value) value { return l.Op(ir.Shuffle, l.zeroUnless(l.exec(), v), from) }

// fetch gives each lane the v of another. A lane whose source does not exist, or is inactive and may not be fetched,
// gets zero or is not written.
func (l *lifter) fetch(v, from, exists value, fetchInactive, orZero bool) value {
	if !fetchInactive {
		exists = l.and(exists, l.isSet(l.Op(ir.Shuffle, l.Bit(l.exec()), from)))
	}
	if v = l.Op(ir.Shuffle, v, from); orZero {
		return l.zeroUnless(exists, v)
	}
	l.written = l.and(l.writtenLanes(), exists)
	return v
}

func (l *lifter) dppSource(v value) value {
	in := &l.in
	from := l.laneTable(func(lane int) int { source, _ := in.SourceLane(lane); return source })
	exists := l.lanesWhere(func(lane int) bool { _, ok := in.SourceLane(lane); return ok })
	l.written = l.and(l.exec(), l.lanesWhere(in.WritesLane))
	return l.fetch(v, from, exists, in.DPP.FetchInactive, in.DPP.BoundCtrl || in.Form == isa.DPP8)
}

// permutingRows lets each lane pick one of its own row of 16, or of the neighbouring row.
func permutingRows(across int, selector func(l *lifter) value) emitter {
	return func(l *lifter) {
		from := l.or(l.field(selector(l), 0, 4), l.laneTable(func(lane int) int { return lane&^15 ^ across }))
		l.write(l.fetch(l.word(l.in.Src[0], 0), from, l.Bool(true), l.in.OpSel&1 != 0, l.in.OpSel&2 != 0))
	}
}

// fixedSelector takes each lane's four bits from two scalars.
func fixedSelector(l *lifter) value {
	return l.Op(ir.Shr, l.choose(l.hasBit(l.LaneID(), 3), l.source(2), l.source(1)), l.shl(l.LaneID(), 2))
}

func variableSelector(l *lifter) value { return l.source(1) }

// addressedLane returns the lane that the byte address of a permutation names.
func (l *lifter) addressedLane() value {
	reach := uint64(l.program.PermuteLanes - 1)
	lane := l.Imm(ir.And, l.shr(l.plus(l.source(0), int(l.in.Imm)), 2), reach)
	return l.or(lane, l.Imm(ir.And, l.LaneID(), ^reach))
}

func swizzledLane(pattern, lane int) int {
	const fft, rotation, quads = 0xe000, 0xc000, 0x8000
	mask, second, third := pattern&31, pattern>>5&31, pattern>>10&31
	var source int
	switch {
	case pattern >= fft:
		source = int(mathbits.Reverse8(uint8(lane))>>3)>>mathbits.OnesCount(uint(mask)) | lane&mask
	case pattern >= rotation && third&1 != 0:
		source = lane&mask | (lane-second)&^mask
	case pattern >= rotation:
		source = lane&mask | (lane+second)&^mask
	case pattern >= quads:
		source = lane&^3 | pattern>>(2*(lane&3))&3
	default:
		source = (lane&mask | second) ^ third
	}
	return lane&^31 | source&31
}

// indexField is the part of M0 that is added to the number of a register.
type indexField struct{ low, width uint }

var unindexed, wholeIndex, lowIndex, highIndex = indexField{}, indexField{0, 32}, indexField{0, 10}, indexField{16, 10}

// registerFile returns the registers that an index from r can reach.
func (l *lifter) registerFile(r isa.Reg) (start, end isa.Reg) {
	const nameable = 256
	if !r.IsVector() {
		return isa.S0, isa.VCC
	}
	return isa.V0, isa.V0 + isa.Reg(min(cmp.Or(l.program.Vectors, nameable), nameable))
}

// candidates calls visit with each register that an index can pick, and the condition under which it does.
func (l *lifter) candidates(base isa.Reg, index indexField, visit func(r isa.Reg, picked value)) {
	_, end := l.registerFile(base)
	offset := l.field(l.Get(register(isa.M0)), index.low, index.width)
	for r := base; r < end; r++ {
		if picked := l.Imm(ir.Eq, offset, uint64(r-base)); !picked.Is(0) {
			visit(r, picked)
		}
	}
}

// readIndexed reads, in all lanes, the first register of its file if the index is out of range.
func (l *lifter) readIndexed(o isa.Operand, word int, index indexField) value {
	if index == unindexed {
		return l.word(o, word)
	}
	start, _ := l.registerFile(o.Reg)
	v := l.Get(register(start))
	if l.inArray(o.Reg) {
		element, inRange := l.indexedElement(o.Reg+isa.Reg(word), index)
		return l.choose(inRange, l.LoadElement(element), v)
	}
	l.candidates(o.Reg+isa.Reg(word), index, func(r isa.Reg, picked value) {
		v = l.choose(picked, l.Get(register(r)), v)
	})
	return v
}

// writeIndexed writes nothing if the index is out of range.
func (l *lifter) writeIndexed(o isa.Operand, word int, index indexField, v value) {
	placedIn := func(old value) value {
		if o.Sel != isa.Dword {
			return l.placeInWord(v, old)
		}
		return v
	}
	put := func(r isa.Reg, picked value) {
		old := l.Get(register(r))
		l.set(r, l.choose(picked, placedIn(old), old))
	}
	switch r := o.Reg + isa.Reg(word); {
	case o.Reg == isa.Null:
	case index == unindexed:
		put(r, l.Bool(true))
	case l.inArray(r):
		element, _ := l.indexedElement(r, index)
		old := l.LoadElement(element)
		l.StoreElement(element, l.choose(l.writtenLanes(), placedIn(old), old))
		clear(l.elements)
	default:
		l.candidates(r, index, put)
	}
}

func moving(to, from indexField) emitter {
	return func(l *lifter) {
		words := make([]value, l.in.Dst.Count)
		for i := range words {
			if words[i] = l.readIndexed(l.in.Src[0], i, from); l.in.Form == isa.DPP16 || l.in.Form == isa.DPP8 {
				words[i] = l.dppSource(words[i])
			}
		}
		for i, w := range words {
			l.writeIndexed(l.in.Dst, i, to, l.modified(w, 0))
		}
	}
}

func swapping(to, from indexField) emitter {
	return func(l *lifter) {
		a, b := l.readIndexed(l.in.Src[0], 0, from), l.readIndexed(l.in.Dst, 0, to)
		l.writeIndexed(l.in.Dst, 0, to, a)
		l.writeIndexed(l.in.Src[0], 0, from, b)
	}
}

func (l *lifter) swapHalves() {
	in := &l.in
	displaced := l.shr(l.read(in.Dst), 16*uint(in.OpSel>>3))
	l.writeHalf(l.source(0))
	in.Dst, in.OpSel = in.Src[0], in.OpSel&1<<3
	l.writeHalf(displaced)
}
