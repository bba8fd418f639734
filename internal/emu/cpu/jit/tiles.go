package jit

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// A GPU has registers for dozens of running sums, and its code adds one term to each in turn. With a CPU's few, every
// such step would load and store its sum. So the sums are taken out of their block's order, and finished a tile at a
// time: as many as fit in registers, chosen to share their factors.

// A tree is pure instructions of which each but the last has one use, in the tree.
type tree struct {
	insts  []*Inst // operands first
	steps  []int   // where each step ends; one starts at each instruction that combines two shared values
	shared []Reg   // its operands that others use too
	width  float64 // how many registers it holds between two steps, on average
}

// findTrees returns the trees that combine shared values again and again, by their instructions. The last uses must be
// marked.
func (s *scheduler) findTrees(b *Block) map[*Inst]*tree {
	const feedsTrees = math.MaxInt32 // in place of a count of uses
	type node struct {
		*Inst
		size, calls int // of its subtree; how many come before it
	}
	nodes, calls := map[Reg]node{}, 0
	for _, in := range b.Insts {
		for i, v := range in.Uses {
			if s.marks[v]++; in.dying&(1<<i) == 0 {
				s.marks[v]++
			}
		}
	}
	isShared := func(v Reg) bool { return v != 0 && s.marks[v] > 1 && s.vregs[v].class == Vector && !s.isConstant(v) }
	combines := func(in *Inst) bool {
		first := slices.IndexFunc(in.Uses, isShared)
		return first >= 0 &&
			slices.ContainsFunc(in.Uses[first:], func(v Reg) bool { return v != in.Uses[first] && isShared(v) })
	}
	children, inner := map[*Inst][]node{}, map[*Inst]bool{}
	for _, in := range b.Insts {
		if in.Calls {
			calls++
		}
		if in.Mobility != Pure {
			continue
		}
		n := node{in, 1, calls}
		for _, v := range in.Uses {
			if child, ok := nodes[v]; ok && s.marks[v] == 1 && child.calls == calls {
				children[in], inner[child.Inst] = append(children[in], child), true
				n.size += child.size
			}
		}
		slices.SortStableFunc(children[in], func(x, y node) int { return cmp.Compare(y.size, x.size) })
		nodes[in.Def] = n
	}

	trees := map[*Inst]*tree{}
	for _, root := range b.Insts {
		if nodes[root.Def].size < 2 || inner[root] {
			continue
		}
		t, held, combinations, private := new(tree), 0, 0, 0
		var visit func(in *Inst)
		visit = func(in *Inst) {
			for _, child := range children[in] {
				visit(child.Inst)
			}
			if combines(in) {
				if combinations++; combinations > 1 {
					t.steps, t.width = append(t.steps, len(t.insts)), t.width+float64(held)
				}
			}
			for _, v := range in.Uses {
				if isShared(v) {
					t.shared = append(t.shared, v)
				} else if v != 0 && s.vregs[v].class == Vector && !s.isConstant(v) {
					private++
				}
			}
			t.insts, held, private = append(t.insts, in), held+1-len(children[in]), private-len(children[in])
		}
		// Operands that nothing else uses would only wait longer.
		if visit(root); combinations < 2 || combinations <= private {
			continue
		}
		t.steps, t.width = append(t.steps, len(t.insts)), t.width/float64(combinations-1)
		slices.Sort(t.shared)
		t.shared = slices.Compact(t.shared)
		for _, in := range t.insts {
			trees[in] = t
		}
		for _, v := range t.shared {
			s.marks[v] = feedsTrees
		}
	}
	for _, in := range slices.Backward(b.Insts) {
		computed := slices.ContainsFunc(in.Uses, func(v Reg) bool { return s.vregs[v].class == Vector })
		if in.Mobility == Lazy && s.marks[in.Def] == feedsTrees && computed { // A tile has no room for that.
			in.Mobility = Fixed
		}
	}
	for _, in := range b.Insts {
		for _, v := range in.Uses {
			s.marks[v] = 0
		}
	}
	return trees
}

// mostWaiting bounds the trees among which tiles are chosen, which takes quadratic time.
const mostWaiting = 1024

// tile holds the trees back until a result is needed.
func (s *scheduler) tile(b *Block, trees map[*Inst]*tree) {
	if len(trees) == 0 {
		return
	}
	var waiting []*tree
	s.output = s.output[:0]
	flush := func() {
		for _, t := range waiting {
			s.marks[t.insts[len(t.insts)-1].Def] = 0
		}
		s.emitTiles(waiting)
		waiting = waiting[:0]
	}
	waitsFor := func(in *Inst) bool { return slices.ContainsFunc(in.Uses, func(v Reg) bool { return s.marks[v] != 0 }) }
	for i, in := range b.Insts {
		switch t := trees[in]; {
		case t == nil:
			if in.Calls || in.Pinned && i == len(b.Insts)-1 || waitsFor(in) {
				flush()
			}
			s.output = append(s.output, in)
		case in == t.insts[len(t.insts)-1]:
			if len(waiting) == mostWaiting || slices.ContainsFunc(t.insts, waitsFor) {
				flush()
			}
			waiting, s.marks[in.Def] = append(waiting, t), 1
		}
	}
	flush()
	copy(b.Insts, s.output)
}

func (s *scheduler) emitTiles(trees []*tree) {
	users, done := map[Reg][]int{}, make([]bool, len(trees))
	for i, t := range trees {
		for _, v := range t.shared {
			users[v] = append(users[v], i)
		}
	}
	for first := range trees {
		if done[first] {
			continue
		}
		tile := s.growTile(trees, users, done, first)
		slices.Sort(tile)
		for step, busy := 0, true; busy; step++ {
			busy = false
			for _, i := range tile {
				if t, from := trees[i], 0; step < len(t.steps) {
					if busy = true; step > 0 {
						from = t.steps[step-1]
					}
					s.output = append(s.output, t.insts[from:t.steps[step]]...)
				}
			}
		}
	}
}

// growTile adds the tree that shares most with those before it, until they fill three quarters of the registers. Among
// equals it prefers values that few of them use, which keeps the tile of an outer product square.
func (s *scheduler) growTile(trees []*tree, users map[Reg][]int, done []bool, next int) (tile []int) {
	const inTile = 64
	room, uses, scores := float64(bits.OnesCount32(s.Allocatable[Vector])*3/4), map[Reg]int{}, map[int]int{}
	for next >= 0 && (len(tile) < 2 || trees[next].width <= room) {
		tile, done[next], room = append(tile, next), true, room-trees[next].width
		for _, v := range trees[next].shared {
			gain := -1
			if uses[v]++; uses[v] == 1 {
				gain = inTile
			}
			s.Spend(8 * len(users[v]))
			for _, user := range users[v] {
				if !done[user] {
					scores[user] += gain
				}
			}
		}
		delete(scores, next)
		next = -1
		for i, score := range scores {
			if next < 0 || score > scores[next] || score == scores[next] && i < next {
				next = i
			}
		}
	}
	return tile
}
