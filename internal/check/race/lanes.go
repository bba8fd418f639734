package race

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// laneBatch is the lanes of a request that are being performed together. They lie in one page, or in shared memory.
type laneBatch struct {
	cells        []shadowCell
	origin, host uint64 // of the first cell: as the request gives addresses, and for the host
	storage      uint64 // where its word is read and written, which for mirrored memory is not host

	runs      []laneRun
	unwritten uint64   // a bit for each lane that touches a byte which nothing has written
	before    []uint32 // the words that a write found
}

// laneRun is one lane, or neighbouring lanes that access consecutive whole words.
type laneRun struct {
	lane, count int
	start, end  uint64 // from the origin
}

// split cuts the lanes of a mask into runs, up to the first lane outside a span, and returns those that it took. A lane
// with the same address as the one before it is in no run.
func (l *laneBatch) split(r *wave.Request, mask uint64, within span) uint64 {
	size, addresses, rest := uint64(r.Access.Size), r.Addresses, mask
	l.runs = l.runs[:0]
	for i := 0; rest != 0; {
		if rest&1 == 0 {
			i, rest = i+1, rest>>1
			continue
		}
		first, start := i, addresses[i]
		if start < within.start || start >= within.end || size > within.end-start {
			return mask &^ (allOnes << i)
		}
		end := start + size
		if i, rest = i+1, rest>>1; (start|size)%4 == 0 {
			for rest&1 != 0 && addresses[i] == end && end+size <= within.end {
				i, rest, end = i+1, rest>>1, end+size
			}
		}
		l.runs = append(l.runs, laneRun{first, i - first, start - l.origin, end - l.origin})
		for rest&1 != 0 && addresses[i] == end-size {
			i, rest = i+1, rest>>1
		}
	}
	return mask
}

// performChecked performs the batch, and checks each word that it touches against its shadow cell.
func (w *watcher) performChecked(r *wave.Request) error {
	w.unwritten, w.before = 0, w.before[:0]
	for _, s := range w.runs {
		if !w.allWritten(s) {
			w.findUnwritten(r, s)
		}
		if r.Op != ir.Load {
			w.before = appendWords(w.before, w.words(s))
		}
	}
	if s := &w.runs[0]; r.Op != ir.Atomic && r.Pitch == r.Access.Size && r.Pitch%4 == 0 && r.Mask == s.lanes() {
		r.TransferNeighbours(s.lane, s.count, w.storage+s.start)
	} else if err := w.group.PerformUnwatched(r); err != nil {
		return err
	}
	base := record(w.epoch)<<epochShift | record(w.site.number)<<siteShift
	if w.kind == updates {
		base |= isAtomic
	}
	if r.Op == ir.Load || r.Access.Returns {
		base |= returned
	}
	before := w.before
	for _, s := range w.runs {
		if r.Op == ir.Load {
			w.checkReads(r, s, base)
		} else {
			before = w.checkWrites(r, s, base, before)
		}
	}
	return nil
}

func (s *laneRun) lanes() uint64 { return (1<<s.count - 1) << s.lane }

// words returns the words of memory that a run touches.
func (l *laneBatch) words(s laneRun) []uint32 {
	return mem.Words(l.storage+s.start&^3, (s.end+3)/4-s.start/4)
}

// Kernels and the host order their accesses by means that Go's race detector cannot see.
//
//go:norace
func appendWords(to, words []uint32) []uint32 {
	for _, word := range words { //nolint:staticcheck // Go's race detector would instrument append(to, words...)
		to = append(to, word)
	}
	return to
}

// sameRecord reports whether all words of a run get the same record.
func (l *laneBatch) sameRecord(s laneRun, size uint64) bool {
	return size >= 4 && (size|(l.host+s.start))&(size-1) == 0
}

// recordAt adds the lane and the bytes to base, for one word of a run.
func (l *laneBatch) recordAt(r *wave.Request, s laneRun, base record, at uint64) record {
	lane := uint8(r.FirstLane + s.lane)
	if at != s.start {
		lane += uint8(uint32(at-s.start) / uint32(r.Access.Size))
	}
	return base | bytesOf(at, s.end) | record(lane-laneBias(l.host+at, r.Access.Size))<<laneShift
}

func (w *watcher) checkReads(r *wave.Request, s laneRun, base record) {
	a := r.Access
	if w.sameRecord(s, uint64(a.Size)) && a.Used == 1<<(a.Size/4)-1 {
		w.checkCells(w.cells[s.start/4:s.end/4], w.recordAt(r, s, base, s.start), w.host+s.start)
	} else {
		for at := s.start; at < s.end; at = at&^3 + 4 {
			if a.Used>>(uint32(at-s.start)%uint32(a.Size)/4)&1 != 0 { // Compilers widen loads.
				w.checkCells(w.cells[at/4:][:1], w.recordAt(r, s, base, at), w.host+at)
			}
		}
	}
	w.addToFootprint(r, s.lane, s.start, s.end)
}

// checkWrites takes the run's old words from the front of before, and returns the rest of before.
func (w *watcher) checkWrites(r *wave.Request, s laneRun, base record, before []uint32) []uint32 {
	after, size := w.words(s), uint64(r.Access.Size)
	if w.unwritten&s.lanes() != 0 {
		w.markWritten(s, size, before, after)
	}
	even := w.sameRecord(s, size)
	for at := s.start; at < s.end; {
		word, n := w.recordAt(r, s, base, at), 1
		if even {
			n = len(after)
		}
		n, unchanged := compareWords(before, after[:n], byteMasks[word&byteBits])
		if unchanged {
			word |= silentStore
		}
		w.checkCells(w.cells[at/4:][:n], word, w.host+at)
		at, before, after = at&^3+4*uint64(n), before[n:], after[n:]
	}
	// Between queues even a store that changed nothing can race: with other input, it would.
	w.addToFootprint(r, s.lane, s.start, s.end)
	return before
}

// compareWords returns how many words in a row have changed, or have not.
//
//go:norace
func compareWords(before, after []uint32, mask uint32) (n int, unchanged bool) {
	before, unchanged = before[:len(after)], (before[0]^after[0])&mask == 0
	for n = 1; n < len(after) && (before[n] == after[n]) == unchanged; {
		n++
	}
	return n, unchanged
}

// byteMasks has the bits of a word for each set of its bytes.
var byteMasks = func() (masks [byteBits + 1]uint32) {
	for set := range masks {
		for i := range 4 {
			masks[set] |= uint32(set) >> i & 1 * 0xff << (8 * i)
		}
	}
	return masks
}()

// addToFootprint adds some bytes to the footprint. lane is the one that touched the first of them.
func (w *watcher) addToFootprint(r *wave.Request, lane int, start, end uint64) {
	if w.space != ir.Global || !w.dispatch.enabled.queues {
		return
	}
	host, size := w.host+start, end-start
	if r.Access.Returns {
		w.builder.add(polls, host, size)
	}
	if w.builder.tryAdd(w.kind, host, size) {
		return
	}
	if first := w.builder.add(w.kind, host, size); first != nil {
		first.pc, first.item = r.Access.PC, w.workItem(w.groupNumber, w.index, uint8(r.FirstLane+lane))
	}
}
