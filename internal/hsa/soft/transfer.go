package soft

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// transferStep is how much is moved under one hold of the memory table.
const transferStep = 4 << 20

// copy queue implements hsa.CopyQueue with one goroutine.
type copyQueue struct {
	runtime *Runtime
	onError func(error)
	cancel  context.CancelFunc
	stopped sync.WaitGroup

	queued  notice
	backlog atomic.Int32 // pending.Len(), for polling

	mu      sync.Mutex
	pending fifo.Queue[*transfer]
	spare   []*transfer
	started uint64
}

type transfer struct {
	dst, src, size uint64
	pattern        []byte
	after          []*Signal
	completion     *Signal
	work           *Work
}

// NewCopyQueue implements hsa.Agent.
func (a *Agent) NewCopyQueue(onError func(error)) (hsa.CopyQueue, error) {
	r := a.runtime
	if r.closed.Load() {
		return nil, errClosed
	}
	ctx, cancel := context.WithCancel(context.Background())
	m := &copyQueue{runtime: r, onError: onError, cancel: cancel, queued: newNotice()}
	r.copyQueues.add(m, m)
	m.stopped.Add(1)
	go func() {
		err := m.run(ctx)
		report := ctx.Err() == nil && m.onError != nil
		m.stopped.Done()
		if report {
			m.onError(err)
		}
	}()
	return m, nil
}

func (m *copyQueue) Start(request hsa.Transfer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.spare) == 0 {
		m.spare = append(m.spare, new(transfer))
	}
	t := m.spare[len(m.spare)-1]
	if err := m.accept(t, &request); err != nil {
		return err
	}
	m.spare = m.spare[:len(m.spare)-1]
	if observers := m.runtime.observers; len(observers) > 0 {
		w := Work{Kind: CopyWork, CopyQueue: m, Index: m.started, Completion: t.completion}
		w.Copy = LinearCopy(t.dst, t.src, t.size)
		if m.started++; len(t.pattern) > 0 {
			w.Kind = FillWork
		}
		t.work = observers.acceptCopy(w, t.after)
	}
	m.pending.Push(t)
	m.backlog.Add(1)
	m.queued.post()
	return nil
}

// accept checks a request and copies it into t.
func (m *copyQueue) accept(t *transfer, request *hsa.Transfer) (err error) {
	t.dst, t.src, t.size = m.runtime.hostAddress(request.Dst), m.runtime.hostAddress(request.Src), request.Size
	t.pattern = append(t.pattern[:0], request.Pattern...)
	t.after = slices.Grow(t.after[:0], len(request.After))[:len(request.After)]
	for i, s := range request.After {
		if t.after[i], err = m.own(s); err != nil {
			return err
		}
	}
	if t.completion, err = m.own(request.Completion); err != nil {
		return err
	}
	return m.checkRanges(t, hsa.StatusInvalidArgument)
}

func (m *copyQueue) own(signal hsa.Signal) (*Signal, error) {
	s, ok := signal.(*Signal)
	if !ok || s.runtime != m.runtime || s.destroyed.Load() {
		return nil, hsa.Errorf(hsa.StatusInvalidSignal, "a transfer needs live signals of its own runtime")
	}
	return s, nil
}

func (m *copyQueue) checkRanges(t *transfer, status hsa.Status) error {
	check := func(direction string, addr uint64) error {
		table := &m.runtime.table
		if _, ok := table.Find(addr, t.size); ok || t.size == 0 {
			return nil
		}
		nearest, _ := table.Nearest(addr) // the table holds at least the completion signal
		return hsa.Errorf(status, "transfer of %d bytes %s %#x is outside allocated and locked memory; nearest is the %v",
			t.size, direction, addr, nearest)
	}
	if err := check("to", t.dst); err != nil || len(t.pattern) > 0 {
		return err
	}
	return check("from", t.src)
}

func (m *copyQueue) Destroy() {
	m.cancel()
	m.stopped.Wait()
	if m.runtime.copyQueues.remove(m) {
		for m.pending.Len() > 0 {
			m.runtime.observers.finish(m.pending.Pop().work, context.Canceled)
		}
	}
}

// run returns only with an error.
func (m *copyQueue) run(ctx context.Context) error {
	ready := func() bool { return m.backlog.Load() > 0 }
	for {
		for !hsa.Spin(hsa.SpinTime, ready) {
			select {
			case <-m.queued:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		m.mu.Lock()
		t := m.pending.Pop()
		m.backlog.Add(-1)
		m.mu.Unlock()

		if err := m.carryOut(ctx, t); err != nil {
			return err
		}
		m.mu.Lock()
		m.spare = append(m.spare, t)
		m.mu.Unlock()
	}
}

func (m *copyQueue) carryOut(ctx context.Context, t *transfer) error {
	return m.runtime.move(ctx, t.work, t.after, t.completion, func() error {
		defer m.runtime.nudgeAfter(t.size)
		for done := uint64(0); done < t.size; {
			if err := ctx.Err(); err != nil {
				return err
			}
			n, err := m.step(t, done)
			if err != nil {
				return err
			}
			done += n
		}
		return nil
	})
}

// step moves the next bytes from offset on. It looks the memory up again, since it may have been freed meanwhile.
func (m *copyQueue) step(t *transfer, offset uint64) (_ uint64, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer catchFault("transfer", &err)
	table := &m.runtime.table
	table.Hold()
	defer table.Release()
	if err := m.checkRanges(t, hsa.StatusMemoryFault); err != nil {
		return 0, err
	}

	period := max(uint64(len(t.pattern)), 1)
	n := min(t.size-offset, max(transferStep/period, 1)*period)
	dst := mem.Bytes(t.dst+offset, n)
	if len(t.pattern) == 0 {
		copy(dst, mem.Bytes(t.src+offset, n))
	} else {
		fill(dst, t.pattern)
	}
	return n, nil
}

// fill repeats pattern over dst: it doubles a seed until that is as large as is cheap to read back from cache.
func fill(dst, pattern []byte) {
	const cached = 16 << 10
	seed := copy(dst, pattern)
	for done := seed; done < len(dst); {
		done += copy(dst[done:], dst[:seed])
		if seed < cached {
			seed = done
		}
	}
}
