package stress

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// gauges are what a process must not use ever more of. Slack is for Go's runtime and for pools that find their size.
var gauges = []struct {
	name  string
	slack int64
	read  func() int
}{
	{"heap KiB", 512, func() int { return int(testenv.LiveHeap() >> 10) }},
	{"resident KiB", 32 << 10, func() int { return statm(1) }},
	{"virtual KiB", 512 << 10, func() int { return statm(0) }},
	{"goroutines", 2, runtime.NumGoroutine},
	{"threads", 4 + int64(runtime.NumCPU()), func() int { return len(must.Get(os.ReadDir("/proc/self/task"))) }},
	{"mappings", 32 + 4*int64(runtime.NumCPU()), func() int {
		return bytes.Count(must.Get(os.ReadFile("/proc/self/maps")), []byte("\n"))
	}},
	{"files", 0, func() int { return len(must.Get(os.ReadDir("/proc/self/fd"))) }},
}

func statm(field int) (kib int) {
	var pages [2]int
	must.Get(fmt.Sscan(string(must.Get(os.ReadFile("/proc/self/statm"))), &pages[0], &pages[1]))
	return pages[field] * (os.Getpagesize() >> 10)
}

// samples is how many times a long run reads the gauges, at even steps.
const samples = 20

// history is the readings of each gauge.
type history map[string][]int64

func (h history) sample() {
	runtime.GC() // twice, to empty each sync.Pool
	debug.FreeOSMemory()
	for _, g := range gauges {
		h[g.name] = append(h[g.name], int64(g.read()))
	}
}

// checkFlat compares the second quarter of a run with the last. It takes the least of each, since a leak raises that
// and what is about to be released does not.
func (h history) checkFlat(t *testing.T) {
	for _, g := range gauges {
		readings := h[g.name]
		quarter := len(readings) / 4
		early, late := slices.Min(readings[quarter:2*quarter]), slices.Min(readings[3*quarter:])
		if t.Logf("%-12s %v", g.name, readings); late > early+g.slack {
			t.Errorf("%s grew from %d to %d", g.name, early, late)
		}
	}
}

// cpuTime returns how much the process has used, on all its threads.
func cpuTime() time.Duration {
	var usage unix.Rusage
	must.Do(unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
