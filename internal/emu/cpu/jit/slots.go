package jit

import "slices"

// slot is a place for spills. Values that flow into each other share one if they can, which saves copying.
type slot struct {
	Location
	users []Reg
	last  int32 // the position after which it is free
}

// slots is the state of the two spill areas.
type slots struct {
	slotOf   []*slot // by register
	flows    []Reg   // by register: the phi that it flows into, perhaps by way of instructions that overwrite it
	sources  map[Reg][]Reg
	switches []int32 // the positions at which another wave may run

	sizes     [InCommon + 1]int
	freeSlots [InCommon + 1][NumClasses][]Location
	expiring  map[int32][]*slot
}

func (a *allocator) prepareSlots() {
	a.slots = slots{
		slotOf: make([]*slot, len(a.vregs)), flows: slices.Clone(a.hints), sources: map[Reg][]Reg{},
		expiring: map[int32][]*slot{},
	}
	for _, b := range slices.Backward(a.Blocks) {
		for _, p := range b.Phis {
			a.sources[p.Def] = p.Args
		}
		for i, in := range slices.Backward(b.Insts) {
			if in.Replaces != 0 {
				a.sources[in.Def] = []Reg{in.Replaces}
			}
			if in.Switches {
				a.switches = append(a.switches, b.from+int32(i))
			}
			if in.tied&in.dying&1 != 0 && a.flows[in.Uses[0]] == 0 {
				a.flows[in.Uses[0]] = a.flows[in.Def]
			}
		}
	}
	a.flows[0] = 0
	slices.Reverse(a.switches)
}

// home returns a value's place in memory, which it keeps for the rest of its life.
func (a *allocator) home(v Reg) Location {
	info := &a.vregs[v]
	if info.home.Kind != 0 {
		return info.home
	}
	kind := InFrame
	i, _ := slices.BinarySearch(a.switches, a.lives[v].first+1)
	if i == len(a.switches) || a.switches[i] > a.lives[v].last {
		kind = InCommon
	}
	s := a.neighboursSlot(v, kind)
	if s == nil {
		s = &slot{Location: a.newSlot(kind, info.class), last: -1}
	}
	if last := max(a.lives[v].last, a.position); last > s.last {
		s.last, a.expiring[last] = last, append(a.expiring[last], s)
	}
	info.home, a.slotOf[v], s.users = s.Location, s, append(s.users, v)
	return info.home
}

// neighboursSlot returns that of a value that v flows into or comes from, if it is free whenever v is live.
func (a *allocator) neighboursSlot(v Reg, kind LocationKind) *slot {
	const mostSources = 4
	sources := a.sources[v]
	for _, other := range append([]Reg{a.flows[v]}, sources[:min(len(sources), mostSources)]...) {
		s := a.slotOf[other]
		if s == nil || s.last < a.position || s.Kind == InCommon && kind != InCommon || s.Class != a.classOf(v) {
			continue
		}
		s.users = slices.DeleteFunc(s.users, func(user Reg) bool { return a.lives[user].last < a.position })
		a.Spend(liveInEffort * len(s.users))
		if !slices.ContainsFunc(s.users, func(user Reg) bool { return a.outlives(user, v) || a.outlives(v, user) }) {
			return s
		}
	}
	return nil
}

// outlives reports whether v is still needed where another value is defined.
func (a *allocator) outlives(v, other Reg) bool {
	b, at := a.vregs[other].block, a.lives[other].first
	liveInto := func(b *Block) bool {
		_, live := slices.BinarySearch(b.liveIn, v)
		return live
	}
	if here := a.vregs[v].block == b; here && a.lives[v].first > at || !here && !liveInto(b) {
		return false
	}
	uses := a.lives[v].uses
	i, _ := slices.BinarySearch(uses, at+1)
	return i < len(uses) && uses[i] <= b.to || slices.ContainsFunc(b.Succs, liveInto)
}

func (a *allocator) newSlot(kind LocationKind, c Class) Location {
	if kind == InCommon && len(a.freeSlots[kind][c]) == 0 && a.sizes[kind]+max(a.Sizes[c], CacheLine) > a.CommonSize {
		kind = InFrame
	}
	free := &a.freeSlots[kind][c]
	if len(*free) == 0 {
		size, grown := a.Sizes[c], max(a.Sizes[c], CacheLine)
		for offset := grown - size; offset >= 0; offset -= size {
			*free = append(*free, Location{kind, c, int32(a.sizes[kind] + offset)})
		}
		a.sizes[kind] += grown
	}
	taken := (*free)[len(*free)-1]
	*free = (*free)[:len(*free)-1]
	return taken
}

func (a *allocator) expire() {
	for _, s := range a.expiring[a.position] {
		if s.last == a.position {
			a.freeSlots[s.Kind][s.Class] = append(a.freeSlots[s.Kind][s.Class], s.Location)
		}
	}
}
