package cuda

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/gpu/mem"
)

// capacity keeps a submitter out of the driver's own wait for room. A stream holds about 1,020 commands, or 710
// launches with 4 KiB of arguments each, and a timed mark is two.
const capacity = 384

const (
	waitAtLeast = 0 // CU_STREAM_WAIT_VALUE_GEQ

	// The keys in cuLaunchKernel's list of extras.
	extraEnd    = 0
	extraBuffer = 1
	extraSize   = 2
)

// queue is a stream that writes each mark to pinned memory when it gets there. The host reads its progress from there,
// and other streams wait on it, so there are no CUevents to make, query or recycle.
type queue struct {
	dev  *device
	lane *lane
	base uint64 // the lane's count at position zero

	timesGiven, timesRead int
	unmarked              bool // there are commands after the last mark

	seen  atomic.Uint64 // the last position that Progress returned
	final atomic.Pointer[ending]

	// What the driver is given pointers to lives here, where it neither moves nor has to be allocated.
	args      [11]uintptr
	extras    [5]uintptr
	argsBytes uintptr
	builtin   builtinArgs
}

// ending is the last word of a queue that has failed or been closed.
type ending struct {
	at  backend.Position
	err error
}

func (d *device) NewQueue() (backend.Queue, error) {
	l, err := d.takeLane()
	if err != nil {
		return nil, err
	}
	return &queue{dev: d, lane: l, base: l.count}, nil
}

func (q *queue) Capacity() int { return capacity }

func (q *queue) stream() uintptr { return q.lane.stream.handle[0] }

// submit makes a driver call that gives the stream work.
func (q *queue) submit(e *entry, args ...uintptr) (err error) {
	d := q.dev
	n := copy(q.args[:], args)
	q.unmarked = e != cuStreamWriteValue64
	d.gate.RLock()
	// A launch names its context through its function and its stream. The thread seldom has another, and then the
	// driver either does not mind or refuses, so the first try saves binding it.
	if e != cuLaunchKernel || e.status(q.args[:n]...) != success {
		err = d.do(func() error { return e.call(q.args[:n]...) })
	}
	if s := q.lane.stream; !s.busy.Load() {
		s.busy.Store(true)
	}
	d.gate.RUnlock()
	return err
}

func (q *queue) Launch(l *backend.Launch) error {
	k, _ := l.Kernel.(*kernel)
	if k.lane.Load() != q.lane || k.after.Load() != q.lane.count {
		k.lane.Store(q.lane)
		k.after.Store(q.lane.count)
	}
	return q.launch(k, l.Groups, l.GroupSize, l.SharedBytes, l.Args)
}

// launch needs args to be on the heap, as whatever came through the Queue interface is.
func (q *queue) launch(k *kernel, groups, size [3]uint32, sharedBytes uint32, args []byte) error {
	var extras uintptr
	if len(args) > 0 {
		q.argsBytes = uintptr(len(args))
		q.extras = [...]uintptr{
			extraBuffer, uintptr(mem.AddressOf(args)),
			extraSize, uintptr(unsafe.Pointer(&q.argsBytes)),
			extraEnd,
		}
		extras = uintptr(unsafe.Pointer(&q.extras))
	}
	err := q.submit(cuLaunchKernel, k.function,
		uintptr(groups[0]), uintptr(groups[1]), uintptr(groups[2]),
		uintptr(size[0]), uintptr(size[1]), uintptr(size[2]),
		uintptr(sharedBytes), q.stream(), 0, extras)
	runtime.KeepAlive(args)
	return err
}

func (q *queue) Copy(dst, src, size uint64) error {
	if q.dev.onHostSide(dst) && q.dev.onHostSide(src) {
		return q.copyByKernel(dst, src, size) // the driver would wait for the stream, and copy with the CPU
	}
	return q.submit(cuMemcpyAsync, uintptr(dst), uintptr(src), uintptr(size), q.stream())
}

var memsets = map[int]*entry{1: cuMemsetD8Async, 2: cuMemsetD16Async, 4: cuMemsetD32Async}

func (q *queue) Fill(dst uint64, pattern []byte, count uint64) error {
	memset := memsets[len(pattern)]
	if memset == nil || dst%uint64(len(pattern)) != 0 || q.dev.onHostSide(dst) {
		return q.fillByKernel(dst, pattern, count)
	}
	var value uintptr
	for i, b := range pattern {
		value |= uintptr(b) << (8 * i)
	}
	return q.submit(memset, uintptr(dst), value, uintptr(count), q.stream())
}

func (q *queue) Mark(at backend.Position, timed bool) error {
	l := q.lane
	var err error
	if timed {
		slot := uint64(unsafe.Offsetof(l.board.times)) + uint64(q.timesGiven%capacity)*uint64(unsafe.Sizeof(int64(0)))
		err = q.stampByKernel(l.boardAddr + slot)
		q.timesGiven++
	}
	if err == nil {
		l.count = q.base + uint64(at)
		l.stream.board.Store(l.board)
		// By default the write comes after a system-wide fence.
		err = q.submit(cuStreamWriteValue64, q.stream(), uintptr(l.boardAddr), uintptr(l.count), 0)
	}
	return q.dev.check(asLoss(err))
}

func (q *queue) Wait(other backend.Queue, mark backend.Position) error {
	o, _ := other.(*queue)
	return q.submit(cuStreamWaitValue64, q.stream(), uintptr(o.lane.boardAddr), uintptr(o.base+uint64(mark)), waitAtLeast)
}

func (q *queue) reached() backend.Position {
	return backend.Position(max(q.lane.board.reached.Load(), q.base) - q.base)
}

func (q *queue) Progress() (backend.Position, error) {
	at := q.reached() // first: once the queue is closed, the lane may be another's
	if end := q.final.Load(); end != nil {
		return end.at, end.err
	}
	if q.seen.Load() != uint64(at) {
		q.seen.Store(uint64(at))
		return at, nil
	}
	if err := q.dev.Err(); err != nil {
		end := q.end(err)
		return end.at, end.err
	}
	return at, nil
}

func (q *queue) end(err error) *ending {
	q.final.CompareAndSwap(nil, &ending{q.reached(), err})
	return q.final.Load()
}

// How Await passes the time. Each stage costs less CPU than the one before, and adds at most a small share to the wait.
const (
	spinUntil  = 30 * time.Microsecond
	yieldUntil = 200 * time.Microsecond
	napUntil   = 20 * time.Millisecond
	napShare   = 16 // a nap is this share of the wait so far
	maxNappers = 2  // each holds an OS thread
	sleepTime  = time.Millisecond
)

func (q *queue) Await(ctx context.Context, mark backend.Position) {
	start := time.Now()
	for q.reached() < mark && q.final.Load() == nil {
		waited := time.Since(start)
		if waited < spinUntil {
			continue
		}
		if _, err := q.Progress(); err != nil || ctx.Err() != nil {
			return
		}
		q.dev.pause(waited)
	}
}

func (d *device) pause(waited time.Duration) {
	if waited < yieldUntil {
		runtime.Gosched()
		return
	}
	if waited < napUntil {
		mayNap := d.nappers.Add(1) <= maxNappers
		if mayNap {
			nap(waited / napShare)
		}
		d.nappers.Add(-1)
		if mayNap {
			return
		}
	}
	time.Sleep(sleepTime)
}

func (q *queue) Timestamp(backend.Position) backend.Timestamp {
	t := q.lane.board.times[q.timesRead%capacity].Load()
	q.timesRead++
	return backend.Timestamp(t)
}

// Close cannot take work back from the driver. The root closes a queue with work only if the device is lost or closing,
// since nothing else can fail it there. Its lane is then of no use to another.
func (q *queue) Close() {
	q.end(backend.ErrClosed)
	if !q.unmarked && q.lane.board.reached.Load() == q.lane.count {
		q.dev.returnLane(q.lane)
	}
}
