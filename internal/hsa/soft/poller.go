package soft

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/base/poll"
)

// pollPeriod bounds how late a sleeper hears of a value that a running kernel wrote without raising an interrupt.
const pollPeriod = 500 * time.Microsecond

// idlePollPeriod is the longest that it takes to notice a plain store by a ROCm program.
const idlePollPeriod = 8 * time.Millisecond

// poller wakes sleepers whose signals were changed by plain stores. It ticks only while something runs and someone
// sleeps, and polls once more when the work stops.
type poller struct {
	// idlePoll, if set, is called at every poll, and makes the poller tick ever more slowly while nothing runs.
	idlePoll func()

	*poll.Poller[*Signal]
	quit    chan struct{}
	stopped sync.WaitGroup
	period  time.Duration // between the last two polls
	remote  bool          // the last poll was of a signal that another process may change
	writers atomic.Int32  // goroutines that are running kernels
}

func (p *poller) start() {
	p.Poller, p.quit = poll.New[*Signal](), make(chan struct{})
	p.stopped.Go(func() { p.Run(p.quit, p.poll, p.delay) })
}

func (p *poller) stop() {
	close(p.quit)
	p.stopped.Wait()
}

func (p *poller) add(s *Signal) {
	p.Watch(s)
	p.ensureTicking()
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
	return (p.writers.Load() > 0 || p.idlePoll != nil) && p.Len() > 0
}

func (p *poller) ensureTicking() {
	if p.needed() && !p.Ticking() {
		p.Nudge()
	}
}

// nudge asks for a poll now, if anyone sleeps.
func (p *poller) nudge() {
	if p.Len() > 0 {
		p.Nudge()
	}
}

func (p *poller) poll(signals []*Signal) {
	p.remote = false
	for _, s := range signals {
		if s.shared != nil {
			p.remote = true
			s.shared.look(s.runtime)
		}
		s.wake()
	}
	if p.idlePoll != nil {
		p.idlePoll()
	}
}

func (p *poller) delay(nudged bool) time.Duration {
	if p.period = min(2*p.period, idlePollPeriod); nudged || p.remote || p.writers.Load() > 0 {
		p.period = pollPeriod
	}
	if !p.needed() {
		return 0
	}
	return p.period + time.Duration(p.Len())*time.Microsecond // keeps its share of a core small
}
