package amdgpu

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/emu/cpu/cpudev"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

//go:generate -command cc clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib -nostdlibinc -fno-ident -O2 -Wl,-s
//go:generate cc -fvisibility=protected -mcode-object-version=4 testdata/kernels.c -o testdata/v4.co
//go:generate cc -fvisibility=protected -mcode-object-version=6 -DHIDDEN_SIZES testdata/kernels.c -o testdata/v6.co
//go:generate chmod -x testdata/v4.co testdata/v6.co

var (
	//go:embed testdata/v4.co
	imageV4 []byte
	//go:embed testdata/v6.co
	imageV6 []byte
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a software device with the test kernels loaded. Its methods end the test on any error.
type rig struct {
	testing.TB
	*device
	ctx     context.Context // bounds every wait of the test
	program backend.Program
}

func newRig(tb testing.TB, image []byte) *rig {
	tb.Helper()
	d := must.Get(Open(must.Get(soft.New(cpudev.Opener(nil), soft.Config{})), 0))
	tb.Cleanup(func() { must.OK(tb, d.Close()) })
	ctx := testenv.Within(tb, time.Minute)
	return &rig{TB: tb, device: d.(*device), ctx: ctx, program: must.Get(d.Load(ctx, image))}
}

func (r *rig) alloc(size uint64) uint64 {
	m := must.Get(r.Alloc(backend.HostMemory, size))
	clear(m.Host)
	return m.Addr
}

func (r *rig) launch(name string, args ...uint64) *backend.Launch {
	kernels := r.program.EntryPoints().Kernels
	k := kernels[slices.IndexFunc(kernels, func(k backend.Kernel) bool { return k.Info().Name == name })]
	encoded := must.Get(binary.Append(nil, binary.LittleEndian, args))
	return &backend.Launch{Kernel: k, Groups: [3]uint32{1, 1, 1}, GroupSize: [3]uint32{1, 1, 1}, Args: encoded}
}

// block makes a queue spin until the returned function is called.
func (r *rig) block(q *testQueue) (open func()) {
	gate := must.Get(r.runtime.NewSignal(1))
	must.OK(r, q.Launch(r.launch("spin", uint64(gate.Handle())+8)))
	return func() { gate.Store(0) }
}

type testQueue struct {
	*queue
	rig  *rig
	last backend.Position
}

func (r *rig) queue() *testQueue { return &testQueue{queue: must.Get(r.NewQueue()).(*queue), rig: r} }

func (q *testQueue) marker(timed bool) backend.Position {
	q.last += 3
	must.OK(q.rig, q.Marker(q.last, timed))
	return q.last
}

func (q *testQueue) reach(at backend.Position) {
	q.Await(q.rig.ctx, at)
	if got, err := q.Progress(); got < at || err != nil {
		q.rig.Helper()
		q.rig.Fatalf("waited for %d and reached %d: %v", at, got, err)
	}
}

func (q *testQueue) sync() { q.reach(q.marker(false)) }

// stuck fails if the queue drains within a time that is ample for unblocked work.
func (q *testQueue) stuck() {
	q.Await(testenv.Within(q.rig, 10*time.Millisecond), q.marker(false))
	if got, err := q.Progress(); got == q.last || err != nil {
		q.rig.Helper()
		q.rig.Fatalf("a queue that should be blocked reached %d: %v", got, err)
	}
}

// throttle adds a marker to the queue and leaves it at most half full, as the core does.
func (q *testQueue) throttle() {
	behind := 3 * backend.Position(q.Capacity()/backend.MarkerInterval/2)
	if at := q.marker(false); at > behind {
		q.reach(at - behind)
	}
}

func TestRefusedCopiesDoNotFillTheRing(t *testing.T) {
	r := newRig(t, imageV6)
	q := r.queue()
	open := r.block(q)
	for range 10 {
		must.Fail(t, q.Copy(8, 16, 1), backend.ErrInvalidArgument)
	}
	if packets := q.ring.ABI().WriteIndex.Load(); packets > 2 {
		t.Errorf("the ring has %d packets", packets)
	}
	open()
	q.sync()
}

func TestHiddenArguments(t *testing.T) {
	for version, c := range map[string]struct {
		image []byte
		want  [8]uint32
	}{
		"v4": {imageV4, [8]uint32{5, 3, 1}},
		"v6": {imageV6, [8]uint32{5, 3, 1, 4, 2, 1, 2, 0}},
	} {
		r := newRig(t, c.image)
		q, out := r.queue(), r.alloc(32)
		l := r.launch("geometry", out)
		l.Groups, l.GroupSize = [3]uint32{4, 2, 1}, [3]uint32{5, 3, 1}

		// The launch finds memory that an earlier one has used.
		block := must.Get(r.newArgBlock(1))
		for i := range block.size {
			*mem.At[byte](block.addr + i) = 0xff
		}
		block.release()

		must.OK(r, q.Launch(l))
		if q.sync(); *mem.At[[8]uint32](out) != c.want {
			t.Errorf("%s: got %v, want %v", version, *mem.At[[8]uint32](out), c.want)
		}
	}
}

func TestConstructorsAndDestructors(t *testing.T) {
	r := newRig(t, imageV6)
	q, out := r.queue(), r.alloc(8)
	farewell := must.Get(r.program.Global("farewell"))
	binary.LittleEndian.PutUint64(farewell.Host, out)
	for _, l := range slices.Concat(r.program.EntryPoints().Constructors, r.program.EntryPoints().Destructors) {
		must.OK(r, q.Launch(&l))
	}
	if q.sync(); *mem.At[int64](out) != 11 {
		t.Errorf("the destructor reported %d", *mem.At[int64](out))
	}
	if n := len(r.program.EntryPoints().Kernels); n != 4 {
		t.Errorf("users see %d kernels, want 4", n)
	}
	_, err := r.program.Global("empty.kd") // a kernel is no global
	must.Fail(t, err, backend.ErrNotFound)
}

// Every pair of commands must keep its order, whichever of the ring and the copy queue each goes to.
func TestEverySequenceOfCommandsKeepsOrder(t *testing.T) {
	const kinds, length = 5, 4
	r := newRig(t, imageV6)
	q, other := r.queue(), r.queue()
	a, b := r.alloc(8), r.alloc(8)
	for sequence := range kinds * kinds * kinds * kinds {
		wantA, wantB := *mem.At[uint64](a), *mem.At[uint64](b)
		open := r.block(q)
		for step := range uint64(length) {
			switch sequence % kinds {
			case 0:
				must.OK(r, q.Launch(r.launch("fold", a, step)))
				wantA = wantA*31 + step
			case 1:
				must.OK(r, q.Copy(b, a, 8))
				wantB = wantA
			case 2:
				must.OK(r, q.Fill(a, []byte{byte(step), 1}, 4))
				wantA = (step | 0x100) * 0x0001_0001_0001_0001
			case 3:
				q.marker(false)
			case 4:
				must.OK(r, other.Wait(q.queue, q.marker(false)))
				must.OK(r, other.Launch(r.launch("fold", b, step)))
				must.OK(r, q.Wait(other.queue, other.marker(false)))
				wantB = wantB*31 + step
			}
			sequence /= kinds
		}
		open()
		q.sync()
		if gotA, gotB := *mem.At[uint64](a), *mem.At[uint64](b); gotA != wantA || gotB != wantB {
			t.Fatalf("got %#x and %#x, want %#x and %#x", gotA, gotB, wantA, wantB)
		}
	}
}

func TestFullQueueDoesNotBlock(t *testing.T) {
	r := newRig(t, imageV6)
	q, a := r.queue(), r.alloc(8)
	open := r.block(q)
	q.marker(false)
	for range q.Capacity()/2 - 2 { // the alternation that takes the most packets
		must.OK(r, q.Fill(a, []byte{0}, 8))
		must.OK(r, q.Launch(r.launch("fold", a, 9)))
	}
	q.stuck()
	open()
	q.reach(q.last)
}

func TestBurstRingsTheDoorbellOnce(t *testing.T) {
	r := newRig(t, imageV6)
	q, a := r.queue(), r.alloc(8)
	doorbell := mem.At[atomic.Int64](uint64(q.ring.ABI().Doorbell) + 8)
	rungFor := func(packets int64) {
		t.Helper()
		if got := doorbell.Load() + 1; got != packets {
			t.Fatalf("the doorbell has rung for %d packets, want %d", got, packets)
		}
	}
	must.OK(r, q.Launch(r.launch("fold", a, 9)))
	q.StartBatch()
	for range 50 {
		must.OK(r, q.Launch(r.launch("fold", a, 9)))
	}
	end := q.marker(false)
	rungFor(1)
	q.Flush()
	rungFor(52)
	q.reach(end)
	q.sync()
	rungFor(53)
}

func TestBusyQueueRecycles(t *testing.T) {
	r := newRig(t, imageV6)
	q, sum := r.queue(), r.alloc(8)
	l := r.launch("fold", sum, 0)
	var term, want uint64
	burst := func() {
		for range backend.MarkerInterval - 1 {
			term++
			want = want*31 + term
			binary.LittleEndian.PutUint64(l.Args[8:], term)
			must.OK(r, q.Launch(l))
		}
		q.throttle()
	}
	burst()
	q.sync() // the kernel has been compiled
	if allocations := testing.AllocsPerRun(300, burst); allocations > 0 {
		t.Errorf("a burst of launches allocates %v times", allocations)
	}
	if q.sync(); *mem.At[uint64](sum) != want {
		t.Errorf("the sum is %#x, want %#x", *mem.At[uint64](sum), want)
	}
	if signals, blocks := len(r.signals.items), len(r.argBlocks[minArgsBits].items); signals > 8 || blocks > 4 {
		t.Errorf("%d launches took %d signals and %d argument blocks", term, signals, blocks)
	}
}

func TestWaitOutlivesTheOtherQueue(t *testing.T) {
	r := newRig(t, imageV6)
	waiter, other, busy := r.queue(), r.queue(), r.queue()
	openWaiter, openOther := r.block(waiter), r.block(other)
	must.OK(r, waiter.Wait(other.queue, other.marker(false)))
	openOther()
	other.reach(other.last)
	other.Close()
	must.OK(r, waiter.Wait(other.queue, other.last))

	// If the signal of the marker were back in the pool, this would make it pending again.
	r.block(busy)
	for range 10 {
		busy.marker(false)
	}
	openWaiter()
	waiter.sync()
}

func TestFaultBlocksThoseWhoWaitAndNoOthers(t *testing.T) {
	r := newRig(t, imageV6)
	q, early, late, healthy := r.queue(), r.queue(), r.queue(), r.queue()
	out := r.alloc(8)
	open := r.block(q)
	good := q.marker(false)
	must.OK(r, q.Launch(r.launch("fold", out+8, 1)))
	must.OK(r, q.Fill(out, []byte{1}, 8))
	bad := q.marker(false)
	must.OK(r, early.Wait(q.queue, bad))
	open()
	q.Await(r.ctx, bad)
	q.Close()
	if at, err := q.Progress(); at != good || !errors.Is(err, backend.ErrFault) || r.Err() != nil {
		t.Fatalf("reached %d, want %d: %v; the device says %v", at, good, err, r.Err())
	}

	must.OK(r, late.Wait(q.queue, bad))
	must.OK(r, healthy.Wait(q.queue, good))
	healthy.sync()
	early.stuck()
	late.stuck()
	if *mem.At[uint64](out) != 0 {
		t.Error("the fill ran after the fault")
	}
}

func TestFatalErrorFailsEveryQueue(t *testing.T) {
	r := newRig(t, imageV6)
	q, other := r.queue(), r.queue()
	r.block(other)
	at := other.marker(false)
	go q.onError(&hsa.Error{Status: hsa.StatusMemoryFault, Err: errors.New("page not present"), Fatal: true})
	other.Await(r.ctx, at)
	_, progress := other.Progress()
	_, create := r.NewQueue()
	for _, err := range []error{progress, create, r.Err()} {
		must.Fail(t, err, backend.ErrDeviceLost)
		must.Fail(t, err, backend.ErrFault)
	}
}

func TestCloseWakesWaiters(t *testing.T) {
	r := newRig(t, imageV6)
	q := r.queue()
	r.block(q)
	q.stuck()
	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(q.Close)
	q.Await(r.ctx, q.last)
	if at, err := q.Progress(); at != 0 || !errors.Is(err, backend.ErrClosed) {
		t.Errorf("reached %d: %v", at, err)
	}
}

func TestTimestamps(t *testing.T) {
	r := newRig(t, imageV6)
	q := r.queue()
	outer := time.Now()
	first := q.marker(true)
	q.reach(first)
	inner := time.Now()
	open := r.block(q)
	q.stuck()
	second := q.marker(true)
	least := time.Since(inner)
	open()
	q.reach(second)
	most := time.Since(outer)
	start := q.Timestamp(first)
	if took := q.Timestamp(second) - start; took < least || took > most {
		t.Errorf("the markers are %v apart, want %v to %v", took, least, most)
	}

	const year = 365 * 24 * time.Hour
	if got := ticksToDuration(uint64(year/40)+1, 25_000_000); got != year+40 {
		t.Errorf("a year and a tick at 25 MHz is %v", got)
	}
}

func TestBestGroupSize(t *testing.T) {
	rdna2 := &device{info: hsa.AgentInfo{SIMDsPerUnit: 2, WavesPerUnit: 32, GroupMemorySize: 64 << 10}}
	for _, c := range []struct {
		info         backend.KernelInfo
		shared, want int
	}{
		{backend.KernelInfo{MaxGroupSize: 1024, Registers: 8}, 0, 256},
		{backend.KernelInfo{MaxGroupSize: 128, Registers: 8}, 0, 128},
		{backend.KernelInfo{MaxGroupSize: 7}, 0, 7},
		{backend.KernelInfo{MaxGroupSize: 1024, Registers: 8}, 40 << 10, 1024}, // one group fits, so it had better be big
		{backend.KernelInfo{MaxGroupSize: 1024, Registers: 192}, 0, 64},        // ten waves fit: five pairs
		{backend.KernelInfo{MaxGroupSize: 1024, RequiredGroupSize: [3]uint32{8, 4, 3}}, 0, 96},
		{backend.KernelInfo{MaxGroupSize: 1024, SharedBytes: 1}, 64 << 10, 0},
	} {
		k := kernel{device: rdna2, info: c.info, waveSize: 32}
		if got, err := k.BestGroupSize(c.shared); got != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%+v with %d bytes: got %d, %v, want %d", c.info, c.shared, got, err, c.want)
		}
	}
}

// The counts are those that LLVM 22 prints as a kernel's occupancy.
func TestWavesPerSIMD(t *testing.T) {
	for _, c := range []struct {
		processor              string
		lanes, registers, want int
	}{
		{"gfx906", 64, 70, 3}, {"gfx942", 64, 130, 3}, {"gfx1030", 32, 200, 4}, {"gfx1100", 32, 100, 12},
		{"gfx1102", 32, 100, 9}, {"gfx1151", 32, 200, 7}, {"gfx1201", 32, 130, 10},
	} {
		d := &device{target: image.Target{Processor: c.processor}}
		k := kernel{device: d, info: backend.KernelInfo{Registers: c.registers}, waveSize: c.lanes}
		if got := k.wavesPerSIMD(); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func BenchmarkLaunch(b *testing.B) {
	r := newRig(b, imageV6)
	q, l := r.queue(), r.launch("empty")
	b.ReportAllocs()
	for i := 1; b.Loop(); i++ {
		if must.OK(r, q.Launch(l)); i%(backend.MarkerInterval-1) == 0 {
			q.throttle()
		}
	}
	q.sync()
}

func BenchmarkLaunchAndSync(b *testing.B) {
	r := newRig(b, imageV6)
	q, l := r.queue(), r.launch("empty")
	b.ReportAllocs()
	for b.Loop() {
		must.OK(r, q.Launch(l))
		q.sync()
	}
}

func BenchmarkCopyLaunchCopyAndSync(b *testing.B) {
	const size = 4096
	r := newRig(b, imageV6)
	q, l := r.queue(), r.launch("empty")
	x, y := r.alloc(size), r.alloc(size)
	b.ReportAllocs()
	for b.Loop() {
		must.OK(r, q.Copy(y, x, size))
		must.OK(r, q.Launch(l))
		must.OK(r, q.Copy(x, y, size))
		q.sync()
	}
}
