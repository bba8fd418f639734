package jit

import (
	"slices"
)

// dropUnused removes what no effect depends on. Lowering counts on it: it offers a value in every form that a user
// might want.
func (m *Func) dropUnused() {
	operands := m.listArena.Take(len(m.vregs))
	used := make([]bool, len(m.vregs))
	var work []Reg
	for _, b := range m.Blocks {
		for _, p := range b.Phis {
			operands[p.Def] = p.Args
		}
		for _, in := range b.Insts {
			if in.Effect {
				work = append(work, in.Uses...)
			} else {
				operands[in.Def] = in.Uses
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
	for _, b := range m.Blocks {
		b.Phis = slices.DeleteFunc(b.Phis, func(p Phi) bool { return !used[p.Def] })
		b.Insts = slices.DeleteFunc(b.Insts, func(in *Inst) bool { return !in.Effect && !used[in.Def] })
	}
}

// lifetime is where a virtual register is needed, as positions in the order of the blocks.
type lifetime struct {
	uses  []int32 // ascending
	first int32   // where it is defined; for a phi, just before its block
	last  int32   // the last position at which it is live, or at which an edge writes it
}

// eachUse visits the uses in the order of their positions.
func (m *Func) eachUse(visit func(v Reg, at int32)) {
	for _, b := range m.Blocks {
		for i, in := range b.Insts {
			for _, v := range in.Uses {
				visit(v, b.from+int32(i))
			}
		}
		b.eachPhiOperand(func(v Reg) { visit(v, b.to) })
	}
}

// eachPhiOperand visits what flows from b into the phis of its successors.
func (b *Block) eachPhiOperand(visit func(v Reg)) {
	for _, succ := range b.Succs {
		index := slices.Index(succ.Preds, b)
		for _, p := range succ.Phis {
			visit(p.Args[index])
		}
	}
}

// liveInEffort is for a register that is live on an edge, in all stages.
const liveInEffort = 16

// analyze numbers the instructions, and finds what is live where.
func (m *Func) analyze(config *Config) []lifetime {
	end := int32(0)
	for _, b := range m.Blocks {
		b.from, b.to = end, end+int32(len(b.Insts))
		end = b.to + 1
	}
	blockAt := m.positionArena.Take(int(end))
	for _, b := range m.Blocks {
		for at := b.from; at <= b.to; at++ {
			blockAt[at] = int32(b.Index)
		}
	}

	lives := m.lifetimeArena.Take(len(m.vregs))
	total := 0
	m.eachUse(func(v Reg, _ int32) { lives[v].last++; total++ })
	positions := m.positionArena.Take(total)
	for v := range lives {
		lives[v].uses, positions = positions[:0:lives[v].last], positions[lives[v].last:]
		lives[v].last = 0
	}
	m.eachUse(func(v Reg, at int32) { lives[v].uses = append(lives[v].uses, at) })

	var work []*Block
	for v := Reg(1); int(v) < len(m.vregs); v++ {
		if m.isConstant(v) {
			continue
		}
		life := &lives[v]
		for _, at := range life.uses {
			for work = append(work, m.Blocks[blockAt[at]]); len(work) > 0; {
				b := work[len(work)-1]
				work = work[:len(work)-1]
				if b == m.vregs[v].block || len(b.liveIn) > 0 && b.liveIn[len(b.liveIn)-1] == v {
					continue
				}
				config.Spend(liveInEffort * (1 + len(b.Preds)))
				b.liveIn = append(b.liveIn, v)
				for _, pred := range b.Preds {
					life.last = max(life.last, pred.to)
					work = append(work, pred)
				}
			}
		}
	}
	liveIn := m.positionArena.Take(len(m.vregs))
	s := &scheduler{Func: m, Config: config, marks: m.positionArena.Take(len(m.vregs))}
	for _, b := range m.Blocks {
		s.schedule(b, liveIn)
	}
	for v := range lives { // The uses have moved within their blocks.
		lives[v].uses = lives[v].uses[:0]
	}
	m.eachUse(func(v Reg, at int32) {
		lives[v].uses, lives[v].last = append(lives[v].uses, at), max(lives[v].last, at)
	})
	for _, b := range m.Blocks {
		for _, p := range b.Phis {
			lives[p.Def].first = b.from - 1
			for _, pred := range b.Preds {
				lives[p.Def].last = max(lives[p.Def].last, pred.to)
			}
		}
		for i, in := range b.Insts {
			lives[in.Def].first = b.from + int32(i)
			if in.RepeatsFrom != nil {
				m.keepThroughLoop(lives, b, i)
			}
		}
	}
	return lives
}

// keepThroughLoop keeps the slots of what a loop within a block reads in every round.
func (m *Func) keepThroughLoop(lives []lifetime, b *Block, end int) {
	start := end
	for b.Insts[start] != b.Insts[end].RepeatsFrom {
		start--
	}
	for _, in := range b.Insts[start:end] {
		for _, v := range in.Uses {
			if m.vregs[v].class != Array && lives[v].first < b.from+int32(start) {
				lives[v].last = max(lives[v].last, b.from+int32(end))
			}
		}
	}
}

// markDeaths marks each last use in a block, and finds how many registers the block would like.
// It writes a new stamp into liveIn for what it finds live.
func (m *Func) markDeaths(b *Block, liveIn []int32, stamp int32) {
	b.demand = [NumClasses]int{}
	var count [NumClasses]int
	revive := func(v Reg) (wasDead bool) {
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
	for _, succ := range b.Succs {
		for _, v := range succ.liveIn {
			revive(v)
		}
	}
	b.eachPhiOperand(func(v Reg) { revive(v) })
	for _, in := range slices.Backward(b.Insts) {
		if in.Def != 0 && liveIn[in.Def] == stamp {
			count[m.vregs[in.Def].class]--
		}
		in.dying = 0
		for i, v := range in.Uses {
			if revive(v) {
				in.dying |= 1 << i
			}
		}
		b.calls = b.calls || in.Calls
	}
}
