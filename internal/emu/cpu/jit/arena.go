package jit

// Arena hands out zeroed elements that stay valid until it is reset.
type Arena[T any] struct {
	space  []T
	used   int // of space
	filled int // in earlier spaces, since the last reset
}

// Take returns n elements.
func (a *Arena[T]) Take(n int) []T {
	if a.used+n > len(a.space) {
		a.filled += a.used
		a.space, a.used = make([]T, max(n, a.filled, 256)), 0
	}
	a.used += n
	return a.space[a.used-n : a.used : a.used]
}

// Reset takes all elements back.
func (a *Arena[T]) Reset() {
	if a.filled > 0 {
		a.space = make([]T, (a.filled+a.used)*5/4)
	} else {
		clear(a.space[:a.used])
	}
	a.used, a.filled = 0, 0
}
