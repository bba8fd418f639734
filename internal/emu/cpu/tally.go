package cpu

import (
	"fmt"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// tally is which operations a GPU's waves have executed, of those that it asks about.
type tally struct {
	wanted   [isa.OpCount]bool
	executed [isa.OpCount]atomic.Bool
}

// newTally returns nil if the configuration needs none.
func (g *GPU) newTally() *tally {
	if !g.config.Tally && g.config.ListApproximate == nil {
		return nil
	}
	t := new(tally)
	for op := range isa.OpCount {
		t.wanted[op] = g.config.Tally || g.accuracy(op) != lift.Exact
	}
	return t
}

func (g *GPU) accuracy(op isa.Op) lift.Accuracy {
	return lift.AccuracyOf(op, g.processor.Architecture, g.config.FastMath)
}

// tallied returns the operations that compiled code must note, or nil.
func (t *tally) tallied() *[isa.OpCount]bool {
	if t == nil {
		return nil
	}
	return &t.wanted
}

// collectTally takes over what a worker's waves have executed, and lists each approximate operation the first time.
func (w *worker) collectTally() {
	g := w.gpu
	for i, executed := range w.group.Executed {
		op := isa.Op(i)
		if executed == 0 || g.tally.executed[op].Swap(true) || g.config.ListApproximate == nil {
			continue
		}
		if accuracy := g.accuracy(op); accuracy != lift.Exact {
			fmt.Fprintf(g.config.ListApproximate, "doorbell: approximate: %s is %v; first in kernel %s\n",
				g.processor.Family.Mnemonic(op), accuracy, symbol.Readable(w.run.Kernel))
		}
	}
	clear(w.group.Executed[:])
}

// Executed lists the operations that waves have executed, if Config.Tally was set. No dispatch may be running.
func (g *GPU) Executed() (ops []isa.Op) {
	for op := range isa.OpCount {
		if g.tally != nil && g.tally.executed[op].Load() {
			ops = append(ops, op)
		}
	}
	return ops
}
