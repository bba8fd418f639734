//go:build linux

package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
)

// shuffle puts items in an order whose every prefix is a sample: the groups take turns, and each gives its members at
// random. An item's place depends on its key and not on its index, so a new release of a suite gives much the same
// sample.
func shuffle[T any](items []T, seed uint64, describe func(T) (group, key string)) []T {
	type drawn struct {
		item  T
		group string
		lot   [sha256.Size]byte
		turn  int
	}
	all := make([]drawn, len(items))
	for i, item := range items {
		group, key := describe(item)
		all[i] = drawn{item: item, group: group, lot: sha256.Sum256(fmt.Appendf(nil, "%d %s %s", seed, group, key))}
	}
	slices.SortStableFunc(all, func(a, b drawn) int { return bytes.Compare(a.lot[:], b.lot[:]) })
	turns := map[string]int{}
	for i := range all {
		all[i].turn = turns[all[i].group]
		turns[all[i].group]++
	}
	// The order within a turn is drawn again, or the largest groups, which have the lowest lots, would come first.
	slices.SortStableFunc(all, func(a, b drawn) int {
		return cmp.Or(cmp.Compare(a.turn, b.turn), bytes.Compare(a.lot[16:], b.lot[16:]))
	})
	shuffled := make([]T, len(all))
	for i, d := range all {
		shuffled[i] = d.item
	}
	return shuffled
}
