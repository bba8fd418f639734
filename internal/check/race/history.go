package race

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/mem"
)

// history is what a dispatch has done to global memory: a cell for each word, in pages that are made when they are
// touched, and the segments that the cells refer to.
type history struct {
	pages     sync.Map // by address, to *page
	pageCount atomic.Int64
	now       atomic.Uint64 // counts releases
	partial   bool          // it has replaced one that grew too large

	mu       sync.Mutex
	blocks   uint32
	segments [maxChunks]atomic.Pointer[chunk]
}

const (
	pageShift = 12
	pageSize  = 1 << pageShift
)

// page is locked around an access and its check, so that the cells always describe what is in memory.
type page struct {
	sync.Mutex
	cells      [pageSize / 4]cell
	hostSought bool // the dispatch has asked whether the host has touched it
}

// segment is a stretch of one wave's run in which it learns nothing of others, and releases nothing.
type segment struct {
	group    uint64        // as groups are numbered along X first
	start    uint64        // history.now
	released atomic.Uint64 // history.now from which others may know that its writes are done
	local    uint32        // the group's own time
	wave     uint32
}

const (
	notReleased = math.MaxUint64

	blockSegments = 64 // a worker takes so many at a time
	chunkSegments = 1 << 14
	maxChunks     = 1 << 10
)

type chunk [chunkSegments]segment

// maxPages bounds the cells of a history to a part of the machine's memory. One that has been replaced stays until the
// next garbage collection, and the buffers need room too.
var maxPages = func() int64 {
	const unknownMemory = 8 << 30
	return int64(cmp.Or(mem.Physical(), unknownMemory)) / 8 / (6 * pageSize)
}

// A page's cells take six times its size. So many segments for each take three times more.
const segmentsPerPage = 3 * pageSize / 32

var (
	sparePages     = sync.Pool{New: func() any { return new(page) }}
	spareHistories = sync.Pool{New: func() any { return new(history) }}
)

func newHistory() *history {
	h, _ := spareHistories.Get().(*history)
	h.now.Store(1)
	h.blocks = 1 // Segment 0 stands for none.
	return h
}

func (h *history) page(address uint64) *page {
	found, ok := h.pages.Load(address >> pageShift)
	if !ok {
		fresh, _ := sparePages.Get().(*page)
		clear(fresh.cells[:])
		fresh.hostSought = false
		if found, ok = h.pages.LoadOrStore(address>>pageShift, fresh); ok {
			sparePages.Put(fresh)
		} else {
			h.pageCount.Add(1)
		}
	}
	p, _ := found.(*page)
	return p
}

func (h *history) segment(id uint32) *segment {
	return &h.segments[id/chunkSegments].Load()[id%chunkSegments]
}

// takeBlock returns the first of some unused segments, or false if the history has all that it may.
func (h *history) takeBlock() (first uint32, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	first = h.blocks * blockSegments
	if int64(first) >= min(4*chunkSegments+segmentsPerPage*h.pageCount.Load(), maxChunks*chunkSegments) {
		return 0, false
	}
	if h.blocks++; h.segments[first/chunkSegments].Load() == nil {
		h.segments[first/chunkSegments].Store(new(chunk))
	}
	return first, true
}

// recycle is for a history that no worker has.
func (h *history) recycle() {
	for _, found := range h.pages.Range {
		sparePages.Put(found)
	}
	h.pages.Clear()
	h.pageCount.Store(0)
	for i := 1; i < maxChunks && h.segments[i].Swap(nil) != nil; {
		i++
	}
	h.partial = false
	spareHistories.Put(h)
}
