package race

import (
	"fmt"
	"math/bits"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// finding is the sites behind a report. A read of unwritten memory has only the first.
type finding [2]uint16

// isNew saves building a report for each lane of a faulty kernel.
func (w *watcher) isNew(f finding) bool {
	if w.reported[f] {
		return false
	}
	w.remember(f)
	return true
}

func (w *watcher) remember(f finding) {
	if w.reported == nil {
		w.reported = map[finding]bool{}
	}
	w.reported[f] = true
}

// describe names the byte at a host address in the space of the current access.
func (w *watcher) describe(host uint64) string {
	if w.space == ir.Shared {
		return fmt.Sprintf("offset %d of shared memory", host-mem.AddressOf(w.group.Shared[:]))
	}
	region, _ := w.dispatch.runtime.Region(host)
	return fmt.Sprintf("offset %d of the %v", host-region.Base, region)
}

// race reports that the current access does not follow an earlier one.
func (w *watcher) race(old, current record, host uint64) {
	d := w.dispatch
	if w.space == ir.Shared && !d.enabled.shared || w.space == ir.Global && !d.enabled.global ||
		w.space == ir.Global && w.buffer != nil && w.buffer.trusted ||
		!w.isNew(finding{old.site(), current.site()}) {
		return
	}
	host = host&^3 + uint64(bits.TrailingZeros64(uint64(old&current&byteFlags)))
	r := report.Report{Kind: report.SharedRace, Fix: "put a barrier, such as __syncthreads(), between them"}
	group, wave, who := w.groupNumber, old.stamp()%maxWaves, "two waves of a group"
	if w.space == ir.Global {
		s := w.history.segment(old.stamp())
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
	case old&atomicUse != 0 && w.use == reads:
		d.unlessPeek(current.site(), r)
	case current&atomicUse != 0 && old&(atomicUse|awaited) == awaited:
		d.unlessPeek(old.site(), r)
	default:
		d.sink.Report(r)
	}
}

// A peek is a plain load of a word that the wave may then update atomically: the start of a compare-and-swap loop, or a
// test that saves an atomic. It is meant to race with other atomics. Whether a load is one shows only afterwards.

func (w *watcher) notePeek(site uint16) {
	if site != w.lastPeek {
		w.lastPeek = site
		w.dispatch.mu.Lock()
		defer w.dispatch.mu.Unlock()
		w.dispatch.sites[site].peeks = true
	}
}

func (d *dispatch) unlessPeek(load uint16, r report.Report) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sites[load].races = append(d.sites[load].races, r)
}
