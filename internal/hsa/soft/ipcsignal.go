package soft

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// A signal that processes share is alone in a file of one page. They cannot wake each other, so the poller of each
// notices the changes of the others, and also that they have died.

// signalTag is the tag of a signal's file. It names no pool.
const signalTag = math.MaxUint64

// The census follows the signal in its page. Its high half counts the processes that have ever joined, and its low half
// those that have left in good order.
const (
	censusOffset = SignalStride
	joinedUnit   = 1 << 32
)

// ErrAbandoned is the cause of the error that ends a wait which nobody is left to satisfy.
var ErrAbandoned = errors.New("the process that shared the signal has ended without destroying it")

var errAbandoned = &hsa.Error{Status: hsa.StatusInvalidSignal, Err: ErrAbandoned}

// sharedSignal is the part of a signal that only a shared one has.
type sharedSignal struct {
	census    *atomic.Uint64
	abandoned atomic.Bool // as of the latest poll
	left      atomic.Bool

	// The rest needs sharing.signalsMu.
	file       sharedFile
	handles    []IPCHandle // by which sharing.signals has it
	references int

	polling sync.Mutex // keeps the file open while it is asked
	closed  bool
}

// NewSharedSignal returns a signal that ShareSignal can offer to other processes.
func (r *Runtime) NewSharedSignal(value int64) (*Signal, error) {
	f, err := mem.NewFile(page, signalTag)
	if err != nil {
		return nil, outOfResources(err)
	}
	s, err := r.mapSignal(f)
	if err != nil {
		return nil, err
	}
	s.abi.Kind = hsa.UserSignal // It has no mailbox, whose address would be right in one process only.
	s.abi.Value.Store(value)
	return s, nil
}

// mapSignal takes over the file.
func (r *Runtime) mapSignal(f *mem.File) (*Signal, error) {
	addr, err := allocateSignalPage()
	if err != nil {
		f.Close()
		return nil, err
	}
	own := addr - SignalShift()
	if err := errors.Join(f.MapAt(addr, page), f.MapAt(own, page), f.Announce()); err != nil {
		releaseSignalPage(addr)
		f.Close()
		return nil, outOfResources(err)
	}
	s := r.signalAt(addr)
	s.shared = &sharedSignal{census: mem.At[atomic.Uint64](own + censusOffset), file: sharedFile{File: f}, references: 1}
	s.shared.census.Add(joinedUnit)
	s.wakeFlags.Store(wantsWake) // for good, since the word is every process's
	s.SetAddressTaken()
	return r.list(s, addr)
}

// ShareSignal returns the handle of a shared signal. It is valid until this process destroys the signal, or ends.
func (r *Runtime) ShareSignal(signal *Signal) (IPCHandle, error) {
	s := &r.sharing
	s.signalsMu.Lock()
	defer s.signalsMu.Unlock()
	if signal.shared == nil || signal.Destroyed() {
		return IPCHandle{}, hsa.Errorf(hsa.StatusInvalidArgument, "the signal was not created to be shared")
	}
	h, err := s.offer(&signal.shared.file)
	if err == nil && s.signals[h] == nil {
		s.signals[h], signal.shared.handles = signal, append(signal.shared.handles, h)
	}
	return h, err
}

// AttachSignal returns the signal of a handle. If the process has it already, that gets another reference.
func (r *Runtime) AttachSignal(h IPCHandle) (*Signal, error) {
	s := &r.sharing
	s.attaching.Lock()
	defer s.attaching.Unlock()
	if known := s.retainSignal(h); known != nil {
		return known, nil
	}
	f, err := fetch(h)
	if err != nil {
		return nil, err
	}
	if f.Tag != signalTag || f.Size != page {
		f.Close()
		return nil, hsa.Errorf(hsa.StatusInvalidArgument, "the handle is not that of a signal")
	}
	signal, err := r.mapSignal(f)
	if err != nil {
		return nil, err
	}
	s.signalsMu.Lock()
	defer s.signalsMu.Unlock()
	s.signals[h], signal.shared.handles = signal, []IPCHandle{h}
	return signal, nil
}

func (s *sharing) retainSignal(h IPCHandle) *Signal {
	s.signalsMu.Lock()
	defer s.signalsMu.Unlock()
	signal := s.signals[h]
	if signal == nil || signal.shared.references == 0 {
		return nil
	}
	signal.shared.references++
	return signal
}

// Release drops a reference to the signal. It reports whether that was the last, so that the caller must destroy it.
func (s *Signal) Release() (last bool) {
	if s.shared == nil {
		return true
	}
	s.runtime.sharing.signalsMu.Lock()
	defer s.runtime.sharing.signalsMu.Unlock()
	s.shared.references = max(s.shared.references-1, 0)
	return s.shared.references == 0
}

// SharesSignals reports whether another process may change one of the signals.
func (r *Runtime) SharesSignals() bool {
	r.sharing.signalsMu.Lock()
	defer r.sharing.signalsMu.Unlock()
	return len(r.sharing.signals) > 0
}

// leave tells the other processes that this one has not died.
func (s *sharedSignal) leave() {
	if !s.left.Swap(true) {
		s.census.Add(1)
	}
}

// LeaveSignals is for a process that exits in good order, but with shared signals that it has not destroyed.
func (r *Runtime) LeaveSignals() {
	s := &r.sharing
	s.signalsMu.Lock()
	defer s.signalsMu.Unlock()
	for _, signal := range s.signals {
		signal.shared.leave()
	}
}

// look notes whether a process has died with the signal, and neither another nor work of this one could change it.
func (s *sharedSignal) look(r *Runtime) {
	s.polling.Lock()
	defer s.polling.Unlock()
	if s.closed {
		return
	}
	// A process announces itself before it is counted, and is counted out before it withdraws.
	census := s.census.Load()
	others := uint32(census/joinedUnit)-uint32(census) > 1
	s.abandoned.Store(others && !r.Working() && s.file.Alone() && s.census.Load() == census)
}

// unshareSignal leaves the signal to the other processes.
func (s *sharing) unshareSignal(signal *Signal) {
	s.signalsMu.Lock()
	defer s.signalsMu.Unlock()
	shared := signal.shared
	shared.polling.Lock()
	defer shared.polling.Unlock()
	for _, h := range shared.handles {
		if s.signals[h] == signal {
			delete(s.signals, h)
		}
	}
	shared.leave()
	shared.closed = true
	s.withdraw(&shared.file)
	releaseSignalPage(signal.entry.Base)
}
