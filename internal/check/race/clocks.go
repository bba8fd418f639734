package race

import (
	"maps"
	"slices"

	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// The happens-before order of dispatches and copies is kept in vector clocks. A clock's components cannot be queues,
// since a queue's packets may run concurrently. They are chains instead: each operation is appended to a chain whose
// last operation happens before it (a greedy chain decomposition).
//
// The host counts as one thread, because its own locks cannot be seen. Everything in this file needs Detector.mu.

// maxChains bounds the length of a vector clock. Beyond it, unordered operations share a chain, which can hide a race.
const maxChains = 128

// vectorClock has, for each chain, how many of its operations happen before some point. It is immutable.
type vectorClock []uint64

func (c vectorClock) at(chain int) uint64 {
	if chain < len(c) {
		return c[chain]
	}
	return 0
}

func (c vectorClock) covers(other vectorClock) bool {
	for chain, count := range other {
		if count > c.at(chain) {
			return false
		}
	}
	return true
}

func (c vectorClock) join(other vectorClock) vectorClock {
	switch {
	case c.covers(other):
		return c
	case other.covers(c):
		return other
	}
	both := make(vectorClock, max(len(c), len(other)))
	for chain := range both {
		both[chain] = max(c.at(chain), other.at(chain))
	}
	return both
}

// chain is a sequence of operations, each of which happens before the next.
type chain struct {
	count    uint64
	stream   *stream      // that used it last
	finished []*operation // those that later ones may still race with, oldest first
	evicted  *operation   // sums up the flags of those evicted from finished; may be nil
}

// stream is the ordering state of a queue or a copy queue.
type stream struct {
	queue uint64
	all   vectorClock // the join of all operations that it has started
	floor vectorClock // happens before all that it has yet to start

	rung        uint64 // packets below this are in submissions, or have been accepted
	submissions fifo.Queue[submission]
}

// submission is the host's clock when it rang the doorbell for the packets below an index.
type submission struct {
	below uint64
	host  vectorClock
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
	switch last := s.submissions.Len() - 1; {
	case s.rung == start:
	case last >= 0 && s.submissions.At(last).host.covers(d.host):
		s.submissions.At(last).below = s.rung
	default:
		s.submissions.Push(submission{s.rung, d.host})
	}
}

// hostClockAt returns the host's clock when it submitted a packet.
func (d *Detector) hostClockAt(s *stream, index uint64) vectorClock {
	s.rung = max(s.rung, index+1)
	if s.submissions.Len() == 0 {
		return d.host
	}
	first := *s.submissions.At(0)
	if first.below <= index+1 {
		s.submissions.Pop()
	}
	return first.host
}

// assignClock orders an operation that is starting after all that it has waited for, and appends it to a chain.
func (d *Detector) assignClock(op *operation) {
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
	op.chain = d.chooseChain(op)
	chosen := d.chains[op.chain]
	chosen.count, chosen.stream = chosen.count+1, s
	op.seq, op.firstSeq = chosen.count, chosen.count

	own := make(vectorClock, max(len(op.clock), op.chain+1))
	copy(own, op.clock)
	own[op.chain] = op.seq
	op.clock, s.all = own, s.all.join(own)
}

func (d *Detector) chooseChain(op *operation) int {
	free := -1
	for i, s := range d.chains {
		if s.count == op.clock.at(i) && (free < 0 || s.stream == op.stream) {
			free = i
		}
	}
	switch {
	case free >= 0:
		return free
	case len(d.chains) == maxChains:
		return max(slices.IndexFunc(d.chains, func(s *chain) bool { return s.stream == op.stream }), 0)
	}
	d.chains = append(d.chains, new(chain))
	return len(d.chains) - 1
}

// acquire joins the clocks of the signals that an operation waited for into its own. A signal that no work has
// completed was changed by a ROCm program or by a kernel, perhaps with a plain store, and so is taken to follow all
// that has started.
func (d *Detector) acquire(op *operation) {
	for _, cond := range op.work.After {
		op.clock = op.clock.join(d.signals[cond.Signal])
		if d.rocmClient && !d.completed[cond.Signal] {
			op.clock = op.clock.join(d.allStarted())
		}
	}
}

func (d *Detector) allStarted() vectorClock {
	all := make(vectorClock, len(d.chains))
	for i, s := range d.chains {
		all[i] = s.count
	}
	return all
}

// release joins a finished operation's clock into those of its stream, its completion signal and, if that may have seen
// it finish, the host.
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
	if w.Blocking || w.Completion != nil && (w.Completion.AddressTaken() || d.hostPollsSignals) {
		d.host = d.host.join(op.clock)
	}
	if c := w.Completion; c != nil && !c.Destroyed() {
		d.signals[c], d.completed[c] = d.signals[c].join(op.clock), true
	}
}

// hostMayHavePolled reports whether the host may have submitted one side after it saw the other finish by reading a
// signal's memory directly, which no observer is told of.
func (d *Detector) hostMayHavePolled(s candidate) bool {
	a, b := s.sides[0], s.sides[1]
	if a.seq > b.signalled.at(a.chain) && b.seq > a.signalled.at(b.chain) {
		return false
	}
	if !d.hostPollsSignals && soft.SignalsTouched() {
		d.hostPollsSignals, d.host = true, d.host.join(d.signalled)
	}
	return d.hostPollsSignals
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
	if s := d.streams[q]; s != nil && d.rocmClient {
		d.host = d.host.join(s.all)
	}
	maps.DeleteFunc(d.streams, func(_ any, s *stream) bool { return s.queue == q.ID() })
}

// ClockOf implements hsa.RaceAnnotator.
func (d *Detector) ClockOf(s hsa.Signal) hsa.VectorClock {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.signals[own(s)]
}

// Acquire implements hsa.RaceAnnotator.
func (d *Detector) Acquire(v hsa.VectorClock) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.host = d.host.join(clockIn(v))
}

// SetClock implements hsa.RaceAnnotator.
func (d *Detector) SetClock(s hsa.Signal, v hsa.VectorClock) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.signals[own(s)] = clockIn(v)
}

// Pair implements hsa.RaceAnnotator.
func (d *Detector) Pair(q hsa.Queue, copies hsa.CopyQueue) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.streamOf(copies).queue = d.streamOf(q).queue
}

func own(s hsa.Signal) *soft.Signal {
	signal, _ := s.(*soft.Signal)
	return signal
}

func clockIn(v hsa.VectorClock) vectorClock {
	c, _ := v.(vectorClock)
	return c
}
