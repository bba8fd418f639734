package cuda_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

// testImage names the kernels that the fake runs. All but gate add to a sum, and no graph takes nested.
const testImage = `.version 7.0
.target sm_70
.address_size 64
.visible .entry gate(.param .u64 signal) { ret; }
.visible .entry step(.param .u64 sum, .param .u32 x) { ret; }
.visible .entry nested(.param .u64 sum, .param .u32 x) { ret; }
.visible .entry wide(.param .u64 sum, .param .align 4 .b8 x[2000]) { ret; }
`

// rig is the whole runtime on a fake driver.
type rig struct {
	*testing.T

	ctx     context.Context
	fake    *fake
	dev     *doorbell.Device
	program *doorbell.Program
}

func newRig(t *testing.T, opts ...doorbell.Option) *rig {
	before := runtime.GOMAXPROCS(4) // enough for a batcher and its helper
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	r := &rig{T: t, ctx: ctx, fake: newFake(t)}
	r.dev = must.Get(doorbell.Open("cuda", opts...))
	r.program = must.Get(r.dev.Load(ctx, []byte(testImage)))
	t.Cleanup(func() {
		defer runtime.GOMAXPROCS(before)
		defer cancel()
		must.OK(r, r.dev.Close())
		r.checkReleased()
	})
	return r
}

func (r *rig) checkReleased() {
	f := r.fake
	r.until("the context is destroyed", func() bool { time.Sleep(time.Millisecond); return f.count("cuCtxDestroy") > 0 })
	f.locked(func() {
		left := int(f.mapped)
		for _, g := range f.graphs {
			left += g.live
		}
		for _, stack := range f.contexts {
			left += len(stack)
		}
		if left != 0 {
			r.Error("memory, a graph or a current context was left behind")
		}
	})
}

// until repeats an attempt. Whether launches back up is for the scheduler to decide.
func (r *rig) until(what string, attempt func() bool) {
	r.Helper()
	for !attempt() {
		if r.ctx.Err() != nil || r.Failed() {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

// untilBusy returns once at most n streams have work.
func (r *rig) untilBusy(n int) {
	r.until("streams are idle", func() (ok bool) {
		idle := func(s *fakeStream) bool { return !s.busy() }
		r.fake.locked(func() { ok = len(slices.DeleteFunc(slices.Clone(r.fake.streams), idle)) <= n })
		return ok
	})
}

// checksum is a queue, and a sum that depends on all its launches and their order.
type checksum struct {
	*rig

	q    *doorbell.Queue
	sum  *doorbell.Buffer[uint64]
	want uint64
	rng  *rand.Rand
}

func (r *rig) checksum() *checksum {
	t := &checksum{rig: r, q: must.Get(r.dev.NewQueue()), sum: must.Get(doorbell.Alloc[uint64](r.dev, 1))}
	t.rng = rand.New(rand.NewPCG(1, 2))
	must.OK(r, t.sum.Write(r.ctx, t.q, []uint64{0}))
	return t
}

func (t *checksum) add(name string, launches int) {
	k := must.Get(t.program.Kernel(name))
	for range launches {
		x, groups, size := t.rng.Uint32(), 1+t.rng.IntN(9), 1+t.rng.IntN(99)
		arg := any(x)
		if name == "wide" {
			arg = [500]uint32{x}
		}
		must.OK(t, t.q.Launch(t.ctx, k, doorbell.Cover(groups*size, size), t.sum, arg))
		t.want = t.want*31 + uint64(x) + uint64(groups*size)
	}
}

func (t *checksum) block() (open func()) {
	s := must.Get(t.dev.NewSignal(0))
	must.OK(t, t.q.Launch(t.ctx, must.Get(t.program.Kernel("gate")), doorbell.Cover(1, 1), s))
	open = func() { s.Store(1) }
	t.Cleanup(open)
	return open
}

// addUntil makes bursts until the fake has counted one more of something.
func (t *checksum) addUntil(counted string) {
	t.Helper()
	before := t.fake.count(counted)
	t.until("there is a "+counted, func() bool {
		t.add("step", 700)
		t.check()
		return t.fake.count(counted) > before
	})
}

func (t *checksum) check() {
	t.Helper()
	got := []uint64{0}
	if must.OK(t, t.sum.Read(t.ctx, t.q, got)); got[0] != t.want {
		t.Fatalf("the sum is %#x, want %#x", got[0], t.want)
	}
}

func TestOldDriverIsRefused(t *testing.T) {
	newFake(t).version = 11080
	_, err := doorbell.Open("cuda")
	must.Fail(t, err, doorbell.ErrUnsupported, "CUDA 11.8", "CUDA 12.0 (release 525)")
}

func TestLaunchOnIdleQueueGoesStraightToDriver(t *testing.T) {
	s := newRig(t).checksum()
	for i := range 50 {
		if s.add("step", 1); s.fake.count("cuLaunchKernel") != i+1 {
			t.Fatalf("launch %d was left for later", i+1)
		}
		must.OK(s, s.q.Sync(s.ctx))
	}
	s.check()
}

func TestBurstsGoThroughChainsInOrder(t *testing.T) {
	s := newRig(t).checksum()
	s.addUntil("chain of 64")
	for range 200 {
		s.add([]string{"step", "step", "step", "wide"}[s.rng.IntN(4)], s.rng.IntN(40))
		if s.rng.IntN(4) == 0 {
			must.Get(s.q.Record())
		}
	}
	s.check()
}

func TestWithoutBatchingEachLaunchIsACall(t *testing.T) {
	s := newRig(t, doorbell.WithBatching(false)).checksum()
	s.add("step", 1000)
	s.check()
	if launches, graphs := s.fake.count("cuLaunchKernel"), s.fake.count("cuGraphCreate"); launches != 1000 || graphs != 0 {
		t.Errorf("%d launches and %d graphs", launches, graphs)
	}
}

func TestKernelThatNoGraphTakesGoesThePlainWay(t *testing.T) {
	s := newRig(t).checksum()
	s.until("a node refuses it", func() bool {
		for range 10 {
			s.add("step", 30)
			s.add("nested", 1)
		}
		s.check()
		return s.fake.count("refused node") > 0
	})
	refusals := s.fake.count("refused node")
	s.add("nested", 700)
	s.addUntil("cuGraphLaunch")
	if s.fake.count("refused node") != refusals {
		t.Error("it was tried again")
	}
}

func TestGraphsThatTheDriverRefusesAreDoneWithout(t *testing.T) {
	s := newRig(t).checksum()
	s.fake.locked(func() { s.fake.refused["cuGraphLaunch"] = outOfMemory })
	s.addUntil("cuGraphLaunch")

	s.fake.locked(func() { s.fake.refused["cuGraphInstantiateWithFlags"] = outOfMemory })
	s.reload()
	s.add("step", 1500)
	s.check()
}

// reload closes the program, and loads it again once the driver has unloaded it.
func (r *rig) reload() {
	before := r.fake.count("cuModuleUnload")
	must.OK(r, errors.Join(r.program.Close(), r.dev.Sync(r.ctx)))
	r.until("the module is unloaded", func() bool {
		r.program = must.Get(r.dev.Load(r.ctx, []byte(testImage)))
		return r.fake.count("cuModuleUnload") > before
	})
}

func TestChainsLetGoOfClosedPrograms(t *testing.T) {
	s := newRig(t).checksum()
	for range 3 {
		s.addUntil("cuGraphLaunch")
		s.reload()
	}
}

func TestEventEndsThoughLaterKernelOfBurstSpins(t *testing.T) {
	s := newRig(t).checksum()
	s.block()()
	s.until("a chain is launched", func() bool {
		s.add("step", 200)
		earlier := must.Get(s.q.Record())
		open := s.block()
		s.add("step", 200)
		must.OK(s, earlier.Sync(s.ctx))
		open()
		s.check()
		return s.fake.count("cuGraphLaunch") > 10
	})
}

func TestChainsAreNeitherSharedNorMadeWhileKernelsRun(t *testing.T) {
	r := newRig(t)
	made := r.fake.count("cuGraphCreate")
	var checksums []*checksum
	for range 24 {
		checksums = append(checksums, r.checksum())
	}
	r.until("queues run short of chains, and get more", func() bool {
		var opens []func()
		for _, s := range checksums {
			opens = append(opens, s.block())
			s.add("step", 300)
		}
		for i, s := range checksums {
			opens[i]()
			s.check()
		}
		must.Get(r.dev.Load(r.ctx, []byte(testImage))) // waits until the context is idle
		return r.fake.count("cuGraphCreate") > made
	})
}

func TestFaultInBurstReachesEveryWaiter(t *testing.T) {
	s := newRig(t).checksum()
	s.addUntil("cuGraphLaunch")
	other, before := must.Get(s.dev.NewQueue()), must.Get(s.q.Record())
	open := s.block()
	s.add("step", 200)
	must.OK(s, s.q.Launch(s.ctx, must.Get(s.program.Kernel("step")), doorbell.Cover(1, 1), nil, uint32(0)))
	s.add("step", 1000)
	after := must.Get(s.q.Record())
	must.OK(s, other.Wait(after))
	open()
	for _, wait := range []func(context.Context) error{after.Sync, other.Sync, s.q.Sync, s.dev.Sync} {
		must.Fail(t, wait(s.ctx), doorbell.ErrFault)
	}
	must.OK(s, before.Sync(s.ctx))
}

func TestDeviceMemoryGoesBackWhileKernelRuns(t *testing.T) {
	s := newRig(t).checksum()
	s.block()
	for _, size := range []int{40 << 20, 50 << 20, 60 << 20} {
		b := must.Get(doorbell.Alloc[byte](s.dev, size))
		_, err := doorbell.Alloc[byte](s.dev, size)
		must.Fail(t, err, doorbell.ErrOutOfMemory)
		must.OK(s, b.Close())
	}
	created := s.fake.count("cuMemCreate")
	if must.Get(doorbell.Alloc[byte](s.dev, 60<<20)); s.fake.count("cuMemCreate") != created {
		t.Error("pooled memory was not reused")
	}
}

func TestContextOutlivesItsDeviceWhileAnotherRunsAKernel(t *testing.T) {
	r := newRig(t)
	other := must.Get(doorbell.Open("cuda"))
	work := r.checksum()
	work.check()
	var before, after uint64
	r.fake.locked(func() { before = r.fake.mapped })
	must.Get(doorbell.Alloc[byte](other, 8<<20))
	open := work.block()

	must.OK(r, other.Close())
	if r.fake.locked(func() { after = r.fake.mapped }); after != before {
		t.Errorf("%d bytes are mapped, and %d were before the closed device took any", after, before)
	}
	work.add("step", 100)
	open()
	work.check()
	r.until("the context is destroyed", func() bool { runtime.Gosched(); return r.fake.count("cuCtxDestroy") == 1 })
}

func TestDevicesBesideEndlessKernelLeaveNothingBehind(t *testing.T) {
	r := newRig(t)
	r.checksum().block()
	held := func() (n int) {
		f := r.fake
		f.locked(func() {
			n = len(f.mappings) + f.calls["cuModuleLoadDataEx"] - f.calls["cuModuleUnload"] +
				f.calls["cuEventCreate"] - f.calls["cuEventDestroy"]
		})
		return n
	}
	before := held()
	for range 5 {
		other := &rig{T: t, ctx: r.ctx, fake: r.fake, dev: must.Get(doorbell.Open("cuda"))}
		other.program = must.Get(other.dev.Load(r.ctx, []byte(testImage)))
		s := other.checksum()
		s.add("step", 100)
		s.check()
		must.OK(r, other.dev.Close())
	}
	if contexts, more := r.fake.count("cuCtxCreate"), held()-before; contexts != 2 || more != 0 {
		t.Errorf("there are %d contexts, and %d more allocations, modules and events", contexts, more)
	}
}

func TestSlicesAreStagedBothWays(t *testing.T) {
	s := newRig(t).checksum()
	for _, size := range []int{1, 70_000, 4<<20 + 1, 31<<20 + 3} {
		b, want, got := must.Get(doorbell.Alloc[byte](s.dev, size)), make([]byte, size), make([]byte, size)
		must.Get(rand.NewChaCha8([32]byte{byte(size)}).Read(want))
		must.OK(s, errors.Join(s.q.Sync(s.ctx), b.Write(s.ctx, s.q, want), b.Read(s.ctx, s.q, got), b.Close()))
		if !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back changed", size)
		}
	}
}
