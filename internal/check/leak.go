package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// ReportLeaks reports what a ROCm program has not freed. Regions of one kind and size go together, largest first.
func ReportLeaks(h soft.Resources, when string, sink report.Sink) {
	leak := func(what, verb string, count int) {
		if what += " is still open " + when; count > 1 {
			what += fmt.Sprintf(" (%d times)", count)
		}
		if count > 0 {
			sink.Report(report.Report{
				Kind: report.Leak, Message: what,
				Fix: verb + " it once the work that uses it is complete",
			})
		}
	}
	leak("a queue", "destroy", h.Queues)
	leak("a signal", "destroy", h.Signals)
	counts := map[mem.Region]int{}
	for _, r := range h.Memory {
		r.Base = 0
		counts[r]++
	}
	for _, r := range slices.SortedFunc(maps.Keys(counts), func(a, b mem.Region) int {
		return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.Label, b.Label))
	}) {
		verb := "free"
		if r.Label == soft.PinnedLabel {
			verb = "unlock"
		}
		leak(fmt.Sprintf("the %s of %d bytes", r.Label, r.Size), verb, counts[r])
	}
}
