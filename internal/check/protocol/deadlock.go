package protocol

import (
	"fmt"
	"slices"
	"time"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// Any thread can store to any signal, so a cycle proves nothing. A program is deadlocked only if no kernel or copy can
// run, and every thread of the process sleeps without a timeout, on something that only another of them could give.

const (
	// idleTicksForDeadlock is how many ticks in a row must find all threads asleep, none having run in between.
	idleTicksForDeadlock = 3

	// A cycle that the host could still break is noted after this long.
	cycleNoteAfter = 5 * time.Second
)

// Host is what a monitor must know of a ROCm program's process to be sure of a deadlock.
type Host struct {
	Owns func(thread uint64) bool // the thread is the library's, and does not run code of the program's
	Busy func() bool              // one of those is running a callback, or is about to
	End  func(report.Report)      // reports, and ends the process
}

// idleStreak counts consecutive ticks that found no new event, and every thread asleep.
type idleStreak struct {
	events  uint64
	threads string
	ticks   int
}

// DetectDeadlocks turns on deadlock detection, which ends a deadlocked process. Call it before the runtime is used.
func (m *Monitor) DetectDeadlocks(host Host) {
	if m.log.Kinds.Has(report.Deadlock) {
		m.host = &host
	}
}

// lookForDeadlock runs on a tick that has found no new event, or a task that has been blocked for cycleNoteAfter.
func (m *Monitor) lookForDeadlock() {
	m.mu.Lock()
	events, tasks, waiters := m.events, m.tasks(), m.sortedWaiters()
	stuck, cycle := m.quiescent(tasks, waiters), findCycle(tasks)
	r := deadlockReport(tasks, waiters, cycle)
	lasting := cycle != nil && !slices.ContainsFunc(cycle, func(l waitEdge) bool { return !l.waits.needsCycleNote() })
	for i := 0; lasting && i < len(cycle); i++ {
		cycle[i].waits.noted = true
	}
	m.unlock()

	s, threads := &m.idle, ""
	if stuck && (cycle != nil || len(waiters) > 0) && !m.host.Busy() {
		threads = sleepingThreads(m.host.Owns, waiters)
	}
	if threads == "" || threads != s.threads || events != s.events {
		*s = idleStreak{events: events, threads: threads}
	}
	switch s.ticks++; {
	case !m.log.Wants(r):
	case s.ticks >= idleTicksForDeadlock:
		m.host.End(r)
	case lasting:
		r.Kind, r.Message = LongWait, "work waits in a cycle, which only a host thread can break"
		m.log.Note(r)
	}
}

// needsCycleNote reports whether a task has waited long enough for a note, should it be in a cycle, and has had none.
func (t *task) needsCycleNote() bool {
	return !t.noted && elapsed(t.since) > cycleNoteAfter && t.blocked()
}

// quiescent reports whether nothing will happen unless the host acts, and no waiter will wake to do so. It needs mu.
func (m *Monitor) quiescent(tasks []*task, waiters []*waiter) bool {
	if m.runtime.SharesSignals() { // Another process may act.
		return false
	}
	for _, w := range waiters {
		if !w.noTimeout || slices.ContainsFunc(w.conds, soft.WaitCondition.Met) {
			return false
		}
	}
	heldUp := map[any]bool{}
	for _, t := range tasks {
		if stream := t.stream(); t.blocked() || t.awaitsDoorbell() {
			heldUp[stream] = true
		} else if t.work != nil || !heldUp[stream] {
			return false
		}
	}
	return true
}

// waitEdge is an edge of the wait-for graph: a blocked task, and one that would complete a signal that it waits for.
type waitEdge struct{ waits, completes *task }

// findCycle returns a cycle of the wait-for graph: each edge's completer is, or is queued behind, the next edge's
// waiter.
func findCycle(tasks []*task) []waitEdge {
	blockers := map[any]*task{}
	for _, t := range tasks {
		if t.blocked() {
			blockers[t.stream()] = t
		}
	}
	var path []waitEdge
	visited := map[*task]bool{}
	var follow func(t *task) []waitEdge
	follow = func(t *task) []waitEdge {
		if at := slices.IndexFunc(path, func(l waitEdge) bool { return l.waits == t }); at >= 0 {
			return path[at:]
		}
		if t == nil || visited[t] {
			return nil
		}
		visited[t] = true
		for _, completer := range completers(tasks, t.unmet()) {
			if completer.started && !completer.blocked() {
				continue // it runs, and has left its queue's blocker behind
			}
			path = append(path, waitEdge{t, completer})
			if cycle := follow(blockers[completer.stream()]); cycle != nil {
				return cycle
			}
			path = path[:len(path)-1]
		}
		return nil
	}
	for _, t := range tasks {
		if cycle := follow(blockers[t.stream()]); cycle != nil {
			return cycle
		}
	}
	return nil
}

func completers(tasks []*task, conds []soft.WaitCondition) (found []*task) {
	for _, t := range tasks {
		if slices.ContainsFunc(conds, func(w soft.WaitCondition) bool { return w.Signal.Handle() == t.completion() }) {
			found = append(found, t)
		}
	}
	return found
}

func (t *task) completing() report.Side {
	return t.side(fmt.Sprintf("completion of signal %#x, which has to wait its turn,", uint64(t.completion())))
}

func deadlockReport(tasks []*task, waiters []*waiter, cycle []waitEdge) report.Report {
	r := report.Report{
		Kind:    report.Deadlock,
		Message: "work waits in a cycle, and no host thread can run to break it",
		Fix:     "submit work after the work that it depends on, or take one of these dependencies out",
	}
	for _, l := range cycle {
		r.Sides = append(r.Sides, l.waits.state(), l.completes.completing())
	}
	for _, w := range waiters {
		r.Sides = append(r.Sides, w.side())
	}
	if cycle != nil {
		return r
	}
	r.Message = "every host thread waits, and nothing is left that could wake one"
	r.Fix = "submit the work that completes a signal, and ring its doorbell, before waiting for the signal or for " +
		"work that depends on it"
	listed := map[any]bool{}
	for _, t := range tasks {
		if !listed[t.stream()] {
			listed[t.stream()], r.Sides = true, append(r.Sides, t.state())
		}
	}
	return r
}
