package protocol

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyOtherThreadsCanEndASleepForGood(t *testing.T) {
	futex := func(operation, value, timeout int) string {
		return fmt.Sprintf("%d 0x7f0000001000 %#x %#x %#x 0x0 0xffffffff 0x7ffd0 0x7f1c8\n",
			unix.SYS_FUTEX, operation, value, timeout)
	}
	for name, test := range map[string]struct {
		call string
		want bool
	}{
		"a mutex":                   {futex(0x80, 2, 0), true},
		"a condition":               {futex(0x189, 0, 0), true},
		"a join":                    {futex(0x109, 4001, 0), true},
		"a timed condition":         {futex(0x189, 0, 0x7ffd0), false},
		"another process's futex":   {futex(0x109, 0, 0), false},
		"a wake":                    {futex(0x81, 1, 0), false},
		"a read":                    {fmt.Sprint(unix.SYS_READ, " 0x3 0x80 0x0 0x0 0x0 0x0 0x7ffd0 0x7f1c8"), false},
		"a thread that runs":        {"running\n", false},
		"a thread in a page fault":  {"-1 0x7ffd0 0x7f1c8\n", false},
		"a kernel that hides calls": {"", false},
	} {
		if got := sleepsWithoutTimeout(test.call, []uint64{4000, 4001}); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
