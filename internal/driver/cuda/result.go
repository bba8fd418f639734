//go:build linux

package cuda

import (
	"fmt"
	"unsafe"

	"github.com/doorbell/doorbell/internal/driver/dylib"
)

// Result is CUresult, as [dylib.Function.Status] returns it.
type Result = uint32

// Values of [Result].
const (
	Success                          = 0
	ErrorInvalidValue                = 1
	ErrorOutOfMemory                 = 2
	ErrorDeinitialized               = 4
	ErrorStubLibrary                 = 34
	ErrorDeviceUnavailable           = 46
	ErrorNoDevice                    = 100
	ErrorInvalidDevice               = 101
	ErrorInvalidImage                = 200
	ErrorNoBinaryForGPU              = 209
	ErrorECCUncorrectable            = 214
	ErrorInvalidPTX                  = 218
	ErrorNVLinkUncorrectable         = 220
	ErrorJITCompilerNotFound         = 221
	ErrorUnsupportedPTXVersion       = 222
	ErrorJITCompilationDisabled      = 223
	ErrorContained                   = 226
	ErrorInvalidSource               = 300
	ErrorSharedObjectSymbolNotFound  = 302
	ErrorSharedObjectInitFailed      = 303
	ErrorNotFound                    = 500
	ErrorNotReady                    = 600
	ErrorIllegalAddress              = 700
	ErrorLaunchOutOfResources        = 701
	ErrorLaunchTimeout               = 702
	ErrorContextIsDestroyed          = 709
	ErrorAssert                      = 710
	ErrorHostMemoryAlreadyRegistered = 712
	ErrorHardwareStackError          = 714
	ErrorIllegalInstruction          = 715
	ErrorMisalignedAddress           = 716
	ErrorInvalidAddressSpace         = 717
	ErrorInvalidPC                   = 718
	ErrorLaunchFailed                = 719
	ErrorTensorMemoryLeak            = 721
	ErrorNotSupported                = 801
)

// Describe returns the driver's own explanation of a result, with its name and number.
func Describe(r Result) string {
	var name, meaning *byte
	GetErrorName.Call(uintptr(r), uintptr(unsafe.Pointer(&name)))
	GetErrorString.Call(uintptr(r), uintptr(unsafe.Pointer(&meaning)))
	return fmt.Sprintf("%s (%s, %d)", dylib.GoString(meaning), dylib.GoString(name), r)
}
