package devicetest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

// tutorials has a check for each file in testdata/tutorials.
var tutorials = map[string]func(rig){
	"bfs.cu":          checkBFS,
	"bitonic.cu":      checkBitonic,
	"blackscholes.cu": checkBlackScholes,
	"compact.cu":      checkCompact,
	"convolution.cu":  checkConvolution,
	"dot.cu":          checkDot,
	"fft.hip":         checkFFT,
	"gamma.cu":        checkGamma,
	"gemv_half.cu":    checkHalfGEMV,
	"haversine.cu":    checkHaversine,
	"heat.cu":         checkHeat,
	"histogram.cu":    checkHistogram,
	"knn.cu":          checkNeighbours,
	"layernorm.cu":    checkLayerNorm,
	"matmul.cu":       checkMatMul,
	"montecarlo.cu":   checkMonteCarlo,
	"nbody.cu":        checkNBody,
	"reduce.cu":       checkReduce,
	"rmsnorm_bf16.cu": checkRMSNorm,
	"scan.cu":         checkScan,
	"softmax.cu":      checkSoftmax,
	"spmv.hip":        checkSpMV,
	"stencil.cu":      checkStencil,
	"transpose.cu":    checkTranspose,
	"vectoradd.cu":    checkVectorAdd,
}

func TestTutorials(t *testing.T) {
	t.Parallel()
	const directory = "testdata/tutorials"
	files := must.Get(os.ReadDir(directory))
	if len(files) != len(tutorials) {
		t.Fatalf("there are %d files and %d checks", len(files), len(tutorials))
	}
	for _, file := range files {
		t.Run(file.Name(), func(t *testing.T) {
			t.Parallel()
			source := must.Get(os.ReadFile(filepath.Join(directory, file.Name())))
			onEveryDevice(t, compile(t, file.Name(), *optimize, string(source)), tutorials[file.Name()])
		})
	}
}

type scalar interface {
	uint8 | int32 | uint32 | uint64 | float32 | float64
}

// uniform returns the same numbers whenever it has the same arguments.
func uniform[T scalar](n int, from, to float64) []T {
	random := rand.New(rand.NewPCG(uint64(n), math.Float64bits(to)))
	return tabulate(n, func(int) T { return T(from + (to-from)*random.Float64()) })
}

func total(n int, term func(i int) float64) (sum float64) {
	for i := range n {
		sum += term(i)
	}
	return sum
}

// expect allows an error of the tolerance times the largest result.
func expect[T scalar](r rig, got []T, tolerance float64, want func(i int) float64) {
	r.Helper()
	all := tabulate(len(got), want)
	limit := tolerance * max(slices.Max(all), -slices.Min(all))
	for i := range got {
		if !(math.Abs(float64(got[i])-all[i]) <= limit) {
			r.Fatalf("element %d is %v, want %v", i, got[i], all[i])
		}
	}
}

func expectEqual[T scalar](r rig, got, want []T) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.Fatalf("got %v, want %v", got, want)
	}
}

func blocks(groups, size, sharedBytes int) doorbell.Grid {
	return doorbell.Grid{Groups: doorbell.Dim{X: groups}, GroupSize: doorbell.Dim{X: size}, SharedBytes: sharedBytes}
}

func tiles(width, height, size int) doorbell.Grid {
	return doorbell.Grid{
		Groups:    doorbell.Dim{X: (width + size - 1) / size, Y: (height + size - 1) / size},
		GroupSize: doorbell.Dim{X: size, Y: size},
	}
}

func checkHistogram(r rig) {
	data, bins, want := uniform[uint8](20011, 0, 256), zeros[uint32](r, 256), make([]uint32, 256)
	r.RunKernel("histogram", blocks(6, 96, 0), upload(r, data), int64(len(data)), bins)
	for _, b := range data {
		want[b]++
	}
	expectEqual(r, download(r, bins), want)
}

func checkStencil(r rig) {
	checkStencilOf[int32](r, "stencil1D<int, 3>", 3)
	checkStencilOf[float64](r, "stencil1D<double, 7>", 7)
}

func checkStencilOf[T scalar](r rig, kernel string, radius int) {
	const n = 1000
	in, out := uniform[T](n, -99, 99), zeros[T](r, n)
	r.RunKernel(kernel, doorbell.Cover(n, 128), upload(r, in), out, int32(n))
	expect(r, download(r, out), 1e-15, func(i int) float64 {
		window := in[max(i-radius, 0):min(i+radius+1, n)]
		return total(len(window), func(j int) float64 { return float64(window[j]) })
	})
}

func checkTranspose(r rig) {
	const width, height = 70, 45
	in, out, grid := uniform[float32](width*height, 0, 1), zeros[float32](r, width*height), tiles(width, height, 32)
	grid.GroupSize.Y = 8
	r.RunKernel("transpose", grid, out, upload(r, in), int32(width), int32(height))
	expect(r, download(r, out), 0, func(i int) float64 { return float64(in[i%height*width+i/height]) })
}

func checkScan(r rig) {
	const n = 1024
	in, out := uniform[int32](n, -50, 99), zeros[int32](r, n)
	r.RunKernel("exclusiveScan", blocks(1, n/2, 4*(n+n/32)), out, upload(r, in), int32(n))
	expect(r, download(r, out), 0, func(i int) float64 { return total(i, func(j int) float64 { return float64(in[j]) }) })
}

func checkBitonic(r rig) {
	keys := uniform[uint32](1024, 0, math.MaxUint32)
	buffer := upload(r, keys)
	r.RunKernel("bitonicSort", blocks(1, len(keys), 4*len(keys)), buffer)
	expectEqual(r, download(r, buffer), slices.Sorted(slices.Values(keys)))
}

func checkCompact(r rig) {
	const n = 3001
	in, out, kept := uniform[int32](n, -999, 999), zeros[int32](r, n), zeros[int32](r, 1)
	r.RunKernel("keepPositive", doorbell.Cover(n, 128), out, kept, upload(r, in), int32(n))
	got, want := download(r, out)[:download(r, kept)[0]], slices.DeleteFunc(in, func(x int32) bool { return x <= 0 })
	slices.Sort(got)
	slices.Sort(want)
	expectEqual(r, got, want)
}

func checkMonteCarlo(r rig) {
	const threads, trials = 256, 100
	r.RunKernel("estimatePi", doorbell.Cover(threads, 64), int32(trials))
	expect(r, download(r, must.Get(doorbell.Global[uint64](r.Program, "d_hits"))), 0, func(int) float64 {
		return total(threads, func(thread int) float64 {
			state := uint64(thread) * 0x9E3779B97F4A7C15
			square := func() uint64 {
				state = state*6364136223846793005 + 1
				return (state >> 54) * (state >> 54)
			}
			return total(trials, func(int) float64 { return count(square()+square() <= 1<<20) })
		})
	})
}

// sparse returns the row starts and the columns of a random square matrix.
func sparse(n int, longestRow float64) (starts, columns []int32) {
	starts = []int32{0}
	for i, size := range uniform[int32](n, 0, longestRow+1) {
		starts = append(starts, starts[i]+size)
	}
	return starts, uniform[int32](int(starts[n]), 0, float64(n))
}

func checkBFS(r rig) {
	const n = 2000
	starts, edges := sparse(n, 6)
	want := slices.Repeat([]int32{math.MaxInt32}, n)
	root := int32(slices.IndexFunc(starts, func(start int32) bool { return start > 0 }) - 1) // it has an edge
	want[root] = 0
	level, frontier, next := upload(r, want), upload(r, slices.Repeat([]int32{root}, n)), zeros[int32](r, n)
	for size, depth := int32(1), int32(1); size > 0; depth++ {
		found := zeros[int32](r, 1)
		r.RunKernel("bfsStep", doorbell.Cover(int(size), 64), upload(r, starts), upload(r, edges), level, frontier, size,
			next, found, depth)
		size, frontier, next = download(r, found)[0], next, frontier
	}
	for queue := []int32{root}; len(queue) > 0; queue = queue[1:] {
		for _, w := range edges[starts[queue[0]]:starts[queue[0]+1]] {
			if want[w] == math.MaxInt32 {
				want[w], queue = want[queue[0]]+1, append(queue, w)
			}
		}
	}
	expectEqual(r, download(r, level), want)
}

func checkNeighbours(r rig) {
	const n, k = 100, 4
	points, out := uniform[float32](2*n, -1, 1), zeros[int32](r, n*k)
	r.RunKernel("nearestNeighbours", doorbell.Cover(n, 64), upload(r, points), int32(n), out)
	expect(r, download(r, out), 0, func(i int) float64 {
		distance := func(j int) float64 {
			return math.Hypot(float64(points[2*j]-points[i/k*2]), float64(points[2*j+1]-points[i/k*2+1]))
		}
		order := tabulate(n, func(j int) int { return j })
		slices.SortFunc(order, func(a, b int) int { return cmp.Compare(distance(a), distance(b)) })
		return float64(order[1+i%k])
	})
}
