package kernelc_test

import (
	_ "embed"
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

//go:generate go run ../../../cmd/doorbell gen --bundle-only testdata/builtins.cu

var (
	//go:embed testdata/builtins.cu
	builtinsSource string
	//go:embed testdata/builtins.bundle
	builtinsBundle []byte
)

type rig = testrig.Rig

// input is the twin of Input.
type input struct {
	a, b uint64
	d, e float64
	x, y float32
}

// thread has what one thread of the kernel evaluate sees.
type thread struct {
	input
	self int
	all  []input
}

var evaluateGrid = doorbell.Grid{
	Groups: doorbell.Dim{X: 3, Y: 1, Z: 2}, GroupSize: doorbell.Dim{X: 8, Y: 4, Z: 2}, SharedBytes: 64 * 4,
}

const (
	blockSize = 64
	threads   = 6 * blockSize
)

func (t thread) u() uint32  { return uint32(t.a) }
func (t thread) v() uint32  { return uint32(t.b) }
func (t thread) i() int32   { return int32(t.a) }
func (t thread) j() int32   { return int32(t.b) }
func (t thread) f() float64 { return float64(t.x) }

// peer returns a thread of the part that t is in, if threads are split into parts of a size.
func (t thread) peer(size, index int) input { return t.all[t.self/size*size+index] }

// shifted returns the thread some lanes on, or t's own if that is in another part.
func (t thread) shifted(size, delta int) input {
	if index := t.self%size + delta; 0 <= index && index < size {
		return t.peer(size, index)
	}
	return t.input
}

// oddVotes has a bit for each thread of t's part whose u is odd.
func (t thread) oddVotes(size int) (votes uint64) {
	for i := range size {
		votes |= t.peer(size, i).a & 1 << i
	}
	return votes
}

func number(b bool) int {
	if b {
		return 1
	}
	return 0
}

func findFirstSet(x uint64) int { return (bits.TrailingZeros64(x) + 1) % 65 }

func distance(a, b int64) uint32 { return uint32(max(a-b, b-a)) }

func skippingNaN(a, b float64, pick func(a, b float64) float64) float64 {
	switch {
	case math.IsNaN(a):
		return b
	case math.IsNaN(b):
		return a
	}
	return pick(a, b)
}

// approximately is a float that may be off by a few units in the last place of a float32.
type approximately float64

// expected has the value of each EVAL, by the definitions in NVIDIA's programming guide.
var expected = map[string]func(thread) any{
	"threadIdx.x + 10 * threadIdx.y + 100 * threadIdx.z": func(t thread) any {
		return t.self%8 + 10*(t.self/8%4) + 100*(t.self/32%2)
	},
	"blockIdx.x + 10 * blockIdx.y + 100 * blockIdx.z": func(t thread) any { return t.self/64%3 + 100*(t.self/192) },
	"blockDim.x + 10 * blockDim.y + 100 * blockDim.z": func(thread) any { return 248 },
	"gridDim.x + 10 * gridDim.y + 100 * gridDim.z":    func(thread) any { return 213 },

	"fixed[63 - local] ^ dynamic[local ^ 32]": func(t thread) any {
		return uint32(t.all[t.self^63].a ^ t.all[t.self^32].b)
	},
	"__syncthreads_count(u & 1)":    func(t thread) any { return bits.OnesCount64(t.oddVotes(blockSize)) },
	"__syncthreads_and(self != 70)": func(t thread) any { return number(t.self/blockSize != 1) },
	"__syncthreads_or(self == 70)":  func(t thread) any { return number(t.self/blockSize == 1) },

	"__lane_id()":                     func(t thread) any { return t.self % 32 },
	"__activemask()":                  func(thread) any { return math.MaxUint32 },
	"__ballot_sync(~0u, u & 1)":       func(t thread) any { return t.oddVotes(32) },
	"__all_sync(~0u, self != 70)":     func(t thread) any { return number(t.self/32 != 2) },
	"__any_sync(~0u, self == 70)":     func(t thread) any { return number(t.self/32 == 2) },
	"__shfl_sync(~0u, d, j)":          func(t thread) any { return t.peer(32, int(t.b%32)).d },
	"__shfl_sync(~0u, u, 11, 8)":      func(t thread) any { return uint32(t.peer(8, 3).a) },
	"__shfl_up_sync(~0u, a, 3, 16)":   func(t thread) any { return t.shifted(16, -3).a },
	"__shfl_down_sync(~0u, x, 3, 16)": func(t thread) any { return t.shifted(16, 3).x },
	"__shfl_xor_sync(~0u, (unsigned char)u, 9, 8)": func(t thread) any {
		return uint8(t.all[min(t.self, t.self^9)].a)
	},

	"__popc(u) + 100 * __popcll(a)": func(t thread) any { return bits.OnesCount32(t.u()) + 100*bits.OnesCount64(t.a) },
	"__clz(i) + 100 * __clzll(a)": func(t thread) any {
		return bits.LeadingZeros32(t.u()) + 100*bits.LeadingZeros64(t.a)
	},
	"__ffs(i) + 100 * __ffsll(a)": func(t thread) any { return findFirstSet(uint64(t.u())) + 100*findFirstSet(t.a) },
	"__brev(u) ^ __brevll(b)":     func(t thread) any { return uint64(bits.Reverse32(t.u())) ^ bits.Reverse64(t.b) },
	"__mulhi(i, j)":               func(t thread) any { return int64(t.i()) * int64(t.j()) >> 32 },
	"__umulhi(u, v)":              func(t thread) any { high, _ := bits.Mul32(t.u(), t.v()); return high },
	"__umul64hi(a, b)":            func(t thread) any { high, _ := bits.Mul64(t.a, t.b); return high },
	"__mul64hi(a, b)": func(t thread) any {
		product := new(big.Int).Mul(big.NewInt(int64(t.a)), big.NewInt(int64(t.b)))
		return product.Rsh(product, 64).Int64()
	},
	"__mul24(i, j)":               func(t thread) any { return (t.i() << 8 >> 8) * (t.j() << 8 >> 8) },
	"__umul24(u, v)":              func(t thread) any { return t.u() % (1 << 24) * (t.v() % (1 << 24)) },
	"__sad(i, j, 5)":              func(t thread) any { return distance(int64(t.i()), int64(t.j())) + 5 },
	"__usad(u, v, 5)":             func(t thread) any { return distance(int64(t.u()), int64(t.v())) + 5 },
	"__funnelshift_l(u, v, self)": func(t thread) any { return t.v()<<(t.self%32) | t.u()>>(32-t.self%32) },
	"__funnelshift_r(u, v, self)": func(t thread) any { return t.u()>>(t.self%32) | t.v()<<(32-t.self%32) },
	"__byte_perm(u, v, 0x70c3)": func(t thread) any {
		return t.u()>>24 | t.v()&0xff<<8 | t.u()&0xff<<16 | t.v()&0xff000000
	},
	"abs(i)":    func(t thread) any { return max(t.i(), -t.i()) },
	"min(i, j)": func(t thread) any { return min(t.i(), t.j()) },
	"max(i, v)": func(t thread) any { return max(t.u(), t.v()) },

	"floorf(x)":      func(t thread) any { return math.Floor(t.f()) },
	"ceil(x)":        func(t thread) any { return math.Ceil(t.f()) },
	"trunc(d)":       func(t thread) any { return math.Trunc(t.d) },
	"rintf(x)":       func(t thread) any { return math.RoundToEven(t.f()) },
	"nearbyint(d)":   func(t thread) any { return math.RoundToEven(t.d) },
	"roundf(x)":      func(t thread) any { return math.Round(t.f()) },
	"round(d)":       func(t thread) any { return math.Round(t.d) },
	"abs(x)":         func(t thread) any { return math.Abs(t.f()) },
	"copysign(d, e)": func(t thread) any { return math.Copysign(t.d, t.e) },
	"min(x, y)":      func(t thread) any { return skippingNaN(t.f(), float64(t.y), math.Min) },
	"fmax(d, x)":     func(t thread) any { return skippingNaN(t.d, t.f(), math.Max) },
	"fma(d, e, d)":   func(t thread) any { return math.FMA(t.d, t.e, t.d) },
	"fmaf(x, y, x)":  func(t thread) any { return float32(t.f()*float64(t.y) + t.f()) },
	"x / y":          func(t thread) any { return t.x / t.y },
	"sqrtf(x)":       func(t thread) any { return float32(math.Sqrt(t.f())) },
	"sqrt(d)":        func(t thread) any { return math.Sqrt(t.d) },
	"sqrt(u)":        func(t thread) any { return math.Sqrt(float64(t.u())) },
	"rsqrt(d)":       func(t thread) any { return 1 / math.Sqrt(t.d) },
	"__saturatef(x)": func(t thread) any { return min(skippingNaN(t.f(), 0, math.Max), 1) },
	"isnan(x) + 2 * isinf(x) + 4 * isfinite(d) + 8 * signbit(d)": func(t thread) any {
		finite := math.Abs(t.d) <= math.MaxFloat64
		return number(math.IsNaN(t.f())) + 2*number(math.IsInf(t.f(), 0)) + 4*number(finite) + 8*number(math.Signbit(t.d))
	},
	"__int_as_float(__float_as_uint(x) ^ 0x80000000)": func(t thread) any { return -t.x },

	"rsqrtf(x)":     func(t thread) any { return approximately(1 / math.Sqrt(t.f())) },
	"__log2f(x)":    func(t thread) any { return approximately(math.Log2(t.f())) },
	"__logf(x)":     func(t thread) any { return approximately(math.Log(t.f())) },
	"__expf(x / 8)": func(t thread) any { return approximately(math.Exp(t.f() / 8)) },
}

// matches compares a result, which the kernel has widened to 64 bits.
func matches(got uint64, want any) bool {
	w, f := reflect.ValueOf(want), math.Float64frombits(got)
	switch {
	case w.CanInt():
		return int64(got) == w.Int()
	case w.CanUint():
		return got == w.Uint()
	case math.IsNaN(w.Float()):
		return math.IsNaN(f)
	}
	_, approximate := want.(approximately)
	return f == w.Float() || approximate && math.Abs(f-w.Float()) <= 1e-6*max(math.Abs(f), 1) && !math.IsInf(f, 0)
}

func inputs() []input {
	random := rand.New(rand.NewPCG(1, 2))
	words := []uint64{0, 1, math.MaxUint64, 1 << 31, 1 << 32, 1 << 63, 1<<23 | 1}
	floats := []float64{0, 0.5, 1.5, 2.5, -2.5, 1e-40, math.Inf(1), math.Inf(-1), math.NaN()}
	word := func() uint64 {
		if random.IntN(4) == 0 {
			return words[random.IntN(len(words))]
		}
		return random.Uint64()
	}
	float := func() float64 {
		if random.IntN(4) == 0 {
			return floats[random.IntN(len(floats))]
		}
		return random.NormFloat64() * 10
	}
	all := make([]input, threads)
	for i := range all {
		all[i] = input{word(), word(), float(), float(), float32(float()), float32(float())}
	}
	return all
}

func checkExpressions(r rig) {
	expressions := regexp.MustCompile(`(?m)^ +EVAL\((.*)\);`).FindAllStringSubmatch(builtinsSource, -1)
	if len(expressions) != len(expected) {
		r.Fatalf("the kernel has %d expressions, and the test %d", len(expressions), len(expected))
	}
	all, out := inputs(), testrig.Pinned(r, make([]uint64, threads*len(expressions))...)
	r.RunKernel("evaluate", evaluateGrid, testrig.Pinned(r, all...), out)
	for i, match := range expressions {
		for self, got := range out.Host()[i*threads:][:threads] {
			if want := expected[match[1]](thread{all[self], self, all}); !matches(got, want) {
				r.Errorf("%s in thread %d with %+v: got %d (as a float, %v), want %v",
					match[1], self, all[self], int64(got), math.Float64frombits(got), want)
				break
			}
		}
	}
}

func TestExpressions(t *testing.T) { testrig.OnEveryDevice(t, builtinsBundle, checkExpressions) }

// counters is the twin of Counters.
type counters struct {
	min                          int64
	max                          uint64
	sum                          float64
	floatSum, exchanged          float32
	add, sub                     int32
	all, any, odd, inc, dec, cas uint32
}

func checkAtomics(r rig) {
	got := slices.Repeat([]counters{{min: 5, max: 5, all: 0xfff}}, 3)
	buffer := must.Get(doorbell.Alloc[counters](r.Device, len(got)))
	must.OK(r, buffer.Write(r.Context(), r.Queue, got))
	r.RunKernel("count", doorbell.Cover(64, 64), buffer)
	must.OK(r, buffer.Read(r.Context(), r.Queue, got))
	want := counters{
		min: -63, max: math.MaxUint64, sum: 32, floatSum: 128, exchanged: 1.5, add: 63 * 64 / 2, sub: -3 * 64,
		all: 0xf00, any: 0xff, odd: 64, inc: 4, dec: 6, cas: 128,
	}
	for i, scope := range []string{"block", "device", "system"} {
		if got[i] != want {
			r.Errorf("%s scope: got %+v, want %+v", scope, got[i], want)
		}
	}
}

func TestAtomics(t *testing.T) { testrig.OnEveryDevice(t, builtinsBundle, checkAtomics) }

func TestWallClockCountsNanoseconds(t *testing.T) {
	testrig.OnEveryDevice(t, builtinsBundle, func(r rig) {
		const pause = 50 * time.Millisecond
		ticks := testrig.Pinned(r, []int64{0}...)
		start := time.Now()
		r.RunKernel("pause", doorbell.Cover(1, 1), uint64(pause), ticks)
		if elapsed := time.Since(start); elapsed < pause*99/100 {
			r.Errorf("a pause of %v took %v", pause, elapsed)
		}
		// A card's shader clock varies with its load, so this only catches a wrong unit.
		if got, nominal := float64(ticks.Host()[0]), pause.Seconds()*float64(r.Device.Info().ClockHz); got < nominal/8 {
			r.Errorf("the shader clock ticked %v times, want about %v", got, nominal)
		}
	})
}
