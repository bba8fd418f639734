//go:build linux

package cuda

import (
	"cmp"
	"sync"

	cu "github.com/doorbell/doorbell/internal/driver/cuda"
)

const sharedStreamCount = maxChannels

// sharedStreams serve the timelines that were made while a running kernel kept the device from making more streams.
//
// Such a timeline stays on a stream only while it was the last to give that stream work. Otherwise it might queue
// behind another's resident kernel, so it moves to an idle stream, where it first waits for its own earlier work.
type sharedStreams struct {
	mu      sync.Mutex // held from the choice of a stream until it has been given the work
	streams []*stream
	next    int
}

// handover is the end of a timeline's work on a busy stream that another has taken. It is under sharedStreams.mu.
type handover struct {
	event   uintptr // a CUevent, made on first use
	pending bool    // the timeline's next command must wait for the event
	stale   bool    // the stream was lent, so the timeline may have got more work after the event
}

// pickStream gives a shared timeline the stream for its next command. It needs the lock of the shared streams.
func (q *queue) pickStream() error {
	d, tl := q.dev, q.timeline
	if tl.stream != nil && tl.stream.lastUser == tl {
		if !q.idle() {
			return nil
		}
		tl.stream.lastUser = nil
	}
	d.submitLock.RLock()
	defer d.submitLock.RUnlock()
	return d.do(func() (err error) {
		s, busy := d.takeStream(), false
		own := s != nil
		if !own {
			s, busy = d.chooseShared()
		}
		if busy && s.lastUser != nil {
			err = d.recordHandover(s.lastUser)
		}
		if err == nil && tl.handover.stale {
			err = d.recordHandover(tl)
		}
		if err == nil && tl.handover.pending {
			defer s.setBusy()
			err = invoke(cu.StreamWaitEvent, s.handle[0], tl.handover.event, 0)
		}
		if err == nil {
			tl.stream, tl.shared, s.lastUser = s, !own, tl
			tl.handover.pending, tl.handover.stale = false, false
		}
		return err
	})
}

// recordHandover records the event of tl at the end of its stream. It needs the context current.
func (d *device) recordHandover(tl *timeline) error {
	h := &tl.handover
	if h.event == 0 {
		if err := d.newEvent(&h.event, cu.EventDisableTiming); err != nil {
			return err
		}
	}
	defer tl.stream.setBusy()
	err := invoke(cu.EventRecord, h.event, tl.stream.handle[0])
	if err == nil {
		h.pending, h.stale = true, tl.stream.borrowers.Load() > 0
	}
	return err
}

// chooseShared returns an idle stream, or else the next in turn that is not lent. It needs submitLock read-locked.
func (d *device) chooseShared() (chosen *stream, busy bool) {
	p := &d.shared
	n, first := len(p.streams), p.next
	p.next = (p.next + 1) % n
	for i := range n {
		s := p.streams[(first+i)%n]
		switch {
		case s.borrowers.Load() > 0:
		case d.isIdle(s):
			return s, false
		case chosen == nil:
			chosen = s
		}
	}
	return cmp.Or(chosen, p.streams[first]), true
}
