package soft

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// pin is host memory that Lock has pinned, once or more, at one address. It spans the longest until the last Unlock.
type pin struct {
	entries []*mem.Entry // ever longer
	count   int
	access  []*Agent
}

// Lock implements hsa.Runtime. No agents means all of them.
func (r *Runtime) Lock(addr, size uint64, agents ...hsa.Agent) (uint64, error) {
	if addr == 0 || size == 0 || size > math.MaxUint64-addr {
		return 0, hsa.Errorf(hsa.StatusInvalidArgument, "cannot lock %d bytes at %#x", size, addr)
	}
	if r.config.ROCmClient && !mem.IsMapped(addr, size) {
		return 0, hsa.Errorf(hsa.StatusError, "cannot lock %d bytes at %#x: they are not mapped", size, addr)
	}
	if r.config.ROCmClient {
		r.hipEvents.attach(addr, size)
	}
	if len(agents) == 0 {
		agents = r.Agents()
	}
	m := &r.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return 0, errClosed
	}
	p := m.pins[addr]
	if p == nil {
		p = new(pin)
	}
	if err := r.grant(&p.access, agents); err != nil {
		return 0, err
	}
	if p.count == 0 || size > p.size() {
		region := mem.Region{Base: addr, Size: size, Label: PinnedLabel}
		region.Margin = pageMargin(region)
		if p.entries = append(p.entries, m.runtime.table.Add(region)); r.lockShift != 0 {
			region.Base, region.Shift = addr+r.lockShift, r.lockShift
			p.entries = append(p.entries, m.runtime.table.Add(region))
		}
	}
	p.count++
	m.pins[addr] = p
	return addr + r.lockShift, nil
}

func (p *pin) size() uint64 { return p.entries[len(p.entries)-1].Size }

// Unlock implements hsa.Runtime.
func (r *Runtime) Unlock(addr uint64) error {
	addr, m := r.hostAddress(addr), &r.memory
	m.mu.Lock()
	p := m.pins[addr]
	if p == nil {
		m.mu.Unlock()
		return hsa.Errorf(hsa.StatusInvalidArgument, "%#x is not the start of locked memory", addr)
	}
	p.count--
	last := p.count == 0
	if last {
		delete(m.pins, addr)
	}
	m.mu.Unlock()

	if last {
		m.withdraw(p.entries)
		r.hipEvents.detach(addr)
	}
	return nil
}

// AliasShift puts an alias above all that the host maps, and within the 48 bits of a buffer descriptor.
const AliasShift = 1 << 47

// hostAddress returns the host's address for one that may be an alias.
func (r *Runtime) hostAddress(addr uint64) uint64 {
	if r.lockShift == 0 || addr < AliasShift {
		return addr
	}
	region, _ := r.table.Find(addr, 1)
	return addr - region.Shift
}
