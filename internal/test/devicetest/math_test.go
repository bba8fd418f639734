package devicetest

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

var samples = flag.Int("samples", 300, "random inputs for each math function")

func isFinite(x float64) bool  { return math.Abs(x) <= math.MaxFloat64 }
func isRegular(x float64) bool { return x != 0 && isFinite(x) }

// identical takes all NaNs for one, and the two zeros for two.
func identical(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

func bothSigns(values ...float64) []float64 {
	return append(values, tabulate(len(values), func(i int) float64 { return -values[i] })...)
}

var (
	// Every pair of these is tried.
	corners = bothSigns(0, 0.5, 1, 2, 3, 2.5, 1e-45, 5e-324, math.MaxFloat32, math.MaxFloat64, math.Inf(1), math.NaN())

	// These are tried with their neighbours: where methods change, where results overflow or vanish, and the doubles
	// and floats that come closest to a multiple of pi/2.
	edges = bothSigns(0x1p-1022, 0x1p-126, 0x1p-60, 0x1p-53, 0x1p-24, 0.25, 0.34, 0.5, 0.625, 0.75, 0.875, 1, 1.125, 1.5,
		1.875, 2, 12, 23, 35.04, 38.53, 50, 88.72284, 89.41599, 103.972, 128, 150, 171.62, 200, 709.782712893384,
		710.4758600739439, 745.1332191019411, 1024, 1075, 0x1p13, 0x1p15, 0x1p23, 0x1p27, 0x1p30, 0x1p31, 0x1p52, 0x1p60,
		0x1p63, math.Pi/4, math.Pi/2, math.Pi, 252.89820861816406, 16367173*0x1p72, 6381956970095103*0x1p797, 1e22)
)

// inputs has special cases first. The random ones are a mix of any bits, the function's span, and parts of that.
func (f function) inputs(single bool) []arguments {
	random, format := rand.New(rand.NewPCG(5, 7)), arguments{single: single}
	draw := func() float64 {
		switch unit := 2*random.Float64() - 1; random.IntN(8) {
		case 0:
			if single {
				return float64(math.Float32frombits(random.Uint32()))
			}
			return math.Float64frombits(random.Uint64())
		case 1:
			return 1 + math.Ldexp(unit, -random.IntN(50))
		case 2, 3:
			return 2 * unit
		case 4, 5:
			return math.Ldexp(unit*f.span, -random.IntN(8))
		default:
			return unit * f.span
		}
	}
	var all []arguments
	try := func(x, y float64) {
		all = append(all, arguments{format.round(x), format.round(y), format.round(draw()), single})
	}
	for _, x := range corners {
		for _, y := range corners[:max(1, len(corners)*int(count(f.usesY())))] {
			try(x, y)
		}
	}
	for _, x := range edges {
		for _, step := range []float64{-1, 0, 1} {
			try(x+step*ulp(x, single), draw())
		}
	}
	for range *samples {
		try(draw(), draw())
		if last := &all[len(all)-1]; random.IntN(4) == 0 {
			last.y = math.Round(last.y)
		}
	}
	return all
}

func (f function) usesY() bool {
	return strings.Contains(f.code, " y") || strings.Contains(f.code, "(y")
}

func ulp(x float64, single bool) float64 {
	if single {
		return math.Ldexp(1, min(max(math.Ilogb(x), -126), 127)-23)
	}
	return math.Ldexp(1, min(max(math.Ilogb(x), -1022), 1023)-52)
}

// A reference is a precise value, or else a special one that must be matched exactly.
type reference struct {
	precise number
	special float64
}

func (f function) reference(a arguments) reference {
	plain := f.plain(a)
	regular := isRegular(a.x) && (!f.usesY() || isRegular(a.y))
	// Go's zeros and infinities are trusted only at a function's roots and poles, and not for underflow or overflow.
	root := !isRegular(plain) && !f.usesY() && a.x*2 == math.Trunc(a.x*2) && (math.Abs(a.x) <= 2 && f.name != "pow" ||
		strings.HasSuffix(f.name, "pi") || f.name == "lgamma" && a.x < 0)
	switch {
	case f.precise == nil || math.IsNaN(plain) || root || !regular && !isRegular(plain):
		return reference{special: a.round(plain)}
	case !regular && !strings.HasSuffix(f.name, "norm3d"): // whose z still counts
		return reference{precise: exact(plain)}
	}
	return reference{precise: f.precise(a)}
}

// errorOf is in ulps.
func (f function) errorOf(a arguments, got float64, want reference) float64 {
	if want.precise == nil {
		return count(!identical(got, want.special)) * math.MaxFloat64
	}
	nearest := a.round(rounded(want.precise))
	switch {
	case !isFinite(got) || !isFinite(nearest) || math.Signbit(got) != math.Signbit(nearest):
		return count(got != nearest || got == 0) * math.MaxFloat64
	case f.name == "lgamma" && a.x < 0:
		nearest = max(math.Abs(nearest), 1)
	}
	return math.Abs(rounded(quo(sub(exact(got), want.precise), exact(ulp(nearest, a.single)))))
}

// bounds returns the bounds for float and double that docs/reference/math.md states for each function.
func bounds() map[string][2]float64 {
	stated := map[string][2]float64{"": {}}
	rows := regexp.MustCompile("(?m)^\\| (`.*`) \\| ([0-9.]+) \\| ([0-9.]+) \\|")
	for _, row := range rows.FindAllStringSubmatch(string(must.Get(os.ReadFile("../../../docs/reference/math.md"))), -1) {
		for name := range strings.FieldsSeq(strings.ReplaceAll(row[1], "`", "")) {
			stated[name] = [2]float64{must.Get(strconv.ParseFloat(row[2], 64)), must.Get(strconv.ParseFloat(row[3], 64))}
		}
	}
	return stated
}

// evaluator is the source of a kernel for each expression. Arguments and results travel as doubles.
func evaluator(cType string, expressions []string) string {
	source := "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\nusing T = " + cType + ";\n"
	for i, code := range expressions {
		source += fmt.Sprintf(`extern "C" __global__ void f%d(const double3 *in, double *out) {
  int i = blockIdx.x * 32 + threadIdx.x, n;
  T x = in[i].x, y = in[i].y, z = in[i].z, a, b;
  out[i] = %s;
}
`, i, code)
	}
	return source
}

// evaluate runs one of evaluator's kernels.
func evaluate(r rig, index int, all []arguments) []float64 {
	r.Helper()
	padded := make([][3]float64, (len(all)+31)&^31)
	for i, a := range all {
		padded[i] = [3]float64{a.x, a.y, a.z}
	}
	out := zeros[float64](r, len(padded))
	r.RunKernel("f"+strconv.Itoa(index), doorbell.Cover(len(padded), 32), upload(r, padded), out)
	return download(r, out)[:len(all)]
}

func checkFunctions(t *testing.T, name, level string, single bool, functions []function) {
	cType, column := "double", 1
	if single {
		cType, column = "float", 0
	}
	source := evaluator(cType, tabulate(len(functions), func(i int) string { return functions[i].code }))
	bundle, stated := compile(t, name+".cu", level, source), bounds()
	inputs := tabulate(len(functions), func(i int) []arguments { return functions[i].inputs(single) })
	references := tabulate(len(functions), func(i int) []reference {
		return tabulate(len(inputs[i]), func(j int) reference { return functions[i].reference(inputs[i][j]) })
	})
	earlier := make([][]float64, len(functions))
	onEveryDevice(t, bundle, func(r rig) {
		for i, f := range functions {
			got := evaluate(r, i, inputs[i])
			errs := tabulate(len(got), func(j int) float64 { return f.errorOf(inputs[i][j], got[j], references[i][j]) })
			j := slices.Index(errs, slices.Max(errs))
			report := fmt.Sprintf("%s is off by %.3g ulps at %v: got %v", f.code, errs[j], inputs[i][j], got[j])
			if bound, ok := stated[f.name]; !ok || errs[j] > bound[column] {
				r.Errorf("%s, want %v within %v", report, references[i][j], bound[column])
			} else if f.name != "" {
				r.Log(report)
			}
			hardware := single && f.name == "rsqrt"
			if earlier[i] != nil && !hardware && !slices.EqualFunc(got, earlier[i], identical) {
				r.Errorf("%s differs between devices", f.code)
			}
			earlier[i] = got
		}
	})
}

func (r reference) String() string {
	if r.precise == nil {
		return fmt.Sprint(r.special)
	}
	return r.precise.Text('g', 20)
}

func TestFloatMath(t *testing.T) {
	t.Parallel()
	checkFunctions(t, "float", *optimize, true, functions)
}

func TestDoubleMath(t *testing.T) {
	t.Parallel()
	checkFunctions(t, "double", *optimize, false, functions)
}

func TestMathWithoutOptimisation(t *testing.T) {
	t.Parallel()
	checkFunctions(t, "unoptimised", "0", true, slices.DeleteFunc(slices.Clone(functions), func(f function) bool {
		return !slices.Contains([]string{"tan(x)", "pow(x, y)", "tgamma(x)", "remainder(x, y)"}, f.code)
	}))
}
