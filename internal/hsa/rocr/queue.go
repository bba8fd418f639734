//go:build linux

package rocr

import (
	"math"
	"sync"

	"github.com/doorbell/doorbell/internal/driver/dylib"
	"github.com/doorbell/doorbell/internal/driver/rocr"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// queue implements hsa.Queue.
type queue struct {
	runtime *Runtime
	id      uintptr

	mu      sync.Mutex
	ring    *hsa.Ring
	stopped bool        // it is off the card
	onError func(error) // nil once it has been called
	unwatch func() bool
}

var (
	queues registry[*queue]

	// Since 6.1, ROCr adds each new queue to a list of its agent's, which an allocation that fails goes through. It takes
	// no lock for either.
	queueList sync.RWMutex

	// The library cannot destroy a queue while its callback runs, so the work is a goroutine's.
	onQueueError = dylib.Callback(func(status, _, id uintptr) uintptr {
		if q := queues.get(id); q != nil {
			go q.failed(hsa.Status(status))
		}
		return 0
	})
)

func (a *agent) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	if err := a.ready(); err != nil {
		return nil, err
	}
	q := &queue{runtime: a.runtime, onError: config.OnError}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.id = queues.add(q)

	// With no estimate of segment sizes, ROCr finds scratch memory when a dispatch first needs it.
	const unknown = math.MaxUint32
	queueList.Lock()
	addr, err := out[uint64](rocr.QueueCreate, a.handle, uintptr(config.Size), hsa.QueueTypeMulti,
		onQueueError(), q.id, unknown, unknown)
	queueList.Unlock()
	if err == nil && config.Profiling {
		if err = invoke(rocr.EnableProfiling, uintptr(addr), 1); err != nil {
			_ = invoke(rocr.QueueInactivate, uintptr(addr))
		}
	}
	if err != nil {
		q.stopped = true
		queues.remove(q.id)
		return nil, err
	}
	abi := mem.At[hsa.QueueABI](addr)
	q.ring = hsa.NewRing(abi, &signal{handle: uintptr(abi.Doorbell)})
	q.unwatch = afterLoss(q.abort)
	a.runtime.queues.add(q)
	return q, nil
}

func (q *queue) Ring() *hsa.Ring { return q.ring }

// failed handles the library's report that the queue has stopped. The queue stays on the card: its producer may yet
// ring the doorbell, which would otherwise be free for another queue.
func (q *queue) failed(status hsa.Status) {
	err := &hsa.Error{Status: status, Err: withSuspects(rocr.Describe(uint32(status)), q)}
	if waveFaults[status] {
		lose(err)
	} else {
		q.report(err)
	}
}

// abort makes sure that the queue of a lost card does no more, and then reports why.
func (q *queue) abort(err error) {
	q.mu.Lock()
	q.inactivate()
	q.mu.Unlock()
	q.report(err)
}

func (q *queue) report(err error) {
	q.mu.Lock()
	onError := q.onError
	q.onError = nil
	q.mu.Unlock()
	if onError != nil {
		onError(err)
	}
}

// inactivate takes the queue off the card, with the waves that it is running. It needs the lock.
func (q *queue) inactivate() {
	if !q.stopped {
		q.stopped = true
		_ = invoke(rocr.QueueInactivate, uintptr(q.ring.ABI().Address())) // it fails only for a bad handle

		// To reclaim a queue's scratch memory, ROCr spins until the read index has passed the packets that use it.
		abi := q.ring.ABI()
		abi.ReadIndex.Store(abi.WriteIndex.Load())
	}
}

// Destroy never calls hsa_queue_destroy: since 6.1, ROCr leaves the freed queue in its agent's list, and uses it when
// an allocation fails. Inactivating gives the driver back the hardware queue and its large save area, and leaves the
// ring and any scratch memory.
func (q *queue) Destroy() {
	if !q.runtime.queues.take(q) {
		return
	}
	q.unwatch()
	queues.remove(q.id)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.onError = nil
	q.inactivate()
}

// running names the kernels that the queue may be running. A packet keeps all but its header when it is taken, and
// the read index passes it at some time between its start and its end.
func (q *queue) running() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped {
		return nil
	}
	const behind = 2
	var names []string
	abi := q.ring.ABI()
	read := abi.ReadIndex.Load()
	for index := read - min(read, behind); index <= read && index < abi.WriteIndex.Load(); index++ {
		if name, ok := kernelNames.Load(mem.At[hsa.DispatchPacket](q.ring.Address(index)).KernelObject); ok {
			names = append(names, name.(string))
		}
	}
	return names
}
