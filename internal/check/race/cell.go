package race

import (
	"math/bits"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// cell is what is remembered of a word: its last write, and two of the reads since.
type cell struct{ write, read, otherRead record }

// record is one lane's access to some bytes of a word. From the top it holds a stamp, a site, a lane and flags.
type record uint64

const (
	laneShift, siteShift, stampShift = 8, 16, 32

	byteFlags record = 15
	atomicUse record = 1 << 4 // it is an update
	awaited   record = 1 << 5 // the wave had its answer before it went on, so it needs no release
	silent    record = 1 << 6 // the write left the bytes as they were
	polled    record = 1 << 7 // somebody uses the word as a flag, so a plain store may be an atomic one
	allFlags  record = 1<<laneShift - 1
)

// stamp says when the access was made, and by which wave. It is 0 for none.
func (r record) stamp() uint32 { return uint32(r >> stampShift) }

// site is an index of dispatch.sites.
func (r record) site() uint16 { return uint16(r >> siteShift) }

// A record's lane is counted from its address, so that the lanes of a contiguous access all leave the same record.
func laneBias(host uint64, size int) uint8 { return uint8(host >> (bits.Len(uint(size)|1) - 1)) }

func (r record) lane(host uint64, size int) uint8 { return uint8(r>>laneShift) + laneBias(host, size) }

func (r record) overlaps(other record) bool   { return r&other&byteFlags != 0 }
func (r record) sameAccess(other record) bool { return r>>siteShift == other>>siteShift }

func (r record) withFlags(flags record) record { return r&^allFlags | flags&allFlags }

// bytesOf returns the flags for those from an offset up to the end of its word, or up to another offset.
func bytesOf(at, end uint64) record { return (1<<min(end-at&^3, 4) - 1) &^ (1<<(at%4) - 1) }

// memo is the latest check. Neighbouring words tend to have the same history, which need not be checked again.
type memo struct {
	record   record // 0 for none
	was, now cell
}

// checkAlike holds one record against the cells of some words, and notes it there.
func (w *watcher) checkAlike(cells []cell, r record, host uint64) {
	m, done := &w.memo, 0
	if m.record == r {
		done = replace(cells, m.was, m.now)
	}
	for done < len(cells) {
		was := cells[done]
		now := w.check(was, r, host+4*uint64(done))
		m.record, m.was, m.now = r, was, now
		done += replace(cells[done:], was, now)
	}
}

// replace returns how many cells in a row were as expected.
func replace(cells []cell, was, now cell) int {
	for i := range cells {
		c := &cells[i]
		if (c.write^was.write)|(c.read^was.read)|(c.otherRead^was.otherRead) != 0 {
			return i
		}
		*c = now
	}
	return len(cells)
}

// check holds an access against a cell, and returns the cell with the access noted.
func (w *watcher) check(c cell, r record, host uint64) cell {
	switch w.use {
	case reads:
		if c.write.overlaps(r) && c.write&silent == 0 && !w.follows(c.write) {
			w.race(c.write, r, host)
		}
		return w.noteRead(c, r)
	case polls:
		c.write |= polled
		w.hear(c.write)
		return c
	default:
		return w.checkWrite(c, r, host)
	}
}

// noteRead keeps a read that the current one does not follow, since a later write may follow only this one.
func (w *watcher) noteRead(c cell, r record) cell {
	switch {
	case c.read.sameAccess(r):
		c.read |= r & allFlags
	case c.read.stamp() == 0 || c.read&byteFlags&^r == 0 && w.follows(c.read):
		c.read = r
	case c.otherRead.sameAccess(r):
		c.otherRead |= r & allFlags
	default:
		c.otherRead = r
	}
	return c
}

// overwrite returns what is left of a read after a write.
func (w *watcher) overwrite(read, r record, host uint64) record {
	if !read.overlaps(r) {
		return read
	}
	if r&atomicUse != 0 && w.justDid(read) {
		w.notePeek(read.site())
	}
	if r&silent != 0 {
		return read
	}
	if !w.follows(read) {
		w.race(read, r, host)
	}
	return read &^ (r & byteFlags)
}

func (w *watcher) checkWrite(c cell, r record, host uint64) cell {
	old := c.write
	unordered := old.overlaps(r) && !w.follows(old)
	if unordered && r&silent == 0 && !w.mayMix(old, r) {
		w.race(old, r, host)
	}
	if (c.read | c.otherRead).overlaps(r) {
		c.read, c.otherRead = w.overwrite(c.read, r, host), w.overwrite(c.otherRead, r, host)
	}
	if r |= old & polled; w.access.Returns {
		if w.hear(old); r&silent != 0 || w.exchanges() {
			r |= polled
		}
	}
	switch {
	case r&silent != 0 && old.overlaps(r) && (!unordered || w.use == updates):
		c.write |= r & polled // The write that gave the word its value stays.
	case old.sameAccess(r):
		c.write = old.withFlags((old|r)&^silent | old&r&silent)
	case old&r&atomicUse != 0 && !w.later(r, old):
		// Whoever reads the word must come after all of a chain of atomics, so the latest stays.
		c.write = old&^silent | r&polled
	default:
		c.write = r
	}
	return c
}

// mayMix reports whether two writes are meant to be unordered. On most targets an atomic store looks like any other.
func (w *watcher) mayMix(old, r record) bool {
	return old&r&atomicUse != 0 || old&polled != 0 || w.access.Returns && w.exchanges()
}

func (w *watcher) exchanges() bool {
	return w.access.Atomic == ir.AtomicSwap || w.access.Atomic == ir.AtomicCompareSwap
}

// later reports whether a record vouches for at least as much as another.
func (w *watcher) later(r, other record) bool {
	return w.space == ir.Shared || w.history.segment(r.stamp()).start >= w.history.segment(other.stamp()).start
}
