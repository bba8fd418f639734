package devicetest

import (
	"math"
	"math/big"
	"sync"
)

// The references for the math library: textbook series in math/big, which share nothing with the library's methods.

type number = *big.Float

const precision = 192

func exact(x float64) number   { return new(big.Float).SetPrec(precision).SetFloat64(x) }
func rounded(x number) float64 { return first(x.Float64()) }

// The result of each operation has the greater precision of its operands.
func add(a, b number) number { return new(big.Float).Add(a, b) }
func sub(a, b number) number { return new(big.Float).Sub(a, b) }
func mul(a, b number) number { return new(big.Float).Mul(a, b) }
func quo(a, b number) number { return new(big.Float).Quo(a, b) }
func neg(a number) number    { return new(big.Float).Neg(a) }
func abs(a number) number    { return new(big.Float).Abs(a) }
func sqrt(a number) number   { return new(big.Float).Sqrt(a) }

func shift(a number, n int) number   { return new(big.Float).SetMantExp(a, n) }
func short(a number) number          { return exact(0).Set(a) }
func below(a number, x float64) bool { return a.Cmp(exact(x)) < 0 }

func withSign(a, sign number) number {
	if sign.Signbit() {
		return neg(a)
	}
	return a
}

var (
	one  = exact(1)
	two  = exact(2)
	half = exact(0.5)

	// Reducing the largest double takes over a thousand bits of pi.
	longOne = exact(1).SetPrec(1400)
	longPi  = shift(sub(shift(arctanSeries(quo(longOne, exact(5)), -1), 2), arctanSeries(quo(longOne, exact(239)), -1)), 2)

	pi     = short(longPi)
	rootPi = sqrt(pi)
	ln2    = shift(arctanSeries(quo(one, exact(3)), 1), 1)
	ln10   = log(exact(10))
)

// series sums terms, of which term n is the one before times x times ratio(n).
func series(first, x number, ratio func(n int64) (numerator, denominator int64)) number {
	sum, term, factor := new(big.Float).Set(first), new(big.Float).Set(first), new(big.Float)
	for n := int64(1); term.Sign() != 0 && term.MantExp(nil) > sum.MantExp(nil)-int(sum.Prec()); n++ {
		numerator, denominator := ratio(n)
		term.Mul(term, x).Mul(term, factor.SetInt64(numerator)).Quo(term, factor.SetInt64(denominator))
		sum.Add(sum, term)
	}
	return sum
}

// arctanSeries gives atan for a sign of -1, and atanh for 1.
func arctanSeries(x number, sign int64) number {
	return series(x, mul(x, x), func(n int64) (int64, int64) { return sign * (2*n - 1), 2*n + 1 })
}

func expm1(x number) number {
	if below(abs(x), 1) {
		return series(x, x, func(n int64) (int64, int64) { return 1, n + 1 })
	}
	return sub(exp(x), one)
}

// exp stops growing and shrinking far outside the range of a double.
func exp(x number) number {
	if !below(abs(x), 1e4) {
		x = withSign(exact(1e4), x)
	}
	n := math.Round(rounded(x) / math.Ln2)
	return shift(add(one, expm1(sub(x, mul(exact(n), ln2)))), int(n))
}

func log1p(x number) number {
	if below(abs(x), 0.5) {
		return shift(arctanSeries(quo(x, add(two, x)), 1), 1)
	}
	return log(add(one, x))
}

func log(x number) number {
	n := mul(x, exact(0.7)).MantExp(nil)
	return add(mul(exact(float64(n)), ln2), log1p(sub(shift(x, -n), one)))
}

// sinpi takes x at any precision.
func sinpi(x number) number {
	whole, _ := add(x, withSign(half, x)).Int(nil)
	r := mul(short(sub(x, new(big.Float).SetInt(whole))), pi)
	y := series(r, mul(r, r), func(n int64) (int64, int64) { return -1, 2 * n * (2*n + 1) })
	if whole.Bit(0) == 1 {
		y = neg(y)
	}
	return y
}

func cospi(x number) number { return sinpi(add(mul(x, longOne), half)) }
func sin(x number) number   { return sinpi(quo(x, longPi)) }
func cos(x number) number   { return cospi(quo(x, longPi)) }

func atan(x number) number {
	if below(abs(x), 0.1) {
		return arctanSeries(x, -1)
	}
	return shift(atan(quo(x, add(one, length(x, one)))), 1)
}

func atan2(y, x number) number {
	if x.Sign() < 0 {
		return add(atan(quo(y, x)), withSign(pi, y))
	}
	return atan(quo(y, x))
}

func asin(x number) number { return shift(atan(quo(x, add(one, sqrt(sub(one, mul(x, x)))))), 1) }
func sinh(x number) number { return shift(sub(expm1(x), expm1(neg(x))), -1) }
func cosh(x number) number { return shift(add(exp(x), exp(neg(x))), -1) }
func cbrt(x number) number { return withSign(exp(quo(log(abs(x)), exact(3))), x) }

func asinh(x number) number {
	return withSign(log1p(add(abs(x), quo(mul(x, x), add(one, length(x, one))))), x)
}

func length(xs ...number) number {
	sum := exact(0)
	for _, x := range xs {
		sum = add(sum, mul(x, x))
	}
	return sqrt(sum)
}

func pow(x, y number) number {
	power := exp(mul(y, log(abs(x))))
	if !shift(y, -1).IsInt() {
		return withSign(power, x)
	}
	return power
}

func erf(x number) number {
	if !below(abs(x), 6) {
		return sub(one, erfc(x))
	}
	return mul(erfSlope(x), series(x, mul(x, x), func(n int64) (int64, int64) { return 2, 2*n + 1 }))
}

func erfSlope(x number) number { return quo(shift(exp(neg(mul(x, x))), 1), rootPi) }

func erfc(x number) number {
	switch {
	case below(abs(x), 6):
		return sub(one, erf(x))
	case x.Sign() < 0:
		return sub(two, erfc(neg(x)))
	}
	fraction := x
	for n := 60.0; n > 0; n-- {
		fraction = add(x, quo(exact(n/2), fraction))
	}
	return quo(shift(erfSlope(x), -1), fraction)
}

// erfcinv takes Newton's steps from a bisection of Go's erfc, scaled where that would underflow.
func erfcinv(q number) number {
	if !below(q, 1.5) {
		return neg(erfcinv(sub(two, q)))
	}
	target, guess := rounded(log(q)), 0.0
	for step := 16.0; step > 1e-14; step /= 2 {
		logErfc := math.Log(math.Erfc(guess))
		if guess > 26 {
			logErfc = -guess*guess - math.Log(guess*math.SqrtPi) - 1/(2*guess*guess) + 5/(8*math.Pow(guess, 4))
		}
		guess += math.Copysign(step, logErfc-target)
	}
	x := exact(guess)
	for range 2 {
		x = add(x, quo(sub(erfc(x), q), erfSlope(x)))
	}
	return x
}

func erfinv(y number) number {
	if below(abs(y), 1e-15) {
		return shift(mul(y, rootPi), -1)
	}
	return erfcinv(sub(one, y))
}

// spouge has the coefficients of Spouge's formula, whose relative error is under (2 pi)^-len.
var spouge = sync.OnceValue(func() []number {
	const terms = 40
	c, factorial := []number{sqrt(shift(pi, 1))}, one
	for k := 1.0; k < terms; k++ {
		c = append(c, quo(exp(add(mul(exact(k-0.5), log(exact(terms-k))), exact(terms-k))), factorial))
		factorial = mul(factorial, exact(-k))
	}
	return c
})

func lgamma(x number) number {
	if x.Sign() < 0 {
		return sub(log(quo(pi, abs(mul(x, sinpi(x))))), lgamma(neg(x)))
	}
	sum := spouge()[0]
	for k, c := range spouge()[1:] {
		sum = add(sum, quo(c, add(x, exact(float64(k+1)))))
	}
	shifted := add(x, exact(float64(len(spouge()))))
	return add(sub(mul(add(x, half), log(shifted)), shifted), log(quo(sum, x)))
}

func tgamma(x number) number {
	if x.Sign() < 0 {
		return withSign(exp(lgamma(x)), sinpi(x))
	}
	return exp(lgamma(x))
}
