package race_test

import (
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/doorbelltest"
	"github.com/doorbell/doorbell/internal/check/race"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

// run launches a kernel of races.cu with all checks on. Its first arguments are so many buffers of zeros.
func run(t *testing.T, name string, buffers, words int, args ...any) {
	t.Setenv("DOORBELL_DEVICE", "soft")
	device := doorbelltest.Open(t, doorbell.WithCheck("-leak"))
	r := testrig.New(t, device, must.ReadFile(t, "../../test/checktest/testdata/races.bundle"))
	for range buffers {
		b := must.Get(doorbell.Alloc[int32](device, words))
		must.OK(t, b.Fill(t.Context(), r.Queue, 0))
		args = append([]any{b}, args...)
	}
	r.RunKernel(name, doorbell.Cover(8*256, 256), args...)
}

func TestShadowMemoryIsBounded(t *testing.T) {
	const pages, cellBytes = 8 * 256, 6 * 4096
	race.LimitShadow(t, 64)
	run(t, "produce", 1, pages*1024, int32(0), int32(1024), int32(7)) // a word in each page
	// The last shadow memory's pages are in a pool now, which outlasts one collection.
	if heap := testenv.LiveHeap(); heap > pages*cellBytes/2 {
		t.Errorf("the heap holds %d bytes", heap)
	}
}

func TestRestartedShadowGivesNoFalsePositive(t *testing.T) {
	race.LimitShadow(t, 1)
	for _, name := range []string{
		"handOverFixed", "lastGroupSumsFixed", "acrossWavesFixed", "lookBack", "spinLock", "gridBarrier", "flagInShared",
	} {
		t.Run(name, func(t *testing.T) { run(t, name, 4, 4096) })
	}
}
