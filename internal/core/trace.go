package core

import (
	"context"
	"fmt"
	"reflect"
	"runtime"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/trace"
)

// traceObserver tells the trace what the user asked for. The trace finds out when each thing happened by standing in
// for the back end's queues (Queue.startTrace), and by bracketing the host's waits (Queue.awaitAs).
type traceObserver struct{ nopObserver }

func (traceObserver) sending(q *Queue, at position)       { q.trace.Start(at) }
func (traceObserver) refused(q *Queue)                    { q.trace.Refused() }
func (traceObserver) retired(q *Queue, at position)       { q.trace.Done(at) }
func (traceObserver) failed(q *Queue, err error)          { q.trace.Fail(err) }
func (traceObserver) startedOnHost(q *Queue, at position) { q.trace.StartOnHost(at) }
func (traceObserver) synced(q *Queue, _ position)         { q.dev.trace.Flush() }

func (traceObserver) dependsOn(q *Queue, e *Event) {
	if e.point != nil && e.queue != q {
		q.trace.After(e.point, e.queue.trace)
	}
}

func (traceObserver) enqueued(q *Queue, b *batch, c *command) {
	if c.kind == hostCommand {
		b.awaited = q.trace.Point() // the caller waits for its turn
	}
	q.trace.Add(q.tail, b.label(c))
	if c.needsMarker {
		b.awaited = q.trace.Point()
	}
}

// transfer names the call that a batch of copies, or a hostCommand, carries out.
type transfer struct {
	name  string // empty for the package's own copies
	bytes int    // of a hostCommand
}

const (
	writeName = "Write"
	readName  = "Read"
	copyName  = "CopyFrom"
	fillName  = "Fill"
)

// startTrace is for a device that has no queues yet.
func (d *Device) startTrace(path string) (err error) {
	if path == "" {
		return nil
	}
	if d.trace, err = trace.Open(path, d.info.Name+", "+d.info.Model); err != nil {
		return fmt.Errorf("%w: %w", backend.ErrInvalidArgument, err)
	}
	d.observers = append(d.observers, traceObserver{})
	return nil
}

// startTrace is for a queue that has no work yet.
func (q *Queue) startTrace(internal bool) {
	if q.dev.trace != nil {
		q.trace = q.dev.trace.NewQueue(q.be, internal)
		q.be, q.markerEvery = q.trace, 1
	}
}

// untraced returns the back end's own queue, and what it calls a position.
func (q *Queue) untraced(at position) (backend.Queue, position) {
	if q.trace == nil {
		return q.be, at
	}
	return q.trace.Queue, trace.Inner(at)
}

func (b *batch) label(c *command) trace.Label {
	switch l := &c.launch; {
	case c.kind == launchCommand:
		k := l.Kernel.Info()
		return trace.Launch(k.Name, l.Groups, l.GroupSize, uint64(k.SharedBytes)+uint64(l.SharedBytes))
	case c.kind == waitCommand:
		return trace.Named(trace.Wait, "Wait")
	case c.kind == nativeCommand:
		return trace.Named(trace.Native, "Native")
	case c.kind == hostCommand && c.call != nil:
		return trace.Named(trace.Call, runtime.FuncForPC(reflect.ValueOf(c.call.f).Pointer()).Name())
	case c.kind == hostCommand:
		return trace.Transfer(trace.Copy, b.transfer.name, uint64(b.transfer.bytes))
	case c.kind == fillCommand:
		return trace.Transfer(trace.Fill, fillName, c.size*uint64(len(l.Args)))
	case b.transfer.name == fillName:
		return trace.Transfer(trace.Fill, fillName, c.size)
	case b.transfer.name == "":
		return trace.Transfer(trace.Copy, "copy", c.size)
	}
	return trace.Transfer(trace.Copy, b.transfer.name, c.size)
}

// awaitAs is await for a user's call, which a trace shows as a wait for a point.
func (q *Queue) awaitAs(ctx context.Context, name string, at position, p *trace.Point) error {
	w := q.dev.trace.Wait(name)
	w.For(p)
	return w.End(q.await(ctx, at))
}
