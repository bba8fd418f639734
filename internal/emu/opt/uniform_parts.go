package opt

import (
	"math/bits"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// part is the uniform term of a sum. While the sums are analyzed, only its bits are known.
type part struct {
	value    *ir.Value
	possible uint64 // the bits that it can have
	exact    bool   // it has just those
}

func (s *separator) constant(t ir.Type, c uint64) part {
	p := part{possible: c & t.Ones(), exact: true}
	if s.rewriting {
		p.value = s.Const(t, c)
	}
	return p
}

// apply computes an operation of parts, whose result has type t.
func (s *separator) apply(op ir.Op, t ir.Type, x, y part) part {
	p := possibleResult(op, t, x, y)
	if p.possible &= t.Ones(); p.exact || p.possible == 0 {
		return s.constant(t, p.possible)
	}
	if !s.rewriting {
		return p
	}
	// A constant stays outermost, so that neighbouring addresses share the rest.
	xRest, xOffset := s.withoutOffset(x.value)
	switch op {
	case ir.Add, ir.Sub:
		yRest, yOffset := s.withoutOffset(y.value)
		p.value = s.Op(ir.Add, s.Op(op, xRest, yRest), s.Op(op, xOffset, yOffset))
	case ir.Mul:
		p.value = s.Op(ir.Add, s.Op(op, xRest, y.value), s.Op(op, xOffset, y.value))
	case ir.ZExt, ir.SExt, ir.Lo, ir.Hi:
		p.value = s.Op(op, x.value)
	default:
		p.value = s.Op(op, x.value, y.value)
	}
	return p
}

func (s *separator) withoutOffset(v *ir.Value) (rest, offset *ir.Value) {
	switch {
	case v.IsConst():
		return s.Const(v.Type, 0), v
	case v.Op == ir.Add && v.Arg(1).IsConst():
		return v.Arg(0), v.Arg(1)
	}
	return v, s.Const(v.Type, 0)
}

// possibleResult returns the bits that an operation can give. They may reach beyond its type.
func possibleResult(op ir.Op, t ir.Type, x, y part) part {
	a, b, exact := x.possible, y.possible, x.exact && y.exact
	count := b % uint64(max(t.Bits(), 1))
	switch {
	case op == ir.Add && exact:
		return part{nil, a + b, true}
	case op == ir.Add:
		return part{possible: ir.PossibleSum(a, b)}
	case op == ir.Sub && (exact || b == 0):
		return part{nil, a - b, exact}
	case op == ir.Sub:
		return part{possible: fromLowest(a | b)}
	case op == ir.Mul && (exact || y.exact && b&(b-1) == 0):
		return part{nil, a * b, exact}
	case op == ir.Mul:
		return part{possible: ir.PossibleProduct(a, b)}
	case op == ir.And:
		return part{nil, a & b, exact}
	case op == ir.Xor && exact:
		return part{nil, a ^ b, true}
	case op == ir.Or, op == ir.Xor:
		return part{nil, a | b, exact}
	case op == ir.MinU:
		return part{possible: (a | b) & upToHighest(min(a, b))}
	case op == ir.Shl && y.exact:
		return part{nil, a << count, exact}
	case op == ir.Shr && y.exact:
		return part{nil, a >> count, exact}
	case op == ir.Sar && y.exact:
		return part{nil, uint64(t.Signed(a) >> count), exact}
	case op == ir.ZExt, op == ir.Lo:
		return part{nil, a, x.exact}
	case op == ir.SExt:
		return part{nil, uint64(int32(a)), x.exact}
	case op == ir.Hi:
		return part{nil, a >> 32, x.exact}
	case op == ir.Pack:
		return part{nil, a | b<<32, exact}
	}
	return part{possible: t.Ones()}
}

// fromLowest returns the lowest set bit of x and all bits above it.
func fromLowest(x uint64) uint64 { return x | -x }

func upToHighest(x uint64) uint64 { return ^uint64(0) >> bits.LeadingZeros64(x) }
