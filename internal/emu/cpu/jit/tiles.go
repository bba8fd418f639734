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

// node is a pure instruction, as the root of its subtree.
type node struct {
	*Inst
	size, combinations int32 // of the subtree
	stretch            int32 // the position of the last call before it, or of its block
	inner              bool
}

// isShared is for while the marks count the uses.
func (s *scheduler) isShared(v Reg) bool { return s.marks[v] > 1 && s.isVariable(v) }

func (s *scheduler) isVariable(v Reg) bool { return s.vregs[v].class == Vector && !s.isConstant(v) }

func (s *scheduler) combines(in *Inst) bool {
	first := slices.IndexFunc(in.Uses, s.isShared)
	return first >= 0 &&
		slices.ContainsFunc(in.Uses[first:], func(v Reg) bool { return v != in.Uses[first] && s.isShared(v) })
}

// findTrees returns the trees that combine shared values again and again, by their instructions. The last uses must be
// marked.
func (s *scheduler) findTrees(b *Block) map[*Inst]*tree {
	const feedsTrees = math.MaxInt32 // in place of a count of uses
	for _, in := range b.Insts {
		for i, v := range in.Uses {
			if s.marks[v]++; in.dying&(1<<i) == 0 {
				s.marks[v]++
			}
		}
	}
	s.findNodes(b)
	trees := map[*Inst]*tree{}
	for _, root := range b.Insts {
		if n := &s.nodes[root.Def]; n.combinations < 2 || n.inner {
			continue
		}
		if t := s.treeAt(root); t != nil {
			for _, in := range t.insts {
				trees[in] = t
			}
			for _, v := range t.shared {
				s.marks[v] = feedsTrees
			}
		}
	}
	for _, in := range b.Insts {
		if in.Mobility == Lazy && s.marks[in.Def] == feedsTrees && slices.ContainsFunc(in.Uses, s.isVariable) {
			in.Mobility = Fixed // A tile has room to load it, but not to compute it.
		}
	}
	for _, in := range b.Insts {
		for _, v := range in.Uses {
			s.marks[v] = 0
		}
	}
	return trees
}

func (s *scheduler) findNodes(b *Block) {
	if s.nodes == nil {
		s.nodes = make([]node, len(s.vregs))
	}
	stretch := b.from
	for i, in := range b.Insts {
		if in.Calls {
			stretch = b.from + int32(i) + 1
		}
		if in.Mobility != Pure {
			continue
		}
		n := node{Inst: in, size: 1, stretch: stretch}
		if s.combines(in) {
			n.combinations++
		}
		for _, v := range in.Uses {
			if child := &s.nodes[v]; child.Inst != nil && s.marks[v] == 1 && child.stretch == stretch {
				child.inner, n.size, n.combinations = true, n.size+child.size, n.combinations+child.combinations
			}
		}
		s.nodes[in.Def] = n
	}
}

// treeAt returns nil if the tree has too many operands that nothing else uses, which would only wait longer.
func (s *scheduler) treeAt(root *Inst) *tree {
	t, held, combinations, private := new(tree), 0, 0, 0
	var visit func(in *Inst)
	visit = func(in *Inst) {
		children := make([]Reg, 0, 4)
		for _, v := range in.Uses {
			if s.nodes[v].inner {
				children = append(children, v)
			}
		}
		slices.SortStableFunc(children, func(x, y Reg) int { return cmp.Compare(s.nodes[y].size, s.nodes[x].size) })
		for _, child := range children {
			visit(s.nodes[child].Inst)
		}
		if s.combines(in) {
			if combinations++; combinations > 1 {
				t.steps, t.width = append(t.steps, len(t.insts)), t.width+float64(held)
			}
		}
		for _, v := range in.Uses {
			if s.isShared(v) {
				t.shared = append(t.shared, v)
			} else if s.isVariable(v) {
				private++
			}
		}
		t.insts, held, private = append(t.insts, in), held+1-len(children), private-len(children)
	}
	if visit(root); combinations <= private {
		return nil
	}
	t.steps, t.width = append(t.steps, len(t.insts)), t.width/float64(combinations-1)
	slices.Sort(t.shared)
	t.shared = slices.Compact(t.shared)
	return t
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
