package race

import (
	"sync"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// Kinds are those that a Detector finds.
var Kinds = report.Kinds{report.QueueRace, report.SharedRace, report.GlobalRace, report.Uninitialized}

// Detector is the race detector of one runtime. It is told of the runtime's work as a [soft.Observer].
type Detector struct {
	soft.NopObserver

	sink       report.Sink
	rocmClient bool
	runtime    *soft.Runtime
	enabled    struct{ queues, shared, global, uninitialized bool }
	buffers    buffers

	maxPages int64 // of one shadow memory

	mu               sync.Mutex
	host             vectorClock // what happens before the host's next action
	signalled        vectorClock // covers all work that has completed a signal
	hostPollsSignals bool        // the host reads signals' memory directly, so its waits cannot be seen
	chains           []*chain
	streams          map[any]*stream // by queue or copy queue
	signals          map[*soft.Signal]vectorClock
	completed        map[*soft.Signal]bool // work has completed the signal since the host last changed it
	accepted         map[*soft.Work]*operation
	candidates       []candidate
	now              uint64 // logical time: counts the acceptances and starts of operations
}

var (
	_ soft.Observer     = (*Detector)(nil)
	_ hsa.RaceAnnotator = (*Detector)(nil)
)

// operation is a dispatch, copy or barrier packet, and its place in the happens-before order.
type operation struct {
	work      *soft.Work
	stream    *stream
	clock     vectorClock // what happens before it; includes itself once it has started
	atStart   vectorClock // clock, without what it may have learned by polling the host's flags
	signalled vectorClock // Detector.signalled when it was accepted
	chain     int
	seq       uint64 // its position in the chain, from 1; 0 for a barrier, or until it has started
	firstSeq  uint64 // seq of the first of the identical operations that were merged into this one

	acceptedAt, startedAt, finishedAt uint64 // in Detector.now

	dispatch *dispatch // while it runs
	footprint
}

// New adds a detector to the configuration of a runtime, which must then be given to [Detector.Attach].
func New(config *soft.Config, kinds report.Kinds, sink report.Sink) *Detector {
	d := &Detector{
		sink: sink, rocmClient: config.ROCmClient, maxPages: maxPages(), streams: map[any]*stream{},
		signals: map[*soft.Signal]vectorClock{}, completed: map[*soft.Signal]bool{}, accepted: map[*soft.Work]*operation{},
	}
	e := &d.enabled
	e.queues, e.uninitialized = kinds.Has(report.QueueRace), kinds.Has(report.Uninitialized)
	e.shared, e.global = kinds.Has(report.SharedRace), kinds.Has(report.GlobalRace)
	if e.queues {
		config.WatchGlobal = ir.Logged
	}
	if e.shared || e.global || e.uninitialized { // A flag in either address space orders accesses to both.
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
		op.clock = d.hostClockAt(op.stream, w.Index)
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
	d.assignClock(op)
	d.mu.Unlock()

	switch w.Kind {
	case soft.DispatchWork:
		op.dispatch = newDispatch(d, w)
	case soft.CopyWork, soft.FillWork:
		d.checkCopy(w)
	case soft.BarrierWork:
	}
}

// Watch is a wave.WatchFunc.
func (d *Detector) Watch(dispatch *device.Dispatch, g *wave.Group) wave.Watcher {
	d.mu.Lock()
	op := d.accepted[soft.WorkOf(dispatch)]
	d.mu.Unlock()
	return op.dispatch.newWatcher(g)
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
		op.dispatch = nil
	case op.seq != 0 && err == nil && d.enabled.queues:
		touched = copyFootprint(w)
	}
	d.findHostFlags(w, &touched)

	d.mu.Lock()
	delete(d.accepted, w)
	op.finishedAt = d.now
	var races []report.Report
	if op.footprint = touched; op.seq != 0 && d.enabled.queues {
		races = d.findQueueRaces(op)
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
	// A card with a large BAR lets a ROCm program access device memory from the host without asking.
	hostReaches := fineGrained || d.rocmClient
	d.buffers.add(r, fineGrained, d.enabled.uninitialized && (!hostReaches || r.Shift != 0))
}

// HostAllowed implements soft.Observer.
func (d *Detector) HostAllowed(r mem.Region) {
	if b := d.buffers.find(r.Base); b != nil && !b.mirrored() {
		b.complete.Store(true)
	}
}

// Shared implements soft.Observer.
func (d *Detector) Shared(r mem.Region) {
	if b := d.buffers.find(r.Base); b != nil {
		b.complete.Store(true)
	}
}

// Freed implements soft.Observer.
func (d *Detector) Freed(r mem.Region) {
	d.buffers.byBase.Delete(r.Base)
	if r.Label != soft.PinnedLabel { // Unpinned host memory lives on, and so do its accesses.
		d.Forget(r.Base, r.Size)
	}
}
