package race

import (
	"maps"
	"slices"

	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// The order of dispatches and copies is kept in vector clocks. A queue cannot be one of their components, since its
// packets need not be in order. Instead each operation joins a strand whose last one it comes after.
//
// The host counts as one thread, because its own locks cannot be seen. Everything in this file needs Detector.mu.

// maxStrands bounds a clock. Beyond it, operations are put in an order that they do not have.
const maxStrands = 128

// clock has, for each strand, how many of its operations come before something. It is never changed once made.
type clock []uint64

func (c clock) at(strand int) uint64 {
	if strand < len(c) {
		return c[strand]
	}
	return 0
}

func (c clock) covers(other clock) bool {
	for strand, count := range other {
		if count > c.at(strand) {
			return false
		}
	}
	return true
}

func (c clock) join(other clock) clock {
	switch {
	case c.covers(other):
		return c
	case other.covers(c):
		return other
	}
	both := make(clock, max(len(c), len(other)))
	for strand := range both {
		both[strand] = max(c.at(strand), other.at(strand))
	}
	return both
}

// strand is a run of operations, each after the one before.
type strand struct {
	count    uint64
	stream   *stream      // that used it last
	finished []*operation // those that later ones may still race with, oldest first
	dropped  *operation   // stands for the flags of those that were pushed out; may be nil
}

// stream is the order of a queue or a mover.
type stream struct {
	queue uint64
	all   clock // covers all that it has started
	floor clock // all that it has yet to start comes after this

	rung      uint64 // packets below this are in published, or have been accepted
	published fifo.Queue[publication]
}

// publication is what the host knew when it rang the doorbell for the packets below an index.
type publication struct {
	below uint64
	host  clock
}

func (d *Detector) streamOf(key any) *stream {
	s := d.streams[key]
	if s == nil {
		s = new(stream)
		if q, ok := key.(*soft.Queue); ok {
			s.queue = q.ID()
		}
		d.streams[key] = s
	}
	return s
}

// Rang implements soft.Observer.
func (d *Detector) Rang(q *soft.Queue) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s, ring := d.streamOf(q), q.Ring()
	end := min(ring.ABI().WriteIndex.Load(), s.rung+2*uint64(ring.ABI().Size))
	start := s.rung
	for s.rung < end && (ring.Peek(s.rung).Type() != hsa.TypeInvalid || s.rung < ring.ABI().ReadIndex.Load()) {
		s.rung++
	}
	switch last := s.published.Len() - 1; {
	case s.rung == start:
	case last >= 0 && s.published.At(last).host.covers(d.host):
		s.published.At(last).below = s.rung
	default:
		s.published.Push(publication{s.rung, d.host})
	}
}

// hostAt returns what the host knew when it published a packet.
func (d *Detector) hostAt(s *stream, index uint64) clock {
	s.rung = max(s.rung, index+1)
	if s.published.Len() == 0 {
		return d.host
	}
	first := *s.published.At(0)
	if first.below <= index+1 {
		s.published.Pop()
	}
	return first.host
}

// place puts an operation that is starting after all that it has waited for.
func (d *Detector) place(op *operation) {
	w, s := op.work, op.stream
	op.clock = op.clock.join(s.floor)
	if w.CopyQueue != nil || w.Packet.Header&hsa.Barrier != 0 {
		op.clock = op.clock.join(s.all)
		s.floor = op.clock
	}
	if w.Kind == soft.BarrierWork {
		return
	}
	d.acquire(op)
	op.strand = d.chooseStrand(op)
	chosen := d.strands[op.strand]
	chosen.count, chosen.stream = chosen.count+1, s
	op.count, op.since = chosen.count, chosen.count

	own := make(clock, max(len(op.clock), op.strand+1))
	copy(own, op.clock)
	own[op.strand] = op.count
	op.clock, s.all = own, s.all.join(own)
}

func (d *Detector) chooseStrand(op *operation) int {
	free := -1
	for i, s := range d.strands {
		if s.count == op.clock.at(i) && (free < 0 || s.stream == op.stream) {
			free = i
		}
	}
	switch {
	case free >= 0:
		return free
	case len(d.strands) == maxStrands:
		return max(slices.IndexFunc(d.strands, func(s *strand) bool { return s.stream == op.stream }), 0)
	}
	d.strands = append(d.strands, new(strand))
	return len(d.strands) - 1
}

// acquire puts an operation after what its signals vouch for. One that no work has completed was changed by a foreign
// host or by a kernel, perhaps with a plain store, and so vouches for all that has started.
func (d *Detector) acquire(op *operation) {
	for _, watch := range op.work.After {
		op.clock = op.clock.join(d.signals[watch.Signal])
		if d.foreign && !d.completed[watch.Signal] {
			op.clock = op.clock.join(d.everything())
		}
	}
}

func (d *Detector) everything() clock {
	all := make(clock, len(d.strands))
	for i, s := range d.strands {
		all[i] = s.count
	}
	return all
}

// release passes an operation's clock on to whoever waits for it.
func (d *Detector) release(op *operation) {
	w, s := op.work, op.stream
	if w.Kind == soft.BarrierWork {
		d.acquire(op)
		s.floor = s.floor.join(op.clock)
	}
	s.all = s.all.join(op.clock)
	if w.Completion != nil {
		d.signalled = d.signalled.join(op.clock)
	}
	if w.Blocking || w.Completion != nil && (w.Completion.Exposed() || d.readsHandles) {
		d.host = d.host.join(op.clock)
	}
	if c := w.Completion; c != nil && !c.Destroyed() {
		d.signals[c], d.completed[c] = d.signals[c].join(op.clock), true
	}
}

// waitedUnseen reports whether the host may have submitted one side after reading, through a signal's handle, that the
// other was over.
func (d *Detector) waitedUnseen(s suspect) bool {
	a, b := s.sides[0], s.sides[1]
	if a.count > b.signalled.at(a.strand) && b.count > a.signalled.at(b.strand) {
		return false
	}
	if !d.readsHandles && soft.SignalsTouched() {
		d.readsHandles, d.host = true, d.host.join(d.signalled)
	}
	return d.readsHandles
}

// HostChanges implements soft.Observer.
func (d *Detector) HostChanges(s *soft.Signal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.signals[s] = d.signals[s].join(d.host)
	delete(d.completed, s)
}

// HostSaw implements soft.Observer.
func (d *Detector) HostSaw(s *soft.Signal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.host = d.host.join(d.signals[s])
}

// SignalDestroyed implements soft.Observer.
func (d *Detector) SignalDestroyed(s *soft.Signal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.signals, s)
	delete(d.completed, s)
}

// QueueDestroyed implements soft.Observer. Its work has stopped, as the host knows.
func (d *Detector) QueueDestroyed(q *soft.Queue) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.streams[q]; s != nil && d.foreign {
		d.host = d.host.join(s.all)
	}
	maps.DeleteFunc(d.streams, func(_ any, s *stream) bool { return s.queue == q.ID() })
}

// Proof implements hsa.Witness.
func (d *Detector) Proof(s hsa.Signal) hsa.Proof {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.signals[own(s)]
}

// Learn implements hsa.Witness.
func (d *Detector) Learn(p hsa.Proof) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.host = d.host.join(clockIn(p))
}

// Vouch implements hsa.Witness.
func (d *Detector) Vouch(s hsa.Signal, p hsa.Proof) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.signals[own(s)] = clockIn(p)
}

// Pair implements hsa.Witness.
func (d *Detector) Pair(q hsa.Queue, m hsa.CopyQueue) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.streamOf(m).queue = d.streamOf(q).queue
}

func own(s hsa.Signal) *soft.Signal {
	signal, _ := s.(*soft.Signal)
	return signal
}

func clockIn(p hsa.Proof) clock {
	c, _ := p.(clock)
	return c
}
