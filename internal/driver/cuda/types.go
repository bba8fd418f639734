//go:build linux

package cuda

import "structs"

// Values of CUdevice_attribute.
const (
	DeviceMaxThreadsPerBlock = 1
	DeviceMaxBlockDimX       = 2 // Y and Z follow
	DeviceMaxGridDimX        = 5 // likewise
	DeviceWarpSize           = 10
	DeviceClockKHz           = 13
	DeviceMultiprocessors    = 16
	DeviceUnifiedAddressing  = 41
	DeviceCapabilityMajor    = 75
	DeviceCapabilityMinor    = 76
	DeviceHostNativeAtomics  = 86
	DeviceConcurrentManaged  = 89
	DeviceMaxSharedOptIn     = 97
	DeviceVirtualMemory      = 102
	DeviceStreamMemoryOps64  = 122
)

// Values of CUfunction_attribute.
const (
	FuncMaxThreads       = 0
	FuncSharedBytes      = 1
	FuncLocalBytes       = 3
	FuncRegisters        = 4
	FuncMaxDynamicShared = 8
	FuncClusterMustBeSet = 10
	FuncClusterWidth     = 11
)

// Flags and options, named after cuda.h's.
const (
	StreamNonBlocking  = 1
	EventDisableTiming = 2
	LimitStackSize     = 0

	JITErrorLogBuffer          = 5
	JITErrorLogBufferSizeBytes = 6

	LaunchParamEnd           = 0
	LaunchParamBufferPointer = 1
	LaunchParamBufferSize    = 2

	MemHostDeviceMap           = 2 // of both cuMemHostAlloc and cuMemHostRegister
	MemAttachGlobal            = 1
	MemAllocationTypePinned    = 1
	MemAllocGranularityMinimum = 0
	MemLocationTypeDevice      = 1
	MemAccessReadWrite         = 3
)

// KernelNodeParams is CUDA_KERNEL_NODE_PARAMS_v2.
type KernelNodeParams struct {
	_                   structs.HostLayout
	Function            uintptr
	Shape               [7]uint32 // grid, block and shared bytes, in cuLaunchKernel's order
	KernelParams, Extra uintptr
	Kernel, Context     uintptr
}

// MemAllocationProp is CUmemAllocationProp.
type MemAllocationProp struct {
	_                 structs.HostLayout
	Type, HandleTypes int32
	Location          MemLocation
	Win32Metadata     uintptr
	Flags             [8]byte
}

// MemLocation is CUmemLocation.
type MemLocation struct {
	_        structs.HostLayout
	Type, ID int32
}

// MemAccessDesc is CUmemAccessDesc.
type MemAccessDesc struct {
	_        structs.HostLayout
	Location MemLocation
	Flags    int32
}
