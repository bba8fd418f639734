package soft

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/hsa"
)

// copyQueue implements hsa.CopyQueue: one goroutine runs its transfers in order.
type copyQueue struct {
	runtime *Runtime
	cancel  context.CancelFunc
	stopped sync.WaitGroup

	queued  wakeup
	backlog atomic.Int32 // pending.Len(), for polling

	mu      sync.Mutex
	pending fifo.Queue[*transfer]
	spare   []*transfer // finished, and kept so that Start allocates nothing
	started uint64
}

// NewCopyQueue implements hsa.Agent.
func (a *Agent) NewCopyQueue(onError func(error)) (hsa.CopyQueue, error) {
	r := a.runtime
	if r.closed.Load() {
		return nil, errClosed
	}
	ctx, cancel := context.WithCancel(context.Background())
	q := &copyQueue{runtime: r, cancel: cancel, queued: newWakeup()}
	r.copyQueues.add(q, q)
	q.stopped.Add(1)
	go func() {
		err := q.run(ctx)
		report := ctx.Err() == nil && onError != nil
		q.stopped.Done()
		if report {
			onError(err)
		}
	}()
	return q, nil
}

func (q *copyQueue) Start(request hsa.Transfer) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.spare) == 0 {
		q.spare = append(q.spare, &transfer{tracked: true})
	}
	t := q.spare[len(q.spare)-1]
	if err := q.prepare(t, &request); err != nil {
		return err
	}
	q.spare = q.spare[:len(q.spare)-1]
	q.runtime.acceptTransfer(t, Work{CopyQueue: q, Index: q.started})
	q.started++
	q.pending.Push(t)
	q.backlog.Add(1)
	q.queued.post()
	return nil
}

// prepare checks a request and copies it into t.
func (q *copyQueue) prepare(t *transfer, request *hsa.Transfer) error {
	r, valid := q.runtime, true
	own := func(signal hsa.Signal) *Signal {
		s, ok := signal.(*Signal)
		valid = valid && ok && s.runtime == r && !s.destroyed.Load()
		return s
	}
	t.Copy = r.withoutAliases(LinearCopy(request.Dst, request.Src, request.Size))
	t.pattern, t.after, t.completion = append(t.pattern[:0], request.Pattern...), t.after[:0], own(request.Completion)
	for _, s := range request.After {
		t.after = append(t.after, own(s))
	}
	if !valid {
		return hsa.Errorf(hsa.StatusInvalidSignal, "a transfer needs live signals of its own runtime")
	}
	return r.checkTransfer(t, hsa.StatusInvalidArgument)
}

func (q *copyQueue) Destroy() {
	q.cancel()
	q.stopped.Wait()
	if q.runtime.copyQueues.remove(q) {
		for q.pending.Len() > 0 {
			q.runtime.observers.finish(q.pending.Pop().work, context.Canceled)
		}
	}
}

// run returns only with an error.
func (q *copyQueue) run(ctx context.Context) error {
	ready := func() bool { return q.backlog.Load() > 0 }
	for {
		for !hsa.Spin(hsa.SpinTime, ready) {
			select {
			case <-q.queued:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		q.mu.Lock()
		t := q.pending.Pop()
		q.backlog.Add(-1)
		q.mu.Unlock()

		if err := q.runtime.transfer(ctx, t); err != nil {
			return err
		}
		q.mu.Lock()
		q.spare = append(q.spare, t)
		q.mu.Unlock()
	}
}
