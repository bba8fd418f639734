//go:build linux

package cuda

import (
	"errors"
	"fmt"
	"slices"

	"github.com/doorbell/doorbell/internal/backend"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
	"github.com/doorbell/doorbell/internal/driver/dylib"
)

// invoke calls a driver function, by the rules of [dylib.Function.Call], and turns its result into an error.
//
//go:uintptrescapes
func invoke(f *dylib.Function, args ...uintptr) error { return errorFor(f, f.Status(args...)) }

// errorFor reads "kind: function: result", and wraps each kind.
func errorFor(f *dylib.Function, r cu.Result) error {
	if r == cu.Success {
		return nil
	}
	err := fmt.Errorf("%s: %s", f.Symbol, cu.Describe(r))
	for _, kind := range slices.Backward(kindsOf(r)) {
		err = fmt.Errorf("%w: %w", kind, err)
	}
	return err
}

// kindsOf returns the errors of package backend that a result wraps.
func kindsOf(r cu.Result) []error {
	switch r {
	case cu.ErrorInvalidValue, cu.ErrorLaunchOutOfResources, cu.ErrorHostMemoryAlreadyRegistered:
		return []error{backend.ErrInvalidArgument}
	case cu.ErrorOutOfMemory:
		return []error{backend.ErrOutOfMemory}
	case cu.ErrorDeviceUnavailable, cu.ErrorInvalidDevice:
		return []error{backend.ErrNoDevice}
	case cu.ErrorNotFound:
		return []error{backend.ErrNotFound}
	case cu.ErrorJITCompilerNotFound, cu.ErrorJITCompilationDisabled, cu.ErrorNotSupported:
		return []error{backend.ErrUnsupported}
	case cu.ErrorInvalidImage, cu.ErrorNoBinaryForGPU, cu.ErrorInvalidPTX, cu.ErrorUnsupportedPTXVersion,
		cu.ErrorInvalidSource, cu.ErrorSharedObjectSymbolNotFound, cu.ErrorSharedObjectInitFailed:
		return []error{backend.ErrInvalidImage}
	case cu.ErrorDeinitialized, cu.ErrorECCUncorrectable, cu.ErrorNVLinkUncorrectable, cu.ErrorContextIsDestroyed:
		return []error{backend.ErrDeviceLost}
	case cu.ErrorContained, cu.ErrorIllegalAddress, cu.ErrorLaunchTimeout, cu.ErrorAssert, cu.ErrorHardwareStackError,
		cu.ErrorIllegalInstruction, cu.ErrorMisalignedAddress, cu.ErrorInvalidAddressSpace, cu.ErrorInvalidPC,
		cu.ErrorLaunchFailed, cu.ErrorTensorMemoryLeak:
		return []error{backend.ErrFault, backend.ErrDeviceLost}
	}
	return nil
}

// asLoss is for errors after which there is no telling what the GPU has finished.
func asLoss(err error) error {
	if err != nil && !errors.Is(err, backend.ErrDeviceLost) {
		return fmt.Errorf("%w: %w", backend.ErrDeviceLost, err)
	}
	return err
}
