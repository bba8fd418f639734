//go:build linux

package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
	"github.com/doorbell/doorbell/internal/driver/dylib"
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
	err := invoke(cu.DeviceGetCount, uintptr(unsafe.Pointer(&n)))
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
	if err := invoke(cu.DeviceGet, uintptr(unsafe.Pointer(&handle)), uintptr(index)); err != nil {
		return card{}, err
	}
	c := card{handle: uintptr(handle)}
	err := cmp.Or(
		invoke(cu.DeviceGetName, uintptr(unsafe.Pointer(&name)), uintptr(len(name)-1), c.handle),
		invoke(cu.DeviceTotalMem, uintptr(unsafe.Pointer(&memory)), c.handle),
	)
	attr := func(which int) int {
		var value int32
		err = cmp.Or(err, invoke(cu.DeviceGetAttribute, uintptr(unsafe.Pointer(&value)), uintptr(which), c.handle))
		return int(value)
	}
	axes := func(x int) [3]uint32 { return [3]uint32{uint32(attr(x)), uint32(attr(x + 1)), uint32(attr(x + 2))} }

	c.capability = attr(cu.DeviceCapabilityMajor)
	c.canMap = attr(cu.DeviceVirtualMemory) != 0
	c.canReport = attr(cu.DeviceStreamMemoryOps64) != 0 && attr(cu.DeviceUnifiedAddressing) != 0
	c.info = backend.Info{
		Model:  dylib.GoString(&name[0]),
		Vendor: "NVIDIA",
		Target: fmt.Sprintf("sm_%d%d", c.capability, attr(cu.DeviceCapabilityMinor)),
		Driver: versionName(version),

		MemoryBytes:  memory,
		ComputeUnits: attr(cu.DeviceMultiprocessors),
		WaveSize:     attr(cu.DeviceWarpSize),
		ClockHz:      1000 * uint64(attr(cu.DeviceClockKHz)),
		TimestampHz:  1e9, // %globaltimer counts nanoseconds

		MaxGroupSize:   attr(cu.DeviceMaxThreadsPerBlock),
		MaxGroupDim:    axes(cu.DeviceMaxBlockDimX),
		MaxGroups:      axes(cu.DeviceMaxGridDimX),
		MaxSharedBytes: attr(cu.DeviceMaxSharedOptIn),

		HostAtomics: attr(cu.DeviceHostNativeAtomics) != 0,
		Managed:     attr(cu.DeviceConcurrentManaged) != 0, // without it, the host may not touch any while a kernel runs
	}
	return c, err
}
