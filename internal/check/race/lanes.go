package race

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// lanes are those of a request that are being served. They lie in one page, or in shared memory.
type lanes struct {
	cells        []cell
	origin, host uint64 // of the first cell: as the request gives addresses, and for the host
	storage      uint64 // where its word is read and written, which for mirrored memory is not host

	stretches []stretch
	unwritten uint64   // a bit for each lane that touches a byte which nothing has written
	before    []uint32 // the words that a write found
}

// stretch is one lane, or neighbours whose whole words follow each other.
type stretch struct {
	lane, count int
	start, end  uint64 // from the origin
}

// split cuts some lanes into stretches, up to the first that lies outside a span, and returns those that it took. A
// lane that repeats the one before it is in no stretch.
func (l *lanes) split(r *wave.Request, mask uint64, within span) uint64 {
	size, addresses, rest := uint64(r.Access.Size), r.Addresses, mask
	l.stretches = l.stretches[:0]
	for i := 0; rest != 0; {
		if rest&1 == 0 {
			i, rest = i+1, rest>>1
			continue
		}
		first, start := i, addresses[i]
		if start < within.start || start >= within.end || size > within.end-start {
			return mask &^ (full << i)
		}
		end := start + size
		if i, rest = i+1, rest>>1; (start|size)%4 == 0 {
			for rest&1 != 0 && addresses[i] == end && end+size <= within.end {
				i, rest, end = i+1, rest>>1, end+size
			}
		}
		l.stretches = append(l.stretches, stretch{first, i - first, start - l.origin, end - l.origin})
		for rest&1 != 0 && addresses[i] == end-size {
			i, rest = i+1, rest>>1
		}
	}
	return mask
}

// performChecked serves the lanes, and holds each word that they touch against its cell.
func (w *watcher) performChecked(r *wave.Request) error {
	w.unwritten, w.before = 0, w.before[:0]
	for _, s := range w.stretches {
		if !w.allWritten(s) {
			w.findUnwritten(r, s)
		}
		if r.Op != ir.Load {
			w.before = appendWords(w.before, w.words(s))
		}
	}
	if s := &w.stretches[0]; r.Op != ir.Atomic && r.Pitch == r.Access.Size && r.Pitch%4 == 0 && r.Mask == s.lanes() {
		r.TransferNeighbours(s.lane, s.count, w.storage+s.start)
	} else if err := w.group.PerformUnwatched(r); err != nil {
		return err
	}
	model := record(w.stamp)<<stampShift | record(w.site.number)<<siteShift
	if w.use == updates {
		model |= atomicUse
	}
	if r.Op == ir.Load || r.Access.Returns {
		model |= awaited
	}
	before := w.before
	for _, s := range w.stretches {
		if r.Op == ir.Load {
			w.checkReads(r, s, model)
		} else {
			before = w.checkWrites(r, s, model, before)
		}
	}
	return nil
}

func (s *stretch) lanes() uint64 { return (1<<s.count - 1) << s.lane }

// words returns all that a stretch touches.
func (l *lanes) words(s stretch) []uint32 {
	return mem.Words(l.storage+s.start&^3, (s.end+3)/4-s.start/4)
}

// Kernels and the host order their accesses by means that the race detector cannot see.
//
//go:norace
func appendWords(to, words []uint32) []uint32 {
	for _, word := range words { //nolint:staticcheck // the race detector sees into a copy of the whole
		to = append(to, word)
	}
	return to
}

// even reports whether all words of a stretch get the same record.
func (l *lanes) even(s stretch, size uint64) bool {
	return size >= 4 && (size|(l.host+s.start))&(size-1) == 0
}

// recordAt completes the record for a word of a stretch.
func (l *lanes) recordAt(r *wave.Request, s stretch, model record, at uint64) record {
	lane := uint8(r.FirstLane + s.lane)
	if at != s.start {
		lane += uint8(uint32(at-s.start) / uint32(r.Access.Size))
	}
	return model | bytesOf(at, s.end) | record(lane-laneBias(l.host+at, r.Access.Size))<<laneShift
}

func (w *watcher) checkReads(r *wave.Request, s stretch, model record) {
	a := r.Access
	if w.even(s, uint64(a.Size)) && a.Used == 1<<(a.Size/4)-1 {
		w.checkAlike(w.cells[s.start/4:s.end/4], w.recordAt(r, s, model, s.start), w.host+s.start)
	} else {
		for at := s.start; at < s.end; at = at&^3 + 4 {
			if a.Used>>(uint32(at-s.start)%uint32(a.Size)/4)&1 != 0 { // Compilers widen loads.
				w.checkAlike(w.cells[at/4:][:1], w.recordAt(r, s, model, at), w.host+at)
			}
		}
	}
	w.track(r, s.lane, s.start, s.end)
}

// checkWrites takes the words that the stretch found from before, and returns the rest of that.
func (w *watcher) checkWrites(r *wave.Request, s stretch, model record, before []uint32) []uint32 {
	after, size := w.words(s), uint64(r.Access.Size)
	if w.unwritten&s.lanes() != 0 {
		w.markWritten(s, size, before, after)
	}
	even := w.even(s, size)
	for at := s.start; at < s.end; {
		word, n := w.recordAt(r, s, model, at), 1
		if even {
			n = len(after)
		}
		n, unchanged := compareWords(before, after[:n], byteMasks[word&byteFlags])
		if unchanged {
			word |= silent
		}
		w.checkAlike(w.cells[at/4:][:n], word, w.host+at)
		at, before, after = at&^3+4*uint64(n), before[n:], after[n:]
	}
	w.track(r, s.lane, s.start, s.end) // Between queues a silent store counts too: the next run's input will differ.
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
var byteMasks = func() (masks [byteFlags + 1]uint32) {
	for set := range masks {
		for i := range 4 {
			masks[set] |= uint32(set) >> i & 1 * 0xff << (8 * i)
		}
	}
	return masks
}()

// track adds some bytes to the footprint. The lane has touched the first.
func (w *watcher) track(r *wave.Request, lane int, start, end uint64) {
	if w.space != ir.Global || !w.dispatch.enabled.queues {
		return
	}
	host, size := w.host+start, end-start
	if r.Access.Returns {
		w.tracks.add(polls, host, size)
	}
	if w.tracks.addQuickly(w.use, host, size) {
		return
	}
	if first := w.tracks.add(w.use, host, size); first != nil {
		first.pc, first.item = r.Access.PC, w.workItem(w.groupNumber, w.index, uint8(r.FirstLane+lane))
	}
}
