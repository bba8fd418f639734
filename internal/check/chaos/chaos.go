// Package chaos runs a software GPU's work in orders that are allowed but unusual.
//
// A program that lacks a wait counts on work to run in the order of its submission. Random delays would upset that
// order only half of the time, and less if the earlier kernel is the shorter. So most work is held until nothing that
// was submitted after it can run, and no more is likely to come: because the host waits, or has been quiet for a while.
package chaos

import (
	"context"
	"math/rand/v2"
	"slices"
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
	minWindow   = 20 * time.Microsecond

	// Later work may be spinning on the held one, so it is waited for only so long.
	maxHoldPerWindow = 16
	shortestMaxHold  = 2 * time.Millisecond

	// Go's timers are no finer than this.
	timerResolution = time.Millisecond
)

// Scheduler is a soft.Observer that decides when work runs.
type Scheduler struct {
	soft.NopObserver
	seed uint64

	mu         sync.Mutex
	streams    map[any]*stream          // by queue, or by copy queue or copy while that has work
	copyQueues map[hsa.CopyQueue]uint64 // the stream number of each
	jobs       map[*soft.Work]*job
	waits      map[*soft.HostWait]struct{}
	changed    chan struct{} // closed at the next event, unless nil
	serial     uint64        // of the latest submission
	copies     uint64        // counts the copies that are in no copy queue
}

// stream is a queue, a copy queue, or a single copy that is in neither.
type stream struct {
	key    any
	number uint64 // even for a queue, odd for a copy queue, and 0 for a single copy
	queue  *soft.Queue
	jobs   []*job // accepted and unfinished, oldest first

	next, rung uint64 // packets below next have been accepted; below rung, their doorbell has rung
	doorbells  fifo.Queue[doorbell]
	wakeTimer  *time.Timer
}

// submission is when the host gave some work to the device.
type submission struct {
	serial uint64
	at     time.Time
}

// doorbell is one write to the doorbell, which submitted the packets below an index.
type doorbell struct {
	submission
	below uint64
}

type job struct {
	submission
	decision
	stream  *stream
	index   uint64
	after   []soft.WaitCondition
	started bool
}

// decision is all that the seed decides about one packet or copy.
type decision struct {
	yields   bool // to later work; otherwise it just starts at the end of its window
	early    bool // it is taken before its doorbell rings
	window   time.Duration
	waveSeed uint64 // device.Dispatch.Chaos
}

func decide(seed, stream, index uint64) decision {
	random := rand.New(rand.NewPCG(seed, stream<<48^index))
	window := max(firstWindow*halfLife/time.Duration(min(index, 1<<32)+halfLife), minWindow)
	c := decision{yields: true, early: random.IntN(8) != 0, waveSeed: random.Uint64() | 1}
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
		copyQueues: map[hsa.CopyQueue]uint64{},
	}
	config.Observers, config.HoldWork = append(config.Observers, s), true
	return s
}

// unlock releases mu, and wakes the held work to check its conditions again.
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
			if s.copyQueues[key] == 0 {
				s.copyQueues[key] = 2*uint64(len(s.copyQueues)) + 1
			}
			found.number = s.copyQueues[key]
		}
		s.streams[key] = found
	}
	return found
}

func (s *Scheduler) submit() submission {
	s.serial++
	return submission{s.serial, time.Now()}
}

// Claimed tells that a ROCm program has claimed a slot. The queue may then take its packet whenever it is valid.
func (s *Scheduler) Claimed(q *soft.Queue, index uint64) {
	const longestPause = 64 * timerResolution
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.streamOf(q)
	if !decide(s.seed, st.number, index).early {
		return
	}
	if st.wakeTimer != nil {
		st.wakeTimer.Stop()
	}
	pause := timerResolution / 2
	var wake func()
	wake = func() {
		q.Wake()
		pause *= 2
		st.wakeTimer = time.AfterFunc(pause, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if max(st.rung, st.next) <= index && pause < longestPause && !q.Stopped() {
				wake()
			}
		})
	}
	wake()
}

// Rang implements soft.Observer.
func (s *Scheduler) Rang(q *soft.Queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.streamOf(q)
	if claimed := q.Ring().ABI().WriteIndex.Load(); claimed > max(st.rung, st.next) {
		st.rung = claimed
		st.doorbells.Push(doorbell{s.submit(), claimed})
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
	j.decision = decide(s.seed, st.number, j.index)
	if st.next = w.Index + 1; st.doorbells.Len() == 0 {
		j.submission = s.submit()
	} else if j.submission = st.doorbells.At(0).submission; st.doorbells.At(0).below <= st.next {
		st.doorbells.Pop()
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
		w.Dispatch.Chaos = j.waveSeed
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
	copy(st.jobs[1:], st.jobs[:slices.Index(st.jobs, j)]) // It is among the first.
	st.jobs[0], st.jobs = nil, st.jobs[1:]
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

// pause returns at the next event, or after a time at most. It needs mu, and releases it meanwhile.
func (s *Scheduler) pause(ctx context.Context, limit time.Duration) {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	changed := s.changed
	s.mu.Unlock()
	defer s.mu.Lock()
	if limit < timerResolution {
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
