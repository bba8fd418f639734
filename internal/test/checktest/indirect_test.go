package checktest

import (
	"testing"

	"github.com/doorbell/doorbell"
)

var oneItem = doorbell.Cover(1, 1)

// manyLaunches is more than the check keeps of a queue's past.
const manyLaunches = 600

func (r *racer) newQueue(device *doorbell.Device) *doorbell.Queue {
	q, err := device.NewQueue()
	r.check(err)
	return q
}

func (r *racer) newSignal() *doorbell.Signal {
	s, err := r.device.NewSignal(0)
	r.check(err)
	return s
}

func (r *racer) flag(i int) *doorbell.Buffer[int32] { return r.flags.Slice(i, i+1) }

// farQueue returns a queue of another device, which waits for an event if the program is fixed.
func (r *racer) farQueue(e *doorbell.Event, fixed bool) *doorbell.Queue {
	device, err := doorbell.Open("soft", doorbell.WithCheck("none"))
	r.check(err)
	r.t.Cleanup(func() { r.check(device.Close()) })
	q := r.newQueue(device)
	if fixed {
		r.check(q.Wait(e))
	}
	return q
}

// consumeMany reads the first element of out again and again, in launches that differ.
func (r *racer) consumeMany() {
	for i := range manyLaunches {
		r.launch(r.second, "consume", oneItem, r.out, r.data.Slice(i, i+1))
	}
	r.check(r.second.Sync(r.t.Context()))
}

// In each of these, the fixed program orders its work by way of something else.
var indirectOrders = map[string]func(r *racer, fixed bool){
	"event of another device": func(r *racer, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		r.check(r.second.Wait(r.record(r.farQueue(r.record(r.first), fixed))))
		r.consume()
	},
	"sync of another device": func(r *racer, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		r.check(r.farQueue(r.record(r.first), fixed).Sync(r.t.Context()))
		r.consume()
	},
	"signal that a fill sets": func(r *racer, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		if s := r.newSignal(); fixed {
			r.check(s.Buffer().Fill(r.t.Context(), r.first, 1))
			r.check(s.Sync(r.t.Context(), doorbell.Equal, 1))
		}
		r.consume()
	},
	"flag that a third queue passes on": func(r *racer, fixed bool) {
		third := r.newQueue(r.device)
		r.launch(r.first, "produceAndRaise", oneGroup, r.out, r.flag(0))
		if fixed {
			r.launch(third, "awaitAndConsume", oneGroup, r.data, r.fresh, r.flag(0))
		}
		r.launch(third, "produceAndRaise", oneGroup, r.fresh, r.flag(1))
		r.launch(r.second, "awaitAndConsume", oneGroup, r.out, r.fresh, r.flag(1))
	},
	"flag that a resident kernel passes on": func(r *racer, fixed bool) {
		end, from := r.newSignal(), r.data.Slice(1, 2) // which is not zero
		if fixed {
			from = r.flag(0)
		}
		r.launch(r.first, "produceAndRaise", oneGroup, r.out, r.flag(0))
		r.launch(r.newQueue(r.device), "relay", oneItem, from, r.flag(1), end)
		r.launch(r.second, "awaitAndConsume", oneGroup, r.out, r.fresh, r.flag(1))
		r.check(r.second.Sync(r.t.Context()))
		end.Store(1)
	},
	"flag that was polled long ago": func(r *racer, fixed bool) {
		if r.launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags); fixed {
			r.launch(r.second, "awaitAndConsume", oneGroup, r.out, r.fresh, r.flags)
		}
		r.consumeMany()
	},
	"flag that was polled only before it was raised again": func(r *racer, fixed bool) {
		r.launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags)
		r.launch(r.second, "awaitAndConsume", oneGroup, r.out, r.fresh, r.flags)
		r.check(r.flags.Fill(r.t.Context(), r.second, 0))
		r.check(r.device.Sync(r.t.Context()))
		r.produce(r.first, 0, 1, 7)
		if r.launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags); fixed {
			r.launch(r.second, "awaitAndConsume", oneGroup, r.out, r.fresh, r.flags)
		}
		r.consume()
	},
	"race beside a kernel that talks to the host": func(r *racer, fixed bool) {
		started, end := r.newSignal(), r.newSignal()
		r.launch(r.newQueue(r.device), "relay", oneItem, r.data.Slice(raceItems, raceItems+1), started, end)
		r.check(started.Sync(r.t.Context(), doorbell.Equal, 1))
		if r.produce(r.first, 0, 1, 7); fixed {
			r.check(r.first.Sync(r.t.Context()))
		}
		r.consume()
		r.check(r.second.Sync(r.t.Context()))
		r.check(r.first.Sync(r.t.Context()))
		end.Store(1)
	},
	"much work beside a resident kernel": func(r *racer, fixed bool) {
		started, end := r.newSignal(), r.newSignal()
		if r.produce(r.first, 0, 1, 7); fixed {
			r.launch(r.first, "relay", oneItem, r.data.Slice(raceItems, raceItems+1), started, end)
			r.check(started.Sync(r.t.Context(), doorbell.Equal, 1))
		}
		r.consumeMany()
		end.Store(1)
	},
}

func TestOrderThatIsIndirect(t *testing.T) { checkQueueFaults(t, indirectOrders) }
