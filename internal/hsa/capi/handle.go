package capi

import (
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// handle names an object. Handles are never used twice, so a stale one is always told apart. That of a queue is its
// address, and all others lie above every address.
type handle uint64

const firstHandle = 0xd00b << 48

// object is what a handle names.
type object interface {
	id() handle

	// invalid returns the status for a handle that names no object of this type. Its receiver is nil.
	invalid(handle) hsa.Status
}

// identity is the part that all objects have.
type identity struct{ handle handle }

func (i *identity) id() handle { return i.handle }

func (s *system) newIdentity() identity { return identity{handle(s.lastHandle.Add(1))} }

// objects is the live objects of a system.
type objects struct {
	mu   sync.RWMutex
	live map[handle]object
}

func register[T object](s *system, o T) T {
	s.objects.mu.Lock()
	defer s.objects.mu.Unlock()
	s.objects.live[o.id()] = o
	return o
}

func (t *objects) find(h handle) object {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.live[h]
}

// remove fails if another thread got there first.
func (t *objects) remove(o object) hsa.Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.live[o.id()] != o {
		return o.invalid(o.id())
	}
	delete(t.live, o.id())
	return success
}

// destroy is the C function for an object that holds nothing but its handle.
func destroy[T object](s *system, o T) hsa.Status { return s.objects.remove(o) }

// all returns the live objects of a type, oldest first.
func all[T object](s *system) []T {
	s.objects.mu.RLock()
	defer s.objects.mu.RUnlock()
	var found []T
	for _, o := range s.objects.live {
		if match, ok := o.(T); ok {
			found = append(found, match)
		}
	}
	slices.SortFunc(found, func(a, b T) int { return int(a.id() - b.id()) })
	return found
}

// findAgents looks up a C array of handles.
func (s *system) findAgents(list optional[handle], n uint32) ([]hsa.Agent, hsa.Status) {
	handles, ok := list.slice(n)
	if !ok {
		return nil, badArgument
	}
	agents := make([]hsa.Agent, len(handles))
	for i, h := range handles {
		a, ok := s.objects.find(h).(*agent)
		if !ok {
			return nil, hsa.StatusInvalidAgent
		}
		agents[i] = a.soft
	}
	return agents, success
}

// HandleKind is a kind of object that C code uses in place. The values are those of front.h.
type HandleKind uint32

const (
	signalHandle HandleKind = iota
	queueHandle
)

// Knows reports whether C code may touch the memory behind a handle. A destroyed signal's stays mapped, and a correct
// program may still use it: see Notify. The functions that ask return no status, so this logs what is wrong.
func (l *Library) Knows(kind HandleKind, h uint64) bool {
	s, what := l.current.Load(), "a signal"
	switch {
	case kind == signalHandle && soft.WasSignal(hsa.SignalHandle(h)):
		return true
	case s == nil:
		return false // the thread has outlived hsa_shut_down
	case kind == queueHandle:
		if _, live := s.objects.find(handle(h)).(*queue); live {
			return true
		}
		what = "a live queue"
	}
	if l.lastUnknown.Swap(^h) != ^h { // once is enough for a loop that polls
		l.note("invalid-argument", "the program used %#x, which is not %s", h, what)
	}
	return false
}
