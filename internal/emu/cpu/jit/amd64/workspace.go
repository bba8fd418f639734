package amd64

import (
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
)

// workspace is the memory of one compilation, kept for the next. Without it, most of the time goes to the garbage
// collector.
type workspace struct {
	x86.Assembler
	code jit.Func

	operandArena jit.Arena[operand]
	formsArena   jit.Arena[forms]
	resultArena  jit.Arena[registers]
	accessArena  jit.Arena[partAccess]
}

// spareWorkspace is not a sync.Pool, because the collections during one compilation would empty that.
var spareWorkspace atomic.Pointer[workspace]

// largestSpare bounds what is kept to a few megabytes.
const largestSpare = 32 << 10

func takeWorkspace() *workspace {
	if w := spareWorkspace.Swap(nil); w != nil {
		return w
	}
	w := new(workspace)
	w.code.Reset()
	return w
}

func (w *workspace) recycle() {
	if w.code.NumRegs() > largestSpare {
		return
	}
	w.Reset()
	w.code.Reset()
	w.operandArena.Reset()
	w.formsArena.Reset()
	w.resultArena.Reset()
	w.accessArena.Reset()
	spareWorkspace.Store(w)
}
