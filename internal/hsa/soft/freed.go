package soft

import (
	"errors"
	"fmt"
	"strings"

	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

const (
	recentGraves = 256     // how many freed regions are remembered without a quarantine
	maxGraves    = 1 << 17 // and with one, which holds as many blocks

	// The quarantine holds addresses, not pages, where the system can take those back. A large block counts as at
	// least minLargeCost, since the number of mappings is limited too.
	quarantineBudget = 1 << 40
	minLargeCost     = 64 << 20
	residentFactor   = 4 << 10 // what more a block costs that has kept its pages
)

// graveyard remembers freed memory, so that a stale pointer can be named. It is guarded by memory.mu.
type graveyard struct {
	quarantine bool
	graves     fifo.Queue[mem.Region]
	held       fifo.Queue[heldBlock]
	cost       uint64
}

type heldBlock struct {
	block
	cost uint64
}

func (g *graveyard) bury(entries []*mem.Entry) {
	limit := recentGraves
	if g.quarantine {
		limit = maxGraves
	}
	for _, e := range entries {
		if g.graves.Len() == limit {
			g.graves.Pop()
		}
		g.graves.Push(e.Region)
	}
}

// retire gives a block back to the heap, now or after its quarantine.
func (m *memory) retire(a *allocation) {
	g := &m.graveyard
	if !g.quarantine {
		m.heap.release(a.block)
		return
	}
	cost := a.slab.slotSize
	if cost == 0 {
		cost = max(uint64(len(a.slab.mapping)), minLargeCost)
	}
	if !a.discardMirrored(a.size) && !mem.Discard(mem.Bytes(a.addr, alignUp(a.size, page))) {
		cost += a.size * residentFactor
	}
	g.held.Push(heldBlock{a.block, cost})
	g.cost += cost
	for g.held.Len() > maxGraves || g.cost > quarantineBudget {
		m.evict()
	}
}

func (m *memory) evict() {
	oldest := m.graveyard.held.Pop()
	m.graveyard.cost -= oldest.cost
	m.heap.release(oldest.block)
}

// take returns a block of the heap. The quarantine gives way if addresses run out.
func (m *memory) take(size uint64, mirrored bool) (block, error) {
	b, err := m.heap.allocate(size, mirrored)
	if err == nil || m.graveyard.held.Len() == 0 {
		return b, err
	}
	for m.graveyard.held.Len() > 0 {
		m.evict()
	}
	return m.heap.allocate(size, mirrored)
}

// overrunReach is how far from live memory an access is taken for an overrun of it, if the host's memory there was once
// locked too. Such memory has no gaps.
const overrunReach = 64

// Freed returns the region that an address was in until it was freed, unlocked or unloaded.
func (r *Runtime) Freed(addr uint64) (mem.Region, bool) {
	live := func(addr uint64) bool {
		_, ok := r.table.Find(addr, 1)
		return ok
	}
	m := &r.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := m.graveyard.graves.Len() - 1; i >= 0; i-- {
		grave := *m.graveyard.graves.At(i)
		if !grave.Holds(addr, 1) {
			continue
		}
		near, _ := r.table.Nearest(addr)
		overrun := grave.Label == PinnedLabel && addr+overrunReach-near.Base < near.Size+2*overrunReach
		return grave, !overrun && !live(addr) && !live(grave.Base)
	}
	return mem.Region{}, false
}

// ErrUseAfterFree matches the failure of a kernel or a copy that has touched what Freed knows of.
var ErrUseAfterFree = errors.New("use-after-free")

func describeFreed(addr uint64, grave mem.Region) string {
	what := "a freed allocation"
	if grave.Label == PinnedLabel {
		what = "memory that is no longer pinned"
	}
	return fmt.Sprintf("at offset %d of %s, the %v", addr-grave.Base, what, grave)
}

// Fault is a kernel's fault, with what only the runtime knows of it.
type Fault struct {
	*cpu.Fault
	Place         string
	Queue, Packet uint64
	Freed         mem.Region // empty unless it is a use after free
}

func (r *Runtime) newFault(cause *cpu.Fault, e *Executable, queue, packet uint64) *Fault {
	f := &Fault{Fault: cause, Queue: queue, Packet: packet}
	if cause.Unmapped {
		return f
	}
	f.Place = e.Place(cause.PC)
	if grave, ok := r.Freed(cause.Address); ok && cause.Memory {
		f.Freed, f.Bounds = grave, describeFreed(cause.Address, grave)
		f.Reason = strings.Replace(f.Reason, "out-of-bounds", ErrUseAfterFree.Error(), 1)
	}
	return f
}

func (f *Fault) Error() string {
	text := f.Fault.Error()
	if strings.Contains(text, f.Place) { // there is no source line
		return text
	}
	return text + " at " + f.Place
}

func (f *Fault) Unwrap() error { return f.Fault }

// Is matches ErrUseAfterFree.
func (f *Fault) Is(target error) bool { return target == ErrUseAfterFree && f.Freed.Size != 0 }

// Resources is what the user of a runtime has made and not destroyed.
type Resources struct {
	Queues, Signals int
	Memory          []mem.Region // allocated or locked, in no order
}

// Resources leaves out what belongs to a queue or an executable.
func (r *Runtime) Resources() Resources {
	h := Resources{Queues: len(r.queues.all())}
	for _, s := range r.signals.all() {
		if s.queue == nil {
			h.Signals++
		}
	}
	m := &r.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.allocations {
		h.Memory = append(h.Memory, mem.Region{Base: a.addr, Size: a.size, Label: a.pool.label})
	}
	for addr, l := range m.locks {
		h.Memory = append(h.Memory, mem.Region{Base: addr, Size: l.size(), Label: PinnedLabel})
	}
	return h
}
