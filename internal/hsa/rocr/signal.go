//go:build linux

package rocr

import (
	"context"
	"sync"

	"github.com/doorbell/doorbell/internal/driver/dylib"
	"github.com/doorbell/doorbell/internal/driver/rocr"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// signal implements hsa.Signal. Changes go through the library, which wakes its sleepers or, for a doorbell, writes to
// the card. So do the loads that are acted on, so that a library which checks for races knows what the host has seen.
type signal struct {
	runtime *Runtime // nil for a doorbell, which is its queue's and is only stored to
	handle  uintptr
	edge    hsa.Edge

	mu        sync.Mutex
	handlers  map[goal]*handler
	destroyed bool
}

type goal struct {
	condition hsa.Condition
	value     int64
}

// A handler is a registration with hsa_amd_signal_async_handler. That cannot be withdrawn, so all who wait for one goal
// share one, and waits that are cancelled do not pile them up.
type handler struct {
	signal *signal
	goal   goal
	id     uintptr
	fired  chan struct{}
}

var (
	handlers registry[*handler]

	onSignal = dylib.Callback(func(_, id uintptr) (again uintptr) {
		if h := handlers.get(id); h != nil {
			h.signal.mu.Lock()
			defer h.signal.mu.Unlock()
			h.fire()
		}
		return 0
	})

	errDestroyed = hsa.Errorf(hsa.StatusInvalidSignal, "the signal was destroyed")
)

// NewSignal implements hsa.Runtime.
func (r *Runtime) NewSignal(value int64) (hsa.Signal, error) {
	// A signal with no list of consumers raises interrupts, and only that kind takes handlers.
	handle, err := out[uintptr](rocr.SignalCreate, uintptr(value), 0, 0)
	if err != nil {
		return nil, err
	}
	s := &signal{runtime: r, handle: handle, handlers: map[goal]*handler{}}
	r.signals.add(s)
	return s, nil
}

func (s *signal) Handle() hsa.SignalHandle { return hsa.SignalHandle(s.handle) }

func (s *signal) Load() int64 {
	value := callSignal(rocr.SignalLoad, s.handle, 0, 0)
	s.edge.Acquire()
	return value
}

// peek is for polling, where a foreign call would cost more than all the rest.
func (s *signal) peek() int64 { return mem.At[hsa.SignalABI](uint64(s.handle)).Value.Load() }

func (s *signal) change(fn *dylib.Function, a, b int64) int64 {
	s.edge.Release()
	old := callSignal(fn, s.handle, a, b)
	s.edge.Acquire()
	return old
}

func (s *signal) Store(value int64) { s.change(rocr.SignalStore, value, 0) }
func (s *signal) Add(delta int64)   { s.change(rocr.SignalAdd, delta, 0) }

func (s *signal) CompareAndSwap(expected, value int64) int64 {
	return s.change(rocr.SignalCAS, expected, value)
}

func (s *signal) Sync(ctx context.Context, c hsa.Condition, value int64) (int64, error) {
	var seen int64
	var err error
	over := func() bool {
		// The lock keeps the value mapped.
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.destroyed {
			err = errDestroyed
			return true
		}
		if seen = s.peek(); c.Holds(seen, value) {
			seen = s.Load()
		}
		return c.Holds(seen, value)
	}
	for !hsa.Spin(hsa.SpinTime, over) {
		if err := ctx.Err(); err != nil {
			return seen, err
		}
		fired, err := s.arm(goal{c, value})
		if err != nil {
			return seen, err
		}
		select {
		case <-fired:
		case <-ctx.Done():
		}
	}
	return seen, err
}

// arm returns a channel that is closed once the goal has been met, or the signal destroyed.
func (s *signal) arm(g goal) (<-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.destroyed {
		return nil, errDestroyed
	}
	if h := s.handlers[g]; h != nil {
		return h.fired, nil
	}
	h := &handler{signal: s, goal: g, fired: make(chan struct{})}
	h.id, s.handlers[g] = handlers.add(h), h
	err := invoke(rocr.AsyncHandler, s.handle, uintptr(g.condition), uintptr(g.value), onSignal(), h.id)
	if err != nil {
		h.fire()
	}
	return h.fired, err
}

// fire needs the signal's lock. Only the first call does anything.
func (h *handler) fire() {
	if h.signal.handlers[h.goal] == h {
		delete(h.signal.handlers, h.goal)
		handlers.remove(h.id)
		close(h.fired)
	}
}

func (s *signal) Destroy() {
	if s.runtime == nil || !s.runtime.signals.take(s) {
		return
	}
	s.mu.Lock()
	s.destroyed = true
	for _, h := range s.handlers {
		h.fire()
	}
	s.mu.Unlock()
	_ = invoke(rocr.SignalDestroy, s.handle) // it fails only for a bad handle
}
