package doorbell

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

type position = backend.Position

// timeline is a queue's account of its work. Each command takes the next position, and three positions divide them:
//
//	finished | with the back end | held back in Go
//	       done                issued            tail
//
// The back end reports only marks, so done moves in steps. There is a mark wherever someone needs to know, and at
// regular intervals, so that memory is recycled on a queue that is never idle. Nothing follows the device unless
// someone waits: whoever needs the news calls advance.
//
// Everything in this file needs the queue's lock.
type timeline struct {
	issued, tail position
	held         fifo.Queue[command] // the commands after issued
	marks        fifo.Queue[mark]    // those that the back end has not reached
	uses         fifo.Queue[use]
	spareArgs    fifo.Queue[[]byte] // left by held commands, for the next

	// Counts of back-end commands, by weight and with marks: so far, up to the last mark, and up to the last reached.
	given, covered, settled int

	// The queue will fail with doomErr instead of running the command at doomAt, once all before it has finished.
	doomAt  position
	doomErr error

	call    *hostCall // the function that is running
	lentTo  *hostCall // the caller of Native whose turn it is
	working bool      // it is in the device's workload
	ended   bool      // the back end's queue is closed: this one has failed, or was closed and has finished

	waiters
}

type mark struct {
	at    position
	given int    // the count of commands up to and including this one
	timed *Event // wants the time
}

// use keeps a resource alive until a position is done.
type use struct {
	*resource
	until position
}

func (q *Queue) reached() position { return position(q.done.Load()) }

// outcome reports whether a position has been reached, or never will be and why. It needs no lock.
func (q *Queue) outcome(at position) (ended bool, err error) {
	err = q.failed() // first, since done is final once there is a failure
	if at <= q.reached() {
		return true, nil
	}
	return err != nil, err
}

// record returns a position that stands for all the work so far, and can be awaited.
func (q *Queue) record() position {
	q.markTail()
	if q.failed() != nil {
		return q.tail + 1 // never reached
	}
	return q.tail
}

// hold puts a copy of c at the end of the timeline.
func (q *Queue) hold(c *command) position {
	q.tail++
	held := *c
	held.at, held.launch.Args = q.tail, nil
	if len(c.launch.Args) > 0 {
		if q.spareArgs.Len() > 0 {
			held.launch.Args = q.spareArgs.Pop()
		}
		held.launch.Args = append(held.launch.Args[:0], c.launch.Args...)
	}
	q.held.Push(held)
	return q.tail
}

func (q *Queue) markTail() {
	if q.held.Len() > 0 {
		q.held.At(q.held.Len() - 1).mark = true
	} else {
		q.markIssued()
	}
}

// unmarked returns how many positions the back end has beyond its last mark.
func (q *Queue) unmarked() position {
	return q.issued - position(max(q.marked.Load(), q.done.Load()))
}

func (q *Queue) markIssued() {
	if q.ended || q.unmarked() == 0 {
		return
	}
	if err := q.sendMark(q.issued, nil); err != nil {
		q.fail(cmp.Or(q.catchUp(), err)) // it may have failed since anyone looked, after reaching earlier marks
	}
}

// hasRoom reports whether the back end can take a command, and the mark that may have to follow it.
func (q *Queue) hasRoom() bool { return q.given-q.settled+backend.MaxWeight+1 <= q.capacity }

// send gives a command to the back end.
func (q *Queue) send(c *command) error {
	if q.trace != nil && (c.kind == launchCommand || c.kind == copyCommand || c.kind == fillCommand) {
		q.trace.Start(c.at)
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
	case stampCommand:
		return q.sendMark(c.at, c.event)
	case foreignCommand:
		return q.count(backend.MaxWeight, nil) // there is no telling
	default:
		if q.reached() == q.issued {
			q.retire(c.at) // the back end need not hear of it
		}
		return nil
	}
}

func (q *Queue) sendMark(at position, timed *Event) error {
	if err := q.count(1, q.be.Marker(at, timed != nil)); err != nil {
		return err
	}
	q.marks.Push(mark{at, q.given, timed})
	q.marked.Store(uint64(at))
	q.covered = q.given
	return nil
}

// count takes note of the back end's answer to a command.
func (q *Queue) count(weight int, err error) error {
	if err != nil {
		q.noticeLoss(err)
		return err
	}
	if q.given += weight; !q.working {
		q.setWorking(true)
	}
	return nil
}

// noticeLoss is for the back end's own errors. One that came from another device says nothing of this one.
func (q *Queue) noticeLoss(err error) {
	if errors.Is(err, ErrDeviceLost) {
		q.later(func() { q.dev.lose(err) })
	}
}

// sent follows a successful send, and reports whether a regular mark was due.
func (q *Queue) sent(c *command) (due bool) {
	q.issued = c.at
	due = q.unmarked() >= q.markEvery || q.given-q.covered >= backend.MarkerInterval
	if due || c.mark {
		q.markIssued()
	}
	return due
}

// advance catches up with the device, and gives it whatever it can now take.
func (q *Queue) advance() {
	if q.ended {
		return
	}
	if err := q.catchUp(); err != nil {
		q.fail(err)
		return
	}
	q.feed()
	switch {
	case q.ended:
	case q.doomErr != nil && q.reached() >= q.doomAt-1:
		q.fail(q.doomErr)
	case q.closed && q.reached() == q.tail:
		q.stop()
		q.end()
	}
}

func (q *Queue) catchUp() error {
	if q.reached() == q.issued {
		return nil
	}
	reached, err := q.be.Progress()
	if reached > q.reached() {
		q.reach(reached)
	}
	if err != nil {
		q.noticeLoss(err)
	}
	return err
}

// reach takes note of a mark that the back end has reached.
func (q *Queue) reach(at position) {
	q.passed.Store(uint64(at))
	q.retire(at)
}

// retire makes everything up to a position done.
func (q *Queue) retire(at position) {
	for q.marks.Len() > 0 && q.marks.At(0).at <= at {
		m := q.marks.Pop()
		q.settled = m.given
		if m.timed != nil {
			m.timed.time = q.be.Timestamp(m.at)
		}
	}
	for q.uses.Len() > 0 && q.uses.At(0).until <= at {
		q.releaseUse(q.uses.Pop().resource)
	}
	if q.trace != nil {
		q.trace.Done(at)
	}
	q.done.Store(uint64(at))
	q.wake(at)
}

// feed sends held commands until one must go on waiting, and has them started together.
func (q *Queue) feed() {
	if q.gatherer == nil || q.held.Len() < 2 {
		q.sendHeld()
		return
	}
	q.gatherer.Gather()
	if q.sendHeld(); !q.ended {
		q.gatherer.Flush()
	}
}

func (q *Queue) sendHeld() {
	for q.held.Len() > 0 && q.hasRoom() {
		c := q.held.At(0)
		if q.doomErr != nil && c.at >= q.doomAt || !q.ready(c) {
			return
		}
		if err := q.send(c); errors.Is(err, backend.ErrHoldWait) {
			return // until eventEnded
		} else if err != nil {
			if c.kind == launchCommand {
				err = fmt.Errorf("launch %s: %w", symbol.Readable(c.launch.Kernel.Info().Name), err)
			}
			q.markIssued()
			q.doom(c.at, err)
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
		if q.lentTo == nil {
			q.lentTo = c.call
			close(c.call.turn)
		}
		return false
	case waitCommand:
		// An event that ends on the host never gets a mark. It is done before any later one does, hence this order.
		e := c.event
		native := e.queue.dev == q.dev && position(e.queue.marked.Load()) >= e.at
		ended, err := e.outcome()
		if ended && err == nil {
			if !q.mustPassOn(e) {
				c.kind = noCommand
			}
			return true
		}
		return native && !ended // a failure is for eventEnded to deal with
	default:
		return true
	}
}

// doom arranges for the queue to fail at a position. There must be a mark before it.
func (q *Queue) doom(at position, err error) {
	if q.ended || q.doomErr != nil && q.doomAt <= at {
		return
	}
	q.doomAt, q.doomErr = at, err
	if at-1 > q.reached() {
		q.waitpoint(at - 1)
	}
}

// fail ends the queue at once. What is not done by now never will be.
func (q *Queue) fail(err error) {
	if q.ended {
		return
	}
	q.dev.ledger.Failed(err)
	if q.trace != nil {
		q.trace.Fail(err)
	}
	q.stop()
	// A mark that was reached just now may have let another queue go on, so its event must succeed.
	if reached, _ := q.be.Progress(); reached > q.reached() {
		q.reach(reached)
	}
	// Whoever sees the failure takes it that these releases are under way.
	for q.uses.Len() > 0 {
		r := q.uses.Pop().resource
		r.abandoned.Store(&err)
		q.releaseUse(r)
	}
	q.failure.Store(&err)
	if q.call != nil {
		q.later(q.call.canceller(err))
	}
	q.dev.monitor.nudge()
	q.end()
}

func (q *Queue) stop() {
	q.ended = true
	q.be.Close()
	q.setWorking(false)
}

// end follows stop. Events keep the queue alive, so it lets go of what it can.
func (q *Queue) end() {
	q.wake(^position(0))
	q.held, q.marks, q.uses = fifo.Queue[command]{}, fifo.Queue[mark]{}, fifo.Queue[use]{}
	q.spareArgs, q.points = fifo.Queue[[]byte]{}, agenda[position, waitpoint]{}
	if q.closed {
		q.dev.forget(q)
	}
}
