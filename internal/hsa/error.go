package hsa

import (
	"errors"
	"fmt"
)

// Status is hsa_status_t.
type Status uint32

// The statuses that a Runtime reports.
const (
	StatusSuccess            Status = 0
	StatusMemoryAperture     Status = 41
	StatusIllegalInstruction Status = 42
	StatusMemoryFault        Status = 43
	StatusError              Status = 0x1000
	StatusInvalidArgument    Status = 0x1001
	StatusQueueCreation      Status = 0x1002
	StatusInvalidAllocation  Status = 0x1003
	StatusInvalidAgent       Status = 0x1004
	StatusInvalidSignal      Status = 0x1006
	StatusInvalidQueue       Status = 0x1007
	StatusOutOfResources     Status = 0x1008
	StatusInvalidPacket      Status = 0x1009
	StatusNotInitialized     Status = 0x100B
	StatusIncompatible       Status = 0x100D
	StatusInvalidISA         Status = 0x100F
	StatusInvalidCodeObject  Status = 0x1010
	StatusInvalidSymbolName  Status = 0x1013
	StatusVariableUndefined  Status = 0x1015
	StatusException          Status = 0x1016
)

// The statuses that only the C API has.
const (
	StatusInvalidPool         Status = 40
	StatusNotSupported        Status = 47
	StatusInvalidRegion       Status = 0x1005
	StatusResourceFree        Status = 0x100A
	StatusRefcountOverflow    Status = 0x100C
	StatusInvalidIndex        Status = 0x100E
	StatusInvalidExecutable   Status = 0x1011
	StatusFrozenExecutable    Status = 0x1012
	StatusVariableDefined     Status = 0x1014
	StatusInvalidISAName      Status = 0x1017
	StatusInvalidCodeSymbol   Status = 0x1018
	StatusInvalidLoadedSymbol Status = 0x1019
	StatusInvalidFile         Status = 0x1020
	StatusInvalidReader       Status = 0x1021
	StatusInvalidCache        Status = 0x1022
	StatusInvalidWavefront    Status = 0x1023
	StatusInvalidSignalGroup  Status = 0x1024
)

// Error is a failure and the status that the C API gives it.
type Error struct {
	Status Status
	Err    error
	Fatal  bool // the agent can do no more work
}

// Errorf returns an *Error whose cause is formatted as by fmt.Errorf.
func Errorf(status Status, format string, args ...any) error {
	return &Error{Status: status, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("%v (HSA status %#x)", e.Err, uint32(e.Status)) }

func (e *Error) Unwrap() error { return e.Err }

// StatusOf returns the status that err carries, or StatusError if it has none.
func StatusOf(err error) Status {
	if err == nil {
		return StatusSuccess
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return StatusError
}
