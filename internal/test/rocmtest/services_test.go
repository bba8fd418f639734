//go:build linux && amd64

package rocmtest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

// TestServicesUnderLoad is not parallel, since it redirects the standard streams.
func TestServicesUnderLoad(t *testing.T) {
	build := func(t *testing.T, compiler, target string, flags ...string) []byte {
		flags = slices.Concat(cxxFlags, flags, []string{"--cuda-device-only", "-c", "--offload-arch=" + target})
		return must.ReadFile(t, compile(t, testenv.Tool(t, compiler), "testdata/services.hip", flags...))
	}
	t.Run("ROCm 5.2", func(t *testing.T) { testServices(t, "soft:gfx1030", build(t, "hipcc", "gfx1030")) })
	t.Run("beside gen's printf", func(t *testing.T) {
		const source = `extern "C" __global__ void say(int n) { printf("gen %d\n", n); }`
		stdout, want := testenv.Capture(t, &os.Stdout), ""
		hip := testrig.New(t, testrig.Open(t, "soft:gfx1030"), build(t, "hipcc", "gfx1030"))
		gen := testrig.New(t, hip.Device, testrig.Compile(t, "say.cu", source, testrig.Options(t, "gfx1030")))
		for n := range int32(20) {
			gen.Launch(hip.Queue, "say", doorbell.Cover(1, 1), n)
			hip.Launch(hip.Queue, "count", doorbell.Cover(1, 1), int32(1))
			want += fmt.Sprintf("gen %d\n0 0, in a format that takes more than one part of a message\n", n)
		}
		if hip.Finish(nil); stdout() != want {
			t.Error("the output is not in the order of the launches")
		}
	})
	t.Run("ROCm 6.4", func(t *testing.T) {
		testServices(t, "soft:gfx942", build(t, "clang++-22", "gfx942", clang22Flags(t, 64)...))
	})
	t.Run("buffered", func(t *testing.T) {
		code := build(t, "clang++-22", "gfx1201", append(clang22Flags(t, 32), "-mprintf-kind=buffered")...)
		testPrintf(testrig.New(t, testrig.Open(t, "soft:gfx1201"), code))
	})
}

func testServices(t *testing.T, device string, code []byte) {
	t.Run("printf", func(t *testing.T) { testPrintf(testrig.New(t, testrig.Open(t, device), code)) })
	t.Run("malloc", func(t *testing.T) { testMalloc(testrig.New(t, testrig.Open(t, device), code)) })
	t.Run("faults", func(t *testing.T) { testServiceFaults(testrig.New(t, testrig.Open(t, device), code)) })
	t.Run("checked", func(t *testing.T) {
		stderr := testenv.Capture(t, &os.Stderr)
		r := testrig.New(t, testrig.Open(t, device, doorbell.WithCheck("all"), doorbell.WithSuppress("leak")), code)
		testPrintf(r)
		testMalloc(r)
		if err := r.Device.Close(); err != nil {
			t.Error(err)
		}
		if reports := stderr(); reports != "" {
			t.Error(reports)
		}
	})
	t.Run("Close frees the heap", func(t *testing.T) {
		const size = 40 << 20
		d := testrig.Open(t, device, doorbell.WithMemoryLimit(64<<20))
		for range 3 {
			r := testrig.New(t, d, code)
			blocks := testrig.Pinned(r, uint64(0), 1)
			r.RunKernel("take", doorbell.Cover(1, 1), uint64(size+1), blocks)
			r.RunKernel("take", doorbell.Cover(1, 1), uint64(size+1), blocks.Slice(1, 2))
			if got := blocks.Host(); got[0] == 0 || got[1] != 0 {
				t.Fatalf("malloc gave %#x, want one block and then null", got)
			}
			must.OK(t, errors.Join(r.Program.Close(), r.Queue.Close(), d.Sync(t.Context())))
		}
	})
}

func testPrintf(r testrig.Rig) {
	stdout, length := testenv.Capture(r, &os.Stdout), testrig.Pinned(r, int32(0))
	text, want := testrig.Pinned(r, []byte("hello\x00")...), ""
	for n := range int32(20) {
		r.Launch(r.Queue, "mixed", doorbell.Cover(1, 1), text, n, length)
		want += fmt.Sprintf("%d  2.50|hello  |abc|1099511627776 z %4d (nil) %%\n", -n, n)
	}
	r.Finish(nil)
	if got := stdout(); got != want || length.Host()[0] < 0 {
		r.Errorf("got %q and result %d, want %q", got, length.Host()[0], want)
	}

	// It has more waves than the queue's first buffer has packets.
	const threads, calls = 2000, 2
	r.RunKernel("count", doorbell.Cover(threads, 100), int32(calls))
	var seen [threads]int
	for line := range strings.Lines(stdout()) {
		var thread, call int
		_, err := fmt.Sscanf(line, "%d %d, in a format that takes more than one part of a message\n", &thread, &call)
		if err != nil || call != seen[thread] {
			r.Fatalf("%q is damaged or out of order", line)
		}
		seen[thread]++
	}
	for thread, n := range seen {
		if want := map[bool]int{true: calls}[thread%3 != 1]; n != want {
			r.Fatalf("thread %d printed %d lines, want %d", thread, n, want)
		}
	}
}

func testMalloc(r testrig.Rig) {
	const threads = 256
	grid, wrong := doorbell.Cover(threads, 128), testrig.Pinned(r, int32(0))
	blocks := must.Get(doorbell.Alloc[uint64](r.Device, threads))
	for _, words := range []int32{3, 1000} { // from slabs, and from the host
		r.Launch(r.Queue, "allocate", grid, blocks, words)
		r.RunKernel("release", grid, blocks, words, wrong)
	}
	other := must.Get(r.Device.NewQueue()) // Nothing orders the two, which use the same slabs.
	r.Launch(other, "churn", grid, int32(8), wrong)
	r.RunKernel("churn", grid, int32(8), wrong)
	must.OK(r, other.Sync(r.Context()))
	if n := wrong.Host()[0]; n != 0 {
		r.Errorf("%d words were overwritten", n)
	}
}

func testServiceFaults(r testrig.Rig) {
	fails := func(kernel string, threads int, arg any, message string) {
		q := must.Get(r.Device.NewQueue())
		defer q.Close()
		r.Launch(q, kernel, doorbell.Cover(threads, threads), arg)
		if err := q.Sync(r.Context()); !errors.Is(err, doorbell.ErrFault) || !strings.Contains(err.Error(), message) {
			r.Errorf("%s: got %v, want a fault with %q", kernel, err, message)
		}
	}
	const assertion = "Device-side assertion `thread() < limit' failed"
	stderr := testenv.Capture(r, &os.Stderr)
	fails("check", 200, int32(199), assertion)
	if got := stderr(); strings.Count(got, assertion) != 1 {
		r.Errorf("standard error has %q", got)
	}

	block := testrig.Pinned(r, uint64(0))
	r.RunKernel("take", doorbell.Cover(1, 1), uint64(10000), block)
	r.RunKernel("give", doorbell.Cover(1, 1), block)
	fails("give", 1, block, "freed before")
	r.RunKernel("check", doorbell.Cover(200, 200), int32(200))
}
