package capi

import (
	"github.com/doorbell/doorbell/internal/check"
	findings "github.com/doorbell/doorbell/internal/check/report"
)

// log returns that of the latest system. It outlives hsa_shut_down.
func (l *Library) log() *findings.Log { return l.reports.Load() }

// exit ends the process at once, for a fault.
func (l *Library) exit() {
	if s := l.current.Load(); s != nil {
		s.runtime.LeaveEvents()
	}
	l.summarize()
	l.host.Abort()
}

// AtExit is the last thing that a process does, if the library has asked for that with Host.WatchExit.
func (l *Library) AtExit() {
	if s := l.current.Load(); s != nil {
		s.runtime.LeaveSignals()
		s.runtime.LeaveEvents()
		s.reportLeaks("at exit")
	}
	l.summarize()
}

// summarize counts the reports, and the stray loads that no check has reported.
func (l *Library) summarize() {
	count := l.strayLoads.Load()
	if s := l.current.Load(); s != nil {
		count += s.runtime.StrayLoads()
	}
	if log := l.log(); count > 0 && !log.Kinds.Has(findings.OutOfBounds) {
		l.note("stray-load", "%s from outside the kernels' memory read zeros; a card lets that pass too, "+
			"and --check says where", findings.Count(int(count), "load"))
	}
	l.log().Summarize()
}

func (s *system) reportLeaks(when string) {
	if log := s.log(); log.Kinds.Has(findings.Leak) {
		check.ReportLeaks(s.runtime.Resources(), when, log)
	}
}
