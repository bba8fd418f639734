package soft

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/hsa"
)

// The environment variables that configure each GPU, for Go and ROCm programs alike.
const (
	MemoryVariable      = "DOORBELL_MEMORY"
	WorkersVariable     = "DOORBELL_WORKERS"
	EngineVariable      = "DOORBELL_ENGINE"
	MathVariable        = "DOORBELL_MATH"
	CacheVariable       = "DOORBELL_CACHE"
	ApproximateVariable = "DOORBELL_LIST_APPROXIMATE"
)

// ReadEnvironment sets what those variables give. One that is empty, or a limit that is 0, leaves the default.
func (c *Config) ReadEnvironment(getenv func(string) string) (err error) {
	math := getenv(MathVariable)
	if c.Engine, c.FastMath = getenv(EngineVariable), math == "fast"; !c.FastMath && math != "" && math != "exact" {
		return hsa.Errorf(hsa.StatusInvalidArgument, "the math (%s) is %q; it must be exact or fast", MathVariable, math)
	}
	if text := getenv(ApproximateVariable); text != "" {
		if c.ListApproximate, err = strconv.ParseBool(text); err != nil {
			return hsa.Errorf(hsa.StatusInvalidArgument, "%s is %q; it must be 1 or 0", ApproximateVariable, text)
		}
	}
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
	return c.chooseCache(getenv(CacheVariable))
}

func (c *Config) chooseCache(dir string) error {
	switch c.Cache = (device.Cache{Chosen: dir != ""}); {
	case dir == "off":
		return nil
	case dir == "":
		if user, err := os.UserCacheDir(); err == nil {
			dir = filepath.Join(user, "doorbell")
		}
	case !filepath.IsAbs(dir):
		return hsa.Errorf(hsa.StatusInvalidArgument, "%s is %q; it must be an absolute path, or off", CacheVariable, dir)
	}
	if filepath.IsAbs(dir) {
		c.Cache.Dir = filepath.Join(dir, "kernels")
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
