// Package device is the interface between the software HSA runtime (hsa/soft) and whatever runs its kernels. The
// runtime handles queues, packets and signals. A [Driver] supplies memory, and a [Device] for each GPU, which loads
// code and runs each [Dispatch]. Package emu/cpu/cpudev is the driver for the CPU.
package device

import (
	"context"

	"github.com/doorbell/doorbell/internal/base/clock"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// Config describes the GPUs to emulate. The zero value is one GPU of the default target.
type Config struct {
	Target string
	Engine string // empty for the fastest
	GPUs   int

	// FastMath lets matrix and dot products round as the engine finds quickest. ListApproximate names, on standard
	// error, each approximate instruction that is executed.
	FastMath, ListApproximate bool

	Cache Cache

	// XNACK turns that feature on, if the processor has it and Target does not mention it.
	XNACK bool

	// MemoryBytes is the size of each GPU's memory, which holds scratch too. Zero is all that there is.
	MemoryBytes uint64

	// Workers is the most cores that each GPU runs kernels on. It defaults to GOMAXPROCS, or a lower CPU quota.
	Workers int

	// ROCmClient allows what programs written for ROCr do, and Go programs do not: store to a signal from the host or
	// ring a doorbell from a kernel without a call, write constant data with a copy kernel, read a little past the
	// kernel arguments, and make stray loads, which are out of bounds but would not fault on a card.
	ROCmClient bool

	// AliasLocks gives locked (pinned) memory a second address, as HIP 5 expects. The host cannot use it.
	AliasLocks bool

	// MirrorDeviceMemory makes kernels, copies and fills reach the GPUs' buffers through a second mapping, which lies
	// Region.Shift lower. So mem.TouchedPages of a buffer are those that the host has touched itself. It needs
	// mem.CheckMirroring to succeed.
	MirrorDeviceMemory bool

	// Quarantine delays the reuse of freed addresses for as long as possible, so that a use after free faults.
	Quarantine bool

	// WatchGlobal and WatchShared say how kernels are instrumented for checks that follow their accesses.
	WatchGlobal, WatchShared ir.Watch

	// CheckWaits and CheckStrayLoads turn on the calls of Client.MissingWait and Client.StrayLoad.
	CheckWaits, CheckStrayLoads bool
}

// Cache says where compiled kernels are kept for later processes. The zero value keeps none.
type Cache struct {
	Dir    string
	Chosen bool // by the user, who is then told if it cannot be used
}

// Opener starts a driver. The runtime keeps the memory that kernels may touch in the table. Interrupt is to be called
// when a kernel raises one (s_sendmsg), and does not block.
type Opener func(config Config, table *mem.Table, interrupt func()) (Driver, error)

// Driver is a set of GPUs that share one address space with the host. Errors are of type *hsa.Error.
type Driver interface {
	Devices() []Device

	// Host returns the heap of host memory that all the devices can reach.
	Host() Heap

	// Owns reports whether an address belongs to one of the heaps, even if nothing is allocated there.
	Owns(addr uint64) bool

	// Unowned returns the addresses around addr that belong to none of the heaps. It is empty if addr does.
	Unowned(addr uint64) mem.Region

	// Copy and Fill move memory, and return when it is done. The caller has checked the ranges, which may overlap.
	Copy(dst, src, size uint64) error
	Fill(dst, size uint64, pattern []byte) error

	// Close releases the devices and all memory. No dispatch may be in progress.
	Close()
}

// Heap is the memory of the host or of one GPU. The runtime makes one call of Allocate or Free at a time.
type Heap interface {
	// Allocate returns zeroed memory that is aligned to hsa.PoolAlignment. A buffer is memory that the program asked
	// for; the rest holds the runtime's queues and code.
	Allocate(size uint64, buffer bool) (Block, error)
	Free(Block)

	// Charge takes bytes from the capacity, for memory that the runtime maps itself, and Refund gives them back. They
	// may be called at any time.
	Charge(size uint64) error
	Refund(size uint64)

	// Capacity returns how many bytes are free, and how many there are in all.
	Capacity() (free, total uint64)
}

// Block is an allocation. Shift is as in mem.Region.
type Block struct{ Addr, Size, Shift uint64 }

// Device is one GPU. Its methods are safe for concurrent use.
type Device interface {
	Heap
	Properties() Properties

	// Load places a code object at base, which is in the device's heap, and links it against the external symbols.
	// Unload comes before that memory is freed, and fails any dispatch that still runs the code.
	Load(module *image.Module, base uint64, external map[string]uint64) (unload func(), err error)

	// Submit starts a dispatch, and has d.Client.Done called exactly once: before it returns, or later from any
	// goroutine. The dispatch is the device's until then. Cancelling the context aborts it.
	Submit(ctx context.Context, d *Dispatch)

	// StrayLoads returns how many stray loads work-items have made. See Config.ROCmClient.
	StrayLoads() uint64
}

// Properties is what a GPU reports about itself. The runtime fills in the agent's identity and its limits on queues.
type Properties struct {
	hsa.AgentInfo
	SharedAperture, PrivateAperture uint32 // the high halves of flat addresses
}

// TimestampHz is the rate of [Timestamp].
const TimestampHz = 1_000_000_000

// Timestamp returns HSA's system clock. The clocks that kernels read are derived from it.
func Timestamp() uint64 { return uint64(clock.Now()) }
