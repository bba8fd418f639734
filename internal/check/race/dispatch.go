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

// dispatch is what the watchers of one share.
type dispatch struct {
	*Detector
	work    *soft.Work
	groups  [3]uint64
	copies  bool // it is a runtime's own kernel, which may copy what nothing wrote
	history atomic.Pointer[history]

	mu     sync.Mutex
	sites  []siteNotes // by the number in a record
	number map[site]uint16
	tracks *tracks
	marks  ir.Marks
}

// site is an instruction that accesses memory.
type site struct {
	pc   uint64
	op   ir.Op
	size int
}

type siteNotes struct {
	site
	peeks bool
	races []report.Report // with atomics
}

func newDispatch(d *Detector, w *soft.Work) *dispatch {
	run := &dispatch{Detector: d, work: w, copies: strings.HasPrefix(w.Dispatch.Kernel, "__amd_rocclr_copy")}
	for axis, size := range w.Dispatch.GroupSize {
		run.groups[axis] = (uint64(w.Dispatch.GridSize[axis]) + uint64(size) - 1) / uint64(max(size, 1))
	}
	return run
}

var spareWatchers = sync.Pool{New: func() any { return new(watcher) }}

func (d *dispatch) join(g *wave.Group) wave.Watcher {
	if e := d.enabled; (e.shared || e.global || e.uninitialized) && d.history.Load() == nil {
		if h := newHistory(); !d.history.CompareAndSwap(nil, h) {
			h.recycle()
		}
	}
	w, _ := spareWatchers.Get().(*watcher)
	w.dispatch, w.group, w.inGroup = d, g, false
	w.lastPeek = 0
	return w
}

// replace gives up a history that has grown too large, and with it the races with what it held.
func (d *dispatch) replace(old *history) *history {
	h := newHistory()
	if h.partial = true; !d.history.CompareAndSwap(old, h) {
		h.recycle()
	}
	return d.history.Load()
}

func (d *dispatch) siteNumber(s site) uint16 {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, ok := d.number[s]
	if !ok && len(d.sites) < math.MaxUint16 {
		if d.number == nil {
			d.number, d.sites = map[site]uint16{}, []siteNotes{{}} // 0 is any that has no number.
		}
		n, d.sites = uint16(len(d.sites)), append(d.sites, siteNotes{site: s})
		d.number[s] = n
	}
	return n
}

// leave takes what a watcher has found.
func (d *dispatch) leave(w *watcher) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.marks |= ir.Marks(w.group.Marks); d.tracks == nil {
		d.tracks, _ = spareTracks.Get().(*tracks)
	}
	d.tracks.merge(&w.tracks)
}

var spareTracks = sync.Pool{New: func() any { return &tracks{tiles: map[uint64]*tile{}} }}

func (d *dispatch) end() (f footprint) {
	if h := d.history.Swap(nil); h != nil {
		h.recycle()
	}
	if d.tracks != nil {
		f = d.tracks.finish()
		spareTracks.Put(d.tracks)
	}
	for _, s := range d.sites {
		for i := 0; i < len(s.races) && !s.peeks; i++ {
			d.sink.Report(s.races[i])
		}
	}
	f.marks = d.marks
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
