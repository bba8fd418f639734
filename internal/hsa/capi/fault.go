package capi

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/doorbell/doorbell/internal/check"
	findings "github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

const signalMisuse = findings.SignalMisuse

// note says why a call has failed. The program goes on, and may well have expected that.
func (l *Library) note(kind findings.Kind, format string, args ...any) {
	l.log().Note(findings.Report{Kind: kind, Message: fmt.Sprintf(format, args...)})
}

func (l *Library) misusedSignal(format string, args ...any) {
	l.fatal(findings.Report{Kind: signalMisuse, Message: fmt.Sprintf(format, args...), Fix: fixes[signalMisuse]})
}

func (l *Library) fatal(r findings.Report) {
	l.host.Flush()
	l.log().Fault(r)
	l.exit()
}

var fixes = map[findings.Kind]string{
	findings.SignalMisuse:  "destroy a signal only when no packet, copy or thread needs it",
	findings.InvalidPacket: "write every field of the packet, and then its header, once, with a release store",
	findings.OutOfMemory:   "free memory, give the kernel a smaller stack or fewer work-items, or raise DOORBELL_MEMORY",
}

// cause leaves out the status, which the caller gets anyway.
func cause(err error) error {
	if e, ok := errors.AsType[*hsa.Error](err); ok {
		return e.Err
	}
	return err
}

// explain returns the report on a queue's failure.
func explain(err error) findings.Report {
	if _, ok := errors.AsType[*device.Fault](err); ok {
		return check.DescribeFault(cause(err))
	}
	if errors.Is(err, soft.ErrEventAbandoned) {
		return findings.Report{Kind: signalMisuse, Message: cause(err).Error(), Fix: abandonedEventFix}
	}
	kind := findings.InvalidPacket
	switch hsa.StatusOf(err) {
	case hsa.StatusInvalidSignal:
		kind = signalMisuse
	case hsa.StatusOutOfResources:
		kind = findings.OutOfMemory
	}
	return findings.Report{Kind: kind, Message: cause(err).Error(), Fix: fixes[kind]}
}

// queueFailed reports, and then tells the program as ROCr would: a memory fault goes to the handlers of system events,
// and anything else to the queue's callback. If nobody takes it, the program ends, for its waits never would.
func (s *system) queueFailed(q *queue, err error) {
	if fault, ok := errors.AsType[*device.Fault](err); ok && fault.Memory {
		q.fault.Store(fault)
	}
	s.host.Flush()
	s.log().Fault(explain(err))
	if errors.Is(err, soft.ErrEventAbandoned) {
		s.runtime.LeaveEvents() // HIP is about to abort.
	}

	if fault := q.fault.Load(); fault != nil {
		if !s.raise(memoryFaultEvent{Agent: q.agent.handle, Address: fault.Address, Reason: pageNotPresent}) {
			s.exit()
		}
		return
	}
	if q.onError.function == 0 {
		s.exit()
	}
	s.invoke(q.onError.function, uint64(hsa.StatusOf(err)), uint64(q.handle), q.onError.data)
}

func (s *system) copyFailed(err error) {
	if errors.Is(err, soft.ErrAbandoned) {
		s.misusedSignal("a copy depends on a signal, but %v", soft.ErrAbandoned)
	}
	if hsa.StatusOf(err) == hsa.StatusInvalidSignal {
		s.misusedSignal("a signal that a copy depends on was destroyed")
	}
	s.fatal(check.DescribeFault(cause(err)))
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
