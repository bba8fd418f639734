package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// The instructions that transpose a matrix that lies across lanes and registers.

func transposeEmitters() table {
	return table{
		isa.DsReadB64TrB16: loadingColumns(16),
		isa.DsReadB64TrB8:  loadingColumns(8),
		isa.DsReadB96TrB6:  loadingColumns(6),
		isa.DsReadB64TrB4:  loadingColumns(4),

		isa.GlobalLoadTrB128: loadingTile(16, func(lane int) int { return lane }),
		// Lanes 0 to 3 and 8 to 11 of each 16 load one square, as measured on cards.
		isa.GlobalLoadTrB64: loadingTile(8, func(lane int) int { return lane&^12 | lane&4<<1 | lane&8>>1 }),

		isa.VPermlane16SwapB32: swappingRows(16),
		isa.VPermlane32SwapB32: swappingRows(32),
	}
}

// loadingColumns has each 16 lanes load a matrix of 16 columns, row after row, and gives each lane a column. All lanes
// should be active; one that is not supplies zeros.
func loadingColumns(width uint) emitter {
	const columns = 16
	return func(l *lifter) {
		size := 4 * int(l.in.Dst.Count)
		rows, at := 8*size/int(width), l.locate(0, size)[0]
		// This brings the parts of the rows that have the same columns together, so that squares remain to transpose.
		squares := l.laneTable(func(lane int) int { return lane&^(columns-1) + lane%rows*(columns/rows) + lane%columns/rows })
		words := l.LoadForWave(at.space, size, at.address, at.lanes)
		for i, w := range words {
			words[i] = l.pull(w, squares)
		}
		l.writeWords(l.in.Dst, l.transposed(words, width))
	}
}

// loadingTile has 32 lanes load eight elements each, as four squares, and transposes those. rows gives the lane that
// loads each row of the squares. In a wave of 64, the other lanes load nothing and take the second half of each result.
func loadingTile(width uint, rows func(lane int) int) emitter {
	const loaders = 32
	return func(l *lifter) {
		size, loads := int(width), l.lanesWhere(func(lane int) bool { return lane < loaders })
		at := l.locate(0, size)[0]
		words := l.LoadForWave(at.space, size, at.address, l.and(at.lanes, loads))
		for i, w := range words {
			words[i] = l.pull(w, l.laneTable(func(lane int) int { return rows(lane % loaders) }))
		}
		words = l.transposed(words, width)
		count := int(l.in.Dst.Count)
		for i, second := range words[count:] {
			words[i] = l.choose(loads, words[i], second)
		}
		l.writeWords(l.in.Dst, words[:count])
	}
}

// transposed takes the n elements in the words of each n neighbouring lanes for a square, and transposes it. Each step
// exchanges one bit of an element's index with the same bit of its lane.
func (l *lifter) transposed(words []value, width uint) []value {
	for step := 1; step < 32*len(words)/int(width); step *= 2 {
		others, next := make([]value, len(words)), make([]value, len(words))
		for i, w := range words {
			others[i] = l.Op(ir.Shuffle, w, l.laneTable(func(lane int) int { return lane ^ step }))
		}
		distance := step * int(width)
		for i, w := range words {
			var upper uint32 // the bits of the elements whose index has the step's bit
			for bit := range 32 {
				upper |= uint32((32*i+bit)/distance%2) << bit
			}
			next[i] = l.choose(l.lanesWhere(func(lane int) bool { return lane&step != 0 }),
				l.or(l.Imm(ir.And, w, uint64(upper)), l.bitsAt(others, 32*i+distance, ^upper)),
				l.or(l.Imm(ir.And, w, uint64(^upper)), l.bitsAt(others, 32*i-distance, upper)))
		}
		words = next
	}
	return words
}

// bitsAt returns some of the 32 bits that start anywhere in, or before, a run of words.
func (l *lifter) bitsAt(words []value, low int, mask uint32) value {
	result := l.I32(0)
	for i, w := range words {
		switch offset := 32*i - low; {
		case offset >= 0 && mask>>offset != 0:
			result = l.or(result, l.shl(w, uint(offset)))
		case offset < 0 && mask<<-offset != 0:
			result = l.or(result, l.shr(w, uint(-offset)))
		}
	}
	return l.Imm(ir.And, result, uint64(mask))
}

// swappingRows exchanges the odd runs of that many lanes in the destination with the even ones in the source.
func swappingRows(run int) emitter {
	return func(l *lifter) {
		in := &l.in
		odd := l.lanesWhere(func(lane int) bool { return lane&run != 0 })
		offered := l.choose(odd, l.word(in.Dst, 0), l.word(in.Src[0], 0))
		from := l.laneTable(func(lane int) int { return lane ^ run })
		received := l.fetch(offered, from, l.Bool(true), in.OpSel&1 != 0, in.OpSel&2 != 0)
		lanes := l.writtenLanes()
		l.written = l.and(lanes, odd)
		l.write(received)
		l.written = l.and(lanes, l.Not(odd))
		l.writeWords(in.Src[0], []value{received})
	}
}
