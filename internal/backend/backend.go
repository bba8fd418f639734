// Package backend is the narrow interface that a device implements: start with Device and Queue.
//
// A back end moves commands to a device and reports how far it has got. Everything else is done once, in internal/core
// ("the core"), and a back end may rely on it:
//
//   - Arguments, grids and ranges have been checked against Info and KernelInfo. No size or grid is zero.
//   - Memory is freed, and a program unloaded, only after every command that uses it has finished or its queue has
//     been closed.
//   - Host functions, events of other devices and whatever exceeds a queue's capacity are held back in Go.
//   - Signals are eight bytes of Host memory, and Go slices are staged through Host memory.
//   - Each object is closed or freed at most once, and nothing is called during or after Device.Close.
//
// Methods are safe for concurrent use unless they say otherwise, and none but Queue.Await and Device.Load may wait
// for a running kernel.
package backend

import (
	"context"
	"math"
	"time"
)

// Device is one open GPU.
type Device interface {
	Info() Info

	// Load picks the device's code out of image, which may be a bundle, and makes every kernel ready to launch.
	// It does not run constructors. The image is the back end's to keep. An image that is damaged, or that holds
	// only other targets, is ErrInvalidImage, and in the second case the message lists them. If it must wait
	// for running kernels, it gives up when ctx ends, which it does when the device is closed.
	Load(ctx context.Context, image []byte) (Program, error)

	// Alloc returns size bytes with undefined contents, aligned to at least 256 bytes.
	Alloc(kind MemoryKind, size uint64) (Memory, error)

	// Pin lets the device reach memory of the caller's, at any alignment, until it is freed.
	Pin(host []byte) (Memory, error)

	// Free releases what Alloc or Pin returned.
	Free(Memory)

	NewQueue() (Queue, error)

	// Err returns an error that wraps ErrDeviceLost if the device can do no more work. Like Queue.Progress, it is
	// cheap and may lag.
	Err() error

	// Close releases all memory and programs that are left. Every queue has been closed before.
	Close() error
}

// Info describes a device.
type Info struct {
	Model  string // such as "NVIDIA H100 80GB HBM3"
	Vendor string
	Target string // such as "gfx1030" or "sm_90"
	Driver string // the driver's version, if there is a driver
	Engine string // what runs the software GPU's kernels, such as "avx512"; empty on hardware

	Fallback string // why Engine is slower than the CPU allows, if it is and was not asked for

	MemoryBytes  uint64
	ComputeUnits int
	WaveSize     int
	ClockHz      uint64 // the shader clock
	TimestampHz  uint64 // the constant-rate clock that kernels can read

	MaxGroupSize   int       // work-items in a group
	MaxGroupDim    [3]uint32 // work-items in a group, along each axis
	MaxGroups      [3]uint32 // groups in a grid, along each axis
	MaxItems       uint64    // groups times group size along any one axis; 0 for no further limit
	MaxSharedBytes int       // static and dynamic together, in a group

	HostAtomics bool // host and kernels may read-modify-write the same Host memory at once
	Managed     bool // Alloc supports ManagedMemory
}

// MemoryKind says where memory lives.
type MemoryKind uint8

// The kinds of memory.
const (
	DeviceMemory  MemoryKind = iota // the device's own
	HostMemory                      // pinned, and coherent with running kernels
	ManagedMemory                   // reached by both sides, and placed by the driver
	PinnedMemory                    // the caller's; from Pin, never from Alloc
)

// Memory is one allocation, or a program's global.
type Memory struct {
	Kind MemoryKind
	Addr uint64 // as kernels and commands see it
	Size uint64

	// Host is the same Size bytes as the host sees them. For DeviceMemory it is nil, unless plain loads and stores
	// are the best way to reach it, as on the software GPU: the core then copies without staging where it can.
	Host []byte

	Handle any // the back end's own
}

// Program is a loaded image.
type Program interface {
	EntryPoints() EntryPoints

	// Globals returns the symbols of the variables.
	Globals() []string

	// Global returns a variable by its symbol, or ErrNotFound. The result is never passed to Free.
	Global(name string) (Memory, error)

	Unload()
}

// Kernel is an entry point of a program.
type Kernel interface {
	// Info returns the same unchanging description every time.
	Info() *KernelInfo

	// BestGroupSize returns the size of group that fills the device best, given each group's dynamic shared memory.
	BestGroupSize(sharedBytes int) (int, error)
}

// KernelInfo describes a kernel.
type KernelInfo struct {
	Name   string  // the symbol, without ".kd"
	Params []Param // in the source's order; hidden arguments are the back end's business

	MaxGroupSize      int
	RequiredGroupSize [3]uint32 // all zero unless the kernel takes only this size
	SharedBytes       int       // static, for each group
	PrivateBytes      int       // scratch or local memory, for each work-item
	Registers         int       // vector registers, for each work-item
	WaveSize          int       // zero if every kernel has the device's

	// MaxRanges is how many ranges of DeviceMemory may follow the arguments in Launch.Args, each as a 64-bit address
	// and size. They must outlive the launch. The kernel's atomics are faster within them.
	MaxRanges int
}

// Param is where one argument goes in Launch.Args.
type Param struct {
	Name         string // empty if the image does not say
	Offset, Size int
	Kind         ParamKind
}

// ParamKind is what the image says of a parameter.
type ParamKind uint8

// The kinds of parameter.
const (
	UnknownParam ParamKind = iota // the image gives only a size
	PointerParam
	ValueParam
)

// Launch is one run of a kernel.
type Launch struct {
	Kernel      Kernel
	Groups      [3]uint32
	GroupSize   [3]uint32
	SharedBytes uint32 // dynamic
	Args        []byte // laid out as KernelInfo.Params says, up to the end of the last one; then any ranges
}

// Position is a place on a queue's timeline. The core chooses positions: they start above zero and grow, with gaps.
type Position uint64

// Timestamp is a reading of a device's constant-rate clock, from an origin that all its queues share.
type Timestamp = time.Duration

// NoTimestamp is a reading that was lost with the device.
const NoTimestamp Timestamp = math.MinInt64

// RaceDetector is a Device that detects data races, and so must be told what orders its work.
type RaceDetector interface {
	// Synced says that the user knows that a queue has reached a position, so all later work happens after it.
	Synced(q Queue, at Position)

	// Forget says that memory is reused, so earlier accesses cannot race with later ones.
	Forget(Memory)

	// Trust says that waves share an allocation by a protocol with the host, so races in it are false positives.
	Trust(Memory)
}

// Printer is a Device that takes the output of kernels by a protocol of its vendor's.
type Printer interface {
	// PrintTo says where that goes. The core calls it once, first of all.
	PrintTo(Console)
}

// Console writes the text of kernels to standard output or error, after all that earlier kernels have printed. It may
// block, so no call of the core's may wait for it but Device.Close.
type Console func(text []byte, isError bool)
