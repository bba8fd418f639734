package doorbell

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/test/must"
)

// withDriver gives the machine one driver, which has a number of GPUs or else is broken.
func withDriver(t *testing.T, gpus int, broken error) {
	t.Helper()
	t.Setenv("DOORBELL_DEVICE", "")
	t.Setenv("DOORBELL_ENGINE", "")
	before := drivers
	t.Cleanup(func() { drivers = before })
	drivers = []driver{{
		name: "cuda",
		list: func() ([]backend.Info, error) { return make([]backend.Info, gpus), broken },
		open: func(index int, _ options) (backend.Device, error) {
			if index >= gpus {
				return nil, errors.Join(ErrNoDevice, broken)
			}
			be, _, err := openSoft("", newOptions(nil))
			return be, err
		},
	}}
}

func TestOpenByName(t *testing.T) {
	const soft = "soft:gfx1030"
	for _, c := range []struct {
		gpus            int
		env, name, want string
	}{
		{0, "", "", soft},
		{0, "", "soft", soft},
		{0, "", soft, soft},
		{0, "", "gpu", ""},
		{0, "", "cuda", ""},
		{0, "gpu", "", ""},
		{2, "", "", "cuda:0"},
		{2, "", "gpu", "cuda:0"},
		{2, "", "cuda:1", "cuda:1"},
		{2, "soft", "", soft},
		{2, "soft", "cuda", "cuda:0"},
		{2, "", "cuda:2", ""},
		{2, "", "cuda:-1", ""},
		{2, "", "cuda:", ""},
		{2, "", "soft:z80", ""},
		{2, "", "abacus", ""},
		{2, "", "soft:gfx90a", "soft:gfx90a"},
		{2, "soft:gfx942:xnack+", "", "soft:gfx942:xnack+"},
		{2, "", "soft:gfx1100:xnack-", ""},
		{2, "", "soft:gfx90a:xnack", ""},
		{2, "", "soft:gfx11-generic", ""},
	} {
		withDriver(t, c.gpus, nil)
		t.Setenv("DOORBELL_DEVICE", c.env)
		d, err := Open(c.name)
		if got := d.Info().Name; got != c.want || (c.want == "") != errors.Is(err, ErrNoDevice) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
		d.Close()
	}
}

func TestBrokenDriverIsNotPassedOver(t *testing.T) {
	withDriver(t, 0, errDriver)
	for _, name := range []string{"", "gpu", "cuda"} {
		if _, err := Open(name); !errors.Is(err, errDriver) {
			t.Errorf("Open(%q) returned %v", name, err)
		}
	}
	if infos, err := Devices(); !errors.Is(err, errDriver) || len(infos) != 1 || infos[0].Backend != "soft" {
		t.Errorf("Devices returned %v, %v", infos, err)
	}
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
	b := newBench(t)
	ctx, k, buffer := b.ctx, must.Get(b.program.Kernel("bump")), must.Get(Alloc[byte](b.dev, 1))
	var none context.Context
	errs := []error{
		b.q.Call(ctx, nil), errorOf(b.dev.NewQueue(WithBacklog(0))),
		b.q.Launch(none, k, Cover(1, 1)), b.q.Sync(none), b.dev.Sync(none), must.Get(b.q.Record()).Sync(none),
		buffer.Read(none, b.q, nil), errorOf(b.dev.Load(none, nil)), must.Get(b.dev.NewSignal(0)).Sync(none, Equal, 0),
	}
	for _, d := range []*Device{nil, {}} {
		errs = append(errs, d.Err(), d.Sync(ctx), d.Fits(nil), errorOf(d.Load(ctx, nil)), errorOf(d.NewQueue()),
			errorOf(d.NewSignal(0)), errorOf(Alloc[byte](d, 1)), errorOf(Pin(d, []byte{1})))
		must.OK(b, d.Close())
	}
	for _, q := range []*Queue{nil, {}} {
		errs = append(errs, q.Launch(ctx, k, Cover(1, 1)), q.Call(ctx, nil), q.Wait(), q.Sync(ctx), q.Err(),
			errorOf(q.Record()), buffer.Write(ctx, q, nil), buffer.Read(ctx, q, nil), buffer.Fill(ctx, q, 0))
		must.OK(b, q.Close())
	}
	for _, p := range []*Program{nil, {}} {
		errs = append(errs, errorOf(p.Kernel("bump")), errorOf(Global[byte](p, "counter")))
		must.OK(b, p.Close())
	}
	for _, k := range []*Kernel{nil, {}} {
		errs = append(errs, b.q.Launch(ctx, k, Cover(1, 1)), errorOf(k.BestGroupSize(0)))
	}
	for _, x := range []*Buffer[byte]{nil, {}} {
		errs = append(errs, x.Write(ctx, b.q, x.Host()), x.Slice(0, x.Len()).Read(ctx, b.q, nil), x.Fill(ctx, b.q, 0),
			x.CopyFrom(ctx, b.q, buffer), buffer.CopyFrom(ctx, b.q, x))
		must.OK(b, x.Close())
	}
	for _, e := range []*Event{nil, {}} {
		<-e.Done()
		errs = append(errs, b.q.Wait(e), e.Sync(ctx), errorOf(e.Query()), errorOf(e.Since(e)))
	}
	for _, s := range []*Signal{nil, {}} {
		s.Add(s.Load())
		errs = append(errs, s.Sync(ctx, Equal, 0))
		must.OK(b, s.Close())
	}
	errs = append(errs, b.launch(b.q, "gate", &Signal{}), b.launch(b.q, "gate", &Buffer[int64]{}))
	for i, err := range errs {
		if !errors.Is(err, ErrInvalidArgument) {
			t.Errorf("call %d returned %v", i, err)
		}
	}
}
