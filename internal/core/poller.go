package core

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	signalPeriod = time.Millisecond       // between polls of signals that goroutines sleep on
	healthPeriod = 10 * time.Millisecond  // between polls for failures
	idlePeriod   = 250 * time.Millisecond // between both, while the device has no work
)

// runPoller polls for what no queue's watcher would see: a kernel's store to a signal, and a failure while the only
// waiters are in Signal.Sync or in a host function. It ticks only while there are such waiters, until Close fails them.
func (d *Device) runPoller() {
	var (
		healthDue time.Time // zero while nobody waits
		signals   int
		idle      bool
	)
	d.poller.Run(d.ctx.Done(), func(watched []*Signal) {
		if signals, idle = 0, false; len(watched) == 0 {
			healthDue = time.Time{}
			return
		}
		if healthDue.IsZero() {
			healthDue = time.Now().Add(healthPeriod)
		} else if time.Until(healthDue) <= 0 {
			_ = d.withBackend(d.be.Err) // a loss fails the waiters
			queues := d.poll()
			healthDue = time.Now().Add(scaled(healthPeriod, queues))
		}
		idle = d.active.idle() != nil // before the signals are read, which then show all that earlier work wrote
		for _, s := range watched {
			if s != nil {
				signals++
				s.check()
			}
		}
	}, func(nudged bool) time.Duration {
		switch {
		case d.poller.Len() == 0 && !nudged: // one tick more saves a run of short waits from a nudge each
			return 0
		case idle:
			return scaled(idlePeriod, signals)
		case signals > 0:
			return scaled(signalPeriod, signals)
		}
		return max(time.Until(healthDue), signalPeriod)
	})
}

// startPolling has the poller poll a signal, or only for failures if s is nil. Unwatch must follow.
func (d *Device) startPolling(s *Signal) {
	// Without another signal, the poller may be at the slower pace of host functions.
	if d.poller.Watch(s); !d.poller.Ticking() || s != nil && d.poller.Len() <= 2 {
		d.poller.Nudge()
	}
}

// scaled lengthens a period for each thousand things to poll, so that polling takes a small share of a core.
func scaled(period time.Duration, things int) time.Duration {
	return period * time.Duration(1+things/1000)
}

// activeQueues is the queues that may have work in the back end. While there are none no kernel runs, so nothing need
// be polled. A queue joins with its first command, and stays until it ends or Device.poll finds it finished, so that a
// launch and its Sync do not touch the set.
type activeQueues struct {
	mu      sync.Mutex // taken after any queue's
	queues  set[*Queue]
	started chan struct{} // nil unless someone waits for a queue to join
}

func (w *activeQueues) members() []*Queue {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.queues))
}

// idle returns nil if there may be work, and otherwise a channel that is closed when there next is.
func (w *activeQueues) idle() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queues) == 0 && w.started == nil {
		w.started = make(chan struct{})
	}
	return w.started
}

// setActive needs mu.
func (q *Queue) setActive(active bool) {
	w := &q.dev.active
	w.mu.Lock()
	defer w.mu.Unlock()
	if q.active = active; !active {
		delete(w.queues, q)
		return
	}
	w.queues[q] = struct{}{}
	if w.started != nil {
		close(w.started)
		w.started = nil
		q.dev.poller.Nudge() // it may be at the idle pace
	}
}

// poll brings every queue up to date, and so frees what finished work kept alive. Work that no marker follows gets one,
// so that a later poll can tell when it is over. It returns how many queues it looked at.
func (d *Device) poll() int {
	queues := d.active.members()
	for _, q := range queues {
		q.mu.Lock()
		if q.advance(); q.nativeCaller == nil {
			if q.sendPendingMarker(); q.reached() == q.issued {
				q.setActive(false)
			}
		}
		q.unlock()
	}
	return len(queues)
}
