//go:build linux

package cuda

import (
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	cu "github.com/doorbell/doorbell/internal/driver/cuda"
)

// A context's streams share a few hardware channels. A running kernel takes none, but a wait does, and so does any
// command behind unfinished work, even a mark. Once all channels are taken no other stream runs (seen on driver 580),
// and that may be the one that a resident kernel is waiting for. So marks and waits never take the last channel: the
// root holds such a wait in Go, and such a mark is deferred.

const (
	defaultChannels = 8
	maxChannels     = 32

	// queryPeriod is the least time between two questions about one stream, since they contend with launches.
	queryPeriod = 5 * time.Microsecond
)

// target is a mark of some lane.
type target struct {
	lane  *lane
	count uint64
}

func (t target) reached() bool { return t.lane.board.reached.Load() >= t.count }

// channels keeps count of the lanes that take a channel with a mark or a wait.
type channels struct {
	forMarks, forWaits int // how many lanes may; waits leave more room, as they are cheap to hold in Go

	mu    sync.Mutex
	lanes []*lane
}

func (c *channels) init() {
	n, err := strconv.Atoi(os.Getenv("CUDA_DEVICE_MAX_CONNECTIONS"))
	if err != nil {
		n = defaultChannels
	}
	n = min(max(n, 2), maxChannels)
	c.forMarks, c.forWaits = n-1, min(n/2+1, n-1)
}

// take notes that l has a channel until a target is reached, unless that would make more such lanes than the limit.
func (c *channels) take(l *lane, until target, limit int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lanes = slices.DeleteFunc(c.lanes, func(l *lane) bool {
		for l.targets.Len() > 0 && l.targets.At(0).reached() {
			l.targets.Pop()
		}
		return l.targets.Len() == 0
	})
	listed := l.targets.Len() > 0
	if len(c.lanes) > limit || len(c.lanes) == limit && !listed {
		return false
	}
	if !listed {
		c.lanes = append(c.lanes, l)
	}
	l.targets.Push(until)
	return true
}

// deferredMark is a mark at the end of a stream that the driver has not been given. It is reached when the stream is
// found idle. If another command comes first, the mark is written after all: that command takes a channel anyway.
type deferredMark struct {
	count atomic.Uint64 // zero if there is none

	mu        sync.Mutex // held to change count
	nextQuery time.Time
}

// swap replaces the mark, and reports whether there was one.
func (m *deferredMark) swap(count uint64) bool {
	if count == 0 && m.count.Load() == 0 {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.count.Swap(count) != 0
}

// writeDeferred comes before every command but a mark.
func (q *queue) writeDeferred() error {
	if !q.deferred.swap(0) {
		return nil
	}
	return q.dev.check(asLoss(q.writeMark()))
}

// pollDeferred moves the queue to its deferred mark, if the stream is idle.
func (q *queue) pollDeferred() {
	d, m := q.dev, &q.deferred
	if m.count.Load() == 0 || !m.mu.TryLock() {
		return
	}
	defer m.mu.Unlock()
	count := m.count.Load()
	if count == 0 || q.final.Load() != nil || time.Now().Before(m.nextQuery) || !q.feeder.empty() || !d.gate.TryRLock() {
		return
	}
	defer d.gate.RUnlock()
	if d.closed || !d.isIdle(q.lane.stream) {
		m.nextQuery = time.Now().Add(queryPeriod)
		return
	}
	q.lane.delivered.Store(count)
	q.lane.board.reached.Store(count)
	m.count.Store(0) // last, since the submitter takes no lock once it is zero
}

// isIdle asks the driver about a stream. It needs the gate read-locked.
func (d *device) isIdle(s *stream) (idle bool) {
	_ = d.do(func() error { // Err finds any error again
		idle = cu.StreamQuery.Status(s.handle...) == cu.Success
		return nil
	})
	return idle
}
