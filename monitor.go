package doorbell

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	signalPeriod = time.Millisecond      // between looks at signals that goroutines sleep on
	healthPeriod = 10 * time.Millisecond // between looks for failures
)

// monitor is one goroutine that looks for what no queue's watcher would see: a kernel's store to a signal, and a
// failure while the only waiters are in Signal.Sync or in a host function. It runs only while there are such waiters.
type monitor struct {
	mu      sync.Mutex
	signals map[*Signal]int // how many goroutines sleep on each
	calls   int
	running bool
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
	if delta > 0 && !m.running {
		m.running = true
		go d.runMonitor()
	}
}

func (d *Device) runMonitor() {
	tick := time.NewTicker(signalPeriod)
	defer tick.Stop()
	var signals []*Signal
	for lastHealth := time.Now(); ; {
		select {
		case <-tick.C:
		case <-d.life.Done():
			return // Close fails the waiters
		}

		m := &d.monitor
		m.mu.Lock()
		signals = slices.AppendSeq(signals[:0], maps.Keys(m.signals))
		needed := len(signals) > 0 || m.calls > 0
		m.running = needed
		m.mu.Unlock()
		if !needed {
			return
		}

		if time.Since(lastHealth) >= healthPeriod {
			lastHealth = time.Now()
			d.checkHealth(signals)
		}
		for _, s := range signals {
			s.check()
		}
	}
}

func (d *Device) checkHealth(signals []*Signal) {
	if d.visit(d.be.Err) != nil || len(signals) == 0 {
		return
	}
	d.poll()
	for _, s := range signals {
		if s.owner.abandoned.Load() != nil {
			s.owner.chase() // the rest of its work may be over too
		}
	}
}
