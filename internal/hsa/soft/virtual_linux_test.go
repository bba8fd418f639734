package soft

import (
	"errors"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/test/must"
)

// mapPage maps a new page, which goes when it is unmapped.
func (r *rig) mapPage(addr uint64, access Access) {
	h := must.Get(r.CreateMemory(Physical{Pool: r.gpu.Pools()[0].(*Pool), Size: page}))
	must.OK(r, r.Map(addr, page, h))
	must.OK(r, r.ReleaseMemory(h))
	must.OK(r, r.SetAccess(addr, page, Grant{r.agents[1], access}))
}

func TestTableFollowsMappings(t *testing.T) {
	const pages, unmapped = 8, -1
	r := newRig(t, device.Config{ROCmClient: true})
	before := r.agents[1].Available()
	rapid.Check(t, func(t *rapid.T) {
		base := must.Get(r.Reserve(pages*page, 0, 0))
		model := [pages + 1]int{unmapped, unmapped, unmapped, unmapped, unmapped, unmapped, unmapped, unmapped, unmapped}
		set := func(i uint64, access int) {
			switch addr := base + i*page; {
			case access == unmapped:
				if err := r.Unmap(addr, page); (err == nil) == (model[i] == unmapped) {
					t.Fatalf("Unmap gave %v", err)
				}
			case model[i] == unmapped:
				r.mapPage(addr, Access(access))
			default:
				must.OK(r, r.SetAccess(addr, page, Grant{r.agents[1], Access(access)}))
			}
			model[i] = access
		}
		for range 12 {
			set(rapid.Uint64Range(0, pages-1).Draw(t, "page"), rapid.SampledFrom([]int{unmapped, 0, 1, 3}).Draw(t, "access"))
			for i := range uint64(pages) {
				addr, least := base+(i+1)*page-4, Access(max(min(model[i], model[i+1]), 0))
				for size, want := range map[uint64]Access{4: Access(max(model[i], 0)), 8: least} {
					region, ok := r.table.Reach(1, addr, size)
					writes := r.checkMapped(addr, size, true) == nil
					if ok != (want != 0) || (ok && !region.ReadOnly) != (want == Read|Write) || writes != (want == Read|Write) {
						t.Fatalf("with rights %v, %d bytes at the end of page %d give %+v, %v", model, size, i, region, ok)
					}
				}
			}
		}
		for i := range uint64(pages) {
			set(i, unmapped)
		}
		must.OK(r, r.Unreserve(base, pages*page))
	})
	if after := r.agents[1].Available(); after != before {
		t.Errorf("%d bytes are free, want %d", after, before)
	}
}

func TestFreedAddressesComeBackOnlyOnRequest(t *testing.T) {
	r := newRig(t, device.Config{ROCmClient: true})
	first := must.Get(r.Reserve(page, 0, 0))
	must.OK(r, r.Unreserve(first, page))
	r.refused(r.Unreserve(first, page), hsa.StatusInvalidAllocation)
	next, asked := must.Get(r.Reserve(page, 0, 0)), must.Get(r.Reserve(page, first, 0))
	if next == first || asked != first {
		t.Errorf("after %#x was freed, got %#x, and %#x on request", first, next, asked)
	}
}

func TestStrayLoadsPassOnlyOutsideAReservation(t *testing.T) {
	r := newRig(t, device.Config{ROCmClient: true})
	base := must.Get(r.Reserve(2*page, 0, 0))
	r.mapPage(base+page, 0)
	for offset, want := range map[uint64]bool{page - 4: false, page: false, 2 * page: true} {
		if _, ok := r.table.FindByMargin(base+offset, 4); ok != want {
			t.Errorf("at offset %d: got %v, want %v", offset, ok, want)
		}
	}
}

func TestMemoryChangesUnderARunningKernel(t *testing.T) {
	const neighbours = 4
	r := newRig(t, device.Config{ROCmClient: true})
	gate, started := must.Get(r.Reserve((1+neighbours)*page, 0, 0)), r.signal(1)
	r.mapPage(gate, Read|Write)
	must.OK(r, r.Fill(gate, 8, 1))
	q := r.queue(4)
	done := q.send(r.dispatch(0, "spin", valueOf(started), gate))
	r.await(started)

	var workers sync.WaitGroup
	for i := range uint64(neighbours) {
		workers.Go(func() {
			for range 5 {
				r.mapPage(gate+(1+i)*page, Read|Write)
				must.OK(r, r.Unmap(gate+(1+i)*page, page))

				buffer := r.allocate(100)
				if *mem.At[uint32](buffer) != 0 {
					t.Error("a new buffer is not zero")
				}
				must.OK(r, r.Fill(buffer, 100, 7))
				attached := must.Get(r.Attach(must.Get(r.ShareMemory(buffer, 100)), 100))
				must.OK(r, r.Free(buffer))
				if next := r.allocate(100); *mem.At[uint32](attached) != 7 || *mem.At[uint32](next) != 0 {
					t.Error("a buffer that was freed did not stay with the process that had attached it")
				}
				must.OK(r, r.Detach(attached))
			}
		})
	}
	fd, _, err := r.ExportRange(gate, 8)
	must.OK(r, err)
	defer (&mem.File{FD: fd}).Close()
	workers.Wait()

	// The kernel sees a store through another address of what has since moved to a file.
	alias := must.Get(r.Reserve(page, 0, 0))
	must.OK(r, r.Map(alias, page, must.Get(r.ImportMemory(fd))))
	r.refused(r.Fill(alias, 8, 0), hsa.StatusMemoryFault, "no agent has been given access")
	must.OK(r, r.AllowAccess(alias, r.gpu))
	r.stillPending(done)
	must.OK(r, r.Fill(alias, 8, 0))
	r.await(done)

	must.OK(r, r.Unmap(gate, page))
	q.send(r.dispatch(0, "store", gate, 1))
	if err := <-q.failed; !errors.Is(err, ErrUseAfterFree) {
		t.Errorf("got %v from a store to what was unmapped", err)
	}
}

func TestSVMFollowsItsPages(t *testing.T) {
	const pages = 8
	r := newRig(t, device.Config{ROCmClient: true})
	host := must.Get(mem.Map(pages * page))
	defer func() { must.OK(r, mem.Unmap(host)) }()
	base := mem.AddressOf(host)
	rapid.Check(t, func(t *rapid.T) {
		r.claim(mem.Region{Base: base, Size: pages * page})
		var granularity [pages]int8
		var allowed [pages + 1]bool
		for range 10 {
			first := rapid.Uint64Range(0, pages-1).Draw(t, "first")
			end, value := rapid.Uint64Range(first+1, pages).Draw(t, "end"), rapid.Int8Range(0, 2).Draw(t, "value")
			part := mem.Region{Base: base + first*page, Size: (end - first) * page}
			if value == 0 {
				r.claim(part)
			} else {
				must.OK(r, r.EditAttributes(part.Base+1, part.Size-2, func(a *Attributes) { a.Granularity = value }))
				r.AllowSVM(part.Base, part.Size)
			}
			for i := first; i < end; i++ {
				granularity[i], allowed[i] = value, value != 0
			}
			for i := range uint64(pages) {
				got := must.Get(r.AttributesOf(base+i*page, page))
				_, inside := r.table.Reach(1, base+i*page, 8)
				_, across := r.table.Reach(1, base+(i+1)*page-4, 8)
				if got[0].Granularity != granularity[i] || inside != allowed[i] || across != (allowed[i] && allowed[i+1]) {
					t.Fatalf("page %d of %v has %+v, and access %v, %v", i, granularity, got, inside, across)
				}
			}
		}
	})
}
