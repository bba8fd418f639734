// Package soft is an HSA runtime whose GPUs are software.
//
// It implements hsa.Runtime. Its concrete types also offer what only the C API asks for: signals by handle, waits on
// several signals, pointer information, and linking against outside symbols.
package soft

import (
	"cmp"
	"errors"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// timestampHz is the rate of gpu.Timestamp.
const timestampHz = 1_000_000_000

// Config describes a system. The zero value is one GPU of the default target.
type Config struct {
	Target string
	Engine string // empty for the best
	GPUs   int

	// XNACK turns that feature on, if the processor has it and Target does not mention it.
	XNACK bool

	// MemoryBytes is the size of each GPU's memory, which holds scratch too. It defaults to mem.Physical.
	MemoryBytes uint64

	// Workers is the most cores that each GPU runs kernels on. It defaults to GOMAXPROCS, or a lower CPU quota.
	Workers int

	// ROCmClient allows what programs written for ROCr do: store to a signal from the host or ring a doorbell from a
	// kernel without a call, write constant data with a copy kernel, read a little past a block of arguments, and
	// make stray loads (see gpu.Config).
	ROCmClient bool

	// AliasLocks makes Lock return an address of its own, which the host cannot use. Agents can use both.
	AliasLocks bool

	// MirrorDeviceMemory makes kernels, copies and fills reach what the GPUs' pools hand out through a second mapping,
	// which lies Region.Shift lower. So mem.TouchedPages of an allocation are those that the host has touched itself.
	// It needs mem.CheckMirroring to succeed.
	MirrorDeviceMemory bool

	// Quarantine delays the reuse of freed addresses for as long as can be.
	Quarantine bool

	Observers []Observer
	Scheduler Scheduler // may be nil; if not, it must be among the observers

	// WatchGlobal and WatchShared say how kernels' accesses reach the watchers that observers give to dispatches.
	WatchGlobal, WatchShared ir.Watch

	// CheckWaits has GPUs call the MissingWait that observers give to dispatches.
	CheckWaits bool
}

// Runtime is a CPU and some software GPUs that share one address space.
type Runtime struct {
	agents []*Agent
	table  mem.Table
	memory memory
	poller poller
	copies copies

	signals     registry[hsa.SignalHandle, *Signal]
	queues      registry[uint64, *Queue] // by ID
	copyQueues  registry[*copyQueue, *copyQueue]
	executables registry[*Executable, *Executable]

	observers   observers
	scheduler   Scheduler
	rocmClient  bool
	lockShift   uint64
	lastQueueID atomic.Uint64
	closed      atomic.Bool
}

var _ hsa.Runtime = (*Runtime)(nil)

var errClosed = hsa.Errorf(hsa.StatusNotInitialized, "the runtime is closed")

// New starts a runtime.
func New(config Config) (*Runtime, error) {
	if config.GPUs < 0 || config.GPUs > MaxGPUs {
		return nil, hsa.Errorf(hsa.StatusInvalidArgument, "%d GPUs: the limit is %d", config.GPUs, MaxGPUs)
	}
	r := &Runtime{rocmClient: config.ROCmClient, observers: config.Observers, scheduler: config.Scheduler}
	r.signals.limit, r.queues.limit = maxSignals, maxQueues
	if config.AliasLocks {
		r.lockShift = AliasShift
	}
	r.memory = memory{
		table: &r.table, observers: r.observers, allocations: map[uint64]*allocation{}, locks: map[uint64]*lock{},
		heap: newHeap(config.ROCmClient), graveyard: graveyard{quarantine: config.Quarantine},
	}
	if config.MirrorDeviceMemory {
		r.memory.mirrors, r.memory.heap.limit = true, maxMappings/2
	}
	if r.rocmClient {
		r.poller.patrol = r.checkDoorbells
	}
	r.poller.start()
	r.copies.start()

	machineMemory := cmp.Or(mem.Physical(), fallbackMemory)
	r.addCPU(machineMemory)
	config.Workers = cmp.Or(config.Workers, defaultWorkers())
	for range max(config.GPUs, 1) {
		if err := r.addGPU(config, mem.NewQuota(cmp.Or(config.MemoryBytes, machineMemory))); err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	return r, nil
}

// Info implements hsa.Runtime.
func (r *Runtime) Info() hsa.RuntimeInfo { return hsa.RuntimeInfo{TimestampHz: timestampHz} }

// XNACK reports whether the GPUs have that feature on. It decides which code they load, and nothing else.
func (r *Runtime) XNACK() bool { return r.agents[1].target.XNACK == image.On }

// Agents implements hsa.Runtime. Each is an *Agent.
func (r *Runtime) Agents() []hsa.Agent {
	agents := make([]hsa.Agent, len(r.agents))
	for i, a := range r.agents {
		agents[i] = a
	}
	return agents
}

// Close implements hsa.Runtime.
func (r *Runtime) Close() error {
	if r.closed.Swap(true) {
		return nil
	}
	for _, q := range r.queues.all() {
		q.Destroy()
	}
	for _, m := range r.copyQueues.all() {
		m.Destroy()
	}
	r.copies.stop()
	for _, e := range r.executables.all() {
		e.Destroy()
	}
	for _, s := range r.signals.all() {
		s.Destroy()
	}
	for _, a := range r.agents {
		if a.gpu != nil {
			a.gpu.Close()
		}
	}
	r.poller.stop()
	r.memory.close()
	return nil
}
