package mem

import (
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"
)

func TestTableMatchesAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table Table
		var list []*Entry
		address, size := rapid.Uint64Range(0, 300), rapid.Uint64Range(1, 40)
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				list = append(list, table.Add(Region{Base: address.Draw(t, "base"), Size: size.Draw(t, "size")}))
			},
			"remove": func(t *rapid.T) {
				if len(list) == 0 {
					t.Skip("nothing to remove")
				}
				i := rapid.IntRange(0, len(list)-1).Draw(t, "entry")
				table.Remove(list[i])
				list = slices.Delete(list, i, i+1)
			},
			"": func(t *rapid.T) {
				at, n := address.Draw(t, "address"), size.Draw(t, "bytes")
				want := slices.ContainsFunc(list, func(e *Entry) bool { return e.Base <= at && at+n <= e.End() })
				if region, got := table.Find(at, n); got != want || got && !region.Holds(at, n) {
					t.Fatalf("Find(%d, %d) = %v, %v; want %v", at, n, region, got, want)
				}
				nearest, found := table.Nearest(at)
				closer := slices.ContainsFunc(list, func(e *Entry) bool { return e.distance(at) < nearest.distance(at) })
				if found != (len(list) > 0) || closer {
					t.Fatalf("Nearest(%d) = %v, %v", at, nearest, found)
				}
			},
		})
	})
}

func TestAnAccessThatWrapsAroundIsInNoRegion(t *testing.T) {
	var table Table
	table.Add(Region{Base: 0, Size: 64})
	table.Add(Region{Base: 1 << 40, Size: 64})
	if region, ok := table.Find(^uint64(0)-3, 8); ok {
		t.Errorf("found %v", region)
	}
}

func TestRemoveWaitsForHolders(t *testing.T) {
	var table Table
	entry := table.Add(Region{Base: 4096, Size: 64})
	epoch := table.Hold()
	var released atomic.Bool
	early := make(chan bool)
	go func() {
		table.Remove(entry)
		early <- !released.Load()
	}()
	for _, there := table.Find(4096, 1); there; _, there = table.Find(4096, 1) {
		runtime.Gosched()
	}
	released.Store(true)
	table.Release()
	if <-early {
		t.Error("Remove returned during a hold")
	}
	defer table.Release()
	if table.Hold() == epoch {
		t.Error("the epoch did not change")
	}
}
