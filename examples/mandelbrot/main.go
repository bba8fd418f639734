// Mandelbrot renders a PNG on the best device at hand, with several queues at once, and prints how fast it went.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"image"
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

const (
	queues   = 4
	bandRows = 48 // rows that one launch draws
	samples  = 2  // along each side of a pixel, as in the kernel
	maxWidth = 16384
)

// seahorseValley frames a spiral between the set's two largest parts.
func seahorseValley(width, height int) MandelbrotView {
	const x, y, span = -0.7453, 0.1127, 0.0065
	aspect := float32(height) / float32(width)
	return MandelbrotView{
		Left: x - span/2, Top: y + span/2*aspect, Step: span / float32(width*samples), Width: int32(width), Limit: 600,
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

	program, err := load(ctx, device)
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
	iterations, err := render(ctx, device, program, seahorseValley(width, height), picture)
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
func load(ctx context.Context, device *doorbell.Device) (*MandelbrotProgram, error) {
	program, err := LoadMandelbrot(ctx, device)
	if err != nil {
		return nil, err
	}
	queue, err := device.NewQueue()
	if err != nil {
		return nil, err
	}
	defer queue.Close()
	palette := program.Globals.Palette
	if err := palette.Write(ctx, queue, gradient(palette.Len())); err != nil {
		return nil, err
	}
	// The other queues are not ordered after this one, so the palette must arrive first.
	return program, queue.Sync(ctx)
}

// gradient returns a cycle of colours, from night blue through white to amber.
func gradient(n int) []MandelbrotUchar4 {
	colours := make([]MandelbrotUchar4, n)
	for i := range colours {
		wave := func(phase float64) uint8 {
			return uint8(127.5 + 127.5*math.Cos(2*math.Pi*(float64(i)/float64(n)+phase)))
		}
		colours[i] = MandelbrotUchar4{X: wave(0.3), Y: wave(0.4), Z: wave(0.5), W: 255}
	}
	return colours
}

// render shares the picture's bands among the queues, and returns the number of iterations that it took.
func render(
	ctx context.Context, d *doorbell.Device, p *MandelbrotProgram, v MandelbrotView, picture *image.RGBA,
) (uint64, error) {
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
		workers.Go(func() { errs[i] = renderBands(ctx, d, p, v, bands, &iterations) })
	}
	workers.Wait()
	return iterations.Load(), cmp.Or(errs[:]...)
}

// renderBands draws bands on a queue of its own. While it copies one out, the other queues keep the device busy.
func renderBands(
	ctx context.Context, d *doorbell.Device, p *MandelbrotProgram, v MandelbrotView,
	bands <-chan *image.RGBA, total *atomic.Uint64,
) error {
	queue, err := d.NewQueue()
	if err != nil {
		return err
	}
	defer queue.Close()
	pixels, err := doorbell.AllocHost[MandelbrotUchar4](d, int(v.Width)*bandRows)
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
		Groups:    doorbell.Dim{X: (int(v.Width) + tile - 1) / tile, Y: bandRows / tile},
		GroupSize: doorbell.Dim{X: tile, Y: tile},
	}
	for band := range bands {
		firstRow, rows := band.Rect.Min.Y, band.Rect.Dy()
		if err := p.Render(ctx, queue, grid, v, int32(firstRow), int32(rows), pixels, counter); err != nil {
			return err
		}
		if err := queue.Sync(ctx); err != nil {
			return err
		}
		for i, c := range pixels.Host()[:rows*int(v.Width)] {
			pix := band.Pix[4*i:]
			pix[0], pix[1], pix[2], pix[3] = c.X, c.Y, c.Z, c.W
		}
	}
	var iterations [1]uint64
	err = counter.Read(ctx, queue, iterations[:])
	total.Add(iterations[0])
	return err
}
