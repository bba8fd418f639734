package core

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/backend/amdgpu"
	"github.com/doorbell/doorbell/internal/check"
	"github.com/doorbell/doorbell/internal/check/ledger"
	"github.com/doorbell/doorbell/internal/check/protocol"
	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// Options say how to open a device. What is left at zero comes from the environment.
type Options struct {
	Engine      string
	Math        string
	MemoryBytes *int64
	Workers     *int
	Unbatched   bool
	Check       check.Options

	// Ledger, if set, records leaks and failures, and the device's reports are held in its log for a test to judge.
	Ledger *ledger.Ledger

	settings check.Settings // Check and the environment together
	log      *report.Log
}

// Info describes a device.
type Info struct {
	backend.Info

	Name, Backend string // such as "cuda:0" and "cuda"
	Hardware      bool
}

func describe(kind, which string, info backend.Info) Info {
	return Info{Info: info, Name: kind + ":" + which, Backend: kind, Hardware: kind != softName}
}

// driver is one vendor's way to its hardware.
type driver struct {
	name string
	list func() ([]backend.Info, error) // a machine without such a GPU has an empty list, and no error
	open func(index int, o Options) (backend.Device, error)
}

const softName = "soft"

// Devices lists the hardware GPUs that work, then the software GPU.
func Devices() ([]Info, error) {
	var (
		infos []Info
		errs  []error
	)
	for _, drv := range drivers {
		found, err := drv.list()
		errs = append(errs, err)
		for i, info := range found {
			infos = append(infos, describe(drv.name, strconv.Itoa(i), info))
		}
	}
	software, err := open(softName, Options{})
	if err == nil {
		infos = append(infos, software.info)
		err = software.Close()
	}
	return infos, errors.Join(append(errs, err)...)
}

// Open opens a device by name. Its errors are ready for the user.
func Open(name string, o Options) (d *Device, err error) {
	op := fmt.Sprintf("open %q", name)
	if env := os.Getenv("DOORBELL_DEVICE"); name == "" && env != "" {
		name, op = env, fmt.Sprintf("open %q (from DOORBELL_DEVICE)", env)
	}
	if o.settings, err = o.Check.Settings(os.Getenv, false); err == nil {
		o.log, err = o.settings.NewLog(os.Stderr)
	}
	if err != nil {
		return nil, Failed(op, backend.Invalidf("%v", err))
	}
	o.log.Held = o.Ledger != nil
	if d, err = open(name, o); err != nil {
		return nil, Failed(op, err)
	}
	if d.log = o.log; o.Ledger != nil || o.settings.Kinds.Has(report.Leak) {
		record := cmp.Or(o.Ledger, new(ledger.Ledger))
		record.Log, d.observers = o.log, append(d.observers, leakObserver{Ledger: record})
	}
	if err := d.startTrace(o.settings.Trace); err != nil {
		return nil, Failed(op, errors.Join(err, d.Close()))
	}
	return d, nil
}

func open(name string, o Options) (*Device, error) {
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
		be, waitMonitor, err := openSoft(which, o)
		if err != nil {
			return nil, err
		}
		d := newDevice(be, kind, cmp.Or(which, be.Info().Target), o)
		d.waitMonitor = waitMonitor
		return d, nil
	}
	for _, drv := range drivers {
		if drv.name != kind {
			continue
		}
		index, err := strconv.ParseUint(which, 10, 16)
		if qualified && err != nil {
			return nil, fmt.Errorf("%w: %q is not a device number", backend.ErrNoDevice, which)
		}
		be, err := drv.open(int(index), o)
		if err != nil {
			return nil, err
		}
		return newDevice(be, kind, strconv.FormatUint(index, 10), o), nil
	}
	return nil, fmt.Errorf("%w: the names are gpu, cuda[:N], amdgpu[:N] and soft[:TARGET]", backend.ErrNoDevice)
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

// openSoft opens the software GPU, which is the AMD back end on an HSA runtime written in Go.
func openSoft(target string, o Options) (backend.Device, *protocol.Monitor, error) {
	config := soft.Config{Config: device.Config{Target: target}}
	if err := config.ReadEnvironment(o.getenv); err != nil {
		return nil, nil, amdgpu.Classify(err)
	}
	rt, err := check.New(config, o.settings, cmp.Or(o.log, &report.Log{Out: os.Stderr}))
	if err != nil {
		return nil, nil, amdgpu.Classify(err)
	}
	be, err := amdgpu.OpenWithDetector(rt, 0, rt.Races)
	return be, rt.Monitor, err
}

// getenv returns a setting of the software GPU as its variable would give it, so that one parser checks both.
func (o *Options) getenv(variable string) string {
	switch {
	case variable == soft.EngineVariable && o.Engine != "":
		return o.Engine
	case variable == soft.MathVariable && o.Math != "":
		return o.Math
	case variable == soft.MemoryVariable && o.MemoryBytes != nil:
		return strconv.FormatInt(*o.MemoryBytes, 10)
	case variable == soft.WorkersVariable && o.Workers != nil:
		return strconv.Itoa(*o.Workers)
	}
	return os.Getenv(variable)
}
