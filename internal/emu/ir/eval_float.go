package ir

import (
	"math"

	"github.com/x448/float16"
)

// The meaning of the floating-point operations.

func f32(x uint64) float32    { return math.Float32frombits(uint32(x)) }
func f64(x uint64) float64    { return math.Float64frombits(x) }
func bits32(x float32) uint64 { return uint64(math.Float32bits(x)) }
func bits64(x float64) uint64 { return math.Float64bits(x) }

func add32(d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return result32(f32(x)+f32(y), x, y) })
}
func add64(d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return result64(f64(x)+f64(y), x, y) })
}
func sub32(d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return result32(f32(x)-f32(y), x, y) })
}
func sub64(d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return result64(f64(x)-f64(y), x, y) })
}
func mul32(d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return result32(f32(x)*f32(y), x, y) })
}
func mul64(d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return result64(f64(x)*f64(y), x, y) })
}
func div32(d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return result32(f32(x)/f32(y), x, y) })
}
func div64(d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return result64(f64(x)/f64(y), x, y) })
}

func sqrt32(d, a, _, _ []uint64) {
	each1(d, a, func(x uint64) uint64 { return result32(float32(math.Sqrt(float64(f32(x)))), x, x) })
}

func sqrt64(d, a, _, _ []uint64) {
	each1(d, a, func(x uint64) uint64 { return result64(math.Sqrt(f64(x)), x, x) })
}

func fma64(d, a, b, c []uint64) {
	a, b, c = a[:len(d)], b[:len(d)], c[:len(d)]
	for i := range d {
		sum := math.FMA(f64(a[i]), f64(b[i]), f64(c[i]))
		if d[i] = bits64(sum); sum != sum {
			d[i] = double.nan(a[i], b[i], c[i])
		}
	}
}

// fma32 works in double precision, where the product is exact. Rounding the sum twice can only go wrong if the first
// rounding lands half-way between two singles, which among the denormals is at no fixed bit.
func fma32(d, a, b, c []uint64) {
	a, b, c = a[:len(d)], b[:len(d)], c[:len(d)]
	for i := range d {
		product, addend := float64(f32(a[i]))*float64(f32(b[i])), float64(f32(c[i]))
		sum := product + addend
		if mayBeHalfWay(sum) && (sum-product != addend || sum-addend != product) {
			sum = roundedToOdd(sum, product, addend)
		}
		if d[i] = bits32(float32(sum)); sum != sum {
			d[i] = single.nan(a[i], b[i], c[i])
		}
	}
}

func mayBeHalfWay(x float64) bool {
	const leastNormal = (1023 - 126) << 53
	return uint32(bits64(x))<<3 == 1<<31 || bits64(x)<<1-1 < leastNormal && uint32(bits64(x))<<3 == 0
}

// roundedToOdd moves sum, an even rounding of x+y, one step towards the exact value if it differs from it.
func roundedToOdd(sum, x, y float64) float64 {
	yPart := sum - x
	lost := (x - (sum - yPart)) + (y - yPart)
	switch {
	case lost == 0 || math.IsNaN(lost):
		return sum
	case (lost > 0) == (sum > 0):
		return f64(bits64(sum) + 1)
	}
	return f64(bits64(sum) - 1)
}

// precision serves the operations that are exact in double precision for both formats.
type precision bool

const (
	single precision = false
	double precision = true
)

func (p precision) value(x uint64) float64 {
	if p == single {
		return float64(f32(x))
	}
	return f64(x)
}

func (p precision) bits(x float64) uint64 {
	if p == single {
		return bits32(float32(x))
	}
	return bits64(x)
}

func (p precision) quietBit() uint64 {
	if p == single {
		return 1 << 22
	}
	return 1 << 51
}

// extreme orders floats by their bits, which takes no branch that the data could make unpredictable.
//
//go:noinline
func extreme(p precision, greatest bool) Evaluator {
	quiet, unused := p.quietBit(), 32*bit(p == single)
	infinity, flip := (1<<63-1)>>unused&^(2*quiet-1), -bit(greatest)
	return func(d, a, b, _ []uint64) {
		a, b = a[:len(d)], b[:len(d)]
		unused := unused & 63
		for i := range d {
			x, y := a[i], b[i]
			u, v := int64(x<<unused), int64(y<<unused)
			xIsNaN, yIsNaN := uint64(u<<1)>>1>>unused > infinity, uint64(v<<1)>>1>>unused > infinity
			switch {
			case !xIsNaN && !yIsNaN:
				xIsLess := -bit(u^int64(uint64(u>>63)>>1) < v^int64(uint64(v>>63)>>1))
				d[i] = y ^ (x^y)&(xIsLess^flip)
			case xIsNaN && x&quiet == 0:
				d[i] = x | quiet
			case yIsNaN && y&quiet == 0:
				d[i] = y | quiet
			case yIsNaN:
				d[i] = x
			default:
				d[i] = y
			}
		}
	}
}

var floor, ceil, trunc, roundEven = math.Floor, math.Ceil, math.Trunc, math.RoundToEven

func (p precision) integral(round func(float64) float64) Evaluator {
	return func(d, a, _, _ []uint64) {
		each1(d, a, func(x uint64) uint64 { return p.quieted(round(p.value(x))) })
	}
}

func (p precision) quieted(x float64) uint64 {
	if math.IsNaN(x) {
		return p.bits(x) | p.quietBit()
	}
	return p.bits(x)
}

func (p precision) scale(d, a, b, _ []uint64) {
	const beyondRange = 1 << 12
	each2(d, a, b, func(x, n uint64) uint64 {
		return p.quieted(math.Ldexp(p.value(x), int(min(max(int32(n), -beyondRange), beyondRange))))
	})
}

func (p precision) toSigned(d, a, _, _ []uint64) {
	each1(d, a, func(x uint64) uint64 { return saturated(p.value(x), math.MinInt32, math.MaxInt32) })
}

func (p precision) toUnsigned(d, a, _, _ []uint64) {
	each1(d, a, func(x uint64) uint64 { return saturated(p.value(x), 0, math.MaxUint32) })
}

// toInt gives what x86 does for a number that is out of range.
func toInt(d, a, _, _ []uint64) {
	each1(d, a, func(x uint64) uint64 {
		if x&^F32.Sign() >= bits32(1<<31) {
			return 1 << 31
		}
		return uint64(uint32(int32(f32(x))))
	})
}

func saturated(x, lowest, highest float64) uint64 {
	if math.IsNaN(x) {
		return 0
	}
	return uint64(uint32(int64(min(max(x, lowest), highest))))
}

func widen(d, a, _, _ []uint64) {
	each1(d, a, func(x uint64) uint64 { return bits64(float64(f32(x))) })
}
func narrow(d, a, _, _ []uint64) {
	each1(d, a, func(x uint64) uint64 { return bits32(float32(f64(x))) })
}

func fromHalf(d, a, _, _ []uint64) {
	each1(d, a, func(x uint64) uint64 { return bits32(float16.Frombits(uint16(x)).Float32()) })
}

func toHalf(d, a, _, _ []uint64) {
	each1(d, a, func(x uint64) uint64 { return uint64(float16.Fromfloat32(f32(x)).Bits()) })
}

func intToSingle[T int32 | uint32](d, a, _, _ []uint64) {
	each1(d, a, func(x uint64) uint64 { return bits32(float32(T(x))) })
}

func intToDouble[T int32 | uint32](d, a, _, _ []uint64) {
	each1(d, a, func(x uint64) uint64 { return bits64(float64(T(x))) })
}

// The compiler does not inline into the copy of a closure that inlining makes.
//
//go:noinline
func compareFloats(t Type, accepted Relation) Evaluator {
	answers := uint64(accepted&Unordered>>3 | accepted&Less<<1 | accepted&Greater | accepted&Equal<<2)
	if t == I64 {
		return func(d, a, b, _ []uint64) {
			for i := range d {
				x, y := f64(a[i]), f64(b[i])
				d[i] = answers >> relation(x <= y, x >= y) & 1
			}
		}
	}
	return func(d, a, b, _ []uint64) {
		for i := range d {
			x, y := f32(a[i]), f32(b[i])
			d[i] = answers >> relation(x <= y, x >= y) & 1
		}
	}
}

// relation is 0 for unordered, 1 for less, 2 for greater and 3 for equal.
func relation(atMost, atLeast bool) uint64 { return (bit(atMost) | bit(atLeast)<<1) & 3 }
