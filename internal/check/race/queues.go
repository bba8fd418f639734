package race

import (
	"fmt"
	"slices"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// A finished operation is kept until the host has seen it end, or until it is pushed out by this many of its strand.
const keptOnStrand = 512

// maxSuspects bounds those that wait for a kernel to end. Further ones are taken to be ordered.
const maxSuspects = 512

// conflicts are the pairs of uses that must be ordered.
var conflicts = [...][2]use{
	{writes, reads}, {reads, writes}, {writes, writes}, {updates, reads}, {reads, updates}, {updates, writes},
	{writes, updates},
}

// suspect is a conflict that a kernel that is still running may yet explain.
type suspect struct {
	sides [2]*operation
	uses  [2]use
	bytes span
	host  clock // what the host knew when both had finished
}

func (op *operation) precedes(other *operation) bool { return op.count <= other.clock.at(op.strand) }

// compare holds an operation that has just finished against the finished ones, and keeps it. It needs mu.
func (d *Detector) compare(op *operation) (races []report.Report) {
	if op.atStart = op.clock; op.hearsHost {
		op.clock = op.clock.join(d.host)
	}
	waiting := len(d.suspects)
	for _, s := range d.strands {
		for _, other := range slices.Backward(s.finished) {
			if other.precedes(op) {
				break
			}
			if found, ok := conflict(other, op); ok {
				found.host = d.host
				d.suspects = append(d.suspects, found)
			}
		}
	}
	d.keep(op)
	undecided := d.suspects[:0]
	for i, s := range d.suspects {
		open := d.mayYetHandOver(s)
		switch a, b := s.sides[0], s.sides[1]; {
		case open && len(undecided) == maxSuspects:
		case i >= waiting && d.waitedUnseen(s):
		case (!open || i >= waiting) && (d.handsOver(a, b, s.host) || d.handsOver(b, a, s.host)):
		case open:
			undecided = append(undecided, s)
		default:
			if r, ok := d.describe(s); ok {
				races = append(races, r)
			}
		}
	}
	clear(d.suspects[len(undecided):])
	d.suspects = undecided
	return races
}

func conflict(a, b *operation) (suspect, bool) {
	for _, pair := range conflicts {
		for bytes := range a.touched[pair[0]].common(b.touched[pair[1]]) {
			peeks := pair == [2]use{reads, updates} && a.updates(bytes) || pair == [2]use{updates, reads} && b.updates(bytes)
			if !peeks {
				return suspect{sides: [2]*operation{a, b}, uses: pair, bytes: bytes}, true
			}
		}
	}
	return suspect{}, false
}

func (f *footprint) updates(bytes span) bool { return f.touched[updates].meets(ranges{bytes}) }

// keep adds an operation to its strand's, and drops those that can no longer race or that it stands in for.
func (d *Detector) keep(op *operation) {
	s := d.strands[op.strand]
	if last := len(s.finished) - 1; last >= 0 && s.finished[last].sameAs(op) {
		op.acceptedAt = max(op.acceptedAt, s.finished[last].acceptedAt)
		op.since, op.startedAt, s.finished = s.finished[last].since, s.finished[last].startedAt, s.finished[:last]
	}
	s.finished = append(s.finished, op)
	if len(s.finished) > keptOnStrand {
		for _, old := range s.finished[:keptOnStrand/4] {
			s.keepFlagsOf(old)
		}
		s.finished = slices.Delete(s.finished, 0, keptOnStrand/4)
	}
	s.finished = slices.DeleteFunc(s.finished, func(old *operation) bool {
		return old != op && len(old.touched[polls]) == 0 && d.behindAll(old)
	})
}

func (op *operation) sameAs(other *operation) bool {
	return op.marks == other.marks && slices.EqualFunc(op.touched[:], other.touched[:], slices.Equal)
}

// behindAll reports whether all work to come will come after an operation.
func (d *Detector) behindAll(op *operation) bool {
	if op.count > d.host.at(op.strand) {
		return false
	}
	for _, other := range d.accepted {
		if !op.precedes(other) {
			return false
		}
	}
	for _, s := range d.streams {
		if s.published.Len() > 0 && op.count > s.published.At(0).host.at(op.strand) {
			return false
		}
	}
	return true
}

// Forget implements hsa.Witness.
func (d *Detector) Forget(addr, size uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.strands {
		for _, op := range s.finished {
			for _, u := range [...]use{reads, writes, updates} {
				op.touched[u] = op.touched[u].without(span{addr, addr + size})
			}
		}
	}
}

var useNames = [...]string{reads: "read", writes: "write", updates: "atomic update"}

func (d *Detector) describe(s suspect) (report.Report, bool) {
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
	if s.uses[0] == reads || s.uses[1] != reads && s.sides[0].acceptedAt > s.sides[1].acceptedAt {
		slices.Reverse(s.sides[:])
		slices.Reverse(s.uses[:])
	}
	for i, op := range s.sides {
		r.Sides = append(r.Sides, op.side(s.uses[i], s.bytes))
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
func (op *operation) side(u use, bytes span) report.Side {
	w := op.work
	if w.Kind != soft.DispatchWork {
		return report.Side{Action: useNames[u] + " by " + w.String(), Queue: op.stream.queue}
	}
	run, _ := op.touched[u].around(bytes.start)
	var found sample
	for _, s := range op.samples {
		inConflict := s.address >= bytes.start && s.address < bytes.end
		if s.use == u && (inConflict || found.pc == 0 && s.address >= run.start && s.address < run.end) {
			if found = s; inConflict {
				break
			}
			found.item = nil
		}
	}
	side := report.SideOf(w, useNames[u], found.pc)
	if found.item != nil {
		side.Group, side.WorkItem = &found.item.group, &found.item.id
	}
	return side
}
