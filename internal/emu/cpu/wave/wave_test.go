package wave

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// TestRotationKeepsBarriers runs waves that pause, arrive and end at random.
func TestRotationKeepsBarriers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		g := new(Group)
		for i := range 1 + rng.Uint64N(6) {
			g.Waves = append(g.Waves, &Wave{Index: i})
		}
		for g.Start(); g.Live > 0; {
			w := g.Current
			if w.Phase == Ended {
				g.Current = w.Next
				continue
			}
			pending := 0
			for _, other := range g.Waves {
				if other.Phase < w.Phase {
					t.Fatalf("wave %d runs past a barrier that wave %d has not reached", w.Index, other.Index)
				} else if other.Phase == w.Phase {
					pending++
				}
			}
			switch n := rng.IntN(10); {
			case n < 5:
				if g.Rotate(); pending > 1 && g.Current == w {
					t.Fatalf("wave %d keeps %d others from running", w.Index, pending-1)
				}
			case n < 9:
				w.Phase++
				g.Current = w.Next
			default:
				w.Phase, g.Current = Ended, w.Next
				g.Live--
			}
		}
	}
}

// TestRotationKeepsSplitBarriers also lets waves pause between their arrival and their wait.
func TestRotationKeepsSplitBarriers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		g := new(Group)
		for i := range 1 + rng.Uint64N(6) {
			g.Waves = append(g.Waves, &Wave{Index: i})
		}
		mayRun := func(w *Wave) bool {
			return w.Phase != Ended &&
				!slices.ContainsFunc(g.Waves, func(other *Wave) bool { return other.Phase != Ended && other.Arrivals < w.Phase })
		}
		next := func() {
			for g.Live > 0 && g.Current.Phase == Ended {
				g.Current = g.Current.Next
			}
		}
		for g.Start(); g.Live > 0; next() {
			w := g.Current
			if !mayRun(w) {
				t.Fatalf("wave %d runs past a barrier that is not complete", w.Index)
			}
			switch n := rng.IntN(30); {
			case n < 8: // Waves that spin must all get a turn.
				turns := map[*Wave]bool{}
				for range g.Waves {
					g.Rotate()
					next()
					turns[g.Current] = true
				}
				for _, other := range g.Waves {
					if turns[other] != mayRun(other) {
						t.Fatalf("wave %d has a turn: %v", other.Index, turns[other])
					}
				}
			case n < 14:
				g.Rotate()
			case n == 14:
				w.Phase, g.Current = Ended, w.Next
				g.Live--
			case w.Arrivals == w.Phase:
				w.Arrivals++
			default:
				if w.Phase++; w.Phase > g.Complete {
					g.Current = w.Next
				}
			}
		}
	}
}
