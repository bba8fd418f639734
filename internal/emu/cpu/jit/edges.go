package jit

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// move is one of a set of moves that happen at once.
type move struct{ to, from Location }

// emitEdges ends a block with its branches and the moves that each needs.
func (a *allocator) emitEdges(b *Block) {
	if len(b.Succs) == 0 {
		return
	}
	last := b.Succs[0]
	if len(b.Succs) == 2 {
		first := b.Succs[0]
		if last = b.Succs[1]; first.Index == b.Index+1 {
			first, last = last, first
		}
		if moves := a.movesInto(first); len(moves) == 0 {
			a.Branch(b, first, nil)
		} else {
			a.Branch(b, first, func() { a.moveAll(moves) })
		}
	}
	a.moveAll(a.movesInto(last))
	if last.Index != b.Index+1 {
		a.Jump(last)
	}
}

// movesInto returns what puts values where a successor of the current block expects them.
func (a *allocator) movesInto(to *Block) []move {
	index := slices.Index(to.Preds, a.block)
	if to.entry == nil {
		a.planEntry(to, index)
	}
	moves := a.moves[:0]
	defer func() { a.moves = moves }()
	var kept [NumClasses]uint32 // registers whose values stay in a register
	for i, want := range to.entry {
		source := want.v
		if i < len(to.Phis) {
			if source = to.Phis[i].Args[index]; source == 0 {
				continue
			}
		}
		have := a.where[source]
		c, from := a.classOf(source), a.location(have)
		if i >= len(to.Phis) && have.reg != inNoRegister {
			kept[c] |= 1 << have.reg
		}
		if want.reg != inNoRegister && want.reg != have.reg {
			moves = append(moves, move{a.location(want), from})
		}
		if want.saved && (!have.saved || a.home(source) != a.home(want.v)) {
			moves = append(moves, move{a.home(want.v), from})
		}
	}
	a.eachHeldInto(to, func(have placement) {
		if c := a.classOf(have.v); !have.saved && kept[c]&(1<<have.reg) == 0 {
			moves = append(moves, move{a.home(have.v), a.location(have)})
		}
	})
	return moves
}

// eachHeldInto visits the values that are in registers and live in a successor.
func (a *allocator) eachHeldInto(to *Block, visit func(placement)) {
	for c := range NumClasses {
		a.eachHeld(c, func(v Reg) {
			if _, live := slices.BinarySearch(to.liveIn, v); live {
				visit(a.where[v])
			}
		})
	}
}

// planEntry decides where values are on entry to a block. The phis come first in the result.
func (a *allocator) planEntry(to *Block, index int) {
	to.entry = make([]placement, 0, len(to.Phis)+min(len(to.liveIn), 48))
	for _, p := range to.Phis {
		to.entry = append(to.entry, placement{p.Def, a.where[p.Args[index]].reg, false})
	}
	if to.Loop == to {
		for _, v := range to.liveIn {
			to.entry = append(to.entry, a.where[v])
		}
	} else if a.eachHeldInto(to, func(p placement) { to.entry = append(to.entry, p) }); len(to.Phis) == 0 {
		return
	}
	for c := range NumClasses {
		wanted := make([]*placement, 0, 64)
		for i := range to.entry {
			if a.classOf(to.entry[i].v) == c {
				wanted = append(wanted, &to.entry[i])
			}
		}
		if to.Loop == to {
			wanted = a.chooseForLoop(to, c, wanted)
		}
		a.assignRegisters(to, c, wanted)
	}
	for i := range to.Phis {
		p := &to.entry[i]
		if a.atEntry[p.v], p.saved = p.reg, p.reg == inNoRegister; p.saved {
			a.home(p.v) // Even if this edge leaves it undefined: a slot that is taken later may be in use in between.
		}
	}
	held := slices.DeleteFunc(to.entry[len(to.Phis):], func(p placement) bool { return p.reg == inNoRegister })
	to.entry = to.entry[:len(to.Phis)+len(held)]
}

// chooseForLoop returns the values that should be in registers at the head of a loop, so that as little as possible
// is stored or loaded on each round.
func (a *allocator) chooseForLoop(head *Block, c Class, values []*placement) []*placement {
	excess, calls := 0, false
	for _, b := range a.Blocks[head.Index : head.LastIn.Index+1] {
		excess = max(excess, b.demand[c]-bits.OnesCount32(a.Allocatable[c]))
		calls = calls || b.calls
	}
	a.sortByUrgency(head, values)
	for i, p := range slices.Backward(values) {
		if a.vregs[p.v].block == head {
			continue
		}
		unused := a.nextUse(p.v, head, head.from) >= outsideLoop
		if calls || excess > 0 || unused && p.reg == inNoRegister {
			p.reg, values[i] = inNoRegister, nil
			excess--
		}
	}
	return slices.DeleteFunc(values, func(p *placement) bool { return p == nil })
}

func (a *allocator) sortByUrgency(b *Block, values []*placement) {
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

// assignRegisters gives as many of the values as fit a register each, the one they have where that is possible.
func (a *allocator) assignRegisters(b *Block, c Class, values []*placement) {
	free := a.Allocatable[c]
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
func (a *allocator) moveAll(moves []move) {
	readers := a.readers
	for _, m := range moves {
		readers[m.from]++
	}
	for len(moves) > 0 {
		before := len(moves)
		a.Spend(2 * ir.StepEffort * before)
		moves = slices.DeleteFunc(moves, func(m move) bool {
			if readers[m.to] > 0 {
				return false
			}
			a.Move(m.to, m.from)
			readers[m.from]--
			return true
		})
		if len(moves) == before { // Only cycles are left.
			m := &moves[0]
			parked := Location{Kind: InSpare, Class: m.from.Class}
			a.Move(parked, m.from)
			readers[m.from]--
			m.from = parked
			readers[parked]++
		}
	}
}
