//go:build linux

package cuda

import (
	"slices"
	"sync"
	"unsafe"

	cu "github.com/doorbell/doorbell/internal/driver/cuda"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// A chain is an instantiated graph whose kernel nodes run one after another. Rewriting its nodes and launching it costs
// the CPU less than half of what launching each kernel would, and the GPU runs them closer together. The driver's
// rules, and what follows from them:
//
//   - A rewrite has no effect on earlier launches, so a stream can use one chain again and again.
//   - A launch waits for the graph's last one, so a chain moves to another stream only once that has finished.
//   - A graph is not safe for concurrent use, so a goroutine has its chains to itself.
//   - Instantiating may wait for running kernels, so chains are made only when the context is idle.
//   - A node refers to its function, so chains that were used are made anew before a module is unloaded.

// chainLengths are those of a set, longest first. No run of launches is longer than the interval between markers.
var chainLengths = [...]int{64, 32, 16, 8, shortestChain}

const (
	shortestChain = 4

	// maxChainedArgs is how many bytes of arguments a node is made with. The driver would have to allocate for more.
	maxChainedArgs = 512

	// A set takes a millisecond to make, and half a megabyte of the GPU's memory.
	firstChainSets = 8
	maxChainSets   = 32
)

type chain struct {
	graph uintptr
	exec  uintptr // zero if the driver would not make it
	nodes []uintptr
	used  bool // its nodes have been rewritten since it was made
}

// chainSet has a chain of each length.
type chainSet struct {
	chains [len(chainLengths)]chain
	held   bool    // by a worker
	last   lastUse // of its last launch

	// What the driver is given pointers to.
	params cu.KernelNodeParams
	extras extras
	args   [3]uintptr
}

// extras is the list through which a launch gets its arguments as one block.
type extras struct {
	list [5]uintptr
	size uintptr
}

// with returns the address of a list for data, or zero if there is none. Both must be on the heap.
func (e *extras) with(data []byte) uintptr {
	if len(data) == 0 {
		return 0
	}
	e.size = uintptr(len(data))
	e.list = [...]uintptr{cu.LaunchParamBufferPointer, uintptr(mem.AddressOf(data)),
		cu.LaunchParamBufferSize, uintptr(unsafe.Pointer(&e.size)), cu.LaunchParamEnd}
	return uintptr(unsafe.Pointer(&e.list))
}

// longest returns the longest chain of at most n nodes, and its length.
func (s *chainSet) longest(n int) (*chain, int) {
	i := slices.IndexFunc(chainLengths[:], func(length int) bool { return length <= n })
	return &s.chains[i], chainLengths[i]
}

// write rewrites all of c's nodes with the first few launches. A kernel that a node refuses is never chained again.
func (s *chainSet) write(c *chain, launches backlog) bool {
	if c.exec == 0 {
		return false
	}
	c.used = true
	for i, node := range c.nodes {
		l := launches.at(i)
		s.params.Function, s.params.Extra = l.kernel.function, s.extras.with(l.data)
		for j := range s.params.Shape {
			s.params.Shape[j] = uint32(l.args[1+j])
		}
		s.args = [...]uintptr{c.exec, node, uintptr(unsafe.Pointer(&s.params))}
		if cu.GraphExecKernelNodeSetParams.Status(s.args[:]...) != cu.Success {
			l.kernel.route.Store(unchained)
			return false
		}
	}
	return true
}

// launch queues what write wrote, or else nothing. The chain may have been made anew in between.
func (s *chainSet) launch(c *chain, stream uintptr) bool {
	s.args = [...]uintptr{c.exec, stream, 0}
	return c.used && cu.GraphLaunch.Status(s.args[:2]...) == cu.Success
}

var blankArgs = make([]byte, maxChainedArgs)

// build makes the chains that the set lacks, as far as the driver will. It needs the context current and idle.
func (s *chainSet) build(blank *kernel) {
	s.params.Function, s.params.Extra = blank.function, s.extras.with(blankArgs)
	s.params.Shape = [...]uint32{1, 1, 1, 1, 1, 1, 0}
	for i, length := range chainLengths {
		if c := &s.chains[i]; c.exec == 0 && !c.build(length, &s.params) {
			c.destroy()
		}
	}
}

func (c *chain) build(length int, params *cu.KernelNodeParams) bool {
	if cu.GraphCreate.Status(uintptr(unsafe.Pointer(&c.graph)), 0) != cu.Success {
		return false
	}
	c.nodes = make([]uintptr, length)
	for i := range c.nodes {
		var previous *uintptr
		if i > 0 {
			previous = &c.nodes[i-1]
		}
		if cu.GraphAddKernelNode.Status(uintptr(unsafe.Pointer(&c.nodes[i])), c.graph,
			uintptr(unsafe.Pointer(previous)), uintptr(min(i, 1)), uintptr(unsafe.Pointer(params))) != cu.Success {
			return false
		}
	}
	return cu.GraphInstantiate.Status(uintptr(unsafe.Pointer(&c.exec)), c.graph, 0) == cu.Success
}

// destroy makes calls that fail only in a context that is lost.
func (c *chain) destroy() {
	if c.exec != 0 {
		cu.GraphExecDestroy.Status(c.exec)
	}
	if c.graph != 0 {
		cu.GraphDestroy.Status(c.graph)
	}
	*c = chain{}
}

// chainStore lends a device's sets of chains to its workers. The chains themselves are guarded by submitLock.
type chainStore struct {
	mu      sync.Mutex
	sets    []*chainSet
	growing bool
}

// borrowChains reports whether the worker has a set that it may launch at once. If not, there will be more once the
// context is next idle.
func (w *worker) borrowChains() bool {
	if w.chains != nil {
		return true
	}
	d, tl := w.q.dev, w.q.timeline
	store := &d.chains
	store.mu.Lock()
	defer store.mu.Unlock()
	i := slices.IndexFunc(store.sets, func(s *chainSet) bool { return !s.held && s.last.timeline.Load() == tl })
	if i < 0 {
		i = slices.IndexFunc(store.sets, func(s *chainSet) bool { return !s.held && !s.last.unfinished() })
	}
	if i >= 0 {
		w.chains = store.sets[i]
		w.chains.held = true
		return true
	}
	if n := len(store.sets); !store.growing && n < maxChainSets {
		store.growing = true
		d.runWhenIdle(func() { d.addChains(n) })
	}
	return false
}

func (w *worker) returnChains() {
	if w.chains == nil {
		return
	}
	store := &w.q.dev.chains
	store.mu.Lock()
	defer store.mu.Unlock()
	w.chains.held = false
	w.chains = nil
}

// addChains needs the context current and idle.
func (d *device) addChains(sets int) {
	d.chains.mu.Lock()
	defer d.chains.mu.Unlock()
	for range sets {
		s := new(chainSet)
		d.chains.sets = append(d.chains.sets, s)
		s.build(d.builtins["blank"])
	}
	d.chains.growing = false
}

// renewChains makes sure that no chain refers to a program's kernel. It needs the context current and idle.
func (d *device) renewChains() {
	d.chains.mu.Lock()
	defer d.chains.mu.Unlock()
	for _, s := range d.chains.sets {
		for i := range s.chains {
			if s.chains[i].used {
				s.chains[i].destroy()
			}
		}
		s.build(d.builtins["blank"])
	}
}

// destroyChains is needed because graphs do not go with their context.
func (d *device) destroyChains() {
	d.chains.mu.Lock()
	defer d.chains.mu.Unlock()
	for _, s := range d.chains.sets {
		for i := range s.chains {
			s.chains[i].destroy()
		}
	}
	d.chains.sets = nil
}
