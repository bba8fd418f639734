package core

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/clock"
	"github.com/doorbell/doorbell/internal/core/args"
	"github.com/doorbell/doorbell/internal/core/waitlist"
	"github.com/doorbell/doorbell/internal/hsa"
)

// signalSpin is how long Signal.Sync polls the signal itself before it leaves that to the device's poller.
const signalSpin = 100 * time.Microsecond

// Signal is a word of pinned memory that the host and running kernels both see.
type Signal struct {
	owner *resource
	addr  uint64

	mu      sync.Mutex
	word    *atomic.Int64 // in pinned memory until that is released, then on the Go heap
	waiters waitlist.Signal
	checked int64 // the value that the waiters were last compared with
}

// NewSignal makes a signal with an initial value.
func (d *Device) NewSignal(value int64) (*Signal, error) {
	s := &Signal{}
	err := d.withBackendRetry(func() error {
		mem, err := d.be.Alloc(backend.HostMemory, args.SizeOf[int64]())
		if err != nil {
			return err
		}
		s.addr, s.word = mem.Addr, &args.Elements[atomic.Int64](mem.Host, 1)[0]
		s.word.Store(value)
		s.owner = &resource{dev: d, noun: "signal", free: func() {
			s.detach()
			d.free(mem)
		}}
		register(d, d.signals, s)
		return nil
	})
	if err != nil {
		return nil, err
	}
	d.notifyCreated("signal", s.owner.closed)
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

// Add adds to the value.
func (s *Signal) Add(delta int64) {
	s.change(func(word *atomic.Int64) int64 { return word.Add(delta) })
}

func (s *Signal) change(f func(*atomic.Int64) int64) {
	if s.isNil() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owner.clearAbandoned()
	s.wake(f(s.word), nil)
}

// Sync waits until the signal meets a condition, which is numbered as an hsa.Condition.
func (s *Signal) Sync(ctx context.Context, c int, value int64) error {
	switch {
	case s.isNil():
		return errNilSignal
	case ctx == nil:
		return errNilContext
	case c < 0 || c > int(hsa.AtLeast):
		return backend.Invalidf("unknown condition %d", c)
	}
	d := s.owner.dev
	if err := d.checkUsable(s.owner); err != nil {
		return err
	}
	w := d.trace.Wait("Signal.Sync")
	err := s.await(ctx, hsa.Condition(c), value)
	if d.trace != nil {
		d.poll() // the user has heard from a running kernel, so bring the trace up to date
	}
	return w.End(err)
}

func (s *Signal) await(ctx context.Context, c hsa.Condition, value int64) error {
	if c.Holds(s.Load(), value) {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}

	s.mu.Lock()
	g := s.waiters.Add(c, value)
	s.wake(s.word.Load(), nil)
	alone := s.waiters.Groups() == 1 && g.Count == 1
	s.mu.Unlock()
	for start := clock.Now(); alone && !g.Awake() && clock.Now()-start < signalSpin; {
		runtime.Gosched()
		s.check()
	}
	if !g.Awake() {
		s.owner.dev.startPolling(s)
		defer s.owner.dev.poller.Unwatch(s)
		if s.owner.dev.waitMonitor != nil {
			defer s.trackWait(c, value)()
		}
		s.check()
	}

	select {
	case <-g.Woken:
		return g.Err
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		s.waiters.Remove(c, g)
		return ctx.Err()
	}
}

// check wakes the waiters whose condition a kernel has met, and fails them all if nothing can meet it any more.
func (s *Signal) check() {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.waitError() // first: whatever was written before the failure still counts
	if value := s.word.Load(); value != s.checked || err != nil {
		s.wake(value, err)
	}
}

func (s *Signal) waitError() error {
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
	s.waiters.Wake(value, err)
}

// Close frees the signal after its last use.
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
	unregister(s.owner.dev, s.owner.dev.signals, s)
}

// Buffer returns the signal as a buffer of one element.
func (s *Signal) Buffer() *Buffer {
	if s == nil {
		return nil
	}
	return &Buffer{owner: s.owner, len: 1, addr: s.addr, size: args.SizeOf[int64](), hostVisible: true}
}
