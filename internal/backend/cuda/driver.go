//go:build linux

// Package cuda runs work on NVIDIA GPUs through the driver API, which it loads at run time.
//
// Three facts about the driver shape it. A context is current per OS thread, so every call binds it first. Loading,
// freeing and a few other calls wait for all running kernels and hold up every other call meanwhile, so they are made
// only when the context is quiet (quiet.go). And asking about a stream costs more than a microsecond, so each stream
// reports its progress by writing to pinned memory (queue.go), unless that would take the last channel (channel.go).
//
// Launches that back up go to a goroutine (feeder.go), which makes them many at a time through graphs (chain.go).
package cuda

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/driver/dylib"
)

// oldestDriver is CUDA 12.0, or release 525: the first with stream memory operations always on, and with
// the second version of a graph's kernel nodes.
const oldestDriver = 12000

// entry is a function of the driver. Its symbol carries the version of the ABI that this package speaks.
type entry struct{ *dylib.Function }

var entries dylib.Table

func declare(symbol string) *entry { return &entry{entries.Declare(symbol)} }

var (
	cuInit               = declare("cuInit")
	cuDriverGetVersion   = declare("cuDriverGetVersion")
	cuGetErrorName       = declare("cuGetErrorName")
	cuGetErrorString     = declare("cuGetErrorString")
	cuDeviceGetCount     = declare("cuDeviceGetCount")
	cuDeviceGet          = declare("cuDeviceGet")
	cuDeviceGetName      = declare("cuDeviceGetName")
	cuDeviceGetAttribute = declare("cuDeviceGetAttribute")
	cuDeviceTotalMem     = declare("cuDeviceTotalMem_v2")

	cuCtxCreate      = declare("cuCtxCreate_v2")
	cuCtxDestroy     = declare("cuCtxDestroy_v2")
	cuCtxPushCurrent = declare("cuCtxPushCurrent_v2")
	cuCtxPopCurrent  = declare("cuCtxPopCurrent_v2")
	cuCtxSynchronize = declare("cuCtxSynchronize")
	cuCtxGetLimit    = declare("cuCtxGetLimit")
	cuCtxSetLimit    = declare("cuCtxSetLimit")

	cuModuleLoadDataEx               = declare("cuModuleLoadDataEx")
	cuModuleUnload                   = declare("cuModuleUnload")
	cuModuleGetFunction              = declare("cuModuleGetFunction")
	cuModuleGetGlobal                = declare("cuModuleGetGlobal_v2")
	cuFuncGetAttribute               = declare("cuFuncGetAttribute")
	cuFuncSetAttribute               = declare("cuFuncSetAttribute")
	cuOccupancyMaxPotentialBlockSize = declare("cuOccupancyMaxPotentialBlockSize")

	cuMemAlloc                = declare("cuMemAlloc_v2")
	cuMemAllocManaged         = declare("cuMemAllocManaged")
	cuMemFree                 = declare("cuMemFree_v2")
	cuMemHostAlloc            = declare("cuMemHostAlloc")
	cuMemFreeHost             = declare("cuMemFreeHost")
	cuMemHostRegister         = declare("cuMemHostRegister_v2")
	cuMemHostUnregister       = declare("cuMemHostUnregister")
	cuMemHostGetDevicePointer = declare("cuMemHostGetDevicePointer_v2")
	cuMemcpy                  = declare("cuMemcpy")

	cuMemGetAllocationGranularity = declare("cuMemGetAllocationGranularity")
	cuMemCreate                   = declare("cuMemCreate")
	cuMemRelease                  = declare("cuMemRelease")
	cuMemAddressReserve           = declare("cuMemAddressReserve")
	cuMemAddressFree              = declare("cuMemAddressFree")
	cuMemMap                      = declare("cuMemMap")
	cuMemUnmap                    = declare("cuMemUnmap")
	cuMemSetAccess                = declare("cuMemSetAccess")

	cuGraphCreate                  = declare("cuGraphCreate")
	cuGraphDestroy                 = declare("cuGraphDestroy")
	cuGraphAddKernelNode           = declare("cuGraphAddKernelNode_v2")
	cuGraphInstantiate             = declare("cuGraphInstantiateWithFlags")
	cuGraphExecDestroy             = declare("cuGraphExecDestroy")
	cuGraphExecKernelNodeSetParams = declare("cuGraphExecKernelNodeSetParams_v2")
	cuGraphLaunch                  = declare("cuGraphLaunch")

	cuEventCreate      = declare("cuEventCreate")
	cuEventDestroy     = declare("cuEventDestroy_v2")
	cuEventElapsedTime = declare("cuEventElapsedTime")
	cuEventRecord      = declare("cuEventRecord")

	cuStreamCreate       = declare("cuStreamCreate")
	cuStreamQuery        = declare("cuStreamQuery")
	cuStreamWriteValue64 = declare("cuStreamWriteValue64_v2")
	cuStreamWaitEvent    = declare("cuStreamWaitEvent")
	cuLaunchKernel       = declare("cuLaunchKernel")
	cuMemcpyAsync        = declare("cuMemcpyAsync")
	cuMemsetD8Async      = declare("cuMemsetD8Async")
	cuMemsetD16Async     = declare("cuMemsetD16Async")
	cuMemsetD32Async     = declare("cuMemsetD32Async")
)

// status calls the function, by the rules of [dylib.Function.Call].
//
//go:uintptrescapes
func (e *entry) status(args ...uintptr) result { return result(e.Call(args...)) }

// call is status with an error.
//
//go:uintptrescapes
func (e *entry) call(args ...uintptr) error {
	return e.errorFor(e.status(args...))
}

// errAbsent means that the machine has no NVIDIA GPU, as opposed to one that does not work.
var errAbsent = fmt.Errorf("%w: found no NVIDIA GPU", backend.ErrNoDevice)

// start loads and initialises the driver, once, and returns its version.
var start = sync.OnceValues(func() (int32, error) {
	library, err := openLibrary()
	if err != nil {
		return 0, err
	}
	return startWith(library)
})

func startWith(library dylib.Library) (int32, error) {
	missing := entries.Bind(library)
	if !cuInit.Found() || !cuDriverGetVersion.Found() || !cuGetErrorName.Found() || !cuGetErrorString.Found() {
		return 0, fmt.Errorf("%w: not NVIDIA's driver: %w", backend.ErrNoDevice, missing)
	}
	started := cuInit.status(0)
	if started == noDevice || started == stubLibrary {
		return 0, fmt.Errorf("%w (cuInit: %v)", errAbsent, started)
	}
	var version int32
	switch err := cuDriverGetVersion.call(uintptr(unsafe.Pointer(&version))); {
	case started != success:
		return 0, fmt.Errorf("%w: NVIDIA's driver does not start: cuInit: %v", backend.ErrNoDevice, started)
	case err != nil:
		return 0, err
	case version < oldestDriver:
		return 0, fmt.Errorf("%w: NVIDIA's driver is for %s; update it to one for %s (release 525) or later",
			backend.ErrUnsupported, versionName(version), versionName(oldestDriver))
	case missing != nil:
		return 0, fmt.Errorf("%w: NVIDIA's driver for %s lacks a function: %w",
			backend.ErrUnsupported, versionName(version), missing)
	}
	return version, nil
}

func versionName(v int32) string { return fmt.Sprintf("CUDA %d.%d", v/1000, v%1000/10) }

// cudaContext is a CUcontext, as the argument list that makes it current.
type cudaContext []uintptr

// bind makes the context current for this goroutine until unbind, which gives the thread back the one that it had:
// other libraries in the process use the same threads.
func (c cudaContext) bind() error {
	runtime.LockOSThread()
	err := cuCtxPushCurrent.call(c...)
	if err != nil {
		runtime.UnlockOSThread()
	}
	return err
}

func (cudaContext) unbind() {
	cuCtxPopCurrent.status(popped...) // it cannot fail after a push
	runtime.UnlockOSThread()
}

// popped is an argument list with a place for a result that nobody reads.
var (
	poppedContext uintptr
	popped        = []uintptr{uintptr(unsafe.Pointer(&poppedContext))}
)
