package checktest

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/test/must"
)

//go:generate go run ../../../cmd/doorbell gen --bundle-only --target gfx1030 testdata/shapes.cu

// shape is the arguments of the kernel in testdata/shapes.cu, with offsets for its pointers.
type shape struct{ base, size, stride, first, last, stores, probe int }

const shapeItems, shapeBytes = 128, 12 << 10

func randomShape(random *rand.Rand) (s shape) {
	s.size, s.stride = []int{1, 2, 4, 4, 8, 12, 16}[random.IntN(7)], []int{0, 1, 1, 1, 3}[random.IntN(5)]
	s.base, s.stores = 4096-min(s.size, 4)*random.IntN(64), random.IntN(2) // Most cross into the next page.
	if s.last = shapeItems - 1; random.IntN(2) == 0 {
		s.first, s.last = random.IntN(64), 64+random.IntN(64)
	}
	item := []int{s.first, s.last, random.IntN(shapeItems)}[random.IntN(3)]
	s.probe = s.base + item*s.stride*s.size + random.IntN(s.size+2) - 1
	return s
}

// culprits returns the work-items that touch the probed byte.
func (s shape) culprits() (items []string) {
	for item := s.first; item <= s.last; item++ {
		if start := s.base + item*s.stride*s.size; start <= s.probe && s.probe < start+s.size {
			items = append(items, fmt.Sprint(item))
		}
	}
	return items
}

// straddles reports whether the probed byte belongs to an element in two pages, which global-race does not follow.
func (s shape) straddles() bool {
	start := s.probe - (s.probe-s.base+s.size)%s.size
	return start/4096 != (start+s.size-1)/4096
}

func (s shape) launch(r *raceRig, q *doorbell.Queue, memory *doorbell.Buffer[byte], groups int) {
	r.Launch(q, "shape", doorbell.Cover(groups*shapeItems, shapeItems), memory.Slice(s.base, shapeBytes), int32(s.size),
		uint32(s.stride), uint32(s.first), uint32(s.last), int32(s.stores), memory.Slice(s.probe, shapeBytes))
}

// forShapes gives each of some shapes a device of its own, since a report is not repeated.
func forShapes(t *testing.T, kinds string, test func(r *raceRig, memory *doorbell.Buffer[byte], s shape)) {
	t.Helper()
	bundle := must.ReadFile(t, "testdata/shapes.bundle")
	for _, engine := range cpu.Engines() {
		random := rand.New(rand.NewPCG(1, 2))
		for range 60 {
			s := randomShape(random)
			t.Run(fmt.Sprintf("%s/%s/%+v", kinds, engine, s), func(t *testing.T) {
				r := newRaceRig(t, "soft", engine, kinds, bundle)
				memory := must.Get(doorbell.Alloc[byte](r.Device, shapeBytes))
				must.OK(r, memory.Fill(t.Context(), r.first, 0))
				must.OK(r, r.first.Sync(t.Context()))
				test(r, memory, s)
			})
		}
	}
}

var itemOfFirstGroup = regexp.MustCompile(`\(group 0,0,0, work-item (\d+),`)

func TestGlobalRaceIsExactToTheByteAndTheWorkItem(t *testing.T) {
	forShapes(t, "global-race", func(r *raceRig, memory *doorbell.Buffer[byte], s shape) {
		s.launch(r, r.first, memory, 2)
		culprits := s.culprits()
		if len(culprits) == 0 || s.straddles() {
			r.expect("")
			return
		}
		r.expect("global-race", fmt.Sprintf("offset %d of", s.probe))
		if m := itemOfFirstGroup.FindStringSubmatch(r.reports()); m == nil || !slices.Contains(culprits, m[1]) {
			r.Errorf("the report should name work-item %s:\n%s", strings.Join(culprits, " or "), r.reports())
		}
	})
}

// Alone, the check reads a log of accesses. With the others, it sees each.
func TestQueueRaceIsExactToTheByte(t *testing.T) {
	for _, kinds := range []string{"queue-race", "queue-race,global-race"} {
		forShapes(t, kinds, func(r *raceRig, memory *doorbell.Buffer[byte], s shape) {
			s.launch(r, r.first, memory, 1)
			must.OK(r, memory.Slice(s.probe, s.probe+1).Fill(r.Context(), r.second, 2))
			if len(s.culprits()) == 0 {
				r.expect("")
			} else {
				r.expect("queue-race", fmt.Sprintf("bytes %d to %[1]d of", s.probe))
			}
		})
	}
}
