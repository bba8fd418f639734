// Package devices lists every device that can be opened.
package devices

import (
	"errors"
	"slices"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/emu/cpu"
)

// All is [doorbell.Devices], followed by the software GPU as each of its other targets. The public list has only the
// default one, because programs load their stored images on everything in it.
func All() ([]doorbell.DeviceInfo, error) {
	infos, err := doorbell.Devices()
	if !slices.ContainsFunc(infos, func(info doorbell.DeviceInfo) bool { return !info.Hardware }) {
		return infos, err
	}
	for _, target := range cpu.Targets() {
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
