// Pipeline blurs image files. Uploads, kernels and downloads have a queue each, so while one picture is blurred the
// next is on its way to the device and the last is on its way back.
//
//	go run ./examples/pipeline -o blurred photos/*.jpg
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/draw"
	_ "image/gif"
	_ "image/jpeg"
	"image/png"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/doorbell/doorbell"
)

//go:generate go run ../../cmd/doorbell gen blur.cu

const (
	depth     = 3 // pictures that may wait to be saved, which bounds the memory in use
	maxRadius = 100
)

func main() {
	dir := flag.String("o", "blurred", "`directory` for the results, which are PNG files")
	radius := flag.Int("radius", 4, "of the blur, in pixels")
	flag.Parse()
	if flag.NArg() == 0 || *radius < 0 || *radius > maxRadius {
		fmt.Fprintf(os.Stderr, "usage: pipeline [-o DIR] [-radius 0..%d] IMAGE...\n", maxRadius)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	device, err := doorbell.Open("")
	if err == nil {
		err = errors.Join(blurFiles(ctx, device, flag.Args(), *dir, *radius, os.Stderr), device.Close())
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "pipeline:", err)
		os.Exit(1)
	}
}

type pipeline struct {
	device                    *doorbell.Device
	program                   *BlurProgram
	upload, compute, download *doorbell.Queue
	radius                    int
}

// A job is a picture on its way. Once done has completed, pixels holds the result.
type job struct {
	target string
	bounds image.Rectangle
	pixels *doorbell.Buffer[byte]
	done   *doorbell.Event
}

// blurFiles decodes and submits pictures on one goroutine, and saves them on another.
func blurFiles(
	ctx context.Context, device *doorbell.Device, files []string, dir string, radius int, progress io.Writer,
) (err error) {
	targets, err := targetsIn(dir, files)
	if err != nil {
		return err
	}
	p := &pipeline{device: device, radius: radius}
	if p.program, err = LoadBlur(ctx, device); err != nil {
		return err
	}
	defer p.program.Close()
	for _, queue := range []**doorbell.Queue{&p.upload, &p.compute, &p.download} {
		if *queue, err = device.NewQueue(); err != nil {
			return err
		}
		defer (*queue).Close()
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	jobs := make(chan *job, depth)
	go func() {
		defer close(jobs)
		for i, file := range files {
			j, err := p.submit(ctx, file, targets[i])
			if err != nil {
				fail(fmt.Errorf("%s: %w", file, err))
				return
			}
			jobs <- j
		}
	}()
	saved := 0
	for j := range jobs {
		if err := j.save(ctx); err != nil {
			fail(err)
			continue
		}
		saved++
		fmt.Fprintf(progress, "[%d/%d] %s\n", saved, len(files), j.target)
	}
	return context.Cause(ctx)
}

// targetsIn names the result of each file, and makes their directory.
func targetsIn(dir string, files []string) (targets []string, err error) {
	sources := map[string]string{}
	for _, file := range files {
		target := filepath.Join(dir, strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))+".blurred.png")
		if other, taken := sources[target]; taken {
			return nil, fmt.Errorf("%s and %s would both be saved as %s", other, file, target)
		}
		sources[target], targets = file, append(targets, target)
	}
	return targets, os.MkdirAll(dir, 0o777)
}

// submit queues all the work on one file, and does not wait for any of it.
func (p *pipeline) submit(ctx context.Context, file, target string) (*job, error) {
	picture, err := decode(file)
	if err != nil {
		return nil, err
	}
	j := &job{target: target, bounds: picture.Bounds()}
	// Copies from and to pinned memory need no help from the host.
	if j.pixels, err = doorbell.AllocHost[byte](p.device, 4*j.bounds.Dx()*j.bounds.Dy()); err != nil {
		return nil, err
	}
	draw.Draw(j.picture(), j.bounds, picture, j.bounds.Min, draw.Src)
	if err := p.enqueue(ctx, j); err != nil {
		j.pixels.Close()
		return nil, err
	}
	return j, nil
}

func (p *pipeline) enqueue(ctx context.Context, j *job) error {
	size := j.pixels.Len()
	both, err := doorbell.Alloc[byte](p.device, 2*size)
	if err != nil {
		return err
	}
	defer both.Close() // work keeps what it uses alive
	in, out := both.Slice(0, size), both.Slice(size, 2*size)

	const tile = 16
	width, height := j.bounds.Dx(), j.bounds.Dy()
	grid := doorbell.Grid{
		Groups:    doorbell.Dim{X: (width + tile - 1) / tile, Y: (height + tile - 1) / tile},
		GroupSize: doorbell.Dim{X: tile, Y: tile},
	}
	if err := errors.Join(in.CopyFrom(ctx, p.upload, j.pixels), follow(p.compute, p.upload)); err != nil {
		return err
	}
	if err := p.program.Blur(ctx, p.compute, grid, in, out, int32(width), int32(height), int32(p.radius)); err != nil {
		return err
	}
	if err := errors.Join(follow(p.download, p.compute), j.pixels.CopyFrom(ctx, p.download, out)); err != nil {
		return err
	}
	j.done, err = p.download.Record()
	return err
}

// follow makes the later work of one queue wait for the work that another has now.
func follow(later, earlier *doorbell.Queue) error {
	event, err := earlier.Record()
	if err != nil {
		return err
	}
	return later.Wait(event)
}

// picture is a view of the pinned memory.
func (j *job) picture() *image.RGBA {
	return &image.RGBA{Pix: j.pixels.Host(), Stride: 4 * j.bounds.Dx(), Rect: j.bounds}
}

func (j *job) save(ctx context.Context) error {
	defer j.pixels.Close()
	if err := j.done.Sync(ctx); err != nil {
		return err
	}
	file, err := os.Create(j.target)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(file, j.picture()), file.Close())
}

func decode(path string) (image.Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	picture, _, err := image.Decode(file)
	return picture, err
}
