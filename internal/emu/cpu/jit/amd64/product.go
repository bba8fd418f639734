package amd64

import (
	"sync"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/matrix"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// A matrix product is a call: inline, a loop of them would be megabytes of code. The subroutine is compiled from IR
// like any program. Its frame is Group.Tile, with the tile at the start and its spill slots after that.

type subroutineKey struct {
	*target
	ir.Matrix
	lanes int
}

type subroutine struct {
	code                 []byte
	tileBytes, frameSize int
}

// subroutines is shared by all programs, which copy what they use. The instruction set bounds its size.
var subroutines sync.Map // subroutineKey to *subroutine

func (key subroutineKey) subroutine() *subroutine {
	s, known := subroutines.Load(key)
	if !known {
		k := matrix.NewKernel(key.Matrix, key.lanes, key.partLanes())
		p := key.generate(k.Func, nil)
		if len(p.values) > 0 {
			panic("BUG: a subroutine needs Go for " + p.values[0].Name)
		}
		s, _ = subroutines.LoadOrStore(key, &subroutine{p.code, 4 * k.TileWords, p.frameSize})
	}
	result, _ := s.(*subroutine)
	return result
}

// tileRegister holds the tile's address in a subroutine, which has no cached bounds.
var tileRegister = cacheRegister

func (l *lowering) lowerProduct(v *ir.Value) {
	m, t := v.Matrix(), v.Args[0].Type
	key := subroutineKey{l.target, m, l.f.Lanes}
	s, operandSize := key.subroutine(), l.f.Lanes*t.Bits()/8
	l.tileFrame = max(l.tileFrame, s.tileBytes+s.frameSize)

	tile := func() vreg {
		in := l.define(general, func(d operand, _ []operand) { l.Emit(x86.MOV, d, groupTile) })
		in.Pinned = true
		return in.Def
	}
	base := tile()
	for i, arg := range v.Args {
		for n, lanes := range l.vectors(arg) {
			l.do(func(in []operand) { l.move(vector, x86.At(in[0], i*operandSize+n*l.vectorSize), in[1]) }, base, lanes)
		}
	}
	l.do(func([]operand) {
		l.Emit(x86.SUB, groupBudget, x86.Imm(matrix.Cost(m)/l.partLanes()))
		l.Emit(x86.MOV, tileRegister, groupTile)
		l.Emit(x86.LEA, frameRegister, x86.At(tileRegister, s.tileBytes))
		l.Call(l.embedded(key, s.code))
		l.Emit(x86.MOV, x86.RAX, groupCurrent)
		l.Emit(x86.MOV, frameRegister, waveFrame)
		l.Emit(x86.MOV, cacheRegister, waveCache)
	}).Calls = true

	base = tile()
	results := make([]registers, m.Operands(l.f.Lanes).C)
	for i := range results {
		results[i] = l.formsOf(t, true, func(n int) (p part) {
			for half := range width(t) + 1 {
				in := l.define(vector, func(d operand, in []operand) {
					l.move(vector, d, x86.At(in[0], i*operandSize+(n<<width(t)+half)*l.vectorSize))
				}, base)
				p[half], in.Pinned = in.Def, true
			}
			return p
		})
	}
	l.forms[v.ID].loaded = &loaded{words: results}
}

// embedded returns the start of a copy of code that was generated apart.
func (g *generator) embedded(key any, code []byte) x86.Label {
	start, ok := g.routines[key]
	if !ok {
		start = g.NewLabel()
		g.routines[key] = start
		g.later(func() {
			g.Align(jit.CacheLine)
			g.Bind(start)
			g.Bytes(code...)
		})
	}
	return start
}

// inTile appends an instruction that works on the tile at an offset, which it has as its first use.
func (l *lowering) inTile(offset *ir.Value, add func(at func(in []operand) operand, index vreg)) {
	displacement := 0
	if offset.Op == ir.Add && offset.Args[1].IsConst() {
		offset, displacement = offset.Args[0], 4*int(offset.Args[1].Aux)
	}
	defer l.workOn(l.working)
	l.workOn(1) // Like the arithmetic, so that scheduling leaves it beside its user.
	if c, ok := offset.Constant(); ok {
		add(func([]operand) operand { return x86.At(tileRegister, displacement+4*int(c)) }, 0)
		return
	}
	add(func(in []operand) operand { return x86.At(tileRegister, displacement).Indexed(in[0], 4) }, l.scalar(offset))
}

func (l *lowering) loadTile(v *ir.Value) {
	f, pattern, words := &l.forms[v.ID], v.Args[1].Table(), 1<<width(v.Type)
	l.inTile(v.Args[0], func(at func([]operand) operand, index vreg) {
		load := func(c class, emit func(d, from operand)) vreg {
			return l.define(c, func(d operand, in []operand) { emit(d, at(in)) }, index).Def
		}
		if pattern == nil {
			f.scalar = load(general, func(d, from operand) { l.Emit(x86.MOV, sized(d, v.Type), sized(from, v.Type)) })
			f.splat = everyVector(v.Type, load(vector, func(d, from operand) { l.isa.broadcast(v.Type, d, from) }))
			return
		}
		var run, p part
		for i := range words {
			run[i] = load(vector, func(d, from operand) { l.move(vector, d, from.Plus(i*l.vectorSize)) })
		}
		for i := range words {
			p[i] = run[i]
			if !follows(len(pattern), func(lane int) int { return int(pattern[lane]) }, func(lane int) int { return lane }) {
				p[i] = l.isa.permute(run[:words], func(word int) int {
					word += i * l.partLanes()
					return int(pattern[word/words])*words + word%words
				})
			}
		}
		f.parts = []part{p}
	})
}

func (l *lowering) storeTile(v *ir.Value) {
	vectors := l.vectors(v.Args[0])
	l.inTile(v.Args[1], func(at func([]operand) operand, index vreg) {
		for i, lanes := range vectors {
			l.do(func(in []operand) { l.move(vector, at(in).Plus(i*l.vectorSize), in[1]) }, index, lanes)
		}
	})
}

// reserveTile makes Group.Tile at least that large. Nothing in it outlasts a product.
func (e *executor) reserveTile(size int) {
	if size > 0 && len(e.tile) < size+jit.CacheLine {
		e.tile = make([]byte, size+jit.CacheLine)
		e.group.Tile = mem.AlignUp(mem.AddressOf(e.tile), jit.CacheLine)
	}
}
