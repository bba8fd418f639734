//go:build linux

package cuda

import "sync"

const sharedStreamCount = maxChannels

// sharedStreams serve the lanes that were made while a running kernel kept the device from making more streams. Such a
// lane moves to an idle stream whenever it has no work, so that another's resident kernel does not hold it up.
type sharedStreams struct {
	mu      sync.Mutex // held from the choice of a stream until it has been given the work
	streams []*stream
	next    int
}

// lockStream gives a shared lane a stream for the queue's next command. The caller defers unlockStream.
func (q *queue) lockStream() {
	d, l := q.dev, q.lane
	d.shared.mu.Lock()
	if l.stream != nil && l.stream.reassigned == l.reassigned && !q.idle() {
		return
	}
	if s := d.takeStream(); s != nil {
		l.stream, l.shared = s, false
		return
	}
	l.stream = d.chooseShared()
	l.reassigned = l.stream.reassigned
}

func (q *queue) unlockStream() { q.dev.shared.mu.Unlock() }

// chooseShared returns an idle stream, or else the next in turn that is not lent.
func (d *device) chooseShared() (chosen *stream) {
	p := &d.shared
	n, first := len(p.streams), p.next
	p.next = (p.next + 1) % n
	d.gate.RLock()
	defer d.gate.RUnlock()
	for i := range n {
		s := p.streams[(first+i)%n]
		switch {
		case s.borrowers.Load() > 0:
		case d.isIdle(s):
			s.reassigned++
			return s
		case chosen == nil:
			chosen = s
		}
	}
	if chosen == nil {
		chosen = p.streams[first]
	}
	return chosen
}
