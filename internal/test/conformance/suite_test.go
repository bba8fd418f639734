package conformance

import (
	"context"
	_ "embed"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/emu/cpu"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

var (
	//go:embed testdata/kernels.bundle
	kernelsImage []byte
	//go:embed testdata/lifecycle.bundle
	lifecycleImage []byte
)

const (
	// testTimeout turns a hang into a failure.
	testTimeout = 20 * time.Second
	// briefWait is how long a test waits for what must not happen.
	briefWait = 10 * time.Millisecond

	childVariable = "DOORBELL_CONFORMANCE_CHILD"
)

var one = doorbell.Cover(1, 1)

type target struct {
	name, device, engine string
	processor            string // of the software GPU; "" for the default
	oneThread, unbatched bool
}

func targets() (all []target) {
	engines := cpu.Engines()
	for i, engine := range engines {
		all = append(all, target{name: engine, device: "soft", engine: engine})
		if i == 0 || i == len(engines)-1 { // the fastest JIT and the interpreter
			all = append(all, target{name: engine + "-1", device: "soft", engine: engine, oneThread: true})
		}
	}
	others := slices.DeleteFunc(emutarget.Names(), func(processor string) bool { return processor == "gfx1030" })
	for i, processor := range others {
		// The other chips of an architecture run the same code in the same way, so one engine does for them.
		representative := slices.Contains(emutarget.Representatives(), processor)
		for j, engine := range engines {
			if inTurn := j == i%len(engines); representative && inTurn || !testing.Short() && (representative || j == 0) {
				all = append(all, target{name: processor + "-" + engine, device: "soft", engine: engine, processor: processor})
			}
		}
	}
	return append(all,
		target{name: "cuda", device: "cuda"},
		target{name: "cuda-unbatched", device: "cuda", unbatched: true},
		target{name: "amdgpu", device: "amdgpu"})
}

// rig is a test with a device of its own, the suite's kernels and a queue.
type rig struct {
	*testing.T
	target

	ctx     context.Context
	dev     *doorbell.Device
	program *doorbell.Program
	q       *doorbell.Queue
}

// onEach runs a test on every target.
func onEach(t *testing.T, test func(*rig)) {
	for _, tg := range targets() {
		t.Run(tg.name, func(t *testing.T) { test(newRig(t, tg)) })
	}
}

// onEachApart is for tests that fault. On hardware that poisons the process, so there they get one of their own.
func onEachApart(t *testing.T, test func(*rig)) {
	for _, tg := range targets() {
		t.Run(tg.name, func(t *testing.T) {
			if tg.device == "soft" || os.Getenv(childVariable) != "" {
				test(newRig(t, tg))
				return
			}
			testrig.SkipWithout(t, tg.device)
			pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
			cmd := testenv.Self(t, "-test.v", "-test.timeout=1m", "-test.run", pattern)
			cmd.Env = append(os.Environ(), childVariable+"=1")
			if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
				t.Fatalf("in a child process: %v\n%s", err, out)
			}
		})
	}
}

func newRig(t *testing.T, tg target) *rig {
	testrig.SkipWithout(t, tg.device)
	if tg.oneThread {
		before := runtime.GOMAXPROCS(1)
		t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	}
	others := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, others) })
	return openRig(t, tg)
}

func openRig(t *testing.T, tg target) *rig {
	name := strings.TrimSuffix(tg.device+":"+tg.processor, ":")
	dev, err := doorbell.Open(name, doorbell.WithEngine(tg.engine), doorbell.WithBatching(!tg.unbatched),
		doorbell.WithSuppress("leak")) // the tests leave it to the device to close what they make
	must.OK(t, err)
	r := &rig{T: t, target: tg, ctx: testenv.Within(t, testTimeout), dev: dev}
	t.Cleanup(func() { must.OK(r, dev.Close()) })
	r.program = r.load(kernelsImage)
	r.q = r.queue()
	return r
}

// second opens another device. It is always the default software GPU, so that back ends or processors meet.
func (r *rig) second() *rig { return openRig(r.T, target{device: "soft", engine: r.engine}) }

func (r *rig) hardware() bool { return r.dev.Info().Hardware }

// fails checks the kind of an error, and that its message has each of some words.
func (r *rig) fails(err, kind error, words ...string) {
	r.Helper()
	must.Fail(r, err, kind, words...)
}

// errorOf drops the result of a call that should fail.
func errorOf[T any](_ T, err error) error { return err }

func (r *rig) load(image []byte) *doorbell.Program { return must.Get(r.dev.Load(r.ctx, image)) }

func (r *rig) queue(opts ...doorbell.QueueOption) *doorbell.Queue {
	return must.Get(r.dev.NewQueue(opts...))
}

func (r *rig) kernel(name string) *doorbell.Kernel { return must.Get(r.program.Kernel(name)) }

func (r *rig) signal(value int64) *doorbell.Signal { return must.Get(r.dev.NewSignal(value)) }

// run launches a kernel on one work-item.
func (r *rig) run(q *doorbell.Queue, name string, args ...any) {
	r.Helper()
	must.OK(r, q.Launch(r.ctx, r.kernel(name), one, args...))
}

func (r *rig) record(q *doorbell.Queue) *doorbell.Event { return must.Get(q.Record()) }

func (r *rig) recordTimed(q *doorbell.Queue) *doorbell.Event { return must.Get(q.RecordTimed()) }

// gate returns a signal for a kernel to wait for. The end of the test sets it, since a GPU may be unable to abort.
func (r *rig) gate() *doorbell.Signal {
	s := r.signal(0)
	r.Cleanup(func() { s.Store(1) })
	return s
}

// block holds up a queue with a kernel until open is called.
func (r *rig) block(q *doorbell.Queue) (open func()) {
	r.Helper()
	s := r.gate()
	r.run(q, "gate", s)
	return func() { s.Store(1) }
}

// blockOnHost holds up a queue with a function until open is called.
func (r *rig) blockOnHost(q *doorbell.Queue) (open func()) {
	r.Helper()
	opened := make(chan struct{})
	must.OK(r, q.Call(r.ctx, func(ctx context.Context) error {
		select {
		case <-opened:
		case <-ctx.Done():
		}
		return nil
	}))
	return sync.OnceFunc(func() { close(opened) })
}

// blockers are the two ways in which work gets held up: in the device, and in Go.
var blockers = []func(*rig, *doorbell.Queue) func(){(*rig).block, (*rig).blockOnHost}

func (r *rig) briefly() context.Context { return testenv.Within(r, briefWait) }

func (r *rig) cancelled() context.Context {
	ctx, cancel := context.WithCancel(r.ctx)
	cancel()
	return ctx
}

// complete checks that an event has succeeded, in every way that there is to ask, without waiting.
func (r *rig) complete(e *doorbell.Event) {
	r.Helper()
	if done, err := e.Query(); !done || err != nil {
		r.Fatalf("Query returned %v, %v for an event that should be complete", done, err)
	}
	must.OK(r, e.Sync(r.cancelled()))
	select {
	case <-e.Done():
	default:
		r.Fatal("Done is open for a complete event")
	}
}

// pending checks that an event has not ended, and does not within briefWait.
func (r *rig) pending(e *doorbell.Event) {
	r.Helper()
	r.fails(e.Sync(r.briefly()), context.DeadlineExceeded)
	if done, err := e.Query(); done || err != nil {
		r.Fatalf("Query returned %v, %v for an event that should be pending", done, err)
	}
}

// start runs f on a goroutine, and returns a function that waits for its result.
func start(f func() error) (result func() error) {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return func() error { return <-done }
}

// usable checks that the device and the rig's queue still work.
func (r *rig) usable() {
	r.Helper()
	word := upload(r, uint32(0))
	r.run(r.q, "store", word, uint32(77))
	holds(r, word, 77)
	must.OK(r, r.q.Err())
	must.OK(r, r.dev.Err())
}

func alloc[T any](r *rig, n int) *doorbell.Buffer[T] {
	return must.Get(doorbell.Alloc[T](r.dev, n))
}

// pinned returns host memory that holds some values.
func pinned[T any](r *rig, values ...T) *doorbell.Buffer[T] {
	return testrig.Pinned(testrig.Rig{Device: r.dev}, values...)
}

// upload returns device memory that holds some values, for any queue to use.
func upload[T any](r *rig, values ...T) *doorbell.Buffer[T] {
	r.Helper()
	b, q := alloc[T](r, len(values)), r.queue()
	defer q.Close()
	must.OK(r, b.Write(r.ctx, q, values))
	must.OK(r, q.Sync(r.ctx))
	return b
}

func global[T any](p *doorbell.Program, name string) *doorbell.Buffer[T] {
	return must.Get(doorbell.Global[T](p, name))
}

// holds reads a buffer through the rig's queue, and checks it.
func holds[T comparable](r *rig, b *doorbell.Buffer[T], want ...T) {
	r.Helper()
	got := make([]T, b.Len())
	must.OK(r, b.Read(r.ctx, r.q, got))
	same(r, got, want...)
}

func same[T comparable](r *rig, got []T, want ...T) {
	r.Helper()
	if len(got) != len(want) {
		r.Fatalf("got %d elements, want %d", len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			r.Fatalf("element %d of %d is %v, want %v", i, len(got), got[i], want[i])
		}
	}
}

// series returns n values that do not repeat soon.
func series[T uint8 | uint32](n int, seed uint32) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = T((uint32(i) + seed) * 2654435761 >> 7)
	}
	return s
}

// step is the kernel of that name.
func step(sum uint64, x uint32) uint64 { return sum*31 + uint64(x) }
