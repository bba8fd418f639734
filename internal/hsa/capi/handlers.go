package capi

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/check/protocol"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// handlers calls asynchronous signal handlers and functions. As in ROCr they all run on one thread, one at a time.
// Those that are due together run in the order of their registration.
type handlers struct {
	library *Library
	thread  atomic.Uint64
	calling atomic.Bool // the thread is in a handler

	mu         sync.Mutex
	pending    []*handler // only the thread removes from it
	references map[*soft.Signal]*reference
	interrupt  context.CancelFunc // ends the thread's sleep
	stopped    bool
	done       chan struct{} // nil until the thread has started
}

type handler struct {
	closure
	cond soft.WaitCondition // without a signal for a plain function
}

// reference keeps a signal for its handlers. Clients may destroy one as soon as they have registered a handler.
type reference struct {
	handlers  int
	destroyed bool
}

// signalAsyncHandler takes a signal, a condition, a value, a callback and its data. It reads them without reflection,
// since HIP calls it for every hipDeviceSynchronize and hipMemcpy.
func (s *system) signalAsyncHandler(args uint64) hsa.Status {
	words := mem.At[[5]uint64](args)
	signal, status := s.givenSignal(hsa.SignalHandle(words[0]))
	cond := soft.WaitCondition{Signal: signal, Condition: hsa.Condition(words[1]), Value: int64(words[2])}
	switch {
	case status != success:
		return status
	case !cond.Condition.Valid() || !callback(words[3]).allows(words[3]):
		return badArgument
	}
	return s.handlers.add(&handler{closure{callback(words[3]), words[4]}, cond})
}

func (s *system) asyncFunction(f callback, data userData) hsa.Status {
	return s.handlers.add(&handler{closure: closure{f, data}})
}

func (h *handlers) add(next *handler) hsa.Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stopped {
		return hsa.StatusNotInitialized
	}
	if h.done == nil {
		h.done, h.references, h.interrupt = make(chan struct{}), map[*soft.Signal]*reference{}, func() {}
		go h.run()
	}
	if signal := next.cond.Signal; signal != nil {
		if h.references[signal] == nil {
			h.references[signal] = new(reference)
		}
		h.references[signal].handlers++
	}
	h.pending = append(h.pending, next)
	h.interrupt()
	return success
}

// destroy destroys a signal, now or when its last handler has finished.
func (h *handlers) destroy(signal *soft.Signal, monitor *protocol.Monitor) hsa.Status {
	h.mu.Lock()
	c := h.references[signal]
	if c == nil && !signal.Destroyed() {
		if h.mu.Unlock(); !signal.DestroyAfterMarker() && (monitor == nil || !monitor.Destroying(signal)) {
			signal.Destroy()
		}
		return success
	}
	defer h.mu.Unlock()
	if c == nil || c.destroyed {
		return hsa.StatusInvalidSignal
	}
	c.destroyed = true
	return success
}

func (h *handlers) remove(finished *handler) {
	signal, destroy := finished.cond.Signal, false
	h.mu.Lock()
	at := slices.Index(h.pending, finished)
	h.pending = slices.Delete(h.pending, at, at+1)
	if c := h.references[signal]; c != nil {
		c.handlers--
		if destroy = c.handlers == 0 && c.destroyed; c.handlers == 0 && !destroy {
			delete(h.references, signal)
		}
	}
	h.mu.Unlock()
	if destroy { // The reference stands meanwhile, so that destroying the signal again is refused.
		signal.Destroy()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.references, signal)
	}
}

// stopPollPeriod is how long a thread that waits for a handler to return keeps its POSIX signals waiting.
const stopPollPeriod = 10 * time.Millisecond

// stop returns once no handler runs, unless a handler called it.
func (h *handlers) stop() {
	h.mu.Lock()
	h.stopped = true
	done := h.done
	if done != nil {
		h.interrupt()
	}
	h.mu.Unlock()
	if done == nil || h.thread.Load() == h.library.host.Thread() {
		return
	}
	for {
		select {
		case <-done:
			return
		case <-time.After(stopPollPeriod):
			h.library.host.Pause()
		}
	}
}

func (h *handlers) run() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	h.thread.Store(h.library.host.Thread())
	defer close(h.done)
	var round []*handler
	for {
		ctx, interrupt := context.WithCancel(context.Background())
		h.mu.Lock()
		round, h.interrupt = append(round[:0], h.pending...), interrupt
		stopped := h.stopped
		h.mu.Unlock()
		if stopped {
			return
		}
		h.serve(ctx, round)
		interrupt()
	}
}

// serve sleeps until one of the handlers is due or ctx ends, and then calls all that are due.
func (h *handlers) serve(ctx context.Context, round []*handler) {
	woken, wokenBy := -1, int64(0) // the value may be gone by the time that its handler's turn comes
	if !slices.ContainsFunc(round, func(next *handler) bool { return next.cond.Signal == nil }) {
		conds := make([]soft.WaitCondition, len(round))
		for i, next := range round {
			conds[i] = next.cond
		}
		var err error
		if woken, wokenBy, err = soft.SleepAny(ctx, soft.Forever, conds...); err != nil {
			if hsa.StatusOf(err) == hsa.StatusInvalidSignal {
				h.remove(round[woken])
			}
			return
		}
	}
	for i, next := range round {
		if h.isStopped() {
			return
		}
		if next.cond.Signal == nil {
			h.invoke(next.function, next.data)
			h.remove(next)
			continue
		}
		value := wokenBy
		if i != woken {
			value = next.cond.Signal.Load()
		}
		if !next.cond.Condition.Holds(value, next.cond.Value) {
			continue
		}
		next.cond.Signal.HostSaw()
		call := func() uint64 { return h.invoke(next.function, uint64(value), next.data) }
		if again := uint8(next.cond.Signal.HostHandles(call)) != 0; !again {
			h.remove(next)
		}
	}
}

func (h *handlers) invoke(f callback, args ...uint64) uint64 {
	h.calling.Store(true)
	defer h.calling.Store(false)
	return h.library.invoke(f, args...)
}

// MayCallBack reports whether code of the program's runs on a thread of the library's, or is going to: a handler is
// due, or waits while there is work that could make it so. Any other may wait for good.
func (l *Library) MayCallBack() bool {
	if s := l.current.Load(); s != nil {
		s.handlers.mu.Lock()
		waiting := len(s.handlers.pending) > 0
		s.handlers.mu.Unlock()
		if waiting && (s.runtime.Working() || s.handlers.anyDue()) {
			return true
		}
	}
	return l.callbacks.Load() > 0
}

// HandlersBusy reports whether a handler is due or running, on another thread than the caller's.
func (l *Library) HandlersBusy() bool {
	s := l.current.Load()
	return s != nil && s.handlers.thread.Load() != l.host.Thread() && (s.handlers.anyDue() || s.handlers.calling.Load())
}

func (h *handlers) isStopped() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stopped
}
