package core

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/backend"
)

// refCount counts the users of something that can be closed. Whoever gets the result last frees it.
type refCount struct {
	state atomic.Int64 // users times oneUser, plus closedBit
}

const (
	closedBit = 1
	oneUser   = 2
)

// acquire adds a user, unless the count is closed.
func (c *refCount) acquire() bool {
	for {
		state := c.state.Load()
		if state&closedBit != 0 {
			return false
		}
		if c.state.CompareAndSwap(state, state+oneUser) {
			return true
		}
	}
}

func (c *refCount) release() (last bool) { return c.state.Add(-oneUser) == closedBit }

// setClosed refuses new users. Only the first call has an effect.
func (c *refCount) setClosed() (first, last bool) {
	before := c.state.Or(closedBit)
	return before&closedBit == 0, before == 0
}

func (c *refCount) closed() bool { return c.state.Load()&closedBit != 0 }
func (c *refCount) inUse() bool  { return c.state.Load() >= oneUser }

// resource is what queued work keeps alive: a buffer's memory, a signal or a program.
type resource struct {
	refCount
	dev  *Device
	noun string // for errors
	free func() // runs once, when it is closed and unused; no queue is locked

	user   atomic.Pointer[Queue] // the first queue to use it
	others atomic.Pointer[users] // nil until another has
	pooled bool                  // it returns to a pool and is never closed, so its users need not be known
	keptAt position              // under user's lock: where on its timeline it last took a use

	// abandoned is the failure of the queue that used it last, with which Signal.Sync fails rather than hang.
	abandoned atomic.Pointer[error]
}

func (r *resource) errClosed() error { return fmt.Errorf("%s is %w", r.noun, backend.ErrClosed) }

// acquireFor adds a use by work on q.
func (r *resource) acquireFor(q *Queue) bool {
	if r.user.Load() != q && !r.user.CompareAndSwap(nil, q) && !r.pooled {
		if r.others.Load() == nil {
			r.others.CompareAndSwap(nil, new(users))
		}
		r.others.Load().add(q)
	}
	r.clearAbandoned()
	return r.acquire()
}

func (r *resource) clearAbandoned() {
	if r.abandoned.Load() != nil {
		r.abandoned.Store(nil)
	}
}

// drop ends a use by a caller that holds no lock.
func (r *resource) drop() {
	if r.release() {
		r.free()
	}
}

// close frees the resource now, or after its last use.
func (r *resource) close() {
	switch first, last := r.setClosed(); {
	case last:
		r.free()
	case first:
		r.trackUsers()
	}
}

// trackUsers makes the queues that use the resource find out when their work ends, which they do only when asked.
func (r *resource) trackUsers() {
	if q := r.user.Load(); q != nil {
		q.track()
	}
	if others := r.others.Load(); others != nil {
		for key := range others.queues.Range {
			key.(*Queue).track()
		}
	}
}

// users is the queues that have used a resource. Closed ones track their own work, so they are pruned now and then.
type users struct {
	queues sync.Map // as a set; every launch looks here

	mu            sync.Mutex
	size, pruneAt int
}

// add needs q's lock.
func (u *users) add(q *Queue) {
	if _, known := u.queues.Load(q); known {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.queues.Store(q, nil)
	if u.size++; u.size <= u.pruneAt {
		return
	}
	for key := range u.queues.Range {
		if key.(*Queue).wasClosed() {
			u.queues.Delete(key)
			u.size--
		}
	}
	u.pruneAt = 2 * u.size
}

// taskGroup counts short tasks that run on other goroutines. Unlike a sync.WaitGroup, it waits only for the tasks that
// began before the wait, so a steady stream of new ones cannot starve it.
type taskGroup struct {
	mu         sync.Mutex
	generation *sync.WaitGroup // the tasks since the last wait began, and that wait itself
}

// begin returns what to call Done on.
func (a *taskGroup) begin() *sync.WaitGroup {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.generation == nil {
		a.generation = new(sync.WaitGroup)
	}
	a.generation.Add(1)
	return a.generation
}

func (a *taskGroup) wait() {
	next := new(sync.WaitGroup)
	next.Add(1)
	defer next.Done()
	a.mu.Lock()
	earlier := a.generation
	a.generation = next
	a.mu.Unlock()
	if earlier != nil {
		earlier.Wait()
	}
}
