package amd64

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// transfer is one of a set of moves that happen at once.
type transfer struct {
	class    class
	to, from operand
}

// emitEdges ends a block with its branches and the moves that each needs.
func (a *allocator) emitEdges(b *block) {
	if len(b.succs) == 0 {
		return
	}
	last := b.succs[0]
	if len(b.succs) == 2 {
		first, taken := b.succs[0], b.taken
		if last = b.succs[1]; first.index == b.index+1 {
			first, last, taken = last, first, taken.Not()
		}
		if moves := a.movesInto(first); len(moves) == 0 {
			a.JumpIf(taken, first.label)
		} else {
			other := a.NewLabel()
			a.JumpIf(taken.Not(), other)
			a.moveAll(moves)
			a.Jump(first.label)
			a.Bind(other)
		}
	}
	a.moveAll(a.movesInto(last))
	if last.index != b.index+1 {
		a.Jump(last.label)
	}
}

// movesInto returns what puts values where a successor of the current block expects them.
func (a *allocator) movesInto(to *block) []transfer {
	index := slices.Index(to.preds, a.block)
	if to.entry == nil {
		a.planEntry(to, index)
	}
	moves := a.moves[:0]
	defer func() { a.moves = moves }()
	var kept [numClasses]uint32 // registers whose values stay in a register
	for i, want := range to.entry {
		source := want.v
		if i < len(to.phis) {
			if source = to.phis[i].args[index]; source == 0 {
				continue
			}
		}
		have := a.where[source]
		c, from := a.classOf(source), a.location(have)
		if i >= len(to.phis) && have.reg != inNoRegister {
			kept[c] |= 1 << have.reg
		}
		if want.reg != inNoRegister && want.reg != have.reg {
			moves = append(moves, transfer{c, a.location(want), from})
		}
		if want.saved && (source != want.v || !have.saved) {
			moves = append(moves, transfer{c, a.home(want.v), from})
		}
	}
	a.eachHeldInto(to, func(have placement) {
		if c := a.classOf(have.v); !have.saved && kept[c]&(1<<have.reg) == 0 {
			moves = append(moves, transfer{c, a.home(have.v), a.location(have)})
		}
	})
	return moves
}

// eachHeldInto visits the values that are in registers and live in a successor.
func (a *allocator) eachHeldInto(to *block, visit func(placement)) {
	for c := range numClasses {
		a.eachHeld(c, func(v vreg) {
			if _, live := slices.BinarySearch(to.liveIn, v); live {
				visit(a.where[v])
			}
		})
	}
}

// planEntry decides where values are on entry to a block. The phis come first in the result.
func (a *allocator) planEntry(to *block, index int) {
	to.entry = make([]placement, 0, len(to.phis)+min(len(to.liveIn), 48))
	for _, p := range to.phis {
		to.entry = append(to.entry, placement{p.def, a.where[p.args[index]].reg, false})
	}
	if to.loop == to {
		for _, v := range to.liveIn {
			to.entry = append(to.entry, a.where[v])
		}
	} else if a.eachHeldInto(to, func(p placement) { to.entry = append(to.entry, p) }); len(to.phis) == 0 {
		return
	}
	for c := range numClasses {
		wanted := make([]*placement, 0, 64)
		for i := range to.entry {
			if a.classOf(to.entry[i].v) == c {
				wanted = append(wanted, &to.entry[i])
			}
		}
		if to.loop == to {
			wanted = a.chooseForLoop(to, c, wanted)
		}
		a.seat(to, c, wanted)
	}
	for i := range to.phis {
		p := &to.entry[i]
		if a.atEntry[p.v], p.saved = p.reg, p.reg == inNoRegister; p.saved {
			a.home(p.v) // Even if this edge leaves it undefined: a slot that is taken later may be in use in between.
		}
	}
	held := slices.DeleteFunc(to.entry[len(to.phis):], func(p placement) bool { return p.reg == inNoRegister })
	to.entry = to.entry[:len(to.phis)+len(held)]
}

// chooseForLoop returns the values that should be in registers at the head of a loop, so that as little as possible
// is stored or loaded on each round.
func (a *allocator) chooseForLoop(head *block, c class, values []*placement) []*placement {
	excess, barrier := 0, false
	for _, b := range a.blocks[head.index : head.lastIn.index+1] {
		excess = max(excess, b.demand[c]-bits.OnesCount32(a.allocatable[c]))
		barrier = barrier || b.barrier
	}
	a.sortByUrgency(head, values)
	for i, p := range slices.Backward(values) {
		if a.vregs[p.v].block == head {
			continue
		}
		unused := a.nextUse(p.v, head, head.from) >= outsideLoop
		if barrier || excess > 0 || unused && p.reg == inNoRegister {
			p.reg, values[i] = inNoRegister, nil
			excess--
		}
	}
	return slices.DeleteFunc(values, func(p *placement) bool { return p == nil })
}

func (a *allocator) sortByUrgency(b *block, values []*placement) {
	type keyed struct {
		next int32
		*placement
	}
	sorted := make([]keyed, len(values))
	for i, p := range values {
		sorted[i] = keyed{a.nextUse(p.v, b, b.from), p}
	}
	slices.SortFunc(sorted, func(p, q keyed) int { return cmp.Or(cmp.Compare(p.next, q.next), cmp.Compare(p.v, q.v)) })
	for i := range values {
		values[i] = sorted[i].placement
	}
}

// seat gives as many of the values as fit a register each, the one they have where that is possible.
func (a *allocator) seat(b *block, c class, values []*placement) {
	free := a.allocatable[c]
	if n := bits.OnesCount32(free); len(values) > n {
		a.sortByUrgency(b, values)
		for _, p := range values[n:] {
			p.reg = inNoRegister
		}
		values = values[:n]
	}
	for _, p := range slices.Backward(values) {
		if p.reg != inNoRegister && free&(1<<p.reg) != 0 {
			free &^= 1 << p.reg
		} else {
			p.reg = inNoRegister
		}
	}
	for _, p := range values {
		if p.reg == inNoRegister {
			p.reg = int8(bits.TrailingZeros32(free))
			free &= free - 1
		}
	}
}

// moveAll emits moves in an order in which none overwrites what another has yet to read.
func (g *generator) moveAll(moves []transfer) {
	readers := g.readers
	for _, m := range moves {
		readers[m.from.Key()]++
	}
	for len(moves) > 0 {
		before := len(moves)
		g.f.Spend(2 * ir.StepEffort * before)
		moves = slices.DeleteFunc(moves, func(m transfer) bool {
			if readers[m.to.Key()] > 0 {
				return false
			}
			g.move(m.class, m.to, m.from)
			readers[m.from.Key()]--
			return true
		})
		if len(moves) == before { // Only cycles are left.
			m := &moves[0]
			parked := g.spare(m.class)
			g.move(m.class, parked, m.from)
			readers[m.from.Key()]--
			m.from = parked
			readers[parked.Key()]++
		}
	}
}
