package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// target is a vector instruction set.
type target struct {
	vectorSize                int // bytes
	vectorCount               int
	allocatable               [jit.NumClasses]uint32
	maskClass                 class
	hasVNNI                   bool
	extractHalf, insertHalf   *x86.Form
	extractPiece, insertPiece *x86.Form // of 16 bytes
	// mostWindows is from how many vectors it is still cheaper to permute than to transpose.
	mostWindows int
	// gather, if set, emits a way to serve a serial routine's loads of words at once. It keeps EAX and ECX, and returns
	// to the routine's caller unless a lane fails its bounds check.
	gather   func(g *generator, k routineKey)
	selector func(*lowering) selector
}

// partLanes returns how many lanes of a wave one vector of I32 holds.
func (t *target) partLanes() int { return t.vectorSize / 4 }

// part is some lanes of a value: one vector of I32, two of I64, or one mask.
type part [2]vreg

// selector is all that differs between instruction sets. A vreg that stands for a mask may be 0 where noted, for all
// lanes; so may its operand.
type selector interface {
	// lanewise computes an operation whose operands and result are one vector each, or returns 0 if the set has no
	// short way to.
	lanewise(op ir.Op, t ir.Type, a, b vreg) vreg
	scale(t ir.Type, a part, exponent vreg) part
	// convert computes U32ToF32, U32ToF64, F16ToF32 or FToU32, for an operand of type t.
	convert(op ir.Op, t ir.Type, a part) part
	// compare computes a comparison in the lanes of a mask, which may be 0, and false elsewhere.
	compare(op ir.Op, relation ir.Relation, t ir.Type, a, b part, under vreg) vreg
	choose(t ir.Type, mask vreg, then, otherwise part) part
	// combine computes And, Or or Xor of masks. And can complement a first, and for Xor b may be 0.
	combine(op ir.Op, a, b vreg, notA bool) vreg
	constantMask(lanes uint64) operand
	// permute gathers words from the vectors, which count as one run.
	permute(sources []vreg, word func(i int) int) vreg
	// shuffle is permute for word numbers that are in a vector, and are taken modulo the run's length.
	shuffle(sources []vreg, words vreg) vreg

	// The rest emit code.

	broadcast(t ir.Type, d, scalar operand)
	maskFromBits(d, bits operand)
	bitsFromMask(d, mask operand)
	// testMasks sets the zero flag if no lane is in either.
	testMasks(a, b operand)
	// storeMasked stores the lanes of a mask, which may be 0, from vectors that hold their records one after another.
	// It may overwrite RAX, and jump away from a mask that does not suit it.
	storeMasked(to operand, records []operand, size int, mask operand, otherwise x86.Label)
	// equalLanes leaves in d a bit for each word that is equal. It may overwrite x.
	equalLanes(d, x, y operand)
	// jumpUnlessBelow compares unsigned words in the lanes of a mask, which may be 0. It overwrites scratch vector 1.
	jumpUnlessBelow(x, limit, mask operand, to x86.Label)
	// gather fills a vector with elements of 4 bytes, or of 8 for half i of a part, in the lanes of a mask that may be 0.
	// It overwrites scratch vector 1.
	gather(size, i int, d, elements, mask operand)
	// jumpUnlessEqual compares vector i of a part, in the lanes of a mask that may be 0, with scratch vector 0. It
	// keeps RAX.
	jumpUnlessEqual(t ir.Type, v operand, i int, mask operand, to x86.Label)
}
