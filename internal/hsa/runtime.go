// Package hsa is the vocabulary of the Heterogeneous System Architecture as AMD implements it: signals, packets and
// rings in their exact binary layouts, and the Runtime that hands them out.
//
// Runtime asks for nothing that AMD's ROCr library cannot do, so code written against it drives the software GPU and
// a card alike. Addresses are plain numbers. Everything is safe for concurrent use, but an object must not be used
// once it has been destroyed.
package hsa

// Runtime is one instance of an HSA implementation.
type Runtime interface {
	Info() RuntimeInfo

	// Agents returns the processors of the system, CPUs first.
	Agents() []Agent

	// NewSignal returns a signal that every agent can use.
	NewSignal(value int64) (Signal, error)

	// AllowAccess lets agents reach the allocation that starts at addr. Until then only its pool's owner can.
	AllowAccess(addr uint64, agents ...Agent) error

	// Free releases what Pool.Allocate returned.
	Free(addr uint64) error

	// Lock lets agents reach memory of the caller's, and returns the address at which they see it. Locks may overlap.
	Lock(addr, size uint64, agents ...Agent) (uint64, error)

	// Unlock undoes one Lock, given the same addr.
	Unlock(addr uint64) error

	// Close stops all work and releases whatever is left.
	Close() error
}

// RuntimeInfo describes a runtime.
type RuntimeInfo struct {
	Driver      string // its version, if there is a driver
	TimestampHz uint64 // the system clock, which Agent.Elapsed reads
}

// Agent is a CPU or a GPU. A CPU only describes itself and its pools.
type Agent interface {
	Info() AgentInfo
	Pools() []Pool
	NewQueue(QueueConfig) (Queue, error)

	// NewCopyQueue returns a stream of transfers that this agent carries out. It calls onError, at most once and on any
	// goroutine, if a transfer that it accepted cannot be finished.
	NewCopyQueue(onError func(error)) (CopyQueue, error)

	// Load places a code object in the agent's memory, ready to run. It does not run constructors.
	Load(codeObject []byte) (Executable, error)

	// Elapsed returns the system clock at the start and end of the packet that last completed the signal, which must
	// have been on a queue with profiling on.
	Elapsed(completion Signal) (start, end uint64)
}

// AgentKind is hsa_device_type_t.
type AgentKind uint32

// The kinds of agent.
const (
	CPU AgentKind = iota
	GPU
)

// AgentInfo describes an agent. All but the first four fields are zero for a CPU.
type AgentInfo struct {
	Kind         AgentKind
	Node         int
	Model        string
	ComputeUnits int

	Target string // such as "gfx1030" or "gfx90a:xnack-"
	Engine string // what runs a software GPU's kernels; empty on hardware

	Fallback string // why Engine is slower than the CPU allows, if it is and was not asked for

	SIMDsPerUnit int
	WavesPerUnit int // the most that are resident on a compute unit
	WaveSize     int
	ClockHz      uint64 // the shader clock
	TimestampHz  uint64 // the constant-rate clock that kernels can read

	MaxGroupSize    int
	MaxGroupDim     [3]uint32
	MaxGridDim      [3]uint32 // in work-items
	GroupMemorySize int       // LDS, for one work-group

	MinQueueSize, MaxQueueSize uint32 // in packets

	HostAtomics bool // the agent's atomics on fine-grained host memory are atomic with the host's
	HostMemory  bool // all that the agent owns is ordinary memory, which the host may load and store at full speed
}

// Pool is a source of memory.
type Pool interface {
	Info() PoolInfo

	// Allocate returns the address of size bytes, aligned to PoolAlignment.
	Allocate(size uint64) (uint64, error)
}

// PoolAlignment is the alignment of every allocation.
const PoolAlignment = 4096

// PoolFlags is hsa_amd_memory_pool_global_flag_t.
type PoolFlags uint32

// The properties of a pool.
const (
	Kernarg       PoolFlags = 1 << iota // meant for kernel arguments
	FineGrained                         // coherent between agents while kernels run
	CoarseGrained                       // coherent only at the fences of packets
)

// PoolInfo describes a pool of global memory.
type PoolInfo struct {
	Flags PoolFlags
	Size  uint64
}

// QueueConfig describes a queue to be made.
type QueueConfig struct {
	Size      uint32 // in packets; a power of two
	Profiling bool   // record times for Agent.Elapsed

	// OnError is called at most once, on any goroutine, when a packet fails. The queue has stopped by then, and the
	// packet's completion signal is left as it was. OnError may destroy the queue.
	OnError func(error)
}

// Queue is a ring of packets and the processor that takes them.
type Queue interface {
	Ring() *Ring

	// Destroy discards the packets that are left and aborts those that are running. After it returns the queue
	// touches no memory and no signal.
	Destroy()
}

// CopyQueue carries out transfers in the order given, beside the queues, as a DMA engine does. One that is waiting
// never delays another CopyQueue.
type CopyQueue interface {
	// Start queues a transfer without blocking, and keeps none of its slices.
	Start(Transfer) error

	// Destroy discards the transfers that are left. After it returns the copy queue touches no memory and no signal.
	Destroy()
}

// Transfer is a copy or a fill of memory that the agent can reach, at any alignment.
type Transfer struct {
	Dst, Src, Size uint64
	Pattern        []byte // if not empty, it is repeated over Dst and Src is ignored

	After      []Signal // the transfer starts once each has been zero
	Completion Signal   // decremented at the end
}

// Executable is a loaded code object.
type Executable interface {
	// Symbol returns a variable, or a kernel by the name of its descriptor ("name.kd").
	Symbol(name string) (Symbol, error)

	Destroy()
}

// SymbolKind is hsa_symbol_kind_t.
type SymbolKind uint32

// The kinds of symbol.
const (
	VariableSymbol SymbolKind = iota
	KernelSymbol
)

// Symbol is a kernel or a variable of an executable.
type Symbol struct {
	Name string
	Kind SymbolKind
	Addr uint64 // for a kernel, the KernelObject of its dispatch packets
	Size uint64
}
