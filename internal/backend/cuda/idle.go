//go:build linux

package cuda

import (
	"context"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
)

// Some driver calls wait until no kernel of the context runs, and block all launches while they wait. With a kernel
// that needs a later launch in order to end, that is a deadlock. Seen to do so on driver 580:
//
//   - cuMemFree, cuMemFreeHost and cuMemHostUnregister
//   - loading a module, and resolving a function that is loaded lazily
//   - the first launch that needs more local memory than any before
//   - one cuStreamCreate in about thirty
//   - making a graph, now and then
//
// So these calls, and cuModuleUnload, are made only with submitLock locked and every stream idle. They do not
// wait for other contexts.

const (
	// idleLag lets the driver catch up with a stream whose last marker the host has already seen.
	idleLag = 200 * time.Microsecond

	idlePollPeriod = 100 * time.Millisecond
	retryPeriod    = 5 * time.Millisecond
	maxHold        = 2 * time.Second
)

// busyStreams asks the driver which streams have work.
func (d *device) busyStreams() (busy []*stream, err error) {
	err = d.do(func() error {
		for _, s := range *d.streams.Load() {
			lent := s.borrowers.Load() > 0 // first, since a borrower sets it busy before leaving
			if lent {
				busy = append(busy, s) // querying it would break a stream capture
			}
			if lent || !s.busy.Load() {
				continue
			}
			s.busy.Store(false) // before asking, since work may be added meanwhile
			switch r := cu.StreamQuery.Status(s.handle...); r {
			case cu.Success:
			case cu.ErrorNotReady:
				s.busy.Store(true)
				busy = append(busy, s)
			default:
				return asLoss(errorFor(cu.StreamQuery, r))
			}
		}
		return nil
	})
	return busy, err
}

// awaitIdle waits for a limited time until no stream is busy, and returns those that still are.
func (d *device) awaitIdle(timeout time.Duration) ([]*stream, error) {
	for start := time.Now(); ; nap(idleLag / 4) {
		expired := time.Since(start) >= timeout
		if busy, err := d.busyStreams(); err != nil || len(busy) == 0 || expired {
			return busy, err
		}
	}
}

// ifIdle holds up submitters for a limited time, and runs f if every stream is idle by then. If not, it returns those
// that are busy.
func (d *device) ifIdle(timeout time.Duration, f func() error) (busy []*stream, err error) {
	d.submitLock.Lock()
	defer d.submitLock.Unlock()
	if d.closed {
		return nil, backend.ErrClosed
	}
	if busy, err = d.awaitIdle(timeout); err != nil || len(busy) > 0 {
		return busy, err
	}
	return nil, d.do(func() error {
		d.runIdleTasks()
		return f()
	})
}

// whenIdle runs f once every stream is idle, unless ctx ends first.
func (d *device) whenIdle(ctx context.Context, f func() error) error {
	var i stallBackoff
	for timeout := idleLag; ; timeout = i.next() {
		busy, err := d.ifIdle(timeout, f)
		if len(busy) == 0 {
			return err
		}
		i.noteBusy(busy)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryPeriod):
		}
	}
}

// stallBackoff decides for how long to block submitters so that a device which is kept busy can drain. The time doubles
// with each attempt, but is zero unless all busy streams make progress: one that does not may be running a resident
// kernel, which waits for those very submitters.
type stallBackoff struct {
	seen map[*stream]uint64 // the progress of those that were busy at the last attempt
	hold time.Duration
}

func (i *stallBackoff) noteBusy(busy []*stream) {
	i.seen = make(map[*stream]uint64, len(busy))
	for _, s := range busy {
		i.seen[s] = s.progress()
	}
}

// next returns for how long the next attempt may hold up submitters.
func (i *stallBackoff) next() time.Duration {
	for s, progress := range i.seen {
		if s.progress() == progress {
			return 0
		}
	}
	i.hold = min(max(2*i.hold, retryPeriod), maxHold)
	return i.hold
}

// runWhenIdle has a task run when the context is next idle, and the pools trimmed then. The task may be nil.
func (d *device) runWhenIdle(task func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if task != nil {
		d.idleTasks = append(d.idleTasks, task)
	}
	if d.idleTimer == nil {
		d.idleTimer = time.AfterFunc(idlePollPeriod, d.pollIdle)
	}
}

// pollIdle is the timer's attempt at the tasks. It sets the timer again if the context is busy.
func (d *device) pollIdle() {
	d.mu.Lock()
	d.idleTimer = nil
	d.mu.Unlock()
	d.trimMapped(idleMemory)
	busy, _ := d.ifIdle(0, func() error { // a closed or lost device needs no trimming
		d.trimPools(idleMemory)
		return nil
	})
	if len(busy) > 0 {
		d.runWhenIdle(nil)
	}
}

func (d *device) runIdleTasks() {
	d.mu.Lock()
	idleTasks := d.idleTasks
	d.idleTasks = nil
	d.mu.Unlock()
	for _, task := range idleTasks {
		task()
	}
}
