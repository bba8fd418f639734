// Package race finds accesses that nothing orders, and reads of memory that nothing wrote.
//
// Between dispatches and copies it compares footprints (footprint.go, queues.go) under the order that packets, signals
// and the host give them (order.go). Within a dispatch it keeps a record for each word (cell.go, history.go) under the
// order that barriers, fences and flags give to waves (waves.go). Where it cannot see whether two things are ordered,
// it takes them to be. docs/checking.md lists what that hides.
package race

import (
	"sync"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// Kinds are those that a Detector finds.
var Kinds = report.Kinds{report.QueueRace, report.SharedRace, report.GlobalRace, report.Uninitialized}

// Detector observes one runtime.
type Detector struct {
	soft.NopObserver

	sink    report.Sink
	foreign bool
	runtime *soft.Runtime
	enabled struct{ queues, shared, global, uninitialized bool }
	buffers buffers

	maxPages int64 // of one history

	mu           sync.Mutex
	host         clock
	signalled    clock // covers all work that has completed a signal
	readsHandles bool  // the host is known to read signals in place, which nobody is told of
	strands      []*strand
	streams      map[any]*stream // by queue or mover
	signals      map[*soft.Signal]clock
	completed    map[*soft.Signal]bool // some work has, since the host last changed it
	accepted     map[*soft.Work]*operation
	suspects     []suspect
	now          uint64 // counts the news of operations
}

var (
	_ soft.Observer = (*Detector)(nil)
	_ hsa.Witness   = (*Detector)(nil)
)

// operation is a piece of work, and where it stands in the order.
type operation struct {
	work      *soft.Work
	stream    *stream
	clock     clock // covers itself too, once it has started
	atStart   clock // the same, without what it may have heard from the host while it ran
	signalled clock // Detector.signalled when it was accepted
	strand    int
	count     uint64 // its place on the strand; 0 for a barrier, or until it has started
	since     uint64 // the place of the earliest operation that it stands in for

	acceptedAt, startedAt, finishedAt uint64

	dispatch *dispatch // while it runs
	footprint
}

// New adds a detector to the configuration of a runtime, which must then be given to [Detector.Attach].
func New(config *soft.Config, kinds report.Kinds, sink report.Sink) *Detector {
	d := &Detector{
		sink: sink, foreign: config.ROCmClient, maxPages: maxPages(), streams: map[any]*stream{},
		signals: map[*soft.Signal]clock{}, completed: map[*soft.Signal]bool{}, accepted: map[*soft.Work]*operation{},
	}
	e := &d.enabled
	e.queues, e.uninitialized = kinds.Has(report.QueueRace), kinds.Has(report.Uninitialized)
	e.shared, e.global = kinds.Has(report.SharedRace), kinds.Has(report.GlobalRace)
	if e.queues {
		config.WatchGlobal = ir.Logged
	}
	if e.shared || e.global || e.uninitialized { // A flag in either space orders both.
		config.WatchGlobal, config.WatchShared = ir.Watched, ir.Watched
	}
	config.Observers = append(config.Observers, d)
	return d
}

// Attach gives the detector its runtime, before that is used.
func (d *Detector) Attach(r *soft.Runtime) { d.runtime = r }

// Accepted implements soft.Observer.
func (d *Detector) Accepted(w *soft.Work) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.now++
	op := &operation{work: w, clock: d.host, signalled: d.signalled, acceptedAt: d.now}
	switch {
	case w.Queue != nil:
		op.stream = d.streamOf(w.Queue)
		op.clock = d.hostAt(op.stream, w.Index)
	case w.CopyQueue != nil:
		op.stream = d.streamOf(w.CopyQueue)
	default:
		op.stream = new(stream)
	}
	d.accepted[w] = op
}

// Started implements soft.Observer.
func (d *Detector) Started(w *soft.Work) {
	d.mu.Lock()
	d.now++
	op := d.accepted[w]
	op.startedAt = d.now
	d.place(op)
	d.mu.Unlock()

	switch w.Kind {
	case soft.DispatchWork:
		op.dispatch = newDispatch(d, w)
		w.Dispatch.Watch = func(g *wave.Group) wave.Watcher { return op.dispatch.join(g) }
	case soft.CopyWork, soft.FillWork:
		d.checkCopy(w)
	case soft.BarrierWork:
	}
}

// Finished implements soft.Observer.
func (d *Detector) Finished(w *soft.Work, err error) {
	d.mu.Lock()
	op := d.accepted[w]
	d.mu.Unlock()
	var touched footprint
	switch {
	case op.dispatch != nil:
		touched = op.dispatch.end()
		op.dispatch, w.Dispatch.Watch = nil, nil
	case op.count != 0 && err == nil && d.enabled.queues:
		touched = copyFootprint(w)
	}
	d.findHostContact(w, &touched)

	d.mu.Lock()
	delete(d.accepted, w)
	op.finishedAt = d.now
	var races []report.Report
	if op.footprint = touched; op.count != 0 && d.enabled.queues {
		races = d.compare(op)
	}
	d.release(op)
	d.mu.Unlock()
	for _, r := range races {
		d.sink.Report(r)
	}
}

// Allocated implements soft.Observer.
func (d *Detector) Allocated(r mem.Region, p *soft.Pool) {
	if p.Owner().Info().Kind != hsa.GPU {
		return
	}
	fineGrained := p.Info().Flags&hsa.FineGrained != 0
	// A card with a large BAR lets a foreign host in unasked.
	hostReaches := fineGrained || d.foreign
	d.buffers.add(r, fineGrained, d.enabled.uninitialized && (!hostReaches || r.Shift != 0))
}

// Shared implements soft.Observer.
func (d *Detector) Shared(r mem.Region) {
	if b := d.buffers.find(r.Base); b != nil && !b.mirrored() {
		b.complete.Store(true)
	}
}

// Freed implements soft.Observer.
func (d *Detector) Freed(r mem.Region) {
	d.buffers.remove(r.Base)
	if r.Label != soft.PinnedLabel { // What was locked is still the same memory.
		d.Forget(r.Base, r.Size)
	}
}
