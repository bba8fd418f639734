package doorbell

import (
	"context"

	"github.com/doorbell/doorbell/internal/core"
)

// Queue runs work in the order that it was given, and starts it with no further call. Different queues run
// independently unless [Queue.Wait] orders them.
//
// A call that submits work blocks only while the queue's backlog is full (see [WithBacklog]). Its context bounds that
// wait and has no hold on the work. If it returns an error, nothing was queued.
//
// If work fails, the queue fails for good: the rest is discarded, and later calls and events return the same error.
type Queue struct{ impl core.Queue }

// A QueueOption changes how [Device.NewQueue] makes a queue.
type QueueOption func(*queueOptions)

type queueOptions struct{ backlog int }

// WithBacklog sets how many unfinished operations a queue takes before submitting blocks. The default is 4096.
// The queue notices finished work in steps of an eighth of that, and of at most 64.
func WithBacklog(n int) QueueOption {
	return func(o *queueOptions) { o.backlog = n }
}

// NewQueue makes a queue.
func (d *Device) NewQueue(opts ...QueueOption) (*Queue, error) {
	q, err := impl(d).NewQueue(apply(queueOptions{core.DefaultBacklog}, opts).backlog)
	return wrap[Queue](q), core.Failed("new queue", err)
}

// Launch queues a run of a kernel over a grid. Each argument is one of:
//
//   - a *[Buffer], for a pointer; nil is NULL
//   - a *[Signal], for an int64_t*
//   - a bool or a sized number, such as int32 or float64, or a type defined as one
//   - a struct or array of those, which is copied as Go lays it out
//
// Arguments are checked against the image: their count and sizes always, and whether each is a pointer or a value
// where the image says. A last argument from [Uses] is not passed on.
//
// The kernel's program, buffers and signals stay alive until it has finished, even if they are closed.
func (q *Queue) Launch(ctx context.Context, k *Kernel, g Grid, args ...any) error {
	grid := core.Grid{Groups: core.Dim(g.Groups), GroupSize: core.Dim(g.GroupSize), SharedBytes: g.SharedBytes}
	var uses core.Uses
	if last := len(args) - 1; last >= 0 {
		if u, ok := args[last].(used); ok {
			uses, args = u.impl, args[:last]
		}
	}
	return impl(q).Launch(ctx, impl(k), &grid, uses, args...)
}

// Uses makes a last argument for [Queue.Launch] that keeps alive what the kernel reaches through [Buffer.Addr], rather
// than through its arguments. It takes buffers, signals, and slices of either.
func Uses(buffers ...any) any { return used{buffers} }

type used struct{ impl core.Uses }

// Call runs f on a goroutine of its own, after the queue's earlier work and before its later work. If f returns an
// error or panics, the queue fails.
//
// The context that f gets has the values of ctx, but not its deadline or cancellation. It ends when the queue fails,
// which includes the closing of its device, and when f returns.
//
// The function may use the device in any way, but it cannot wait for later work on its own queue. If it tries to with
// the context that it was given, it gets [ErrInvalidArgument] rather than a deadlock.
func (q *Queue) Call(ctx context.Context, f func(context.Context) error) error {
	return core.Failed("call", impl(q).Call(ctx, f))
}

// Handles are what the vendor's own API calls a queue and its device. A buffer's device pointer is [Buffer.Addr].
type Handles struct {
	Device  int     // a CUdevice
	Context uintptr // a CUcontext, valid until the device is closed
	Stream  uintptr // a CUstream or cudaStream_t, valid until the function that was given it returns
}

// Native lets a vendor's library, such as cuBLAS, give the queue work. It calls f on the caller's goroutine, with the
// device's context current. Whatever f puts on the stream runs after the queue's earlier work and before its later
// work, and events cover it. Buffers, signals and slices of either that are named in uses stay alive until it has
// finished.
//
// Native waits until the driver has been given the earlier work, not until that has finished, and ctx bounds the wait.
// It returns the error of f, which does not fail the queue. On a device that has no handles, such as the software GPU,
// it returns [ErrUnsupported].
//
// The function may use the device, but it cannot wait for later work on its own queue, nor load a program. If it tries
// the first with the context that it was given, it gets [ErrInvalidArgument] rather than a deadlock.
func (q *Queue) Native(ctx context.Context, f func(context.Context, Handles) error, uses ...any) error {
	return core.Failed("native call", core.Native(ctx, impl(q), f, uses))
}

// Record returns an event that completes when all the work given to the queue so far has. It never blocks. On a queue
// that has failed, it returns an event that has failed too.
func (q *Queue) Record() (*Event, error) { return q.record(false) }

// RecordTimed is like [Queue.Record], but the event also notes the device's time, for [Event.Since].
func (q *Queue) RecordTimed() (*Event, error) { return q.record(true) }

func (q *Queue) record(timed bool) (*Event, error) {
	e, err := impl(q).Record(timed)
	return wrap[Event](e), core.Failed("record", err)
}

// Wait makes the work that the queue is given from now on wait for events, which may come from any queue of any
// device. It never blocks. If one of them fails, the queue fails when it gets there, and that work does not run.
func (q *Queue) Wait(events ...*Event) error {
	return core.Failed("wait", impl(q).Wait(impls(events)...))
}

// Sync waits until the work given to the queue so far has finished, and returns the queue's error, if any.
// To wait for a closed queue, use an event or [Device.Sync].
func (q *Queue) Sync(ctx context.Context) error { return core.Failed("sync queue", impl(q).Sync(ctx)) }

// Err returns why the queue has failed, or nil. It does not wait: after [Queue.Sync] the answer is final.
func (q *Queue) Err() error { return core.Failed("queue", impl(q).Err()) }

// Close refuses further work. The queue finishes what it has been given, and its events stay valid. Close does not
// wait for that, and closing twice does nothing.
func (q *Queue) Close() error { return impl(q).Close() }
