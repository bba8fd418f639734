package soft

import (
	"errors"
	"fmt"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// How many freed regions are remembered, without and with Config.Quarantine.
const maxFreed, maxFreedInQuarantine = 256, 1 << 17

func (m *memory) recordFreed(entries []*mem.Entry) {
	limit := maxFreed
	if m.runtime.config.Quarantine {
		limit = maxFreedInQuarantine
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range entries {
		if m.freed.Len() == limit {
			m.freed.Pop()
		}
		m.freed.Push(e.Region)
	}
}

// Memory from Lock has no guard regions, so an overrun can land in a range that was unlocked earlier. Within
// overrunReach bytes of live memory, such an access is reported as out of bounds rather than as a use after free.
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
	for i := m.freed.Len() - 1; i >= 0; i-- {
		freed := *m.freed.At(i)
		if !freed.Holds(addr, 1) {
			continue
		}
		near, _ := r.table.Nearest(addr)
		overrun := freed.Label == PinnedLabel && addr+overrunReach-near.Base < near.Size+2*overrunReach
		return freed, !overrun && !live(addr) && !live(freed.Base)
	}
	return mem.Region{}, false
}

// ErrUseAfterFree matches the failure of a kernel or a copy that has touched what Freed knows of.
var ErrUseAfterFree = errors.New("use-after-free")

func describeFreed(addr uint64, freed mem.Region) string {
	what := "a freed allocation"
	switch freed.Label {
	case PinnedLabel:
		what = "memory that is no longer pinned"
	case MappedLabel:
		what = "memory that is no longer mapped"
	}
	return fmt.Sprintf("at offset %d of %s, the %v", addr-freed.Base, what, freed)
}

// Fault is a kernel's fault, with what only the runtime knows of it.
type Fault struct {
	*device.Fault
	Place         string
	Queue, Packet uint64
	Freed         mem.Region // empty unless it is a use after free
}

func (a *Agent) newFault(cause *device.Fault, e *Executable, queue, packet uint64) *Fault {
	r, f := a.runtime, &Fault{Fault: cause, Queue: queue, Packet: packet}
	if cause.Unmapped {
		return f
	}
	f.Place = e.Place(cause.PC)
	if freed, ok := r.Freed(cause.Address); ok && cause.Memory {
		f.Freed, f.Bounds = freed, describeFreed(cause.Address, freed)
		f.Reason = strings.Replace(f.Reason, "out-of-bounds", ErrUseAfterFree.Error(), 1)
	} else if why := r.explainVirtual(a, cause.Address); why != "" && cause.Memory {
		f.Bounds = why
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
