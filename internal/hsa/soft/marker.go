package soft

import (
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/hsa"
)

// A marker is a barrier packet that depends on no signal. It only tells that the queue has got so far.
//
// HIP 7 sends one as it finishes with a stream, and destroys its completion signal without waiting. A card has taken
// the marker microseconds earlier, but here the packet processor may not have had a core yet.

// markers holds the signals that were destroyed before the marker that completes them.
type markers struct {
	mu       sync.Mutex
	next     uint64 // the barriers below this index have completed
	deferred []deferredSignal
}

type deferredSignal struct {
	index  uint64
	signal *Signal
}

// DestroyAfterMarker reports whether a marker has yet to complete the signal. If so, its queue destroys it afterwards.
func (s *Signal) DestroyAfterMarker() (deferred bool) {
	if s.Load() <= 0 {
		return false
	}
	s.runtime.queues.each(func(q *Queue) { deferred = deferred || q.built.Load() && q.deferDestroy(s) })
	return deferred
}

func (q *Queue) deferDestroy(s *Signal) bool {
	m, abi := &q.markers, q.ring.ABI()
	m.mu.Lock()
	defer m.mu.Unlock()
	// The packet that the processor has taken is still in its slot, but for its header.
	first := max(max(abi.ReadIndex.Load(), 1)-1, m.next)
	for index := min(abi.WriteIndex.Load(), first+uint64(abi.Size)); index > first && !q.stopped.Load(); index-- {
		var p hsa.Packet
		q.ring.Inspect(index-1, &p)
		if p.Completion == s.Handle() && p.Barrier().Dependencies == [5]hsa.SignalHandle{} {
			m.deferred = append(m.deferred, deferredSignal{index - 1, s})
			return true
		}
	}
	return false
}

// passed tells that the barriers below an index have completed, or never will.
func (m *markers) passed(next uint64) {
	var due []*Signal
	m.mu.Lock()
	m.next = next
	m.deferred = slices.DeleteFunc(m.deferred, func(o deferredSignal) bool {
		if o.index < next {
			due = append(due, o.signal)
		}
		return o.index < next
	})
	m.mu.Unlock()
	for _, s := range due {
		s.Destroy()
	}
}
