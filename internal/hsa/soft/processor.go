package soft

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// processor is a packet processor: a goroutine that takes a queue's packets and carries them out one at a time. A short
// dispatch that the device runs inside Submit therefore costs no hand-over.
//
// Only one processor of a queue, the leader, takes packets. Dispatches overlap because the leader starts a new leader
// when its dispatch turns out to be slow, or Submit returns before it is done. It then sees that dispatch to its end
// and exits.
type processor struct {
	queue *Queue
	ctx   context.Context //nolint:containedctx // It is the lifetime of the queue.
	cursor

	// packet is a copy of the current packet, since kernels read theirs long after its slot has been given back.
	packet   *hsa.Packet
	dispatch device.Dispatch
	work     *Work // nil if nobody observes

	// Done may be called before or after Submit returns. Whichever is first sets arrived to cursor.next, which is unique
	// to the dispatch. If Submit returned first, Done wakes the processor through done.
	arrived atomic.Uint64
	done    wakeup
	result  error

	leading bool
	writing bool // between poller.beginWrites and endWrites
}

// cursor is the leader's place in the ring.
type cursor struct {
	next uint64 // the index of the next packet
	rung uint64 // the doorbell has rung for the packets below this
}

func (q *Queue) startProcessor(ctx context.Context, at cursor) error {
	var p *processor
	q.mu.Lock()
	if last := len(q.idle) - 1; last >= 0 {
		p, q.idle = q.idle[last], q.idle[:last]
	}
	q.mu.Unlock()

	if p == nil {
		addr, err := q.allocate(hsa.PacketSize, "dispatch packet", true) // or it could change after it is checked
		if err != nil {
			return err
		}
		p = &processor{queue: q, ctx: ctx, done: newWakeup(), packet: mem.At[hsa.Packet](addr)}
		p.dispatch = device.Dispatch{Packet: addr, Queue: q.addr, Client: p}
	}
	p.cursor, p.leading = at, true
	q.active.Add(1)
	go p.run()
	return nil
}

// Slow implements device.Client: it starts a new leader. If memory is too short for one, the queue goes on in order.
func (p *processor) Slow() {
	q := p.queue
	if !p.leading {
		return
	}
	if p.ready() && q.ring.Peek(p.next)&hsa.Barrier != 0 {
		return // the next packet must wait for this dispatch anyway
	}
	q.overlapping.Add(1)
	if q.startProcessor(p.ctx, p.cursor) != nil {
		q.overlapping.Add(-1)
		return
	}
	p.leading = false
}

// StrayLoad implements device.Client.
func (p *processor) StrayLoad(cause *device.Fault) {
	w := p.work
	for _, o := range p.queue.agent.runtime.observers {
		o.StrayLoad(w, &Fault{Fault: cause, Place: w.Executable.Place(cause.PC), Queue: p.queue.id, Packet: w.Index})
	}
}

// MissingWait implements device.Client.
func (p *processor) MissingWait(m device.MissingWait) {
	for _, o := range p.queue.agent.runtime.observers {
		o.MissingWait(p.work, m)
	}
}

// Done implements device.Client.
func (p *processor) Done(err error) {
	if p.result = err; !p.arrivesFirst() {
		p.done.post()
	}
}

func (p *processor) arrivesFirst() bool {
	next := p.next // The processor may move on as soon as arrived is set.
	return p.arrived.Load() != next && p.arrived.Swap(next) != next
}

// submit gives a dispatch to the device, and returns when it is done.
func (p *processor) submit(d *device.Dispatch) error {
	if p.queue.agent.gpu.Submit(p.ctx, d); p.arrivesFirst() {
		p.Slow()
		<-p.done
	}
	return p.result
}

func (p *processor) run() {
	q := p.queue
	var err error
	for err == nil && p.leading {
		if err = p.take(); err == nil {
			err = p.execute()
		}
	}
	p.endWrites()

	if err == nil {
		q.mu.Lock()
		q.idle = append(q.idle, p)
		q.mu.Unlock()
		q.overlapping.Add(-1)
		q.finished.post()
	}
	report := err != nil && q.stop() && q.onError != nil
	q.active.Done()
	if report {
		q.active.Wait()
		q.onError(err)
	}
}

// endWrites is called before the processor blocks. Runs of dispatches then cost the poller nothing each.
func (p *processor) endWrites() {
	if p.writing {
		p.writing = false
		p.queue.agent.runtime.poller.endWrites()
	}
}

// take waits for the next packet and copies it out of the ring.
func (p *processor) take() error {
	q := p.queue
	for !p.ready() && !hsa.Spin(hsa.SpinTime, p.ready) {
		p.endWrites()
		select {
		case <-q.doorbell.rung:
			q.doorbell.wakeFlags.Or(wantsRing)
			// Producers can ring out of order or with any value, so any doorbell covers every claimed slot.
			p.rung = max(p.rung, q.ring.ABI().WriteIndex.Load())
		case <-p.ctx.Done():
			return p.ctx.Err()
		}
	}
	if q.stopped.Load() {
		return context.Canceled
	}
	q.ring.Take(p.next, p.packet)
	p.next++
	return nil
}

func (p *processor) ready() bool {
	q := p.queue
	if p.next >= p.rung {
		p.rung = max(p.rung, uint64(q.doorbell.Load()+1))
	}
	return p.next < p.rung && q.ring.Peek(p.next).Type() != hsa.TypeInvalid
}

func (p *processor) execute() error {
	q, packet, observers := p.queue, p.packet, p.queue.agent.runtime.observers
	if len(observers) > 0 {
		p.work = observers.accept(p.describe())
	}
	var completion *Signal
	err := p.awaitTurn()
	if err == nil {
		completion, err = p.signal(packet.Completion)
	}
	var start, end uint64
	timed := completion != nil && q.ring.ABI().Properties.Load()&hsa.QueueProfiling != 0
	if timed {
		start = device.Timestamp()
	}

	switch kind := packet.Header.Type(); {
	case err != nil:
	case kind == hsa.TypeDispatch:
		err = p.launch(packet.Dispatch())
	case kind == hsa.TypeBarrierAnd, kind == hsa.TypeBarrierOr:
		err = p.barrier(packet.Barrier())
	case kind != hsa.TypeVendor:
		err = p.invalid(hsa.StatusInvalidPacket, "a GPU takes no packets of type %d", kind)
	case packet.BarrierValue().Format == hsa.FormatBarrierValue:
		err = p.barrierValue(packet.BarrierValue())
	default:
		err = p.invalid(hsa.StatusInvalidPacket,
			"unknown vendor packet of format %d (a slot that was cleared reads as one)", packet.BarrierValue().Format)
	}

	if observers.finish(p.work, err); err == nil && completion != nil {
		if timed {
			end = device.Timestamp()
		}
		completion.complete(start, end)
		if packet.Header.Type() != hsa.TypeDispatch {
			q.markers.passed(p.next)
		}
	}
	return err
}

// describe returns what is known of the current packet before it has its turn.
func (p *processor) describe() Work {
	w := Work{Queue: p.queue, Packet: *p.packet, Index: p.next - 1}
	if w.Completion, _ = p.signal(p.packet.Completion); p.packet.Header.Type() == hsa.TypeDispatch {
		w.Kind = DispatchWork
	}
	return w
}

// startWaiting tells the observers what a barrier waits for.
func (p *processor) startWaiting(conds ...WaitCondition) {
	if p.work != nil {
		p.work.After = slices.Clone(conds)
		p.queue.agent.runtime.observers.start(p.work)
	}
}

// awaitTurn holds the packet back while earlier dispatches that it may not overlap are running.
func (p *processor) awaitTurn() error {
	q := p.queue
	allowed := int32(maxOverlap - 1)
	if p.packet.Header&hsa.Barrier != 0 {
		allowed = 0
	}
	for q.overlapping.Load() > allowed {
		p.endWrites()
		select {
		case <-q.finished:
		case <-p.ctx.Done():
			return p.ctx.Err()
		}
	}
	return nil
}

func (p *processor) launch(packet *hsa.DispatchPacket) error {
	agent := p.queue.agent
	if packet.Dimensions&3 == 0 {
		return p.invalid(hsa.StatusIncompatible, "the dispatch has no dimensions")
	}
	if packet.GroupSegmentSize > uint32(agent.info.GroupMemorySize) {
		return p.invalid(hsa.StatusInvalidAllocation, "the dispatch asks for %d bytes of shared memory; the limit is %d",
			packet.GroupSegmentSize, agent.info.GroupMemorySize)
	}
	kernel, ok := agent.kernels.find(packet.KernelObject)
	if !ok {
		return p.invalid(hsa.StatusInvalidCodeObject,
			"kernel object %#x is not a kernel that is loaded on this agent", packet.KernelObject)
	}

	d := &p.dispatch
	d.Kernel, d.Descriptor, d.Kernarg, d.ID = kernel.Name, packet.KernelObject, packet.Kernarg, p.next-1
	d.GridSize, d.GroupSize = packet.GridSize, packet.GroupSize
	for axis := packet.Dimensions & 3; axis < 3; axis++ { // some producers leave the axes that they do not use at zero
		d.GridSize[axis], d.GroupSize[axis] = max(d.GridSize[axis], 1), max(d.GroupSize[axis], 1)
	}
	d.GroupSegmentSize, d.PrivateSegmentSize = packet.GroupSegmentSize, packet.PrivateSegmentSize
	if !p.writing {
		p.writing = true
		agent.runtime.poller.beginWrites()
	}
	if w := p.work; w != nil {
		d = new(*d)
		w.Dispatch, w.Executable = d, kernel.executable
		agent.runtime.observers.start(w)
	}
	if agent.runtime.config.HoldWork {
		p.Slow()
		agent.runtime.observers.hold(p.ctx, p.work)
	}
	if agent.runtime.HasEvents() {
		if err := agent.runtime.awaitEvent(p.ctx, d.Kernel, d.Kernarg, p.Slow); err != nil {
			return p.invalid(hsa.StatusInvalidSignal, "a stream waits for an interprocess event, but %w", err)
		}
	}
	err := p.submit(d)
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[*device.Fault](err); ok {
		err = agent.newFault(fault, kernel.executable, p.queue.id, d.ID)
		if fault.Memory {
			return &hsa.Error{Status: hsa.StatusMemoryFault, Err: err}
		}
		return &hsa.Error{Status: hsa.StatusException, Err: err}
	}
	if errors.Is(err, device.ErrOutOfMemory) {
		return p.invalid(hsa.StatusOutOfResources, "%w", err)
	}
	return p.invalid(hsa.StatusInvalidArgument, "%w", err)
}

func (p *processor) barrier(packet *hsa.BarrierPacket) error {
	var storage [len(packet.Dependencies)]WaitCondition
	conds := storage[:0]
	for _, handle := range packet.Dependencies {
		s, err := p.signal(handle)
		if err != nil {
			return err
		}
		if s != nil {
			conds = append(conds, WaitCondition{Signal: s, Condition: hsa.Equal})
		}
	}
	if p.startWaiting(conds...); packet.Header.Type() == hsa.TypeBarrierOr {
		return p.await(conds) // with no dependencies it never completes, as the specification says
	}
	for i := range conds {
		if err := p.await(conds[i : i+1]); err != nil {
			return err
		}
	}
	return nil
}

func (p *processor) barrierValue(packet *hsa.BarrierValuePacket) error {
	s, err := p.signal(packet.Signal)
	if s == nil {
		p.startWaiting()
		return err
	}
	if !packet.Condition.Valid() {
		return p.invalid(hsa.StatusInvalidPacket, "%d is not a signal condition", packet.Condition)
	}
	conds := []WaitCondition{{Signal: s, Condition: packet.Condition, Value: packet.Value, Ignore: ^packet.Mask}}
	p.startWaiting(conds...)
	return p.await(conds)
}

func (p *processor) await(conds []WaitCondition) error {
	o, over := checkAny(conds)
	if !over {
		p.endWrites()
		o.index, _, o.err = SyncAny(p.ctx, Forever, conds...)
	}
	if p.work != nil && o.err == nil && p.packet.Header.Type() == hsa.TypeBarrierOr {
		p.work.After = p.work.After[o.index:][:1]
	}
	if errors.Is(o.err, errDestroyed) {
		return p.invalid(hsa.StatusInvalidSignal, "a signal that it depends on was destroyed")
	}
	return o.err
}

// signal returns nil for the null handle.
func (p *processor) signal(handle hsa.SignalHandle) (*Signal, error) {
	if handle == 0 {
		return nil, nil
	}
	s, ok := p.queue.agent.runtime.signals.find(handle)
	if !ok {
		return nil, p.invalid(hsa.StatusInvalidSignal, "%#x is not a live signal", uint64(handle))
	}
	return s, nil
}

// invalid describes what is wrong with the current packet.
func (p *processor) invalid(status hsa.Status, format string, args ...any) error {
	return hsa.Errorf(status, "packet %d of queue %d: %w", p.next-1, p.queue.id, fmt.Errorf(format, args...))
}
