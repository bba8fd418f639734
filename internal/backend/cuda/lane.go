//go:build linux

package cuda

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/fifo"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// streamBatch is how many streams are made at a time. Making one needs a quiet context, and NewQueue cannot wait.
const streamBatch = 128

// stream is a CUstream. It lives as long as the context.
type stream struct {
	handle []uintptr // as an argument list

	busy      atomic.Bool           // it has been given work since the driver last called it idle
	borrowers atomic.Int32          // foreign code may be giving it work
	board     atomic.Pointer[board] // of the lane that marked it last

	lastUser *lane // of a shared one, under their lock: the lane that gave it work last
}

// markBusy must follow each call that gives the stream work.
func (s *stream) markBusy() {
	if !s.busy.Load() {
		s.busy.Store(true)
	}
}

// progress returns a number that changes as the stream's work gets done.
func (s *stream) progress() uint64 {
	if b := s.board.Load(); b != nil {
		return b.reached.Load()
	}
	return 0
}

// lane is a stream with a board. It serves one queue after another, and its count of marks runs on through them all,
// so a wait for the mark of a queue that is long gone still ends.
type lane struct {
	stream    *stream
	board     *board
	boardAddr uint64
	count     uint64 // what reached will be after the last mark so far

	shared   bool // it has no stream of its own yet
	handover handover

	delivered atomic.Uint64      // the count of the last mark that the driver has
	targets   fifo.Queue[target] // until which it takes a channel; under the lock of channels
	eventList
}

// board is pinned memory in which the GPU reports to the host.
type board struct{ reached atomic.Uint64 }

// spell is the stretch of a lane, from one mark to the next, in which something was last launched.
type spell struct {
	lane  atomic.Pointer[lane]
	after atomic.Uint64 // the count of the mark before
}

func (s *spell) begin(l *lane, after uint64) {
	if s.lane.Load() != l || s.after.Load() != after {
		s.lane.Store(l)
		s.after.Store(after)
	}
}

func (s *spell) unfinished() bool {
	l := s.lane.Load()
	return l != nil && l.board.reached.Load() <= s.after.Load()
}

// addStreams brings their number up to total. It needs the context current and quiet.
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

func (d *device) takeLane() (*lane, error) {
	d.mu.Lock()
	if last := len(d.spareLanes) - 1; last >= 0 {
		defer d.mu.Unlock()
		l := d.spareLanes[last]
		d.spareLanes = d.spareLanes[:last]
		return l, nil
	}
	total := len(*d.streams.Load())
	scarce := total-d.nextStream < streamBatch/2
	d.mu.Unlock()

	grow := func() error { return d.addStreams(total + streamBatch) }
	if scarce {
		if _, err := d.ifQuiet(0, grow); err != nil {
			return nil, err
		}
	}
	m, err := d.Alloc(backend.HostMemory, uint64(unsafe.Sizeof(board{})))
	if err != nil {
		return nil, err
	}
	l := &lane{board: mem.At[board](m.Addr), boardAddr: m.Addr}
	l.board.reached.Store(0)
	if l.stream = d.takeStream(); l.stream == nil {
		l.shared = true
		d.putOff(func() { _ = grow() }) // if it fails, the lane goes on sharing
	}
	return l, nil
}

// takeStream returns one that no lane has had, or nil.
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

func (d *device) returnLane(l *lane) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spareLanes = append(d.spareLanes, l)
}
