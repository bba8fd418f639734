//go:build linux

package cuda

import (
	"cmp"
	"sync"

	cu "github.com/doorbell/doorbell/internal/driver/cuda"
)

const sharedStreamCount = maxChannels

// sharedStreams serve the lanes that were made while a running kernel kept the device from making more streams.
//
// Such a lane stays on a stream only while it was the last to give that stream work. Otherwise it might queue behind
// another's resident kernel, so it moves to an idle stream, where it first waits for its own earlier work.
type sharedStreams struct {
	mu      sync.Mutex // held from the choice of a stream until it has been given the work
	streams []*stream
	next    int
}

// handover is how a lane that another has displaced from a busy stream finds the end of its own work there. It is under
// the lock of the shared streams.
type handover struct {
	event   uintptr // a CUevent, made on first use
	pending bool    // the lane's next command must wait for the event
	stale   bool    // the stream was lent, so the lane may have got more work after the event
}

// pickStream gives a shared lane the stream for its next command. It needs the lock of the shared streams.
func (q *queue) pickStream() error {
	d, l := q.dev, q.lane
	if l.stream != nil && l.stream.lastUser == l {
		if !q.idle() {
			return nil
		}
		l.stream.lastUser = nil
	}
	d.gate.RLock()
	defer d.gate.RUnlock()
	return d.do(func() (err error) {
		s, busy := d.takeStream(), false
		own := s != nil
		if !own {
			s, busy = d.chooseShared()
		}
		if busy && s.lastUser != nil {
			err = d.recordHandover(s.lastUser)
		}
		if err == nil && l.handover.stale {
			err = d.recordHandover(l)
		}
		if err == nil && l.handover.pending {
			defer s.markBusy()
			err = invoke(cu.StreamWaitEvent, s.handle[0], l.handover.event, 0)
		}
		if err == nil {
			l.stream, l.shared, s.lastUser = s, !own, l
			l.handover.pending, l.handover.stale = false, false
		}
		return err
	})
}

// recordHandover records the event of l at the end of its stream. It needs the context current.
func (d *device) recordHandover(l *lane) error {
	h := &l.handover
	if h.event == 0 {
		if err := d.newEvent(&h.event, cu.EventDisableTiming); err != nil {
			return err
		}
	}
	defer l.stream.markBusy()
	err := invoke(cu.EventRecord, h.event, l.stream.handle[0])
	if err == nil {
		h.pending, h.stale = true, l.stream.borrowers.Load() > 0
	}
	return err
}

// chooseShared returns an idle stream, or else the next in turn that is not lent. It needs the gate read-locked.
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
