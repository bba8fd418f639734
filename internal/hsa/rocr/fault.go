//go:build linux

package rocr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/driver/dylib"
	"github.com/doorbell/doorbell/internal/driver/rocr"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// alive ends, with the cause, when a kernel faults. That is the end of every GPU for this process: the kernel driver
// evicts its queues, and ROCr would not report a second fault.
var alive, kill = context.WithCancelCause(context.Background())

// waveFaults are the queue errors that leave waves halted on the card. The others, such as a bad packet or too little
// memory for scratch, stop one queue before anything has run.
var waveFaults = map[hsa.Status]bool{
	hsa.StatusException:          true,
	hsa.StatusIllegalInstruction: true,
	hsa.StatusMemoryAperture:     true,
	hsa.StatusMemoryFault:        true,
}

func lose(err *hsa.Error) {
	err.Fatal = true
	kill(err)
}

// lost returns the fatal error, if there has been one.
func lost() error { return context.Cause(alive) }

// afterLoss calls f on a goroutine when there is a fatal error, unless it is cancelled first.
func afterLoss(f func(error)) (cancel func() bool) {
	return context.AfterFunc(alive, func() { f(lost()) })
}

// faultReasons names the bits of SystemEvent.Reasons.
var faultReasons = [32]string{
	0: "page not present", 1: "read-only page", 2: "page not executable", 3: "page for the host only",
	4: "DRAM ECC failure", 5: "the address is imprecise", 6: "SRAM ECC failure", 31: "the GPU hung",
}

// ROCr aborts the process unless a handler returns success.
var onSystemEvent = dylib.Callback(func(addr, _ uintptr) uintptr {
	switch event := *mem.At[rocr.SystemEvent](uint64(addr)); event.Type {
	case rocr.EventMemoryFault:
		go func() {
			lose(&hsa.Error{Status: hsa.StatusMemoryFault, Err: withSuspects(describeFault(event), queues.all()...)})
		}()
	case rocr.EventHardwareException:
		lose(&hsa.Error{Status: hsa.StatusError, Err: errors.New("the GPU was reset, after a hang or an ECC failure")})
	default:
		return uintptr(hsa.StatusError)
	}
	return uintptr(hsa.StatusSuccess)
})

func describeFault(e rocr.SystemEvent) string {
	parts := []string{fmt.Sprintf("memory fault at %#x", e.Address)}
	for bit, reason := range faultReasons {
		if e.Reasons>>bit&1 != 0 && reason != "" {
			parts = append(parts, reason)
		}
	}
	return strings.Join(parts, ", ")
}

// withSuspects adds to a report the kernels that may be to blame, since a card does not say which it was.
func withSuspects(report string, among ...*queue) error {
	var names []string
	for _, q := range among {
		names = append(names, q.running()...)
	}
	if len(names) == 0 {
		return errors.New(report)
	}
	slices.Sort(names)
	return fmt.Errorf("%s (in or near kernel %s)", report, strings.Join(slices.Compact(names), " or "))
}
