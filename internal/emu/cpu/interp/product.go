package interp

import (
	"sync"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/matrix"
)

// product is the subroutine of one kind of matrix product.
type product struct {
	*program
	tileWords int
	results   int
	words     int // in each lane of an operand
}

type productKey struct {
	ir.Matrix
	lanes int
}

// products is shared by all programs. The instruction set bounds its size.
var products sync.Map // productKey to *product

func productFor(m ir.Matrix, lanes int) *product {
	p, known := products.Load(productKey{m, lanes})
	if !known {
		k := matrix.NewKernel(m, lanes, matrix.MaxVector)
		p, _ = products.LoadOrStore(productKey{m, lanes},
			&product{compile(k.Func), k.TileWords, m.Operands(lanes).C, m.C.Type().Bits() / 32})
	}
	result, _ := p.(*product)
	return result
}

func (e *executor) multiply(f *frame, s *step) error {
	p, lanes := s.product, int(s.n)
	if len(e.tile) < p.tileWords {
		e.tile = make([]uint32, p.tileWords)
	}
	if e.subroutine.program = p.program; len(e.subroutine.values) < p.frameSize {
		e.subroutine.values = make([]uint64, p.frameSize)
	}
	for i, arg := range s.args {
		storeTile(e.tile[i*lanes*p.words:], f.at(arg)[:lanes], p.words)
	}
	e.subroutine.runSubroutine(e.tile)
	results := f.at(s.d)[:p.results*lanes]
	for i := range results {
		results[i] = tileElement(e.tile, i, p.words)
	}
	return nil
}

func (f *frame) runSubroutine(tile []uint32) {
	for next := 0; ; {
		s := &f.program.steps[next]
		switch next++; {
		case s.evaluate != nil:
			s.evaluate(f.values[s.d:][:s.n], f.at(s.a), f.at(s.b), f.at(s.c))
		case s.op == ir.LoadTile:
			from, d := tile[f.at(s.a)[0]:], f.values[s.d:][:s.n]
			for lane, i := range f.at(s.b)[:len(d)] {
				d[lane] = tileElement(from, int(i), int(s.aux))
			}
		case s.op == ir.StoreTile:
			storeTile(tile[f.at(s.b)[0]:], f.at(s.a)[:matrix.MaxVector], int(s.aux))
		case s.action == goTo, s.action == skipUnless && f.at(s.a)[0] == 0:
			next = s.target
		case s.action == end:
			return
		}
	}
}

// tileElement returns element i of a run whose elements have one or two words.
func tileElement(tile []uint32, i, words int) uint64 {
	if words == 1 {
		return uint64(tile[i])
	}
	return uint64(tile[2*i]) | uint64(tile[2*i+1])<<32
}

func storeTile(tile []uint32, elements []uint64, words int) {
	if words == 1 {
		convert(tile, elements)
		return
	}
	for i, x := range elements {
		tile[2*i], tile[2*i+1] = uint32(x), uint32(x>>32)
	}
}
