package jit

import (
	"cmp"
	"slices"
)

// Lowering emits all parts of an operation together, which keeps independent work close by. In a block that is short
// of registers it is better to take one part through many operations first: its temporaries die before the next
// part's are born.

// longestRun bounds how many instructions of one part follow each other, so that the processor still finds the next
// part's while these wait for their operands.
const longestRun = 64

// groupByPart reorders the stretches of a block within which the parts are independent. latest is scratch space.
func (b *Block) groupByPart(latest []placeInRun) {
	start, length := 0, 0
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
