package cuda_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell/internal/backend/cuda"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// Values of CUresult.
const (
	invalidValue   = 1
	outOfMemory    = 2
	notReady       = 600
	illegalAddress = 700
)

const (
	fakeContext = 0xc0 // the first
	fakeMemory  = 64 << 20
)

// fake is a driver that is called through the C ABI, as the real one is. Its streams are goroutines, and its kernels
// are Go. It fails the test for any call that NVIDIA's would refuse, stall on or get wrong.
type fake struct {
	t       *testing.T
	version int32

	mu       sync.Mutex
	calls    map[string]int
	refused  map[string]uint64 // results, by symbol
	failing  fakeCall          // is refused too
	contexts map[int][]uint64  // each thread's stack
	objects  []any             // by handle
	streams  []*fakeStream
	graphs   []*fakeGraph
	mappings map[uint64][]byte
	mapped   uint64 // bytes of device memory
	fault    uint64
	clock    time.Duration // the GPU's, which only tests move
	channels int           // if not zero, a stream stalls while that many that began before it are blocked
	began    int
}

// fakeCall is the nth call of a symbol.
type fakeCall struct {
	symbol string
	nth    int
}

type fakeModule struct{ unloaded bool }

type fakeFunction struct {
	module *fakeModule
	name   string
}

type fakeLaunch struct {
	*fakeFunction
	items uint64
	args  []byte
}

type fakeStream struct {
	work        []func() (done bool)
	given, done int
	context     uint64
	began       int  // when it last went from idle to busy
	waiting     bool // for an event
}

// fakeEvent is the work that a stream had when the event was recorded.
type fakeEvent struct {
	stream *fakeStream
	until  int
	timed  bool
	time   time.Duration
}

func (e fakeEvent) pending() bool { return e.stream.done < e.until }

// fakeGraph is also its own instance.
type fakeGraph struct {
	nodes  []fakeLaunch
	stream *fakeStream // of its last launch
	until  int
	live   int
}

type words = [11]uint64

var (
	current   atomic.Pointer[fake]
	callbacks = map[string]uintptr{} // they are never freed
)

func newFake(t *testing.T) *fake {
	f := &fake{
		t: t, version: 12000, calls: map[string]int{}, refused: map[string]uint64{}, contexts: map[int][]uint64{},
		objects: []any{nil}, mappings: map[uint64][]byte{},
	}
	current.Store(f)
	cuda.UseDriver(t, func(symbol string) (uintptr, error) {
		if callbacks[symbol] == 0 {
			callbacks[symbol] = purego.NewCallback(func(a, b, c, d, e, g, h, i, j, k, l uint64) uint64 {
				return current.Load().call(strings.TrimSuffix(symbol, "_v2"), words{a, b, c, d, e, g, h, i, j, k, l})
			})
		}
		return callbacks[symbol], nil
	})
	return f
}

func (f *fake) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fake) count(symbol string) (n int) {
	f.locked(func() { n = f.calls[symbol] })
	return n
}

var (
	needNoContext = []string{
		"cuInit", "cuDriver", "cuGetError", "cuDevice", "cuCtxCreate", "cuCtxDestroy", "cuCtxPush", "cuMemGetAlloc",
	}
	waitForKernels = []string{
		"cuMemFree", "cuMemHostUnregister", "cuModule", "cuStreamCreate", "cuGraphInstantiate", "cuCtxSetLimit",
		"cuCtxSynchronize", "cuCtxDestroy",
	}
	seeFaults = []string{"cuStream", "cuEventElapsed", "cuLaunch", "cuGraphLaunch", "cuGraphExecKernel"}
)

func (f *fake) call(symbol string, a words) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	among := func(prefixes []string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(symbol, p) })
	}
	switch f.calls[symbol]++; {
	case !among(needNoContext) && f.context() == 0:
		f.t.Errorf("%s with no context", symbol)
	case among(waitForKernels) && slices.ContainsFunc(f.streams, func(s *fakeStream) bool {
		return s.busy() && (s.context == f.context() || symbol == "cuCtxDestroy")
	}):
		f.t.Errorf("%s while a stream has work", symbol)
	case among(seeFaults) && f.fault != 0:
		return f.fault
	case f.refused[symbol] != 0:
		return f.refused[symbol]
	case f.failing == fakeCall{symbol, f.calls[symbol]}:
		return outOfMemory
	}
	switch {
	case strings.HasPrefix(symbol, "cuMem"):
		return f.memoryCall(symbol, a)
	case strings.HasPrefix(symbol, "cuGraph"):
		return f.graphCall(symbol, a)
	}
	return f.otherCall(symbol, a)
}

// context returns the calling thread's, or zero.
func (f *fake) context() uint64 {
	if stack := f.contexts[unix.Gettid()]; len(stack) > 0 {
		return stack[len(stack)-1]
	}
	return 0
}

func put[T any](addr uint64, value T) { *mem.At[T](addr) = value }

func (f *fake) create(addr uint64, object any) {
	put(addr, uint64(len(f.objects)))
	f.objects = append(f.objects, object)
}

var attributes = map[uint64]int32{75: 9, 1: 1024, 2: 1024, 3: 1024, 4: 64, 5: 1 << 30, 97: 48 << 10}

func (f *fake) otherCall(symbol string, a words) uint64 {
	switch thread := unix.Gettid(); symbol {
	case "cuDriverGetVersion":
		put(a[0], f.version)
	case "cuDeviceGetCount":
		put(a[0], int32(1))
	case "cuDeviceTotalMem":
		put(a[0], uint64(fakeMemory))
	case "cuDeviceGetAttribute":
		put(a[0], max(attributes[uint64(uint32(a[1]))], 1))
		if uint32(a[1]) == 76 { // the minor version
			put(a[0], int32(0))
		}
	case "cuCtxCreate":
		put(a[0], uint64(fakeContext+f.calls[symbol]-1))
		f.contexts[thread] = append(f.contexts[thread], *mem.At[uint64](a[0]))
	case "cuCtxPushCurrent":
		f.contexts[thread] = append(f.contexts[thread], a[0])
	case "cuCtxPopCurrent":
		f.contexts[thread] = f.contexts[thread][:len(f.contexts[thread])-1]
	case "cuModuleLoadDataEx":
		f.create(a[0], &fakeModule{})
	case "cuModuleGetFunction":
		f.create(a[0], &fakeFunction{f.objects[a[1]].(*fakeModule), unix.BytePtrToString(mem.At[byte](a[2]))})
	case "cuModuleUnload":
		f.unload(f.objects[a[0]].(*fakeModule))
	case "cuFuncGetAttribute":
		if a[1] == 0 { // the most threads
			put(a[0], int32(1024))
		}
	case "cuStreamCreate":
		f.streams = append(f.streams, &fakeStream{context: f.context()})
		f.create(a[0], f.streams[len(f.streams)-1])
	case "cuStreamQuery":
		if f.objects[a[0]].(*fakeStream).busy() {
			return notReady
		}
	case "cuStreamWriteValue64":
		f.enqueue(a[0], func() bool { mem.At[atomic.Uint64](a[1]).Store(a[2]); return true })
	case "cuStreamWaitValue64":
		f.t.Error("a stream waits in a way that the driver's scheduler does not see")
	case "cuEventCreate":
		f.create(a[0], &fakeEvent{timed: uint32(a[1]) == 0})
	case "cuEventRecord":
		e, s := f.objects[a[0]].(*fakeEvent), f.objects[a[1]].(*fakeStream)
		if e.timed {
			f.enqueue(a[1], func() bool { e.time = f.clock; return true })
		}
		e.stream, e.until = s, s.given
	case "cuEventElapsedTime":
		start, end := f.objects[a[1]].(*fakeEvent), f.objects[a[2]].(*fakeEvent)
		if !start.timed || !end.timed || start.pending() || end.pending() {
			f.t.Error("an event has no time")
		}
		put(a[0], float32((end.time-start.time).Seconds()*1000))
	case "cuStreamWaitEvent":
		f.wait(a[0], *f.objects[a[1]].(*fakeEvent))
	case "cuLaunchKernel":
		f.launch(a[8], f.parse(a[0], a[1]*a[4], a[10]))
	}
	return 0
}

func (f *fake) wait(stream uint64, e fakeEvent) {
	s := f.objects[stream].(*fakeStream)
	f.enqueue(stream, func() bool {
		s.waiting = e.pending()
		return !s.waiting
	})
}

// stalled reports whether other streams have taken all channels: by a wait, or by a command behind unfinished work.
func (f *fake) stalled(s *fakeStream) bool {
	if f.channels == 0 {
		return false
	}
	taken := 0
	for _, other := range f.streams {
		if other.began < s.began && (other.waiting || len(other.work) > 1) {
			taken++
		}
	}
	return taken >= f.channels
}

func (f *fake) unload(m *fakeModule) {
	m.unloaded = true
	for _, g := range f.graphs {
		if g.live > 0 && slices.ContainsFunc(g.nodes, func(l fakeLaunch) bool { return l.module == m }) {
			f.t.Error("a module was unloaded while a graph refers to it")
		}
	}
}

func (f *fake) memoryCall(symbol string, a words) uint64 {
	switch symbol {
	case "cuMemGetAllocationGranularity":
		put(a[0], uint64(2<<20))
	case "cuMemCreate":
		if f.mapped+a[1] > fakeMemory {
			return outOfMemory
		}
	case "cuMemMap":
		f.mapped += a[1]
	case "cuMemUnmap":
		f.mapped -= a[1]
	case "cuMemAlloc", "cuMemHostAlloc", "cuMemAddressReserve":
		m, err := unix.Mmap(-1, 0, int(a[1]), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return outOfMemory
		}
		f.mappings[mem.AddressOf(m)] = m
		put(a[0], mem.AddressOf(m))
	case "cuMemFree", "cuMemFreeHost", "cuMemAddressFree":
		if err := unix.Munmap(f.mappings[a[0]]); err != nil {
			f.t.Errorf("%s of %#x: %v", symbol, a[0], err)
		}
		delete(f.mappings, a[0])
	case "cuMemcpyAsync":
		f.enqueue(a[3], func() bool { copy(mem.Bytes(a[0], a[2]), mem.Bytes(a[1], a[2])); return true })
	}
	return 0
}

func (f *fake) graphCall(symbol string, a words) uint64 {
	node := func(params uint64) fakeLaunch { // offsets from cuda.h
		items := uint64(*mem.At[uint32](params + 8)) * uint64(*mem.At[uint32](params + 20))
		return f.parse(*mem.At[uint64](params), items, *mem.At[uint64](params + 48))
	}
	switch symbol {
	case "cuGraphCreate":
		f.graphs = append(f.graphs, &fakeGraph{live: 1})
		f.create(a[0], f.graphs[len(f.graphs)-1])
	case "cuGraphAddKernelNode":
		g := f.objects[a[1]].(*fakeGraph)
		if n := uint64(len(g.nodes)); a[3] != min(n, 1) || n > 0 && *mem.At[uint64](a[2]) != n {
			f.t.Error("a node does not follow the one before")
		}
		g.nodes = append(g.nodes, node(a[4]))
		put(a[0], uint64(len(g.nodes)))
	case "cuGraphInstantiateWithFlags":
		f.objects[a[1]].(*fakeGraph).live++
		put(a[0], a[1])
	case "cuGraphDestroy", "cuGraphExecDestroy":
		f.objects[a[0]].(*fakeGraph).live--
	case "cuGraphExecKernelNodeSetParams":
		l := node(a[2])
		if l.name == "nested" {
			f.calls["refused node"]++
			return invalidValue
		}
		if len(l.args) > 512 {
			f.t.Error("a node was given more arguments than it was made with")
		}
		f.objects[a[0]].(*fakeGraph).nodes[a[1]-1] = l
	case "cuGraphLaunch":
		g, s := f.objects[a[0]].(*fakeGraph), f.objects[a[1]].(*fakeStream)
		if g.stream != nil && g.stream != s && g.stream.done < g.until {
			f.t.Error("a graph made one stream wait for another")
		}
		for _, l := range g.nodes {
			f.launch(a[1], l)
		}
		g.stream, g.until = s, s.given
		f.calls[fmt.Sprint("chain of ", len(g.nodes))]++
	}
	return 0
}

func (f *fake) parse(function, items, extras uint64) fakeLaunch {
	l := fakeLaunch{fakeFunction: f.objects[function].(*fakeFunction), items: items}
	if extras != 0 {
		list := mem.At[[5]uint64](extras)
		l.args = slices.Clone(mem.Bytes(list[1], *mem.At[uint64](list[3])))
	}
	return l
}

// launch queues a kernel of testImage.
func (f *fake) launch(stream uint64, l fakeLaunch) {
	f.enqueue(stream, func() bool {
		if l.module.unloaded || l.name == "blank" {
			f.t.Errorf("%s should not run", l.name)
			return true
		}
		word := mem.At[atomic.Uint64](binary.LittleEndian.Uint64(l.args))
		switch {
		case word == nil:
			f.fault = illegalAddress
		case l.name == "gate":
			return word.Load() != 0
		default:
			word.Store(word.Load()*31 + uint64(binary.LittleEndian.Uint32(l.args[8:])) + l.items)
		}
		return true
	})
}

func (s *fakeStream) busy() bool { return len(s.work) > 0 }

func (f *fake) enqueue(stream uint64, step func() (done bool)) {
	s := f.objects[stream].(*fakeStream)
	if s.given++; !s.busy() {
		f.began++
		s.began = f.began
		go f.serve(s)
	}
	if s.work = append(s.work, step); len(s.work) > 710 {
		f.t.Error("a stream was given more than it holds")
	}
}

func (f *fake) serve(s *fakeStream) {
	for busy := true; busy; {
		f.mu.Lock()
		for s.busy() && f.fault == 0 && !f.stalled(s) && s.work[0]() {
			s.work, s.done = s.work[1:], s.done+1
		}
		if f.fault != 0 {
			s.work = nil
		}
		busy = s.busy()
		f.mu.Unlock()
		if busy {
			time.Sleep(100 * time.Microsecond)
		}
	}
}
