package cuda_test

import (
	"context"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

// passTo makes the tally go on in another queue, after its work so far.
func (t *tally) passTo(q *doorbell.Queue) {
	must.OK(t, q.Wait(must.Get(t.q.Record())))
	t.q = q
}

func TestWaitIsAnEventInTheDriver(t *testing.T) {
	s := newRig(t).tally()
	open := s.block()
	s.add("step", 1)
	s.passTo(must.Get(s.dev.NewQueue()))
	s.add("step", 1)
	must.OK(s, s.q.Native(s.ctx, func(context.Context, doorbell.Handles) error { return nil }))
	if n := s.fake.count("cuStreamWaitEvent"); n != 1 {
		t.Errorf("the driver has %d waits", n)
	}
	open()
	s.check()
}

func TestWaitIsForItsMarkAndNoLaterWork(t *testing.T) {
	s := newRig(t).tally()
	producer, open := s.q, s.block()
	s.add("step", 100)
	e := must.Get(producer.Record())
	s.block()
	must.Get(producer.Record())
	s.q = must.Get(s.dev.NewQueue())
	must.OK(s, s.q.Wait(e))
	s.add("step", 100)
	open()
	s.check()
}

func TestEventsAreReused(t *testing.T) {
	s := newRig(t).tally()
	queues := []*doorbell.Queue{s.q, must.Get(s.dev.NewQueue())}
	for i := range 300 {
		s.add("step", i%20)
		if s.passTo(queues[i%2]); i%10 == 0 {
			s.check()
		}
	}
	if s.check(); s.fake.count("cuEventCreate") > 50 {
		t.Errorf("%d events were made", s.fake.count("cuEventCreate"))
	}
}

func TestWaitWithoutAnEventIsHeldInGo(t *testing.T) {
	s := newRig(t).tally()
	s.fake.locked(func() { s.fake.refused["cuEventRecord"] = outOfMemory })
	open := s.block()
	s.add("step", 1)
	s.passTo(must.Get(s.dev.NewQueue()))
	s.add("step", 1)
	open()
	s.check()
}

func TestMarksBehindResidentKernelsLeaveAChannelFree(t *testing.T) {
	r := newRig(t)
	r.fake.locked(func() { r.fake.channels = 8 })
	var tallies []*tally
	var opens []func()
	var events []*doorbell.Event
	for range 20 {
		s := r.tally()
		s.check()
		tallies, opens, events = append(tallies, s), append(opens, s.block()), append(events, must.Get(s.q.Record()))
	}
	other := r.tally()
	other.add("step", 100)
	other.check()

	last := len(events) - 1
	must.OK(r, other.q.Wait(events[last]))
	if done, _ := must.Get(other.q.Record()).Query(); done {
		t.Error("a wait ended before its event")
	}
	opens[last]()
	other.check()
	if done, _ := events[last-1].Query(); done {
		t.Error("an event ended before its kernel")
	}
	tallies[last-1].block() // the event must not wait for this
	for i, open := range opens {
		open()
		must.OK(r, events[i].Sync(r.ctx))
	}
}

func TestWaitingQueuesLeaveChannelsFree(t *testing.T) {
	s := newRig(t).tally()
	s.fake.locked(func() { s.fake.channels = 8 })
	open := s.block()
	for range 200 {
		s.passTo(must.Get(s.dev.NewQueue()))
		s.add("step", 2)
	}
	s.tally().check()
	open()
	s.check()
}

func TestQueuesWithoutStreamsPassResidentKernels(t *testing.T) {
	r := newRig(t)
	open := r.tally().block()
	var tallies []*tally
	for range 200 {
		tallies = append(tallies, r.tally())
		tallies[len(tallies)-1].add("step", 1) // with no mark after it
	}
	late := tallies[130:]
	var opens []func()
	for _, s := range late[:3] {
		opens = append(opens, s.block())
	}
	r.untilBusy(4) // with no idle stream, a queue has to take a busy one
	for _, s := range late[3:] {
		s.add("step", 20)
		s.check()
	}

	// After a pause they get streams of their own, and with them graphs.
	made := r.fake.count("cuStreamCreate")
	for _, open := range append(opens, open) {
		open()
	}
	r.reload()
	late[0].addUntil("cuGraphLaunch")
	if r.fake.count("cuStreamCreate") == made {
		t.Error("no stream was made")
	}
}

func TestQueueThatHadToShareAStreamLeavesItInOrder(t *testing.T) {
	const own, shared = 128, 32
	r := newRig(t)
	r.tally().block()
	for range own {
		must.Get(r.dev.NewQueue())
	}
	var tallies []*tally
	for range 2 * shared {
		tallies = append(tallies, r.tally())
	}
	first, second := tallies[:shared], tallies[shared:]
	r.untilBusy(1)
	var opens []func()
	for _, s := range first {
		opens = append(opens, s.block())
	}
	for _, s := range second {
		s.add("step", 1) // behind a kernel of the first
	}
	for _, open := range opens[1:] {
		open()
	}
	r.untilBusy(2)

	// One of the second is still held up. Its next step must not overtake, nor queue behind a kernel that never ends.
	first[0].block()
	for _, s := range second {
		s.add("step", 1)
		r.untilBusy(4)
	}
	opens[0]()
	for _, s := range second {
		s.check()
	}
}
