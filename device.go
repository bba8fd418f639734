package doorbell

import (
	"context"

	"github.com/doorbell/doorbell/internal/core"
)

// Device is an open GPU. It owns every program, queue, buffer and signal that is made from it.
type Device struct{ impl core.Device }

// DeviceInfo describes a device.
type DeviceInfo struct {
	Name     string `json:"name"`             // what to pass to Open, such as "cuda:0" or "soft:gfx1030"
	Backend  string `json:"backend"`          // "cuda", "amdgpu" or "soft"
	Model    string `json:"model"`            // such as "NVIDIA H100 80GB HBM3"
	Vendor   string `json:"vendor"`           // such as "NVIDIA"
	Target   string `json:"target"`           // such as "sm_90", "gfx1030" or "gfx90a:sramecc+:xnack-"
	Driver   string `json:"driver,omitempty"` // the driver's version
	Engine   string `json:"engine,omitempty"` // what runs the software GPU's kernels, such as "avx512" or "interp"
	Hardware bool   `json:"hardware"`         // false for the software GPU

	// Fallback says why the software GPU interprets kernels that this CPU could run as generated code: the process is
	// denied executable memory. Otherwise, and if the interpreter was asked for, it is empty.
	Fallback string `json:"fallback,omitempty"`

	MemoryBytes  uint64 `json:"memoryBytes"`
	ComputeUnits int    `json:"computeUnits"`
	WaveSize     int    `json:"waveSize"`    // work-items in a wave, or warp
	ClockHz      uint64 `json:"clockHz"`     // the rate of the shader clock
	TimestampHz  uint64 `json:"timestampHz"` // the rate of the constant clock: s_memrealtime or %globaltimer

	MaxGroupSize   int `json:"maxGroupSize"`   // work-items in a group
	MaxGroupDim    Dim `json:"maxGroupDim"`    // work-items in a group, along each axis
	MaxGroups      Dim `json:"maxGroups"`      // groups in a grid, along each axis
	MaxSharedBytes int `json:"maxSharedBytes"` // shared memory in a group, static and dynamic together

	HostAtomics bool `json:"hostAtomics"` // host and kernels may read-modify-write one word at once
	Managed     bool `json:"managed"`     // AllocManaged works
}

func describe(info core.Info) DeviceInfo {
	return DeviceInfo{
		Name:     info.Name,
		Backend:  info.Backend,
		Model:    info.Model,
		Vendor:   info.Vendor,
		Target:   info.Target,
		Driver:   info.Driver,
		Engine:   info.Engine,
		Hardware: info.Hardware,
		Fallback: info.Fallback,

		MemoryBytes:  info.MemoryBytes,
		ComputeUnits: info.ComputeUnits,
		WaveSize:     info.WaveSize,
		ClockHz:      info.ClockHz,
		TimestampHz:  info.TimestampHz,

		MaxGroupSize:   info.MaxGroupSize,
		MaxGroupDim:    Dim(core.DimOf(info.MaxGroupDim)),
		MaxGroups:      Dim(core.DimOf(info.MaxGroups)),
		MaxSharedBytes: info.MaxSharedBytes,

		HostAtomics: info.HostAtomics,
		Managed:     info.Managed,
	}
}

// Devices lists the hardware GPUs, then the software GPU as its default target. If a driver is present but broken, it
// returns the error together with the devices that do work.
func Devices() ([]DeviceInfo, error) {
	found, err := core.Devices()
	var infos []DeviceInfo
	for _, info := range found {
		infos = append(infos, describe(info))
	}
	return infos, core.Failed("list devices", err)
}

// Open opens a device by name:
//
//	""                     $DOORBELL_DEVICE, else the first hardware GPU, else "soft"
//	"gpu"                  the first hardware GPU
//	"cuda", "cuda:1"       an NVIDIA GPU
//	"amdgpu", "amdgpu:1"   an AMD GPU
//	"soft", "soft:gfx942"  the software GPU
//
// The software GPU is a gfx1030, or else a gfx90a, gfx942, gfx950, gfx1100, gfx1101, gfx1102, gfx1151, gfx1200 or
// gfx1201. The first three of those have SRAM ECC on and XNACK off, unless the name says otherwise, as
// "soft:gfx90a:sramecc-:xnack+" does.
//
// A GPU that is present but broken is an error, never a reason to fall back. Each call returns a separate device,
// which shares no memory or programs with any other.
func Open(name string, opts ...Option) (*Device, error) {
	d, err := core.Open(name, apply(options{}, opts))
	return wrap[Device](d), err
}

// Info describes the device. It works after Close too.
func (d *Device) Info() DeviceInfo { return describe(impl(d).Info()) }

// Err returns nil while the device can take work, and otherwise [ErrDeviceLost] or [ErrClosed]. A failure that is
// confined to a queue does not show here.
func (d *Device) Err() error { return core.Failed("device", impl(d).Err()) }

// Sync waits for the work that has been given to all the device's queues, closed ones too, and for the destructors of
// programs that this releases.
//
// It returns the errors of open queues that have failed. If a queue was closed before anyone saw its failure, the
// next Sync returns that too, once.
func (d *Device) Sync(ctx context.Context) error {
	return core.Failed("sync device", impl(d).Sync(ctx))
}

// Close fails everything that waits for the device with [ErrClosed], aborts its work where it can, runs the
// destructors of its programs, and releases all that it owns. Slices from [Buffer.Host] must not be used afterwards.
//
// An NVIDIA GPU cannot abort: it finishes the work that its driver already has, and the memory is released then.
// Close does not wait for that. Closing twice does nothing.
func (d *Device) Close() error { return impl(d).Close() }
