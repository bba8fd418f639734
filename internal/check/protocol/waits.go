package protocol

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// LongWait is the kind of the notes that describe waits. They are no findings.
const LongWait report.Kind = "long-wait"

const (
	tickPeriod        = 200 * time.Millisecond
	longestTickPeriod = 2 * time.Second

	probeTime      = 50 * time.Millisecond // hundreds of time slices, unless the machine is slow
	minProbeSlices = 16
	maxProbeRounds = 40

	pollsPerTask  = 8
	noTimeoutFrom = 365 * 24 * time.Hour // a timeout so long counts as none
)

// watchdog is the state of the monitor's timer.
type watchdog struct {
	timer      *time.Timer
	armed      bool
	lastEvents uint64
	quiet      time.Duration // the time since the last event, in whole ticks
	described  uint64        // tasks and waiters up to this number have been described as long waits

	host          *Host
	idle          idleStreak
	stopListening func()
	describing    sync.Mutex // taken before mu
}

// waiter is a ROCm program's thread, or a goroutine that waits for the device.
type waiter struct {
	number, since uint64

	thread    uint64
	conds     []soft.WaitCondition
	noTimeout bool

	describe func() []report.Side // a goroutine's
}

// HostWaits implements soft.Observer.
func (m *Monitor) HostWaits(w *soft.HostWait) {
	if !m.rocmClient { // A Go program describes its own waits, through TrackWait.
		return
	}
	m.addWaiter(w, &waiter{thread: w.Thread, conds: w.Conditions, noTimeout: w.Timeout > noTimeoutFrom})
}

// HostWoke implements soft.Observer.
func (m *Monitor) HostWoke(w *soft.HostWait) {
	if m.rocmClient {
		m.removeWaiter(w)
	}
}

// TrackWait records that a goroutine waits, until done is called. describe is called with no lock held.
func (m *Monitor) TrackWait(describe func() []report.Side) (done func()) {
	w := &waiter{describe: describe}
	m.addWaiter(w, w)
	return func() { m.removeWaiter(w) }
}

func (m *Monitor) addWaiter(key any, w *waiter) {
	m.mu.Lock()
	defer m.unlock()
	m.scanAll()
	m.endGrace()
	if w.noTimeout || m.longWait > 0 {
		m.arm()
	}
	m.events++
	w.number, w.since, m.waiters[key] = m.events, device.Timestamp(), w
}

func (m *Monitor) removeWaiter(key any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events++
	delete(m.waiters, key)
}

func (m *Monitor) sortedWaiters() []*waiter {
	return slices.SortedFunc(maps.Values(m.waiters), func(a, b *waiter) int { return int(a.number - b.number) })
}

// arm starts the timer if it has any use. It needs mu.
func (m *Monitor) arm() {
	if m.armed || m.closed || m.longWait == 0 && m.host == nil {
		return
	}
	if m.armed, m.quiet = true, 0; m.timer == nil {
		m.timer = time.AfterFunc(m.period(), m.tick)
	} else {
		m.timer.Reset(m.period())
	}
}

func (m *Monitor) period() time.Duration {
	period := min(max(tickPeriod, m.quiet/8), longestTickPeriod)
	if m.longWait > 0 && m.described < m.events {
		period = min(period, max(m.longWait/4, time.Millisecond))
	}
	return period
}

func (m *Monitor) tick() {
	m.mu.Lock()
	if m.quiet += m.period(); m.events != m.lastEvents {
		m.lastEvents, m.quiet = m.events, 0
	}
	m.scanAll()
	outstanding, overdue := m.checkAges()
	if overdue {
		m.described = m.events
	}
	m.armed = outstanding && !m.closed
	again, suspect := m.armed, m.quiet > 0
	for _, t := range m.accepted {
		suspect = suspect || m.host != nil && t.needsCycleNote()
	}
	m.unlock()
	if !again {
		return
	}
	if overdue {
		m.describe(fmt.Sprintf("a wait has lasted more than %v", m.longWait))
	}
	if suspect && m.host != nil {
		m.lookForDeadlock()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.timer.Reset(m.period())
	}
}

// checkAges reports whether the watchdog has anything left to watch, and whether some wait is due to be described.
func (m *Monitor) checkAges() (outstanding, overdue bool) {
	now := device.Timestamp()
	note := func(number, since uint64, mayBeStuck bool) {
		fresh := m.longWait > 0 && number > m.described
		outstanding = outstanding || fresh || mayBeStuck && m.host != nil
		overdue = overdue || fresh && time.Duration(now-since) > m.longWait
	}
	for _, t := range m.accepted {
		note(t.number, t.since, true)
	}
	for _, w := range m.waiters {
		note(w.number, w.since, w.noTimeout)
	}
	return outstanding, overdue
}

// Describe notes what each thread, queue and spinning wave waits for.
func (m *Monitor) Describe() { m.describe("as requested") }

func (m *Monitor) describe(why string) {
	m.describing.Lock()
	defer m.describing.Unlock()
	m.mu.Lock()
	m.scanAll()
	waiters, heads := m.sortedWaiters(), m.heads()
	m.unlock()

	for _, h := range heads {
		if h.probe != nil {
			h.probe.Start()
		}
	}
	for round := 0; round < maxProbeRounds && m.needMoreProbing(heads); round++ {
		time.Sleep(probeTime)
	}
	r := report.Report{Kind: LongWait, Message: why + "; this is what waits for what"}
	for _, w := range waiters {
		if w.describe != nil {
			r.Sides = append(r.Sides, w.describe()...)
		} else {
			r.Sides = append(r.Sides, w.side())
		}
	}
	for _, h := range heads {
		r.Sides = append(append(r.Sides, h.side), m.polls(h)...)
	}
	if len(r.Sides) == 0 {
		r.Message = why + "; nothing waits, and nothing runs"
	}
	m.log.Note(r)
}

func (m *Monitor) needMoreProbing(heads []head) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(heads, func(h head) bool {
		return h.probe != nil && m.accepted[h.work] != nil && h.probe.slices.Load() < minProbeSlices
	})
}

// head is a task that holds up its queue or copy queue, or runs.
type head struct {
	side       report.Side
	work       *soft.Work
	probe      *probe
	executable *soft.Executable
}

func (m *Monitor) heads() (heads []head) {
	listed := map[any]bool{}
	for _, t := range m.tasks() {
		if stream := t.stream(); t.started || !listed[stream] {
			h := head{side: t.state(), work: t.work, executable: t.executable}
			if t.executable != nil {
				h.probe, t.probed = &t.probe, true
			}
			listed[stream], heads = true, append(heads, h)
		}
	}
	return heads
}

// stream returns what keeps the task in order with others.
func (t *task) stream() any {
	switch {
	case t.queue != nil:
		return t.queue
	case t.work.CopyQueue != nil:
		return t.work.CopyQueue
	}
	return t
}

// unmet returns the conditions that hold a task back.
func (t *task) unmet() []soft.WaitCondition {
	unmet := slices.DeleteFunc(slices.Clone(t.after), soft.WaitCondition.Met)
	if t.packet.Header.Type() == hsa.TypeBarrierOr && len(unmet) < len(t.after) {
		return nil
	}
	return unmet
}

// blocked reports whether only a signal can let the task go on.
func (t *task) blocked() bool {
	return len(t.unmet()) > 0 || t.started && t.packet.Header.Type() == hsa.TypeBarrierOr && len(t.after) == 0
}

// awaitsDoorbell reports whether the task's packet is in the ring, and the doorbell does not say so.
func (t *task) awaitsDoorbell() bool {
	return t.work == nil && t.index >= t.queue.rung && int64(t.index) > t.queue.Doorbell()
}

func (t *task) state() report.Side {
	switch either := t.packet.Header.Type() == hsa.TypeBarrierOr; {
	case t.blocked() && len(t.after) == 0:
		return t.side("endless wait, for want of any dependency,")
	case t.blocked():
		return t.side(waitFor(t.unmet(), either))
	case t.started:
		return t.side(fmt.Sprintf("run of %v so far", elapsed(t.since)))
	case t.awaitsDoorbell():
		return t.side("wait for the doorbell, which has not been rung,")
	}
	return t.side("wait for its turn")
}

func (w *waiter) side() report.Side {
	return report.Side{Action: fmt.Sprintf("%s by host thread %d", waitFor(w.conds, true), w.thread)}
}

func elapsed(since uint64) time.Duration {
	return time.Duration(device.Timestamp() - since).Round(10 * time.Millisecond)
}

func waitFor(conds []soft.WaitCondition, either bool) string {
	relations := [...]string{hsa.Equal: "", hsa.NotEqual: "not ", hsa.Less: "below ", hsa.AtLeast: "at least "}
	parts := make([]string, len(conds))
	for i, w := range conds {
		parts[i] = fmt.Sprintf("signal %#x (now %d) is %s%d",
			uint64(w.Signal.Handle()), w.Signal.Load(), relations[min(w.Condition, hsa.AtLeast)], w.Value)
	}
	if either {
		return "wait until " + strings.Join(parts, " or ")
	}
	return "wait until " + strings.Join(parts, " and ")
}

// polls describes what the probe of a running dispatch has seen.
func (m *Monitor) polls(h head) (sides []report.Side) {
	if h.probe == nil {
		return nil
	}
	polls := h.probe.Stop()
	for _, p := range polls[:min(len(polls), pollsPerTask)] {
		where := fmt.Sprintf("%#x", p.Address)
		if p.Space == ir.Shared {
			where = fmt.Sprintf("offset %d of shared memory", p.Address)
		} else if region, ok := m.runtime.Region(p.Address); ok {
			where = fmt.Sprintf("offset %d of the %v", p.Address-region.Base, region)
		}
		s := h.side
		if s.Action = fmt.Sprintf("polling of %s, which stays %d,", where, p.Value); p.Waves > 1 {
			s.Action += fmt.Sprintf(" in %d waves", p.Waves)
		}
		s.Place, s.Group, s.WorkItem = h.executable.Place(p.PC), &p.Group, &p.WorkItem
		sides = append(sides, s)
	}
	if rest := len(polls) - pollsPerTask; rest > 0 {
		s := h.side
		s.Action = fmt.Sprintf("polling in %d more places", rest)
		sides = append(sides, s)
	}
	return sides
}
