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
	// The first queue of a device begins with this many round trips, to set the clock.
	calibrationMarks = 16
	calibrationLimit = time.Second

	// followPeriod is the time between looks at a queue that has work. Nobody else need ever look.
	followPeriod = time.Millisecond

	// A command that comes this soon after the one before finds the device awake. Timing its start would delay it by
	// more than that could tell.
	burstGap = 5 * time.Microsecond
)

// Queue is a back end's queue that times its commands. The root must give it a mark after each.
//
// It makes every mark a timed one, and that is a command's end. It is also the start of the next, unless the queue has
// fallen idle: then the start gets a mark of its own. So the inner queue has two positions for each outer one.
//
// Apart from those of backend.Queue, its methods need the root's lock on the queue, unless they say otherwise.
type Queue struct {
	backend.Queue

	device   *Device
	file     *file
	track    *track
	frontier frontier

	mu        sync.Mutex // taken before the file's
	steps     fifo.Queue[step]
	stamps    fifo.Queue[stamp]
	times     fifo.Queue[backend.Timestamp] // of the root's own timed marks
	marked    position                      // the inner queue's last mark
	markedAt  time.Duration                 // and when it had been given
	given     position                      // of the last command that Start or StartOnHost was called for
	started   stamp                         // the last that was reached, with its time
	ended     place                         // where the last slice that has ended began
	carried   []*slice                      // arrows to steps that did not run
	follower  *time.Timer
	following bool
	failed    bool
	closed    bool
}

// step is a command that is drawn.
type step struct {
	*slice
	at        position
	submitted time.Duration
}

// stamp is a moment on the inner queue.
type stamp struct {
	at       position
	time     time.Duration // when it was given, until it is reached
	marked   bool          // or else it is taken to be reached with the one before
	forwards bool          // the root wants its reading
}

// Inner returns the position on the inner queue of a mark.
func Inner(at position) backend.Position { return calibrationMarks + 2*at }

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
	for at := position(1); at <= calibrationMarks && q.mark(at, false) == nil; at++ {
		q.Queue.Await(ctx, at)
		if reached, _ := q.collect(); reached < at {
			break // if the queue has failed, its user will hear
		}
	}
	q.file.mu.Lock()
	defer q.file.unlock()
	q.device.clock.center()
}

// Add puts a command on the timeline. Waits begin when they get their turn, and all else with Start or StartOnHost.
func (q *Queue) Add(at position, label Label) {
	s := step{&slice{Label: label}, at, q.file.now()}
	if label.category != Wait {
		q.frontier.admit(s.slice)
		q.frontier.last = s.slice
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.failed {
		q.steps.Push(s)
		q.file.mu.Lock()
		defer q.file.unlock()
		q.beginFirst()
	}
}

// Point stands for the work so far. It is nil for a nil queue.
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

// Start comes just before the device is given the command at a position.
func (q *Queue) Start(at position) {
	q.mu.Lock()
	defer q.mu.Unlock()
	inBurst := q.file.now()-q.markedAt < burstGap
	reached, _ := q.collect()
	start, busy := innerStart(at), inBurst || reached < q.marked
	q.given, q.started.at = at, 0 // the position may be that of a command which was refused
	// If the mark fails, so does the command.
	if busy || start == q.marked || q.mark(start, false) != nil {
		q.stamps.Push(stamp{at: start, time: q.file.now()})
	}
}

// Refused takes back Start.
func (q *Queue) Refused() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.given--
}

// StartOnHost says that the host now carries out the command at a position. It needs no lock.
func (q *Queue) StartOnHost(at position) {
	q.mu.Lock()
	defer q.mu.Unlock()
	f := q.file
	f.mu.Lock()
	defer f.mu.Unlock()
	q.given, q.started = at, stamp{at: innerStart(at), time: f.now()}
	q.beginFirst()
	f.flush()
}

// Done says that all up to a position is over. That is news only if it ended on the host.
func (q *Queue) Done(at position) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.steps.Len() > 0 && q.steps.At(0).at <= at {
		q.file.mu.Lock()
		defer q.file.unlock()
		q.reach(stamp{at: Inner(at), time: q.file.now()})
	}
}

// Fail ends what is running with an error, and forgets the rest.
func (q *Queue) Fail(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	_, _ = q.collect()
	if q.steps.Len() > 0 {
		q.fail(err)
	}
}

// Capacity leaves room for a start to each command and its mark.
func (q *Queue) Capacity() int { return q.Queue.Capacity() * 2 / 3 }

// Marker implements backend.Queue.
func (q *Queue) Marker(at position, timed bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.mark(Inner(at), timed)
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
	return (max(reached, calibrationMarks) - calibrationMarks) / 2, err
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

func (q *Queue) follow() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		_, _ = q.collect()
		q.file.flushNow()
	}
	if q.following = q.stamps.Len() > 0 && !q.closed && !q.failed; q.following {
		q.follower.Reset(followPeriod)
	}
}

// The rest needs mu.

func (q *Queue) mark(at position, forwards bool) error {
	asked := q.file.now()
	if err := q.Queue.Marker(at, true); err != nil {
		return err
	}
	q.marked, q.markedAt = at, q.file.now()
	q.stamps.Push(stamp{at: at, time: asked, marked: true, forwards: forwards})
	if q.follower == nil {
		q.follower = time.AfterFunc(followPeriod, q.follow)
	} else if !q.following {
		q.follower.Reset(followPeriod)
	}
	q.following = true
	return nil
}

// collect draws what the inner queue has reached, and returns its progress.
func (q *Queue) collect() (position, error) {
	reached, err := q.Queue.Progress()
	due := func() bool { return q.stamps.Len() > 0 && (q.stamps.At(0).at <= reached || !q.stamps.At(0).marked) }
	if q.closed {
		return reached, err
	}
	if due() {
		seen := q.file.now()
		q.file.mu.Lock()
		for due() {
			s := q.stamps.Pop()
			if s.marked {
				reading := q.Queue.Timestamp(s.at)
				if reading == backend.NoTimestamp {
					s.time = seen
				} else {
					s.time = q.device.clock.onHost(reading, s.time, seen)
				}
				if s.forwards {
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
	defer f.mu.Unlock()
	if q.steps.Len() > 0 && q.steps.At(0).begun() {
		f.end(q.steps.At(0).slice, f.now(), err)
	} else {
		l := f.freeLane(q.track)
		f.markError(place{l, max(f.now(), l.free)}, err)
	}
	q.failed, q.steps = true, fifo.Queue[step]{}
	f.flush()
}

// reach ends the steps before a stamp, and may begin the next. It needs the file's lock too, as beginFirst does.
func (q *Queue) reach(s stamp) {
	for q.steps.Len() > 0 && Inner(q.steps.At(0).at) <= s.at {
		if first := q.steps.Pop(); first.begun() {
			q.file.end(first.slice, s.time, nil)
			q.ended = first.place
		} else {
			q.passOver(first.slice)
		}
	}
	q.started = stamp{at: s.at, time: max(s.time, q.started.time)}
	q.beginFirst()
}

// passOver is for a step that was called off. Its arrows end at the next, and start from the one before.
func (q *Queue) passOver(s *slice) {
	q.carried, s.after = joined(q.carried, s.after...), nil
	if s.place, s.void = q.ended, true; s.begun() {
		q.file.resolve(s)
	}
}

func (q *Queue) beginFirst() {
	if q.steps.Len() == 0 {
		return
	}
	switch first := q.steps.At(0); {
	case first.begun():
	case first.category == Wait:
		q.file.begin(first.slice, q.track, first.submitted)
	case q.started.at == innerStart(first.at) && first.at <= q.given:
		if len(q.carried) > 0 {
			first.after, q.carried = joined(q.carried, first.after...), nil
		}
		q.file.begin(first.slice, q.track, q.started.time)
	}
}
