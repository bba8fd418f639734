package doorbell

import (
	"context"

	"github.com/doorbell/doorbell/internal/core"
)

// Signal is a number that the host and running kernels both see. A kernel receives it as an int64_t*, and should use
// system-scope atomic loads and stores on it.
type Signal struct{ impl core.Signal }

// Condition is how [Signal.Sync] compares a signal with a value.
type Condition int

// The conditions. Each has the signal on its left: Less is met while the signal is less than the value.
const (
	Equal Condition = iota
	NotEqual
	Less
	AtLeast
)

// NewSignal makes a signal with an initial value.
func (d *Device) NewSignal(value int64) (*Signal, error) {
	s, err := impl(d).NewSignal(value)
	return wrap[Signal](s), core.Failed("new signal", err)
}

// Load returns the value.
func (s *Signal) Load() int64 { return impl(s).Load() }

// Store sets the value.
func (s *Signal) Store(value int64) { impl(s).Store(value) }

// Add adds to the value. Unless [DeviceInfo].HostAtomics is set, no kernel may change the signal at the same time.
func (s *Signal) Add(delta int64) { impl(s).Add(delta) }

// Sync waits until the signal meets a condition. It notices every value that the host sets, but may miss one that a
// kernel sets only briefly.
//
// It fails if the signal or its device is closed or lost first. It also fails if the work that was last given the
// signal has failed and no other work has it, so that a fault does not leave it waiting for ever.
func (s *Signal) Sync(ctx context.Context, c Condition, value int64) error {
	return core.Failed("sync signal", impl(s).Sync(ctx, int(c), value))
}

// Buffer returns the signal as a buffer of one element, for generated bindings, which take a *Buffer[int64] where a
// kernel takes an int64_t*. Passing it to a kernel is the same as passing the signal. It shares the signal's lifetime,
// and needs no closing.
func (s *Signal) Buffer() *Buffer[int64] { return wrap[Buffer[int64]](impl(s).Buffer()) }

// Close releases the signal once the work that uses it has finished, and does not wait for that. Until then
// Load, Store and Add still reach that work; afterwards they are harmless. Closing twice does nothing.
func (s *Signal) Close() error { return impl(s).Close() }
