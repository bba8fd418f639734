package cuda_test

import (
	"testing"
	"time"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

// timedAfter records an event once the GPU's clock has moved on. The GPU has reached it, but nobody has asked.
func (r *rig) timedAfter(q *doorbell.Queue, span time.Duration) *doorbell.Event {
	f := r.fake
	f.locked(func() { f.clock += span })
	e := must.Get(q.RecordTimed())
	r.untilBusy(0)
	return e
}

func TestShortTimesStayExactOverDays(t *testing.T) {
	const day, short = 24 * time.Hour, 1234 * time.Nanosecond
	r := newRig(t)
	a, b := must.Get(r.dev.NewQueue()), must.Get(r.dev.NewQueue())
	check := func(start, end *doorbell.Event, want, tolerance time.Duration) {
		t.Helper()
		if got := must.Get(end.Since(start)); (got - want).Abs() > tolerance {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	first := r.timedAfter(a, 0)
	check(first, first, 0, 0)
	for total := day; total <= 20*day; total += day {
		start, end := r.timedAfter(a, day), r.timedAfter(b, short)
		check(start, end, short, 0)
		check(first, end, total, time.Second)
	}

	// The last of these is read a day late, after a later event of another queue.
	start, end := r.timedAfter(a, day), r.timedAfter(a, short)
	must.OK(r, r.timedAfter(b, day).Sync(r.ctx))
	check(start, end, short, 0)
	if kernels, events := r.fake.count("cuLaunchKernel"), r.fake.count("cuEventCreate"); kernels > 0 || events > 12 {
		t.Errorf("that took %d kernels and %d events", kernels, events)
	}
}

func TestTimeThatIsLostWithTheDevice(t *testing.T) {
	r := newRig(t)
	q := must.Get(r.dev.NewQueue())
	start, end := r.timedAfter(q, 0), r.timedAfter(q, time.Second)
	r.fake.locked(func() { r.fake.fault = illegalAddress })
	must.OK(r, end.Sync(r.ctx))
	_, err := end.Since(start)
	must.Fail(t, err, doorbell.ErrDeviceLost)
}
