package gentest

import (
	"math"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var one = doorbell.Cover(1, 1)

type rig = testrig.Rig

func holds[T comparable](r rig, b *doorbell.Buffer[T], want ...T) {
	r.Helper()
	got := make([]T, b.Len())
	r.Finish(b.Read(r.Context(), r.Queue, got))
	if !slices.Equal(got, want) {
		r.Errorf("got %v, want %v", got, want)
	}
}

func TestStructsAndGlobals(t *testing.T) {
	testrig.OnEveryDevice(t, nil, func(r rig) {
		ctx := r.Context()
		p := must.Get(LoadTypes(ctx, r.Device))
		r.Finish(p.Globals.Weights.Write(ctx, r.Queue, [][2]float32{{1, 2}, {3, 4}}))
		in := TypesParticle{
			Tag: 'a', Weight: 1.5, Position: TypesFloat4{X: 1, Y: 2, Z: 3, W: 4}, Grid: [2][3]int16{{5, 6}},
			Mode: TypesModeNegate,
		}
		out := testrig.Pinned(r, TypesParticle{})
		r.Finish(p.CopyParticle(ctx, r.Queue, one, in, out))
		holds(r, out, TypesParticle{
			Tag: 'b', Weight: 4.5, Alive: true, Position: TypesFloat4{X: 12, Y: 23, Z: 34, W: 45},
			Grid: [2][3]int16{1: {2: 6}}, Mode: -1,
		})
		holds(r, p.Globals.StatsLaunches, 1)

		ints := testrig.Pinned[int32](r, 0, 0, 0, 0)
		packed := TypesPacked{First: 1, Second: [4]byte{2, 1}, Bits: [2]byte{3<<3 | 7, 1}, Half: [2]byte{4, 2}}
		r.Finish(p.Unpack(ctx, r.Queue, one, packed, ints))
		holds(r, ints, 1, 0x102, 0x23, 0x204)
	})
}

func TestScalarsAndPointers(t *testing.T) {
	testrig.OnEveryDevice(t, nil, func(r rig) {
		ctx := r.Context()
		p := must.Get(LoadTypes(ctx, r.Device))
		sum := testrig.Pinned(r, 0.0)
		r.Finish(p.Scalars(ctx, r.Queue, one, true, 2, TypesModeNegate, 4, 1<<40, 0.5, TypesUint3{Z: 8}, sum))
		holds(r, sum, -(1<<40 + 15.5))

		data, out := testrig.Pinned[float32](r, 1, 2, 4), testrig.Pinned[float32](r, 0)
		table := testrig.Pinned(r, 0, data.Slice(1, 2).Addr())
		r.Finish(p.Gather(ctx, r.Queue, one, TypesSpan{Data: data.Addr(), Size: 3}, table, out, data))
		holds(r, out, 6)

		signal := must.Get(r.Device.NewSignal(0))
		r.Finish(p.CloseKernel(ctx, r.Queue, one, signal.Buffer()))
		holds(r, signal.Buffer(), 7)
		if got := signal.Load(); got != 7 {
			r.Errorf("the signal is %d, want 7", got)
		}
	})
}

func TestOverloadsAndTemplates(t *testing.T) {
	testrig.OnEveryDevice(t, nil, func(r rig) {
		ctx := r.Context()
		p := must.Get(LoadTypes(ctx, r.Device))
		ints, floats := testrig.Pinned[int32](r, 0), testrig.Pinned[float32](r, 0)
		r.Finish(p.FillInt(ctx, r.Queue, one, ints))
		r.Finish(p.FillFloat(ctx, r.Queue, one, floats))
		holds(r, ints, math.MinInt32)
		holds(r, floats, -2.5)

		ints, floats = testrig.Pinned(r, make([]int32, 64)...), testrig.Pinned(r, make([]float32, 64)...)
		for i := range 64 {
			ints.Host()[i], floats.Host()[i] = int32(i), float32(i)
		}
		intSums, floatSums := testrig.Pinned[int32](r, 0, 0, 0, 0), testrig.Pinned[float32](r, 0, 0)
		r.Finish(p.TilesSumInt8(ctx, r.Queue, doorbell.Cover(32, 32), ints, intSums))
		r.Finish(p.TilesSumFloat32(ctx, r.Queue, doorbell.Cover(64, 64), floats, floatSums))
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
	testrig.OnEveryDevice(t, nil, func(r rig) {
		out := testrig.Pinned(r, make([]TypesUint4, 32)...)
		r.Finish(must.Get(LoadTypes(r.Context(), r.Device)).Lanes(r.Context(), r.Queue, doorbell.Cover(32, 32), out))
		holds(r, out, want...)
	})
}
