package stress

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// BenchmarkScale does each thing to n objects and to ten times as many. The cost of one should stay about the same.
func BenchmarkScale(b *testing.B) {
	for _, c := range []struct {
		name string
		n    int
		run  func(r *rig, n int)
	}{
		{"queues", 300, busyQueues},
		{"queues that share buffers", 300, sharingQueues},
		{"queues that write", 300, writingQueues},
		{"chain of queues", 300, chainOfQueues},
		{"events", 10_000, pendingEvents},
		{"events in reverse", 10_000, reversedEvents},
		{"waiters for events", 2000, eventWaiters},
		{"blocked submitters", 2000, blockedSubmitters},
		{"host functions", 10_000, hostFunctions},
		{"buffers", 5000, buffersInUse},
		{"signals", 2000, signalsWithWaiters},
		{"waiters for a signal", 2000, signalWaiters},
	} {
		for _, n := range []int{c.n, 10 * c.n} {
			b.Run(fmt.Sprintf("%s/%d", c.name, n), func(b *testing.B) {
				var cpu, bytes float64
				for b.Loop() {
					r := newRig(b)
					r.launch(r.q, "count", r.runs) // compiles it
					must.Do(r.q.Sync(r.ctx))
					bytes += float64(testenv.AllocatedBy(func() {
						began := cpuTime()
						c.run(r, n)
						must.Do(r.dev.Sync(r.ctx))
						cpu += float64(cpuTime() - began)
					}))
					must.Do(r.dev.Close())
				}
				b.ReportMetric(cpu/float64(b.N*n), "cpu-ns/each")
				b.ReportMetric(bytes/float64(b.N*n), "B/each")
			})
		}
	}
}

func several[T any](n int, next func() (T, error)) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = must.Get(next())
	}
	return all
}

func (r *rig) queues(n int) []*doorbell.Queue {
	return several(n, func() (*doorbell.Queue, error) { return r.dev.NewQueue() })
}

func (r *rig) words(n int) []*doorbell.Buffer[uint32] {
	return several(n, func() (*doorbell.Buffer[uint32], error) { return doorbell.Alloc[uint32](r.dev, 1) })
}

// hold holds a queue up in Go until release is called.
func (r *rig) hold(q *doorbell.Queue) (release func()) {
	released := make(chan struct{})
	must.Do(q.Call(r.ctx, func(context.Context) error { <-released; return nil }))
	return func() { close(released) }
}

// startAll calls f on n goroutines, and returns once all have started.
func startAll(n int, f func(i int) error) (wait func()) {
	var started, ended sync.WaitGroup
	started.Add(n)
	for i := range n {
		ended.Go(func() {
			started.Done()
			must.Do(f(i))
		})
	}
	started.Wait()
	return ended.Wait
}

func busyQueues(r *rig, n int) {
	queues, words := r.queues(n), r.words(n)
	for i, q := range queues {
		r.launch(q, "count", words[i])
	}
	for _, q := range queues {
		must.Do(errors.Join(q.Sync(r.ctx), q.Close()))
	}
}

func sharingQueues(r *rig, n int) {
	queues, words := r.queues(n+1), r.words(n)
	for i, word := range words {
		r.launch(queues[i], "count", word)
		must.Do(queues[i+1].Wait(must.Get(queues[i].Record())))
		r.launch(queues[i+1], "count", word)
		must.Do(word.Close())
	}
}

// writingQueues stage more between them than the device lends.
func writingQueues(r *rig, n int) {
	data := make([]uint32, 10_000)
	b := must.Get(doorbell.Alloc[uint32](r.dev, len(data)))
	for _, q := range r.queues(n) {
		must.Do(q.Call(r.ctx, func(context.Context) error { return nil }))
		for range 8 {
			must.Do(b.Write(r.ctx, q, data))
		}
	}
}

func chainOfQueues(r *rig, n int) {
	defer r.hold(r.q)()
	last := r.q
	for _, q := range r.queues(n) {
		must.Do(q.Wait(must.Get(last.Record())))
		r.launch(q, "count", r.runs)
		last = q
	}
}

func (r *rig) events(n int) (events []*doorbell.Event, release func()) {
	q := must.Get(r.dev.NewQueue(doorbell.WithBacklog(n + 2)))
	release = r.hold(q)
	return several(n, func() (*doorbell.Event, error) {
		r.launch(q, "count", r.runs)
		return q.Record()
	}), release
}

func pendingEvents(r *rig, n int) {
	events, release := r.events(n)
	release()
	for _, e := range events {
		must.Do(e.Sync(r.ctx))
	}
}

func reversedEvents(r *rig, n int) {
	events, release := r.events(n)
	defer release()
	for _, e := range slices.Backward(events) {
		e.Done()
	}
}

func eventWaiters(r *rig, n int) {
	events, release := r.events(n)
	defer startAll(n, func(i int) error { return events[i].Sync(r.ctx) })()
	release()
}

func blockedSubmitters(r *rig, n int) {
	q := must.Get(r.dev.NewQueue(doorbell.WithBacklog(8)))
	release := r.hold(q)
	defer startAll(n, func(int) error { return r.runs.Fill(r.ctx, q, 0) })()
	release()
}

func hostFunctions(r *rig, n int) {
	q := must.Get(r.dev.NewQueue(doorbell.WithBacklog(n + 1)))
	defer r.hold(q)()
	for range n {
		must.Do(q.Call(r.ctx, func(context.Context) error { return nil }))
	}
}

func buffersInUse(r *rig, n int) {
	q := must.Get(r.dev.NewQueue(doorbell.WithBacklog(n + 1)))
	defer r.hold(q)()
	for _, word := range r.words(n) {
		r.launch(q, "count", word)
		must.Do(word.Close())
	}
}

func signalsWithWaiters(r *rig, n int) {
	signals := several(n, func() (*doorbell.Signal, error) { return r.dev.NewSignal(0) })
	defer startAll(n, func(i int) error { return signals[i].Sync(r.ctx, doorbell.Equal, 1) })()
	for _, s := range signals {
		r.launch(r.q, "set_signal", r.runs, s, int64(1))
	}
}

func signalWaiters(r *rig, n int) {
	s := must.Get(r.dev.NewSignal(0))
	defer startAll(n, func(i int) error { return s.Sync(r.ctx, doorbell.AtLeast, int64(i+1)) })()
	for range n {
		s.Add(1)
	}
}
