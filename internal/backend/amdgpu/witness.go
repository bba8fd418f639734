package amdgpu

import (
	"sort"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/hsa"
)

// keptProofs is how many markers a timeline remembers. An older one is taken for the oldest of those.
const keptProofs = 4096

// proof is the work that a marker that was reached vouches for.
type proof struct {
	at   backend.Position
	work hsa.Proof
}

// watchedDevice implements backend.RaceDetector.
type watchedDevice struct{ *device }

// OpenWatched is Open for a runtime that has a witness.
func OpenWatched(runtime hsa.Runtime, index int, witness hsa.Witness) (backend.Device, error) {
	opened, err := Open(runtime, index)
	d, ok := opened.(*device)
	if !ok || witness == nil {
		return opened, err
	}
	d.witness, d.info.HostMemory = witness, false // so that copies go where the witness sees them
	return watchedDevice{d}, nil
}

func (d watchedDevice) Synced(q backend.Queue, at backend.Position) {
	d.witness.Learn(q.(*queue).proofOf(at))
}

func (d watchedDevice) Forget(m backend.Memory) { d.witness.Forget(m.Addr, m.Size) }
func (d watchedDevice) Trust(m backend.Memory)  { d.witness.Trust(m.Addr) }

// remember needs mu.
func (t *timeline) remember(m *marker) {
	if t.proofs.Len() == keptProofs {
		t.proofs.Pop()
	}
	t.proofs.Push(proof{m.at, t.device.witness.Proof(m.signal.Signal)})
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

// standIn returns a held signal that is complete, and vouches for a marker that was reached.
func (q *queue) standIn(other *timeline, at backend.Position) (*signal, error) {
	s, err := q.device.newSignal()
	if err != nil {
		return nil, err
	}
	q.device.witness.Vouch(s.Signal, other.proofOf(at))
	s.Store(completed)
	q.hold(s)
	return s, nil
}
