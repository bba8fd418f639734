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
// So these calls, and cuModuleUnload, are made only with the gate locked and every stream idle. They do not
// wait for other contexts.

const (
	// settleTime lets the driver catch up with a stream whose last mark the host has already seen.
	settleTime = 200 * time.Microsecond

	chorePeriod = 100 * time.Millisecond
	retryPeriod = 5 * time.Millisecond
	maxHold     = 2 * time.Second
)

// busyStreams asks the driver which streams have work.
func (d *device) busyStreams() (busy []*stream, err error) {
	err = d.do(func() error {
		for _, s := range *d.streams.Load() {
			lent := s.borrowers.Load() > 0 // first, since a borrower marks it busy before leaving
			if lent {
				busy = append(busy, s) // and not to be asked about: that would break a capture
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

// settle waits for a limited time until no stream is busy, and returns those that still are.
func (d *device) settle(patience time.Duration) ([]*stream, error) {
	for start := time.Now(); ; nap(settleTime / 4) {
		expired := time.Since(start) >= patience
		if busy, err := d.busyStreams(); err != nil || len(busy) == 0 || expired {
			return busy, err
		}
	}
}

// ifQuiet holds up submitters for a limited time, and runs f if every stream is idle by then. If not, it returns those
// that are busy.
func (d *device) ifQuiet(patience time.Duration, f func() error) (busy []*stream, err error) {
	d.gate.Lock()
	defer d.gate.Unlock()
	if d.closed {
		return nil, backend.ErrClosed
	}
	if busy, err = d.settle(patience); err != nil || len(busy) > 0 {
		return busy, err
	}
	return nil, d.do(func() error {
		d.doChores()
		return f()
	})
}

// whenQuiet runs f once every stream is idle, unless ctx ends first.
func (d *device) whenQuiet(ctx context.Context, f func() error) error {
	var i insistence
	for patience := settleTime; ; patience = i.patience() {
		busy, err := d.ifQuiet(patience, f)
		if len(busy) == 0 {
			return err
		}
		i.refusedBy(busy)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryPeriod):
		}
	}
}

// insistence is for a device that is kept busy, and so never is idle: it holds up submitters for longer and longer. But
// it does so only while all busy streams make progress, since one that does not may be waiting for those submitters.
type insistence struct {
	seen map[*stream]uint64 // the progress of those that were busy at the last attempt
	hold time.Duration
}

func (i *insistence) refusedBy(busy []*stream) {
	i.seen = make(map[*stream]uint64, len(busy))
	for _, s := range busy {
		i.seen[s] = s.progress()
	}
}

// patience returns for how long the next attempt may hold up submitters.
func (i *insistence) patience() time.Duration {
	for s, progress := range i.seen {
		if s.progress() == progress {
			return 0
		}
	}
	i.hold = min(max(2*i.hold, retryPeriod), maxHold)
	return i.hold
}

// putOff has a chore done when the context is next quiet. With no chore, it only has the pools trimmed then.
func (d *device) putOff(chore func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if chore != nil {
		d.chores = append(d.chores, chore)
	}
	if d.janitor == nil {
		d.janitor = time.AfterFunc(chorePeriod, d.sweep)
	}
}

func (d *device) sweep() {
	d.mu.Lock()
	d.janitor = nil
	d.mu.Unlock()
	d.trimMapped(idleMemory)
	busy, _ := d.ifQuiet(0, func() error { // a closed or lost device needs no tidying
		d.trimPools(idleMemory)
		return nil
	})
	if len(busy) > 0 {
		d.putOff(nil)
	}
}

func (d *device) doChores() {
	d.mu.Lock()
	chores := d.chores
	d.chores = nil
	d.mu.Unlock()
	for _, chore := range chores {
		chore()
	}
}
