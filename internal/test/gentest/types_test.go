package gentest

import (
	"math"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/devices"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var one = doorbell.Cover(1, 1)

type rig struct {
	*testing.T
	device *doorbell.Device
	queue  *doorbell.Queue
}

func onEveryDevice(t *testing.T, test func(rig)) {
	for _, info := range must.Get(devices.All()) {
		t.Run(info.Backend, func(t *testing.T) {
			device := must.Get(doorbell.Open(info.Name))
			defer device.Close()
			test(rig{t, device, must.Get(device.NewQueue())})
		})
	}
}

// finish waits for the work that gave err.
func (r rig) finish(err error) {
	r.Helper()
	if err == nil {
		err = r.queue.Sync(r.Context())
	}
	must.OK(r, err)
}

func pinned[T any](r rig, values ...T) *doorbell.Buffer[T] {
	b := must.Get(doorbell.AllocHost[T](r.device, len(values)))
	copy(b.Host(), values)
	return b
}

func holds[T comparable](r rig, b *doorbell.Buffer[T], want ...T) {
	r.Helper()
	got := make([]T, b.Len())
	r.finish(b.Read(r.Context(), r.queue, got))
	if !slices.Equal(got, want) {
		r.Errorf("got %v, want %v", got, want)
	}
}

func TestStructsAndGlobals(t *testing.T) {
	onEveryDevice(t, func(r rig) {
		ctx := r.Context()
		p := must.Get(LoadTypes(ctx, r.device))
		r.finish(p.Globals.Weights.Write(ctx, r.queue, [][2]float32{{1, 2}, {3, 4}}))
		in := TypesParticle{
			Tag: 'a', Weight: 1.5, Position: TypesFloat4{X: 1, Y: 2, Z: 3, W: 4}, Grid: [2][3]int16{{5, 6}},
			Mode: TypesModeNegate,
		}
		out := pinned(r, TypesParticle{})
		r.finish(p.CopyParticle(ctx, r.queue, one, in, out))
		holds(r, out, TypesParticle{
			Tag: 'b', Weight: 4.5, Alive: true, Position: TypesFloat4{X: 12, Y: 23, Z: 34, W: 45},
			Grid: [2][3]int16{1: {2: 6}}, Mode: -1,
		})
		holds(r, p.Globals.StatsLaunches, 1)

		ints := pinned[int32](r, 0, 0, 0, 0)
		packed := TypesPacked{First: 1, Second: [4]byte{2, 1}, Bits: [2]byte{3<<3 | 7, 1}, Half: [2]byte{4, 2}}
		r.finish(p.Unpack(ctx, r.queue, one, packed, ints))
		holds(r, ints, 1, 0x102, 0x23, 0x204)
	})
}

func TestScalarsAndPointers(t *testing.T) {
	onEveryDevice(t, func(r rig) {
		ctx := r.Context()
		p := must.Get(LoadTypes(ctx, r.device))
		sum := pinned(r, 0.0)
		r.finish(p.Scalars(ctx, r.queue, one, true, 2, TypesModeNegate, 4, 1<<40, 0.5, TypesUint3{Z: 8}, sum))
		holds(r, sum, -(1<<40 + 15.5))

		data, out := pinned[float32](r, 1, 2, 4), pinned[float32](r, 0)
		table := pinned(r, 0, data.Slice(1, 2).Addr())
		r.finish(p.Gather(ctx, r.queue, one, TypesSpan{Data: data.Addr(), Size: 3}, table, out, data))
		holds(r, out, 6)

		signal := must.Get(r.device.NewSignal(0))
		r.finish(p.CloseKernel(ctx, r.queue, one, signal.Buffer()))
		holds(r, signal.Buffer(), 7)
		if got := signal.Load(); got != 7 {
			r.Errorf("the signal is %d, want 7", got)
		}
	})
}

func TestOverloadsAndTemplates(t *testing.T) {
	onEveryDevice(t, func(r rig) {
		ctx := r.Context()
		p := must.Get(LoadTypes(ctx, r.device))
		ints, floats := pinned[int32](r, 0), pinned[float32](r, 0)
		r.finish(p.FillInt(ctx, r.queue, one, ints))
		r.finish(p.FillFloat(ctx, r.queue, one, floats))
		holds(r, ints, math.MinInt32)
		holds(r, floats, -2.5)

		ints, floats = pinned(r, make([]int32, 64)...), pinned(r, make([]float32, 64)...)
		for i := range 64 {
			ints.Host()[i], floats.Host()[i] = int32(i), float32(i)
		}
		intSums, floatSums := pinned[int32](r, 0, 0, 0, 0), pinned[float32](r, 0, 0)
		r.finish(p.TilesSumInt8(ctx, r.queue, doorbell.Cover(32, 32), ints, intSums))
		r.finish(p.TilesSumFloat32(ctx, r.queue, doorbell.Cover(64, 64), floats, floatSums))
		holds(r, intSums, 28, 92, 156, 220)
		holds(r, floatSums, 496, 1520)
	})
}

func TestWarpFunctions(t *testing.T) {
	want := make([]TypesUint4, 32)
	before := uint32(0)
	for i := range uint32(32) {
		want[i] = TypesUint4{X: 0x49249249 << (i % 3), Y: 31, Z: i ^ 1}
		if i%4 == 1 {
			want[i].W, before = before, before+i
		}
	}
	onEveryDevice(t, func(r rig) {
		out := pinned(r, make([]TypesUint4, 32)...)
		r.finish(must.Get(LoadTypes(r.Context(), r.device)).Lanes(r.Context(), r.queue, doorbell.Cover(32, 32), out))
		holds(r, out, want...)
	})
}
