package race

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// use is a way of touching memory.
type use uint8

const (
	reads   use = iota
	writes      // by plain stores
	updates     // by atomics, and by stores that are known to be atomic or volatile
	polls       // by loads that may be meant to see another's store, and by atomics whose result is used
	uses
)

func useOf(op ir.Op, a *ir.Access) use {
	switch {
	case op == ir.Load && a.Polls:
		return polls
	case op == ir.Load:
		return reads
	case op == ir.Atomic || a.Coherent():
		return updates
	}
	return writes
}

// footprint is all the bytes that an operation touched, and what it did to talk to others while it ran.
type footprint struct {
	touched [uses]ranges
	samples []sample

	marks                  ir.Marks
	signalsHost, hearsHost bool
}

// sample is one of the accesses behind a footprint.
type sample struct {
	use         use
	address, pc uint64
	item        *workItem // nil if the access was only logged
}

type workItem struct{ group, id [3]uint32 }

func copyFootprint(w *soft.Work) (f footprint) {
	const flagSize = 64
	var to, from []span
	for dst, src := range w.Copy.Runs {
		to, from = append(to, span{dst, dst + w.Copy.Width}), append(from, span{src, src + w.Copy.Width})
	}
	if f.touched[writes] = normalised(to); w.Kind == soft.CopyWork {
		f.touched[reads] = normalised(from)
	}
	if w.Copy.Bytes() <= flagSize { // It may be what a kernel is waiting for.
		f.marks = ir.Released
	}
	return f
}

// A tile is smaller than the gap between two allocations, so that each of those has a sample.
const (
	tileShift = 15
	tileSize  = 1 << tileShift
)

// tile has a bit for each byte of some memory.
type tile struct {
	sample
	bits [tileSize / 64]uint64
}

var spareTiles = sync.Pool{New: func() any { return new(tile) }}

// tracks is one worker's part of a footprint, while it grows.
type tracks struct {
	tiles  map[uint64]*tile // by key
	recent [1024]struct {
		key  uint64
		tile *tile
	}
}

// tileKey is never zero.
func tileKey(u use, address uint64) uint64 { return (address>>tileShift+1)*uint64(uses) + uint64(u) }

func recentSlot(u use, address uint64) uint64 { return (address>>tileShift + 337*uint64(u)) % 1024 }

// tileAt returns the tile for an address, and whether it is new.
func (t *tracks) tileAt(u use, address uint64) (*tile, bool) {
	if slot := &t.recent[recentSlot(u, address)]; slot.key == tileKey(u, address) {
		return slot.tile, false
	}
	return t.findTile(u, address)
}

func (t *tracks) findTile(u use, address uint64) (found *tile, fresh bool) {
	key := tileKey(u, address)
	if found = t.tiles[key]; found == nil {
		found, _ = spareTiles.Get().(*tile)
		found.sample, fresh = sample{use: u, address: address}, true
		if t.tiles == nil {
			t.tiles = map[uint64]*tile{}
		}
		t.tiles[key] = found
	}
	slot := &t.recent[recentSlot(u, address)]
	slot.key, slot.tile = key, found
	return found, fresh
}

// addQuickly is add for a few bytes in the middle of a recent tile. It fails for any others.
func (t *tracks) addQuickly(u use, address, size uint64) bool {
	slot, word := &t.recent[recentSlot(u, address)], address%tileSize/64
	if slot.key != tileKey(u, address) || size > 64 || word == tileSize/64-1 {
		return false
	}
	ones, bits := full>>(-size%64), &slot.tile.bits
	bits[word] |= ones << (address % 64)
	bits[word+1] |= ones >> 1 >> (^address % 64)
	return true
}

// addEachQuickly is addQuickly for the lanes in a mask. It returns those from the first that it fails for.
func (t *tracks) addEachQuickly(u use, addresses []uint64, mask, size uint64) uint64 {
	for ones := full >> (-size % 64); mask != 0; mask &= mask - 1 {
		address := addresses[bits.TrailingZeros64(mask)]
		slot := &t.recent[recentSlot(u, address)]
		if slot.key != tileKey(u, address) || address%64+size > 64 {
			break
		}
		slot.tile.bits[address%tileSize/64] |= ones << (address % 64)
	}
	return mask
}

// add notes some bytes. It returns the sample to fill in, if they are the first of their tile.
func (t *tracks) add(u use, address, size uint64) (first *sample) {
	for size > 0 {
		tile, fresh := t.tileAt(u, address)
		if fresh && first == nil {
			first = &tile.sample
		}
		offset := address % tileSize
		n := min(size, tileSize-offset)
		tile.set(offset, n)
		address, size = address+n, size-n
	}
	return first
}

const full = ^uint64(0)

func (t *tile) set(offset, n uint64) {
	first, last := offset/64, (offset+n-1)/64
	head, tail := full<<(offset%64), full>>(63-(offset+n-1)%64)
	if first == last {
		t.bits[first] |= head & tail
		return
	}
	t.bits[first] |= head
	t.bits[last] |= tail
	for i := first + 1; i < last; i++ {
		t.bits[i] = full
	}
}

// merge moves another worker's tiles here.
func (t *tracks) merge(other *tracks) {
	for key, from := range other.tiles {
		other.recent[recentSlot(from.use, from.address)].key = 0
		to := t.tiles[key]
		if to == nil {
			t.tiles[key] = from
			continue
		}
		for i, word := range &from.bits {
			to.bits[i] |= word
		}
		from.recycle()
	}
	clear(other.tiles)
}

func (t *tile) recycle() {
	clear(t.bits[:])
	spareTiles.Put(t)
}

// maxSamples bounds those that a footprint keeps.
const maxSamples = 256

// finish turns the tiles into a footprint.
func (t *tracks) finish() (f footprint) {
	keys := make([]uint64, 0, len(t.tiles))
	for key := range t.tiles {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		tile := t.tiles[key]
		r := f.touched[tile.use]
		adjoins := len(r) > 0 && r[len(r)-1].end+tileSize > tile.address
		if tile.pc != 0 && (!adjoins || len(f.samples) < maxSamples/2) && len(f.samples) < maxSamples {
			f.samples = append(f.samples, tile.sample)
		}
		f.touched[tile.use] = tile.appendTo(r)
		tile.recycle()
	}
	clear(t.tiles)
	return f
}

func (t *tile) appendTo(r ranges) ranges {
	for rest := t.bits[:]; len(rest) > 0; {
		base, word, alike := t.address&^(tileSize-1)+tileSize-64*uint64(len(rest)), rest[0], 1
		for word+1 <= 1 && alike < len(rest) && rest[alike] == word { // empty or full
			alike++
		}
		if rest = rest[alike:]; word == full {
			r = r.followedBy(span{base, base + 64*uint64(alike)})
			continue
		}
		for word != 0 {
			start := bits.TrailingZeros64(word)
			end := start + bits.TrailingZeros64(^(word >> start))
			r, word = r.followedBy(span{base + uint64(start), base + uint64(end)}), word&(full<<end)
		}
	}
	return r
}
