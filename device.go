package doorbell

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/check/ledger"
	"github.com/doorbell/doorbell/internal/check/protocol"
	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/trace"
)

// destructorGrace is how long Device.Close lets the global destructors of its programs run.
const destructorGrace = time.Second

// Device is an open GPU. It owns every program, queue, buffer and signal that is made from it.
type Device struct {
	be     backend.Device
	limits backend.Info
	info   DeviceInfo

	watched   backend.Watched // be again, if it is one
	unbatched bool
	stalls    *protocol.Monitor // nil unless waits are followed
	trace     *trace.Device     // nil unless one is written
	ledger    *ledger.Ledger    // nil unless leaks are looked for
	log       *report.Log       // nil unless a user opened it

	closed  atomic.Bool
	lost    atomic.Pointer[error]
	life    context.Context // ends with Close
	endLife context.CancelFunc

	// visitors counts the goroutines that are in the back end, or in its memory, other than under a queue's lock.
	visitors refCount
	vacated  chan struct{} // closed when Close has seen the last of them out

	aftermath activity // what queues do once unlocked, such as freeing what their work kept alive
	workload  workload
	monitor   monitor
	output    output
	staging   staging
	bulk      bulkCopier

	mu         sync.Mutex
	sealed     bool // Close is past the destructors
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

func enrol[T comparable](d *Device, s set[T], member T) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s[member] = struct{}{}
}

func strike[T comparable](d *Device, s set[T], member T) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(s, member)
}

func newDevice(be backend.Device, kind, which string, o options) *Device {
	d := &Device{
		be:        be,
		unbatched: o.unbatched,
		limits:    be.Info(),
		vacated:   make(chan struct{}),
		monitor:   monitor{signals: map[*Signal]int{}, nudged: make(chan struct{}, 1)},
		workload:  workload{queues: set[*Queue]{}},
		queues:    set[*Queue]{},
		programs:  set[*Program]{},
		signals:   set[*Signal]{},
		pinned:    set[*allocation]{},
	}
	d.watched, _ = be.(backend.Watched)
	d.info = describe(kind, which, d.limits)
	d.life, d.endLife = context.WithCancel(context.Background())
	openDevices.Store(d, nil)
	return d
}

func (d *Device) isNil() bool { return d == nil || d.be == nil }

// Info describes the device. It works after Close too.
func (d *Device) Info() DeviceInfo {
	if d == nil {
		return DeviceInfo{}
	}
	return d.info
}

// Err returns nil while the device can take work, and otherwise [ErrDeviceLost] or [ErrClosed]. A failure that is
// confined to a queue does not show here.
func (d *Device) Err() error {
	return failed("device", d.visit(func() error { return d.be.Err() }))
}

// Sync waits for the work that has been given to all the device's queues, closed ones too, and for the destructors of
// programs that this releases.
//
// It returns the errors of open queues that have failed. If a queue was closed before anyone saw its failure, the
// next Sync returns that too, once.
func (d *Device) Sync(ctx context.Context) error {
	return failed("sync device", d.sync(ctx))
}

func (d *Device) sync(ctx context.Context) (err error) {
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
	d.aftermath.wait()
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

// Close fails everything that waits for the device with [ErrClosed], aborts its work where it can, runs the
// destructors of its programs, and releases all that it owns. Slices from [Buffer.Host] must not be used afterwards.
//
// An NVIDIA GPU cannot abort: it finishes the work that its driver already has, and the memory is released then.
// Close does not wait for that. Closing twice does nothing.
func (d *Device) Close() error {
	if d.isNil() || d.closed.Swap(true) {
		return nil
	}
	defer openDevices.Delete(d)
	if d.reportLeaks(); d.log != nil {
		defer d.log.Summarize()
	}
	defer d.trace.Close()
	d.endLife()
	for _, q := range d.allQueues() {
		if !q.destructors {
			q.abort(errDeviceClosed)
		}
	}
	for _, p := range members(d, d.programs) {
		p.close()
	}
	d.aftermath.wait()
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
	if _, last := d.visitors.shut(); last {
		close(d.vacated)
	}
	<-d.vacated
	for _, s := range members(d, d.signals) {
		s.detach()
	}
	return failed("close device", d.be.Close())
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

// enter keeps the back end open and its memory mapped until leave. What lies between must be brief, or end when the
// device's queues are closed.
func (d *Device) enter() bool { return d.visitors.acquire() }

func (d *Device) leave() {
	if d.visitors.release() {
		close(d.vacated)
	}
}

// visit runs f, which calls the back end, if the device is usable.
func (d *Device) visit(f func() error) error {
	if err := d.usable(); err != nil {
		return err
	}
	if !d.enter() {
		return errDeviceClosed
	}
	defer d.leave()
	err := f()
	if errors.Is(err, ErrDeviceLost) {
		d.lose(err)
	}
	return err
}

// lose fails every queue, because the back end has reported ErrDeviceLost.
func (d *Device) lose(err error) {
	if d.lost.CompareAndSwap(nil, &err) {
		for _, q := range d.allQueues() {
			q.abort(err)
		}
		d.monitor.nudge()
	}
}

// free returns memory to the back end, unless that has been closed and has taken it.
func (d *Device) free(mem backend.Memory) {
	if d.enter() {
		defer d.leave()
		d.be.Free(mem)
	}
}

func (d *Device) allQueues() []*Queue { return members(d, d.queues) }

func (d *Device) destructorQueues() []*Queue {
	return slices.DeleteFunc(d.allQueues(), func(q *Queue) bool { return !q.destructors })
}

// adopt lists a new queue, unless the sweep that would fail it has begun.
func (d *Device) adopt(q *Queue) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.usable(); err != nil && (!q.destructors || d.sealed || d.lost.Load() != nil) {
		return err
	}
	d.queues[q] = struct{}{}
	return nil
}

// forget takes a closed queue that has ended off the list.
func (d *Device) forget(q *Queue) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// Under the lock, since a Sync that is reporting the failure clears it only once.
	if d.unreported == nil && !q.reported.Load() {
		d.unreported = q.failed()
	}
	delete(d.queues, q)
}

// saveForSync keeps the first error that has nobody to go to.
func (d *Device) saveForSync(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unreported == nil {
		d.unreported = err
	}
}
