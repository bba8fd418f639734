package cpu

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/base/clock"
	"github.com/doorbell/doorbell/internal/emu/compile"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image"
)

const (
	// A dispatch of this many waves starts on all cores. A smaller one does so only if it turns out slow.
	parallelWaves      = 2048
	parallelWavesAwake = 128 // while helpers linger
	// Each core gets about this many chunks of groups, which evens out the load without much sharing.
	chunksPerCore = 32
	maxChunk      = 256
)

// span is a run of groups, numbered along X first.
type span struct{ start, end uint64 }

// run is what the workers of one dispatch share.
type run struct {
	*device.Dispatch
	gpu    *GPU
	ctx    context.Context //nolint:containedctx // A run lasts one call.
	entry  compile.Entry
	groups [3]uint64
	total  uint64
	chunk  uint64
	waves  int // in a whole group
	cores  int
	order  []int // under chaos, the order of the first groups

	next        atomic.Uint64 // the first group that nobody has claimed
	stalled     streak        // since a group last finished
	waiting     streak        // since one last did that, or was seen to work
	slow        atomic.Bool
	polls       atomic.Bool // a program so far may wait for other groups
	calledHost  atomic.Bool
	resident    atomic.Int64 // workers
	anyReturned atomic.Bool  // returned is not empty
	failure     atomic.Pointer[error]
	helpers     sync.WaitGroup

	largest atomic.Pointer[compiled] // the program so far whose waves need the most memory

	mu       sync.Mutex
	returned []span // claimed but given back, sorted
	exits    map[string]int

	findings map[finding]bool // those that have been reported
}

// Run runs a dispatch to its end, on the calling goroutine and on more where that helps. Cancelling the context
// aborts it. What the kernel does wrong is a *device.Fault. It does not call Done, and d.Client may be nil.
func (g *GPU) Run(ctx context.Context, d *device.Dispatch) error {
	w := g.takeWorker()
	defer g.putWorker(w)
	r := &w.own
	*r = run{Dispatch: d, gpu: g, ctx: ctx}
	defer func() { r.ctx, r.Dispatch = nil, nil }()
	if err := r.prepare(); err != nil {
		return fmt.Errorf("kernel %s: %w", d.Kernel, err)
	}
	if r.total == 0 {
		return nil
	}
	if err := w.takeScratch(r, needed); err != nil {
		return fmt.Errorf("kernel %s: %w", d.Kernel, err)
	}
	r.resident.Store(1)
	enough := uint64(parallelWaves)
	if g.helpers.awake.Load() > 0 {
		enough = parallelWavesAwake
	}
	if w.work(r, r.total >= enough/uint64(r.waves)); r.resident.Load() > 0 {
		spinUntil(func() bool { return r.resident.Load() == 0 })
	}
	r.helpers.Wait()
	if r.exits != nil {
		g.debug.reportExits(r.Kernel, r.exits)
	}
	if failure := r.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (r *run) prepare() error {
	items := int(r.GroupSize[0]) * int(r.GroupSize[1]) * int(r.GroupSize[2])
	switch p := r.gpu.processor; {
	case items == 0 || items > p.MaxGroupSize:
		return fmt.Errorf("a group of %v work-items; it must have 1 to %d", r.GroupSize, p.MaxGroupSize)
	case uint64(r.GroupSegmentSize) > uint64(p.MaxSharedSize):
		return fmt.Errorf("%d bytes of shared memory; the limit is %d", r.GroupSegmentSize, p.MaxSharedSize)
	case uint64(r.PrivateSegmentSize) > uint64(p.MaxPrivateSize):
		return fmt.Errorf("%w: %d bytes of scratch memory a work-item; the limit is %d",
			device.ErrOutOfMemory, r.PrivateSegmentSize, p.MaxPrivateSize)
	}
	if err := r.readDescriptor(); err != nil {
		return err
	}
	r.total = 1
	for axis, size := range r.GroupSize {
		r.groups[axis] = (uint64(r.GridSize[axis]) + uint64(size) - 1) / uint64(size)
		if most := r.gpu.processor.MaxGroups()[axis]; r.groups[axis] > uint64(most) {
			return fmt.Errorf("%d groups along %c; the limit is %d", r.groups[axis], "XYZ"[axis], most)
		}
		var overflow uint64
		if overflow, r.total = bits.Mul64(r.total, r.groups[axis]); overflow != 0 || r.total >= 1<<63 {
			return fmt.Errorf("a grid of %v work-items has too many groups", r.GridSize)
		}
	}
	lanes := int(r.entry.Lanes)
	r.waves, r.cores, r.chunk = (items+lanes-1)/lanes, 1, 1
	if r.Chaos != 0 {
		r.order = groupOrder(r.Chaos, r.total)
	}
	if r.total > 1 { // Reading GOMAXPROCS takes a lock.
		r.cores = r.gpu.cores()
		r.chunk = min(max(r.total/uint64(r.cores*chunksPerCore), 1), maxChunk)
	}
	return nil
}

func (r *run) readDescriptor() error {
	memory := r.gpu.memory
	memory.Hold()
	defer memory.Release()
	if _, ok := memory.Find(r.Descriptor, image.DescriptorSize); !ok {
		return fmt.Errorf("no kernel descriptor at %#x", r.Descriptor)
	}
	descriptor := image.ReadDescriptor(mem.At[[image.DescriptorSize]byte](r.Descriptor))
	r.entry = compile.KernelEntry(r.gpu.processor, r.Descriptor, &descriptor)
	return nil
}

func (r *run) fail(err error) { r.failure.CompareAndSwap(nil, &err) }

// addExits moves a worker's counts to the run.
func (r *run) addExits(exits map[string]int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.exits == nil {
		r.exits = map[string]int{}
	}
	for cause, count := range exits {
		r.exits[cause] += count
	}
	clear(exits)
}

// claim returns groups to run, the earliest first, or an empty span.
func (r *run) claim() span {
	if r.anyReturned.Load() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.returned) > 0 {
			claimed := r.returned[0]
			r.returned = r.returned[1:]
			r.anyReturned.Store(len(r.returned) > 0)
			return claimed
		}
	}
	end := r.next.Add(r.chunk)
	return span{min(end-r.chunk, r.total), min(end, r.total)}
}

func (r *run) giveBack(s span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at, _ := slices.BinarySearchFunc(r.returned, s, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	r.returned = slices.Insert(r.returned, at, s)
	r.anyReturned.Store(true)
}

func (r *run) hasUnclaimed() bool { return r.next.Load() < r.total || r.anyReturned.Load() }

// grow adds workers until there are that many, or memory is short. Only a worker of the run calls it.
func (r *run) grow(workers int) {
	limit := int64(min(uint64(workers), r.total))
	for r.hasUnclaimed() {
		n := r.resident.Load()
		if n >= limit {
			return
		}
		if !r.resident.CompareAndSwap(n, n+1) {
			continue
		}
		w := r.gpu.takeWorker()
		if w.takeScratch(r, optional) != nil || w.takeState(r.waves, r.largest.Load(), optional) != nil {
			r.gpu.putWorker(w)
			r.resident.Add(-1)
			return
		}
		r.helpers.Add(1)
		r.gpu.helpers.start(func() {
			defer r.helpers.Done()
			defer r.gpu.putWorker(w)
			w.work(r, false)
		})
	}
}

// betweenSlices is what a worker does between two time slices. It reports whether the dispatch goes on.
func (r *run) betweenSlices(progress, waits bool) bool {
	if err := r.ctx.Err(); err != nil {
		r.fail(context.Cause(r.ctx))
	}
	if r.failure.Load() != nil {
		return false
	}
	if !r.slow.Load() && !r.slow.Swap(true) && r.Client != nil {
		r.Client.Slow()
	}
	r.grow(r.freeCores())
	if progress {
		r.noteProgress()
	} else {
		r.noteStall(waits)
	}
	return true
}

// yield lets other goroutines run, and returns for how long any but the dispatch's own have kept the worker waiting.
func (r *run) yield() time.Duration {
	start := clock.Now()
	if runtime.Gosched(); r.workersPerCore() > 1 {
		return 0
	}
	return clock.Now() - start
}

// isThrottled reports whether the workers may be waiting for each other.
func (r *run) isThrottled() bool { return r.polls.Load() && r.resident.Load() > 1 }

// freeCores returns how many workers are worth having.
func (r *run) freeCores() int {
	if !r.polls.Load() {
		return r.cores
	}
	r.gpu.throttle.regain()
	return min(r.cores, r.gpu.throttle.cores())
}

// workersPerCore returns how many workers share a core.
func (r *run) workersPerCore() int64 {
	cores := int64(r.freeCores())
	return (r.resident.Load() + cores - 1) / cores
}

// retire reports whether a worker that has finished a group should leave, because there are more than cores. It
// stays for groups that were given back: the resident ones may be waiting for those.
func (r *run) retire() bool {
	n := r.resident.Load()
	return n > int64(r.freeCores()) && !r.anyReturned.Load() && r.resident.CompareAndSwap(n, n-1)
}
