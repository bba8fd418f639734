// Package soft is an HSA runtime written in Go. It implements the protocol (queues, packets, signals, memory pools and
// copies) and leaves running kernels to a device.Driver. Start with [New]; processor.go follows a packet from its ring
// to its completion signal, and checks listen through [Observer].
//
// It implements hsa.Runtime. Its concrete types also offer what only the C API asks for: signals by handle, waits on
// several signals, pointer information, and linking against outside symbols.
package soft

import (
	"errors"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// Config describes a runtime.
type Config struct {
	device.Config
	Observers []Observer

	// HoldWork lets the observers decide when work runs: see [Observer.Hold].
	HoldWork bool

	// HoldStores, if set, is called before and after memory is read-only for a moment. Meanwhile the program's threads
	// must wait when they fault there, and then try again.
	HoldStores func(held bool)
}

// Runtime is a CPU and some software GPUs that share one address space.
type Runtime struct {
	config  Config
	driver  device.Driver
	agents  []*Agent
	table   mem.Table
	memory  memory
	virtual virtualMemory
	svm     svm
	sharing sharing
	poller  poller
	copies  copies

	hipEvents hipEvents

	signals     registry[hsa.SignalHandle, *Signal]
	queues      registry[uint64, *Queue] // by ID
	copyQueues  registry[*copyQueue, *copyQueue]
	executables registry[*Executable, *Executable]

	observers   observers
	lockShift   uint64
	lastQueueID atomic.Uint64
	closed      atomic.Bool
}

var _ hsa.Runtime = (*Runtime)(nil)

var errClosed = hsa.Errorf(hsa.StatusNotInitialized, "the runtime is closed")

// New starts a runtime on the driver that open returns.
func New(open device.Opener, config Config) (*Runtime, error) {
	if config.GPUs < 0 || config.GPUs > MaxGPUs {
		return nil, hsa.Errorf(hsa.StatusInvalidArgument, "%d GPUs: the limit is %d", config.GPUs, MaxGPUs)
	}
	r := &Runtime{config: config, observers: config.Observers}
	r.signals.limit, r.queues.limit = maxSignals, maxQueues
	if config.AliasLocks {
		r.lockShift = AliasShift
	}
	r.table.Shifted = config.AliasLocks || config.MirrorDeviceMemory
	r.table.Beyond = r.beyond
	var err error
	if r.driver, err = open(config.Config, &r.table, r.poller.nudge); err != nil {
		return nil, err
	}
	r.memory = memory{runtime: r, allocations: map[uint64]*allocation{}, pins: map[uint64]*pin{}}
	r.virtual.reservations, r.virtual.handles = map[uint64]*reservation{}, map[MemoryHandle]*physical{}
	r.sharing.buffers, r.sharing.signals = map[*allocation]*sharedFile{}, map[IPCHandle]*Signal{}
	r.hipEvents.byPin = map[uint64]*hipEvent{}
	if r.config.ROCmClient {
		r.poller.idlePoll = r.checkDoorbells
	}
	r.poller.start()
	r.copies.start()

	r.addCPU()
	for _, d := range r.driver.Devices() {
		if err := r.addGPU(d); err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	r.table.Pageable = config.ROCmClient && r.XNACK()
	return r, nil
}

// Info implements hsa.Runtime.
func (r *Runtime) Info() hsa.RuntimeInfo { return hsa.RuntimeInfo{TimestampHz: device.TimestampHz} }

// XNACK reports whether the GPUs have that feature on. It decides which code they load, and lets the kernels of a ROCm
// program reach all of its memory.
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
	r.poller.stop()
	r.hipEvents.close()
	r.sharing.close()
	r.virtual.close()
	r.memory.close()
	return nil
}
