package cpu

import (
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/base/clock"
)

func TestThrottleKeepsOneCoreAndRegainsTheRest(t *testing.T) {
	th := &throttle{slots: make(semaphore, 3)}
	for _, want := range []int{2, 1, 1} {
		th.slots <- struct{}{}
		if th.leave(true); th.cores() != want || len(th.slots) != 3-want {
			t.Fatalf("%d cores with %d slots taken, want %d cores", th.cores(), len(th.slots), want)
		}
	}
	th.changed = clock.Now() + time.Hour
	if th.regain(); th.cores() != 1 {
		t.Errorf("%d cores before their time", th.cores())
	}
	th.changed = clock.Now() - time.Hour
	if th.regain(); th.cores() != 3 || len(th.slots) != 0 {
		t.Errorf("%d cores with %d slots taken, want all free", th.cores(), len(th.slots))
	}
}

func TestOccasionalDelaysAreNoStarvation(t *testing.T) {
	const slice = 250 * time.Microsecond
	var s starvation
	for i := range 1000 {
		if s.count(0, slice); i%10 == 0 {
			s.count(2*slice, 2*slice)
		}
		if s.lost > maxLostTime {
			t.Fatalf("%v lost after %d slices", s.lost, i)
		}
	}
	if s.begin(12 * slice); !s.end() {
		t.Error("a delay of 3 ms is not taken for starvation")
	}
}

func TestWorkerStaysForGroupsThatWereGivenBack(t *testing.T) {
	r := &run{cores: 1}
	r.resident.Store(2)
	if r.giveBack(span{1, 4}); r.retire() {
		t.Fatal("the worker left groups that others may wait for")
	}
	if r.claim() != (span{1, 4}) || !r.retire() {
		t.Error("a worker too many did not take the groups and then leave")
	}
}
