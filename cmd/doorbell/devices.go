package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/doorbell/doorbell"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
)

type devicesCommand struct {
	JSON bool `help:"Print every property, as a JSON array."`
}

func (*devicesCommand) Help() string {
	return `Hardware comes first, then the software GPU as each of its targets. A name in the first column can be given to
Open, or set in DOORBELL_DEVICE.

Examples:

	doorbell devices
	doorbell devices --json`
}

// Run prints the devices that work even if a driver is broken, and then fails with that driver's error.
func (d *devicesCommand) Run() error {
	infos, err := allDevices()
	if d.JSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		// No device is [], not null.
		return errors.Join(err, encoder.Encode(append([]doorbell.DeviceInfo{}, infos...)))
	}
	return errors.Join(err, printDevices(os.Stdout, infos))
}

// allDevices is [doorbell.Devices], followed by the software GPU as each of its other targets. The public list has only
// the default one, because programs load their stored images on everything in it.
func allDevices() ([]doorbell.DeviceInfo, error) {
	infos, err := doorbell.Devices()
	if !slices.ContainsFunc(infos, func(info doorbell.DeviceInfo) bool { return !info.Hardware }) {
		return infos, err
	}
	for _, target := range emutarget.Names() {
		name := "soft:" + target
		if slices.ContainsFunc(infos, func(info doorbell.DeviceInfo) bool { return info.Name == name }) {
			continue
		}
		device, openErr := doorbell.Open(name)
		if openErr == nil {
			infos, openErr = append(infos, device.Info()), device.Close()
		}
		err = errors.Join(err, openErr)
	}
	return infos, err
}

func printDevices(out io.Writer, infos []doorbell.DeviceInfo) error {
	if len(infos) == 0 {
		return nil
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "NAME\tMODEL\tTARGET\tUNITS\tMEMORY\tDRIVER/ENGINE")
	for _, d := range infos {
		fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%.1f GiB\t%s\n",
			d.Name, d.Model, d.Target, d.ComputeUnits, float64(d.MemoryBytes)/(1<<30), cmp.Or(d.Engine, d.Driver))
	}
	return w.Flush()
}
