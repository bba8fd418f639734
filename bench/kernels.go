package main

import (
	"math"
	"math/bits"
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
	{name: "stencil", size: 4096, smallSize: 64, setUp: stencil},
	{name: "convolve", size: 1024, smallSize: 32, setUp: convolve},
	{name: "scan", size: 4 << 20, smallSize: 1024, setUp: scan},
	{name: "hash", size: 2 << 20, smallSize: 1024, setUp: hash},
	{name: "spmv", size: 256 << 10, smallSize: 1024, setUp: spmv},
	{name: "gather", size: 1 << 20, smallSize: 1024, setUp: gather},
	{name: "orbit", size: 256 << 10, smallSize: 256, setUp: orbit},
	{name: "waves", size: 1 << 20, smallSize: 256, setUp: waves},
	{name: "empty launch, back to back", size: 20000, smallSize: 100, setUp: empty(false), overhead: true},
	{name: "empty launch and sync", size: 2000, smallSize: 10, setUp: empty(true), overhead: true},
}

func empty(syncEach bool) func(int) *workload {
	return func(n int) *workload {
		return &workload{kernel: "empty", items: [2]int{1, 1}, group: [2]int{1, 1}, launches: n, syncEach: syncEach}
	}
}

func saxpy(n int) *workload {
	const a = 2.5
	x, y := randomFloats(1, n), randomFloats(2, n)
	// The inputs have so few bits that the sum in float64 is exact, and it is rounded only once.
	check := func(i int, got uint32) error { return near(got, float64(float32(a*x.float(i)+y.float(i))), 0) }
	return linear("saxpy", n, check, float32(a), x, y)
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
	// Forces cancel, so the error is relative to their magnitudes rather than to their sum.
	check := func(i int, got uint32) error { return near(got, want[i], 2e-5*magnitude[i]) }
	return linear("nbody", n, check, int32(n), p, unwritten(4*n))
}

func reduce(n int) *workload {
	in, want := randomWords(1, n), make(buffer, n/256)
	for i, word := range in {
		want[i/256] += word
	}
	return linear("reduce", n, want.check, in, unwritten(len(want)))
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
	return linear("hist_lds", n/64, want.check, in, make(buffer, 256))
}

func stencil(n int) *workload {
	in := randomFloats(1, n*n)
	return &workload{
		kernel: "stencil", items: [2]int{n, n}, group: [2]int{32, 8}, args: []any{int32(n), in, unwritten(n * n)},
		check: func(i int, got uint32) error {
			want := in.float(i)
			if x, y := i%n, i/n; x > 0 && y > 0 && x < n-1 && y < n-1 {
				want += (in.float(i-1) + in.float(i+1) + in.float(i-n) + in.float(i+n) - 4*want) / 8
			}
			return near(got, want, 1e-6)
		},
	}
}

func convolve(n int) *workload {
	weights, in := randomFloats(1, 49), randomFloats(2, n*n)
	clamp := func(i int) int { return min(max(i, 0), n-1) }
	want := make([]float64, n*n)
	for i := range want {
		for w := range weights {
			want[i] += weights.float(w) * in.float(clamp(i/n+w/7-3)*n+clamp(i%n+w%7-3))
		}
	}
	return &workload{
		kernel: "convolve", items: [2]int{n, n}, group: [2]int{16, 16}, args: []any{int32(n), weights, in, unwritten(n * n)},
		check: func(i int, got uint32) error { return near(got, want[i], 1e-5*want[i]) },
	}
}

// linear is a kernel that runs on a line of work-items, in groups of 256.
func linear(kernel string, items int, check func(i int, got uint32) error, args ...any) *workload {
	return &workload{kernel: kernel, items: [2]int{items, 1}, group: [2]int{256, 1}, args: args, check: check}
}

// mapping is a kernel that makes a word of output for each word of input.
func mapping(kernel string, in buffer, check func(i int, got uint32) error) *workload {
	return linear(kernel, len(in), check, in, unwritten(len(in)))
}

func scan(n int) *workload {
	in := randomWords(1, n)
	want := slices.Clone(in)
	for i := range want {
		if i%256 > 0 {
			want[i] += want[i-1]
		}
	}
	return mapping("scan", in, want.check)
}

func hash(n int) *workload {
	in, want := randomWords(1, n), make(buffer, n)
	for i, key := range in {
		h := uint32(0)
		for round := range uint32(32) {
			h ^= bits.RotateLeft32((key+round)*0xcc9e2d51, 15) * 0x1b873593
			h = bits.RotateLeft32(h, 13)*5 + 0xe6546b64
		}
		wide := uint64(key)<<32 | uint64(h)
		for range 4 {
			wide = (wide ^ wide>>33) * 0xff51afd7ed558ccd
		}
		want[i] = uint32(wide >> 32)
	}
	return mapping("hash", in, want.check)
}

// spmv has rows of 8 to 23 entries, within 2048 columns of the diagonal.
func spmv(n int) *workload {
	starts := buffer{0}
	for _, word := range randomWords(1, n) {
		starts = append(starts, starts[len(starts)-1]+8+word%16)
	}
	columns, values, x := randomWords(2, int(starts[n])), randomFloats(3, int(starts[n])), randomFloats(4, n)
	want := make([]float64, n)
	for row := range n {
		for i := int(starts[row]); i < int(starts[row+1]); i++ {
			columns[i] = (uint32(row) + columns[i]%2048) % uint32(n)
			want[row] += values.float(i) * x.float(int(columns[i]))
		}
	}
	check := func(i int, got uint32) error { return near(got, want[i], 1e-5*want[i]) }
	return linear("spmv", n, check, starts, columns, values, x, unwritten(n))
}

func gather(n int) *workload {
	links, want := randomWords(1, n), make(buffer, n)
	for i := range links {
		links[i], want[i] = links[i]%uint32(n), uint32(i)
	}
	for range 8 {
		for i, at := range want {
			want[i] = links[at]
		}
	}
	return mapping("gather", links, want.check)
}

func orbit(n int) *workload {
	start := randomFloats(1, n)
	return mapping("orbit", start, func(i int, got uint32) error {
		x, y, vx, vy := float64(float32(1+start.float(i))), 0.0, 0.0, 0.8
		for range 64 {
			squared := x*x + y*y
			pull := 0.01 / (squared * squared)
			vx, vy = vx-pull*x, vy-pull*y
			x, y = x+0.01*vx, y+0.01*vy
		}
		return near(got, x+y, 2e-7*(x+y))
	})
}

func waves(n int) *workload {
	in := randomFloats(1, n)
	return mapping("waves", in, func(i int, got uint32) error {
		want := 0.0
		for k, t := 1.0, in.float(i); k <= 8; k++ {
			want += math.Exp(-t*k)*math.Sin(t*k) + math.Cos(t+k)*math.Log(t+k)
		}
		return near(got, want, 5e-3) // OpenCL leaves the accuracy of native functions to the device.
	})
}
