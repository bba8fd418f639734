package main

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/doorbelltest"
	"github.com/doorbell/doorbell/internal/test/must"
)

// writeNoise writes more pictures than the pipeline holds, of different sizes.
func writeNoise(t *testing.T, dir string) (files []string, pictures []*image.RGBA) {
	t.Helper()
	random := rand.NewChaCha8([32]byte{})
	for i := range 3 * depth {
		picture := image.NewRGBA(image.Rect(0, 0, 1+7*i, 40-3*i))
		_, _ = random.Read(picture.Pix)
		for alpha := 3; alpha < len(picture.Pix); alpha += 4 {
			picture.Pix[alpha] = 255
		}
		file := must.Get(os.Create(filepath.Join(dir, fmt.Sprint(i, ".png"))))
		must.OK(t, errors.Join(png.Encode(file, picture), file.Close()))
		files, pictures = append(files, file.Name()), append(pictures, picture)
	}
	return files, pictures
}

func blurredAt(picture *image.RGBA, x, y, radius int) color.RGBA {
	var r, g, b, n float64
	for row := y - radius; row <= y+radius; row++ {
		for column := x - radius; column <= x+radius; column++ {
			p := picture.RGBAAt(min(max(column, 0), picture.Rect.Dx()-1), min(max(row, 0), picture.Rect.Dy()-1))
			r, g, b, n = r+float64(p.R), g+float64(p.G), b+float64(p.B), n+1
		}
	}
	return color.RGBA{uint8(r/n + 0.5), uint8(g/n + 0.5), uint8(b/n + 0.5), 255}
}

func TestBlurAgreesWithCPU(t *testing.T) {
	const radius = 2
	dir := t.TempDir()
	files, pictures := writeNoise(t, dir)
	var progress strings.Builder
	must.OK(t, blurFiles(t.Context(), doorbelltest.Open(t), files, dir, radius, &progress))
	for i, source := range pictures {
		target := filepath.Join(dir, fmt.Sprint(i, ".blurred.png"))
		if line := fmt.Sprintf("[%d/%d] %s\n", i+1, len(files), target); !strings.Contains(progress.String(), line) {
			t.Errorf("the progress lacks %q:\n%s", line, &progress)
		}
		got, err := decode(target)
		if err != nil || got.Bounds() != source.Rect {
			t.Fatalf("%s is not a picture of %v: %v", target, source.Rect, err)
		}
		for y := range source.Rect.Dy() {
			for x := range source.Rect.Dx() {
				if want := blurredAt(source, x, y, radius); got.At(x, y) != want {
					t.Fatalf("%s: pixel (%d, %d) is %v, want %v", target, x, y, got.At(x, y), want)
				}
			}
		}
	}
}

// The device fails this test if a pipeline that stops early leaves anything open.
func TestFailuresStopThePipeline(t *testing.T) {
	device, dir := doorbelltest.Open(t), t.TempDir()
	files, _ := writeNoise(t, dir)
	must.OK(t, os.Mkdir(filepath.Join(dir, "1.blurred.png"), 0o777))
	for want, files := range map[string][]string{
		"missing.png":   slices.Concat(files[2:4], []string{"missing.png"}, files[4:]),
		"1.blurred.png": files,
		"both be saved": {"a/x.png", "b/x.jpg"},
	} {
		if err := blurFiles(t.Context(), device, files, dir, 1, io.Discard); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}
