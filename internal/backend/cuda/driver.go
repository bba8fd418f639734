//go:build linux

// Package cuda is the back end for NVIDIA GPUs, over the driver API of internal/driver/cuda. Start at device.go and
// queue.go. Three facts about the driver shape it.
//
//   - A context is current per OS thread, so every call binds it first.
//   - Loading a module, cuMemFree and a few other calls wait for all running kernels and hold up every other call
//     meanwhile, so they are made only when the context is idle: none of its streams has work (idle.go).
//   - cuStreamQuery costs more than a microsecond, so each stream reports its progress by writing to pinned memory
//     (timeline.go), unless that would take the last hardware channel (channel.go).
//
// Launches that back up go to a goroutine (batcher.go), which makes many at a time through CUDA graphs (chain.go).
package cuda

import (
	"fmt"
	"path/filepath"
	"runtime"
	"sync"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
	"github.com/doorbell/doorbell/internal/driver/dylib"
)

// oldestDriver is CUDA 12.0, or release 525: the first with stream memory operations always on, and with
// the second version of a graph's kernel nodes.
const oldestDriver = 12000

// errAbsent means that the machine has no NVIDIA GPU, as opposed to one that does not work.
var errAbsent = fmt.Errorf("%w: found no NVIDIA GPU", backend.ErrNoDevice)

// start loads and initialises the driver, once, and returns its version.
var start = sync.OnceValues(func() (int32, error) {
	library, err := dylib.Open(cu.Library)
	if err == nil {
		return startWith(library)
	}
	if cards, _ := filepath.Glob("/dev/nvidia[0-9]*"); len(cards) > 0 {
		return 0, fmt.Errorf("%w: %s is there, but its driver does not load: %w", backend.ErrNoDevice, cards[0], err)
	}
	return 0, fmt.Errorf("%w (%w)", errAbsent, err)
})

func startWith(library dylib.Library) (int32, error) {
	missing := cu.Functions.Bind(library)
	if !cu.Init.Found() || !cu.DriverGetVersion.Found() || !cu.GetErrorName.Found() || !cu.GetErrorString.Found() {
		return 0, fmt.Errorf("%w: not NVIDIA's driver: %w", backend.ErrNoDevice, missing)
	}
	started := cu.Init.Status(0)
	if started == cu.ErrorNoDevice || started == cu.ErrorStubLibrary {
		return 0, fmt.Errorf("%w (cuInit: %s)", errAbsent, cu.Describe(started))
	}
	var version int32
	switch err := invoke(cu.DriverGetVersion, uintptr(unsafe.Pointer(&version))); {
	case started != cu.Success:
		return 0, fmt.Errorf("%w: NVIDIA's driver does not start: cuInit: %s", backend.ErrNoDevice, cu.Describe(started))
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
	err := invoke(cu.CtxPushCurrent, c...)
	if err != nil {
		runtime.UnlockOSThread()
	}
	return err
}

func (cudaContext) unbind() {
	cu.CtxPopCurrent.Status(popped...) // it cannot fail after a push
	runtime.UnlockOSThread()
}

// popped is an argument list with a place for a result that nobody reads.
var (
	poppedContext uintptr
	popped        = []uintptr{uintptr(unsafe.Pointer(&poppedContext))}
)
