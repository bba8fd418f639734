// Package waitlist sorts waiters by what they wait for, so that a change looks only at those that it wakes. Map serves
// the positions of a queue, and Signal the conditions on a signal. Neither is safe for concurrent use.
package waitlist

import (
	"cmp"
	"container/heap"
)

// Map is a map that knows its least key: a priority queue with lookup. No step takes more than logarithmic time. The
// zero value is empty.
type Map[K cmp.Ordered, V any] struct {
	byKey map[K]*Item[K, V]
	items itemHeap[K, V]
}

// Item is an entry of a Map.
type Item[K cmp.Ordered, V any] struct {
	Key   K
	Value V
	index int // in the heap
}

// Len returns the number of items.
func (m *Map[K, V]) Len() int { return len(m.items) }

// First returns the item with the least key, or nil.
func (m *Map[K, V]) First() *Item[K, V] {
	if len(m.items) == 0 {
		return nil
	}
	return m.items[0]
}

// At returns the item with a key, and adds it if it is missing.
func (m *Map[K, V]) At(key K) *Item[K, V] {
	item := m.byKey[key]
	if item == nil {
		if m.byKey == nil {
			m.byKey = map[K]*Item[K, V]{}
		}
		item = &Item[K, V]{Key: key}
		m.byKey[key] = item
		heap.Push(&m.items, item)
	}
	return item
}

// Remove takes an item out.
func (m *Map[K, V]) Remove(item *Item[K, V]) {
	delete(m.byKey, item.Key)
	heap.Remove(&m.items, item.index)
}

// itemHeap implements heap.Interface.
type itemHeap[K cmp.Ordered, V any] []*Item[K, V]

func (h itemHeap[K, V]) Len() int           { return len(h) }
func (h itemHeap[K, V]) Less(i, j int) bool { return h[i].Key < h[j].Key }

func (h itemHeap[K, V]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *itemHeap[K, V]) Push(x any) {
	item, _ := x.(*Item[K, V])
	item.index, *h = len(*h), append(*h, item)
}

func (h *itemHeap[K, V]) Pop() any {
	last := len(*h) - 1
	item := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return item
}
