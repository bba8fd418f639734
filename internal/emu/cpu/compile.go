package cpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/doorbell/doorbell/internal/emu/compile"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/emu/opt"
	"github.com/doorbell/doorbell/internal/image"
)

// newCompiler says how the GPU compiles a range of machine code.
func (g *GPU) newCompiler(base, size uint64) *compile.Code {
	return &compile.Code{
		Program: lift.Program{
			Architecture: g.processor.Architecture, Base: base, Code: mem.Bytes(base, size),
			ECC: g.target.SRAMECC == image.On, FastMath: g.config.FastMath, Tallied: g.tally.tallied(),
		},
		Options:    opt.Options{WatchGlobal: g.config.WatchGlobal, WatchShared: g.config.WatchShared, Verify: g.debug.verify},
		CheckWaits: g.config.CheckWaits, MaxEffort: g.maxEffort,
	}
}

// compile fills in p.
func (c *Code) compile(ctx context.Context, p *compiled, key compile.Entry, kernel string) error {
	name := fmt.Sprintf("%s.%x", kernel, key.PC-c.base)
	if c.gpu.cache != nil {
		if program, traits := c.loadProgram(key); program != nil {
			return c.adopt(p, program, traits, name)
		}
	}
	canceled := func() error {
		if c.unloaded.Load() {
			return cmp.Or(context.Cause(ctx), errUnloaded)
		}
		return context.Cause(ctx)
	}
	err := c.compiler.Compile(key, canceled, func(r compile.Region) error {
		err := c.generate(p, r, name)
		if err == nil && c.gpu.cache != nil {
			c.saveProgram(key, p, r.Pages)
		}
		return err
	})
	if errors.Is(err, syscall.ENOMEM) {
		return fmt.Errorf("%w: %w", device.ErrOutOfMemory, err)
	}
	return err
}

func (c *Code) generate(p *compiled, r compile.Region, name string) error {
	r.Shifted = c.gpu.memory.Shifted
	program, err := c.gpu.debug.compile(c.gpu.engine, r.Func, name)
	if err == nil {
		err = c.adopt(p, program, traits{r.UsesRegisters(), r.UsesParam(ir.DataShareAddress), r.Polls()}, name)
	}
	if err == nil && r.Waits != nil {
		c.keepSteps(r.Waits)
	}
	return err
}

// adopt gives p a program, or releases that if it takes too much.
func (c *Code) adopt(p *compiled, program wave.Program, t traits, name string) error {
	footprint, quota := program.Footprint(), c.gpu.codeQuota
	if footprint.Wave > maxFrame {
		program.Release()
		return compile.ErrTooHard
	}
	if footprint.Code += entryBytes; !quota.Take(uint64(footprint.Code)) {
		program.Release()
		return fmt.Errorf("%w: compiled code may take %d bytes; unload some", device.ErrOutOfMemory, quota.Size())
	}
	c.gpu.debug.nameForPerf(program.Code(), name)
	p.program, p.footprint, p.traits = program, footprint, t
	return nil
}
