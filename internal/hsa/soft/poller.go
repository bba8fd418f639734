package soft

import (
	"sync"
	"sync/atomic"
	"time"
)

// pollPeriod bounds how late a sleeper hears of a value that a running kernel wrote without raising an interrupt.
const pollPeriod = 500 * time.Microsecond

// patrolPeriod is the longest that it takes to notice a plain store by a foreign host.
const patrolPeriod = 8 * time.Millisecond

// poller wakes sleepers whose signals were changed by plain stores. It ticks only while something runs and someone
// sleeps, and looks once more when the work stops.
type poller struct {
	// patrol, if set, is called at every look, and makes the poller tick ever more slowly while nothing runs.
	patrol func()

	nudged  notice
	quit    chan struct{}
	stopped sync.WaitGroup

	writers atomic.Int32 // goroutines that are running kernels
	count   atomic.Int32 // len(signals)
	ticking atomic.Bool

	mu      sync.Mutex // taken after Signal.mu
	signals map[*Signal]struct{}
}

func (p *poller) start() {
	p.nudged, p.quit, p.signals = newNotice(), make(chan struct{}), make(map[*Signal]struct{})
	p.stopped.Go(p.run)
}

func (p *poller) stop() {
	close(p.quit)
	p.stopped.Wait()
}

func (p *poller) watch(s *Signal) {
	p.mu.Lock()
	p.signals[s] = struct{}{}
	p.mu.Unlock()
	p.count.Add(1)
	p.ensureTicking()
}

func (p *poller) unwatch(s *Signal) {
	p.mu.Lock()
	delete(p.signals, s)
	p.mu.Unlock()
	p.count.Add(-1)
}

// beginWrites and endWrites go around anything that may store to a signal behind its back.
func (p *poller) beginWrites() {
	p.writers.Add(1)
	p.ensureTicking()
}

func (p *poller) endWrites() {
	p.writers.Add(-1)
	p.nudge()
}

func (p *poller) needed() bool {
	return (p.writers.Load() > 0 || p.patrol != nil) && p.count.Load() > 0
}

func (p *poller) ensureTicking() {
	if p.needed() && !p.ticking.Load() {
		p.nudged.post()
	}
}

// nudge asks for a look now.
func (p *poller) nudge() {
	if p.count.Load() > 0 {
		p.nudged.post()
	}
}

func (p *poller) run() {
	tick := time.NewTimer(pollPeriod)
	tick.Stop()
	var signals []*Signal
	period := pollPeriod
	for {
		select {
		case <-p.nudged:
			period = pollPeriod
		case <-tick.C:
			period = min(2*period, patrolPeriod)
		case <-p.quit:
			return
		}

		p.mu.Lock()
		for s := range p.signals {
			signals = append(signals, s)
		}
		p.mu.Unlock()
		for _, s := range signals {
			s.wake()
		}
		if p.patrol != nil {
			p.patrol()
		}
		if p.writers.Load() > 0 {
			period = pollPeriod
		}

		// Cleared before the test, so that whoever makes ticks needed after it sees that there are none.
		p.ticking.Store(false)
		if p.needed() {
			p.ticking.Store(true)
			tick.Reset(period + time.Duration(len(signals))*time.Microsecond) // keeps its share of a core small
		}
		clear(signals)
		signals = signals[:0]
	}
}
