package core

import (
	"context"
	"fmt"

	"github.com/doorbell/doorbell/internal/backend"
)

var (
	errDeviceClosed = fmt.Errorf("device is %w", backend.ErrClosed)
	errQueueClosed  = fmt.Errorf("queue is %w", backend.ErrClosed)
	errNilContext   = backend.Invalidf("nil context")
	errNilDevice    = backend.Invalidf("nil device")
	errNilQueue     = backend.Invalidf("nil queue")
	errNilEvent     = backend.Invalidf("nil event")
	errNilBuffer    = backend.Invalidf("nil buffer")
	errNilProgram   = backend.Invalidf("nil program")
	errNilSignal    = backend.Invalidf("nil signal")
	errNilKernel    = backend.Invalidf("nil kernel")
)

// Failed is the last step of every function of the API: it names the operation. Nil stays nil, and the errors of a
// context stay bare, since callers compare them.
func Failed(op string, err error) error {
	if err == nil || err == context.Canceled || err == context.DeadlineExceeded { //nolint:errorlint // only bare ones
		return err
	}
	return fmt.Errorf("doorbell: %s: %w", op, err)
}

// FailedFor is Failed for the lookup of a name.
func FailedFor(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return Failed(fmt.Sprintf("%s %q", op, name), err)
}

// contextErr reports why work may not be started under ctx.
func contextErr(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	return ctx.Err()
}
