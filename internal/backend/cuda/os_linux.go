package cuda

import (
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"time"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell/internal/backend"
)

func openLibrary() (find func(symbol string) (uintptr, error), err error) {
	lib, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err == nil {
		return func(symbol string) (uintptr, error) { return purego.Dlsym(lib, symbol) }, nil
	}
	if cards, _ := filepath.Glob("/dev/nvidia[0-9]*"); len(cards) > 0 {
		return nil, fmt.Errorf("%w: %s is there, but its driver does not load: %w", backend.ErrNoDevice, cards[0], err)
	}
	return nil, fmt.Errorf("%w (%w)", errAbsent, err)
}

var hostMemory = sync.OnceValue(func() uint64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return math.MaxUint64
	}
	return info.Totalram * uint64(info.Unit)
})

// nap sleeps on the calling thread. Go's own timers are good to a millisecond only, in a program with nothing to run.
func nap(d time.Duration) {
	ts := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&ts, nil) // waking early does no harm
}
