package soft

import (
	"slices"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// MemoryHandle names physical memory, which has no address until it is mapped.
type MemoryHandle uint64

// usedHandles counts the values that handles have taken. HIP files a handle among its pointers, as the start of a range
// of that size, so each takes such a range, above every address.
var usedHandles atomic.Uint64

const firstMemoryHandle = 0xe00b << 48

// Physical describes what a handle names.
type Physical struct {
	Pool   *Pool
	Size   uint64
	Pinned bool
}

// physical lives while it has a reference or a mapping.
type physical struct {
	Physical
	handle     MemoryHandle
	backing    uint64    // the address of a mapping of its own, of which the others are aliases
	file       *mem.File // nil until it is exported, since a process has few descriptors
	imported   bool      // it counts against the memory of the process that created it
	references int
	mappings   []*mapping
}

// tag is how a file describes memory to another process.
func (p Physical) tag() uint64 {
	tag := uint64(p.Pool.owner.info.Node) | uint64(slices.Index(p.Pool.owner.pools, hsa.Pool(p.Pool)))<<8
	if p.Pinned {
		tag |= 1 << 16
	}
	return tag
}

// describeFile undoes tag. Memory of a GPU that this process lacks counts as the first one's.
func (r *Runtime) describeFile(f *mem.File) (Physical, bool) {
	node, pool, pinned := int(f.Tag&0xff), int(f.Tag>>8&0xff), f.Tag>>16
	if node >= len(r.agents) {
		node = 1
	}
	if pool >= len(r.agents[node].pools) || pinned > 1 || f.Size > maxMemory {
		return Physical{}, false
	}
	p, _ := r.agents[node].pools[pool].(*Pool)
	return Physical{p, f.Size, pinned == 1}, true
}

func outOfResources(err error) error { return &hsa.Error{Status: hsa.StatusOutOfResources, Err: err} }

// CreateMemory returns zeroed physical memory, with one reference.
func (r *Runtime) CreateMemory(what Physical) (MemoryHandle, error) {
	if what.Size == 0 || what.Size%page != 0 {
		return 0, hsa.Errorf(hsa.StatusInvalidArgument, "%d bytes are not whole pages", what.Size)
	}
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.checkRoom(); err != nil {
		return 0, err
	}
	heap := what.Pool.owner.heap
	if err := heap.Charge(what.Size); err != nil {
		return 0, err
	}
	backing, err := mem.MapShared(what.Size)
	if err != nil {
		heap.Refund(what.Size)
		return 0, outOfResources(err)
	}
	return v.add(&physical{Physical: what, backing: backing}), nil
}

func (v *virtualMemory) add(p *physical) MemoryHandle {
	p.handle, p.references = MemoryHandle(firstMemoryHandle+usedHandles.Add(p.Size)-p.Size), 1
	v.handles[p.handle] = p
	return p.handle
}

// find returns memory that has a reference. It needs mu.
func (v *virtualMemory) find(h MemoryHandle) (*physical, error) {
	if p := v.handles[h]; p != nil && p.references > 0 {
		return p, nil
	}
	return nil, hsa.Errorf(hsa.StatusInvalidAllocation, "%#x is not a live memory handle", uint64(h))
}

// DescribeMemory returns what a handle names.
func (r *Runtime) DescribeMemory(h MemoryHandle) (Physical, error) {
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	p, err := v.find(h)
	if err != nil {
		return Physical{}, err
	}
	return p.Physical, nil
}

// RetainMemory adds a reference to the memory that is mapped at an address.
func (r *Runtime) RetainMemory(addr uint64) (MemoryHandle, error) {
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	m := v.mappingAt(addr)
	if m == nil {
		return 0, errNotMapped(addr)
	}
	m.memory.references++
	return m.memory.handle, nil
}

// ReleaseMemory drops a reference.
func (r *Runtime) ReleaseMemory(h MemoryHandle) error {
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	p, err := v.find(h)
	if err == nil {
		p.references--
		v.collect(p)
	}
	return err
}

// collect frees memory that nothing uses any more.
func (v *virtualMemory) collect(p *physical) {
	if p.references == 0 && len(p.mappings) == 0 {
		delete(v.handles, p.handle)
		p.free()
	}
}

func (p *physical) free() {
	mem.ReleaseAddresses(p.backing, p.Size)
	if p.file != nil {
		p.file.Close()
	}
	if !p.imported {
		p.Pool.owner.heap.Refund(p.Size)
	}
}

// ExportMemory returns a file descriptor that keeps the memory alive, and that any process can import.
func (r *Runtime) ExportMemory(h MemoryHandle) (fd int, err error) {
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	p, err := v.find(h)
	if err != nil {
		return 0, err
	}
	return r.exportPhysical(p)
}

func (r *Runtime) exportPhysical(p *physical) (fd int, err error) {
	if p.file == nil {
		views := []mem.Region{{Base: p.backing, Size: p.Size}}
		for _, m := range p.mappings {
			views = append(views, m.region())
		}
		if p.file, err = r.moveToFile(p.Physical, views); err != nil {
			return 0, err
		}
	}
	return duplicate(p.file)
}

func duplicate(f *mem.File) (int, error) {
	fd, err := mem.Duplicate(f.FD)
	if err != nil {
		return 0, outOfResources(err)
	}
	return fd, nil
}

// moveToFile copies the first view of some memory to a new file, and maps that in place of each view. Kernels,
// copies and the host threads that write to it stand still meanwhile, so no store is lost.
func (r *Runtime) moveToFile(what Physical, views []mem.Region) (*mem.File, error) {
	f, err := mem.NewFile(what.Size, what.tag())
	if err != nil {
		return nil, outOfResources(err)
	}
	r.table.Alone(func() {
		defer r.holdStores(views)()
		err = f.CopyFrom(views[0].Base)
		for i := 0; err == nil && i < len(views); i++ {
			err = f.MapAt(views[i].Base, views[i].Size)
		}
	})
	if err != nil {
		f.Close()
		return nil, outOfResources(err)
	}
	return f, nil
}

// holdStores makes the program's threads wait if they write to any of the views, until release is called.
func (r *Runtime) holdStores(views []mem.Region) (release func()) {
	hold := r.config.HoldStores
	if hold == nil {
		return func() {}
	}
	setWritable := func(writable bool) {
		for _, v := range views {
			_ = mem.SetWritable(v.Base, v.Size, writable)
		}
	}
	hold(true)
	setWritable(false)
	return func() {
		setWritable(true)
		hold(false)
	}
}

// ImportMemory returns a new handle for exported memory. The descriptor stays the caller's.
func (r *Runtime) ImportMemory(fd int) (_ MemoryHandle, err error) {
	f, err := mem.OpenFile(fd)
	if err != nil {
		return 0, &hsa.Error{Status: hsa.StatusInvalidArgument, Err: err}
	}
	what, ok := r.describeFile(f)
	if !ok {
		return 0, hsa.Errorf(hsa.StatusInvalidArgument, "the file descriptor is not one of a pool's memory")
	}
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.checkRoom(); err != nil {
		return 0, err
	}
	if f.FD, err = duplicate(f); err != nil {
		return 0, err
	}
	p := &physical{Physical: what, file: f, imported: true}
	if p.backing, err = mem.ReserveAddresses(0, f.Size); err != nil {
		f.Close()
		return 0, outOfResources(err)
	}
	if err := f.MapAt(p.backing, f.Size); err != nil {
		p.free()
		return 0, outOfResources(err)
	}
	return v.add(p), nil
}
