// Mandelbrot renders a PNG on the best device at hand, with several queues at once, and prints how fast it went.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell"
)

//go:generate go run ../../cmd/doorbell gen mandelbrot.cu

//go:embed mandelbrot.bundle
var bundle []byte

const (
	queues   = 4
	bandRows = 48 // rows that one launch draws
	samples  = 2  // along each side of a pixel, as in the kernel
	maxWidth = 16384
)

// view is the twin of View in mandelbrot.cu.
type view struct {
	left, top, step float32
	width, limit    int32
}

// seahorseValley frames a spiral between the set's two largest parts.
func seahorseValley(width, height int) view {
	const x, y, span = -0.7453, 0.1127, 0.0065
	aspect := float32(height) / float32(width)
	return view{
		left: x - span/2, top: y + span/2*aspect, step: span / float32(width*samples), width: int32(width), limit: 600,
	}
}

func main() {
	device := flag.String("device", "", "device to use, such as cuda:0 or soft (default: the best)")
	output := flag.String("o", "mandelbrot.png", "`file` to write")
	width := flag.Int("width", 0, "width in pixels (default 1280, or 480 on the software GPU's interpreter)")
	flag.Parse()
	if flag.NArg() > 0 || *width < 0 || *width > maxWidth {
		fmt.Fprintf(os.Stderr, "mandelbrot takes only flags, and a width of up to %d.\n", maxWidth)
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*device, *output, *width); err != nil {
		fmt.Fprintln(os.Stderr, "mandelbrot:", err)
		os.Exit(1)
	}
}

func run(deviceName, output string, width int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	device, err := doorbell.Open(deviceName)
	if err != nil {
		return err
	}
	defer device.Close() // releases all that was made on it
	info := device.Info()
	fmt.Printf("Device: %s (%s)\n", info.Model, strings.TrimSuffix(info.Name+", "+info.Engine, ", "))

	kernel, err := load(ctx, device)
	if err != nil {
		return err
	}
	if info.Engine == "interp" {
		width = cmp.Or(width, 480)
	}
	width = cmp.Or(width, 1280)
	height := max(width*9/16, 1)
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	start := time.Now()
	iterations, err := render(ctx, device, kernel, seahorseValley(width, height), picture)
	if err != nil {
		return err
	}
	elapsed := time.Since(start)
	fmt.Printf("Rendered %dx%d on %d queues in %v: %.0f million iterations a second\n",
		width, height, queues, elapsed.Round(100*time.Microsecond), float64(iterations)/1e6/elapsed.Seconds())

	file, err := os.Create(output)
	if err != nil {
		return err
	}
	if err := errors.Join(png.Encode(file, picture), file.Close()); err != nil {
		return err
	}
	fmt.Println("Wrote", output)
	return nil
}

// load puts the program on the device and fills its palette.
func load(ctx context.Context, device *doorbell.Device) (*doorbell.Kernel, error) {
	program, err := device.Load(ctx, bundle)
	if err != nil {
		return nil, err
	}
	palette, err := doorbell.Global[color.RGBA](program, "palette")
	if err != nil {
		return nil, err
	}
	queue, err := device.NewQueue()
	if err != nil {
		return nil, err
	}
	defer queue.Close()
	if err := palette.Write(ctx, queue, gradient(palette.Len())); err != nil {
		return nil, err
	}
	// The other queues are not ordered after this one, so the palette must arrive first.
	if err := queue.Sync(ctx); err != nil {
		return nil, err
	}
	return program.Kernel("render")
}

// gradient returns a cycle of colours, from night blue through white to amber.
func gradient(n int) []color.RGBA {
	colours := make([]color.RGBA, n)
	for i := range colours {
		wave := func(phase float64) uint8 {
			return uint8(127.5 + 127.5*math.Cos(2*math.Pi*(float64(i)/float64(n)+phase)))
		}
		colours[i] = color.RGBA{R: wave(0.3), G: wave(0.4), B: wave(0.5), A: 255}
	}
	return colours
}

// render shares the picture's bands among the queues, and returns the number of iterations that it took.
func render(ctx context.Context, d *doorbell.Device, k *doorbell.Kernel, v view, picture *image.RGBA) (uint64, error) {
	bands := make(chan *image.RGBA, picture.Rect.Dy()/bandRows+1)
	for row := 0; row < picture.Rect.Dy(); row += bandRows {
		bands <- picture.SubImage(image.Rect(0, row, picture.Rect.Dx(), row+bandRows)).(*image.RGBA)
	}
	close(bands)
	var (
		workers    sync.WaitGroup
		iterations atomic.Uint64
		errs       [queues]error
	)
	for i := range queues {
		workers.Go(func() { errs[i] = renderBands(ctx, d, k, v, bands, &iterations) })
	}
	workers.Wait()
	return iterations.Load(), cmp.Or(errs[:]...)
}

// renderBands draws bands on a queue of its own. While it downloads one, the other queues keep the device busy.
func renderBands(
	ctx context.Context, d *doorbell.Device, k *doorbell.Kernel, v view, bands <-chan *image.RGBA, total *atomic.Uint64,
) error {
	queue, err := d.NewQueue()
	if err != nil {
		return err
	}
	defer queue.Close()
	pixels, err := doorbell.Alloc[byte](d, 4*int(v.width)*bandRows)
	if err != nil {
		return err
	}
	defer pixels.Close()
	counter, err := doorbell.Alloc[uint64](d, 1)
	if err != nil {
		return err
	}
	defer counter.Close()
	if err := counter.Fill(ctx, queue, 0); err != nil {
		return err
	}

	// Square tiles keep the lanes of a warp close together, where they tend to finish together.
	const tile = 8
	grid := doorbell.Grid{
		Groups:    doorbell.Dim{X: (int(v.width) + tile - 1) / tile, Y: bandRows / tile},
		GroupSize: doorbell.Dim{X: tile, Y: tile},
	}
	for band := range bands {
		firstRow, rows := band.Rect.Min.Y, band.Rect.Dy()
		if err := queue.Launch(ctx, k, grid, v, int32(firstRow), int32(rows), pixels, counter); err != nil {
			return err
		}
		size := rows * band.Stride
		if err := pixels.Slice(0, size).Read(ctx, queue, band.Pix[:size]); err != nil {
			return err
		}
	}
	var iterations [1]uint64
	err = counter.Read(ctx, queue, iterations[:])
	total.Add(iterations[0])
	return err
}
