package target

import "testing"

func TestCapacitiesAreTheHighestLimits(t *testing.T) {
	var group, shared int
	for _, p := range Processors {
		group, shared = max(group, p.MaxGroupSize), max(shared, p.MaxSharedSize)
	}
	if group != GroupCapacity || shared != SharedCapacity {
		t.Errorf("the rows need room for %d work-items and %d bytes, not %d and %d",
			group, shared, GroupCapacity, SharedCapacity)
	}
}
