package core

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/hsa"
)

// Deadlock detection. An event is recorded before anything can wait for it, so events alone make no cycle. It takes a
// host function that waits, and the cycle closes when one begins to. That wait fails instead, if it is sure never to
// end: it is made on the function's own goroutine, with a context that nothing but the failure of the queue can end.

// runningCalls is the running host functions of all devices that look for deadlocks, since events cross devices.
var runningCalls struct {
	count atomic.Int32

	mu          sync.Mutex // taken before any queue's
	byGoroutine map[uint64]*runningCall
}

type runningCall struct {
	*hostCall
	queue  *Queue
	ended  <-chan struct{} // of its context
	awaits step            // its queue is nil unless the function is in a wait that nothing else can end
}

// step is a position of some queue.
type step struct {
	queue *Queue
	at    position
}

// goroutineID reads the number at the top of a stack trace. It is slow, but a context need not say who passes it.
func goroutineID() (id uint64) {
	var trace [32]byte
	_, _ = fmt.Sscanf(string(trace[:runtime.Stack(trace[:], false)]), "goroutine %d", &id)
	return id
}

// trackCall is called on the goroutine of a host function, which calls done when that has returned.
func (q *Queue) trackCall(ctx context.Context, c *hostCall) (done func()) {
	id := goroutineID()
	runningCalls.mu.Lock()
	defer runningCalls.mu.Unlock()
	if runningCalls.byGoroutine == nil {
		runningCalls.byGoroutine = map[uint64]*runningCall{}
	}
	runningCalls.byGoroutine[id] = &runningCall{hostCall: c, queue: q, ended: ctx.Done()}
	runningCalls.count.Add(1)
	return func() {
		runningCalls.mu.Lock()
		defer runningCalls.mu.Unlock()
		delete(runningCalls.byGoroutine, id)
		runningCalls.count.Add(-1)
	}
}

func (d *Device) findsDeadlocks() bool {
	return d.waitMonitor != nil && d.log.Kinds.Has(report.Deadlock)
}

// trackCallWait is called before a goroutine waits for a step. Unless it returns an error, done must follow.
func trackCallWait(ctx context.Context, s step) (done func(), err error) {
	id := goroutineID()
	runningCalls.mu.Lock()
	defer runningCalls.mu.Unlock()
	c := runningCalls.byGoroutine[id]
	switch {
	case c == nil, ctx.Done() != nil && ctx.Done() != c.ended:
		return func() {}, nil
	case c.queue == s.queue && s.at >= c.at && ctx.Value(callKey{c.hostCall}) != nil:
		return func() {}, nil // selfWait refuses it, with or without checks
	}
	if cycle := s.leadsTo(c, map[step]bool{}); cycle != nil {
		r := report.Report{
			Kind: report.Deadlock, Message: "a host function waits for work that waits for it",
			Sides: slices.Concat([]report.Side{c.side(s)}, cycle),
			Fix:   "wait outside the function, or order the queues with Queue.Wait in place of Sync",
		}
		c.queue.dev.log.Report(r)
		return nil, backend.Invalidf("deadlock: %s", r.Message)
	}
	c.awaits = s
	return func() {
		runningCalls.mu.Lock()
		defer runningCalls.mu.Unlock()
		c.awaits = step{}
	}, nil
}

// blockers returns what a step is held back behind in Go: a running host function, and events. What the back end has
// been given depends on neither.
func (s step) blockers() (call *hostCall, events []step) {
	q := s.queue
	q.mu.Lock()
	defer q.unlock()
	if ended, _ := q.outcome(s.at); ended || q.failErr != nil {
		return nil, nil
	}
	for i := 0; i < q.held.Len() && q.held.At(i).at <= s.at; i++ {
		switch c := q.held.At(i); {
		case c.kind == waitCommand:
			if ended, _ := c.event.outcome(); !ended {
				events = append(events, step{c.event.queue, c.event.at})
			}
		case c.kind == hostCommand && c.call != nil && c.call == q.call:
			call = c.call
		}
	}
	return call, events
}

// leadsTo returns the waits by which a step comes after a host function, or nil. It needs runningCalls.mu.
func (s step) leadsTo(goal *runningCall, visited map[step]bool) []report.Side {
	if visited[s] {
		return nil
	}
	visited[s] = true
	call, events := s.blockers()
	if call == goal.hostCall {
		return []report.Side{s.side("work that is queued behind that function")}
	}
	for _, c := range runningCalls.byGoroutine {
		if c.hostCall != call || c.awaits.queue == nil {
			continue
		}
		if rest := c.awaits.leadsTo(goal, visited); rest != nil {
			return slices.Concat([]report.Side{c.side(c.awaits)}, rest)
		}
	}
	for _, e := range events {
		if rest := e.leadsTo(goal, visited); rest != nil {
			return slices.Concat([]report.Side{s.side("wait for an event of " + e.name(s.queue))}, rest)
		}
	}
	return nil
}

// describe says what a goroutine's long wait is for. The device itself says what its packets wait for.
func (s step) describe() []report.Side {
	sides := []report.Side{{Action: "wait for " + s.name(s.queue) + " by a goroutine"}}
	visited := map[*Queue]bool{}
	for next := []step{s}; len(next) > 0; next = next[1:] {
		at := next[0]
		if visited[at.queue] {
			continue
		}
		visited[at.queue] = true
		call, events := at.blockers()
		if call != nil {
			sides = append(sides, call.withSource(at.side("host function that has not returned")))
		} else if len(events) > 0 {
			sides = append(sides, at.side("wait for an event of "+events[0].name(at.queue)))
			next = append(next, events[0])
		}
	}
	return sides
}

// trackWait lets a long wait for a signal be described. It is never a deadlock, as anybody may yet change the signal.
func (s *Signal) trackWait(c hsa.Condition, value int64) (done func()) {
	return s.owner.dev.waitMonitor.TrackWait(func() []report.Side {
		relations := [...]string{hsa.Equal: "", hsa.NotEqual: "not ", hsa.Less: "below ", hsa.AtLeast: "at least "}
		return []report.Side{{Action: fmt.Sprintf("wait until the signal at %#x (now %d) is %s%d by a goroutine",
			s.addr, s.Load(), relations[c], value)}}
	})
}

func (c *runningCall) side(awaited step) report.Side {
	return c.withSource(step{queue: c.queue}.side("wait for " + awaited.name(c.queue) + " by a host function"))
}

// withSource adds where the function is in the source.
func (c *hostCall) withSource(s report.Side) report.Side {
	f := runtime.FuncForPC(reflect.ValueOf(c.f).Pointer())
	file, line := f.FileLine(f.Entry())
	s.Place = fmt.Sprintf("%s:%d", filepath.Base(file), line)
	return s
}

func (s step) side(action string) report.Side {
	side := report.Side{Action: action}
	if numbered, ok := s.queue.be.(interface{ ID() uint64 }); ok {
		side.Queue = numbered.ID()
	}
	return side
}

// name returns what a report about the queue from calls the step's queue.
func (s step) name(from *Queue) string {
	name := "a queue"
	if id := s.side("").Queue; id != 0 {
		name = fmt.Sprint("queue ", id)
	}
	if s.queue.dev != from.dev {
		name += " of another device, " + s.queue.dev.info.Name
	}
	return name
}
