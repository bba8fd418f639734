package protocol

import (
	"fmt"
	"slices"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// maxSides is how many users of a signal a report names.
const maxSides = 4

func (t *task) completion() hsa.SignalHandle {
	if t.queue == nil && t.work.Completion != nil {
		return t.work.Completion.Handle()
	}
	return t.packet.Completion
}

// dependencies may include null handles.
func (t *task) dependencies() (handles []hsa.SignalHandle) {
	switch kind := t.packet.Header.Type(); {
	case t.queue == nil:
		for _, w := range t.work.After {
			handles = append(handles, w.Signal.Handle())
		}
	case kind == hsa.TypeBarrierAnd, kind == hsa.TypeBarrierOr:
		return t.packet.Barrier().Dependencies[:]
	case isBarrierValue(&t.packet):
		handles = append(handles, t.packet.BarrierValue().Signal)
	}
	return handles
}

func (m *Monitor) countSignalUses(t *task, delta int) {
	if !m.rocmClient {
		return
	}
	count := func(h hsa.SignalHandle, role string) {
		if h == 0 {
			return
		}
		if m.signalUses[h] += delta; m.signalUses[h] == 0 {
			delete(m.signalUses, h)
		}
		if delta > 0 && m.isStale(h) {
			if _, err := m.runtime.Signal(h); err == nil { // Otherwise the packet processor refuses it.
				m.reportStale(h, "is named as "+role, t.side("use of the signal"))
			}
		}
	}
	count(t.completion(), "a completion signal")
	for _, h := range t.dependencies() {
		count(h, "a dependency")
	}
}

// Destroying is called when a ROCm program destroys a signal. It reports whether packets or copies still use it. Then
// it must be kept alive, so that the program goes on as it would where the memory is not reused at once.
func (m *Monitor) Destroying(s *soft.Signal) (keep bool) {
	m.mu.Lock()
	defer m.unlock()
	if !m.log.Kinds.Has(report.SignalMisuse) {
		return false
	}
	m.scanAll()
	h := s.Handle()
	var sides []report.Side
	if m.signalUses[h] > 0 {
		for _, t := range m.tasks() {
			if t.completion() == h {
				sides = append(sides, t.side("use as the completion signal"))
			} else if slices.Contains(t.dependencies(), h) && (t.queue != nil || !t.started) {
				sides = append(sides, t.side("use as a dependency"))
			}
		}
	}
	if keep = len(sides) > 0; keep {
		m.destroyed[h] = true
	}
	for _, w := range m.sortedWaiters() {
		if slices.ContainsFunc(w.conds, func(w soft.WaitCondition) bool { return w.Signal == s }) {
			sides = append(sides, report.Side{Action: fmt.Sprint("wait by host thread ", w.thread)})
		}
	}
	if len(sides) > 0 {
		m.found = append(m.found, report.Report{
			Kind: report.SignalMisuse, Message: fmt.Sprintf("signal %#x was destroyed while it was still needed", uint64(h)),
			Sides: sides[:min(len(sides), maxSides)],
			Fix:   "destroy a signal only after every packet and copy that names it has completed, and its waiters have woken",
		})
	}
	return keep
}

// SignalDestroyed implements soft.Observer.
func (m *Monitor) SignalDestroyed(s *soft.Signal) {
	m.mu.Lock()
	defer m.unlock()
	if m.rocmClient {
		m.destroyed[s.Handle()] = false
	}
}

// isStale reports whether the program has destroyed the signal that last had a handle.
func (m *Monitor) isStale(h hsa.SignalHandle) bool {
	kept, known := m.destroyed[h]
	if known && !kept {
		if s, err := m.runtime.Signal(h); err == nil && !s.Destroyed() {
			delete(m.destroyed, h) // it is a new signal's by now
			return false
		}
	}
	return known && !m.closed
}

// CheckSignalUse is called when a ROCm program uses a signal, and reports whether that has been destroyed. how is for
// the report, as in "was read".
func (m *Monitor) CheckSignalUse(h hsa.SignalHandle, how string) (stale bool) {
	m.mu.Lock()
	defer m.unlock()
	m.scanAll()
	if stale = m.isStale(h); stale {
		m.reportStale(h, how)
	}
	return stale
}

func (m *Monitor) reportStale(h hsa.SignalHandle, how string, sides ...report.Side) {
	m.found = append(m.found, report.Report{
		Kind: report.SignalMisuse, Message: fmt.Sprintf("signal %#x %s after it had been destroyed", uint64(h), how),
		Sides: sides, Fix: "destroy a signal once, after its last use; a later signal may get the same handle", Key: how,
	})
}

// HostSaw implements soft.Observer.
func (m *Monitor) HostSaw(*soft.Signal) {
	m.mu.Lock()
	defer m.unlock()
	m.endGrace()
}
