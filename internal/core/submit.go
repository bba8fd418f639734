package core

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// The functions of this file need the queue's lock.

// submitHeld sends held commands until one must go on waiting, and has them started together.
func (q *Queue) submitHeld() {
	if q.batcher == nil || q.held.Len() < 2 {
		q.sendHeld()
		return
	}
	q.batcher.StartBatch()
	if q.sendHeld(); !q.ended {
		q.batcher.Flush()
	}
}

func (q *Queue) sendHeld() {
	for q.held.Len() > 0 && q.hasCapacity() {
		c := q.held.At(0)
		if q.failErr != nil && c.at >= q.failAt || !q.ready(c) {
			return
		}
		if err := q.send(c); errors.Is(err, backend.ErrHoldWait) {
			return // until eventEnded
		} else if err != nil {
			if c.kind == launchCommand {
				err = fmt.Errorf("launch %s: %w", symbol.Readable(c.launch.Kernel.Info().Name), err)
			}
			q.sendPendingMarker()
			q.scheduleFailure(c.at, err)
			return
		}
		sent := q.held.Pop()
		if sent.launch.Args != nil {
			q.spareArgs.Push(sent.launch.Args)
		}
		q.sent(&sent)
	}
}

// ready reports whether the first held command can be sent.
func (q *Queue) ready(c *command) bool {
	switch c.kind {
	case hostCommand:
		if c.call != nil && q.call == nil && q.reached() == c.at-1 {
			q.startCall(c.call, c.at)
		}
		return false
	case nativeCommand:
		if q.nativeCaller == nil {
			q.nativeCaller = c.call
			close(c.call.turn)
		}
		return false
	case waitCommand:
		// An event that ends on the host never gets a marker. It is done before a later marker is sent, so
		// sentMarker must be read before the outcome.
		e := c.event
		inBackend := e.queue.dev == q.dev && position(e.queue.sentMarker.Load()) >= e.at
		ended, err := e.outcome()
		if ended && err == nil {
			if !q.mustForwardWait(e) {
				c.kind = noCommand
			}
			return true
		}
		return inBackend && !ended // a failure is for eventEnded to deal with
	default:
		return true
	}
}

// hasCapacity reports whether the back end can take a command, and the marker that may have to follow it.
func (q *Queue) hasCapacity() bool { return q.weight-q.retiredWeight+backend.MaxWeight+1 <= q.capacity }

// send gives a command to the back end.
func (q *Queue) send(c *command) error {
	for _, o := range q.dev.observers {
		if c.kind == launchCommand || c.kind == copyCommand || c.kind == fillCommand {
			o.sending(q, c.at)
		}
	}
	switch c.kind {
	case launchCommand:
		return q.count(c.launch.Weight(), q.be.Launch(&c.launch))
	case copyCommand:
		return q.count(1, q.be.Copy(c.dst, c.src, c.size))
	case fillCommand:
		return q.count(1, q.be.Fill(c.dst, c.launch.Args, c.size))
	case waitCommand:
		return q.count(1, q.be.Wait(c.event.queue.be, c.event.at))
	case timestampCommand:
		return q.sendMarker(c.at, c.event)
	case externalCommand:
		return q.count(backend.MaxWeight, nil) // its size is unknown
	default:
		if q.reached() == q.issued {
			q.retire(c.at) // the queue is idle, so the back end need not be asked
		}
		return nil
	}
}

// count adds the weight of a command that the back end has accepted, or passes on its error.
func (q *Queue) count(weight int, err error) error {
	if err != nil {
		q.checkDeviceLost(err)
		return err
	}
	if q.weight += weight; !q.active {
		q.setActive(true)
	}
	return nil
}

// sent follows a successful send, and reports whether a regular marker was due.
func (q *Queue) sent(c *command) (due bool) {
	q.issued = c.at
	due = q.sinceMarker() >= q.markerEvery || q.weight-q.markerWeight >= backend.MarkerInterval
	if due || c.needsMarker {
		q.sendPendingMarker()
	}
	return due
}

// sinceMarker returns how many positions the back end has beyond its last marker.
func (q *Queue) sinceMarker() position {
	return q.issued - position(max(q.sentMarker.Load(), q.done.Load()))
}

// sendPendingMarker sends a marker, unless one already follows the last command that was sent.
func (q *Queue) sendPendingMarker() {
	if q.ended || q.sinceMarker() == 0 {
		return
	}
	if err := q.sendMarker(q.issued, nil); err != nil {
		q.fail(cmp.Or(q.pollBackend(), err)) // it may have failed since anyone looked, after reaching earlier markers
	}
}

func (q *Queue) sendMarker(at position, timed *Event) error {
	if err := q.count(1, q.be.Marker(at, timed != nil)); err != nil {
		return err
	}
	q.markers.Push(marker{at, q.weight, timed})
	q.sentMarker.Store(uint64(at))
	q.markerWeight = q.weight
	return nil
}
