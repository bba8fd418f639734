package cpu

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/compile"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
)

var errUnloaded = errors.New("its code was unloaded while it ran")

// Code is a range of loaded machine code, and the programs compiled from it.
type Code struct {
	gpu        *GPU
	base, size uint64
	compiler   *compile.Code
	unloaded   atomic.Bool

	reading  sync.RWMutex // read-locked while the machine code is read
	programs sync.Map     // compile.Entry to *compiled
	steps    sync.Map     // address to *waits.Step
}

type compiled struct {
	turn semaphore // guards the rest until there is a program, which then stays

	program   wave.Program
	footprint wave.Footprint
	traits
}

// traits are what a worker must know of a program.
type traits struct {
	UsesRegisters, UsesDataShare bool
	Polls                        bool // see ir.Func.Polls
}

// LoadCode declares that the bytes at base are machine code. They must not change, or be unmapped, before Unload.
// Nothing is compiled until a wave gets there.
func (g *GPU) LoadCode(base, size uint64) *Code {
	c := &Code{gpu: g, base: base, size: size, compiler: g.newCompiler(base, size)}
	g.code.add(c)
	return c
}

// Unload releases what was compiled. It takes at most a time slice; a dispatch that still runs the code fails.
func (c *Code) Unload() {
	if c.unloaded.Swap(true) {
		return
	}
	c.reading.Lock() // Compilers see the flag and give up.
	defer c.reading.Unlock()
	c.gpu.code.remove(c)
	// This starts a new epoch, on which workers look for unloaded code before they run another wave.
	c.gpu.memory.Remove()
	for _, entry := range c.programs.Range {
		if p, ok := entry.(*compiled); ok && p.program != nil {
			p.program.Release()
			c.gpu.codeQuota.Give(uint64(p.footprint.Code))
		}
	}
	c.programs.Clear()
}

// program compiles the code for a key, once. A failure is not kept, since its cause may pass.
func (c *Code) program(ctx context.Context, key compile.Entry, kernel string) (*compiled, error) {
	entry, known := c.programs.Load(key)
	if !known {
		entry, _ = c.programs.LoadOrStore(key, &compiled{turn: make(semaphore, 1)})
	}
	p, _ := entry.(*compiled)
	if err := p.turn.acquire(ctx); err != nil {
		return nil, err
	}
	defer p.turn.release()
	if p.program != nil {
		return p, nil
	}
	if err := c.gpu.compilers.acquire(ctx); err != nil {
		return nil, err
	}
	defer c.gpu.compilers.release()
	c.reading.RLock()
	defer c.reading.RUnlock()
	if c.unloaded.Load() {
		return nil, errUnloaded
	}
	return p, c.compile(ctx, p, key, kernel)
}

// codeMap finds the Code at an address.
type codeMap struct {
	mu     sync.RWMutex
	sorted []*Code
}

func (m *codeMap) search(address uint64) (int, bool) {
	return slices.BinarySearchFunc(m.sorted, address, func(c *Code, a uint64) int { return cmp.Compare(c.base, a) })
}

func (m *codeMap) add(c *Code) {
	m.mu.Lock()
	defer m.mu.Unlock()
	at, _ := m.search(c.base)
	m.sorted = slices.Insert(m.sorted, at, c)
}

func (m *codeMap) remove(c *Code) {
	m.mu.Lock()
	defer m.mu.Unlock()
	from, _ := m.search(c.base)
	at := from + slices.Index(m.sorted[from:], c)
	m.sorted = slices.Delete(m.sorted, at, at+1)
}

func (m *codeMap) all() []*Code {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Clone(m.sorted)
}

func (m *codeMap) find(address uint64) *Code {
	m.mu.RLock()
	defer m.mu.RUnlock()
	at, exact := m.search(address)
	if !exact {
		at--
	}
	if at < 0 || address-m.sorted[at].base >= m.sorted[at].size {
		return nil
	}
	return m.sorted[at]
}
