package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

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

func (l *lowering) read(c class, form *x86.Form, source vreg, offset, size int) vreg {
	return l.define(c, func(d operand, in []operand) {
		if c == general {
			d = d.As(max(size, 4))
		}
		l.Emit(form, d, x86.At(in[0], offset).As(size))
	}, source).Def
}

func (l *lowering) readScalar(source vreg, offset, size int) vreg {
	form := [...]*x86.Form{1: x86.MOVZXB, 2: x86.MOVZXW, 4: x86.MOV, 8: x86.MOV}[size]
	return l.read(general, form, source, offset, size)
}

// rereadable reports whether two reads of what a load addresses give the same.
func rereadable(a *ir.Access) bool { return a.Scalar && !a.Coherent() || a.Space == ir.Shared }

func (l *lowering) loadUniform(v *ir.Value, a *address) {
	access, f := v.Access(), new(loaded)
	l.forms[v.ID].loaded = f
	source := l.source(l.newAccess(v, a, 0))
	for offset := 0; offset+8 <= access.Size; offset += 8 {
		f.pairs = append(f.pairs, forms{scalar: l.readScalar(source, offset, 8)})
	}
	for i := range access.Words() {
		var word forms
		switch {
		case rereadable(access) || i/2 >= len(f.pairs):
			word.scalar = l.readScalar(source, 4*i, min(access.Size, 4))
		case i%2 == 1:
			word.scalar = l.highHalf(f.pairs[i/2].scalar)
		default:
			word.scalar = l.scalarBinary(ir.And, ir.I32, f.pairs[i/2].scalar, f.pairs[i/2].scalar)
		}
		if rereadable(access) && access.Size >= 4 {
			word.splat, word.splatIn = part{l.read(vector, x86.VPBROADCASTD, source, 4*i, 4)}, l.block
		}
		f.words = append(f.words, word)
	}
}

func (l *lowering) loadParts(v *ir.Value, a *address) {
	access, f := v.Access(), new(loaded)
	l.forms[v.ID].loaded = f
	f.words, f.pairs = make([]forms, access.Words()), make([]forms, access.Size/8)
	for n := range l.eachPart {
		p := l.newAccess(v, a, n)
		read := l.readRecords
		if p.shared {
			read = l.readRepeated
		} else if p.pitch != p.size {
			read = l.readFields
		}
		words, pairs := read(l.source(p), p)
		for i, word := range words {
			f.words[i].parts = append(f.words[i].parts, word)
		}
		for i, pair := range pairs {
			f.pairs[i].parts = append(f.pairs[i].parts, pair)
		}
	}
}

// readRepeated reads one record into all lanes, as words and as pairs of them.
func (l *lowering) readRepeated(source vreg, p *partAccess) (words, pairs []part) {
	a := p.access
	if a.Size < 4 {
		return []part{l.splat(ir.I32, l.readScalar(source, 0, a.Size))}, nil
	}
	for offset := 0; offset+8 <= a.Size; offset += 8 {
		pair := l.read(vector, x86.VPBROADCASTQ, source, offset, 8)
		pairs = append(pairs, part{pair, pair})
	}
	for i := range a.Words() {
		if rereadable(a) || i/2 >= len(pairs) {
			words = append(words, part{l.read(vector, x86.VPBROADCASTD, source, 4*i, 4)})
		} else {
			words = append(words, part{l.isa.permute(pairs[i/2][:1], func(int) int { return i % 2 })})
		}
	}
	return words, pairs
}

// readRecords reads a record for each lane, as words and as pairs of them.
func (l *lowering) readRecords(source vreg, p *partAccess) (words, pairs []part) {
	a := p.access
	if a.Size < 4 {
		form := [...]*x86.Form{1: x86.VPMOVZXBD, 2: x86.VPMOVZXWD}[a.Size]
		return []part{{l.read(vector, form, source, 0, a.Size)}}, nil
	}
	count := a.Words()
	if count == 3 {
		return l.readFields(source, p)
	}
	records := l.readVectors(source, count)
	switch count {
	case 1:
		return []part{{records[0]}}, nil
	case 2:
		pairs = []part{part(records)}
	default:
		for w := range 2 {
			word := func(i int) int { return i/2*4 + 2*w + i%2 }
			pairs = append(pairs, part{l.isa.permute(records[:2], word), l.isa.permute(records[2:], word)})
		}
	}
	for _, pair := range pairs {
		words = append(words, l.halves(pair, 0), l.halves(pair, 1))
	}
	return words, pairs
}

func (l *lowering) readVectors(source vreg, count int) []vreg {
	vectors := make([]vreg, count)
	for i := range vectors {
		vectors[i] = l.read(vector, x86.VMOVUPS, source, i*l.vectorSize, l.vectorSize)
	}
	return vectors
}

// readFields is readRecords for any pitch.
func (l *lowering) readFields(source vreg, p *partAccess) (words, pairs []part) {
	records := l.readVectors(source, l.vectorsSpanned(p))
	for w := range p.access.Words() {
		words = append(words, part{l.pickBytes(records, 4*w, min(p.size, 4), p.pitch)})
		if w%2 == 1 {
			pairs = append(pairs, part(l.interleave(words[w-1][0], words[w][0])))
		}
	}
	return words, pairs
}

// pickBytes returns up to four bytes of each record, zero-extended.
func (l *lowering) pickBytes(records []vreg, offset, size, pitch int) vreg {
	holding := func(offset int) part {
		return part{l.isa.permute(records, func(i int) int { return (i*pitch + offset) / 4 })}
	}
	word := holding(offset)
	if pitch%4 != 0 {
		down := func(i int) uint64 { return uint64(i * pitch % 4 * 8) }
		word = l.each(ir.Shr, ir.I32, word, l.partLiteral(ir.I32, down))
		if pitch%size != 0 { // Some reach into the next word. For the others, its bytes land beyond the size.
			up := l.partLiteral(ir.I32, func(i int) uint64 { return 32 - down(i) })
			word = l.each(ir.Or, ir.I32, word, l.each(ir.Shl, ir.I32, holding(offset+size-1), up))
		}
	}
	if size < 4 {
		return l.withConstant(ir.And, ir.I32, word[0], 1<<(8*size)-1)
	}
	return word[0]
}

// reuseLoadedPair serves the Pack of two words that were loaded together.
func (l *lowering) reuseLoadedPair(v *ir.Value) bool {
	if v.Op != ir.Pack {
		return false
	}
	lo, hi := v.Args[0], v.Args[1]
	if !lo.IsLoaded() || !hi.IsLoaded() || lo.Args[0] != hi.Args[0] || lo.Aux%2 != 0 || hi.Aux != lo.Aux+1 {
		return false
	}
	l.forms[v.ID] = l.forms[lo.Args[0].ID].pairs[lo.Aux/2]
	return true
}
