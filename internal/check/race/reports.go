package race

import (
	"fmt"
	"math/bits"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// sitePair identifies a report by its sites, so that it is not built again for each lane. A read of uninitialized
// memory has only the first.
type sitePair [2]uint16

// describe names the byte at a host address in the space of the current access.
func (w *watcher) describe(host uint64) string {
	if w.space == ir.Shared {
		return fmt.Sprintf("offset %d of shared memory", host-mem.AddressOf(w.group.Shared))
	}
	region, _ := w.dispatch.runtime.Region(host)
	return fmt.Sprintf("offset %d of the %v", host-region.Base, region)
}

// reportRace reports that the current access races with an earlier one.
func (w *watcher) reportRace(old, current record, host uint64) {
	d, sites := w.dispatch, sitePair{old.site(), current.site()}
	if w.space == ir.Shared && !d.enabled.shared || w.space == ir.Global && !d.enabled.global ||
		w.space == ir.Global && w.buffer != nil && w.buffer.exempt || w.reported[sites] {
		return
	}
	w.reported[sites] = true
	host = host&^3 + uint64(bits.TrailingZeros64(uint64(old&current&byteBits)))
	r := report.Report{Kind: report.SharedRace, Fix: "put a barrier, such as __syncthreads(), between them"}
	group, wave, who := w.groupNumber, old.epoch()%maxWaves, "two waves of a group"
	if w.space == ir.Global {
		s := w.shadow.segment(old.epoch())
		r.Kind, group, wave = report.GlobalRace, s.group, s.wave
	}
	if group != w.groupNumber {
		who = "two groups"
		r.Fix = "use atomics, split the kernel in two, or hand the data over with a fence and an atomic flag"
	}
	r.Message = fmt.Sprintf("nothing orders the accesses of %s to %s", who, w.describe(host))
	r.Sides = []report.Side{
		d.side(old.site(), w.workItem(group, wave, old.lane(host, d.site(old.site()).size))),
		d.side(current.site(), w.workItem(w.groupNumber, w.index, current.lane(host, d.site(current.site()).size))),
	}
	switch {
	case old&isAtomic != 0 && w.kind == reads:
		d.deferReport(current.site(), r)
	case current&isAtomic != 0 && old&(isAtomic|returned) == returned:
		d.deferReport(old.site(), r)
	default:
		d.sink.Report(r)
	}
}

// An optimistic load is a plain load of a word that the wave may then update atomically: the start of a
// compare-and-swap loop, or a test that saves an atomic. It is meant to race with other atomics. Whether a load is one
// shows only afterwards, so its races with atomics are deferred until the dispatch ends.

func (w *watcher) noteOptimisticLoad(site uint16) {
	if site != w.lastOptimistic {
		w.lastOptimistic = site
		w.dispatch.mu.Lock()
		defer w.dispatch.mu.Unlock()
		w.dispatch.sites[site].optimistic = true
	}
}

func (d *dispatch) deferReport(load uint16, r report.Report) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sites[load].races = append(d.sites[load].races, r)
}
