//go:build !linux

package cuda

import (
	"fmt"
	"math"
	"time"
)

func openLibrary() (find func(symbol string) (uintptr, error), err error) {
	return nil, fmt.Errorf("%w (NVIDIA GPUs are supported on Linux only)", errAbsent)
}

func hostMemory() uint64 { return math.MaxUint64 }

func nap(d time.Duration) { time.Sleep(d) }
