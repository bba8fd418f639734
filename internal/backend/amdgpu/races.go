package amdgpu

import (
	"sort"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/hsa"
)

// The race detector must know which work the user has waited for, and cannot tell from the signals: the back end also
// reads them to recycle them, and skips waits that it knows to be over. So each timeline keeps, for its recent markers,
// the set of work that had finished there (an hsa.Proof), and passes it on when the user or another queue waits.

// keptProofs is how many markers a timeline remembers. An older one is taken for the oldest of those.
const keptProofs = 4096

// proof is the work that had finished when a marker was reached.
type proof struct {
	at   backend.Position
	work hsa.Proof
}

// checkedDevice implements backend.RaceDetector.
type checkedDevice struct{ *device }

// OpenWatched is Open for a runtime that may have a race detector.
func OpenWatched(runtime hsa.Runtime, index int, detector hsa.Witness) (backend.Device, error) {
	opened, err := Open(runtime, index)
	d, ok := opened.(*device)
	if !ok || detector == nil {
		return opened, err
	}
	d.detector, d.info.HostMemory = detector, false // so that copies go where the detector sees them
	return checkedDevice{d}, nil
}

func (d checkedDevice) Synced(q backend.Queue, at backend.Position) {
	d.detector.Learn(q.(*queue).proofOf(at))
}

func (d checkedDevice) Forget(m backend.Memory) { d.detector.Forget(m.Addr, m.Size) }
func (d checkedDevice) Trust(m backend.Memory)  { d.detector.Trust(m.Addr) }

// remember keeps the proof of a marker that was just reached. It needs mu.
func (t *timeline) remember(m *marker) {
	if t.proofs.Len() == keptProofs {
		t.proofs.Pop()
	}
	t.proofs.Push(proof{m.at, t.device.detector.Proof(m.signal.Signal)})
}

// proofOf returns that of the last marker up to a position.
func (t *timeline) proofOf(at backend.Position) hsa.Proof {
	t.mu.Lock()
	defer t.mu.Unlock()
	after := sort.Search(t.proofs.Len(), func(i int) bool { return t.proofs.At(i).at > at })
	if after == 0 && t.proofs.Len() < keptProofs {
		return nil
	}
	return t.proofs.At(max(after-1, 0)).work
}

// completedSignal returns a held signal that is complete, and orders its waiter after a marker that was reached.
func (q *queue) completedSignal(other *timeline, at backend.Position) (*signal, error) {
	s, err := q.device.newSignal()
	if err != nil {
		return nil, err
	}
	q.device.detector.Vouch(s.Signal, other.proofOf(at))
	s.Store(completed)
	q.hold(s)
	return s, nil
}
