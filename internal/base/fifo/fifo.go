// Package fifo is a first-in, first-out queue that stops allocating once it has reached its working size.
package fifo

// Queue is a growing circular buffer. The zero value is empty. It is not safe for concurrent use.
type Queue[T any] struct {
	items     []T // the length is zero or a power of two
	head, len int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.len }

// At returns the item that is i places from the front. The pointer is valid until the next Push or Pop.
func (q *Queue[T]) At(i int) *T { return &q.items[(q.head+i)&(len(q.items)-1)] }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) {
	if q.len == len(q.items) {
		grown := make([]T, max(8, 2*q.len))
		n := copy(grown, q.items[q.head:])
		copy(grown[n:], q.items[:q.head])
		q.items, q.head = grown, 0
	}
	*q.At(q.len) = item
	q.len++
}

// Pop removes the item at the front. The queue must not be empty.
func (q *Queue[T]) Pop() T {
	var item T
	front := q.At(0)
	item, *front = *front, item
	q.head = (q.head + 1) & (len(q.items) - 1)
	q.len--
	return item
}
