package devicetest

import (
	"math"
	"math/big"
)

// A function is an expression of x, y and z, and what it should give.
type function struct {
	name    string  // in the table of docs/reference/math.md; empty for a function that is exact
	code    string  // on floats or doubles, whose type is T
	span    float64 // most inputs are within this of zero
	plain   func(a arguments) float64
	precise func(a arguments) number // replaces plain's answer, unless that is a special case
}

// arguments are floats if single is set.
type arguments struct {
	x, y, z float64
	single  bool
}

func unary(name string, span float64, plain func(float64) float64, precise func(number) number) function {
	return function{
		name, name + "(x)", span,
		func(a arguments) float64 { return plain(a.x) }, func(a arguments) number { return precise(exact(a.x)) },
	}
}

func binary(name string, span float64, plain func(x, y float64) float64, precise func(x, y number) number) function {
	return function{
		name, name + "(x, y)", span,
		func(a arguments) float64 { return plain(a.x, a.y) },
		func(a arguments) number { return precise(exact(a.x), exact(a.y)) },
	}
}

func (f function) as(code string) function {
	f.code = code
	return f
}

func exactly(code string, want func(a arguments) float64) function {
	return function{code: code, span: 100, plain: want}
}

func exactly1(code string, want func(x float64) float64) function {
	return exactly(code, func(a arguments) float64 { return want(a.x) })
}

func exactly2(code string, want func(x, y float64) float64) function {
	return exactly(code, func(a arguments) float64 { return want(a.x, a.y) })
}

func first[A, B any](a A, _ B) A  { return a }
func second[A, B any](_ A, b B) B { return b }

func count(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func plainSinpi(x float64) float64 {
	if x == math.Trunc(x) {
		return 0 * x
	}
	return math.Sin(math.Pi * x)
}

func plainCospi(x float64) float64 {
	if math.Abs(math.Mod(x, 1)) == 0.5 {
		return 0
	}
	return math.Cos(math.Pi * math.Mod(x, 2))
}

func plainLgamma(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.Inf(1)
	}
	return first(math.Lgamma(x))
}

// plainErfcinv is right about the domain, which Go's loses in computing 1 - q.
func plainErfcinv(q float64) float64 {
	if q != 0 && math.Abs(q) < 1e-9 {
		q = math.Copysign(1e-9, q)
	}
	return math.Erfcinv(q)
}

// plainPow is C's pow. Go's differs for -0 to a large even power.
func plainPow(x, y float64) float64 {
	if math.Mod(y, 2) == 0 {
		x = math.Abs(x)
	}
	return math.Pow(x, y)
}

// lowQuotient is the last three bits of the integer nearest to x/y, with its sign.
func lowQuotient(x, y float64) float64 {
	r := math.Remainder(x, y)
	if math.IsNaN(r) || math.IsInf(y, 0) {
		return 0
	}
	n, _ := quo(sub(exact(x).SetPrec(2200), exact(r)), exact(y)).Int(nil)
	return float64(n.Rem(n, big.NewInt(8)).Int64())
}

func saturated(x, least, most float64) float64 {
	if math.IsNaN(x) || x == 0 {
		return 0
	}
	return min(max(x, least), most)
}

var (
	sine     = unary("sin", 1e5, math.Sin, sin)
	cosine   = unary("cos", 1e5, math.Cos, cos)
	sinePi   = unary("sinpi", 100, plainSinpi, sinpi)
	cosinePi = unary("cospi", 100, plainCospi, cospi)
)

var functions = []function{
	unary("exp", 750, math.Exp, exp),
	unary("exp2", 1100, math.Exp2, func(x number) number { return exp(mul(x, ln2)) }),
	unary("exp10", 330, math.Exp, func(x number) number { return exp(mul(x, ln10)) }),
	unary("expm1", 100, math.Expm1, expm1),
	unary("log", 10, math.Log, log),
	unary("log2", 10, math.Log2, func(x number) number { return quo(log(x), ln2) }),
	unary("log10", 10, math.Log10, func(x number) number { return quo(log(x), ln10) }),
	unary("log1p", 10, math.Log1p, log1p),
	binary("pow", 30, plainPow, pow),
	binary("pow", 2000, plainPow, pow), // a large power of a base near 1 magnifies any error in the logarithm

	unary("pow", 10, func(x float64) float64 { return plainPow(x, -5) },
		func(x number) number { return pow(x, exact(-5)) }).as("pow(x, -5)"),
	unary("pow", 1, func(x float64) float64 { return plainPow(x, 1<<24+1) },
		func(x number) number { return pow(x, exact(1<<24+1)) }).as("pow(x, 0x1000001)"),

	sine, sine.as("(sincos(x, &a, &b), a)"), cosine, cosine.as("(sincos(x, &a, &b), b)"),
	sinePi, sinePi.as("(sincospi(x, &a, &b), a)"), cosinePi, cosinePi.as("(sincospi(x, &a, &b), b)"),
	unary("tan", 1e5, math.Tan, func(x number) number { return quo(sin(x), cos(x)) }),
	unary("asin", 1, math.Asin, asin),
	unary("acos", 1, math.Acos, func(x number) number { return sub(shift(pi, -1), asin(x)) }),
	unary("atan", 10, math.Atan, atan),
	binary("atan2", 10, math.Atan2, atan2),

	unary("sinh", 720, math.Sinh, sinh),
	unary("cosh", 720, math.Cosh, cosh),
	unary("tanh", 20, math.Tanh, func(x number) number { return quo(sinh(x), cosh(x)) }),
	unary("asinh", 10, math.Asinh, asinh),
	unary("acosh", 10, math.Acosh, func(x number) number { return log(add(x, sqrt(sub(mul(x, x), one)))) }),
	unary("atanh", 1, math.Atanh, func(x number) number { return shift(sub(log1p(x), log1p(neg(x))), -1) }),

	unary("rsqrt", 10, func(x float64) float64 { return 1 / math.Sqrt(x) },
		func(x number) number { return quo(one, sqrt(x)) }),
	unary("cbrt", 100, math.Cbrt, cbrt),
	unary("rcbrt", 100, func(x float64) float64 { return 1 / math.Cbrt(x) },
		func(x number) number { return quo(one, cbrt(x)) }),
	binary("hypot", 10, math.Hypot, func(x, y number) number { return length(x, y) }),
	binary("rhypot", 10, func(x, y float64) float64 { return 1 / math.Hypot(x, y) },
		func(x, y number) number { return quo(one, length(x, y)) }),
	{"norm3d", "norm3d(x, y, z)", 10, arguments.plainLength, arguments.length},
	{"rnorm3d", "rnorm3d(x, y, z)", 10, func(a arguments) float64 { return 1 / a.plainLength() },
		func(a arguments) number { return quo(one, a.length()) }},

	unary("erf", 6, math.Erf, erf),
	unary("erfc", 28, math.Erfc, erfc),
	unary("erfinv", 1, func(x float64) float64 { return math.Copysign(math.Erfinv(x), x) }, erfinv),
	unary("erfcinv", 2, plainErfcinv, erfcinv),
	unary("normcdf", 40, func(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 },
		func(x number) number { return shift(erfc(neg(quo(x, sqrt(two)))), -1) }),
	unary("normcdfinv", 1, func(p float64) float64 { return 0 - plainErfcinv(2*p) },
		func(p number) number { return neg(mul(sqrt(two), erfcinv(shift(p, 1)))) }),
	unary("tgamma", 190, math.Gamma, tgamma),
	unary("lgamma", 30, plainLgamma, lgamma),

	exactly1("sqrt(x)", math.Sqrt),
	exactly1("fabs(x)", math.Abs),
	exactly1("floor(x)", math.Floor),
	exactly1("ceil(x)", math.Ceil),
	exactly1("trunc(x)", math.Trunc),
	exactly1("round(x)", math.Round),
	exactly1("rint(x)", math.RoundToEven),
	exactly1("nearbyint(x)", math.RoundToEven),
	exactly1("logb(x)", math.Logb),
	exactly1("llround(x)", func(x float64) float64 { return saturated(math.Round(x), -1<<63, 1<<63) }),
	exactly1("llrint(x)", func(x float64) float64 { return saturated(math.RoundToEven(x), -1<<63, 1<<63) }),
	exactly1("x == x ? T(ilogb(x)) : 0", func(x float64) float64 { return saturated(math.Logb(x), -1<<31, 1<<31-1) }),
	exactly1("frexp(x, &n)", func(x float64) float64 { return first(math.Frexp(x)) }),
	exactly1("(frexp(x, &n), n)", func(x float64) float64 { return float64(second(math.Frexp(x))) }),
	exactly1("(modf(x, &a), a)", math.Trunc),
	exactly1("modf(x, &a)", func(x float64) float64 {
		return math.Copysign(math.Mod(min(math.Abs(x), 1<<60), 1), x)
	}),
	exactly1("isnan(x) + 2 * isinf(x) + 4 * isfinite(x) + 8 * (fpclassify(x) == FP_ZERO)", func(x float64) float64 {
		return count(math.IsNaN(x)) + 2*count(math.IsInf(x, 0)) + 4*count(isFinite(x)) + 8*count(x == 0)
	}),
	exactly2("ldexp(x, __double2int_rz(y * 16))", func(x, y float64) float64 {
		return math.Ldexp(x, int(saturated(y*16, -1e6, 1e6)))
	}),
	exactly1("scalbln(x, -1L << 40)", func(x float64) float64 { return math.Ldexp(x, -1e6) }),
	exactly("isnormal(x) + 2 * (x == x && signbit(x))", func(a arguments) float64 {
		normal := isFinite(a.x) && math.Abs(a.x) >= ulp(0, a.single)/ulp(1, a.single)
		return count(normal) + 2*count(!math.IsNaN(a.x) && math.Signbit(a.x))
	}),
	exactly2("fdim(x, y)", func(x, y float64) float64 {
		if x <= y {
			return 0
		}
		return x - y
	}),
	exactly2("fabs(fmin(x, y))", func(x, y float64) float64 {
		if math.IsNaN(x) || y < x {
			return math.Abs(y)
		}
		return math.Abs(x)
	}),
	exactly2("fmod(x, y)", math.Mod),
	exactly2("remainder(x, y)", math.Remainder),
	exactly2("(remquo(x, y, &n), n)", lowQuotient),
	exactly("nextafter(x, y)", func(a arguments) float64 {
		switch {
		case a.x == a.y:
			return a.y
		case a.single:
			return float64(math.Nextafter32(float32(a.x), float32(a.y)))
		}
		return math.Nextafter(a.x, a.y)
	}),
}

func (a arguments) length() number { return length(exact(a.x), exact(a.y), exact(a.z)) }

func (a arguments) plainLength() float64 {
	if math.IsInf(a.x, 0) || math.IsInf(a.y, 0) || math.IsInf(a.z, 0) {
		return math.Inf(1)
	}
	return math.Hypot(math.Hypot(a.x, a.y), a.z)
}

func (a arguments) round(x float64) float64 {
	if a.single {
		return float64(float32(x))
	}
	return x
}
