package race

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/mem"
)

// shadowMemory records a dispatch's accesses to global memory: a cell for each word, in pages that are allocated on
// first touch, and the segments that the cells' epochs refer to.
type shadowMemory struct {
	pages     sync.Map // by address, to *page
	pageCount atomic.Int64
	now       atomic.Uint64 // the dispatch's clock, which each release advances
	restarted bool          // it has replaced one that grew too large, so earlier accesses are unknown

	mu       sync.Mutex
	blocks   uint32
	segments [maxChunks]atomic.Pointer[chunk]
}

const (
	pageShift = 12
	pageSize  = 1 << pageShift
)

// shadowPage is the shadow of one page. It is locked around an access and its check, so that the cells always describe
// what is in memory.
type shadowPage struct {
	sync.Mutex
	cells       [pageSize / 4]shadowCell
	hostChecked bool // the dispatch has asked whether the host has touched it
}

// segment is a part of one wave's execution between two synchronizations: it neither acquires nor releases in it.
type segment struct {
	group     uint64        // as groups are numbered along X first
	start     uint64        // shadowMemory.now when it began
	released  atomic.Uint64 // shadowMemory.now when its writes were released, or notReleased
	groupTime uint32        // the group's clock when it began
	wave      uint32
}

const (
	notReleased = math.MaxUint64

	blockSegments = 64 // a worker takes so many at a time
	chunkSegments = 1 << 14
	maxChunks     = 1 << 10
)

type chunk [chunkSegments]segment

// maxPages bounds a shadow memory to an eighth of the machine's memory. One that has been replaced stays until the next
// garbage collection, and the program's buffers need memory too.
var maxPages = func() int64 {
	const unknownMemory = 8 << 30
	return int64(cmp.Or(mem.Physical(), unknownMemory)) / 8 / (6 * pageSize)
}

// A page's cells take six times its size. This many segments for each page take another three times its size.
const segmentsPerPage = 3 * pageSize / 32

var (
	pagePool   = sync.Pool{New: func() any { return new(shadowPage) }}
	shadowPool = sync.Pool{New: func() any { return new(shadowMemory) }}
)

func newShadowMemory() *shadowMemory {
	m, _ := shadowPool.Get().(*shadowMemory)
	m.now.Store(1)
	m.blocks = 1 // Segment 0 stands for none.
	return m
}

func (m *shadowMemory) page(address uint64) *shadowPage {
	found, ok := m.pages.Load(address >> pageShift)
	if !ok {
		fresh, _ := pagePool.Get().(*shadowPage)
		clear(fresh.cells[:])
		fresh.hostChecked = false
		if found, ok = m.pages.LoadOrStore(address>>pageShift, fresh); ok {
			pagePool.Put(fresh)
		} else {
			m.pageCount.Add(1)
		}
	}
	p, _ := found.(*shadowPage)
	return p
}

func (m *shadowMemory) segment(id uint32) *segment {
	return &m.segments[id/chunkSegments].Load()[id%chunkSegments]
}

// takeBlock returns the first of blockSegments unused segments, or false if the limit has been reached.
func (m *shadowMemory) takeBlock() (first uint32, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	first = m.blocks * blockSegments
	if int64(first) >= min(4*chunkSegments+segmentsPerPage*m.pageCount.Load(), maxChunks*chunkSegments) {
		return 0, false
	}
	if m.blocks++; m.segments[first/chunkSegments].Load() == nil {
		m.segments[first/chunkSegments].Store(new(chunk))
	}
	return first, true
}

// recycle returns m and its pages to their pools. No watcher may still use it.
func (m *shadowMemory) recycle() {
	for _, found := range m.pages.Range {
		pagePool.Put(found)
	}
	m.pages.Clear()
	m.pageCount.Store(0)
	for i := 1; i < maxChunks && m.segments[i].Swap(nil) != nil; {
		i++
	}
	m.restarted = false
	shadowPool.Put(m)
}
