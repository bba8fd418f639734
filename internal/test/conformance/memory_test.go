package conformance

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

// kinds are the ways to get a buffer.
var kinds = []struct {
	name   string
	hosted bool
	alloc  func(r *rig, n int) *doorbell.Buffer[byte]
}{
	{"device", false, alloc[byte]},
	{"host", true, func(r *rig, n int) *doorbell.Buffer[byte] { return pinned(r, make([]byte, n)...) }},
	{"managed", true, func(r *rig, n int) *doorbell.Buffer[byte] {
		b, err := doorbell.AllocManaged[byte](r.dev, n)
		if !r.dev.Info().Managed {
			r.fails(err, doorbell.ErrUnsupported)
			return pinned(r, make([]byte, n)...)
		}
		must.OK(r, err)
		return b
	}},
	{"the caller's", true, func(r *rig, n int) *doorbell.Buffer[byte] {
		return must.Get(doorbell.Pin(r.dev, make([]byte, n)))
	}},
}

func TestCopiesInAllDirections(t *testing.T) {
	onEach(t, func(r *rig) {
		const n = 70_000
		for i, from := range kinds {
			for j, to := range kinds {
				r.Logf("%s memory to %s memory", from.name, to.name)
				src, dst := from.alloc(r, n), to.alloc(r, n)
				data, want := series[byte](n, uint32(i)), series[byte](n, uint32(9+j))
				must.OK(r, src.Write(r.ctx, r.q, data))
				must.OK(r, dst.Write(r.ctx, r.q, want))
				for _, c := range [][3]int{{0, 0, 4096}, {5001, 3, 1}, {6002, 7, 999}, {8000, 4, 60_000}} {
					must.OK(r, dst.Slice(c[0], n).CopyFrom(r.ctx, r.q, src.Slice(c[1], c[1]+c[2])))
					copy(want[c[0]:], data[c[1]:c[1]+c[2]])
				}
				holds(r, dst, want...)
				if to.hosted {
					same(r, dst.Host(), want...)
				} else if dst.Host() != nil {
					r.Error("device memory has a Host slice")
				}
			}
		}
	})
}

func TestKernelsReachEveryKindOfMemory(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, kind := range kinds {
			b := kind.alloc(r, 8)
			must.OK(r, b.Write(r.ctx, r.q, []byte{1, 0, 0, 0, 0, 0, 0, 0}))
			r.run(r.q, "step", b, uint32(0x200))
			holds(r, b, 31, 2, 0, 0, 0, 0, 0, 0)
		}
	})
}

func TestPinSharesTheCallersSlice(t *testing.T) {
	onEach(t, func(r *rig) {
		words := make([]uint32, 1000)
		for round := range uint32(3) { // pinning it again, too
			b := must.Get(doorbell.Pin(r.dev, words[3:]))
			r.run(r.q, "store", b.Slice(1, 2), round+1)
			must.OK(r, r.q.Sync(r.ctx))
			same(r, words[3:6], 0, round+1, 0)
			must.OK(r, b.Close())
		}
	})
}

func TestOverlappingCopies(t *testing.T) {
	onEach(t, func(r *rig) {
		const n = 300_000
		for _, kind := range kinds[:2] {
			b, want := kind.alloc(r, n), series[byte](n, 1)
			must.OK(r, b.Write(r.ctx, r.q, want))
			for _, c := range [][2]int{{1, 0}, {0, 5}, {4096, 8}, {9, 9}} {
				must.OK(r, b.Slice(c[0], n).CopyFrom(r.ctx, r.q, b.Slice(c[1], c[1]+n-5000)))
				copy(want[c[0]:], want[c[1]:c[1]+n-5000])
			}
			holds(r, b, want...)
		}
	})
}

func TestLargeTransfers(t *testing.T) {
	onEach(t, func(r *rig) {
		n := 9<<20/4 + 3
		if r.hardware() {
			n *= 9 // more than can be staged
		}
		b := alloc[uint32](r, n)
		for seed := range uint32(2) {
			want := series[uint32](n, seed)
			if seed == 1 {
				r.run(r.q, "delay", uint64(briefWait))
			}
			must.OK(r, b.Write(r.ctx, r.q, want))
			want[n-1] = 12
			r.run(r.q, "store", b.Slice(n-1, n), want[n-1])
			holds(r, b, want...)
		}
	})
}

func TestWriteDoesNotKeepTheSlice(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, block := range blockers {
			for _, kind := range kinds[:2] {
				b, data := kind.alloc(r, 5000), series[byte](5000, 1)
				open := block(r, r.q)
				must.OK(r, b.Fill(r.ctx, r.q, 9))
				must.OK(r, b.Write(r.ctx, r.q, data))
				clear(data)
				open()
				holds(r, b, series[byte](5000, 1)...)
			}
		}
	})
}

func TestCancelledReadLeavesTheSliceAlone(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, n := range []int{100, 5 << 20} {
			b, dst := alloc[byte](r, n), make([]byte, n)
			must.OK(r, b.Fill(r.ctx, r.q, 1))
			open := r.block(r.q)
			r.fails(b.Read(r.briefly(), r.q, dst), context.DeadlineExceeded)
			open()
			must.OK(r, r.q.Sync(r.ctx))
			if slices.Contains(dst, 1) {
				r.Fatal("the slice was written after Read returned")
			}
		}
	})
}

func checkFill[T comparable](r *rig, value, background T) {
	r.Helper()
	const n = 1003
	want := slices.Repeat([]T{background}, n)
	for _, b := range []*doorbell.Buffer[T]{upload(r, want...), pinned(r, want...)} {
		must.OK(r, b.Slice(1, n-1).Fill(r.ctx, r.q, value))
		holds(r, b, slices.Concat(want[:1], slices.Repeat([]T{value}, n-2), want[:1])...)
	}
}

func TestFillWithAnyElement(t *testing.T) {
	onEach(t, func(r *rig) {
		checkFill(r, uint8(0xa5), 1)
		checkFill(r, true, false)
		checkFill(r, int16(-2), 1)
		checkFill(r, float32(1.5), 1)
		checkFill(r, uint64(0x0102030405060708), 1)
		checkFill(r, complex(1, 2), 1)
		checkFill(r, [3]byte{1, 2, 3}, [3]byte{})
		checkFill(r, [4]byte{1, 2, 3, 4}, [4]byte{})
		checkFill(r, struct{ X, Y, Z float32 }{1, 2, 3}, struct{ X, Y, Z float32 }{})
		checkFill(r, [255]byte(series[byte](255, 1)), [255]byte{})
		checkFill(r, [64]uint32(series[uint32](64, 1)), [64]uint32{})
		checkFill(r, [1001]byte(series[byte](1001, 1)), [1001]byte{})
		checkFill(r, struct{}{}, struct{}{})

		long := alloc[[3]byte](r, 1<<20) // more than one pass of any grid
		must.OK(r, long.Fill(r.ctx, r.q, [3]byte{1, 2, 3}))
		holds(r, long, slices.Repeat([][3]byte{{1, 2, 3}}, long.Len())...)
	})
}

func TestViews(t *testing.T) {
	onEach(t, func(r *rig) {
		b := pinned[uint32](r, 0, 1, 2, 3, 4, 5)
		v := b.Slice(1, 5).Slice(1, 3)
		same(r, []uint64{uint64(v.Len()), uint64(cap(v.Host())), v.Addr()}, 2, 2, b.Addr()+8)
		r.run(r.q, "store", v, uint32(20))
		must.OK(r, v.Close())
		holds(r, v, 20, 3)
		holds(r, b, 0, 1, 20, 3, 4, 5)

		for _, bounds := range [][2]int{{-1, 1}, {2, 1}, {0, 3}, {3, 3}} {
			func() {
				defer func() {
					if recover() == nil {
						r.Errorf("Slice%v of 2 elements did not panic", bounds)
					}
				}()
				v.Slice(bounds[0], bounds[1])
			}()
		}
	})
}

func TestEmptyBuffers(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, kind := range kinds {
			for _, b := range []*doorbell.Buffer[byte]{kind.alloc(r, 0), kind.alloc(r, 4).Slice(4, 4)} {
				same(r, []int{b.Len(), len(b.Host())}, 0, 0)
				must.OK(r, b.Write(r.ctx, r.q, nil))
				must.OK(r, b.Fill(r.ctx, r.q, 1))
				must.OK(r, b.CopyFrom(r.ctx, r.q, b))
				r.run(r.q, "saxpy", b, b, float32(1), uint32(0))
				holds(r, b)
				must.OK(r, b.Close())
			}
		}
	})
}

func TestLengthsThatDiffer(t *testing.T) {
	onEach(t, func(r *rig) {
		b := upload[uint32](r, 1, 2, 3)
		r.fails(b.Write(r.ctx, r.q, make([]uint32, 4)), doorbell.ErrInvalidArgument, "4 elements", "has 3")
		r.fails(b.Read(r.ctx, r.q, make([]uint32, 4)), doorbell.ErrInvalidArgument, "4 elements", "has 3")
		r.fails(b.CopyFrom(r.ctx, r.q, alloc[uint32](r, 4)), doorbell.ErrInvalidArgument, "4 elements", "has 3")

		must.OK(r, b.Write(r.ctx, r.q, []uint32{7, 8}))
		must.OK(r, b.CopyFrom(r.ctx, r.q, upload(r, uint32(9))))
		dst := []uint32{0, 0, 0}
		must.OK(r, b.Read(r.ctx, r.q, dst[:2]))
		same(r, dst, 9, 8, 0)
		holds(r, b, 9, 8, 3)
	})
}

func TestBadAllocations(t *testing.T) {
	onEach(t, func(r *rig) {
		tooMany := int(r.dev.Info().MemoryBytes) + 1
		r.fails(errorOf(doorbell.Alloc[byte](r.dev, tooMany)), doorbell.ErrOutOfMemory)
		r.fails(errorOf(doorbell.AllocHost[byte](r.dev, 1<<50)), doorbell.ErrOutOfMemory)
		r.fails(errorOf(doorbell.AllocHost[byte](r.dev, math.MaxInt)), doorbell.ErrOutOfMemory)
		r.fails(errorOf(doorbell.Alloc[float64](r.dev, math.MaxInt)), doorbell.ErrOutOfMemory)
		r.fails(errorOf(doorbell.Alloc[uint64](r.dev, 1<<61)), doorbell.ErrOutOfMemory)
		r.fails(errorOf(doorbell.Alloc[byte](r.dev, -1)), doorbell.ErrInvalidArgument, "negative")
		r.fails(errorOf(doorbell.Alloc[string](r.dev, 1)), doorbell.ErrInvalidArgument, "pointer")
		r.fails(errorOf(doorbell.AllocHost[struct{ P *int }](r.dev, 1)), doorbell.ErrInvalidArgument, ".P")
		r.fails(errorOf(doorbell.Pin(r.dev, []any{1})), doorbell.ErrInvalidArgument, "pointer")
		r.usable()
	})
}

func TestClosedMemoryIsReused(t *testing.T) {
	onEach(t, func(r *rig) {
		// No two of these fit together, and no pooled one is large enough for the next.
		total := int(r.dev.Info().MemoryBytes)
		for _, n := range []int{total / 100 * 55, total / 100 * 60, total / 100 * 65} {
			b := alloc[byte](r, n)
			r.fails(errorOf(doorbell.Alloc[byte](r.dev, n)), doorbell.ErrOutOfMemory)
			r.run(r.q, "store", b, uint32(1))
			must.OK(r, b.Close())
			must.OK(r, r.q.Sync(r.ctx))
		}
		r.usable()
	})
}

func TestClosedMemoryIsReusedWhileKernelRuns(t *testing.T) {
	onEach(t, func(r *rig) {
		resident := r.queue()
		r.block(resident)
		total := int(r.dev.Info().MemoryBytes)
		for _, n := range []int{total / 100 * 55, total / 100 * 60} {
			b := alloc[byte](r, n)
			r.run(r.q, "store", b, uint32(1))
			must.OK(r, r.q.Sync(r.ctx))
			must.OK(r, b.Close())
		}
		r.pending(r.record(resident))
	})
}
