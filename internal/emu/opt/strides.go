package opt

import (
	"math/bits"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// A code generator cuts a wave into parts, one for each vector register. The analysis here finds the values that step
// evenly from lane to lane within every part, so that their addresses need no gather.

// Strides is the result of [FindStrides].
type Strides struct {
	facts     []progression // by ID
	partLanes int
	rowLanes  int
}

// progression says that lane i of each part holds first + i*stride, in the value's width.
type progression struct {
	state    uint8
	stride   uint64
	possible uint64 // the bits that first can have
}

const (
	unseen = iota
	even
	irregular
)

var noProgression = progression{state: irregular}

// FindStrides analyses an optimized Func for parts of that many lanes. It assumes that a Global or Shared load
// from an address of stride 0 is made once for a part, and given to all its lanes.
func FindStrides(f *ir.Func, partLanes int) *Strides {
	s := &Strides{facts: make([]progression, f.NumValues()), partLanes: partLanes, rowLanes: f.RowLanes}
	for again := true; again; {
		again = false
		for _, block := range f.Blocks {
			f.Spend(ir.VisitEffort * block.Size())
			for _, phi := range block.Phis {
				merged := s.facts[phi.ID]
				for _, arg := range phi.Args {
					merged = merged.merge(s.fact(arg))
				}
				if old := s.facts[phi.ID]; merged != old {
					if old.state == even { // Settle at once on what a loop cannot change.
						merged.possible = fromLowest(merged.possible) & phi.Type.Ones()
					}
					s.facts[phi.ID], again = merged, true
				}
			}
			for _, v := range block.Values {
				s.facts[v.ID] = s.derive(v)
			}
		}
	}
	return s
}

// Of returns the step from each lane of a part to the next, if it is one constant.
func (s *Strides) Of(v *ir.Value) (stride int64, ok bool) {
	if !v.Varying {
		return 0, true
	}
	p := s.fact(v)
	if v.Type == ir.I32 {
		return int64(int32(p.stride)), p.state == even
	}
	return int64(p.stride), p.state == even
}

func (s *Strides) fact(v *ir.Value) progression {
	switch {
	case v.Op == ir.Const || v.Op == ir.Undef:
		return progression{even, 0, v.Aux}
	case v.Op == ir.Table && s.facts[v.ID].state == unseen:
		s.facts[v.ID] = s.ofTable(v)
	}
	return s.facts[v.ID]
}

func (s *Strides) ofTable(v *ir.Value) progression {
	lanes, ones := v.Table(), v.Type.Ones()
	p := progression{state: even, stride: (lanes[1] - lanes[0]) & ones}
	for lane, element := range lanes {
		if lane%s.partLanes == 0 {
			p.possible |= element
		} else if element != (lanes[lane-1]+p.stride)&ones {
			return noProgression
		}
	}
	return p
}

func (p progression) merge(q progression) progression {
	switch {
	case p.state == unseen:
		return q
	case q.state == unseen:
		return p
	case p.state == irregular || q.state == irregular || p.stride != q.stride:
		return noProgression
	}
	return progression{even, p.stride, p.possible | q.possible}
}

// fromLowest returns the lowest set bit of x and all bits above it.
func fromLowest(x uint64) uint64 { return x | -x }

// counter returns the bits that count the lanes, if nothing else is in them and so no lane carries out of them.
func (s *Strides) counter(p progression, t ir.Type) (field uint64, ok bool) {
	field = p.stride * uint64(s.partLanes-1)
	small := p.stride <= t.Ones()/2/uint64(s.partLanes)
	return field, bits.OnesCount64(p.stride) <= 1 && small && p.possible&field == 0
}

func (s *Strides) derive(v *ir.Value) progression {
	ones := v.Type.Ones()
	var args [3]progression
	flat := true
	switch v.Op {
	case ir.WorkItem:
		if s.rowLanes < s.partLanes {
			return noProgression
		}
		if v.Aux > 0 {
			return progression{even, 0, v.PossibleBits(1)}
		}
		return progression{even, 1, v.PossibleBits(1) &^ uint64(s.partLanes-1)}
	case ir.Load:
		if address := s.fact(v.Args[0]); address.state == even && address.stride == 0 && v.Access().Space <= ir.Shared {
			return progression{state: even}
		}
		return noProgression
	case ir.Store, ir.Atomic, ir.Lanes, ir.WriteLane, ir.Shuffle, ir.Send, ir.ReadReg, ir.LoadElement,
		ir.Ballot, ir.Any, ir.ReadLane, ir.Product, ir.LoadTile, ir.StoreTile:
		if v.Varying {
			return noProgression
		}
		return progression{even, 0, ones}
	}
	for i, arg := range v.Args {
		if args[i] = s.fact(arg); args[i].state != even {
			return noProgression
		}
		flat = flat && args[i].stride == 0
	}
	if p, ok := s.combine(v, args[0], args[1], args[2]); ok {
		return progression{even, p.stride & ones, p.possible & ones}
	}
	if flat {
		return progression{even, 0, ones}
	}
	return noProgression
}

func (s *Strides) combine(v *ir.Value, x, y, z progression) (p progression, ok bool) {
	if len(v.Args) == 0 {
		return p, false
	}
	field, counts := s.counter(x, v.Args[0].Type)
	c, constant := v.Args[len(v.Args)-1].Constant()
	n := c % uint64(max(v.Type.Bits(), 1))
	switch v.Op {
	case ir.Add:
		return progression{even, x.stride + y.stride, possibleSum(x.possible, y.possible)}, true
	case ir.Sub:
		return progression{even, x.stride - y.stride, fromLowest(x.possible | y.possible)}, true
	case ir.Mul:
		possible := fromLowest((x.possible & -x.possible) * (y.possible & -y.possible))
		return progression{even, x.stride * c, possible}, constant || x.stride|y.stride == 0
	case ir.Shl:
		return progression{even, x.stride << n, x.possible << n}, constant
	case ir.Shr, ir.Sar:
		possible := x.possible >> n
		if sign := v.Type.Bits() - 1; v.Op == ir.Sar {
			possible = uint64(int64(x.possible|-(x.possible>>sign)<<sign) >> n)
		}
		return progression{even, x.stride >> n, possible}, constant && counts && (x.stride>>n != 0 || field>>n == 0)
	case ir.And:
		if counts && y.stride == 0 && y.possible&field == 0 {
			return progression{even, 0, x.possible & y.possible}, true
		}
		return progression{even, x.stride, x.possible & c}, constant && counts && c&field == field
	case ir.Or, ir.Xor:
		p = progression{even, x.stride | y.stride, x.possible | y.possible}
		_, counts = s.counter(p, v.Type)
		return p, counts && (x.stride == 0 || y.stride == 0)
	case ir.Select:
		p = y.merge(z)
		return p, x.stride == 0 && p.state == even
	case ir.Lo:
		return x, true
	case ir.ZExt:
		return x, counts
	case ir.SExt:
		return progression{even, x.stride, uint64(int32(x.possible))}, counts
	case ir.Pack:
		return progression{even, x.stride, x.possible | y.possible<<32}, counts && y.stride == 0
	}
	return p, false
}

func possibleSum(x, y uint64) uint64 {
	common := x & y
	if common == 0 {
		return x | y
	}
	reach := ^uint64(0) >> max(bits.LeadingZeros64(x|y)-1, 0)
	return x | y | fromLowest(common)&reach
}
