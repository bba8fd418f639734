//go:build linux

package cuda

import (
	"runtime"
	"sort"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/fifo"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
)

// One stream waits for another through a CUevent. Waiting on the word that a mark writes would do without events, but
// the driver does not see that order, and may serialise the streams against it.

// event is the CUevent that is recorded right after a mark.
type event struct {
	count uint64 // of the lane, at the mark

	// These are set before the lane's delivered reaches count.
	handle   uintptr
	recorded bool
	args     [2]uintptr

	// A wait takes the recording that it finds, so the event is not recorded again while a wait is on its way.
	undelivered atomic.Int32
}

// eventList has the events of a lane's marks, oldest first.
type eventList struct {
	mu     sync.Mutex
	events fifo.Queue[*event]
}

// nextEvent returns the event for the lane's newest mark.
func (l *lane) nextEvent() *event {
	l.mu.Lock()
	defer l.mu.Unlock()
	var e *event
	if l.events.Len() > 0 && l.reusable(*l.events.At(0)) {
		e = l.events.Pop()
	} else {
		e = new(event)
	}
	e.count = l.count
	l.events.Push(e)
	return e
}

func (l *lane) reusable(e *event) bool {
	return e.count <= l.board.reached.Load() && e.undelivered.Load() == 0 && e.count <= l.delivered.Load()
}

// eventAt returns the event of a mark that the driver has, for one wait. It returns nil if the mark has been reached,
// or has no event.
func (l *lane) eventAt(count uint64) *event {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := sort.Search(l.events.Len(), func(i int) bool { return (*l.events.At(i)).count >= count })
	if count <= l.board.reached.Load() || i == l.events.Len() {
		return nil
	}
	e := *l.events.At(i)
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
	d.mu.Lock()
	defer d.mu.Unlock()
	d.events = append(d.events, *handle)
	return nil
}

// record needs the context current. If the driver refuses, waits for the mark are held in Go.
func (d *device) record(e *event, stream uintptr) {
	if e.handle == 0 {
		_ = d.newEvent(&e.handle, cu.EventDisableTiming)
	}
	e.args = [...]uintptr{e.handle, stream}
	e.recorded = e.handle != 0 && cu.EventRecord.Status(e.args[:]...) == cu.Success
}

func (q *queue) Wait(other backend.Queue, mark backend.Position) error {
	o, _ := other.(*queue)
	t := target{o.lane, o.base + uint64(mark)}
	for o.lane.delivered.Load() < t.count { // the mark is with the other's feeder
		if end := o.final.Load(); end != nil && end.at < mark {
			return end.err
		}
		if o.deferred.count.Load() >= t.count {
			return backend.ErrHoldWait
		}
		runtime.Gosched()
	}
	e := o.lane.eventAt(t.count)
	switch {
	case e == nil && t.reached():
		return nil
	case e == nil:
		return backend.ErrHoldWait
	case q.lane.shared || !q.dev.channels.take(q.lane, t, q.dev.channels.forWaits):
		e.undelivered.Add(-1)
		return backend.ErrHoldWait
	}
	if err := q.writeDeferred(); err != nil {
		return err
	}
	q.next = call{function: cu.StreamWaitEvent, count: 3, event: e, args: [maxArgs]uintptr{1: e.handle}}
	return q.submit()
}
