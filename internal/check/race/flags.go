package race

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// Operations can also synchronize through a flag in memory, which one sets and another, or the host, polls. The vector
// clocks do not see that. So before a conflict is reported, the footprints of the operations around it are searched for
// flags that could order it.

// findHostFlags notes whether an operation may have set a flag for the host, or polled one of the host's.
func (d *Detector) findHostFlags(w *soft.Work, f *footprint) {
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
	if f.syncs&ir.Fenced != 0 {
		limit = allOnes
	}
	if w.Kind == soft.DispatchWork {
		f.notifiesHost = hostSees(f.touched[writes], 0, limit) || hostSees(f.touched[updates], 0, limit)
	} else { // A Go program can fill or copy to a Signal.
		f.notifiesHost = !d.rocmClient && hostSees(f.touched[writes], goSignalSize, goSignalSize)
	}
	f.pollsHost = hostSees(f.touched[polls], 0, allOnes)
}

func (f *footprint) maySetFlag() bool { return f.syncs != 0 || f.notifiesHost }
func (f *footprint) usesFlags() bool  { return f.maySetFlag() || len(f.touched[polls]) > 0 }

// mayNotify reports whether op may have told another operation, while it ran, that its writes were done: by a flag that
// the other polled, or by one that the host polled.
func (op *operation) mayNotify(other *operation) bool {
	throughHost := op.notifiesHost && (other.pollsHost || other.acceptedAt > op.startedAt)
	return throughHost && op.startedBeforeEndOf(other) || op.mayNotifyDirectly(other)
}

// mayNotifyDirectly is mayNotify without the host's help.
func (op *operation) mayNotifyDirectly(other *operation) bool {
	polled := other.touched[polls]
	return op.syncs != 0 && op.startedBeforeEndOf(other) &&
		(polled.overlaps(op.touched[writes]) || polled.overlaps(op.touched[updates]))
}

// startedBeforeEndOf reports whether another operation was still to finish when this one started.
func (op *operation) startedBeforeEndOf(other *operation) bool {
	return op != other && other.finishedAt >= op.startedAt
}

// orderedByFlags reports whether a may happen before b by way of one flag, or of a sequence of them. host is the host's
// clock when both had finished: what it learned later cannot have ordered them. It needs mu.
func (d *Detector) orderedByFlags(a, b *operation, host vectorClock) bool {
	if a.mayNotify(b) {
		return true
	}
	var pollers []*operation
	for _, s := range d.chains {
		if s.evicted != nil {
			pollers = append(pollers, s.evicted)
		}
		for _, op := range s.finished {
			if op.usesFlags() {
				pollers = append(pollers, op)
			}
		}
	}
	notifiers := slices.Clone(pollers)
	// A breadth-first search from a. Each round takes the operations that follow one already reached, and adds those that
	// they may notify.
	for reached := []*operation{{chain: a.chain, firstSeq: a.seq}}; len(reached) > 0; reached = reached[1:] {
		for i, notifier := range notifiers {
			if notifier == nil || !notifier.maySetFlag() || !reached[0].firstPrecedes(notifier.clock) {
				continue
			}
			notifies := notifier.mayNotify
			switch {
			case reached[0].firstPrecedes(notifier.atStart):
				notifiers[i] = nil
			case reached[0].firstPrecedes(host): // It learned of a from the host, so notifying the host adds nothing.
				notifies = notifier.mayNotifyDirectly
			default:
				continue
			}
			if notifies(b) {
				return true
			}
			for k, poller := range pollers {
				if poller == nil || !notifies(poller) {
					continue
				}
				if poller.firstPrecedes(b.clock) {
					return true
				}
				pollers[k], reached = nil, append(reached, poller)
			}
		}
	}
	return false
}

// firstPrecedes reports whether a clock includes the first of the operations that were merged into op.
func (op *operation) firstPrecedes(c vectorClock) bool { return op.firstSeq <= c.at(op.chain) }

// mayYetBeOrdered reports whether a kernel is still running that may have relayed a flag from one side to the other.
// Its footprint is not known until it ends. It needs mu.
func (d *Detector) mayYetBeOrdered(s candidate) bool {
	a, b := s.sides[0], s.sides[1]
	for _, op := range d.accepted {
		if op.seq != 0 && op.work.Kind == soft.DispatchWork && op.startedAt <= max(a.finishedAt, b.finishedAt) &&
			(!a.precedes(op) || !b.precedes(op)) {
			return true
		}
	}
	return false
}

// summarizeFlags merges the flags of an operation that is being evicted into s.evicted, since they may still order
// others.
func (s *chain) summarizeFlags(op *operation) {
	const maxSpans = 1024 // beyond which the gaps between them count too
	if !op.usesFlags() {
		return
	}
	if s.evicted == nil {
		s.evicted = &operation{chain: op.chain, firstSeq: op.firstSeq, startedAt: op.startedAt}
	}
	all := s.evicted
	all.clock, all.atStart = all.clock.join(op.clock), all.atStart.join(op.atStart)
	all.acceptedAt, all.finishedAt = op.acceptedAt, op.finishedAt
	all.syncs |= op.syncs
	all.notifiesHost, all.pollsHost = all.notifiesHost || op.notifiesHost, all.pollsHost || op.pollsHost
	for _, kind := range [...]accessKind{writes, updates, polls} {
		r := normalize(slices.Concat(all.touched[kind], op.touched[kind]))
		if len(r) > maxSpans {
			r = ranges{{r[0].start, r[len(r)-1].end}}
		}
		all.touched[kind] = r
	}
}
