package cpu

import "math/rand/v2"

// shuffledGroups is how many of a dispatch's first groups chaos starts in any order. Some kernels wait for the groups
// before theirs, and that ends only if all that were overtaken can become resident.
const shuffledGroups = 128

// groupOrder returns the order in which a seed starts the first groups.
func groupOrder(seed, total uint64) []int {
	return rand.New(rand.NewPCG(seed, total)).Perm(int(min(total, shuffledGroups)))
}

// groupAt returns the group that starts in a place.
func (r *run) groupAt(place uint64) uint64 {
	if place < uint64(len(r.order)) {
		return uint64(r.order[place])
	}
	return place
}

// shuffleWaves gives the waves of a group that has just started their turns in any order, and the first a short one.
func (w *worker) shuffleWaves() {
	g := w.group
	w.chaos = rand.New(rand.NewPCG(w.run.Chaos, w.claimed.start))
	order := w.chaos.Perm(len(g.Waves))
	for i, at := range order {
		g.Waves[at].Link(g.Waves[order[(i+1)%len(order)]])
	}
	g.Current, g.LastX = g.Waves[order[0]], 0
	g.Budget = min(g.Budget, w.chaos.Int64N(4*firstSlice))
}
