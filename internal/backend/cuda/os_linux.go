package cuda

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell/internal/backend"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
	"github.com/doorbell/doorbell/internal/driver/dylib"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

func openLibrary() (dylib.Library, error) {
	library, err := dylib.Open(cu.Library)
	if err == nil {
		return library, nil
	}
	if cards, _ := filepath.Glob("/dev/nvidia[0-9]*"); len(cards) > 0 {
		return nil, fmt.Errorf("%w: %s is there, but its driver does not load: %w", backend.ErrNoDevice, cards[0], err)
	}
	return nil, fmt.Errorf("%w (%w)", errAbsent, err)
}

var hostMemory = sync.OnceValue(func() uint64 { return cmp.Or(mem.Physical(), math.MaxUint64) })

// nap sleeps on the calling thread. Go's own timers are good to a millisecond only, in a program with nothing to run.
func nap(d time.Duration) {
	ts := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&ts, nil) // waking early does no harm
}
