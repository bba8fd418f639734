//go:build linux

package cuda

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/fifo"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// streamBatch is how many streams are made at a time. Making one needs an idle context, and NewQueue cannot wait.
const streamBatch = 128

// stream is a CUstream. It lives as long as the context.
type stream struct {
	handle []uintptr // as an argument list

	busy      atomic.Bool                   // it has been given work since cuStreamQuery last found it idle
	borrowers atomic.Int32                  // a vendor's library may be giving it work
	counter   atomic.Pointer[atomic.Uint64] // of the timeline that gave it a marker last

	lastUser *timeline // of a shared one, under their lock: the timeline that gave it work last
}

// setBusy must follow each call that gives the stream work.
func (s *stream) setBusy() {
	if !s.busy.Load() {
		s.busy.Store(true)
	}
}

// progress returns a number that changes as the stream's work gets done.
func (s *stream) progress() uint64 {
	if counter := s.counter.Load(); counter != nil {
		return counter.Load()
	}
	return 0
}

// timeline is a stream and a counter that the stream raises at each marker, like a timeline semaphore. It serves one
// queue after another and its count runs on through them all, so a wait for the marker of a queue that is long gone
// still ends.
type timeline struct {
	stream  *stream
	reached *atomic.Uint64 // the counter, in pinned memory, which has the same address on the GPU
	count   uint64         // what reached will be after the last marker so far

	shared   bool // it has no stream of its own yet
	handover handover

	delivered  atomic.Uint64         // the count of the last marker that the driver has
	holdsUntil fifo.Queue[syncPoint] // the points until which it takes a channel; under the lock of channels

	mu     sync.Mutex
	events fifo.Queue[*event] // of its markers, oldest first
}

// lastUse records where a kernel or a chain was last launched, which tells whether it may still be running.
type lastUse struct {
	timeline atomic.Pointer[timeline]
	after    atomic.Uint64 // the count of the marker before the launch
}

func (s *lastUse) begin(tl *timeline, after uint64) {
	if s.timeline.Load() != tl || s.after.Load() != after {
		s.timeline.Store(tl)
		s.after.Store(after)
	}
}

func (s *lastUse) unfinished() bool {
	tl := s.timeline.Load()
	return tl != nil && tl.reached.Load() <= s.after.Load()
}

// addStreams brings their number up to total. It needs the context current and idle.
func (d *device) addStreams(total int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	streams := slices.Clone(*d.streams.Load())
	defer d.streams.Store(&streams)
	for len(streams) < total {
		s := &stream{handle: make([]uintptr, 1)}
		if err := invoke(cu.StreamCreate, uintptr(unsafe.Pointer(&s.handle[0])), cu.StreamNonBlocking); err != nil {
			return err
		}
		streams = append(streams, s)
	}
	return nil
}

func (d *device) takeTimeline() (*timeline, error) {
	d.mu.Lock()
	if last := len(d.spareTimelines) - 1; last >= 0 {
		defer d.mu.Unlock()
		tl := d.spareTimelines[last]
		d.spareTimelines = d.spareTimelines[:last]
		return tl, nil
	}
	total := len(*d.streams.Load())
	scarce := total-d.nextStream < streamBatch/2
	d.mu.Unlock()

	grow := func() error { return d.addStreams(total + streamBatch) }
	if scarce {
		if _, err := d.ifIdle(0, grow); err != nil {
			return nil, err
		}
	}
	m, err := d.Alloc(backend.HostMemory, uint64(unsafe.Sizeof(atomic.Uint64{})))
	if err != nil {
		return nil, err
	}
	tl := &timeline{reached: mem.At[atomic.Uint64](m.Addr)}
	tl.reached.Store(0)
	if tl.stream = d.takeStream(); tl.stream == nil {
		tl.shared = true
		d.runWhenIdle(func() { _ = grow() }) // if it fails, the timeline goes on sharing
	}
	return tl, nil
}

// takeStream returns one that no timeline has had, or nil.
func (d *device) takeStream() *stream {
	d.mu.Lock()
	defer d.mu.Unlock()
	streams := *d.streams.Load()
	if d.nextStream == len(streams) {
		return nil
	}
	d.nextStream++
	return streams[d.nextStream-1]
}

func (d *device) returnTimeline(tl *timeline) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spareTimelines = append(d.spareTimelines, tl)
}
