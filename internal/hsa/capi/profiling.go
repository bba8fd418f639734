package capi

import (
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

func (*system) setProfilerEnabled(q *queue, enable int32) hsa.Status {
	if q.soft == nil {
		return hsa.StatusInvalidQueue
	}
	q.soft.SetProfiling(enable != 0)
	return success
}

func (*system) getDispatchTime(a *agent, signal *soft.Signal, times *[2]uint64) hsa.Status {
	if !a.isGPU() {
		return hsa.StatusInvalidAgent
	}
	times[0], times[1] = signal.Times()
	return success
}

// asyncCopyProfilingEnable has nothing to switch: every copy is timed.
func (*system) asyncCopyProfilingEnable(bool) hsa.Status { return success }

func (*system) getAsyncCopyTime(signal *soft.Signal, times *[2]uint64) hsa.Status {
	times[0], times[1] = signal.Times()
	return success
}

// enablePreciseTimestamps has nothing to switch: all times come from one clock.
func (*system) enablePreciseTimestamps() hsa.Status { return success }

// convertTick converts a reading of the constant-rate clock of kernels, which starts with the system clock.
func (*system) convertTick(a *agent, tick uint64, result *uint64) hsa.Status {
	if !a.isGPU() {
		return hsa.StatusInvalidAgent
	}
	*result = tick * (device.TimestampHz / a.info.TimestampHz)
	return success
}

// clockCounters is hsa_amd_clock_counters_t: the clocks at one instant.
type clockCounters struct{ GPU, CPU, System, SystemHz uint64 }

func (a *agent) clockCounters() clockCounters {
	if !a.isGPU() {
		return clockCounters{}
	}
	now, perTick := device.Timestamp(), device.TimestampHz/a.info.TimestampHz
	return clockCounters{GPU: now / perTick, CPU: now, System: now, SystemHz: device.TimestampHz}
}
