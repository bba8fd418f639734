package trace

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/fifo"
)

type position = backend.Position

const (
	// The first queue of a device begins with this many round trips, to calibrate the clock.
	calibrationMarkers = 16
	calibrationLimit   = time.Second

	// pollPeriod is how often a queue with work is polled, since the program itself may never wait for it.
	pollPeriod = time.Millisecond

	// A command that comes this soon after the one before finds the device awake. Timing its start would delay it by
	// more than that could tell.
	burstGap = 5 * time.Microsecond
)

// Queue wraps a back end's queue, and times its commands. Its user must add a marker after each command.
//
// Every marker is made a timed one, and gives a command's end. That is also the start of the next command, unless the
// queue has fallen idle: then the start gets a marker of its own. So the inner queue has two positions for each outer
// one.
//
// Apart from those of backend.Queue, its methods need the caller's lock on the queue, unless they say otherwise.
type Queue struct {
	backend.Queue

	device   *Device
	file     *file
	track    *track
	frontier frontier

	mu           sync.Mutex // taken before the file's
	commands     fifo.Queue[command]
	checkpoints  fifo.Queue[checkpoint]
	times        fifo.Queue[backend.Timestamp] // of the markers that the caller asked to be timed
	lastMarker   position                      // on the inner queue
	lastMarkerAt time.Duration                 // when it was submitted
	lastIssued   position                      // of the last command that Start or StartOnHost was called for
	started      checkpoint                    // the last that was reached, with its time
	ended        anchor                        // where the last slice that has ended began
	carried      []*slice                      // arrows to commands that did not run
	poller       *time.Timer
	polling      bool
	failed       bool
	closed       bool
}

// command is a queue's command that is yet to be drawn in full.
type command struct {
	*slice
	at        position
	submitted time.Duration
}

// checkpoint is a position on the inner queue whose time is the start or the end of a command.
type checkpoint struct {
	at        position
	time      time.Duration // when it was submitted; then when it was reached
	hasMarker bool          // or else it is taken to be reached with the one before
	forward   bool          // the caller wants its timestamp
}

// Inner returns a marker's position on the inner queue.
func Inner(at position) backend.Position { return calibrationMarkers + 2*at }

func innerStart(at position) position { return Inner(at) - 1 }

// NewQueue takes over a queue that has had no commands. Queues are numbered as reports number them.
func (d *Device) NewQueue(inner backend.Queue, internal bool) *Queue {
	f := d.file
	f.mu.Lock()
	d.queues++
	name := fmt.Sprintf("queue %d", d.queues)
	if internal {
		name += " (Doorbell's own)"
	}
	q := &Queue{Queue: inner, device: d, file: f, track: f.newTrack(d.process, name)}
	f.unlock()
	d.calibrated.Do(q.calibrate)
	return q
}

func (q *Queue) calibrate() {
	ctx, cancel := context.WithTimeout(context.Background(), calibrationLimit)
	defer cancel()
	q.mu.Lock()
	defer q.mu.Unlock()
	for at := position(1); at <= calibrationMarkers && q.addMarker(at, false) == nil; at++ {
		q.Queue.Await(ctx, at)
		if reached, _ := q.collect(); reached < at {
			break // if the queue has failed, its user will get the error
		}
	}
	q.file.mu.Lock()
	defer q.file.unlock()
	q.device.clock.center()
}

// Add puts a command on the timeline. Waits begin when they get their turn, and all else with Start or StartOnHost.
func (q *Queue) Add(at position, label Label) {
	s := command{&slice{Label: label}, at, q.file.now()}
	if label.category != Wait {
		q.frontier.admit(s.slice)
		q.frontier.last = s.slice
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.failed {
		q.commands.Push(s)
		q.file.mu.Lock()
		defer q.file.unlock()
		q.beginFirst()
	}
}

// Point returns the point that stands for the work so far. It is nil for a nil queue.
func (q *Queue) Point() *Point {
	if q == nil {
		return nil
	}
	return &Point{q.frontier.all()}
}

// After makes the next work depend on a point of another queue.
func (q *Queue) After(p *Point, other *Queue) {
	// A device that traces elsewhere has its slices under another lock.
	if other.file == q.file {
		q.frontier.waitFor(p.sources)
	}
}

// Start is called just before the command at a position is submitted to the device.
func (q *Queue) Start(at position) {
	q.mu.Lock()
	defer q.mu.Unlock()
	inBurst := q.file.now()-q.lastMarkerAt < burstGap
	reached, _ := q.collect()
	start, busy := innerStart(at), inBurst || reached < q.lastMarker
	q.lastIssued, q.started.at = at, 0 // the position may be that of a command which was refused
	// If the marker fails, so does the command.
	if busy || start == q.lastMarker || q.addMarker(start, false) != nil {
		q.checkpoints.Push(checkpoint{at: start, time: q.file.now()})
	}
}

// Refused undoes Start, for a command that the device has refused.
func (q *Queue) Refused() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastIssued--
}

// StartOnHost says that the host now carries out the command at a position. It needs no lock.
func (q *Queue) StartOnHost(at position) {
	q.mu.Lock()
	defer q.mu.Unlock()
	f := q.file
	f.mu.Lock()
	defer f.flushAndUnlock()
	q.lastIssued, q.started = at, checkpoint{at: innerStart(at), time: f.now()}
	q.beginFirst()
}

// Done says that all up to a position has finished. That matters only for commands that ran on the host.
func (q *Queue) Done(at position) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.commands.Len() > 0 && q.commands.At(0).at <= at {
		q.file.mu.Lock()
		defer q.file.unlock()
		q.reach(checkpoint{at: Inner(at), time: q.file.now()})
	}
}

// Fail ends what is running with an error, and forgets the rest.
func (q *Queue) Fail(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	_, _ = q.collect()
	if q.commands.Len() > 0 {
		q.fail(err)
	}
}

// Capacity is less than the inner queue's, since each command and its marker may need a start marker too.
func (q *Queue) Capacity() int { return q.Queue.Capacity() * 2 / 3 }

// Marker implements backend.Queue.
func (q *Queue) Marker(at position, timed bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.addMarker(Inner(at), timed)
}

// Wait implements backend.Queue.
func (q *Queue) Wait(other backend.Queue, at position) error {
	o, _ := other.(*Queue)
	return q.Queue.Wait(o.Queue, Inner(at))
}

// Progress implements backend.Queue. It needs no lock.
func (q *Queue) Progress() (backend.Position, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	reached, err := q.collect()
	return (max(reached, calibrationMarkers) - calibrationMarkers) / 2, err
}

// Await implements backend.Queue.
func (q *Queue) Await(ctx context.Context, at position) { q.Queue.Await(ctx, Inner(at)) }

// Timestamp implements backend.Queue.
func (q *Queue) Timestamp(position) backend.Timestamp {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.times.Pop()
}

// Close implements backend.Queue.
func (q *Queue) Close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.Queue.Close()
}

func (q *Queue) poll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		_, _ = q.collect()
		q.file.flushNow()
	}
	if q.polling = q.checkpoints.Len() > 0 && !q.closed && !q.failed; q.polling {
		q.poller.Reset(pollPeriod)
	}
}

// The rest needs mu.

func (q *Queue) addMarker(at position, forward bool) error {
	asked := q.file.now()
	if err := q.Queue.Marker(at, true); err != nil {
		return err
	}
	q.lastMarker, q.lastMarkerAt = at, q.file.now()
	q.checkpoints.Push(checkpoint{at: at, time: asked, hasMarker: true, forward: forward})
	if q.poller == nil {
		q.poller = time.AfterFunc(pollPeriod, q.poll)
	} else if !q.polling {
		q.poller.Reset(pollPeriod)
	}
	q.polling = true
	return nil
}

// collect draws what the inner queue has reached, and returns its progress.
func (q *Queue) collect() (position, error) {
	reached, err := q.Queue.Progress()
	due := func() bool {
		return q.checkpoints.Len() > 0 && (q.checkpoints.At(0).at <= reached || !q.checkpoints.At(0).hasMarker)
	}
	if q.closed {
		return reached, err
	}
	if due() {
		seen := q.file.now()
		q.file.mu.Lock()
		for due() {
			s := q.checkpoints.Pop()
			if s.hasMarker {
				reading := q.Queue.Timestamp(s.at)
				if reading == backend.NoTimestamp {
					s.time = seen
				} else {
					s.time = q.device.clock.onHost(reading, s.time, seen)
				}
				if s.forward {
					q.times.Push(reading)
				}
			}
			q.reach(s)
		}
		q.file.unlock()
	}
	if err != nil {
		q.fail(err)
	}
	return reached, err
}

func (q *Queue) fail(err error) {
	if q.failed {
		return
	}
	f := q.file
	f.mu.Lock()
	defer f.flushAndUnlock()
	if q.commands.Len() > 0 && q.commands.At(0).begun() {
		f.end(q.commands.At(0).slice, f.now(), err)
	} else {
		r := f.freeRow(q.track)
		f.drawError(anchor{r, max(f.now(), r.free)}, err)
	}
	q.failed, q.commands = true, fifo.Queue[command]{}
}

// reach ends the commands before a checkpoint, and may begin the next. It needs the file's lock too, as beginFirst
// does.
func (q *Queue) reach(s checkpoint) {
	for q.commands.Len() > 0 && Inner(q.commands.At(0).at) <= s.at {
		if first := q.commands.Pop(); first.begun() {
			q.file.end(first.slice, s.time, nil)
			q.ended = first.anchor
		} else {
			q.skip(first.slice)
		}
	}
	q.started = checkpoint{at: s.at, time: max(s.time, q.started.time)}
	q.beginFirst()
}

// skip drops a command that was cancelled. Its arrows end at the next command, and start from the one before.
func (q *Queue) skip(s *slice) {
	q.carried, s.after = union(q.carried, s.after...), nil
	if s.anchor, s.skipped = q.ended, true; s.begun() {
		q.file.drawPendingArrows(s)
	}
}

func (q *Queue) beginFirst() {
	if q.commands.Len() == 0 {
		return
	}
	switch first := q.commands.At(0); {
	case first.begun():
	case first.category == Wait:
		q.file.begin(first.slice, q.track, first.submitted)
	case q.started.at == innerStart(first.at) && first.at <= q.lastIssued:
		if len(q.carried) > 0 {
			first.after, q.carried = union(q.carried, first.after...), nil
		}
		q.file.begin(first.slice, q.track, q.started.time)
	}
}
