//go:build !race

package hsa

// Edge shows the race detector an ordering that is made outside the Go heap, where it ignores atomics. In other builds
// it is nothing.
type Edge struct{}

// Release goes before the store that publishes.
func (*Edge) Release() {}

// Acquire goes after the load that saw the store.
func (*Edge) Acquire() {}
