package core

import (
	"context"
	"os"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/test/must"
)

// mockCard is the software GPU made to look like hardware: the host cannot reach its memory, and its calls can fail.
type mockCard struct {
	backend.Device

	hostBytes atomic.Int64 // allocated and not freed
	buffers   atomic.Int64 // of device memory, likewise

	refusal atomic.Pointer[error] // what the next launch returns
	loss    atomic.Pointer[error] // what Err returns
	flushes atomic.Int64          // that started more than one command
	closing func()                // runs before a queue is closed
	discard bool                  // launches do nothing
}

func (c *mockCard) Alloc(kind backend.MemoryKind, size uint64) (backend.Memory, error) {
	mem, err := c.Device.Alloc(kind, size)
	if err != nil {
		return mem, err
	}
	c.account(mem, 1)
	outer := backend.Memory{Kind: kind, Addr: mem.Addr, Size: size, Handle: mem}
	if kind != backend.DeviceMemory {
		outer.Host = mem.Host
	}
	return outer, nil
}

func (c *mockCard) Free(outer backend.Memory) {
	mem, _ := outer.Handle.(backend.Memory)
	c.Device.Free(mem)
	c.account(mem, -1)
}

func (c *mockCard) account(mem backend.Memory, sign int64) {
	if mem.Kind == backend.DeviceMemory {
		c.buffers.Add(sign)
	} else {
		c.hostBytes.Add(sign * int64(mem.Size))
	}
}

func (c *mockCard) Err() error {
	if err := c.loss.Load(); err != nil {
		return *err
	}
	return nil
}

func (c *mockCard) NewQueue() (backend.Queue, error) {
	q, err := c.Device.NewQueue()
	return &mockQueue{Queue: q, card: c}, err
}

// mockQueue also holds the core to its side of the contract.
type mockQueue struct {
	backend.Queue

	card               *mockCard
	given, sinceMarker int
	markers            []marker
	settled            int
	gatheredAt         int // what given was
}

func (q *mockQueue) take() {
	reached, _ := q.Progress()
	for ; len(q.markers) > 0 && q.markers[0].at <= reached; q.markers = q.markers[1:] {
		q.settled = q.markers[0].weight
	}
	if q.given++; q.given-q.settled > q.Capacity() {
		panic("the queue was given more than its capacity")
	}
}

func (q *mockQueue) Launch(l *backend.Launch) error {
	if q.card.discard {
		return nil
	}
	if err := q.card.refusal.Swap(nil); err != nil {
		return *err
	}
	q.take()
	if q.sinceMarker++; q.sinceMarker > backend.MarkerInterval {
		panic("too many launches without a marker")
	}
	return q.Queue.Launch(l)
}

func (q *mockQueue) Marker(at position, timed bool) error {
	q.take()
	q.markers, q.sinceMarker = append(q.markers, marker{at: at, weight: q.given}), 0
	return q.Queue.Marker(at, timed)
}

func (q *mockQueue) Wait(other backend.Queue, at position) error {
	q.take()
	o, _ := other.(*mockQueue)
	return q.Queue.Wait(o.Queue, at)
}

func (q *mockQueue) Close() {
	if q.card.closing != nil {
		q.card.closing()
	}
	q.Queue.Close()
}

func (q *mockQueue) StartBatch() {
	q.gatheredAt = q.given
	q.Queue.(backend.Batcher).StartBatch()
}

func (q *mockQueue) Flush() {
	if q.given > q.gatheredAt+1 {
		q.card.flushes.Add(1)
	}
	q.Queue.(backend.Batcher).Flush()
}

// fixture is a device on a mock card, with the conformance suite's kernels and a queue.
type fixture struct {
	testing.TB

	ctx     context.Context
	card    *mockCard
	dev     *Device
	program *Program
	q       *Queue
}

func groups(n, size int) *Grid { return &Grid{Groups: Dim{X: n}, GroupSize: Dim{X: size}} }

func newQueue(d *Device) *Queue { return must.Get(d.NewQueue(DefaultBacklog)) }

func alloc[T any](d *Device, n int) *Buffer { return must.Get(Alloc[T](d, backend.DeviceMemory, n)) }

var oneItem = groups(1, 1)

func errorOf[T any](_ T, err error) error { return err }

func testKernels() []byte {
	return must.Get(os.ReadFile("../test/conformance/testdata/kernels.bundle"))
}

func newFixture(tb testing.TB) *fixture {
	tb.Helper()
	be, _, err := openSoft("", Options{})
	b := &fixture{TB: tb, ctx: tb.Context(), card: &mockCard{Device: must.Get(be, err)}}
	b.dev = newDevice(b.card, "mock", "0", Options{})
	tb.Cleanup(func() { must.OK(b, b.dev.Close()) })
	b.program = must.Get(b.dev.Load(b.ctx, testKernels()))
	b.q = newQueue(b.dev)
	return b
}

func (b *fixture) launch(q *Queue, name string, values ...any) error {
	return q.Launch(b.ctx, must.Get(b.program.Kernel(name)), oneItem, nil, values...)
}

// block holds up a queue with a kernel until open is called.
func (b *fixture) block(q *Queue) (open func()) {
	s := must.Get(b.dev.NewSignal(0))
	must.OK(b, b.launch(q, "gate", s))
	return func() { s.Store(1) }
}
