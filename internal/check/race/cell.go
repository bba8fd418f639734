package race

import (
	"math/bits"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// shadowCell is the shadow of one 4-byte word: its last write, and two of the reads since.
type shadowCell struct{ write, read, otherRead record }

// record is one lane's access to some bytes of a word. From the top bit down it holds an epoch, a site, a lane and
// flags.
type record uint64

const (
	laneShift, siteShift, epochShift = 8, 16, 32

	byteBits    record = 15     // which bytes of the word were accessed
	isAtomic    record = 1 << 4 // its accessKind is updates
	returned    record = 1 << 5 // it returned a value, so it was complete without a release
	silentStore record = 1 << 6 // the write left the bytes as they were
	usedAsFlag  record = 1 << 7 // somebody uses the word as a flag, so a plain store may be an atomic one
	allFlags    record = 1<<laneShift - 1
)

// epoch says which wave made the access, and when: a segment's number for global memory, or sharedEpoch. It is 0 in an
// empty record.
func (r record) epoch() uint32 { return uint32(r >> epochShift) }

// site is an index of dispatch.sites.
func (r record) site() uint16 { return uint16(r >> siteShift) }

// laneBias is subtracted from the lane in a record, so that the lanes of a contiguous access all leave the same record.
func laneBias(host uint64, size int) uint8 { return uint8(host >> (bits.Len(uint(size)|1) - 1)) }

func (r record) lane(host uint64, size int) uint8 { return uint8(r>>laneShift) + laneBias(host, size) }

func (r record) overlaps(other record) bool   { return r&other&byteBits != 0 }
func (r record) sameAccess(other record) bool { return r>>siteShift == other>>siteShift }

func (r record) withFlags(flags record) record { return r&^allFlags | flags&allFlags }

// bytesOf returns the byteBits of the bytes from offset at up to end, or to the end of at's word if that comes first.
func bytesOf(at, end uint64) record { return (1<<min(end-at&^3, 4) - 1) &^ (1<<(at%4) - 1) }

// checkCache is the latest check and its result. Neighbouring words tend to have equal cells, which need only one
// check.
type checkCache struct {
	record   record // 0 for none
	was, now shadowCell
}

// checkCells checks one access against the cells of consecutive words, and records it in them.
func (w *watcher) checkCells(cells []shadowCell, r record, host uint64) {
	m, done := &w.cache, 0
	if m.record == r {
		done = replaceEqual(cells, m.was, m.now)
	}
	for done < len(cells) {
		was := cells[done]
		now := w.check(was, r, host+4*uint64(done))
		m.record, m.was, m.now = r, was, now
		done += replaceEqual(cells[done:], was, now)
	}
}

// replaceEqual sets the leading cells that equal was to now, and returns how many there were.
func replaceEqual(cells []shadowCell, was, now shadowCell) int {
	for i := range cells {
		c := &cells[i]
		if (c.write^was.write)|(c.read^was.read)|(c.otherRead^was.otherRead) != 0 {
			return i
		}
		*c = now
	}
	return len(cells)
}

// check reports the races of an access with those in a cell, and returns the cell with the access recorded.
func (w *watcher) check(c shadowCell, r record, host uint64) shadowCell {
	switch w.kind {
	case reads:
		if c.write.overlaps(r) && c.write&silentStore == 0 && !w.happensAfter(c.write) {
			w.reportRace(c.write, r, host)
		}
		return w.noteRead(c, r)
	case polls:
		c.write |= usedAsFlag
		w.acquire(c.write)
		return c
	default:
		return w.checkWrite(c, r, host)
	}
}

// noteRead records a read. It keeps an earlier read that is concurrent with it, since a later write may race with only
// that one.
func (w *watcher) noteRead(c shadowCell, r record) shadowCell {
	switch {
	case c.read.sameAccess(r):
		c.read |= r & allFlags
	case c.read.epoch() == 0 || c.read&byteBits&^r == 0 && w.happensAfter(c.read):
		c.read = r
	case c.otherRead.sameAccess(r):
		c.otherRead |= r & allFlags
	default:
		c.otherRead = r
	}
	return c
}

// overwrite checks a write r against an earlier read, and returns the read without the bytes that were overwritten.
func (w *watcher) overwrite(read, r record, host uint64) record {
	if !read.overlaps(r) {
		return read
	}
	if r&isAtomic != 0 && w.ownSinceBarrier(read) {
		w.noteOptimisticLoad(read.site())
	}
	if r&silentStore != 0 {
		return read
	}
	if !w.happensAfter(read) {
		w.reportRace(read, r, host)
	}
	return read &^ (r & byteBits)
}

func (w *watcher) checkWrite(c shadowCell, r record, host uint64) shadowCell {
	old := c.write
	unordered := old.overlaps(r) && !w.happensAfter(old)
	if unordered && r&silentStore == 0 && !w.benignWriteRace(old, r) {
		w.reportRace(old, r, host)
	}
	if (c.read | c.otherRead).overlaps(r) {
		c.read, c.otherRead = w.overwrite(c.read, r, host), w.overwrite(c.otherRead, r, host)
	}
	if r |= old & usedAsFlag; w.access.Returns {
		if w.acquire(old); r&silentStore != 0 || w.exchanges() {
			r |= usedAsFlag
		}
	}
	switch {
	case r&silentStore != 0 && old.overlaps(r) && (!unordered || w.kind == updates):
		c.write |= r & usedAsFlag // The write that gave the word its value stays.
	case old.sameAccess(r):
		c.write = old.withFlags((old|r)&^silentStore | old&r&silentStore)
	case old&r&isAtomic != 0 && !w.notBefore(r, old):
		// A reader of the word must come after all of a sequence of atomics, so the latest of them stays.
		c.write = old&^silentStore | r&usedAsFlag
	default:
		c.write = r
	}
	return c
}

// benignWriteRace reports whether two writes are meant to be unordered. On most targets an atomic store looks like any
// other, so a store to a flag is assumed to be one.
func (w *watcher) benignWriteRace(old, r record) bool {
	return old&r&isAtomic != 0 || old&usedAsFlag != 0 || w.access.Returns && w.exchanges()
}

func (w *watcher) exchanges() bool {
	return w.access.Atomic == ir.AtomicSwap || w.access.Atomic == ir.AtomicCompareSwap
}

// notBefore reports whether r's segment began no earlier than other's, so that acquiring r orders at least as much.
func (w *watcher) notBefore(r, other record) bool {
	return w.space == ir.Shared || w.shadow.segment(r.epoch()).start >= w.shadow.segment(other.epoch()).start
}
