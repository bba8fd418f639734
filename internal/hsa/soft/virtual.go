package soft

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// virtualMemory is the address ranges that a program has reserved, and the physical memory that it maps into them.
type virtualMemory struct {
	spans mem.Table // the reservations and the attached buffers, with their guard regions

	// mu is held while the runtime's table changes, which waits for kernels and copies. So those must not take it.
	mu           sync.Mutex
	reservations map[uint64]*reservation // by the base of the span
	handles      map[MemoryHandle]*physical
	retired      []*mem.Entry // the spans that were freed last, oldest first
	mappings     int
	closed       bool
}

const reservedLabel = "reserved addresses"

// reservation is a range of addresses. The runtime's table has one entry for each run of adjacent mappings with the
// same rights, so that a buffer that has grown in steps is as quick as one that has not.
type reservation struct {
	mem.Region
	span     *mem.Entry
	mappings []*mapping   // sorted
	runs     []*mem.Entry // sorted
}

type mapping struct {
	addr, size       uint64
	memory           *physical
	readers, writers uint64 // a bit for each agent, by node
}

func (m *mapping) end() uint64 { return m.addr + m.size }

func (m *mapping) region() mem.Region {
	return mem.Region{Base: m.addr, Size: m.size, Label: MappedLabel}
}

// checkRoom needs mu.
func (v *virtualMemory) checkRoom() error {
	switch {
	case v.closed:
		return errClosed
	case len(v.reservations)+len(v.handles)+v.mappings >= maxVirtualObjects:
		return hsa.Errorf(hsa.StatusOutOfResources,
			"there are %d address ranges, memory handles and mappings, which is the limit", maxVirtualObjects)
	}
	return nil
}

// Reserve returns addresses at which nothing is mapped. They start at the hint if they can. An alignment of zero is
// the default.
func (r *Runtime) Reserve(size, hint, alignment uint64) (uint64, error) {
	switch {
	case size == 0 || size%page != 0 || bits.OnesCount64(alignment) > 1:
		return 0, hsa.Errorf(hsa.StatusInvalidArgument, "cannot reserve %d bytes at a multiple of %d", size, alignment)
	case size > maxMemory || alignment > maxMemory:
		return 0, hsa.Errorf(hsa.StatusOutOfResources, "there are not %d bytes of addresses", max(size, alignment))
	}
	return r.reserve(size, hint, max(alignment, page), false)
}

func (r *Runtime) reserve(size, hint, alignment uint64, attached bool) (uint64, error) {
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.checkRoom(); err != nil {
		return 0, err
	}
	v.releaseRetired(func(span *mem.Entry) bool { return hint < span.End() && span.Base < hint+size })
	addr, span, err := place(size, hint, alignment)
	if err != nil {
		v.releaseRetired(func(*mem.Entry) bool { return true })
		addr, span, err = place(size, hint, alignment)
	}
	if err != nil {
		return 0, outOfResources(err)
	}
	res := &reservation{Region: mem.Region{Base: addr, Size: size}}
	if span.Label = reservedLabel; attached { // Only the span is kept, so that the program can map nothing there.
		res.Size, span.Label = 0, ""
	}
	res.span = v.spans.Add(span)
	v.reservations[span.Base] = res
	r.claim(span)
	return addr, nil
}

// place reserves a span around size bytes. There are no guard regions at a hint, which may be for a range that is to
// touch another.
func place(size, hint, alignment uint64) (addr uint64, span mem.Region, err error) {
	if hint != 0 && hint%alignment == 0 {
		if addr, err = mem.ReserveAddresses(hint, size); err != nil || addr == hint {
			return addr, mem.Region{Base: addr, Size: size}, err
		}
		mem.ReleaseAddresses(addr, size)
	}
	alignment = max(alignment, mem.CardBlock)
	span.Size = mem.CardBlock + alignment + size + mem.CardBlock
	span.Base, err = mem.ReserveAddresses(0, span.Size)
	return mem.AlignUp(span.Base+mem.CardBlock, alignment), span, err
}

// Unreserve frees what Reserve returned, once nothing is mapped there.
func (r *Runtime) Unreserve(addr, size uint64) error {
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	res := v.reservationAt(addr)
	switch {
	case res == nil || res.Base != addr:
		return hsa.Errorf(hsa.StatusInvalidAllocation, "%#x is not the start of reserved addresses", addr)
	case size != res.Size:
		return hsa.Errorf(hsa.StatusInvalidArgument, "%d bytes are reserved at %#x, and not %d", res.Size, addr, size)
	case len(res.mappings) > 0:
		return hsa.Errorf(hsa.StatusResourceFree, "memory is still mapped at %#x", res.mappings[0].addr)
	}
	v.retire(res.span)
	return nil
}

// The addresses of so many freed reservations, of up to a size, are used again only if a hint asks for them. A stale
// pointer then keeps faulting. And HIP 6.4 can crash if it gets the same addresses again at once.
const maxRetired, maxRetiredSize = 64, 1 << 30

func (v *virtualMemory) retire(span *mem.Entry) {
	delete(v.reservations, span.Base)
	v.retired = append(v.retired, span)
	oldest, full := v.retired[0], len(v.retired) > maxRetired
	v.releaseRetired(func(span *mem.Entry) bool { return span.Size > maxRetiredSize || full && span == oldest })
}

func (v *virtualMemory) releaseRetired(which func(*mem.Entry) bool) {
	v.retired = slices.DeleteFunc(v.retired, func(span *mem.Entry) bool {
		if !which(span) {
			return false
		}
		v.spans.Remove(span)
		mem.ReleaseAddresses(span.Base, span.Size)
		return true
	})
}

// detach frees the addresses of an attached buffer.
func (v *virtualMemory) detach(addr uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if span, _ := v.spans.Find(addr, 1); !v.closed {
		res := v.reservations[span.Base]
		_ = mem.Vacate(span.Base, span.Size) // If it fails, the memory stays until the span is released.
		v.retire(res.span)
	}
}

// reservationAt returns nil if there is none. It needs mu.
func (v *virtualMemory) reservationAt(addr uint64) *reservation {
	if span, ok := v.spans.Find(addr, 1); ok {
		if res := v.reservations[span.Base]; res != nil && res.Holds(addr, 1) {
			return res
		}
	}
	return nil
}

// search returns the index of the first mapping that ends after addr.
func (res *reservation) search(addr uint64) int {
	i, _ := slices.BinarySearchFunc(res.mappings, addr, func(m *mapping, addr uint64) int {
		return cmp.Compare(m.end()-1, addr)
	})
	return i
}

// mappingAt returns nil if there is none. It needs mu.
func (v *virtualMemory) mappingAt(addr uint64) *mapping {
	if res := v.reservationAt(addr); res != nil {
		if i := res.search(addr); i < len(res.mappings) && res.mappings[i].addr <= addr {
			return res.mappings[i]
		}
	}
	return nil
}

func errNotMapped(addr uint64) error {
	return hsa.Errorf(hsa.StatusInvalidAllocation, "no mapping starts at %#x", addr)
}

// cover returns the mappings of a range, of which the first starts it and the last may go on past it. It needs mu.
func (v *virtualMemory) cover(addr, size uint64) (res *reservation, first, end int, err error) {
	if res = v.reservationAt(addr); res == nil {
		return nil, 0, 0, errNotMapped(addr)
	}
	if size == 0 || !res.Holds(addr, size) {
		return nil, 0, 0, hsa.Errorf(hsa.StatusInvalidArgument, "%d bytes at %#x are not in one reservation", size, addr)
	}
	first = res.search(addr)
	end = first
	for next := addr; next < addr+size; next, end = res.mappings[end].end(), end+1 {
		if end == len(res.mappings) || res.mappings[end].addr != next {
			return nil, 0, 0, errNotMapped(next)
		}
	}
	return res, first, end, nil
}

// Map puts the first size bytes of physical memory at reserved addresses. No agent has access to them yet.
func (r *Runtime) Map(addr, size uint64, h MemoryHandle) error {
	m, err := r.addMapping(addr, size, h)
	for i := 0; err == nil && i < len(r.observers); i++ {
		r.observers[i].Allocated(m.region(), m.memory.Pool)
	}
	return err
}

func (r *Runtime) addMapping(addr, size uint64, h MemoryHandle) (*mapping, error) {
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	refuse := func(why string) error {
		return hsa.Errorf(hsa.StatusInvalidArgument, "cannot map %d bytes at %#x: %s", size, addr, why)
	}
	res := v.reservationAt(addr)
	p, err := v.find(h)
	switch {
	case err != nil:
		return nil, refuse("the memory handle is not live")
	case size == 0 || (addr|size)%page != 0:
		return nil, refuse("they are not whole pages")
	case size > p.Size:
		return nil, refuse("the memory is smaller")
	case res == nil || !res.Holds(addr, size):
		return nil, refuse("they are not in one reservation")
	}
	i := res.search(addr)
	if i < len(res.mappings) && res.mappings[i].addr < addr+size {
		return nil, refuse("some are mapped already")
	}
	if err := v.checkRoom(); err != nil {
		return nil, err
	}
	if err := mem.Alias(addr, p.backing, size); err != nil {
		_ = mem.Vacate(addr, size) // The addresses may have been unmapped first.
		return nil, outOfResources(err)
	}
	m := &mapping{addr: addr, size: size, memory: p}
	res.mappings, p.mappings = slices.Insert(res.mappings, i, m), append(p.mappings, m)
	v.mappings++
	res.publish(&r.table)
	return m, nil
}

// Unmap removes one mapping, or several adjacent ones.
func (r *Runtime) Unmap(addr, size uint64) error {
	gone, err := r.removeMappings(addr, size)
	r.observers.freed(gone)
	return err
}

func (r *Runtime) removeMappings(addr, size uint64) (gone []*mem.Entry, err error) {
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	res, first, end, err := v.cover(addr, size)
	if err != nil {
		return nil, err
	}
	if res.mappings[end-1].end() != addr+size {
		return nil, hsa.Errorf(hsa.StatusInvalidArgument, "%d bytes at %#x are not whole mappings", size, addr)
	}
	removed := slices.Clone(res.mappings[first:end])
	for _, m := range removed {
		gone = append(gone, &mem.Entry{Region: m.region()})
	}
	r.memory.recordFreed(gone)
	res.mappings = slices.Delete(res.mappings, first, end)
	res.publish(&r.table)
	_ = mem.Vacate(addr, size) // If it fails, only the host can still reach the memory.
	for _, m := range removed {
		v.mappings--
		m.memory.mappings = slices.DeleteFunc(m.memory.mappings, func(other *mapping) bool { return other == m })
		v.collect(m.memory)
	}
	return gone, nil
}

// Access is hsa_access_permission_t.
type Access uint32

// The bits of an Access.
const (
	Read Access = 1 << iota
	Write
)

// Grant is an agent's access to a mapping.
type Grant struct {
	Agent  *Agent
	Access Access
}

func (m *mapping) grant(g Grant) {
	node := g.Agent.info.Node
	m.readers = m.readers&^(1<<node) | uint64(g.Access&Read/Read)<<node
	m.writers = m.writers&^(1<<node) | uint64(g.Access&Write/Write)<<node
}

func (m *mapping) access(a *Agent) Access {
	return Access(m.readers>>a.info.Node&1)*Read | Access(m.writers>>a.info.Node&1)*Write
}

// SetAccess changes what some agents may do with the mappings of a range. The host's own accesses are not checked.
func (r *Runtime) SetAccess(addr, size uint64, grants ...Grant) error {
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.reservationAt(addr) == nil {
		return hsa.Errorf(hsa.StatusInvalidArgument, "%#x is not reserved", addr)
	}
	res, first, end, err := v.cover(addr, size)
	if err != nil {
		return err
	}
	for _, m := range res.mappings[first:end] {
		for _, g := range grants {
			m.grant(g)
		}
	}
	res.publish(&r.table)
	return nil
}

// allowMapped lets agents read and write the mapping at an address, and those that follow it without a gap.
func (r *Runtime) allowMapped(addr uint64, agents []hsa.Agent) error {
	var allowed []*Agent
	if err := r.grant(&allowed, agents); err != nil {
		return err
	}
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	m := v.mappingAt(addr)
	if m == nil {
		return errNotAllocated(addr)
	}
	res := v.reservationAt(addr)
	for ; m != nil && res.Holds(m.addr, 1); m = v.mappingAt(m.end()) {
		for _, a := range allowed {
			m.grant(Grant{a, Read | Write})
		}
	}
	res.publish(&r.table)
	return nil
}

// AccessAt returns what an agent may do with the mapping at an address.
func (r *Runtime) AccessAt(addr uint64, a *Agent) (Access, error) {
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	m := v.mappingAt(addr)
	if m == nil {
		return 0, errNotMapped(addr)
	}
	return m.access(a), nil
}

// publish brings the table in step with the mappings. New runs go in before old ones come out, so a running kernel
// never misses memory that stays.
func (res *reservation) publish(table *mem.Table) {
	var wanted []mem.Region
	for _, m := range res.mappings {
		next := m.region()
		next.Rights = mem.Rights{Denied: ^(m.readers | m.writers), ReadOnlyFor: ^m.writers}
		if last := len(wanted) - 1; last >= 0 && wanted[last].End() == next.Base && wanted[last].Rights == next.Rights {
			wanted[last].Size += next.Size
		} else {
			wanted = append(wanted, next)
		}
	}
	// HIP gives each buffer of a graph a reservation. Stray loads into its guard regions pass, as for other buffers.
	if last := len(wanted) - 1; last >= 0 && res.span.Size > res.Size {
		if wanted[0].Base == res.Base {
			wanted[0].Before = blockMargin(wanted[0]).Before
		}
		if wanted[last].End() == res.End() {
			wanted[last].After = blockMargin(wanted[last]).After
		}
	}
	var runs, stale []*mem.Entry
	old := res.runs
	for _, run := range wanted {
		for len(old) > 0 && old[0].Base <= run.Base && old[0].Region != run {
			stale, old = append(stale, old[0]), old[1:]
		}
		if len(old) > 0 && old[0].Region == run {
			runs, old = append(runs, old[0]), old[1:]
		} else {
			runs = append(runs, table.Add(run))
		}
	}
	if res.runs, stale = runs, append(stale, old...); len(stale) > 0 {
		table.Remove(stale...)
	}
}

// describeVirtual is PointerInfo for reserved addresses.
func (r *Runtime) describeVirtual(addr uint64) (PointerInfo, bool) {
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	if m := v.mappingAt(addr); m != nil {
		access := slices.DeleteFunc(slices.Clone(r.agents), func(a *Agent) bool { return m.access(a) == 0 })
		return PointerInfo{Kind: Mapped, Base: m.addr, Size: m.size, Pool: m.memory.Pool, Access: access}, true
	}
	if res := v.reservationAt(addr); res != nil {
		return PointerInfo{Kind: Reserved, Base: res.Base, Size: res.Size}, true
	}
	return PointerInfo{}, false
}

// holds reports whether an address is in a reservation or its guard regions. It does not need mu.
func (v *virtualMemory) holds(addr uint64) bool {
	span, _ := v.spans.Find(addr, 1)
	return span.Label == reservedLabel
}

// close comes after the last kernel and copy.
func (v *virtualMemory) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = true
	v.releaseRetired(func(*mem.Entry) bool { return true })
	for _, res := range v.reservations {
		mem.ReleaseAddresses(res.span.Base, res.span.Size)
	}
	for _, p := range v.handles {
		p.free()
	}
	clear(v.reservations)
	clear(v.handles)
}
