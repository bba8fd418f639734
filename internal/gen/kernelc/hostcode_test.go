package kernelc_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

func TestHostCodeIsIgnoredButForItsLaunches(t *testing.T) {
	opts := testrig.Options(t, "gfx1030")
	var warnings strings.Builder
	opts.Diagnostics = &warnings
	_, types, err := kernelc.CompileTyped(t.Context(), "testdata/hostcode.cu", opts)
	must.OK(t, err)
	var got []string
	for _, k := range types.Kernels {
		got = append(got, k.Name)
	}
	slices.Sort(got)
	want := []string{"deduced<int>", "deduced<short>", "first<double, 128>", "first<float, 64>", "first<int, 32>"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if text := warnings.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "template unused makes no") {
		t.Errorf("the warnings are %q", text)
	}
}

func TestErrorsInDeviceCodeAreNeverIgnored(t *testing.T) {
	const host = "int main() { unknown_to_host(); }\n"
	for name, c := range map[string]struct{ source, want string }{
		"kernel":    {"#define KERNEL __global__\nKERNEL void k(int *p) { *p = oops; }", "k.cu:3:30: error"},
		"constexpr": {"constexpr int f() { oops(); return 1; }\n__global__ void k(int *p) { *p = f(); }", "k.cu:2:21: error"},
		"member":    {"struct S { oops a; int b; };\n__global__ void k(S *p) { p->b = 1; }", "k.cu:2:12: error"},
		"assertion": {"static_assert(sizeof(int) == 3);\n__global__ void k() {}", "k.cu:2:15: error"},
		"brace":     {"__global__ void k(int *p) {\nif (*p) *p = 1; }\np[1] = 2;\n}", "k.cu:4:1: error"},
		"no kernel": {"__globl__ void k(int *p) { *p = 1; }", "k.cu:2:1: error"},
		"misspelt":  {"__global__ void k() {}\n_global__ void l(int *p) { p[threadIdx.x] = 1; }", "k.cu:3:1: error"},
		"forced": {
			"#pragma clang force_cuda_host_device begin\nint f() { oops(); return 1; }\n" +
				"#pragma clang force_cuda_host_device end\n__global__ void k(int *p) { *p = f(); }", "k.cu:3:11: error",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := build(t, host+c.source, "", testrig.Options(t, "gfx1030"))
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want %s", err, c.want)
			}
			if name == "kernel" && strings.Contains(err.Error(), "unknown_to_host") {
				t.Errorf("the error speaks of host code: %v", err)
			}
		})
	}
}

func TestMistakesAreNotTakenForHostCode(t *testing.T) {
	const before = "int main() { unknown_to_host(); }\nconstexpr int N = 4; typedef int T; __global__ void first() {}\n"
	const inner = "\n__global__ void k(int *p) { *p = N + sizeof(T); } }"
	for name, source := range map[string]string{
		"one underscore short": "__global_ void k(int *p) { *p = 1; }",
		"letters swapped":      "template <class X> static __glboal__ void k(X *p) { *p = 1; }",
		"after the type":       "extern \"C\" void __Global__ k(int *p) { *p = 1; }",
		"an undefined macro":   "KERNEL static void k(int *p) { *p = 1; }",
		"no space":             "__global__void k(int *p) { *p = 1; }",
		"no semicolon":         "namespace n { const int M = 2 const int N = 3;" + inner,
		"a variable":           "__constant_ float weights[9];",
		"a function":           "device float f(float x) { return x; }",
		"launched":             "void k(int *p) { *p = 1; } void run() { k<<<1, 1>>>(nullptr); }",
		"with an atomic":       "void k(int *p) { unknown(); atomicAdd(p, 1); }",
		"with an array":        "void k(int *p) { int a[2] {}; p[threadIdx.x] = oops; }",
		"a shadowing constant": "namespace n { constexpr int M = 1, N = oops;" + inner,
		"a shadowing type":     "namespace n { typedef flaot T;" + inner,
		"a shadowing class":    "namespace n { struct T { oops x; };" + inner,
		"an enumerator":        "namespace n { enum { M, N = oops };" + inner,
		"an import":            "namespace n { using oops::N;" + inner,
		"a constant between":   "namespace n { const int N = oops; namespace m { constexpr int N = n::N;" + inner + "}",
		"a second definition":  "typedef long T; namespace n {" + inner,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, _, err := build(t, before+source, "", testrig.Options(t, "sm_70"))
			if err == nil || !strings.Contains(err.Error(), "k.cu:3:") {
				t.Errorf("got %v, want an error on line 3", err)
			}
		})
	}
}

func TestHostCodeIsNotTakenForAMistake(t *testing.T) {
	const source = `typedef unsigned long long uint64_t;
namespace app {
struct Device;
struct Device { std::mutex lock; };
static std::map<int, int> shared_, device_;
const auto start = std::chrono::steady_clock::now();
Device global_device(Device device);
void CUDART_CB callback(void *) {}
float norm(float x) { dim3 blockDim(2); atomic_flag f; return sqrtf(x) * blockDim.x; }
void each() { thrust::for_each(0, 1, [=] __device__(int) { return threadIdx.x; }); }
int count(int *p) { return __atomic_add_fetch(p, 1, __ATOMIC_SEQ_CST); }
struct Params { int n; };
struct Job : Runnable, Params {};
auto defaults = std::make_tuple<int, Params, float>();
void k(cv::Mat image);
__global__ void k(Device *d, Params params, uint64_t *p) { int start = 1; *p = start; }
}`
	bundle, messages, err := build(t, source, "", testrig.Options(t, "sm_70"))
	if contents(bundle) != "sm_70: app::k" || messages != "" {
		t.Errorf("got %q, %q and %v", contents(bundle), messages, err)
	}
}

func TestAKernelWithoutGlobalIsReported(t *testing.T) {
	const source = "__global__ void a() {}\nvoid b(int *p) { p[threadIdx.x] = 1; }"
	_, messages, err := build(t, source, "", testrig.Options(t, "sm_70"))
	if err != nil || !strings.Contains(messages, "b uses threadIdx") {
		t.Errorf("got %q and %v", messages, err)
	}
}

func TestALaunchThatIsLeftOutIsReported(t *testing.T) {
	const before = "template <int n, class T> __global__ void k(T *p) { *p = n; }\nconstexpr int N = 1;\n" +
		"template <class T> void run(T *p) { k<3><<<1, 1>>>(p); }\nint main() { k<2><<<1, 1>>>((int *)0);\n"
	for _, rest := range []string{"run(unknown());", "const int N = oops; k<N, float><<<1, 1>>>(nullptr);"} {
		bundle, messages, err := build(t, before+rest+"}", "", testrig.Options(t, "sm_70"))
		if strings.Contains(contents(bundle), "k<1") || !strings.Contains(messages, "launches the template k was left out") {
			t.Errorf("%s: got %q, %q and %v", rest, contents(bundle), messages, err)
		}
	}
}
