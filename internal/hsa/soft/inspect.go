package soft

import (
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image"
)

// The methods below are what observers may ask of a runtime.

// Kernel returns the kernel that an object in one of the queue's packets stands for, or nil.
func (q *Queue) Kernel(object uint64) *image.Kernel {
	k, _ := q.agent.kernels.find(object)
	return k.Kernel
}

// Doorbell returns the value that the doorbell was last rung with.
func (q *Queue) Doorbell() int64 { return q.doorbell.Load() }

// Stopped reports whether the queue has failed or been inactivated.
func (q *Queue) Stopped() bool { return q.stopped.Load() }

// Wake makes the queue take what has been published, as it may without a doorbell.
func (q *Queue) Wake() { q.doorbell.rung.post() }

// Read fills dst from memory that kernels may touch, and reports whether there is such memory.
//
//go:norace
func (r *Runtime) Read(dst []byte, addr uint64) bool {
	r.table.Hold()
	defer r.table.Release()
	region, ok := r.table.Find(addr, uint64(len(dst)))
	if ok {
		copy(dst, mem.Bytes(addr-region.Shift, uint64(len(dst))))
	}
	return ok
}

// Resources is what the user of a runtime has made and not destroyed.
type Resources struct {
	Queues, Signals int
	Memory          []mem.Region // allocated or locked, in no order
}

// Resources leaves out what belongs to a queue or an executable.
func (r *Runtime) Resources() Resources {
	live := Resources{Queues: len(r.queues.all())}
	for _, s := range r.signals.all() {
		if s.queue == nil {
			live.Signals++
		}
	}
	r.virtual.mu.Lock()
	for _, p := range r.virtual.handles {
		live.Memory = append(live.Memory, mem.Region{Size: p.Size, Label: "memory handle"})
	}
	r.virtual.mu.Unlock()
	m := &r.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.allocations {
		live.Memory = append(live.Memory, mem.Region{Base: a.Addr, Size: a.Size, Label: a.entries[0].Label})
	}
	for addr, p := range m.pins {
		live.Memory = append(live.Memory, mem.Region{Base: addr, Size: p.size(), Label: PinnedLabel})
	}
	return live
}
