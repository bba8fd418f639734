// Package cuda runs work on NVIDIA GPUs through the driver API, which it loads at run time.
//
// Three facts about the driver shape it. A context is current per OS thread, so every call binds it first. Loading,
// freeing and a few other calls wait for all running kernels and hold up every other call meanwhile, so they are made
// only when the context is quiet (quiet.go). And asking about a stream costs more than a microsecond, so each stream
// reports its progress by writing to pinned memory (queue.go).
//
// Launches that back up go to a goroutine (feeder.go), which makes them many at a time through graphs (chain.go).
package cuda

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/doorbell/doorbell/internal/backend"
)

// oldestDriver is CUDA 12.0, or release 525: the first with stream memory operations always on, and with
// the second version of a graph's kernel nodes.
const oldestDriver = 12000

// entry is a function of the driver. Its symbol carries the version of the ABI that this package speaks.
type entry struct {
	symbol string
	addr   uintptr
}

var entries []*entry

func declare(symbol string) *entry {
	e := &entry{symbol: symbol}
	entries = append(entries, e)
	return e
}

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

	cuStreamCreate       = declare("cuStreamCreate")
	cuStreamQuery        = declare("cuStreamQuery")
	cuStreamWriteValue64 = declare("cuStreamWriteValue64_v2")
	cuStreamWaitValue64  = declare("cuStreamWaitValue64_v2")
	cuLaunchKernel       = declare("cuLaunchKernel")
	cuMemcpyAsync        = declare("cuMemcpyAsync")
	cuMemsetD8Async      = declare("cuMemsetD8Async")
	cuMemsetD16Async     = declare("cuMemsetD16Async")
	cuMemsetD32Async     = declare("cuMemsetD32Async")
)

// status calls the function. Pointers must be converted to uintptr in the argument list itself, which keeps what they
// point to alive and in place. That moves the list to the heap, so hot paths pass a slice that is there already.
//
//go:uintptrescapes
func (e *entry) status(args ...uintptr) result {
	r, _, _ := purego.SyscallN(e.addr, args...)
	return result(r)
}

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
	find, err := openLibrary()
	if err != nil {
		return 0, err
	}
	return startWith(find)
})

func startWith(find func(symbol string) (uintptr, error)) (int32, error) {
	var missing []error
	for _, e := range entries {
		var err error
		if e.addr, err = find(e.symbol); err != nil {
			missing = append(missing, err)
		}
	}
	if cuInit.addr == 0 || cuDriverGetVersion.addr == 0 || cuGetErrorName.addr == 0 || cuGetErrorString.addr == 0 {
		return 0, fmt.Errorf("%w: not NVIDIA's driver: %w", backend.ErrNoDevice, missing[0])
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
	case len(missing) > 0:
		return 0, fmt.Errorf("%w: NVIDIA's driver for %s lacks a function: %w",
			backend.ErrUnsupported, versionName(version), missing[0])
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

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

func goString(p *byte) string {
	if p == nil {
		return ""
	}
	n := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(p), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(p, n))
}
