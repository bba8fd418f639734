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

func (b *batcher) init(q *queue) {
	b.lead.q, b.lead.start = q, b.runLead
	b.helper.q, b.helper.start = q, b.runHelper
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
func (b *batcher) launching(farBehind bool) {
	const timedFrom = 2 // so that a single launch does not pay for reading the clock
	if b.streak++; b.streak == timedFrom {
		b.streakBegan = time.Now()
	}
	if b.streak <= timedFrom || b.streak < burstLength && !farBehind {
		return
	}
	isBurst := time.Since(b.streakBegan) < time.Duration(b.streak-timedFrom+1)*burstGap
	b.streak = 0
	if !isBurst || runtime.GOMAXPROCS(0) == 1 || b.lead.running.Swap(true) {
		return
	}
	if b.ring == nil {
		b.ring = newRing()
	}
	if farBehind {
		b.state.Or(takingBit)
	}
	go b.lead.start()
}

func newRing() *[ringSize]call {
	ring, data := new([ringSize]call), make([]byte, ringSize*usualArgs)
	for i := range ring {
		ring[i].data = data[i*usualArgs:][:0:usualArgs]
	}
	return ring
}

// endStreak restarts the count of launches towards a burst. A marker does that, since someone may be about to wait.
func (b *batcher) endStreak() { b.streak = 0 }

// take queues a copy of c. If it returns false, all earlier calls have been made, and the submitter must make this one.
func (b *batcher) take(c *call) bool {
	state := b.state.Load()
	if state&takingBit == 0 {
		return false
	}
	index := state / oneCall
	if index-b.made.Load() == ringSize {
		b.drain()
	}
	slot := &b.ring[index%ringSize]
	storage := slot.data[:0]
	*slot = *c
	slot.data = append(storage, c.data...) //nolint:gocritic // the storage is the slot's own
	return b.state.CompareAndSwap(state, state+oneCall)
}

// empty reports whether all calls have been made.
func (b *batcher) empty() bool { return b.made.Load() == b.state.Load()/oneCall }

// drain returns once all calls have been made. Only the submitter may call it.
func (b *batcher) drain() {
	for !b.empty() {
		runtime.Gosched()
	}
}

func (b *batcher) runLead() {
	defer b.lead.running.Store(false)
	defer b.lead.returnChains()
	b.claiming.Lock()
	b.burstBegan = b.claimed.Load()
	b.claiming.Unlock()
	b.state.Or(takingBit)

	for mayAsk := runtime.GOMAXPROCS(0) >= helpCores; ; {
		if mayAsk && b.unclaimed() >= helpBacklog && !b.helper.running.Load() {
			if mayAsk = b.helper.borrowChains(); mayAsk {
				b.helper.running.Store(true)
				go b.helper.start()
			}
		}
		if b.awaitCalls() {
			b.work(&b.lead)
		} else if empty := b.made.Load() * oneCall; b.state.CompareAndSwap(empty|takingBit, empty) {
			return
		}
	}
}

func (b *batcher) runHelper() {
	defer b.helper.running.Store(false)
	defer b.helper.returnChains()
	for b.awaitCalls() {
		b.work(&b.helper)
	}
}

func (b *batcher) unclaimed() int {
	claimed := b.claimed.Load() // first, so that it is not the greater
	return int(b.state.Load()/oneCall - claimed)
}

// awaitCalls reports whether there are calls to claim, or soon will be.
func (b *batcher) awaitCalls() bool {
	for start := time.Now(); b.unclaimed() == 0; {
		if time.Since(start) > lingerTime {
			return false
		}
	}
	return true
}

// work claims one batch of calls and makes them in their turn, unless the other worker has claimed them all.
func (b *batcher) work(w *worker) {
	b.claiming.Lock()
	batch := backlog{b.ring, b.claimed.Load(), b.unclaimed()}
	if batch.len > 0 {
		batch.len = w.choose(batch, int(batch.first-b.burstBegan))
	}
	end := b.claimed.Add(uint64(batch.len))
	b.claiming.Unlock()
	if batch.len == 0 {
		return
	}

	w.prepare(batch)
	for early := func() bool { return b.made.Load() != batch.first }; early(); {
		if spin(early); early() {
			runtime.Gosched()
		}
	}
	w.deliver(batch)
	b.made.Store(end)
}
