package soft

import (
	"context"
	"errors"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestEveryOperationWakesASleeper(t *testing.T) {
	const from = 0b1100
	for name, c := range map[string]struct {
		change func(*Signal)
		want   int64
	}{
		"store":            {func(s *Signal) { s.Store(-5) }, -5},
		"add":              {func(s *Signal) { s.Add(-13) }, -1},
		"compare and swap": {func(s *Signal) { s.CompareAndSwap(s.CompareAndSwap(1, 2), 3) }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, device.Config{})
			s := r.signal(from)
			var wg sync.WaitGroup
			defer wg.Wait()
			wg.Go(func() {
				if got, err := s.Sync(r.ctx, hsa.NotEqual, from); got != c.want || err != nil {
					t.Errorf("got %d, %v, want %d", got, err, c.want)
				}
			})
			r.asleep(s, 1)
			c.change(s)
		})
	}
}

func TestConditions(t *testing.T) {
	r := newRig(t, device.Config{})
	s := r.signal(-1)
	for condition, wants := range map[hsa.Condition][3]bool{ // against -2, -1 and 0
		hsa.Equal:    {false, true, false},
		hsa.NotEqual: {true, false, true},
		hsa.Less:     {false, false, true},
		hsa.AtLeast:  {true, true, false},
	} {
		for i, want := range wants {
			_, observed, err := SyncAny(r.ctx, 0, WaitCondition{Signal: s, Condition: condition, Value: int64(i - 2)})
			if (err == nil) != want || observed != -1 {
				t.Errorf("condition %d against %d: got %d, %v", condition, i-2, observed, err)
			}
		}
	}
}

func TestWaitLastsItsTimeoutThroughOtherChanges(t *testing.T) {
	r := newRig(t, device.Config{})
	s := r.signal(1)
	ctx, stop := context.WithCancel(r.ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	wg.Go(func() {
		for ctx.Err() == nil {
			s.Add(1)
			time.Sleep(10 * time.Microsecond)
		}
	})
	for _, timeout := range []time.Duration{time.Microsecond, hsa.SpinTime + 1, 20 * time.Millisecond} {
		start := time.Now()
		_, _, err := SyncAny(r.ctx, timeout, WaitCondition{Signal: s})
		if took := time.Since(start); !errors.Is(err, ErrTimeout) || took < timeout {
			t.Errorf("a wait of %v gave %v after %v", timeout, err, took)
		}
	}
	stop()
	_, err := s.Sync(ctx, hsa.Equal, 0)
	must.Fail(t, err, context.Canceled)
}

// Pooled signals are reset the moment their waiter returns, while whoever completed them may still be waking sleepers.
func TestReusedSignalNeverWakesEarly(t *testing.T) {
	r := newRig(t, device.Config{})
	s, turns := r.signal(1), make(chan int)
	defer close(turns)
	completed := 0
	go func() {
		for turn := range turns {
			if turn%50 == 0 {
				time.Sleep(2 * hsa.SpinTime)
			}
			completed = turn
			s.Add(-1)
		}
	}()
	for turn := 1; turn <= 5000; turn++ {
		s.Store(1)
		turns <- turn
		if r.await(s); completed != turn {
			t.Fatalf("turn %d woke after turn %d", turn, completed)
		}
	}
}

func TestSleepersHoldNoThreadsAndWakeSelectively(t *testing.T) {
	const waiters = 500
	r := newRig(t, device.Config{})
	s := r.signal(0)
	threads := pprof.Lookup("threadcreate")
	before := threads.Count()
	var wg sync.WaitGroup
	for i := range int64(waiters) {
		wg.Go(func() {
			if got, err := s.Sync(r.ctx, hsa.AtLeast, i+1); got <= i || err != nil {
				t.Errorf("the waiter for %d got %d, %v", i+1, got, err)
			}
		})
	}
	r.asleep(s, waiters)
	if added := threads.Count() - before; added > waiters/2 {
		t.Errorf("%d sleepers added %d threads", waiters, added)
	}
	if r.poller.Ticking() {
		t.Error("the poller ticks although nothing runs")
	}
	s.Store(waiters / 2)
	r.asleep(s, waiters/2)
	s.Store(waiters)
	wg.Wait()
}

func TestSleeperSeesWhatAKernelStores(t *testing.T) {
	r := newRig(t, device.Config{})
	q := r.queue(4)
	for _, kernel := range []string{"store", "spin"} { // one that ends at once, and one that goes on
		s, gate := r.signal(1), r.signal(1)
		second := uint64(0)
		if kernel == "spin" {
			second = valueOf(gate)
		}
		woken := make(chan error)
		go func() {
			_, err := s.Sync(r.ctx, hsa.Equal, 0)
			woken <- err
		}()
		r.asleep(s, 1)
		done := q.send(r.dispatch(0, kernel, valueOf(s), second))
		must.OK(r, <-woken)
		gate.Store(0)
		r.await(done)
	}
}

func TestStaleHandle(t *testing.T) {
	r := newRig(t, device.Config{})
	s := r.signal(0)
	if found, err := r.Signal(s.Handle()); found != s {
		t.Fatalf("got %v, %v", found, err)
	}
	s.Destroy()
	_, err := r.Signal(s.Handle())
	r.refused(err, hsa.StatusInvalidSignal)
}
