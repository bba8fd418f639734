//go:build linux

package cuda

import (
	"sync/atomic"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/base/fifo"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
	"github.com/doorbell/doorbell/internal/driver/dylib"
)

// capacity keeps a submitter out of the driver's own wait for a full stream. A stream holds about 1,020 commands, or
// 710 launches with 4 KiB of arguments each, and a timed marker is two.
const capacity = 384

const maxArgs = 11 // cuLaunchKernel's

// queue is a stream that writes each marker to pinned memory when it gets there. The host reads its progress from
// there, so it never asks the driver about an event.
type queue struct {
	dev      *device
	timeline *timeline
	base     uint64 // the timeline's count at position zero

	pastMarker bool // there are commands after the last marker

	newestMarker atomic.Uint64 // the position of the last marker that the queue was given
	seen         atomic.Uint64 // the last position that Progress returned
	final        atomic.Pointer[finalState]
	deferred     deferredMarker

	// What the driver is given pointers to lives here, where it neither moves nor has to be allocated.
	next    call
	builtin builtinArgs
	extras  extras // for whoever is calling the driver

	batcher batcher

	// These are under the lock of the device's clock.
	timers    fifo.Queue[*timer] // of the timed markers that have not been read
	lastTimer *timer
}

// finalState is where and why a queue that has failed or been closed stopped.
type finalState struct {
	at  backend.Position
	err error
}

func (d *device) NewQueue() (backend.Queue, error) {
	tl, err := d.takeTimeline()
	if err != nil {
		return nil, err
	}
	q := &queue{dev: d, timeline: tl, base: tl.count}
	q.batcher.init(q)
	return q, nil
}

func (q *queue) Capacity() int { return capacity }

func (q *queue) stream() uintptr { return q.timeline.stream.handle[0] }

// command submits a copy, a fill or the like, whose last argument is the stream and is left out of args.
func (q *queue) command(f *dylib.Function, args ...uintptr) error {
	if err := q.writeDeferred(); err != nil {
		return err
	}
	q.next = call{function: f, count: len(args) + 1, streamArg: len(args)}
	copy(q.next.args[:], args)
	return q.submit()
}

func (q *queue) Launch(l *backend.Launch) error {
	k, _ := l.Kernel.(*kernel)
	k.last.begin(q.timeline, q.timeline.count)
	return q.launch(k, l.Groups, l.GroupSize, l.SharedBytes, l.Args)
}

func (q *queue) launch(k *kernel, groups, size [3]uint32, sharedBytes uint32, data []byte) error {
	if err := q.writeDeferred(); err != nil {
		return err
	}
	q.next = call{function: cu.LaunchKernel, count: maxArgs, streamArg: 8, kernel: k, data: data}
	q.next.args = [maxArgs]uintptr{
		k.function,
		uintptr(groups[0]), uintptr(groups[1]), uintptr(groups[2]),
		uintptr(size[0]), uintptr(size[1]), uintptr(size[2]),
		uintptr(sharedBytes),
	}
	return q.submit()
}

func (q *queue) Copy(dst, src, size uint64) error {
	if q.dev.onHostSide(dst) && q.dev.onHostSide(src) {
		return q.copyByKernel(dst, src, size) // the driver would wait for the stream, and copy with the CPU
	}
	return q.command(cu.MemcpyAsync, uintptr(dst), uintptr(src), uintptr(size))
}

var memsets = map[int]*dylib.Function{1: cu.MemsetD8Async, 2: cu.MemsetD16Async, 4: cu.MemsetD32Async}

func (q *queue) Fill(dst uint64, pattern []byte, count uint64) error {
	memset := memsets[len(pattern)]
	if memset == nil || dst%uint64(len(pattern)) != 0 || q.dev.onHostSide(dst) {
		return q.fillByKernel(dst, pattern, count)
	}
	var value uintptr
	for i, b := range pattern {
		value |= uintptr(b) << (8 * i)
	}
	return q.command(memset, uintptr(dst), value, uintptr(count))
}

func (q *queue) Marker(at backend.Position, timed bool) error {
	tl := q.timeline
	q.batcher.endStreak()
	if timed {
		if err := q.recordTime(); err != nil {
			return q.dev.check(asLoss(err))
		}
	}
	tl.count = q.base + uint64(at)
	q.newestMarker.Store(uint64(at))
	// A shared stream may never be idle, so it cannot stand in for a marker.
	if c := &q.dev.channels; !c.take(tl, syncPoint{tl, tl.count}, c.forMarkers) && !tl.shared {
		tl.stream.counter.Store(tl.reached)
		q.deferred.swap(tl.count)
		q.pastMarker = false
		return nil
	}
	q.deferred.swap(0) // this marker follows the same work
	return q.writeMarker()
}

// writeMarker gives the driver the timeline's newest marker. By default the write comes after a system-wide fence.
func (q *queue) writeMarker() error {
	tl := q.timeline
	q.next = call{function: cu.StreamWriteValue64, count: 4, marker: tl.count, event: tl.nextEvent()}
	q.next.args[1], q.next.args[2] = uintptr(unsafe.Pointer(tl.reached)), uintptr(tl.count)
	return q.dev.check(asLoss(q.submit()))
}

// idle reports whether all the queue's work is known to have finished.
func (q *queue) idle() bool { return !q.pastMarker && q.timeline.reached.Load() == q.timeline.count }

func (q *queue) reached() backend.Position {
	return backend.Position(max(q.timeline.reached.Load(), q.base) - q.base)
}

// unfinished returns how many positions lie between the last marker reached and the last one given.
func (q *queue) unfinished() int64 { return int64(q.newestMarker.Load()) - int64(q.reached()) }

func (q *queue) Progress() (backend.Position, error) {
	q.pollDeferred()
	at := q.reached() // first: once the queue is closed, the timeline may be another's
	if end := q.final.Load(); end != nil {
		return end.at, end.err
	}
	if q.seen.Load() != uint64(at) {
		q.seen.Store(uint64(at))
		q.dev.sawProgress()
		return at, nil
	}
	if err := q.dev.Err(); err != nil {
		end := q.end(err)
		return end.at, end.err
	}
	return at, nil
}

func (q *queue) end(err error) *finalState {
	q.final.CompareAndSwap(nil, &finalState{q.reached(), err})
	return q.final.Load()
}

// Close cannot take work back from the driver. Package core closes a queue with work only if the device is lost or
// closing, since nothing else can fail it there. Its timeline is then of no use to another.
func (q *queue) Close() {
	q.end(backend.ErrClosed)
	q.releaseTimer()
	if q.idle() {
		q.batcher.drain() // it may still be recording the last marker's event
		q.dev.returnTimeline(q.timeline)
	} else {
		q.dev.abandoned.Store(true)
	}
}
