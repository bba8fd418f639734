package cuda

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A burst is this many launches within burstTime, with no mark among them.
	burstLength = 16
	burstTime   = 250 * time.Microsecond

	// lingerTime is how long the feeder looks for more calls before it ends.
	lingerTime = 20 * time.Microsecond
)

// call is a call to the driver that gives a stream work.
type call struct {
	entry *entry
	args  [maxArgs]uintptr
	count int    // of args
	data  []byte // a launch's kernel arguments
	mark  uint64 // what a mark writes
}

// feeder takes a burst of calls off the submitter's hands. The driver spends microseconds on a launch, and leaves the
// caches cold for the checks of the next. With a goroutine that does nothing but call it, the two overlap.
//
// The submitter goes on making its own calls until that goroutine is running, so the GPU never waits for it to start.
type feeder struct {
	// deliver makes calls in order. It cannot refuse one, since the submitter has moved on.
	deliver func([]call)

	// These belong to the submitter.
	streak      int
	streakBegan time.Time

	running atomic.Bool // there is a goroutine
	taking  atomic.Bool // and calls may be left with it; cleared under mu
	waiting atomic.Bool // pending is not empty

	mu             sync.Mutex
	pending, spare parcel
}

type parcel struct {
	calls []call
	data  []byte
}

// launched notes a launch that the submitter made itself, and starts the goroutine if it is part of a burst.
func (f *feeder) launched() {
	switch f.streak++; f.streak {
	case 1:
		f.streakBegan = time.Now()
	case burstLength:
		f.streak = 0
		if time.Since(f.streakBegan) < burstTime && runtime.GOMAXPROCS(0) > 1 && !f.running.Swap(true) {
			go f.run()
		}
	}
}

// marked ends a streak: someone may be about to wait.
func (f *feeder) marked() { f.streak = 0 }

// take queues a copy of c. If it returns false, all earlier calls have been made, and the submitter must make this one.
func (f *feeder) take(c *call) bool {
	if !f.taking.Load() {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.taking.Load() {
		return false
	}
	p := &f.pending
	p.calls, p.data = append(p.calls, *c), append(p.data, c.data...)
	p.calls[len(p.calls)-1].data = p.data[len(p.data)-len(c.data):]
	if len(p.calls) == 1 {
		f.waiting.Store(true)
	}
	return true
}

// drain returns once all calls have been made. Only the submitter may call it.
func (f *feeder) drain() {
	for f.taking.Load() {
		runtime.Gosched()
	}
}

func (f *feeder) run() {
	defer f.running.Store(false)
	f.taking.Store(true)
	for {
		for start := time.Now(); !f.waiting.Load(); {
			if time.Since(start) > lingerTime {
				break
			}
		}

		f.mu.Lock()
		taken := f.pending
		if len(taken.calls) == 0 {
			f.taking.Store(false)
			f.mu.Unlock()
			return
		}
		f.pending = parcel{f.spare.calls[:0], f.spare.data[:0]}
		f.spare = taken
		f.waiting.Store(false)
		f.mu.Unlock()
		f.deliver(taken.calls)
	}
}
