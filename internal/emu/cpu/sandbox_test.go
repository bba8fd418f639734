//go:build unix

package cpu

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/test/must"
)

// sandbox is a GPU all of whose memory is watched: the device's, and each wave's scratch, frame and registers. Every
// block has a guard page against one end, where even a read ends the process, and canaries against the other.
type sandbox struct {
	testing.TB
	*GPU
	table  mem.Table
	canary [4]byte
	high   bool // the guard pages are above the blocks

	cancel         context.CancelFunc
	runs, programs atomic.Int32

	mu         sync.Mutex
	mappings   [][]byte
	unchanging []guarded
	writable   [][]byte
}

// guarded is memory that must stay as it is.
type guarded struct {
	name      string
	got, want []byte
}

// A dispatch is cancelled after so many time slices or jumps, or so many regions.
const maxRuns, maxPrograms = 80, 8

var errCanaryRead = errors.New("a canary was read")

func newSandbox(tb testing.TB, config Config, high bool) *sandbox {
	tb.Helper()
	c := &sandbox{TB: tb, high: high}
	binary.LittleEndian.PutUint32(c.canary[:], rand.Uint32()|0x20202020)
	config.Memory = &c.table
	config.Watch = func(_ *device.Dispatch, g *wave.Group) wave.Watcher { return wave.NopWatcher{Group: g} }
	c.GPU = must.Get(New(config))
	c.engine = sandboxEngine{c.engine, c}
	return c
}

func (c *sandbox) close() {
	c.Close()
	for _, mapping := range c.mappings {
		must.OK(c, mem.Unmap(mapping))
	}
}

func (c *sandbox) keep(name string, memory []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unchanging = append(c.unchanging, guarded{name, memory, bytes.Clone(memory)})
}

func (c *sandbox) addCanaries(name string, memory []byte) {
	copy(memory, bytes.Repeat(c.canary[:], len(memory)/4+1))
	c.keep("the canaries of "+name, memory)
}

// block returns zeroed memory.
func (c *sandbox) block(name string, size int) []byte {
	const guard, canaries = 1 << 20, 2 << 10
	page := unix.Getpagesize()
	open := (size + canaries + page - 1) / page * page
	mapping := must.Get(unix.Mmap(-1, 0, guard+open+guard, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON))
	must.Do(unix.Mprotect(mapping[guard:][:open], unix.PROT_READ|unix.PROT_WRITE))
	c.mu.Lock()
	c.mappings = append(c.mappings, mapping)
	c.mu.Unlock()
	inside := mapping[guard:][:open:open]
	if c.high {
		c.addCanaries(name, inside[:open-size])
		return inside[open-size:]
	}
	c.addCanaries(name, inside[size:])
	return inside[:size:size]
}

// give returns memory that kernels may touch, and its address for them.
func (c *sandbox) give(r mem.Region) (memory []byte, address uint64) {
	memory = c.block(r.Label, int(r.Size))
	r.Base = mem.AddressOf(memory) + r.Shift
	if c.table.Add(r); !r.ReadOnly {
		c.writable = append(c.writable, memory)
	}
	return memory, r.Base
}

// run returns what Run does, and how the dispatch got out of the sandbox if it did.
func (c *sandbox) run(d *device.Dispatch) (result, escape error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c.cancel = cancel
	result = c.Run(ctx, d)
	for _, f := range c.unchanging {
		if !bytes.Equal(f.got, f.want) {
			return result, fmt.Errorf("%s changed", f.name)
		}
	}
	twice := bytes.Repeat(c.canary[:], 2)
	for _, memory := range c.writable {
		for i := range 4 {
			if bytes.Contains(memory, twice[i:][:4]) {
				return result, errCanaryRead
			}
		}
	}
	return result, nil
}

type sandboxEngine struct {
	wave.Engine
	sandbox *sandbox
}

// Compile, in some sandboxes, also generates AVX-512 code if the CPU cannot run that, so that the generator is tried.
func (e sandboxEngine) Compile(f *ir.Func, listing io.Writer) (wave.Program, error) {
	if e.sandbox.programs.Add(1) > maxPrograms {
		e.sandbox.cancel()
	}
	other, err := amd64.AVX512()
	if err != nil && other != nil && e.sandbox.properties.Engine == "avx2" && !e.sandbox.high {
		if p, err := other.Compile(f, nil); err == nil {
			p.Release()
		}
	}
	return e.Engine.Compile(f, listing)
}

func (e sandboxEngine) NewExecutor(g *wave.Group) wave.Executor {
	return &sandboxExecutor{Executor: e.Engine.NewExecutor(g), sandbox: e.sandbox, group: g, blocks: map[blockKey][]byte{}}
}

// sandboxExecutor serves one dispatch.
type sandboxExecutor struct {
	wave.Executor
	sandbox *sandbox
	group   *wave.Group
	blocks  map[blockKey][]byte
}

type blockKey struct {
	name string
	wave uint64
	size int
}

func (e *sandboxExecutor) Enter(w *wave.Wave, p wave.Program) {
	g := e.group
	if len(e.blocks) == 0 {
		e.sandbox.addCanaries("shared memory", g.Shared[g.Params[ir.SharedSize]:])
		e.sandbox.keep("the sizes of the segments", mem.Bytes(mem.AddressOf(g.Params[ir.SharedSize:]), 16))
	}
	block := func(name string, size int) uint64 {
		key := blockKey{name, w.Index, size}
		if _, ok := e.blocks[key]; !ok {
			e.blocks[key] = e.sandbox.block(name, size)
		}
		return mem.AddressOf(e.blocks[key])
	}
	w.Scratch = block("scratch", int(g.Params[ir.PrivateSize])*g.Lanes)
	if w.Registers != nil {
		w.Registers = mem.At[wave.Registers](block("the registers", int(registerBytes)))
	}
	size := p.Footprint().Wave
	w.Storage = unsafe.Slice(mem.At[uint64](block("a frame", size)), size/8)
	for i := range w.Storage { // An earlier program may have left anything, and this makes sums wrap.
		w.Storage[i] = ^uint64(3)
	}
	e.Executor.Enter(w, p)
}

func (e *sandboxExecutor) Run() (wave.Stop, error) {
	if e.sandbox.runs.Add(1) > maxRuns {
		e.sandbox.cancel()
		e.group.Budget = -1
	}
	e.group.Budget = min(e.group.Budget, firstSlice/2)
	return e.Executor.Run()
}
