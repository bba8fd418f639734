package doorbell

import "github.com/doorbell/doorbell/internal/backend"

// The kinds of error, for use with [errors.Is]. A wait that its context ends returns the context's error, and a queue
// that a [Queue.Call] fails wraps the function's.
var (
	// ErrNoDevice means that the device asked for is not there, or that its driver does not work.
	ErrNoDevice = backend.ErrNoDevice
	// ErrInvalidImage means that an image is damaged, does not compile, or holds no code for the device.
	ErrInvalidImage = backend.ErrInvalidImage
	// ErrInvalidArgument means that a call was refused, and did nothing.
	ErrInvalidArgument = backend.ErrInvalidArgument
	// ErrNotFound means that a program has no kernel or global of that name.
	ErrNotFound = backend.ErrNotFound
	// ErrOutOfMemory means that an allocation did not fit. The device is still usable.
	ErrOutOfMemory = backend.ErrOutOfMemory
	// ErrClosed means that an object, or its device, has been closed.
	ErrClosed = backend.ErrClosed
	// ErrFault means that a kernel did something illegal, such as touching memory that is not the device's.
	ErrFault = backend.ErrFault
	// ErrDeviceLost means that the device can do no more work. On hardware, a fault is also this.
	ErrDeviceLost = backend.ErrDeviceLost
	// ErrUnsupported means that the device, its driver or this CPU lacks a feature.
	ErrUnsupported = backend.ErrUnsupported
)
