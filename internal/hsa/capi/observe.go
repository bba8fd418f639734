package capi

import (
	"slices"

	"github.com/doorbell/doorbell/internal/check/protocol"
	findings "github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// Event is an operation on a signal or a queue index that the C front has done by itself. The values are those of
// front.h.
type Event uint32

// The events. The subject of the first three is a signal, and of the rest a queue.
const (
	willChange Event = iota
	loaded
	saw       // as the result of a change or a wait, since which another thread may have destroyed it
	usedIndex // loaded or stored one
	claimed   // the detail is the first index
	premature // the detail is the address of a lookahead
)

// lookahead is struct lookahead: two states of a slot that were both seen before its doorbell.
type lookahead struct {
	Index       uint64
	Early, Late hsa.Packet
}

// Observed reports whether C code must call Observe.
func (l *Library) Observed() bool {
	s := l.current.Load()
	return s != nil && s.runtime.Observed()
}

// Observe passes an event to the checks. For a claim of ring slots, it returns the address of the first if the C code
// is to check that the packet's header is written last (cmd/libhsa/front/lookahead.c), and otherwise 0.
func (l *Library) Observe(event Event, subject, detail uint64) (slot uint64) {
	s := l.current.Load()
	switch {
	case s == nil:
	case event <= saw:
		s.observeSignal(event, hsa.SignalHandle(subject))
	case event == usedIndex:
		s.checkSlots()
	default:
		if q, ok := s.objects.find(handle(subject)).(*queue); ok && q.soft != nil {
			return s.observeSlot(event, q.soft, detail)
		}
	}
	return 0
}

func (s *system) observeSignal(event Event, h hsa.SignalHandle) {
	switch event {
	case willChange:
		s.checkUse(h, "was changed")
	case loaded:
		s.checkUse(h, "was read")
	default:
	}
	switch signal, status := s.signal(h); {
	case status != success:
	case event == willChange:
		signal.HostChanges()
	default:
		signal.HostSaw()
	}
}

func (s *system) observeSlot(event Event, q *soft.Queue, detail uint64) (slot uint64) {
	monitor, chaos := s.checks.Monitor, s.checks.Chaos
	if event == premature {
		r := mem.At[lookahead](detail)
		monitor.ReportEarlyHeader(q, r.Index, &r.Early, &r.Late)
		return 0
	}
	if chaos != nil {
		chaos.Claimed(q, detail)
	}
	if monitor != nil && monitor.Claimed(q, detail) {
		return q.Ring().Address(detail)
	}
	return 0
}

// needsSmallBAR reports whether the process has HIP 5, and checks that follow copies. With a large BAR, that release
// makes small copies on the CPU, where no observer sees them.
func (s *system) needsSmallBAR() bool {
	return s.log().Kinds.Has(findings.QueueRace, findings.Uninitialized) && hip5.Match(loadedLibraries())
}

// watchSignalHandles lets the check for races learn of a host that reads signals through their handles. HIP and OpenCL
// never do, and their kernels, which raise signals in place, would be taken for such a host.
func watchSignalHandles(kinds findings.Kinds) {
	if kinds.Has(findings.QueueRace) && !anyCLR.Match(loadedLibraries()) && mem.CheckMirroring() == nil {
		soft.MirrorSignals()
	}
}

// checkSlots has the monitor inspect the ring slots that producers have claimed, if there is one.
func (s *system) checkSlots() {
	if m := s.checks.Monitor; m != nil {
		m.ScanRings()
	}
}

// checkUse is checkSlots for a call that is given a signal. It reports whether that is known to have been destroyed.
func (s *system) checkUse(h hsa.SignalHandle, how string) (stale bool) {
	return s.checks.Monitor != nil && s.checks.Monitor.CheckSignalUse(h, how)
}

// connectMonitor lets the monitor's deadlock check see the process's threads, and end the process.
func (s *system) connectMonitor() {
	m := s.checks.Monitor
	if m == nil {
		return
	}
	m.DetectDeadlocks(protocol.Host{
		Owns: func(thread uint64) bool {
			return s.host.OwnsThread(thread) && (thread != s.handlers.thread.Load() || !s.handlers.calling.Load())
		},
		Busy: func() bool {
			if s.handlers.calling.Load() { // Its thread counts as the program's, and other handlers wait for it.
				return s.callbacks.Load() > 1
			}
			return s.callbacks.Load() > 0 || s.handlers.anyDue()
		},
		End: func(r findings.Report) {
			s.host.Flush()
			s.log().Report(r)
			s.exit()
		},
	})
	if m.TakesRequests() {
		l := s.Library
		l.listening.Do(func() { l.host.OnRequest(l.describeWaits) })
	}
}

func (l *Library) describeWaits() {
	if s := l.current.Load(); s != nil && s.checks.Monitor != nil {
		s.checks.Monitor.Describe()
	}
}

func (h *handlers) anyDue() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.pending, func(next *handler) bool { return next.cond.Signal == nil || next.cond.Met() })
}
