package fifo

import "testing"

func TestOrderSurvivesWrappingAndGrowth(t *testing.T) {
	var q Queue[int]
	pushed, popped := 0, 0
	for range 100 {
		for range 5 {
			q.Push(pushed)
			pushed++
		}
		for range 3 {
			if got := q.Pop(); got != popped {
				t.Fatalf("popped %d, want %d", got, popped)
			}
			popped++
		}
		if q.Len() != pushed-popped || *q.At(q.Len() - 1) != pushed-1 {
			t.Fatalf("after %d in and %d out: %d items, the last %d", pushed, popped, q.Len(), *q.At(q.Len() - 1))
		}
	}
}
