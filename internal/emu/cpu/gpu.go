// Package cpu runs AMD GPU kernels on the CPU. [GPU.Run] (dispatch.go) shares a dispatch's work-groups (thread blocks)
// among workers. A worker (worker.go) compiles the kernel on first use, and has an engine run the waves of its group in
// short time slices. The engines are packages interp and jit, and what they share is package wave. Package cpudev
// presents a GPU to the HSA runtime.
package cpu

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// Config describes a GPU.
type Config struct {
	Target    string     // a processor, which may have features, as in "gfx90a:xnack+"; "" is gfx1030
	Memory    *mem.Table // everything that kernels may touch
	Node      int        // its bit in mem.Rights
	Engine    string     // "" is the fastest that this CPU can run
	Interrupt func()     // called for s_sendmsg; it must not block or remove memory from the table
	Verify    bool       // check the IR after every pass
	Tally     bool       // note which operations are executed; see [GPU.Executed]

	FastMath        bool      // see lift.Program
	ListApproximate io.Writer // if set, gets a line for each approximate operation that is executed

	// StrayLoads lets a kernel go on after a load outside its memory, if a card would: anywhere in shared memory, near
	// its scratch, and in the margins of regions. The load reads zeros.
	StrayLoads bool

	Cache device.Cache

	Workers int        // the most cores that run or compile kernels at once; 0 is no limit
	Quota   *mem.Quota // the device's memory, from which scratch is taken; nil is no limit

	// Watch, if set, is called by each worker that joins a dispatch. WatchGlobal and WatchShared say which accesses are
	// compiled to go to the watcher that it returns.
	Watch                    wave.WatchFunc
	WatchGlobal, WatchShared ir.Watch

	CheckWaits, CheckStrayLoads bool // report them to the dispatch's Client
}

// GPU runs kernels. Its methods are safe for concurrent use.
type GPU struct {
	config     Config
	properties device.Properties
	processor  *target.Processor
	target     image.Target
	memory     *mem.Table
	engine     wave.Engine
	code       codeMap
	cache      *programCache
	dataShare  dataShare
	tally      *tally
	debug      debugOptions
	strayLoads atomic.Uint64
	helpers    helpers
	limits

	mu      sync.Mutex
	idle    []*worker
	workers int // ever made; numbers them
	closed  bool
}

// New returns an idle GPU.
func New(config Config) (*GPU, error) {
	p, id, err := target.Choose(config.Target)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	name, engine, err := chooseEngine(config.Engine)
	if err != nil {
		return nil, err
	}
	debug, err := parseDebug(os.Getenv(debugVariable), os.Stderr)
	if err != nil {
		return nil, err
	}
	debug.verify = debug.verify || config.Verify
	if config.Interrupt == nil {
		config.Interrupt = func() {}
	}
	limits := newLimits(config)
	g := &GPU{
		config: config, processor: p, target: id, memory: config.Memory, engine: engine, debug: debug, limits: limits,
		properties: device.Properties{
			AgentInfo: hsa.AgentInfo{
				Target: id.String(), Engine: name, HostMemory: true, HostAtomics: true,
				ComputeUnits: p.UnitsPerCore * limits.cores(), SIMDsPerUnit: p.SIMDsPerUnit, WavesPerUnit: p.WavesPerUnit,
				WaveSize: p.WaveSize, MaxGroupSize: p.MaxGroupSize, GroupMemorySize: p.MaxSharedSize,
				MaxGridDim: p.MaxGroups(),
				ClockHz:    wave.ShaderClockRate, TimestampHz: wave.RealTimeClockRate >> p.RealTimeShift,
			},
			SharedAperture: ir.SharedAperture, PrivateAperture: ir.PrivateAperture,
		},
	}
	if config.Engine == "" && name == "interp" {
		g.properties.Fallback = explainFallback()
	}
	g.helpers.tasks = make(chan func(), limits.cores()-1)
	g.tally = g.newTally()
	g.cache = g.newProgramCache()
	return g, nil
}

// Properties describes the GPU.
func (g *GPU) Properties() device.Properties { return g.properties }

// Close releases the GPU's own memory and its code. A dispatch that still runs fails.
func (g *GPU) Close() {
	for _, c := range g.code.all() {
		c.Unload()
	}
	g.dataShare.release(g.memory)
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.Trim()
}

// Trim releases the memory that is kept for later dispatches.
func (g *GPU) Trim() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, w := range g.idle {
		w.release()
	}
	g.idle = nil
}

func (g *GPU) takeWorker() *worker {
	g.mu.Lock()
	defer g.mu.Unlock()
	if n := len(g.idle); n > 0 {
		w := g.idle[n-1]
		g.idle = g.idle[:n-1]
		return w
	}
	g.workers++
	return newWorker(g, g.workers-1)
}

func (g *GPU) putWorker(w *worker) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || len(g.idle) >= g.properties.ComputeUnits || w.isOversized() || w.broken {
		w.release()
		return
	}
	g.idle = append(g.idle, w)
}
