package soft

import (
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// fallbackMemory is the size of an agent's memory where the machine's is unknown.
const fallbackMemory = 8 << 30

// kernargGranule is the widest scalar load. Compilers merge the loads of arguments into one that may end past the last.
const kernargGranule = 64

// memory keeps the heap, the agents' budgets and the table that kernels are checked against in step.
type memory struct {
	table     *mem.Table
	observers observers
	mirrors   bool // see Config.MirrorDeviceMemory

	mu          sync.Mutex
	heap        heap
	graveyard   graveyard
	allocations map[uint64]*allocation // from pools, by address
	locks       map[uint64]*lock       // by address
	closed      bool
}

// allocation is a block that is charged to an agent, and the parts of it that kernels may touch.
type allocation struct {
	block
	size    uint64
	owner   *Agent
	entries []*mem.Entry

	pool   *Pool // nil for the runtime's own
	access []*Agent
}

// reserve returns a block of which kernels may touch nothing yet.
func (m *memory) reserve(owner *Agent, size uint64) (*allocation, error) {
	return m.reserveBlock(owner, size, false)
}

func (m *memory) reserveBlock(owner *Agent, size uint64, mirrored bool) (*allocation, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, errClosed
	}
	if !owner.charge(size) {
		return nil, hsa.Errorf(hsa.StatusOutOfResources,
			"cannot allocate %d bytes: the agent has %d of %d free", size, owner.room.Free(), owner.room.Size())
	}
	b, err := m.take(size, mirrored)
	if err != nil {
		owner.refund(size)
		return nil, err
	}
	return &allocation{block: b, size: size, owner: owner}, nil
}

// charge counts whole pages, since that is what a block takes once it is touched.
func (a *Agent) charge(size uint64) bool {
	if size > a.room.Size() {
		return false
	}
	if size = alignUp(size, page); a.gpu != nil && size > a.room.Free() {
		a.gpu.Trim()
	}
	return a.room.Take(size)
}

func (a *Agent) refund(size uint64) { a.room.Give(alignUp(size, page)) }

func (m *memory) expose(a *allocation, part mem.Region) {
	if part.Margin = pageMargin(part); a.owner.gpu != nil {
		part.Margin = blockMargin(part)
	}
	a.entries = append(a.entries, m.table.Add(part))
}

// release waits for running kernels to let go, which takes at most a time slice however many blocks there are.
func (m *memory) release(allocations ...*allocation) {
	var entries []*mem.Entry
	for _, a := range allocations {
		entries = append(entries, a.entries...)
	}
	m.withdraw(entries)

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return
	}
	for _, a := range allocations {
		a.owner.refund(a.size)
		m.retire(a)
	}
}

// withdraw takes memory from kernels. It is buried first, so that one which faults at once finds out why.
func (m *memory) withdraw(entries []*mem.Entry) {
	m.mu.Lock()
	m.graveyard.bury(entries)
	m.mu.Unlock()
	m.table.Remove(entries...)
	m.observers.freed(entries)
}

func (m *memory) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	clear(m.allocations)
	clear(m.locks)
	m.graveyard = graveyard{}
	m.heap.close()
}

// Available returns how much of the agent's memory is free.
func (a *Agent) Available() uint64 { return a.room.Free() }

// Pool is one way to allocate an agent's memory. All pools are coherent, whatever their flags say.
type Pool struct {
	owner *Agent
	flags hsa.PoolFlags
	label string // what a fault report calls its allocations
}

// Info implements hsa.Pool.
func (p *Pool) Info() hsa.PoolInfo { return hsa.PoolInfo{Flags: p.flags, Size: p.owner.room.Size()} }

// Owner returns the agent whose memory this is.
func (p *Pool) Owner() *Agent { return p.owner }

// Allocate implements hsa.Pool. The memory is zero.
func (p *Pool) Allocate(size uint64) (uint64, error) {
	if size == 0 {
		return 0, hsa.Errorf(hsa.StatusInvalidArgument, "cannot allocate zero bytes")
	}
	m := &p.owner.runtime.memory
	a, err := m.reserveBlock(p.owner, size, m.mirrors && p.owner.gpu != nil)
	if err != nil {
		return 0, err
	}
	if p.flags&hsa.Kernarg != 0 && p.owner.runtime.rocmClient {
		size = alignUp(size, kernargGranule)
	}
	m.expose(a, mem.Region{Base: a.addr, Size: size, Label: p.label, Shift: a.slab.shift()})
	a.pool, a.access = p, []*Agent{p.owner}
	for _, o := range m.observers {
		o.Allocated(a.entries[0].Region, p)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.allocations[a.addr] = a
	return a.addr, nil
}

func errNotAllocated(addr uint64) error {
	return hsa.Errorf(hsa.StatusInvalidAllocation, "%#x is not the start of an allocation", addr)
}

// Free implements hsa.Runtime.
func (r *Runtime) Free(addr uint64) error {
	m := &r.memory
	m.mu.Lock()
	a := m.allocations[addr]
	delete(m.allocations, addr)
	m.mu.Unlock()
	if a == nil {
		return errNotAllocated(addr)
	}
	m.release(a)
	return nil
}

// AllowAccess implements hsa.Runtime. Every agent can reach everything anyway, so it only keeps a record.
func (r *Runtime) AllowAccess(addr uint64, agents ...hsa.Agent) error {
	m := &r.memory
	m.mu.Lock()
	a := m.allocations[addr]
	if a == nil {
		m.mu.Unlock()
		return errNotAllocated(addr)
	}
	had := slices.Contains(a.access, r.cpu())
	err := r.grant(&a.access, agents)
	has := slices.Contains(a.access, r.cpu())
	m.mu.Unlock()
	for i := 0; has && !had && i < len(r.observers); i++ {
		r.observers[i].Shared(a.entries[0].Region)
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

// PointerInfo describes the allocation or the locked range around an address.
type PointerInfo struct {
	Base, Size uint64
	Pool       *Pool // nil for locked memory
	Access     []*Agent
	Shift      uint64 // see Config.AliasLocks
}

// PointerInfo returns false unless addr is inside what Pool.Allocate returned or what Lock was given.
func (r *Runtime) PointerInfo(addr uint64) (PointerInfo, bool) {
	region, ok := r.table.Find(r.hostAddress(addr), 1)
	if !ok {
		return PointerInfo{}, false
	}
	m := &r.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.allocations[region.Base]; a != nil && addr-a.addr < a.size {
		return PointerInfo{a.addr, a.size, a.pool, slices.Clone(a.access), 0}, true
	}
	if l := m.locks[region.Base]; l != nil {
		return PointerInfo{region.Base, l.size(), nil, slices.Clone(l.access), r.lockShift}, true
	}
	return PointerInfo{}, false
}
