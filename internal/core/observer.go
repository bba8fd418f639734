package core

import (
	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/check/ledger"
)

// An observer is told what a program does with a device. The leak check, the race detector and the trace are
// observers, and a device that has none of them pays only for an empty loop.
type observer interface {
	loading(image []byte)
	created(what string, closed func() bool) // the user has made something, and must close it
	reused(backend.Memory)                   // a staging block is about to serve another transfer
	trusted(backend.Memory)                  // waves share it by a protocol of the runtime's, as for printf
	closing()                                // Device.Close has begun

	// These are called under the queue's lock.
	enqueued(q *Queue, b *batch, c *command) // c has taken the tail position; b is nil for a wait
	dependsOn(q *Queue, e *Event)            // Wait was given e, which may be complete
	sending(q *Queue, at position)           // the back end is about to get a launch, copy, fill or native call
	refused(q *Queue)                        // it did not take it
	retired(q *Queue, at position)
	failed(q *Queue, err error)

	// These may be called without it.
	startedOnHost(q *Queue, at position)
	synced(q *Queue, at position) // the user has been told that the queue has reached at
}

// nopObserver is embedded by observers for the events that they ignore.
type nopObserver struct{}

func (nopObserver) loading([]byte)                    {}
func (nopObserver) created(string, func() bool)       {}
func (nopObserver) reused(backend.Memory)             {}
func (nopObserver) trusted(backend.Memory)            {}
func (nopObserver) closing()                          {}
func (nopObserver) enqueued(*Queue, *batch, *command) {}
func (nopObserver) dependsOn(*Queue, *Event)          {}
func (nopObserver) sending(*Queue, position)          {}
func (nopObserver) refused(*Queue)                    {}
func (nopObserver) retired(*Queue, position)          {}
func (nopObserver) failed(*Queue, error)              {}
func (nopObserver) startedOnHost(*Queue, position)    {}
func (nopObserver) synced(*Queue, position)           {}

func (d *Device) notifyCreated(what string, closed func() bool) {
	for _, o := range d.observers {
		o.created(what, closed)
	}
}

func (q *Queue) notifyEnqueued(b *batch, c *command) {
	for _, o := range q.dev.observers {
		o.enqueued(q, b, c)
	}
}

func (q *Queue) notifySynced(at position) {
	for _, o := range q.dev.observers {
		o.synced(q, at)
	}
}

// leakObserver feeds a ledger.
type leakObserver struct {
	nopObserver
	*ledger.Ledger
}

func (o leakObserver) loading(image []byte)                    { o.Loading(image) }
func (o leakObserver) created(what string, closed func() bool) { o.Opened(what, closed) }
func (o leakObserver) failed(_ *Queue, err error)              { o.Failed(err) }
func (o leakObserver) closing()                                { o.DeviceClosing() }

// raceObserver tells a back end that detects races which order the user has asked for. That is less than the order
// that work happens to get, since this package polls queues for its own reasons. See also Device.detectsRaces.
type raceObserver struct {
	nopObserver
	backend.RaceDetector
}

func (o raceObserver) reused(mem backend.Memory)    { o.Forget(mem) }
func (o raceObserver) trusted(mem backend.Memory)   { o.Trust(mem) }
func (o raceObserver) synced(q *Queue, at position) { o.Synced(q.untraced(at)) }
