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

// WaitCondition is what a wait is for: a comparison of a signal with a value.
type WaitCondition struct {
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
func (w *WaitCondition) check(index int) (outcome, bool) {
	abandoned := w.Signal.shared != nil && w.Signal.shared.abandoned.Load() // before the value, which is then final
	observed := w.Signal.Load()
	if w.Signal.destroyed.Load() {
		return outcome{index: index, err: errDestroyed}, true
	}
	holds := w.Condition.Holds(observed&^w.Ignore, w.Value)
	if abandoned && !holds {
		w.Signal.shared.look(w.Signal.runtime) // Someone may have come since.
		return outcome{index: index, observed: observed, err: errAbandoned}, w.Signal.shared.abandoned.Load()
	}
	return outcome{index: index, observed: observed}, holds
}

// Met reports whether a wait for the condition would end now.
func (w WaitCondition) Met() bool {
	_, over := w.check(0)
	return over
}

func checkAny(conds []WaitCondition) (o outcome, over bool) {
	for i := range conds {
		if o, over = conds[i].check(i); over {
			break
		}
	}
	return o, over
}

// SyncAny blocks until one of the conditions holds, and returns its index and the value that met it. It spins briefly
// and then sleeps, and never returns early without an error.
func SyncAny(ctx context.Context, timeout time.Duration, conds ...WaitCondition) (index int, value int64, err error) {
	var o outcome
	over := func() (ok bool) {
		o, ok = checkAny(conds)
		return ok
	}
	switch {
	case over():
	case timeout <= 0:
		o.err = ErrTimeout
	case !hsa.Spin(min(timeout, hsa.SpinTime), over):
		o = sleep(ctx, timeout-hsa.SpinTime, conds)
	}
	return o.index, o.observed, o.err
}

// SleepAny is SyncAny without the spinning, for a goroutine that is locked to its thread and so yields at great cost.
func SleepAny(ctx context.Context, timeout time.Duration, conds ...WaitCondition) (index int, value int64, err error) {
	o, over := checkAny(conds)
	if !over {
		o = sleep(ctx, timeout, conds)
	}
	return o.index, o.observed, o.err
}

// sleeper is a goroutine that has stopped spinning.
type sleeper struct {
	woken         chan outcome // holds the first outcome
	subscriptions []subscription
}

var sleepers = sync.Pool{New: func() any { return &sleeper{woken: make(chan outcome, 1)} }}

// subscription is one of a sleeper's conditions.
type subscription struct {
	WaitCondition
	index int // among the sleeper's conditions
	place int // in Signal.sleepers
	woken chan<- outcome
}

func sleep(ctx context.Context, timeout time.Duration, conds []WaitCondition) outcome {
	var expired <-chan time.Time
	if timeout < Forever-hsa.SpinTime {
		timer := time.NewTimer(timeout)
		defer timer.Stop()
		expired = timer.C
	}

	s := sleepers.Get().(*sleeper)
	for i, w := range conds {
		s.subscriptions = append(s.subscriptions, subscription{WaitCondition: w, index: i, woken: s.woken})
	}
	for i := range s.subscriptions {
		s.subscriptions[i].begin()
	}
	defer s.recycle()

	// Any change from here on finds the subscriptions, so this look leaves no gap.
	o, over := checkAny(conds)
	if over {
		return o
	}
	select {
	case o = <-s.woken:
	case <-ctx.Done():
		o.err = ctx.Err()
	case <-expired:
		if o, over = checkAny(conds); !over {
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
	if !s.hasSleepers.Swap(true) {
		s.setWantsWake(true)
		s.runtime.poller.add(s)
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
		s.hasSleepers.Store(false)
		s.setWantsWake(false)
		s.runtime.poller.Unwatch(s)
	}
}

// setWantsWake needs mu.
func (s *Signal) setWantsWake(sleepers bool) {
	switch {
	case s.destroyed.Load(): // the word may be another signal's by now
	case sleepers || s.shared != nil:
		s.wakeFlags.Or(wantsWake)
	default:
		s.wakeFlags.And(^uint32(wantsWake))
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
