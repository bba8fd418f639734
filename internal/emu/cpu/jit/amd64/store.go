package amd64

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// records returns part n of the words to store, laid out as in memory.
func (l *lowering) records(words []*ir.Value, n int) []vreg {
	if len(words) == 2 && words[0].Op == ir.Lo && words[1].Op == ir.Hi && words[0].Args[0] == words[1].Args[0] {
		whole := l.part(words[0].Args[0], n)
		return whole[:]
	}
	if len(words) == 4 {
		return l.quadRecords(quad(words), n)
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

// sharedAccess is a part of a load from shared memory, and of a store that puts its result back.
type sharedAccess struct {
	address, mask *ir.Value
	size, part    int
}

// storePart serves a store whose lanes lie in no known pattern, or that a checker sees.
func (l *lowering) storePart(v *ir.Value, p *partAccess, n int) {
	uses := slices.Concat(p.uses, l.records(v.Args[2:], n))
	end, source := len(uses), l.located[sharedAccess{v.Args[0], v.Args[1], p.size, n}]
	if p.space == ir.Shared && source != 0 && p.size <= 8 {
		uses = append(uses, source)
	}
	l.do(func(in []operand) {
		l.inLineOrSerial(p, func(otherwise x86.Label) {
			if len(in) == end {
				l.locate(p, x86.RDX, in, otherwise)
			} else { // The load has tested the same addresses. The staging area lies below shared memory.
				l.move(general, x86.RDX, in[end])
				l.Emit(x86.CMP, x86.RDX, groupRegister)
				l.JumpIf(x86.Below, otherwise)
			}
			l.isa.storeMasked(x86.At(x86.RDX, 0), in[dataUses:end], p.size, in[maskUse], otherwise)
		}, func() {
			l.isa.storeMasked(stagedData, in[dataUses:end], p.size, operand{}, 0)
			l.serially(p, in)
		})
	}, uses...)
}

// storesUnderMask reports whether a store can leave out its inactive lanes by itself. Any other goes through the shadow
// if it has some.
func (l *lowering) storesUnderMask(b *batch) bool {
	m := b.members[0]
	size := int32(m.Access().Size)
	return !m.Args[1].Is(1) && l.strideOf(b.lanes) == size &&
		(l.maskClass == opmask || m.Access().Space == ir.Shared && (size == 4 || size == 8))
}

// storeUnderMask stores part n of such a batch.
func (l *lowering) storeUnderMask(b *batch, pointer vreg, n int) {
	m, at := b.members[0], b.lanes[n*l.partLanes()]
	records, mask, size := l.records(m.Args[2:], n), l.part(m.Args[1], n)[0], m.Access().Size
	if l.maskClass != opmask { // No other thread sees shared memory, so the inactive lanes can store what is there.
		var merged part
		for i := range records {
			merged[i] = l.newReader(pointer, b.span).load(window{at + int32(i*l.vectorSize), int32(l.vectorSize), false})
		}
		merged = l.isa.choose([...]ir.Type{ir.I32, ir.I64}[size/8], mask, part{records[0], records[len(records)-1]}, merged)
		records, mask = merged[:len(records)], 0
	}
	l.do(func(in []operand) {
		l.isa.storeMasked(x86.At(in[0], at), in[2:], size, in[1], 0)
	}, append([]vreg{pointer, mask}, records...)...)
}

func (l *lowering) storeBatch(b *batch) {
	pointer, complete := l.locateBatch(b)
	words, size, lanes := b.members[0].Args[2:], b.members[0].Access().Size, l.partLanes()
	for n := range l.parts {
		at := b.lanes[n*lanes:][:lanes]
		switch {
		case l.storesUnderMask(b):
			l.storeUnderMask(b, pointer, n)
		case size == 16 && l.copies[quad(words)] != nil:
			for i, record := range l.records(words, n) {
				l.scatter(pointer, record, size, func(piece int) int32 { return at[i*lanes/4+piece] })
			}
		case size == 16 && (l.strideOf(at) != 16 || l.mostWindows < 4):
			var columns [4]vreg
			for i, word := range words {
				columns[i] = l.part(word, n)[0]
			}
			for i, row := range l.transpose(columns) {
				l.scatter(pointer, row, size, func(piece int) int32 { return at[4*piece+i] })
			}
		case l.strideOf(at) == int32(size):
			l.do(func(in []operand) {
				l.isa.storeMasked(x86.At(in[0], at[0]), in[1:], size, operand{}, 0)
			}, append([]vreg{pointer}, l.records(words, n)...)...)
		default:
			for i, record := range l.records(words, n) {
				l.scatter(pointer, record, size, func(slot int) int32 { return at[i*lanes/2+slot] })
			}
		}
	}
	complete()
}

// scatter stores each element of a vector at its own offset. One of less than a word is in the low bytes of a word.
func (l *lowering) scatter(pointer, elements vreg, size int, offset func(i int) int32) {
	l.do(func(in []operand) {
		count := 16 / max(size, 4)
		distance := func(i int) int { return int(offset(i) - offset(0)) }
		if size == 16 && follows(l.vectorSize/16, distance, func(i int) int { return 16 * i }) {
			l.move(vector, x86.At(in[0], offset(0)), in[1])
			return
		}
		for n := range l.vectorSize / 16 {
			piece, first, together := in[1].As(16), offset(n*count), size >= 4
			for i := range count {
				together = together && offset(n*count+i) == first+int32(i*size)
			}
			switch {
			case together && n == 0:
				l.Emit(x86.VMOVUPS, x86.At(in[0], first), piece)
				continue
			case together:
				l.Emit(l.extractPiece, x86.At(in[0], first), in[1], x86.Imm(n))
				continue
			case n > 0:
				piece = l.scratch(0).As(16)
				l.Emit(l.extractPiece, piece, in[1], x86.Imm(n))
			}
			for i := range count {
				l.Emit(x86.VPEXTR[size], x86.At(in[0], offset(n*count+i)).As(size), piece, x86.Imm(i*16/count/size))
			}
		}
	}, pointer, elements)
}
