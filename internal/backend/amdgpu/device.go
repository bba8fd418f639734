// Package amdgpu is the back end for AMD GPUs, real or software. Over any hsa.Runtime, it turns commands into AQL
// packets and markers into completion signals. Start at queue.go, and see timeline.go for how progress is read. On a
// card, queues share a few hardware queues (pool.go, lease.go, hardware.go). Kernels from hipcc call the host through
// services.go.
package amdgpu

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

type device struct {
	runtime  hsa.Runtime
	detector hsa.RaceAnnotator // nil unless races are looked for
	pool     *queuePool        // nil if each queue has an HSA queue to itself
	agent    hsa.Agent
	info     hsa.AgentInfo
	target   image.Target
	clockHz  uint64 // of the times that the runtime records for packets

	devicePool, hostPool, kernargPool hsa.Pool

	signals   freeList[*signal]
	argBlocks [maxArgsBits + 1]freeList[*argBlock] // by the logarithm of their size

	services services

	lost atomic.Pointer[error]

	mu     sync.Mutex
	queues map[*queue]struct{}
}

// Open returns the runtime's GPU with this index. It takes over the runtime, and closes it with the device or on error.
func Open(runtime hsa.Runtime, index int) (backend.Device, error) {
	d := &device{runtime: runtime, clockHz: runtime.Info().TimestampHz, queues: make(map[*queue]struct{})}
	if err := d.find(index); err != nil {
		return nil, errors.Join(err, runtime.Close())
	}
	return d, nil
}

// OpenCard is Open for hardware, whose queues come from pools.
func OpenCard(runtime hsa.Runtime, index int, pools *Pools) (backend.Device, error) {
	opened, err := Open(runtime, index)
	d, ok := opened.(*device)
	if !ok {
		return nil, err
	}
	// With its first queue ROCr makes one for itself. Left to the first load, that could race with one of ours.
	d.pool = pools.byCard[index]
	if err := d.pool.ensure(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Devices describes the runtime's GPUs, up to the first that cannot be used.
func Devices(runtime hsa.Runtime) ([]backend.Info, error) {
	var infos []backend.Info
	for index := range agents(runtime, hsa.GPU) {
		d := &device{runtime: runtime}
		if err := d.find(index); err != nil {
			return infos, err
		}
		infos = append(infos, d.Info())
	}
	return infos, nil
}

func agents(runtime hsa.Runtime, kind hsa.AgentKind) []hsa.Agent {
	return slices.DeleteFunc(slices.Clone(runtime.Agents()), func(a hsa.Agent) bool { return a.Info().Kind != kind })
}

func (d *device) find(index int) (err error) {
	cpus, gpus := agents(d.runtime, hsa.CPU), agents(d.runtime, hsa.GPU)
	if index < 0 || index >= len(gpus) {
		return fmt.Errorf("%w: AMD GPU %d of %d", backend.ErrNoDevice, index, len(gpus))
	}
	d.agent = gpus[index]
	d.info = d.agent.Info()
	if d.target, err = image.ParseTarget(d.info.Target); err != nil {
		return fmt.Errorf("%w: %w", backend.ErrUnsupported, err)
	}

	d.devicePool = choosePool(hsa.CoarseGrained, d.agent)
	d.hostPool = choosePool(hsa.FineGrained, cpus...)
	d.kernargPool = choosePool(hsa.FineGrained|hsa.Kernarg, cpus...)
	if d.devicePool == nil || d.hostPool == nil || d.kernargPool == nil {
		return fmt.Errorf("%w: %s lacks a device, host or kernarg memory pool", backend.ErrUnsupported, d.info.Model)
	}
	return nil
}

func (d *device) Info() backend.Info {
	return backend.Info{
		Model:  d.info.Model,
		Vendor: "AMD",
		Target: d.info.Target,
		Driver: d.runtime.Info().Driver,
		Engine: d.info.Engine,

		Fallback: d.info.Fallback,

		MemoryBytes:  d.devicePool.Info().Size,
		ComputeUnits: d.info.ComputeUnits,
		WaveSize:     d.info.WaveSize,
		ClockHz:      d.info.ClockHz,
		TimestampHz:  d.info.TimestampHz,

		MaxGroupSize:   d.info.MaxGroupSize,
		MaxGroupDim:    d.info.MaxGroupDim,
		MaxGroups:      d.info.MaxGridDim,
		MaxItems:       math.MaxUint32, // what a packet can say
		MaxSharedBytes: d.info.GroupMemorySize,

		HostAtomics: d.info.HostAtomics,
		Managed:     true,
	}
}

func (d *device) Err() error {
	if err := d.lost.Load(); err != nil {
		return *err
	}
	return nil
}

// lose fails every queue, since hardware that is lost finishes nothing and reports nothing more.
func (d *device) lose(err error) {
	d.lost.CompareAndSwap(nil, &err)
	d.mu.Lock()
	queues := slices.Collect(maps.Keys(d.queues))
	d.mu.Unlock()
	for _, q := range queues {
		q.fail(err)
	}
}

// Close leaves pooled signals, argument blocks, memory and programs to the runtime, which releases them all.
func (d *device) Close() error {
	d.services.running.Wait()
	return Classify(d.runtime.Close())
}
