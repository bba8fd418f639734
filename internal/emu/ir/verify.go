package ir

import (
	"errors"
	"fmt"
	"slices"
)

// typeOf returns the type of a pure operation's result, or false if the operands do not suit it.
func (f *Func) typeOf(op Op, args []*Value) (t Type, ok bool) {
	if len(args) == 0 {
		return Void, false
	}
	first := args[0].Type
	isNumber := first == I32 || first == I64
	if t = ops[op].result; t == Void {
		t = first
	}
	switch op {
	case Select:
		t = args[len(args)-1].Type
		return t, hasTypes(args, Bool, t, t)
	case Shl, Shr, Sar, FScale:
		return t, isNumber && hasTypes(args, first, I32)
	case And, Or, Xor:
		return t, hasTypes(args, first, first)
	case Ballot:
		return f.MaskType(), hasTypes(args, Bool)
	case Any:
		return t, hasTypes(args, Bool)
	case Lanes:
		return t, hasTypes(args, f.MaskType())
	case ReadLane, Shuffle:
		return t, hasTypes(args, I32, I32)
	case WriteLane:
		return t, hasTypes(args, I32, I32, I32)
	case Send:
		return t, hasTypes(args, I32, I32, Bool)
	case FDivFMA:
		return t, isNumber && hasTypes(args, first, first, first, Bool)
	}
	defined := first == I32 && ops[op].narrow != nil || first == I64 && ops[op].wide != nil ||
		isNumber && (op == FCmp || op.IsCompound())
	alike := !slices.ContainsFunc(args, func(v *Value) bool { return v.Type != first })
	return t, defined && alike && len(args) == op.operands()
}

// operands returns how many an operation takes whose operands all have one type.
func (op Op) operands() int {
	switch {
	case op.MultipliesAndAdds(), op == FDivScale, op == FDivFixup:
		return 3
	case op.Commutes(), op >= Eq && op <= FCmp, op == Sub, op == Pack, op == FSub, op == FDiv, op == FFlushIf:
		return 2
	}
	return 1
}

// resultType returns that of a Tuple's result, or Void if there is no such result.
func (v *Value) resultType(i int) Type {
	switch {
	case v.Op == Load && i < v.Access().Words():
		return I32
	case v.Op == Product && i < len(v.Args):
		return v.Matrix().C.Type()
	case v.Op == FDivScale && i < 2:
		return [...]Type{v.Arg(0).Type, Bool}[i]
	}
	return Void
}

// Verify returns an error unless f keeps the rules of the IR. Its blocks must have been sorted.
func (f *Func) Verify() error {
	c := verifier{f, map[*Value]int{}}
	for i, b := range f.Blocks {
		if b.Index != i {
			return fmt.Errorf("%v is in position %d", b, i)
		}
		for at, v := range slices.Concat(b.Phis, b.Values) {
			if _, twice := c.position[v]; twice || v.Block != b || (v.Op == Phi) != (at < len(b.Phis)) {
				return fmt.Errorf("%v is misplaced in %v", v, b)
			}
			c.position[v] = at
		}
	}
	for _, b := range f.Blocks {
		if err := c.block(b); err != nil {
			return fmt.Errorf("%v: %w", b, err)
		}
	}
	for _, b := range f.Blocks {
		for _, v := range slices.Concat(b.Phis, b.Values) {
			if err := c.value(v); err != nil {
				return fmt.Errorf("%v in %v: %w", v, b, err)
			}
		}
	}
	return nil
}

type verifier struct {
	*Func
	position map[*Value]int // in its block
}

// exits gives the number of successors of each exit, and the type of its control.
var exits = [...]struct {
	name    string
	succs   int
	control Type
}{Goto: {"goto", 1, Void}, If: {"if", 2, Bool}, Jump: {"jump", 0, I64}, End: {"end", 0, Void}, Trap: {"trap", 0, Void}}

var errPhiOperands = errors.New("a phi needs an operand for each predecessor")

func (b *Block) checkEdges() error {
	switch exit := exits[b.Exit]; {
	case b.Exit == 0:
		return errors.New("it has no exit")
	case (b.Index == 0) != (len(b.Preds) == 0):
		return errors.New("the entry must be the only block without a predecessor")
	case len(b.Succs) != exit.succs || exit.succs == 2 && b.Succs[0] == b.Succs[1]:
		return fmt.Errorf("%s needs %d different successors", exit.name, exit.succs)
	case slices.ContainsFunc(b.Succs, func(succ *Block) bool { return !slices.Contains(succ.Preds, b) }),
		slices.ContainsFunc(b.Preds, func(pred *Block) bool { return !slices.Contains(pred.Succs, b) }):
		return errors.New("its edges differ from those of its neighbours")
	}
	return nil
}

func (c verifier) block(b *Block) error {
	exit := exits[b.Exit]
	if err := b.checkEdges(); err != nil || exit.control == Void {
		return err
	}
	if control := b.Control.Resolved(); control.Type != exit.control || control.Varying {
		return fmt.Errorf("%s needs a uniform %v", exit.name, exit.control)
	}
	return c.available(b.Control.Resolved(), b, len(b.Phis)+len(b.Values))
}

// available checks that v has been computed on every path to a position in a block.
func (c verifier) available(v *Value, b *Block, at int) error {
	position, placed := c.position[v]
	if v.Op <= Undef || placed && v.Block.Dominates(b) && (v.Block != b || position < at) {
		return nil
	}
	return fmt.Errorf("%v is used where it may not have been computed", v)
}

func (c verifier) value(v *Value) error {
	if v.Resolved() != v {
		return nil // The next sweep drops it.
	}
	if v.Op == Phi && len(v.Args) != len(v.Block.Preds) {
		return errPhiOperands
	}
	for i := range v.Args {
		in, at := v.Block, c.position[v]
		if v.Op == Phi {
			in = in.Preds[i]
			at = len(in.Phis) + len(in.Values)
		}
		if err := c.available(v.Arg(i), in, at); err != nil {
			return err
		}
	}
	switch {
	case !c.wellTyped(v):
		return fmt.Errorf("the types do not suit %v", v.Op)
	case v.Varies() && !v.Varying:
		return errors.New("it is taken for uniform, but may vary")
	case slices.ContainsFunc(v.uniformOperands(), func(arg *Value) bool { return arg.Varying }):
		return fmt.Errorf("%v needs a uniform operand", v.Op)
	}
	return nil
}

func (v *Value) uniformOperands() []*Value {
	switch v.Op {
	case Lanes, LoadElement, Observe, Tally:
		return v.Args
	case ReadLane, WriteLane, StoreElement, StoreTile:
		return v.Args[1:]
	case LoadTile:
		return v.Args[:1]
	case WriteReg:
		if _, vector := Reg(v.Aux).Index(); !vector {
			return v.Args
		}
	}
	return nil
}

func (c verifier) wellTyped(v *Value) bool {
	is := func(result Type, operands ...Type) bool { return v.Type == result && hasTypes(v.Args, operands...) }
	switch a := v.Access(); v.Op {
	case Phi:
		return is(v.Type, slices.Repeat([]Type{v.Type}, len(v.Args))...)
	case Param:
		return is(Parameter(v.Aux).valueType())
	case WorkItem, ReadReg, BarrierState:
		return is(I32)
	case Clock:
		return is(I64)
	case Call:
		return is(helpers[v.Helper()].result, helpers[v.Helper()].operands...)
	case Extract: // A load that has no active lane becomes Undef.
		return len(v.Args) == 1 && v.Args[0].Type == Tuple &&
			(v.Args[0].Op == Undef || v.Type != Void && v.Type == v.Args[0].resultType(int(v.Aux)))
	case Load:
		return is(Tuple, a.Space.AddressType(), Bool)
	case Store:
		return is(Void, append([]Type{a.Space.AddressType(), Bool}, slices.Repeat([]Type{I32}, a.Words())...)...)
	case Atomic:
		return a.Atomic != 0 && 8*a.Size == v.Type.Bits() &&
			is(v.Type, []Type{a.Space.AddressType(), Bool, v.Type, v.Type}[:2+a.Atomic.Operands()]...)
	case WriteReg:
		return is(Void, I32)
	case LoadElement:
		return is(I32, I32)
	case StoreElement:
		return is(Void, I32, I32)
	case Product:
		return v.Type == Tuple && v.Matrix().takes(v.Args, c.Lanes)
	case LoadTile:
		return c.Subroutine && is(v.Type, I32, I32) && v.Args[1].Block == nil
	case StoreTile:
		return c.Subroutine && (is(Void, I32, I32) || is(Void, I64, I32))
	case Tally:
		return is(Void, Bool)
	case Observe:
		return is(Void, I64)
	case MarkSync, Fence, Barrier, Arrive, Await, Sleep, Yield, Interrupt:
		return is(Void)
	}
	t, ok := c.typeOf(v.Op, v.Args)
	return ok && t == v.Type
}
