//go:build linux

package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// probePeriod is the least time between two questions to the driver about faults.
const probePeriod = time.Millisecond

// device has a context of its own rather than the primary one. A kernel that never ends keeps its context from loading
// or freeing anything, and cannot be stopped, so closing the device must be a way to leave it behind.
type device struct {
	card
	target   image.Target
	context  cudaContext
	batching bool
	chains   chainStore

	builtins       map[string]*kernel // the kernels of builtin.cu, by name
	builtinProgram *program

	// submitLock is read-locked to give the GPU work, and write-locked to keep the context idle.
	submitLock sync.RWMutex
	closed     bool // under submitLock

	emptied bool // it is closed, and its context holds nothing but streams; under the contextSet's lock

	lost      atomic.Pointer[error]
	nextProbe atomic.Int64 // nanoseconds from opened
	opened    time.Time
	abandoned atomic.Bool // a queue was closed with work that the driver still has

	nappers, spinners limiter
	maxSpinners       int32

	pools    [backend.PinnedMemory]pool
	mapper   *mapper   // nil if device memory comes from cuMemAlloc
	hostSide mem.Table // the ranges that are not plain device memory

	streams  atomic.Pointer[[]*stream] // all of them; replaced, never changed
	shared   sharedStreams
	channels channels
	clock    clock

	mu             sync.Mutex
	spareTimelines []*timeline
	nextStream     int
	cleanups       map[*func()]struct{} // how to release its memory, pins and events: see addCleanup
	programs       map[*program]struct{}
	idleTasks      []func() // waiting for the context to be idle
	idleTimer      *time.Timer
}

// Open opens the GPU with an index below the length of Devices. Without batching, each command goes straight to the
// driver.
func Open(index int, batching bool) (backend.Device, error) {
	n, err := deviceCount()
	if err != nil {
		return nil, err
	}
	if index >= n {
		return nil, fmt.Errorf("%w: the number of NVIDIA GPUs is %d", backend.ErrNoDevice, n)
	}
	d := &device{
		batching:    batching,
		opened:      time.Now(),
		maxSpinners: int32(max(1, runtime.GOMAXPROCS(0)-1)),
		programs:    map[*program]struct{}{},
		cleanups:    map[*func()]struct{}{},
	}
	if d.card, err = describe(index); err != nil {
		return nil, err
	}
	if d.capability < oldestCapability {
		return nil, fmt.Errorf("%w: %s is %s, and sm_%d0 or later is needed",
			backend.ErrUnsupported, d.info.Model, d.info.Target, oldestCapability)
	}
	if !d.canReport {
		return nil, fmt.Errorf("%w: %s lacks unified addressing or 64-bit stream memory operations",
			backend.ErrUnsupported, d.info.Model)
	}
	if d.target, err = image.ParseTarget(d.info.Target); err != nil {
		return nil, fmt.Errorf("%w: %w", backend.ErrUnsupported, err)
	}
	d.makePools()
	d.channels.init()
	d.streams.Store(new([]*stream))

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := d.pushContext(); err != nil {
		return nil, err
	}
	if err = d.loadBuiltins(); err == nil {
		err = d.addStreams(sharedStreamCount + streamBatch)
	}
	if err == nil {
		d.shared.streams, d.nextStream = (*d.streams.Load())[:sharedStreamCount], sharedStreamCount
	}
	if err == nil && batching {
		d.addChains(firstChainSets)
	}
	d.mapper = newMapper(&d.card)
	cu.CtxPopCurrent.Status(popped...)
	contextsBeside(d).add(d)
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// pushContext takes over a context that could not be destroyed yet, or else makes one. Either way it is then current.
func (d *device) pushContext() error {
	if closed := contextsBeside(d).takeEmptied(); closed != nil {
		d.context = closed.context
		d.streams.Store(closed.streams.Load())
		return invoke(cu.CtxPushCurrent, d.context...)
	}
	d.context = make(cudaContext, 1)
	return invoke(cu.CtxCreate, uintptr(unsafe.Pointer(&d.context[0])), 0, d.handle)
}

func (d *device) Info() backend.Info { return d.info }

// do runs f, which calls the driver, with the context current.
func (d *device) do(f func() error) error {
	if err := d.context.bind(); err != nil {
		return d.check(err)
	}
	defer d.context.unbind()
	return d.check(f())
}

// check passes an error on, and remembers it if it has poisoned the context.
func (d *device) check(err error) error {
	if err == nil || !errors.Is(err, backend.ErrDeviceLost) {
		return err
	}
	if d.lost.Load() == nil {
		first := d.withSuspects(err)
		d.lost.CompareAndSwap(nil, &first)
	}
	return *d.lost.Load()
}

// withSuspects adds to an error the names of the kernels that may have faulted. The driver does not say which did.
func (d *device) withSuspects(err error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var suspects []string
	for p := range d.programs {
		for _, k := range p.all {
			if k.last.unfinished() {
				suspects = append(suspects, symbol.Readable(k.info.Name))
			}
		}
	}
	if len(suspects) == 0 {
		return err
	}
	slices.Sort(suspects)
	return fmt.Errorf("%w; unfinished kernels: %s", err, strings.Join(slices.Compact(suspects), ", "))
}

// sawProgress delays the next query for faults: a GPU that reaches markers has not faulted.
func (d *device) sawProgress() { d.nextProbe.Store(int64(time.Since(d.opened) + probePeriod)) }

// Err asks the driver at most once in a probePeriod. A fault stops all streams, so nothing else would tell.
func (d *device) Err() error {
	now, due := int64(time.Since(d.opened)), d.nextProbe.Load()
	if d.lost.Load() == nil && now >= due && d.nextProbe.CompareAndSwap(due, now+int64(probePeriod)) &&
		d.submitLock.TryRLock() {
		defer d.submitLock.RUnlock()
		if !d.closed {
			_, _ = d.busyStreams() // an error is kept in lost
		}
	}
	if err := d.lost.Load(); err != nil {
		return *err
	}
	return nil
}
