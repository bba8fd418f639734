// Package chaos runs a software GPU's work in orders that are allowed but unusual.
//
// A program that lacks a wait counts on work to run in the order of its submission. Random delays would upset that
// order only half of the time, and less if the earlier kernel is the shorter. So most work is held until nothing that
// was submitted after it can run, and no more is likely to come: because the host waits, or has been quiet for a while.
package chaos

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

const (
	// The window in which later work may still come shrinks with a packet's number, so that the delays of a million
	// packets add up to seconds even if the host polls for each.
	firstWindow = 20 * time.Millisecond
	halfLife    = 4 // packets
	leastWindow = 20 * time.Microsecond

	// Later work may be spinning on the held one, so it is waited for only so long.
	patiencePerWindow = 16
	leastPatience     = 2 * time.Millisecond

	// Go's timers are no finer than this.
	timerGrain = time.Millisecond
)

// Scheduler implements soft.Scheduler.
type Scheduler struct {
	soft.NopObserver
	seed uint64

	mu      sync.Mutex
	streams map[any]*stream          // by queue, or by mover or copy while that has work
	movers  map[hsa.CopyQueue]uint64 // their numbers
	jobs    map[*soft.Work]*job
	waits   map[*soft.HostWait]struct{}
	changed chan struct{} // closed at the next news, unless nil
	serial  uint64        // of the latest submission
	copies  uint64        // so far, that stand alone
}

// stream is a queue, a mover, or a copy that stands alone.
type stream struct {
	key    any
	number uint64 // even for a queue, odd for a mover, and 0 for all copies that stand alone
	queue  *soft.Queue
	jobs   []*job // accepted and unfinished, oldest first

	next, rung uint64 // packets below these have been accepted, and announced
	rings      fifo.Queue[ring]
	rousing    *time.Timer
}

// submission is when the host gave some work to the device.
type submission struct {
	serial uint64
	at     time.Time
}

// ring is a doorbell for the packets below an index.
type ring struct {
	submission
	below uint64
}

type job struct {
	submission
	choice
	stream  *stream
	index   uint64
	after   []soft.Watch
	started bool
}

// choice is all that the seed decides about one packet or copy.
type choice struct {
	yields bool // to later work; otherwise it just starts at the end of its window
	early  bool // it is taken before its doorbell rings
	window time.Duration
	waves  uint64 // gpu.Dispatch.Chaos
}

func choose(seed, stream, index uint64) choice {
	random := rand.New(rand.NewPCG(seed, stream<<48^index))
	window := max(firstWindow*halfLife/time.Duration(min(index, 1<<32)+halfLife), leastWindow)
	c := choice{yields: true, early: random.IntN(8) != 0, waves: random.Uint64() | 1}
	c.window = window - time.Duration(random.Int64N(int64(window/2)))
	switch random.IntN(16) {
	case 0:
		c.yields, c.window = false, 0
	case 1:
		c.yields, c.window = false, time.Duration(random.Int64N(int64(window/8)))
	}
	return c
}

// New adds a scheduler to the configuration of a runtime.
func New(config *soft.Config, seed uint64) *Scheduler {
	s := &Scheduler{
		seed: seed, streams: map[any]*stream{}, jobs: map[*soft.Work]*job{}, waits: map[*soft.HostWait]struct{}{},
		movers: map[hsa.CopyQueue]uint64{},
	}
	config.Observers, config.Scheduler = append(config.Observers, s), s
	return s
}

// unlock wakes the work that is held, to look again.
func (s *Scheduler) unlock() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
	s.mu.Unlock()
}

func (s *Scheduler) streamOf(key any) *stream {
	found := s.streams[key]
	if found == nil {
		found = &stream{key: key}
		switch key := key.(type) {
		case *soft.Queue:
			found.queue, found.number = key, 2*key.ID()
		case hsa.CopyQueue:
			if s.movers[key] == 0 {
				s.movers[key] = 2*uint64(len(s.movers)) + 1
			}
			found.number = s.movers[key]
		}
		s.streams[key] = found
	}
	return found
}

func (s *Scheduler) submit() submission {
	s.serial++
	return submission{s.serial, time.Now()}
}

// Claimed tells that a foreign host has claimed a slot. The queue may then take its packet whenever it is valid.
func (s *Scheduler) Claimed(q *soft.Queue, index uint64) {
	const longestPause = 64 * timerGrain
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.streamOf(q)
	if !choose(s.seed, st.number, index).early {
		return
	}
	if st.rousing != nil {
		st.rousing.Stop()
	}
	pause := timerGrain / 2
	var rouse func()
	rouse = func() {
		q.Wake()
		pause *= 2
		st.rousing = time.AfterFunc(pause, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if max(st.rung, st.next) <= index && pause < longestPause && !q.Stopped() {
				rouse()
			}
		})
	}
	rouse()
}

// Rang implements soft.Observer.
func (s *Scheduler) Rang(q *soft.Queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.streamOf(q)
	if claimed := q.Ring().ABI().WriteIndex.Load(); claimed > max(st.rung, st.next) {
		st.rung = claimed
		st.rings.Push(ring{s.submit(), claimed})
	}
}

// Accepted implements soft.Observer.
func (s *Scheduler) Accepted(w *soft.Work) {
	if w.Blocking {
		return
	}
	s.mu.Lock()
	defer s.unlock()
	j := &job{index: w.Index, after: w.After}
	switch {
	case w.Queue != nil:
		j.stream = s.streamOf(w.Queue)
	case w.CopyQueue != nil:
		j.stream = s.streamOf(w.CopyQueue)
	default:
		j.stream, j.index = s.streamOf(w), s.copies
		s.copies++
	}
	st := j.stream
	j.choice = choose(s.seed, st.number, j.index)
	if st.next = w.Index + 1; st.rings.Len() == 0 {
		j.submission = s.submit()
	} else if j.submission = st.rings.At(0).submission; st.rings.At(0).below <= st.next {
		st.rings.Pop()
	}
	s.jobs[w], st.jobs = j, append(st.jobs, j)
}

// Started implements soft.Observer.
func (s *Scheduler) Started(w *soft.Work) {
	s.mu.Lock()
	defer s.unlock()
	j := s.jobs[w]
	if j == nil {
		return
	}
	j.started, j.after = true, nil
	switch w.Kind {
	case soft.BarrierWork:
		j.after = w.After
	case soft.DispatchWork:
		w.Dispatch.Chaos = j.waves
	case soft.CopyWork, soft.FillWork:
	}
}

// Finished implements soft.Observer.
func (s *Scheduler) Finished(w *soft.Work, _ error) {
	s.mu.Lock()
	defer s.unlock()
	j := s.jobs[w]
	if j == nil {
		return
	}
	delete(s.jobs, w)
	st := j.stream
	for i, other := range st.jobs { // It is among the first.
		if other == j {
			copy(st.jobs[1:], st.jobs[:i])
			st.jobs[0], st.jobs = nil, st.jobs[1:]
			break
		}
	}
	if st.queue == nil && len(st.jobs) == 0 {
		delete(s.streams, st.key)
	}
}

// QueueDestroyed implements soft.Observer.
func (s *Scheduler) QueueDestroyed(q *soft.Queue) {
	s.mu.Lock()
	defer s.unlock()
	delete(s.streams, q)
}

// HostWaits implements soft.Observer.
func (s *Scheduler) HostWaits(w *soft.HostWait) {
	s.mu.Lock()
	defer s.unlock()
	s.waits[w] = struct{}{}
}

// HostWoke implements soft.Observer.
func (s *Scheduler) HostWoke(w *soft.HostWait) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waits, w)
}

// pause returns at the next news, or after a time at most. It needs mu, and releases it meanwhile.
func (s *Scheduler) pause(ctx context.Context, limit time.Duration) {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	changed := s.changed
	s.mu.Unlock()
	defer s.mu.Lock()
	if limit < timerGrain {
		hsa.Spin(limit, func() bool {
			select {
			case <-changed:
				return true
			default:
				return false
			}
		})
		return
	}
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-changed:
	case <-timer.C:
	case <-ctx.Done():
	}
}
