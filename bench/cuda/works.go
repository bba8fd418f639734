//go:build linux

package main

import (
	"fmt"
	"iter"
)

// work is a row of the table: something that each side does count times.
type work struct {
	name, title string
	count       uint32
	words       uint64  // of 8 bytes, that it copies; for "long", the cycles that its kernel lasts
	goal        float64 // the least ratio of Doorbell's rate to that of CUDA C++ that is aimed for
	graph       bool    // a graph can do it
	bandwidth   bool    // it is shown in GB/s

	doorbell func(*doorbellSide, *work, uint64) uint64
	want     func(w *work, seed uint64) uint64
}

const (
	large = 256 << 20 / 8
	huge  = 1 << 30 / 8
)

var works = []*work{
	{
		name: "burst", title: "50,000 dependent small launches, all changing", count: 50_000, goal: 2, graph: true,
		doorbell: (*doorbellSide).burst, want: wantBurst,
	},
	{
		name: "round-trip", title: "One launch, then Sync", count: 5000, goal: 1 / 1.15, graph: true,
		doorbell: (*doorbellSide).roundTrip, want: wantSteps(7 + 1),
	},
	{
		name: "long", title: "A kernel of 2 million cycles, then Sync", count: 30, words: 2e6, goal: 0.95, graph: true,
		doorbell: (*doorbellSide).long, want: wantSteps(1),
	},
	copying("pinned-up", "from pinned memory", large, 0.95, (*doorbellSide).pinnedUp),
	copying("pinned-down", "into pinned memory", large, 0.95, (*doorbellSide).pinnedDown),
	copying("slice-up", "from a Go slice", large, 4, (*doorbellSide).sliceUp),
	copying("slice-down", "into a Go slice", large, 2, (*doorbellSide).sliceDown),
	copying("huge-up", "from a Go slice", huge, 4, (*doorbellSide).sliceUp),
	copying("huge-down", "into a Go slice", huge, 2, (*doorbellSide).sliceDown),
	{
		name: "exchange", title: "4 KiB Write, launch, 4 KiB Read", count: 3000, words: 512, goal: 1 / 1.2, graph: true,
		doorbell: (*doorbellSide).exchange,
		want:     func(w *work, seed uint64) uint64 { return wantCopy(w, seed) + uint64(w.count)*w.words*w.words },
	},
	{
		name: "query", title: "Query of a finished event", count: 50_000, goal: 20,
		doorbell: (*doorbellSide).query, want: func(w *work, _ uint64) uint64 { return uint64(w.count) },
	},
}

func copying(name, title string, words uint64, goal float64, do func(*doorbellSide, *work, uint64) uint64) *work {
	return &work{
		name: name, title: fmt.Sprintf("%d MiB %s", 8*words>>20, title), count: uint32(max(1, 2*large/words)),
		words: words, goal: goal, bandwidth: true, doorbell: do, want: wantCopy,
	}
}

// smallLaunch is one launch of a burst.
type smallLaunch struct{ i, x, kernel, groups, size uint32 }

func smallLaunches(count uint32) iter.Seq[smallLaunch] {
	return func(yield func(smallLaunch) bool) {
		for i, x := uint32(0), uint32(1); i < count; i++ {
			x = x*1664525 + 1013904223
			if !yield(smallLaunch{i, x, x >> 24 % 3, 1 + x>>16%8, 32 * (1 + x>>20%4)}) {
				return
			}
		}
	}
}

func wantBurst(w *work, sum uint64) uint64 {
	for l := range smallLaunches(w.count) {
		i, x := uint64(l.i), uint64(l.x)
		sum = [...]uint64{sum*31 + x, (sum^x)*33 + i, (sum+i<<20)*35 + x}[l.kernel] + uint64(l.groups*l.size)
	}
	return sum
}

func wantSteps(addend uint64) func(*work, uint64) uint64 {
	return func(w *work, sum uint64) uint64 {
		for range w.count {
			sum = sum*31 + addend
		}
		return sum
	}
}

func word(i, seed uint64) uint64 { return (i + seed) * 0x9e3779b97f4a7c15 }

func wantCopy(w *work, seed uint64) uint64 {
	sum := seed
	for i := range w.words {
		sum += word(i, seed) * (2*i + 1)
	}
	return sum
}
