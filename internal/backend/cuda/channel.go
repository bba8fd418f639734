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
// command behind unfinished work, even a marker. Once all channels are taken no other stream runs (seen on driver 580),
// and that may be the one that a resident kernel is waiting for. So markers and waits never take the last channel:
// package core holds such a wait in Go, and such a marker is deferred.

const (
	defaultChannels = 8
	maxChannels     = 32

	// queryPeriod is the least time between two questions about one stream, since they contend with launches.
	queryPeriod = 5 * time.Microsecond
)

// syncPoint is a marker, as the count that a timeline reaches there.
type syncPoint struct {
	timeline *timeline
	count    uint64
}

func (t syncPoint) reached() bool { return t.timeline.reached.Load() >= t.count }

// channels keeps count of the timelines that take a channel with a marker or a wait.
type channels struct {
	forMarkers, forWaits int // how many timelines may; waits get fewer, as they are cheap to hold in Go

	mu        sync.Mutex
	timelines []*timeline
}

func (c *channels) init() {
	n, err := strconv.Atoi(os.Getenv("CUDA_DEVICE_MAX_CONNECTIONS"))
	if err != nil {
		n = defaultChannels
	}
	n = min(max(n, 2), maxChannels)
	c.forMarkers, c.forWaits = n-1, min(n/2+1, n-1)
}

// take notes that tl has a channel until a point is reached, unless that would make more such timelines than the limit.
func (c *channels) take(tl *timeline, until syncPoint, limit int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timelines = slices.DeleteFunc(c.timelines, func(tl *timeline) bool {
		for tl.holdsUntil.Len() > 0 && tl.holdsUntil.At(0).reached() {
			tl.holdsUntil.Pop()
		}
		return tl.holdsUntil.Len() == 0
	})
	listed := tl.holdsUntil.Len() > 0
	if len(c.timelines) > limit || len(c.timelines) == limit && !listed {
		return false
	}
	if !listed {
		c.timelines = append(c.timelines, tl)
	}
	tl.holdsUntil.Push(until)
	return true
}

// deferredMarker is a marker at the end of a stream that the driver has not been given. It is reached when the stream
// is found idle. If another command comes first, the marker is written after all: that command takes a channel anyway.
type deferredMarker struct {
	count atomic.Uint64 // zero if there is none

	mu        sync.Mutex // held to change count
	nextQuery time.Time
}

// swap replaces the marker, and reports whether there was one.
func (m *deferredMarker) swap(count uint64) bool {
	if count == 0 && m.count.Load() == 0 {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.count.Swap(count) != 0
}

// writeDeferred comes before every command but a marker.
func (q *queue) writeDeferred() error {
	if !q.deferred.swap(0) {
		return nil
	}
	return q.writeMarker()
}

// pollDeferred moves the queue to its deferred marker, if the stream is idle.
func (q *queue) pollDeferred() {
	d, m := q.dev, &q.deferred
	if m.count.Load() == 0 || !m.mu.TryLock() {
		return
	}
	defer m.mu.Unlock()
	count := m.count.Load()
	if count == 0 || q.final.Load() != nil || time.Now().Before(m.nextQuery) || !q.batcher.empty() ||
		!d.submitLock.TryRLock() {
		return
	}
	defer d.submitLock.RUnlock()
	if d.closed || !d.isIdle(q.timeline.stream) {
		m.nextQuery = time.Now().Add(queryPeriod)
		return
	}
	q.timeline.delivered.Store(count)
	q.timeline.reached.Store(count)
	m.count.Store(0) // last, since the submitter takes no lock once it is zero
}

// isIdle asks the driver about a stream. It needs submitLock read-locked.
func (d *device) isIdle(s *stream) (idle bool) {
	_ = d.do(func() error { // Err finds any error again
		idle = cu.StreamQuery.Status(s.handle...) == cu.Success
		return nil
	})
	return idle
}
