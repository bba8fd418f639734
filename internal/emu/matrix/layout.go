package matrix

import (
	"math/bits"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// An index has a field for each coordinate of a term A[block][i][k] × B[block][k][j].
type index uint32

// The lowest bit of each field.
const (
	i0     index = 1
	j0     index = 1 << 5
	block0 index = 1 << 10
	k0     index = 1 << 14
)

// axis lists the bits of a coordinate that has n values, from the lowest up.
func axis(lowest index, n int) (all []index) {
	for ; n > 1; n, lowest = n/2, lowest<<1 {
		all = append(all, lowest)
	}
	return all
}

func log2(n int) int { return bits.Len(uint(n - 1)) }

// A layout says where an operand's elements are. Every matrix unit places them by permuting bits, so it lists the bit
// of the index that each bit of an element's position stands for: first those of the lane's number, then those of the
// item's number among the lane's. A position's bit that stands for 0 is one in which elements do not count.
type layout []index

// position returns item*lanes + lane for an index. The bits that the operand does not depend on are ignored.
func (l layout) position(at index) (position int) {
	for n, bit := range l {
		if at&bit != 0 {
			position |= 1 << n
		}
	}
	return position
}

// index is the inverse of position.
func (l layout) index(position int) (at index) {
	for n, bit := range l {
		at |= bit * index(position>>n&1)
	}
	return at
}

// layouts holds those of a product's operands. In a sparse one, k counts the elements that A holds, and B's layout
// has 0 for the two bits that an index picks; the indices lie as A's elements do.
type layouts struct{ a, b, c, scaleA, scaleB layout }

// layoutsOf is the one description of where matrices lie in registers.
func layoutsOf(m ir.Matrix, lanes int) layouts {
	i, j, blocks, k := axis(i0, m.Size), axis(j0, m.Size), axis(block0, m.Blocks), axis(k0, depth(m))
	kOfB := k
	if m.Sparse {
		kOfB = slices.Concat([]index{0, 0}, k[1:])
	}
	switch m.Layout {
	case ir.RDNA3Layout:
		// Each run of 16 lanes has a copy of A and of B, and computes from it the rows that it holds.
		copies := i[:log2(lanes/m.Size)]
		return layouts{a: slices.Concat(i, copies, k), b: slices.Concat(j, copies, k), c: slices.Concat(j, i)}
	case ir.RDNA4Layout:
		runOfB := 64
		if m.Sparse {
			runOfB = 128
		}
		return layouts{
			a: rdna4Layout(i, k, int(m.A.Width()), 64, lanes), b: rdna4Layout(j, kOfB, int(m.B.Width()), runOfB, lanes),
			c: rdna4Layout(j, i, 32, 256, lanes),
		}
	}
	l := layouts{a: cdnaSource(slices.Concat(i, blocks), k, m.A), b: cdnaSource(slices.Concat(j, blocks), kOfB, m.B)}
	if m.C == ir.ElemF64 {
		l.c = slices.Concat(j, blocks, i)
	} else { // Four rows lie in consecutive registers.
		l.c = deal(j, slices.Concat(i[2:], blocks), 0, i[:2])
	}
	if m.Scaled {
		l.scaleA, l.scaleB = slices.Concat(i, k[log2(scaleBlock):]), slices.Concat(j, k[log2(scaleBlock):])
	}
	return l
}

// depth returns how many products each element of the result adds up.
func depth(m ir.Matrix) int {
	if m.Sparse {
		return m.K / 2
	}
	return m.K
}

// deal lays out a wave of 64 lanes. The lane's number is first, then as many of rest as fit, after the lowest run of
// them. What is left over numbers the items, after those that are given.
func deal(first, rest []index, run int, items []index) layout {
	across := run + log2(ir.MaxLanes) - len(first)
	return slices.Concat(first, rest[run:across], items, rest[:run], rest[across:])
}

// cdnaSource gives each lane a run of consecutive k. One of bytes or wider elements is cut at 128 bits, and the rest
// follows the other lanes'.
func cdnaSource(first, k []index, e ir.Element) layout {
	run := len(first) + len(k) - log2(ir.MaxLanes)
	if e.Width() >= 8 {
		run = min(run, log2(128/int(e.Width())))
	}
	return deal(first, k, run, nil)
}

// rdna4Layout gives runs of up to runBits bits to the two halves of 32 lanes in turn. A wave of 64 lanes has the upper
// half of those registers in its upper lanes, unless there is only one register.
func rdna4Layout(first, along []index, width, runBits, lanes int) layout {
	run := min(log2(runBits/width), len(along)-1)
	items := slices.Concat(along[:run], along[run+1:])
	var upper []index
	switch last := len(items) - 1; {
	case lanes == 32:
	case width<<len(items) > 32:
		upper, items = items[last:], items[:last]
	default:
		upper = []index{0}
	}
	return slices.Concat(first, along[run:run+1], upper, items)
}
