package soft

import (
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

const (
	signalSize    = uint64(unsafe.Sizeof(hsa.SignalABI{}))
	signalMailbox = signalSize - 8 // nothing reads the event mailbox, so the signal's own reserved word will do
)

// SignalStride leaves a gap between signals, and keeps neighbours out of each other's prefetched cache lines.
const SignalStride = 2 * signalSize

// WakeFlagsOffset is the offset from a signal's handle of its 32 bits of wake flags, which kernels cannot reach. C code
// changes a signal's value itself, and then calls Notify only if one of the flags is set.
const WakeFlagsOffset = signalSize

// The wake flags.
const (
	wantsWake = 1 << iota // there are sleepers
	wantsRing             // it is a doorbell, and its packet processor has no wakeup pending
)

// Signal implements hsa.Signal. Its value is in an amd_signal_t, where kernels can change it without notice.
type Signal struct {
	runtime *Runtime
	abi     *hsa.SignalABI
	entry   *mem.Entry
	edge    hsa.Edge
	rung    wakeup        // set if this is a queue's doorbell
	queue   *Queue        // and so is this
	shared  *sharedSignal // nil unless other processes may have it

	destroyed    atomic.Bool
	addressTaken atomic.Bool
	wakeFlags    *atomic.Uint32
	hasSleepers  atomic.Bool // spares the lock when there are none

	mu       sync.Mutex
	sleepers []*subscription
}

// NewSignal implements hsa.Runtime. The result is a *Signal.
func (r *Runtime) NewSignal(value int64) (hsa.Signal, error) {
	s, err := r.newSignal(value, nil)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (r *Runtime) newSignal(value int64, rung wakeup) (*Signal, error) {
	if r.closed.Load() {
		return nil, errClosed
	}
	addr, err := allocateSignal()
	if err != nil {
		return nil, err
	}
	s := r.signalAt(addr)
	s.rung = rung
	*s.abi = hsa.SignalABI{Kind: hsa.UserSignal, EventMailbox: addr + signalMailbox}
	s.abi.Value.Store(value)
	s.wakeFlags.Store(0)
	if rung != nil {
		s.wakeFlags.Store(wantsRing)
	}
	return r.list(s, addr)
}

func (r *Runtime) signalAt(addr uint64) *Signal {
	own := addr - SignalShift()
	return &Signal{runtime: r, abi: mem.At[hsa.SignalABI](own), wakeFlags: mem.At[atomic.Uint32](own + WakeFlagsOffset)}
}

// list makes a new signal live, or else frees its memory.
func (r *Runtime) list(s *Signal, addr uint64) (*Signal, error) {
	s.entry = r.table.Add(mem.Region{Base: addr, Size: signalSize, Label: SignalLabel})
	if !r.signals.add(s.Handle(), s) {
		r.table.Remove(s.entry)
		s.freeMemory()
		return nil, hsa.Errorf(hsa.StatusOutOfResources, "there are %d signals, which is the limit", r.signals.limit)
	}
	return s, nil
}

// Signal returns the live signal that has a handle.
func (r *Runtime) Signal(handle hsa.SignalHandle) (*Signal, error) {
	s, ok := r.signals.find(handle)
	if !ok {
		return nil, hsa.Errorf(hsa.StatusInvalidSignal, "%#x is not a live signal", uint64(handle))
	}
	return s, nil
}

// Handle implements hsa.Signal.
func (s *Signal) Handle() hsa.SignalHandle { return hsa.SignalHandle(s.entry.Base) }

// ABI returns the signal's amd_signal_t.
func (s *Signal) ABI() *hsa.SignalABI { return s.abi }

// Load implements hsa.Signal.
func (s *Signal) Load() int64 {
	value := s.abi.Value.Load()
	s.edge.Acquire()
	return value
}

// Store implements hsa.Signal.
func (s *Signal) Store(value int64) {
	if s.queue != nil {
		s.HostChanges()
	}
	s.update((*atomic.Int64).Swap, value)
}

// Add implements hsa.Signal.
func (s *Signal) Add(delta int64) { s.update((*atomic.Int64).Add, delta) }

// CompareAndSwap implements hsa.Signal.
func (s *Signal) CompareAndSwap(expected, value int64) int64 {
	return s.update(func(word *atomic.Int64, value int64) int64 {
		for {
			if old := word.Load(); old != expected || word.CompareAndSwap(old, value) {
				return old
			}
		}
	}, value)
}

func (s *Signal) update(operation func(*atomic.Int64, int64) int64, operand int64) int64 {
	s.edge.Release()
	result := operation(&s.abi.Value, operand)
	s.edge.Acquire()
	s.announce()
	return result
}

// Notify tells of a change that was made to the value in memory.
func (s *Signal) Notify() {
	s.wakeFlags.And(^uint32(wantsRing))
	s.announce()
}

func (s *Signal) announce() {
	if s.rung != nil {
		s.rung.post()
	}
	if s.hasSleepers.Load() {
		s.wake()
	}
}

// Times returns the system clock at the start and end of the packet or copy that last completed the signal.
func (s *Signal) Times() (start, end uint64) { return s.abi.Start.Load(), s.abi.End.Load() }

// complete ends a packet or a transfer that began at start, or zero if it was not timed.
func (s *Signal) complete(start, end uint64) {
	if s.destroyed.Load() {
		return // its memory may be another signal's by now
	}
	if start != 0 {
		s.abi.Start.Store(start)
		s.abi.End.Store(end)
	}
	s.Add(-1)
}

// Sync implements hsa.Signal.
func (s *Signal) Sync(ctx context.Context, c hsa.Condition, value int64) (int64, error) {
	cond := WaitCondition{Signal: s, Condition: c, Value: value}
	if s.runtime.config.HoldWork && !hsa.IsListening(ctx) {
		wait := &HostWait{Conditions: []WaitCondition{cond}, Timeout: Forever}
		for _, o := range s.runtime.observers {
			o.HostWaits(wait)
			defer o.HostWoke(wait)
		}
	}
	_, observed, err := SyncAny(ctx, Forever, cond)
	return observed, err
}

// Destroy implements hsa.Signal. Those who wait for it get an error.
func (s *Signal) Destroy() {
	if s.destroyed.Swap(true) {
		return
	}
	for _, o := range s.runtime.observers {
		o.SignalDestroyed(s)
	}
	s.runtime.signals.remove(s.Handle())
	s.wake()
	s.runtime.table.Remove(s.entry)
	s.runtime.observers.freed([]*mem.Entry{s.entry})
	s.freeMemory()
}

func (s *Signal) freeMemory() {
	if s.shared != nil {
		s.runtime.sharing.unshareSignal(s)
	} else {
		releaseSignal(s.entry.Base)
	}
}

// Destroyed reports whether Destroy has been called.
func (s *Signal) Destroyed() bool { return s.destroyed.Load() }

// wakeup tells one goroutine to look again. Those that it has not received count as one.
type wakeup chan struct{}

func newWakeup() wakeup { return make(wakeup, 1) }

func (n wakeup) post() {
	select {
	case n <- struct{}{}:
	default:
	}
}
