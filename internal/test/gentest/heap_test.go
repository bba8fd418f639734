package gentest

import (
	"os"
	"slices"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

const heapSize = 1 << 20

// checkHeapIsEmpty takes all of it as one block, which fits only if nothing is left and all has merged.
func checkHeapIsEmpty(r rig, p *HeapProgram) {
	r.Helper()
	block := testrig.Pinned(r, uint64(0))
	if r.Finish(p.Take(r.Context(), r.Queue, one, heapSize, block)); block.Host()[0] == 0 {
		r.Error("the heap is not empty")
	}
	r.Finish(p.Give(r.Context(), r.Queue, one, block))
}

func TestHeapGivesNullOnlyWhenFull(t *testing.T) {
	testrig.OnEveryDevice(t, nil, func(r rig) {
		p := must.Get(LoadHeap(r.Context(), r.Device))
		for _, size := range []uint64{256, 512, 4096} {
			fit := int(heapSize / size)
			grid, blocks := doorbell.Cover(fit+64, 64), testrig.Pinned(r, make([]uint64, fit+64)...)
			r.Finish(p.Take(r.Context(), r.Queue, doorbell.Cover(fit, 64), size, blocks))
			r.Finish(p.Take(r.Context(), r.Queue, doorbell.Cover(64, 64), size, blocks.Slice(fit, fit+64)))
			got := slices.DeleteFunc(slices.Sorted(slices.Values(blocks.Host())), func(a uint64) bool { return a == 0 })
			if len(got) != fit {
				r.Errorf("got %d blocks of %d bytes, want %d", len(got), size, fit)
			}
			for i, addr := range got {
				if addr != got[0]+uint64(i)*size {
					r.Fatalf("block %d of %d bytes is at %#x, and the first at %#x", i, size, addr, got[0])
				}
			}
			r.Finish(p.Give(r.Context(), r.Queue, grid, blocks))
			checkHeapIsEmpty(r, p)
		}
	})
}

func churn(r rig) {
	p, wrong := must.Get(LoadHeap(r.Context(), r.Device)), testrig.Pinned(r, int32(0))
	other := must.Get(r.Device.NewQueue())
	must.OK(r, p.Churn(r.Context(), other, doorbell.Cover(256, 128), 12, 300, wrong))
	r.Finish(p.Churn(r.Context(), r.Queue, doorbell.Cover(128, 64), 12, 2000, wrong))
	if must.OK(r, other.Sync(r.Context())); wrong.Host()[0] != 0 {
		r.Errorf("%d granules were overwritten", wrong.Host()[0])
	}
	checkHeapIsEmpty(r, p)
}

func TestHeapBlocksNeverOverlap(t *testing.T) { testrig.OnEveryDevice(t, nil, churn) }

func TestHeapGivesNoFalseReport(t *testing.T) {
	stderr := testenv.Capture(t, &os.Stderr)
	for _, name := range []string{"soft:gfx942", "soft:gfx1030"} {
		r := testrig.New(t, testrig.Open(t, name, doorbell.WithCheck("all"), doorbell.WithSuppress("leak")), nil)
		churn(r)
		must.OK(t, r.Device.Close())
		equal(r, stderr(), "")
	}
}

func TestNewAndDelete(t *testing.T) {
	testrig.OnEveryDevice(t, nil, func(r rig) {
		p, out := must.Get(LoadHeap(r.Context(), r.Device)), testrig.Pinned(r, make([]int32, 6)...)
		r.Finish(p.Objects(r.Context(), r.Queue, one, out))
		if want := []int32{0, 9, 1, 0, 0, 4}; !slices.Equal(out.Host(), want) {
			r.Errorf("got %v, want %v", out.Host(), want)
		}
		checkHeapIsEmpty(r, p)
	})
}

func TestBadFreeIsAFault(t *testing.T) {
	r := testrig.New(t, testrig.Open(t, "soft"), nil)
	p, block := must.Get(LoadHeap(t.Context(), r.Device)), testrig.Pinned(r, uint64(0))
	r.Finish(p.Take(t.Context(), r.Queue, one, 2000, block))
	start := block.Host()[0]
	for _, addr := range []uint64{start + 1, start + 16, start + 512, start + 2048, block.Addr()} {
		q := must.Get(r.Device.NewQueue())
		must.OK(t, p.Give(t.Context(), q, one, testrig.Pinned(r, addr)))
		must.Fail(t, q.Sync(t.Context()), doorbell.ErrFault)
	}
	r.Finish(p.Give(t.Context(), r.Queue, one, block))
	must.OK(t, p.Give(t.Context(), r.Queue, one, block))
	must.Fail(t, r.Queue.Sync(t.Context()), doorbell.ErrFault)
}

func TestASourceMayHaveItsOwnAllocator(t *testing.T) {
	const source = `__device__ int pool;
		__device__ void *operator new(size_t) { return &pool; }
		__device__ void operator delete(void *) noexcept { pool++; }
		extern "C" __global__ void k(int *out) { int *volatile p = new int(6); operator delete(p); *out = pool; }`
	r := testrig.New(t, testrig.Open(t, "soft:gfx1030"), testrig.Compile(t, "k.cu", source, testrig.Options(t, "gfx1030")))
	out := testrig.Pinned(r, int32(0))
	if r.RunKernel("k", one, out); out.Host()[0] != 7 {
		t.Errorf("got %d, want 7", out.Host()[0])
	}
}
