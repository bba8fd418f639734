package ir

import "math/bits"

// simplify returns a simpler value that equals v, or nil. What its rules build must be uniform if v is.
func (b *Builder) simplify(v *Value) *Value {
	if folded := b.fold(v); folded != nil {
		return folded
	}
	if v.Op.Commutes() && v.Args[0].Block == nil && !v.Args[1].IsConst() {
		v.Args[0], v.Args[1] = v.Args[1], v.Args[0]
	}
	switch v.Op {
	case Add, Sub:
		return b.simplifySum(v)
	case Mul:
		return b.simplifyProduct(v)
	case And, Or, Xor:
		return b.simplifyLogic(v)
	case Shl, Shr, Sar:
		return b.simplifyShift(v)
	case Eq, Ne, Carry:
		return b.simplifyComparison(v)
	case LeU:
		return b.simplifyBound(v)
	case DotBytesUU, DotBytesSS:
		return b.simplifyDot(v)
	case Select:
		return b.simplifySelect(v)
	case Pack:
		return b.simplifyPack(v)
	case Lo, Hi:
		return b.simplifyHalf(v)
	case Ballot, Lanes, Any:
		return b.simplifyMask(v)
	case ReadLane, Shuffle:
		return b.simplifyLaneRead(v)
	case FMin, FMax:
		return b.simplifyExtreme(v)
	case Extract:
		return b.simplifyExtract(v)
	}
	return nil
}

// IsConst reports whether v is a Const.
func (v *Value) IsConst() bool { return v.Op == Const }

// element returns one lane of a Const or Table. Undef reads as zero.
func (v *Value) element(lane int) uint64 {
	if v.Op == Table {
		return v.Table()[lane]
	}
	return v.Aux
}

// fold evaluates an operation whose operands are all constant.
func (b *Builder) fold(v *Value) *Value {
	count := 1
	for _, arg := range v.Args {
		switch arg.Op {
		case Const, Undef:
		case Table:
			count = b.f.Lanes
		default:
			return nil
		}
	}
	evaluate := v.Evaluator()
	if evaluate == nil {
		return nil
	}
	lanes := make([]uint64, 4*count)
	for i, arg := range v.Args {
		for lane := range count {
			lanes[(i+1)*count+lane] = arg.element(lane)
		}
	}
	evaluate(lanes[:count], lanes[count:], lanes[2*count:], lanes[3*count:])
	if count == 1 {
		return b.Const(v.Type, lanes[0])
	}
	return b.Table(v.Type, func(lane int) uint64 { return lanes[lane] })
}

func (b *Builder) simplifySum(v *Value) *Value {
	x, y := v.Args[0], v.Args[1]
	switch {
	case y.Is(0):
		return x
	case v.Op == Sub && x == y:
		return b.Const(v.Type, 0)
	case v.Op == Sub && y.IsConst():
		return b.Imm(Add, x, -y.Aux)
	case v.Op == Add && y.IsConst() && x.Op == Add && x.Arg(1).IsConst() && v.Type == I64:
		// Only for I64: on I32 it would part a sum from its Carry.
		return b.Imm(Add, x.Arg(0), x.Arg(1).Aux+y.Aux)
	}
	return nil
}

func (b *Builder) simplifyProduct(v *Value) *Value {
	x, y := v.Args[0], v.Args[1]
	switch {
	case y.Is(0):
		return y
	case y.IsConst() && bits.OnesCount64(y.Aux) == 1:
		return b.Imm(Shl, x, uint64(bits.TrailingZeros64(y.Aux)))
	}
	return nil
}

func (b *Builder) simplifyShift(v *Value) *Value {
	x, count := v.Args[0], v.Args[1]
	limit := uint64(v.Type.Bits() - 1)
	if count.Op == And && count.Arg(1).IsConst() && count.Arg(1).Aux&limit == limit {
		return b.Op(v.Op, x, count.Arg(0))
	}
	n, ok := count.Constant()
	switch {
	case x.Is(0):
		return x
	case !ok:
		return nil
	case n > limit:
		return b.Imm(v.Op, x, n&limit)
	case n == 0:
		return x
	case v.Op == x.Op && x.Arg(1).IsConst() && n+x.Arg(1).Aux <= limit:
		return b.Imm(v.Op, x.Arg(0), n+x.Arg(1).Aux)
	case v.Op == Shr && x.Op == Shl && x.Arg(1).Is(n):
		return b.Imm(And, x.Arg(0), v.Type.Ones()>>n)
	case v.Op == Shr && x.soleSourceOf(v.Type.Ones()<<n) != nil:
		return b.Op(Shr, x.soleSourceOf(v.Type.Ones()<<n), count)
	case v.Op != Shl && x.Op == Pack && x.Arg(0).Is(0) && n <= 32: // How compilers extend and scale an index.
		if v.Op == Sar {
			return b.Imm(Shl, b.Op(SExt, x.Arg(1)), 32-n)
		}
		return b.Imm(Shl, b.Op(ZExt, x.Arg(1)), 32-n)
	}
	return nil
}

func (b *Builder) simplifyLogic(v *Value) *Value {
	op, x, y := v.Op, v.Args[0], v.Args[1]
	ones := v.Type.Ones()
	opposite := x.Negated() == y || y.Negated() == x
	switch {
	case op != And && y.Is(0), op == And && y.Is(ones), op != Xor && x == y:
		return x
	case op == And && (y.Is(0) || opposite), op == Xor && x == y:
		return b.Const(v.Type, 0)
	case op == Or && y.Is(ones), opposite:
		return b.Const(v.Type, ones)
	case y.IsConst() && x.Op == op && x.Arg(1).IsConst():
		return b.Op(op, x.Arg(0), b.Op(op, x.Arg(1), y))
	case op == And && y.IsConst() && x.PossibleBits(knownBitsDepth)&^y.Aux == 0:
		return x
	case op == And && v.Type == I64 && y.IsConst() && y.Aux|(y.Aux-1) == ones && x.Op == Add && x.Arg(1).IsConst() &&
		x.Arg(1).Aux&^y.Aux == 0: // Aligning an address leaves an aligned offset alone.
		return b.Op(Add, b.Op(And, x.Arg(0), y), x.Arg(1))
	case op == And && y.IsConst() && x.soleSourceOf(y.Aux) != nil:
		return b.Op(And, x.soleSourceOf(y.Aux), y)
	case op == And && y.IsConst() && x.Op == Shr && x.Arg(1).IsConst():
		if word := x.Arg(0).soleSourceOf(y.Aux << x.Arg(1).Aux); word != nil {
			return b.Op(And, b.Op(Shr, word, x.Arg(1)), y)
		}
	case (x.Op == Ballot || y.Op == Ballot) && !x.Varying && !y.Varying:
		return b.Op(Ballot, b.Op(op, b.Op(Lanes, x), b.Op(Lanes, y)))
	case v.Type == Bool && !y.IsConst():
		if simpler := b.combineMasks(op, x, y); simpler != nil {
			return simpler
		}
		return b.combineMasks(op, y, x)
	}
	return nil
}

// combineMasks knows enough to see that EXEC is, after an if or an if-else, what it was before.
func (b *Builder) combineMasks(op Op, x, y *Value) *Value {
	if b.f.Implies(x, y) {
		switch op {
		case And:
			return x
		case Or:
			return y
		}
		return b.Op(And, y, b.Not(x))
	}
	if op == Or && x.Op == And {
		for i := range 2 {
			if x.Arg(i).Negated() == y {
				return b.Op(Or, x.Arg(1-i), y)
			}
		}
	}
	return nil
}

const knownBitsDepth = 3

// soleSourceOf serves a field that is read back from a word that it was merged into. If v is an Or of which one operand
// has none of the wanted bits, it returns the other.
func (v *Value) soleSourceOf(wanted uint64) *Value {
	for i := 0; i < 2 && v.Op == Or; i++ {
		if v.Arg(i).PossibleBits(knownBitsDepth)&wanted == 0 {
			return v.Arg(1 - i)
		}
	}
	return nil
}

func (b *Builder) simplifyComparison(v *Value) *Value {
	x, y := v.Args[0], v.Args[1]
	holds := func(unequal *Value) *Value {
		if v.Op == Eq {
			return b.Not(unequal)
		}
		return unequal
	}
	switch {
	case v.Op == Carry && y.Is(0):
		return b.Bool(false)
	case v.Op == Carry:
		return nil
	case x == y:
		return holds(b.Bool(false))
	case x.Op == Add && y.Op == Add && x.Arg(0) == y.Arg(0) && x.Arg(1).IsConst() && y.Arg(1).IsConst():
		return holds(b.Bool(x.Arg(1) != y.Arg(1))) // two addresses in the code, as at a call or a return
	case x.Op == Ballot && !y.Varying:
		return holds(b.Op(Any, b.Op(Xor, x.Arg(0), b.Op(Lanes, y))))
	case x.Op == Select && y.IsConst() && x.Arg(1).IsConst() && x.Arg(2).IsConst():
		return b.Op(Select, x.Arg(0), b.Op(v.Op, x.Arg(1), y), b.Op(v.Op, x.Arg(2), y))
	}
	return nil
}

// simplifyBound tests in 32 bits whether an access ends within a uniform size.
func (b *Builder) simplifyBound(v *Value) *Value {
	end, size := v.Args[0], v.Args[1]
	if !end.Varying || size.Varying || size.Op != ZExt || end.Op != Add || end.Arg(0).Op != ZExt ||
		!end.Arg(1).IsConst() || end.Arg(1).Aux > I32.Ones() {
		return nil
	}
	length := b.Op(Lo, end.Arg(1))
	last := b.Op(Sub, size.Arg(0), length)
	return b.Op(And, b.Op(LeU, length, size.Arg(0)), b.Op(LeU, end.Arg(0).Arg(0), last))
}

// simplifyDot prefers the mixed product, which processors have. A byte without its top bit is of either kind.
func (b *Builder) simplifyDot(v *Value) *Value {
	for i, small := range v.Args[:2] {
		switch other := v.Args[1-i]; {
		case small.PossibleBits(knownBitsDepth)&0x80808080 != 0:
		case v.Op == DotBytesSS:
			return b.Op(DotBytesUS, small, other, v.Args[2])
		default:
			return b.Op(DotBytesUS, other, small, v.Args[2])
		}
	}
	return nil
}

func (b *Builder) simplifySelect(v *Value) *Value {
	c, x, y := v.Args[0], v.Args[1], v.Args[2]
	switch {
	case c.Is(1), x == y, y.Op == Undef:
		return x
	case c.Is(0), x.Op == Undef:
		return y
	case v.Type == Bool:
		return b.Op(Or, b.Op(And, c, x), b.Op(And, b.Not(c), y))
	case c.Negated() != nil:
		return b.Op(Select, c.Negated(), y, x)
	case x.Op == Select && x.Arg(0) == c:
		return b.Op(Select, c, x.Arg(1), y)
	}
	fuel := outsideFuel
	if before := b.outside(c, y, &fuel); before != y {
		return b.Op(Select, c, x, before)
	}
	return nil
}

const outsideFuel = 256

// outside returns an earlier value that equals v in the lanes that are not in a mask. It looks back through writes
// under that mask, also where they were made on some paths only.
func (b *Builder) outside(mask, v *Value, fuel *int) *Value {
	for ; *fuel > 0; *fuel-- {
		b.f.Spend(StepEffort)
		switch {
		case v.Op == Select && b.f.Implies(v.Arg(0), mask):
			v = v.Arg(2)
		case v.Op == Phi && len(v.Args) == 2 && mask.Varying && mask.AvailableAt(v.Block) && !v.Block.headsLoop():
			*fuel--
			common := b.outside(mask, v.Arg(0), fuel)
			if common != b.outside(mask, v.Arg(1), fuel) {
				return v
			}
			v = common
		default:
			return v
		}
	}
	return v
}

func (b *Builder) simplifyMask(v *Value) *Value {
	x := v.Args[0]
	switch {
	case v.Op == Any && !x.Varying, v.Op == Any && x.Op == Undef:
		return x
	case v.Op == Any && x.Op == Table:
		return b.Bool(true)
	case v.Op == Ballot && x.Op == Lanes, v.Op == Lanes && x.Op == Ballot:
		return x.Arg(0)
	case v.Op == Ballot && x.Block == nil:
		mask := uint64(0)
		for lane := range b.f.Lanes {
			mask |= x.element(lane) << lane
		}
		return b.Const(v.Type, mask)
	case v.Op == Lanes && x.Is(x.Type.Ones()):
		return b.Bool(true)
	case v.Op == Lanes && x.Block == nil:
		return b.Table(Bool, func(lane int) uint64 { return x.Aux >> lane })
	case v.Op == Lanes && x.Op == Select && x.Arg(1).IsConst() && x.Arg(2).IsConst():
		return b.Op(Select, x.Arg(0), b.Op(Lanes, x.Arg(1)), b.Op(Lanes, x.Arg(2)))
	}
	return nil
}

func (b *Builder) simplifyLaneRead(v *Value) *Value {
	x, lane := v.Args[0], v.Args[1]
	lanes := uint64(b.f.Lanes)
	switch {
	case !x.Varying:
		return x
	case v.Op == Shuffle && !lane.Varying:
		return b.Op(ReadLane, x, lane)
	case v.Op == Shuffle || !lane.IsConst():
		return nil
	case x.Op == Table:
		return b.Const(I32, x.element(int(lane.Aux%lanes)))
	}
	// Compilers spill scalars into lanes.
	for ; x.Op == WriteLane && x.Arg(2).IsConst(); b.f.Spend(StepEffort) {
		if x.Arg(2).Aux%lanes == lane.Aux%lanes {
			return x.Arg(1)
		}
		x = x.Arg(0)
	}
	if x != v.Args[0] {
		return b.Op(ReadLane, x, lane)
	}
	return nil
}

// simplifyExtreme drops max(x, x), with which compilers quiet a NaN, where x is already the result of arithmetic.
func (*Builder) simplifyExtreme(v *Value) *Value {
	if x := v.Args[0]; x == v.Args[1] && x.Op >= FAdd && x.Op <= FScale {
		return x
	}
	return nil
}

func (b *Builder) simplifyExtract(v *Value) *Value {
	if v.Args[0].Op == Undef { // The load had no active lane.
		return b.Undef(v.Type)
	}
	return nil
}
