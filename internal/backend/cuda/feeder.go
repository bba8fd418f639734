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
	// A burst is this many launches, each within burstGap of the one before on average, with no mark among them.
	burstLength = 8

	// lingerTime is how long the feeder looks for more calls before it ends.
	lingerTime = 20 * time.Microsecond

	// A second goroutine joins in once this many calls wait, if that leaves a core for the submitter and one to spare.
	helpBacklog = 128
	helpCores   = 4

	ringSize  = 512 // more than a queue's capacity
	usualArgs = 64  // bytes that each slot has room for from the start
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
	mark      uint64  // what a mark writes
	event     *event  // what a mark records, or a wait waits for
}

// feeder takes a burst of calls off the submitter's hands. A launch costs the submitter a twentieth of what it costs
// the driver, so launches back up in front of the feeder's goroutine, which can then make many with one call. It takes
// what is there and never waits for more. If it falls behind, a helper prepares one batch while it delivers another.
//
// Unless the GPU has plenty to do, the submitter goes on making its own calls until that goroutine is running.
type feeder struct {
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

// worker is one of a feeder's goroutines.
type worker struct {
	courier
	start   func() // bound once, so that starting it allocates nothing
	running atomic.Bool
}

// courier takes calls to the driver, a batch at a time.
type courier interface {
	// equip reports whether it is able to make many calls as one.
	equip() bool
	// choose returns how many of the first calls make a batch, given how many the burst has had before them.
	choose(calls backlog, before int) int
	// prepare does what it can for that batch while earlier ones are still being delivered.
	prepare(batch backlog)
	// deliver makes its calls. It cannot refuse one, since the submitter has moved on.
	deliver(batch backlog)
	// rest says that the burst is over.
	rest()
}

func (f *feeder) init(lead, helper courier) {
	f.lead.courier, f.lead.start = lead, f.runLead
	f.helper.courier, f.helper.start = helper, f.runHelper
}

// backlog is the calls that wait in a ring, oldest first.
type backlog struct {
	ring  *[ringSize]call
	first uint64
	len   int
}

func (b backlog) at(i int) *call { return &b.ring[(b.first+uint64(i))%ringSize] }

// launching notes a launch that the feeder did not take, and starts the goroutine if it is part of a burst. If the GPU
// is far behind, a burst is believed sooner, and later calls wait for the goroutine to start.
func (f *feeder) launching(farBehind bool) {
	const timedFrom = 2 // a lone launch has no time to read the clock
	if f.streak++; f.streak == timedFrom {
		f.streakBegan = time.Now()
	}
	if f.streak <= timedFrom || f.streak < burstLength && !farBehind {
		return
	}
	brisk := time.Since(f.streakBegan) < time.Duration(f.streak-timedFrom+1)*burstGap
	f.streak = 0
	if !brisk || runtime.GOMAXPROCS(0) == 1 || f.lead.running.Swap(true) {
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

// marked ends a streak: someone may be about to wait.
func (f *feeder) marked() { f.streak = 0 }

// take queues a copy of c. If it returns false, all earlier calls have been made, and the submitter must make this one.
func (f *feeder) take(c *call) bool {
	state := f.state.Load()
	if state&takingBit == 0 {
		return false
	}
	index := state / oneCall
	if index-f.made.Load() == ringSize {
		f.drain()
	}
	slot := &f.ring[index%ringSize]
	room := slot.data[:0]
	*slot = *c
	slot.data = append(room, c.data...) //nolint:gocritic // room is the slot's own
	return f.state.CompareAndSwap(state, state+oneCall)
}

// empty reports whether all calls have been made.
func (f *feeder) empty() bool { return f.made.Load() == f.state.Load()/oneCall }

// drain returns once all calls have been made. Only the submitter may call it.
func (f *feeder) drain() {
	for !f.empty() {
		runtime.Gosched()
	}
}

func (f *feeder) runLead() {
	defer f.lead.running.Store(false)
	defer f.lead.rest()
	f.claiming.Lock()
	f.burstBegan = f.claimed.Load()
	f.claiming.Unlock()
	f.state.Or(takingBit)

	for mayAsk := runtime.GOMAXPROCS(0) >= helpCores; ; {
		if mayAsk && f.unclaimed() >= helpBacklog && !f.helper.running.Load() {
			if mayAsk = f.helper.equip(); mayAsk {
				f.helper.running.Store(true)
				go f.helper.start()
			}
		}
		if f.awaitCalls() {
			f.work(f.lead.courier)
		} else if empty := f.made.Load() * oneCall; f.state.CompareAndSwap(empty|takingBit, empty) {
			return
		}
	}
}

func (f *feeder) runHelper() {
	defer f.helper.running.Store(false)
	defer f.helper.rest()
	for f.awaitCalls() {
		f.work(f.helper.courier)
	}
}

func (f *feeder) unclaimed() int {
	claimed := f.claimed.Load() // first, so that it is not the greater
	return int(f.state.Load()/oneCall - claimed)
}

// awaitCalls reports whether there are calls to claim, or soon will be.
func (f *feeder) awaitCalls() bool {
	for start := time.Now(); f.unclaimed() == 0; {
		if time.Since(start) > lingerTime {
			return false
		}
	}
	return true
}

// work sees one batch to the driver, unless the other worker has taken all that there was.
func (f *feeder) work(c courier) {
	f.claiming.Lock()
	batch := backlog{f.ring, f.claimed.Load(), f.unclaimed()}
	if batch.len > 0 {
		batch.len = c.choose(batch, int(batch.first-f.burstBegan))
	}
	end := f.claimed.Add(uint64(batch.len))
	f.claiming.Unlock()
	if batch.len == 0 {
		return
	}

	c.prepare(batch)
	for early := func() bool { return f.made.Load() != batch.first }; early(); {
		if spin(early); early() {
			runtime.Gosched()
		}
	}
	c.deliver(batch)
	f.made.Store(end)
}
