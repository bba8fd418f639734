package core

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	signalPeriod = time.Millisecond       // between looks at signals that goroutines sleep on
	healthPeriod = 10 * time.Millisecond  // between looks for failures
	idlePeriod   = 250 * time.Millisecond // between both, while the device has no work
)

// stretch lengthens a period for each thousand things to look at, so that looking takes a small share of a core.
func stretch(period time.Duration, things int) time.Duration {
	return period * time.Duration(1+things/1000)
}

// monitor is one goroutine that looks for what no queue's watcher would see: a kernel's store to a signal, and a
// failure while the only waiters are in Signal.Sync or in a host function. It runs only while there are such waiters.
type monitor struct {
	nudged chan struct{} // makes it look now

	mu      sync.Mutex
	signals map[*Signal]int // how many goroutines sleep on each
	calls   int
	running bool
}

func (m *monitor) nudge() {
	select {
	case m.nudged <- struct{}{}:
	default:
	}
}

func (d *Device) beginHostWait() { d.adjustMonitor(nil, 1) }
func (d *Device) endHostWait()   { d.adjustMonitor(nil, -1) }

func (d *Device) beginSignalWait(s *Signal) { d.adjustMonitor(s, 1) }
func (d *Device) endSignalWait(s *Signal)   { d.adjustMonitor(s, -1) }

func (d *Device) adjustMonitor(s *Signal, delta int) {
	m := &d.monitor
	m.mu.Lock()
	defer m.mu.Unlock()
	if s == nil {
		m.calls += delta
	} else if m.signals[s] += delta; m.signals[s] == 0 {
		delete(m.signals, s)
	}
	switch {
	case delta < 0:
	case !m.running:
		m.running = true
		go d.runMonitor()
	case s != nil && len(m.signals) == 1:
		m.nudge() // it may be at the slower pace of host functions
	}
}

func (d *Device) runMonitor() {
	timer := time.NewTimer(signalPeriod)
	defer timer.Stop()
	var (
		signals []*Signal
		idle    <-chan struct{}
	)
	for healthDue := time.Now().Add(healthPeriod); ; {
		select {
		case <-timer.C:
		case <-idle:
		case <-d.monitor.nudged:
		case <-d.ctx.Done():
			return // Close fails the waiters
		}
		if time.Until(healthDue) <= 0 {
			_ = d.withBackend(d.be.Err) // a loss fails the waiters
			queues := d.poll()
			healthDue = time.Now().Add(stretch(healthPeriod, queues))
		}
		idle = d.active.idle() // before the look at signals, which then sees all that earlier work wrote

		m := &d.monitor
		m.mu.Lock()
		signals = slices.AppendSeq(signals[:0], maps.Keys(m.signals))
		needed := len(signals) > 0 || m.calls > 0
		m.running = needed
		m.mu.Unlock()
		if !needed {
			return
		}
		for _, s := range signals {
			s.check()
		}

		switch {
		case idle != nil:
			timer.Reset(stretch(idlePeriod, len(signals)))
		case len(signals) > 0:
			timer.Reset(stretch(signalPeriod, len(signals)))
		default:
			timer.Reset(time.Until(healthDue))
		}
	}
}
