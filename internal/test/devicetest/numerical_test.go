package devicetest

import (
	"math"
	"math/cmplx"

	"github.com/x448/float16"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

// The checks of the tutorials that compute with floats.

func checkVectorAdd(r rig) {
	const n = 1000
	a, b, c := uniform[float32](n, 0, 1), uniform[float32](n, 0, 2), zeros[float32](r, n)
	r.RunKernel("vectorAdd", doorbell.Cover(n, 256), upload(r, a), upload(r, b), c)
	expect(r, download(r, c), 0, func(i int) float64 { return float64(a[i] + b[i]) })
}

func checkMatMul(r rig) {
	const m, n, k = 37, 50, 70
	a, b, c := uniform[float32](m*k, -1, 1), uniform[float32](k*n, -1, 1), zeros[float32](r, m*n)
	r.RunKernel("matMulTiled", tiles(n, m, 16), upload(r, a), upload(r, b), c, int32(m), int32(n), int32(k))
	expect(r, download(r, c), 1e-6, func(i int) float64 {
		return total(k, func(j int) float64 { return float64(a[i/n*k+j]) * float64(b[j*n+i%n]) })
	})
}

func checkReduce(r rig) {
	const n = 10007
	in, out := uniform[float32](n, 0, 1), zeros[float32](r, 1)
	r.RunKernel("reduceSum", blocks(5, 256, 0), upload(r, in), out, uint64(n))
	expect(r, download(r, out), 1e-6, func(int) float64 { return total(n, func(i int) float64 { return float64(in[i]) }) })
}

func checkDot(r rig) {
	const n, groups = 5003, 7
	a, b := uniform[float32](n, 0, 1), uniform[float32](n, 0, 2)
	for range 2 { // the counter resets itself
		out := zeros[float32](r, 1)
		r.RunKernel("dotProduct", blocks(groups, 64, 0), upload(r, a), upload(r, b), zeros[float32](r, groups), out,
			uint32(n))
		expect(r, download(r, out), 1e-6, func(int) float64 {
			return total(n, func(i int) float64 { return float64(a[i]) * float64(b[i]) })
		})
	}
}

func checkSoftmax(r rig) {
	const rows, cols = 5, 300
	x, y := uniform[float32](rows*cols, 95, 105), zeros[float32](r, rows*cols)
	r.RunKernel("softmax", blocks(rows, 128, 2*128*4), upload(r, x), y, int32(cols))
	expect(r, download(r, y), 2e-6, func(i int) float64 {
		return math.Exp(float64(x[i])) / total(cols, func(j int) float64 { return math.Exp(float64(x[i/cols*cols+j])) })
	})
}

func checkLayerNorm(r rig) {
	const rows, cols = 7, 200
	x, y := uniform[float32](rows*cols, -2, 3), zeros[float32](r, rows*cols)
	r.RunKernel("layernorm_gelu", doorbell.Cover(rows*32, 128), y, upload(r, x), int32(rows), int32(cols))
	expect(r, download(r, y), 2e-6, func(i int) float64 {
		row := x[i/cols*cols:]
		mean := total(cols, func(j int) float64 { return float64(row[j]) }) / cols
		variance := total(cols, func(j int) float64 { return math.Pow(float64(row[j])-mean, 2) }) / cols
		v := (float64(x[i]) - mean) / math.Sqrt(variance+1e-5)
		return v / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(v+0.044715*v*v*v)))
	})
}

func checkBlackScholes(r rig) {
	const n, rate, sigma = 500, 0.02, 0.3
	options, prices := uniform[float64](3*n, 1, 20), zeros[float64](r, 2*n)
	r.RunKernel("blackScholes", doorbell.Cover(n, 128), prices, upload(r, options), rate, sigma, int32(n))
	expect(r, download(r, prices), 1e-14, func(i int) float64 {
		spot, strike, years := options[i/2*3], options[i/2*3+1], options[i/2*3+2]
		spread, discounted := sigma*math.Sqrt(years), strike*math.Exp(-rate*years)
		d := math.Log(spot/discounted)/spread + spread/2
		call := (spot*(1+math.Erf(d/math.Sqrt2)) - discounted*(1+math.Erf((d-spread)/math.Sqrt2))) / 2
		return call + float64(i%2)*(discounted-spot) // put-call parity
	})
}

func checkNBody(r rig) {
	const n = 192
	bodies, out := uniform[float32](4*n, 0, 1), zeros[float32](r, 3*n)
	r.RunKernel("accelerations", blocks(n/64, 64, 64*16), upload(r, bodies), out)
	expect(r, download(r, out), 5e-6, func(i int) float64 {
		return total(n, func(j int) float64 {
			d := func(axis int) float64 { return float64(bodies[4*j+axis]) - float64(bodies[i/3*4+axis]) }
			return float64(bodies[4*j+3]) * d(i%3) * math.Pow(d(0)*d(0)+d(1)*d(1)+d(2)*d(2)+0.01, -1.5)
		})
	})
}

func checkConvolution(r rig) {
	const width, height = 41, 23
	filter, in, out := uniform[float32](25, -1, 1), uniform[float32](width*height, 0, 1), zeros[float32](r, width*height)
	must.OK(r, must.Get(doorbell.Global[float32](r.Program, "c_filter")).Write(r.Context(), r.Queue, filter))
	r.RunKernel("convolve2D", tiles(width, height, 16), upload(r, in), out, int32(width), int32(height))
	expect(r, download(r, out), 1e-6, func(i int) float64 {
		return total(25, func(j int) float64 {
			x, y := min(max(i%width+j%5-2, 0), width-1), min(max(i/width+j/5-2, 0), height-1)
			return float64(filter[j]) * float64(in[y*width+x])
		})
	})
}

func checkHalfGEMV(r rig) {
	const rows, cols = 10, 200
	// Small integers keep every sum exact, in any order.
	a, x, y := uniform[int32](rows*cols, -4, 4), uniform[int32](cols, -4, 4), zeros[float16.Float16](r, rows)
	halves := func(values []int32) *doorbell.Buffer[float16.Float16] {
		convert := func(i int) float16.Float16 { return float16.Fromfloat32(float32(values[i])) }
		return upload(r, tabulate(len(values), convert))
	}
	r.RunKernel("hgemv", blocks(rows, 64, 0), halves(a), halves(x), y, int32(cols))
	got := download(r, y)
	expect(r, tabulate(rows, func(i int) float32 { return got[i].Float32() }), 0, func(i int) float64 {
		return total(cols, func(j int) float64 { return float64(a[i*cols+j] * x[j]) })
	})
}

func checkRMSNorm(r rig) {
	const rows, cols = 3, 150
	widen := func(x uint16) float64 { return float64(math.Float32frombits(uint32(x) << 16)) }
	values, out := uniform[float32](rows*cols, -3, 3), zeros[uint16](r, rows*cols)
	in := tabulate(len(values), func(i int) uint16 { return uint16(math.Float32bits(values[i]) >> 16) })
	r.RunKernel("rmsnorm", blocks(rows, 64, 0), out, upload(r, in), int32(cols))
	got := download(r, out)
	expect(r, tabulate(len(got), func(i int) float64 { return widen(got[i]) }), 0x1p-8, func(i int) float64 {
		squares := total(cols, func(j int) float64 { return math.Pow(widen(in[i/cols*cols+j]), 2) })
		return widen(in[i]) / math.Sqrt(squares/cols+1e-6)
	})
}

func checkSpMV(r rig) {
	const n = 101
	starts, columns := sparse(n, 80)
	values, x, y := uniform[float64](len(columns), -1, 1), uniform[float64](n, -1, 1), zeros[float64](r, n)
	r.RunKernel("spmv_csr", doorbell.Cover(32*n, 128), int32(n), upload(r, starts), upload(r, columns), upload(r, values),
		upload(r, x), y)
	expect(r, download(r, y), 1e-14, func(i int) float64 {
		at := int(starts[i])
		return total(int(starts[i+1])-at, func(j int) float64 { return values[at+j] * x[columns[at+j]] })
	})
}

func checkFFT(r rig) {
	const n = 256
	in := uniform[float32](2*n, -1, 1)
	data := upload(r, in)
	r.RunKernel("fft", blocks(1, n/2, 8*n), data)
	expect(r, download(r, data), 1e-6, func(i int) float64 {
		return total(n, func(j int) float64 {
			term := complex128(complex(in[2*j], in[2*j+1])) * cmplx.Rect(1, -2*math.Pi*float64(i/2*j)/n)
			return [2]float64{real(term), imag(term)}[i%2]
		})
	})
}

func checkGamma(r rig) {
	const width, height = 33, 20
	rgba, grey := uniform[uint8](4*width*height, 0, 256), zeros[uint8](r, width*height)
	r.RunKernel("toGrey", tiles(width, height, 8), upload(r, rgba), grey, int32(height), int32(width))
	expect(r, download(r, grey), 0.6/255, func(i int) float64 {
		linear := func(channel int) float64 { return math.Pow(float64(rgba[4*i+channel])/255, 2.2) }
		return 255 * math.Pow(0.2126*linear(0)+0.7152*linear(1)+0.0722*linear(2), 1/2.2)
	})
}

func checkHaversine(r rig) {
	const n, degree = 300, math.Pi / 180
	from, to, km := uniform[float64](2*n, -90, 90), struct{ X, Y float64 }{51.5, -0.1}, zeros[float64](r, n)
	r.RunKernel("geo::distances", doorbell.Cover(n, 64), upload(r, from), to, km, int32(n))
	expect(r, download(r, km), 1e-13, func(i int) float64 { // by the spherical law of cosines
		a, b := from[2*i]*degree, to.X*degree
		return 6371 * math.Acos(math.Sin(a)*math.Sin(b)+math.Cos(a)*math.Cos(b)*math.Cos((to.Y-from[2*i+1])*degree))
	})
}

func checkHeat(r rig) {
	const nx, ny, nz, alpha = 11, 7, 6, 0.125
	u, next := uniform[float32](nx*ny*nz, 0, 1), zeros[float32](r, nx*ny*nz)
	grid := doorbell.Grid{Groups: doorbell.Dim{X: 3, Y: 2, Z: 2}, GroupSize: doorbell.Dim{X: 4, Y: 4, Z: 4}}
	r.RunKernel("heatStep", grid, upload(r, u), next, struct {
		NX, NY, NZ int32
		Alpha      float32
	}{nx, ny, nz, alpha})
	expect(r, download(r, next), 1e-6, func(i int) float64 {
		if i%nx%(nx-1) == 0 || i/nx%ny%(ny-1) == 0 || i/nx/ny%(nz-1) == 0 {
			return float64(u[i])
		}
		steps := []int{1, -1, nx, -nx, nx * ny, -nx * ny}
		return float64(u[i]) + alpha*total(len(steps), func(j int) float64 { return float64(u[i+steps[j]] - u[i]) })
	})
}
