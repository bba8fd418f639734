package capi

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

type signalList = optional[hsa.SignalHandle]

// requiredSignal is a signal whose null handle the specification calls an invalid argument, not an invalid signal.
type requiredSignal struct{ *soft.Signal }

func (s *system) signal(h hsa.SignalHandle) (*soft.Signal, hsa.Status) {
	signal, err := s.runtime.Signal(h)
	return signal, hsa.StatusOf(err)
}

// givenSignal is signal for the argument of a function.
func (s *system) givenSignal(h hsa.SignalHandle) (*soft.Signal, hsa.Status) {
	s.checkUse(h, "was passed to a function")
	return s.signal(h)
}

func (s *system) findSignals(list signalList, n uint32) ([]*soft.Signal, hsa.Status) {
	handles, ok := list.slice(n)
	if !ok {
		return nil, badArgument
	}
	var signals []*soft.Signal
	for _, h := range handles {
		signal, status := s.givenSignal(h)
		if status != success {
			return nil, status
		}
		signals = append(signals, signal)
	}
	return signals, success
}

func (s *system) checkConsumers(list optional[handle], n uint32) hsa.Status {
	consumers, status := s.findAgents(list, n)
	for i, a := range consumers {
		if slices.Contains(consumers[:i], a) {
			return badArgument
		}
	}
	return status
}

func (s *system) signalCreate(value int64, n uint32, consumers optional[handle], result *hsa.SignalHandle) hsa.Status {
	if status := s.checkConsumers(consumers, n); status != success {
		return status
	}
	signal, err := s.runtime.NewSignal(value)
	if err == nil {
		*result = signal.Handle()
	}
	return hsa.StatusOf(err)
}

// amdSignalCreate needs only the attribute for IPC: every signal can do all that the others ask for.
func (s *system) amdSignalCreate(
	value int64, n uint32, consumers optional[handle], attributes uint64, result *hsa.SignalHandle,
) hsa.Status {
	if attributes&signalForIPC == 0 {
		return s.signalCreate(value, n, consumers, result)
	}
	if status := s.checkConsumers(consumers, n); status != success {
		return status
	}
	signal, err := s.runtime.NewSharedSignal(value)
	if err == nil {
		*result = signal.Handle()
	}
	return hsa.StatusOf(err)
}

func (s *system) signalDestroy(h hsa.SignalHandle) hsa.Status {
	signal, status := s.signal(h)
	switch {
	case h == 0:
		return badArgument
	case s.checkUse(h, "was destroyed again") || status != success:
		return hsa.StatusInvalidSignal
	case signal.ABI().Queue != 0:
		return hsa.StatusInvalidSignal // a doorbell goes with its queue
	case !signal.Release():
		return success
	}
	return s.handlers.destroy(signal, s.checks.Monitor)
}

func (*system) signalValuePointer(signal *soft.Signal, result *uint64) hsa.Status {
	signal.SetAddressTaken()
	*result = uint64(signal.Handle()) + signalValueOffset
	return success
}

const signalValueOffset = 8

func (*system) signalGetEventID(signal *soft.Signal, result *uint32) hsa.Status {
	*result = signal.ABI().EventID
	return success
}

// Notify follows a change that C code has made to the value of a signal, if its wake flags ask for it. The signal
// may be gone by now with nobody at fault: a waiter that was polling may have seen the change and destroyed it.
func (l *Library) Notify(h hsa.SignalHandle) {
	s := l.current.Load()
	if s == nil {
		return
	}
	switch signal, status := s.signal(h); {
	case status == success:
		signal.Notify()
	case h == 0:
		l.misusedSignal("the program stored to the null signal")
	case !soft.WasSignal(h):
		l.misusedSignal("the program stored to %#x, which is not a signal", uint64(h))
	}
}

// Wait is hsa_signal_wait, once the caller has polled in vain. It returns the last value that it saw. Having no status
// to return, it ends the program rather than wait for ever for a signal that is not live.
func (l *Library) Wait(
	h hsa.SignalHandle, condition hsa.Condition, value int64, timeout uint64,
) (observed int64, interrupted bool) {
	s := l.current.Load()
	if s == nil {
		return 0, false // the thread has outlived hsa_shut_down
	}
	signal, status := s.signal(h)
	if status != success {
		if l.current.Load() == s {
			l.misusedSignal("the program waited for %#x, which is not a live signal", uint64(h))
		}
		return 0, false
	}
	s.checkUse(h, "was waited for")
	cond := soft.WaitCondition{Signal: signal, Condition: condition, Value: value}
	_, observed, err := s.sleep(duration(timeout), cond)
	if err != nil {
		return signal.Load(), errors.Is(err, context.Canceled)
	}
	return observed, false
}

// resultInterrupted is what a wait returns to have the front make it again, once the thread has taken a POSIX signal.
const resultInterrupted = math.MaxInt32

// sleep waits until one condition holds. It fails with context.Canceled if the thread has a POSIX signal to take.
func (s *system) sleep(timeout time.Duration, conds ...soft.WaitCondition) (index int, observed int64, err error) {
	defer func() {
		if errors.Is(err, soft.ErrAbandoned) {
			s.waitAbandoned(conds[index].Signal.Handle())
		}
	}()
	index, observed, err = soft.SyncAny(context.Background(), 0, conds...)
	if timeout <= 0 || !errors.Is(err, soft.ErrTimeout) {
		return index, observed, err
	}
	thread := s.host.Thread()
	s.host.Await(thread, func(ctx context.Context) {
		index, observed, err = s.runtime.HostSleep(ctx, thread, timeout, conds...)
	})
	return index, observed, err
}

// failedWait returns the result of a wait for several signals that has ended in an error.
func failedWait(err error) uint32 {
	if errors.Is(err, context.Canceled) {
		return resultInterrupted
	}
	return noIndex
}

// duration converts ticks of the system clock, which are nanoseconds.
func duration(ticks uint64) time.Duration { return time.Duration(min(ticks, uint64(soft.Forever))) }

func waitConditions(signals []*soft.Signal, ops optional[hsa.Condition], values optional[int64]) []soft.WaitCondition {
	cs, haveConditions := ops.slice(uint32(len(signals)))
	vs, haveValues := values.slice(uint32(len(signals)))
	if !haveConditions || !haveValues {
		return nil
	}
	var list []soft.WaitCondition
	for i, signal := range signals {
		if !cs[i].Valid() {
			return nil
		}
		list = append(list, soft.WaitCondition{Signal: signal, Condition: cs[i], Value: vs[i]})
	}
	return list
}

// noIndex is the result of a wait for several signals that failed or timed out.
const noIndex = math.MaxUint32

// liveConditions leaves out null and stale handles, as ROCr does. It also returns where in the list each one was,
// and whether the lists are valid.
func (s *system) liveConditions(
	n uint32, list signalList, conditions optional[hsa.Condition], values optional[int64],
) (live []soft.WaitCondition, places []uint32, ok bool) {
	handles, ok := list.slice(n)
	signals := make([]*soft.Signal, len(handles))
	for i, h := range handles {
		signals[i], _ = s.signal(h)
	}
	all := waitConditions(signals, conditions, values)
	for i, w := range all {
		if w.Signal != nil {
			live, places = append(live, w), append(places, uint32(i))
		}
	}
	return live, places, ok && len(all) == len(handles)
}

func (s *system) signalWaitAny(
	n uint32, list signalList, conditions optional[hsa.Condition], values optional[int64],
	timeout uint64, _ uint32, result optional[int64],
) uint32 {
	live, places, _ := s.liveConditions(n, list, conditions, values)
	if len(live) == 0 {
		return noIndex
	}
	index, observed, err := s.sleep(duration(timeout), live...)
	if err != nil {
		return failedWait(err)
	}
	live[index].Signal.HostSaw()
	result.set(observed)
	return places[index]
}

func (s *system) signalWaitAll(
	n uint32, list signalList, conditions optional[hsa.Condition], values optional[int64],
	timeout uint64, _ uint32, results optional[int64],
) uint32 {
	live, places, ok := s.liveConditions(n, list, conditions, values)
	if !ok {
		return noIndex
	}
	observed := make([]int64, n)
	for start := time.Now(); len(live) > 0; {
		i, value, err := s.sleep(duration(timeout)-time.Since(start), live...)
		if err != nil {
			return failedWait(err)
		}
		live[i].Signal.HostSaw()
		observed[places[i]] = value
		live, places = slices.Delete(live, i, i+1), slices.Delete(places, i, i+1)
	}
	to, _ := results.slice(n)
	copy(to, observed)
	return 0
}

type signalGroup struct {
	identity
	signals []*soft.Signal
}

func (*signalGroup) invalid(handle) hsa.Status { return hsa.StatusInvalidSignalGroup }

func (s *system) signalGroupCreate(
	n uint32, list signalList, consumerCount uint32, consumers optional[handle], result *handle,
) hsa.Status {
	if n == 0 || consumerCount == 0 {
		return badArgument
	}
	signals, status := s.findSignals(list, n)
	if status == success {
		status = s.checkConsumers(consumers, consumerCount)
	}
	if status == success {
		*result = register(s, &signalGroup{s.newIdentity(), signals}).handle
	}
	return status
}

func (s *system) signalGroupWaitAny(
	g *signalGroup, conditions optional[hsa.Condition], values optional[int64], _ uint32,
	signal *hsa.SignalHandle, value *int64,
) hsa.Status {
	list := waitConditions(g.signals, conditions, values)
	if list == nil {
		return badArgument
	}
	index, observed, err := s.sleep(soft.Forever, list...)
	if errors.Is(err, context.Canceled) {
		return resultInterrupted
	}
	if err == nil {
		g.signals[index].HostSaw()
		*signal, *value = g.signals[index].Handle(), observed
	}
	return hsa.StatusOf(err)
}
