package race

import (
	"fmt"
	"slices"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// keptPerChain bounds the finished operations that a chain retains. Otherwise each stays until the host has seen it
// end.
const keptPerChain = 512

// maxCandidates bounds the candidates that wait for a kernel to end. Further ones are assumed to be ordered.
const maxCandidates = 512

// conflicts are the pairs of access kinds that race unless they are ordered.
var conflicts = [...][2]accessKind{
	{writes, reads}, {reads, writes}, {writes, writes}, {updates, reads}, {reads, updates}, {updates, writes},
	{writes, updates},
}

// candidate is a conflict that the vector clocks do not order. It is a race unless a flag orders it, which may not be
// known until a running kernel has ended.
type candidate struct {
	sides [2]*operation
	kinds [2]accessKind
	bytes span
	host  vectorClock // the host's clock when both had finished
}

func (op *operation) precedes(other *operation) bool { return op.seq <= other.clock.at(op.chain) }

// findQueueRaces compares an operation that has just finished with the finished ones that do not happen before it,
// retains it, and reports the candidates that can now be decided. It needs mu.
func (d *Detector) findQueueRaces(op *operation) (races []report.Report) {
	if op.atStart = op.clock; op.pollsHost {
		op.clock = op.clock.join(d.host)
	}
	waiting := len(d.candidates)
	for _, s := range d.chains {
		for _, other := range slices.Backward(s.finished) {
			if other.precedes(op) {
				break
			}
			if found, ok := conflict(other, op); ok {
				found.host = d.host
				d.candidates = append(d.candidates, found)
			}
		}
	}
	d.retain(op)
	undecided := d.candidates[:0]
	for i, s := range d.candidates {
		open := d.mayYetBeOrdered(s)
		switch a, b := s.sides[0], s.sides[1]; {
		case open && len(undecided) == maxCandidates:
		case i >= waiting && d.hostMayHavePolled(s):
		case (!open || i >= waiting) && (d.orderedByFlags(a, b, s.host) || d.orderedByFlags(b, a, s.host)):
		case open:
			undecided = append(undecided, s)
		default:
			if r, ok := d.describe(s); ok {
				races = append(races, r)
			}
		}
	}
	clear(d.candidates[len(undecided):])
	d.candidates = undecided
	return races
}

func conflict(a, b *operation) (candidate, bool) {
	for _, pair := range conflicts {
		for bytes := range a.touched[pair[0]].intersection(b.touched[pair[1]]) {
			optimistic := pair == [2]accessKind{reads, updates} && a.updates(bytes) ||
				pair == [2]accessKind{updates, reads} && b.updates(bytes)
			if !optimistic {
				return candidate{sides: [2]*operation{a, b}, kinds: pair, bytes: bytes}, true
			}
		}
	}
	return candidate{}, false
}

func (f *footprint) updates(bytes span) bool { return f.touched[updates].overlaps(ranges{bytes}) }

// retain adds an operation to its chain's finished ones. It merges it with the last if their footprints are equal, and
// drops those that can no longer race.
func (d *Detector) retain(op *operation) {
	s := d.chains[op.chain]
	if last := len(s.finished) - 1; last >= 0 && s.finished[last].sameFootprint(op) {
		op.acceptedAt = max(op.acceptedAt, s.finished[last].acceptedAt)
		op.firstSeq, op.startedAt, s.finished = s.finished[last].firstSeq, s.finished[last].startedAt, s.finished[:last]
	}
	s.finished = append(s.finished, op)
	if len(s.finished) > keptPerChain {
		for _, old := range s.finished[:keptPerChain/4] {
			s.summarizeFlags(old)
		}
		s.finished = slices.Delete(s.finished, 0, keptPerChain/4)
	}
	s.finished = slices.DeleteFunc(s.finished, func(old *operation) bool {
		return old != op && len(old.touched[polls]) == 0 && d.precedesFutureWork(old)
	})
}

func (op *operation) sameFootprint(other *operation) bool {
	return op.syncs == other.syncs && slices.EqualFunc(op.touched[:], other.touched[:], slices.Equal)
}

// precedesFutureWork reports whether an operation happens before all that is running, queued or yet to be submitted.
func (d *Detector) precedesFutureWork(op *operation) bool {
	if op.seq > d.host.at(op.chain) {
		return false
	}
	for _, other := range d.accepted {
		if !op.precedes(other) {
			return false
		}
	}
	for _, s := range d.streams {
		if s.submissions.Len() > 0 && op.seq > s.submissions.At(0).host.at(op.chain) {
			return false
		}
	}
	return true
}

// Forget implements hsa.RaceAnnotator.
func (d *Detector) Forget(addr, size uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.chains {
		for _, op := range s.finished {
			for _, kind := range [...]accessKind{reads, writes, updates} {
				op.touched[kind] = op.touched[kind].without(span{addr, addr + size})
			}
		}
	}
}

var kindNames = [...]string{reads: "read", writes: "write", updates: "atomic update"}

func (d *Detector) describe(s candidate) (report.Report, bool) {
	r := report.Report{
		Kind: report.QueueRace,
		Fix: "make the later one wait for the earlier: an event between the streams, a barrier packet or the barrier " +
			"bit, or a wait on the host",
	}
	where := fmt.Sprintf("%d bytes of host memory at %#x", s.bytes.end-s.bytes.start, s.bytes.start)
	if region, ok := d.runtime.Region(s.bytes.start); region.Label == soft.SignalLabel {
		return r, false // Kernels raise interrupts by plain stores to a signal's mailbox.
	} else if ok {
		where = fmt.Sprintf("bytes %d to %d of the %v", s.bytes.start-region.Base, s.bytes.end-1-region.Base, region)
	}
	r.Message = "nothing orders two accesses to " + where
	// A reader comes second, so that the report does not vary with which queue was quicker.
	if s.kinds[0] == reads || s.kinds[1] != reads && s.sides[0].acceptedAt > s.sides[1].acceptedAt {
		slices.Reverse(s.sides[:])
		slices.Reverse(s.kinds[:])
	}
	for i, op := range s.sides {
		r.Sides = append(r.Sides, op.side(s.kinds[i], s.bytes))
	}
	names := []string{s.sides[0].name(), s.sides[1].name()}
	slices.Sort(names)
	r.Key = fmt.Sprint(names)
	return r, true
}

func (op *operation) name() string {
	if op.work.Kind == soft.DispatchWork {
		return op.work.Dispatch.Kernel
	}
	return op.work.String()
}

// side names an instruction and a work-item only if they are known to have touched the run of bytes with the conflict.
func (op *operation) side(kind accessKind, bytes span) report.Side {
	w := op.work
	if w.Kind != soft.DispatchWork {
		return report.Side{Action: kindNames[kind] + " by " + w.String(), Queue: op.stream.queue}
	}
	run, _ := op.touched[kind].around(bytes.start)
	var found sample
	for _, s := range op.samples {
		inConflict := s.address >= bytes.start && s.address < bytes.end
		if s.kind == kind && (inConflict || found.pc == 0 && s.address >= run.start && s.address < run.end) {
			if found = s; inConflict {
				break
			}
			found.item = nil
		}
	}
	side := report.SideOf(w, kindNames[kind], found.pc)
	if found.item != nil {
		side.Group, side.WorkItem = &found.item.group, &found.item.id
	}
	return side
}
