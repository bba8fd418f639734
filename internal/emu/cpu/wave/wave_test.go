package wave

import (
	"math/rand/v2"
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
