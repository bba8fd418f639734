// Package poll has the goroutine that polls signals while someone sleeps on them, since a kernel's plain store to a
// signal raises no interrupt. Its users say what a poll does and how often it is due.
package poll

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Poller is a set of things that are watched, and the loop that polls them.
type Poller[T comparable] struct {
	nudged  chan struct{}
	count   atomic.Int32 // len(watched)
	ticking atomic.Bool

	mu      sync.Mutex // no other lock is taken under it
	watched map[T]int  // how many times each is
}

// New returns a poller that watches nothing.
func New[T comparable]() *Poller[T] {
	return &Poller[T]{nudged: make(chan struct{}, 1), watched: map[T]int{}}
}

// Watch adds to the set, until as many calls of Unwatch. It does not start the ticks: Nudge does.
func (p *Poller[T]) Watch(x T) { p.add(x, 1) }

// Unwatch undoes one Watch.
func (p *Poller[T]) Unwatch(x T) { p.add(x, -1) }

func (p *Poller[T]) add(x T, delta int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watched[x] += delta; p.watched[x] == 0 {
		delete(p.watched, x)
	}
	p.count.Store(int32(len(p.watched)))
}

// Len returns how many things are watched.
func (p *Poller[T]) Len() int { return int(p.count.Load()) }

// Ticking reports whether another poll will come without a Nudge.
func (p *Poller[T]) Ticking() bool { return p.ticking.Load() }

// Nudge asks for a poll now. It never blocks.
func (p *Poller[T]) Nudge() {
	select {
	case p.nudged <- struct{}{}:
	default:
	}
}

// Run calls poll at each nudge and tick, until stop is closed. After each poll, delay returns the time to the next
// tick, or 0 for none.
func (p *Poller[T]) Run(stop <-chan struct{}, poll func(watched []T), delay func(nudged bool) time.Duration) {
	tick := time.NewTimer(time.Hour)
	defer tick.Stop()
	var watched []T
	for tick.Stop(); ; clear(watched) {
		nudged := false
		select {
		case <-p.nudged:
			nudged = true
		case <-tick.C:
		case <-stop:
			return
		}
		p.mu.Lock()
		watched = slices.AppendSeq(watched[:0], maps.Keys(p.watched))
		p.mu.Unlock()
		poll(watched)

		// Cleared before delay decides, so that whoever makes ticks needed after that sees that there are none.
		p.ticking.Store(false)
		if next := delay(nudged); next > 0 {
			p.ticking.Store(true)
			tick.Reset(next)
		}
	}
}
