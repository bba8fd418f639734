//go:build linux

package cuda

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/doorbell/doorbell/internal/driver/dylib"
)

const (
	// A burst is this many launches, each within burstGap of the one before on average, with no marker among them.
	burstLength = 8

	// lingerTime is how long the batcher looks for more calls before it ends.
	lingerTime = 20 * time.Microsecond

	// A second goroutine joins in once this many calls wait, if that leaves a core for the submitter and one to spare.
	helpBacklog = 128
	helpCores   = 4

	ringSize  = 512 // more than a queue's capacity
	usualArgs = 64  // bytes that each slot can hold from the start
)

var burstGap = 10 * time.Microsecond // tests have a slower driver

// call is a call to the driver that gives a stream work.
type call struct {
	function  *dylib.Function
	args      [maxArgs]uintptr
	count     int     // of args
	streamArg int     // which of them is the stream, which is filled in last
	kernel    *kernel // a launch's
	data      []byte  // and its arguments
	marker    uint64  // what a marker writes
	event     *event  // what a marker records, or a wait waits for
}

// batcher makes a burst of calls in the submitter's place. Queueing a launch here costs a twentieth of what
// cuLaunchKernel does, so launches back up in front of its goroutine, the lead, which then makes many with one call.
// It takes what is there and never waits for more. If it falls behind, a helper prepares one batch while it delivers
// another.
//
// Unless the GPU has plenty to do, the submitter goes on making its own calls until that goroutine is running.
type batcher struct {
	lead, helper worker

	// These belong to the submitter.
	streak      int
	streakBegan time.Time
	ring        *[ringSize]call // made for the first burst

	// state is twice the number of calls that were ever left in the ring, plus takingBit. They share a word so that a
	// call is either left before the lead decides to end, or not at all.
	state atomic.Uint64
	_     cpu.CacheLinePad

	claiming   sync.Mutex
	burstBegan uint64        // under claiming: the count at which the lead started
	claimed    atomic.Uint64 // how many of those calls a worker has taken on
	made       atomic.Uint64 // and how many have been made
}

const (
	takingBit = 1
	oneCall   = 2
)

// worker is one of a batcher's two goroutines. What it does with a batch is in deliver.go.
type worker struct {
	q       *queue
	start   func() // bound once, so that starting it allocates nothing
	running atomic.Bool

	chains *chainSet // borrowed for this burst, or nil
	chain  *chain    // for the launches that begin this batch, or nil
}

func (f *batcher) init(q *queue) {
	f.lead.q, f.lead.start = q, f.runLead
	f.helper.q, f.helper.start = q, f.runHelper
}

// backlog is the calls that wait in a ring, oldest first.
type backlog struct {
	ring  *[ringSize]call
	first uint64
	len   int
}

func (b backlog) at(i int) *call { return &b.ring[(b.first+uint64(i))%ringSize] }

// launching notes a launch that the batcher did not take, and starts the goroutine if it is part of a burst. If the GPU
// is far behind, fewer launches count as a burst, and later calls wait for the goroutine to start.
func (f *batcher) launching(farBehind bool) {
	const timedFrom = 2 // a lone launch has no time to read the clock
	if f.streak++; f.streak == timedFrom {
		f.streakBegan = time.Now()
	}
	if f.streak <= timedFrom || f.streak < burstLength && !farBehind {
		return
	}
	isBurst := time.Since(f.streakBegan) < time.Duration(f.streak-timedFrom+1)*burstGap
	f.streak = 0
	if !isBurst || runtime.GOMAXPROCS(0) == 1 || f.lead.running.Swap(true) {
		return
	}
	if f.ring == nil {
		f.ring = newRing()
	}
	if farBehind {
		f.state.Or(takingBit)
	}
	go f.lead.start()
}

func newRing() *[ringSize]call {
	ring, data := new([ringSize]call), make([]byte, ringSize*usualArgs)
	for i := range ring {
		ring[i].data = data[i*usualArgs:][:0:usualArgs]
	}
	return ring
}

// endStreak is for a marker: someone may be about to wait.
func (f *batcher) endStreak() { f.streak = 0 }

// take queues a copy of c. If it returns false, all earlier calls have been made, and the submitter must make this one.
func (f *batcher) take(c *call) bool {
	state := f.state.Load()
	if state&takingBit == 0 {
		return false
	}
	index := state / oneCall
	if index-f.made.Load() == ringSize {
		f.drain()
	}
	slot := &f.ring[index%ringSize]
	storage := slot.data[:0]
	*slot = *c
	slot.data = append(storage, c.data...) //nolint:gocritic // the storage is the slot's own
	return f.state.CompareAndSwap(state, state+oneCall)
}

// empty reports whether all calls have been made.
func (f *batcher) empty() bool { return f.made.Load() == f.state.Load()/oneCall }

// drain returns once all calls have been made. Only the submitter may call it.
func (f *batcher) drain() {
	for !f.empty() {
		runtime.Gosched()
	}
}

func (f *batcher) runLead() {
	defer f.lead.running.Store(false)
	defer f.lead.returnChains()
	f.claiming.Lock()
	f.burstBegan = f.claimed.Load()
	f.claiming.Unlock()
	f.state.Or(takingBit)

	for mayAsk := runtime.GOMAXPROCS(0) >= helpCores; ; {
		if mayAsk && f.unclaimed() >= helpBacklog && !f.helper.running.Load() {
			if mayAsk = f.helper.borrowChains(); mayAsk {
				f.helper.running.Store(true)
				go f.helper.start()
			}
		}
		if f.awaitCalls() {
			f.work(&f.lead)
		} else if empty := f.made.Load() * oneCall; f.state.CompareAndSwap(empty|takingBit, empty) {
			return
		}
	}
}

func (f *batcher) runHelper() {
	defer f.helper.running.Store(false)
	defer f.helper.returnChains()
	for f.awaitCalls() {
		f.work(&f.helper)
	}
}

func (f *batcher) unclaimed() int {
	claimed := f.claimed.Load() // first, so that it is not the greater
	return int(f.state.Load()/oneCall - claimed)
}

// awaitCalls reports whether there are calls to claim, or soon will be.
func (f *batcher) awaitCalls() bool {
	for start := time.Now(); f.unclaimed() == 0; {
		if time.Since(start) > lingerTime {
			return false
		}
	}
	return true
}

// work sees one batch to the driver, unless the other worker has taken all that there was.
func (f *batcher) work(w *worker) {
	f.claiming.Lock()
	batch := backlog{f.ring, f.claimed.Load(), f.unclaimed()}
	if batch.len > 0 {
		batch.len = w.choose(batch, int(batch.first-f.burstBegan))
	}
	end := f.claimed.Add(uint64(batch.len))
	f.claiming.Unlock()
	if batch.len == 0 {
		return
	}

	w.prepare(batch)
	for early := func() bool { return f.made.Load() != batch.first }; early(); {
		if spin(early); early() {
			runtime.Gosched()
		}
	}
	w.deliver(batch)
	f.made.Store(end)
}
