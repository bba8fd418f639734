package soft

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

func TestReadEnvironment(t *testing.T) {
	read := func(variable, text string) (c Config, err error) {
		err = c.ReadEnvironment(func(name string) string { return map[string]string{variable: text}[name] })
		return c, err
	}
	sizes := map[string]uint64{"": 0, "0": 0, "5000": 5000, "7B": 7, "512MiB": 512 << 20, "64TiB": 64 << 40}
	for text, want := range sizes {
		if c, err := read(MemoryVariable, text); err != nil || c.MemoryBytes != want {
			t.Errorf("%q gave %d, %v", text, c.MemoryBytes, err)
		}
	}
	if c, err := read(WorkersVariable, "3"); err != nil || c.Workers != 3 {
		t.Errorf("got %d workers, %v", c.Workers, err)
	}
	dir := t.TempDir()
	for text, want := range map[string]string{"off": "", dir: filepath.Join(dir, "kernels")} {
		if c, err := read(CacheVariable, text); err != nil || c.Cache.Dir != want {
			t.Errorf("%q gave the cache %q, %v", text, c.Cache.Dir, err)
		}
	}
	r := rig{TB: t}
	for variable, texts := range map[string][]string{
		MemoryVariable:  {"-1", "2G", "1.5GiB", "GiB", "65TiB", "17179869184GiB", "99999999999999999999"},
		WorkersVariable: {"-1", "two", "1.5"},
		CacheVariable:   {"0", "relative/path"},
	} {
		for _, text := range texts {
			_, err := read(variable, text)
			r.refused(err, hsa.StatusInvalidArgument, variable, text)
		}
	}
}

func TestScratchAndAllocationsShareTheMemory(t *testing.T) {
	const size = 4 << 20
	r := newRig(t, device.Config{MemoryBytes: size, Workers: 1})
	agent := r.gpu.(*Agent)
	p := r.dispatch(0, "empty")
	free := agent.Available()
	p.Dispatch().PrivateSegmentSize = 1 << 10
	q := r.queue(4)
	if r.await(q.send(p)); agent.Available() != free-32<<10 {
		t.Fatalf("%d of %d bytes are free beside the scratch of an idle worker", agent.Available(), free)
	}
	r.allocate(free) // The scratch gives way.
	q.send(p)
	r.refused(<-q.failed, hsa.StatusOutOfResources, "32768 bytes of scratch", "0 of 4194304 free")
}

func TestSmallAllocationsCountWholePages(t *testing.T) {
	r := newRig(t, device.Config{MemoryBytes: 1 << 20})
	for range r.gpu.(*Agent).Available() / page {
		r.allocate(1)
	}
	_, err := r.gpu.Pools()[0].Allocate(1)
	r.refused(err, hsa.StatusOutOfResources)
}

func TestObjectsPastTheirLimitsAreRefused(t *testing.T) {
	r := newRig(t, device.Config{})
	r.queues.limit, r.signals.limit = 1, 2
	q, s := r.queue(4), r.signal(0)
	_, err := r.gpu.NewQueue(hsa.QueueConfig{Size: 4})
	r.refused(err, hsa.StatusOutOfResources, "1 queues")
	_, err = r.NewSignal(0)
	r.refused(err, hsa.StatusOutOfResources, "2 signals")
	q.Destroy()
	s.Destroy()
	r.await(r.queue(4).send(barrier(and)))
}

func TestKernelsCannotWriteTheirQueue(t *testing.T) {
	for _, rocmClient := range []bool{false, true} {
		r := newRig(t, device.Config{ROCmClient: rocmClient})
		q := r.queue(4)
		r.await(q.send(barrier(and)))
		for _, block := range q.memory {
			victim := r.queue(4)
			done := victim.send(r.dispatch(0, "store", block.Addr+48, 0)) // where each holds zero
			if rocmClient && block.entries[0].Label != "dispatch packet" {
				r.await(done)
			} else {
				r.refused(<-victim.failed, hsa.StatusMemoryFault, "forbidden store")
			}
		}
	}
}

func TestCloseEndsAnEndlessCopy(t *testing.T) {
	r := newRig(t, device.Config{})
	from, to := r.allocate(1), r.signal(1)
	endless := Copy{Dst: Box{Addr: valueOf(to)}, Src: Box{Addr: from}, Width: 1, Rows: 1 << 60, Slices: 1}
	must.OK(r, r.StartCopy(endless, nil, nil, func(error) {}))
	must.OK(r, r.Close())
}

// FuzzPacket sends any bytes as a packet, with some of its words replaced by live handles. It must complete, fail its
// queue or wait, and either way leave the runtime working.
func FuzzPacket(f *testing.F) {
	dispatch := []byte{byte(hsa.TypeDispatch), 0, 1, 0, 64, 0, 1, 0, 1, 0, 0, 0, 200, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 16}
	for kernel := range uint32(5) {
		f.Add(dispatch, 1<<28|3<<20|(8+kernel)<<16)
	}
	f.Add([]byte{byte(hsa.TypeBarrierAnd)}, uint32(0x1000_0020))
	f.Add([]byte{byte(hsa.TypeBarrierOr), 1}, uint32(0x1000_0120))
	f.Add([]byte{byte(hsa.TypeVendor), 0, byte(hsa.FormatBarrierValue)}, uint32(0x1000_0020))
	f.Fuzz(func(t *testing.T, data []byte, handles uint32) {
		r := newRig(t, device.Config{MemoryBytes: 64 << 20, ROCmClient: handles&1 != 0})
		q, done, zero, buffer := r.queue(4), r.signal(1), r.signal(0), r.allocate(page)
		live := [16]uint64{
			1: uint64(done.Handle()), uint64(zero.Handle()), r.dispatch(0, "empty", buffer, buffer).Dispatch().Kernarg,
			r.dispatch(0, "empty", q.Ring().Address(1), q.addr).Dispatch().Kernarg,
			r.dispatch(0, "empty", valueOf(q.doorbell), valueOf(done)).Dispatch().Kernarg,
			uint64(q.doorbell.Handle()), q.addr,
		}
		for i, kernel := range []string{"empty", "store", "bump", "spin", "identify"} {
			live[8+i] = r.symbol(kernel + ".kd")
		}
		copy(mem.Bytes(buffer, hsa.PacketSize), data)
		for i := range uint64(hsa.PacketSize / 8) {
			if handle := live[handles>>(4*i)&15]; i > 0 && handle != 0 {
				*mem.At[uint64](buffer + 8*i) = handle
			}
		}
		must.OK(r, q.Ring().Publish(r.ctx, mem.At[hsa.Packet](buffer)))
		_, _, _ = SyncAny(r.ctx, 20*hsa.SpinTime, WaitCondition{Signal: done}) // It need never complete.
		r.await(r.queue(4).send(r.dispatch(0, "bump")))
		if q.Destroy(); len(q.failed) > 0 {
			if err := <-q.failed; strings.Contains(err.Error(), "internal error") {
				t.Fatal(err)
			}
		}
	})
}

// BenchmarkLiveAllocations shows what an operation costs beside so many allocations, which should be about the same.
func BenchmarkLiveAllocations(b *testing.B) {
	for _, live := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(live), func(b *testing.B) {
			r := newRig(b, device.Config{MemoryBytes: maxMemory})
			rng, blocks := rand.New(rand.NewPCG(1, 1)), make([]uint64, live)
			allocate := func() {
				for i := range blocks {
					blocks[i], _ = r.gpu.Pools()[0].Allocate(256) // Free finds a failure.
				}
			}
			b.Run("allocate-all-and-free-all", func(b *testing.B) {
				bytes := testenv.AllocatedBy(func() {
					for b.Loop() {
						allocate()
						rng.Shuffle(live, func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
						for _, addr := range blocks {
							must.OK(b, r.Free(addr))
						}
					}
				})
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*live), "ns/op")
				b.ReportMetric(float64(bytes)/float64(b.N*live), "B/op")
			})
			allocate()
			b.Run("launch", func(b *testing.B) {
				q, p, done := r.queue(4), r.dispatch(0, "store", 0, 1), r.signal(0)
				for p.Completion = done.Handle(); b.Loop(); {
					*mem.At[uint64](p.Dispatch().Kernarg) = blocks[rng.IntN(min(live, 1000))*(live/1000)]
					done.Store(1)
					must.OK(r, q.Ring().Publish(b.Context(), p))
					must.Get(done.Sync(b.Context(), hsa.Equal, 0))
				}
			})
			b.Run("copy-from-the-host", func(b *testing.B) {
				host := must.Get(mem.Map(256))
				for b.Loop() {
					must.OK(r, r.Copy(LinearCopy(blocks[0], mem.AddressOf(host), 256)))
				}
				must.OK(r, mem.Unmap(host))
			})
		})
	}
}
