package soft

import (
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/hsa"
)

// docs/reference/limits.md lists these.
const (
	// MaxGPUs is the most GPUs that a runtime can have.
	MaxGPUs = 32

	maxMemory  = 64 << 40 // half of what a process can address
	maxQueues  = 1 << 16
	maxSignals = 1 << 21

	// The sizes that a queue may have, in packets.
	minQueueSize = 1
	maxQueueSize = 128 << 10

	// maxOverlap is how many long dispatches of one queue can run at once.
	maxOverlap = 64
)

// The environment variables that cap each GPU.
const (
	MemoryVariable  = "DOORBELL_MEMORY"
	WorkersVariable = "DOORBELL_WORKERS"
)

// ReadLimits sets MemoryBytes and Workers from the environment. A variable that is empty or 0 leaves the default.
func (c *Config) ReadLimits(getenv func(string) string) error {
	if text := getenv(MemoryVariable); text != "" {
		size, ok := parseSize(text)
		if !ok {
			return hsa.Errorf(hsa.StatusInvalidArgument,
				"the memory limit (%s) is %q; it must be a size such as 512MiB or 2GiB, up to %dTiB",
				MemoryVariable, text, maxMemory>>40)
		}
		c.MemoryBytes = size
	}
	if text := getenv(WorkersVariable); text != "" {
		workers, err := strconv.Atoi(text)
		if err != nil || workers < 0 {
			return hsa.Errorf(hsa.StatusInvalidArgument,
				"the number of workers (%s) is %q; it must be 1 or more, or 0 for the default", WorkersVariable, text)
		}
		c.Workers = workers
	}
	return nil
}

// unitShifts are those of GOMEMLIMIT.
var unitShifts = map[string]uint{"": 0, "B": 0, "KiB": 10, "MiB": 20, "GiB": 30, "TiB": 40}

func parseSize(text string) (size uint64, ok bool) {
	unit := strings.TrimLeft(text, "0123456789")
	count, err := strconv.ParseUint(strings.TrimSuffix(text, unit), 10, 64)
	shift, known := unitShifts[unit]
	return count << shift, err == nil && known && count <= maxMemory>>shift
}
