package opt

import (
	"cmp"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Most indices and addresses are a uniform value plus a constant for each lane. The pass here rewrites them as just
// that sum, through loops too. Their arithmetic then needs no vectors, and an engine knows where the lanes of an access
// lie from each other.

// sum is uniform + lanes + scale × index.
type sum struct {
	part
	lanes *ir.Value // a Table whose least element is 0, or else 0
	index *ir.Value // what varies in an unknown way; nil if nothing does
	scale uint64
}

func (x sum) variesLike(y sum) bool {
	return x.lanes == y.lanes && x.index == y.index && x.scale == y.scale
}

type separator struct {
	*optimizer
	sums      []sum    // by ID; lanes is nil until a value has been visited
	unknown   []bool   // by ID: a phi whose operands do not vary alike
	widened   []uint64 // by ID: the bits that a phi gets by its back edges
	rewriting bool
}

func (o *optimizer) separateLanes() {
	n := o.f.NumValues()
	s := &separator{optimizer: o, sums: make([]sum, n), unknown: make([]bool, n), widened: make([]uint64, n)}
	for again := true; again; again = s.checkBackEdges() {
		for _, block := range o.f.Blocks {
			o.f.Spend(ir.VisitEffort * block.Size())
			for _, phi := range block.Phis {
				s.sums[phi.ID] = s.merge(phi)
			}
			for _, v := range block.Values {
				s.sums[v.ID] = s.derive(v)
			}
		}
	}
	s.rewrite()
}

// separatePointers repeats the pass for a loop whose pointer has only now shed its masks.
func (o *optimizer) separatePointers() {
	for _, block := range o.f.Blocks {
		for _, phi := range block.Phis {
			if !phi.Varying || len(phi.Args) != 2 {
				continue
			}
			start, next := phi.Args[0], phi.Args[1]
			for start.Op == ir.Add && start.Args[0].Varying != start.Args[1].Varying {
				o.f.Spend(ir.StepEffort)
				start = start.Args[slices.IndexFunc(start.Args, func(arg *ir.Value) bool { return arg.Varying })]
			}
			if _, step := otherOperand(next, ir.Add, phi); step != nil && !step.Varying && start.Op == ir.Table {
				o.separateLanes()
				return
			}
		}
	}
}

// of returns the sum that a value is.
func (s *separator) of(v *ir.Value) sum {
	switch v.Op {
	case ir.Const, ir.Undef:
		return sum{part: s.constant(v.Type, v.Aux), lanes: s.Const(v.Type, 0)}
	case ir.Table:
		return s.plusLanes(s.constant(v.Type, 0), v)
	}
	return s.sums[v.ID]
}

// whole returns the sum for a value that cannot be taken apart.
func (s *separator) whole(v *ir.Value, possible uint64) sum {
	if v.Varying {
		return sum{s.constant(v.Type, 0), s.Const(v.Type, 0), v, 1}
	}
	return sum{part: part{value: v, possible: possible & v.Type.Ones()}, lanes: s.Const(v.Type, 0)}
}

// plusLanes returns the sum of a part and any constant for each lane.
func (s *separator) plusLanes(p part, lanes *ir.Value) sum {
	t, least := lanes.Type, lanes.Aux
	if table := lanes.Table(); table != nil {
		least = slices.MinFunc(table, func(x, y uint64) int { return cmp.Compare(t.Signed(x), t.Signed(y)) })
	}
	if least == 0 {
		return sum{part: p, lanes: lanes}
	}
	return sum{part: s.apply(ir.Add, t, p, s.constant(t, least)), lanes: s.Imm(ir.Sub, lanes, least)}
}

func isNumber(v *ir.Value) bool { return v.Type == ir.I32 || v.Type == ir.I64 }

// merge hopes that a phi's back edges bring what the others do.
func (s *separator) merge(phi *ir.Value) (merged sum) {
	if !isNumber(phi) {
		return sum{}
	}
	possible := s.widened[phi.ID]
	for i, arg := range phi.Args {
		if phi.Block.Preds[i].Index >= phi.Block.Index || arg.Op == ir.Undef {
			continue
		}
		x := s.of(arg)
		if merged.lanes != nil && !x.variesLike(merged) || x.index != nil && !x.index.AvailableAt(phi.Block) {
			s.unknown[phi.ID] = true
		}
		merged, possible = x, possible|x.possible
	}
	if merged.lanes == nil || s.unknown[phi.ID] || !phi.Varying {
		s.unknown[phi.ID] = phi.Varying
		return s.whole(phi, possible)
	}
	merged.part = part{possible: possible}
	return merged
}

// checkBackEdges reports whether merge has hoped for too much.
func (s *separator) checkBackEdges() (again bool) {
	for _, block := range s.f.Blocks {
		for _, phi := range block.Phis {
			for i, arg := range phi.Args {
				if block.Preds[i].Index < block.Index || arg.Op == ir.Undef || !isNumber(phi) || s.unknown[phi.ID] {
					continue
				}
				x, hoped := s.of(arg), s.sums[phi.ID]
				if !x.variesLike(hoped) {
					s.unknown[phi.ID], again = true, true
				} else if more := x.possible &^ hoped.possible; more != 0 {
					if s.widened[phi.ID] != 0 { // It counts. Settle at once on what the loop cannot change.
						more = fromLowest(more) & phi.Type.Ones()
					}
					s.widened[phi.ID], again = s.widened[phi.ID]|more, true
				}
			}
		}
	}
	return again
}

func (s *separator) derive(v *ir.Value) sum {
	if !isNumber(v) {
		return sum{}
	}
	var args [3]sum
	for i, arg := range v.Args[:min(len(v.Args), len(args))] {
		if isNumber(arg) {
			args[i] = s.of(arg)
		}
	}
	if !v.Varying {
		if v.Op == ir.Select {
			return s.whole(v, args[1].possible|args[2].possible)
		}
		return s.whole(v, possibleResult(v.Op, v.Type, args[0].part, args[1].part).possible)
	}
	if x := args[0]; v.Op == ir.Lo && x.index != nil && slices.Contains([]ir.Op{ir.Pack, ir.ZExt, ir.SExt}, x.index.Op) {
		if low := s.of(x.index.Args[0]); low.index == nil { // Compilers use the 64-bit multiply-add for 32 bits too.
			rest := s.plusLanes(s.apply(ir.Lo, ir.I32, x.part, part{}), s.Op(ir.Lo, x.lanes))
			return s.plus(ir.Add, ir.I32, rest, s.times(ir.I32, low, x.scale&ir.I32.Ones()))
		}
	}
	if v.Type == ir.I64 || cmp.Or(args[0].index, args[1].index, args[2].index) == nil { // Only addresses need an index.
		if result, ok := s.combine(v, args[0], args[1], args[2]); ok {
			return result
		}
	}
	return s.whole(v, 0)
}

func (s *separator) combine(v *ir.Value, x, y, z sum) (result sum, ok bool) {
	t := v.Type
	switch {
	case v.Op == ir.WorkItem:
		return s.workItem(v)
	case v.Op == ir.Add && (x.index == nil || y.index == nil), v.Op == ir.Sub && y.index == nil:
		return s.plus(v.Op, t, x, y), true
	case v.Op == ir.Mul && v.Args[1].IsConst():
		return s.times(t, x, y.possible), true
	case v.Op == ir.Shl && v.Args[1].IsConst():
		return s.times(t, x, 1<<(y.possible%uint64(t.Bits()))), true
	case v.Op == ir.Select && !v.Args[0].Varying && y.variesLike(z):
		y.part = part{possible: y.possible | z.possible}
		if s.rewriting {
			y.value = s.Op(ir.Select, v.Args[0], s.of(v.Args[1]).value, z.value)
		}
		return y, true
	case x.lanes == nil || x.index != nil || y.index != nil || v.Evaluator() == nil || len(v.Args) > 2:
		return result, false
	case x.exact && (y.exact || len(v.Args) == 1) && v.Op != ir.Call:
		operands := []*ir.Value{s.Imm(ir.Add, x.lanes, x.possible)}
		if len(v.Args) == 2 {
			operands = append(operands, s.Imm(ir.Add, y.lanes, y.possible))
		}
		return s.plusLanes(s.constant(t, 0), s.Op(v.Op, operands...)), true
	}
	return s.combineBits(v, x, y)
}

// plus adds or subtracts. Only one of the sums may have an index.
func (s *separator) plus(op ir.Op, t ir.Type, x, y sum) sum {
	lanes := x.lanes
	if !y.lanes.Is(0) {
		lanes = s.Op(op, lanes, y.lanes)
	}
	result := s.plusLanes(s.apply(op, t, x.part, y.part), lanes)
	result.index, result.scale = cmp.Or(x.index, y.index), x.scale|y.scale
	return result
}

func (s *separator) times(t ir.Type, x sum, c uint64) sum {
	result := s.plusLanes(s.apply(ir.Mul, t, x.part, s.constant(t, c)), s.Imm(ir.Mul, x.lanes, c))
	if x.index != nil {
		result.index, result.scale = x.index, x.scale*c
	}
	return result
}

// reach returns the bits in which the lanes of a sum can differ from its uniform part, and the bits that a carry can
// come into.
func (x sum) reach() (changed, carried uint64) {
	for _, element := range x.lanes.Table() {
		carries := (x.possible + element) ^ x.possible ^ element
		changed, carried = changed|element|carries, carried|carries
		if x.possible+element < element {
			return ^uint64(0), ^uint64(0)
		}
	}
	return changed, carried
}

// combineBits serves the operations that take each term of a sum apart, if no carry is in the way.
func (s *separator) combineBits(v *ir.Value, x, y sum) (result sum, ok bool) {
	t, op, sign := v.Type, v.Op, uint64(1)<<(v.Args[0].Type.Bits()-1)
	changed, carried := x.reach()
	wraps := changed&^v.Args[0].Type.Ones() != 0 || changed == ^uint64(0)
	uniform := func() part { return s.apply(op, t, x.part, y.part) }
	switch op {
	case ir.And, ir.Or, ir.Xor:
		if y.exact && y.lanes.Is(0) && op == ir.And && changed&t.Ones()&^y.possible == 0 ||
			y.lanes.Is(0) && op != ir.And && changed&y.possible == 0 {
			return sum{part: uniform(), lanes: x.lanes}, true
		}
		if y.exact { // A constant's bits go to whichever term has a place for them.
			all := s.Imm(ir.Add, y.lanes, y.possible)
			y = sum{part: s.constant(t, y.possible&^changed), lanes: s.Imm(ir.And, all, changed)}
			if all.Op == ir.Table {
				y = sum{part: s.constant(t, 0), lanes: all}
			}
		}
		yChanged, _ := y.reach()
		if (x.possible|y.possible)&(changed|yChanged|y.lanes.Aux) == 0 {
			return s.plusLanes(uniform(), s.Op(op, x.lanes, y.lanes)), true
		}
	case ir.Shr, ir.Sar:
		if n := y.possible % uint64(t.Bits()); v.Args[1].IsConst() && !wraps && carried>>n&1 == 0 &&
			(op == ir.Shr || changed&sign == 0) {
			return s.plusLanes(uniform(), s.Imm(ir.Shr, x.lanes, n)), true
		}
	case ir.ZExt, ir.SExt, ir.Pack:
		if !wraps && (op != ir.SExt || changed&sign == 0) && (op != ir.Pack || y.lanes.Is(0)) {
			return s.plusLanes(uniform(), s.Op(ir.ZExt, x.lanes)), true
		}
	case ir.Lo:
		return s.plusLanes(uniform(), s.Op(ir.Lo, x.lanes)), true
	case ir.Hi:
		if changed>>32 == 0 {
			return sum{part: uniform(), lanes: s.I32(0)}, true
		}
	}
	return result, false
}

// workItem takes the bits that number the lanes of a wave from those that number the waves.
func (s *separator) workItem(v *ir.Value) (result sum, ok bool) {
	side := uint64(s.f.Shape[v.Aux])
	if side == 0 {
		return result, false
	}
	inner := s.lanesPerStep(v)
	first := part{possible: ir.I32.Ones()}
	if s.rewriting {
		first.value = s.Op(ir.ReadLane, s.WorkItem(int(v.Aux)), s.I32(0))
	}
	return sum{
		part:  s.apply(ir.And, ir.I32, first, s.constant(ir.I32, (side-1)&^(uint64(s.f.Lanes)/inner-1))),
		lanes: s.laneCoordinates(v),
	}, true
}

// rewrite replaces each sum that has no index. One that has may take more operations than before, so it is written out
// only as an address.
func (s *separator) rewrite() {
	type replacement struct{ old, with *ir.Value }
	var replacements, phis []replacement
	s.Forget()
	s.rewriting = true
	for _, block := range s.f.Blocks {
		s.Enter(block)
		values := block.Values
		block.Values = make([]*ir.Value, 0, len(values))
		note := func(v *ir.Value) {
			if x := s.sums[v.ID]; v.Varying && x.lanes != nil && x.index == nil {
				replacements = append(replacements, replacement{v, s.written(x)})
			}
		}
		for _, phi := range slices.Clone(block.Phis) {
			if x := &s.sums[phi.ID]; s.unknown[phi.ID] {
				*x = s.whole(phi, 0)
			} else if phi.Varying && isNumber(phi) {
				x.value = s.f.NewPhi(block, phi.Type)
				phis = append(phis, replacement{phi, x.value})
				note(phi)
			}
		}
		for _, v := range values {
			if s.sums[v.ID] = s.derive(v); v.Access() != nil && s.of(v.Args[0]).index != nil {
				v.Args[0] = s.written(s.of(v.Args[0]))
			}
			s.Append(v)
			note(v)
		}
	}
	for _, phi := range phis {
		for _, arg := range phi.old.Args {
			phi.with.Args = append(phi.with.Args, s.of(arg).value)
		}
	}
	for _, r := range replacements {
		s.replace(r.old, r.with)
	}
	s.changed = true // At least the demands are lost.
	s.sweep()
}

func (s *separator) written(x sum) *ir.Value {
	varying := x.lanes
	if x.index != nil {
		varying = s.Op(ir.Add, s.Imm(ir.Mul, x.index, x.scale), varying)
	}
	return s.Op(ir.Add, varying, x.value)
}
