package soft

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// Shared virtual memory (SVM) is the host's ordinary memory, which a card migrates by hints. Nothing moves here, so the
// hints are only kept. What has an effect is a GPU's access, without which kernels reach it only with XNACK.

// Attributes are those of a range of SVM. The zero value is that of memory for which none were set.
type Attributes struct {
	Coarse, ReadOnly, ReadMostly, HiveLocal, Executable bool

	Granularity           int8 // of migration, as a power of two of pages, less DefaultGranularity
	Preferred, Prefetched *Agent

	// Each has a bit for each agent, by node. An agent that is in none has the default access.
	Accessible, InPlace, Denied uint64
}

// DefaultGranularity is that of the kernel driver, 2 MiB.
const DefaultGranularity = 9

type svm struct {
	used atomic.Bool // spares every allocation the lock

	mu     sync.Mutex   // as that of virtualMemory
	ranges []svmRange   // sorted, and disjoint
	grants []*mem.Entry // the program's own memory that GPUs were given access to; sorted, and disjoint
}

type svmRange struct {
	start, end uint64
	Attributes
}

// pagesOf returns the pages that hold some bytes, if the process has them all.
func pagesOf(addr, size uint64) (start, end uint64, err error) {
	if size == 0 || addr > addressLimit || size > addressLimit || !mem.IsMapped(addr, size) {
		return 0, 0, hsa.Errorf(hsa.StatusInvalidArgument, "%d bytes at %#x are not mapped", size, addr)
	}
	return addr &^ (page - 1), mem.AlignUp(addr+size, page), nil
}

// search returns the index of the first range that ends after addr.
func (s *svm) search(addr uint64) int {
	i, _ := slices.BinarySearchFunc(s.ranges, addr, func(r svmRange, addr uint64) int {
		return cmp.Compare(r.end-1, addr)
	})
	return i
}

// pieces cuts the addresses from start to end where their attributes change.
func (s *svm) pieces(start, end uint64) (all []svmRange) {
	for i := s.search(start); start < end; start = all[len(all)-1].end {
		switch {
		case i == len(s.ranges):
			all = append(all, svmRange{start: start, end: end})
		case s.ranges[i].start > start:
			all = append(all, svmRange{start: start, end: min(end, s.ranges[i].start)})
		default:
			all = append(all, svmRange{start, min(end, s.ranges[i].end), s.ranges[i].Attributes})
			i++
		}
	}
	return all
}

// edit needs mu.
func (s *svm) edit(start, end uint64, change func(*Attributes)) {
	// The ranges that touch these addresses are rewritten too, so that equal neighbours merge.
	first, last := s.search(start-1), min(s.search(end)+1, len(s.ranges))
	pieces := s.pieces(start, end)
	for i := range pieces {
		change(&pieces[i].Attributes)
	}
	if first < last {
		pieces = slices.Concat(s.pieces(s.ranges[first].start, start), pieces, s.pieces(end, s.ranges[last-1].end))
	}
	var kept []svmRange
	for _, p := range pieces {
		switch n := len(kept) - 1; {
		case p.Attributes == Attributes{}:
		case n >= 0 && kept[n].end == p.start && kept[n].Attributes == p.Attributes:
			kept[n].end = p.end
		default:
			kept = append(kept, p)
		}
	}
	s.ranges = slices.Replace(s.ranges, first, last, kept...)
}

// EditAttributes changes the attributes of the pages that hold some bytes.
func (r *Runtime) EditAttributes(addr, size uint64, change func(*Attributes)) error {
	start, end, err := pagesOf(addr, size)
	if err != nil {
		return err
	}
	s := &r.svm
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used.Store(true)
	s.edit(start, end, change)
	return nil
}

// AttributesOf returns all the attributes that there are among the pages that hold some bytes.
func (r *Runtime) AttributesOf(addr, size uint64) ([]Attributes, error) {
	start, end, err := pagesOf(addr, size)
	if err != nil {
		return nil, err
	}
	s := &r.svm
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Attributes
	for _, p := range s.pieces(start, end) {
		all = append(all, p.Attributes)
	}
	return all, nil
}

// AllowSVM lets kernels touch some bytes of the program's own memory, for as long as it keeps them mapped.
func (r *Runtime) AllowSVM(addr, size uint64) {
	r.trimManaged(addr, size)
	known, ok := r.table.Find(addr, size)
	if ok && known.Label != PinnedLabel || r.table.Pageable || r.owns(addr) {
		return
	}
	s := &r.svm
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used.Store(true)
	start, end := addr, addr+size
	first, last := s.grantsIn(start-1, end+1)
	joined := slices.Clone(s.grants[first:last])
	for _, e := range joined {
		start, end = min(start, e.Base), max(end, e.End())
	}
	region := mem.Region{Base: start, Size: end - start, Label: ManagedLabel, Sparse: true}
	region.Margin = pageMargin(region)
	if s.grants = slices.Replace(s.grants, first, last, r.table.Add(region)); len(joined) > 0 {
		r.table.Remove(joined...)
	}
}

// trimManaged takes the first grant of some managed memory for its size. HIP 6 allocates whole pages, and only says
// here how many bytes the program asked for.
func (r *Runtime) trimManaged(addr, size uint64) {
	m := &r.memory
	m.mu.Lock()
	var whole []*mem.Entry
	if a := m.allocations[addr]; a != nil && a.kind == Managed && !a.exact {
		if a.exact = true; size < a.Size && mem.AlignUp(size, page) == a.Size {
			region := a.entries[0].Region
			whole, a.entries, region.Size = a.entries, nil, size
			m.expose(a, region)
		}
	}
	m.mu.Unlock()
	if whole != nil {
		r.table.Remove(whole...)
	}
}

// grantsIn returns the indexes of the grants that overlap some addresses.
func (s *svm) grantsIn(start, end uint64) (first, last int) {
	first, _ = slices.BinarySearchFunc(s.grants, start, func(e *mem.Entry, addr uint64) int {
		return cmp.Compare(e.End()-1, addr)
	})
	for last = first; last < len(s.grants) && s.grants[last].Base < end; {
		last++
	}
	return first, last
}

// forget drops all that was set for addresses that have a new use. The runtime is not told when a program unmaps them.
func (s *svm) forget(table *mem.Table, reused mem.Region) {
	if !s.used.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	start, end := reused.Base, mem.AlignUp(reused.End(), page)
	s.edit(start, end, func(a *Attributes) { *a = Attributes{} })
	first, last := s.grantsIn(start, end)
	if first == last {
		return
	}
	gone := slices.Clone(s.grants[first:last])
	var rest []*mem.Entry
	keep := func(of *mem.Entry, from, to uint64) {
		if part := of.Region; from < to {
			part.Base, part.Size = from, to-from
			part.Margin = pageMargin(part)
			rest = append(rest, table.Add(part))
		}
	}
	keep(gone[0], gone[0].Base, start)
	keep(gone[len(gone)-1], end, gone[len(gone)-1].End())
	s.grants = slices.Replace(s.grants, first, last, rest...)
	table.Remove(gone...)
}

// AllocateManaged returns host memory for a program to use as SVM. Unlike memory that it maps itself, this has guard
// regions, and the runtime knows when it is freed.
func (r *Runtime) AllocateManaged(size, alignment uint64) (uint64, error) {
	if alignment > page || alignment&(alignment-1) != 0 {
		return 0, hsa.Errorf(hsa.StatusInvalidArgument, "cannot align managed memory to %d bytes", alignment)
	}
	pool, _ := r.cpu().pools[0].(*Pool)
	return pool.allocate(size, Managed, ManagedLabel)
}

// FreeManaged frees what AllocateManaged returned.
func (r *Runtime) FreeManaged(addr uint64) error { return r.free(addr, Managed) }
