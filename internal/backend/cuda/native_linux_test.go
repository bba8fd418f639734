package cuda_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// library stands in for a vendor's: it puts a step on the stream that it is given.
func (t *checksum) library(step func() (done bool)) func(context.Context, doorbell.Handles) error {
	return func(_ context.Context, h doorbell.Handles) error {
		t.fake.locked(func() {
			if h.Context != fakeContext || t.fake.context() != fakeContext {
				t.Error("the context is not current")
			}
			t.fake.enqueue(uint64(h.Stream), step)
		})
		return nil
	}
}

func (t *checksum) invert() func(context.Context, doorbell.Handles) error {
	word := mem.At[atomic.Uint64](t.sum.Addr())
	return t.library(func() bool { word.Store(^word.Load()); return true })
}

func TestNativeWorkRunsInQueueOrder(t *testing.T) {
	s := newRig(t).checksum()
	open := s.block() // Native does not wait for it
	for round := range 30 {
		if round == 3 {
			open()
		}
		if round%10 == 9 {
			must.OK(s, s.q.Call(s.ctx, func(context.Context) error { return nil }))
		}
		s.add("step", 20*round)
		must.OK(s, s.q.Native(s.ctx, s.invert()))
		s.want = ^s.want
	}
	s.check()
}

func TestEventsAndLifetimesCoverNativeWork(t *testing.T) {
	s := newRig(t).checksum()
	s.check()
	var finished atomic.Bool
	defer finished.Store(true)
	b := must.Get(doorbell.Alloc[byte](s.dev, 40<<20))
	must.OK(s, errors.Join(s.q.Native(s.ctx, s.library(finished.Load), b), b.Close()))

	must.Fail(t, s.q.Sync(testenv.Within(t, 10*time.Millisecond)), context.DeadlineExceeded)
	_, err := doorbell.Alloc[byte](s.dev, 40<<20)
	must.Fail(t, err, doorbell.ErrOutOfMemory)
	finished.Store(true)
	must.OK(s, s.q.Sync(s.ctx))
	must.Get(doorbell.Alloc[byte](s.dev, 40<<20))
	must.Fail(t, s.q.Native(s.ctx, s.invert(), b), doorbell.ErrClosed)
}

func TestNativeLeavesQueueUsableWhateverHappens(t *testing.T) {
	s := newRig(t).checksum()
	must.Fail(t, s.q.Native(s.ctx, nil), doorbell.ErrInvalidArgument)
	must.Fail(t, s.q.Native(s.ctx, s.invert(), 7), doorbell.ErrInvalidArgument)
	must.Fail(t, s.q.Native(s.ctx, func(context.Context, doorbell.Handles) error { return doorbell.ErrDeviceLost }),
		doorbell.ErrDeviceLost)
	must.Fail(t, s.q.Native(s.ctx, func(ctx context.Context, _ doorbell.Handles) error {
		s.add("step", 3)
		return s.q.Sync(ctx)
	}), doorbell.ErrInvalidArgument)
	func() {
		defer func() { must.Fail(t, recover().(error), errors.ErrUnsupported) }()
		must.OK(s, s.q.Native(s.ctx, func(context.Context, doorbell.Handles) error { panic(errors.ErrUnsupported) }))
	}()

	inner, open := make(chan error), make(chan struct{})
	must.OK(s, s.q.Call(s.ctx, func(ctx context.Context) error {
		inner <- s.q.Native(ctx, s.invert())
		<-open
		return nil
	}))
	must.Fail(t, <-inner, doorbell.ErrInvalidArgument)
	must.Fail(t, s.q.Native(testenv.Within(t, 10*time.Millisecond), s.invert()), context.DeadlineExceeded)
	close(open)

	s.add("step", 100)
	s.check()
}

func TestNativeDoesNotRunAfterFailure(t *testing.T) {
	s := newRig(t).checksum()
	must.OK(s, s.q.Call(s.ctx, func(context.Context) error {
		time.Sleep(time.Millisecond) // either order must work
		return errors.ErrUnsupported
	}))
	must.Fail(t, s.q.Native(s.ctx, func(context.Context, doorbell.Handles) error {
		t.Error("it ran")
		return nil
	}), errors.ErrUnsupported)
}

func TestContextOutlivesCloseDuringNative(t *testing.T) {
	s := newRig(t).checksum()
	s.check()
	must.OK(s, s.q.Native(s.ctx, func(ctx context.Context, _ doorbell.Handles) error {
		must.OK(s, s.dev.Close())
		if ctx.Err() == nil || s.fake.count("cuCtxDestroy") > 0 {
			t.Error("the function was not told, or lost its context")
		}
		return nil
	}))
}
