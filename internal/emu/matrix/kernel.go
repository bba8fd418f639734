// Package matrix states what matrix instructions and dot products compute, as IR: where the elements lie (layout.go),
// and how each generation's units round (sum.go, units.go).
//
// [NewKernel] joins the two into a subroutine for one kind of [ir.Product]. A CPU engine compiles that like any other
// IR, so its products are vector code, and have the same bits as every other engine's.
package matrix

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// MaxVector is the most lanes that a kernel can work on at once. Up to that, they share their row of A.
const MaxVector = 16

// scaleBlock is how many elements along k share a scale.
const scaleBlock = 32

// Kernel performs a product in a tile of memory. The tile starts with the operands, each with all the wave's lanes,
// and the results replace the first of them.
type Kernel struct {
	*ir.Func
	TileWords int
}

// Cost returns about how many nanoseconds a product would take a kernel that worked on one lane at once.
func Cost(m ir.Matrix) int {
	products := m.Size * m.Size * m.Blocks * depth(m) << m.Fused
	if m.Sum == ir.FusedSum {
		return products / 2
	}
	return 3 * products
}

// generator builds a kernel.
type generator struct {
	summer
	matrix        ir.Matrix
	lanes, vector int
	words         int // in each lane of an operand
	tileWords     int

	a, b, c        planes
	indices        planes // of a sparse product, as offsets into B's planes
	scaleA, scaleB planes
}

// planes is a matrix in the tile. Each part of its factors has a plane of its own, laid out as the registers were.
type planes struct {
	layout
	starts []int // by part; -1 if there is no such part
}

// NewKernel returns the kernel of a product in waves of that many lanes. It works on a vector of them at once.
func NewKernel(m ir.Matrix, lanes, vector int) Kernel {
	g := &generator{
		summer: summer{ir.NewBuilder(vector), m.Arithmetic}, matrix: m,
		lanes: lanes, vector: vector, words: m.C.Type().Bits() / 32,
	}
	g.unpack()
	g.multiply()
	g.End()

	f := g.Func()
	f.Subroutine = true
	f.SortBlocks()
	f.Sweep()
	f.FindUniform()
	return Kernel{f, g.tileWords + 2*MaxVector} // A load that starts inside a vector reads past it.
}

// reserve returns the start of room for that many values of the whole wave.
func (g *generator) reserve(values int) int {
	g.tileWords += values * g.lanes * g.words
	return g.tileWords - values*g.lanes*g.words
}

// paired reports whether a factor holds two integers. Those of a sparse product meet different elements of B.
func (g *generator) paired() bool { return g.A.IsInteger() && !g.matrix.Sparse }

// unpack converts each element of A and B to the form in which the sums take it, once.
func (g *generator) unpack() {
	n, l := g.matrix.Operands(g.lanes), layoutsOf(g.matrix, g.lanes)
	later := axis(k0, depth(g.matrix)<<g.matrix.Fused)[log2(depth(g.matrix)):]
	l.a, l.b = slices.Concat(l.a, later), slices.Concat(l.b, later)
	c, a, b, extra := g.reserve(n.C), g.reserve(n.A), g.reserve(n.B), g.reserve(n.Extra)
	g.c = planes{l.c, []int{c}}
	g.a, g.b = g.unpackSource(l.a, a, n.A, g.A), g.unpackSource(l.b, b, n.B, g.B)
	if g.matrix.Sparse {
		g.indices = g.convert(l.a, extra, 1, func(words []value, item int) factor {
			return factor{g.Imm(ir.Mul, g.Imm(ir.And, g.Item(words, 2, item), 3), uint64(g.lanes))}
		})
	}
	if g.matrix.Scaled {
		scale := func(words []value, _ int) factor { return g.scaleFactor(words[0]) }
		g.scaleA, g.scaleB = g.convert(l.scaleA, extra, 1, scale), g.convert(l.scaleB, extra+g.lanes, 1, scale)
	}
}

func (g *generator) unpackSource(l layout, start, count int, e ir.Element) planes {
	switch {
	case e == ir.ElemF32 || e == ir.ElemF64:
		return planes{l, []int{start}}
	case g.paired():
		l = slices.DeleteFunc(l, func(bit index) bool { return bit == k0 })
		return g.convert(l, start, count, func(words []value, pair int) factor {
			return g.pairFactor(e, g.Item(words, e.Width(), 2*pair), g.Item(words, e.Width(), 2*pair+1))
		})
	}
	return g.convert(l, start, count, func(words []value, item int) factor {
		return g.factor(e, g.Item(words, e.Width(), item))
	})
}

// convert makes planes from count words of each lane.
func (g *generator) convert(l layout, start, count int, factorOf func(words []value, item int) factor) planes {
	p, items := planes{layout: l}, 1<<len(l)/g.lanes
	g.loop(g.lanes/g.vector, func(n value) {
		lane, words := g.Imm(ir.Mul, n, uint64(g.vector)), make([]value, count)
		for i := range words {
			words[i] = g.LoadTile(ir.I32, g.plus(lane, start+i*g.lanes), g.LaneID())
		}
		for item := range items {
			for part, v := range factorOf(words, item) {
				if item == 0 {
					p.starts = append(p.starts, -1)
				}
				if v == nil {
					continue
				}
				if item == 0 {
					p.starts[part] = g.reserve(items)
				}
				g.StoreTile(g.plus(lane, p.starts[part]+item*g.lanes), v)
			}
		}
	})
	return p
}

// loop runs a body for each number below count.
func (g *generator) loop(count int, body func(n value)) {
	if count == 1 {
		body(g.I32(0))
		return
	}
	head := g.NewBlock()
	g.Goto(head)
	g.Enter(head)
	n := g.Func().NewPhi(head, ir.I32)
	body(n)
	next, after := g.plus(n, 1), g.NewBlock()
	n.Args = append(n.Args, g.I32(0), next)
	g.If(g.Imm(ir.LtU, next, uint64(count)), head, after)
	g.Enter(after)
}

// counter is a loop's variable, and the bits of the index that its own bits stand for.
type counter struct {
	n    value
	bits layout
}

// cursor is the index of a vector's first lane: what the loops around it count, and a constant.
type cursor struct {
	counters []counter
	fixed    index
}

func (c cursor) plus(at index) cursor { return cursor{c.counters, c.fixed | at} }

// each runs a body for every setting of some bits of the index.
func (g *generator) each(at cursor, bits layout, body func(cursor)) {
	g.loop(1<<len(bits), func(n value) { body(cursor{append(slices.Clip(at.counters), counter{n, bits}), at.fixed}) })
}

// offset returns where a vector starts in a plane, in words, as a variable part and a constant.
func (g *generator) offset(l layout, at cursor) (variable value, fixed int) {
	variable = g.I32(0)
	for _, c := range at.counters {
		for low := 0; low < len(c.bits); {
			step, run := l.position(c.bits[low]), 1 // Bits that stay together take one multiplication.
			for low+run < len(c.bits) && l.position(c.bits[low+run]) == step<<run {
				run++
			}
			field := g.Imm(ir.Shr, c.n, uint64(low))
			if low += run; low < len(c.bits) {
				field = g.Imm(ir.And, field, 1<<run-1)
			}
			variable = g.Op(ir.Add, variable, g.Imm(ir.Mul, field, uint64(step*g.words)))
		}
	}
	return variable, l.position(at.fixed) * g.words
}

// load returns, for each lane of a vector of results, its element of a matrix. skip is added to the offset.
func (g *generator) load(p planes, at cursor, skip value) (f factor) {
	variable, fixed := g.offset(p.layout, at)
	if skip != nil {
		variable = g.Op(ir.Add, variable, skip)
	}
	pattern := g.Table(ir.I32, func(lane int) uint64 { return uint64(p.position(g.c.index(lane))) })
	for part, start := range p.starts {
		if start >= 0 {
			f[part] = g.LoadTile(g.C.Type(), g.plus(variable, start+fixed), pattern)
		}
	}
	return f
}

// multiply takes the results through their steps. The innermost loop is over rows, which share their factors of B,
// and do not wait for each other.
func (g *generator) multiply() {
	var rows, columns layout
	for _, bit := range g.c.layout[log2(g.vector):] {
		if slices.Contains(g.b.layout, bit) {
			columns = append(columns, bit)
		} else {
			rows = append(rows, bit)
		}
	}
	k, width := axis(k0, depth(g.matrix)<<g.matrix.Fused), min(g.stepWidth(), depth(g.matrix))
	if g.Sum == ir.FusedSum && g.C.Width() > 16 && !g.matrix.Sparse && !g.matrix.Scaled {
		g.multiplyInRegisters(rows, columns, k)
		return
	}
	within := layout(k[:log2(width)])
	if g.paired() {
		within = within[1:]
	}
	unrolled := rows[:0]
	if g.Sum == ir.FusedSum { // Its steps are too short to hide the loop's own work.
		unrolled = rows[:min(2, len(rows))]
	}
	factors := func(load func(k index) factor) []factor {
		all := make([]factor, 1<<len(within))
		for n := range all {
			all[n] = load(within.index(n))
		}
		return all
	}
	g.each(cursor{}, slices.Concat(columns, k[log2(width):]), func(at cursor) {
		b := factors(func(k index) factor { return g.load(g.b, at.plus(k), nil) })
		g.each(at, rows[len(unrolled):], func(at cursor) {
			for n := range 1 << len(unrolled) {
				at := at.plus(unrolled.index(n))
				if g.matrix.Sparse {
					b = factors(func(k index) factor {
						return g.load(g.b, at.plus(k), g.load(g.indices, at.plus(k), nil)[whole])
					})
				}
				g.accumulate(at, factors(func(k index) factor { return g.load(g.a, at.plus(k), nil) }), b)
			}
		})
	})
}

// multiplyInRegisters takes as many results as fill half of the registers through all their terms, side by side.
func (g *generator) multiplyInRegisters(rows, columns, k layout) {
	if g.paired() {
		k = k[1:]
	}
	across := min(len(columns), 2-g.words)
	down := min(len(rows), log2(g.vector/g.words)-across)
	block := slices.Concat(columns[:across], rows[:down])
	g.each(cursor{}, slices.Concat(columns[across:], rows[down:]), func(at cursor) {
		type place struct {
			inB      bool
			position int
		}
		sums, loaded := make([]value, 1<<len(block)), map[place]factor{}
		load := func(p planes, inB bool, within index) []factor {
			key := place{inB, p.position(within)}
			if _, ok := loaded[key]; !ok {
				loaded[key] = g.load(p, at.plus(within), nil)
			}
			return []factor{loaded[key]}
		}
		for i := range sums {
			sums[i] = g.load(g.c, at.plus(block.index(i)), nil)[whole]
		}
		for term := range 1 << len(k) {
			for i := range sums {
				within := block.index(i) | k.index(term)
				sums[i] = g.step(terms{a: load(g.a, false, within), b: load(g.b, true, within), c: sums[i]})
			}
		}
		for i, sum := range sums {
			variable, fixed := g.offset(g.c.layout, at.plus(block.index(i)))
			g.StoreTile(g.plus(variable, fixed), g.withDefaultNaN(sum))
		}
	})
}

// stepWidth returns how many products a step takes.
func (g *generator) stepWidth() int {
	switch {
	case g.Sum != ir.FusedSum:
		return g.width(depth(g.matrix))
	case g.matrix.Scaled:
		return scaleBlock
	case g.C.Width() == 16: // Each step rounds, so they must be alike in all engines.
		return MaxVector
	}
	return g.vector // which leaves the factors of B in about half of the registers
}

func (g *generator) accumulate(at cursor, a, b []factor) {
	t := terms{a: a, b: b, c: g.load(g.c, at, nil)[whole], run: 1 << len(g.a.layout) / g.lanes >> g.matrix.Fused}
	if g.matrix.Scaled {
		t.scale = g.joinScales(g.load(g.scaleA, at, nil), g.load(g.scaleB, at, nil))
	}
	variable, fixed := g.offset(g.c.layout, at)
	g.StoreTile(g.plus(variable, fixed), g.withDefaultNaN(g.step(t)))
}
