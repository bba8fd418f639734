package lift

import (
	"fmt"
	"math"
	"math/big"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// The arithmetic that rounds. The IR rounds to nearest, and the other modes are rare enough to be left to Go.

type rounding uint8

const (
	toNearest rounding = iota
	upward
	downward
	towardZero
)

func (l *lifter) rounding() rounding { return l.mode.rounding(l.precision) }

func floatAdd(l *lifter, a, b, _ value) value {
	if l.rounding() != toNearest {
		return fusedMultiplyAdd(l, a, l.float(a, 1), b)
	}
	return l.Op(ir.FAdd, a, b)
}

func floatSubtract(l *lifter, a, b, _ value) value {
	if l.rounding() != toNearest {
		return floatAdd(l, a, l.negate(b), nil)
	}
	return l.Op(ir.FSub, a, b)
}

func floatMultiply(l *lifter, a, b, _ value) value {
	if l.rounding() != toNearest {
		return fusedMultiplyAdd(l, a, b, l.signOf(l.xor(a, b)))
	}
	return l.Op(ir.FMul, a, b)
}

func fusedMultiplyAdd(l *lifter, a, b, c value) value {
	if a.ID > b.ID { // so that equal products merge
		a, b = b, a
	}
	switch {
	case l.rounding() != toNearest:
		return l.narrowed(l.Call(l.directed().multiplyAdd, l.widened(a), l.widened(b), l.widened(c)))
	case l.precision == half:
		return l.sumRoundedToOdd(l.Op(ir.FMul, a, b), c) // the product of two halves is an exact single
	}
	return l.Op(ir.FMA, a, b, c)
}

// sumRoundedToOdd returns a sum that can be rounded again, to fewer bits, with no harm from the first rounding.
func (l *lifter) sumRoundedToOdd(a, b value) value {
	sum := l.Op(ir.FAdd, a, b)
	part := l.Op(ir.FSub, sum, a)
	lost := l.Op(ir.FAdd, l.Op(ir.FSub, a, l.Op(ir.FSub, sum, part)), l.Op(ir.FSub, b, part))
	truncated := l.add(sum, l.Imm(ir.Sar, l.xor(sum, lost), 31))
	return l.choose(l.is(lost, ir.Less|ir.Greater, 0), l.Imm(ir.Or, truncated, 1), sum)
}

func scaleByPower(l *lifter, a, n, _ value) value {
	if l.rounding() != toNearest {
		return l.narrowed(l.Call(l.directed().scale, l.widened(a), n))
	}
	return l.Op(ir.FScale, a, n)
}

// rounded takes a single or a double to the precision of the result.
func rounded(l *lifter, a, _, _ value) value {
	if l.rounding() != toNearest {
		return scaleByPower(l, a, l.I32(0), nil)
	}
	return l.narrowed(a)
}

func (l *lifter) widened(a value) value {
	if a.Type == ir.I64 {
		return a
	}
	return l.Op(ir.F32ToF64, a)
}

func (l *lifter) narrowed(a value) value {
	if a.Type == ir.I32 || l.precision == double {
		return a
	}
	return l.Op(ir.F64ToF32, a)
}

// direction is a precision and a rounding mode other than to nearest.
type direction struct {
	*precision
	rounding
}

// directedFuncs take doubles, and return a double that the direction's precision holds exactly.
type directedFuncs struct{ multiplyAdd, scale *ir.LaneFunc }

func (l *lifter) directed() directedFuncs { return directions[direction{l.precision, l.rounding()}] }

var directions = func() map[direction]directedFuncs {
	all := map[direction]directedFuncs{}
	for _, p := range []*precision{half, single, double} {
		for r, name := range map[rounding]string{upward: "up", downward: "down", towardZero: "zero"} {
			d := direction{p, r}
			all[d] = directedFuncs{
				&ir.LaneFunc{Name: fmt.Sprint("fma", p.width, name), Result: ir.I64, Apply: d.multiplyAdd},
				&ir.LaneFunc{Name: fmt.Sprint("scale", p.width, name), Result: ir.I64, Apply: d.scale},
			}
		}
	}
	return all
}()

func isFinite(x float64) bool { return x-x == 0 }

// exactBits is enough for any sum of a double and the product of two.
const exactBits = 4400

func (d direction) multiplyAdd(a, b, c uint64) uint64 {
	x, y, z := math.Float64frombits(a), math.Float64frombits(b), math.Float64frombits(c)
	if !isFinite(x) || !isFinite(y) || !isFinite(z) {
		return ir.FMADoubles(a, b, c)
	}
	sum := new(big.Float).SetPrec(exactBits).Mul(big.NewFloat(x), big.NewFloat(y))
	if sum.Add(sum, big.NewFloat(z)); sum.Sign() != 0 {
		return d.round(sum)
	}
	if d.rounding == downward {
		return (a ^ b | c) & double.sign()
	}
	return (a ^ b) & c & double.sign()
}

func (d direction) scale(a, n, _ uint64) uint64 {
	x := math.Float64frombits(a)
	if x == 0 || !isFinite(x) {
		return math.Float64bits(x * 2) // quiets a NaN
	}
	exact := big.NewFloat(x)
	return d.round(exact.SetMantExp(exact, int(min(max(int32(n), -exactBits), exactBits))))
}

func (d direction) round(exact *big.Float) uint64 {
	sign := float64(exact.Sign())
	away := d.rounding == upward && sign > 0 || d.rounding == downward && sign < 0
	unit := max(exact.MantExp(nil)-1, 1-d.bias()) - int(d.fraction)
	units, _ := exact.Abs(exact).SetMantExp(exact, -unit).Uint64()
	if away && !exact.IsInt() {
		units++
	}
	result, largest := math.Ldexp(float64(units), unit), math.Ldexp(2-math.Ldexp(1, -int(d.fraction)), d.bias())
	if result > largest {
		if result = largest; away {
			result = math.Inf(1)
		}
	}
	return math.Float64bits(math.Copysign(result, sign))
}
