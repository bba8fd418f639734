//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
)

// reportWaiters measures what goroutines cost while they wait for a long kernel.
func (s *doorbellSide) reportWaiters() error {
	const (
		waiters  = 10_000
		lasts    = 2 // seconds, at the highest clock rate
		settle   = 200 * time.Millisecond
		watchFor = 1500 * time.Millisecond
	)
	crowd := func(wait func() error) (join func() error) {
		var wg sync.WaitGroup
		errs := make([]error, waiters)
		for i := range errs {
			wg.Go(func() { errs[i] = wait() })
		}
		time.Sleep(settle)
		return func() error { wg.Wait(); return errors.Join(errs...) }
	}
	threads := func() int {
		tasks, err := os.ReadDir("/proc/self/task")
		s.keepErr(err)
		return len(tasks)
	}

	// So many goroutines give each core a thread, whatever they wait for. Those are not counted.
	released := make(chan struct{})
	join := crowd(func() error { <-released; return nil })
	close(released)
	s.keepErr(join())
	runtime.GC()

	s.keepErr(s.queue.Launch(s.ctx, s.kernels["linger"], single, s.sum, lasts*s.device.Info().ClockHz))
	e, err := s.queue.Record()
	s.keepErr(err)
	before := threads()
	join = crowd(func() error { return e.Sync(s.ctx) })
	used, start := cpuTime(), time.Now()
	time.Sleep(watchFor)
	share := float64(cpuTime()-used) / float64(time.Since(start))
	added := threads() - before
	if done, _ := e.Query(); done {
		s.keepErr(errors.New("the kernel ended before the measurement"))
	}
	if s.keepErr(join()); s.err == nil {
		fmt.Printf("%d goroutines that wait for a kernel add %d OS threads, and use %.1f%% of a core.\n",
			waiters, added, 100*share)
	}
	return s.err
}

// reportAllocations counts all that the process allocates during a burst.
func (s *doorbellSide) reportAllocations() error {
	const launches = 200_000
	var before, after runtime.MemStats
	s.launchSmall(launches)
	runtime.ReadMemStats(&before)
	s.launchSmall(launches)
	runtime.ReadMemStats(&after)
	if s.sync(); s.err == nil {
		fmt.Printf("%d launches in a steady state make %d heap allocations.\n", launches, after.Mallocs-before.Mallocs)
	}
	return s.err
}
