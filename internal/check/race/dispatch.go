package race

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// dispatch is the state that the watchers of one running kernel share.
type dispatch struct {
	*Detector
	work   *soft.Work
	groups [3]uint64
	copies bool // it is one of HIP's copy kernels, which may copy uninitialized memory
	shadow atomic.Pointer[shadowMemory]

	mu      sync.Mutex
	sites   []siteInfo // by the number in a record
	number  map[site]uint16
	builder *footprintBuilder
	syncs   ir.Syncs
}

// site is an instruction that accesses memory.
type site struct {
	pc   uint64
	op   ir.Op
	size int
}

type siteInfo struct {
	site
	optimistic bool            // it has been seen to be an optimistic load: see reports.go
	races      []report.Report // its races with atomics, reported at the end unless it is optimistic
}

func newDispatch(d *Detector, w *soft.Work) *dispatch {
	run := &dispatch{Detector: d, work: w, copies: strings.HasPrefix(w.Dispatch.Kernel, "__amd_rocclr_copy")}
	for axis, size := range w.Dispatch.GroupSize {
		run.groups[axis] = (uint64(w.Dispatch.GridSize[axis]) + uint64(size) - 1) / uint64(max(size, 1))
	}
	return run
}

var watcherPool = sync.Pool{New: func() any {
	return &watcher{reported: map[sitePair]bool{}, builder: footprintBuilder{tiles: map[uint64]*tile{}}}
}}

func (d *dispatch) newWatcher(g *wave.Group) wave.Watcher {
	if e := d.enabled; (e.shared || e.global || e.uninitialized) && d.shadow.Load() == nil {
		if h := newShadowMemory(); !d.shadow.CompareAndSwap(nil, h) {
			h.recycle()
		}
	}
	w, _ := watcherPool.Get().(*watcher)
	w.dispatch, w.group, w.inGroup = d, g, false
	w.lastOptimistic = 0
	if words := len(g.Shared) / 4; words > len(w.shared) {
		w.shared, w.sharedWritten = make([]shadowCell, words), make([]uint8, words)
	}
	return w
}

// restartShadow replaces a shadow memory that has grown too large with an empty one. Races with the accesses that it
// held are missed.
func (d *dispatch) restartShadow(old *shadowMemory) *shadowMemory {
	h := newShadowMemory()
	if h.restarted = true; !d.shadow.CompareAndSwap(old, h) {
		h.recycle()
	}
	return d.shadow.Load()
}

func (d *dispatch) siteNumber(s site) uint16 {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, ok := d.number[s]
	if !ok && len(d.sites) < math.MaxUint16 {
		if d.number == nil {
			d.number, d.sites = map[site]uint16{}, []siteInfo{{}} // 0 is any that has no number.
		}
		n, d.sites = uint16(len(d.sites)), append(d.sites, siteInfo{site: s})
		d.number[s] = n
	}
	return n
}

// collect merges a watcher's part of the footprint into the dispatch's.
func (d *dispatch) collect(w *watcher) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.syncs |= ir.Syncs(w.group.Syncs); d.builder == nil {
		d.builder, _ = builderPool.Get().(*footprintBuilder)
	}
	d.builder.merge(&w.builder)
}

var builderPool = sync.Pool{New: func() any { return &footprintBuilder{tiles: map[uint64]*tile{}} }}

// end reports the deferred races, frees the shadow memory and returns the footprint.
func (d *dispatch) end() (f footprint) {
	if h := d.shadow.Swap(nil); h != nil {
		h.recycle()
	}
	if d.builder != nil {
		f = d.builder.finish()
		builderPool.Put(d.builder)
	}
	for _, s := range d.sites {
		for i := 0; i < len(s.races) && !s.optimistic; i++ {
			d.sink.Report(s.races[i])
		}
	}
	f.syncs = d.syncs
	return f
}

// workItemAt finds a work-item by the number of its group and its place there.
func (d *dispatch) workItemAt(group uint64, index uint32) *workItem {
	var item workItem
	for axis, size := range d.work.Dispatch.GroupSize {
		item.group[axis], group = uint32(group%d.groups[axis]), group/d.groups[axis]
		extent := min(uint32(size), d.work.Dispatch.GridSize[axis]-item.group[axis]*uint32(size))
		item.id[axis], index = index%extent, index/extent
	}
	return &item
}

var siteVerbs = map[ir.Op]string{ir.Load: "load", ir.Store: "store", ir.Atomic: "atomic"}

func (d *dispatch) site(number uint16) site {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.sites[number].site
}

func (d *dispatch) side(number uint16, item *workItem) report.Side {
	s, action := d.site(number), "access"
	if number != 0 {
		action = fmt.Sprintf("%s of %d bytes", siteVerbs[s.op], s.size)
	}
	side := report.SideOf(d.work, action, s.pc)
	side.Group, side.WorkItem = &item.group, &item.id
	return side
}
