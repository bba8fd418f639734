package race

import (
	"cmp"
	"iter"
	"slices"
)

// span is the addresses from start up to end.
type span struct{ start, end uint64 }

// ranges is a set of addresses, as spans that are in order and do not touch.
type ranges []span

// normalize sorts and merges any spans, in place.
func normalize(spans []span) ranges {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := ranges(spans[:0])
	for _, s := range spans {
		merged = merged.extend(s)
	}
	return merged
}

// extend adds a span that starts no earlier than any of the others.
func (r ranges) extend(s span) ranges {
	if last := len(r) - 1; last >= 0 && s.start <= r[last].end {
		r[last].end = max(r[last].end, s.end)
		return r
	}
	return append(r, s)
}

// from returns the spans that end after an address.
func (r ranges) from(address uint64) ranges {
	i, _ := slices.BinarySearchFunc(r, address, func(s span, a uint64) int { return cmp.Compare(s.end, a+1) })
	return r[i:]
}

// around returns the span that holds an address.
func (r ranges) around(address uint64) (span, bool) {
	if r = r.from(address); len(r) > 0 && r[0].start <= address {
		return r[0], true
	}
	return span{}, false
}

// intersection yields the spans that two sets share.
func (r ranges) intersection(other ranges) iter.Seq[span] {
	return func(yield func(span) bool) {
		for a, b := r, other; len(a) > 0 && len(b) > 0; {
			if a[0].end > b[0].end {
				a, b = b, a
			}
			if a[0].end <= b[0].start {
				a = a.from(b[0].start)
				continue
			}
			if !yield(span{max(a[0].start, b[0].start), a[0].end}) {
				return
			}
			a = a[1:]
		}
	}
}

func (r ranges) overlaps(other ranges) bool {
	for range r.intersection(other) {
		return true
	}
	return false
}

// without returns the set less a span.
func (r ranges) without(hole span) ranges {
	first := len(r) - len(r.from(hole.start))
	if first == len(r) || r[first].start >= hole.end {
		return r
	}
	kept, rest := slices.Clone(r[:first]), r.from(hole.end)
	if r[first].start < hole.start {
		kept = append(kept, span{r[first].start, hole.start})
	}
	if len(rest) > 0 {
		kept = append(append(kept, span{max(rest[0].start, hole.end), rest[0].end}), rest[1:]...)
	}
	return kept
}
