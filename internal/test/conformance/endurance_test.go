package conformance

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

var launches = flag.Int("launches", 0, "how many launches TestMemoryStaysFlat makes, such as 10000000")

// footprint is the memory that a process uses, in bytes.
type footprint struct{ heap, resident int64 }

func measureFootprint(r *rig) footprint {
	debug.FreeOSMemory()
	heap := testenv.LiveHeap()
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		r.Skip(err)
	}
	var size, pages int64
	must.OK(r, errorOf(fmt.Sscan(string(statm), &size, &pages)))
	return footprint{heap, pages * int64(os.Getpagesize())}
}

// The queue is never idle: each stretch of launches ends in a kernel that waits until the next stretch is queued.
func TestMemoryStaysFlat(t *testing.T) {
	if *launches == 0 {
		t.Skip("slow; ask for it with -launches=10000000")
	}
	onEach(t, func(r *rig) {
		const stretch = 1000
		r.ctx = r.Context()
		k, sum, want := r.kernel("step"), upload(r, uint64(0)), uint64(0)
		gates, started := pinned(r, make([]uint32, 16)...), r.signal(0)
		gate := func(n int) *uint32 { return &gates.Host()[n%gates.Len()] }

		var early footprint
		began, stretches := time.Now(), *launches/stretch
		for n := 1; n <= stretches; n++ {
			for i := range uint32(stretch) {
				must.OK(r, r.q.Launch(r.ctx, k, one, sum, i))
				want = step(want, i)
			}
			r.record(r.q)
			atomic.StoreUint32(gate(n), 1)
			r.run(r.q, "await_words", gates.Slice(n%gates.Len(), gates.Len()), started)
			atomic.StoreUint32(gate(n-1), 0)
			if n == stretches/10 {
				early = measureFootprint(r)
			}
		}
		took, late := time.Since(began), measureFootprint(r)
		r.pending(r.record(r.q))
		atomic.StoreUint32(gate(stretches), 0)
		holds(r, sum, want)

		r.Logf("%v a launch; after a tenth: %+v; at the end: %+v", took/time.Duration(*launches), early, late)
		// A leak of one byte a launch would be 9 MB in ten million.
		if late.heap > early.heap+1<<20 || late.resident > early.resident+4<<20 {
			r.Error("memory use grew")
		}
	})
}
