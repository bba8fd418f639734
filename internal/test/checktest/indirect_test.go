package checktest

import (
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

var oneItem = doorbell.Cover(1, 1)

// manyLaunches is more than the check keeps of a queue's past.
const manyLaunches = 600

func (r *raceRig) newSignal() *doorbell.Signal { return must.Get(r.Device.NewSignal(0)) }

func (r *raceRig) flag(i int) *doorbell.Buffer[int32] { return r.flags.Slice(i, i+1) }

// farQueue returns a queue of another device, which waits for an event if the program is fixed.
func (r *raceRig) farQueue(e *doorbell.Event, fixed bool) *doorbell.Queue {
	q := openPair(r.T, doorbell.WithCheck("none")).first
	if fixed {
		must.OK(r, q.Wait(e))
	}
	return q
}

// consumeMany reads the first element of out again and again, in launches that differ.
func (r *raceRig) consumeMany() {
	for i := range manyLaunches {
		r.Launch(r.second, "consume", oneItem, r.out, r.data.Slice(i, i+1))
	}
	must.OK(r, r.second.Sync(r.Context()))
}

// In each of these, the fixed program orders its work by way of something else.
var indirectOrders = map[string]func(r *raceRig, fixed bool){
	"event of another device": func(r *raceRig, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		must.OK(r, r.second.Wait(record(r.farQueue(record(r.first), fixed))))
		r.consume()
	},
	"sync of another device": func(r *raceRig, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		must.OK(r, r.farQueue(record(r.first), fixed).Sync(r.Context()))
		r.consume()
	},
	"signal that a fill sets": func(r *raceRig, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		if s := r.newSignal(); fixed {
			must.OK(r, s.Buffer().Fill(r.Context(), r.first, 1))
			must.OK(r, s.Sync(r.Context(), doorbell.Equal, 1))
		}
		r.consume()
	},
	"flag that a third queue passes on": func(r *raceRig, fixed bool) {
		third := must.Get(r.Device.NewQueue())
		r.Launch(r.first, "produceAndRaise", oneGroup, r.out, r.flag(0))
		if fixed {
			r.Launch(third, "awaitAndConsume", oneGroup, r.data, r.fresh, r.flag(0))
		}
		r.Launch(third, "produceAndRaise", oneGroup, r.fresh, r.flag(1))
		r.Launch(r.second, "awaitAndConsume", oneGroup, r.out, r.fresh, r.flag(1))
	},
	"flag that a resident kernel passes on": func(r *raceRig, fixed bool) {
		end, from := r.newSignal(), r.data.Slice(1, 2) // which is not zero
		if fixed {
			from = r.flag(0)
		}
		r.Launch(r.first, "produceAndRaise", oneGroup, r.out, r.flag(0))
		r.Launch(must.Get(r.Device.NewQueue()), "relay", oneItem, from, r.flag(1), end)
		r.Launch(r.second, "awaitAndConsume", oneGroup, r.out, r.fresh, r.flag(1))
		must.OK(r, r.second.Sync(r.Context()))
		end.Store(1)
	},
	"flag that was polled long ago": func(r *raceRig, fixed bool) {
		if r.Launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags); fixed {
			r.Launch(r.second, "awaitAndConsume", oneGroup, r.out, r.fresh, r.flags)
		}
		r.consumeMany()
	},
	"flag that was polled only before it was raised again": func(r *raceRig, fixed bool) {
		r.Launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags)
		r.Launch(r.second, "awaitAndConsume", oneGroup, r.out, r.fresh, r.flags)
		must.OK(r, r.flags.Fill(r.Context(), r.second, 0))
		must.OK(r, r.Device.Sync(r.Context()))
		r.produce(r.first, 0, 1, 7)
		if r.Launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags); fixed {
			r.Launch(r.second, "awaitAndConsume", oneGroup, r.out, r.fresh, r.flags)
		}
		r.consume()
	},
	"race beside a kernel that talks to the host": func(r *raceRig, fixed bool) {
		started, end := r.newSignal(), r.newSignal()
		r.Launch(must.Get(r.Device.NewQueue()), "relay", oneItem, r.data.Slice(raceItems, raceItems+1), started, end)
		must.OK(r, started.Sync(r.Context(), doorbell.Equal, 1))
		if r.produce(r.first, 0, 1, 7); fixed {
			must.OK(r, r.first.Sync(r.Context()))
		}
		r.consume()
		must.OK(r, r.second.Sync(r.Context()))
		must.OK(r, r.first.Sync(r.Context()))
		end.Store(1)
	},
	"much work beside a resident kernel": func(r *raceRig, fixed bool) {
		started, end := r.newSignal(), r.newSignal()
		if r.produce(r.first, 0, 1, 7); fixed {
			r.Launch(r.first, "relay", oneItem, r.data.Slice(raceItems, raceItems+1), started, end)
			must.OK(r, started.Sync(r.Context(), doorbell.Equal, 1))
		}
		r.consumeMany()
		end.Store(1)
	},
}

func TestOrderThatIsIndirect(t *testing.T) { checkQueueFaults(t, indirectOrders) }
