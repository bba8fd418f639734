// Package missingwait reports the registers that kernels use before the wait that covers their load.
package missingwait

import (
	"fmt"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// Add adds the check to the configuration of a runtime.
func Add(config *soft.Config, sink report.Sink) {
	config.CheckWaits, config.Observers = true, append(config.Observers, observer{sink: sink})
}

type observer struct {
	soft.NopObserver
	sink report.Sink
}

func (o observer) MissingWait(w *soft.Work, m device.MissingWait) { o.sink.Report(describe(w, m)) }

func describe(w *soft.Work, m device.MissingWait) report.Report {
	load := report.SideOf(w, fmt.Sprintf("load `%v`", m.Load), m.Load.PC)
	use := report.SideOf(w, fmt.Sprintf("use `%v`", m.Use), m.Use.PC)
	load.Group, load.WorkItem = &m.Group, &m.WorkItem
	use.Group, use.WorkItem = &m.Group, &m.WorkItem
	fix := fmt.Sprintf("put `%s` before the use", m.Wait())
	if m.Unordered() {
		fix += "; scalar loads return in any order, so no higher count covers one"
	}
	return report.Report{
		Kind:    report.MissingWait,
		Message: m.Registers() + " is used while its load may still be outstanding",
		Sides:   []report.Side{load, use},
		Fix:     fix,
	}
}
