package trace_test

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/cpu/cpudev"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
	"github.com/doorbell/doorbell/internal/trace"
	"github.com/doorbell/doorbell/internal/trace/tracetest"
)

// rocmClient is a program that sends its own packets. Its rig has no device.
type rocmClient struct {
	*rig

	runtime *soft.Runtime
	gpu     hsa.Agent
	code    hsa.Executable
	failed  chan error
}

func newROCmClient(t *testing.T) *rocmClient {
	f := &rocmClient{rig: &rig{TB: t, ctx: t.Context(), path: tracetest.Path(t)}, failed: make(chan error, 1)}
	observers := []soft.Observer{must.Get(trace.Observe(f.path))}
	config := soft.Config{Config: device.Config{ROCmClient: true}, Observers: observers}
	f.runtime = must.Get(soft.New(cpudev.Opener(nil), config))
	t.Cleanup(func() { must.OK(f, f.runtime.Close()) })
	f.gpu = f.runtime.Agents()[1]
	f.code = must.Get(f.gpu.Load(must.Get(os.ReadFile("../hsa/soft/testdata/kernels.co"))))
	return f
}

func (f *rocmClient) queue() *hsa.Ring {
	return must.Get(f.gpu.NewQueue(hsa.QueueConfig{Size: 64, OnError: func(err error) { f.failed <- err }})).Ring()
}

func (f *rocmClient) signal(value int64) *soft.Signal {
	s, _ := must.Get(f.runtime.NewSignal(value)).(*soft.Signal)
	return s
}

func (f *rocmClient) allocate() uint64 { return must.Get(f.gpu.Pools()[0].Allocate(256)) }

func (f *rocmClient) dispatch(q *hsa.Ring, kernel string, done *soft.Signal, args ...uint64) {
	var p hsa.Packet
	*p.Dispatch() = hsa.DispatchPacket{
		Header: hsa.TypeDispatch.With(0), Dimensions: 1, GroupSize: [3]uint16{2, 1, 1}, GridSize: [3]uint32{3, 1, 1},
		KernelObject: must.Get(f.code.Symbol(kernel + ".kd")).Addr, Kernarg: f.allocate(), Completion: done.Handle(),
	}
	for i, arg := range args {
		*mem.At[uint64](p.Dispatch().Kernarg + 8*uint64(i)) = arg
	}
	must.OK(f, q.Publish(f.ctx, &p))
}

// spin returns once a kernel runs, which it does until open is called.
func (f *rocmClient) spin(q *hsa.Ring, done *soft.Signal) (open func()) {
	const valueOffset = 8
	started, gate := f.signal(1), f.signal(1)
	f.dispatch(q, "spin", done, uint64(started.Handle())+valueOffset, uint64(gate.Handle())+valueOffset)
	f.await(started)
	return func() { gate.Store(0) }
}

func (f *rocmClient) barrier(q *hsa.Ring, header hsa.Header, done *soft.Signal, after ...*soft.Signal) {
	p := hsa.Packet{Header: header, Completion: done.Handle()}
	for i, s := range after {
		p.Barrier().Dependencies[i] = s.Handle()
	}
	must.OK(f, q.Publish(f.ctx, &p))
}

func (f *rocmClient) await(s *soft.Signal) { must.Get(s.Sync(f.ctx, hsa.Equal, 0)) }

func TestOverlappingPacketsGetLanes(t *testing.T) {
	f := newROCmClient(t)
	q, first, second := f.queue(), f.signal(1), f.signal(1)
	openFirst, openSecond := f.spin(q, first), f.spin(q, second)
	openFirst()
	f.await(first)
	f.dispatch(q, "empty", f.signal(1))
	f.barrier(q, hsa.TypeBarrierAnd.With(0), first)
	must.Get(first.Sync(f.ctx, hsa.Less, 0))

	var got []any
	f.eventually("three kernels show", func(t tracetest.Timeline) bool {
		return len(t) == 3 && !t[2].Unfinished
	})
	for _, s := range f.read() {
		got = append(got, s.Name, s.Track, s.Unfinished)
	}
	f.same(got, []any{"spin", "queue 1", false, "spin", "queue 1, lane 2", true, "empty", "queue 1", false})
	f.same(describe(f.read()[2:]),
		[]string{"kernel empty map[groupSize:[2 1 1] groups:[2 1 1] items:[3 1 1] packet:2 sharedBytes:0]"})
	openSecond()
}

func TestSignalsBecomeArrows(t *testing.T) {
	f := newROCmClient(t)
	producer, consumer := f.queue(), f.queue()
	marker, copied, never, done := f.signal(1), f.signal(2), f.signal(1), f.signal(1)
	open := f.spin(producer, f.signal(1))
	f.barrier(producer, hsa.TypeBarrierAnd.With(hsa.Barrier), marker)
	for range 2 {
		must.OK(f, f.runtime.StartCopy(soft.LinearCopy(f.allocate(), f.allocate(), 100), []*soft.Signal{marker}, copied, nil))
	}
	f.barrier(consumer, hsa.TypeBarrierOr.With(0), f.signal(1), never, copied)
	f.dispatch(consumer, "empty", done)

	var wg sync.WaitGroup
	wg.Go(func() {
		conds := []soft.WaitCondition{{Signal: never}, {Signal: done}}
		_, _, _ = f.runtime.HostSleep(t.Context(), 77, soft.Forever, conds...)
	})
	f.eventually("the host waits", func(t tracetest.Timeline) bool { return len(t.Named("sync", "")) > 0 })
	open()
	wg.Wait()

	timeline := f.read()
	copies, empty, wait := timeline.Named("copy", ""), timeline.One(t, "kernel", "empty"), timeline.One(t, "sync", "")
	f.same(describe(copies), []string{"copy copy map[bytes:100]", "copy copy map[bytes:100]"})
	for _, s := range copies {
		f.follows(s, timeline.One(t, "kernel", "spin"))
	}
	f.follows(empty, copies...)
	f.follows(wait, empty)
	f.same([]string{wait.Track, timeline.One(t, "wait", "barrier").Track}, []string{"thread 77", "queue 2"})
}

func TestInvalidPacketShows(t *testing.T) {
	f := newROCmClient(t)
	must.OK(f, f.queue().Publish(f.ctx, &hsa.Packet{Header: hsa.TypeVendor.With(0)}))
	err := <-f.failed
	if bad, ok := errors.AsType[*hsa.Error](err); !ok || f.read().One(t, "wait", "packet").Error != bad.Error() {
		t.Errorf("%v:\n%v", err, f.read())
	}
}

func TestObserverKeepsNothing(t *testing.T) {
	f := newROCmClient(t)
	q, done := f.queue(), f.signal(0)
	var p hsa.Packet
	*p.Dispatch() = hsa.DispatchPacket{
		Header: hsa.TypeDispatch.With(hsa.Barrier), Dimensions: 1, GroupSize: [3]uint16{1, 1, 1},
		GridSize: [3]uint32{1, 1, 1}, KernelObject: must.Get(f.code.Symbol("empty.kd")).Addr, Completion: done.Handle(),
	}
	heapAfter := func(n int) int64 {
		done.Store(int64(n))
		for range n {
			must.OK(f, q.Publish(f.ctx, &p))
		}
		f.await(done)
		return testenv.LiveHeap()
	}
	early, late := heapAfter(1000), heapAfter(*launches)
	if t.Logf("%d packets: heap from %d to %d bytes", *launches, early, late); late > early+1<<20 {
		t.Error("memory use grew")
	}
}
