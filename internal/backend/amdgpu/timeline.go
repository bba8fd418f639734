package amdgpu

import (
	"context"
	"math/bits"
	"sort"
	"sync"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/hsa"
)

// timeline knows how far a queue has got, and recycles what lies behind. Nothing runs for it: whoever asks for
// progress does the collecting.
type timeline struct {
	device *device

	mu       sync.Mutex
	marks    fifo.Queue[mark]     // given and not yet seen reached
	held     fifo.Queue[resource] // in order of last use
	unmarked int                  // how many of held follow the last mark
	times    fifo.Queue[reading]  // of timed marks that were reached
	proofs   fifo.Queue[proof]    // of marks that were reached, if there is a witness
	reached  backend.Position
	err      error
}

type mark struct {
	at     backend.Position
	signal *signal
	frees  int // how many of held come between the mark before and this one
	timed  bool
}

type reading struct {
	at   backend.Position
	time backend.Timestamp
}

// hold takes over a use of r until the next mark is reached.
func (t *timeline) hold(r resource) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held.Push(r)
	t.unmarked++
}

// addMark returns the signal that the packet of a new mark must complete.
func (t *timeline) addMark(at backend.Position, timed bool) (*signal, error) {
	s, err := t.device.newSignal()
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil {
		s.release()
		return nil, t.err
	}
	t.marks.Push(mark{at: at, signal: s, frees: t.unmarked, timed: timed})
	t.unmarked = 0
	return s, nil
}

// collect moves past the marks that have been reached. The caller holds mu.
func (t *timeline) collect() {
	for t.err == nil && t.marks.Len() > 0 && t.marks.At(0).signal.Load() == completed {
		m := t.marks.Pop()
		if m.timed {
			_, end := t.device.agent.Elapsed(m.signal.Signal)
			t.times.Push(reading{m.at, ticksToDuration(end, t.device.clockHz)})
		}
		if t.device.witness != nil {
			t.remember(&m)
		}
		m.signal.release()
		for range m.frees {
			t.held.Pop().release()
		}
		t.reached = m.at
	}
}

func ticksToDuration(ticks, hz uint64) time.Duration {
	high, low := bits.Mul64(ticks%hz, uint64(time.Second))
	fraction, _ := bits.Div64(high, low, hz)
	return time.Duration(ticks/hz)*time.Second + time.Duration(fraction)
}

// signalOf returns a use of the signal of a mark that lies ahead. Otherwise it returns nil, and whether the mark was
// reached rather than lost to a failure.
func (t *timeline) signalOf(at backend.Position) (s *signal, reached bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.collect()
	i := sort.Search(t.marks.Len(), func(i int) bool { return t.marks.At(i).at >= at })
	if at <= t.reached || t.err != nil || i == t.marks.Len() {
		return nil, at <= t.reached
	}
	return t.marks.At(i).signal.retain(), false
}

func (t *timeline) Progress() (backend.Position, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.collect()
	return t.reached, t.err
}

func (t *timeline) Await(ctx context.Context, at backend.Position) {
	if s, _ := t.signalOf(at); s != nil {
		_, _ = s.Sync(ctx, hsa.Less, pending) // the caller asks Progress what happened
		s.release()
	}
}

func (t *timeline) Timestamp(at backend.Position) backend.Timestamp {
	t.mu.Lock()
	defer t.mu.Unlock()
	var r reading
	for t.times.Len() > 0 && t.times.At(0).at <= at {
		r = t.times.Pop()
	}
	return r.time
}

// end fixes the position for good, and wakes those who wait for later marks.
func (t *timeline) end(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil {
		return
	}
	t.collect()
	t.err = err
	for i := range t.marks.Len() {
		t.marks.At(i).signal.CompareAndSwap(pending, abandoned)
	}
}

// discard recycles what is left of an ended timeline, once no packet can run.
func (t *timeline) discard() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.marks.Len() > 0 {
		t.marks.Pop().signal.release()
	}
	for t.held.Len() > 0 {
		t.held.Pop().release()
	}
}
