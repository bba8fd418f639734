package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// A benchmark is one row of the table.
type benchmark struct {
	name            string
	size, smallSize int
	setUp           func(size int) *workload
	overhead        bool // it times the runtime rather than a kernel, and stays out of the geometric mean
}

// To add a kernel, write it in kernels.cl, run go generate, and list it here.
var benchmarks = []benchmark{
	{name: "saxpy", size: 16 << 20, smallSize: 4096, setUp: saxpy},
	{name: "sgemm", size: 512, smallSize: 48, setUp: sgemm},
	{name: "nbody", size: 8192, smallSize: 256, setUp: nbody},
	{name: "reduce", size: 16 << 20, smallSize: 4096, setUp: reduce},
	{name: "mandel", size: 1024, smallSize: 32, setUp: mandel},
	{name: "hist_lds", size: 16 << 20, smallSize: 1 << 15, setUp: histogram},
	{name: "empty launch, back to back", size: 20000, smallSize: 100, setUp: empty(false), overhead: true},
	{name: "empty launch and sync", size: 2000, smallSize: 10, setUp: empty(true), overhead: true},
}

// A buffer is the contents of device memory. Floats are held as their bits.
type buffer []uint32

// A workload is a launch with its inputs and the answer that it must give.
type workload struct {
	kernel       string
	items, group [2]int                        // work-items in all and in a group, along x and y
	args         []any                         // int32, float32 or buffer; the last is the output
	check        func(i int, got uint32) error // judges one word of the output
	launches     int                           // in a timed run; 0 means 1
	syncEach     bool                          // sync after every launch, not only the last
}

func empty(syncEach bool) func(int) *workload {
	return func(n int) *workload {
		return &workload{kernel: "empty", items: [2]int{1, 1}, group: [2]int{1, 1}, launches: n, syncEach: syncEach}
	}
}

func saxpy(n int) *workload {
	const a = 2.5
	x, y := randomFloats(1, n), randomFloats(2, n)
	return &workload{
		kernel: "saxpy", items: [2]int{n, 1}, group: [2]int{256, 1}, args: []any{float32(a), x, y},
		// The inputs have so few bits that the sum in float64 is exact, and it is rounded only once.
		check: func(i int, got uint32) error { return near(got, float64(float32(a*x.float(i)+y.float(i))), 0) },
	}
}

func sgemm(n int) *workload {
	a, b := randomFloats(1, n*n), randomFloats(2, n*n)
	want := make([]float64, n*n)
	for y := range n {
		for k := range n {
			for x := range n {
				want[y*n+x] += a.float(y*n+k) * b.float(k*n+x)
			}
		}
	}
	return &workload{
		kernel: "sgemm", items: [2]int{n, n}, group: [2]int{16, 16}, args: []any{int32(n), a, b, unwritten(n * n)},
		check: func(i int, got uint32) error { return near(got, want[i], 1e-5*want[i]) },
	}
}

func nbody(n int) *workload {
	p := randomFloats(1, 4*n)
	want, magnitude := make([]float64, 4*n), make([]float64, 4*n)
	for i := 0; i < len(p); i += 4 {
		for j := 0; j < len(p); j += 4 {
			d := [3]float64{p.float(j) - p.float(i), p.float(j+1) - p.float(i+1), p.float(j+2) - p.float(i+2)}
			squared := d[0]*d[0] + d[1]*d[1] + d[2]*d[2] + 0.01
			scale := p.float(j+3) / (squared * math.Sqrt(squared))
			for axis, distance := range d {
				want[i+axis] += distance * scale
				magnitude[i+axis] += math.Abs(distance * scale)
			}
		}
	}
	return &workload{
		kernel: "nbody", items: [2]int{n, 1}, group: [2]int{256, 1}, args: []any{int32(n), p, unwritten(4 * n)},
		// Forces cancel, so the error is relative to their magnitudes rather than to their sum.
		check: func(i int, got uint32) error { return near(got, want[i], 2e-5*magnitude[i]) },
	}
}

func reduce(n int) *workload {
	in, want := randomWords(1, n), make(buffer, n/256)
	for i, word := range in {
		want[i/256] += word
	}
	return &workload{
		kernel: "reduce", items: [2]int{n, 1}, group: [2]int{256, 1}, args: []any{in, unwritten(len(want))},
		check: want.check,
	}
}

// mandel renders the first columns of a picture of 1024 by 1024.
func mandel(columns int) *workload {
	const side = 1024
	fused, unfused := unwritten(side*side), unwritten(side*side)
	for y := range side {
		for x := range columns {
			cr, ci := float32(x)*3/side-2, float32(y)*3/side-1.5
			fused[y*side+x] = escapeTime(cr, ci, func(a, b, c float32) float32 {
				return float32(float64(a)*float64(b) + float64(c))
			})
			unfused[y*side+x] = escapeTime(cr, ci, func(a, b, c float32) float32 { return float32(a*b) + c })
		}
	}
	return &workload{
		kernel: "mandel", items: [2]int{columns, side}, group: [2]int{32, 8}, args: []any{unwritten(side * side)},
		// OpenCL lets a compiler fuse multiplies and adds, which changes the count near the edge of the set.
		check: func(i int, got uint32) error {
			if got == unfused[i] {
				return nil
			}
			return fused.check(i, got)
		},
	}
}

func escapeTime(cr, ci float32, mulAdd func(a, b, c float32) float32) (i uint32) {
	for zr, zi := float32(0), float32(0); i < 256 && mulAdd(zr, zr, zi*zi) <= 4; i++ {
		zr, zi = mulAdd(zr, zr, -zi*zi)+cr, mulAdd(2*zr, zi, ci)
	}
	return i
}

func histogram(n int) *workload {
	in, want := randomWords(1, n), make(buffer, 256)
	for _, word := range in {
		want[word&255]++
	}
	return &workload{
		kernel: "hist_lds", items: [2]int{n / 64, 1}, group: [2]int{256, 1}, args: []any{in, make(buffer, 256)},
		check: want.check,
	}
}

func randomWords(seed uint64, n int) buffer {
	random := rand.New(rand.NewPCG(seed, 0))
	b := make(buffer, n)
	for i := range b {
		b[i] = random.Uint32()
	}
	return b
}

// randomFloats returns multiples of 2^-24 from 0 up to 1.
func randomFloats(seed uint64, n int) buffer {
	b := randomWords(seed, n)
	for i, word := range b {
		b[i] = math.Float32bits(float32(word>>8) / (1 << 24))
	}
	return b
}

// unwritten returns an output buffer of NaNs, so that a word which a kernel skips is noticed.
func unwritten(n int) buffer { return slices.Repeat(buffer{math.MaxUint32}, n) }

func (b buffer) float(i int) float64 { return float64(math.Float32frombits(b[i])) }

// check wants the output to equal b.
func (b buffer) check(i int, got uint32) error {
	if got != b[i] {
		return fmt.Errorf("got %d, want %d", got, b[i])
	}
	return nil
}

func near(bits uint32, want, tolerance float64) error {
	got := float64(math.Float32frombits(bits))
	if math.Abs(got-want) <= tolerance {
		return nil
	}
	return fmt.Errorf("got %v, want %v within %v", got, want, tolerance)
}
