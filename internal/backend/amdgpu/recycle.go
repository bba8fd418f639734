package amdgpu

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// resource is something that packets use, and that goes back to the device once a later marker has been reached.
type resource interface{ release() }

// freeList keeps what the runtime made until the device closes. A sync.Pool would drop it.
type freeList[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *freeList[T]) get() (item T, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.items) - 1
	if last < 0 {
		return item, false
	}
	item, l.items = l.items[last], l.items[:last]
	return item, true
}

func (l *freeList[T]) put(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

// The values of a signal.
const (
	pending   = 1
	completed = 0
	abandoned = -1 // wakes the host, which waits for less than pending, but no barrier packet, which waits for zero
)

// signal is a completion signal. It is reused only when no packet, transfer or waiter refers to it, since to them a
// completed signal must stay completed.
type signal struct {
	hsa.Signal
	free  *freeList[*signal]
	users atomic.Int32

	onCard atomic.Bool // a hardware queue of a pool has been given the packet that completes it
}

// newSignal returns a pending signal with one user.
func (d *device) newSignal() (*signal, error) {
	s, ok := d.signals.get()
	if ok {
		if s.Store(pending); d.pool != nil {
			s.onCard.Store(false)
		}
	} else {
		fresh, err := d.runtime.NewSignal(pending)
		if err != nil {
			return nil, Classify(err)
		}
		s = &signal{Signal: fresh, free: &d.signals}
	}
	if d.detector != nil {
		d.detector.SetClock(s.Signal, nil)
	}
	s.users.Store(1)
	return s, nil
}

func (s *signal) retain() *signal {
	s.users.Add(1)
	return s
}

func (s *signal) release() {
	if s.users.Add(-1) == 0 {
		s.free.put(s)
	}
}

// handle gives the null handle for a nil signal.
func (s *signal) handle() hsa.SignalHandle {
	if s == nil {
		return 0
	}
	return s.Handle()
}

const (
	minArgsBits = 15 // a block of 32 KiB serves about a hundred launches
	maxArgsBits = 24

	// argsAlign puts each launch's arguments on cache lines of their own.
	argsAlign = 64

	// argsSlack is kept free at the end of a block: the compiler widens scalar loads, which may pass the last argument.
	argsSlack = 64

	maxArgsSize = 1<<maxArgsBits - argsSlack
)

// argBlock is kernarg memory that a queue fills from front to back.
type argBlock struct {
	free       *freeList[*argBlock]
	addr, size uint64
	used       uint64
}

// newArgBlock returns an empty block of at least size bytes.
func (d *device) newArgBlock(size uint64) (*argBlock, error) {
	class := max(minArgsBits, bits.Len64(size+argsSlack-1))
	free := &d.argBlocks[class]
	if b, ok := free.get(); ok {
		b.used = 0
		return b, nil
	}
	addr, err := d.allocateShared(d.kernargPool, 1<<class)
	if err != nil {
		return nil, err
	}
	return &argBlock{free: free, addr: addr, size: 1<<class - argsSlack}, nil
}

// take returns nil if the block is nil or too full. The alignment is a power of two up to hsa.PoolAlignment.
func (b *argBlock) take(size, alignment uint64) []byte {
	if b == nil {
		return nil
	}
	offset := (b.used + alignment - 1) &^ (alignment - 1)
	if offset+size > b.size {
		return nil
	}
	b.used = offset + size
	return mem.Bytes(b.addr+offset, size)
}

func (b *argBlock) release() { b.free.put(b) }
