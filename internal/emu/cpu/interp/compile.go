// Package interp runs IR in portable Go. It is the engine for CPUs that have no code generator, and the reference
// for those that do.
package interp

import (
	"io"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Engine is the interpreter.
type Engine struct{}

// slot is where a value's elements start: in the wave's frame or, complemented, among the program's constants.
type slot int32

// step is one operation. Most run an evaluator over n lanes; the rest have an action. It keeps no IR alive.
type step struct {
	evaluate   ir.Evaluator
	d, a, b, c slot
	n          int32

	action            action
	op                ir.Op
	varying, unmasked bool
	polls             bool
	aux               uint64
	access            *ir.Access
	product           *product
	args              []slot
	target            int // a step, or a trap
}

// stepSize is about how many bytes a step takes, with what it points to.
const stepSize = 128

type program struct {
	steps     []step
	constants []uint64
	traps     []wave.Fault
	frameSize int
}

func (*program) Code() []byte { return nil }
func (*program) Release()     {}

func (p *program) Footprint() wave.Footprint {
	return wave.Footprint{Code: stepSize*(cap(p.steps)+len(p.traps)) + 8*cap(p.constants), Wave: 8 * p.frameSize}
}

// stepCost is roughly what a step takes, in the budget's unit.
const stepCost = 16

type compiler struct {
	program
	f         *ir.Func
	slots     []slot  // by value
	broadcast []slot  // by value: where a uniform one is repeated for every lane, if some user needs that
	pending   []int32 // by value: uses yet to come, or -1 if some lie in another block
	free      map[int][]slot
	known     map[*ir.Value]slot
}

const noSlot slot = -1 << 31

// Compile flattens f into steps.
func (Engine) Compile(f *ir.Func, _ io.Writer) (wave.Program, error) { return compile(f), nil }

func compile(f *ir.Func) *program {
	c := compiler{
		f:         f,
		slots:     slices.Repeat([]slot{noSlot}, f.NumValues()),
		broadcast: slices.Repeat([]slot{noSlot}, f.NumValues()),
		pending:   make([]int32, f.NumValues()),
		free:      map[int][]slot{},
		known:     map[*ir.Value]slot{},
	}
	c.frameSize = f.Lanes // Slot 0 stands in for missing operands.
	c.countUses(f)
	starts := make([]int, len(f.Blocks))
	for _, block := range f.Blocks {
		starts[block.Index] = len(c.steps)
		for _, phi := range block.Phis {
			c.broadcastIfNeeded(phi)
		}
		for _, v := range block.Values {
			c.value(v)
		}
		c.exit(block, starts)
	}
	for i := range c.steps {
		if s := &c.steps[i]; s.action == goTo {
			s.target = starts[s.target]
		}
	}
	return new(c.program)
}

func (c *compiler) add(s step) {
	c.f.Spend(3 * stepSize) // The slice grows by copying.
	c.steps = append(c.steps, s)
}

// needsLanes reports whether v reads its operand i as a vector.
func needsLanes(v *ir.Value, i int) bool {
	switch v.Op {
	case ir.Load:
		return i == 1 || v.Varying
	case ir.Lanes, ir.Extract, ir.LoadElement, ir.LoadTile:
		return false
	case ir.ReadLane, ir.WriteLane, ir.StoreElement, ir.StoreTile:
		return i == 0
	case ir.WriteReg:
		_, vector := ir.Reg(v.Aux).Index()
		return vector
	}
	return v.Varying || v.Op == ir.Ballot || v.Op == ir.Any
}

// stored returns the value in whose slot v is found. Neither a result of a Tuple nor a zero extension needs a step.
func stored(v *ir.Value) *ir.Value {
	for (v.Op == ir.Extract || v.Op == ir.ZExt) && v.Args[0].Block != nil {
		v = v.Args[0]
	}
	return v
}

// countUses gives lasting slots to the phis and to the lanes of uniform values, and counts the uses of the rest.
func (c *compiler) countUses(f *ir.Func) {
	for _, block := range f.Blocks {
		for _, phi := range block.Phis {
			c.slots[phi.ID], c.pending[phi.ID] = c.fresh(c.size(phi)), -1
		}
		for _, v := range slices.Concat(block.Phis, block.Values) {
			for i, arg := range v.Args {
				if arg.Block != nil && !arg.Varying && needsLanes(v, i) && c.broadcast[arg.ID] == noSlot {
					c.broadcast[arg.ID] = c.fresh(c.f.Lanes)
				}
				if arg = stored(arg); arg.Block != block || v.Op == ir.Phi {
					c.pending[arg.ID] = -1
				} else if c.pending[arg.ID] >= 0 {
					c.pending[arg.ID]++
				}
			}
		}
		if block.Control != nil {
			c.pending[stored(block.Control).ID] = -1
		}
	}
}

func (c *compiler) width(v *ir.Value) int {
	if v.Varying {
		return c.f.Lanes
	}
	return 1
}

func (c *compiler) size(v *ir.Value) int {
	switch v.Op {
	case ir.Load:
		return c.width(v) * v.Access().Words()
	case ir.Product:
		return c.width(v) * v.Matrix().Operands(c.f.Lanes).C
	}
	return c.width(v)
}

func (c *compiler) fresh(size int) slot {
	c.f.Spend(size) // which also keeps slots within their type
	c.frameSize += size
	return slot(c.frameSize - size)
}

// define gives v a slot. Values that stay inside their block share slots, which keeps the frame in the cache.
func (c *compiler) define(v *ir.Value) slot {
	size := c.size(v)
	if free := c.free[size]; len(free) > 0 && c.pending[v.ID] >= 0 {
		c.slots[v.ID], c.free[size] = free[len(free)-1], free[:len(free)-1]
	} else {
		c.slots[v.ID] = c.fresh(size)
	}
	return c.slots[v.ID]
}

func (c *compiler) operand(v *ir.Value, lanes bool) slot {
	switch {
	case v.Block == nil:
		return c.constant(v)
	case lanes && !v.Varying:
		return c.broadcast[v.ID]
	}
	return c.slots[v.ID]
}

func (c *compiler) constant(v *ir.Value) slot {
	at, ok := c.known[v]
	if !ok {
		at = ^slot(len(c.constants))
		c.known[v] = at
		c.f.Spend(2 * 8 * c.f.Lanes)
		if v.Op == ir.Table {
			c.constants = append(c.constants, v.Table()...)
		} else {
			c.constants = append(c.constants, slices.Repeat([]uint64{v.Aux}, c.f.Lanes)...)
		}
	}
	return at
}

func (c *compiler) value(v *ir.Value) {
	if order, _ := v.Fence(); v.Op == ir.Fence && order&ir.StoreLoad == 0 && !v.Polls() {
		return // Accesses keep every other order. See reordersAccesses.
	}
	s := step{evaluate: v.Evaluator(), n: int32(c.width(v)), op: v.Op, varying: v.Varying, aux: v.Aux, access: v.Access()}
	s.unmasked, s.polls = s.access != nil && v.Args[1].Is(1), v.Polls()
	switch v.Op {
	case ir.Product:
		s.product = productFor(v.Matrix(), c.f.Lanes)
	case ir.LoadTile:
		s.aux = uint64(v.Type.Bits() / 32)
	case ir.StoreTile:
		s.aux = uint64(v.Args[0].Type.Bits() / 32)
	}
	for i, arg := range v.Args {
		s.args = append(s.args, c.operand(arg, needsLanes(v, i)))
	}
	for i, field := range []*slot{&s.a, &s.b, &s.c}[:min(3, len(s.args))] {
		*field = s.args[i]
	}
	if stored(v) != v {
		c.slots[v.ID] = s.a + slot(v.Aux)*slot(s.n)
	} else {
		if v.Type != ir.Void {
			s.d = c.define(v)
		}
		c.add(s)
	}
	c.broadcastIfNeeded(v)
	for _, arg := range v.Args {
		if arg = stored(arg); c.pending[arg.ID] > 0 {
			if c.pending[arg.ID]--; c.pending[arg.ID] == 0 {
				c.free[c.size(arg)] = append(c.free[c.size(arg)], c.slots[arg.ID])
			}
		}
	}
}

func (c *compiler) broadcastIfNeeded(v *ir.Value) {
	if to := c.broadcast[v.ID]; to != noSlot {
		c.add(step{evaluate: repeat, d: to, a: c.slots[v.ID], n: int32(c.f.Lanes)})
	}
}

func move(d, a, _, _ []uint64) { copy(d, a) }

func repeat(d, a, _, _ []uint64) {
	for i := range d {
		d[i] = a[0]
	}
}

func (c *compiler) exit(block *ir.Block, starts []int) {
	switch block.Exit {
	case ir.Goto:
		c.edge(block, block.Succs[0], starts)
	case ir.If:
		branch := len(c.steps)
		c.add(step{action: skipUnless, a: c.operand(block.Control, false)})
		c.edge(block, block.Succs[0], starts)
		c.steps[branch].target = len(c.steps)
		c.edge(block, block.Succs[1], starts)
	case ir.Jump:
		c.add(step{action: jump, a: c.operand(block.Control, false), n: c.costFrom(0)})
	case ir.End:
		c.add(step{action: end, n: c.costFrom(0)})
	case ir.Trap:
		c.add(step{action: trap, target: len(c.traps)})
		c.traps = append(c.traps, wave.Fault{PC: block.PC, Reason: block.Reason})
	}
}

func (c *compiler) costFrom(start int) int32 {
	return int32(min(len(c.steps)-start+1, 1<<12) * stepCost)
}

// edge sets the phis of a block and goes there. Only an edge that closes a loop has a cost.
func (c *compiler) edge(from, to *ir.Block, starts []int) {
	index := from.PredIndex(to)
	c.f.Spend(index)
	sources := make([]slot, len(to.Phis))
	for i, phi := range to.Phis {
		arg := phi.Args[index]
		sources[i] = c.operand(arg, phi.Varying)
		if arg != phi && stored(arg).Op == ir.Phi && stored(arg).Block == to { // It may be overwritten first.
			copied := c.fresh(c.width(phi))
			c.add(step{evaluate: move, d: copied, a: sources[i], n: int32(c.width(phi))})
			sources[i] = copied
		}
	}
	for i, phi := range to.Phis {
		// Even an undefined operand is copied: what an earlier program left in the slot may be too wide for its type.
		if phi.Args[index] != phi {
			c.add(step{evaluate: move, d: c.slots[phi.ID], a: sources[i], n: int32(c.width(phi))})
		}
	}
	s := step{action: goTo, target: to.Index}
	if to.Index <= from.Index {
		s.n = c.costFrom(starts[to.Index])
	}
	c.add(s)
}
