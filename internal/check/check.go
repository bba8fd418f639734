// Package check is the software GPU's sanitizers. [New] starts a runtime with the checks that [Settings] ask for. Each
// is an observer in a package below this one: race for data races and uninitialized memory, protocol for packets,
// signals and deadlocks, missingwait for s_waitcnt, and chaos for unusual schedules. They print through package report.
// Memory faults and a ROCm program's leaks are described here.
package check

import (
	"github.com/doorbell/doorbell/internal/check/chaos"
	"github.com/doorbell/doorbell/internal/check/missingwait"
	"github.com/doorbell/doorbell/internal/check/protocol"
	"github.com/doorbell/doorbell/internal/check/race"
	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/cpu/cpudev"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/trace"
)

// Runtime is a software runtime and its checks.
type Runtime struct {
	*soft.Runtime
	Races hsa.RaceAnnotator // nil unless races are looked for

	Monitor *protocol.Monitor // nil unless packets, signals or waits are followed
	Chaos   *chaos.Scheduler  // nil without a seed
}

// Close stops the checks and then the runtime.
func (r *Runtime) Close() error {
	if r.Monitor != nil {
		r.Monitor.Close()
	}
	return r.Runtime.Close()
}

// mirrorDeviceMemory lets the check for unwritten memory learn of the host's own stores.
func mirrorDeviceMemory(config *soft.Config, log *report.Log) {
	err := mem.CheckMirroring()
	if config.MirrorDeviceMemory = err == nil; err != nil {
		log.Note(report.Report{
			Kind:    report.Uninitialized,
			Message: "only shared memory is checked, since the host's stores to device memory cannot be found: " + err.Error(),
		})
	}
}

// New starts a runtime with the checks that the settings ask for.
func New(config soft.Config, settings Settings, log *report.Log) (*Runtime, error) {
	watchMemory(&config, log)
	var races *race.Detector
	var watch wave.WatchFunc
	if settings.Kinds.Has(race.Kinds...) {
		races = race.New(&config, settings.Kinds, log)
		watch = races.Watch
	}
	if settings.Kinds.Has(report.Uninitialized) && config.ROCmClient {
		mirrorDeviceMemory(&config, log)
	}
	if settings.Kinds.Has(report.MissingWait) {
		missingwait.Add(&config, log)
	}
	if settings.Trace != "" && config.ROCmClient { // a Go program is traced in its own terms, above the back end
		observer, err := trace.Observe(settings.Trace)
		if err != nil {
			return nil, err
		}
		config.Observers = append(config.Observers, observer)
	}
	r := new(Runtime)
	if settings.Kinds.Has(protocol.Kinds...) || settings.LongWait > 0 {
		r.Monitor = protocol.New(&config, log, settings.LongWait)
		watch = r.Monitor.Watch(watch)
	}
	if settings.Chaos != nil {
		r.Chaos = chaos.New(&config, *settings.Chaos)
	}
	runtime, err := soft.New(cpudev.Opener(watch), config)
	if err != nil {
		return nil, err
	}
	if r.Runtime = runtime; r.Monitor != nil {
		r.Monitor.Attach(runtime)
	}
	if races != nil {
		races.Attach(runtime)
		r.Races = races
	}
	return r, nil
}
