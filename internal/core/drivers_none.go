//go:build !linux || nodrivers

package core

import (
	"fmt"
	"runtime"

	"github.com/doorbell/doorbell/internal/backend"
)

// drivers are known by name only, so that asking for one gets the reason why it is not here.
var drivers = []driver{
	{name: "cuda", list: listNothing, open: openNothing},
	{name: "amdgpu", list: listNothing, open: openNothing},
}

var errNoHardware = fmt.Errorf("%w: %s", backend.ErrNoDevice, whyNoDrivers())

func whyNoDrivers() string {
	if runtime.GOOS == "linux" {
		return "this program was built with the nodrivers tag, and has only the software GPU"
	}
	return "hardware GPUs need Linux; on " + runtime.GOOS + " there is only the software GPU"
}

func listNothing() ([]backend.Info, error) { return nil, nil }

func openNothing(int, Options) (backend.Device, error) { return nil, errNoHardware }
