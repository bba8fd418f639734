package cpu_test

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/test/must"
)

//go:generate go run github.com/doorbell/doorbell/cmd/doorbell gen --bundle-only --target gfx90a,gfx942,gfx1030,gfx1100,gfx1201 testdata/litmus.cu
//go:embed testdata/litmus.bundle
var litmusImage []byte

// The words of a litmus kernel's Tally.
const tallyDone, tallyWrong, tallyWords = 1, 2, 3

// litmus is a rig whose kernels race two groups against each other.
type litmus struct {
	rig
	rounds uint32
}

func onEachTargetAndEngine(t *testing.T, test func(l litmus)) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2)))
	for _, target := range []string{"gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"} {
		for _, engine := range cpu.Engines() {
			t.Run(target+"/"+engine, func(t *testing.T) {
				l := litmus{newRig(t, "soft:"+target, engine, litmusImage), 20_000}
				if engine == "interp" || testing.Short() {
					l.rounds /= 20
				}
				test(l)
			})
		}
	}
}

// holds reports whether the reader never saw what the memory model forbids.
func (l litmus) holds(kernel string, args ...any) bool {
	l.Helper()
	return must.Get(l.run(kernel, 2, 32, tallyWords, append([]any{l.rounds}, args...)...))[tallyWrong] == 0
}

func needIndivisiblePairs(t *testing.T) {
	t.Helper()
	features, _ := os.ReadFile("/proc/cpuinfo")
	if runtime.GOARCH == "arm64" && runtime.GOOS == "linux" && !bytes.Contains(features, []byte("uscat")) {
		t.Skip("before Armv8.4, a processor may tear an access of 16 bytes")
	}
}

func TestAlignedAccessesDoNotTear(t *testing.T) {
	needIndivisiblePairs(t)
	onEachTargetAndEngine(t, func(l litmus) {
		for _, way := range []string{"Global", "Flat", "Buffer"} {
			for words := 2; words <= 4; words++ {
				kernel := fmt.Sprintf("tear<%s, %d>", way, words)
				for pattern, name := range []string{"contiguous", "masked", "uniform", "strided", "scattered"} {
					if !l.holds(kernel, l.zeros(1024), int32(pattern)) {
						l.Errorf("%s tears when it is %s", kernel, name)
					}
				}
				if words == 3 && !l.holds(kernel, l.zeros(1024).Slice(1, 1024), int32(0)) {
					l.Errorf("%s tears when only some lanes are aligned", kernel)
				}
			}
		}
		if !l.holds("tear_across", l.zeros(1024), l.zeros(1024)) {
			l.Error("accesses tear when the lanes are in different allocations")
		}
		if !l.holds("neighbours", l.zeros(1024)) {
			l.Error("a store of 12 bytes undoes stores to the word after them")
		}
	})
}

func TestHostSeesNoTornStore(t *testing.T) {
	needIndivisiblePairs(t)
	onEachTargetAndEngine(t, func(l litmus) {
		const scattered, writerOnly = int32(4), 1
		tally, records := l.zeros(tallyWords), l.zeros(1024)
		l.launch("tear<Global, 4>", writerOnly, 32, tally, l.rounds, records, scattered)
		var seen [4]uint32
		for seen[0] < l.rounds {
			mem.Move16(mem.At[[16]byte](mem.AddressOf(seen[:])), mem.At[[16]byte](records.Addr()))
			if seen[0] != seen[3] {
				l.Errorf("the host read %v", seen)
				break
			}
		}
		atomic.StoreUint32(&tally.Host()[tallyDone], 1)
		must.OK(l, l.queue.Sync(l.Context()))
	})
}

func TestAccessesKeepTheirOrder(t *testing.T) {
	onEachTargetAndEngine(t, func(l litmus) {
		for _, kernel := range []string{"one_read", "loads_in_order", "message_passing"} {
			if !l.holds(kernel, l.zeros(128)) {
				l.Errorf("%s saw what the memory model forbids", kernel)
			}
		}
	})
}

func TestLoadsDoNotPassSequentiallyConsistentStores(t *testing.T) {
	onEachTargetAndEngine(t, func(l litmus) {
		for _, fence := range []bool{false, true} {
			n := l.rounds
			seen := l.zeros(2 * int(n))
			must.Get(l.run("store_buffering", 2, 1, tallyWords, n, l.zeros(64), seen, fence))
			first, second := seen.Host()[:n], seen.Host()[n:]
			for i, theirs := range first { // Round i+1 of the first group missed round theirs+1 of the second.
				if theirs < n && int(second[theirs]) <= i {
					l.Fatalf("fence %v: rounds %d and %d both missed the other's store", fence, i+1, theirs+1)
				}
			}
		}
	})
}
