package symbol

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A Table finds symbols by name. It demangles nothing until it is asked for a name that is not itself a symbol.
type Table struct {
	symbols []string // sorted
	parsed  func() map[string][]entry
}

type entry struct {
	symbol, readable string
	name
}

// NewTable returns the table of some symbols.
func NewTable(symbols []string) *Table {
	t := &Table{symbols: slices.Sorted(slices.Values(symbols))}
	t.parsed = sync.OnceValue(func() map[string][]entry {
		byIdentifier := map[string][]entry{}
		for _, s := range t.symbols {
			e := entry{symbol: s, readable: Readable(s)}
			e.name = parse(e.readable)
			byIdentifier[e.last()] = append(byIdentifier[e.last()], e)
		}
		return byIdentifier
	})
	return t
}

// Find returns the symbols that a name may mean. It is a symbol, or a C++ name that may leave out its parameters,
// template arguments and outer namespaces. As in C++, a name that is complete hides those in further namespaces.
func (t *Table) Find(text string) []string {
	if _, found := slices.BinarySearch(t.symbols, text); found {
		return []string{text}
	}
	n := parse(text)
	var complete, partial []string
	for _, e := range t.parsed()[n.last()] {
		switch fits := n.describes(e.name); {
		case e.readable == text, fits && len(n.path) == len(e.path):
			complete = append(complete, e.symbol)
		case fits:
			partial = append(partial, e.symbol)
		}
	}
	if complete != nil {
		return complete
	}
	return partial
}

// Hint helps with a name that means no symbol. It gives those that are nearest, or else what there is.
func (t *Table) Hint(text string) string {
	wanted := strings.ToLower(cmp.Or(parse(Readable(text)).last(), text))
	limit := min(1+len(wanted)/4, 4)
	var nearest []string
	least := limit + 1
	for identifier, entries := range t.parsed() {
		identifier = strings.ToLower(identifier)
		d := distance(wanted, identifier, limit+1)
		related := min(len(wanted), len(identifier)) >= 3 &&
			(strings.Contains(identifier, wanted) || strings.Contains(wanted, identifier))
		if d > least || d > limit && !related {
			continue
		}
		if d < least {
			nearest, least = nil, d
		}
		for _, e := range entries {
			nearest = append(nearest, e.symbol)
		}
	}
	if len(nearest) == 0 {
		return "the program has " + List(t.symbols)
	}
	slices.Sort(nearest)
	return "did you mean " + List(nearest) + "?"
}

// List names the first few of some symbols, in a form that [Table.Find] takes.
func List(symbols []string) string {
	const most = 16
	if len(symbols) == 0 {
		return "none"
	}
	var names []string
	for _, s := range symbols[:min(len(symbols), most)] {
		names = append(names, fmt.Sprintf("%q", strings.TrimPrefix(Readable(s), "void ")))
	}
	if len(symbols) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(symbols)-most)
	}
	return strings.Join(names, ", ")
}

// distance counts the insertions, deletions and replacements that turn a into b, up to a limit.
func distance(a, b string, limit int) int {
	const longest = 256 // nobody types more, and the work is quadratic
	if max(len(a)-len(b), len(b)-len(a)) >= limit || len(a) > longest {
		return limit
	}
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return min(row[len(b)], limit)
}
