// Package cpudev is the device.Driver that runs kernels on the CPU. Each of its GPUs is a cpu.GPU, and all memory, the
// host's and the GPUs', comes from one heap that leaves gaps between allocations so that overruns fault.
package cpudev

import (
	"cmp"
	"context"
	"io"
	"os"
	"runtime"
	"slices"

	"github.com/doorbell/doorbell/internal/base/cgroup"
	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// fallbackMemory is the size of a heap where that of the machine's memory is unknown.
const fallbackMemory = 8 << 30

type driver struct {
	table   *mem.Table
	heap    heap
	mirrors bool
	host    memory
	gpus    []*gpu
}

// Opener returns the opener of a driver whose dispatches are watched by watch, unless that is nil.
func Opener(watch wave.WatchFunc) device.Opener {
	return func(config device.Config, table *mem.Table, interrupt func()) (device.Driver, error) {
		physical := cmp.Or(mem.Physical(), fallbackMemory)
		d := &driver{table: table, heap: newHeap(config), mirrors: config.MirrorDeviceMemory}
		d.host = memory{heap: &d.heap, quota: mem.NewQuota(physical), reclaim: func() {}}
		var approximate io.Writer
		if config.ListApproximate {
			approximate = os.Stderr
		}
		for i := range max(config.GPUs, 1) {
			quota := mem.NewQuota(cmp.Or(config.MemoryBytes, physical))
			g, err := cpu.New(cpu.Config{
				Target: config.Target, Engine: config.Engine, Memory: table, Interrupt: interrupt, Quota: quota,
				Workers: cmp.Or(config.Workers, defaultWorkers()), StrayLoads: config.ROCmClient,
				Watch: watch, WatchGlobal: config.WatchGlobal, WatchShared: config.WatchShared,
				CheckWaits: config.CheckWaits, CheckStrayLoads: config.CheckStrayLoads,
				FastMath: config.FastMath, ListApproximate: approximate, Cache: config.Cache, Node: 1 + i,
			})
			if err != nil { // It is the first GPU, since all are alike.
				if config.Engine != "" && !slices.Contains(cpu.Engines(), config.Engine) {
					return nil, &hsa.Error{Status: hsa.StatusInvalidArgument, Err: err}
				}
				return nil, &hsa.Error{Status: hsa.StatusInvalidISA, Err: err}
			}
			d.gpus = append(d.gpus, &gpu{g, memory{&d.heap, quota, d.mirrors, g.Trim}})
		}
		return d, nil
	}
}

// defaultWorkers returns a container's CPU quota where GOMAXPROCS is above it, and otherwise zero, for no cap.
func defaultWorkers() int {
	if quota := cgroup.Cores(); quota < runtime.GOMAXPROCS(0) {
		return quota
	}
	return 0
}

func (d *driver) Devices() (devices []device.Device) {
	for _, g := range d.gpus {
		devices = append(devices, g)
	}
	return devices
}

func (d *driver) Host() device.Heap { return &d.host }

func (d *driver) Owns(addr uint64) bool {
	_, ok := d.heap.spans.Find(addr, 1)
	return ok
}

func (d *driver) Unowned(addr uint64) mem.Region { return d.heap.spans.Gap(addr) }

func (d *driver) Copy(dst, src, size uint64) error {
	copy(d.bytes(dst, size), d.bytes(src, size))
	return nil
}

// Fill doubles a seed until that is as large as is cheap to read back from cache.
func (d *driver) Fill(dst, size uint64, pattern []byte) error {
	const cached = 16 << 10
	b := d.bytes(dst, size)
	seed := copy(b, pattern)
	for done := seed; done < len(b); {
		if done += copy(b[done:], b[:seed]); seed < cached {
			seed = done
		}
	}
	return nil
}

// bytes returns memory, through its mirror if it has one.
func (d *driver) bytes(addr, size uint64) []byte {
	if d.mirrors {
		region, _ := d.table.Find(addr, 1)
		addr -= region.Shift
	}
	return mem.Bytes(addr, size)
}

func (d *driver) Close() {
	for _, g := range d.gpus {
		g.Close()
	}
	d.heap.close()
}

// memory implements device.Heap: it is the share of the heap that the host or one GPU may use.
type memory struct {
	heap    *heap
	quota   *mem.Quota // counts whole pages, since that is what a block takes once it is touched
	mirrors bool       // its buffers
	reclaim func()     // releases what idle workers keep
}

func (m *memory) Charge(size uint64) error {
	cost, fits := mem.AlignUp(size, page), size <= m.quota.Size()
	if fits && cost > m.quota.Free() {
		m.reclaim()
	}
	if !fits || !m.quota.Take(cost) {
		return hsa.Errorf(hsa.StatusOutOfResources,
			"cannot allocate %d bytes: the agent has %d of %d free", size, m.quota.Free(), m.quota.Size())
	}
	return nil
}

func (m *memory) Refund(size uint64) { m.quota.Give(mem.AlignUp(size, page)) }

func (m *memory) Allocate(size uint64, buffer bool) (device.Block, error) {
	if err := m.Charge(size); err != nil {
		return device.Block{}, err
	}
	b, err := m.heap.allocate(size, buffer && m.mirrors)
	if err != nil {
		m.Refund(size)
		return device.Block{}, err
	}
	return device.Block{Addr: b.addr, Size: size, Shift: b.slab.shift()}, nil
}

func (m *memory) Free(b device.Block) {
	m.Refund(b.Size)
	m.heap.free(b.Addr, b.Size)
}

func (m *memory) Capacity() (free, total uint64) { return m.quota.Free(), m.quota.Size() }

// gpu implements device.Device.
type gpu struct {
	*cpu.GPU
	memory
}

func (g *gpu) Load(module *image.Module, base uint64, external map[string]uint64) (unload func(), err error) {
	if err := module.Load(mem.Bytes(base, module.LoadSize), base, external); err != nil {
		return nil, err
	}
	var loaded []*cpu.Code
	for _, segment := range module.Segments {
		if segment.Executable {
			loaded = append(loaded, g.LoadCode(base+segment.Addr, segment.Size))
		}
	}
	return func() {
		for _, code := range loaded {
			code.Unload()
		}
	}, nil
}

// Submit runs the dispatch on the caller's goroutine, so a short kernel costs no hand-over.
func (g *gpu) Submit(ctx context.Context, d *device.Dispatch) { d.Client.Done(g.Run(ctx, d)) }
