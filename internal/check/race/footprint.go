package race

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// accessKind classifies accesses by what they can race with.
type accessKind uint8

const (
	reads   accessKind = iota
	writes             // by plain stores
	updates            // by atomics, and by stores that are known to be atomic or volatile
	polls              // by loads that may be meant to see another's store, and by atomics whose result is used
	accessKinds
)

func kindOf(op ir.Op, a *ir.Access) accessKind {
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

// footprint is all the bytes that an operation touched, and how it may have synchronized with others while it ran.
type footprint struct {
	touched [accessKinds]ranges
	samples []sample

	syncs                   ir.Syncs
	notifiesHost, pollsHost bool
}

// sample is one of the accesses behind a footprint, kept so that a report can name an instruction.
type sample struct {
	kind        accessKind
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
	if f.touched[writes] = normalize(to); w.Kind == soft.CopyWork {
		f.touched[reads] = normalize(from)
	}
	if w.Copy.Bytes() <= flagSize { // It may be what a kernel is waiting for.
		f.syncs = ir.Released
	}
	return f
}

// A tile is smaller than the gap between two allocations, so it never spans both, and each allocation gets a sample.
const (
	tileShift = 15
	tileSize  = 1 << tileShift
)

// tile is a bitmap of the bytes that one kind of access has touched in an aligned block of memory.
type tile struct {
	sample
	bits [tileSize / 64]uint64
}

var tilePool = sync.Pool{New: func() any { return new(tile) }}

// footprintBuilder collects one worker's part of a footprint, in tiles. recent is a direct-mapped cache of them.
type footprintBuilder struct {
	tiles  map[uint64]*tile // by key
	recent [1024]struct {
		key  uint64
		tile *tile
	}
}

// tileKey is never zero.
func tileKey(kind accessKind, address uint64) uint64 {
	return (address>>tileShift+1)*uint64(accessKinds) + uint64(kind)
}

func recentSlot(kind accessKind, address uint64) uint64 {
	return (address>>tileShift + 337*uint64(kind)) % 1024
}

// tileAt returns the tile for an address, and whether it is new.
func (t *footprintBuilder) tileAt(kind accessKind, address uint64) (found *tile, fresh bool) {
	key, slot := tileKey(kind, address), &t.recent[recentSlot(kind, address)]
	if slot.key == key {
		return slot.tile, false
	}
	if found = t.tiles[key]; found == nil {
		found, _ = tilePool.Get().(*tile)
		found.sample, fresh = sample{kind: kind, address: address}, true
		t.tiles[key] = found
	}
	slot.key, slot.tile = key, found
	return found, fresh
}

// tryAdd is the fast path of add, for a few bytes within a recently used tile. It returns false for any others.
func (t *footprintBuilder) tryAdd(kind accessKind, address, size uint64) bool {
	slot, word := &t.recent[recentSlot(kind, address)], address%tileSize/64
	if slot.key != tileKey(kind, address) || size > 64 || word == tileSize/64-1 {
		return false
	}
	ones, bits := allOnes>>(-size%64), &slot.tile.bits
	bits[word] |= ones << (address % 64)
	bits[word+1] |= ones >> 1 >> (^address % 64)
	return true
}

// tryAddEach is tryAdd for the lanes in a mask. It returns the lanes that are left when it first fails.
func (t *footprintBuilder) tryAddEach(kind accessKind, addresses []uint64, mask, size uint64) uint64 {
	for ones := allOnes >> (-size % 64); mask != 0; mask &= mask - 1 {
		address := addresses[bits.TrailingZeros64(mask)]
		slot := &t.recent[recentSlot(kind, address)]
		if slot.key != tileKey(kind, address) || address%64+size > 64 {
			break
		}
		slot.tile.bits[address%tileSize/64] |= ones << (address % 64)
	}
	return mask
}

// add notes some bytes. It returns the sample to fill in, if they are the first of their tile.
func (t *footprintBuilder) add(kind accessKind, address, size uint64) (first *sample) {
	for size > 0 {
		tile, fresh := t.tileAt(kind, address)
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

const allOnes = ^uint64(0)

func (t *tile) set(offset, n uint64) {
	first, last := offset/64, (offset+n-1)/64
	head, tail := allOnes<<(offset%64), allOnes>>(63-(offset+n-1)%64)
	if first == last {
		t.bits[first] |= head & tail
		return
	}
	t.bits[first] |= head
	t.bits[last] |= tail
	for i := first + 1; i < last; i++ {
		t.bits[i] = allOnes
	}
}

// merge moves another worker's tiles here.
func (t *footprintBuilder) merge(other *footprintBuilder) {
	for key, from := range other.tiles {
		other.recent[recentSlot(from.kind, from.address)].key = 0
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
	tilePool.Put(t)
}

// maxSamples bounds the samples that a footprint keeps.
const maxSamples = 256

// finish turns the tiles into a footprint.
func (t *footprintBuilder) finish() (f footprint) {
	keys := make([]uint64, 0, len(t.tiles))
	for key := range t.tiles {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		tile := t.tiles[key]
		r := f.touched[tile.kind]
		adjoins := len(r) > 0 && r[len(r)-1].end+tileSize > tile.address
		if tile.pc != 0 && (!adjoins || len(f.samples) < maxSamples/2) && len(f.samples) < maxSamples {
			f.samples = append(f.samples, tile.sample)
		}
		f.touched[tile.kind] = tile.appendTo(r)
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
		if rest = rest[alike:]; word == allOnes {
			r = r.extend(span{base, base + 64*uint64(alike)})
			continue
		}
		for word != 0 {
			start := bits.TrailingZeros64(word)
			end := start + bits.TrailingZeros64(^(word >> start))
			r, word = r.extend(span{base + uint64(start), base + uint64(end)}), word&(allOnes<<end)
		}
	}
	return r
}
