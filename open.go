package doorbell

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/check"
	"github.com/doorbell/doorbell/internal/check/ledger"
	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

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

// An Option changes how [Open] opens a device.
type Option func(*options)

type options struct {
	engine    string
	unbatched bool

	variables map[string]string // what options give in place of the environment
	settings  check.Settings
	log       *report.Log
	ledger    *ledger.Ledger // doorbelltest's
}

// WithEngine chooses what runs the software GPU's kernels: "avx512", "avx2" or "interp". It overrides
// $DOORBELL_ENGINE, and the default is the fastest that the CPU supports. Hardware ignores it.
func WithEngine(name string) Option {
	return func(o *options) { o.engine = name }
}

// WithBatching says whether launches that back up on a queue may go to the device together, which is the default.
// It changes only speed. Without it, an NVIDIA GPU's driver is called once for each launch, as a profiler may prefer.
func WithBatching(on bool) Option {
	return func(o *options) { o.unbatched = !on }
}

// WithMemoryLimit gives the software GPU that many bytes of memory, for buffers from [Alloc], loaded programs and
// kernels' scratch. It overrides $DOORBELL_MEMORY, and 0 gives it as much as the machine or its container has, which
// is the default. Hardware ignores it.
func WithMemoryLimit(bytes int64) Option {
	return withVariable(soft.MemoryVariable, strconv.FormatInt(bytes, 10))
}

// WithWorkers lets the software GPU compile and run kernels on at most n cores at once, over all its queues. It
// overrides $DOORBELL_WORKERS, and 0 gives the default: GOMAXPROCS, or a container's CPU quota if that is less.
// Hardware ignores it.
func WithWorkers(n int) Option { return withVariable(soft.WorkersVariable, strconv.Itoa(n)) }

func newOptions(opts []Option) options {
	o := options{log: &report.Log{Out: os.Stderr}}
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	o.engine = cmp.Or(o.engine, os.Getenv("DOORBELL_ENGINE"))
	return o
}

// Devices lists the hardware GPUs, then the software GPU as its default target. If a driver is present but broken, it
// returns the error together with the devices that do work.
func Devices() ([]DeviceInfo, error) {
	var (
		infos []DeviceInfo
		errs  []error
	)
	for _, drv := range drivers {
		found, err := drv.list()
		errs = append(errs, err)
		for i, info := range found {
			infos = append(infos, describe(drv.name, strconv.Itoa(i), info))
		}
	}
	software, err := open(softName, newOptions(nil))
	if err == nil {
		infos = append(infos, software.info)
		err = software.Close()
	}
	return infos, failed("list devices", errors.Join(append(errs, err)...))
}

// Open opens a device by name:
//
//	""                     $DOORBELL_DEVICE, else the first hardware GPU, else "soft"
//	"gpu"                  the first hardware GPU
//	"cuda", "cuda:1"       an NVIDIA GPU
//	"amdgpu", "amdgpu:1"   an AMD GPU
//	"soft", "soft:gfx942"  the software GPU
//
// The software GPU is a gfx1030, or else a gfx90a, gfx942 or gfx1100. The first two of those have SRAM ECC on and XNACK
// off, unless the name says otherwise, as "soft:gfx90a:sramecc-:xnack+" does.
//
// A GPU that is present but broken is an error, never a reason to fall back. Each call returns a separate device,
// which shares no memory or programs with any other.
func Open(name string, opts ...Option) (*Device, error) {
	op := fmt.Sprintf("open %q", name)
	if env := os.Getenv("DOORBELL_DEVICE"); name == "" && env != "" {
		name, op = env, fmt.Sprintf("open %q (from DOORBELL_DEVICE)", env)
	}
	o := newOptions(opts)
	if err := o.readSettings(); err != nil {
		return nil, failed(op, err)
	}
	d, err := open(name, o)
	if err != nil {
		return nil, failed(op, err)
	}
	d.startAudit(&o)
	if err := d.startTrace(o.settings.Trace); err != nil {
		return nil, failed(op, errors.Join(err, d.Close()))
	}
	return d, nil
}

func open(name string, o options) (*Device, error) {
	if name == "" || name == "gpu" {
		first, err := firstHardware()
		if err != nil {
			return nil, err
		}
		if first == "" && name == "gpu" {
			return nil, errNoHardware
		}
		name = cmp.Or(first, softName)
	}

	kind, which, qualified := strings.Cut(name, ":")
	if kind == softName {
		be, stalls, err := openSoft(which, o)
		if err != nil {
			return nil, err
		}
		d := newDevice(be, kind, cmp.Or(which, be.Info().Target), o)
		d.stalls = stalls
		return d, nil
	}
	for _, drv := range drivers {
		if drv.name != kind {
			continue
		}
		index, err := strconv.ParseUint(which, 10, 16)
		if qualified && err != nil {
			return nil, fmt.Errorf("%w: %q is not a device number", ErrNoDevice, which)
		}
		be, err := drv.open(int(index), o)
		if err != nil {
			return nil, err
		}
		return newDevice(be, kind, strconv.FormatUint(index, 10), o), nil
	}
	return nil, fmt.Errorf("%w: the names are gpu, cuda[:N], amdgpu[:N] and soft[:TARGET]", ErrNoDevice)
}

// firstHardware returns the name of the first driver that has a GPU, or "".
func firstHardware() (string, error) {
	for _, drv := range drivers {
		if found, err := drv.list(); err != nil || len(found) > 0 {
			return drv.name, err
		}
	}
	return "", nil
}

func describe(kind, which string, info backend.Info) DeviceInfo {
	return DeviceInfo{
		Name:     kind + ":" + which,
		Backend:  kind,
		Model:    info.Model,
		Vendor:   info.Vendor,
		Target:   info.Target,
		Driver:   info.Driver,
		Engine:   info.Engine,
		Hardware: kind != softName,
		Fallback: info.Fallback,

		MemoryBytes:  info.MemoryBytes,
		ComputeUnits: info.ComputeUnits,
		WaveSize:     info.WaveSize,
		ClockHz:      info.ClockHz,
		TimestampHz:  info.TimestampHz,

		MaxGroupSize:   info.MaxGroupSize,
		MaxGroupDim:    dimOf(info.MaxGroupDim),
		MaxGroups:      dimOf(info.MaxGroups),
		MaxSharedBytes: info.MaxSharedBytes,

		HostAtomics: info.HostAtomics,
		Managed:     info.Managed,
	}
}
