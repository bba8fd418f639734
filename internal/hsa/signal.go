package hsa

import (
	"context"
	"structs"
	"sync/atomic"
)

// Signal is a 64-bit value that hosts, packet processors and kernels change and wait for. Every operation has
// acquire and release order at system scope.
type Signal interface {
	Handle() SignalHandle

	Load() int64
	Store(value int64)
	Add(delta int64)

	// CompareAndSwap stores value if the signal holds expected. It returns what the signal held.
	CompareAndSwap(expected, value int64) (old int64)

	// Sync blocks until the signal meets the condition, and returns the value that did. It returns without that only
	// with an error: that of ctx, or because the signal was destroyed. A value that comes and goes may be missed.
	Sync(ctx context.Context, c Condition, value int64) (int64, error)

	Destroy()
}

type listeningKey struct{}

// Listening marks the waits under a context as those of a server for kernels, beside which the program goes on.
func Listening(ctx context.Context) context.Context {
	return context.WithValue(ctx, listeningKey{}, true)
}

// IsListening reports whether a context has that mark.
func IsListening(ctx context.Context) bool { return ctx.Value(listeningKey{}) != nil }

// SignalHandle is hsa_signal_t: the address of a SignalABI, or zero for no signal.
type SignalHandle uint64

// Condition is hsa_signal_condition_t.
type Condition uint32

// The conditions that a signal can be asked to meet.
const (
	Equal Condition = iota
	NotEqual
	Less
	AtLeast
)

// Valid reports whether c is one of the four conditions.
func (c Condition) Valid() bool { return c <= AtLeast }

// Holds reports whether observed stands in this relation to value.
func (c Condition) Holds(observed, value int64) bool {
	switch c {
	case Equal:
		return observed == value
	case NotEqual:
		return observed != value
	case Less:
		return observed < value
	default:
		return observed >= value
	}
}

// UserSignal is the Kind of a signal whose value is in its SignalABI.
const UserSignal = 1

// SignalABI is amd_signal_t, which device code reads and writes. It is aligned to 64 bytes.
type SignalABI struct {
	_     structs.HostLayout
	Kind  int64
	Value atomic.Int64

	// After it changes Value, a kernel stores EventID at EventMailbox, unless that is zero, and raises an interrupt.
	EventMailbox uint64
	EventID      uint32
	_            uint32

	Start, End atomic.Uint64 // the times of the last packet that completed the signal
	Queue      uint64        // the QueueABI of a doorbell
	_          [2]uint32
}
