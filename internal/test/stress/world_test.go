package stress

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

// This file is the model that the actors' calls are checked against. Calls overlap, so it knows of each change only
// that it may have happened from just before the call that makes it, and must have from just after. An outcome is right
// if it lies between the two.

// causes is a set of reasons for which work fails.
type causes uint32

const (
	faulted causes = 1 << iota
	callFailed
	callPanicked
	firstDeviceClosed // and the next bit for the second
)

func anyCause() causes { return ^causes(0) }

var (
	errCall  = errors.New("the host function says no")
	errPanic = errors.New("the host function panics")
)

// lifetime is the state of something that any actor may close.
type lifetime struct {
	closing, closed atomic.Bool
	closer          func() error
}

func (l *lifetime) close() {
	l.closing.Store(true)
	must.Do(l.closer())
	l.closed.Store(true)
}

func (l *lifetime) mayBeOver() bool { return l.closing.Load() }
func (l *lifetime) isOver() bool    { return l.closed.Load() }

// pool is what actors share, oldest first.
type pool[T any] struct {
	mu    sync.Mutex
	items []T
}

func (p *pool[T]) add(item T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.items = append(p.items, item)
}

// pick returns one of the last n items, or the zero value if there is none.
func (p *pool[T]) pick(rng *rand.Rand, n int) (item T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.items) > 0 {
		item = p.items[len(p.items)-1-rng.IntN(min(n, len(p.items)))]
	}
	return item
}

// world is one episode's devices, and all that is made on them.
type world struct {
	testing.TB

	devices []*device
	queues  pool[*queue]
	events  pool[*event]
	objects pool[*lifetime]
	tasks   pool[*task]
	timers  sync.WaitGroup

	compared atomic.Int64 // buffers, with what they should hold
}

type device struct {
	*doorbell.Device
	lifetime

	cause    causes // its closing
	programs pool[*program]

	words  []uint32 // in which kernels count their runs, and through which the host opens gates
	pinned *doorbell.Buffer[uint32]
	used   atomic.Int64
}

// word returns a word that nothing has used, as the host and kernels see it.
func (d *device) word() (*uint32, *doorbell.Buffer[uint32]) {
	i := int(d.used.Add(1))
	return &d.words[i], d.pinned.Slice(i, i+1)
}

type program struct {
	*doorbell.Program
	lifetime

	kernels        map[string]*doorbell.Kernel
	destructorRuns *uint32 // counts the runs of its destructor
}

type queue struct {
	*doorbell.Queue
	lifetime

	dev      *device
	may      atomic.Uint32 // the causes for which it may have failed
	mustFail atomic.Bool   // it has been given work that fails
	failed   atomic.Bool   // it has been seen to fail
	latest   atomic.Pointer[event]
	awaited  atomic.Pointer[event]
	task     atomic.Pointer[task]
}

func (q *queue) causes() causes { return causes(q.may.Load()) }

// expectation says whether work must fail, and why it may, given all that came before it on its queue.
type expectation struct {
	mustFail bool
	may      causes
}

type event struct {
	*doorbell.Event
	expectation

	queue  *queue
	timed  bool
	after  []*event // some that must be complete before it is
	task   *task    // one that must have run by then
	result atomic.Pointer[error]
}

// task is a kernel or a host function that was submitted.
type task struct {
	expectation

	name     string
	accepted bool
	runs     *uint32
}

// explains reports whether one of some causes has happened, and gives such an error.
func (w *world) explains(may causes, err error) bool {
	closed := slices.ContainsFunc(w.devices, func(d *device) bool { return may&d.cause != 0 && d.closing.Load() })
	return closed && errors.Is(err, doorbell.ErrClosed) ||
		may&faulted != 0 && errors.Is(err, doorbell.ErrFault) ||
		may&callFailed != 0 && errors.Is(err, errCall) ||
		may&callPanicked != 0 && errors.Is(err, errPanic)
}

// certain reports whether nothing can have stopped some work.
func (w *world) certain(f expectation) bool {
	return !w.explains(f.may, errors.Join(doorbell.ErrClosed, doorbell.ErrFault, errCall, errPanic))
}

// call is a call of the API, and what it depends on.
type call struct {
	name        string
	ctx         context.Context // nil if it takes none
	queue       *queue          // the one that it gives work, if any
	uses        []*lifetime
	causes      func() causes // of the failures that it may pass on, other than that queue's
	alsoAllowed error         // a further error that it may return
}

// try makes a call, checks its result, and reports whether it succeeded.
func (w *world) try(c call, f func() error) bool {
	q := c.queue
	if q != nil {
		c.uses, c.causes = append(c.uses, &q.lifetime, &q.dev.lifetime), q.causes
	}
	hopeless := slices.ContainsFunc(c.uses, (*lifetime).isOver) ||
		q != nil && (q.failed.Load() || c.ctx != nil && c.ctx.Err() != nil)
	err := f()
	switch {
	case err == nil && hopeless:
		w.Errorf("%s succeeded after a close, a failure or a cancellation", c.name)
	case err == nil:
	case c.ctx != nil && err == c.ctx.Err(): //nolint:errorlint // it must be bare
	case errors.Is(err, doorbell.ErrClosed) && slices.ContainsFunc(c.uses, (*lifetime).mayBeOver):
	case c.causes != nil && w.explains(c.causes(), err):
	case c.alsoAllowed != nil && errors.Is(err, c.alsoAllowed):
	default:
		w.Errorf("%s failed for no reason: %v", c.name, err)
	}
	return err == nil
}

// submit is try for a kernel or a host function, which counts its runs in a word.
func (w *world) submit(c call, runs *uint32, f func() error) bool {
	t := &task{name: c.name, runs: runs, expectation: expectation{mustFail: c.queue.mustFail.Load()}}
	t.accepted = w.try(c, f)
	if t.may = c.queue.causes(); t.accepted {
		c.queue.task.Store(t)
	}
	w.tasks.add(t)
	return t.accepted
}

// tryFailing is try for work that fails its queue.
func (w *world) tryFailing(c call, cause causes, f func() error) {
	c.queue.may.Or(uint32(cause))
	if w.try(c, f) {
		c.queue.mustFail.Store(true)
	}
}

// record returns nil if the queue is closed.
func (w *world) record(q *queue, timed bool) *event {
	e := &event{queue: q, timed: timed, task: q.task.Load(), expectation: expectation{mustFail: q.mustFail.Load()}}
	e.after = slices.DeleteFunc([]*event{q.latest.Load(), q.awaited.Load()}, func(e *event) bool { return e == nil })
	record := q.Record
	if timed {
		record = q.RecordTimed
	}
	if !w.try(call{name: "Record", uses: []*lifetime{&q.lifetime, &q.dev.lifetime}}, func() (err error) {
		e.Event, err = record()
		return err
	}) {
		return nil
	}
	e.may = q.causes()
	q.latest.Store(e)
	w.events.add(e)
	return e
}

func (w *world) wait(q *queue, e *event) bool {
	q.may.Or(uint32(e.may))
	if !w.try(call{name: "Wait", queue: q}, func() error { return q.Wait(e.Event) }) {
		return false
	}
	q.awaited.Store(e)
	if e.mustFail {
		q.mustFail.Store(true)
	}
	return true
}

// ended checks the outcome of an event.
func (w *world) ended(e *event, err error) {
	if !e.result.CompareAndSwap(nil, &err) {
		if first := *e.result.Load(); (first == nil) != (err == nil) {
			w.Errorf("an event ended with %v, and later with %v", first, err)
		}
		return
	}
	if err != nil {
		if e.queue.failed.Store(true); !w.explains(e.may, err) {
			w.Errorf("an event failed for no reason: %v", err)
		}
		return
	}
	if e.mustFail {
		w.Error("an event succeeded after work that fails")
	}
	if e.task != nil && *e.task.runs != 1 {
		w.Errorf("an event succeeded, and %s before it has run %d times", e.task.name, *e.task.runs)
	}
	for _, earlier := range e.after {
		w.mustBeComplete(earlier)
		if e.timed && earlier.timed && earlier.queue.dev == e.queue.dev {
			if took, err := e.Since(earlier.Event); err != nil || took < 0 {
				w.Errorf("the time since an earlier event is %v, %v", took, err)
			}
		}
	}
}

func (w *world) mustBeComplete(e *event) {
	if done, err := e.Query(); !done || err != nil {
		w.Errorf("later work has run, and Query of an event before it returns %v, %v", done, err)
	}
}

// checkTask is for when all work has ended.
func (w *world) checkTask(t *task) {
	switch runs := atomic.LoadUint32(t.runs); {
	case runs > 1:
		w.Errorf("%s ran %d times", t.name, runs)
	case runs == 1 && !t.accepted:
		w.Errorf("%s was refused, and ran", t.name)
	case runs == 1 && t.mustFail:
		w.Errorf("%s ran after work that fails", t.name)
	case runs == 0 && t.accepted && w.certain(t.expectation):
		w.Errorf("%s never ran", t.name)
	}
}
