//go:build linux

package cuda

import (
	"math"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
)

// clock turns CUevents into timestamps. A kernel that read the GPU's clock would be simpler, but would have to wait for
// a free multiprocessor among other queues' kernels.
//
// The driver gives only the milliseconds between two events, as a float32, which is coarse over long spans. So each
// event is measured from the nearer of two that are kept: its queue's last, and the device's latest.
type clock struct {
	mu     sync.Mutex // also guards each queue's timers
	latest *timer
	spare  []*timer

	// What the driver is given pointers to.
	milliseconds float32
	args         [3]uintptr
}

// timer is a CUevent that notes the time.
type timer struct {
	handle uintptr
	time   backend.Timestamp
	users  int
}

// keep makes *slot refer to t, which may be nil.
func (c *clock) keep(slot **timer, t *timer) {
	if t != nil {
		t.users++
	}
	if old := *slot; old != nil {
		if old.users--; old.users == 0 {
			c.spare = append(c.spare, old)
		}
	}
	*slot = t
}

// recordTime comes before the write of a timed marker.
func (q *queue) recordTime() (err error) {
	c, t := &q.dev.clock, (*timer)(nil)
	c.mu.Lock()
	if last := len(c.spare) - 1; last >= 0 {
		t, c.spare = c.spare[last], c.spare[:last]
	} else {
		t = new(timer)
		err = q.dev.do(func() error { return q.dev.newEvent(&t.handle, 0) })
	}
	if err == nil {
		q.timers.Push(t)
	}
	c.mu.Unlock()
	if err != nil {
		return err
	}
	return q.command(cu.EventRecord, t.handle)
}

func (q *queue) Timestamp(backend.Position) backend.Timestamp {
	c := &q.dev.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	t := q.timers.Pop()
	if q.dev.do(func() error { return c.read(t, q.lastTimer) }) != nil {
		return backend.NoTimestamp
	}
	if c.latest == nil || t.time > c.latest.time {
		c.keep(&c.latest, t)
	}
	if c.keep(&q.lastTimer, t); q.final.Load() != nil {
		c.keep(&q.lastTimer, nil)
	}
	return t.time
}

// releaseTimer is for a queue that has ended.
func (q *queue) releaseTimer() {
	c := &q.dev.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keep(&q.lastTimer, nil)
}

// read sets the time of t, given the timer before it on its queue, if any. It needs the context current.
func (c *clock) read(t, previous *timer) error {
	if previous == c.latest {
		previous = nil
	}
	nearest := time.Duration(math.MaxInt64)
	for _, from := range [...]*timer{c.latest, previous} {
		if from == nil {
			continue
		}
		c.args = [...]uintptr{uintptr(unsafe.Pointer(&c.milliseconds)), from.handle, t.handle}
		r := cu.EventElapsedTime.Status(c.args[:]...)
		for r == cu.ErrorNotReady { // the host saw the marker before the driver did
			runtime.Gosched()
			r = cu.EventElapsedTime.Status(c.args[:]...)
		}
		if r != cu.Success {
			return errorFor(cu.EventElapsedTime, r)
		}
		if span := time.Duration(math.Round(float64(c.milliseconds) * 1e6)); span.Abs() < nearest {
			t.time, nearest = from.time+span, span.Abs()
		}
	}
	return nil
}
