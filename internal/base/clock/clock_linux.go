package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// The clock reads as CLOCK_MONOTONIC does. So does ROCr's, and HIP subtracts the one from the other when an event has
// no time from the GPU. Go reads that clock with no system call, but hides its origin.
var origin = func() time.Time {
	var since unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &since) // It cannot fail.
	return time.Now().Add(-time.Duration(since.Nano()))
}()

func elapsed() time.Duration { return time.Since(origin) }
