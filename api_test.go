package doorbell

import (
	"context"
	"errors"
	"math"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/doorbell/doorbell/internal/test/must"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMemoryLimit(t *testing.T) {
	const limit = 8 << 20
	for env, opts := range map[string][]Option{"8MiB": nil, "plenty": {WithMemoryLimit(limit)}} {
		t.Setenv("DOORBELL_MEMORY", env)
		d := must.Get(Open("soft", opts...))
		if got := d.Info().MemoryBytes; got != limit {
			t.Errorf("the device has %d bytes", got)
		}
		all := must.Get(Alloc[byte](d, limit))
		must.Fail(t, errorOf(Alloc[byte](d, 1)), ErrOutOfMemory)
		must.OK(t, all.Write(t.Context(), must.Get(d.NewQueue()), make([]byte, limit)))
		must.OK(t, d.Close())
	}
}

func TestWorkerLimit(t *testing.T) {
	const unitsPerWorker = 2
	for env, opts := range map[string][]Option{"1": nil, "many": {WithWorkers(1)}} {
		t.Setenv("DOORBELL_WORKERS", env)
		d := must.Get(Open("soft", opts...))
		if got := d.Info().ComputeUnits; got != unitsPerWorker {
			t.Errorf("the device has %d compute units", got)
		}
		d.Close()
	}
}

func TestBadLimitsAreRefused(t *testing.T) {
	must.Fail(t, errorOf(Open("soft", WithMemoryLimit(-1))), ErrInvalidArgument, "memory limit")
	must.Fail(t, errorOf(Open("soft", WithWorkers(-1))), ErrInvalidArgument, "workers")
}

func TestEngineChoice(t *testing.T) {
	t.Setenv("DOORBELL_ENGINE", "steam")
	if _, err := Open("soft"); err == nil || !strings.Contains(err.Error(), "steam") {
		t.Errorf("an unknown engine gave %v", err)
	}
	for env, opts := range map[string][]Option{"interp": nil, "steam": {nil, WithEngine("interp")}} {
		t.Setenv("DOORBELL_ENGINE", env)
		d := must.Get(Open("soft", opts...))
		if got := d.Info().Engine; got != "interp" {
			t.Errorf("the engine is %q", got)
		}
		d.Close()
	}
}

func TestCover(t *testing.T) {
	for _, c := range [][3]int{
		{1, 64, 1}, {64, 64, 1}, {65, 64, 2}, {0, 64, 0}, {-1, 64, 0}, {5, 0, 0}, {math.MaxInt, 2, 1 << 62},
	} {
		if got, want := Cover(c[0], c[1]), (Grid{Groups: Dim{X: c[2]}, GroupSize: Dim{X: c[1]}}); got != want {
			t.Errorf("Cover(%d, %d) is %v", c[0], c[1], got)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestNilAndZeroObjectsAreRefused(t *testing.T) {
	ctx, device := t.Context(), must.Get(Open("soft"))
	defer device.Close()
	program := must.Get(device.Load(ctx, must.Get(os.ReadFile("internal/test/conformance/testdata/kernels.bundle"))))
	queue, k, buffer := must.Get(device.NewQueue()), must.Get(program.Kernel("bump")), must.Get(Alloc[byte](device, 1))
	var none context.Context
	errs := []error{
		queue.Call(ctx, nil), errorOf(device.NewQueue(WithBacklog(0))),
		queue.Launch(none, k, Cover(1, 1)), queue.Sync(none), device.Sync(none), must.Get(queue.Record()).Sync(none),
		buffer.Read(none, queue, nil), errorOf(device.Load(none, nil)), must.Get(device.NewSignal(0)).Sync(none, Equal, 0),
	}
	for _, d := range []*Device{nil, {}} {
		errs = append(errs, d.Err(), d.Sync(ctx), d.Fits(nil), errorOf(d.Load(ctx, nil)), errorOf(d.NewQueue()),
			errorOf(d.NewSignal(0)), errorOf(Alloc[byte](d, 1)), errorOf(Pin(d, []byte{1})))
		must.OK(t, d.Close())
	}
	for _, q := range []*Queue{nil, {}} {
		errs = append(errs, q.Launch(ctx, k, Cover(1, 1)), q.Call(ctx, nil), q.Wait(), q.Sync(ctx), q.Err(),
			errorOf(q.Record()), buffer.Write(ctx, q, nil), buffer.Read(ctx, q, nil), buffer.Fill(ctx, q, 0))
		must.OK(t, q.Close())
	}
	for _, p := range []*Program{nil, {}} {
		errs = append(errs, errorOf(p.Kernel("bump")), errorOf(Global[byte](p, "counter")))
		must.OK(t, p.Close())
	}
	for _, k := range []*Kernel{nil, {}} {
		errs = append(errs, queue.Launch(ctx, k, Cover(1, 1)), errorOf(k.BestGroupSize(0)))
	}
	for _, x := range []*Buffer[byte]{nil, {}} {
		errs = append(errs, x.Write(ctx, queue, x.Host()), x.Slice(0, x.Len()).Read(ctx, queue, nil), x.Fill(ctx, queue, 0),
			x.CopyFrom(ctx, queue, buffer), buffer.CopyFrom(ctx, queue, x))
		must.OK(t, x.Close())
	}
	for _, e := range []*Event{nil, {}} {
		<-e.Done()
		errs = append(errs, queue.Wait(e), e.Sync(ctx), errorOf(e.Query()), errorOf(e.Since(e)))
	}
	for _, s := range []*Signal{nil, {}} {
		s.Add(s.Load())
		errs = append(errs, s.Sync(ctx, Equal, 0))
		must.OK(t, s.Close())
	}
	gate := must.Get(program.Kernel("gate"))
	errs = append(errs,
		queue.Launch(ctx, gate, Cover(1, 1), &Signal{}), queue.Launch(ctx, gate, Cover(1, 1), &Buffer[int64]{}))
	for i, err := range errs {
		if !errors.Is(err, ErrInvalidArgument) {
			t.Errorf("call %d returned %v", i, err)
		}
	}
}
