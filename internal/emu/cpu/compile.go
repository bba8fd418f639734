package cpu

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/emu/opt"
	"github.com/doorbell/doorbell/internal/emu/regfile"
	"github.com/doorbell/doorbell/internal/emu/waits"
	"github.com/doorbell/doorbell/internal/image"
)

// A region that is too hard to compile is cut to an eighth, and jumps to the rest.
const cutShift, maxCuts = 3, 4

var errTooHard = errors.New("it is too hard to compile, even a few instructions at a time")

// abandoned is the panic that ends a compilation early.
type abandoned struct{ cause error }

// compile fills in p.
func (c *Code) compile(ctx context.Context, p *compiled, key programKey, kernel string) error {
	var cuts int32
	if !key.fresh { // It is likely to be the rest of the same code.
		cuts = max(c.cuts.Load()-1, 0)
	}
	for ; cuts <= maxCuts; cuts++ {
		program, f, err := c.compileRegion(ctx, key, kernel, lift.MaxInstructions>>(cutShift*cuts))
		switch {
		case errors.Is(err, errTooHard):
			continue
		case errors.Is(err, syscall.ENOMEM):
			return fmt.Errorf("%w: %w", ErrOutOfMemory, err)
		case err != nil:
			return err
		}
		c.cuts.Store(cuts)
		footprint, room := program.Footprint(), c.gpu.codeRoom
		if footprint.Code += entryBytes; !room.Take(uint64(footprint.Code)) {
			program.Release()
			return fmt.Errorf("%w: compiled code may take %d bytes; unload some", ErrOutOfMemory, room.Size())
		}
		p.program, p.footprint, p.usesRegisters, p.polls = program, footprint, f.UsesRegisters(), f.Polls()
		p.usesDataShare = f.UsesParam(ir.DataShareAddress)
		return nil
	}
	return fmt.Errorf("the code at %#x: %w", key.pc, errTooHard)
}

func (c *Code) compileRegion(
	ctx context.Context, key programKey, kernel string, instructions int,
) (program wave.Program, f *ir.Func, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abandoned:
			err = cause.cause
		default: // A mistake in the compiler must cost the caller a dispatch, not the process.
			err = fmt.Errorf("internal error in compiling the code at %#x: %v", key.pc, cause)
		}
	}()
	source := c.source(key, instructions)
	b := c.lift(ctx, source, key)
	if source.Waits != nil && source.Waits.Suspicious() { // which is known only now
		b = c.lift(ctx, source, key)
		c.keepSteps(source.Waits)
	}
	f = b.Finish()
	opt.Optimize(f, opt.Options{WatchGlobal: c.gpu.watch[0], WatchShared: c.gpu.watch[1], Verify: c.gpu.debug.verify})
	program, err = c.gpu.debug.compile(c.gpu.engine, f, fmt.Sprintf("%s.%x", kernel, key.pc-c.base))
	if err == nil && program.Footprint().Wave > maxFrame {
		program.Release()
		return nil, nil, errTooHard
	}
	return program, f, err
}

func (c *Code) source(key programKey, instructions int) lift.Program {
	g := c.gpu
	source := lift.Program{
		Architecture: g.processor.Architecture, Base: c.base, Code: mem.Bytes(c.base, c.size),
		Vectors: int(key.vectors), Instructions: instructions,
		ECC:   g.target.SRAMECC == image.On,
		Marks: g.watch != [2]ir.Watch{},
	}
	if g.tally != nil {
		source.Tally = mem.AddressOf(g.tally)
	}
	if g.checkWaits {
		source.Waits = &waits.Analysis{Decoder: source.Decoder(int(key.lanes)), Base: source.Base, Code: source.Code}
	}
	return source
}

func (c *Code) lift(ctx context.Context, source lift.Program, key programKey) *regfile.Builder {
	b := regfile.NewBuilder(int(key.lanes), key.fresh)
	b.Func().Supervise = func(effort int64) {
		switch {
		case ctx.Err() != nil:
			panic(abandoned{context.Cause(ctx)})
		case c.unloaded.Load():
			panic(abandoned{errUnloaded})
		case effort > c.gpu.maxEffort:
			panic(abandoned{errTooHard})
		}
	}
	key.setRegisters(b, c.gpu.processor)
	lift.Region(b, source, lift.Entry{PC: key.pc, Mode: key.mode})
	return b
}
