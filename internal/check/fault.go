package check

import (
	"errors"
	"fmt"
	"strings"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// fixes says what to do about a bad access. The first entry whose words are in the fault's description applies.
var fixes = []struct{ words, fix string }{
	{"no longer pinned", "keep the memory pinned until the work that uses it is complete"},
	{"no longer mapped", "unmap memory only when the work that uses it is complete"},
	{"nothing is mapped", "map memory to all the addresses that are used, and check the index against its size"},
	{"been given access", "set the access of each GPU that uses the memory, after mapping it"},
	{"pageable host memory that", "pass only pointers to memory that is mapped, and writable if it is written"},
	{"unmapped or protected", "keep the memory mapped, with the rights that it had, until it is unpinned and unused"},
	{"a freed allocation", "free it only when the work that uses it is complete, and keep no pointer to it"},
	{"null pointer", "pass the kernel a pointer to memory that has been allocated"},
	{"read-only", "do not write to constants or to code"},
	{"where the group has", "check the index, or launch the kernel with more shared memory"},
	{"where the work-item has", "check the index, or give the kernel a larger stack"},
	{"copy of", "check the size and the offset, which are in bytes, against the allocation"},
	{"", "check the index against the size of the allocation, and pass only device or pinned memory"},
}

const fixTrap = "if it is an assertion, make it hold; `doorbell inspect --verify` finds code that cannot be executed"

// DescribeFault returns the report on a kernel's fault, or else on a copy that has left its memory.
func DescribeFault(err error) report.Report {
	r := report.Report{Kind: report.OutOfBounds, Message: err.Error()}
	if errors.Is(err, soft.ErrUseAfterFree) {
		r.Kind = report.UseAfterFree
	}
	r.Brief = r.Message
	if f, ok := errors.AsType[*soft.Fault](err); ok {
		kernel := symbol.Readable(f.Kernel)
		side := report.Side{Kernel: kernel, Place: f.Place, Group: &f.Group, Queue: f.Queue, Packet: &f.Packet}
		r.Message = fmt.Sprintf("kernel %s: %s", kernel, f.Reason)
		if f.Memory {
			r.Message += ", " + f.Bounds
			_, access, _ := strings.Cut(f.Reason, " ")
			side.Action, _, _ = strings.Cut(access, " at ")
			if !f.Unmapped {
				side.WorkItem = &f.WorkItem
			}
		} else {
			r.Kind, r.Fix, side.Action = report.Trap, fixTrap, fmt.Sprint("end of wave ", f.Wave)
		}
		r.Sides = []report.Side{side}
	}
	for i := 0; r.Fix == ""; i++ {
		if strings.Contains(r.Message, fixes[i].words) {
			r.Fix = fixes[i].fix
		}
	}
	r.Brief += "; fix: " + r.Fix
	return r
}

// faults reports the faults of a Go program's kernels, which it also gets as errors. The C API reports its own.
type faults struct {
	soft.NopObserver
	log *report.Log
}

func (o faults) Finished(_ *soft.Work, err error) {
	f, ok := errors.AsType[*soft.Fault](err)
	if !ok {
		return
	}
	if r := DescribeFault(f); r.Kind == report.Trap {
		o.log.Fault(r)
	} else {
		o.log.Report(r)
	}
}

// strayLoads reports the loads outside memory that a ROCm program survives.
type strayLoads struct {
	soft.NopObserver
	log *report.Log
}

func (o strayLoads) StrayLoad(_ *soft.Work, f *soft.Fault) {
	r := DescribeFault(f)
	r.Fix += "; a card lets this load pass, so suppress the report if its value is never used"
	o.log.Report(r)
}

func watchMemory(config *soft.Config, log *report.Log) {
	config.Quarantine = log.Kinds.Has(report.UseAfterFree)
	if !config.ROCmClient && log.Kinds.Has(report.OutOfBounds, report.UseAfterFree) {
		config.Observers = append(config.Observers, faults{log: log})
	}
	if config.ROCmClient && log.Kinds.Has(report.OutOfBounds) {
		config.CheckStrayLoads, config.Observers = true, append(config.Observers, strayLoads{log: log})
	}
}
