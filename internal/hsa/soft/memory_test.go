package soft

import (
	"bytes"
	"math"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestPoolRunsOutAndRecovers(t *testing.T) {
	const size = 64 << 30 // never touched, so never committed
	r := newRig(t, device.Config{MemoryBytes: size})
	pools := r.gpu.Pools()
	first := r.allocate(size / 2)
	_, err := pools[1].Allocate(size / 2) // the test kernels took some
	r.refused(err, hsa.StatusOutOfResources, "34359738368", "68719476736")
	_, err = pools[0].Allocate(math.MaxUint64)
	r.refused(err, hsa.StatusOutOfResources)
	_, err = pools[0].Allocate(0)
	r.refused(err, hsa.StatusInvalidArgument)
	must.OK(r, r.Free(first))
	r.allocate(size / 2)
}

func TestPointerInfoAndLocks(t *testing.T) {
	r := newRig(t, device.Config{})
	addr := r.allocate(100)
	must.OK(r, r.AllowAccess(addr, r.Agents()...))
	info, _ := r.PointerInfo(addr + 99)
	if info.Base != addr || info.Size != 100 || info.Pool.Owner() != r.gpu || len(info.Access) != 2 {
		t.Errorf("got %+v for 100 bytes at %#x", info, addr)
	}

	host := must.Get(mem.Map(page))
	defer func() { must.OK(r, mem.Unmap(host)) }()
	addr = mem.AddressOf(host) + 3
	for _, size := range []uint64{10, 50} {
		must.Get(r.Lock(addr, size))
	}
	for _, want := range []bool{true, true, false} {
		if info, ok := r.PointerInfo(addr + 9); ok != want || info.Pool != nil {
			t.Fatalf("got %+v, %v, want %v", info, ok, want)
		}
		if err := r.Unlock(addr); (err == nil) != want {
			t.Fatalf("Unlock gave %v", err)
		}
	}
}

func (r *rig) copyQueue() (hsa.CopyQueue, chan error) {
	r.Helper()
	failed := make(chan error, 1)
	m := must.Get(r.gpu.NewCopyQueue(func(err error) { failed <- err }))
	return m, failed
}

func TestTransfersKeepOrderAndWaitForDependencies(t *testing.T) {
	const size = 2*transferStep + 1001
	r := newRig(t, device.Config{})
	m, _ := r.copyQueue()
	a, b := r.allocate(size+2), r.allocate(size+2)
	first, second, done := r.signal(1), r.signal(1), r.signal(2)
	pattern := []byte("seven b")
	must.OK(r, m.Start(hsa.Transfer{
		Dst: a + 1, Size: size, Pattern: pattern, After: []hsa.Signal{first, second}, Completion: done,
	}))
	must.OK(r, m.Start(hsa.Transfer{Dst: b, Src: a, Size: size + 2, Completion: done}))
	want := append(append([]byte{0}, bytes.Repeat(pattern, size/7+1)[:size]...), 0)
	clear(pattern)

	// Another copy queue is not held up.
	other, _ := r.copyQueue()
	must.OK(r, other.Start(hsa.Transfer{Dst: r.allocate(1), Src: a, Size: 1, Completion: second}))
	r.await(second)
	if r.stillPending(done); done.Load() != 2 {
		t.Fatal("a transfer ran before its dependency")
	}
	first.Store(0)
	r.await(done)
	if !bytes.Equal(mem.Bytes(b, size+2), want) {
		t.Error("the copy of the fill is wrong")
	}
}

func TestTransferOutsideMemory(t *testing.T) {
	r := newRig(t, device.Config{})
	m, failed := r.copyQueue()
	small, large := r.allocate(10), r.allocate(2<<20)
	gate, done := r.signal(1), r.signal(1)
	r.refused(m.Start(hsa.Transfer{Dst: large, Src: small, Size: 11, Completion: done}),
		hsa.StatusInvalidArgument, "11 bytes from", "device buffer of 10 bytes")
	r.refused(m.Start(hsa.Transfer{Dst: large, Src: small, Size: 10}), hsa.StatusInvalidSignal)

	must.OK(r, m.Start(hsa.Transfer{Dst: large, Src: small, Size: 10, After: []hsa.Signal{gate}, Completion: done}))
	must.OK(r, r.Free(large))
	gate.Store(0)
	r.refused(<-failed, hsa.StatusMemoryFault, "10 bytes to")
}

func TestAliasOfLockedMemory(t *testing.T) {
	r := newRig(t, device.Config{AliasLocks: true})
	host := must.Get(mem.Map(64))
	t.Cleanup(func() { must.OK(r, mem.Unmap(host)) })
	addr := mem.AddressOf(host)
	alias := must.Get(r.Lock(addr, 64))
	info, ok := r.PointerInfo(alias + 5)
	if alias == addr || !ok || info.Base != addr || info.Base+info.Shift != alias {
		t.Fatalf("%#x has the alias %#x, which is described as %+v", addr, alias, info)
	}
	must.OK(r, r.Fill(alias, 8, 0x04030201))
	must.OK(r, r.Copy(LinearCopy(alias+32, alias+2, 4)))
	if got := host[32:36]; !bytes.Equal(got, []byte{3, 4, 1, 2}) {
		t.Errorf("copied %v", got)
	}
	must.OK(r, r.Unlock(addr))
	if region, ok := r.table.Find(alias, 1); ok {
		t.Errorf("the %v is left", region)
	}
}
