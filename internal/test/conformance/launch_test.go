package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestSaxpy(t *testing.T) {
	onEach(t, func(r *rig) {
		const n = 10_001
		x, y, want := make([]float32, n+1), make([]float32, n+1), make([]float32, n+1)
		for i := range x {
			x[i], y[i], want[i] = float32(i), float32(n-i), float32(n+i)
		}
		want[n] = y[n] // past the end, though inside the last group

		k := r.kernel("saxpy")
		size := must.Get(k.BestGroupSize(0))
		if size%r.dev.Info().WaveSize != 0 || size < 1 || size > k.Info().MaxGroupSize {
			r.Fatalf("the best group size is %d", size)
		}
		result := upload(r, y...)
		must.OK(r, r.q.Launch(r.ctx, k, doorbell.Cover(n, size), result, upload(r, x...), float32(2), uint32(n)))
		holds(r, result, want...)
	})
}

func TestGridInThreeDimensions(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, g := range []doorbell.Grid{
			{Groups: doorbell.Dim{X: 3, Y: 2, Z: 4}, GroupSize: doorbell.Dim{X: 5, Y: 3, Z: 2}},
			{Groups: doorbell.Dim{X: 2, Z: 3}, GroupSize: doorbell.Dim{X: 33, Y: 2}},
			{Groups: doorbell.Dim{X: 1, Y: 2}, GroupSize: doorbell.Dim{X: 1024}},
		} {
			var want []uint32
			for z := range max(g.Groups.Z, 1) * max(g.GroupSize.Z, 1) {
				for y := range max(g.Groups.Y, 1) * max(g.GroupSize.Y, 1) {
					for x := range g.Groups.X * g.GroupSize.X {
						want = append(want, uint32(x|y<<10|z<<20))
					}
				}
			}
			out := alloc[uint32](r, len(want))
			must.OK(r, r.q.Launch(r.ctx, r.kernel("coordinates"), g, out))
			holds(r, out, want...)
		}
	})
}

func TestImpossibleGrids(t *testing.T) {
	onEach(t, func(r *rig) {
		type dim = doorbell.Dim
		info, x1 := r.dev.Info(), dim{X: 1}
		for word, grids := range map[string][]doorbell.Grid{
			"GroupSize.X": {{}, {Groups: x1}, doorbell.Cover(1, info.MaxGroupSize+1), doorbell.Cover(8, -1)},
			"GroupSize.Z": {{Groups: x1, GroupSize: dim{X: 1, Z: -1}}},
			"Groups.X":    {doorbell.Cover(0, 64), doorbell.Cover(math.MaxInt, 64), doorbell.Cover(1<<32+1, 1)},
			"Groups.Y":    {{Groups: dim{X: 1, Y: info.MaxGroups.Y + 1}, GroupSize: x1}},
			"work-items":  {{Groups: x1, GroupSize: dim{X: 64, Y: 64}}},
			"shared memory": {
				{Groups: x1, GroupSize: x1, SharedBytes: -1},
				{Groups: x1, GroupSize: x1, SharedBytes: info.MaxSharedBytes + 1},
			},
		} {
			for _, g := range grids {
				r.fails(r.q.Launch(r.ctx, r.kernel("bump"), g), doorbell.ErrInvalidArgument, "bump", word)
			}
		}
		bounded := r.kernel("reverse_static")
		r.fails(r.q.Launch(r.ctx, bounded, doorbell.Cover(65, 65), nil), doorbell.ErrInvalidArgument, "at most 64")
		r.fails(errorOf(bounded.BestGroupSize(info.MaxSharedBytes)), doorbell.ErrInvalidArgument, "shared memory")
		r.usable()
	})
}

func TestStaticSharedMemory(t *testing.T) {
	onEach(t, func(r *rig) {
		want := series[uint32](64*20, 1)
		data := upload(r, want...)
		for tile := range slices.Chunk(want, 64) {
			slices.Reverse(tile)
		}
		must.OK(r, r.q.Launch(r.ctx, r.kernel("reverse_static"), doorbell.Cover(len(want), 64), data))
		holds(r, data, want...)
	})
}

func TestDynamicSharedMemory(t *testing.T) {
	onEach(t, func(r *rig) {
		k := r.kernel("reverse_dynamic")
		for _, bytes := range []int{4, 1000, r.dev.Info().MaxSharedBytes - k.Info().SharedBytes} {
			want := series[uint32](bytes/4, 1)
			data := upload(r, want...)
			slices.Reverse(want)
			for i := range want {
				want[i] += 5
			}
			g := doorbell.Cover(128, 128)
			g.SharedBytes = bytes
			must.OK(r, r.q.Launch(r.ctx, k, g, data, uint32(len(want)), uint32(5)))
			holds(r, data, want...)
		}
	})
}

type mixed struct {
	tag    int8
	weight float64
	parts  [3]int16
	scale  float32
}

func TestArgumentsOfEveryType(t *testing.T) {
	onEach(t, func(r *rig) {
		type metres float32
		out := alloc[float64](r, 12)
		for pointer, null := range map[any]float64{
			nil: 1, (*doorbell.Buffer[int32])(nil): 1, (*doorbell.Signal)(nil): 1, out: 0, r.signal(0): 0,
		} {
			r.run(r.q, "echo", out, true, int8(-3), uint16(65000), int32(-70000), int64(-1<<40), metres(1.5), 2.25,
				mixed{-4, 0.125, [3]int16{0, 0, -5}, 6.5}, pointer)
			holds(r, out, 1, -3, 65000, -70000, -1<<40, 1.5, 2.25, -4, 0.125, -5, 6.5, null)
		}
	})
}

func TestWrongArguments(t *testing.T) {
	onEach(t, func(r *rig) {
		other := r.second()
		b, k := upload(r, uint32(1)), r.kernel("store")
		type wrapper struct{ *doorbell.Buffer[uint32] }
		for _, c := range []struct {
			args  []any
			words []string
		}{
			{nil, []string{"got 0", "takes 2"}},
			{[]any{b}, []string{"got 1", "takes 2"}},
			{[]any{b, uint32(2), uint32(2)}, []string{"got 3", "takes 2"}},
			{[]any{b, 2}, []string{"argument 2", "int has no fixed size"}},
			{[]any{b, uint(2)}, []string{"argument 2", "uint has no fixed size"}},
			{[]any{b, struct{ N [1]int }{}}, []string{"argument 2", ".N[i] is int"}},
			{[]any{b, uint64(2)}, []string{"argument 2", "8 bytes", "takes 4"}},
			{[]any{b, uint16(2)}, []string{"argument 2", "2 bytes", "takes 4"}},
			{[]any{b, b}, []string{"argument 2", "is a pointer"}},
			{[]any{b, nil}, []string{"argument 2", "is a pointer"}},
			{[]any{uint32(2), b}, []string{"argument 1", "uint32"}},
			{[]any{b.Addr(), uint32(2)}, []string{"argument 1", "takes a pointer"}},
			{[]any{new(uint32), uint32(2)}, []string{"argument 1", "Go pointer"}},
			{[]any{[]uint32{1}, uint32(2)}, []string{"argument 1", "Go pointer"}},
			{[]any{wrapper{b}, uint32(2)}, []string{"argument 1", "Buffer.Addr"}},
			{[]any{&wrapper{b}, uint32(2)}, []string{"argument 1", "Go pointer"}},
			{[]any{b, "2"}, []string{"argument 2", "string"}},
			{[]any{alloc[uint32](other, 1), uint32(2)}, []string{"argument 1", "another device"}},
			{[]any{other.signal(0), uint32(2)}, []string{"argument 1", "another device"}},
			{[]any{doorbell.Uses(b), uint32(2)}, []string{"argument 1", "last argument"}},
			{[]any{b, uint32(2), doorbell.Uses(b, 3)}, []string{"item 2 of Uses"}},
			{[]any{b, uint32(2), doorbell.Uses(alloc[byte](other, 1))}, []string{"item 1 of Uses", "another device"}},
		} {
			r.fails(r.q.Launch(r.ctx, k, one, c.args...), doorbell.ErrInvalidArgument, append(c.words, "store")...)
		}
		r.fails(other.q.Launch(r.ctx, k, one, nil, uint32(2)), doorbell.ErrInvalidArgument, "another device")
		r.fails(b.Fill(r.ctx, other.q, 2), doorbell.ErrInvalidArgument, "another device")
		r.fails(b.CopyFrom(r.ctx, r.q, alloc[uint32](other, 1)), doorbell.ErrInvalidArgument, "another device")
		if !r.hardware() { // PTX does not say that a 64-bit number is not a pointer
			r.fails(r.q.Launch(r.ctx, r.kernel("delay"), one, b), doorbell.ErrInvalidArgument, "takes a value")
		}
		holds(r, b, 1)
		r.usable()
	})
}

func TestKernelInfo(t *testing.T) {
	onEach(t, func(r *rig) {
		same(r, r.kernel("echo").Info().ArgSizes, 8, 1, 1, 2, 4, 8, 4, 8, 32, 8)
		tiled := r.kernel("reverse_static").Info()
		if tiled.Name != "reverse_static" || tiled.SharedBytes != 256 || tiled.MaxGroupSize != 64 || tiled.Registers < 1 {
			r.Errorf("got %+v", tiled)
		}
		if private := r.kernel("big_frame").Info().PrivateBytes; private < 2048 {
			r.Errorf("an array of 2048 bytes is in %d bytes of private memory", private)
		}
	})
}

func TestLaunchDoesNotAllocate(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector makes sync.Pool drop objects")
	}
	onEach(t, func(r *rig) {
		k, out, s := r.kernel("echo"), alloc[float64](r, 12), r.signal(0)
		n := 1000
		launch := func() {
			n++
			err := r.q.Launch(r.ctx, k, one, out, true, int8(n), uint16(n), int32(n), int64(n), float32(n), float64(n),
				mixed{weight: float64(n)}, s, doorbell.Uses(out, s))
			must.OK(r, err)
		}
		launch()
		must.OK(r, r.q.Sync(r.ctx))
		if allocs := testing.AllocsPerRun(2000, launch); allocs != 0 {
			r.Errorf("a launch makes %v allocations", allocs)
		}
		must.OK(r, r.q.Sync(r.ctx))
	})
}
