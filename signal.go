package doorbell

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/clock"
)

// signalSpin is how long Signal.Sync looks for itself before it leaves that to the device's monitor.
const signalSpin = 100 * time.Microsecond

// Signal is a number that the host and running kernels both see. A kernel receives it as an int64_t*, and should use
// system-scope atomic loads and stores on it.
type Signal struct {
	owner *resource
	addr  uint64

	mu       sync.Mutex
	word     *atomic.Int64 // in pinned memory until that is released, then on the Go heap
	sleepers sleepers
	checked  int64 // the value that the sleepers were last held against
}

// Condition is how [Signal.Sync] compares a signal with a value.
type Condition int

// The conditions. Each has the signal on its left: Less is met while the signal is less than the value.
const (
	Equal Condition = iota
	NotEqual
	Less
	AtLeast
)

func (c Condition) met(signal, value int64) bool {
	return [...]bool{
		Equal:    signal == value,
		NotEqual: signal != value,
		Less:     signal < value,
		AtLeast:  signal >= value,
	}[c]
}

// NewSignal makes a signal with an initial value.
func (d *Device) NewSignal(value int64) (*Signal, error) {
	s := &Signal{}
	err := d.visitForMemory(func() error {
		mem, err := d.be.Alloc(backend.HostMemory, sizeOf[int64]())
		if err != nil {
			return err
		}
		s.addr, s.word = mem.Addr, &elementsOf[atomic.Int64](mem.Host, 1)[0]
		s.word.Store(value)
		s.owner = &resource{dev: d, noun: "signal", free: func() {
			s.detach()
			d.free(mem)
		}}
		enrol(d, d.signals, s)
		return nil
	})
	if err != nil {
		return nil, failed("new signal", err)
	}
	d.ledger.Opened("signal", s.owner.closed)
	return s, nil
}

func (s *Signal) isNil() bool { return s == nil || s.owner == nil }

// Load returns the value.
func (s *Signal) Load() int64 {
	if s.isNil() {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.word.Load()
}

// Store sets the value.
func (s *Signal) Store(value int64) {
	s.change(func(word *atomic.Int64) int64 {
		word.Store(value)
		return value
	})
}

// Add adds to the value. Unless [DeviceInfo].HostAtomics is set, no kernel may change the signal at the same time.
func (s *Signal) Add(delta int64) {
	s.change(func(word *atomic.Int64) int64 { return word.Add(delta) })
}

func (s *Signal) change(f func(*atomic.Int64) int64) {
	if s.isNil() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owner.forgive()
	s.wake(f(s.word), nil)
}

// Sync waits until the signal meets a condition. It notices every value that the host sets, but may miss one that a
// kernel sets only briefly.
//
// It fails if the signal or its device is closed or lost first. It also fails if the work that was last given the
// signal has failed and no other work has it, so that a fault does not leave it waiting for ever.
func (s *Signal) Sync(ctx context.Context, c Condition, value int64) error {
	return failed("sync signal", s.sync(ctx, c, value))
}

func (s *Signal) sync(ctx context.Context, c Condition, value int64) error {
	switch {
	case s.isNil():
		return errNilSignal
	case ctx == nil:
		return errNilContext
	case c < Equal || c > AtLeast:
		return invalid("unknown condition %d", c)
	}
	if err := s.owner.dev.owns(s.owner); err != nil {
		return err
	}
	w := s.owner.dev.trace.Wait("Signal.Sync")
	err := s.await(ctx, c, value)
	s.owner.dev.traceProgress()
	return w.End(err)
}

func (s *Signal) await(ctx context.Context, c Condition, value int64) error {
	if c.met(s.Load(), value) {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}

	s.mu.Lock()
	b := s.sleepers.add(c, value)
	s.wake(s.word.Load(), nil)
	alone := s.sleepers.bunks() == 1 && b.count == 1
	s.mu.Unlock()
	for start := clock.Now(); alone && !b.awake() && clock.Now()-start < signalSpin; {
		runtime.Gosched()
		s.check()
	}
	if !b.awake() {
		s.owner.dev.beginSignalWait(s)
		defer s.owner.dev.endSignalWait(s)
		if s.owner.dev.stalls != nil {
			defer s.followWait(c, value)()
		}
		s.check()
	}

	select {
	case <-b.woken:
		return b.err
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sleepers.leave(c, b)
		return ctx.Err()
	}
}

// check wakes the sleepers that a kernel has satisfied, or that nothing will.
func (s *Signal) check() {
	s.mu.Lock()
	defer s.mu.Unlock()
	hopeless := s.hopeless() // first: whatever was written before the failure still counts
	if value := s.word.Load(); value != s.checked || hopeless != nil {
		s.wake(value, hopeless)
	}
}

func (s *Signal) hopeless() error {
	r := s.owner
	if err := r.dev.usable(); err != nil {
		return err
	}
	if r.closed() {
		return r.errClosed()
	}
	if err := r.abandoned.Load(); err != nil && !r.inUse() {
		return fmt.Errorf("the work that had the signal failed: %w", *err)
	}
	return nil
}

// wake needs mu.
func (s *Signal) wake(value int64, err error) {
	s.checked = value
	s.sleepers.wake(value, err)
}

// Close releases the signal once the work that uses it has finished, and does not wait for that. Until then
// Load, Store and Add still reach that work; afterwards they are harmless. Closing twice does nothing.
func (s *Signal) Close() error {
	if !s.isNil() {
		s.owner.close()
		s.check()
	}
	return nil
}

// detach moves the value out of pinned memory, which is about to be released.
func (s *Signal) detach() {
	s.mu.Lock()
	kept := new(atomic.Int64)
	kept.Store(s.word.Load())
	s.word = kept
	s.mu.Unlock()
	s.check()
	strike(s.owner.dev, s.owner.dev.signals, s)
}

// Buffer returns the signal as a buffer of one element, for generated bindings, which take a *Buffer[int64] where a
// kernel takes an int64_t*. Passing it to a kernel is the same as passing the signal. It shares the signal's lifetime,
// and needs no closing.
func (s *Signal) Buffer() *Buffer[int64] {
	if s == nil {
		return nil
	}
	return &Buffer[int64]{view{owner: s.owner, len: 1, addr: s.addr, size: sizeOf[int64]()}}
}
