package symbol

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// As clang mangles them.
const (
	scaleFloat = "_ZN4blas5scaleIfLi2EEEvPT_PKS1_j" // blas::scale<float, 2>(float *, const float *, unsigned)
	scaleInt   = "_ZN4blas5scaleIiLi3EEEvPT_PKS1_j" // blas::scale<int, 3>(int *, const int *, unsigned)
	fillInt    = "_Z4fillPii"                       // fill(int *, int)
	fillFloat  = "_Z4fillPff"                       // fill(float *, float)
	outerReset = "_Z5resetv"                        // reset()
	innerReset = "_ZN1a1b5resetEv"                  // a::b::reset()
	hidden     = "_ZN12_GLOBAL__N_14stepEPm"        // namespace { step(size_t *) }
	nested     = "_Z3sumI4PairIfELj256EEvPKT_"      // sum<Pair<float>, 256u>(const Pair<float> *)
	variable   = "_ZN4blas6offsetE"                 // blas::offset
	static     = "_ZL5table"                        // static table
)

var table = NewTable([]string{
	"saxpy", scaleFloat, scaleInt, fillInt, fillFloat, outerReset, innerReset, hidden, nested, variable, static,
})

func TestFind(t *testing.T) {
	for want, names := range map[string][]string{
		"saxpy": {"saxpy", " saxpy ", "::saxpy"},
		scaleFloat: {
			"scale<float,2>", "blas :: scale < float , 2 >", "::blas::scale<float, 2>",
			"scale(float*, const float*, unsigned)", "scale(float *__restrict__, float const *const, const uint32_t)",
			"__global__ void blas::scale<float, 2>(float *, const float *, unsigned int)",
		},
		fillInt:    {"fill(int*,int)", "void fill(int32_t *, signed)"},
		outerReset: {"reset", "reset()", "reset(void)", "::reset"},
		innerReset: {"b::reset", "a::b::reset()"},
		hidden:     {"step", "step(size_t *)", "(anonymous namespace)::step"},
		nested:     {"sum", "sum<Pair<float>,256>", "sum<Pair<float>, 256U>", "sum(const Pair<float> *)"},
		variable:   {"offset", "blas::offset"},
		static:     {"table"},

		scaleFloat + " " + scaleInt: {"scale", "blas::scale"},
		fillFloat + " " + fillInt:   {"fill"},

		"": {
			"", "::", "void", "blas", "Saxpy", "::scale", "las::scale", "a::reset", "scale<float>", "scale<float, 3>",
			"scale(float*, float*, unsigned)", "scale(float*, const float*, int)", "fill()", "fill<int>", "offset()",
			"reset() x", "sum<Pair<int>, 256>", "sum" + strings.Repeat("<(", 10_000),
		},
	} {
		for _, name := range names {
			if got := strings.Join(table.Find(name), " "); got != want {
				t.Errorf("Find(%.80q) = %q, want %q", name, got, want)
			}
		}
	}
}

func TestWhatIsListedCanBeFound(t *testing.T) {
	for _, s := range table.symbols {
		for _, name := range []string{s, Readable(s), strings.Trim(List([]string{s}), `"`)} {
			if got := table.Find(name); !slices.Equal(got, []string{s}) {
				t.Errorf("Find(%q) = %q, want %s", name, got, s)
			}
		}
	}
}

func TestHint(t *testing.T) {
	for name, want := range map[string]string{
		"saxby":        `did you mean "saxpy"?`,
		"sxapy":        `did you mean "saxpy"?`,
		"SAXPY_kernel": `did you mean "saxpy"?`,
		"fill(double)": `did you mean "fill(float*, float)", "fill(int*, int)"?`,
		"_Z4fillPdd":   `did you mean "fill(float*, float)", "fill(int*, int)"?`,
		"blas::ofset":  `did you mean "blas::offset"?`,
	} {
		if got := table.Hint(name); got != want {
			t.Errorf("Hint(%q) = %s, want %s", name, got, want)
		}
	}
	var many []string
	for i := range 100 {
		many = append(many, fmt.Sprint("k", i))
	}
	if got := NewTable(many).Hint("transpose"); !strings.HasPrefix(got, `the program has "k0", "k1"`) ||
		!strings.HasSuffix(got, " and 84 more") {
		t.Errorf("with nothing near, the hint is %s", got)
	}
}
