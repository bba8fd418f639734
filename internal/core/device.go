package core

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/poll"
	"github.com/doorbell/doorbell/internal/check/protocol"
	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/core/staging"
	"github.com/doorbell/doorbell/internal/trace"
)

// destructorGrace is how long Device.Close lets the global destructors of its programs run.
const destructorGrace = time.Second

// Device is an open GPU. It owns every program, queue, buffer and signal that is made from it.
type Device struct {
	be   backend.Device
	info Info

	observers   []observer
	trace       *trace.Device     // nil unless one is written
	waitMonitor *protocol.Monitor // nil unless deadlocks or long waits are reported
	log         *report.Log       // nil unless a user opened it
	unbatched   bool

	// detectsRaces turns off two short cuts that would hide the user's order from the race detector: skipping waits for
	// complete events, and copying on the host when a queue is idle.
	detectsRaces bool

	closed atomic.Bool
	lost   atomic.Pointer[error]
	ctx    context.Context // ends with Close
	cancel context.CancelFunc

	// backendRefs counts the goroutines that are in the back end, or in its memory, other than under a queue's lock.
	backendRefs refCount
	backendIdle chan struct{} // closed when Close has begun and the last of them has left

	deferredWork taskGroup // what queues do once unlocked, such as freeing what their work kept alive
	active       activeQueues
	poller       *poll.Poller[*Signal] // see runPoller
	output       output
	staging      staging.Pool[allocation]
	bulk         bulkCopier

	mu         sync.Mutex
	sealed     bool // Close has run the destructors, and takes no more queues for them
	queues     set[*Queue]
	programs   set[*Program]
	signals    set[*Signal]
	pinned     set[*allocation] // the caller's slices
	unreported error            // the failure of a closed queue, which the next Sync returns
}

// openDevices keeps a device that was never closed from the garbage collector, and so the slices that it has pinned:
// its kernels may still be writing to them.
var openDevices sync.Map

type set[T comparable] map[T]struct{}

// members returns a copy of one of the device's sets.
func members[T comparable](d *Device, s set[T]) []T {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(s))
}

func register[T comparable](d *Device, s set[T], member T) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s[member] = struct{}{}
}

func unregister[T comparable](d *Device, s set[T], member T) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(s, member)
}

func newDevice(be backend.Device, kind, which string, o Options) *Device {
	d := &Device{
		be:          be,
		unbatched:   o.Unbatched,
		info:        describe(kind, which, be.Info()),
		backendIdle: make(chan struct{}),
		poller:      poll.New[*Signal](),
		active:      activeQueues{queues: set[*Queue]{}},
		queues:      set[*Queue]{},
		programs:    set[*Program]{},
		signals:     set[*Signal]{},
		pinned:      set[*allocation]{},
	}
	if detector, ok := be.(backend.RaceDetector); ok {
		d.detectsRaces, d.observers = true, []observer{raceObserver{RaceDetector: detector}}
	}
	if printer, ok := be.(backend.Printer); ok {
		printer.PrintTo(d.print)
	}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	openDevices.Store(d, nil)
	go d.runPoller()
	return d
}

func (d *Device) isNil() bool { return d == nil || d.be == nil }

// Info describes the device.
func (d *Device) Info() Info {
	if d == nil {
		return Info{}
	}
	return d.info
}

// Err returns why the device takes no more work, or nil.
func (d *Device) Err() error { return d.withBackend(func() error { return d.be.Err() }) }

// Sync waits for all queues and then for the destructors that this releases, and returns the queues' failures.
func (d *Device) Sync(ctx context.Context) (err error) {
	if ctx == nil {
		return errNilContext
	}
	if err := d.usable(); err != nil {
		return err
	}
	w := d.trace.Wait("Device.Sync")
	defer func() { err = w.End(err) }()
	errs, err := drain(ctx, d.allQueues(), w)
	if err != nil {
		return err
	}
	d.deferredWork.wait()
	late, err := drain(ctx, d.destructorQueues(), w)
	if err != nil {
		return err
	}
	if err := d.usable(); err != nil {
		return err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	errs = append(errs, late...)
	if d.unreported != nil && !slices.Contains(errs, d.unreported) {
		errs = append(errs, d.unreported)
	}
	d.unreported = nil
	return errors.Join(errs...)
}

// drain waits for the work that queues hold now. It returns their failures, or else why it could not wait.
func drain(ctx context.Context, queues []*Queue, w *trace.HostWait) (failures []error, err error) {
	ends := make([]position, len(queues))
	for i, q := range queues {
		q.mu.Lock()
		ends[i] = q.record()
		w.For(q.trace.Point())
		q.unlock()
	}
	for i, q := range queues {
		if err := q.await(ctx, ends[i]); err != nil {
			if ended, _ := q.outcome(ends[i]); !ended {
				return nil, err
			}
		}
	}
	for i, q := range queues {
		if _, err := q.outcome(ends[i]); err != nil {
			failures = append(failures, q.report(err))
		}
	}
	return failures, nil
}

// Close aborts the device's work, runs its programs' destructors, and releases all that it owns.
func (d *Device) Close() error {
	if d.isNil() || d.closed.Swap(true) {
		return nil
	}
	defer openDevices.Delete(d)
	for _, o := range d.observers {
		o.closing()
	}
	if d.log != nil {
		defer d.log.Summarize()
	}
	defer d.trace.Close()
	d.cancel()
	for _, q := range d.allQueues() {
		if !q.destructors {
			q.abort(errDeviceClosed)
		}
	}
	for _, p := range members(d, d.programs) {
		p.close()
	}
	d.deferredWork.wait()
	grace, cancel := context.WithTimeout(context.Background(), destructorGrace)
	defer cancel()
	_, _ = drain(grace, d.destructorQueues(), nil) // whatever became of them, the device goes

	d.mu.Lock()
	d.sealed = true
	d.mu.Unlock()
	for _, q := range d.allQueues() {
		q.abort(errDeviceClosed)
	}
	d.stopOutput()
	if _, last := d.backendRefs.setClosed(); last {
		close(d.backendIdle)
	}
	<-d.backendIdle
	for _, s := range members(d, d.signals) {
		s.detach()
	}
	return Failed("close device", d.be.Close())
}

// usable reports why the device takes no more work, as far as is known.
func (d *Device) usable() error {
	if d.isNil() {
		return errNilDevice
	}
	if d.closed.Load() {
		return errDeviceClosed
	}
	if lost := d.lost.Load(); lost != nil {
		return *lost
	}
	return nil
}

// acquireBackend keeps the back end open and its memory mapped until releaseBackend. What lies between must be brief,
// or end when the device's queues are closed.
func (d *Device) acquireBackend() bool { return d.backendRefs.acquire() }

func (d *Device) releaseBackend() {
	if d.backendRefs.release() {
		close(d.backendIdle)
	}
}

// withBackend runs f, which calls the back end, if the device is usable.
func (d *Device) withBackend(f func() error) error {
	if err := d.usable(); err != nil {
		return err
	}
	if !d.acquireBackend() {
		return errDeviceClosed
	}
	defer d.releaseBackend()
	err := f()
	if errors.Is(err, backend.ErrDeviceLost) {
		d.setLost(err)
	}
	return err
}

// withBackendRetry is withBackend for a call that allocates. If memory has run out it polls the queues and tries once
// more, since closed buffers are freed only once their last use is known to be over.
func (d *Device) withBackendRetry(f func() error) error {
	err := d.withBackend(f)
	if errors.Is(err, backend.ErrOutOfMemory) {
		d.poll()
		d.deferredWork.wait()
		err = d.withBackend(f)
	}
	return err
}

// setLost fails every queue, because the back end has reported ErrDeviceLost.
func (d *Device) setLost(err error) {
	if d.lost.CompareAndSwap(nil, &err) {
		for _, q := range d.allQueues() {
			q.abort(err)
		}
		d.poller.Nudge()
	}
}

// free returns memory to the back end, unless that has been closed and has taken it.
func (d *Device) free(mem backend.Memory) {
	if d.acquireBackend() {
		defer d.releaseBackend()
		d.be.Free(mem)
	}
}

func (d *Device) allQueues() []*Queue { return members(d, d.queues) }

func (d *Device) destructorQueues() []*Queue {
	return slices.DeleteFunc(d.allQueues(), func(q *Queue) bool { return !q.destructors })
}

// addQueue lists a new queue, unless Close or the loss of the device has begun to abort the listed ones.
func (d *Device) addQueue(q *Queue) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.usable(); err != nil && (!q.destructors || d.sealed || d.lost.Load() != nil) {
		return err
	}
	d.queues[q] = struct{}{}
	return nil
}

// removeQueue takes a closed queue that has ended off the list.
func (d *Device) removeQueue(q *Queue) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// Under the lock, since a Sync that is reporting the failure clears it only once.
	if d.unreported == nil && !q.reported.Load() {
		d.unreported = q.failed()
	}
	delete(d.queues, q)
}

// reportAtSync keeps an error that has no caller to return to, for the next Sync. Only the first is kept.
func (d *Device) reportAtSync(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unreported == nil {
		d.unreported = err
	}
}
