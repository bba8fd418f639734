package amdgpu

import (
	"context"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

const (
	// ringSize is the number of packets that a queue asks for. No command takes more than packetsPerCommand.
	ringSize          = 8 * backend.MarkerInterval * packetsPerCommand
	packetsPerCommand = 2

	// inOrder is in every header. The barrier bit makes a ring run in order. The fences are at system scope because
	// the host and the DMA engines may write before any packet and read after any.
	inOrder = hsa.Barrier | hsa.AcquireSystem | hsa.ReleaseSystem
)

// queue has an HSA queue to itself on the software GPU, where they are cheap. On a card it leases one from a pool.
//
// Launches, markers and waits are packets. Copies and fills go to an hsa.CopyQueue, which runs beside the ring;
// wherever the two alternate, a signal joins them.
type queue struct {
	timeline

	id       uint64
	abi      *hsa.QueueABI
	lease    *lease // nil unless it has no hsaQueue
	hsaQueue hsa.Queue
	ring     *hsa.Ring
	alive    context.Context // ends with the queue, and with it a wait for a slot of the ring
	cancel   context.CancelFunc

	// The rest belongs to whoever is submitting.
	args       *argBlock
	lastMarker backend.Position
	atMarker   bool    // the ring ends in lastMarker, or is empty
	drained    *signal // completes with the ring's last packet, if that is a barrier for a transfer

	batching        bool
	pendingDoorbell uint64 // one more than the index of the last packet, if the doorbell has not rung for it

	copyQueue    hsa.CopyQueue // made on first use
	lastTransfer *signal       // the last transfer, until a packet depends on it
	transferWait [1]hsa.Signal // storage for Transfer.After

	listener    *listener    // made on first use
	printBuffer *printBuffer // likewise
	lastPrint   *signal      // completes when the host has emptied printBuffer; kept until a packet depends on it

	assertion atomic.Pointer[string] // the message of the first that has failed
}

func (d *device) NewQueue() (backend.Queue, error) {
	if err := d.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	q := &queue{timeline: timeline{device: d}, alive: ctx, cancel: cancel, atMarker: true}
	var err error
	if d.pool != nil {
		err = d.pool.join(q)
	} else if q.hsaQueue, err = newHSAQueue(d.agent, q.onError); err == nil {
		q.ring = q.hsaQueue.Ring()
		q.abi, q.id = q.ring.ABI(), q.ring.ABI().ID
	}
	if err != nil {
		cancel()
		return nil, err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	d.queues[q] = struct{}{}
	return q, nil
}

func newHSAQueue(agent hsa.Agent, onError func(error)) (hsa.Queue, error) {
	// Any marker may be timed, so profiling is on from the start, as it is in HIP.
	info := agent.Info()
	size := min(max(ringSize, info.MinQueueSize), info.MaxQueueSize)
	q, err := agent.NewQueue(hsa.QueueConfig{Size: size, Profiling: true, OnError: onError})
	return q, Classify(err)
}

// ID returns the number by which reports name the queue.
func (q *queue) ID() uint64 { return q.id }

func (q *queue) Capacity() int {
	commands := int(min(q.abi.Size, ringSize)) / packetsPerCommand
	if q.lease != nil {
		commands-- // for the pool's fence
	}
	return commands
}

func (q *queue) publish(s *submission) error {
	q.atMarker, q.drained = false, nil
	if q.lease != nil {
		q.lease.submit(s)
		return nil
	}
	index, err := q.ring.Append(q.alive, &s.packet)
	if err != nil {
		_, err := q.Progress()
		return err
	}
	if q.pendingDoorbell = index + 1; !q.batching {
		q.Flush()
	}
	return nil
}

func (q *queue) StartBatch() {
	if q.batching = true; q.lease != nil {
		q.lease.setBatching(true)
	}
}

// Flush rings the doorbell once for the whole batch.
func (q *queue) Flush() {
	if q.lease != nil {
		q.lease.setBatching(false)
	} else if q.pendingDoorbell != 0 {
		q.ring.RingDoorbell(q.pendingDoorbell - 1)
	}
	q.batching, q.pendingDoorbell = false, 0
}

// barrier publishes a packet that completes after all earlier commands and the dependency. Either signal may be nil.
func (q *queue) barrier(dependency, completion *signal) error {
	s := submission{awaited: dependency, completion: completion}
	*s.packet.Barrier() = hsa.BarrierPacket{
		Header:       hsa.TypeBarrierAnd.With(inOrder),
		Dependencies: [5]hsa.SignalHandle{q.lastTransfer.handle(), dependency.handle(), q.lastPrint.handle()},
		Completion:   completion.handle(),
	}
	q.lastTransfer, q.lastPrint = nil, nil
	return q.publish(&s)
}

func (q *queue) Launch(l *backend.Launch) error {
	k := l.Kernel.(*kernel)
	args, err := q.takeArgs(k)
	if err != nil {
		return err
	}
	s := submission{queuePointer: k.writeArgs(args, l, q.abi)}
	if k.services != nil {
		if err := q.writeServices(args, k, l); err != nil {
			return err
		}
	}

	if q.lastTransfer != nil || q.lastPrint != nil {
		if err := q.barrier(nil, nil); err != nil {
			return err
		}
	}
	d := s.packet.Dispatch()
	d.Header, d.Dimensions = hsa.TypeDispatch.With(inOrder), dimensions(l)
	for axis, size := range l.GroupSize {
		d.GroupSize[axis], d.GridSize[axis] = uint16(size), size*l.Groups[axis]
	}
	d.PrivateSegmentSize = k.privateBytes
	d.GroupSegmentSize = uint32(k.info.SharedBytes) + l.SharedBytes
	d.KernelObject, d.Kernarg = k.object, mem.AddressOf(args)
	if k.services != nil && k.services.printBuffer >= 0 {
		return q.publishAndPrint(&s, k.services.formats)
	}
	return q.publish(&s)
}

func (q *queue) takeArgs(k *kernel) ([]byte, error) {
	if args := q.args.take(k.argsSize, k.argsAlign); args != nil {
		return args, nil
	}
	block, err := q.device.newArgBlock(k.argsSize)
	if err != nil {
		return nil, err
	}
	if q.args != nil {
		q.keep(q.args)
	}
	q.args = block
	return block.take(k.argsSize, k.argsAlign), nil
}

func (q *queue) Copy(dst, src, size uint64) error {
	return q.transfer(hsa.Transfer{Dst: dst, Src: src, Size: size})
}

func (q *queue) Fill(dst uint64, pattern []byte, count uint64) error {
	return q.transfer(hsa.Transfer{Dst: dst, Pattern: pattern, Size: count * uint64(len(pattern))})
}

func (q *queue) transfer(t hsa.Transfer) error {
	if q.copyQueue == nil {
		copyQueue, err := q.device.agent.NewCopyQueue(q.onError)
		if err != nil {
			return Classify(err)
		}
		if q.copyQueue = copyQueue; q.device.detector != nil {
			q.device.detector.Pair(q.hsaQueue, copyQueue)
		}
	}
	ready, err := q.ringDrained()
	if err != nil {
		return err
	}
	if ready != nil {
		q.transferWait[0] = ready.Signal
		t.After = q.transferWait[:]
	}
	done, err := q.device.newSignal()
	if err != nil {
		return err
	}
	t.Completion = done.Signal
	if err := q.copyQueue.Start(t); err != nil {
		done.release()
		return Classify(err)
	}
	q.keep(done)
	q.lastTransfer = done
	return nil
}

// ringDrained returns a kept signal that completes with the ring's last packet, or nil if the next transfer need not
// wait for one.
func (q *queue) ringDrained() (*signal, error) {
	switch {
	case q.lastTransfer != nil:
		return nil, nil // the transfer before has waited, and the copy queue keeps order
	case q.atMarker:
		return q.dependOn(&q.timeline, q.lastMarker)
	case q.drained != nil:
		return q.drained, nil // the transfer was refused, and the core counts no packet for that
	}
	s, err := q.device.newSignal()
	if err != nil {
		return nil, err
	}
	q.keep(s)
	if err := q.barrier(nil, s); err != nil {
		return nil, err
	}
	q.drained = s
	return s, nil
}

// dependOn returns a kept signal that completes when a timeline reaches a marker, or nil if it has.
func (q *queue) dependOn(other *timeline, at backend.Position) (*signal, error) {
	s, reached := other.signalOf(at)
	if reached && q.device.detector != nil {
		return q.completedSignal(other, at)
	}
	if reached {
		return nil, nil
	}
	if s == nil {
		// The marker will never be reached, and nothing will complete this.
		var err error
		if s, err = q.device.newSignal(); err != nil {
			return nil, err
		}
	}
	q.keep(s)
	return s, nil
}

func (q *queue) Marker(at backend.Position, timed bool) error {
	s, err := q.addMarker(at, timed)
	if err != nil {
		return err
	}
	if err := q.barrier(nil, s); err != nil {
		return err
	}
	q.lastMarker, q.atMarker = at, true
	return nil
}

func (q *queue) Wait(other backend.Queue, at backend.Position) error {
	s, err := q.dependOn(&other.(*queue).timeline, at)
	if s == nil {
		return err
	}
	return q.barrier(s, nil)
}

func (q *queue) fail(err error) {
	if q.lease != nil {
		q.lease.end(0) // others may need its hardware queue before anyone closes it
	}
	q.end(err)
	q.cancel()
}

func (q *queue) Close() {
	// Work stops first, so that the timeline ends where the work did and no signal changes after it is recycled.
	if q.lease != nil {
		q.lease.end(closeGrace)
	} else {
		q.hsaQueue.Destroy()
	}
	if q.copyQueue != nil {
		q.copyQueue.Destroy()
	}
	if q.fail(backend.ErrClosed); q.lease != nil {
		q.lease.watchers.Wait()
	}
	q.discard()
	if q.args != nil {
		q.args.release()
	}
	q.closeServices()

	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	delete(q.device.queues, q)
}
