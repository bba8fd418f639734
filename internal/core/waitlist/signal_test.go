package waitlist

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/doorbell/doorbell/internal/hsa"
)

func TestWaitersWakeExactlyWhenTheirConditionIsMet(t *testing.T) {
	type waiter struct {
		hsa.Condition
		*Group
	}
	var (
		all     Signal
		waiting []waiter
		signal  int64
	)
	rng := rand.New(rand.NewPCG(1, 2))
	values := []int64{math.MinInt64, math.MinInt64 + 1, -2, -1, 0, 1, 2, 3, math.MaxInt64 - 1, math.MaxInt64}
	for range 20_000 {
		var err error
		switch value, dice := values[rng.IntN(len(values))], rng.IntN(100); {
		case dice < 70:
			c := hsa.Condition(rng.IntN(len(all)))
			waiting = append(waiting, waiter{c, all.Add(c, value)})
		case dice < 85 && len(waiting) > 0:
			all.Remove(waiting[0].Condition, waiting[0].Group)
			waiting = waiting[1:]
		case dice == 99:
			err = errors.ErrUnsupported
			fallthrough
		default:
			signal = value
		}
		all.Wake(signal, err)
		kept := map[*Group]bool{}
		waiting = slices.DeleteFunc(waiting, func(s waiter) bool {
			met := s.Holds(signal, s.value)
			if s.Awake() != (met || err != nil) || errors.Is(s.Err, errors.ErrUnsupported) != (s.Awake() && !met) {
				t.Fatalf("at %d with error %v, condition %d on %d: awake %v, %v",
					signal, err, s.Condition, s.value, s.Awake(), s.Err)
			}
			if !s.Awake() {
				kept[s.Group] = true
			}
			return s.Awake()
		})
		if n := all.Groups(); n != len(kept) {
			t.Fatalf("%d groups are kept, and %d are in use", n, len(kept))
		}
	}
}
