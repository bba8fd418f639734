//go:build linux

package rocr

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"unsafe"

	"github.com/doorbell/doorbell/internal/driver/rocr"
	"github.com/doorbell/doorbell/internal/hsa"
)

// Runtime is one user of the library, which the whole process shares. It tracks what it has created, so that Close
// releases that and nothing else.
type Runtime struct {
	*system
	agents []hsa.Agent

	copyQueues  multiset[*copyQueue]
	queues      multiset[*queue]
	executables multiset[*executable]
	signals     multiset[*signal]
	allocations multiset[uint64]
	locks       multiset[uint64]
}

// multiset is a set that may hold an item several times.
type multiset[T comparable] struct {
	mu     sync.Mutex
	counts map[T]int
}

func (t *multiset[T]) add(item T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[T]int{}
	}
	t.counts[item]++
}

// take removes an item once, and reports whether it was there.
func (t *multiset[T]) take(item T) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.counts[item]
	if n > 1 {
		t.counts[item]--
	} else {
		delete(t.counts, item)
	}
	return n > 0
}

// items returns each item once.
func (t *multiset[T]) items() []T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.counts))
}

// Open returns a runtime that has at least one GPU.
func Open() (*Runtime, error) {
	s, err := start()
	if err != nil {
		return nil, err
	}
	r := &Runtime{system: s}
	for _, n := range s.nodes {
		r.agents = append(r.agents, &agent{node: n, runtime: r})
	}
	return r, nil
}

// Info implements hsa.Runtime.
func (r *Runtime) Info() hsa.RuntimeInfo { return r.info }

// Agents implements hsa.Runtime.
func (r *Runtime) Agents() []hsa.Agent { return slices.Clone(r.agents) }

// handlesOf returns a C array of agents.
func handlesOf(agents []hsa.Agent) ([]uintptr, error) {
	var handles []uintptr
	for _, a := range agents {
		ours, ok := a.(*agent)
		if !ok {
			return nil, hsa.Errorf(hsa.StatusInvalidAgent, "the agent is another runtime's")
		}
		handles = append(handles, ours.handle)
	}
	return handles, nil
}

// AllowAccess implements hsa.Runtime.
func (r *Runtime) AllowAccess(addr uint64, agents ...hsa.Agent) error {
	handles, err := handlesOf(agents)
	if err != nil {
		return err
	}
	return invoke(rocr.AllowAccess,
		uintptr(len(handles)), uintptr(unsafe.Pointer(unsafe.SliceData(handles))), 0, uintptr(addr))
}

func (r *Runtime) allocate(pool uintptr, size uint64) (uint64, error) {
	if err := lost(); err != nil {
		return 0, err
	}
	queueList.RLock()
	defer queueList.RUnlock()
	addr, err := out[uint64](rocr.PoolAllocate, pool, uintptr(size), 0)
	if err == nil {
		r.allocations.add(addr)
	}
	return addr, err
}

// Free implements hsa.Runtime.
func (r *Runtime) Free(addr uint64) error {
	if !r.allocations.take(addr) {
		return hsa.Errorf(hsa.StatusInvalidAllocation, "%#x is not the start of an allocation", addr)
	}
	return invoke(rocr.PoolFree, uintptr(addr))
}

// Lock implements hsa.Runtime. It names a pool because plain hsa_amd_memory_lock makes memory coarse-grained, and then
// a running kernel and the host would not see each other's stores.
func (r *Runtime) Lock(addr, size uint64, agents ...hsa.Agent) (uint64, error) {
	handles, err := handlesOf(agents)
	if err != nil {
		return 0, err
	}
	mapped, err := out[uint64](rocr.LockToPool, uintptr(addr), uintptr(size),
		uintptr(unsafe.Pointer(unsafe.SliceData(handles))), uintptr(len(handles)), r.coherent, 0)
	if err == nil {
		r.locks.add(addr)
	}
	return mapped, err
}

// Unlock implements hsa.Runtime.
func (r *Runtime) Unlock(addr uint64) error {
	if !r.locks.take(addr) {
		return hsa.Errorf(hsa.StatusInvalidArgument, "%#x is not locked", addr)
	}
	return invoke(rocr.MemoryUnlock, uintptr(addr))
}

func destroyAll[T interface {
	comparable
	Destroy()
}](t *multiset[T]) {
	for _, item := range t.items() {
		item.Destroy()
	}
}

// Close implements hsa.Runtime.
func (r *Runtime) Close() error {
	destroyAll(&r.queues)
	destroyAll(&r.copyQueues)
	destroyAll(&r.executables)
	destroyAll(&r.signals)
	var errs []error
	for _, addr := range r.allocations.items() {
		errs = append(errs, r.Free(addr))
	}
	for _, addr := range r.locks.items() {
		for r.locks.take(addr) {
			errs = append(errs, invoke(rocr.MemoryUnlock, uintptr(addr)))
		}
	}
	if lost() != nil {
		errs = nil // what a lost card fails to release, nobody can
	}
	return errors.Join(errs...)
}

// agent implements hsa.Agent.
type agent struct {
	*node
	runtime *Runtime
}

func (a *agent) Info() hsa.AgentInfo { return a.info }

func (a *agent) Pools() []hsa.Pool {
	var pools []hsa.Pool
	for _, r := range a.regions {
		pools = append(pools, pool{r, a.runtime})
	}
	return pools
}

// Elapsed returns zeros if the library refuses, which it does only for a signal or an agent that is not its own.
func (a *agent) Elapsed(completion hsa.Signal) (start, end uint64) {
	times, _ := out[[2]uint64](rocr.DispatchTime, a.handle, uintptr(completion.Handle()))
	return times[0], times[1]
}

// ready reports why the agent can take no work, or nil.
func (a *agent) ready() error {
	if a.info.Kind != hsa.GPU {
		return hsa.Errorf(hsa.StatusInvalidAgent, "%s is not a GPU", a.info.Model)
	}
	return lost()
}

// pool implements hsa.Pool.
type pool struct {
	region
	runtime *Runtime
}

func (p pool) Info() hsa.PoolInfo { return p.info }

func (p pool) Allocate(size uint64) (uint64, error) { return p.runtime.allocate(p.handle, size) }
