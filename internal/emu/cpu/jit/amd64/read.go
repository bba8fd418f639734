package amd64

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// reader turns records at known offsets from a pointer into vectors of their words. It reads nothing outside its span,
// and gets all of a lane's record from one instruction unless that may be read again.
type reader struct {
	*lowering
	source  vreg
	span    int32
	loads   map[window]vreg
	fields  map[request]part
	columns map[request][]part
}

// places are the offsets of the records of a part's lanes.
type places [16]int32

// request is a word or a pair of words of each lane's record.
type request struct {
	at         places
	size, from int32 // of a record, and where in it to start
	t          ir.Type
	rereadable bool
	chunk      int32 // how far into 16 bytes that are worth reading whole each record starts; -1 if there are none
}

// window is bytes that one instruction loads, or the element that it repeats.
type window struct {
	start, size int32
	repeated    bool
}

func (l *lowering) newReader(source vreg, span int32) *reader {
	return &reader{l, source, span, map[window]vreg{}, map[request]part{}, map[request][]part{}}
}

func (r *reader) read(c class, form *x86.Form, offset, size int32) vreg {
	return r.define(c, func(d operand, in []operand) {
		switch {
		case c == general:
			d = d.As(max(int(size), 4))
		case form == x86.VMOVUPS:
			d = d.As(int(size))
		}
		r.Emit(form, d, x86.At(in[0], offset).As(int(size)))
	}, r.source).Def
}

func (r *reader) scalarAt(offset, size int32) vreg {
	return r.read(general, [...]*x86.Form{1: x86.MOVZXB, 2: x86.MOVZXW, 4: x86.MOV, 8: x86.MOV}[size], offset, size)
}

func (r *reader) load(w window) vreg {
	if r.loads[w] == 0 {
		form := x86.VMOVUPS
		if w.size <= 8 {
			form = broadcasts[w.size/8]
		}
		r.loads[w] = r.read(vector, form, w.start, w.size)
	}
	return r.loads[w]
}

// field returns what is asked for. Parts whose records lie in the same places get the same registers.
func (r *reader) field(q request) part {
	if r.fields[q][0] == 0 {
		r.fields[q] = r.plan(q)
	}
	return r.fields[q]
}

func (r *reader) plan(q request) part {
	at := q.at[:r.partLanes()]
	switch stride := r.strideOf(at); {
	case q.size < 4 && stride == q.size:
		return part{r.read(vector, [...]*x86.Form{1: x86.VPMOVZXBD, 2: x86.VPMOVZXWD}[q.size], at[0], q.size)}
	case q.size < 4 && stride == 0:
		return r.splat(ir.I32, r.scalarAt(at[0], q.size))
	}
	windows := r.cover(q)
	switch many := len(windows) > r.mostWindows; {
	case many && q.chunk >= 0:
		return r.transposed(q)
	case q.t == ir.I32 && q.size%8 == 0 && len(windows) > 2:
		pair := q
		pair.t, pair.from = ir.I64, q.from&^4
		return r.halves(r.field(pair), int(q.from/4%2))
	case len(windows) > (r.mostWindows+1)<<width(q.t) && (q.rereadable || q.size <= 4<<width(q.t)):
		return r.oneByOne(q)
	}
	return r.pick(q, windows)
}

// cover returns few windows that between them hold the records.
func (r *reader) cover(q request) (windows []window) {
	for _, offset := range slices.Sorted(slices.Values(q.at[:r.partLanes()])) {
		if slices.ContainsFunc(windows, func(w window) bool { return w.holds(offset, q.size) }) {
			continue
		}
		for size := int32(r.vectorSize); ; size /= 2 {
			w := window{start: offset, size: size}
			if excess := offset + size - r.span; excess > 0 && q.size < 4 {
				w.start -= excess
			} else if excess > 0 {
				w.start -= (excess + 3) &^ 3
			}
			if w.start >= 0 && w.holds(offset, q.size) {
				windows = append(windows, w)
				break
			}
			if size == 4 {
				panic("BUG: no window for a record")
			}
		}
	}
	return windows
}

// holds reports whether a record is inside, and no word of it lies across two of the window's.
func (w window) holds(offset, size int32) bool {
	at := offset - w.start
	return at >= 0 && at+size <= w.size && at%4+min(size, 4) <= 4
}

// pick takes the fields out of windows.
func (r *reader) pick(q request, windows []window) (result part) {
	lanes, words := r.partLanes(), 1<<width(q.t)
	var holder [len(places{})]int
	for lane := range lanes {
		holder[lane] = slices.IndexFunc(windows, func(w window) bool { return w.holds(q.at[lane], q.size) })
	}
	sources := make([]vreg, len(windows))
	for n := range windows {
		first, alone := slices.Index(holder[:lanes], n), q.size >= 4 && (q.rereadable || q.size == int32(4*words))
		for lane := range lanes {
			alone = alone && (holder[lane] != n || q.at[lane] == q.at[first])
		}
		if alone {
			windows[n] = window{q.at[first] + q.from, int32(4 * words), true}
		}
		sources[n] = r.load(windows[n])
	}
	within := func(lane int) int { return int(q.at[lane] + q.from - windows[holder[lane]].start) }
	for half := range words {
		result[half] = r.isa.permute(sources, func(i int) int {
			lane := (half*lanes + i) / words
			if windows[holder[lane]].repeated {
				return holder[lane]*lanes + i
			}
			return holder[lane]*lanes + within(lane)/4 + i%words
		})
	}
	if q.size < 4 {
		down := r.partLiteral(ir.I32, func(lane int) uint64 { return uint64(within(lane) % 4 * 8) })
		if down != r.repeated(ir.I32, 0) {
			result = r.each(ir.Shr, ir.I32, result, down)
		}
		result[0] = r.withConstant(ir.And, ir.I32, result[0], 1<<(8*q.size)-1)
	}
	return result
}

// oneByOne inserts each lane's field by itself.
func (r *reader) oneByOne(q request) (result part) {
	slot := 4 << width(q.t)
	for half := range width(q.t) + 1 {
		first := half * r.partLanes() / 2
		result[half] = r.inserted(min(int(q.size), slot), slot, func(i int) int32 { return q.at[first+i] + q.from })
	}
	return result
}

func (r *reader) inserted(size, slot int, offset func(i int) int32) vreg {
	return r.define(vector, func(d operand, in []operand) {
		r.assemble(d, size, slot, r.vectorSize/slot, func(i int) operand { return x86.At(in[0], offset(i)) })
	}, r.source).Def
}

// assemble fills count slots of a vector with elements from memory, zero-extended. It overwrites scratch vector 0.
func (g *generator) assemble(d operand, size, slot, count int, element func(i int) operand) {
	for i := range count {
		from, piece, position := element(i).As(size), d.As(16), i*slot%16/size
		if i*slot >= 16 {
			piece = g.scratch(0).As(16)
		}
		switch {
		case size == 16 && i > 0:
			piece = from
		case size == 16:
			g.Emit(x86.VMOVUPS, piece, from)
		case position == 0 && size >= 4:
			g.Emit(broadcasts[size/8], piece, from)
		default:
			if position == 0 {
				g.Emit(x86.VXOR[0], piece, piece, piece)
			}
			g.Emit(x86.VPINSR[size], piece, piece, from, x86.Imm(position))
		}
		if end := (i + 1) * slot; end > 16 && end%16 == 0 {
			g.Emit(g.insertPiece, d, d, piece, x86.Imm(end/16-1))
		}
	}
}

// transposed reads 16 bytes for each lane, which serves the fields beside this one too.
func (r *reader) transposed(q request) part {
	key := request{at: q.at, t: q.t}
	for lane := range r.partLanes() {
		key.at[lane] -= q.chunk
	}
	row := func(first, step int) vreg {
		return r.inserted(16, 16, func(piece int) int32 { return key.at[first+piece*step] })
	}
	if r.columns[key] == nil && q.t == ir.I32 {
		rows := [4]vreg{row(0, 4), row(1, 4), row(2, 4), row(3, 4)}
		words := r.transpose(rows)
		r.columns[key], r.transposes[words] = []part{{words[0]}, {words[1]}, {words[2]}, {words[3]}}, rows
	} else if r.columns[key] == nil {
		r.columns[key] = make([]part, 2)
		for half := range 2 {
			even, odd := row(half*r.partLanes()/2, 2), row(half*r.partLanes()/2+1, 2)
			r.columns[key][0][half], r.columns[key][1][half] = r.unpack(ir.I64, even, odd)
		}
	}
	return r.columns[key][(q.chunk+q.from)/4>>width(q.t)]
}

// unpack interleaves the low and the high halves of each 16 bytes.
func (l *lowering) unpack(t ir.Type, x, y vreg) (low, high vreg) {
	return l.binary(x86.VPUNPCKL[width(t)], false, x, y), l.binary(x86.VPUNPCKH[width(t)], false, x, y)
}

// transpose treats the 16 bytes at each position in four vectors as a matrix of words.
func (l *lowering) transpose(rows [4]vreg) (columns [4]vreg) {
	if known, ok := l.transposes[rows]; ok {
		return known
	}
	upperLow, upperHigh := l.unpack(ir.I32, rows[0], rows[1])
	lowerLow, lowerHigh := l.unpack(ir.I32, rows[2], rows[3])
	columns[0], columns[1] = l.unpack(ir.I64, upperLow, lowerLow)
	columns[2], columns[3] = l.unpack(ir.I64, upperHigh, lowerHigh)
	return columns
}
