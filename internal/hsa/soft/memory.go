package soft

import (
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

const page = hsa.PoolAlignment

// kernargGranule is the widest scalar load. Compilers merge the loads of arguments into one that may end past the last.
const kernargGranule = 64

// memory keeps the agents' heaps in step with the table that kernels' accesses are checked against.
type memory struct {
	runtime *Runtime

	mu          sync.Mutex             // also held for calls that change a heap
	freed       fifo.Queue[mem.Region] // the latest last, so that a report can name what a stale pointer was for
	allocations map[uint64]*allocation // from pools, by address
	pins        map[uint64]*pin        // by address
	closed      bool
}

// allocation is a block of an agent's heap, and the parts of it that kernels may touch.
type allocation struct {
	device.Block
	owner   *Agent
	entries []*mem.Entry

	pool   *Pool // nil for the runtime's own
	access []*Agent
	kind   MemoryKind
	shared bool // it may be in sharing.buffers
	exact  bool // of managed memory: it has been told its size to the byte
}

// MemoryKind is how a program came by some addresses.
type MemoryKind uint8

// The kinds of memory.
const (
	Allocated MemoryKind = iota // by Pool.Allocate
	Locked
	Attached // it is another process's
	Managed  // by AllocateManaged
	Reserved // and nothing is mapped there
	Mapped
)

// reserve returns a block of which kernels may touch nothing yet.
func (m *memory) reserve(owner *Agent, size uint64, buffer bool) (*allocation, error) {
	b, err := device.Block{}, errClosed
	m.mu.Lock()
	if !m.closed {
		b, err = owner.heap.Allocate(size, buffer)
	}
	m.mu.Unlock()
	if err != nil {
		return nil, err
	}
	m.runtime.claim(mem.Region{Base: b.Addr, Size: size})
	return &allocation{Block: b, owner: owner}, nil
}

// expose lets kernels touch a part of an allocation.
func (m *memory) expose(a *allocation, part mem.Region) {
	if part.Margin = pageMargin(part); a.owner.gpu != nil {
		part.Margin = blockMargin(part)
	}
	a.entries = append(a.entries, m.runtime.table.Add(part))
}

// release waits for running kernels to let go, which takes at most a time slice however many blocks there are.
func (m *memory) release(allocations ...*allocation) {
	var entries []*mem.Entry
	for _, a := range allocations {
		entries = append(entries, a.entries...)
	}
	m.withdraw(entries)
	var blocks []*allocation // that go back to their heaps
	for _, a := range allocations {
		if !a.shared || m.runtime.sharing.unshare(a) {
			blocks = append(blocks, a)
		} else if a.kind == Attached {
			m.runtime.virtual.detach(a.Addr)
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return
	}
	for _, a := range blocks {
		a.owner.heap.Free(a.Block)
	}
}

// withdraw takes memory from kernels. It is recorded as freed first, so that one which faults at once finds out why.
func (m *memory) withdraw(entries []*mem.Entry) {
	m.recordFreed(entries)
	m.runtime.table.Remove(entries...)
	m.runtime.observers.freed(entries)
}

func (m *memory) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	clear(m.allocations)
	clear(m.pins)
	m.freed = fifo.Queue[mem.Region]{}
	m.runtime.driver.Close()
}

// Available returns how much of the agent's memory is free.
func (a *Agent) Available() uint64 {
	free, _ := a.heap.Capacity()
	return free
}

// Pool is one way to allocate an agent's memory. All pools are coherent, whatever their flags say.
type Pool struct {
	owner *Agent
	flags hsa.PoolFlags
	label string // what a fault report calls its allocations
}

// Info implements hsa.Pool.
func (p *Pool) Info() hsa.PoolInfo {
	_, total := p.owner.heap.Capacity()
	return hsa.PoolInfo{Flags: p.flags, Size: total}
}

// Owner returns the agent whose memory this is.
func (p *Pool) Owner() *Agent { return p.owner }

// Allocate implements hsa.Pool. The memory is zero.
func (p *Pool) Allocate(size uint64) (uint64, error) { return p.allocate(size, Allocated, p.label) }

func (p *Pool) allocate(size uint64, kind MemoryKind, label string) (uint64, error) {
	if size == 0 {
		return 0, hsa.Errorf(hsa.StatusInvalidArgument, "cannot allocate zero bytes")
	}
	m := &p.owner.runtime.memory
	a, err := m.reserve(p.owner, size, true)
	if err != nil {
		return 0, err
	}
	if p.flags&hsa.Kernarg != 0 && p.owner.runtime.config.ROCmClient {
		size = mem.AlignUp(size, kernargGranule)
	}
	m.expose(a, mem.Region{Base: a.Addr, Size: size, Label: label, Shift: a.Shift})
	a.pool, a.access, a.kind = p, []*Agent{p.owner}, kind
	for _, o := range m.runtime.observers {
		o.Allocated(a.entries[0].Region, p)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.allocations[a.Addr] = a
	return a.Addr, nil
}

func errNotAllocated(addr uint64) error {
	return hsa.Errorf(hsa.StatusInvalidAllocation, "%#x is not the start of an allocation", addr)
}

// Free implements hsa.Runtime.
func (r *Runtime) Free(addr uint64) error { return r.free(addr, Allocated) }

func (r *Runtime) free(addr uint64, kind MemoryKind) error {
	m := &r.memory
	m.mu.Lock()
	a := m.allocations[addr]
	if a == nil || a.kind != kind {
		m.mu.Unlock()
		return errNotAllocated(addr)
	}
	delete(m.allocations, addr)
	m.mu.Unlock()
	m.release(a)
	return nil
}

// AllowAccess implements hsa.Runtime. Every agent can reach all but mappings anyway, so for the rest it only keeps a
// record.
func (r *Runtime) AllowAccess(addr uint64, agents ...hsa.Agent) error {
	m := &r.memory
	m.mu.Lock()
	a := m.allocations[addr]
	if a == nil {
		m.mu.Unlock()
		return r.allowMapped(addr, agents)
	}
	had := slices.Contains(a.access, r.cpu())
	err := r.grant(&a.access, agents)
	has := slices.Contains(a.access, r.cpu())
	m.mu.Unlock()
	for i := 0; has && !had && i < len(r.observers); i++ {
		r.observers[i].HostAllowed(a.entries[0].Region)
	}
	return err
}

func (r *Runtime) grant(access *[]*Agent, agents []hsa.Agent) error {
	for _, agent := range agents {
		a, ok := agent.(*Agent)
		if !ok || a.runtime != r {
			return hsa.Errorf(hsa.StatusInvalidAgent, "the agent is not of this runtime")
		}
		if !slices.Contains(*access, a) {
			*access = append(*access, a)
		}
	}
	return nil
}

// PointerInfo describes the allocation, locked range, mapping or reservation around an address.
type PointerInfo struct {
	Kind       MemoryKind
	Base, Size uint64
	Pool       *Pool // nil for locked memory and a reservation
	Access     []*Agent
	Shift      uint64 // see Config.AliasLocks
}

// PointerInfo returns false unless addr is inside memory of one of the kinds.
func (r *Runtime) PointerInfo(addr uint64) (PointerInfo, bool) {
	if r.virtual.holds(addr) {
		return r.describeVirtual(addr)
	}
	region, ok := r.table.Find(r.hostAddress(addr), 1)
	if !ok {
		return PointerInfo{}, false
	}
	m := &r.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.allocations[region.Base]; a != nil && addr-a.Addr < a.Size {
		return PointerInfo{a.kind, a.Addr, a.Size, a.pool, slices.Clone(a.access), 0}, true
	}
	if l := m.pins[region.Base]; l != nil {
		return PointerInfo{Locked, region.Base, l.size(), nil, slices.Clone(l.access), r.lockShift}, true
	}
	return PointerInfo{}, false
}
