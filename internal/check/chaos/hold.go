package chaos

import (
	"context"
	"slices"
	"time"

	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// settleTime is how long it may take the end of one piece of work to reach whoever waits for it.
const settleTime = 200 * time.Microsecond

// Hold implements soft.Observer. Its times count from submission, so a backlog is delayed once, not for each packet.
func (s *Scheduler) Hold(ctx context.Context, w *soft.Work) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[w]
	if j == nil {
		return
	}
	maxHold := max(maxHoldPerWindow*j.window, shortestMaxHold)
	for yielded := false; ctx.Err() == nil; {
		age := time.Since(j.at)
		switch {
		case j.yields && age < maxHold && s.laterWorkCanRun(j):
			yielded = true
			s.pause(ctx, min(maxHold-age, timerResolution)) // no event tells of a barrier that has blocked
		case yielded:
			yielded = false
			s.pause(ctx, min(settleTime, j.window))
		case age < j.window && !s.hostIsBlocked():
			s.pause(ctx, j.window-age)
		default:
			return
		}
	}
}

// laterWorkCanRun reports whether work that was submitted after j is running, held, or about to start.
func (s *Scheduler) laterWorkCanRun(j *job) bool {
	for _, st := range s.streams {
		if st.queue != nil && st.queue.Stopped() {
			continue
		}
		for i, other := range st.jobs {
			if !other.started && i > 0 {
				break // it waits for those before it, and so do the rest
			}
			if other.follows(j) && !slices.ContainsFunc(other.after, unmet) {
				return true
			}
		}
		if st.doorbells.Len() > 0 && (len(st.jobs) == 0 && st.doorbells.At(0).serial > j.serial || st.mayPass(j)) {
			return true
		}
	}
	return false
}

// mayPass reports whether j is the last that its queue has taken, and the next packet need not wait for it.
func (st *stream) mayPass(j *job) bool {
	if st != j.stream || st.next != j.index+1 {
		return false
	}
	next := st.queue.Ring().Peek(st.next)
	return next.Type() != hsa.TypeInvalid && next&hsa.Barrier == 0
}

func (j *job) follows(other *job) bool {
	return j.serial > other.serial || j.stream == other.stream && j.index > other.index
}

func unmet(w soft.WaitCondition) bool { return !w.Met() }

// hostIsBlocked reports whether a thread waits for the device. One with a short timeout is taken for a listener, as
// HIP has for printf, beside which the program goes on.
func (s *Scheduler) hostIsBlocked() bool {
	const listenersTimeout = 100 * time.Millisecond
	for w := range s.waits {
		if w.Timeout > listenersTimeout && !slices.ContainsFunc(w.Conditions, soft.WaitCondition.Met) {
			return true
		}
	}
	return false
}
