package amdgpu

import (
	"context"
	"encoding/binary"
	"sync"
	"time"

	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/hsa"
)

// closeGrace is how long Close looks whether work that no marker follows has finished. If so the hardware queue serves
// on, whereas one that is aborted is never wholly released.
const closeGrace = 5 * time.Millisecond

// lease is a queue's share of a pool of hardware queues. It passes packets to a hardware queue, and keeps them while it
// has none.
type lease struct {
	pool     *queuePool
	queue    *queue
	ending   sync.Once
	watchers sync.WaitGroup

	// These are under the pool's lock.
	hardware *hardwareQueue
	unsent   fifo.Queue[submission]
	listed   bool
	waiting  bool // a goroutine waits for the dependency of the first unsent packet
	batching bool
	ended    bool
}

// submission is a packet, and what a pool must know of it.
type submission struct {
	packet       hsa.Packet
	awaited      *signal // the marker of another queue
	completion   *signal
	queuePointer []byte // the kernel argument for the address of the hardware queue
}

// join gives q a lease. The pool then has a hardware queue, so that a driver which makes none says so now.
func (p *queuePool) join(q *queue) error {
	if err := p.ensure(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastID++
	q.lease, q.id, q.abi = &lease{pool: p, queue: q}, p.lastID, p.apertures
	p.leases[q.lease] = struct{}{}
	p.assign()
	return nil
}

func (l *lease) submit(s *submission) {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	if l.ended {
		return
	}
	l.unsent.Push(*s)
	wasListed := l.listed
	if l.forward(); l.listed && !wasListed {
		l.pool.assign()
	}
}

// setBatching defers the doorbell while it is on, and rings it when it is turned off.
func (l *lease) setBatching(on bool) {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	if l.batching = on; !on && l.hardware != nil {
		l.hardware.ringDoorbell()
	}
}

// forward gives the card as many unsent packets as it may have. It needs the pool's lock, and if the lease has joined
// the wait list, the caller must then call assign.
func (l *lease) forward() {
	for l.unsent.Len() > 0 && !l.listed && !l.waiting {
		s, h := l.unsent.At(0), l.hardware
		blocks := s.awaited != nil && s.awaited.Load() != completed
		if blocks && !l.pool.mayBlock(l, s.awaited) {
			l.waitOnHost(s.awaited)
			break
		}
		if h == nil {
			l.listed = true
			l.pool.waitList.Push(l)
			break
		}
		if h.draining {
			break
		}
		if s.queuePointer != nil {
			binary.LittleEndian.PutUint64(s.queuePointer, h.ring.ABI().Address())
		}
		if blocks {
			h.blocked() // forgets the waits that are over
			h.awaited = append(h.awaited, s.awaited.retain())
		}
		h.append(&s.packet, s.completion)
		l.unsent.Pop()
	}
	if l.hardware != nil && !l.batching {
		l.hardware.ringDoorbell()
	}
}

func (l *lease) waitOnHost(s *signal) {
	l.waiting = true
	s.retain()
	l.watchers.Go(func() {
		_, err := s.Sync(l.queue.alive, hsa.Equal, completed)
		if s.release(); err != nil {
			l.queue.fail(Classify(err)) // which does nothing if the queue has ended
			return
		}
		l.pool.mu.Lock()
		defer l.pool.mu.Unlock()
		l.waiting = false
		l.forward()
		l.pool.assign()
	})
}

// stop discards the unsent packets, and all later ones. It needs the pool's lock.
func (l *lease) stop() {
	l.ended, l.unsent = true, fifo.Queue[submission]{}
	delete(l.pool.leases, l)
}

// end stops the lease, and gives up the hardware queue. If that has not drained within grace, its work is aborted.
func (l *lease) end(grace time.Duration) {
	l.ending.Do(func() {
		p := l.pool
		p.mu.Lock()
		l.stop()
		if h := l.hardware; h != nil && grace > 0 && !h.finished() {
			p.drain(h)
			p.mu.Unlock()
			ctx, cancel := context.WithTimeout(h.alive, grace)
			_, _ = h.fence.Sync(ctx, hsa.Equal, completed)
			cancel()
			p.mu.Lock()
		}

		h := l.hardware
		abort := h != nil && !h.finished() && (!h.draining || h.fence.Load() != completed)
		if abort {
			h.withdraw()
		} else if h != nil {
			h.vacate()
		}
		p.assign()
		p.mu.Unlock()
		if abort {
			p.retire(h)
		}
	})
}
