package semantics

import (
	"math"
	"math/big"
	"slices"
)

// format is a floating-point format, worked with through doubles and exact fractions.
type format struct {
	width, fraction int
	source          source
}

var (
	half, single, double = format{16, 10, halves}, format{32, 23, singles}, format{64, 52, doubles}
	bfloat               = format{16, 7, bfloats}

	formats = map[int]format{16: half, 32: single, 64: double}
)

func (f format) sign() uint64     { return 1 << (f.width - 1) }
func (f format) infinity() uint64 { return f.sign() - 1<<f.fraction }
func (f format) bias() int        { return int(f.infinity() >> f.fraction / 2) }

func (f format) value(bits uint64) float64 {
	magnitude := bits & (f.sign() - 1)
	exponent, v := int(magnitude>>f.fraction), float64(field(bits, 0, f.fraction))
	switch {
	case magnitude > f.infinity():
		return math.NaN()
	case magnitude == f.infinity():
		v = math.Inf(1)
	case exponent > 0:
		v += float64(uint64(1) << f.fraction)
	}
	return math.Copysign(math.Ldexp(v, max(exponent, 1)-f.bias()-f.fraction), 0.5-float64(field(bits, f.width-1, 1)))
}

// bits rounds to nearest.
func (f format) bits(v float64) uint64 {
	sign := bit(math.Signbit(v)) * f.sign()
	switch {
	case math.IsNaN(v):
		return f.sign() - 1
	case v == 0:
		return sign
	}
	exponent := min(max(math.Ilogb(v), 1-f.bias()), f.bias())
	units := min(math.RoundToEven(math.Ldexp(math.Abs(v), f.fraction-exponent)), math.Ldexp(2, f.fraction))
	return sign | (uint64(exponent+f.bias()-1)<<f.fraction + uint64(units))
}

// The rounding modes, as the MODE register numbers them.
const (
	nearest = iota
	up
	down
	towardZero
)

// round rounds a number that is not zero. It starts near it, and steps to the neighbour that the mode wants.
func (f format) round(exact *big.Float, mode int) uint64 {
	approximate, _ := exact.Float64()
	magnitude, sign := new(big.Float).Abs(exact), bit(exact.Signbit())*f.sign()
	at := func(bits uint64) *big.Float {
		if bits == f.infinity() {
			return new(big.Float).SetMantExp(big.NewFloat(1), f.bias()+1)
		}
		return big.NewFloat(f.value(bits))
	}
	below := min(f.bits(math.Abs(approximate)), f.infinity()-1)
	if at(below).Cmp(magnitude) > 0 {
		below--
	}
	middle := new(big.Float).SetPrec(64).Add(at(below), at(below+1))
	side := magnitude.Cmp(middle.SetMantExp(middle, -1))
	away := [...]bool{nearest: side > 0 || side == 0 && below%2 == 1, up: sign == 0, down: sign != 0, towardZero: false}
	return sign | (below + bit(away[mode] && at(below).Cmp(magnitude) != 0))
}

func finite(values ...float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
}

func exactFMA(a, b, c float64) *big.Float {
	sum := new(big.Float).SetPrec(5000).Mul(big.NewFloat(a), big.NewFloat(b))
	return sum.Add(sum, big.NewFloat(c))
}

// flushedFMA is fma where denormal results are flushed. Cards flush what would be below the normal range with all its
// digits, even if it would round to the least normal number as a denormal.
func (f format) flushedFMA(a, b, c float64, mode int) uint64 {
	result := f.fma(a, b, c, mode)
	if !finite(a, b, c) {
		return result
	}
	modes := [...]big.RoundingMode{big.ToNearestEven, big.ToPositiveInf, big.ToNegativeInf, big.ToZero}
	unbounded := exactFMA(a, b, c).SetMode(modes[mode]).SetPrec(uint(f.fraction + 1))
	if unbounded.Abs(unbounded).Cmp(big.NewFloat(f.value(1<<f.fraction))) < 0 {
		return result & f.sign()
	}
	return result
}

// fma rounds a*b + c once.
func (f format) fma(a, b, c float64, mode int) uint64 {
	if !finite(a, b, c) {
		return f.bits(math.FMA(a, b, c))
	}
	switch sum := exactFMA(a, b, c); {
	case sum.Sign() != 0:
		return f.round(sum, mode)
	case mode == down:
		return f.bits(-math.FMA(-a, b, -c))
	}
	return f.bits(math.FMA(a, b, c))
}

// within accepts any NaN for a NaN, and for a number one that is so many steps away. Bits beyond the format must be
// equal.
func (f format) within(steps uint64) func(got, want uint64) bool {
	return func(got, want uint64) bool {
		g, w := f.value(got), f.value(want)
		if math.IsNaN(g) || math.IsNaN(w) {
			return math.IsNaN(g) == math.IsNaN(w) && got>>f.width == want>>f.width
		}
		return finite(g, w) && max(got, want)-min(got, want) <= steps
	}
}

// inPairs is within(0) for two numbers side by side.
func (f format) inPairs(got, want uint64) bool {
	equal := func(low int) bool {
		g, w := field(got, low, f.width), field(want, low, f.width)
		return g == w || f.within(0)(g, w)
	}
	return equal(0) && equal(f.width) && got>>f.width>>f.width == want>>f.width>>f.width
}

func (f format) signalling(bits uint64) bool {
	return math.IsNaN(f.value(bits)) && field(bits, f.fraction-1, 1) == 0
}

// extreme is the lesser or the greater of two numbers in IEEE mode, where only a quiet NaN is ignored.
func (f format) extreme(pick func(a, b float64) float64, a, b uint64) uint64 {
	if f.signalling(a) || f.signalling(b) {
		return f.bits(math.NaN())
	}
	return f.bits(ignoringNaN(pick, f.value(a), f.value(b)))
}

// rounded is the nearest number of the format.
func (f format) rounded(v float64) float64 { return f.value(f.bits(v)) }

func (f format) flush(v float64) float64 {
	if math.Abs(v) < f.value(1<<f.fraction) {
		return math.Copysign(0, v)
	}
	return v
}

func ignoringNaN(f func(a, b float64) float64, a, b float64) float64 {
	switch {
	case math.IsNaN(a):
		return b
	case math.IsNaN(b):
		return a
	}
	return f(a, b)
}

// saturated truncates, and takes NaN for zero.
func saturated(v, least, most float64) uint64 {
	if math.IsNaN(v) {
		return 0
	}
	return uint64(int64(min(max(v, least), most)))
}

func normalised(v, least, most float64) uint64 {
	return saturated(math.RoundToEven(v*most), least, most)
}
