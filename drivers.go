package doorbell

import (
	"fmt"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/backend/amdgpu"
	"github.com/doorbell/doorbell/internal/backend/cuda"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// driver is one vendor's way to its hardware.
type driver struct {
	name string
	list func() ([]backend.Info, error) // a machine without such a GPU has an empty list, and no error
	open func(index int) (backend.Device, error)
}

// drivers are in the order in which Open prefers them.
var drivers = []driver{
	{name: "cuda", list: cuda.Devices, open: cuda.Open},
	{
		name: "amdgpu",
		list: func() ([]backend.Info, error) { return nil, nil },
		open: func(int) (backend.Device, error) {
			return nil, fmt.Errorf(`%w: AMD cards are not supported yet; "soft" runs the same code`, ErrNoDevice)
		},
	},
}

const softName = "soft"

// openSoft opens the software GPU, which is the AMD back end on an HSA runtime written in Go.
func openSoft(target string, o options) (backend.Device, error) {
	rt, err := soft.New(soft.Config{Target: target, Engine: o.engine})
	if err != nil {
		return nil, amdgpu.Classify(err)
	}
	return amdgpu.Open(rt, 0)
}
