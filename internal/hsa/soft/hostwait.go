package soft

import (
	"context"
	"slices"
	"time"

	"github.com/doorbell/doorbell/internal/base/clock"
	"github.com/doorbell/doorbell/internal/hsa"
)

// HostWait is a C thread's wait for any one of some signals. It is the observers' to keep.
type HostWait struct {
	Thread     uint64
	Conditions []WaitCondition
	Timeout    time.Duration // may be Forever
	Met        int           // by HostWoke, the index of the condition that held, or -1
}

// HostSleep is SleepAny for a C thread. Observers must hear of the whole wait, so with them the polling that
// comes before the sleep is done here rather than in C.
func (r *Runtime) HostSleep(
	ctx context.Context, thread uint64, timeout time.Duration, conds ...WaitCondition,
) (index int, observed int64, err error) {
	if _, over := checkAny(conds); over || timeout <= 0 || !r.Observed() {
		return SleepAny(ctx, timeout, conds...)
	}
	w := &HostWait{Thread: thread, Conditions: slices.Clone(conds), Timeout: timeout, Met: -1}
	for _, o := range r.observers {
		o.HostWaits(w)
	}
	o, over := checkAny(conds)
	spin := min(timeout, hsa.SpinTime)
	for start := clock.Now(); !over && clock.Now()-start < spin; {
		o, over = checkAny(conds)
	}
	if !over {
		o.index, o.observed, o.err = SleepAny(ctx, timeout-spin, conds...)
	}
	if o.err == nil {
		w.Met = o.index
	}
	for _, o := range r.observers {
		o.HostWoke(w)
	}
	return o.index, o.observed, o.err
}

// HostHandles calls a ROCm program's handler for the signal, and returns its answer.
func (s *Signal) HostHandles(handler func() uint64) uint64 {
	for _, o := range s.runtime.observers {
		o.Handling(s)
	}
	answer := handler()
	for _, o := range s.runtime.observers {
		o.Handled(s)
	}
	return answer
}
