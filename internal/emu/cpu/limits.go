package cpu

import (
	"cmp"
	"context"
	"math"
	"runtime"

	"github.com/doorbell/doorbell/internal/emu/mem"
)

// docs/reference/limits.md lists these.
const (
	// What is resident of one dispatch.
	maxResident      = 1024 // groups
	maxResidentWaves = 8192

	// A region that takes more than these is compiled in shorter pieces.
	maxEffort = 1 << 30  // see ir.Func.Spend
	maxFrame  = 16 << 20 // bytes of a wave's values

	// Compiled code and the state of waves may each take as much as the device has memory, within these bounds.
	minCodeQuota, maxCodeQuota   = 64 << 20, 1 << 30
	minStateQuota, maxStateQuota = 512 << 20, 4 << 30

	// A worker that a dispatch can do without joins only within these fractions of the memory and of the state's quota.
	optionalScratchShare, optionalStateShare = 4, 2
)

// limits is what a GPU may use of the host.
type limits struct {
	maxWorkers int
	running    semaphore // a slot for each worker that is in a time slice; nil for any number
	compilers  semaphore
	throttle   *throttle
	maxEffort  int64

	deviceQuota  *mem.Quota
	scratchQuota *mem.Quota // the part of deviceQuota that is scratch
	stateQuota   *mem.Quota
	codeQuota    *mem.Quota
}

func newLimits(config Config) limits {
	device := cmp.Or(config.Quota, mem.NewQuota(math.MaxInt64))
	l := limits{
		maxWorkers: cmp.Or(config.Workers, math.MaxInt), maxEffort: maxEffort,
		deviceQuota: device, scratchQuota: mem.NewQuota(device.Size()),
		stateQuota: mem.NewQuota(min(max(device.Size(), minStateQuota), maxStateQuota)),
		codeQuota:  mem.NewQuota(min(max(device.Size(), minCodeQuota), maxCodeQuota)),
	}
	if l.compilers = make(semaphore, l.cores()); config.Workers > 0 {
		l.running = l.compilers
	}
	l.throttle = &throttle{slots: make(semaphore, l.cores())}
	return l
}

// cores returns how many workers can run at once.
func (l *limits) cores() int { return min(runtime.GOMAXPROCS(0), l.maxWorkers) }

// semaphore serves waiters in the order that they came.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	if ctx.Err() != nil { // A select would choose by chance.
		return context.Cause(ctx)
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s semaphore) release() { <-s }
