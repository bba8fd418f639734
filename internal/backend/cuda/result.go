//go:build linux

package cuda

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/driver/dylib"
)

// result is a CUresult.
type result uint32

const (
	success     result = 0
	stubLibrary result = 34
	noDevice    result = 100
	notFound    result = 500
	notReady    result = 600
)

var (
	invalidImage = []error{backend.ErrInvalidImage}
	fault        = []error{backend.ErrFault, backend.ErrDeviceLost}
	lost         = []error{backend.ErrDeviceLost}
)

// kinds says what each result means to a caller. Any other wraps nothing.
var kinds = map[result][]error{
	1:   {backend.ErrInvalidArgument}, // INVALID_VALUE
	2:   {backend.ErrOutOfMemory},     // OUT_OF_MEMORY
	4:   lost,                         // DEINITIALIZED
	46:  {backend.ErrNoDevice},        // DEVICE_UNAVAILABLE
	101: {backend.ErrNoDevice},        // INVALID_DEVICE
	200: invalidImage,                 // INVALID_IMAGE
	209: invalidImage,                 // NO_BINARY_FOR_GPU
	214: lost,                         // ECC_UNCORRECTABLE
	218: invalidImage,                 // INVALID_PTX
	220: lost,                         // NVLINK_UNCORRECTABLE
	221: {backend.ErrUnsupported},     // JIT_COMPILER_NOT_FOUND
	222: invalidImage,                 // UNSUPPORTED_PTX_VERSION
	223: {backend.ErrUnsupported},     // JIT_COMPILATION_DISABLED
	226: fault,                        // CONTAINED
	300: invalidImage,                 // INVALID_SOURCE
	302: invalidImage,                 // SHARED_OBJECT_SYMBOL_NOT_FOUND
	303: invalidImage,                 // SHARED_OBJECT_INIT_FAILED
	500: {backend.ErrNotFound},        // NOT_FOUND
	700: fault,                        // ILLEGAL_ADDRESS
	701: {backend.ErrInvalidArgument}, // LAUNCH_OUT_OF_RESOURCES
	702: fault,                        // LAUNCH_TIMEOUT
	709: lost,                         // CONTEXT_IS_DESTROYED
	710: fault,                        // ASSERT
	712: {backend.ErrInvalidArgument}, // HOST_MEMORY_ALREADY_REGISTERED
	714: fault,                        // HARDWARE_STACK_ERROR
	715: fault,                        // ILLEGAL_INSTRUCTION
	716: fault,                        // MISALIGNED_ADDRESS
	717: fault,                        // INVALID_ADDRESS_SPACE
	718: fault,                        // INVALID_PC
	719: fault,                        // LAUNCH_FAILED
	721: fault,                        // TENSOR_MEMORY_LEAK
	801: {backend.ErrUnsupported},     // NOT_SUPPORTED
}

func (r result) String() string {
	var name, meaning *byte
	cuGetErrorName.status(uintptr(r), uintptr(unsafe.Pointer(&name)))
	cuGetErrorString.status(uintptr(r), uintptr(unsafe.Pointer(&meaning)))
	return fmt.Sprintf("%s (%s, %d)", dylib.GoString(meaning), dylib.GoString(name), uint32(r))
}

// driverError is a call that failed.
type driverError struct {
	text  string
	kinds []error
}

func (e *driverError) Error() string   { return e.text }
func (e *driverError) Unwrap() []error { return e.kinds }

func (e *entry) errorFor(r result) error {
	if r == success {
		return nil
	}
	var parts []string
	for _, kind := range kinds[r] {
		parts = append(parts, kind.Error())
	}
	return &driverError{strings.Join(append(parts, e.Symbol, r.String()), ": "), kinds[r]}
}
