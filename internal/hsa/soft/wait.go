package soft

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/doorbell/doorbell/internal/hsa"
)

// Forever is the timeout of a wait that has none.
const Forever time.Duration = math.MaxInt64

// ErrTimeout ends a wait that has lasted its whole timeout.
var ErrTimeout = errors.New("timed out")

var errDestroyed = hsa.Errorf(hsa.StatusInvalidSignal, "the signal was destroyed while it was waited for")

// Watch is a condition on a signal.
type Watch struct {
	Signal    *Signal
	Condition hsa.Condition
	Value     int64
	Ignore    int64 // bits of the signal that count as zero
}

// outcome is how a wait ended.
type outcome struct {
	index    int
	observed int64
	err      error
}

// check reports whether the wait is over.
func (w *Watch) check(index int) (outcome, bool) {
	observed := w.Signal.Load()
	if w.Signal.destroyed.Load() {
		return outcome{index: index, err: errDestroyed}, true
	}
	return outcome{index: index, observed: observed}, w.Condition.Holds(observed&^w.Ignore, w.Value)
}

func checkAny(watches []Watch) (o outcome, over bool) {
	for i := range watches {
		if o, over = watches[i].check(i); over {
			break
		}
	}
	return o, over
}

// SyncAny blocks until one of the watches holds, and returns its index and the value that met it. It spins briefly
// and then sleeps, and never returns early without an error.
func SyncAny(ctx context.Context, timeout time.Duration, watches ...Watch) (index int, observed int64, err error) {
	var o outcome
	over := func() (ok bool) {
		o, ok = checkAny(watches)
		return ok
	}
	switch {
	case over():
	case timeout <= 0:
		o.err = ErrTimeout
	case !hsa.Spin(min(timeout, hsa.SpinTime), over):
		o = sleep(ctx, timeout-hsa.SpinTime, watches)
	}
	return o.index, o.observed, o.err
}

// SleepAny is SyncAny without the spinning, for a goroutine that is locked to its thread and so yields at great cost.
func SleepAny(ctx context.Context, timeout time.Duration, watches ...Watch) (index int, observed int64, err error) {
	o, over := checkAny(watches)
	if !over {
		o = sleep(ctx, timeout, watches)
	}
	return o.index, o.observed, o.err
}

// sleeper is a goroutine that has stopped spinning.
type sleeper struct {
	woken         chan outcome // holds the first outcome
	subscriptions []subscription
}

var sleepers = sync.Pool{New: func() any { return &sleeper{woken: make(chan outcome, 1)} }}

// subscription is one of a sleeper's watches.
type subscription struct {
	Watch
	index int // among the sleeper's watches
	place int // in Signal.sleepers
	woken chan<- outcome
}

func sleep(ctx context.Context, timeout time.Duration, watches []Watch) outcome {
	var expired <-chan time.Time
	if timeout < Forever-hsa.SpinTime {
		timer := time.NewTimer(timeout)
		defer timer.Stop()
		expired = timer.C
	}

	s := sleepers.Get().(*sleeper)
	for i, w := range watches {
		s.subscriptions = append(s.subscriptions, subscription{Watch: w, index: i, woken: s.woken})
	}
	for i := range s.subscriptions {
		s.subscriptions[i].begin()
	}
	defer s.recycle()

	// Any change from here on finds the subscriptions, so this look leaves no gap.
	o, over := checkAny(watches)
	if over {
		return o
	}
	select {
	case o = <-s.woken:
	case <-ctx.Done():
		o.err = ctx.Err()
	case <-expired:
		if o, over = checkAny(watches); !over {
			o.err = ErrTimeout
		}
	}
	return o
}

func (s *sleeper) recycle() {
	for i := range s.subscriptions {
		s.subscriptions[i].end()
	}
	clear(s.subscriptions)
	s.subscriptions = s.subscriptions[:0]
	select {
	case <-s.woken:
	default:
	}
	sleepers.Put(s)
}

func (sub *subscription) begin() {
	s := sub.Signal
	s.mu.Lock()
	defer s.mu.Unlock()
	sub.place = len(s.sleepers)
	s.sleepers = append(s.sleepers, sub)
	if !s.watched.Swap(true) {
		s.setAttention(true)
		s.runtime.poller.watch(s)
	}
}

func (sub *subscription) end() {
	s := sub.Signal
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.sleepers) - 1
	s.sleepers[last].place = sub.place
	s.sleepers[sub.place], s.sleepers[last] = s.sleepers[last], nil
	s.sleepers = s.sleepers[:last]
	if last == 0 {
		s.watched.Store(false)
		s.setAttention(false)
		s.runtime.poller.Unwatch(s)
	}
}

// setAttention is called with the lock held.
func (s *Signal) setAttention(sleepers bool) {
	switch {
	case s.destroyed.Load(): // the word may be another signal's by now
	case sleepers:
		s.attention.Or(wantsWake)
	default:
		s.attention.And(^uint32(wantsWake))
	}
}

// wake rouses the sleepers whose condition holds. It reads the value afresh: one that the caller stored may be older
// than a sleeper, if the signal has been reused since.
func (s *Signal) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range s.sleepers {
		if o, over := sub.check(sub.index); over {
			select {
			case sub.woken <- o:
			default:
			}
		}
	}
}
