package rpc

import (
	"bytes"
	"errors"
	"iter"
	"math/bits"
)

// maxHeld bounds the memory of the calls that are under way.
const maxHeld = 1 << 30

var (
	errTooLarge  = errors.New("the calls to the host exceed the limit of 1 GiB at a time")
	errAbandoned = errors.New("the call was abandoned")
)

// A port is the server's side of one call. It works on a copy of the slots, which a kernel cannot change. Once it has
// an error its methods do nothing and no lane is active, so a call runs to its end without effect.
type port struct {
	header
	server *Server
	index  int
	slots  []slot
	held   uint64
	err    error

	yield    func(struct{}) bool
	given    bool // the slots were handed to the client, and have not been seen to come back
	received bool // the server has read them
}

func (p *port) run(yield func(struct{}) bool) {
	p.yield = yield
	if p.serve(); !p.given {
		p.handOver(false)
	}
}

func (p *port) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// active yields the lanes that take part, and their slots.
func (p *port) active() iter.Seq2[int, *slot] {
	return func(yield func(int, *slot) bool) {
		for lanes := p.lanes; lanes != 0 && p.err == nil; lanes &= lanes - 1 {
			if lane := bits.TrailingZeros64(lanes); !yield(lane, &p.slots[lane]) {
				return
			}
		}
	}
}

// withShared runs f on the shared copy of the port's slots.
func (p *port) withShared(f func([]slot)) {
	s := p.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shared == nil {
		p.fail(errAbandoned)
	}
	if p.err == nil {
		f(s.slots[p.index*s.waveSize:][:s.waveSize])
	}
}

func (p *port) handOver(write bool) {
	p.withShared(func(slots []slot) {
		if write {
			for lane, s := range p.active() {
				slots[lane] = *s
			}
		}
		// This is a flip, and ends the server's turn even if a kernel has written nonsense to the mailboxes.
		mailboxes := p.server.shared
		mailboxes.server[p.index].Store(mailboxes.client[p.index].Load())
	})
	p.given, p.received = true, false
}

// await returns when the server owns the slots.
func (p *port) await() {
	if p.given && p.err == nil && !p.yield(struct{}{}) {
		p.fail(errAbandoned)
	}
	p.given = false
}

// receive takes the client's next message.
func (p *port) receive() {
	if p.received {
		p.handOver(false)
	}
	p.await()
	p.withShared(func(slots []slot) {
		for lane, s := range p.active() {
			*s = slots[lane]
		}
	})
	p.received = true
}

// send gives the client what the slots hold.
func (p *port) send() {
	p.await()
	p.handOver(true)
}

// answer sends one word to each lane.
func (p *port) answer(result func(lane int, s *slot) int64) {
	for lane, s := range p.active() {
		s[0] = uint64(result(lane, s))
	}
	p.send()
}

// hold counts memory against the limit until the call ends, and reports whether it is within that.
func (p *port) hold(size uint64) bool {
	if size > maxHeld-p.server.held {
		p.fail(errTooLarge)
		return false
	}
	p.held, p.server.held = p.held+size, p.server.held+size
	return true
}

// Bytes go as a size and the first 56, and then 64 at a time until the lane with the most is done.
const sizeBytes = 8

func (p *port) receiveBytes() [][]byte {
	data, left := make([][]byte, len(p.slots)), make([]uint64, len(p.slots))
	for start, more := sizeBytes, true; more; start = 0 {
		p.receive()
		more = false
		for lane, s := range p.active() {
			if start == sizeBytes && p.hold(s[0]) {
				left[lane] = s[0]
			}
			part := s.bytes()[start:]
			part = part[:min(uint64(len(part)), left[lane])]
			data[lane], left[lane] = append(data[lane], part...), left[lane]-uint64(len(part))
			more = more || left[lane] > 0
		}
	}
	return data
}

// receiveStrings is receiveBytes for C's strings.
func (p *port) receiveStrings() []string {
	texts := make([]string, len(p.slots))
	for lane, data := range p.receiveBytes() {
		texts[lane] = cString(data)
	}
	return texts
}

func cString(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return string(text)
}

func (p *port) sendBytes(data [][]byte) {
	sent := make([]int, len(p.slots))
	for start, more := sizeBytes, true; more; start = 0 {
		more = false
		for lane, s := range p.active() {
			s[0] = uint64(len(data[lane]))
			sent[lane] += copy(s.bytes()[start:], data[lane][sent[lane]:])
			more = more || sent[lane] < len(data[lane])
		}
		p.send()
	}
}
