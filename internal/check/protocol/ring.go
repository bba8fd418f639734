package protocol

import (
	"bytes"
	"fmt"
	"time"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

const (
	// Claimed slots are polled at first this often, and then ever more slowly until the pause would be the longest.
	firstPollPause   = 100 * time.Microsecond
	longestPollPause = time.Second

	// A queue's first packets are held until the host turns to a signal, or for gracePeriod. Otherwise a short kernel
	// might be over before the host has made its mistake.
	gracedPackets = 16
	gracePeriod   = 25 * time.Millisecond

	publishFix = "leave the header INVALID while the rest of the packet and its arguments are written, and then store " +
		"header and setup as one 32-bit release store; never clear the slot or copy a whole packet into it"
	overrunFix = "after claiming a slot, wait until index - read index < queue size before writing to it"
)

// queue is what the monitor has seen of a queue's ring buffer. Only the valid slots up to the first invalid one are
// read: the packet processor gets no further, so whole packets may be copied in behind it.
type queue struct {
	*soft.Queue
	published map[uint64]*task // seen and not yet taken, by index

	taken uint64 // packets below this have been accepted
	seen  uint64 // packets below this have been accepted, or are in published
	rung  uint64 // seen, when the doorbell last rang

	overrun bool // an overrun has been reported
}

func (m *Monitor) queueOf(key *soft.Queue) *queue {
	q := m.queues[key]
	if q == nil {
		q = &queue{Queue: key, published: map[uint64]*task{}}
		m.queues[key] = q
	}
	return q
}

func (q *queue) size() uint64    { return uint64(q.Ring().ABI().Size) }
func (q *queue) claimed() uint64 { return q.Ring().ABI().WriteIndex.Load() }
func (q *queue) freed() uint64   { return q.Ring().ABI().ReadIndex.Load() }

// ScanRings scans the claimed slots of every queue. The C API calls it on entry to each of its functions.
func (m *Monitor) ScanRings() {
	m.mu.Lock()
	defer m.unlock()
	m.scanAll()
}

func (m *Monitor) scanAll() {
	for _, q := range m.queues {
		m.scan(q)
	}
}

func (m *Monitor) scan(q *queue) {
	if !m.rocmClient || q.Stopped() {
		return
	}
	claimed := q.claimed()
	if claimed <= q.seen {
		return
	}
	m.checkDoorbell(q)
	for ; q.seen < claimed; q.seen++ {
		var p hsa.Packet
		if q.Ring().Inspect(q.seen, &p) && p.Header.Type() != hsa.TypeInvalid {
			t := m.newTask()
			t.queue, t.index, q.published[q.seen] = q, q.seen, t
			m.record(t, &p)
		} else if q.seen >= q.freed() {
			return
		}
	}
}

// record notes what a packet and its arguments are now.
func (m *Monitor) record(t *task, p *hsa.Packet) {
	m.countSignalUses(t, -1)
	t.packet, t.kernel, t.args = *p, nil, nil
	m.countSignalUses(t, 1)
	if p.Header.Type() == hsa.TypeDispatch {
		t.kernel = t.queue.Kernel(p.Dispatch().KernelObject)
	}
	if t.kernel != nil && m.rocmClient {
		t.args = m.readArguments(t)
	}
}

// readArguments leaves out the hidden ones, which are the runtime's, and may be written late or by the kernel.
func (m *Monitor) readArguments(t *task) []byte {
	args := make([]byte, explicitBytes(t.kernel))
	if len(args) > 0 && !m.runtime.Read(args, t.packet.Dispatch().Kernarg) {
		return nil
	}
	return args
}

// Claimed is called when a ROCm program has claimed the slots from an index on, by advancing the write index. It
// reports whether the packet processor would read the first of them next, so that it must stay INVALID until it is
// complete.
func (m *Monitor) Claimed(key *soft.Queue, index uint64) (exposed bool) {
	m.mu.Lock()
	defer m.unlock()
	q := m.queueOf(key)
	if m.scanAll(); !m.polling {
		m.polling = true
		m.pollAfter(firstPollPause, 0)
	}
	return q.seen == index && index-q.freed() < q.size() && m.log.Kinds.Has(report.InvalidPacket)
}

// pollAfter keeps scanning, with backoff, for as long as some slot is claimed and its doorbell has not rung.
func (m *Monitor) pollAfter(pause time.Duration, events uint64) {
	time.AfterFunc(pause, func() {
		m.mu.Lock()
		defer m.unlock()
		if m.polling = false; m.closed {
			return
		}
		m.scanAll()
		if pause += pause / 4; events != m.events {
			pause = firstPollPause
		}
		for _, q := range m.queues {
			m.polling = m.polling || !q.Stopped() && q.claimed() > max(q.rung, q.freed()) && pause < longestPollPause
		}
		if m.polling {
			m.pollAfter(pause, m.events)
		}
	})
}

// Rang implements soft.Observer.
func (m *Monitor) Rang(key *soft.Queue) {
	if !m.rocmClient || key.Stopped() {
		return
	}
	m.mu.Lock()
	defer m.unlock()
	q := m.queueOf(key)
	before := q.seen
	m.scanAll()
	for q.rung = max(q.rung, q.taken); q.rung < q.seen; q.rung++ {
		t := q.published[q.rung]
		if t == nil {
			continue
		}
		if p := new(hsa.Packet); t.index < before && q.Ring().Inspect(t.index, p) && p.Header.Type() != hsa.TypeInvalid {
			m.comparePacket(t, p)
			m.compareArguments(t, "")
		}
		if t.index < gracedPackets && m.log.Kinds.Has(report.PacketRewritten, report.SignalMisuse) {
			if m.graceOver == nil {
				m.graceOver = make(chan struct{})
			}
			t.grace = m.graceOver
		}
	}
	m.checkNewestSlot(q)
}

func awaitGrace(graceOver <-chan struct{}, since uint64) {
	timer := time.NewTimer(gracePeriod - time.Duration(device.Timestamp()-since))
	defer timer.Stop()
	select {
	case <-graceOver:
	case <-timer.C:
	}
}

func (m *Monitor) endGrace() {
	if m.graceOver != nil {
		close(m.graceOver)
		m.graceOver = nil
	}
}

// take returns the task of a packet that has left the ring.
func (m *Monitor) take(q *queue, w *soft.Work) *task {
	t := q.published[w.Index]
	if t == nil {
		t = m.newTask()
		t.queue, t.index = q, w.Index
		m.record(t, &w.Packet)
	} else {
		delete(q.published, w.Index)
		if m.comparePacket(t, &w.Packet); t.index >= q.rung {
			m.compareArguments(t, "")
		}
	}
	q.taken, q.seen = w.Index+1, max(q.seen, w.Index+1)
	if m.rocmClient {
		m.validate(t)
	}
	return t
}

// comparePacket reports a slot that has changed since it was recorded, and records it again.
func (m *Monitor) comparePacket(t *task, now *hsa.Packet) {
	switch q := t.queue; {
	case *now.Bytes() == *t.packet.Bytes():
		return
	case q.claimed() > t.index+q.size():
		m.reportOverrun(q, t.index)
	case t.index >= q.rung:
		m.reportPremature(t, now)
	default:
		m.reportRewritten(t, now)
	}
	m.record(t, now)
}

// ReportEarlyHeader reports a packet that changed from early to late between its valid header and its doorbell.
func (m *Monitor) ReportEarlyHeader(key *soft.Queue, index uint64, early, late *hsa.Packet) {
	m.mu.Lock()
	defer m.unlock()
	m.reportPremature(&task{queue: m.queueOf(key), index: index, packet: *early}, late)
}

func (m *Monitor) reportPremature(t *task, late *hsa.Packet) {
	what := "its header said " + typeName(&t.packet) + " before " + difference(&t.packet, late) + " was written"
	if t.packet.Header == 0 && t.packet.Setup == 0 {
		what = "it was cleared, and a header of 0 is a vendor packet, which the GPU may take at any time"
	}
	whole := task{queue: t.queue, index: t.index, packet: *late}
	if late.Header.Type() == hsa.TypeDispatch {
		whole.kernel = t.queue.Kernel(late.Dispatch().KernelObject)
	}
	side := whole.side("use of the slot")
	if whole.kernel == nil {
		side.Action = "use of the slot"
	}
	m.found = append(m.found, report.Report{
		Kind: report.InvalidPacket, Message: "a slot stopped being INVALID before its packet was ready: " + what,
		Sides: []report.Side{side}, Fix: publishFix, Key: fmt.Sprint("premature ", t.packet.Header.Type()),
	})
}

func (m *Monitor) reportRewritten(t *task, now *hsa.Packet) {
	field := difference(&t.packet, now)
	m.found = append(m.found, report.Report{
		Kind: report.PacketRewritten, Message: "a packet was changed after its doorbell had rung: " + field,
		Sides: []report.Side{t.side("use of the slot")},
		Fix:   "finish the packet before storing its header, and never touch the slot again until it is claimed anew",
		Key:   field + t.side("").Kernel,
	})
}

// compareFreedSlot finds a write to a slot after its packet was taken, which a card might or might not have seen. A
// single producer may fill slots before it claims them, so those that it will soon claim are left alone.
func (m *Monitor) compareFreedSlot(t *task) {
	var now, next hsa.Packet
	q := t.queue
	claimed := q.claimed()
	if q.Ring().Inspect(t.index, &now); now.Header.Type() == hsa.TypeInvalid {
		now.Header, now.Setup = t.packet.Header, t.packet.Setup
	}
	if *now.Bytes() == *t.packet.Bytes() {
		return
	}
	q.Ring().Inspect(claimed, &next)
	if next.Header.Type() == hsa.TypeInvalid && q.claimed() == claimed && claimed < t.index+q.size()/2 {
		m.reportRewritten(t, &now)
	}
}

// compareArguments reports kernel arguments that have changed since they were recorded. when is for the report, and is
// empty before the doorbell.
func (m *Monitor) compareArguments(t *task, when string) {
	if len(t.args) == 0 {
		return
	}
	now := m.readArguments(t)
	if bytes.Equal(now, t.args) {
		return
	}
	what := "its arguments were freed"
	if now != nil {
		if what = changedArgument(t.kernel, t.args, now); what == "" {
			return
		}
	}
	r := report.Report{
		Kind: report.PacketRewritten, Message: fmt.Sprintf("after a dispatch was published and %s, %s", when, what),
		Sides: []report.Side{t.side(fmt.Sprintf("use of the arguments at %#x", t.packet.Dispatch().Kernarg))},
		Fix:   "give each dispatch a block of arguments of its own, and reuse or free it only after the dispatch completes",
		Key:   "arguments " + t.kernel.Name,
	}
	if when == "" {
		r.Kind, r.Message, r.Fix = report.InvalidPacket, "after a dispatch's header was stored, "+what, publishFix
	}
	t.args, m.found = now, append(m.found, r)
}

// checkNewestSlot finds a producer that has written a slot without waiting for it to be free.
func (m *Monitor) checkNewestSlot(q *queue) {
	var now hsa.Packet
	t := q.published[q.claimed()-1-q.size()]
	if t == nil || !q.Ring().Inspect(t.index, &now) || now.Header.Type() == hsa.TypeInvalid {
		return
	}
	m.comparePacket(t, &now)
}

// checkDoorbell finds an overrun that wrote the same contents to a slot, from the doorbell's value. Some producers ring
// with the index after their own, which another may have claimed.
func (m *Monitor) checkDoorbell(q *queue) {
	index := uint64(q.Doorbell())
	limit := q.freed() + q.size()
	if q.Ring().ABI().Type == hsa.QueueTypeMulti {
		limit++
	}
	if index >= limit && index < q.claimed() {
		m.reportOverrun(q, index-q.size())
	}
}

func (m *Monitor) reportOverrun(q *queue, lost uint64) {
	if q.overrun {
		return
	}
	q.overrun = true
	m.found = append(m.found, report.Report{
		Kind: report.PacketRewritten,
		Message: fmt.Sprintf("the ring of queue %d was overrun: packet %d was written over packet %d, which had not "+
			"been taken yet (the ring has %d slots)", q.ID(), lost+q.size(), lost, q.size()),
		Sides: []report.Side{{Action: "loss of a packet", Queue: q.ID(), Packet: &lost}},
		Fix:   overrunFix, Key: fmt.Sprint("overrun ", q.ID()),
	})
}
