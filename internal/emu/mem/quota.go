package mem

import "sync/atomic"

// Quota counts the bytes that are taken out of a fixed number. Its methods are safe for concurrent use.
type Quota struct {
	size uint64
	used atomic.Uint64
}

// NewQuota returns a quota of which nothing is taken.
func NewQuota(size uint64) *Quota { return &Quota{size: size} }

// Size returns how many bytes there are in all.
func (q *Quota) Size() uint64 { return q.size }

// Free returns how many are not taken.
func (q *Quota) Free() uint64 { return q.size - q.used.Load() }

// Take takes n bytes, or reports that there are not so many.
func (q *Quota) Take(n uint64) bool { return q.TakeWithin(n, q.size) }

// TakeWithin is Take that leaves no more than ceiling taken.
func (q *Quota) TakeWithin(n, ceiling uint64) bool {
	for ceiling = min(ceiling, q.size); ; {
		used := q.used.Load()
		if n > ceiling || used > ceiling-n {
			return false
		}
		if q.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

// Give returns n bytes that were taken.
func (q *Quota) Give(n uint64) { q.used.Add(-n) }
