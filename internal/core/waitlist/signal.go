package waitlist

import "github.com/doorbell/doorbell/internal/hsa"

// Signal holds the goroutines that wait for one signal, by condition.
type Signal [hsa.AtLeast + 1]Map[int64, Group]

// Group is the waiters that have the same condition and value.
type Group struct {
	Count int
	Woken chan struct{}
	Err   error // set before Woken is closed

	value int64
}

// Awake reports whether Woken is closed.
func (g *Group) Awake() bool { return IsClosed(g.Woken) }

// IsClosed reports whether a channel on which nothing is sent has been closed.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// rank is the key that puts first the value that is met first.
func rank(c hsa.Condition, value int64) int64 {
	if c == hsa.Less {
		return ^value
	}
	return value
}

// Add adds a waiter. Wake must follow.
func (s *Signal) Add(c hsa.Condition, value int64) *Group {
	g := &s[c].At(rank(c, value)).Value
	if g.Count++; g.Count == 1 {
		g.value, g.Woken = value, make(chan struct{})
	}
	return g
}

// Remove takes out a waiter that gives up.
func (s *Signal) Remove(c hsa.Condition, g *Group) {
	if g.Count--; g.Count == 0 && !g.Awake() {
		s[c].Remove(s[c].byKey[rank(c, g.value)])
	}
}

// Groups returns how many groups wait.
func (s *Signal) Groups() (n int) {
	for c := range s {
		n += s[c].Len()
	}
	return n
}

// Wake wakes the waiters that the signal's value satisfies and, if there is an error, fails the others.
func (s *Signal) Wake(signal int64, err error) {
	wake := func(c hsa.Condition, item *Item[int64, Group], err error) {
		s[c].Remove(item)
		item.Value.Err = err
		close(item.Value.Woken)
	}
	if item := s[hsa.Equal].byKey[signal]; item != nil {
		wake(hsa.Equal, item, nil)
	}
	// Each Wake leaves at most one NotEqual group, that of the signal's value, and Add brings at most one more.
	var changed [2]*Item[int64, Group]
	for _, item := range changed[:copy(changed[:], s[hsa.NotEqual].items)] {
		if item.Key != signal {
			wake(hsa.NotEqual, item, nil)
		}
	}
	for _, c := range [...]hsa.Condition{hsa.Less, hsa.AtLeast} {
		for item := s[c].First(); item != nil && c.Holds(signal, item.Value.value); item = s[c].First() {
			wake(c, item, nil)
		}
	}
	for c := hsa.Equal; c <= hsa.AtLeast && err != nil; c++ {
		for s[c].Len() > 0 {
			wake(c, s[c].First(), err)
		}
	}
}
