//go:build linux

package rocr

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/driver/dylib"
	"github.com/doorbell/doorbell/internal/driver/rocr"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/test/must"
)

// These tests stand between the package and the library, and hold it to rules that only AMD's library has.

type arguments = [8]uintptr

// interpose puts f in the place of a function for the rest of a test.
func (r *rig) interpose(fn *dylib.Function, f func(args arguments, library func() uintptr) uintptr) {
	original := *fn
	callback := dylib.Callback(func(a, b, c, d, e, g, h, i uintptr) uintptr {
		args := arguments{a, b, c, d, e, g, h, i}
		return f(args, func() uintptr { return original.Call(args[:]...) })
	})
	var table dylib.Table
	replacement := table.Declare(original.Symbol)
	must.OK(r, table.Bind(func(string) (uintptr, error) { return callback(), nil }))
	*fn = *replacement
	r.Cleanup(func() { *fn = original })
}

func TestRuntimeCreatesOneQueueAtATime(t *testing.T) {
	rigs := []*rig{newRig(t), newRig(t)}
	var inside atomic.Int32
	rigs[0].interpose(rocr.QueueCreate, func(_ arguments, library func() uintptr) uintptr {
		if inside.Add(1) > 1 {
			t.Error("two calls overlap")
		}
		defer inside.Add(-1)
		time.Sleep(time.Millisecond)
		return library()
	})
	var wg sync.WaitGroup
	for i := range 6 {
		wg.Go(func() { must.Get(rigs[i%2].gpu.NewQueue(hsa.QueueConfig{Size: 64})) })
	}
	wg.Wait()
}

// When memory runs out, ROCr visits every queue that it has ever made, and waits for its read index.
func TestRuntimeLeavesDestroyedQueuesFitForAVisit(t *testing.T) {
	r := newRig(t)
	q := must.Get(r.gpu.NewQueue(hsa.QueueConfig{Size: 64}))
	var p hsa.Packet
	*p.Barrier() = hsa.BarrierPacket{
		Header: hsa.TypeBarrierAnd.With(hsa.Barrier), Dependencies: [5]hsa.SignalHandle{r.signal(1).Handle()},
	}
	for range 3 {
		must.OK(r, q.Ring().Publish(r.ctx, &p))
	}
	q.Destroy()
	abi := q.Ring().ABI()
	if err := invoke(rocr.EnableProfiling, uintptr(abi.Address()), 0); err != nil {
		t.Fatalf("the queue was freed: %v", err)
	}
	if read := abi.ReadIndex.Load(); read != 3 {
		t.Errorf("the read index is %d", read)
	}
}

func TestRuntimeCopiesHostMemoryByDMA(t *testing.T) {
	const size = 1 << 20 // ROCr gives smaller copies to a DMA engine anyway
	r := newRig(t)
	slice := make([]byte, 2*size)
	locked := must.Get(r.rt.Lock(mem.AddressOf(slice), 2*size, r.gpu))
	defer func() { must.OK(r, r.rt.Unlock(mem.AddressOf(slice))) }()
	device := must.Get(r.gpu.Pools()[0].Allocate(2 * size))
	host := mem.AddressOf(r.hostMemory(size))

	r.interpose(rocr.PointerGetInfo, func(args arguments, library func() uintptr) uintptr {
		if uint64(args[0])-locked < 2*size {
			return 0 // as for memory that the driver has locked through SVM
		}
		return library()
	})
	var engine atomic.Value
	r.interpose(rocr.AsyncCopy, func(args arguments, library func() uintptr) uintptr {
		gpu := r.gpu.(*agent).handle
		engine.Store(map[[2]bool]string{
			{true, true}: "blit kernel", {true, false}: "DMA in", {false, true}: "DMA out", {false, false}: "CPU thread",
		}[[2]bool{args[1] == gpu, args[3] == gpu}])
		return library()
	})

	m := r.copyQueue()
	defer m.Destroy()
	for _, c := range []struct {
		name     string
		dst, src uint64
		want     string
	}{
		{"from a slice", device, locked + 1, "DMA in"},
		{"to a slice", locked + 1, device, "DMA out"},
		{"from host memory", device, host, "DMA in"},
		{"to host memory", host, device, "DMA out"},
		{"within the host", host, locked, "DMA out"},
		{"within the card", device + size, device, "blit kernel"},
	} {
		done := r.signal(1)
		must.OK(r, m.Start(hsa.Transfer{Dst: c.dst, Src: c.src, Size: size, Completion: done}))
		if r.sync(done); engine.Load() != c.want {
			t.Errorf("a copy %s goes by %s, want %s", c.name, engine.Load(), c.want)
		}
	}
}
