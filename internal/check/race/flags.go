package race

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// Work can also be ordered by a flag in memory, which one operation raises and another or the host polls. Clocks know
// nothing of that, so a conflict is held against the footprints of the operations around it.

// findHostContact notes whether some work and the host may have talked while it ran.
func (d *Detector) findHostContact(w *soft.Work, f *footprint) {
	const signalSize, goSignalSize = 64, 8
	hostSees := func(r ranges, least, most uint64) bool {
		for len(r) > 0 {
			region, ok := d.runtime.Region(r[0].start)
			b := d.buffers.find(region.Base)
			if ok && (b == nil || b.fineGrained) && least <= region.Size && region.Size <= most {
				return true
			}
			r = r.from(max(region.End(), r[0].end))
		}
		return false
	}
	limit := uint64(signalSize)
	if f.marks&ir.Fenced != 0 {
		limit = full
	}
	if w.Kind == soft.DispatchWork {
		f.signalsHost = hostSees(f.touched[writes], 0, limit) || hostSees(f.touched[updates], 0, limit)
	} else { // A Go program can fill or copy to a Signal.
		f.signalsHost = !d.foreign && hostSees(f.touched[writes], goSignalSize, goSignalSize)
	}
	f.hearsHost = hostSees(f.touched[polls], 0, full)
}

func (f *footprint) mayRaiseFlag() bool { return f.marks != 0 || f.signalsHost }
func (f *footprint) usesFlags() bool    { return f.mayRaiseFlag() || len(f.touched[polls]) > 0 }

// tells reports whether an operation may have let another know, while it ran, that its own work was done: by a flag
// that the other polled, or by one that the host did.
func (op *operation) tells(other *operation) bool {
	throughHost := op.signalsHost && (other.hearsHost || other.acceptedAt > op.startedAt)
	return throughHost && op.mayReach(other) || op.tellsDirectly(other)
}

// tellsDirectly is tells by a flag that the other polled.
func (op *operation) tellsDirectly(other *operation) bool {
	polled := other.touched[polls]
	return op.marks != 0 && op.mayReach(other) && (polled.meets(op.touched[writes]) || polled.meets(op.touched[updates]))
}

// mayReach reports whether another operation was still to finish when this one started.
func (op *operation) mayReach(other *operation) bool {
	return op != other && other.finishedAt >= op.startedAt
}

// handsOver reports whether a comes before b by way of one flag, or of a chain of them. What the host learned
// later than its given clock came too late to be passed on. It needs mu.
func (d *Detector) handsOver(a, b *operation, host clock) bool {
	if a.tells(b) {
		return true
	}
	var unheard []*operation
	for _, s := range d.strands {
		if s.dropped != nil {
			unheard = append(unheard, s.dropped)
		}
		for _, op := range s.finished {
			if op.usesFlags() {
				unheard = append(unheard, op)
			}
		}
	}
	unasked := slices.Clone(unheard)
	// Each round takes the operations that follow one which has heard of a, and finds whom those tell.
	for heard := []*operation{{strand: a.strand, since: a.count}}; len(heard) > 0; heard = heard[1:] {
		for i, teller := range unasked {
			if teller == nil || !teller.mayRaiseFlag() || !heard[0].beginsBefore(teller.clock) {
				continue
			}
			tells := teller.tells
			switch {
			case heard[0].beginsBefore(teller.atStart):
				unasked[i] = nil
			case heard[0].beginsBefore(host): // It has the news from the host, so telling the host adds nothing.
				tells = teller.tellsDirectly
			default:
				continue
			}
			if tells(b) {
				return true
			}
			for k, hearer := range unheard {
				if hearer == nil || !tells(hearer) {
					continue
				}
				if hearer.beginsBefore(b.clock) {
					return true
				}
				unheard[k], heard = nil, append(heard, hearer)
			}
		}
	}
	return false
}

// beginsBefore reports whether a clock covers the earliest operation that op stands in for.
func (op *operation) beginsBefore(c clock) bool { return op.since <= c.at(op.strand) }

// mayYetHandOver reports whether a kernel is running that may have passed a flag from one side to the other. It needs
// mu.
func (d *Detector) mayYetHandOver(s suspect) bool {
	a, b := s.sides[0], s.sides[1]
	for _, op := range d.accepted {
		if op.count != 0 && op.work.Kind == soft.DispatchWork && op.startedAt <= max(a.finishedAt, b.finishedAt) &&
			(!a.precedes(op) || !b.precedes(op)) {
			return true
		}
	}
	return false
}

// keepFlagsOf is for an operation that the strand is about to drop. It may still be what orders others.
func (s *strand) keepFlagsOf(op *operation) {
	const maxSpans = 1024 // beyond which the gaps between them count too
	if !op.usesFlags() {
		return
	}
	if s.dropped == nil {
		s.dropped = &operation{strand: op.strand, since: op.since, startedAt: op.startedAt}
	}
	all := s.dropped
	all.clock, all.atStart = all.clock.join(op.clock), all.atStart.join(op.atStart)
	all.acceptedAt, all.finishedAt = op.acceptedAt, op.finishedAt
	all.marks |= op.marks
	all.signalsHost, all.hearsHost = all.signalsHost || op.signalsHost, all.hearsHost || op.hearsHost
	for _, u := range [...]use{writes, updates, polls} {
		r := normalised(slices.Concat(all.touched[u], op.touched[u]))
		if len(r) > maxSpans {
			r = ranges{{r[0].start, r[len(r)-1].end}}
		}
		all.touched[u] = r
	}
}
