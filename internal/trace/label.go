package trace

import (
	"slices"
	"strconv"
)

// Category is the sort of a slice, as the file names it.
type Category string

// The categories.
const (
	Kernel   Category = "kernel"
	Copy     Category = "copy"
	Fill     Category = "fill"
	Call     Category = "call"
	Native   Category = "native"
	Wait     Category = "wait" // of a queue
	hostWait Category = "sync"
)

// Label is what a slice says of itself.
type Label struct {
	category Category
	name     string
	args     []byte // the members of a JSON object
}

// Named returns a label without details.
func Named(category Category, name string) Label { return Label{category: category, name: name} }

// Transfer returns the label of a copy or a fill.
func Transfer(category Category, name string, bytes uint64) Label {
	return Named(category, name).with("bytes", bytes)
}

// Launch returns the label of a kernel.
func Launch(symbol string, groups, groupSize [3]uint32, sharedBytes uint64) Label {
	const usualSize = 112
	l := Label{category: Kernel, name: symbol, args: make([]byte, 0, usualSize)}
	return l.withDim("groups", groups).withDim("groupSize", groupSize).with("sharedBytes", sharedBytes)
}

func (l Label) with(key string, value uint64) Label {
	l.args = strconv.AppendUint(l.member(key), value, 10)
	return l
}

func (l Label) withDim(key string, dim [3]uint32) Label {
	l.args = l.member(key)
	for axis, n := range dim {
		l.args = strconv.AppendUint(append(l.args, "[,,"[axis]), uint64(n), 10)
	}
	l.args = append(l.args, ']')
	return l
}

func (l Label) member(key string) []byte {
	b := l.args
	if len(b) > 0 {
		b = append(b, ',')
	}
	return append(append(append(b, '"'), key...), `":`...)
}

// maxArrows is the most that end at one slice. The oldest are dropped, so that a queue that only waits does not grow.
const maxArrows = 64

// union returns a new list with the members of both.
func union(list []*slice, more ...*slice) []*slice {
	list = slices.Clone(list)
	for _, s := range more {
		if s != nil && !slices.Contains(list, s) {
			list = append(list, s)
		}
	}
	return list[max(len(list)-maxArrows, 0):]
}

// frontier is where arrows start that depend on a queue's work so far: at its last piece of work, and at whatever it
// has been told to wait for since. So arrows join work to work, past the waits and markers between.
type frontier struct {
	last    *slice
	pending []*slice
}

func (fr *frontier) all() []*slice { return union(fr.pending, fr.last) }

func (fr *frontier) waitFor(sources []*slice) { fr.pending = union(fr.pending, sources...) }

// admit gives the pending arrows to the next piece of work.
func (fr *frontier) admit(s *slice) { s.after, fr.pending = fr.pending, nil }
