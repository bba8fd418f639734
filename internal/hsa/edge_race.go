//go:build race

package hsa

import "sync/atomic"

// Edge shows the race detector an ordering that is made outside the Go heap, where it ignores atomics.
type Edge struct{ word atomic.Uint32 }

// Release goes before the store that publishes.
func (e *Edge) Release() { e.word.Add(1) }

// Acquire goes after the load that saw the store.
func (e *Edge) Acquire() { e.word.Load() }
