package cpudev

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/test/must"
)

// newRuntime returns a runtime on this driver, a pool of its GPU, and the heap behind that.
func newRuntime(t *testing.T, config device.Config) (r *soft.Runtime, pool hsa.Pool, h *heap) {
	t.Helper()
	r = must.Get(soft.New(func(config device.Config, table *mem.Table, interrupt func()) (device.Driver, error) {
		d := must.Get(Opener(nil)(config, table, interrupt))
		h = &d.(*driver).heap
		return d, nil
	}, soft.Config{Config: config}))
	t.Cleanup(func() { must.OK(t, r.Close()) })
	return r, r.Agents()[1].Pools()[0], h
}

func TestAllocationsAreExactApartAndZero(t *testing.T) {
	r, pool, heap := newRuntime(t, device.Config{})
	random := rand.New(rand.NewPCG(1, 2))
	slabs := len(heap.slabs)
	live := make(map[uint64]uint64)
	for range 3 {
		for range 200 {
			size := 1 + random.Uint64N(1<<random.IntN(22))
			addr := must.Get(pool.Allocate(size))
			live[addr] = size
			if b := mem.Bytes(addr, size); b[0] != 0 || b[size-1] != 0 || addr%hsa.PoolAlignment != 0 {
				t.Fatalf("%d bytes at %#x are dirty or unaligned", size, addr)
			}
			mem.Bytes(addr, size)[0], mem.Bytes(addr, size)[size-1] = 1, 1
		}
		for addr, size := range live {
			if region, _ := r.Region(addr); region.Base != addr || region.Size != size {
				t.Fatalf("%d bytes at %#x are in the table as %v", size, addr, region)
			}
			gap := max(size, minGap)
			for _, outside := range []uint64{addr - gap, addr - 1, addr + size, addr + size + gap - 1} {
				if region, ok := r.Region(outside); ok {
					t.Fatalf("the %v is within %d of %d bytes at %#x", region, gap, size, addr)
				}
			}
		}
		for addr := range live {
			must.OK(t, r.Free(addr))
			if err := r.Free(addr); hsa.StatusOf(err) != hsa.StatusInvalidAllocation {
				t.Fatalf("a second Free gave %v", err)
			}
		}
		clear(live)
	}
	const slotSizes = 6
	if left := len(heap.slabs) - slabs; left > slotSizes {
		t.Errorf("%d mappings are left", left)
	}
}

func TestMappingsPastTheLimitAreRefused(t *testing.T) {
	r, pool, heap := newRuntime(t, device.Config{})
	heap.limit = len(heap.slabs) + 1
	agent, large := pool.(*soft.Pool).Owner(), must.Get(pool.Allocate(2*maxSlot))
	free := agent.Available()
	_, err := pool.Allocate(2 * maxSlot)
	if hsa.StatusOf(err) != hsa.StatusOutOfResources || !strings.Contains(err.Error(), "too many allocations") {
		t.Fatalf("got %v", err)
	}
	if agent.Available() != free {
		t.Error("a refused allocation is still counted")
	}
	must.OK(t, r.Free(large))
	must.Get(pool.Allocate(2 * maxSlot))
}

func TestTheQuarantineIsBounded(t *testing.T) {
	const size = 64 << 20
	r, pool, heap := newRuntime(t, device.Config{Quarantine: true, MemoryBytes: 2 * size})
	for range quarantineBudget / (2 * size) { // with its gaps, each takes over three times its size
		addr, err := pool.Allocate(size)
		if err != nil || r.Free(addr) != nil {
			t.Fatal(err)
		}
		if freed, ok := r.Freed(addr + size - 1); !ok || freed.Base != addr {
			t.Fatalf("the block at %#x is remembered as %v", addr, freed)
		}
	}
	var mapped uint64
	for _, s := range heap.slabs {
		mapped += uint64(len(s.mapping))
	}
	if mapped == 0 || mapped > quarantineBudget {
		t.Errorf("%d bytes are mapped", mapped)
	}
}

func TestMirroredMemoryShowsOnlyTheHostsAccesses(t *testing.T) {
	if err := mem.CheckMirroring(); err != nil {
		t.Skip(err)
	}
	for _, size := range []uint64{3 * page, 2*maxSlot + 1} {
		r, pool, _ := newRuntime(t, device.Config{ROCmClient: true, MirrorDeviceMemory: true, AliasLocks: true})
		for range slotsPerSlab + 1 { // The last gets a block that has been used.
			addr := must.Get(pool.Allocate(size))
			must.OK(t, r.Fill(addr, 4, 7))
			must.OK(t, r.Copy(soft.LinearCopy(addr+page, addr, 8)))
			clear(mem.Bytes(addr+2*page, 4)) // A store through a pointer may load first, which maps the pages around it.
			if got := slices.Collect(mem.TouchedPages(addr, size)); !slices.Equal(got, []uint64{addr + 2*page}) {
				t.Fatalf("the touched pages at %#x are %#x, want only the third", addr, got)
			}
			if got := *mem.At[uint64](addr + page); got != 7 {
				t.Fatalf("the host reads %#x, want 7", got)
			}
			*mem.At[uint32](addr + 4) = 1
			must.OK(t, r.Free(addr))
		}
	}
}
