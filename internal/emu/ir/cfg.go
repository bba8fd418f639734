package ir

import "slices"

// SortBlocks drops unreachable blocks, puts the rest in reverse postorder with each loop kept together, and finds their
// dominators.
func (f *Func) SortBlocks() {
	all := f.Blocks
	f.walk(func(x, y *Block) bool { return x.Index < y.Index })
	for _, b := range all {
		if b.Index >= len(f.Blocks) || f.Blocks[b.Index] != b {
			for len(b.Succs) > 0 {
				f.RemoveEdge(b, 0)
			}
		}
	}
	depth := f.loopDepths()
	f.walk(func(x, y *Block) bool {
		if depth[x.Index] != depth[y.Index] {
			return depth[x.Index] > depth[y.Index]
		}
		return x.Index < y.Index
	})
	f.findDominators()
}

// walk sorts the reachable blocks into the reverse postorder that, at each fork, continues with the preferred side.
func (f *Func) walk(prefer func(x, y *Block) bool) {
	type frame struct {
		block *Block
		next  int
	}
	seen := make([]bool, len(f.Blocks))
	seen[0] = true
	post := make([]*Block, 0, len(f.Blocks))
	for stack := []frame{{block: f.Blocks[0]}}; len(stack) > 0; {
		top := &stack[len(stack)-1]
		succs := top.block.Succs
		if top.next == len(succs) {
			post = append(post, top.block)
			stack = stack[:len(stack)-1]
			continue
		}
		// What is visited last comes first.
		i := top.next
		if len(succs) == 2 && prefer(succs[0], succs[1]) {
			i = 1 - i
		}
		top.next++
		if succ := succs[i]; !seen[succ.Index] {
			seen[succ.Index] = true
			stack = append(stack, frame{block: succ})
		}
	}
	slices.Reverse(post)
	f.Blocks = post
	for i, b := range post {
		b.Index = i
	}
}

// loopDepths counts, for each block, the loops around it.
func (f *Func) loopDepths() []int {
	depth := make([]int, len(f.Blocks))
	counted := make([]*Block, len(f.Blocks))
	var work []*Block
	for _, head := range f.Blocks {
		work = append(work, head.Preds...)
		for len(work) > 0 {
			b := work[len(work)-1]
			work = work[:len(work)-1]
			f.Spend(StepEffort)
			if b.Index >= head.Index && counted[b.Index] != head {
				counted[b.Index] = head
				depth[b.Index]++
				work = append(work, b.Preds...)
			}
		}
	}
	return depth
}

// findDominators uses the iteration of Cooper, Harvey and Kennedy, and numbers the tree for constant-time queries.
func (f *Func) findDominators() {
	const unknown = -1
	parent := slices.Repeat([]int{unknown}, len(f.Blocks))
	parent[0] = 0
	for changed := true; changed; {
		changed = false
		for _, b := range f.Blocks[1:] {
			common := unknown
			for _, pred := range b.Preds {
				other := pred.Index
				if parent[other] == unknown {
					continue
				}
				for f.Spend(StepEffort); common != unknown && common != other; f.Spend(StepEffort / 2) {
					common, other = min(common, other), parent[max(common, other)]
				}
				common = other
			}
			if parent[b.Index] != common {
				parent[b.Index], changed = common, true
			}
		}
	}
	size := make([]int32, len(f.Blocks))
	for i := len(f.Blocks) - 1; i > 0; i-- {
		size[parent[i]] += size[i] + 1
	}
	// While children are numbered, done is where the next one starts.
	f.Blocks[0].enter, f.Blocks[0].done = 1, 2
	for _, b := range f.Blocks[1:] {
		up := f.Blocks[parent[b.Index]]
		b.enter, b.done = up.done, up.done+1
		up.done += size[b.Index] + 1
	}
}

// Dominates reports whether every path to other passes b. Before dominators are found, only b itself counts.
func (b *Block) Dominates(other *Block) bool {
	return b == other || b.enter < other.enter && other.enter < b.done
}

func (b *Block) headsLoop() bool {
	return slices.ContainsFunc(b.Preds, func(pred *Block) bool { return pred.Index >= b.Index })
}

// RemoveEdge removes the edge to b.Succs[i], with the phi operands that belong to it.
func (f *Func) RemoveEdge(b *Block, i int) {
	succ := b.Succs[i]
	f.Spend(len(succ.Preds) * (1 + len(succ.Phis)))
	b.Succs = slices.Delete(b.Succs, i, i+1)
	at := b.PredIndex(succ)
	succ.Preds = slices.Delete(succ.Preds, at, at+1)
	for _, phi := range succ.Phis {
		if len(phi.Args) > 0 {
			phi.Args = slices.Delete(phi.Args, at, at+1)
		}
	}
}

// AvailableAt reports whether v has been computed on every path to the start of the block.
func (v *Value) AvailableAt(block *Block) bool {
	return v.Block == nil || v.Block != block && v.Block.Dominates(block)
}
