// Package mem is the software GPU's view of memory. A [Table] lists the regions that kernels may touch, and every
// access is checked against it. The rest maps pages outside the Go heap, and turns addresses into Go pointers.
package mem

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// Region is a range of host memory that kernels may read, and write unless it is read-only.
type Region struct {
	Base, Size uint64
	Label      string // what a fault report calls it, such as "device buffer"
	ReadOnly   bool
	Sparse     bool   // the program may unmap pages of it, so no byte may be touched that a kernel has not asked for
	Shift      uint64 // for an alias or mirrored memory, how far below these addresses the bytes are accessed
	Margin
	Rights
}

// Rights restrict a region for some agents. Each mask has a bit for each agent, by node.
type Rights struct{ Denied, ReadOnlyFor uint64 }

// Margin is how many bytes on each side of a region a card would have mapped with it.
type Margin struct{ Before, After uint32 }

// CardBlock is the unit in which ROCr maps a card's memory, and so the widest that a margin can be.
const CardBlock = 2 << 20

// End returns the address after the region's last byte.
func (r Region) End() uint64 { return r.Base + r.Size }

// Holds reports whether the size bytes at addr lie inside the region.
func (r Region) Holds(addr, size uint64) bool {
	return addr >= r.Base && size <= r.Size && addr-r.Base <= r.Size-size
}

// ValidOffsets returns at how many offsets that many bytes lie inside the region.
func (r Region) ValidOffsets(size uint64) uint64 { return max(r.Size+1, size) - size }

// distance returns how far addr is from the region's nearest byte.
func (r Region) distance(addr uint64) uint64 {
	switch {
	case addr < r.Base:
		return r.Base - addr
	case addr >= r.End():
		return addr - r.End() + 1
	}
	return 0
}

func (r Region) String() string {
	return fmt.Sprintf("%s of %d bytes at %#x", r.Label, r.Size, r.Base)
}

// Entry is a region's place in a table.
type Entry struct {
	Region

	// The table is a treap ordered by base, in which each node knows the highest end below it.
	left, right *Entry
	priority    uint64
	serial      uint64 // orders entries that share a base
	furthest    *Entry
}

// Table is a set of regions, which may overlap. The zero value is empty, and all methods are safe for concurrent use.
type Table struct {
	// Shifted says that regions may have a Shift, and is set before the table is used. Only then do engines compile
	// the address translation that makes such regions fast.
	Shifted bool

	// Beyond, if set before the table is used, is asked by Reach about bytes that no one region holds. Pageable says
	// that it gives out the program's own memory, so that a kernel can fault at any address.
	Beyond   func(addr, size uint64) (Region, bool)
	Pageable bool

	mu      sync.RWMutex
	root    *Entry
	serial  uint64
	epoch   atomic.Uint64
	running sync.RWMutex // read-locked by each worker for the length of a time slice
}

// Add lets kernels touch r from now on.
func (t *Table) Add(r Region) *Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.serial++
	e := &Entry{Region: r, priority: rand.Uint64(), serial: t.serial}
	before, after := split(t.root, e)
	t.root = join(join(before, e.refresh()), after)
	return e
}

// Remove takes entries out of the table. It returns once no worker can still touch them, so the caller may unmap
// the memory. That takes at most one time slice, however long kernels run.
func (t *Table) Remove(entries ...*Entry) {
	t.mu.Lock()
	for _, e := range entries {
		t.root = without(t.root, e)
	}
	t.mu.Unlock()

	t.running.Lock()
	t.epoch.Add(1)
	t.running.Unlock()
}

// Refresh starts a new epoch, for when an answer of Beyond has changed. It does not wait for the holds of the old one.
func (t *Table) Refresh() { t.epoch.Add(1) }

// Alone calls f while nobody has a hold.
func (t *Table) Alone(f func()) {
	t.running.Lock()
	defer t.running.Unlock()
	f()
}

// Hold keeps every region that is in the table mapped until Release. What was looked up under an earlier hold is
// still valid if the epoch is the same. A hold must be short, and must not nest or call Remove.
func (t *Table) Hold() (epoch uint64) {
	t.running.RLock()
	return t.epoch.Load()
}

// Release ends a Hold.
func (t *Table) Release() { t.running.RUnlock() }

// Find returns a region that holds all the size bytes at addr.
func (t *Table) Find(addr, size uint64) (Region, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if below, _ := t.around(addr); below != nil && below.Holds(addr, size) {
		return below.Region, true
	}
	return Region{}, false
}

// Reach is Find for a kernel on one agent. It also asks Beyond, and applies the region's rights.
func (t *Table) Reach(node int, addr, size uint64) (Region, bool) {
	r, ok := t.Find(addr, size)
	if !ok && t.Beyond != nil {
		r, ok = t.Beyond(addr, size)
	}
	r.ReadOnly = r.ReadOnly || r.ReadOnlyFor>>node&1 != 0
	return r, ok && r.Denied>>node&1 == 0
}

// Gap returns the addresses around addr that are in no region. It is empty if addr is in one.
func (t *Table) Gap(addr uint64) Region {
	t.mu.RLock()
	defer t.mu.RUnlock()
	start, end := uint64(0), ^uint64(0)
	below, above := t.around(addr)
	if below != nil {
		start = below.End()
	}
	if above != nil {
		end = above.Base
	}
	if start > addr {
		return Region{}
	}
	return Region{Base: start, Size: end - start}
}

// FindByMargin returns a region next to addr that, with its margin, holds all the size bytes there.
func (t *Table) FindByMargin(addr, size uint64) (Region, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	below, above := t.around(addr)
	for _, e := range [...]*Entry{below, above} {
		if e == nil || e.Holds(addr, size) { // An access inside it can only have lacked a right.
			continue
		}
		before := uint64(e.Before)
		if (Region{Base: e.Base - before, Size: before + e.Size + uint64(e.After)}).Holds(addr, size) {
			return e.Region, true
		}
	}
	return Region{}, false
}

// Nearest returns the region closest to addr, or false if the table is empty.
func (t *Table) Nearest(addr uint64) (Region, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	nearest, above := t.around(addr)
	if nearest == nil || above != nil && above.distance(addr) < nearest.distance(addr) {
		nearest = above
	}
	if nearest == nil {
		return Region{}, false
	}
	return nearest.Region, true
}

// around returns the entry that reaches furthest among those that start at or before addr, and the first one that
// starts after it.
func (t *Table) around(addr uint64) (below, above *Entry) {
	for e := t.root; e != nil; {
		if e.Base > addr {
			above, e = e, e.left
			continue
		}
		below = further(below, e)
		if e.left != nil {
			below = further(below, e.left.furthest)
		}
		e = e.right
	}
	return below, above
}

func further(a, b *Entry) *Entry {
	if a == nil || b.End() > a.End() {
		return b
	}
	return a
}

func (e *Entry) before(other *Entry) bool {
	return e.Base < other.Base || e.Base == other.Base && e.serial < other.serial
}

func (e *Entry) refresh() *Entry {
	e.furthest = e
	for _, child := range [...]*Entry{e.left, e.right} {
		if child != nil {
			e.furthest = further(e.furthest, child.furthest)
		}
	}
	return e
}

func split(tree, at *Entry) (before, after *Entry) {
	if tree == nil {
		return nil, nil
	}
	if tree.before(at) {
		tree.right, after = split(tree.right, at)
		return tree.refresh(), after
	}
	before, tree.left = split(tree.left, at)
	return before, tree.refresh()
}

func join(before, after *Entry) *Entry {
	switch {
	case before == nil:
		return after
	case after == nil:
		return before
	case before.priority > after.priority:
		before.right = join(before.right, after)
		return before.refresh()
	}
	after.left = join(before, after.left)
	return after.refresh()
}

func without(tree, e *Entry) *Entry {
	switch {
	case tree == nil:
		return nil
	case tree == e:
		return join(e.left, e.right)
	case e.before(tree):
		tree.left = without(tree.left, e)
	default:
		tree.right = without(tree.right, e)
	}
	return tree.refresh()
}
