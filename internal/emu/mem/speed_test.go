package mem

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// BenchmarkTable shows what an operation costs beside so many regions, which should be about the same.
func BenchmarkTable(b *testing.B) {
	for _, live := range []int{10_000, 100_000, 1_000_000} {
		var table Table
		rng, entries := rand.New(rand.NewPCG(1, 1)), make([]*Entry, live)
		for i := range entries {
			entries[i] = table.Add(Region{Base: uint64(i) << 16, Size: 256})
		}
		b.Run(fmt.Sprint(live, "/remove-and-add"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				e := &entries[rng.IntN(live)]
				table.Remove(*e)
				*e = table.Add((*e).Region)
			}
		})
		b.Run(fmt.Sprint(live, "/find"), func(b *testing.B) {
			for b.Loop() {
				if _, ok := table.Find(uint64(rng.IntN(live))<<16, 4); !ok {
					b.Fatal("a region is lost")
				}
			}
		})
	}
}
