package amdgpu

import (
	"errors"
	"fmt"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/hsa"
)

var kinds = map[hsa.Status]error{
	hsa.StatusInvalidISA:        backend.ErrNoDevice,
	hsa.StatusInvalidArgument:   backend.ErrInvalidArgument,
	hsa.StatusInvalidAllocation: backend.ErrOutOfMemory, // ROCr's answer to more than a pool could ever hold
	hsa.StatusOutOfResources:    backend.ErrOutOfMemory,
	hsa.StatusNotInitialized:    backend.ErrClosed,
	hsa.StatusIncompatible:      backend.ErrInvalidImage,
	hsa.StatusInvalidCodeObject: backend.ErrInvalidImage,
	hsa.StatusVariableUndefined: backend.ErrInvalidImage,
	hsa.StatusInvalidSymbolName: backend.ErrNotFound,
}

// Classify wraps an error of an HSA call in the kind of failure that its status amounts to. Nil stays nil.
func Classify(err error) error {
	if err == nil {
		return nil
	}
	if isFatal(err) {
		return fmt.Errorf("%w: %w: %w", backend.ErrDeviceLost, backend.ErrFault, err)
	}
	kind, ok := kinds[hsa.StatusOf(err)]
	if !ok {
		kind = backend.ErrUnsupported
	}
	return fmt.Errorf("%w: %w", kind, err)
}

func isFatal(err error) bool {
	e, ok := errors.AsType[*hsa.Error](err)
	return ok && e.Fatal
}

// onError receives the failures of the queue's packets and transfers.
func (q *queue) onError(cause error) {
	if message := q.assertion.Load(); message != nil {
		cause = fmt.Errorf("%s: %w", *message, cause)
	}
	err := fmt.Errorf("%w: %w", backend.ErrFault, cause)
	if isFatal(cause) {
		err = Classify(cause)
		q.device.lose(err)
	}
	q.fail(err)
}
