package amd64

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/doorbell/doorbell/internal/gpu/amd64/x86"
	"github.com/doorbell/doorbell/internal/gpu/ir"
)

// Each part of a memory operation takes the first of three ways that is open to it:
//
//  1. In line: the lanes' addresses are consecutive or equal, and one check shows that all lie in range.
//  2. A routine that checks and serves one lane after another, through the staging area. See serial.go.
//  3. Go, for the lanes from the first one that the routine has doubts about. It reports the fault, or remembers the
//     allocation for next time.

// site is one part of one memory operation.
type site struct {
	routineKey
	access    *ir.Access
	firstLane int
	span      int // bytes that the in-line way covers
}

// window is what a worker remembers for a site: where an allocation starts, and at how many offsets from there a
// span, or one lane's bytes, would lie inside it. The zero value admits nothing.
type window struct{ base, spans, lanes uint64 }

const windowSize = 24

// partAccess is a site while it is lowered. Its instruction uses the address's registers, the mask, then any data.
type partAccess struct {
	site
	address *address
	number  int
	uses    []vreg
	step    int  // bytes from lane to lane on the in-line way
	shared  bool // one lane loads for all
}

const maskUse, dataUses = 3, 4

func (l *lowering) lowerAccess(v *ir.Value) {
	a := l.dissect(v.Args[0])
	switch {
	case v.Op == ir.Load && !v.Varying:
		l.loadUniform(v, &a)
	case v.Op == ir.Load:
		l.loadParts(v, &a)
	case v.Op == ir.Store:
		for n := range l.parts {
			l.store(v, l.newAccess(v, &a, n), n)
		}
	default:
		l.setParts(v, func(n int) part { return l.atomic(v, l.newAccess(v, &a, n), n) })
	}
}

func (l *lowering) newAccess(v *ir.Value, a *address, n int) *partAccess {
	access := v.Access()
	p := &l.accessArena.take(1)[0]
	p.address, p.number, p.step = a, len(l.sites), access.Size
	p.access, p.firstLane, p.span = access, n*l.partLanes(), access.Size*l.partLanes()
	p.routineKey = routineKey{
		op: v.Op, space: access.Space, size: access.Size, atomic: access.Atomic, indexing: a.indexing,
		returns: v.Op == ir.Atomic && v.Uses() > 0,
	}
	stride, regular := l.strides.Of(v.Args[0])
	if access.Space > ir.Shared {
		p.column = p.firstLane
	} else if v.Op == ir.Load && regular && stride == 0 {
		p.shared, p.step, p.span = true, 0, access.Size
	}
	if access.Space == ir.Private { // The lanes' words at one offset lie together.
		p.step, p.span = 0, access.Size
	}
	l.sites = append(l.sites, p.site)

	registers, mask := l.addressRegisters(a, v.Args[0].Type, n), vreg(0)
	switch {
	case v.Args[1].Is(1):
	case v.Varying:
		mask = l.part(v.Args[1], n)[0]
	default:
		mask = l.overlay(v.Args[1], l.parts)
	}
	p.uses = append(registers[:], mask)
	return p
}

func (p *partAccess) canBeInLine() bool {
	return p.address.canStep(p.step) && (p.space != ir.Private || p.size == 4)
}

// locate emits the in-line way up to the access itself, and leaves the host address in d.
func (l *lowering) locate(p *partAccess, d operand, in []operand, otherwise x86.Label) {
	l.firstAddress(p.address, p.space.AddressType(), p.step, in, in[maskUse], otherwise)
	checkOffset := func(size ir.Parameter) {
		l.Emit(x86.LEA, x86.RCX, x86.At(x86.RAX, p.span))
		l.Emit(x86.CMP, x86.RCX, groupParam(size))
		l.JumpIf(x86.Above, otherwise)
	}
	switch p.space {
	case ir.Shared:
		checkOffset(ir.SharedSize)
		l.Emit(x86.LEA, d, groupShared.Indexed(x86.RAX, 1))
	case ir.Private:
		checkOffset(ir.PrivateSize)
		l.Emit(x86.TEST, x86.EAX, x86.Imm(3))
		l.JumpIf(x86.NotEqual, otherwise)
		l.Emit(x86.IMUL, x86.RCX, x86.RAX, x86.Imm(l.f.Lanes))
		l.Emit(x86.MOV, x86.RAX, groupCurrent)
		l.Emit(x86.ADD, x86.RCX, waveScratch)
		l.Emit(x86.LEA, d, x86.At(x86.RCX, 4*p.firstLane))
	default:
		cached := x86.At(cacheRegister, p.number*windowSize)
		l.Emit(x86.MOV, x86.RCX, x86.RAX)
		l.Emit(x86.SUB, x86.RCX, cached)
		l.Emit(x86.CMP, x86.RCX, cached.Plus(8))
		l.JumpIf(x86.AboveOrEqual, otherwise)
		l.move(general, d, x86.RAX)
	}
}

// serially emits a call of the routine that serves one lane after another.
func (l *lowering) serially(p *partAccess, in []operand) {
	l.stageAddresses(p.address, in)
	switch mask := in[maskUse]; {
	case mask.Exists():
		l.isa.bitsFromMask(x86.EAX, mask)
		if p.shared {
			l.Emit(x86.NEG, x86.EAX)
			l.Emit(x86.SHR, x86.EAX, x86.Imm(31))
		}
	case p.shared:
		l.Emit(x86.MOV, x86.EAX, x86.Imm(1))
	default:
		l.Emit(x86.MOV, x86.EAX, x86.Imm(1<<l.partLanes()-1))
	}
	l.Emit(x86.MOV, x86.ECX, x86.Imm(p.number*windowSize))
	l.Call(l.serialRoutine(p.routineKey, l.f.Lanes))
}

// eitherWay emits the in-line way, with the serial one out of line, or only the serial one if it always comes to
// that.
func (l *lowering) eitherWay(p *partAccess, inLine func(otherwise x86.Label), serial func()) {
	if !p.canBeInLine() {
		serial()
		return
	}
	done := l.NewLabel()
	inLine(l.later(func() {
		serial()
		l.Jump(done)
	}))
	l.Bind(done)
}

// source returns the address of what a part loads, as records one after another: in place, or in the staging area.
// It must be read before the next memory operation.
func (l *lowering) source(p *partAccess) vreg {
	in := l.define(general, func(d operand, in []operand) {
		l.eitherWay(p, func(otherwise x86.Label) { l.locate(p, d, in, otherwise) }, func() {
			l.serially(p, in)
			l.Emit(x86.LEA, d, stagedData)
		})
	}, p.uses...)
	in.effect = true
	return in.def
}

func (l *lowering) read(c class, form *x86.Form, source vreg, offset, size int) vreg {
	return l.define(c, func(d operand, in []operand) {
		if c == general {
			d = d.As(max(size, 4))
		}
		l.Emit(form, d, x86.At(in[0], offset).As(size))
	}, source).def
}

func (l *lowering) readScalar(source vreg, offset, size int) vreg {
	form := [...]*x86.Form{1: x86.MOVZXB, 2: x86.MOVZXW, 4: x86.MOV, 8: x86.MOV}[size]
	return l.read(general, form, source, offset, size)
}

// rereadable reports whether two reads of what a load addresses give the same.
func rereadable(a *ir.Access) bool { return a.Scalar || a.Space == ir.Shared }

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
		}
		words, pairs := read(l.source(p), access)
		for i, word := range words {
			f.words[i].parts = append(f.words[i].parts, word)
		}
		for i, pair := range pairs {
			f.pairs[i].parts = append(f.pairs[i].parts, pair)
		}
	}
}

// readRepeated reads one record into all lanes, as words and as pairs of them.
func (l *lowering) readRepeated(source vreg, a *ir.Access) (words, pairs []part) {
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
func (l *lowering) readRecords(source vreg, a *ir.Access) (words, pairs []part) {
	if a.Size < 4 {
		form := [...]*x86.Form{1: x86.VPMOVZXBD, 2: x86.VPMOVZXWD}[a.Size]
		return []part{{l.read(vector, form, source, 0, a.Size)}}, nil
	}
	count := a.Words()
	records := make([]vreg, count)
	for i := range records {
		records[i] = l.read(vector, x86.VMOVUPS, source, i*l.vectorSize, l.vectorSize)
	}
	switch count {
	case 1:
		return []part{{records[0]}}, nil
	case 2:
		pairs = []part{part(records)}
	case 3:
		for w := range count {
			words = append(words, part{l.isa.permute(records, func(i int) int { return 3*i + w })})
		}
		return words, []part{part(l.interleave(words[0][0], words[1][0]))}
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

// reuseLoadedPair serves the Pack of two words that were loaded together.
func (l *lowering) reuseLoadedPair(v *ir.Value) bool {
	if v.Op != ir.Pack {
		return false
	}
	lo, hi := v.Args[0], v.Args[1]
	if lo.Op != ir.Word || hi.Op != ir.Word || lo.Args[0] != hi.Args[0] || lo.Aux%2 != 0 || hi.Aux != lo.Aux+1 {
		return false
	}
	l.forms[v.ID] = l.forms[lo.Args[0].ID].pairs[lo.Aux/2]
	return true
}

// records returns part n of the words to store, laid out as in memory.
func (l *lowering) records(words []*ir.Value, n int) []vreg {
	if len(words) == 2 && words[0].Op == ir.Lo && words[1].Op == ir.Hi && words[0].Args[0] == words[1].Args[0] {
		whole := l.part(words[0].Args[0], n)
		return whole[:]
	}
	vectors := make([]vreg, len(words))
	for i, word := range words {
		vectors[i] = l.part(word, n)[0]
	}
	if len(vectors) == 1 {
		return vectors
	}
	return l.interleave(vectors...)
}

func (l *lowering) store(v *ir.Value, p *partAccess, n int) {
	l.do(func(in []operand) {
		l.eitherWay(p, func(otherwise x86.Label) {
			l.locate(p, x86.RDX, in, otherwise)
			l.isa.storeMasked(x86.At(x86.RDX, 0), in[dataUses:], p.size, in[maskUse], otherwise)
		}, func() {
			l.isa.storeMasked(stagedData, in[dataUses:], p.size, operand{}, 0)
			l.serially(p, in)
		})
	}, slices.Concat(p.uses, l.records(v.Args[2:], n))...)
}

func (l *lowering) atomic(v *ir.Value, p *partAccess, n int) part {
	for i, arg := range v.Args[2:] {
		operand := l.part(arg, n)
		l.stage([...]int{dataOffset, expectedOffset}[i], operand[:width(v.Type)+1])
	}
	l.do(func(in []operand) { l.serially(p, in) }, p.uses...)
	return l.fetchPart(v.Type, 0, func() operand { return stagedData })
}

// repeatBits repeats each bit of RAX that many times.
func (g *generator) repeatBits(times int) {
	pattern := uint64(0)
	for range g.partLanes() {
		pattern = bits.RotateLeft64(pattern, times) | 1
	}
	g.Emit(x86.PDEP, x86.RAX, x86.RAX, g.constant(binary.LittleEndian.AppendUint64(nil, pattern)))
	g.Emit(x86.IMUL, x86.RAX, x86.RAX, x86.Imm(1<<times-1))
}
