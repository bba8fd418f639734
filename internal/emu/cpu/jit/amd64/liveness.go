package amd64

import (
	"math/bits"
	"slices"
)

// dropUnused removes what no effect depends on. Lowering counts on it: it offers a value in every form that a user
// might want.
func (m *machineFunc) dropUnused(w *workspace) {
	operands := w.listArena.take(len(m.vregs))
	used := make([]bool, len(m.vregs))
	var work []vreg
	for _, b := range m.blocks {
		for _, p := range b.phis {
			operands[p.def] = p.args
		}
		for _, in := range b.insts {
			if in.effect {
				work = append(work, in.uses...)
			} else {
				operands[in.def] = in.uses
			}
		}
	}
	for len(work) > 0 {
		v := work[len(work)-1]
		if work = work[:len(work)-1]; !used[v] {
			used[v] = true
			work = append(work, operands[v]...)
		}
	}
	for _, b := range m.blocks {
		b.phis = slices.DeleteFunc(b.phis, func(p phi) bool { return !used[p.def] })
		b.insts = slices.DeleteFunc(b.insts, func(in *inst) bool { return !in.effect && !used[in.def] })
	}
}

// lifetime is where a virtual register is needed, as positions in the order of the blocks.
type lifetime struct {
	uses []int32 // ascending
	last int32   // the last position at which it is live, or at which an edge writes it
}

// eachUse visits the uses in the order of their positions.
func (m *machineFunc) eachUse(visit func(v vreg, at int32)) {
	for _, b := range m.blocks {
		for i, in := range b.insts {
			for _, v := range in.uses {
				visit(v, b.from+int32(i))
			}
		}
		b.eachPhiOperand(func(v vreg) { visit(v, b.to) })
	}
}

// eachPhiOperand visits what flows from b into the phis of its successors.
func (b *block) eachPhiOperand(visit func(v vreg)) {
	for _, succ := range b.succs {
		index := slices.Index(succ.preds, b)
		for _, p := range succ.phis {
			visit(p.args[index])
		}
	}
}

// liveInEffort is for a register that is live on an edge, in all stages.
const liveInEffort = 16

// analyse numbers the instructions, and finds what is live where.
func (m *machineFunc) analyse(g *generator) []lifetime {
	end := int32(0)
	for _, b := range m.blocks {
		b.from, b.to = end, end+int32(len(b.insts))
		end = b.to + 1
	}
	blockAt := g.positionArena.take(int(end))
	for _, b := range m.blocks {
		for at := b.from; at <= b.to; at++ {
			blockAt[at] = int32(b.index)
		}
	}

	lives := g.lifetimeArena.take(len(m.vregs))
	total := 0
	m.eachUse(func(v vreg, _ int32) { lives[v].last++; total++ })
	positions := g.positionArena.take(total)
	for v := range lives {
		lives[v].uses, positions = positions[:0:lives[v].last], positions[lives[v].last:]
	}
	m.eachUse(func(v vreg, at int32) { lives[v].uses, lives[v].last = append(lives[v].uses, at), at })

	var work []*block
	for v := vreg(1); int(v) < len(m.vregs); v++ {
		if m.isConstant(v) {
			continue
		}
		life := &lives[v]
		for _, at := range life.uses {
			for work = append(work, m.blocks[blockAt[at]]); len(work) > 0; {
				b := work[len(work)-1]
				work = work[:len(work)-1]
				if b == m.vregs[v].block || len(b.liveIn) > 0 && b.liveIn[len(b.liveIn)-1] == v {
					continue
				}
				g.f.Spend(liveInEffort * (1 + len(b.preds)))
				b.liveIn = append(b.liveIn, v)
				for _, pred := range b.preds {
					life.last = max(life.last, pred.to)
					work = append(work, pred)
				}
			}
		}
	}
	liveIn := g.positionArena.take(len(m.vregs))
	var runs []placeInRun
	for _, b := range m.blocks {
		for _, p := range b.phis {
			for _, pred := range b.preds {
				lives[p.def].last = max(lives[p.def].last, pred.to)
			}
		}
		m.markDeaths(b, liveIn, 2*b.from+1)
		if b.demand[vector] > bits.OnesCount32(g.allocatable[vector]) {
			if runs == nil {
				runs = make([]placeInRun, len(m.vregs))
			}
			b.groupByPart(runs)
			m.markDeaths(b, liveIn, 2*b.from+2)
		}
	}
	if runs != nil {
		for v := range lives {
			lives[v].uses = lives[v].uses[:0]
		}
		m.eachUse(func(v vreg, at int32) {
			lives[v].uses, lives[v].last = append(lives[v].uses, at), max(lives[v].last, at)
		})
	}
	return lives
}

// markDeaths marks each last use in a block, and finds how many registers the block would like.
// It writes a new stamp into liveIn for what it finds live.
func (m *machineFunc) markDeaths(b *block, liveIn []int32, stamp int32) {
	b.demand = [numClasses]int{}
	var count [numClasses]int
	revive := func(v vreg) (wasDead bool) {
		if v == 0 || liveIn[v] == stamp {
			return false
		}
		liveIn[v] = stamp
		if !m.isConstant(v) {
			c := m.vregs[v].class
			count[c]++
			b.demand[c] = max(b.demand[c], count[c])
		}
		return true
	}
	for _, succ := range b.succs {
		for _, v := range succ.liveIn {
			revive(v)
		}
	}
	b.eachPhiOperand(func(v vreg) { revive(v) })
	for _, in := range slices.Backward(b.insts) {
		if in.def != 0 && liveIn[in.def] == stamp {
			count[m.vregs[in.def].class]--
		}
		in.dying = 0
		for i, v := range in.uses {
			if revive(v) {
				in.dying |= 1 << i
			}
		}
		b.barrier = b.barrier || in.yields
	}
}
