package main

import (
	"image"
	"image/color"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

func fma(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }

// sampleOnCPU is the kernel's sample function, in Go.
func sampleOnCPU(cr, ci float32, limit int32, palette []MandelbrotUchar4) (c MandelbrotUchar4, iterations int32) {
	var zr, zi, norm float32
	for ; iterations < limit && norm <= 256; iterations++ {
		zr, zi = fma(zr, zr, fma(-zi, zi, cr)), fma(2*zr, zi, ci)
		norm = fma(zr, zr, zi*zi)
	}
	if norm <= 256 {
		return MandelbrotUchar4{W: 255}, iterations
	}
	smooth := float64(iterations) + 4 - math.Log2(math.Log2(float64(norm)))
	return palette[int(math.Log2(smooth)*float64(len(palette))/2)%len(palette)], iterations
}

func renderOnCPU(v MandelbrotView, bounds image.Rectangle) (picture *image.RGBA, total uint64) {
	picture = image.NewRGBA(bounds)
	palette := gradient(1024)
	for y := range bounds.Dy() {
		for x := range bounds.Dx() {
			const n = samples * samples
			var r, g, b int
			for s := range n {
				cr := fma(float32(x*samples+s%samples), v.Step, v.Left)
				ci := fma(float32(y*samples+s/samples), -v.Step, v.Top)
				c, iterations := sampleOnCPU(cr, ci, v.Limit, palette)
				r, g, b, total = r+int(c.X), g+int(c.Y), b+int(c.Z), total+uint64(iterations)
			}
			picture.SetRGBA(x, y, color.RGBA{uint8(r / n), uint8(g / n), uint8(b / n), 255})
		}
	}
	return picture, total
}

// comparePictures allows for a device's logarithm picking the next colour of the palette.
func comparePictures(t *testing.T, got, want *image.RGBA) {
	t.Helper()
	if got.Rect != want.Rect {
		t.Fatalf("the picture is %v, want %v", got.Rect, want.Rect)
	}
	for i := range want.Pix {
		if difference := int(got.Pix[i]) - int(want.Pix[i]); difference < -1 || difference > 1 {
			x, y := i%want.Stride/4, i/want.Stride
			t.Fatalf("pixel (%d, %d) is %v, want %v", x, y, got.RGBAAt(x, y), want.RGBAAt(x, y))
		}
	}
}

func TestRenderAgreesWithCPU(t *testing.T) {
	device := must.Get(doorbell.Open(""))
	defer device.Close()
	program := must.Get(load(t.Context(), device))
	// More bands than queues, and neither side a multiple of the tile.
	got := image.NewRGBA(image.Rect(0, 0, 21, queues*bandRows+11))
	v := MandelbrotView{Left: -0.8, Top: 0.9, Step: 0.003, Width: 21, Limit: 100}
	iterations := must.Get(render(t.Context(), device, program, v, got))
	want, wantIterations := renderOnCPU(v, got.Rect)
	comparePictures(t, got, want)
	if iterations != wantIterations {
		t.Errorf("it took %d iterations, want %d", iterations, wantIterations)
	}
}

func TestRunWritesPNG(t *testing.T) {
	const width, height = 32, 18
	path := filepath.Join(t.TempDir(), "out.png")
	must.OK(t, run("", path, width))
	file := must.Get(os.Open(path))
	defer file.Close()
	got := must.Get(png.Decode(file))
	want, _ := renderOnCPU(seahorseValley(width, height), image.Rect(0, 0, width, height))
	comparePictures(t, got.(*image.RGBA), want)
}
