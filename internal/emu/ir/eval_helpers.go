package ir

import (
	"math"
	"math/big"
	"math/bits"
	"sync"
)

// The meaning of the helpers, but for those of data formats.

func quadMask(_ Mode, a, _, _ uint64) (mask uint64) {
	for quad := range 16 {
		mask |= min(a>>(4*quad)&15, 1) << quad
	}
	return mask
}

func replicateBits(_ Mode, a, _, _ uint64) (pairs uint64) {
	for i := range 32 {
		pairs |= a >> i & 1 * 3 << (2 * i)
	}
	return pairs
}

// twoOverPiBits is how many bits of 2/π the hardware holds.
const twoOverPiBits = 1201

var twoOverPi = sync.OnceValue(func() *big.Int {
	const digits = twoOverPiBits + 64
	// π/2 = 1 + 1/3 (1 + 2/5 (1 + 3/7 (1 + ...))), which gains a bit a term.
	one, halfPi := new(big.Int).Lsh(big.NewInt(1), digits), new(big.Int)
	for k := int64(digits); k > 0; k-- {
		halfPi.Mul(halfPi, big.NewInt(k)).Quo(halfPi, big.NewInt(2*k+1)).Add(halfPi, one)
	}
	return one.Lsh(one, twoOverPiBits).Quo(one, halfPi)
})

// twoOverPiSegment returns 53 bits of 2/π, from those that matter to the reduction of an angle.
func twoOverPiSegment(_ Mode, angle, index, _ uint64) uint64 {
	const segmentBits, firstShifted, firstScaled, boost = 53, 1077, 1968, 128
	exponent := int(angle >> F64.Fraction() & 0x7ff)
	end := int(index&31+1)*segmentBits + max(exponent-firstShifted, 0)
	var segment uint64
	for at := twoOverPiBits - end + segmentBits - 1; at >= twoOverPiBits-end; at-- {
		if segment <<= 1; at >= 0 {
			segment |= uint64(twoOverPi().Bit(at))
		}
	}
	if exponent >= firstScaled {
		end -= boost
	}
	lost := max(end-(F64.Bias()+int(F64.Fraction())-1), 0) // a denormal is truncated
	return math.Float64bits(math.Ldexp(float64(segment>>lost), lost-end))
}

func isFinite(x float64) bool { return x-x == 0 }

// exactBits is enough for any sum of a double and the product of two.
const exactBits = 4400

func multiplyAddDirected(d Mode, a, b, c uint64) uint64 {
	x, y, z := math.Float64frombits(a), math.Float64frombits(b), math.Float64frombits(c)
	if !isFinite(x) || !isFinite(y) || !isFinite(z) {
		if sum := math.FMA(x, y, z); sum == sum {
			return bits64(sum)
		}
		return double.nan(a, b, c)
	}
	sum := new(big.Float).SetPrec(exactBits).Mul(big.NewFloat(x), big.NewFloat(y))
	if sum.Add(sum, big.NewFloat(z)); sum.Sign() != 0 {
		return d.round(sum)
	}
	if d.Rounding == Downward {
		return (a ^ b | c) & F64.Sign()
	}
	return (a ^ b) & c & F64.Sign()
}

func scaleDirected(d Mode, a, n, _ uint64) uint64 {
	x := math.Float64frombits(a)
	if x == 0 || !isFinite(x) {
		return math.Float64bits(x * 2) // quiets a NaN
	}
	exact := big.NewFloat(x)
	return d.round(exact.SetMantExp(exact, int(min(max(int32(n), -exactBits), exactBits))))
}

func (d Mode) round(exact *big.Float) uint64 {
	sign := float64(exact.Sign())
	away := d.Rounding == Upward && sign > 0 || d.Rounding == Downward && sign < 0
	unit := exact.MantExp(nil) - 1 - int(d.Fraction())
	if !d.Flush {
		unit = max(unit, 1-d.Bias()-int(d.Fraction()))
	}
	units, _ := exact.Abs(exact).SetMantExp(exact, -unit).Uint64()
	if away && !exact.IsInt() {
		units++
	}
	if d.Flush && unit+bits.Len64(units) <= 1-d.Bias() {
		units = 0
	}
	result, largest := math.Ldexp(float64(units), unit), math.Ldexp(2-math.Ldexp(1, -int(d.Fraction())), d.Bias())
	if result > largest {
		if result = largest; away {
			result = math.Inf(1)
		}
	}
	return math.Float64bits(math.Copysign(result, sign))
}
