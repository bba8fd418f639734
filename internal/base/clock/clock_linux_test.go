package clock

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell/internal/test/must"
)

func TestClockIsTheSystemsMonotonicOne(t *testing.T) {
	var system unix.Timespec
	before := Now()
	must.OK(t, unix.ClockGettime(unix.CLOCK_MONOTONIC, &system))
	const slack = time.Second // for a process that was descheduled while it found the origin
	if want, after := time.Duration(system.Nano()), Now(); want < before-slack || want > after+slack {
		t.Errorf("the system's clock reads %v, between readings of %v and %v", want, before, after)
	}
}
