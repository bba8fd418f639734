// Package protocol checks that a program keeps HSA's rules for AQL packets and signals, and finds deadlocks.
//
// Start at [Monitor]. It tracks each packet from when its slot in the ring buffer is first seen to be valid (ring.go),
// validates its fields (packet.go), and counts the uses of signals (signals.go). A watchdog timer, which runs only
// while something is outstanding, describes long waits (waits.go) and looks for deadlocks (deadlock.go). A Go
// program's packets and signals are made by Doorbell itself, so only its waits are tracked.
package protocol

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// Kinds are those that a Monitor finds.
var Kinds = report.Kinds{report.InvalidPacket, report.PacketRewritten, report.SignalMisuse, report.Deadlock}

// Monitor is the protocol checker of one runtime. It is told of the runtime's work as a [soft.Observer].
type Monitor struct {
	soft.NopObserver
	log        *report.Log
	runtime    *soft.Runtime
	rocmClient bool
	longWait   time.Duration

	mu         sync.Mutex      // released by unlock
	found      []report.Report // logged by unlock
	queues     map[*soft.Queue]*queue
	accepted   map[*soft.Work]*task
	waiters    map[any]*waiter
	signalUses map[hsa.SignalHandle]int  // how many outstanding tasks name each signal
	destroyed  map[hsa.SignalHandle]bool // destroyed by the program; true if kept alive for a task
	graceOver  chan struct{}             // closed when the host next looks at a signal, unless nil
	spare      *task
	polling    bool
	events     uint64 // counts events; it also numbers tasks and waiters
	closed     bool
	watchdog
}

// task is a packet from when it is first seen, or a copy from when it is accepted, until it has finished.
type task struct {
	number uint64
	since  uint64 // device.Timestamp

	queue  *queue // nil for a copy
	index  uint64
	packet hsa.Packet
	kernel *image.Kernel // nil unless it is a dispatch of a loaded kernel
	args   []byte        // nil unless they could be read
	grace  <-chan struct{}

	work       *soft.Work // once it is accepted
	started    bool
	noted      bool // as part of a cycle
	after      []soft.WaitCondition
	executable *soft.Executable // set for a dispatch that has started
	probe      probe
	probed     bool // somebody may still hold the probe
}

// New adds a monitor to the configuration of a runtime, which must then be given to [Monitor.Attach]. It looks for the
// kinds of the log, and describes waits that last longWait, unless that is 0.
func New(config *soft.Config, log *report.Log, longWait time.Duration) *Monitor {
	m := &Monitor{
		log: log, rocmClient: config.ROCmClient, longWait: longWait, queues: map[*soft.Queue]*queue{},
		accepted: map[*soft.Work]*task{}, waiters: map[any]*waiter{}, signalUses: map[hsa.SignalHandle]int{},
		destroyed: map[hsa.SignalHandle]bool{},
	}
	config.Observers = append(config.Observers, m)
	return m
}

// Attach gives the monitor its runtime, before that is used.
func (m *Monitor) Attach(r *soft.Runtime) {
	if m.runtime = r; m.TakesRequests() && !m.rocmClient {
		m.stopListening = onSIGUSR1(m.Describe)
	}
}

// TakesRequests reports whether SIGUSR1 should call Describe. In a Go program the monitor installs that handler itself.
func (m *Monitor) TakesRequests() bool { return m.longWait > 0 || m.log.Kinds.Has(report.Deadlock) }

// Close ends the monitor's timers. It comes before the runtime's Close.
func (m *Monitor) Close() {
	m.mu.Lock()
	again := m.closed
	if m.closed = true; m.timer != nil {
		m.timer.Stop()
	}
	m.mu.Unlock()
	if m.stopListening != nil && !again {
		m.stopListening()
	}
}

// unlock releases mu, and then logs the reports that were made under it.
func (m *Monitor) unlock() {
	found := m.found
	m.found = nil
	m.mu.Unlock()
	for _, r := range found {
		m.log.Report(r)
	}
}

func (m *Monitor) newTask() *task {
	m.events++
	m.arm()
	t := m.spare
	if m.spare = nil; t == nil {
		t = new(task)
	}
	t.number, t.since = m.events, device.Timestamp()
	return t
}

// Accepted implements soft.Observer.
func (m *Monitor) Accepted(w *soft.Work) {
	m.mu.Lock()
	var t *task
	if w.Queue != nil {
		t = m.take(m.queueOf(w.Queue), w)
	} else {
		t = m.newTask()
		t.work, t.after = w, w.After
		m.countSignalUses(t, 1)
	}
	t.work, m.accepted[w] = w, t
	grace, since := t.grace, t.since
	m.unlock()
	if grace != nil {
		awaitGrace(grace, since)
	}
}

// Started implements soft.Observer.
func (m *Monitor) Started(w *soft.Work) {
	m.mu.Lock()
	defer m.unlock()
	t := m.accepted[w]
	m.events++
	switch t.started = true; w.Kind {
	case soft.DispatchWork:
		t.executable = w.Executable
		m.compareArguments(t, "before it started")
	case soft.BarrierWork:
		t.after = w.After
	case soft.CopyWork, soft.FillWork:
		t.after = nil
	}
}

// Finished implements soft.Observer.
func (m *Monitor) Finished(w *soft.Work, err error) {
	m.mu.Lock()
	defer m.unlock()
	t := m.accepted[w]
	m.events++
	delete(m.accepted, w)
	if m.countSignalUses(t, -1); t.queue != nil && err == nil && m.rocmClient {
		m.compareArguments(t, "while it ran")
		m.compareFreedSlot(t)
	}
	if !t.probed {
		*t, m.spare = task{}, t
	}
}

// QueueDestroyed implements soft.Observer.
func (m *Monitor) QueueDestroyed(destroyed *soft.Queue) {
	m.mu.Lock()
	defer m.unlock()
	if q := m.queues[destroyed]; q != nil {
		for _, t := range q.published {
			m.countSignalUses(t, -1)
		}
		delete(m.queues, destroyed)
	}
}

// tasks returns all that are outstanding and may yet finish, oldest first. It needs mu.
func (m *Monitor) tasks() []*task {
	all := slices.Collect(maps.Values(m.accepted))
	for _, q := range m.queues {
		all = slices.AppendSeq(all, maps.Values(q.published))
	}
	slices.SortFunc(all, func(a, b *task) int { return int(a.number - b.number) })
	return slices.DeleteFunc(all, func(t *task) bool { return t.queue != nil && t.queue.Stopped() })
}

// side describes the task as one side of a report.
func (t *task) side(action string) report.Side {
	switch {
	case t.queue == nil:
		return report.Side{Action: action + " by " + t.work.String()}
	case t.kernel != nil:
		return report.Side{
			Action: action, Kernel: symbol.Readable(t.kernel.Name), Queue: t.queue.ID(), Packet: new(t.index),
		}
	}
	return report.Side{Action: action + " by a " + typeName(&t.packet), Queue: t.queue.ID(), Packet: new(t.index)}
}
