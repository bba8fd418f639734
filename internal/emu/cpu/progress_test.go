package cpu_test

import (
	_ "embed"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

//go:generate go run github.com/doorbell/doorbell/cmd/doorbell gen --bundle-only --target gfx1030 testdata/progress.cu
//go:embed testdata/progress.bundle
var progressImage []byte

type rig struct {
	testing.TB
	device  *doorbell.Device
	program *doorbell.Program
	queue   *doorbell.Queue
}

func newRig(tb testing.TB, name, engine string, image []byte) rig {
	tb.Helper()
	d := testrig.Open(tb, name, doorbell.WithEngine(engine))
	return rig{tb, d, must.Get(d.Load(tb.Context(), image)), must.Get(d.NewQueue())}
}

func (r rig) zeros(words int) *doorbell.Buffer[uint32] {
	buffer := must.Get(doorbell.AllocHost[uint32](r.device, words))
	clear(buffer.Host())
	return buffer
}

// onEachEngine runs a test with one core and with several.
func onEachEngine(t *testing.T, test func(r rig)) {
	t.Helper()
	for _, engine := range cpu.Engines() {
		for _, cores := range []int{1, 3} {
			t.Run(fmt.Sprint(engine, "/", cores), func(t *testing.T) {
				defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
				test(newRig(t, "soft", engine, progressImage))
			})
		}
	}
}

func (r rig) launch(kernel string, groups, size int, args ...any) {
	r.Helper()
	k := must.Get(r.program.Kernel(kernel))
	must.OK(r, r.queue.Launch(r.Context(), k, doorbell.Cover(groups*size, size), args...))
}

// run passes a kernel that many zeroed words, and returns them once it has finished.
func (r rig) run(kernel string, groups, size, words int, more ...any) ([]uint32, error) {
	r.Helper()
	buffer := r.zeros(words)
	r.launch(kernel, groups, size, append([]any{buffer}, more...)...)
	return buffer.Host(), r.queue.Sync(r.Context())
}

// expect runs a kernel on zeroed words, and checks what it leaves in them.
func (r rig) expect(kernel string, groups, size int, want []uint32) {
	r.Helper()
	if got := must.Get(r.run(kernel, groups, size, len(want))); !slices.Equal(got, want) {
		r.Errorf("got %v, want %v", got, want)
	}
}

func TestWavesThatWaitForLaterWaves(t *testing.T) {
	onEachEngine(t, func(r rig) { r.expect("wait_for_waves", 1, 5*32, []uint32{105, 4, 3, 2, 1, 0}) })
}

func TestWavesReadABroadcastBeforeItIsOverwritten(t *testing.T) {
	const size, rounds = 4 * 32, 5000
	onEachEngine(t, func(r rig) {
		want := slices.Repeat([]uint32{rounds * (rounds + 1) / 2}, size)
		got := must.Get(r.run("overwrite_broadcast", 1, size, size, r.zeros(2), uint32(rounds)))
		if !slices.Equal(got, want) {
			r.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestGroupsThatWaitForAllGroups(t *testing.T) {
	const groups, size = 200, 64
	onEachEngine(t, func(r rig) { r.expect("wait_for_groups", groups, size, []uint32{groups, groups * size}) })
}

func TestGroupsThatWaitForTheirPredecessors(t *testing.T) {
	onEachEngine(t, func(r rig) {
		const groups = 5000
		for _, kernel := range []string{"look_back", "look_back_by_ticket"} {
			if got := must.Get(r.run(kernel, groups, 1, groups+1)); int(got[groups-1]) != groups {
				r.Errorf("%s: the last sum is %d, want %d", kernel, got[groups-1], groups)
			}
		}
	})
}

// BenchmarkGroupsThatWait is for a run with more workers than cores, as by taskset -c 0 and -cpu 1,3,16.
func BenchmarkGroupsThatWait(b *testing.B) {
	for _, work := range []struct {
		kernel string
		groups int
		args   []any
	}{{"look_back", 5000, nil}, {"look_back_by_ticket", 5000, nil}, {"meet", 3, []any{uint32(1000)}}} {
		b.Run(work.kernel, func(b *testing.B) {
			r := newRig(b, "soft", cpu.Engines()[0], progressImage)
			words := r.zeros(work.groups + 1)
			for b.Loop() {
				clear(words.Host())
				r.launch(work.kernel, work.groups, 1, append([]any{words}, work.args...)...)
				must.OK(b, r.queue.Sync(b.Context()))
			}
		})
	}
}

func TestGlobalWaveSync(t *testing.T) {
	onEachEngine(t, func(r rig) {
		const groups = 12
		must.Get(r.run("prepare_wave_sync", 1, 1, 1, uint32(groups)))
		r.expect("wave_sync", groups, 1, []uint32{groups, groups, groups, 0})
	})
}

// A collection stops every goroutine, so it hangs if generated code does not return to Go.
func TestCollectingAndFreeingBesideAnEndlessKernel(t *testing.T) {
	onEachEngine(t, func(r rig) {
		for _, calling := range []bool{false, true} {
			signal := must.Get(r.device.NewSignal(0))
			r.launch("spin", 1, 1, signal, calling)
			must.OK(r, signal.Sync(r.Context(), doorbell.Equal, 1))
			runtime.GC()
			must.OK(r, must.Get(doorbell.Alloc[byte](r.device, 8<<20)).Close())
			signal.Store(2)
			must.OK(r, r.queue.Sync(r.Context()))
		}
	})
}

func TestWordThatABufferEndsIn(t *testing.T) {
	onEachEngine(t, func(r rig) {
		buffer := must.Get(doorbell.AllocHost[byte](r.device, 7))
		clear(buffer.Host())
		r.launch("narrow_atomics", 1, 5, buffer)
		want := []byte{0, 0, 0, 0, 15, 0, 31}
		if err := r.queue.Sync(r.Context()); err != nil || !slices.Equal(buffer.Host(), want) {
			r.Errorf("got %v, %v; want %v", buffer.Host(), err, want)
		}
		for _, kernel := range []string{"wide_atomic", "wide_load"} {
			r.queue = must.Get(r.device.NewQueue())
			r.launch(kernel, 1, 1, buffer)
			must.Fail(r, r.queue.Sync(r.Context()), doorbell.ErrFault)
		}
	})
}

func TestFaultsOutsideGlobalMemoryAreNamed(t *testing.T) {
	for kernel, want := range map[string]string{
		"overrun_shared":  "store of 4 bytes at shared-memory offset 0xfa0, where the group has 32 bytes",
		"overrun_private": "store of 4 bytes at scratch offset 0xfa0",
		"call_nowhere":    "there is no code at 0x",
	} {
		onEachEngine(t, func(r rig) {
			_, err := r.run(kernel, 1, 1, 1, uint32(1000))
			must.Fail(r, err, doorbell.ErrFault, want, kernel)
		})
	}
}
