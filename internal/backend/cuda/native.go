//go:build linux

package cuda

import "github.com/doorbell/doorbell/internal/backend"

// Lend does not hold submitLock for the borrower, who may use the device. Instead the stream counts as busy meanwhile,
// so the context is neither idle nor destroyed.
func (q *queue) Lend() backend.Loan {
	if q.timeline.shared {
		q.dev.shared.mu.Lock()
		defer q.dev.shared.mu.Unlock()
		if err := q.pickStream(); err != nil {
			return func(func(backend.Handles) error) error { return err }
		}
	}
	d, s := q.dev, q.timeline.stream
	_ = q.writeDeferred() // a failure loses the device
	q.batcher.drain()
	q.pastMarker = true
	d.submitLock.RLock()
	s.borrowers.Add(1)
	d.submitLock.RUnlock()

	return func(use func(backend.Handles) error) (err error) {
		defer s.borrowers.Add(-1)
		defer s.setBusy()
		if err := d.do(func() error {
			err = use(backend.Handles{Device: int(d.handle), Context: d.context[0], Stream: s.handle[0]})
			return nil // the borrower's error says nothing of the device
		}); err != nil {
			return err
		}
		return err
	}
}
