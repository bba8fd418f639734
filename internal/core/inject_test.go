package core

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/backend/amdgpu"
	"github.com/doorbell/doorbell/internal/core/args"
	"github.com/doorbell/doorbell/internal/core/staging"
	"github.com/doorbell/doorbell/internal/emu/cpu/cpudev"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// trial is one run of a scenario on a device whose calls can fail. A scenario checks its results, and ends at the first
// error by panicking with it.
type trial struct {
	*testing.T
	*injector

	ctx     context.Context
	dev     *Device
	program *Program
	q       *Queue

	made    []io.Closer
	waiters sync.WaitGroup
	errs    chan error
}

var (
	stressImage = sync.OnceValue(func() []byte { return must.Get(os.ReadFile("../test/stress/testdata/kernels.bundle")) })
	printImage  = sync.OnceValue(func() []byte { return must.Get(os.ReadFile("../test/stress/testdata/print.bundle")) })
)

var scenarios = map[string]func(*trial){
	"load": func(t *trial) {
		must.Do(t.dev.Err())
		must.Do(t.dev.Fits(stressImage()))
		p := keep(t, must.Get(t.dev.Load(t.ctx, stressImage())))
		t.holds(must.Get(Global[uint32](p, "factor")), 31)
		farewell := t.upload(0)
		must.Do(Write(t.ctx, t.q, must.Get(Global[uint64](p, "farewell")), []uint64{farewell.Addr()}))
		must.Do(p.Close())
		must.Do(t.dev.Sync(t.ctx))
		t.holds(farewell, 1)
	},
	"load what prints": func(t *trial) {
		p := keep(t, must.Get(t.dev.Load(t.ctx, printImage())))
		if !t.dev.output.active.Load() {
			t.Error("the program has nothing to print to")
		}
		must.Do(t.q.Launch(t.ctx, must.Get(p.Kernel("greet")), oneItem, nil, int32(0)))
	},
	"copy": func(t *trial) {
		b, host := t.upload(1, 2, 3, 4), make([]uint32, 4)
		must.Do(Copy(t.ctx, t.q, b.Slice(1, 4), b.Slice(0, 3)))
		must.Do(Fill(t.ctx, t.q, b.Slice(0, 1), uint32(9)))
		pinned := keep(t, must.Get(Pin(t.dev, host)))
		must.Do(Copy(t.ctx, t.q, pinned, b))
		t.holds(pinned, 9, 1, 2, 3)
	},
	"fill with a large element": func(t *trial) {
		b, got := keep(t, must.Get(Alloc[[100]uint32](t.dev, backend.HostMemory, 3))), make([][100]uint32, 3)
		must.Do(Fill(t.ctx, t.q, b, [100]uint32{99: 7}))
		if must.Do(Read(t.ctx, t.q, b, got)); got[2][99] != 7 {
			t.Error("the last element was not filled")
		}
	},
	"large transfers": func(t *trial) { t.holds(t.upload(largeData()...), largeData()...) },
	"events": func(t *trial) {
		runs, other := t.upload(0), keep(t, newQueue(t.dev))
		start := must.Get(t.q.Record(true))
		t.launch(t.q, "count", runs)
		must.Do(other.Wait(must.Get(t.q.Record(false))))
		t.launch(other, "count", runs)
		end := must.Get(other.Record(true))
		must.Do(t.q.Wait(end))
		t.holds(runs, 2)
		must.Get(end.Since(start))
	},
	"waiters": func(t *trial) {
		runs, open, s := t.upload(0), make([]uint32, 1), keep(t, must.Get(t.dev.NewSignal(0)))
		narrow, started := keep(t, must.Get(t.dev.NewQueue(2))), make(chan struct{})
		t.launch(t.q, "gate", runs, keep(t, must.Get(Pin(t.dev, open))))
		func() {
			defer atomic.StoreUint32(&open[0], 1)
			defer close(started)
			first := must.Get(t.q.Record(false))
			must.Do(t.q.Call(t.ctx, func(context.Context) error { <-started; return nil }))
			t.launch(t.q, "set_signal", runs, s, int64(1))
			must.Do(narrow.Wait(first, must.Get(t.q.Record(false))))
			last := must.Get(narrow.Record(false))
			t.wait(func() error { return s.Sync(t.ctx, int(hsa.Equal), 1) })
			t.wait(func() error { return first.Sync(t.ctx) })
			t.wait(func() error { return t.dev.Sync(t.ctx) })
			for range 2 {
				t.wait(func() error { return last.Sync(t.ctx) })
				t.wait(func() error { t.launch(narrow, "count", runs); return nil })
			}
		}()
		t.waiters.Wait()
		if must.Do(narrow.Sync(t.ctx)); len(t.errs) == 0 {
			t.holds(runs, 4)
		}
	},
}

var largeData = sync.OnceValue(func() []uint32 {
	data := make([]uint32, staging.MaxBlock/4+1)
	for i := range data {
		data[i] = uint32(i)
	}
	return data
})

func keep[T io.Closer](t *trial, object T) T {
	t.made = append(t.made, object)
	return object
}

func (t *trial) launch(q *Queue, name string, values ...any) {
	must.Do(q.Launch(t.ctx, must.Get(t.program.Kernel(name)), oneItem, nil, values...))
}

func (t *trial) upload(values ...uint32) *Buffer {
	b := keep(t, alloc[uint32](t.dev, len(values)))
	must.Do(Write(t.ctx, t.q, b, values))
	return b
}

func (t *trial) holds(b *Buffer, want ...uint32) {
	got := make([]uint32, len(want))
	if must.Do(Read(t.ctx, t.q, b, got)); !slices.Equal(got, want) {
		t.Errorf("no call failed, and a buffer begins with %v, not %v", got[:min(4, len(got))], want[:min(4, len(got))])
	}
}

// wait runs f on a goroutine, and keeps its error.
func (t *trial) wait(f func() error) { t.waiters.Go(func() { t.catch(func() { must.Do(f()) }) }) }

func (t *trial) catch(f func()) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case runtime.Error:
			panic(r)
		default:
			t.errs <- r.(error)
		}
	}()
	f()
}

// play runs a scenario on a new queue, closes what it made, and returns the errors that anyone got.
func (t *trial) play(scenario func(*trial)) (errs []error, queueErr error) {
	t.errs, t.made = make(chan error, 100), nil
	t.catch(func() {
		t.q = keep(t, newQueue(t.dev))
		defer func() { queueErr = t.q.Err() }()
		scenario(t)
	})
	t.waiters.Wait()
	for _, object := range t.made {
		must.Do(object.Close())
	}
	t.catch(func() { must.Do(t.dev.Sync(t.ctx)) })
	t.settle()
	close(t.errs)
	for err := range t.errs {
		errs = append(errs, err)
	}
	return errs, queueErr
}

// settle waits for whoever found that a queue had ended, and is still releasing it.
func (t *trial) settle() {
	for _, q := range t.dev.allQueues() {
		q.poll()
	}
	for t.dev.deferredWork.wait(); t.dev.backendRefs.inUse(); {
		runtime.Gosched()
	}
}

// mayBeMadeUpFor lists the calls whose failure need not show, if the results are right: an allocation is tried again
// or done without, and so is a queue for large transfers. A queue may be found to have failed when it has finished.
var mayBeMadeUpFor = []string{
	"Alloc", "hsa.Allocate", "hsa.AllowAccess", "NewQueue", "hsa.NewQueue", "Progress", "Err",
}

// leavesQueuesAlone lists the calls after whose refusal all is usable.
var leavesQueuesAlone = []string{"Load", "Alloc", "Pin", "NewQueue", "Global"}

// runTrial fails the nth call of one name during a scenario. It returns the calls made, and whether that one was.
//
//nolint:thelper // it is the test itself, and t is its trial
func runTrial(tt *testing.T, scenario func(*trial), mapped bool, in *injector) (calls map[string]int, fired bool) {
	ctx := testenv.Within(tt, testTimeout)
	in.calls, in.live = map[string]int{}, map[string]int{}
	config := soft.Config{Config: device.Config{Engine: "interp"}}
	rt := &faultyRuntime{Runtime: must.Get(soft.New(cpudev.Opener(nil), config)), injector: in, mapped: mapped}
	t := &trial{T: tt, injector: in, ctx: ctx}
	t.dev = newDevice(faultyDevice{must.Get(amdgpu.Open(rt, 0)), in}, "faulty", "0", Options{})
	defer func() {
		if must.Do(t.dev.Close()); t.Failed() {
			t.Fatalf("that was with call %d of %s failing (loses the device: %v)", in.nth, in.call, in.fatal)
		}
	}()
	t.program = must.Get(t.dev.Load(ctx, stressImage()))

	in.arm()
	errs, queueErr := t.play(scenario)
	calls, fired = in.disarm()
	for _, err := range errs {
		if !errors.Is(err, errInjected) || in.fatal != errors.Is(err, backend.ErrDeviceLost) {
			t.Errorf("got %v", err)
		}
	}
	if fired && len(errs) == 0 && !slices.Contains(mayBeMadeUpFor, in.call) {
		t.Error("nobody got the error")
	}
	if fired && in.fatal {
		if err := t.dev.Err(); !errors.Is(err, backend.ErrDeviceLost) {
			t.Errorf("the device says %v", err)
		}
	} else {
		if queueErr != nil && slices.Contains(leavesQueuesAlone, in.call) {
			t.Errorf("the queue has failed: %v", queueErr)
		}
		if errs, _ := t.play(scenario); len(errs) > 0 {
			t.Errorf("a second time, with no failure: %v", errs)
		}
		t.checkPools()
	}
	t.checkReleased()
	return calls, fired
}

// checkPools takes from the back end as many signals and argument blocks as it has made. It must need no more.
func (t *trial) checkPools() {
	signals, blocks := t.count("hsa.signal"), t.count("hsa.kernarg")
	launch := backend.Launch{Kernel: must.Get(t.program.Kernel("count")).be, Groups: [3]uint32{1, 1, 1}}
	runs := alloc[uint32](t.dev, 1)
	defer runs.Close()
	launch.GroupSize, launch.Args = launch.Groups, args.Bytes([]uint64{runs.Addr()})
	for i := range blocks {
		q := must.Get(t.dev.be.NewQueue())
		defer q.Close()
		must.Do(q.Launch(&launch))
		for at := 1; i == 0 && at <= signals; at++ {
			must.Do(q.Marker(position(at), false))
		}
	}
	if t.count("hsa.signal") > signals || t.count("hsa.kernarg") > blocks {
		t.Error("a signal or an argument block did not go back to its pool")
	}
}

// checkReleased closes the program. Then all that is left must be in the device's pools.
func (t *trial) checkReleased() {
	must.Do(t.program.Close())
	_ = t.dev.Sync(t.ctx) // a lost device says so again
	t.settle()
	memory, queues := len(t.dev.bulk.workers)+t.dev.staging.Spare(), 0
	for _, w := range t.dev.bulk.workers {
		if w.queue.failed() == nil {
			queues++
		}
	}
	for kind, want := range map[string]int{
		"memory": memory, "hsa.memory": memory, "queue": queues, "hsa.queue": queues, "program": 0, "hsa.executable": 0,
	} {
		if got := t.count(kind); got != want {
			t.Errorf("%d objects of kind %s are left, want %d", got, kind, want)
		}
	}
	if t.count("hsa.copy queue") > queues {
		t.Error("a copy queue is left")
	}
}

var stride = flag.Int("stride", 11, "TestEachCallFailsInTurn tries one in this many calls; 1 tries all")

func TestEachCallFailsInTurn(t *testing.T) {
	candidates, failures := 0, 0
	for _, name := range slices.Sorted(maps.Keys(scenarios)) {
		for _, mapped := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", mapped ", mapped), func(t *testing.T) {
				calls, _ := runTrial(t, scenarios[name], mapped, &injector{fatal: true})
				for _, call := range slices.Sorted(maps.Keys(calls)) {
					for i := range 2 * calls[call] {
						if candidates++; candidates%*stride != 0 {
							continue
						}
						in := &injector{call: call, nth: 1 + i/2, fatal: i%2 == 1}
						if _, fired := runTrial(t, scenarios[name], mapped, in); fired {
							failures++ // timing decides how many there are of some calls
						}
					}
				}
			})
		}
	}
	t.Logf("%d calls failed", failures)
}

func TestFailuresThatWereOnceMishandled(t *testing.T) {
	for _, c := range []struct {
		why, scenario, call string
		nth                 int
	}{
		{"the queue outlives a transfer that could not begin", "large transfers", "NewQueue", 2},
		{"a failed copier is replaced", "large transfers", "Marker", 3},
		{"only a missing global means that nothing prints", "load what prints", "Global", 1},
		{"only a missing symbol is not found", "load what prints", "hsa.Symbol", 2},
	} {
		t.Run(c.why, func(t *testing.T) {
			if _, fired := runTrial(t, scenarios[c.scenario], false, &injector{call: c.call, nth: c.nth}); !fired {
				t.Error("the scenario makes no such call")
			}
		})
	}
}
