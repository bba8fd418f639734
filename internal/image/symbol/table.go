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
	index   func() *index
}

// An index keeps a search as short as the rarest trait of the name, however many instances a template has.
type index struct {
	byTrait      map[trait][]*entry
	byIdentifier map[string][]string
	unparsed     map[string][]string // by how they read
}

type entry struct {
	symbol string
	name
}

// NewTable returns the table of some symbols.
func NewTable(symbols []string) *Table {
	t := &Table{symbols: slices.Sorted(slices.Values(symbols))}
	t.index = sync.OnceValue(func() *index { return newIndex(t.symbols) })
	return t
}

func newIndex(symbols []string) *index {
	x := &index{map[trait][]*entry{}, map[string][]string{}, map[string][]string{}}
	var names Demangler
	for _, s := range symbols {
		readable := names.Readable(s)
		e := &entry{s, parse(readable)}
		if len(e.path) == 0 {
			x.unparsed[readable] = append(x.unparsed[readable], s)
		}
		x.byIdentifier[e.last()] = append(x.byIdentifier[e.last()], s)
		for _, trait := range e.traits() {
			x.byTrait[trait] = append(x.byTrait[trait], e)
		}
	}
	return x
}

// Find returns the symbols that a name may mean. It is a symbol, or a C++ name that may leave out its parameters,
// template arguments and outer namespaces. As in C++, a name that is complete hides those in further namespaces.
func (t *Table) Find(text string) []string {
	if _, found := slices.BinarySearch(t.symbols, text); found {
		return []string{text}
	}
	x, n := t.index(), parse(text)
	if len(n.path) == 0 {
		return x.unparsed[text]
	}
	rarest := slices.MinFunc(n.traits(), func(a, b trait) int { return len(x.byTrait[a]) - len(x.byTrait[b]) })
	var complete, partial []string
	for _, e := range x.byTrait[rarest] {
		switch {
		case !n.describes(e.name):
		case len(n.path) == len(e.path):
			complete = append(complete, e.symbol)
		default:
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
	for identifier, symbols := range t.index().byIdentifier {
		identifier = strings.ToLower(identifier)
		d := Distance(wanted, identifier, limit+1)
		related := min(len(wanted), len(identifier)) >= 3 &&
			(strings.Contains(identifier, wanted) || strings.Contains(wanted, identifier))
		if d > least || d > limit && !related {
			continue
		}
		if d < least {
			nearest, least = nil, d
		}
		nearest = append(nearest, symbols...)
	}
	if len(nearest) == 0 {
		return "the program has " + List(t.symbols)
	}
	slices.Sort(nearest)
	return "did you mean " + List(nearest) + "?"
}

// List names the first few of some symbols, in a form that [Table.Find] takes.
func List(symbols []string) string {
	const most, longest = 16, 4096
	if len(symbols) == 0 {
		return "none"
	}
	var names []string
	for _, s := range symbols[:min(len(symbols), most)] {
		names = append(names, fmt.Sprintf("%.*q", longest, strings.TrimPrefix(Readable(s), "void ")))
	}
	if len(symbols) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(symbols)-most)
	}
	return strings.Join(names, ", ")
}

// Distance counts the insertions, deletions and replacements that turn a into b, up to a limit.
func Distance(a, b string, limit int) int {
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
