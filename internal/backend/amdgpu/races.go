package amdgpu

import (
	"sort"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/hsa"
)

// The race detector must know which work the user has waited for, and cannot tell from the signals: the back end also
// reads them to recycle them, and skips waits that it knows to be over. So each timeline keeps, for its recent markers,
// a vector clock of the work that had finished there, and passes it on when the user or another queue waits.

// keptClocks is how many markers a timeline remembers. An older one is taken for the oldest of those.
const keptClocks = 4096

// markerClock is the work that had finished when a marker was reached.
type markerClock struct {
	at   backend.Position
	work hsa.VectorClock
}

// checkedDevice implements backend.RaceDetector.
type checkedDevice struct{ *device }

// OpenWithDetector is Open for a runtime that may have a race detector.
func OpenWithDetector(runtime hsa.Runtime, index int, detector hsa.RaceAnnotator) (backend.Device, error) {
	opened, err := Open(runtime, index)
	d, ok := opened.(*device)
	if !ok || detector == nil {
		return opened, err
	}
	d.detector, d.info.HostMemory = detector, false // so that copies go where the detector sees them
	return checkedDevice{d}, nil
}

func (d checkedDevice) Synced(q backend.Queue, at backend.Position) {
	d.detector.Acquire(q.(*queue).clockAt(at))
}

func (d checkedDevice) Forget(m backend.Memory) { d.detector.Forget(m.Addr, m.Size) }
func (d checkedDevice) Trust(m backend.Memory)  { d.detector.Trust(m.Addr) }

// remember keeps the vector clock of a marker that was just reached. It needs mu.
func (t *timeline) remember(m *marker) {
	if t.clocks.Len() == keptClocks {
		t.clocks.Pop()
	}
	t.clocks.Push(markerClock{m.at, t.device.detector.ClockOf(m.signal.Signal)})
}

// clockAt returns the vector clock of the last marker up to a position.
func (t *timeline) clockAt(at backend.Position) hsa.VectorClock {
	t.mu.Lock()
	defer t.mu.Unlock()
	after := sort.Search(t.clocks.Len(), func(i int) bool { return t.clocks.At(i).at > at })
	if after == 0 && t.clocks.Len() < keptClocks {
		return nil
	}
	return t.clocks.At(max(after-1, 0)).work
}

// completedSignal returns a kept signal that is complete, and orders its waiter after a marker that was reached.
func (q *queue) completedSignal(other *timeline, at backend.Position) (*signal, error) {
	s, err := q.device.newSignal()
	if err != nil {
		return nil, err
	}
	q.device.detector.SetClock(s.Signal, other.clockAt(at))
	s.Store(completed)
	q.keep(s)
	return s, nil
}
