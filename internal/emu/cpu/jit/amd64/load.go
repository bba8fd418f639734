package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// rereadable reports whether two reads of what a load addresses give the same.
func rereadable(a *ir.Access) bool { return a.Scalar && !a.Coherent() || a.Space == ir.Shared }

// loadedPair returns the load of which v packs two words that lie together, and the number of the pair.
func (l *lowering) loadedPair(v *ir.Value) (load *ir.Value, pair uint64) {
	if v.Op != ir.Pack {
		return nil, 0
	}
	lo, hi := v.Args[0], v.Args[1]
	if l.forms[v.ID].run != l.forms[lo.ID].run ||
		!lo.IsLoaded() || !hi.IsLoaded() || lo.Args[0] != hi.Args[0] || lo.Aux%2 != 0 || hi.Aux != lo.Aux+1 {
		return nil, 0
	}
	return lo.Args[0], lo.Aux / 2
}

// findUsedResults notes which words and pairs of each load are wanted.
func (l *lowering) findUsedResults() {
	for _, block := range l.f.Blocks {
		for _, v := range block.Values {
			if load, pair := l.loadedPair(v); load != nil {
				l.forms[load.ID].usedPairs |= 1 << pair
			} else if v.IsLoaded() {
				l.forms[v.Args[0].ID].usedWords |= 1 << v.Aux
			}
		}
	}
}

func (l *lowering) reuseLoadedPair(v *ir.Value) bool {
	load, pair := l.loadedPair(v)
	if load != nil {
		l.forms[v.ID].registers = l.forms[load.ID].pairs[pair]
	}
	return load != nil
}

func (l *lowering) loadBatch(b *batch) {
	var pointer vreg
	if l.rolling != nil {
		b, pointer = l.rolledBatch(b)
	} else {
		pointer, _ = l.locateBatch(b)
	}
	r, words := l.newReader(pointer, b.span), map[int32]int{}
	defer l.allow(l.allow(jit.Lazy))
	for _, m := range b.members {
		words[m.offset&^15] += m.Access().Words()
	}
	for _, m := range b.members {
		if !m.Varying {
			r.readUniform(m.Value, m.offset, rereadable(m.Access()))
			continue
		}
		size := int32(m.Access().Size)
		q := request{size: size, rereadable: rereadable(m.Access()), chunk: m.offset % 16}
		if size > 8 {
			q.chunk = 0
		} else if size < 4 || q.chunk%size != 0 || words[m.offset&^15] < 3 {
			q.chunk = -1
		}
		if m.offset-q.chunk+16 > b.extent || size == 12 && !q.rereadable { // The words of those must come from one read.
			q.chunk = -1
		}
		for n := range l.eachPart {
			for lane := range l.partLanes() {
				q.at[lane] = b.lanes[n*l.partLanes()+lane] + m.offset
			}
			r.readPart(m.Value, q)
		}
	}
}

// loadParts serves a load whose lanes lie in no known pattern, or that a checker sees.
func (l *lowering) loadParts(v *ir.Value, a *address) {
	size := int32(v.Access().Size)
	if !v.Varying {
		l.newReader(l.source(l.newAccess(v, a, 0)), size).readUniform(v, 0, size > 8 || rereadable(v.Access()))
		return
	}
	q := request{size: size, chunk: -1}
	if size == 16 {
		q.chunk = 0
	}
	for lane := range l.partLanes() {
		q.at[lane] = int32(lane) * size
	}
	var valid indexRange
	for n := range l.eachPart {
		var source vreg
		p := l.newAccess(v, a, n)
		if n == 0 && p.suitsGather() {
			valid = l.validIndices(p)
		}
		if valid.pointer != 0 {
			source = l.gathered(p, valid)
		} else {
			source = l.source(p)
			if p.space == ir.Shared && p.canBeInLine() {
				l.located[sharedAccess{v.Args[0], v.Args[1], p.size, n}] = source
			}
		}
		l.newReader(source, int32(l.partLanes())*size).readPart(v, q)
	}
}

// source returns the address of what a part loads, as records one after another: in place, or in the staging area.
// It must be read before the next memory operation.
func (l *lowering) source(p *partAccess) vreg {
	in := l.define(general, func(d operand, in []operand) {
		l.inLineOrSerial(p, func(otherwise x86.Label) {
			l.locate(p, d, in, otherwise)
			if p.shared && p.size > 8 && !rereadable(p.access) { // Its words are read apart, so they need a snapshot.
				l.loadWhole(stagedData, x86.At(d, 0), p.size)
				l.Emit(x86.LEA, d, stagedData)
			}
		}, func() {
			l.serially(p, in)
			l.Emit(x86.LEA, d, stagedData)
		})
	}, p.uses...)
	in.Effect = true
	return in.Def
}

// results returns the place for a load's words and pairs.
func (l *lowering) results(v *ir.Value) *forms {
	f := &l.forms[v.ID]
	if f.loaded == nil {
		f.loaded = &loaded{l.resultArena.Take(v.Access().Words()), l.resultArena.Take(v.Access().Size / 8)}
	}
	return f
}

// readPart appends a part to each result of a load that is used.
func (r *reader) readPart(v *ir.Value, q request) {
	f := r.results(v)
	if f.quad != nil {
		r.readRecords(r.copies[*f.quad], q.at)
	}
	field := func(t ir.Type, from int) part {
		q.t, q.from = t, int32(from)
		return r.field(q)
	}
	for i := range f.pairs {
		if f.usedPairs>>i&1 != 0 {
			f.pairs[i].parts = append(f.pairs[i].parts, field(ir.I64, 8*i))
		}
	}
	for i := range f.words {
		switch word := &f.words[i]; {
		case f.usedWords>>i&1 == 0:
		case f.usedPairs != 0 && q.size%8 == 0: // Words and pairs must come from the same read.
			word.parts = append(word.parts, r.halves(field(ir.I64, 4*i&^4), i%2))
		default:
			word.parts = append(word.parts, field(ir.I32, 4*i))
		}
	}
}

// readUniform offers each result as a scalar and in all lanes of a vector.
func (r *reader) readUniform(v *ir.Value, offset int32, again bool) {
	f, size := r.results(v), int32(v.Access().Size)
	result := func(t ir.Type, from int32) registers {
		if size < 4 {
			return registers{scalar: r.scalarAt(offset, size)}
		}
		bytes := int32(t.Bits() / 8)
		if again {
			splat := r.load(window{offset + from, bytes, true})
			return registers{scalar: r.scalarAt(offset+from, bytes), splat: everyVector(t, splat), splatIn: r.block}
		}
		splat := r.load(window{offset, size, size <= 8})
		if size > bytes {
			splat = r.isa.permute([]vreg{splat}, func(i int) int { return int(from/4) + i%int(bytes/4) })
		}
		return registers{scalar: r.firstLane(t, part{splat}), splat: everyVector(t, splat), splatIn: r.block}
	}
	for i := range f.pairs {
		if f.usedPairs>>i&1 != 0 {
			f.pairs[i] = result(ir.I64, int32(8*i))
		}
	}
	for i := range f.words {
		if f.usedWords>>i&1 != 0 {
			f.words[i] = result(ir.I32, int32(4*i))
		}
	}
}
