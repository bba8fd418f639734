// Resident filters a stream of samples with a kernel that is launched once and then fed through signals, so that no
// block pays for a launch or a copy.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"time"

	"github.com/doorbell/doorbell"
)

//go:generate go run ../../cmd/doorbell gen smooth.cu

const blockSize = 128 // as in smooth.cu

func main() {
	device, err := doorbell.Open("")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), device), device.Close()); err != nil {
		log.Fatal(err)
	}
}

// run removes a whine from a tone.
func run(ctx context.Context, device *doorbell.Device) error {
	f, err := startFilter(ctx, device)
	if err != nil {
		return err
	}
	defer f.close()

	const blocks = 1000
	var block [blockSize]float32
	var peak float32
	start := time.Now()
	for b := range blocks {
		for i := range block {
			t := float64(b*blockSize + i)
			block[i] = float32(math.Sin(t/100) + 0.5*math.Cos(math.Pi*t/2))
		}
		if err := f.smooth(ctx, &block); err != nil {
			return err
		}
		for _, sample := range block {
			peak = max(peak, sample)
		}
	}
	fmt.Printf("%d blocks on %s, %v each; the peak fell from 1.50 to %.2f\n",
		blocks, device.Info().Model, (time.Since(start) / blocks).Round(100*time.Nanosecond), peak)
	return nil
}

// A filter is the host's end of the kernel. The block is the kernel's while submitted is ahead of completed.
type filter struct {
	block                *doorbell.Buffer[float32]
	submitted, completed *doorbell.Signal
	blocks               int64
}

// startFilter launches the kernel. If it fails, what it has made is released with the device.
func startFilter(ctx context.Context, device *doorbell.Device) (*filter, error) {
	// The kernel keeps its program and its queue alive.
	program, err := LoadSmooth(ctx, device)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	queue, err := device.NewQueue()
	if err != nil {
		return nil, err
	}
	defer queue.Close()

	block, blockErr := doorbell.AllocHost[float32](device, blockSize)
	submitted, submittedErr := device.NewSignal(0)
	completed, completedErr := device.NewSignal(0)
	if err := errors.Join(blockErr, submittedErr, completedErr); err != nil {
		return nil, err
	}
	oneGroup := doorbell.Cover(blockSize, blockSize)
	if err := program.Smooth(ctx, queue, oneGroup, block, submitted.Buffer(), completed.Buffer()); err != nil {
		return nil, err
	}
	return &filter{block: block, submitted: submitted, completed: completed}, nil
}

// smooth replaces the stream's next samples with their moving average. After an error the filter is only good to close.
func (f *filter) smooth(ctx context.Context, samples *[blockSize]float32) error {
	copy(f.block.Host(), samples[:])
	f.blocks++
	f.submitted.Store(f.blocks)
	// If the kernel faults, this returns its error rather than waiting for ever.
	if err := f.completed.Sync(ctx, doorbell.AtLeast, f.blocks); err != nil {
		return err
	}
	copy(samples[:], f.block.Host())
	return nil
}

// close tells the kernel to end. What it uses is released when it has.
func (f *filter) close() {
	f.submitted.Store(-1)
	f.submitted.Close()
	f.completed.Close()
	f.block.Close()
}
