//go:build linux

// Package cuda is NVIDIA's driver API, as cuda.h declares it: functions, result codes, constants and structs, with no
// policy. Bind [Functions] to the library named [Library], and then call each by the rules of [dylib.Function.Call].
// It is imported as cu, so that cu.MemAlloc reads like cuMemAlloc.
package cuda

import "github.com/doorbell/doorbell/internal/driver/dylib"

// Library is the name under which the driver installs itself.
const Library = "libcuda.so.1"

// Functions lists all that follow.
var Functions dylib.Table

// The driver's functions, each of which returns a [Result]. A symbol's suffix is the version of its ABI.
var (
	Init               = Functions.Declare("cuInit")
	DriverGetVersion   = Functions.Declare("cuDriverGetVersion")
	GetErrorName       = Functions.Declare("cuGetErrorName")
	GetErrorString     = Functions.Declare("cuGetErrorString")
	DeviceGetCount     = Functions.Declare("cuDeviceGetCount")
	DeviceGet          = Functions.Declare("cuDeviceGet")
	DeviceGetName      = Functions.Declare("cuDeviceGetName")
	DeviceGetAttribute = Functions.Declare("cuDeviceGetAttribute")
	DeviceTotalMem     = Functions.Declare("cuDeviceTotalMem_v2")

	CtxCreate      = Functions.Declare("cuCtxCreate_v2")
	CtxDestroy     = Functions.Declare("cuCtxDestroy_v2")
	CtxPushCurrent = Functions.Declare("cuCtxPushCurrent_v2")
	CtxPopCurrent  = Functions.Declare("cuCtxPopCurrent_v2")
	CtxSynchronize = Functions.Declare("cuCtxSynchronize")
	CtxGetLimit    = Functions.Declare("cuCtxGetLimit")
	CtxSetLimit    = Functions.Declare("cuCtxSetLimit")

	ModuleLoadDataEx               = Functions.Declare("cuModuleLoadDataEx")
	ModuleUnload                   = Functions.Declare("cuModuleUnload")
	ModuleGetFunction              = Functions.Declare("cuModuleGetFunction")
	ModuleGetGlobal                = Functions.Declare("cuModuleGetGlobal_v2")
	FuncGetAttribute               = Functions.Declare("cuFuncGetAttribute")
	FuncSetAttribute               = Functions.Declare("cuFuncSetAttribute")
	OccupancyMaxPotentialBlockSize = Functions.Declare("cuOccupancyMaxPotentialBlockSize")

	MemAlloc                = Functions.Declare("cuMemAlloc_v2")
	MemAllocManaged         = Functions.Declare("cuMemAllocManaged")
	MemFree                 = Functions.Declare("cuMemFree_v2")
	MemHostAlloc            = Functions.Declare("cuMemHostAlloc")
	MemFreeHost             = Functions.Declare("cuMemFreeHost")
	MemHostRegister         = Functions.Declare("cuMemHostRegister_v2")
	MemHostUnregister       = Functions.Declare("cuMemHostUnregister")
	MemHostGetDevicePointer = Functions.Declare("cuMemHostGetDevicePointer_v2")
	Memcpy                  = Functions.Declare("cuMemcpy")

	MemGetAllocationGranularity = Functions.Declare("cuMemGetAllocationGranularity")
	MemCreate                   = Functions.Declare("cuMemCreate")
	MemRelease                  = Functions.Declare("cuMemRelease")
	MemAddressReserve           = Functions.Declare("cuMemAddressReserve")
	MemAddressFree              = Functions.Declare("cuMemAddressFree")
	MemMap                      = Functions.Declare("cuMemMap")
	MemUnmap                    = Functions.Declare("cuMemUnmap")
	MemSetAccess                = Functions.Declare("cuMemSetAccess")

	GraphCreate                  = Functions.Declare("cuGraphCreate")
	GraphDestroy                 = Functions.Declare("cuGraphDestroy")
	GraphAddKernelNode           = Functions.Declare("cuGraphAddKernelNode_v2")
	GraphInstantiate             = Functions.Declare("cuGraphInstantiateWithFlags")
	GraphExecDestroy             = Functions.Declare("cuGraphExecDestroy")
	GraphExecKernelNodeSetParams = Functions.Declare("cuGraphExecKernelNodeSetParams_v2")
	GraphLaunch                  = Functions.Declare("cuGraphLaunch")

	EventCreate      = Functions.Declare("cuEventCreate")
	EventDestroy     = Functions.Declare("cuEventDestroy_v2")
	EventElapsedTime = Functions.Declare("cuEventElapsedTime")
	EventRecord      = Functions.Declare("cuEventRecord")

	StreamCreate       = Functions.Declare("cuStreamCreate")
	StreamQuery        = Functions.Declare("cuStreamQuery")
	StreamWriteValue64 = Functions.Declare("cuStreamWriteValue64_v2")
	StreamWaitEvent    = Functions.Declare("cuStreamWaitEvent")
	LaunchKernel       = Functions.Declare("cuLaunchKernel")
	MemcpyAsync        = Functions.Declare("cuMemcpyAsync")
	MemsetD8Async      = Functions.Declare("cuMemsetD8Async")
	MemsetD16Async     = Functions.Declare("cuMemsetD16Async")
	MemsetD32Async     = Functions.Declare("cuMemsetD32Async")
)
