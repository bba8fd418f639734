package main

/*
#include "bridge.h"
*/
import "C"

import (
	"os/signal"
	"syscall"

	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/capi"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// These are the functions of struct core in bridge.h.

var (
	library = capi.New(host{})
	front   *C.struct_front
)

//export doorbellStart
func doorbellStart(functions *C.struct_front) {
	front = functions
	// Or Go would end the process for a report to a closed pipe. It changes no action: see hsalib.clearSignalTable.
	signal.Ignore(syscall.SIGPIPE)
}

//export doorbellCall
func doorbellCall(name *C.char, args C.uintptr_t) uint32 {
	return library.Call(C.GoString(name), uint64(args))
}

//export doorbellNotify
func doorbellNotify(signal uint64) { library.Notify(hsa.SignalHandle(signal)) }

//export doorbellObserved
func doorbellObserved() bool { return library.Observed() }

//export doorbellSignalShift
func doorbellSignalShift() uint64 { return soft.SignalShift() }

//export doorbellObserve
func doorbellObserve(event uint32, subject, detail uint64) uint64 {
	return library.Observe(capi.Event(event), subject, detail)
}

//export doorbellWait
func doorbellWait(signal uint64, condition uint32, value int64, timeout uint64, interrupted *bool) (observed int64) {
	observed, *interrupted = library.Wait(hsa.SignalHandle(signal), hsa.Condition(condition), value, timeout)
	return observed
}

//export doorbellKnows
func doorbellKnows(kind uint32, handle uint64) bool {
	return library.Knows(capi.HandleKind(kind), handle)
}

//export doorbellHandlersBusy
func doorbellHandlersBusy() bool { return library.HandlersBusy() }

//export doorbellIsLastThread
func doorbellIsLastThread() bool { return isLastThread() }

//export doorbellMainEnded
func doorbellMainEnded() { go exitAfterLastThread() }

//export doorbellExit
func doorbellExit() { library.AtExit() }
