package devicetest

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

// A format is a binary floating-point type.
type format struct{ digits, maxExponent int }

var (
	binary32 = format{24, 127}
	binary16 = format{11, 15}
	brain16  = format{8, 127}
)

// A direction is a way to round, under the suffix that CUDA gives it.
type direction struct {
	suffix string
	whole  func(float64) float64
}

var (
	nearest    = direction{"rn", math.RoundToEven}
	directions = []direction{nearest, {"rz", math.Trunc}, {"ru", math.Ceil}, {"rd", math.Floor}}
)

// round rounds a value once. plain is the same value in float64, and gives the special cases.
func (f format) round(d direction, plain float64, value func() number) float64 {
	if !isRegular(plain) {
		return plain
	}
	x := value()
	unit := max(x.MantExp(nil)-1, 1-f.maxExponent) - f.digits + 1
	// Only whether there is more below a quarter of a unit matters.
	quarters, accuracy := shift(x, 2-unit).Int64()
	units := (float64(quarters) - float64(accuracy)/2) / 4
	y, limit := math.Ldexp(d.whole(units), unit), math.Ldexp(1, f.maxExponent+1)
	switch {
	case math.Abs(y) < limit:
		return math.Copysign(y, plain)
	case d.whole(math.Copysign(0.75, y)) == 0:
		return math.Copysign(limit-math.Ldexp(limit, -f.digits), y)
	}
	return y * math.Inf(1)
}

func (f format) convert(d direction, x float64) float64 {
	return f.round(d, x, func() number { return exact(x) })
}

func (f format) fma(d direction, x, y, z float64) float64 {
	plain := math.FMA(x, y, z)
	if d.suffix == "rd" {
		plain = -math.FMA(-x, y, -z) // the sign of a zero
	}
	return f.round(d, plain, func() number { return add(mul(exact(x), exact(y)).SetPrec(700), exact(z)) })
}

func (f format) divide(d direction, x, y float64) float64 {
	return f.round(d, x/y, func() number { return quo(exact(x), exact(y)) })
}

// A check is an expression as evaluator takes it, and its exact value.
type check struct {
	code string
	want func(x, y, z float64) float64
}

// testInputs has corners, small integers and their halves, and numbers of any size, many near a tie between two of
// the format's numbers.
func (f format) testInputs() []arguments {
	random := rand.New(rand.NewPCG(3, 4))
	draw := func() float64 {
		x := random.NormFloat64()
		switch random.IntN(6) {
		case 0:
			return corners[random.IntN(len(corners))]
		case 1:
			return math.Round(x*8) / 2
		case 2:
			x = math.Ldexp(x, random.IntN(2*f.maxExponent+f.digits+4)-f.maxExponent-f.digits)
		case 3:
			x = math.Ldexp(x, random.IntN(66))
		}
		tie := format{f.digits + 1, f.maxExponent + 1}.convert(nearest, x)
		return tie * (1 + float64(random.IntN(3)-1)*0x1p-40)
	}
	return tabulate(3000, func(int) arguments { return arguments{x: draw(), y: draw(), z: draw()} })
}

// checkAll gives each check arguments that are rounded to the format. The source has x as a double in in[i].x.
func (f format) checkAll(t *testing.T, cType string, checks []check) {
	source := evaluator(cType, tabulate(len(checks), func(i int) string { return checks[i].code }))
	inputs := f.testInputs()
	onEveryDevice(t, compile(t, cType+"-exact.cu", *optimize, source), func(r rig) {
		narrowed := tabulate(len(inputs), func(i int) arguments {
			a := inputs[i]
			return arguments{x: f.convert(nearest, a.x), y: f.convert(nearest, a.y), z: f.convert(nearest, a.z)}
		})
		for i, c := range checks {
			for j, got := range evaluate(r, i, inputs) {
				a := narrowed[j]
				if strings.Contains(c.code, "in[i].x") {
					a = inputs[j]
				}
				if want := c.want(a.x, a.y, a.z); !identical(got, want) {
					r.Errorf("%s at %v: got %v, want %v", c.code, a, got, want)
					break
				}
			}
		}
	})
}

func TestRoundingIntrinsics(t *testing.T) {
	t.Parallel()
	var checks []check
	for _, d := range directions {
		checks = append(checks, []check{
			{"__fadd_?(x, y)", func(x, y, _ float64) float64 { return binary32.fma(d, x, 1, y) }},
			{"__fsub_?(x, y)", func(x, y, _ float64) float64 { return binary32.fma(d, x, 1, -y) }},
			{"__fmul_?(x, y)", func(x, y, _ float64) float64 { return binary32.convert(d, x*y) }},
			{"__fmaf_?(x, y, z)", func(x, y, z float64) float64 { return binary32.fma(d, x, y, z) }},
			{"__fdiv_?(x, y)", func(x, y, _ float64) float64 { return binary32.divide(d, x, y) }},
			{"__frcp_?(x)", func(x, _, _ float64) float64 { return binary32.divide(d, 1, x) }},
			{"__fsqrt_?(x)", func(x, _, _ float64) float64 { return binary32.convert(d, math.Sqrt(x)) }},
			{"__double2float_?(in[i].x)", func(x, _, _ float64) float64 { return binary32.convert(d, x) }},
			{"__int2float_?(__double2int_rz(in[i].x))", func(x, _, _ float64) float64 {
				return binary32.convert(d, saturated(math.Trunc(x), math.MinInt32, math.MaxInt32))
			}},
			{"__float2int_?(x)", func(x, _, _ float64) float64 { return saturated(d.whole(x), -1<<31, 1<<31-1) }},
			{"__float2ull_?(x)", func(x, _, _ float64) float64 { return saturated(d.whole(x), 0, 1<<64) }},
			{"__double2uint_?(in[i].x)", func(x, _, _ float64) float64 { return saturated(d.whole(x), 0, 1<<32-1) }},
		}...)
		replaceInCode(checks, "_?", "_"+d.suffix)
	}
	binary32.checkAll(t, "float", append(checks, []check{
		{"__fmul_rn(x, y) + z", func(x, y, z float64) float64 {
			return binary32.fma(nearest, binary32.convert(nearest, x*y), 1, z)
		}},
		{"__frsqrt_rn(x)", func(x, _, _ float64) float64 {
			return binary32.round(nearest, 1/math.Sqrt(x), func() number { return quo(one, sqrt(exact(x))) })
		}},
		{"__hiloint2double(__double2hiint(in[i].x), __double2loint(in[i].x))", func(x, _, _ float64) float64 { return x }},
	}...))
}

func replaceInCode(checks []check, old, with string) {
	for i := range checks {
		checks[i].code = strings.ReplaceAll(checks[i].code, old, with)
	}
}

func TestHalf(t *testing.T) {
	t.Parallel()
	binary16.checkAll(t, "half", binary16.narrowChecks("half"))
}

func TestBfloat16(t *testing.T) {
	t.Parallel()
	brain16.checkAll(t, "nv_bfloat16", brain16.narrowChecks("bfloat16"))
}

// narrowChecks are written for half, and take the name of the type.
func (f format) narrowChecks(name string) []check {
	near := func(x float64) float64 { return f.convert(nearest, x) }
	sum := func(x, y, _ float64) float64 { return f.fma(nearest, x, 1, y) }
	fused := func(x, y, z float64) float64 { return f.fma(nearest, x, y, z) }
	checks := []check{
		{"x", func(x, _, _ float64) float64 { return x }},
		{"x + y", sum},
		{"T(float(x) * float(y))", func(x, y, _ float64) float64 { return near(float64(float32(x * y))) }},
		{"(x -= y, x)", func(x, y, _ float64) float64 { return sum(x, -y, 0) }},
		{"(x++, x)", func(x, _, _ float64) float64 { return sum(x, 1, 0) }},
		{"__hmul(x, y)", func(x, y, _ float64) float64 { return near(x * y) }},
		{"x * y + z", func(x, y, z float64) float64 { return sum(near(x*y), z, 0) }},
		{"x / y", func(x, y, _ float64) float64 { return f.divide(nearest, x, y) }},
		{"-__habs(x)", func(x, _, _ float64) float64 { return -math.Abs(x) }},
		{"__hfma(x, y, z)", fused},
		{"fabsf(__hadd_sat(x, y))", func(x, y, _ float64) float64 { return saturated(sum(x, y, 0), 0, 1) }},
		{"fabsf(__hfma_relu(x, y, z))", func(x, y, z float64) float64 { return max(fused(x, y, z), 0) }},
		{"__hmax_nan(__habs(x), __habs(y))", func(x, y, _ float64) float64 { return max(math.Abs(x), math.Abs(y)) }},
		{"hsqrt(x)", func(x, _, _ float64) float64 { return near(math.Sqrt(x)) }},
		{"hrcp(x)", func(x, _, _ float64) float64 { return f.divide(nearest, 1, x) }},
		{"hrint(x)", func(x, _, _ float64) float64 { return math.RoundToEven(x) }},
		{"(x < y) + 2 * (x != y) + 4 * __hne(x, y) + 8 * __hgeu(x, y) + 16 * __hisinf(x)", func(x, y, _ float64) float64 {
			return count(x < y) + 2*count(x != y) + 4*count(x < y || x > y) + 8*count(!(x < y)) +
				16*(count(math.IsInf(x, 1))-count(math.IsInf(x, -1)))
		}},
		{"__low2float(__halves2half2(x, z) + make_half2(y, x))", sum},
		{"__high2half(__hfma2(__half2half2(x), __floats2half2_rn(z, y), __lowhigh2highlow(make_half2(z, x))))", fused},
		{"__half22float2(__hlt2(make_half2(z, x), __float2half2_rn(y))).y + 2 * __hble2({x, z}, make_half2(y, y))",
			func(x, y, z float64) float64 { return count(x < y) + 2*count(x <= y && z <= y) }},
		{"__shfl_xor_sync(~0u, __shfl_xor_sync(~0u, make_half2(y, x), 5).y, 5)", func(x, _, _ float64) float64 { return x }},
	}
	for _, d := range directions {
		checks = append(checks, []check{
			{"__float2half_?(in[i].x)", func(x, _, _ float64) float64 { return f.convert(d, float64(float32(x))) }},
			{"__half2short_?(x)", func(x, _, _ float64) float64 { return saturated(d.whole(x), -1<<15, 1<<15-1) }},
			{"__ll2half_?(__double2ll_rz(in[i].x))", func(x, _, _ float64) float64 {
				whole := saturated(math.Trunc(x), -1<<63, 1<<63)
				return f.round(d, whole, func() number {
					return new(big.Float).SetInt64(first(exact(whole).Int64()))
				})
			}},
		}...)
		replaceInCode(checks, "_?", "_"+d.suffix)
	}
	replaceInCode(checks, "half", name)
	return checks
}

// The hardware's approximations differ between vendors. These are the bounds that docs/reference/math.md states.
func TestFastIntrinsics(t *testing.T) {
	t.Parallel()
	type approximation struct {
		code               string
		from, to           float64
		absolute, relative float64
		want               func(x float64) float64
	}
	all := []approximation{
		{"__sinf(x)", -math.Pi, math.Pi, 1e-6, 0, math.Sin},
		{"(__sincosf(x, &a, &b), b)", -math.Pi, math.Pi, 1e-6, 0, math.Cos},
		{"__tanf(x)", -1, 1, 4e-6, 0, math.Tan},
		{"__expf(x)", -10, 10, 0, 2e-6, math.Exp},
		{"__exp10f(x)", -4, 4, 0, 2e-6, func(x float64) float64 { return math.Pow(10, x) }},
		{"__logf(x)", 0.01, 100, 4e-7, 4e-7, math.Log},
		{"__log2f(x)", 0.01, 100, 4e-7, 4e-7, math.Log2},
		{"__log10f(x)", 0.01, 100, 4e-7, 4e-7, math.Log10},
		{"__powf(x, 2.5f)", 0.1, 10, 0, 2e-6, func(x float64) float64 { return math.Pow(x, 2.5) }},
		{"__fdividef(3, x)", 0.01, 100, 0, 3e-7, func(x float64) float64 { return 3 / x }},
		{"hexp(half(x))", -4, 4, 0, 0x1p-10, func(x float64) float64 { return math.Exp(binary16.convert(nearest, x)) }},
		{"h2sin(half2(0, x)).y", 0.1, 3, 0, 0x1p-10, func(x float64) float64 {
			return math.Sin(binary16.convert(nearest, x))
		}},
	}
	source := evaluator("float", tabulate(len(all), func(i int) string { return all[i].code }))
	onEveryDevice(t, compile(t, "fast.cu", *optimize, source), func(r rig) {
		for i, f := range all {
			inputs := tabulate(4096, func(j int) arguments {
				return arguments{x: float64(float32(f.from + (f.to-f.from)*float64(j)/4095))}
			})
			for j, got := range evaluate(r, i, inputs) {
				if want := f.want(inputs[j].x); !(math.Abs(got-want) <= f.absolute+f.relative*math.Abs(want)) {
					r.Errorf("%s at %v: got %v, want %v", f.code, inputs[j].x, got, want)
					break
				}
			}
		}
	})
}

func TestCallsHaveTheTypesOfCUDA(t *testing.T) {
	t.Parallel()
	compile(t, "overloads.cu", *optimize, string(must.ReadFile(t, "testdata/overloads.cu")))
}
