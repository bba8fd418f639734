package amdgpu

import (
	"errors"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// choosePool returns the first pool with exactly these flags, or else one that has them among others: kernarg memory
// is fine-grained too, but uncached and so second best for data. It returns nil if there is none.
func choosePool(flags hsa.PoolFlags, agents ...hsa.Agent) hsa.Pool {
	var second hsa.Pool
	for _, agent := range agents {
		for _, pool := range agent.Pools() {
			switch info := pool.Info(); {
			case info.Size == 0: // a NUMA node without memory
			case info.Flags == flags:
				return pool
			case info.Flags&flags == flags && second == nil:
				second = pool
			}
		}
	}
	return second
}

// Alloc serves managed memory from fine-grained host memory. That needs no page migration, which most AMD GPUs lack.
func (d *device) Alloc(kind backend.MemoryKind, size uint64) (backend.Memory, error) {
	if kind == backend.DeviceMemory {
		addr, err := d.devicePool.Allocate(size)
		if err != nil {
			return backend.Memory{}, Classify(err)
		}
		return d.deviceMemory(addr, size), nil
	}
	addr, err := d.allocateShared(d.hostPool, size)
	if err != nil {
		return backend.Memory{}, err
	}
	return backend.Memory{Kind: kind, Addr: addr, Size: size, Host: mem.Bytes(addr, size)}, nil
}

func (d *device) deviceMemory(addr, size uint64) backend.Memory {
	m := backend.Memory{Kind: backend.DeviceMemory, Addr: addr, Size: size}
	if d.info.HostMemory {
		m.Host = mem.Bytes(addr, size)
	}
	return m
}

// allocateShared returns memory of the host's that the GPU can reach.
func (d *device) allocateShared(pool hsa.Pool, size uint64) (uint64, error) {
	addr, err := pool.Allocate(size)
	if err != nil {
		return 0, Classify(err)
	}
	if err := d.runtime.AllowAccess(addr, d.agent); err != nil {
		return 0, Classify(errors.Join(err, d.runtime.Free(addr)))
	}
	return addr, nil
}

func (d *device) Pin(host []byte) (backend.Memory, error) {
	size := uint64(len(host))
	addr, err := d.runtime.Lock(mem.AddressOf(host), size, d.agent)
	if err != nil {
		return backend.Memory{}, Classify(err)
	}
	return backend.Memory{Kind: backend.PinnedMemory, Addr: addr, Size: size, Host: host}, nil
}

// Free ignores errors: they would mean that m is not the device's, or that the device is lost.
func (d *device) Free(m backend.Memory) {
	if m.Kind == backend.PinnedMemory {
		_ = d.runtime.Unlock(mem.AddressOf(m.Host))
	} else {
		_ = d.runtime.Free(m.Addr)
	}
}
