//go:build linux

package rocr

import (
	"bytes"
	"context"
	"errors"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// The tests named TestRuntime need a GPU. This gives them one. The conformance suite does the same for the rest.
func TestOnOurOwnLibrary(t *testing.T) {
	if log := testenv.UnderExec(t, "-test.run=^TestRuntime"); strings.Contains(log, "SKIP") {
		t.Errorf("the library was not found:\n%s", log)
	}
}

type rig struct {
	*testing.T
	ctx context.Context
	rt  *Runtime
	gpu hsa.Agent
}

func newRig(t *testing.T) *rig {
	rt, err := Open()
	if errors.Is(err, ErrAbsent) {
		t.Skip(err)
	}
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, rt.Close()) })
	return &rig{T: t, ctx: testenv.Within(t, 20*time.Second), rt: rt, gpu: rt.agents[len(rt.agents)-1]}
}

func (r *rig) signal(value int64) hsa.Signal { return must.Get(r.rt.NewSignal(value)) }

func (r *rig) sync(s hsa.Signal) { must.Get(s.Sync(r.ctx, hsa.Equal, 0)) }

func (r *rig) hostMemory(size uint64) []byte {
	addr := must.Get(r.rt.allocate(r.rt.coherent, size))
	must.Do(r.rt.AllowAccess(addr, r.gpu))
	return mem.Bytes(addr, size)
}

func (r *rig) copyQueue() hsa.CopyQueue {
	return must.Get(r.gpu.NewCopyQueue(func(err error) { r.Error(err) }))
}

func armed() int { return len(handlers.all()) }

func (r *rig) untilArmed(n int) {
	r.Helper()
	must.Eventually(r.ctx, r, "the handlers are armed", func() bool { return armed() >= n })
}

func TestRuntimeSignalOperations(t *testing.T) {
	s := newRig(t).signal(-1 << 40)
	s.Add(1<<40 - 7)
	got := [...]int64{s.CompareAndSwap(1, 2), s.CompareAndSwap(-7, 1<<50), s.Load()}
	if want := [...]int64{-7, -7, 1 << 50}; got != want {
		t.Errorf("got %d, want %d", got, want)
	}
}

func TestRuntimeWaitersHoldNoThreads(t *testing.T) {
	const waiters = 500
	r, threads := newRig(t), pprof.Lookup("threadcreate")
	before := threads.Count()
	var signals []hsa.Signal
	var done sync.WaitGroup
	for range waiters {
		s := r.signal(1)
		signals = append(signals, s)
		done.Go(func() {
			if value, err := s.Sync(r.ctx, hsa.Less, 1); value != -3 || err != nil {
				t.Errorf("woke with %d and error %v", value, err)
			}
		})
	}
	r.untilArmed(waiters)
	if more := threads.Count() - before; more > waiters/4 {
		t.Errorf("%d waiters took %d threads", waiters, more)
	}
	for _, s := range signals {
		s.Store(-3)
	}
	done.Wait()
}

func TestRuntimeAbandonedWaitsLeaveOneHandler(t *testing.T) {
	r := newRig(t)
	s := r.signal(1)
	for range 20 {
		_, err := s.Sync(testenv.Within(t, time.Millisecond), hsa.Equal, 0)
		must.Fail(t, err, context.DeadlineExceeded)
	}
	if n := armed(); n > 1 {
		t.Errorf("%d handlers are left", n)
	}

	result := make(chan error)
	before := armed()
	go func() {
		_, err := s.Sync(r.ctx, hsa.Equal, 5)
		result <- err
	}()
	r.untilArmed(before + 1)
	s.Destroy()
	if err := <-result; hsa.StatusOf(err) != hsa.StatusInvalidSignal || armed() != 0 {
		t.Errorf("destroying the signal gave error %v and left %d handlers", err, armed())
	}
}

func TestRuntimeWaitingCopyQueueDelaysNoOther(t *testing.T) {
	r := newRig(t)
	memory := r.hostMemory(3)
	copy(memory, "a..")
	addr, first, second := mem.AddressOf(memory), r.signal(1), r.signal(1)
	// An engine that took these in the order given would never finish.
	must.OK(r, r.copyQueue().Start(hsa.Transfer{
		Dst: addr + 2, Src: addr + 1, Size: 1, After: []hsa.Signal{first}, Completion: second,
	}))
	must.OK(r, r.copyQueue().Start(hsa.Transfer{Dst: addr + 1, Src: addr, Size: 1, Completion: first}))
	r.sync(second)
	if string(memory) != "aaa" {
		t.Errorf("got %q", memory)
	}
}

func TestRuntimeFillsAnyPatternAnywhere(t *testing.T) {
	r := newRig(t)
	const size = 5*prefixSize + 11
	memory, m := r.hostMemory(size+2), r.copyQueue()
	for _, pattern := range []string{"x", "abc", strings.Repeat("0123456789", 25)} {
		for _, n := range []int{0, 7, prefixSize, size} {
			clear(memory)
			done := r.signal(1)
			must.OK(r, m.Start(hsa.Transfer{
				Dst: mem.AddressOf(memory) + 1, Pattern: []byte(pattern), Size: uint64(n), Completion: done,
			}))
			r.sync(done)
			want := make([]byte, len(memory))
			copy(want[1:n+1], strings.Repeat(pattern, n/len(pattern)+1))
			if !bytes.Equal(memory, want) {
				t.Errorf("%d bytes of %q are wrong", n, pattern)
			}
		}
	}
}

func TestRuntimeBadPacketStopsOnlyItsQueue(t *testing.T) {
	r := newRig(t)
	failed := make(chan error, 1)
	config := hsa.QueueConfig{Size: 64, OnError: func(err error) { failed <- err }}
	bad, good := must.Get(r.gpu.NewQueue(config)), must.Get(r.gpu.NewQueue(config))
	must.OK(r, bad.Ring().Publish(r.ctx, &hsa.Packet{Header: 0x7f}))
	select {
	case err := <-failed:
		if hsa.StatusOf(err) != hsa.StatusInvalidPacket || lost() != nil {
			t.Errorf("got error %v, and %v for the device", err, lost())
		}
	case <-r.ctx.Done():
		t.Fatal("no error came")
	}
	bad.Destroy()
	done := r.signal(1)
	must.OK(r, good.Ring().Publish(r.ctx, &hsa.Packet{Header: hsa.TypeBarrierAnd.With(0), Completion: done.Handle()}))
	r.sync(done)
}
