//go:build linux

package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/driver/dylib"
)

// Values of CUdevice_attribute.
const (
	attrMaxThreadsPerBlock = 1
	attrMaxBlockDimX       = 2 // Y and Z follow
	attrMaxGridDimX        = 5 // likewise
	attrWarpSize           = 10
	attrClockKHz           = 13
	attrMultiprocessors    = 16
	attrUnifiedAddressing  = 41
	attrCapabilityMajor    = 75
	attrCapabilityMinor    = 76
	attrHostNativeAtomics  = 86
	attrConcurrentManaged  = 89
	attrMaxSharedOptIn     = 97
	attrVirtualMemory      = 102
	attrStreamMemoryOps64  = 122
)

// oldestCapability is Volta's, which the built-in kernels are compiled for.
const oldestCapability = 7

// Devices describes the machine's NVIDIA GPUs. Having none is not an error.
func Devices() ([]backend.Info, error) {
	n, err := deviceCount()
	if errors.Is(err, errAbsent) {
		return nil, nil
	}
	var infos []backend.Info
	for i := 0; i < n && err == nil; i++ {
		var c card
		if c, err = describe(i); err == nil {
			infos = append(infos, c.info)
		}
	}
	return infos, err
}

func deviceCount() (int, error) {
	if _, err := start(); err != nil {
		return 0, err
	}
	var n int32
	err := cuDeviceGetCount.call(uintptr(unsafe.Pointer(&n)))
	return int(n), err
}

// card is what can be known of a GPU without opening it.
type card struct {
	handle     uintptr
	capability int  // the major version
	canMap     bool // it has virtual memory management
	canReport  bool // its streams can write to and wait on host memory, at the host's addresses
	info       backend.Info
}

func describe(index int) (card, error) {
	version, _ := start()
	var (
		handle int32
		name   [256]byte
		memory uint64
	)
	if err := cuDeviceGet.call(uintptr(unsafe.Pointer(&handle)), uintptr(index)); err != nil {
		return card{}, err
	}
	c := card{handle: uintptr(handle)}
	err := cmp.Or(
		cuDeviceGetName.call(uintptr(unsafe.Pointer(&name)), uintptr(len(name)-1), c.handle),
		cuDeviceTotalMem.call(uintptr(unsafe.Pointer(&memory)), c.handle),
	)
	attr := func(which int) int {
		var value int32
		err = cmp.Or(err, cuDeviceGetAttribute.call(uintptr(unsafe.Pointer(&value)), uintptr(which), c.handle))
		return int(value)
	}
	axes := func(x int) [3]uint32 { return [3]uint32{uint32(attr(x)), uint32(attr(x + 1)), uint32(attr(x + 2))} }

	c.capability = attr(attrCapabilityMajor)
	c.canMap = attr(attrVirtualMemory) != 0
	c.canReport = attr(attrStreamMemoryOps64) != 0 && attr(attrUnifiedAddressing) != 0
	c.info = backend.Info{
		Model:  dylib.GoString(&name[0]),
		Vendor: "NVIDIA",
		Target: fmt.Sprintf("sm_%d%d", c.capability, attr(attrCapabilityMinor)),
		Driver: versionName(version),

		MemoryBytes:  memory,
		ComputeUnits: attr(attrMultiprocessors),
		WaveSize:     attr(attrWarpSize),
		ClockHz:      1000 * uint64(attr(attrClockKHz)),
		TimestampHz:  1e9, // %globaltimer counts nanoseconds

		MaxGroupSize:   attr(attrMaxThreadsPerBlock),
		MaxGroupDim:    axes(attrMaxBlockDimX),
		MaxGroups:      axes(attrMaxGridDimX),
		MaxSharedBytes: attr(attrMaxSharedOptIn),

		HostAtomics: attr(attrHostNativeAtomics) != 0,
		Managed:     attr(attrConcurrentManaged) != 0, // without it, the host may not touch any while a kernel runs
	}
	return c, err
}
