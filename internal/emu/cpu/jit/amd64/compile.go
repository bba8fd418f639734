// Package amd64 compiles IR to x86-64 vector code.
//
// The stages are lowering (lower.go and its neighbours) and package jit's register allocation, which emits the code
// through machine.go. Only a selector (target.go) knows a vector instruction set. The code runs on the goroutine's
// stack, hands over from wave to wave by itself, and returns to the executor when its budget is spent or it needs Go.
package amd64

import (
	"errors"
	"io"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// ErrDenied means that the process may not run code that it has written, as under some sandboxes.
var ErrDenied = errors.New("executable memory is denied")

// program is machine code, which starts at its first byte, and what its exits refer to.
type program struct {
	code      []byte
	frameSize int
	tileFrame int // the bytes of Group.Tile that its products use
	sites     []site
	values    []goValue
	traps     []wave.Fault
	shifted   bool // see ir.Func.Shifted
}

// goValue is an operation that Go performs. It keeps nothing of the IR alive.
type goValue struct {
	Name     string
	Op       ir.Op
	Aux      uint64
	Args     []ir.Type
	Result   ir.Type
	Varying  bool
	evaluate ir.Evaluator
}

func (v *goValue) findEvaluator() {
	if len(v.Args) > 0 {
		v.evaluate = ir.EvaluatorOf(v.Op, v.Aux, v.Args[0])
	}
}

func (e engine) Compile(f *ir.Func, listing io.Writer) (wave.Program, error) {
	p := e.target.generate(f, listing)
	var err error
	if p.code, err = install(p.code); err != nil {
		return nil, err
	}
	return p, nil
}

// generate returns a program whose code is not yet executable.
func (t *target) generate(f *ir.Func, listing io.Writer) *program {
	w := takeWorkspace()
	defer w.recycle()
	g := &generator{
		workspace: w, target: t, f: f, routines: map[any]x86.Label{}, constants: map[string]x86.Label{},
	}
	g.Listing = listing
	lower(g)
	config := jit.Config{Machine: &machine{g}, Allocatable: g.allocatable, Spend: f.Spend}
	config.Sizes = [...]int{general: 8, vector: g.vectorSize, opmask: 8, jit.Array: 4 * f.Lanes}
	if !f.Subroutine { // Its caller's spills are there.
		config.CommonSize = wave.SpillSize
	}
	frameSize := g.code.Allocate(config)
	p := &program{
		code: slices.Clone(g.finish()), frameSize: frameSize, sites: g.sites, traps: g.traps, shifted: f.Shifted,
		tileFrame: g.tileFrame,
	}
	for _, v := range g.values {
		value := goValue{Op: v.Op, Aux: v.Aux, Result: v.Type, Varying: v.Varying}
		if value.Name = v.Op.String(); v.Op == ir.Call {
			value.Name = v.Helper().String()
		}
		for _, arg := range v.Args {
			value.Args = append(value.Args, arg.Type)
		}
		value.findEvaluator()
		p.values = append(p.values, value)
	}
	return p
}
