package soft

import (
	"slices"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestMirroredMemoryShowsOnlyTheHostsAccesses(t *testing.T) {
	if err := mem.CheckMirroring(); err != nil {
		t.Skip(err)
	}
	for _, size := range []uint64{3 * page, 2*maxSlot + 1} {
		r := newRig(t, Config{ROCmClient: true, MirrorDeviceMemory: true, AliasLocks: true})
		for range slotsPerSlab + 1 { // The last gets a block that has been used.
			addr, err := r.gpu.Pools()[0].Allocate(size)
			must.OK(r, err)
			must.OK(r, r.Fill(addr, 4, 7))
			must.OK(r, r.Copy(LinearCopy(addr+page, addr, 8)))
			clear(mem.Bytes(addr+2*page, 4)) // A store through a pointer may load first, which maps the pages around it.
			if got := slices.Collect(mem.TouchedPages(addr, size)); !slices.Equal(got, []uint64{addr + 2*page}) {
				t.Fatalf("the touched pages at %#x are %#x, want only the third", addr, got)
			}
			if got := *mem.At[uint64](addr + page); got != 7 {
				t.Fatalf("the host reads %#x, want 7", got)
			}
			*mem.At[uint32](addr + 4) = 1
			must.OK(r, r.Free(addr))
		}
	}
}
