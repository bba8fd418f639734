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

// timeline knows how far a queue has got, and recycles what lies behind. It has no goroutine: that is
// done by whoever asks for progress.
type timeline struct {
	device *device

	mu          sync.Mutex
	markers     fifo.Queue[marker]            // given and not yet seen reached
	kept        fifo.Queue[resource]          // in order of last use
	sinceMarker int                           // how many of kept follow the last marker
	times       fifo.Queue[backend.Timestamp] // of timed markers that were reached
	clocks      fifo.Queue[markerClock]       // of markers that were reached, if races are looked for
	reached     backend.Position
	err         error
}

type marker struct {
	at     backend.Position
	signal *signal
	frees  int // how many of kept come between the marker before and this one
	timed  bool
}

// keep retains a reference to r until the next marker is reached.
func (t *timeline) keep(r resource) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept.Push(r)
	t.sinceMarker++
}

// addMarker returns the signal that the packet of a new marker must complete.
func (t *timeline) addMarker(at backend.Position, timed bool) (*signal, error) {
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
	t.markers.Push(marker{at: at, signal: s, frees: t.sinceMarker, timed: timed})
	t.sinceMarker = 0
	return s, nil
}

// collect moves past the markers that have been reached. The caller holds mu.
func (t *timeline) collect() {
	for t.err == nil && t.markers.Len() > 0 && t.markers.At(0).signal.Load() == completed {
		m := t.markers.Pop()
		if m.timed {
			_, end := t.device.agent.Elapsed(m.signal.Signal)
			t.times.Push(ticksToDuration(end, t.device.clockHz))
		}
		if t.device.detector != nil {
			t.remember(&m)
		}
		m.signal.release()
		for range m.frees {
			t.kept.Pop().release()
		}
		t.reached = m.at
	}
}

func ticksToDuration(ticks, hz uint64) time.Duration {
	high, low := bits.Mul64(ticks%hz, uint64(time.Second))
	fraction, _ := bits.Div64(high, low, hz)
	return time.Duration(ticks/hz)*time.Second + time.Duration(fraction)
}

// signalOf returns a reference to the signal of a marker that lies ahead. Otherwise it returns nil, and whether the
// marker was reached rather than lost to a failure.
func (t *timeline) signalOf(at backend.Position) (s *signal, reached bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.collect()
	i := sort.Search(t.markers.Len(), func(i int) bool { return t.markers.At(i).at >= at })
	if at <= t.reached || t.err != nil || i == t.markers.Len() {
		return nil, at <= t.reached
	}
	return t.markers.At(i).signal.retain(), false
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

func (t *timeline) Timestamp(backend.Position) backend.Timestamp {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.times.Pop()
}

// end fixes the position for good, and wakes those who wait for later markers.
func (t *timeline) end(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil {
		return
	}
	t.collect()
	t.err = err
	for i := range t.markers.Len() {
		t.markers.At(i).signal.CompareAndSwap(pending, abandoned)
	}
}

// discard recycles what is left of an ended timeline, once no packet can run.
func (t *timeline) discard() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.markers.Len() > 0 {
		t.markers.Pop().signal.release()
	}
	for t.kept.Len() > 0 {
		t.kept.Pop().release()
	}
}
