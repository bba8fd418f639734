// Package compile is the compiler driver that all engines share. [Code.Compile] sets up the kernel ABI (entry.go),
// lifts a region of machine code to IR, optimizes it, and calls the engine's code generator, all within a budget.
package compile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/opt"
	"github.com/doorbell/doorbell/internal/emu/regfile"
	"github.com/doorbell/doorbell/internal/emu/waits"
)

// ErrTooHard is returned by an engine to have a region cut shorter, and by [Code.Compile] if that does not help.
var ErrTooHard = errors.New("it is too hard to compile, even a few instructions at a time")

// A region that is too hard to compile is cut to an eighth, and jumps to the rest.
const cutShift, maxCuts = 3, 4

// mostAfterJump is how many instructions a region has that a wave jumps to. A large kernel has many such places, and
// from each it can reach mostly the same code.
const mostAfterJump = 4000

// Code is loaded machine code, and how to compile it. Its methods are safe for concurrent use.
type Code struct {
	Program    lift.Program // PagesRead, Vectors, Instructions, RecordSyncs and Waits are set for each region
	Options    opt.Options
	CheckWaits bool
	MaxEffort  int64 // for a region; see ir.Func.Spend

	cuts atomic.Int32
}

// Region is the optimized IR of the code that can be reached from an entry by direct branches.
type Region struct {
	*ir.Func
	Waits *waits.Analysis // nil unless it has the steps of a check for missing waits
	Pages []uint64        // see lift.Program.PagesRead
}

// Cuts returns how often the latest region had to be shortened.
func (c *Code) Cuts() int { return int(c.cuts.Load()) }

// Compile hands the region at an entry to an engine's generate. It asks canceled now and then whether to give up.
func (c *Code) Compile(e Entry, canceled func() error, generate func(Region) error) error {
	var cuts int32
	most := lift.MaxInstructions
	if !e.fresh { // A jump's target is likely to be the rest of the region that was last cut.
		cuts, most = max(c.cuts.Load()-1, 0), mostAfterJump
	}
	for ; cuts <= maxCuts; cuts++ {
		err := c.attempt(e, min(most, lift.MaxInstructions>>(cutShift*cuts)), canceled, generate)
		if err == nil {
			c.cuts.Store(cuts)
		}
		if !errors.Is(err, ErrTooHard) {
			return err
		}
	}
	return fmt.Errorf("the code at %#x: %w", e.PC, ErrTooHard)
}

// abandoned is the panic that ends a compilation early.
type abandoned struct{ cause error }

func (c *Code) attempt(e Entry, instructions int, canceled func() error, generate func(Region) error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abandoned:
			err = cause.cause
		default: // A mistake in the compiler must cost the caller a dispatch, not the process.
			err = fmt.Errorf("internal error in compiling the code at %#x: %v", e.PC, cause)
		}
	}()
	p := c.Program
	p.Vectors, p.Instructions, p.PagesRead = int(e.vectors), instructions, map[uint64]bool{}
	p.RecordSyncs = c.Options.WatchGlobal != ir.Unwatched || c.Options.WatchShared != ir.Unwatched
	if c.CheckWaits {
		p.Waits = &waits.Analysis{Decoder: p.Decoder(int(e.Lanes)), Base: p.Base, Code: p.Code}
	}
	var r Region
	b := c.lift(p, e, canceled)
	if p.Waits != nil && p.Waits.Suspicious() { // known only after lifting, so lift again with instrumentation
		b, r.Waits = c.lift(p, e, canceled), p.Waits
	}
	r.Func, r.Pages = b.Finish(), slices.Sorted(maps.Keys(p.PagesRead))
	opt.Optimize(r.Func, c.Options)
	return generate(r)
}

func (c *Code) lift(p lift.Program, e Entry, canceled func() error) *regfile.Builder {
	b := regfile.NewBuilder(int(e.Lanes), e.fresh)
	b.Func().OnEffort = func(effort int64) {
		if err := canceled(); err != nil {
			panic(abandoned{err})
		} else if effort > c.MaxEffort {
			panic(abandoned{ErrTooHard})
		}
	}
	e.setRegisters(b, p.Architecture)
	lift.Region(b, p, lift.Entry{PC: e.PC, Mode: e.mode})
	return b
}
