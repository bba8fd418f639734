package target

import "testing"

func TestGroupCapacityIsTheHighestLimit(t *testing.T) {
	group := 0
	for _, p := range Processors {
		group = max(group, p.MaxGroupSize)
	}
	if group != GroupCapacity {
		t.Errorf("the rows need room for %d work-items, not %d", group, GroupCapacity)
	}
}
