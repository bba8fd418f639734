package doorbell

import (
	"fmt"
	"sync"
	"sync/atomic"
)

// refCount counts the users of something that can be closed. Whoever is told "last" ends its life.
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

// shut refuses new users. Only the first call has an effect.
func (c *refCount) shut() (first, last bool) {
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
	shared atomic.Bool           // another has used it too
	keptAt position              // under user's lock: where on its timeline it last took a use

	// abandoned is why the work that used it last will never finish.
	abandoned atomic.Pointer[error]
}

func (r *resource) errClosed() error { return fmt.Errorf("%s is %w", r.noun, ErrClosed) }

// acquireFor adds a use by work on q.
func (r *resource) acquireFor(q *Queue) bool {
	if r.user.Load() != q && !r.user.CompareAndSwap(nil, q) && !r.shared.Load() {
		r.shared.Store(true)
	}
	r.forgive()
	return r.acquire()
}

func (r *resource) forgive() {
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
	switch first, last := r.shut(); {
	case last:
		r.free()
	case first:
		r.chase()
	}
}

// chase makes the queues that use the resource notice when their work ends. Unless asked, a queue does not look.
func (r *resource) chase() {
	if r.shared.Load() {
		for _, q := range r.dev.allQueues() {
			q.follow()
		}
	} else if q := r.user.Load(); q != nil {
		q.follow()
	}
}

// activity counts short tasks that run on other goroutines. Unlike a WaitGroup it may be raised during a wait.
type activity struct {
	mu      sync.Mutex
	running int
	idle    chan struct{} // nil unless someone waits
}

func (a *activity) begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running++
}

func (a *activity) end() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.running--; a.running == 0 && a.idle != nil {
		close(a.idle)
		a.idle = nil
	}
}

func (a *activity) wait() {
	a.mu.Lock()
	if a.running > 0 && a.idle == nil {
		a.idle = make(chan struct{})
	}
	idle := a.idle
	a.mu.Unlock()
	if idle != nil {
		<-idle
	}
}
