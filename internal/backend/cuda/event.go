//go:build linux

package cuda

import (
	"runtime"
	"sort"
	"sync/atomic"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
)

// One stream waits for another through a CUevent. Waiting on the word that a marker writes would do without events, but
// the driver does not see that order, and may serialise the streams against it.

// event is the CUevent that is recorded right after a marker.
type event struct {
	count uint64 // of the timeline, at the marker

	// These are set before the timeline's delivered reaches count.
	handle   uintptr
	recorded bool
	args     [2]uintptr

	// cuStreamWaitEvent uses the latest recording, so the event is not recorded again while a wait is on its way.
	undelivered atomic.Int32
}

// nextEvent returns the event for the timeline's newest marker.
func (tl *timeline) nextEvent() *event {
	tl.mu.Lock()
	defer tl.mu.Unlock()
	var e *event
	if tl.events.Len() > 0 && tl.reusable(*tl.events.At(0)) {
		e = tl.events.Pop()
	} else {
		e = new(event)
	}
	e.count = tl.count
	tl.events.Push(e)
	return e
}

func (tl *timeline) reusable(e *event) bool {
	return e.count <= tl.reached.Load() && e.undelivered.Load() == 0 && e.count <= tl.delivered.Load()
}

// eventAt returns the event of a marker that the driver has, for one wait. It returns nil if the marker has been
// reached, or has no event.
func (tl *timeline) eventAt(count uint64) *event {
	tl.mu.Lock()
	defer tl.mu.Unlock()
	i := sort.Search(tl.events.Len(), func(i int) bool { return (*tl.events.At(i)).count >= count })
	if count <= tl.reached.Load() || i == tl.events.Len() {
		return nil
	}
	e := *tl.events.At(i)
	if e.count != count || !e.recorded {
		return nil
	}
	e.undelivered.Add(1)
	return e
}

// newEvent makes a CUevent that lasts as long as the device. It needs the context current.
func (d *device) newEvent(handle *uintptr, flags uintptr) error {
	if err := invoke(cu.EventCreate, uintptr(unsafe.Pointer(handle)), flags); err != nil {
		return err
	}
	event := *handle
	d.addCleanup(func() { cu.EventDestroy.Status(event) })
	return nil
}

// record needs the context current. If the driver refuses, waits for the marker are held in Go.
func (d *device) record(e *event, stream uintptr) {
	if e.handle == 0 {
		_ = d.newEvent(&e.handle, cu.EventDisableTiming)
	}
	e.args = [...]uintptr{e.handle, stream}
	e.recorded = e.handle != 0 && cu.EventRecord.Status(e.args[:]...) == cu.Success
}

func (q *queue) Wait(other backend.Queue, marker backend.Position) error {
	o, _ := other.(*queue)
	t := syncPoint{o.timeline, o.base + uint64(marker)}
	for o.timeline.delivered.Load() < t.count { // the marker is with the other's batcher
		if end := o.final.Load(); end != nil && end.at < marker {
			return end.err
		}
		if o.deferred.count.Load() >= t.count {
			return backend.ErrHoldWait
		}
		runtime.Gosched()
	}
	e := o.timeline.eventAt(t.count)
	switch {
	case e == nil && t.reached():
		return nil
	case e == nil:
		return backend.ErrHoldWait
	case q.timeline.shared || !q.dev.channels.take(q.timeline, t, q.dev.channels.forWaits):
		e.undelivered.Add(-1)
		return backend.ErrHoldWait
	}
	if err := q.writeDeferred(); err != nil {
		return err
	}
	q.next = call{function: cu.StreamWaitEvent, count: 3, event: e, args: [maxArgs]uintptr{1: e.handle}}
	return q.submit()
}
