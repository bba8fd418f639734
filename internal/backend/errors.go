package backend

import (
	"errors"
	"fmt"
)

// The kinds of failure. The root package re-exports and documents them. A back end wraps one in each error that it
// returns, with what only it knows: the vendor's call and code, the faulting kernel and address, the compiler's log.
// The root package adds the operation and the "doorbell: " prefix.
var (
	ErrNoDevice        = errors.New("no such device")
	ErrInvalidImage    = errors.New("invalid image")
	ErrInvalidArgument = errors.New("invalid argument")
	ErrNotFound        = errors.New("not found")
	ErrOutOfMemory     = errors.New("out of memory")
	ErrClosed          = errors.New("closed")
	ErrFault           = errors.New("device fault")
	ErrDeviceLost      = errors.New("device lost")
	ErrUnsupported     = errors.New("unsupported")
)

// Invalidf returns an ErrInvalidArgument with a reason.
func Invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalidArgument, fmt.Sprintf(format, args...))
}
