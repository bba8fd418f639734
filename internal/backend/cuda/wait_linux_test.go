package cuda_test

import (
	"context"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

// passTo makes the checksum go on in another queue, after its work so far.
func (t *checksum) passTo(q *doorbell.Queue) {
	must.OK(t, q.Wait(must.Get(t.q.Record())))
	t.q = q
}

func TestWaitIsAnEventInTheDriver(t *testing.T) {
	s := newRig(t).checksum()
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

func TestWaitIsForItsMarkerAndNoLaterWork(t *testing.T) {
	s := newRig(t).checksum()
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
	s := newRig(t).checksum()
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
	s := newRig(t).checksum()
	s.fake.locked(func() { s.fake.refused["cuEventRecord"] = outOfMemory })
	open := s.block()
	s.add("step", 1)
	s.passTo(must.Get(s.dev.NewQueue()))
	s.add("step", 1)
	open()
	s.check()
}

func TestMarkersBehindResidentKernelsLeaveAChannelFree(t *testing.T) {
	r := newRig(t)
	r.fake.locked(func() { r.fake.channels = 8 })
	var checksums []*checksum
	var opens []func()
	var events []*doorbell.Event
	for range 20 {
		s := r.checksum()
		s.check()
		checksums, opens, events = append(checksums, s), append(opens, s.block()), append(events, must.Get(s.q.Record()))
	}
	other := r.checksum()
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
	checksums[last-1].block() // the event must not wait for this
	for i, open := range opens {
		open()
		must.OK(r, events[i].Sync(r.ctx))
	}
}

func TestWaitingQueuesLeaveChannelsFree(t *testing.T) {
	s := newRig(t).checksum()
	s.fake.locked(func() { s.fake.channels = 8 })
	open := s.block()
	for range 200 {
		s.passTo(must.Get(s.dev.NewQueue()))
		s.add("step", 2)
	}
	s.checksum().check()
	open()
	s.check()
}

func TestQueuesWithoutStreamsPassResidentKernels(t *testing.T) {
	r := newRig(t)
	open := r.checksum().block()
	var checksums []*checksum
	for range 200 {
		checksums = append(checksums, r.checksum())
		checksums[len(checksums)-1].add("step", 1) // with no marker after it
	}
	late := checksums[130:]
	var opens []func()
	for _, s := range late[:3] {
		opens = append(opens, s.block())
	}
	r.untilBusy(4) // with no idle stream, a queue has to take a busy one
	for _, s := range late[3:] {
		s.add("step", 20)
		s.check()
	}

	// Once the context is idle they get streams of their own, and with them graphs.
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
	r.checksum().block()
	for range own {
		must.Get(r.dev.NewQueue())
	}
	var checksums []*checksum
	for range 2 * shared {
		checksums = append(checksums, r.checksum())
	}
	first, second := checksums[:shared], checksums[shared:]
	r.untilBusy(1)
	var opens []func()
	for _, s := range first {
		opens = append(opens, s.block())
		s.add("step", 1)
	}
	for _, s := range second {
		s.add("step", 1) // behind a kernel of the first
	}
	for _, open := range opens[1:] {
		open()
	}
	r.untilBusy(2)

	// Two queues are still held up on one stream. The next step of the first must not overtake its last, and that of
	// the second must not queue behind the first's resident kernel.
	first[0].add("step", 1)
	open := first[0].block()
	for _, s := range second {
		s.add("step", 1)
		r.untilBusy(4)
	}
	opens[0]()
	for _, s := range second {
		s.check()
	}
	open()
	first[0].check()
}
