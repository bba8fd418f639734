//go:build !nodrivers

package core

import (
	"errors"
	"fmt"
	"sync"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/backend/amdgpu"
	"github.com/doorbell/doorbell/internal/backend/cuda"
	"github.com/doorbell/doorbell/internal/hsa/rocr"
)

// drivers are in the order in which Open prefers them.
var drivers = []driver{
	{name: "cuda", list: cuda.Devices, open: openCUDA},
	{name: "amdgpu", list: listAMD, open: openAMD},
}

var errNoHardware = fmt.Errorf("%w: found no hardware GPU", backend.ErrNoDevice)

func openCUDA(index int, o Options) (backend.Device, error) { return cuda.Open(index, !o.Unbatched) }

// openROCr reports a card that does not work as the CUDA back end does: as no device, with the reason.
func openROCr() (*rocr.Runtime, error) {
	rt, err := rocr.Open()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", backend.ErrNoDevice, err)
	}
	return rt, nil
}

func listAMD() ([]backend.Info, error) {
	rt, err := openROCr()
	if errors.Is(err, rocr.ErrAbsent) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer rt.Close()
	return amdgpu.Devices(rt)
}

// amdQueues has the hardware queues that all devices share. They last as long as the process.
var amdQueues = sync.OnceValues(func() (*amdgpu.Pools, error) {
	rt, err := openROCr()
	if err != nil {
		return nil, err
	}
	return amdgpu.NewPools(rt), nil
})

func openAMD(index int, _ Options) (backend.Device, error) {
	pools, err := amdQueues()
	if err != nil {
		return nil, err
	}
	rt, err := openROCr()
	if err != nil {
		return nil, err
	}
	return amdgpu.OpenCard(rt, index, pools)
}
