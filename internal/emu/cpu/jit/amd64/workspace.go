package amd64

import (
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
)

// workspace is the memory of one compilation, kept for the next. Without it, most of the time goes to the garbage
// collector.
type workspace struct {
	x86.Assembler
	vregSpace []vregInfo

	instArena     arena[inst]
	vregArena     arena[vreg]
	listArena     arena[[]vreg]
	operandArena  arena[operand]
	positionArena arena[int32]
	lifetimeArena arena[lifetime]
	formsArena    arena[forms]
	accessArena   arena[partAccess]
}

// spareWorkspace is not a sync.Pool, because the collections during one compilation would empty that.
var spareWorkspace atomic.Pointer[workspace]

// largestSpare bounds what is kept to a few megabytes.
const largestSpare = 32 << 10

func takeWorkspace() *workspace {
	if w := spareWorkspace.Swap(nil); w != nil {
		return w
	}
	return new(workspace)
}

func (w *workspace) recycle() {
	if len(w.vregSpace) > largestSpare {
		return
	}
	w.Reset()
	clear(w.vregSpace)
	for _, a := range []interface{ reset() }{
		&w.instArena, &w.vregArena, &w.listArena, &w.operandArena, &w.positionArena, &w.lifetimeArena, &w.formsArena,
		&w.accessArena,
	} {
		a.reset()
	}
	spareWorkspace.Store(w)
}

// arena hands out zeroed elements that stay valid until it is reset.
type arena[T any] struct {
	space  []T
	used   int // of space
	filled int // in earlier spaces, since the last reset
}

func (a *arena[T]) take(n int) []T {
	if a.used+n > len(a.space) {
		a.filled += a.used
		a.space, a.used = make([]T, max(n, a.filled, 256)), 0
	}
	a.used += n
	return a.space[a.used-n : a.used : a.used]
}

func (a *arena[T]) reset() {
	if a.filled > 0 {
		a.space = make([]T, (a.filled+a.used)*5/4)
	} else {
		clear(a.space[:a.used])
	}
	a.used, a.filled = 0, 0
}
