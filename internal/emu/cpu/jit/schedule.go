package jit

import (
	"cmp"
	"math/bits"
	"slices"
)

// scheduler orders the instructions of each block so that few values are spilled.
type scheduler struct {
	*Func
	*Config
	marks  []int32 // by register; zero between steps
	runs   []placeInRun
	nodes  []node // by register
	output []*Inst
}

// schedule marks the last uses too.
func (s *scheduler) schedule(b *Block, live []int32) {
	s.delayLazy(b)
	s.markDeaths(b, live, 2*b.from+1)
	if b.demand[Vector] <= bits.OnesCount32(s.Allocatable[Vector]) {
		return
	}
	trees := s.findTrees(b)
	s.groupByPart(b)
	s.tile(b, trees)
	s.delayLazy(b)
	s.markDeaths(b, live, 2*b.from+2)
}

// delayLazy moves each lazy instruction to its first use, or to the next pinned one if that comes first.
func (s *scheduler) delayLazy(b *Block) {
	var waiting []*Inst
	var emit func(in *Inst)
	s.output = s.output[:0]
	emit = func(in *Inst) {
		s.marks[in.Def] = 0
		for _, v := range in.Uses {
			if n := s.marks[v]; n != 0 {
				emit(waiting[n-1])
			}
		}
		s.output = append(s.output, in)
	}
	flush := func() {
		for _, in := range waiting {
			if s.marks[in.Def] != 0 {
				emit(in)
			}
		}
		waiting = waiting[:0]
	}
	for _, in := range b.Insts {
		switch {
		case in.Mobility == Lazy:
			waiting = append(waiting, in)
			s.marks[in.Def] = int32(len(waiting))
			continue
		case in.Pinned:
			flush()
		}
		emit(in)
	}
	flush()
	copy(b.Insts, s.output)
}

// Lowering emits all parts of an operation together, which keeps independent work close by. In a block that is short
// of registers it is better to take one part through many operations first: its temporaries die before the next
// part's are born.

// longestRun bounds how many instructions of one part follow each other, so that the processor still finds the next
// part's while these wait for their operands.
const longestRun = 64

// groupByPart reorders the stretches of a block within which the parts are independent.
func (s *scheduler) groupByPart(b *Block) {
	if s.runs == nil {
		s.runs = make([]placeInRun, len(s.vregs))
	}
	start, length, latest := 0, 0, s.runs
	sortRun := func(end int) {
		slices.SortStableFunc(b.Insts[start:end], func(x, y *Inst) int { return cmp.Compare(x.Part, y.Part) })
		start, length = end, 0
	}
	for i, in := range b.Insts {
		fromLaterPart := slices.ContainsFunc(in.Uses, func(v Reg) bool {
			return latest[v].run == b.from+int32(start)+1 && latest[v].part > in.Part
		})
		// A run ends between two operations, never between a load and the reads of what it has staged.
		full := length >= longestRun && in.Part == 1 && b.Insts[i-1].Part != 1
		if in.Pinned || fromLaterPart || full {
			sortRun(i)
		}
		if in.Pinned {
			start = i + 1
			continue
		}
		latest[in.Def] = placeInRun{b.from + int32(start) + 1, in.Part}
		if in.Part == 1 {
			length++
		}
	}
	sortRun(len(b.Insts))
}

// placeInRun says where a register is defined: in which run, named by its first position plus one, and for which part.
type placeInRun struct {
	run  int32
	part int8
}
