package soft

import (
	"context"
	"fmt"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// Observer is the hook by which checks and the trace follow a runtime. It is called from any goroutine, with no lock
// held, and may read the runtime but not change it. Embed [NopObserver] to implement only a part.
type Observer interface {
	// Rang is called around the time that the host rings a queue's doorbell.
	Rang(q *Queue)

	// Accepted, Started and Finished follow a piece of work: it has been taken from its ring or from the caller; all
	// that it waits for has happened, or for a barrier it is its turn; and it is over, though its completion signal
	// does not say so yet. Work that fails or is discarded may finish without having started.
	Accepted(w *Work)
	Started(w *Work)
	Finished(w *Work, err error)

	// Hold follows Started for a dispatch, a copy or a fill, if Config.HoldWork is set. The work runs when it returns.
	// Meanwhile its queue goes on with whatever may overlap it.
	Hold(ctx context.Context, w *Work)

	// StrayLoad and MissingWait pass on what a device finds in a running dispatch: see device.Client.
	StrayLoad(w *Work, f *Fault)
	MissingWait(w *Work, m device.MissingWait)

	// HostChanges is called before a ROCm program changes a signal, and HostSaw after it has read one.
	HostChanges(s *Signal)
	HostSaw(s *Signal)

	// HostWaits and HostWoke enclose a C thread's wait that is not over at once. With Config.HoldWork
	// they also enclose every Signal.Sync.
	HostWaits(w *HostWait)
	HostWoke(w *HostWait)

	// Handling and Handled enclose a call of a ROCm program's handler for a signal. There is one at a time.
	Handling(s *Signal)
	Handled(s *Signal)

	SignalDestroyed(s *Signal)
	QueueDestroyed(q *Queue)

	// Allocated follows an allocation from a pool or a mapping of its memory, and HostAllowed the host's first grant of
	// access to an allocation on a GPU.
	Allocated(r mem.Region, p *Pool)
	HostAllowed(r mem.Region)

	// Shared follows each export or import of a buffer, which another process may then write unobserved.
	Shared(r mem.Region)

	// Freed is also called for memory that is unlocked or unloaded.
	Freed(r mem.Region)
}

// NopObserver is an Observer that does nothing.
type NopObserver struct{}

//revive:disable:exported // The methods are documented at Observer.

func (NopObserver) Rang(*Queue)                           {}
func (NopObserver) Accepted(*Work)                        {}
func (NopObserver) Started(*Work)                         {}
func (NopObserver) Finished(*Work, error)                 {}
func (NopObserver) Hold(context.Context, *Work)           {}
func (NopObserver) StrayLoad(*Work, *Fault)               {}
func (NopObserver) MissingWait(*Work, device.MissingWait) {}
func (NopObserver) HostChanges(*Signal)                   {}
func (NopObserver) HostSaw(*Signal)                       {}
func (NopObserver) HostWaits(*HostWait)                   {}
func (NopObserver) HostWoke(*HostWait)                    {}
func (NopObserver) Handling(*Signal)                      {}
func (NopObserver) Handled(*Signal)                       {}
func (NopObserver) SignalDestroyed(*Signal)               {}
func (NopObserver) QueueDestroyed(*Queue)                 {}
func (NopObserver) Allocated(mem.Region, *Pool)           {}
func (NopObserver) HostAllowed(mem.Region)                {}
func (NopObserver) Shared(mem.Region)                     {}
func (NopObserver) Freed(mem.Region)                      {}

//revive:enable:exported

// The labels of some regions of memory.
const (
	SignalLabel   = "signal"
	PinnedLabel   = "pinned host memory"
	MappedLabel   = "mapped memory"
	ManagedLabel  = "managed memory"
	PageableLabel = "pageable host memory"
)

// WorkKind is what a piece of work does.
type WorkKind uint8

// The kinds of work.
const (
	BarrierWork WorkKind = iota // also any packet that is invalid
	DispatchWork
	CopyWork
	FillWork
)

// Work is a packet, a copy or a fill. It exists only while there are observers, and is theirs to keep.
type Work struct {
	Kind WorkKind

	Queue     *Queue // nil unless it is a packet
	Packet    hsa.Packet
	CopyQueue hsa.CopyQueue // nil unless it is a copy queue's
	Index     uint64        // among its queue's packets or its copy queue's transfers

	// Dispatch is complete by Started, where an observer may set Chaos.
	Dispatch   *device.Dispatch
	Executable *Executable

	Copy Copy // A fill has no Src.

	After      []WaitCondition // A barrier-OR has only the one that was met by Finished.
	Completion *Signal
	Blocking   bool // the host waits for it
}

// WorkOf returns the work of a dispatch that an observed runtime has submitted and that is still running.
func WorkOf(d *device.Dispatch) *Work {
	p, _ := d.Client.(*processor)
	return p.work
}

func (w *Work) String() string {
	switch {
	case w.Kind == DispatchWork && w.Dispatch != nil:
		return "kernel " + symbol.Readable(w.Dispatch.Kernel)
	case w.Kind == CopyWork:
		return fmt.Sprintf("a copy of %d bytes", w.Copy.Bytes())
	case w.Kind == FillWork:
		return fmt.Sprintf("a fill of %d bytes", w.Copy.Bytes())
	}
	return "a barrier"
}

// observers passes each event to every observer. Without any, there is no Work, and its methods do nothing.
type observers []Observer

func (all observers) accept(w Work) *Work {
	for _, o := range all {
		o.Accepted(&w)
	}
	return &w
}

func (all observers) start(w *Work) {
	for _, o := range all {
		o.Started(w)
	}
}

func (all observers) hold(ctx context.Context, w *Work) {
	for _, o := range all {
		o.Hold(ctx, w)
	}
}

func (all observers) finish(w *Work, err error) {
	for _, o := range all {
		o.Finished(w, err)
	}
}

func (all observers) freed(entries []*mem.Entry) {
	for _, o := range all {
		for _, e := range entries {
			o.Freed(e.Region)
		}
	}
}

// Observed reports whether the runtime has observers. A ROCm program must then call HostChanges and HostSaw.
func (r *Runtime) Observed() bool { return len(r.observers) > 0 }

// HostChanges tells the observers that the host is about to change the signal.
func (s *Signal) HostChanges() {
	for _, o := range s.runtime.observers {
		if s.queue != nil {
			o.Rang(s.queue)
		} else {
			o.HostChanges(s)
		}
	}
}

// HostSaw tells the observers that the host has read the signal.
func (s *Signal) HostSaw() {
	for _, o := range s.runtime.observers {
		o.HostSaw(s)
	}
}

// SetAddressTaken notes that a ROCm program has the address of the value, so that it may read it unobserved.
func (s *Signal) SetAddressTaken() { s.addressTaken.Store(true) }

// AddressTaken reports whether SetAddressTaken was called.
func (s *Signal) AddressTaken() bool { return s.addressTaken.Load() }

// Region returns the memory that kernels may touch at an address.
func (r *Runtime) Region(addr uint64) (mem.Region, bool) {
	if region, ok := r.table.Find(addr, 1); ok {
		return region, true
	}
	if region, ok := r.pageable(addr, 1); ok {
		return region, true
	}
	return mem.Region{}, false
}
