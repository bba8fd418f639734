package capi

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/gpu"
	"github.com/doorbell/doorbell/internal/gpu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// The kinds of report that more than one place makes.
const (
	outOfBounds  = "out-of-bounds"
	signalMisuse = "signal-misuse"
)

// faultStatus is how a shell shows the abort with which ROCr ends such a program.
const faultStatus = 134

func report(kind, format string, args ...any) {
	fmt.Fprintf(os.Stderr, "doorbell: %s: %s\n", kind, fmt.Sprintf(format, args...))
}

func (l *Library) fatal(kind, format string, args ...any) {
	l.host.Flush()
	report(kind, format, args...)
	l.host.Exit(faultStatus)
}

// cause leaves out the status, which the caller gets anyway.
func cause(err error) error {
	if e, ok := errors.AsType[*hsa.Error](err); ok {
		return e.Err
	}
	return err
}

// explain returns the kind and the text of the report on a queue's failure.
func (s *system) explain(err error) (kind, message string) {
	fault, ok := errors.AsType[*gpu.Fault](err)
	switch {
	case !ok && hsa.StatusOf(err) == hsa.StatusInvalidSignal:
		return signalMisuse, cause(err).Error()
	case !ok:
		return "invalid-packet", cause(err).Error()
	}
	if !fault.Memory {
		return "trap", fault.Error()
	}
	if freed, ok := s.freed.find(fault.Address); ok && !s.inUse(fault.Address) && !s.inUse(freed.Base) {
		stale := *fault
		stale.Bounds = fmt.Sprintf("at offset %d of a freed allocation, the %v", fault.Address-freed.Base, freed)
		return "use-after-free", stale.Error()
	}
	return outOfBounds, fault.Error()
}

func (s *system) inUse(addr uint64) bool {
	_, ok := s.describe(addr)
	return ok
}

// freedList is the allocations that were freed last.
type freedList struct {
	mu      sync.Mutex
	regions [256]mem.Region
	count   int
}

func (l *freedList) add(r mem.Region) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.regions[l.count%len(l.regions)] = r
	l.count++
}

func (l *freedList) find(addr uint64) (mem.Region, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for age := range min(l.count, len(l.regions)) {
		if r := l.regions[(l.count-1-age)%len(l.regions)]; r.Holds(addr, 1) {
			return r, true
		}
	}
	return mem.Region{}, false
}

// queueFailed reports, and then tells the program as ROCr would: a memory fault goes to the handlers of system events,
// and anything else to the queue's callback. If nobody takes it, the program ends, for its waits never would.
func (s *system) queueFailed(q *queue, err error) {
	s.host.Flush()
	kind, message := s.explain(err)
	report(kind, "%s", message)

	if fault, ok := errors.AsType[*gpu.Fault](err); ok && fault.Memory {
		if !s.raise(memoryFaultEvent{Agent: q.agent.handle, Address: fault.Address, Reason: pageNotPresent}) {
			s.host.Exit(faultStatus)
		}
		return
	}
	if q.onError.function == 0 {
		s.host.Exit(faultStatus)
	}
	s.invoke(q.onError.function, uint64(hsa.StatusOf(err)), uint64(q.handle), q.onError.data)
}

func (s *system) copyFailed(err error) {
	if hsa.StatusOf(err) == hsa.StatusInvalidSignal {
		s.fatal(signalMisuse, "a signal that a copy depends on was destroyed")
	}
	s.fatal(outOfBounds, "%v", cause(err))
}

// memoryFaultEvent is hsa_amd_event_t for a memory fault, whose type is zero.
type memoryFaultEvent struct {
	Type    uint32
	_       uint32
	Agent   handle
	Address uint64
	Reason  uint32
	_       uint32
}

const pageNotPresent = 1

// raise reports whether a handler has dealt with the event.
func (s *system) raise(event memoryFaultEvent) (handled bool) {
	s.mu.Lock()
	handlers := slices.Clone(s.eventHandlers)
	s.mu.Unlock()

	encoded := encode(event)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&encoded[0])
	for _, h := range handlers {
		if hsa.Status(s.invoke(h.function, mem.AddressOf(encoded), h.data)) == success {
			handled = true
		}
	}
	return handled
}

func (s *system) registerSystemEventHandler(f callback, data userData) hsa.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.eventHandlers = append(s.eventHandlers, closure{f, data})
	return success
}
