package race

import (
	"math/bits"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// watcher performs and checks the memory accesses of one worker's part of a dispatch.
type watcher struct {
	dispatch       *dispatch
	group          *wave.Group
	builder        footprintBuilder
	reported       map[sitePair]bool
	sites          [512]cachedSite
	lastOptimistic uint16
	buffer         *buffer // of region
	region         uint64

	shadow      *shadowMemory
	nextSegment uint32
	pages       [1024]struct {
		number uint64
		*shadowPage
	}

	// The current group:
	inGroup       bool
	groupID       [3]uint64
	groupNumber   uint64
	passed        uint64 // how many barriers some wave has been seen to pass
	groupTime     uint32 // the group's clock: counts accesses, and is not reset for the next group
	waves         [maxWaves]waveState
	shared        []shadowCell // for each word of the largest shared memory that it has watched
	sharedWritten []uint8      // byteBits

	// The current access:
	wave   *waveState
	index  uint32
	phase  uint64 // how many barriers the wave has passed
	access *ir.Access
	kind   accessKind
	space  ir.Space
	epoch  uint32
	site   *cachedSite
	cache  checkCache
	laneBatch
}

func (*watcher) NextSlice() bool { return false }

func (w *watcher) Leave() {
	w.dispatch.collect(w)
	if w.shadow != nil {
		w.setShadow(nil)
		clear(w.sites[:])
	}
	clear(w.reported)
	w.dispatch, w.group, w.buffer, w.region, w.access, w.cells = nil, nil, nil, 0, nil, nil
	watcherPool.Put(w)
}

// hostAddress takes the alias off locked memory. It fails for the apertures of shared and private memory.
func hostAddress(address uint64) (uint64, bool) {
	return address &^ soft.AliasShift, address < 2*soft.AliasShift
}

func (w *watcher) Touched(op ir.Op, a *ir.Access, address, size uint64) {
	kind := kindOf(op, a)
	if !a.Returns && w.builder.tryAdd(kind, address, size) {
		return
	}
	if first := w.builder.add(kind, address, size); first != nil {
		first.pc = a.PC
	}
	if a.Returns {
		w.builder.add(polls, address, size)
	}
}

func (w *watcher) TouchedEach(op ir.Op, a *ir.Access, addresses []uint64, mask uint64) {
	for kind, size := kindOf(op, a), uint64(a.Size); mask != 0; mask &= mask - 1 {
		if !a.Returns {
			if mask = w.builder.tryAddEach(kind, addresses, mask, size); mask == 0 {
				return
			}
		}
		if host, ok := hostAddress(addresses[bits.TrailingZeros64(mask)]); ok {
			w.Touched(op, a, host, size)
		}
	}
}

func (w *watcher) Perform(r *wave.Request) (err error) {
	if r.Access.Watch != ir.Watched {
		if r.Access.Watch == ir.Logged {
			w.TouchedEach(r.Op, r.Access, r.Addresses, r.Mask)
		}
		return w.group.PerformUnwatched(r)
	}
	if !w.continues(r.Access) {
		w.catchUp()
		w.access, w.kind, w.site, w.cache.record = r.Access, kindOf(r.Op, r.Access), w.numberSite(r), 0
	}
	all := r.Mask
	for rest := all; rest != 0 && err == nil; rest &^= r.Mask {
		err = w.performBatch(r, rest)
	}
	r.Mask = all
	return err
}

// performBatch performs the first of some lanes and those after it in the same page, and sets the request's mask to
// them.
func (w *watcher) performBatch(r *wave.Request, lanes uint64) error {
	g, size := w.group, uint64(r.Access.Size)
	first := r.Addresses[bits.TrailingZeros64(lanes)]
	space, start := r.Access.Space, first
	if space == ir.Flat {
		space, start = wave.ResolveFlat(first)
	}
	// The lanes are taken while they lie within these bounds, which are as the request gives addresses.
	var within span
	var shift uint64
	switch w.origin = first - start; space {
	case ir.Shared:
		within = span{w.origin, w.origin + g.Params[ir.SharedSize]}
	case ir.Private:
		within = span{w.origin, w.origin + 1<<32}
	default:
		if region, ok := g.Find(first, size); ok && (r.Op == ir.Load || !region.ReadOnly) {
			w.origin, shift = first&^(pageSize-1), region.Shift
			within = span{max(region.Base, w.origin), min(region.Base+region.Size, w.origin+pageSize)}
			w.enterRegion(region.Base)
		}
	}
	if space != w.space {
		w.space, w.cache.record = space, 0
	}
	switch r.Mask = w.split(r, lanes, within); {
	case r.Mask == 0: // It faults, overhangs its allocation or straddles two pages.
		r.Mask = lanes & -lanes
		return w.performUnchecked(r, space, first)
	case space == ir.Private:
		return g.PerformUnwatched(r)
	case space == ir.Shared:
		w.epoch, w.cells, w.host = w.sharedEpoch(), w.shared, mem.AddressOf(g.Shared)
		w.storage = w.host
		return w.performChecked(r)
	}
	w.epoch, w.storage = w.currentSegment(), w.origin-shift
	w.host, _ = hostAddress(w.origin)
	p := w.pageAt(w.host)
	w.cells = p.cells[:]
	p.Lock()
	defer p.Unlock()
	if !p.hostChecked && w.buffer.tracked() {
		p.hostChecked = true
		w.buffer.noteHostAccesses(within.start, within.end-within.start)
	}
	return w.performChecked(r)
}

func (w *watcher) enterRegion(base uint64) {
	if base != w.region {
		w.region, w.buffer = base, w.dispatch.buffers.find(base)
	}
}

func (w *watcher) pageAt(address uint64) *shadowPage {
	// Large buffers lie a round distance apart, and are often walked in step.
	slot := &w.pages[(address>>pageShift+address>>22*97)%uint64(len(w.pages))]
	if slot.shadowPage == nil || slot.number != address>>pageShift {
		slot.number, slot.shadowPage = address>>pageShift, w.shadow.page(address)
	}
	return slot.shadowPage
}

// performUnchecked performs one lane's access without looking for races within the dispatch.
func (w *watcher) performUnchecked(r *wave.Request, space ir.Space, address uint64) error {
	if err := w.group.PerformUnwatched(r); err != nil || space != ir.Global {
		return err
	}
	if region, ok := w.group.Find(address, 1); ok {
		size := min(uint64(r.Access.Size), region.End()-address)
		if w.enterRegion(region.Base); r.Op != ir.Load && w.buffer.tracked() {
			w.buffer.markWritten(address, size)
		}
		host, _ := hostAddress(address)
		w.Touched(r.Op, r.Access, host, size)
	}
	return nil
}

func (w *watcher) workItem(group uint64, wave uint32, lane uint8) *workItem {
	return w.dispatch.workItemAt(group, wave*uint32(w.group.Lanes)+uint32(lane))
}

// cachedSite is an entry of the watcher's cache of site numbers.
type cachedSite struct {
	access *ir.Access
	number uint16
}

func (w *watcher) numberSite(r *wave.Request) *cachedSite {
	slot := &w.sites[(r.Access.PC/4+uint64(r.Access.Number))%uint64(len(w.sites))]
	if slot.access != r.Access {
		*slot = cachedSite{r.Access, w.dispatch.siteNumber(site{r.Access.PC, r.Op, r.Access.Size})}
	}
	return slot
}
