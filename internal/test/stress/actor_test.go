package stress

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell"
)

// actor is a goroutine that makes random calls. It shares queues, events and programs with the others, and they may
// close anything of its. Only it gives its buffers work, so it knows what they hold if that work succeeds.
type actor struct {
	*world

	rng     *rand.Rand
	large   bool // some buffers are too large to stage
	buffers []*buffer
}

// How many of the newest queues, programs, events and objects an actor chooses from.
const (
	liveQueues   = 6
	livePrograms = 2
	liveEvents   = 16
	liveObjects  = 40
)

const longestBurst = 150

// actions are what an actor does, and how often. Each is given a queue and a context.
var actions = []struct {
	weight int
	make   func(*actor, context.Context, *queue)
}{
	{60, onBuffer((*actor).write)},
	{90, onBuffer((*actor).read)},
	{30, onBuffer((*actor).fill)},
	{50, (*actor).copy},
	{120, (*actor).mix},
	{10, (*actor).burst},
	{30, onBuffer((*actor).inspect)},
	{20, (*actor).gate},
	{20, (*actor).pause},
	{20, (*actor).submitFromCall},
	{20, (*actor).signal},
	{60, func(a *actor, _ context.Context, q *queue) { a.record(q, a.chance(3)) }},
	{30, (*actor).waitForAny},
	{60, (*actor).observe},
	{20, (*actor).syncQueue},
	{5, (*actor).syncDevice},
	{8, func(a *actor, _ context.Context, q *queue) { a.newQueue(q.dev) }},
	{2, func(a *actor, ctx context.Context, q *queue) { a.load(ctx, q.dev) }},
	{12, (*actor).closeAny},
	{3, (*actor).fail},
}

func (a *actor) step() {
	total := 0
	for _, m := range actions {
		total += m.weight
	}
	choice := a.rng.IntN(total)
	for _, m := range actions {
		if choice -= m.weight; choice < 0 {
			ctx, cancel := a.context()
			defer cancel()
			m.make(a, ctx, a.queue())
			return
		}
	}
}

func (a *actor) chance(oneIn int) bool { return a.rng.IntN(oneIn) == 0 }

func (a *actor) moment() time.Duration { return time.Duration(a.rng.IntN(300)) * time.Microsecond }

// soon runs f in a moment.
func (a *actor) soon(f func()) {
	a.timers.Add(1)
	time.AfterFunc(a.moment(), func() {
		defer a.timers.Done()
		f()
	})
}

func (a *actor) context() (context.Context, context.CancelFunc) {
	switch a.rng.IntN(16) {
	case 0:
		return context.WithTimeout(context.Background(), 0)
	case 1, 2, 3:
		return context.WithTimeout(context.Background(), a.moment())
	}
	return context.Background(), func() {}
}

// queue mostly returns one that works, since little can be checked on the others.
func (a *actor) queue() *queue {
	for range 3 {
		q := a.queues.pick(a.rng, liveQueues)
		if !q.mustFail.Load() && !q.closed.Load() && !q.dev.closed.Load() || a.chance(8) {
			return q
		}
	}
	a.newQueue(a.devices[a.rng.IntN(len(a.devices))])
	return a.queues.pick(a.rng, 1)
}

func (a *actor) newQueue(d *device) {
	backlogs := []int{1, 2, 5, 16, 100, 4096, 4096, 4096}
	q := &queue{dev: d}
	if a.try(call{name: "NewQueue", uses: []*lifetime{&d.lifetime}}, func() (err error) {
		q.Queue, err = d.NewQueue(doorbell.WithBacklog(backlogs[a.rng.IntN(len(backlogs))]))
		return err
	}) {
		q.closer = q.Close
		q.may.Store(uint32(d.cause))
		a.queues.add(q)
		a.objects.add(&q.lifetime)
	}
}

func (a *actor) load(ctx context.Context, d *device) {
	p := &program{kernels: map[string]*doorbell.Kernel{}}
	runs, word := d.word()
	if a.try(call{name: "Load", ctx: ctx, uses: []*lifetime{&d.lifetime}}, func() (err error) {
		if p.Program, err = d.Load(ctx, kernelsImage); err != nil {
			return err
		}
		for _, name := range p.Kernels() {
			if p.kernels[name], err = p.Kernel(name); err != nil {
				return err
			}
		}
		return countDestructorRuns(d.Device, p.Program, word)
	}) {
		p.closer, p.destructorRuns = p.Close, runs
		d.programs.add(p)
		a.objects.add(&p.lifetime)
	}
}

// countDestructorRuns has a program's destructor count its runs in a word.
func countDestructorRuns(d *doorbell.Device, p *doorbell.Program, word *doorbell.Buffer[uint32]) error {
	destructorRuns, err := doorbell.Global[uint64](p, "farewell")
	if err != nil {
		return err
	}
	q, err := d.NewQueue()
	if err != nil {
		return err
	}
	defer q.Close()
	if err := destructorRuns.Write(context.Background(), q, []uint64{word.Addr()}); err != nil {
		return err
	}
	return q.Sync(context.Background())
}

func (a *actor) program(d *device) *program {
	if d.programs.pick(a.rng, 1).closed.Load() && a.chance(2) {
		a.load(context.Background(), d)
	}
	return d.programs.pick(a.rng, livePrograms)
}

// launch submits a kernel whose first argument counts its runs.
func (a *actor) launch(c call, p *program, g doorbell.Grid, args ...any) bool {
	runs, word := c.queue.dev.word()
	c.uses = append(c.uses, &p.lifetime)
	return a.submit(c, runs, func() error {
		return c.queue.Launch(c.ctx, p.kernels[c.name], g, append([]any{word}, args...)...)
	})
}

// call submits a host function, which first checks that it is not early.
func (a *actor) call(ctx context.Context, q *queue, f func(context.Context)) bool {
	runs, earlier := new(uint32), []*event{q.latest.Load(), q.awaited.Load()}
	return a.submit(call{name: "a host function", ctx: ctx, queue: q}, runs, func() error {
		return q.Call(ctx, func(ctx context.Context) error {
			for _, e := range earlier {
				if e != nil {
					a.mustBeComplete(e)
				}
			}
			f(ctx)
			atomic.AddUint32(runs, 1)
			return nil
		})
	})
}

// gate holds a queue up in the device.
func (a *actor) gate(ctx context.Context, q *queue) {
	p := a.program(q.dev)
	open, word := q.dev.word()
	a.launch(call{name: "gate", ctx: ctx, queue: q}, p, one, word)
	a.soon(func() { atomic.StoreUint32(open, 1) })
}

// pause holds a queue up in Go.
func (a *actor) pause(ctx context.Context, q *queue) {
	over := make(chan struct{})
	a.call(ctx, q, func(context.Context) { <-over })
	a.soon(func() { close(over) })
}

// submitFromCall has a host function give its own queue work. If the backlog is full, it must be refused.
func (a *actor) submitFromCall(ctx context.Context, q *queue) {
	p := a.program(q.dev)
	a.call(ctx, q, func(ctx context.Context) {
		a.launch(call{name: "count", ctx: ctx, queue: q, alsoAllowed: doorbell.ErrInvalidArgument}, p, one)
	})
}

func (a *actor) signal(ctx context.Context, q *queue) {
	var s *doorbell.Signal
	if !a.try(call{name: "NewSignal", uses: []*lifetime{&q.dev.lifetime}}, func() (err error) {
		s, err = q.dev.NewSignal(0)
		return err
	}) {
		return
	}
	life, value := &lifetime{closer: s.Close}, 1+a.rng.Int64N(100)
	var may func() causes
	a.objects.add(life)
	switch c := (call{name: "set_signal", ctx: ctx, queue: q, uses: []*lifetime{life}}); {
	case a.chance(3):
		a.soon(func() { s.Add(value) })
	case a.launch(c, a.program(q.dev), one, s, value):
		may = q.causes
	default:
		return
	}

	conditions := []struct {
		doorbell.Condition
		value int64
	}{{doorbell.Equal, value}, {doorbell.NotEqual, 0}, {doorbell.AtLeast, value}}
	until := conditions[a.rng.IntN(len(conditions))]
	c := call{name: "Signal.Sync", ctx: ctx, uses: []*lifetime{life, &q.dev.lifetime}, causes: may}
	if a.try(c, func() error { return s.Sync(ctx, until.Condition, until.value) }) && s.Load() != value {
		a.Errorf("Signal.Sync returned at %d, and waited for %d", s.Load(), value)
	}
}

func (a *actor) waitForAny(_ context.Context, q *queue) {
	// Failures would soon reach every queue.
	if e := a.events.pick(a.rng, liveEvents); e != nil && (!e.mustFail || a.chance(3)) {
		a.wait(q, e)
	}
}

// observe asks about an event, new or old, in one of the three ways.
func (a *actor) observe(ctx context.Context, _ *queue) {
	e := a.events.pick(a.rng, []int{1, liveEvents, 1000}[a.rng.IntN(3)])
	if e == nil {
		return
	}
	over := e.result.Load() != nil
	switch a.rng.IntN(3) {
	case 0:
		if err := e.Sync(ctx); err == nil || err != ctx.Err() { //nolint:errorlint // it must be bare
			a.ended(e, err)
		} else if over {
			a.Errorf("Sync of an event that has ended returned %v", err)
		}
		return
	case 1:
		select {
		case <-e.Done():
			over = true
		case <-ctx.Done():
		}
	}
	if done, err := e.Query(); done {
		a.ended(e, err)
	} else if over || err != nil {
		a.Errorf("Query returned false, %v (the event has ended: %v)", err, over)
	}
}

func (a *actor) syncQueue(ctx context.Context, q *queue) {
	mustFail, latest := q.mustFail.Load(), q.latest.Load()
	c := call{name: "Queue.Sync", ctx: ctx, uses: []*lifetime{&q.lifetime, &q.dev.lifetime}, causes: q.causes}
	switch {
	case !a.try(c, func() error { return q.Sync(ctx) }):
	case mustFail:
		a.Error("Queue.Sync succeeded after work that fails")
	case latest != nil:
		a.mustBeComplete(latest)
	}
	failed := q.failed.Load()
	if err := q.Err(); err == nil && failed || err != nil && !a.explains(q.causes(), err) {
		a.Errorf("Queue.Err returned %v (the queue has been seen to fail: %v)", err, failed)
	}
}

func (a *actor) syncDevice(ctx context.Context, q *queue) {
	latest := q.latest.Load()
	c := call{name: "Device.Sync", ctx: ctx, uses: []*lifetime{&q.dev.lifetime}, causes: anyCause}
	if !a.try(c, func() error { return q.dev.Sync(ctx) }) || latest == nil {
		return
	}
	if done, err := latest.Query(); !done || err != nil && !q.closing.Load() && !q.dev.closing.Load() {
		a.Errorf("Device.Sync succeeded, and Query of an earlier event returns %v, %v", done, err)
	}
}

func (a *actor) closeAny(ctx context.Context, q *queue) {
	switch victim := a.objects.pick(a.rng, liveObjects); a.rng.IntN(3) {
	case 0:
		victim.close()
	case 1:
		a.soon(victim.close)
	default:
		a.call(ctx, q, func(context.Context) { victim.close() })
	}
}

// fail makes a queue fail. A fault would take hardware from the rest of the tests.
func (a *actor) fail(ctx context.Context, q *queue) {
	c := call{name: "work that fails", ctx: ctx, queue: q}
	switch way := a.rng.IntN(4); {
	case way == 0:
		a.tryFailing(c, callPanicked, func() error { return q.Call(ctx, func(context.Context) error { panic(errPanic) }) })
	case way == 1 || q.dev.Info().Hardware:
		a.tryFailing(c, callFailed, func() error { return q.Call(ctx, func(context.Context) error { return errCall }) })
	default:
		p := a.program(q.dev)
		c.uses = []*lifetime{&p.lifetime}
		a.tryFailing(c, faulted, func() error { return q.Launch(ctx, p.kernels["trap"], one) })
	}
}
