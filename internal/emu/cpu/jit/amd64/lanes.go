package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// lowerAcrossLanes lowers the operations in which lanes see each other.
func (l *lowering) lowerAcrossLanes(v *ir.Value) {
	x := v.Args[0]
	switch v.Op {
	case ir.Ballot:
		l.forms[v.ID].scalar = l.ballot(x)
	case ir.Any:
		l.forms[v.ID].scalar = l.materialize(l.anyLane(x))
	case ir.Lanes:
		l.forms[v.ID].asBits, l.forms[v.ID].ballot = true, l.scalar(x)
	case ir.ReadLane:
		l.forms[v.ID].scalar = l.readLane(x, v.Args[1])
	case ir.WriteLane:
		l.setParts(v, func(n int) part { return l.writeLane(v, n) })
	case ir.Shuffle:
		l.setParts(v, func(n int) part {
			if lanes := v.Args[1].Table(); l.rolling != nil {
				return part{l.isa.permute([]vreg{l.part(x, n)[0]}, func(i int) int { return int(lanes[i]) % l.partLanes() })}
			} else if lanes != nil {
				word := func(i int) int { return int(lanes[n*l.partLanes()+i]) % l.f.Lanes }
				return part{l.isa.permute(l.vectors(x), word)}
			}
			return part{l.isa.shuffle(l.vectors(x), l.part(v.Args[1], n)[0])}
		})
	case ir.Send:
		l.send(v)
	}
}

// vectors returns all vectors of a value, in the order of the lanes.
func (l *lowering) vectors(v *ir.Value) (all []vreg) {
	for n := range l.parts {
		p := l.part(v, n)
		all = append(all, p[:width(v.Type)+1]...)
	}
	return all
}

// ballot is computed once, where the mask is.
func (l *lowering) ballot(mask *ir.Value) vreg {
	if mask.Block == nil {
		set := -mask.Aux & l.f.MaskType().Ones()
		for lane, element := range mask.Table() {
			set |= element << lane
		}
		return l.scalarLiteral(set)
	}
	f := &l.forms[mask.ID]
	if f.ballot == 0 {
		l.whereDefined(mask, func() { f.ballot = l.collectBits(mask) })
	}
	return f.ballot
}

func (l *lowering) collectBits(mask *ir.Value) (set vreg) {
	if !mask.Varying {
		return l.define(general, func(d operand, _ []operand) {
			l.Emit(x86.NEG, sized(d, l.f.MaskType()))
		}, l.scalar(mask)).Overwriting(1, 0)
	}
	for n := range l.parts {
		bits := l.define(general, func(d operand, in []operand) {
			l.isa.bitsFromMask(d.As(4), in[0])
		}, l.part(mask, n)[0]).Def
		if n == 0 {
			set = bits
		} else {
			set = l.joinBits(set, bits, n*l.partLanes())
		}
	}
	return set
}

// unionOfParts returns the union of the first parts of a mask.
func (l *lowering) unionOfParts(mask *ir.Value, parts int) vreg {
	union := l.part(mask, 0)[0]
	for n := 1; n < parts; n++ {
		union = l.isa.combine(ir.Or, union, l.part(mask, n)[0], false)
	}
	return union
}

func (l *lowering) anyLane(mask *ir.Value) test {
	if f := &l.forms[mask.ID]; f.asBits || f.feedsBits {
		return test{[]vreg{l.ballot(mask)}, 1, func(in []operand) { l.Emit(x86.CMP, in[0], x86.Imm(0)) }, x86.NotEqual}
	}
	uses := []vreg{l.unionOfParts(mask, l.parts-1), l.part(mask, l.parts-1)[0]}
	return test{uses, 0, func(in []operand) { l.isa.testMasks(in[0], in[1]) }, x86.NotEqual}
}

// stage writes all lanes of an I32 or I64 to the staging area.
func (l *lowering) stage(offset int, vectors []vreg) {
	for i, v := range vectors {
		l.do(func(in []operand) { l.move(vector, groupStaging.Plus(offset+i*l.vectorSize), in[0]) }, v)
	}
}

// fetchPart reads part n of a value that starts at a place in memory, which base may compute in RAX.
func (l *lowering) fetchPart(t ir.Type, n int, base func() operand) (p part) {
	for i := range width(t) + 1 {
		in := l.define(vector, func(d operand, _ []operand) {
			l.move(vector, d, base().Plus((n<<width(t)+i)*l.vectorSize))
		})
		p[i], in.Pinned = in.Def, true
	}
	return p
}

func (l *lowering) readLane(x, lane *ir.Value) vreg {
	if c, ok := lane.Constant(); ok {
		c := int(c) % l.f.Lanes
		p := l.part(x, c/l.partLanes())
		if c %= l.partLanes(); c != 0 {
			p[0] = l.isa.permute(p[:1], func(int) int { return c })
		}
		return l.firstLane(ir.I32, p)
	}
	l.stage(0, l.vectors(x))
	return l.define(general, func(d operand, in []operand) { // It stays next to the pinned stores, as part 0.
		l.Emit(x86.MOV, x86.EAX, in[0].As(4))
		l.Emit(x86.AND, x86.EAX, x86.Imm(l.f.Lanes-1))
		l.Emit(x86.MOV, d.As(4), groupStaging.Indexed(x86.RAX, 4).As(4))
	}, l.scalar(lane)).Reading(1)
}

func (l *lowering) writeLane(v *ir.Value, n int) part {
	old, lanes := l.part(v.Args[0], n), l.partLanes()
	var mask vreg
	if c, ok := v.Args[2].Constant(); ok {
		if int(c)%l.f.Lanes/lanes != n {
			return old
		}
		mask = l.literal(l.maskClass, l.isa.constantMask(1<<(int(c)%lanes)))
	} else {
		lane := l.withConstant(ir.And, ir.I32, l.part(v.Args[2], n)[0], uint64(l.f.Lanes-1))
		numbers := l.partLiteral(ir.I32, func(i int) uint64 { return uint64(n*lanes + i) })
		mask = l.isa.compare(ir.Eq, 0, ir.I32, part{lane}, numbers, 0)
	}
	return l.isa.choose(ir.I32, mask, l.part(v.Args[1], n), old)
}

func (l *lowering) send(v *ir.Value) {
	const elements, targets, results = 0, 4 * ir.MaxLanes, 8 * ir.MaxLanes
	l.stage(elements, l.vectors(v.Args[0]))
	l.stage(targets, l.vectors(v.Args[1]))
	for n := range l.parts {
		l.stage(results+n*l.vectorSize, []vreg{l.vectorLiteral(ir.I32, 0)})
	}
	l.do(func(in []operand) {
		lane := func(offset int, index operand) operand { return groupStaging.Plus(offset).Indexed(index, 4).As(4) }
		done := l.NewLabel()
		l.Emit(x86.MOV, x86.RAX, in[0])
		next := l.Here()
		l.Emit(x86.TZCNT, x86.RCX, x86.RAX)
		l.JumpIf(x86.Below, done)
		l.Emit(x86.MOV, x86.EDX, lane(elements, x86.RCX))
		l.Emit(x86.MOV, x86.ECX, lane(targets, x86.RCX))
		l.Emit(x86.AND, x86.ECX, x86.Imm(l.f.Lanes-1))
		l.Emit(x86.MOV, lane(results, x86.RCX), x86.EDX)
		l.Emit(x86.BLSR, x86.RAX, x86.RAX)
		l.Jump(next)
		l.Bind(done)
	}, l.ballot(v.Args[2]))
	l.setParts(v, func(n int) part {
		return l.fetchPart(ir.I32, n, func() operand { return groupStaging.Plus(results) })
	})
}
