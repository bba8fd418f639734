package soft

import (
	"context"
	_ "embed"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/doorbell/doorbell/internal/emu/cpu/cpudev"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

//go:generate -command cc clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib -nostdlibinc -fno-ident -O2
//go:generate cc -fvisibility=protected -mcode-object-version=4 -Wl,-s testdata/kernels.c -o testdata/kernels.co
//go:generate chmod -x testdata/kernels.co

//go:embed testdata/kernels.co
var kernels []byte

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a runtime with the test kernels loaded. Its methods end the test on any error.
type rig struct {
	testing.TB
	*Runtime
	ctx  context.Context // bounds every wait of the test
	gpu  hsa.Agent
	code hsa.Executable
}

func newRig(tb testing.TB, config device.Config) *rig {
	tb.Helper()
	return newRigOn(tb, cpudev.Opener(nil), config)
}

func newRigOn(tb testing.TB, open device.Opener, config device.Config) *rig {
	tb.Helper()
	r := &rig{TB: tb, ctx: testenv.Within(tb, time.Minute), Runtime: must.Get(New(open, Config{Config: config}))}
	tb.Cleanup(func() { must.OK(r, r.Close()) })
	r.gpu = r.Agents()[1]
	r.code = must.Get(r.gpu.Load(kernels))
	return r
}

func (r *rig) refused(err error, status hsa.Status, words ...string) {
	r.Helper()
	if hsa.StatusOf(err) != status {
		r.Fatalf("got %v, want status %#x", err, status)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			r.Errorf("%q does not mention %q", err, word)
		}
	}
}

func (r *rig) signal(value int64) *Signal { return must.Get(r.NewSignal(value)).(*Signal) }

// valueOf returns the address at which kernels find a signal's value.
func valueOf(s *Signal) uint64 { return uint64(s.Handle()) + 8 }

func (r *rig) await(s *Signal) {
	r.Helper()
	_, err := s.Sync(r.ctx, hsa.Equal, 0)
	must.OK(r, err)
}

// stillPending fails if the signal becomes zero within a time that is ample for unblocked work.
func (r *rig) stillPending(s *Signal) {
	r.Helper()
	_, _, err := SyncAny(r.ctx, 10*time.Millisecond, WaitCondition{Signal: s})
	must.Fail(r, err, ErrTimeout)
}

// asleep returns once so many waiters of the signal have stopped spinning.
func (r *rig) asleep(s *Signal, waiters int) {
	r.Helper()
	must.Eventually(r.ctx, r, "the waiters sleep", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.sleepers) == waiters
	})
}

func (r *rig) allocate(size uint64) uint64 { return must.Get(r.gpu.Pools()[0].Allocate(size)) }

func (r *rig) symbol(name string) uint64 { return must.Get(r.code.Symbol(name)).Addr }

type testQueue struct {
	*Queue
	rig    *rig
	failed chan error
}

func (r *rig) queue(size uint32) testQueue {
	r.Helper()
	failed := make(chan error, 1)
	q := must.Get(r.gpu.NewQueue(hsa.QueueConfig{Size: size, OnError: func(err error) { failed <- err }}))
	return testQueue{q.(*Queue), r, failed}
}

// send publishes a packet and returns its completion signal.
func (q testQueue) send(p *hsa.Packet) *Signal {
	q.rig.Helper()
	done := q.rig.signal(1)
	p.Completion = done.Handle()
	must.OK(q.rig, q.Ring().Publish(q.rig.ctx, p))
	return done
}

func (r *rig) dispatch(flags hsa.Header, kernel string, args ...uint64) *hsa.Packet {
	r.Helper()
	kernarg := r.allocate(256)
	for i, arg := range args {
		*mem.At[uint64](kernarg + 8*uint64(i)) = arg
	}
	p := new(hsa.Packet)
	*p.Dispatch() = hsa.DispatchPacket{
		Header: hsa.TypeDispatch.With(flags), Dimensions: 1,
		GroupSize: [3]uint16{1, 1, 1}, GridSize: [3]uint32{1, 1, 1},
		KernelObject: r.symbol(kernel + ".kd"), Kernarg: kernarg,
	}
	return p
}

func barrier(header hsa.Header, dependencies ...*Signal) *hsa.Packet {
	p := &hsa.Packet{Header: header}
	for i, s := range dependencies {
		if s != nil {
			p.Barrier().Dependencies[i] = s.Handle()
		}
	}
	return p
}

var (
	and = hsa.TypeBarrierAnd.With(0)
	or  = hsa.TypeBarrierOr.With(0)
)

func TestAgents(t *testing.T) {
	r := newRig(t, device.Config{GPUs: 2})
	agents := r.Agents()
	for node, want := range []hsa.AgentKind{hsa.CPU, hsa.GPU, hsa.GPU} {
		if info := agents[node].Info(); info.Kind != want || info.Node != node {
			t.Errorf("agent %d is %+v", node, info)
		}
	}
	_, err := agents[0].NewQueue(hsa.QueueConfig{Size: 64})
	r.refused(err, hsa.StatusQueueCreation)

	// Code belongs to the agent that loaded it.
	r.gpu = agents[2]
	q := r.queue(4)
	q.send(r.dispatch(0, "empty"))
	r.refused(<-q.failed, hsa.StatusInvalidCodeObject)

	_, err = New(cpudev.Opener(nil), Config{Config: device.Config{Target: "gfx1"}})
	r.refused(err, hsa.StatusInvalidISA, "gfx1")
	_, err = New(cpudev.Opener(nil), Config{Config: device.Config{Engine: "steam"}})
	r.refused(err, hsa.StatusInvalidArgument, "steam")
}

func TestExecutablesAreSeparate(t *testing.T) {
	r := newRig(t, device.Config{})
	other := must.Get(r.gpu.Load(kernels))
	untouched := must.Get(other.Symbol("counter"))

	r.await(r.queue(4).send(r.dispatch(0, "bump")))
	if ours, theirs := *mem.At[int64](r.symbol("counter")), *mem.At[int64](untouched.Addr); ours != 42 || theirs != 40 {
		t.Errorf("the counters are %d and %d, want 42 and 40", ours, theirs)
	}

	other.Destroy()
	if _, ok := r.table.Find(untouched.Addr, 1); ok {
		t.Error("kernels can still reach a destroyed executable")
	}
	_, err := r.code.Symbol("nothing")
	r.refused(err, hsa.StatusInvalidSymbolName, "nothing")
	_, err = r.gpu.Load(kernels[:len(kernels)/2])
	r.refused(err, hsa.StatusInvalidCodeObject)
}

func TestCloseEndsEverything(t *testing.T) {
	r := newRig(t, device.Config{})
	started, never := r.signal(1), r.signal(1)
	r.queue(4).send(r.dispatch(0, "spin", valueOf(started), valueOf(never)))
	r.queue(4).send(barrier(and, never))
	r.await(started)
	woken := make(chan error)
	go func() {
		_, err := never.Sync(r.ctx, hsa.Equal, 0)
		woken <- err
	}()
	r.asleep(never, 2)

	must.OK(r, r.Close())
	r.refused(<-woken, hsa.StatusInvalidSignal)
	_, err := r.NewSignal(0)
	r.refused(err, hsa.StatusNotInitialized)
	_, err = r.gpu.NewQueue(hsa.QueueConfig{Size: 4})
	r.refused(err, hsa.StatusNotInitialized)
}
