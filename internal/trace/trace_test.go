package trace_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
	"github.com/doorbell/doorbell/internal/test/testrig"
	"github.com/doorbell/doorbell/internal/trace/tracetest"
)

var launches = flag.Int("launches", 50_000, "how many launches the tests of memory make")

var one = doorbell.Cover(1, 1)

// rig is a device that writes a trace, with the conformance suite's kernels and a queue.
type rig struct {
	testing.TB

	ctx     context.Context
	path    string
	dev     *doorbell.Device
	program *doorbell.Program
	q       *doorbell.Queue
}

func onEachDevice(t *testing.T, test func(t *testing.T, device string)) {
	for _, device := range []string{"soft", "cuda", "amdgpu"} {
		t.Run(device, func(t *testing.T) {
			testrig.SkipWithout(t, device)
			test(t, device)
		})
	}
}

func onEach(t *testing.T, test func(*rig)) {
	onEachDevice(t, func(t *testing.T, device string) { test(newRig(t, device, tracetest.Path(t))) })
}

func newRig(tb testing.TB, device, path string, opts ...doorbell.Option) *rig {
	tb.Helper()
	r := &rig{TB: tb, ctx: tb.Context(), path: path}
	r.dev = must.Get(doorbell.Open(device, append(opts, doorbell.WithTrace(path))...))
	tb.Cleanup(func() { must.OK(r, r.dev.Close()) })
	r.program = must.Get(r.dev.Load(r.ctx, must.Get(os.ReadFile("../test/conformance/testdata/kernels.bundle"))))
	r.q = must.Get(r.dev.NewQueue())
	return r
}

func (r *rig) run(q *doorbell.Queue, name string, args ...any) {
	r.Helper()
	must.OK(r, q.Launch(r.ctx, must.Get(r.program.Kernel(name)), one, args...))
}

// block holds up a queue with a kernel until open is called.
func (r *rig) block(q *doorbell.Queue) (open func()) {
	s := must.Get(r.dev.NewSignal(0))
	r.run(q, "gate", s)
	return func() { s.Store(1) }
}

// read needs no Close before it.
func (r *rig) read() tracetest.Timeline {
	r.Helper()
	return tracetest.Read(r, r.path)
}

// eventually reads the file until it has something, and calls nothing of the device.
func (r *rig) eventually(what string, holds func(tracetest.Timeline) bool) {
	r.Helper()
	for start := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		// A copy is kept only if no write came between two looks.
		text, snapshot := must.Get(os.ReadFile(r.path)), r.path+".copy"
		if must.OK(r, os.WriteFile(snapshot, text, 0o666)); slices.Equal(text, must.Get(os.ReadFile(r.path))) &&
			strings.HasSuffix(string(text), "\n]") && holds(tracetest.Read(r, snapshot)) {
			return
		}
		if time.Since(start) > 20*time.Second {
			r.Fatalf("gave up waiting until %s:\n%v", what, r.read())
		}
	}
}

func (r *rig) same(got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("(-want +got)\n%s\n%v", diff, r.read())
	}
}

// follows checks the arrows that end at a slice.
func (r *rig) follows(s *tracetest.Slice, sources ...*tracetest.Slice) {
	r.Helper()
	if len(s.After) != len(sources) {
		r.Fatalf("%v comes after %v, want %v", s, s.After, sources)
	}
	for _, source := range sources {
		if !slices.Contains(s.After, source) || source.End > s.End {
			r.Errorf("%v comes after %v, want %v", s, s.After, source)
		}
	}
}

func describe(t tracetest.Timeline) (lines []string) {
	for _, s := range t {
		lines = append(lines, fmt.Sprint(s.Category, " ", s.Name, " ", s.Args))
	}
	return lines
}

func onUsersQueues(s *tracetest.Slice) bool {
	return strings.HasPrefix(s.Track, "queue") && !strings.Contains(s.Track, "own")
}

func hostFunction(context.Context) error { return nil }

func TestEachCallIsASlice(t *testing.T) {
	onEach(t, func(r *rig) {
		a, b := must.Get(doorbell.Alloc[uint32](r.dev, 64)), must.Get(doorbell.Alloc[uint32](r.dev, 100))
		must.OK(r, a.Write(r.ctx, r.q, make([]uint32, 64)))
		must.OK(r, b.Fill(r.ctx, r.q, 7))
		grid := doorbell.Grid{Groups: doorbell.Dim{X: 1, Y: 1}, GroupSize: doorbell.Dim{X: 64}, SharedBytes: 512}
		must.OK(r, r.q.Launch(r.ctx, must.Get(r.program.Kernel("reverse_dynamic")), grid, a, uint32(64), uint32(0)))
		must.OK(r, r.q.Call(r.ctx, hostFunction))
		must.OK(r, b.Write(r.ctx, r.q, make([]uint32, 3)))
		must.OK(r, b.CopyFrom(r.ctx, r.q, a))
		must.OK(r, b.Read(r.ctx, r.q, make([]uint32, 100)))

		static := must.Get(r.program.Kernel("reverse_dynamic")).Info().SharedBytes
		r.same(describe(r.read().Where(onUsersQueues)), []string{
			"copy Write map[bytes:256]",
			"fill Fill map[bytes:400]",
			fmt.Sprintf("kernel reverse_dynamic map[groupSize:[64 1 1] groups:[1 1 1] sharedBytes:%d]", 512+static),
			"call github.com/doorbell/doorbell/internal/trace_test.hostFunction map[]",
			"copy Write map[bytes:12]",
			"copy CopyFrom map[bytes:256]",
			"copy Read map[bytes:400]",
		})
		if s := r.read().Where(func(s *tracetest.Slice) bool { return s.Unfinished }); len(s) > 0 {
			r.Errorf("unfinished: %v", s)
		}
	})
}

// The kernels measure their own time, and are all submitted long before they run.
func TestTimesAreTheDevices(t *testing.T) {
	onEach(t, func(r *rig) {
		const delay = 3 * time.Millisecond
		open := r.block(r.q)
		for i := range 3 {
			r.run(r.q, "delay", uint64(delay)*uint64(i+1))
		}
		r.eventually("the gate runs", func(t tracetest.Timeline) bool { return len(t.Named("kernel", "gate")) > 0 })
		time.Sleep(delay)
		began := time.Now()
		open()
		must.OK(r, r.q.Sync(r.ctx))
		took := time.Since(began)

		timeline := r.read()
		gate, delays := timeline.One(r, "kernel", "gate"), timeline.Named("kernel", "delay")
		for i, s := range delays {
			r.Logf("a kernel of %v shows as %v", delay*time.Duration(i+1), s.End-s.Start)
			if s.End-s.Start < delay*time.Duration(i+1)*99/100 || s.Start < gate.End {
				r.Errorf("%v, after %v", s, gate)
			}
		}
		if gate.End-gate.Start < delay || delays[2].End-gate.End > took+time.Millisecond {
			r.Errorf("the host measured %v:\n%v", took, timeline)
		}
		r.follows(timeline.One(r, "sync", "Queue.Sync"), delays[2])
	})
}

func TestIdleTimeIsNoPartOfASlice(t *testing.T) {
	onEach(t, func(r *rig) {
		const pause = 5 * time.Millisecond
		r.run(r.q, "bump")
		must.OK(r, r.q.Sync(r.ctx))
		time.Sleep(pause)
		r.run(r.q, "bump")
		must.OK(r, r.q.Sync(r.ctx))
		if s := r.read().Named("kernel", "bump"); s[1].Start-s[0].End < pause {
			r.Error(s)
		}
	})
}

func TestTimedEventsStillWork(t *testing.T) {
	onEach(t, func(r *rig) {
		start := must.Get(r.q.RecordTimed())
		r.run(r.q, "delay", uint64(time.Millisecond))
		end := must.Get(r.q.RecordTimed())
		must.OK(r, end.Sync(r.ctx))
		s, took := r.read().One(r, "kernel", "delay"), must.Get(end.Since(start))
		if took < time.Millisecond || took > time.Minute {
			r.Errorf("%v between the events around %v", took, s)
		}
	})
}

func TestArrows(t *testing.T) {
	onEach(t, func(r *rig) {
		other := newRig(r, "soft", r.path)
		word := must.Get(doorbell.Alloc[uint32](r.dev, 1))
		early, join, consumer := must.Get(r.dev.NewQueue()), must.Get(r.dev.NewQueue()), must.Get(r.dev.NewQueue())

		must.OK(r, word.Fill(r.ctx, early, 0))
		complete := must.Get(early.Record())
		must.OK(r, complete.Sync(r.ctx))
		open := r.block(r.q)
		release := make(chan struct{})
		must.OK(r, other.q.Call(r.ctx, func(context.Context) error { <-release; return nil }))

		// One event is complete, one of this device, and one of another that comes through a queue without work.
		must.OK(r, join.Wait(must.Get(other.q.Record())))
		must.OK(r, consumer.Wait(complete, must.Get(r.q.Record()), must.Get(join.Record())))
		r.run(consumer, "store", word, uint32(1))
		r.run(consumer, "bump")
		r.eventually("two queues wait", func(t tracetest.Timeline) bool {
			return len(t.Named("wait", "Wait").Where(func(s *tracetest.Slice) bool { return s.Unfinished })) == 2
		})
		open()
		close(release)
		must.OK(r, r.dev.Sync(r.ctx))

		timeline := r.read()
		fill, gate := timeline.One(r, "fill", "Fill"), timeline.One(r, "kernel", "gate")
		call, bump := timeline.One(r, "call", ""), timeline.One(r, "kernel", "bump")
		r.follows(timeline.One(r, "kernel", "store"), fill, gate, call)
		r.follows(bump)
		r.follows(timeline.One(r, "sync", "Event.Sync"), fill)
		r.follows(timeline.One(r, "sync", "Device.Sync"), fill, gate, call, bump)
		if call.Process == gate.Process || bump.Track == gate.Track {
			r.Errorf("devices or queues share a track:\n%v", timeline)
		}
	})
}

func TestWaitsThatOverlapOrGiveUp(t *testing.T) {
	onEach(t, func(r *rig) {
		open := r.block(r.q)
		ctx := testenv.Within(r, time.Millisecond)
		if err := must.Get(doorbell.Alloc[byte](r.dev, 8<<20)).Read(ctx, r.q, make([]byte, 8<<20)); err == nil {
			r.Fatal("Read did not wait")
		}
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() { _ = r.q.Sync(r.ctx) })
		}
		r.eventually("all wait", func(t tracetest.Timeline) bool { return len(t.Named("sync", "Queue.Sync")) == 3 })
		open()
		wg.Wait()

		timeline := r.read()
		for _, s := range timeline.Named("sync", "Queue.Sync") {
			r.follows(s, timeline.One(r, "kernel", "gate")) // the Read never ran
		}
		for _, s := range timeline.Named("sync", "Read") { // none if the time was up before it began
			r.same(s.Error, context.DeadlineExceeded.Error())
		}
		r.same(len(timeline.Named("copy", "Read")), 0)
	})
}

func TestWorkShowsThoughNobodyWaits(t *testing.T) {
	onEach(t, func(r *rig) {
		open := r.block(r.q)
		r.run(r.q, "bump")
		open()
		r.eventually("the kernel has ended", func(t tracetest.Timeline) bool {
			s := t.Named("kernel", "bump")
			return len(s) == 1 && !s[0].Unfinished
		})
	})
}

func TestFailedHostFunction(t *testing.T) {
	onEach(t, func(r *rig) {
		open := r.block(r.q)
		must.OK(r, r.q.Call(r.ctx, func(context.Context) error { return errors.New(`"no"` + "\n<luck>") }))
		r.run(r.q, "bump")
		if open(); r.q.Sync(r.ctx) == nil {
			r.Fatal("no error")
		}
		timeline := r.read()
		r.same(timeline.One(r, "call", "").Error, "host function: \"no\"\n<luck>")
		r.same(len(timeline.Named("kernel", "bump")), 0)
	})
}

func TestNative(t *testing.T) {
	onEach(t, func(r *rig) {
		err := r.q.Native(r.ctx, func(context.Context, doorbell.Handles) error { return nil })
		if errors.Is(err, doorbell.ErrUnsupported) {
			r.Skip(err)
		}
		must.OK(r, errors.Join(err, r.q.Sync(r.ctx)))
		timeline := r.read()
		r.follows(timeline.One(r, "sync", "Queue.Sync"), timeline.One(r, "native", "Native"))
	})
}

// Queues hand a turn round from several goroutines, with more work than a back end holds.
func TestBusyQueues(t *testing.T) {
	onEach(t, func(r *rig) {
		const queues, rounds, burst = 3, 20, 150
		var wg sync.WaitGroup
		turns := make([]chan *doorbell.Event, queues)
		for i := range turns {
			turns[i] = make(chan *doorbell.Event, 1)
		}
		turns[0] <- must.Get(r.q.Record())
		sum, step := must.Get(doorbell.AllocHost[uint64](r.dev, 1)), must.Get(r.program.Kernel("step"))
		sum.Host()[0] = 0
		for i := range turns {
			q := must.Get(r.dev.NewQueue(doorbell.WithBacklog(100 * (1 + 5*i))))
			wg.Go(func() {
				for range rounds {
					must.Do(q.Wait(<-turns[i]))
					for range burst {
						must.Do(q.Launch(r.ctx, step, one, sum, uint32(i)))
					}
					turns[(i+1)%queues] <- must.Get(q.Record())
				}
			})
		}
		wg.Wait()
		must.OK(r, r.dev.Sync(r.ctx))

		var want uint64
		steps := r.read().Named("kernel", "step")
		r.same(len(steps), queues*rounds*burst)
		for i, s := range steps {
			if want = want*31 + uint64(i/burst%queues); i > 0 && i%burst == 0 {
				r.follows(s, steps[i-1])
			} else {
				r.follows(s)
			}
		}
		r.same(sum.Host()[0], want)
	})
}

func TestTracksAreNumberedAsInReports(t *testing.T) {
	reports := filepath.Join(t.TempDir(), "reports.jsonl")
	t.Setenv("DOORBELL_REPORT", reports)
	r := newRig(t, "soft", tracetest.Path(t), doorbell.WithCheck("queue-race"))
	word, second := must.Get(doorbell.Alloc[uint32](r.dev, 1)), must.Get(r.dev.NewQueue())
	r.run(r.q, "store", word, uint32(1))
	must.OK(r, second.Wait(must.Get(r.q.Record())))
	r.run(second, "store", word, uint32(2))
	must.OK(r, r.dev.Sync(r.ctx))
	if text, _ := os.ReadFile(reports); len(text) > 0 {
		t.Fatalf("a false report: %s", text)
	}
	r.run(r.q, "store", word, uint32(3))
	r.run(second, "store", word, uint32(4))
	must.OK(r, r.dev.Sync(r.ctx))
	for _, s := range r.read().Named("kernel", "store") {
		if text := string(must.Get(os.ReadFile(reports))); !strings.Contains(text, strings.Replace(s.Track, " ", `":`, 1)) {
			t.Errorf("no %s in %s", s.Track, text)
		}
	}
}
