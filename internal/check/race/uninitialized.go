package race

import (
	"encoding/binary"
	"math/bits"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// allWritten is the fast path for a run of initialized bytes. It may return false for one that is.
func (w *watcher) allWritten(s laneRun) bool {
	if w.space == ir.Global {
		return !w.buffer.tracked() || w.buffer.allWritten(w.host+s.start, s.end-s.start)
	}
	const eightWhole = 0x0101010101010101 * uint64(byteBits)
	words := w.sharedWritten[s.start/4 : (s.end+3)/4]
	for len(words) >= 8 && binary.LittleEndian.Uint64(words) == eightWhole {
		words = words[8:]
	}
	for len(words) > 0 && words[0] == uint8(byteBits) {
		words = words[1:]
	}
	return len(words) == 0
}

func (w *watcher) findUnwritten(r *wave.Request, s laneRun) {
	size := uint64(r.Access.Size)
	for i, at := s.lane, s.start; at < s.end; i, at = i+1, at+size {
		if missing := w.missing(at, size); missing != 0 {
			if w.unwritten |= 1 << i; r.Op != ir.Store {
				w.checkInitialized(r, i, missing, w.host+at)
			}
		}
	}
}

// missing returns a bit for each byte of a lane's access that nothing has written.
func (w *watcher) missing(offset, size uint64) uint64 {
	if w.space == ir.Global {
		return w.buffer.unwritten(w.host+offset, size)
	}
	var written uint64
	for i, bytes := range w.sharedWritten[offset/4 : (offset+size+3)/4] {
		written |= uint64(bytes) << (4 * i)
	}
	return ^(written >> (offset % 4)) & (1<<size - 1)
}

// markWritten marks a run's bytes as initialized. It also makes before differ from after for each lane that found
// uninitialized bytes, since a first write is never a silent store.
//
//go:norace
func (w *watcher) markWritten(s laneRun, size uint64, before, after []uint32) {
	if w.space == ir.Global {
		w.buffer.markWritten(w.host+s.start, s.end-s.start)
	}
	for lanes := w.unwritten & s.lanes() >> s.lane; lanes != 0; lanes &= lanes - 1 {
		start := s.start + size*uint64(bits.TrailingZeros64(lanes))
		for at := start; at < start+size; at = at&^3 + 4 {
			if before[at/4-s.start/4] = ^after[at/4-s.start/4]; w.space == ir.Global {
				continue
			}
			if w.sharedWritten[at/4] == 0 {
				w.cells[at/4].write &^= usedAsFlag // by an earlier group
			}
			w.sharedWritten[at/4] |= uint8(bytesOf(at, start+size))
		}
	}
}

// checkInitialized reports a lane that reads uninitialized bytes. Compilers widen loads and copy padding, so to avoid
// false positives a load must either compute with a whole word of such bytes, or read nothing else.
func (w *watcher) checkInitialized(r *wave.Request, i int, missing, host uint64) {
	a, d := r.Access, w.dispatch
	if !d.enabled.uninitialized || d.copies || a.ForWave || a.Atomic == ir.AtomicSwap && !a.Returns {
		return
	}
	var absent uint16
	for word := range a.Words() {
		if all := uint64(1)<<min(a.Size, 4) - 1; missing>>(4*word)&all == all {
			absent |= 1 << word
		}
	}
	uninitialized := absent & a.Needed
	if r.Op == ir.Atomic || a.Used&^absent == 0 && a.Used != 0 {
		uninitialized = absent
	}
	number := w.site.number
	if uninitialized == 0 || w.reported[sitePair{number}] {
		return
	}
	if size := uint64(a.Size); w.space == ir.Global { // The host may have come to the page after the dispatch did.
		if w.buffer.noteHostAccesses(host, size); w.buffer.unwritten(host, size) == 0 {
			return
		}
	}
	w.reported[sitePair{number}] = true
	d.sink.Report(report.Report{
		Kind:    report.Uninitialized,
		Message: "nothing has written " + w.describe(host+4*uint64(bits.TrailingZeros16(uninitialized))),
		Sides:   []report.Side{d.side(number, w.workItem(w.groupNumber, w.index, uint8(r.FirstLane+i)))},
		Fix:     fixUninitialized,
	})
}
