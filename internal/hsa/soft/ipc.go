package soft

import (
	"sync"

	"github.com/doorbell/doorbell/internal/base/fdshare"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// A buffer is private memory until it is first shared, and then moves into a file, at the same address. So a program
// that shares nothing pays nothing.

// IPCHandle is hsa_amd_ipc_memory_t and hsa_amd_ipc_signal_t.
type IPCHandle = fdshare.Ticket

// sharing is what the runtime shares with other processes.
type sharing struct {
	server fdshare.Server

	// mu is held while a buffer moves to its file, which waits for kernels and copies. So those must not take it.
	mu      sync.Mutex
	buffers map[*allocation]*sharedFile

	attaching sync.Mutex // held while a signal is fetched, so that a handle gives one signal
	signalsMu sync.Mutex
	signals   map[IPCHandle]*Signal
}

// sharedFile is a file, and the handle by which it is on offer.
type sharedFile struct {
	*mem.File
	handle IPCHandle // zero until it is asked for
}

func (s *sharing) offer(f *sharedFile) (_ IPCHandle, err error) {
	if f.handle == (IPCHandle{}) {
		if f.handle, err = s.server.Offer(f.FD); err != nil {
			return IPCHandle{}, outOfResources(err)
		}
	}
	return f.handle, nil
}

func (s *sharing) withdraw(f *sharedFile) {
	s.server.Withdraw(f.handle)
	f.Close()
}

// fetch returns the file of a handle, which may be any bytes.
func fetch(h IPCHandle) (*mem.File, error) {
	fd, err := fdshare.Fetch(h)
	if err != nil {
		return nil, &hsa.Error{Status: hsa.StatusInvalidArgument, Err: err}
	}
	f, err := mem.OpenFile(fd)
	if err != nil {
		(&mem.File{FD: fd}).Close()
		return nil, &hsa.Error{Status: hsa.StatusInvalidArgument, Err: err}
	}
	return f, nil
}

// useFile calls use with the file of the GPU's buffer at base.
func (r *Runtime) useFile(base uint64, use func(*sharedFile) error) error {
	a, err := r.shareBuffer(base, use)
	for i := 0; a != nil && i < len(r.observers); i++ {
		r.observers[i].Shared(a.entries[0].Region)
	}
	return err
}

func (r *Runtime) shareBuffer(base uint64, use func(*sharedFile) error) (*allocation, error) {
	s, m := &r.sharing, &r.memory
	s.mu.Lock()
	defer s.mu.Unlock()
	m.mu.Lock()
	a := m.allocations[base]
	if a == nil || a.owner.gpu == nil {
		m.mu.Unlock()
		return nil, hsa.Errorf(hsa.StatusInvalidArgument, "%#x is not the start of a buffer in a GPU's memory", base)
	}
	a.shared = true // Whoever frees it now waits for mu.
	m.mu.Unlock()
	if s.buffers[a] == nil {
		size := mem.AlignUp(a.Size, page)
		views := []mem.Region{{Base: a.Addr - a.Shift, Size: size}}
		if a.Shift != 0 {
			views = append(views, mem.Region{Base: a.Addr, Size: size})
		}
		f, err := r.moveToFile(Physical{Pool: a.pool, Size: size}, views)
		if err != nil {
			return nil, err
		}
		s.buffers[a] = &sharedFile{File: f}
	}
	return a, use(s.buffers[a])
}

// unshare leaves a buffer's memory to the other processes. It reports whether the block can go back to its heap.
func (s *sharing) unshare(a *allocation) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.buffers[a]
	if f == nil {
		return a.kind != Attached
	}
	delete(s.buffers, a)
	s.withdraw(f)
	return a.kind != Attached && mem.Renew(a.Addr, f.Size, a.Shift) == nil
}

// ShareMemory returns the handle of a whole buffer. It is valid until this process frees the buffer, or ends.
func (r *Runtime) ShareMemory(addr, size uint64) (h IPCHandle, err error) {
	if info, ok := r.PointerInfo(addr); ok && size != info.Size && size != mem.AlignUp(info.Size, page) {
		return h, hsa.Errorf(hsa.StatusInvalidArgument, "the buffer at %#x has %d bytes, not %d", addr, info.Size, size)
	}
	err = r.useFile(addr, func(f *sharedFile) (err error) {
		h, err = r.sharing.offer(f)
		return err
	})
	return h, err
}

// ExportRange returns a descriptor like that of ExportMemory for the buffer or mapping that holds a range, and the
// range's offset there.
func (r *Runtime) ExportRange(addr, size uint64) (fd int, offset uint64, err error) {
	info, _ := r.PointerInfo(addr)
	switch {
	case info.Pool == nil || !(mem.Region{Base: info.Base, Size: info.Size}).Holds(addr, size):
		return 0, 0, hsa.Errorf(hsa.StatusInvalidAllocation, "%d bytes at %#x are not in one allocation", size, addr)
	case info.Pool.owner.gpu == nil:
		return 0, 0, hsa.Errorf(hsa.StatusInvalidAgent, "%#x is not in a GPU's memory", addr)
	case info.Kind == Mapped:
		fd, err = r.exportMapped(addr)
	default:
		err = r.useFile(info.Base, func(f *sharedFile) (err error) {
			fd, err = duplicate(f.File)
			return err
		})
	}
	return fd, addr - info.Base, err
}

func (r *Runtime) exportMapped(addr uint64) (fd int, err error) {
	v := &r.virtual
	v.mu.Lock()
	defer v.mu.Unlock()
	m := v.mappingAt(addr)
	if m == nil {
		return 0, errNotMapped(addr)
	}
	return r.exportPhysical(m.memory)
}

// Attach maps another process's buffer at a new address. It stays until Detach, whatever becomes of that process.
func (r *Runtime) Attach(h IPCHandle, size uint64, agents ...hsa.Agent) (addr uint64, err error) {
	f, err := fetch(h)
	if err != nil {
		return 0, err
	}
	return r.attach(f, size, agents)
}

// AttachDescriptor is Attach for the whole of what ExportRange or ExportMemory gave. The descriptor stays the caller's.
func (r *Runtime) AttachDescriptor(fd int, agents ...hsa.Agent) (addr, size uint64, err error) {
	f, err := mem.OpenFile(fd)
	if err != nil {
		return 0, 0, &hsa.Error{Status: hsa.StatusInvalidArgument, Err: err}
	}
	if f.FD, err = duplicate(f); err != nil {
		return 0, 0, err
	}
	addr, err = r.attach(f, f.Size, agents)
	return addr, f.Size, err
}

// attach takes over the file.
func (r *Runtime) attach(f *mem.File, size uint64, agents []hsa.Agent) (addr uint64, err error) {
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	a := &allocation{kind: Attached, shared: true}
	if err := r.grant(&a.access, agents); err != nil {
		return 0, err
	}
	what, ok := r.describeFile(f)
	if !ok || size == 0 || size > f.Size || mem.AlignUp(size, page) != f.Size {
		return 0, hsa.Errorf(hsa.StatusInvalidArgument, "the handle is not that of a buffer of %d bytes", size)
	}
	if addr, err = r.reserve(f.Size, 0, page, true); err != nil {
		return 0, err
	}
	if err := f.MapAt(addr, f.Size); err != nil {
		r.virtual.detach(addr)
		return 0, outOfResources(err)
	}
	a.Addr, a.Size, a.pool, a.owner = addr, size, what.Pool, what.Pool.owner
	m := &r.memory
	m.expose(a, mem.Region{Base: addr, Size: size, Label: "attached " + a.pool.label})
	for _, o := range r.observers {
		o.Allocated(a.entries[0].Region, a.pool)
		o.Shared(a.entries[0].Region)
	}
	r.sharing.mu.Lock()
	r.sharing.buffers[a] = &sharedFile{File: f}
	r.sharing.mu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.allocations[addr] = a
	return addr, nil
}

// Detach undoes Attach.
func (r *Runtime) Detach(addr uint64) error { return r.free(addr, Attached) }

func (s *sharing) close() {
	s.server.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.buffers {
		f.Close()
	}
	clear(s.buffers)
}
